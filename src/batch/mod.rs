//! Runs every kernel under some paths, and keeps a row for each whatever happens to it.
//!
//! `tasks` lists the work lazily, with launch files from `launches`, and numbers it; a shard is
//! every Nth number. `crew` spreads it over threads, `execute` turns one task into a `row`, and
//! `results` keeps the rows on disk, so that memory does not grow with them.

mod baseline;
mod crew;
mod execute;
mod fingerprint;
mod launches;
mod merge;
pub mod report;
mod results;
pub mod row;
mod selection;
mod tasks;

use std::path::PathBuf;
use std::sync::Arc;

pub use baseline::Baseline;
pub use crew::replay;
pub use launches::LaunchFolders;
pub use merge::merge;
pub use results::{Header, Results, Summary};
pub use selection::{Filter, Shard};

use crate::allowance::Allowance;
use crate::input::cuda;
use crate::runner;

/// In warp instructions. It ends a runaway kernel at the same point on every machine.
pub const DEFAULT_MAX_STEPS: u64 = 100_000_000;

/// What to run, how, and what counts as failing.
pub struct Batch {
    pub paths: Vec<PathBuf>,
    /// Its `arch` picks among builds, and is that of the machine.
    pub cuda: cuda::Settings,
    /// In place of those beside the modules.
    pub launch_file: Option<PathBuf>,
    pub launch_folders: LaunchFolders,
    pub filter: Filter,
    pub shard: Option<Shard>,
    /// Its `jobs` is how many kernels run at once.
    pub options: runner::Options,
    /// For each kernel.
    pub allowance: Allowance,
    pub baseline: Baseline,
    pub fail_on_guessed: bool,
    pub source_dirs: Vec<PathBuf>,
    /// Where to write a bundle for each row that fails or cannot finish.
    pub bundles: Option<PathBuf>,
}

impl Batch {
    /// How many rows there will be, at the cost of parsing everything.
    pub fn count(self: &Arc<Self>) -> u64 {
        tasks::Tasks::new(self.clone()).count() as u64
    }
}
