//! `ptxray diff`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::flags::{FormatFlags, LaunchFlags, RunFlags};
use super::subject::{Launch, Subject};
use super::terminal;
use super::values::input;
use crate::arch::Arch;
use crate::diff::{self, Comparison};
use crate::error::{Error, Result};
use crate::launch::Setup;
use crate::report::diff::DiffReport;
use crate::report::{self, text, wording};
use crate::runner::Verdict;

/// Show what the optimiser changed, and why its results differ from those of -G
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("device_debug", |flag| flag.hide(true)))]
pub struct Diff {
    /// The optimised PTX and then the -G PTX, one .cu, a folder that holds both, or sample:NAME
    #[arg(value_name = "INPUT", required_unless_present_any = ["launch", "program"], value_parser = input())]
    inputs: Vec<PathBuf>,
    /// Arguments for the `main` of a .cu
    #[arg(value_name = "ARG", last = true)]
    program: Vec<OsString>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    output: FormatFlags,
}

const EXAMPLES: &str = "\
Examples:
  # The outputs differ, so this exits 1
  ptxray diff sample:max_reduce_hoisted

  # Your own kernel
  ptxray diff release.ptx debug.ptx --block 32 --arg 'f32[32]=iota' --format json
  ptxray diff kernel.cu --block 32

Exit status:
  0 if the outputs are the same, 1 if they differ, 2 if a build could not be run";

impl Diff {
    pub fn execute(&self) -> Result<Verdict> {
        let (comparison, arch) =
            self.compare().or_else(|error| terminal::refuse(error, self.output.is_json()))?;
        if comparison.outcomes.optimised.is_hypothetical {
            terminal::note(wording::RECONVERGENCE_FAULT);
        }
        if self.output.is_json() {
            terminal::print_json(&DiffReport::new(&comparison))?;
        } else {
            let (sources, setting) = (self.run.sources.open(), self.run.machine.describe(arch));
            terminal::print_styled(&report::diff::text(&comparison, &sources, &setting))?;
        }
        Ok(if comparison.outputs.differ() { Verdict::Faulty } else { Verdict::Clean })
    }

    fn compare(&self) -> Result<(Comparison, Arch)> {
        self.run.machine.host.start_threads()?;
        match Subject::of(&self.inputs, &self.program, &self.launch, self.run.machine.arch)? {
            Subject::Program(post) if !post.has_source() => {
                Err(Error::new("a program holds one build, and there must be two to compare")
                    .with_help("name its .cu, or two PTX files, the optimised one first"))
            }
            subject => subject.study(
                |launch| self.compare_under(launch),
                |(comparison, _)| comparison.outputs.differ(),
            ),
        }
    }

    fn compare_under(&self, launch: &Launch) -> Result<(Comparison, Arch)> {
        let options = self.run.options()?;
        let builds = launch.flags.load_builds(&launch.inputs, self.run.machine.arch)?;
        terminal::report(&text::preamble(&builds.job));
        let setups = builds.setups(self.run.machine.arch, Setup::new)?;
        Ok((diff::compare(setups.as_ref(), &options)?, setups.optimised.arch))
    }
}
