//! Picks one build of each kernel, and links it with the modules that define what it uses.

use std::cmp::Reverse;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::outline::Outline;
use crate::ptx::ast::Linkage;

/// A module that might run. Where two are equally good, the earlier wins.
pub struct Candidate {
    pub file: usize,
    /// Among the modules of its file.
    pub position: usize,
    /// Whether its kernels run even if another file has better builds.
    pub pinned: bool,
    pub outline: Outline,
}

/// A unit, as indexes of candidates.
#[derive(Debug, Default)]
pub struct Plan {
    pub members: Vec<usize>,
    pub superseded: Vec<String>,
}

#[derive(Default)]
struct Draft<'a> {
    members: IndexSet<usize>,
    /// The kernels that run from this unit.
    kernels: FxHashSet<&'a str>,
}

/// The units that have a kernel to run or a syntax error to report.
pub fn plan(candidates: &[Candidate], options: Options) -> Vec<Plan> {
    let linker = Linker::new(candidates, options);
    let mut drafts: Vec<Draft> = Vec::new();
    let mut last_draft_with: FxHashMap<usize, usize> = FxHashMap::default();
    for (root, kernels) in chosen_kernels(candidates, options).into_iter().enumerate() {
        if kernels.is_empty() && !candidates[root].outline.has_syntax_error {
            continue;
        }
        let mut draft =
            Draft { members: linker.closure(root), kernels: kernels.into_iter().collect() };
        // Kernels that use one module share its variables, so they belong together if they can be.
        let sharers: IndexSet<usize> = draft
            .members
            .iter()
            .filter_map(|member| last_draft_with.get(member).copied())
            .collect();
        for sharer in sharers {
            if !linker.clashes(&drafts[sharer].members, &draft.members) {
                let mut earlier = std::mem::take(&mut drafts[sharer]);
                earlier.members.extend(draft.members);
                earlier.kernels.extend(draft.kernels);
                draft = earlier;
            }
        }
        last_draft_with.extend(draft.members.iter().map(|&member| (member, drafts.len())));
        drafts.push(draft);
    }
    drafts.retain(|draft| !draft.members.is_empty());
    drafts.into_iter().map(|draft| finish(draft, candidates)).collect()
}

fn finish(draft: Draft, candidates: &[Candidate]) -> Plan {
    let all = draft.members.iter().flat_map(|&member| &candidates[member].outline.kernels);
    let superseded = all.filter(|kernel| !draft.kernels.contains(kernel.name.as_str()));
    let superseded = superseded.map(|kernel| kernel.name.clone()).collect();
    Plan { members: draft.members.into_iter().collect(), superseded }
}

/// For each candidate, the kernels that run from it.
///
/// A build for a better target supersedes the others. For one target, different code under one
/// name all runs, unless a host linker would have kept one of them.
fn chosen_kernels(candidates: &[Candidate], options: Options) -> Vec<Vec<&str>> {
    // Each table has a row for the candidate's own file, and one (`None`) for all files.
    let mut best = FxHashMap::default();
    for Candidate { file, outline, .. } in candidates {
        let rank = outline.target.rank(options);
        for kernel in &outline.kernels {
            for scope in [None, Some(*file)] {
                let best = best.entry((kernel.name.as_str(), scope)).or_insert(rank);
                *best = rank.max(*best);
            }
        }
    }
    let (mut copies, mut public) = (FxHashSet::default(), FxHashSet::default());
    let mut chosen = Vec::new();
    for Candidate { file, pinned, outline, .. } in candidates {
        let scope = pinned.then_some(*file);
        let is_copy = copies.contains(&(outline.fingerprint, scope));
        copies.extend([(outline.fingerprint, None), (outline.fingerprint, Some(*file))]);
        let kernels = outline.kernels.iter().filter(|kernel| {
            let name = kernel.name.as_str();
            best[&(name, scope)] == outline.target.rank(options)
                && (kernel.linkage == Linkage::Internal || public.insert((name, *file)))
                && !is_copy
        });
        chosen.push(kernels.map(|kernel| kernel.name.as_str()).collect());
    }
    chosen
}

struct Linker<'a> {
    candidates: &'a [Candidate],
    options: Options,
    /// Who defines each name, and how.
    providers: FxHashMap<&'a str, Vec<(usize, Linkage)>>,
}

impl<'a> Linker<'a> {
    fn new(candidates: &'a [Candidate], options: Options) -> Self {
        let mut providers: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (index, Candidate { outline, .. }) in candidates.iter().enumerate() {
            for symbol in outline.exports.iter().chain(&outline.kernels) {
                if symbol.linkage != Linkage::Internal {
                    providers
                        .entry(symbol.name.as_str())
                        .or_default()
                        .push((index, symbol.linkage));
                }
            }
        }
        Self { candidates, options, providers }
    }

    /// `root` and all that it needs. A name that nobody defines may be built in, as `vprintf` is.
    fn closure(&self, root: usize) -> IndexSet<usize> {
        let mut members = IndexSet::from([root]);
        let mut next = 0;
        while let Some(&user) = members.get_index(next) {
            for name in &self.candidates[user].outline.imports {
                members.extend(self.provider(name, user, &members));
            }
            next += 1;
        }
        members
    }

    fn provider(&self, name: &str, user: usize, members: &IndexSet<usize>) -> Option<usize> {
        let user = &self.candidates[user];
        let best = self.providers.get(name)?.iter().max_by_key(|&&(index, linkage)| {
            let Candidate { file, outline, .. } = &self.candidates[index];
            (
                *file == user.file,
                outline.target == user.outline.target,
                outline.target.rank(self.options),
                linkage == Linkage::Visible,
                members.contains(&index),
                Reverse(index),
            )
        });
        best.map(|&(index, _)| index)
    }

    /// Whether the two define a name differently, as two programs that share a library may.
    fn clashes(&self, ours: &IndexSet<usize>, theirs: &IndexSet<usize>) -> bool {
        let names = |&member: &usize| self.candidates[member].outline.unique_names();
        let added: FxHashSet<&str> = theirs.difference(ours).flat_map(names).collect();
        ours.iter().flat_map(names).any(|name| added.contains(name))
    }
}
