//! A block's shared-memory accesses since its last barrier, for as long as they plainly cannot race.
//!
//! Between two barriers, most kernels only read a word, or only update it atomically, or leave it
//! to one thread. A [`Proof`] shows that, and the next barrier then throws the journal away. An access
//! that breaks the pattern has the journal replayed into the shadow, so the short cut loses nothing.

use rustc_hash::FxHashMap;

use super::marks::Marks;
use super::proof::{Claim, Proof, Use};
use super::site::AccessSite;
use super::stamp::{Layout, Stamp};
use crate::lanes::{LaneMask, Row};

/// This bounds the journal of a long loop with no barrier, at about 3 MB.
const MOST_RECORDS: usize = 1 << 14;

/// Records whose order does not matter are folded this often, until that takes about 8 MB.
const RECORDS_PER_FOLD: usize = 1 << 10;
const MOST_FOLDED_CELLS: usize = 1 << 21;

/// These bound the proofs that are kept for the next block, at about 10 MB.
const MOST_PHASES: usize = 128;
const MOST_KEPT_CLAIMS: usize = 512;

#[derive(Clone, Copy, Debug)]
struct Record {
    stamp: Stamp,
    usage: Use,
    /// The claim that has its offsets.
    claim: u32,
}

#[derive(Clone, Debug, Default)]
pub struct Journal {
    records: Vec<Record>,
    proof: Proof,
    marks: Marks,
    /// By phase, the proofs of the block before. Phases beyond them share the last.
    shelf: Vec<Proof>,
    phase: usize,
    /// Whether the thread of some atomic can tell its place among the others.
    has_ordered_updates: bool,
    /// The oldest records, as the lanes of each stamp that accessed each place.
    folded: FxHashMap<Stamp, (Use, Vec<LaneMask>)>,
    folded_cells: usize,
}

impl Journal {
    /// For a seat that many blocks take in turn.
    pub fn with_shelf() -> Self {
        Self { shelf: vec![Proof::default(); MOST_PHASES], ..Self::default() }
    }

    /// Takes the access, unless it might race with one that is here.
    #[inline(always)]
    pub fn admit(
        &mut self,
        stamp: Stamp,
        warp: u32,
        lanes: LaneMask,
        site: &AccessSite,
        offsets: &Row,
    ) -> bool {
        if self.records.len() >= RECORDS_PER_FOLD && !self.make_room() {
            return false;
        }
        self.has_ordered_updates |= !site.is_weak() && site.writes() && site.observes();
        let usage =
            Use { lanes, class: site.class, size: site.manner.size as u8, warp: warp as u8 };
        let Some(claim) = self.proof.find(usage, offsets) else {
            return self.prove(stamp, Claim { offsets: *offsets, usage });
        };
        self.records.push(Record { stamp, usage, claim });
        true
    }

    #[inline(never)]
    fn prove(&mut self, stamp: Stamp, claim: Claim) -> bool {
        let folded = || self.folded.values().flat_map(unfolded);
        let mut holds = self.proof.extend(&claim, &mut self.marks, folded());
        if !holds && self.proof.is_exclusive() {
            self.proof.share(self.records.iter().map(|record| (record.usage, record.claim)));
            (0..).zip(&mut self.records).for_each(|(at, record)| record.claim = at);
            holds = self.proof.extend(&claim, &mut self.marks, folded());
        }
        if holds {
            self.records.push(Record { stamp, usage: claim.usage, claim: self.proof.newest() });
        }
        holds
    }

    #[inline(never)]
    fn make_room(&mut self) -> bool {
        if self.proof.is_of_one_class()
            && !self.has_ordered_updates
            && self.folded_cells <= MOST_FOLDED_CELLS
        {
            self.fold();
        }
        self.records.len() < MOST_RECORDS
    }

    /// Lets a long loop of reads or of atomics, such as a histogram's, stay in the journal.
    fn fold(&mut self) {
        // One stays, to tell the class.
        let Some(last) = self.records.pop() else { return };
        for Record { stamp, usage, claim } in self.records.drain(..) {
            let offsets = self.proof.offsets(claim);
            let (_, cells) = self.folded.entry(stamp).or_insert((usage, Vec::new()));
            for lane in usage.lanes.iter() {
                let cell = (offsets[lane] >> usage.size.ilog2()) as usize;
                if cell >= cells.len() {
                    self.folded_cells += cell + 1 - cells.len();
                    cells.resize(cell + 1, LaneMask::NONE);
                }
                cells[cell] |= LaneMask::only(lane);
            }
        }
        self.proof.keep_only(last.claim);
        self.records.push(Record { claim: 0, ..last });
    }

    /// Each access, in order of time.
    pub fn accesses(&self, layout: Layout) -> impl Iterator<Item = (Stamp, Claim)> {
        let mut folded = Vec::from_iter(&self.folded);
        folded.sort_by_key(|&(&stamp, _)| (layout.time(stamp), stamp));
        let older = folded
            .into_iter()
            .flat_map(|(&stamp, cells)| unfolded(cells).map(move |claim| (stamp, claim)));
        older.chain(self.records.iter().map(|&Record { stamp, usage, claim }| {
            (stamp, Claim { offsets: *self.proof.offsets(claim), usage })
        }))
    }

    pub fn stamps(&self) -> impl Iterator<Item = Stamp> {
        self.folded.keys().copied().chain(self.records.iter().map(|record| record.stamp))
    }

    pub fn start_block(&mut self) {
        self.turn_to(0);
    }

    #[inline]
    pub fn start_phase(&mut self) {
        if !self.records.is_empty() {
            self.turn_to(self.phase + 1);
        }
    }

    fn turn_to(&mut self, phase: usize) {
        if phase != self.phase && phase < self.shelf.len() {
            let done = std::mem::replace(&mut self.proof, std::mem::take(&mut self.shelf[phase]));
            if done.capacity() <= MOST_KEPT_CLAIMS {
                self.shelf[self.phase] = done;
            }
            self.phase = phase;
        }
        self.proof.rewind();
        self.records.clear();
        if self.folded_cells > 0 {
            self.folded.clear();
        }
        (self.folded_cells, self.has_ordered_updates) = (0, false);
    }
}

fn unfolded((usage, cells): &(Use, Vec<LaneMask>)) -> impl Iterator<Item = Claim> + Clone {
    (0..).zip(cells).filter(|(_, lanes)| !lanes.is_empty()).map(|(cell, &lanes)| Claim {
        offsets: Row::splat(cell * u32::from(usage.size)),
        usage: Use { lanes, ..*usage },
    })
}
