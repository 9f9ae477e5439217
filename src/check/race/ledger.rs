//! Counts races by their pair of sites, and keeps the first of each pair as its witness.

use rustc_hash::{FxHashMap, FxHashSet};

use super::cause::Distance;
use super::conflict::Excuse;
use super::site::SiteId;
use super::witness::Witness;
use crate::lanes::LaneMask;
use crate::ptx::Space;

/// Pairs of instructions grow as the square of the code. Later ones share a tally for each excuse.
pub const MOST_TALLIES: usize = 1 << 16;

#[derive(Clone, Copy, Debug)]
pub struct Pair {
    pub sites: [SiteId; 2],
    pub excuse: Option<Excuse>,
    pub distance: Distance,
    pub space: Space,
}

#[derive(Clone, Debug)]
pub struct Tally {
    pub pair: Pair,
    pub witness: Witness,
    pub count: u64,
    /// A wide access counts once, however many of its cells race.
    counted: (u64, LaneMask),
}

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    tallies: Vec<Tally>,
    known: FxHashMap<([SiteId; 2], Space), Known>,
    /// By earlier site, what was last looked up in `known`.
    recent: Vec<Option<(SiteId, Space, Known)>>,
    /// The stores that have raced with a write of another value.
    overwritten: FxHashSet<SiteId>,
}

/// For each excuse of two sites' races, and for none, the tally of the threads furthest apart.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known([Option<(u32, Distance)>; 4]);

impl Known {
    fn place(excuse: Option<Excuse>) -> usize {
        excuse.map_or(0, |excuse| 1 + excuse as usize)
    }

    /// Where to count a race that would tell the user nothing new.
    #[inline]
    pub fn tally(&self, excuse: Option<Excuse>, distance: Distance) -> Option<u32> {
        self.0[Self::place(excuse)].filter(|&(_, furthest)| distance <= furthest).map(|(at, _)| at)
    }
}

impl Ledger {
    pub fn is_empty(&self) -> bool {
        self.tallies.is_empty()
    }

    #[inline]
    pub fn known(&mut self, sites: [SiteId; 2], space: Space) -> Known {
        match self.recent.get(sites[0].0 as usize) {
            Some(&Some((later, own, known))) if (later, own) == (sites[1], space) => known,
            _ => self.look_up(sites, space),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, sites: [SiteId; 2], space: Space) -> Known {
        let (known, at) =
            (self.known.get(&(sites, space)).copied().unwrap_or_default(), sites[0].0 as usize);
        self.recent.resize(self.recent.len().max(at + 1), None);
        self.recent[at] = Some((sites[1], space, known));
        known
    }

    /// Whether memory may no longer hold what a write of this site that is still remembered wrote.
    pub fn is_overwritten(&self, site: SiteId) -> bool {
        self.overwritten.contains(&site)
    }

    /// Whether the site's races with itself have a witness that no other could better.
    pub fn has_furthest_witness(&self, site: SiteId, space: Space) -> bool {
        let known = self.known.get(&([site; 2], space));
        known.is_some_and(|known| known.tally(None, Distance::Blocks).is_some())
    }

    /// Finds the tally for a race, and opens one if the race is of a new kind.
    pub fn tally(
        &mut self,
        pair: Pair,
        later_writes: bool,
        witness: impl FnOnce() -> Witness,
    ) -> u32 {
        let known = self.known(pair.sites, pair.space);
        let graver = known.tally(None, pair.distance);
        graver.or(known.tally(pair.excuse, pair.distance)).unwrap_or_else(|| {
            let mut spare = MOST_TALLIES..self.tallies.len();
            let shared = spare.find(|&at| self.tallies[at].pair.excuse == pair.excuse);
            let at = shared.unwrap_or(self.tallies.len()) as u32;
            self.tallies.extend(shared.is_none().then(|| Tally {
                pair,
                witness: witness(),
                count: 0,
                counted: (0, LaneMask::NONE),
            }));
            let known = self.known.entry((pair.sites, pair.space)).or_default();
            known.0[Known::place(pair.excuse)] = Some((at, pair.distance));
            self.recent[pair.sites[0].0 as usize] = None;
            if later_writes && pair.excuse != Some(Excuse::SameValue) {
                self.overwritten.insert(pair.sites[0]);
            }
            at
        })
    }

    #[inline]
    pub fn count(&mut self, tally: u32, step: u64, lanes: LaneMask) {
        let tally = &mut self.tallies[tally as usize];
        let counted = if tally.counted.0 == step { tally.counted.1 } else { LaneMask::NONE };
        tally.count += u64::from((lanes - counted).count());
        tally.counted = (step, counted | lanes);
    }

    pub fn tallies(&self) -> &[Tally] {
        &self.tallies
    }
}
