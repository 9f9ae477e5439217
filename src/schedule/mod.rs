//! Who runs next. Every schedule drives the same interpreter, and a run is a pure function of its
//! device, launches and options, however it is cut into calls of [`Run::advance`].

mod fast;
mod run;

use serde::{Deserialize, Serialize};

pub use run::{Run, Stats};

use crate::error::Result;
use crate::machine::{Grid, Host, Status};

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Schedule {
    /// One block at a time, and each warp as far as it can go
    #[default]
    Fast,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    pub schedule: Schedule,
    pub seed: u64,
    /// Ends the run with [`Status::Limit`] after this many warp instructions.
    pub max_steps: Option<u64>,
}

/// Starts one grid's blocks and gives their warps turns.
trait Scheduler: Send + Sync {
    /// Runs until the launch ends or `host.log.steps` reaches `until`. Stopping there and going on
    /// later must give the same order as not stopping.
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>>;

    fn boxed_clone(&self) -> Box<dyn Scheduler>;
}

impl Clone for Box<dyn Scheduler> {
    fn clone(&self) -> Self {
        self.boxed_clone()
    }
}

impl Options {
    fn scheduler(&self) -> Box<dyn Scheduler> {
        match self.schedule {
            Schedule::Fast => Box::new(fast::Fast::default()),
        }
    }
}
