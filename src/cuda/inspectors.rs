//! What `--capture`, the debugger, `diff` and `explain` take from a program's launches.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Mutex;

use super::gpu::{Inspector, Snapshot};
use crate::error::{Error, Result};
use crate::files;
use crate::panics::lock;
use crate::program::names;
use crate::runner::{self, bundle};
use crate::sources::Sources;

/// Writes each launch as a bundle, before it runs.
pub struct Bundler {
    folder: PathBuf,
    source_dirs: Vec<PathBuf>,
    options: runner::Options,
    /// How many were written, and the first failure.
    outcome: Mutex<(u64, Option<Error>)>,
}

/// Keeps some launches as they began.
pub struct Keeper {
    wanted: Wanted,
    kept: Mutex<Vec<Snapshot>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    /// The first that is selected, which does not run.
    First,
    FirstFaulty,
    /// The first faulty launch, or else the first launch of each of the first few kernels.
    Examples,
}

impl Bundler {
    pub fn new(folder: PathBuf, source_dirs: Vec<PathBuf>, options: runner::Options) -> Self {
        Self { folder, source_dirs, options, outcome: Mutex::default() }
    }

    /// How many bundles were written, and the first failure.
    pub fn outcome(&self) -> (u64, Option<Error>) {
        lock(&self.outcome).clone()
    }

    pub fn write(&self, snapshot: &Snapshot) -> Result<PathBuf> {
        let settings = bundle::Settings::new(snapshot.launch.arch, &self.options);
        let sources = Sources::new(self.source_dirs.clone());
        let bytes = bundle::pack(&snapshot.program, &snapshot.plan()?, settings, &sources)?;
        let kernel = names::plain_name(&snapshot.launch.kernel.signature.name);
        let kernel: String =
            kernel.chars().take_while(|&c| c.is_alphanumeric() || c == '_').take(100).collect();
        let path = self.folder.join(format!("{:06}-{kernel}.ptxray", snapshot.index + 1));
        files::write_atomically(&path, |file| file.write_all(&bytes)).map(|()| path)
    }
}

impl Inspector for Bundler {
    fn before(&self, snapshot: &Snapshot) -> ControlFlow<()> {
        let written = self.write(snapshot);
        let (count, failure) = &mut *lock(&self.outcome);
        match written {
            Ok(_) => *count += 1,
            Err(error) => {
                let number = snapshot.index + 1;
                failure.get_or_insert(Error::new(format!(
                    "launch {number} was not captured: {error}"
                )));
            }
        }
        ControlFlow::Continue(())
    }
}

impl Keeper {
    pub fn new(wanted: Wanted) -> Self {
        Self { wanted, kept: Mutex::default() }
    }

    pub fn take(&self) -> Vec<Snapshot> {
        std::mem::take(&mut lock(&self.kept))
    }

    fn settle_on(&self, snapshot: Snapshot) -> ControlFlow<()> {
        *lock(&self.kept) = vec![snapshot];
        ControlFlow::Break(())
    }
}

impl Inspector for Keeper {
    fn before(&self, snapshot: &Snapshot) -> ControlFlow<()> {
        match self.wanted {
            Wanted::First => self.settle_on(snapshot.clone()),
            _ => ControlFlow::Continue(()),
        }
    }

    fn after(&self, snapshot: Snapshot, is_faulty: bool) -> ControlFlow<()> {
        const MOST_EXAMPLES: usize = 8;
        if is_faulty {
            return self.settle_on(snapshot);
        }
        let mut kept = lock(&self.kept);
        let name = &snapshot.launch.kernel.signature.name;
        let is_new = kept.iter().all(|old| old.launch.kernel.signature.name != *name);
        if self.wanted == Wanted::Examples && is_new && kept.len() < MOST_EXAMPLES {
            kept.push(snapshot);
        }
        ControlFlow::Continue(())
    }
}
