//! Keeps one finding for each source place, and counts the repeats without building them.

use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::finding::Finding;
use crate::machine::CallStack;
use crate::program::Pc;

/// For one topic in one kernel. PTX with no line information can have a place per instruction.
const MOST_PLACES: usize = 64;
/// Recursion makes call stacks without end, so what is remembered by stack is bounded.
pub const MOST_REMEMBERED: usize = 1024;

/// An instruction, and the calls that led to it.
pub type Spot = (Pc, CallStack);

/// `T` tells apart the findings that share a place.
#[derive(Clone, Debug)]
pub struct Ledger<T> {
    entries: Vec<Entry<T>>,
    /// The entry that each event of this launch was counted in.
    known: FxHashMap<(T, SmallVec<[Spot; 2]>), usize>,
}

#[derive(Clone, Debug)]
struct Entry<T> {
    topic: T,
    first: Arc<Finding>,
    count: u64,
}

impl<T> Default for Ledger<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), known: FxHashMap::default() }
    }
}

impl<T: Copy + Eq + Hash> Ledger<T> {
    /// A [`Pc`] means nothing in another kernel.
    pub fn start_launch(&mut self) {
        self.known.clear();
    }

    pub fn record(
        &mut self,
        topic: T,
        spots: impl IntoIterator<Item = Spot>,
        count: u32,
        describe: impl FnOnce() -> Finding,
    ) {
        let key = (topic, spots.into_iter().collect());
        let at = self.known.get(&key).copied().unwrap_or_else(|| {
            let at = self.entry_for(topic, describe());
            if self.known.len() == MOST_REMEMBERED {
                self.known.clear();
            }
            self.known.insert(key, at);
            at
        });
        self.entries[at].count += u64::from(count);
    }

    fn entry_for(&mut self, topic: T, finding: Finding) -> usize {
        let is_alike =
            |entry: &Entry<T>| entry.topic == topic && entry.first.kernel == finding.kernel;
        let alike: Vec<usize> =
            (0..self.entries.len()).filter(|&at| is_alike(&self.entries[at])).collect();
        let lines = finding.lines();
        let same = alike.iter().find(|&&at| self.entries[at].first.lines() == lines);
        if let Some(&at) = same {
            return at;
        } else if let Some(&last) = alike.get(MOST_PLACES - 1) {
            Arc::make_mut(&mut self.entries[last].first).stands_for_more = true;
            return last;
        }
        self.entries.push(Entry { topic, first: Arc::new(finding), count: 0 });
        self.entries.len() - 1
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.entries
            .iter()
            .map(|entry| Finding { count: entry.count, ..Finding::clone(&entry.first) })
    }
}
