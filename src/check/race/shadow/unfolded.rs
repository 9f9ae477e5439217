//! A page in its general form: a few stamps, or else a history, for each cell.

use crate::check::race::history::History;
use crate::check::race::orphans::Summary;
use crate::check::race::slot::{MOST_SLOTS, Table};
use crate::check::race::stamp::{NO_STAMP, Stamp};
use crate::lanes::prefetch;

/// Marks a cell's first stamp as the index of its [`History`] instead.
const SPILLED: Stamp = 1 << 63;

/// Fewer slots than this are as quick to read as a summary of them.
const SLOTS_WORTH_A_SUMMARY: usize = 4;

#[derive(Clone, Debug)]
pub struct Unfolded {
    stamps: Table<Stamp>,
    /// By cell, until its slots change. Empty before the first is made.
    summaries: Vec<Summary>,
    pub histories: Vec<History>,
    /// The histories that no cell uses any more.
    vacant: Vec<usize>,
}

impl Unfolded {
    /// No cell may have more than [`MOST_SLOTS`].
    pub fn of(cell_count: usize, stamps: impl Iterator<Item = (usize, Stamp)>) -> Self {
        let mut table = Table::new(cell_count, 1);
        stamps.for_each(|(cell, stamp)| _ = table.add(cell, stamp, MOST_SLOTS));
        Self { stamps: table, summaries: Vec::new(), histories: Vec::new(), vacant: Vec::new() }
    }

    pub fn cell_count(&self) -> usize {
        self.stamps.rows().len()
    }

    /// Of a cell that has no history.
    #[inline(always)]
    pub fn stamps_of(&self, cell: usize) -> impl Iterator<Item = Stamp> + Clone {
        self.stamps.row(cell).iter().copied().filter(|&stamp| stamp != NO_STAMP)
    }

    #[inline(always)]
    pub fn prefetch(&self, cell: usize) {
        let words: &[u32] = bytemuck::cast_slice(self.stamps.row(cell));
        [words.first(), words.last()].into_iter().flatten().for_each(prefetch);
    }

    #[inline(always)]
    pub fn slots_mut(&mut self, cell: usize) -> &mut [Stamp] {
        self.forget_summary(cell);
        self.stamps.row_mut(cell)
    }

    /// Fails where the cell would need more than `most` slots.
    #[inline(always)]
    pub fn add(&mut self, cell: usize, stamp: Stamp, most: usize) -> bool {
        self.forget_summary(cell);
        self.stamps.add(cell, stamp, most)
    }

    #[inline(always)]
    pub fn summary(&self, cell: usize) -> Summary {
        self.summaries.get(cell).copied().unwrap_or(Summary::NONE)
    }

    #[inline(always)]
    pub fn offer_summary(&mut self, cell: usize, summary: Summary) {
        if self.stamps.depth() >= SLOTS_WORTH_A_SUMMARY {
            if self.summaries.is_empty() {
                self.summaries = vec![Summary::NONE; self.cell_count()];
            }
            self.summaries[cell] = summary;
        }
    }

    #[inline(always)]
    fn forget_summary(&mut self, cell: usize) {
        if let Some(summary) = self.summaries.get_mut(cell) {
            *summary = Summary::NONE;
        }
    }

    #[inline(always)]
    pub fn history_index(&self, cell: usize) -> Option<usize> {
        self.stamps.row(cell)[0].checked_sub(SPILLED).map(|index| index as usize)
    }

    /// Replaces the cell's stamps.
    pub fn spill(&mut self, cell: usize, history: History) -> usize {
        let index = self.vacant.pop().unwrap_or(self.histories.len());
        match self.histories.get_mut(index) {
            Some(vacant) => *vacant = history,
            None => self.histories.push(history),
        }
        let slots = self.slots_mut(cell);
        slots.fill(NO_STAMP);
        slots[0] = SPILLED + index as u64;
        index
    }

    /// Replaces the cell's history, number `index`, with no more than [`MOST_SLOTS`] stamps.
    pub fn unspill(&mut self, cell: usize, index: usize, stamps: &[Stamp]) {
        self.vacant.push(index);
        self.histories[index] = History::default();
        self.slots_mut(cell)[0] = NO_STAMP;
        for &stamp in stamps {
            self.add(cell, stamp, MOST_SLOTS);
        }
    }

    /// `bits` is the size of the new cells.
    pub fn halve_cells(&mut self, bits: u32) {
        self.stamps = self.stamps.split(|&stamp| [stamp; 2]);
        self.summaries.clear();
        for upper in (1..self.cell_count()).step_by(2) {
            if let Some(lower) = self.history_index(upper) {
                let history = self.histories[lower].split_off_upper(bits);
                self.spill(upper, history);
            }
        }
    }
}
