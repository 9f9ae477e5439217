//! `ptxray diff`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{CheckFlags, Format, LaunchFlags, MachineFlags, ReportFlags};
use super::post::{self, Post};
use super::terminal;
use crate::arch::Arch;
use crate::diff::{self, Comparison};
use crate::error::Result;
use crate::launch::Setup;
use crate::report::diff::DiffReport;
use crate::report::json::RunReport;
use crate::report::{self, text, wording};
use crate::runner::Verdict;

/// Show what the optimiser changed, and why the results differ (then exit 1)
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("device_debug", |flag| flag.hide(true)))]
pub struct Diff {
    /// The optimised PTX and then the -G PTX, one .cu, or a folder that holds both builds
    #[arg(value_name = "INPUT", required_unless_present = "launch")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    checks: CheckFlags,
    #[command(flatten)]
    report: ReportFlags,
}

const EXAMPLES: &str = "\
Examples:
  ptxray diff ptx-samples/max_reduce_hoisted
  ptxray diff kernel.cu --block 32 --arg 'f32[32]=iota'
  ptxray diff release.ptx debug.ptx --launch launch.toml --fmad --format json";

impl Diff {
    pub fn execute(&self) -> Result<Verdict> {
        let (comparison, arch) = self.compare().or_else(|error| {
            if self.report.format == Format::Json {
                terminal::print_json(&RunReport::refused(&error))?;
            }
            Err(error)
        })?;
        if comparison.outcomes.optimised.is_hypothetical {
            terminal::report(&text::note(wording::RECONVERGENCE_FAULT));
        }
        if self.report.format == Format::Json {
            terminal::print_json(&DiffReport::new(&comparison))?;
        } else {
            let (sources, setting) = (self.report.sources(), self.machine.describe(arch));
            terminal::print_styled(&report::diff::text(&comparison, &sources, &setting))?;
        }
        Ok(if comparison.outputs.differ() { Verdict::Faulty } else { Verdict::Clean })
    }

    fn compare(&self) -> Result<(Comparison, Arch)> {
        self.machine.host.start_threads()?;
        match Post::build(&self.inputs, &self.launch, self.machine.arch)? {
            Some(post) => post::study(
                post.examples(&self.launch)?,
                |launch| self.compare_under(launch),
                |(comparison, _)| comparison.outputs.differ(),
            ),
            None => self.compare_under(&self.launch),
        }
    }

    fn compare_under(&self, launch: &LaunchFlags) -> Result<(Comparison, Arch)> {
        let options = self.machine.options(self.checks.options()?);
        let builds = launch.load_builds(&self.inputs, self.machine.arch)?;
        terminal::report(&text::preamble(&builds.job));
        let setups = builds.setups(self.machine.arch, Setup::new)?;
        Ok((diff::compare(setups.as_ref(), &options)?, setups.optimised.arch))
    }
}
