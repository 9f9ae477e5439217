//! Files that are considered together: those of one folder, or those named on a command line.
//!
//! A first pass keeps only outlines, and text is read again as units are asked for, so a folder
//! of any size fits in memory.

use std::path::{Path, PathBuf};

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::outline::Outline;
use super::plan::{Candidate, Plan, plan};
use super::{Options, Unit, Unreadable, file, triton};
use crate::error::{Error, Result};
use crate::ptx::Source;

/// How much text is kept to save reading it again, beside that of the file read last.
const CACHE_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Group {
    options: Options,
    paths: Vec<PathBuf>,
    candidates: Vec<Candidate>,
    /// By file: what cannot be read twice, such as a pipe.
    held: FxHashMap<usize, Vec<Source>>,
    cache: FxHashMap<usize, Vec<Source>>,
    cached_bytes: usize,
}

impl Group {
    pub fn new(options: Options) -> Self {
        Self { options, ..Self::default() }
    }

    /// Adds modules that have no file to be read from again.
    pub fn hold(&mut self, path: &Path, sources: Vec<Source>) {
        let file = self.outline(path, &sources, false);
        self.held.insert(file, sources);
    }

    /// A module that is the whole input. With nothing to choose or link, it needs no outline.
    pub fn of_one(path: &Path, source: Source) -> Self {
        let candidate =
            Candidate { file: 0, position: 0, pinned: false, outline: Outline::default() };
        Self {
            paths: vec![path.to_owned()],
            candidates: vec![candidate],
            held: FxHashMap::from_iter([(0, vec![source])]),
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.candidates.is_empty()
    }

    /// A pinned file's kernels run even if other files have better builds of them.
    pub fn add(&mut self, path: &Path, sources: Vec<Source>, pinned: bool) {
        let file = self.outline(path, &sources, pinned);
        if file::can_be_read_twice(path) {
            self.remember(file, sources);
        } else {
            self.held.insert(file, sources);
        }
    }

    fn outline(&mut self, path: &Path, sources: &[Source], pinned: bool) -> usize {
        let file = self.paths.len();
        self.paths.push(path.to_owned());
        let candidate =
            |(position, source)| Candidate { file, position, pinned, outline: Outline::of(source) };
        match sources {
            [source] => self.candidates.push(candidate((0, source))),
            _ => self.candidates.par_extend(sources.par_iter().enumerate().map(candidate)),
        }
        file
    }

    fn remember(&mut self, file: usize, sources: Vec<Source>) {
        if self.cached_bytes > CACHE_BYTES {
            self.cache.clear();
            self.cached_bytes = 0;
        }
        self.cached_bytes += sources.iter().map(|source| source.text().len()).sum::<usize>();
        self.cache.insert(file, sources);
    }

    /// The units that have something to run.
    pub fn plans(&self) -> Vec<Plan> {
        plan(&self.candidates, self.options)
    }

    /// A unit for each module that has no kernel and that none of `plans` needs.
    pub fn leftovers(&self, plans: &[Plan]) -> Vec<Plan> {
        let used: FxHashSet<_> = plans.iter().flat_map(|plan| &plan.members).collect();
        let is_left = |index: &usize| {
            !used.contains(index) && self.candidates[*index].outline.kernels.is_empty()
        };
        let alone = |index| Plan { members: vec![index], superseded: Vec::new() };
        (0..self.candidates.len()).filter(is_left).map(alone).collect()
    }

    /// For a group in memory, which has no file to read again and no hints.
    pub fn into_all_units(self) -> Vec<Unit> {
        let mut plans = self.plans();
        plans.extend(self.leftovers(&plans));
        let unit = |plan: Plan| Unit {
            path: self.path_of(&plan).to_owned(),
            sources: plan.members.iter().filter_map(|&member| self.loaded(member)).collect(),
            superseded: plan.superseded,
            hints: None,
            notes: Vec::new(),
        };
        plans.into_iter().map(unit).collect()
    }

    pub fn path_of(&self, plan: &Plan) -> &Path {
        &self.paths[self.candidates[plan.members[0]].file]
    }

    pub fn fingerprints(&self, plan: &Plan) -> Vec<u64> {
        plan.members.iter().map(|&member| self.candidates[member].outline.fingerprint).collect()
    }

    pub fn unit(&mut self, plan: Plan) -> Result<Unit, Unreadable> {
        let path = self.path_of(&plan).to_owned();
        let sources: Result<_> = plan.members.iter().map(|&member| self.source(member)).collect();
        match sources.and_then(|sources| Ok((sources, triton::hints_beside(&path)?))) {
            Ok((sources, hints)) => {
                Ok(Unit { path, sources, superseded: plan.superseded, hints, notes: Vec::new() })
            }
            Err(error) => Err(Unreadable { path, error }),
        }
    }

    fn loaded(&self, member: usize) -> Option<Source> {
        let Candidate { file, position, .. } = self.candidates[member];
        self.held.get(&file).or(self.cache.get(&file))?.get(position).cloned()
    }

    fn source(&mut self, member: usize) -> Result<Source> {
        if let Some(source) = self.loaded(member) {
            return Ok(source);
        }
        let file = self.candidates[member].file;
        let name = file::name_of(&self.paths[file]);
        self.remember(file, file::load(&self.paths[file], self.options)?.or_error(&name)?);
        self.loaded(member)
            .ok_or_else(|| Error::new(format!("{name} changed while it was being read")))
    }
}
