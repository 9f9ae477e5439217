//! The work of a batch as a lazy list, which is the same on every machine that has the same files.

use std::collections::VecDeque;
use std::hash::Hasher;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use fnv::FnvHasher;
use indexmap::{IndexMap, IndexSet};

use super::launches::{Beside, LaunchFile, Unused};
use super::{Batch, fingerprint};
use crate::error::{Error, Result};
use crate::files::base_name;
use crate::input::{self, Hints, Unit, Unreadable, Walk, bundle};
use crate::panics::contain;
use crate::program::Program;
use crate::{ptx, runner};

/// What becomes one row.
pub(super) struct Task {
    /// Among the tasks of all shards, from 0.
    pub index: u64,
    pub module: String,
    /// As the PTX spells them. Several where one launch file runs them in turn.
    pub kernels: Vec<String>,
    pub launch_file: Option<Arc<LaunchFile>>,
    pub work: Result<Work>,
}

#[derive(Clone)]
pub(super) enum Work {
    /// With the launch file that the module has.
    Beside(Arc<Code>),
    /// With a launch file that was found by the kernel's name, or with none.
    Alone(Arc<Code>),
    Bundle(PathBuf),
}

/// A unit, parsed and linked once for all its kernels.
pub(super) struct Code {
    pub path: PathBuf,
    pub program: Program,
    pub hints: Option<Hints>,
    pub notes: Vec<String>,
    /// The kernels that run from here, each with the name of its module.
    pub kernels: IndexMap<String, String>,
}

pub(super) struct Tasks {
    batch: Arc<Batch>,
    /// `None` once it has ended.
    walk: Option<Walk>,
    beside: Beside,
    ready: VecDeque<Task>,
    numbered: u64,
    digest: FnvHasher,
}

impl Tasks {
    pub fn new(batch: Arc<Batch>) -> Self {
        let options = input::Options { arch: batch.cuda.arch.map(|arch| arch.0) };
        Self {
            walk: Some(input::walk(&batch.paths, options).compiling(&batch.cuda)),
            beside: Beside::new(batch.launch_file.clone()),
            batch,
            ready: VecDeque::new(),
            numbered: 0,
            digest: FnvHasher::default(),
        }
    }

    /// How many tasks all the shards have so far, and a digest of them.
    pub fn extent(&self) -> (u64, String) {
        (self.numbered, format!("{:016x}", self.digest.finish()))
    }

    /// `None` at the end.
    fn advance(&mut self) -> Option<()> {
        let walk = self.walk.as_mut()?;
        match contain(|| Ok(walk.next())) {
            Ok(Some(Ok(unit))) if self.is_own_output(&unit.path) => {}
            Ok(Some(Ok(unit))) => self.add_unit(unit),
            Ok(Some(Err(Unreadable { path, error }))) => self.fail(name_of(&path), None, error),
            Ok(None) => {
                self.walk = None;
                self.move_to(None);
            }
            Err(error) => self.fail("<the walk>".to_owned(), None, error),
        }
        Some(())
    }

    /// Bundles may be written to a folder that the walk has yet to enter.
    fn is_own_output(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().ok();
        let Some(folder) = self.batch.bundles.as_deref().and_then(real) else { return false };
        let is_inside = |path: &Path| real(path).is_some_and(|path| path.starts_with(&folder));
        is_inside(path)
            && bundle::is_bundle(path)
            && !self.batch.paths.iter().any(|named| is_inside(named))
    }

    fn add_unit(&mut self, unit: Unit) {
        let (path, module) = (unit.path.clone(), unit.sources[0].name.clone());
        if bundle::is_bundle(&path) {
            return self.add_bundle(path);
        }
        self.move_to(Some(&path));
        let code = match contain(|| Code::link(unit)) {
            Ok(code) => Arc::new(code),
            Err(error) => return self.fail(module, None, error),
        };
        let symbols: Vec<&str> = code.kernels.keys().map(String::as_str).collect();
        let mut launched = Vec::new();
        if let Some((file, kernels)) = self.beside.claim(&path, &module, &symbols) {
            launched.clone_from(&kernels);
            let module = kernels.first().map_or(module, |first| code.kernels[first].clone());
            self.add(module, kernels, Some(file), Ok(Work::Beside(code.clone())));
        }
        for (kernel, module) in code.kernels.iter().filter(|(name, _)| !launched.contains(name)) {
            let file = self.batch.launch_folders.find(kernel);
            self.add(module.clone(), vec![kernel.clone()], file, Ok(Work::Alone(code.clone())));
        }
    }

    fn add_bundle(&mut self, path: PathBuf) {
        match contain(|| runner::bundle::read_plan(&path)) {
            Ok(plan) => {
                let kernels = plan.launches.into_iter().filter_map(|launch| launch.kernel);
                let kernels = Vec::from_iter(IndexSet::<_>::from_iter(kernels));
                self.add(name_of(&path), kernels, None, Ok(Work::Bundle(path)));
            }
            Err(error) => self.fail(name_of(&path), None, error),
        }
    }

    fn move_to(&mut self, path: Option<&Path>) {
        for Unused { file, module, error } in self.beside.move_to(path) {
            self.fail(module, Some(file), error);
        }
    }

    fn fail(&mut self, module: String, launch_file: Option<Arc<LaunchFile>>, error: Error) {
        self.add(module, Vec::new(), launch_file, Err(error));
    }

    fn add(
        &mut self,
        module: String,
        kernels: Vec<String>,
        launch_file: Option<Arc<LaunchFile>>,
        work: Result<Work>,
    ) {
        // A file that cannot be read may hold any kernel.
        if work.is_ok() && !self.batch.filter.admits(&kernels) {
            return;
        }
        // Without the folder, which may differ from one machine to the next.
        fingerprint::feed(&mut self.digest, base_name(&module));
        kernels.iter().for_each(|kernel| fingerprint::feed(&mut self.digest, kernel));
        let index = self.numbered;
        self.numbered += 1;
        if self.batch.shard.is_none_or(|shard| shard.holds(index)) {
            self.ready.push_back(Task { index, module, kernels, launch_file, work });
        }
    }
}

impl Iterator for Tasks {
    type Item = Task;

    fn next(&mut self) -> Option<Task> {
        while self.ready.is_empty() {
            self.advance()?;
        }
        self.ready.pop_front()
    }
}

impl Code {
    fn link(Unit { path, sources, superseded, hints, notes }: Unit) -> Result<Self> {
        let program = Program::link(sources.into_iter().map(ptx::parse).collect::<Result<_>>()?)?;
        let mut kernels = IndexMap::new();
        for module in program.modules() {
            let entries = module.functions.iter().filter(|f| f.is_entry && f.body.is_some());
            for name in entries.map(|entry| module.text(entry.name).to_owned()) {
                if !superseded.contains(&name) {
                    kernels.entry(name).or_insert_with(|| module.source.name.clone());
                }
            }
        }
        Ok(Self { path, program, hints, notes, kernels })
    }
}

fn name_of(path: &Path) -> String {
    path.display().to_string()
}
