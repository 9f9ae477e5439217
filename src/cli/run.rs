//! `ptxray run`.

use std::path::PathBuf;

use clap::Args;

use super::flags::{CheckFlags, Format, LaunchFlags, MachineFlags, ReportFlags};
use super::progress::Watcher;
use super::terminal;
use crate::error::Result;
use crate::launch::{Buffer, Setup};
use crate::report::json::RunReport;
use crate::report::text;
use crate::runner::{self, Options, Outcome, Verdict};

/// Run kernels and report what is wrong with them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Run {
    /// PTX files to link, a launch file, or a folder that holds both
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
    /// Print a buffer when the run ends
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Write each buffer as DIR/NAME.npy when the run ends
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
}

const EXAMPLES: &str = "\
Examples:
  ptxray run ptx-samples/max_reduce_hoisted --print values
  ptxray run kernel.ptx --launch launch.toml --format json --save out
  ptxray run kernel.ptx --kernel scale --block 32 --arg 'x=f32[32]=iota' --arg 32 --print x";

impl Run {
    pub fn execute(&self) -> Result<Verdict> {
        let (setup, options, shown) = self.prepare().or_else(|error| {
            if self.report.format == Format::Json {
                terminal::print_json(&RunReport::refused(&error))?;
            }
            Err(error)
        })?;
        let mut watcher = Watcher::new(self.report.format == Format::Text);
        let outcome = runner::run_watched(&setup, &options, &mut |run| watcher.watch(run));
        // One output that cannot be written does not keep the user from the others.
        let watched = watcher.finish();
        let saved = self.save.as_ref().map_or(Ok(()), |folder| setup.save(&outcome.memory, folder));
        match self.report.format {
            Format::Text => self.write_text(&setup, &options, &outcome, &shown)?,
            Format::Json => write_json(&outcome, &shown)?,
        }
        saved.and(watched).map(|()| outcome.verdict())
    }

    fn prepare(&self) -> Result<(Setup, Options, Vec<Buffer>)> {
        self.machine.host.start_threads()?;
        let options = self.machine.options(self.checks.options()?);
        let job = self.launch.load(&self.inputs, self.machine.arch)?;
        if let Some(file) = &job.found_launch_file {
            terminal::report(&text::note(&format!("using the launch file `{}`", file.display())));
        }
        let setup = Setup::new(&job.program, &job.plan, self.machine.arch)?;
        let shown = self.print.iter().map(|name| setup.buffer(name).cloned());
        let shown = shown.collect::<Result<_>>()?;
        Ok((setup, options, shown))
    }

    fn write_text(
        &self,
        setup: &Setup,
        options: &Options,
        outcome: &Outcome,
        shown: &[Buffer],
    ) -> Result<()> {
        let sources = self.report.sources();
        for finding in &outcome.findings {
            terminal::report(&(text::finding(finding, &sources) + "\n"));
        }
        if let Err(error) = &outcome.status {
            terminal::report(&(text::error(error) + "\n"));
        }
        for buffer in shown {
            terminal::print(&text::buffer(&buffer.name, &buffer.read(&outcome.memory)))?;
        }
        let setting = self.machine.describe(setup.arch);
        terminal::report(&text::summary(outcome, options.checks.is_some(), &setting));
        Ok(())
    }
}

fn write_json(outcome: &Outcome, shown: &[Buffer]) -> Result<()> {
    let mut report = RunReport::new(outcome);
    for buffer in shown {
        report.add_buffer(&buffer.name, &buffer.read(&outcome.memory));
    }
    if let Err(error) = &outcome.status {
        terminal::report(&text::error(error));
    }
    terminal::print_json(&report).map(drop)
}
