//! `ptxray debug`.

use std::ffi::OsString;
use std::io::{self, BufRead, Read};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::flags::{INPUT_HELP, LaunchFlags, RunFlags};
use super::program;
use super::progress::was_interrupted;
use super::subject::{Launch, Subject, is_input};
use super::terminal::{self, Reader};
use super::values::input;
use crate::check::finding::Severity;
use crate::cuda::gpu::{self, Selection};
use crate::cuda::inspectors::{Keeper, Wanted};
use crate::debug::{Ending, Session, Tandem};
use crate::diff::Sides;
use crate::error::{Error, Excerpt, Result};
use crate::files;
use crate::launch::Setup;
use crate::program::names;
use crate::report::{escape, text};
use crate::runner::{Options, Verdict};
use crate::schedule::Schedule;

/// Step through a kernel, forwards and backwards
#[derive(Args)]
#[command(after_help = EXAMPLES, mut_arg("schedule", |flag| flag.default_value("timed")))]
pub struct Debug {
    #[arg(value_name = "INPUT", help = INPUT_HELP, required_unless_present_any = ["launch", "program"], value_parser = input())]
    inputs: Vec<PathBuf>,
    /// A whole program, which runs up to its first finding, or to --at-launch or --kernel; after
    /// a .cu, the arguments for its `main`
    #[arg(value_name = "PROGRAM", last = true, conflicts_with_all = NOT_FOR_A_PROGRAM)]
    program: Vec<OsString>,
    /// Open this launch of the program, counted from 1; with --kernel, among that kernel's
    #[arg(long, value_name = "N", requires = "program", conflicts_with = "inputs")]
    at_launch: Option<NonZeroU64>,
    /// Run this file's commands and print the answers, with no screen; - is standard input
    #[arg(long, value_name = "FILE")]
    script: Option<PathBuf>,
    /// Show this -G build side by side [default: the one beside INPUT, or built from it]
    #[arg(long, value_name = "DEBUG", value_parser = input(), conflicts_with = "script", num_args = 0..=1)]
    against: Option<Vec<PathBuf>>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    run: RunFlags,
}

/// A program makes its own launches.
const NOT_FOR_A_PROGRAM: [&str; 10] = [
    "launch",
    "grid",
    "block",
    "cluster",
    "shared",
    "cooperative",
    "fmad",
    "args",
    "buffers",
    "globals",
];

const EXAMPLES: &str = "\
Examples:
  # On the screen, ? lists the keys and q quits
  ptxray debug sample:forum_result_read_then_reset
  ptxray debug sample:max_reduce_hoisted --against

  # Runs to the race with no screen, and exits 1
  echo continue | ptxray debug sample:max_reduce_hoisted --script -

  # The third launch of a whole program
  ptxray debug --at-launch 3 -- ./app";

impl Debug {
    pub fn execute(&self) -> Result<Verdict> {
        self.run.machine.host.start_workers()?;
        if let Some(debug) = &self.against {
            return self.compare(debug);
        }
        let is_built = self.inputs.is_empty() && !self.launch.cuda.are_given();
        if is_built && self.program.first().is_some_and(|word| !is_input(Path::new(word))) {
            return self.enter_program();
        }
        self.interact(self.session()?)
    }

    fn interact(&self, mut session: Session) -> Result<Verdict> {
        match &self.script {
            Some(script) => run_script(script, &mut session),
            None => Ok(verdict(&crate::tui::run(session)?)),
        }
    }

    fn enter_program(&self) -> Result<Verdict> {
        let is_chosen = self.at_launch.is_some() || self.launch.kernel.is_some();
        let keeper =
            Arc::new(Keeper::new(if is_chosen { Wanted::First } else { Wanted::FirstFaulty }));
        let options = self.run.options()?;
        let selection = Selection {
            kernels: self.launch.kernel.iter().map(|name| name.parse()).collect::<Result<_>>()?,
            skip: self.at_launch.map_or(0, |number| number.get() - 1),
            ..Selection::default()
        };
        // The launches on the way need not be timed.
        let on_the_way = Options {
            schedule: if options.schedule == Schedule::Timed {
                Schedule::Fast
            } else {
                options.schedule
            },
            ..options.clone()
        };
        let usual = program::options(self.run.machine.arch, on_the_way);
        let hunt = gpu::Options { selection, inspector: Some(keeper.clone()), ..usual };
        let finished = program::run(program::command(&self.program), hunt)?;
        let sources = self.run.sources.open();
        let Some(snapshot) = keeper.take().pop() else {
            terminal::report(&finished.text(&self.run.machine, &sources));
            return Err(match is_chosen {
                true => Error::new("the program made no such launch"),
                false => Error::new("no kernel has a finding of its own to open the debugger at")
                    .with_help("choose a launch with `--at-launch N` or `--kernel NAME`"),
            });
        };
        let kernel = names::plain_name(&snapshot.launch.kernel.signature.name);
        terminal::note(&format!("this is launch {}, of `{kernel}`", snapshot.index + 1));
        let mut session = Session::new(snapshot.for_debugging()?, &options, sources)?;
        if !is_chosen {
            terminal::print(&session.execute("continue", &mut |_| !was_interrupted())?.text)?;
        }
        self.interact(session)
    }

    fn launch(&self) -> Result<Launch> {
        Subject::of(&self.inputs, &self.program, &self.launch, self.run.machine.arch)?.settle()
    }

    fn compare(&self, debug: &[PathBuf]) -> Result<Verdict> {
        let options = self.run.options()?;
        let Launch { inputs, flags } = self.launch()?;
        let builds = flags.load_builds(&[&inputs, debug].concat(), self.run.machine.arch)?;
        terminal::report(&text::preamble(&builds.job));
        let setups = builds.setups(self.run.machine.arch, Setup::for_debugging)?;
        let sources = Sides::from_fn(|_| self.run.sources.open());
        let tandem = crate::tui::against::run(Tandem::new(setups, &options, sources)?)?;
        Ok(if tandem.comparison().outputs.differ() { Verdict::Faulty } else { Verdict::Clean })
    }

    fn session(&self) -> Result<Session> {
        let options = self.run.options()?;
        let Launch { inputs, flags } = self.launch()?;
        let job = flags.load(&inputs, self.run.machine.arch)?;
        terminal::report(&text::preamble(&job));
        let setup = Setup::for_debugging(&job.program, &job.plan, self.run.machine.arch)?;
        Session::new(setup, &options, self.run.sources.open())
    }
}

/// Echoes each command before its answer. Like gdb, it stops at the first that fails.
fn run_script(path: &Path, session: &mut Session) -> Result<Verdict> {
    let mut script = String::new();
    for line in script_lines(path)? {
        let line = line.map_err(|error| Error::new(format!("cannot read the script: {error}")))?;
        let (command, start) = (line.trim(), script.len() + line.len() - line.trim_start().len());
        script.extend([&line, "\n"]);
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

/// Those of standard input come one at a time, so that a program can act on each answer.
fn script_lines(path: &Path) -> Result<impl Iterator<Item = io::Result<String>>> {
    let script: Box<dyn BufRead> = match path == "-" {
        true => Box::new(io::stdin().lock().take(files::MOST_TEXT_BYTES)),
        false => Box::new(io::Cursor::new(files::read_text(path)?)),
    };
    Ok(script.split(b'\n').map(|line| Ok(files::text(&line?).trim_end().to_owned())))
}

/// By what has been found in as much of the run as the session has seen.
fn verdict(session: &Session) -> Verdict {
    if let (step, Some(Ending::Failed(_))) = session.horizon()
        && step == session.step_number()
    {
        return Verdict::CouldNotRun;
    }
    let is_faulty = session.findings().iter().any(|known| known.finding.severity > Severity::Note);
    if is_faulty { Verdict::Faulty } else { Verdict::Clean }
}
