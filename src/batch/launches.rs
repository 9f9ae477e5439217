//! Finds the launch file for a kernel: beside its module, or by its name in a folder of them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::error::{Error, Result};
use crate::input;
use crate::launch::{Overrides, Plan};
use crate::program::names::spellings;
use crate::runner::{files_in, has_extension};

#[derive(Debug)]
pub(super) struct LaunchFile {
    pub path: PathBuf,
    pub plan: Result<Plan>,
}

/// Launch files by their names, and by the kernel that each launches last.
#[derive(Debug, Default)]
pub struct LaunchFolders {
    by_file_name: FxHashMap<String, Arc<LaunchFile>>,
    by_kernel: FxHashMap<String, Arc<LaunchFile>>,
}

/// The launch files beside the modules that the walk is passing. One that launches no kernel of any
/// of them is an error, or else a renamed kernel would quietly lose its test.
#[derive(Default)]
pub(super) struct Beside {
    /// One that the user named, which serves every module.
    named: Option<PathBuf>,
    open: Vec<Claim>,
}

struct Claim {
    file: Arc<LaunchFile>,
    is_used: bool,
    /// The first module that it did not fit, and why.
    misfit: Option<(String, Error)>,
}

/// A launch file that fitted nothing.
pub(super) struct Unused {
    pub file: Arc<LaunchFile>,
    pub module: String,
    pub error: Error,
}

impl LaunchFile {
    fn read(path: &Path) -> Arc<Self> {
        let with_launch = |mut plan| Overrides::default().apply(&mut plan).map(|()| plan);
        Arc::new(Self { path: path.to_owned(), plan: Plan::read(path).and_then(with_launch) })
    }

    /// Those of `symbols` that it launches, at least one. A file that cannot be read claims them all.
    fn kernels(&self, symbols: &[&str]) -> Result<Vec<String>> {
        let Ok(plan) = &self.plan else { return Ok(symbols.iter().map(|&s| s.into()).collect()) };
        let found = (0..plan.launches.len()).filter_map(|at| plan.find_kernel(at, symbols).ok());
        let found: IndexSet<usize> = found.collect();
        if found.is_empty() {
            plan.find_kernel(0, symbols)?;
        }
        Ok(found.into_iter().map(|index| symbols[index].to_owned()).collect())
    }
}

impl LaunchFolders {
    /// Where two files claim a name, the first has it.
    pub fn read(folders: &[PathBuf]) -> Result<Self> {
        let mut all = Self::default();
        for folder in folders {
            for path in files_in(folder)?.iter().filter(|path| has_extension(path, "toml")) {
                all.add(LaunchFile::read(path));
            }
        }
        Ok(all)
    }

    fn add(&mut self, file: Arc<LaunchFile>) {
        let last = file.plan.as_ref().ok().and_then(|plan| plan.launches.last()?.kernel.clone());
        if let Some(kernel) = last {
            self.by_kernel.entry(kernel).or_insert_with(|| file.clone());
        }
        let name = file.path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        self.by_file_name.entry(name).or_insert(file);
    }

    pub(super) fn find(&self, symbol: &str) -> Option<Arc<LaunchFile>> {
        let named = |name: &String| self.by_file_name.get(name).or(self.by_kernel.get(name));
        spellings(symbol).iter().find_map(named).cloned()
    }
}

impl Beside {
    pub fn new(named: Option<PathBuf>) -> Self {
        Self { named, open: Vec::new() }
    }

    /// Closes the launch files that cannot serve the module at `path`; with none, all of them.
    pub fn move_to(&mut self, path: Option<&Path>) -> Vec<Unused> {
        let serves = |file: &Path, path: &Path| {
            self.named.is_some()
                || file == path.with_extension("toml")
                || file == path.with_file_name("launch.toml")
        };
        let is_past = |claim: &mut Claim| path.is_none_or(|path| !serves(&claim.file.path, path));
        let unused = |Claim { file, is_used, misfit }| {
            misfit.filter(|_| !is_used).map(|(module, error)| Unused { file, module, error })
        };
        self.open.extract_if(.., is_past).filter_map(unused).collect()
    }

    /// The launch file for a module, with those of its `symbols` that it launches.
    pub fn claim(
        &mut self,
        path: &Path,
        module: &str,
        symbols: &[&str],
    ) -> Option<(Arc<LaunchFile>, Vec<String>)> {
        let place = self.named.clone().or_else(|| input::launch_file_beside(path))?;
        let at = self.open.iter().position(|claim| claim.file.path == place).unwrap_or_else(|| {
            self.open.push(Claim { file: LaunchFile::read(&place), is_used: false, misfit: None });
            self.open.len() - 1
        });
        let claim = &mut self.open[at];
        match claim.file.kernels(symbols) {
            Ok(kernels) => {
                claim.is_used = true;
                Some((claim.file.clone(), kernels))
            }
            Err(error) => {
                claim.misfit.get_or_insert((module.to_owned(), error));
                None
            }
        }
    }
}
