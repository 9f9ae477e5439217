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
        self.has_ordered_updates |= !site.is_weak() && site.writes() && site.observes();
        let usage =
            Use { lanes, class: site.class, size: site.manner.size as u8, warp: warp as u8 };
        self.take(stamp, usage, offsets)
    }

    #[inline(always)]
    fn take(&mut self, stamp: Stamp, usage: Use, offsets: &Row) -> bool {
        if self.records.len() >= RECORDS_PER_FOLD && !self.make_room() {
            return false;
        }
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

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use fastrand::Rng;

    use super::*;
    use crate::check::race::marks::Class;
    use crate::check::race::site::{Reach, SiteId};
    use crate::geometry::BlockId;
    use crate::program::AccessKind;

    /// Mostly each thread to its own word, and all of `kind`.
    fn claim(dice: &mut Rng, kind: AccessKind) -> Claim {
        let kinds = [AccessKind::Read, AccessKind::Write, AccessKind::Reduction];
        let kind = if dice.u32(..4) == 0 { kinds[dice.usize(..3)] } else { kind };
        let (warp, size) = (dice.u8(..2), [4, 4, 4, 4, 4, 1, 2, 8][dice.usize(..8)]);
        let (start, step) = match dice.u32(..10) {
            0 => (8 * dice.u32(..80), 0),
            1 => (8 * dice.u32(..80), 8),
            _ => (256 * u32::from(warp), 8),
        };
        let lanes = LaneMask([u32::MAX, u32::MAX, 1, 0xff00, 0x5555][dice.usize(..5)]);
        let class = Class::of(kind, Some(Reach::Grid), size.into());
        let offsets = Row::from_fn(|lane| start + step * lane as u32);
        Claim { offsets, usage: Use { lanes, class, size, warp } }
    }

    fn race(one: &Claim, other: &Claim) -> bool {
        let meet = |ours: usize, theirs: usize| {
            (one.usage.warp, ours) != (other.usage.warp, theirs)
                && one.offsets[ours] < other.offsets[theirs] + u32::from(other.usage.size)
                && other.offsets[theirs] < one.offsets[ours] + u32::from(one.usage.size)
        };
        (one.usage.class != other.usage.class || one.usage.class == Class::STORE)
            && one.usage.lanes.iter().any(|ours| other.usage.lanes.iter().any(|at| meet(ours, at)))
    }

    fn by_thread(accesses: impl Iterator<Item = (Stamp, Claim)>) -> BTreeSet<(Stamp, u32)> {
        let each = |(stamp, Claim { offsets, usage }): (Stamp, Claim)| {
            usage.lanes.iter().map(move |lane| (stamp + lane as u64, offsets[lane]))
        };
        accesses.flat_map(each).collect()
    }

    /// The first access is made `repeats` more times. Says whether the phase is free of races.
    fn check_phase(journal: &mut Journal, phase: &[Claim], repeats: usize) -> bool {
        let (layout, mut taken) = (Layout::new(1, 2, 1), Vec::new());
        for (at, new) in phase.iter().enumerate() {
            let stamp = layout.stamp(SiteId(at as u32), 1, BlockId(0), new.usage.warp.into());
            let is_safe = !phase[..=at].iter().any(|old| race(old, new));
            assert_eq!(journal.take(stamp, new.usage, &new.offsets), is_safe, "{at} of {phase:?}");
            if !is_safe {
                break;
            }
            for _ in 0..if at == 0 { repeats } else { 0 } {
                assert!(journal.take(stamp, new.usage, &new.offsets));
            }
            taken.push((stamp, *new));
        }
        assert_eq!(by_thread(journal.accesses(layout)), by_thread(taken.iter().copied()));
        taken.len() == phase.len()
    }

    #[test]
    fn it_takes_just_the_accesses_that_do_not_race_whatever_earlier_blocks_did() {
        let (mut dice, mut safe_phases, mut racy_phases) = (Rng::with_seed(9), 0, 0);
        for kind in [AccessKind::Read, AccessKind::Write, AccessKind::Reduction].repeat(100) {
            let mut journal = Journal::with_shelf();
            let mut phases =
                [2, 5, 9].map(|n| Vec::from_iter((0..n).map(|_| claim(&mut dice, kind))));
            for _block in 0..8 {
                journal.start_block();
                for phase in &mut phases {
                    let (at, new) = (dice.usize(..phase.len()), claim(&mut dice, kind));
                    match dice.u32(..6) {
                        0 => phase[at] = new,
                        1 => phase[at].usage.class = new.usage.class,
                        2 => phase[at].offsets[dice.usize(..32)] = 8 * dice.u32(..64),
                        3 => phase.insert(at, phase[at]),
                        _ => {}
                    }
                    let repeats = if dice.u32(..50) == 0 { RECORDS_PER_FOLD } else { 0 };
                    match check_phase(&mut journal, phase, repeats) {
                        true => safe_phases += 1,
                        false => racy_phases += 1,
                    }
                    journal.start_phase();
                }
            }
        }
        assert!(safe_phases > 1000 && racy_phases > 1000, "{safe_phases} and {racy_phases}");
    }
}
