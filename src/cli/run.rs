//! `ptxray run`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Args;

use super::command_line::repeating;
use super::flags::{FormatFlags, INPUT_HELP, LaunchFlags, RunFlags, SuppressionFlags};
use super::post::Post;
use super::program::Finished;
use super::progress::{Watcher, counting_bar};
use super::subject::{Launch, Subject};
use super::terminal;
use super::values::input;
use crate::error::{Error, Result};
use crate::files;
use crate::launch::{Buffer, Setup};
use crate::report::exploration::{self, ExplorationEntry};
use crate::report::json::RunReport;
use crate::report::program::ProgramReport;
use crate::report::{print_order, profile, text, wording};
use crate::runner::{self, Options, Outcome, Verdict, bundle};
use crate::schedule::Schedule;
use crate::trace::explore::{Exploration, explore};

/// Run kernels and report what is wrong with them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("schedule", |flag| flag.default_value_if("profile", "true", "timed")))]
pub struct Run {
    #[arg(value_name = "INPUT", help = INPUT_HELP, required_unless_present_any = ["launch", "program"], value_parser = input())]
    inputs: Vec<PathBuf>,
    /// Arguments for the `main` of a .cu; or, with no INPUT, a whole program and its arguments
    #[arg(value_name = "ARG", last = true)]
    program: Vec<OsString>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    suppression: SuppressionFlags,
    #[command(flatten)]
    output: FormatFlags,
    /// Print this buffer when the run ends
    #[arg(long, value_name = "NAME")]
    print: Vec<String>,
    /// Write each buffer as DIR/NAME.npy when the run ends
    #[arg(long, value_name = "DIR")]
    save: Option<PathBuf>,
    /// Write one file from which this run can be repeated anywhere
    #[arg(long, value_name = "FILE.ptxray", conflicts_with = "explore")]
    bundle: Option<PathBuf>,
    /// Run N schedules, merge their findings and list the outcomes that differ
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=100_000))]
    explore: Option<u32>,
    /// Show printf as a table of threads, cycles and barrier phases, and say which orders are luck
    #[arg(long)]
    printf_order: bool,
    /// Show cycles, stalls, bank conflicts, coalescing and divergence by source line (a timed run)
    #[arg(long, conflicts_with = "explore")]
    profile: bool,
}

const EXAMPLES: &str = "\
Examples:
  # Finds a race, and so exits 1
  ptxray run sample:max_reduce_hoisted --print values

  # Your own kernel, launched by a file or by flags
  ptxray run kernel.ptx --launch scale.toml --format json --save out
  ptxray run kernel.ptx --kernel scale --block 32 --arg 'x=f32[32]=iota' --arg 32 --print x";

impl Run {
    pub fn execute(&self) -> Result<Verdict> {
        let subject = Subject::of(&self.inputs, &self.program, &self.launch, self.run.machine.arch);
        let prepared = match subject {
            Ok(Subject::Program(post)) if !self.is_about_one_launch() => {
                return self.run_whole(&post);
            }
            subject => subject.and_then(|subject| self.prepare(&subject.settle()?)),
        };
        match prepared {
            Ok((setup, options, shown)) => self.run_kernels(setup, options, shown),
            Err(error) => terminal::refuse(error, self.output.is_json()),
        }
    }

    fn is_about_one_launch(&self) -> bool {
        let wants_buffers = !self.print.is_empty() || self.save.is_some() || self.bundle.is_some();
        wants_buffers
            || self.explore.is_some()
            || self.printf_order
            || self.profile
            || self.launch.fmad
    }

    fn run_whole(&self, post: &Post) -> Result<Verdict> {
        let (options, finished, stdout) =
            self.serve(post).or_else(|error| terminal::refuse(error, self.output.is_json()))?;
        let Finished { record, exit } = &finished;
        let concluded = self.suppression.conclude(&options, &record.findings, &record.suppressed);
        match stdout {
            None => terminal::report(&finished.text(&self.run.machine, &self.run.sources.open())),
            Some(text) => {
                terminal::print_json(&ProgramReport::new(record, *exit, Some(&text)))?;
            }
        }
        concluded?;
        let has_crashed = exit.code().is_none() && finished.verdict() == Verdict::Clean;
        Ok(if has_crashed { Verdict::CouldNotRun } else { finished.verdict() })
    }

    /// Also gives the program's standard output, where that goes into the report.
    fn serve(&self, post: &Post) -> Result<(Options, Finished, Option<String>)> {
        self.run.machine.host.start_workers()?;
        let options = self.run.options()?;
        let (finished, stdout) = if self.output.is_json() {
            post.run_quietly(options.clone()).map(|(end, text)| (end, Some(text)))?
        } else {
            (post.run(options.clone())?, None)
        };
        Ok((options, finished, stdout))
    }

    fn run_kernels(&self, setup: Setup, options: Options, shown: Vec<Buffer>) -> Result<Verdict> {
        let is_text = !self.output.is_json();
        let (outcome, exploration, watched) = match self.explore {
            Some(runs) => {
                let bar = counting_bar(runs.into(), "schedules");
                let (outcome, exploration) = explore(&setup, &options, runs, &|| bar.inc(1));
                (outcome, Some(exploration), Ok(()))
            }
            None => {
                let mut watcher = Watcher::new(is_text && !self.printf_order);
                let outcome = runner::run_watched(&setup, &options, &mut |run| watcher.watch(run));
                // A failure that stopped the run is told as its status.
                let is_told = |error: &Error| outcome.status.as_ref().err() == Some(error);
                let untold = watcher.finish().err().filter(|error| !is_told(error));
                (outcome, None, untold.map_or(Ok(()), Err))
            }
        };
        // One output that cannot be written does not keep the user from the others.
        let saved = self.save.as_ref().map_or(Ok(()), |folder| setup.save(&outcome.memory, folder));
        let concluded = self.suppression.conclude(&options, &outcome.findings, &outcome.suppressed);
        let written = if is_text {
            self.write_text(&setup, &options, &outcome, exploration.as_ref(), &shown)
        } else {
            write_json(&outcome, exploration.as_ref(), &shown)
        };
        saved.and(concluded).and(written).and(watched).map(|()| outcome.verdict())
    }

    fn prepare(&self, launch: &Launch) -> Result<(Setup, Options, Vec<Buffer>)> {
        self.run.machine.host.start_threads()?;
        let options = Options { profile: self.profile, ..self.run.options()? };
        if self.profile && options.schedule != Schedule::Timed {
            let message = format!("the {} schedule has no cycles to profile", options.schedule);
            return Err(Error::new(message).with_help("leave out `--schedule`"));
        }
        let job = launch.flags.load(&launch.inputs, self.run.machine.arch)?;
        terminal::report(&text::preamble(&job));
        let setup = Setup::new(&job.program, &job.plan, self.run.machine.arch)?;
        if let Some(path) = &self.bundle {
            let settings = bundle::Settings::new(setup.arch, &options);
            let sources = self.run.sources.open();
            let bytes = bundle::pack(&job.program, &job.plan, settings, &sources)?;
            terminal::report(&text::withheld(&sources));
            files::write(path, bytes)?;
            terminal::note(&format!("wrote the bundle `{}`", path.display()));
        }
        let shown = self.print.iter().map(|name| setup.buffer(name).cloned());
        let shown = shown.collect::<Result<_>>()?;
        Ok((setup, options, shown))
    }

    fn write_text(
        &self,
        setup: &Setup,
        options: &Options,
        outcome: &Outcome,
        exploration: Option<&Exploration>,
        shown: &[Buffer],
    ) -> Result<()> {
        let sources = self.run.sources.open();
        let order = self.printf_order.then(|| print_order::table(&outcome.printed));
        let tables = order.unwrap_or_default() + &profile::tables(&outcome.profiles, &sources);
        let tables = terminal::print(&tables);
        terminal::report(&text::withheld(&sources));
        if outcome.is_hypothetical {
            terminal::report(&(text::note(wording::RECONVERGENCE_FAULT) + "\n"));
        }
        for (index, finding) in outcome.findings.iter().enumerate() {
            let sighting = exploration.map(|all| exploration::sighting(all, index, &repeating));
            terminal::report(
                &(text::finding(finding, &sources) + &sighting.unwrap_or_default() + "\n"),
            );
        }
        if let Some(all) = exploration {
            terminal::report(&exploration::results(all, &repeating));
        }
        if let Err(error) = &outcome.status {
            terminal::report(&(text::error(error) + "\n"));
        }
        let buffers = shown.iter().try_for_each(|buffer| {
            terminal::print(&text::buffer(&buffer.name, &buffer.read(&outcome.memory))).map(drop)
        });
        let setting = self.run.machine.describe(setup.arch);
        terminal::report(&text::summary(outcome, options.checks.is_some(), &setting));
        tables.and(buffers)
    }
}

fn write_json(
    outcome: &Outcome,
    exploration: Option<&Exploration>,
    shown: &[Buffer],
) -> Result<()> {
    let mut report = RunReport::new(outcome);
    report.exploration = exploration.map(|all| ExplorationEntry::new(all, &repeating));
    for buffer in shown {
        report.add_buffer(&buffer.name, &buffer.read(&outcome.memory));
    }
    if let Err(error) = &outcome.status {
        terminal::report(&text::error(error));
    }
    terminal::print_json(&report).map(drop)
}
