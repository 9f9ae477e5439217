//! Who runs next. Every schedule drives the same interpreter, and a run is a pure function of its
//! device, launches and options, however it is cut into calls of [`Run::advance`].

mod admission;
mod fast;
mod parallel;
mod random;
mod run;
pub mod timed;

use serde::{Deserialize, Serialize};

pub use parallel::{Crew, Witness};
pub use run::{Run, Stats};

use crate::arch::Arch;
use crate::error::{Error, Result};
use crate::machine::Divergence;
use crate::machine::{Grid, Host, Launch, Status};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// One block at a time, and each warp as far as it can go
    #[default]
    Fast,
    /// The cycle model: multiprocessors, warp schedulers, latencies and caches
    Timed,
    /// Blocks, warps and lanes in an order that `--seed` picks
    Random,
    /// One thread at a time, as nvcc's old `-deviceemu` ran them
    Emulation,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub schedule: Schedule,
    pub seed: u64,
    /// Ends the run with [`Status::Limit`] after this many warp instructions.
    pub max_steps: Option<u64>,
    /// Runs a lockstep machine as [`Divergence::Unreconverging`].
    pub reconvergence_fault: bool,
}

/// Starts one grid's blocks and gives their warps turns.
trait Scheduler: Send + Sync {
    /// Runs until the launch ends or `host.log.steps` reaches `until`. Stopping there and going on
    /// later must give the same order as not stopping.
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>>;

    /// What each instruction has cost so far, if the schedule counts that.
    fn profile(&self) -> Option<&[timed::Counts]> {
        None
    }

    /// Which warps can run has changed, though none has run.
    fn reconsider(&mut self, _: &Grid) {}

    fn boxed_clone(&self) -> Box<dyn Scheduler>;
}

impl Clone for Box<dyn Scheduler> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

impl std::fmt::Display for Schedule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        clap::ValueEnum::to_possible_value(self)
            .map_or(Ok(()), |value| f.write_str(value.get_name()))
    }
}

impl Options {
    fn divergence(&self, arch: Arch) -> Result<Divergence> {
        Ok(match (self.schedule, self.reconvergence_fault) {
            (Schedule::Emulation, true) => {
                return Err(Error::new("emulation has no warps that could fail to reconverge"));
            }
            (_, true) if !arch.is_lockstep() => {
                let message = format!(
                    "the reconvergence fault is one of lockstep machines, and {arch} is none"
                );
                return Err(
                    Error::new(message).with_help("add `--arch sm_35`, or any other before sm_70")
                );
            }
            (_, true) => Divergence::Unreconverging,
            (Schedule::Emulation, _) => Divergence::Emulated,
            _ if arch.is_lockstep() => Divergence::Lockstep,
            _ => Divergence::Independent,
        })
    }

    fn scheduler(&self, launch: &Launch, host: &Host, profiles: bool) -> Box<dyn Scheduler> {
        match self.schedule {
            Schedule::Fast | Schedule::Emulation => Box::new(fast::Fast::default()),
            Schedule::Timed => Box::new(timed::Timed::new(launch, host, profiles)),
            Schedule::Random => Box::new(random::Random::new(self.seed)),
        }
    }
}
