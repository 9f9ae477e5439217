//! `ptxray inspect`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{CudaFlags, Format, HostFlags};
use super::terminal;
use crate::arch::Arch;
use crate::error::Result;
use crate::runner::{self, Verdict};
use crate::{inspect, report};

/// List kernels, their parameters, and the instructions that cannot run (then exit 2)
#[derive(Args)]
#[command(after_help = "Example:\n  ptxray inspect ptx-samples/max_reduce_hoisted/nvcc13-G.ptx")]
pub struct Inspect {
    /// PTX files to link, a .cu, a launch file, or a folder that holds both
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Of several builds of a kernel, show the one for this generation [default: the newest]
    #[arg(long, value_name = "sm_NN")]
    arch: Option<Arch>,
    /// Text for people, or one JSON object
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    #[command(flatten)]
    host: HostFlags,
    #[command(flatten)]
    cuda: CudaFlags,
}

impl Inspect {
    pub fn execute(&self) -> Result<Verdict> {
        self.host.start_threads()?;
        let programs = runner::load_programs(&self.inputs, &self.cuda.settings(self.arch))?;
        for note in programs.iter().flat_map(|linked| &linked.notes) {
            terminal::report(&report::text::note(note));
        }
        let kernels = inspect::kernels(&programs);
        match self.format {
            Format::Text => terminal::print(&report::inspect::text(&kernels))?,
            Format::Json => terminal::print_json(&report::inspect::json(&kernels))?,
        };
        let all_run = kernels.iter().all(|kernel| kernel.unsupported.is_empty());
        Ok(if all_run { Verdict::Clean } else { Verdict::CouldNotRun })
    }
}
