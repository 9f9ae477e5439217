//! `ptxray inspect`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{CudaFlags, FormatFlags, HostFlags, INPUT_HELP};
use super::terminal;
use super::values::input;
use crate::arch::Arch;
use crate::error::Result;
use crate::runner::{self, Verdict};
use crate::{inspect, report};

/// List kernels, their parameters, and the instructions that cannot run
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Inspect {
    #[arg(value_name = "INPUT", help = INPUT_HELP, required = true, value_parser = input())]
    inputs: Vec<PathBuf>,
    /// Of several builds of a kernel, show the one for this generation [default: the newest]
    #[arg(long, value_name = "sm_NN", help_heading = "Machine")]
    arch: Option<Arch>,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    cuda: CudaFlags,
    #[command(flatten)]
    output: FormatFlags,
}

const EXAMPLES: &str = "\
Examples:
  ptxray inspect sample:max_reduce_hoisted/nvcc13-G.ptx

Exit status:
  0 if every instruction can run, else 2";

impl Inspect {
    pub fn execute(&self) -> Result<Verdict> {
        self.host.start_threads()?;
        let refuse = |error| terminal::refuse(error, self.output.is_json());
        let (kernels, units) = runner::read_units(&self.inputs, &self.cuda.settings(self.arch))
            .and_then(|units| Ok((inspect::kernels(&units)?, units)))
            .or_else(refuse)?;
        for note in units.iter().flat_map(|unit| &unit.notes) {
            terminal::note(note);
        }
        if self.output.is_json() {
            terminal::print_json(&report::inspect::json(&kernels))?;
        } else {
            terminal::print(&report::inspect::text(&kernels))?;
        }
        let all_run = kernels.iter().all(|kernel| kernel.unsupported.is_empty());
        Ok(if all_run { Verdict::Clean } else { Verdict::CouldNotRun })
    }
}
