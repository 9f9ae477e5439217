//! `ptxray exec`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use clap::Args;

use super::flags::{FormatFlags, RunFlags, SuppressionFlags};
use super::program::{self, Finished};
use super::terminal;
use super::values::seconds;
use crate::cuda::gpu::{self, KernelFilter, Selection};
use crate::cuda::inspectors::Bundler;
use crate::error::{Error, Result};
use crate::files;
use crate::report::json::RunReport;
use crate::report::program::{ProgramReport, signal};
use crate::report::text;
use crate::report::wording::phrases;
use crate::runner::Verdict;

/// Run a whole CUDA program with no GPU, and report what is wrong with it
#[derive(Args)]
#[command(after_help = EXAMPLES)]
#[command(mut_arg("arch", |flag| flag.help("The GPU generation to model [default: sm_90]")))]
#[command(mut_arg("max_steps", |flag| flag.help("Stop at a launch that takes this many warp instructions, and exit 2")))]
#[command(mut_arg("format", |flag| flag.help("The form of the report on standard error or in --log-file")))]
pub struct Exec {
    /// The program and its arguments. Build it with nvcc -cudart shared -lineinfo -g
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    program: Vec<OsString>,
    #[command(flatten)]
    launches: LaunchChoice,
    #[command(flatten)]
    limits: Limits,
    #[command(flatten)]
    run: RunFlags,
    #[command(flatten)]
    suppression: SuppressionFlags,
    #[command(flatten)]
    output: FormatFlags,
    /// Write the report here as JSON, and not to standard error
    #[arg(long, visible_alias = "json", value_name = "FILE.json")]
    report: Option<PathBuf>,
    /// Write the report here, and not to standard error; %p is the process, %q{NAME} a variable
    #[arg(long, value_name = "FILE", value_parser = expanded)]
    log_file: Option<PathBuf>,
    /// The exit status where there are errors or warnings; 0 keeps the program's own
    #[arg(long, value_name = "N", default_value_t = 1)]
    error_exitcode: u8,
    /// Write a bundle here for each chosen launch, which run, debug and replay take
    #[arg(long, value_name = "DIR")]
    capture: Option<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "Launches to check (the rest run unchecked)")]
struct LaunchChoice {
    /// Choose only these kernels: NAME, kns=PART or regex=PATTERN
    #[arg(long, visible_alias = "kernel", value_name = "FILTER")]
    kernel_name: Vec<KernelFilter>,
    /// Do not choose these kernels
    #[arg(long, visible_alias = "skip-kernel", value_name = "FILTER")]
    kernel_name_exclude: Vec<KernelFilter>,
    /// Pass over this many of their launches first
    #[arg(long, short = 's', value_name = "N", default_value_t = 0)]
    launch_skip: u64,
    /// Then choose only this many; 0 is all
    #[arg(long, short = 'c', value_name = "N", default_value_t = 0)]
    launch_count: u64,
    /// Choose at most this many launches of each kernel
    #[arg(long, value_name = "N")]
    checks_per_kernel: Option<u64>,
    /// Choose no launch after this many seconds
    #[arg(long, value_name = "N", value_parser = seconds)]
    check_seconds: Option<Duration>,
}

#[derive(Args)]
#[command(next_help_heading = "Limits")]
struct Limits {
    /// Stop the program after this many launches
    #[arg(long, value_name = "N")]
    max_launches: Option<u64>,
    /// Stop the program after this many seconds, and exit 2
    #[arg(long, value_name = "N", value_parser = seconds)]
    max_seconds: Option<Duration>,
    /// Seconds that a kernel may wait for a host thread before that is a deadlock [default: 10]
    #[arg(long, value_name = "N", value_parser = seconds)]
    wait_seconds: Option<Duration>,
}

const EXAMPLES: &str = "\
Examples:
  nvcc -cudart shared -arch=compute_80 -lineinfo -g app.cu -o app
  ptxray exec -- ./app --size 1024
  ptxray exec --report report.json --checks-per-kernel 3 -- ./app
  ptxray exec --kernel-name kns=reduce --launch-count 1 --capture bundles -- ./app

Exit status:
  1 if an error or warning was found, 2 if the program could not be run, else its own";

impl Exec {
    /// Gives the exit status.
    pub fn execute(&self) -> Result<u8> {
        let (options, bundler, finished) = self.serve().inspect_err(|error| {
            // The first error says more than a failure to write it would.
            let _ = self.write_json(&RunReport::refused(error));
        })?;
        let Finished { record, exit } = &finished;
        // One output that cannot be written does not keep the user from the others.
        let concluded = self.suppression.conclude(&options, &record.findings, &record.suppressed);
        let reported = self.write_json(&ProgramReport::new(record, *exit, None));
        let logged = self.log(&finished);
        let captured = self.capture.as_ref().zip(bundler).map_or(Ok(()), |(folder, bundler)| {
            let (count, failure) = bundler.outcome();
            let bundles = phrases::amount(count, "bundle");
            terminal::note(&format!("wrote {bundles} to `{}`", folder.display()));
            failure.map_or(Ok(()), Err)
        });
        concluded.and(reported).and(logged).and(captured)?;
        // As a shell gives it.
        let own = exit.code().or(signal(*exit).map(|signal| 128 + signal)).unwrap_or(2) as u8;
        Ok(match finished.verdict() {
            Verdict::Faulty if self.error_exitcode != 0 => self.error_exitcode,
            Verdict::CouldNotRun => Verdict::CouldNotRun as u8,
            _ if record.stop.is_some() => 0,
            _ => own,
        })
    }

    fn serve(&self) -> Result<(crate::runner::Options, Option<Arc<Bundler>>, Finished)> {
        self.run.machine.host.start_workers()?;
        let run = self.run.options()?;
        let bundler = (self.capture.clone()).map(|folder| {
            Arc::new(Bundler::new(folder, self.run.sources.folders.clone(), run.clone()))
        });
        let usual = program::options(self.run.machine.arch, run.clone());
        let options = gpu::Options {
            selection: self.launches.selection(),
            max_launches: self.limits.max_launches,
            max_time: self.limits.max_seconds,
            patience: self.limits.wait_seconds.unwrap_or(usual.patience),
            inspector: bundler.clone().map(|bundler| bundler as _),
            ..usual
        };
        Ok((run, bundler, program::run(program::command(&self.program), options)?))
    }

    fn write_json(&self, report: &impl serde::Serialize) -> Result<()> {
        let Some(path) = &self.report else { return Ok(()) };
        files::write(path, terminal::json(report)?)
    }

    fn log(&self, finished: &Finished) -> Result<()> {
        let Finished { record, exit } = finished;
        let report = if self.output.is_json() {
            terminal::json(&ProgramReport::new(record, *exit, None))?
        } else {
            finished.text(&self.run.machine, &self.run.sources.open())
        };
        if self.log_file.is_none() && self.report.is_none() {
            terminal::report(&report);
            return Ok(());
        }
        record.errors.iter().for_each(|error| terminal::report(&text::error(error)));
        let plain = anstream::adapter::strip_str(&report).to_string();
        self.log_file.as_ref().map_or(Ok(()), |path| files::write(path, plain))
    }
}

impl LaunchChoice {
    fn selection(&self) -> Selection {
        Selection {
            kernels: self.kernel_name.clone(),
            excluded: self.kernel_name_exclude.clone(),
            skip: self.launch_skip,
            count: Some(self.launch_count).filter(|&count| count > 0),
            per_kernel: self.checks_per_kernel,
            time: self.check_seconds,
        }
    }
}

/// With compute-sanitizer's macros replaced.
fn expanded(mut rest: &str) -> Result<PathBuf> {
    let mut name = OsString::new();
    while let Some((before, after)) = rest.split_once('%') {
        name.push(before);
        rest = if let Some(after) = after.strip_prefix('%') {
            name.push("%");
            after
        } else if let Some(after) = after.strip_prefix('p') {
            name.push(std::process::id().to_string());
            after
        } else if let Some((variable, after)) =
            after.strip_prefix("q{").and_then(|a| a.split_once('}'))
        {
            let unset = || Error::new(format!("the variable `{variable}` is not set"));
            name.push(std::env::var_os(variable).ok_or_else(unset)?);
            after
        } else {
            return Err(Error::new("a `%` must begin `%p`, `%q{NAME}` or `%%`"));
        };
    }
    name.push(rest);
    Ok(name.into())
}
