//! What a whole program's run leaves behind, with each finding folded into its first sighting.

use std::collections::BTreeMap;
use std::mem::discriminant;

use indexmap::{IndexMap, IndexSet};

use super::Unchecked;
use crate::check::finding::{Detail, Finding, Severity};
use crate::check::host::Misuse;
use crate::error::Error;
use crate::machine::Status;
use crate::runner;
use crate::schedule::Stats;

#[derive(Clone, Debug, Default)]
pub struct Record {
    pub findings: Vec<Finding>,
    pub suppressed: Vec<Finding>,
    /// What the program needed and could not be run.
    pub errors: Vec<Error>,
    pub unsupported_calls: IndexSet<String>,
    /// How the first kernel that did not complete ended.
    pub kernel_failure: Option<Status>,
    /// Whether a kernel was set aside for a write from outside that never came.
    pub has_waited_in_vain: bool,
    pub stop: Option<Stop>,
    /// By mangled name, in the order of their first launches.
    pub kernels: IndexMap<String, KernelTally>,
    pub launches: u64,
    /// The launches that did not run to an end of their own.
    pub unfinished: u64,
    /// What kernels printed after the program last had CUDA flush it.
    pub unflushed: String,
    pub stats: Stats,
    /// The launches that the name filters passed.
    pub(super) passed: u64,
}

#[derive(Clone, Debug, Default)]
pub struct KernelTally {
    pub launches: u64,
    pub unchecked: BTreeMap<Unchecked, u64>,
    pub(super) selected: u64,
    pub(super) passes_filters: bool,
}

/// Why the program was ended from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Launches,
    Time,
    Steps,
    Interrupted,
    Inspector,
}

impl KernelTally {
    pub fn checked(&self) -> u64 {
        self.launches - self.unchecked.values().sum::<u64>()
    }
}

impl Record {
    pub(super) fn add(&mut self, finding: Finding, is_suppressed: bool) {
        fold(if is_suppressed { &mut self.suppressed } else { &mut self.findings }, finding);
    }

    pub(super) fn count_work(&mut self, launch: Stats, cycles: u64) {
        self.stats = Stats {
            thread_instructions: self.stats.thread_instructions + launch.thread_instructions,
            warp_instructions: self.stats.warp_instructions + launch.warp_instructions,
            cycles: launch.cycles.map(|_| self.stats.cycles.unwrap_or(0) + cycles),
            ..launch
        };
    }

    /// A kernel that deadlocks or traps is a fault with the checkers off too.
    pub fn is_faulty(&self) -> bool {
        let is_serious = |(finding, _): &(&Finding, _)| finding.severity > Severity::Note;
        self.kernel_failure.is_some() || runner::flatten(&self.findings).iter().any(is_serious)
    }

    pub fn status(&self) -> Result<Status, Error> {
        match (self.errors.first(), self.kernel_failure, self.stop) {
            (Some(error), ..) => Err(error.clone()),
            (_, Some(status), _) => Ok(status),
            (.., Some(_)) => Ok(Status::Limit),
            _ => Ok(Status::Completed),
        }
    }
}

fn fold(known: &mut Vec<Finding>, new: Finding) {
    let Some(old) = known.iter_mut().find(|old| is_same(old, &new)) else { return known.push(new) };
    old.count += new.count;
    if let (Detail::Misuse(Misuse::Leak { bytes }), Detail::Misuse(Misuse::Leak { bytes: more })) =
        (&mut old.detail, &new.detail)
    {
        *bytes += more;
    }
    new.consequences.into_iter().for_each(|effect| fold(&mut old.consequences, effect));
}

fn is_same(old: &Finding, new: &Finding) -> bool {
    let is_alike =
        || old.kernel == new.kernel && discriminant(&old.detail) == discriminant(&new.detail);
    let is_same_matter = match (&old.detail, &new.detail) {
        (Detail::Misuse(old_misuse), Detail::Misuse(new_misuse)) => {
            is_same_misuse(old_misuse, new_misuse) && is_same_pair(old, new)
        }
        _ => is_alike(),
    };
    (old.kind, old.severity, old.space) == (new.kind, new.severity, new.space)
        && is_same_matter
        && old.lines() == new.lines()
}

fn is_same_misuse(old: &Misuse, new: &Misuse) -> bool {
    match (old, new) {
        (Misuse::Unordered(_), Misuse::Unordered(_))
        | (Misuse::Leak { .. }, Misuse::Leak { .. }) => true,
        (Misuse::Overrun { act, .. }, Misuse::Overrun { act: other, .. }) => act == other,
        _ => old == new,
    }
}

/// Whether the same calls are at fault, in any order. A kernel's own lines stand for its launch.
fn is_same_pair(old: &Finding, new: &Finding) -> bool {
    let has_all = |one: &Finding, other: &Finding| {
        other.culprits().all(|call| one.culprits().any(|own| own == call))
    };
    old.sites.len() == 2 && new.sites.len() == 2 || has_all(old, new) && has_all(new, old)
}
