//! The command line: a file per subcommand, which only connects flags, the library and the terminal.

mod command_line;
mod completions;
mod debug;
mod diff;
mod exec;
mod explain;
mod flags;
mod habits;
mod init;
mod inspect;
mod man;
mod merge;
mod outputs;
mod post;
mod program;
mod progress;
mod recorded;
mod replay;
mod run;
mod samples;
mod subject;
mod terminal;
mod values;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::error::Result;
use crate::escape;
use crate::report::text;
use crate::runner::Verdict;

/// Run CUDA kernels and programs from their PTX with no GPU, and explain their races and memory faults
#[derive(Parser)]
#[command(name = "ptxray", version, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Examples:
  ptxray samples
  ptxray explain sample:max_reduce_hoisted
  ptxray explain kernel.cu

Exit status:
  0  no error or warning was found
  1  at least one was
  2  the input could not be run, or an output could not be written
  The help of explain, exec, diff and inspect says how theirs differ.";

#[derive(Subcommand)]
enum Command {
    Explain(Box<explain::Explain>),
    Run(Box<run::Run>),
    Exec(Box<exec::Exec>),
    Debug(Box<debug::Debug>),
    Diff(Box<diff::Diff>),
    Replay(Box<replay::Replay>),
    Merge(merge::Merge),
    Inspect(inspect::Inspect),
    Init(Box<init::Init>),
    Samples(samples::Samples),
    Completions(completions::Completions),
    Man(man::Man),
}

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let failure = Verdict::CouldNotRun as u8;
    let status = execute().unwrap_or_else(|error| {
        terminal::report(&text::error(&error));
        failure
    });
    ExitCode::from(if terminal::has_lost_a_report() { failure } else { status })
}

/// Gives the exit status.
fn execute() -> Result<u8> {
    let words = recorded::with_flags(&CommandLine::command(), habits::arguments());
    let command = match CommandLine::try_parse_from(&words) {
        Ok(line) => line.command,
        // Help is an output like any other, whose loss clap would pass over.
        Err(help) if !help.use_stderr() => return terminal::reader_after(help.print()).map(|_| 0),
        Err(mistake) => {
            // clap echoes a bad word as it is, and a glob may have made one of a stranger's file name.
            let shown = words.iter().map(|word| escape::one_line(&word.to_string_lossy()));
            habits::with_tip(CommandLine::try_parse_from(shown).err().unwrap_or(mistake)).exit()
        }
    };
    let verdict = match command {
        Command::Explain(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Exec(command) => return command.execute(),
        Command::Debug(command) => command.execute(),
        Command::Diff(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Init(command) => command.execute(),
        Command::Samples(command) => command.execute(),
        Command::Completions(command) => command.execute(CommandLine::command()),
        Command::Man(command) => command.execute(CommandLine::command()),
    };
    verdict.map(|verdict| verdict as u8)
}
