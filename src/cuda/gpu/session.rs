//! What all the processes of one program share: the user's options, and the record of the run.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::{KernelTally, Record, Selection, Snapshot, Stop, Unchecked};
use crate::arch::Arch;
use crate::check::finding::{Finding, Kind, Severity};
use crate::error::Error;
use crate::panics::lock;
use crate::program::Program;
use crate::runner;

/// An H100's.
pub const DEFAULT_ARCH: Arch = Arch(90);

pub struct Options {
    pub arch: Option<Arch>,
    /// For each launch.
    pub run: runner::Options,
    pub selection: Selection,
    /// Stops the program at the launch after this many.
    pub max_launches: Option<u64>,
    pub max_time: Option<Duration>,
    /// How long the host may wait for a kernel that only another host thread could release.
    pub patience: Duration,
    pub is_interrupted: fn() -> bool,
    pub inspector: Option<Arc<dyn Inspector>>,
}

/// Sees each launch that the selection picks. To break is to stop the program.
pub trait Inspector: Send + Sync {
    fn before(&self, _: &Snapshot) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }

    /// `is_faulty` says whether the kernel by itself gave an error or a warning.
    fn after(&self, _: Snapshot, _is_faulty: bool) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

pub struct Session {
    pub options: Options,
    started: Instant,
    record: Mutex<Record>,
}

/// A launch that may run.
#[derive(Clone, Copy)]
pub(super) struct Admission {
    /// In the whole program, from 0.
    pub index: usize,
    pub is_selected: bool,
    pub is_checked: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            arch: None,
            run: runner::Options::default(),
            selection: Selection::default(),
            max_launches: None,
            max_time: None,
            patience: Duration::from_secs(10),
            is_interrupted: || false,
            inspector: None,
        }
    }
}

impl Session {
    pub fn new(options: Options) -> Arc<Self> {
        Arc::new(Self { options, started: Instant::now(), record: Mutex::default() })
    }

    /// What the device says that it is.
    pub fn arch(&self) -> Arch {
        self.options.arch.unwrap_or(DEFAULT_ARCH)
    }

    /// Unless the user chose one, code for a newer GPU gets the machine that it was built for.
    pub(super) fn arch_for(&self, program: &Program) -> Arch {
        self.options.arch.unwrap_or(DEFAULT_ARCH.max(program.arch()))
    }

    /// All that has happened so far.
    pub fn record(&self) -> MutexGuard<'_, Record> {
        lock(&self.record)
    }

    /// Whether the program is to be ended now.
    pub fn has_stopped(&self) -> bool {
        if (self.options.is_interrupted)() {
            self.stop(Stop::Interrupted);
        } else if self.options.max_time.is_some_and(|time| self.started.elapsed() >= time) {
            self.stop(Stop::Time);
        }
        self.record().stop.is_some()
    }

    pub(super) fn stop(&self, why: Stop) {
        self.record().stop.get_or_insert(why);
    }

    /// Returns whether the program asks for it for the first time.
    pub fn note_unsupported(&self, what: &str) -> bool {
        self.record().unsupported_calls.insert(what.to_owned())
    }

    /// Something that the program needs cannot be run.
    pub fn fail(&self, error: Error) {
        let errors = &mut self.record().errors;
        if !errors.contains(&error) {
            errors.push(error);
        }
    }

    fn wants(&self, kind: Kind) -> bool {
        self.options.run.checks.as_ref().is_some_and(|checks| !checks.skipped.contains(&kind))
    }

    pub(super) fn looks_for_stream_races(&self) -> bool {
        self.wants(Kind::DataRace) || self.wants(Kind::UseAfterFree)
    }

    pub(super) fn is_strict(&self) -> bool {
        self.options.run.checks.as_ref().is_some_and(|checks| checks.strict)
    }

    /// Returns whether it counts as an error or a warning.
    pub(super) fn report(&self, finding: Finding) -> bool {
        let Some(checks) = self.options.run.checks.as_ref().filter(|_| self.wants(finding.kind))
        else {
            return false;
        };
        let is_suppressed = checks.suppressions.cover(&finding);
        let is_serious = !is_suppressed && finding.severity > Severity::Note;
        self.record().add(finding, is_suppressed);
        is_serious
    }

    /// Counts a launch and decides how it runs. `None` once the program is to stop.
    pub(super) fn admit(&self, kernel: &str) -> Option<Admission> {
        let (Options { selection, max_launches, run, .. }, record) =
            (&self.options, &mut *self.record());
        if max_launches.is_some_and(|most| record.launches >= most) {
            record.stop.get_or_insert(Stop::Launches);
        }
        if record.stop.is_some() {
            return None;
        }
        if !record.kernels.contains_key(kernel) {
            let tally =
                KernelTally { passes_filters: selection.passes(kernel), ..Default::default() };
            record.kernels.insert(kernel.to_owned(), tally);
        }
        let tally = &mut record.kernels[kernel];
        let limit = match tally.passes_filters {
            true => selection.limit(record.passed, tally.selected, self.started.elapsed()),
            false => Some(Unchecked::KernelName),
        };
        let unchecked = limit.or(run.checks.is_none().then_some(Unchecked::NoCheck));
        if let Some(why) = unchecked {
            *tally.unchecked.entry(why).or_default() += 1;
        }
        tally.launches += 1;
        tally.selected += u64::from(limit.is_none());
        record.passed += u64::from(tally.passes_filters);
        record.launches += 1;
        let index = record.launches as usize - 1;
        Some(Admission { index, is_selected: limit.is_none(), is_checked: unchecked.is_none() })
    }

    pub(super) fn inspect_start(
        &self,
        admission: Admission,
        snapshot: impl FnOnce() -> Snapshot,
    ) -> Option<Snapshot> {
        let inspector = self.options.inspector.as_ref().filter(|_| admission.is_selected)?;
        let snapshot = snapshot();
        if inspector.before(&snapshot).is_break() {
            self.stop(Stop::Inspector);
            return None;
        }
        Some(snapshot)
    }

    pub(super) fn inspect_end(&self, snapshot: Option<Snapshot>, is_faulty: bool) {
        if let Some((inspector, snapshot)) = self.options.inspector.as_ref().zip(snapshot)
            && inspector.after(snapshot, is_faulty).is_break()
        {
            self.stop(Stop::Inspector);
        }
    }
}
