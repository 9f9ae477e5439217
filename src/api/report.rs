//! What a run leaves behind.

use std::fmt;
use std::path::PathBuf;

use super::{Element, Error, Finding, plain};
use crate::launch::{ElementType, Setup};
use crate::report::json::RunReport;
use crate::report::text;
use crate::runner::{self, Outcome, Verdict};
use crate::sources::Sources;
use crate::{error, machine};

/// How a run ended, what it found, and the memory that it left.
///
/// `Display` and `Debug` give the text report of `ptxray run`, without colours.
#[derive(Clone)]
#[must_use = "a kernel's bugs are in its report: call `assert_clean`, or read `findings`"]
pub struct Report {
    status: Status,
    findings: Vec<Finding>,
    text: String,
    setup: Setup,
    outcome: Outcome,
}

/// How a run ended. One that completed may still have findings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Status {
    /// Every launch ran to its end.
    Completed,
    /// No thread could go on.
    Deadlock,
    /// A thread trapped, or failed an `assert`.
    Trapped,
    /// It used up [`Options::max_steps`](crate::Options::max_steps).
    Limit,
}

/// How much a run did, over all its launches.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Stats {
    /// PTX instructions, counted once for each warp.
    pub warp_instructions: u64,
    /// PTX instructions, counted once for each thread.
    pub thread_instructions: u64,
    /// An estimate, which only [`Schedule::Timed`](crate::Schedule::Timed) makes.
    pub cycles: Option<u64>,
}

impl Report {
    pub(super) fn new(
        setup: Setup,
        options: runner::Options,
        outcome: Outcome,
        source_dirs: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let sources = Sources::new(source_dirs);
        let quote = |finding| plain(&text::finding(finding, &sources)) + "\n";
        let quoted: String = outcome.findings.iter().map(quote).collect();
        let status = match &outcome.status {
            Ok(machine::Status::Completed) => Status::Completed,
            Ok(machine::Status::Deadlock) => Status::Deadlock,
            Ok(machine::Status::Trapped) => Status::Trapped,
            Ok(machine::Status::Limit) => Status::Limit,
            Err(cause) => return Err(Error::after(quoted, cause.clone())),
        };
        let setting = text::setting(setup.arch, &options);
        let text = quoted + &plain(&text::summary(&outcome, options.checks.is_some(), &setting));
        let findings = outcome.flat_findings().iter().map(|flat| Finding::new(flat.0)).collect();
        Ok(Self { status, findings, text, setup, outcome })
    }

    /// Whether the run completed with no error and no warning, so that `ptxray run` would exit with 0.
    #[must_use]
    pub fn is_clean(&self) -> bool {
        self.outcome.verdict() == Verdict::Clean
    }

    /// Fails a test unless the run [is clean](Self::is_clean).
    ///
    /// # Panics
    ///
    /// With the text report as the message.
    #[track_caller]
    pub fn assert_clean(&self) {
        assert!(self.is_clean(), "the run is not clean\n\n{self}");
    }

    /// How the run ended.
    pub fn status(&self) -> Status {
        self.status
    }

    /// Every finding, notes too. One that is likely to follow from another comes after that one.
    pub fn findings(&self) -> &[Finding] {
        &self.findings
    }

    /// All that the kernels printed.
    pub fn printf(&self) -> String {
        self.outcome.printed.iter().map(|printed| &*printed.text).collect()
    }

    /// The elements of a buffer or a global of the plan, as the run left them.
    ///
    /// # Errors
    ///
    /// Where there is none of that name, or it holds another type. The unsigned type of the same
    /// width is always accepted, and gives the bits.
    pub fn buffer<T: Element>(&self, name: &str) -> Result<Vec<T>, Error> {
        use ElementType::{U8, U16, U32, U64};
        let buffer = self.setup.buffer(name).map_err(Error::new)?;
        let (held, wanted) = (buffer.ty, T::CODEC.ty);
        let wants_bits = matches!(wanted, U8 | U16 | U32 | U64) && wanted.bytes() == held.bytes();
        if held != wanted && !wants_bits {
            let message = format!("`{name}` holds `{held}`, not `{wanted}`");
            return Err(Error::new(error::Error::new(message)));
        }
        Ok((T::CODEC.values)(&buffer.read(&self.outcome.memory).bytes))
    }

    /// How much the run did.
    pub fn stats(&self) -> Stats {
        let crate::schedule::Stats { warp_instructions, thread_instructions, cycles, .. } =
            self.outcome.stats;
        Stats { warp_instructions, thread_instructions, cycles }
    }

    /// The report of `ptxray run --format json`, which says more of each finding.
    pub fn to_json(&self) -> String {
        serde_json::to_string(&RunReport::new(&self.outcome)).expect("a report's keys are strings")
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
