//! One of a block's sixteen barriers. It counts warps, each as 32 threads.

use super::event::Arrival;
use super::push_in_place;
use crate::lanes::LaneMask;

pub const BARRIER_COUNT: usize = 16;

#[derive(Clone, Debug, Default)]
pub struct Barrier {
    /// Those of the warps that have arrived.
    pub arrivals: Vec<Arrival>,
    /// Lanes whose warp is not all here yet.
    pub partial: Vec<Arrival>,
    pub warps: u32,
    /// The largest that any arrival gave, so that counts that differ act alike in every order.
    thread_count: Option<u32>,
    /// For `bar.red`: how many threads came with a predicate, and how many of those held.
    pub voters: u32,
    pub votes: u32,
}

impl Barrier {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.arrivals.is_empty() && self.partial.is_empty()
    }

    /// Returns whether the warp was counted; if not, [`Self::count_if_whole`] must follow.
    #[inline(always)]
    pub(super) fn arrive(&mut self, is_all: bool, arrival: impl FnOnce() -> Arrival) -> bool {
        let is_whole = is_all && self.partial.is_empty();
        let list = if is_whole { &mut self.arrivals } else { &mut self.partial };
        push_in_place(list, arrival);
        self.thread_count = self.thread_count.max(list.last().and_then(|last| last.thread_count));
        self.warps += u32::from(is_whole);
        is_whole
    }

    #[inline(always)]
    pub(super) fn latest(&self, is_whole: bool) -> Option<&Arrival> {
        if is_whole { self.arrivals.last() } else { self.partial.last() }
    }

    /// `needed` is the lanes that must be here for their warp to count.
    pub(super) fn count_if_whole(&mut self, warp: u32, needed: LaneMask) {
        let own = self.partial.iter().filter(|arrival| arrival.at.warp == warp);
        let here = own.fold(LaneMask::NONE, |lanes, arrival| lanes | arrival.at.lanes);
        if !here.is_empty() && here.contains(needed) {
            self.arrivals.extend(self.partial.extract_if(.., |arrival| arrival.at.warp == warp));
            self.warps += 1;
        }
    }

    /// How many warps end a phase. Exits lower that only where no thread count was given.
    #[inline]
    pub fn expected_warps(&self, live_warps: u32) -> u32 {
        self.thread_count.map_or(live_warps, |count| count.div_ceil(32))
    }

    #[inline]
    pub(super) fn is_complete(&self, live_warps: u32) -> bool {
        self.warps > 0 && self.warps >= self.expected_warps(live_warps)
    }

    pub(super) fn start_phase(&mut self) {
        self.arrivals.clear();
        self.thread_count = self.partial.iter().filter_map(|arrival| arrival.thread_count).max();
        (self.warps, self.voters, self.votes) = (0, 0, 0);
    }
}
