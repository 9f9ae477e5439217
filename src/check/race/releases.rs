//! What the writes of a cell's present chain have released, and to whom.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Sieve};
use super::history::Census;
use super::knowledge::ByReach;
use super::site::Reach;
use crate::geometry::BlockId;
use crate::machine::Launch;

#[derive(Clone, Debug, Default)]
pub struct Releases {
    to_grid: Clock,
    /// By reach and its domain.
    audiences: FxHashMap<(Reach, u32), Clock>,
    prune_at: usize,
    /// Regardless of scope, and even if a scope has broken the chain since. It stays empty in a
    /// kernel with no narrow scope.
    pub all: Clock,
}

impl Releases {
    #[inline]
    pub fn add(&mut self, released: &ByReach, block: BlockId, narrowest: Reach, census: &Census) {
        self.to_grid.join(released.at(Reach::Grid));
        if narrowest == Reach::Grid {
            return;
        }
        for reach in Reach::below_grid(census.launch) {
            let audience = (reach, reach.domain(block, census.launch));
            self.audiences.entry(audience).or_default().join(released.at(reach));
        }
        self.all.join(released.at(Reach::Block));
        if self.audiences.len() > self.prune_at {
            self.audiences.retain(|&(reach, domain), _| {
                reach != Reach::Block || census.lifetimes.is_running(BlockId(domain))
            });
            self.prune_at = 2 * self.audiences.len() + 8;
        }
    }

    #[inline]
    pub fn tell(&self, heard: &mut ByReach, block: BlockId, launch: &Launch) {
        heard.at_mut(Reach::Grid).join(&self.to_grid);
        if self.audiences.is_empty() {
            return;
        }
        for reach in Reach::below_grid(launch) {
            if let Some(clock) = self.audiences.get(&(reach, reach.domain(block, launch))) {
                heard.at_mut(reach).join(clock);
            }
        }
    }

    pub fn sift(&mut self, sieve: &mut Sieve) {
        let clocks = self.audiences.values_mut().chain([&mut self.to_grid, &mut self.all]);
        clocks.for_each(|clock| sieve.sift(clock));
    }

    pub fn put_out_of_reach(&mut self) {
        self.to_grid = Clock::default();
        self.audiences.clear();
    }
}
