//! The command line: a file per subcommand, which only connects flags, the library and the terminal.

mod command_line;
mod debug;
mod diff;
mod exec;
mod explain;
mod flags;
mod init;
mod inspect;
mod merge;
mod outputs;
mod post;
mod program;
mod progress;
mod recorded;
mod replay;
mod run;
mod terminal;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::report::text;
use crate::runner::Verdict;

/// Runs CUDA kernels from their PTX with no GPU, and explains their races and memory faults.
#[derive(Parser)]
#[command(name = "ptxray", version, after_help = AFTER_HELP)]
struct CommandLine {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "\
Example:
  ptxray explain ptx-samples/max_reduce_hoisted

Exit status:
  0  no error or warning was found
  1  at least one was
  2  the input could not be run";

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
}

/// Gives a compiler's `-std=` its second dash, up to the `--` that starts another program's words.
fn arguments() -> impl Iterator<Item = OsString> {
    let mut is_ours = true;
    std::env::args_os().map(move |word| {
        is_ours &= word != "--";
        match word.to_str() {
            Some(flag) if is_ours && flag.starts_with("-std=") => format!("-{flag}").into(),
            _ => word,
        }
    })
}

pub fn main() -> ExitCode {
    let words = recorded::with_flags(&CommandLine::command(), arguments().collect());
    let verdict = match CommandLine::parse_from(words).command {
        Command::Explain(command) => command.execute(),
        Command::Run(command) => command.execute(),
        Command::Exec(command) => match command.execute() {
            Ok(status) => return status.into(),
            Err(error) => Err(error),
        },
        Command::Debug(command) => command.execute(),
        Command::Diff(command) => command.execute(),
        Command::Replay(command) => command.execute(),
        Command::Merge(command) => command.execute(),
        Command::Inspect(command) => command.execute(),
        Command::Init(command) => command.execute(),
    };
    let verdict = verdict.unwrap_or_else(|error| {
        terminal::report(&text::error(&error));
        Verdict::CouldNotRun
    });
    ExitCode::from(verdict as u8)
}
