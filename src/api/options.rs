//! How a plan is run and checked.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use super::Kind;
use crate::arch::Arch;
use crate::check::suppress::Suppressions;
use crate::error::Result;
use crate::{check, runner, schedule};

/// The machine and the checks. The defaults are those of `ptxray run`: every check, under [`Schedule::Fast`].
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Options {
    schedule: Schedule,
    seed: u64,
    arch: Option<String>,
    max_steps: Option<u64>,
    jobs: Option<NonZeroUsize>,
    is_unchecked: bool,
    strict: bool,
    skipped: Vec<Kind>,
    suppression_files: Vec<PathBuf>,
    pub(super) source_dirs: Vec<PathBuf>,
}

/// The order in which warps run. The same schedule and seed always give the same run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Schedule {
    /// One block at a time, and each warp as far as it can go.
    #[default]
    Fast,
    /// The cycle model: multiprocessors, warp schedulers, latencies and caches.
    Timed,
    /// Blocks, warps and lanes in an order that the seed picks.
    Random,
    /// One thread at a time.
    Emulation,
}

impl Options {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the order in which warps run.
    pub fn schedule(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Sets the seed of a schedule that makes random choices. The default is 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets the GPU generation, such as `"sm_80"`. The default is the module's `.target`.
    pub fn arch(self, arch: &str) -> Self {
        Self { arch: Some(arch.into()), ..self }
    }

    /// Ends the run with [`Status::Limit`](crate::Status::Limit) after this many warp instructions.
    /// By default there is no limit.
    pub fn max_steps(self, steps: u64) -> Self {
        Self { max_steps: Some(steps), ..self }
    }

    /// Sets how many host threads may run blocks, which changes no result. The default, 0, is one per core.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: NonZeroUsize::new(jobs), ..self }
    }

    /// Whether to look for bugs. A run that does not is faster.
    pub fn checks(self, checks: bool) -> Self {
        Self { is_unchecked: !checks, ..self }
    }

    /// Leaves out one more kind of finding.
    pub fn skip_check(mut self, kind: Kind) -> Self {
        self.skipped.push(kind);
        self
    }

    /// Whether races that cannot change the result, such as stores of one value, count as errors.
    pub fn strict(self, strict: bool) -> Self {
        Self { strict, ..self }
    }

    /// Leaves out the findings that one more suppression file lists.
    pub fn suppressions(mut self, file: impl AsRef<Path>) -> Self {
        self.suppression_files.push(file.as_ref().into());
        self
    }

    /// Adds a folder in which to look for the source files that the text report quotes.
    pub fn source_dir(mut self, folder: impl AsRef<Path>) -> Self {
        self.source_dirs.push(folder.as_ref().into());
        self
    }

    pub(super) fn machine(&self) -> Result<Option<Arch>> {
        self.arch.as_deref().map(str::parse).transpose()
    }

    pub(super) fn settings(&self) -> Result<runner::Options> {
        let Self { seed, max_steps, jobs, strict, .. } = *self;
        let schedule = match self.schedule {
            Schedule::Fast => schedule::Schedule::Fast,
            Schedule::Timed => schedule::Schedule::Timed,
            Schedule::Random => schedule::Schedule::Random,
            Schedule::Emulation => schedule::Schedule::Emulation,
        };
        let skipped = self.skipped.iter().map(|kind| kind.inner()).collect();
        let suppressions = Suppressions::read(&self.suppression_files)?.into();
        let checks =
            (!self.is_unchecked).then_some(check::Options { strict, skipped, suppressions });
        Ok(runner::Options { schedule, seed, max_steps, jobs, checks, ..Default::default() })
    }
}
