//! Runs every target under every schedule.

use std::num::NonZeroUsize;

use rayon::prelude::*;

use super::Target;
use crate::diff::Side;
use crate::error::{Error, Result};
use crate::machine::{Observer, Status};
use crate::runner::{self, Options, Outcome, Verdict};
use crate::schedule::{Run, Schedule};

/// How many random schedules each target gets.
pub const SEEDS: u64 = 6;
/// The warp instructions of a build's first run, unless the user says otherwise.
const MOST_STEPS: u64 = 100_000_000;
/// Later runs may take this many times the first one's steps. Emulation alone needs 32.
const STEP_FACTOR: u64 = 64;
const SPARE_STEPS: u64 = 1_000_000;

/// What it takes to repeat a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Config {
    /// An index into [`Survey::targets`].
    pub target: usize,
    pub schedule: Schedule,
    pub seed: u64,
    /// Whether the machine has the hypothetical reconvergence fault.
    pub has_fault: bool,
}

pub struct Trial {
    pub config: Config,
    pub outcome: Outcome,
}

pub struct Survey {
    pub targets: Vec<Target>,
    /// The first is that of each target under the fast schedule. None has the fault.
    pub trials: Vec<Trial>,
    max_steps: u64,
}

impl Config {
    pub fn fast(target: usize) -> Self {
        Self { target, schedule: Schedule::Fast, seed: 0, has_fault: false }
    }

    /// The fast and the timed schedule, and then random ones without end.
    pub fn schedules(target: usize) -> impl Iterator<Item = Self> {
        let fast = Self::fast(target);
        let random = (1..).map(move |seed| Self { schedule: Schedule::Random, seed, ..fast });
        [fast, Self { schedule: Schedule::Timed, ..fast }].into_iter().chain(random)
    }

    /// For one host thread, since many runs go side by side.
    pub fn options(self, max_steps: u64) -> Options {
        Options {
            schedule: self.schedule,
            seed: self.seed,
            max_steps: Some(max_steps),
            reconvergence_fault: self.has_fault,
            jobs: Some(NonZeroUsize::MIN),
            ..Options::default()
        }
    }
}

impl Trial {
    pub fn is_complete(&self) -> bool {
        self.outcome.status == Ok(Status::Completed)
    }
}

impl Survey {
    pub fn run(targets: Vec<Target>, max_steps: Option<u64>) -> Self {
        let guessed = targets.first().and_then(|target| target.setup.guesses.step_limit);
        let max_steps = max_steps.or(guessed).unwrap_or(MOST_STEPS);
        let mut survey = Self { targets, trials: Vec::new(), max_steps };
        let targets = 0..survey.targets.len();
        survey.trials = survey.run_all(targets.clone().map(Config::fast).collect());
        let later = targets.flat_map(|target| {
            // Emulation has no lockstep, whatever the machine.
            let emulation = (!survey.targets[target].setup.arch.is_lockstep())
                .then(|| Config { schedule: Schedule::Emulation, ..Config::fast(target) });
            Config::schedules(target).skip(1).take(1 + SEEDS as usize).chain(emulation)
        });
        let later = survey.run_all(later.collect());
        survey.trials.extend(later);
        survey
    }

    pub fn run_all(&self, configs: Vec<Config>) -> Vec<Trial> {
        let run = |config: Config| {
            let mut options = config.options(self.step_limit(config.target));
            options.checks.take_if(|_| config.has_fault);
            Trial { config, outcome: runner::run(&self.targets[config.target].setup, &options) }
        };
        configs.into_par_iter().map(run).collect()
    }

    /// Repeats a run for an observer. `None` if it does not complete.
    pub fn watch(&self, config: Config, observer: &mut dyn Observer) -> Option<Run> {
        let options = config.options(self.step_limit(config.target));
        let mut run = options.start(&self.targets[config.target].setup);
        (run.finish(observer) == Ok(Status::Completed)).then_some(run)
    }

    /// How long the target's first run was.
    pub fn steps(&self, target: usize) -> u64 {
        self.trials.get(target).map_or(self.max_steps, |run| run.outcome.stats.warp_instructions)
    }

    pub fn step_limit(&self, target: usize) -> u64 {
        let ample = self.steps(target).saturating_mul(STEP_FACTOR).saturating_add(SPARE_STEPS);
        ample.min(self.max_steps)
    }

    pub fn home(&self, build: Side) -> Option<usize> {
        self.targets.iter().position(|target| target.is_home && target.build == build)
    }

    pub fn homes(&self) -> impl DoubleEndedIterator<Item = usize> {
        Side::BOTH.into_iter().filter_map(|build| self.home(build))
    }

    pub fn target_of(&self, trial: &Trial) -> &Target {
        &self.targets[trial.config.target]
    }

    pub fn trials_of(&self, target: usize) -> impl Iterator<Item = &Trial> + Clone {
        self.trials.iter().filter(move |trial| trial.config.target == target)
    }

    /// A kernel that has not run to its end cannot be called clean.
    pub fn check_ended(&self) -> Result<()> {
        for target in self.homes() {
            // Another schedule may lead to an instruction that cannot run.
            self.trials_of(target).try_for_each(|trial| trial.outcome.status.clone().map(drop))?;
            let (outcome, build) = (&self.trials[target].outcome, self.targets[target].build);
            if outcome.status == Ok(Status::Limit) {
                let steps = outcome.stats.warp_instructions;
                return Err(Error::new(format!(
                    "the {build} build has not ended after {steps} steps"
                ))
                .with_help("raise the limit with `--max-steps`, or run a smaller launch"));
            } else if outcome.verdict() != Verdict::Clean {
                return Err(Error::new("the kernel stops early on the launch that was guessed")
                    .with_help("write the launch out with `ptxray init`, and correct it"));
            }
        }
        Ok(())
    }

    /// A `ptxray run` that repeats the run, with the flags in `more`.
    pub fn command(&self, config: Config, more: &[String]) -> Option<String> {
        let mut words = vec!["ptxray".to_owned(), "run".to_owned()];
        words.extend(self.targets[config.target].words.clone()?);
        if config.schedule != Schedule::Fast {
            words.extend(["--schedule".to_owned(), config.schedule.to_string()]);
        }
        if config.seed != 0 {
            words.extend(["--seed".to_owned(), config.seed.to_string()]);
        }
        words.extend(config.has_fault.then(|| "--reconvergence-fault".to_owned()));
        shlex::try_join(words.iter().chain(more).map(String::as_str)).ok()
    }
}
