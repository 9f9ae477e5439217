//! `ptxray debug`.

use std::path::{Path, PathBuf};

use clap::Args;

use super::flags::{CheckFlags, LaunchFlags, MachineFlags};
use super::progress::was_interrupted;
use super::terminal::{self, Reader};
use crate::check::finding::Severity;
use crate::debug::{Session, Tandem};
use crate::diff::Sides;
use crate::error::{Error, Excerpt, Result};
use crate::files;
use crate::launch::Setup;
use crate::report::{Sources, escape, text};
use crate::runner::Verdict;

/// Step through a kernel, forwards and backwards
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("schedule", |flag| flag.default_value("timed")))]
pub struct Debug {
    /// PTX files to link, a launch file, or a folder that holds both
    #[arg(value_name = "INPUT", required_unless_present = "launch")]
    inputs: Vec<PathBuf>,
    /// Run this file's commands and print the answers, with no screen
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Step through the -G build beside this one [default: the one beside INPUT, or built from it]
    #[arg(long, value_name = "DEBUG", conflicts_with = "script", num_args = 0..=1)]
    against: Option<Vec<PathBuf>>,
    /// Look here for source files that have moved since the build
    #[arg(long = "source-dir", value_name = "DIR")]
    source_dirs: Vec<PathBuf>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    machine: MachineFlags,
    #[command(flatten)]
    checks: CheckFlags,
}

const EXAMPLES: &str = "\
Examples:
  ptxray debug ptx-samples/forum_result_read_then_reset
  ptxray debug release.ptx --against debug.ptx
  ptxray debug kernel.ptx --launch launch.toml --script commands.txt";

impl Debug {
    pub fn execute(&self) -> Result<Verdict> {
        if let Some(debug) = &self.against {
            return self.compare(debug);
        }
        match &self.script {
            Some(script) => run_script(script, &mut self.session()?),
            None => Ok(verdict(&crate::tui::run(self.session()?)?)),
        }
    }

    fn compare(&self, debug: &[PathBuf]) -> Result<Verdict> {
        let options = self.machine.options(self.checks.options()?);
        let builds = self.launch.load_builds(&[&self.inputs, debug].concat(), self.machine.arch)?;
        terminal::report(&crate::report::text::preamble(&builds.job));
        let setups = builds.setups(self.machine.arch, Setup::for_debugging)?;
        let sources = Sides::from_fn(|_| Sources::new(self.source_dirs.clone()));
        let tandem = crate::tui::against::run(Tandem::new(setups, &options, sources)?)?;
        Ok(if tandem.comparison().outputs.differ() { Verdict::Faulty } else { Verdict::Clean })
    }

    fn session(&self) -> Result<Session> {
        let options = self.machine.options(self.checks.options()?);
        let job = self.launch.load(&self.inputs, self.machine.arch)?;
        terminal::report(&text::preamble(&job));
        let setup = Setup::for_debugging(&job.program, &job.plan, self.machine.arch)?;
        Session::new(setup, &options, Sources::new(self.source_dirs.clone()))
    }
}

/// Echoes each command before its answer. Like gdb, it stops at the first that fails.
fn run_script(path: &Path, session: &mut Session) -> Result<Verdict> {
    let script = files::read_text(path)?;
    let mut end = 0;
    for line in script.split_inclusive('\n') {
        let (command, start) = (line.trim(), end + line.len() - line.trim_start().len());
        end += line.len();
        if command.is_empty() || command.starts_with('#') {
            continue;
        }
        terminal::print(&format!("(ptxray) {}\n", escape::one_line(command)))?;
        let place = || Excerpt::new(&path.to_string_lossy(), &script, start..start + command.len());
        let answer = session.execute(command, &mut |_| !was_interrupted());
        let answer = answer.map_err(|error| error.at(place()))?;
        if terminal::print(&answer.text)? == Reader::Gone || answer.quits {
            break;
        }
        if was_interrupted() {
            return Err(Error::new("the script was interrupted").at(place()));
        }
    }
    Ok(verdict(session))
}

/// By what has been found in as much of the run as the session has seen.
fn verdict(session: &Session) -> Verdict {
    let is_faulty = session.findings().iter().any(|known| known.finding.severity > Severity::Note);
    if is_faulty { Verdict::Faulty } else { Verdict::Clean }
}
