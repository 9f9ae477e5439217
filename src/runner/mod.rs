//! The path that every front end shares: from what the user names to a program and a plan, and
//! from a [`Setup`] to the outcome of a checked run.

mod builds;
pub mod bundle;
mod inputs;
mod units;

use std::num::NonZeroUsize;
use std::sync::Arc;

pub use builds::Builds;
pub(crate) use builds::{builds_at, is_debug_build, is_variant};
pub use inputs::{Job, read_units};
pub(crate) use inputs::{files_in, has_extension, sort_inputs};
pub use units::{Parsed, link_parsed, parse_units};

use crate::check::finding::{Finding, Severity};
use crate::check::{self, Checkers};
use crate::error::Result;
use crate::launch::Guesses;
use crate::launch::Setup;
use crate::machine::{Device, Launch, Memory, Observer, Printed, Status};
use crate::schedule::timed::LaunchProfile;
use crate::schedule::{self, Crew, Run, Schedule, Stats, Witness};

/// How many warp instructions run between two calls of a watcher: some thousandths of a second.
const STEPS_PER_LOOK: u64 = 1 << 16;

#[derive(Clone, Debug)]
pub struct Options {
    pub schedule: Schedule,
    pub seed: u64,
    pub max_steps: Option<u64>,
    pub reconvergence_fault: bool,
    /// Counts what each instruction costs, under the timed schedule.
    pub profile: bool,
    /// `None` turns the checkers off.
    pub checks: Option<check::Options>,
    /// Host threads, by default one per core. The outcome does not depend on it.
    pub jobs: Option<NonZeroUsize>,
}

/// All that a run leaves behind, however it ended.
#[derive(Clone)]
pub struct Outcome {
    /// An error where the run could not go on, as at an unsupported instruction.
    pub status: Result<Status>,
    /// Causes, each with its consequences inside.
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    pub printed: Vec<Printed>,
    pub stats: Stats,
    /// One for each launch, with [`Options::profile`].
    pub profiles: Vec<LaunchProfile>,
    /// Whether the machine had the reconvergence fault, which no GPU is known to have.
    pub is_hypothetical: bool,
    /// Those of the setup.
    pub guesses: Arc<Guesses>,
    /// Read it through the setup's [`Buffer`](crate::launch::Buffer)s.
    pub memory: Memory,
}

/// What the exit status says.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Clean = 0,
    Faulty = 1,
    CouldNotRun = 2,
}

impl Default for Options {
    fn default() -> Self {
        let checks = Some(check::Options::default());
        Self {
            schedule: Schedule::Fast,
            seed: 0,
            max_steps: None,
            reconvergence_fault: false,
            profile: false,
            checks,
            jobs: None,
        }
    }
}

impl Options {
    pub fn workers(&self) -> usize {
        self.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get)
    }

    /// A run at its first step, for those who drive it themselves.
    pub fn start(&self, setup: &Setup) -> Run {
        let max_steps = self.max_steps.or(setup.guesses.step_limit);
        Self { max_steps, ..self.clone() }.start_on(setup.device.clone(), setup.launches.clone())
    }

    pub(crate) fn start_on(&self, device: Device, launches: Vec<Arc<Launch>>) -> Run {
        let Self { schedule, seed, max_steps, reconvergence_fault, .. } = *self;
        let options = schedule::Options { schedule, seed, max_steps, reconvergence_fault };
        let run = Run::new(device, launches, options);
        if self.profile { run.profiled() } else { run }
    }

    /// Those of a run so far, and the suppressed ones. `results` is the memory of one that completed.
    pub(crate) fn findings(
        &self,
        setup: &Setup,
        checkers: Option<&Checkers>,
        results: Option<&Memory>,
    ) -> (Vec<Finding>, Vec<Finding>) {
        let mut findings = checkers.map_or_else(Vec::new, Checkers::findings);
        let mut suppressed = checkers.map_or_else(Vec::new, Checkers::suppressed);
        if let Some(results) = results {
            // The launch file asks for these, so they are checked with the checkers off too.
            let checks = self.checks.clone().unwrap_or_default();
            let wrong = setup.wrong_results(results).into_iter();
            for finding in wrong.filter(|finding| !checks.skipped.contains(&finding.kind)) {
                let is_covered = checks.suppressions.cover(&finding);
                if is_covered { &mut suppressed } else { &mut findings }.push(finding);
            }
        }
        setup.guesses.qualify(&mut findings);
        (findings, suppressed)
    }
}

pub fn run(setup: &Setup, options: &Options) -> Outcome {
    run_watched(setup, options, &mut |_| Ok(()))
}

/// Shows the run to `watch` now and then, and at its end. An error from `watch` stops the run.
pub fn run_watched(
    setup: &Setup,
    options: &Options,
    watch: &mut dyn FnMut(&Run) -> Result<()>,
) -> Outcome {
    let mut run = options.start(setup);
    let mut checkers = options.checks.clone().map(Checkers::new);
    let witness = || -> Box<dyn Witness> {
        match &options.checks {
            Some(checks) => Box::new(Checkers::new(checks.clone())),
            None => Box::new(Unobserved),
        }
    };
    let crew = Crew { workers: options.workers(), witness: &witness };
    let status = match &mut checkers {
        Some(checkers) => drive(&mut run, checkers, &crew, watch),
        None => drive(&mut run, &mut Unobserved, &crew, watch),
    };
    let results = (status == Ok(Status::Completed)).then_some(&run.device.memory);
    let (findings, suppressed) = options.findings(setup, checkers.as_ref(), results);
    Outcome {
        status,
        findings,
        guesses: setup.guesses.clone(),
        suppressed,
        printed: run.printed().to_vec(),
        stats: run.stats(),
        profiles: run.profiles().to_vec(),
        is_hypothetical: options.reconvergence_fault,
        memory: run.device.memory,
    }
}

fn drive(
    run: &mut Run,
    observer: &mut dyn Observer,
    crew: &Crew,
    watch: &mut dyn FnMut(&Run) -> Result<()>,
) -> Result<Status> {
    loop {
        let end = match run.try_in_parallel(crew, watch) {
            Ok(true) => None,
            Ok(false) => run.advance_in_launch(STEPS_PER_LOOK, observer).transpose(),
            Err(error) => Some(Err(error)),
        };
        let watched = watch(run);
        match end {
            Some(end) => return end,
            None => watched?,
        }
    }
}

struct Unobserved;

impl Observer for Unobserved {}

impl Witness for Unobserved {
    fn has_found_anything(&self) -> bool {
        false
    }
}

impl Witness for Checkers {
    fn has_found_anything(&self) -> bool {
        !(self.findings().is_empty() && self.suppressed().is_empty())
    }
}

impl Outcome {
    /// Every finding, each cause before its consequences, with the position of its cause.
    pub fn flat_findings(&self) -> Vec<(&Finding, Option<usize>)> {
        flatten(&self.findings)
    }

    /// A run that deadlocks or traps is faulty with the checkers off too.
    pub fn verdict(&self) -> Verdict {
        let is_serious = |(finding, _): &(&Finding, _)| finding.severity > Severity::Note;
        match self.status {
            Err(_) | Ok(Status::Limit) => Verdict::CouldNotRun,
            Ok(Status::Completed) if !self.flat_findings().iter().any(is_serious) => Verdict::Clean,
            // The kernel refused the arguments that were guessed for it.
            Ok(Status::Trapped)
                if self.guesses.has_arguments() && !self.flat_findings().iter().any(is_serious) =>
            {
                Verdict::CouldNotRun
            }
            Ok(_) => Verdict::Faulty,
        }
    }
}

/// As [`Outcome::flat_findings`].
pub fn flatten(findings: &[Finding]) -> Vec<(&Finding, Option<usize>)> {
    let mut flat = Vec::new();
    let mut waiting: Vec<_> = findings.iter().rev().map(|finding| (finding, None)).collect();
    while let Some((finding, cause)) = waiting.pop() {
        waiting.extend(finding.consequences.iter().rev().map(|effect| (effect, Some(flat.len()))));
        flat.push((finding, cause));
    }
    flat
}
