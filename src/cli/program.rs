//! What the subcommands that run a whole program share.

use std::ffi::OsString;
use std::process::{Command, ExitStatus};

use super::flags::MachineFlags;
use super::progress::was_interrupted;
use crate::arch::Arch;
use crate::check::finding::{Finding, Kind, Severity};
use crate::cuda::gpu::{self, Record, Session, Stop};
use crate::error::Result;
use crate::report::{self, Sources};
use crate::runner::{self, Verdict};
use crate::termination;

pub struct Finished {
    pub record: Record,
    pub exit: ExitStatus,
}

pub fn command(words: &[OsString]) -> Command {
    let mut words = words.iter();
    let mut command = Command::new(words.next().cloned().unwrap_or_default());
    command.args(words);
    command
}

pub fn options(arch: Option<Arch>, run: runner::Options) -> gpu::Options {
    let is_interrupted = || was_interrupted() || termination::was_requested();
    gpu::Options { arch, run, is_interrupted, ..gpu::Options::default() }
}

pub fn run(command: Command, options: gpu::Options) -> Result<Finished> {
    let session = Session::new(options);
    let exit = termination::deferred(|| crate::cuda::serve(command, &session))?;
    let mut finished = Finished { record: std::mem::take(&mut *session.record()), exit };
    if finished.has_crashed() {
        // It had no chance to tidy up.
        finished.record.findings.retain(|finding| finding.kind != Kind::Leak);
    }
    Ok(finished)
}

impl Finished {
    pub fn has_crashed(&self) -> bool {
        report::program::crash(&self.record, self.exit).is_some()
    }

    /// Whether the host's own calls are at fault, which no launch by itself shows.
    pub fn has_host_fault(&self) -> bool {
        let is_in_host = |finding: &Finding| {
            finding.severity > Severity::Note && finding.culprits().next().is_some()
        };
        self.record.findings.iter().any(is_in_host)
    }

    /// A bug that was found counts for more than what could not be run after it.
    pub fn verdict(&self) -> Verdict {
        let was_cut_short =
            matches!(self.record.stop, Some(Stop::Time | Stop::Steps | Stop::Interrupted));
        if self.record.is_faulty() {
            Verdict::Faulty
        } else if was_cut_short || !self.record.errors.is_empty() {
            Verdict::CouldNotRun
        } else {
            Verdict::Clean
        }
    }

    pub fn text(&self, machine: &MachineFlags, sources: &Sources) -> String {
        let setting = machine.describe(machine.arch.unwrap_or(gpu::DEFAULT_ARCH));
        report::program::text(&self.record, self.exit, sources, &setting)
    }
}
