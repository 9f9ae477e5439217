//! Data races, by happens-before in the PTX memory model (ISA chapter 8).
//!
//! **The rule** (8.7.1). Two accesses race when they overlap, one writes, neither is ordered before
//! the other, and they are not morally strong: both strong, of one size, and each in the other's
//! scope. Order (8.9.5) comes from a thread's own program, from block, named and warp barriers, and
//! from a release pattern that an acquire pattern observes (8.8). A strong read also orders the
//! writes that it observes (8.9.2), and nothing else, before its thread's later accesses.
//!
//! Four things depart from the model, each to give one verdict under every schedule or to match
//! what users mean:
//! - The order of two `fence.sc` adds no edge, and an atomic whose result is dropped observes nothing.
//! - Strong accesses do race if one is `volatile` and neither is a flag: polled, or next to a fence.
//! - A fence and the strong access that it pairs with may be in two threads that a barrier joins.
//! - A thread that has exited is ordered by its block's later barriers.
//!
//! **What it cannot see.** It judges the accesses that this run made, and a lock taken in this run's
//! order. An access is forgotten once a later one, which it is ordered before, would race with all
//! that it could; a race is then reported with the later one's line, and judged by its value.
//!
//! **How.** An access is a [`stamp`], kept in a [`slot`] of the [`shadow`] and compared with the
//! [`order`] of the next block to [`visit`] it. That is [`admission`], which takes a line of cells at
//! a time and also counts the races that are known; cells of [`orphans`] are quicker still. A cell that
//! needs more gets a [`history`], which also holds what is released there until a [`sweep`] finds no
//! use for it. Shared memory goes through a [`journal`] first, which most of it never leaves. What the
//! code alone shows to be safe, for a launch in the [`survey`] or between barriers in a [`phase`], is
//! not kept at all. Races are counted in the [`ledger`], the first of each kind has a [`witness`] and a
//! [`cause`], and the [`verdict`] makes findings of them.

mod admission;
mod asynchronous;
mod cause;
mod clock;
mod conflict;
mod context;
mod detector;
mod fence_pattern;
mod handover;
mod history;
mod journal;
mod knowledge;
mod ledger;
mod lifetime;
mod marks;
mod order;
mod orphans;
mod phase;
pub(super) mod polling;
mod proof;
mod releases;
mod seat;
mod shadow;
mod site;
mod slot;
mod spill;
mod stamp;
mod survey;
mod sweep;
mod verdict;
mod visit;
mod witness;

use std::sync::Arc;

pub use asynchronous::{Flaw, Hazard, Lapse, Mode};
pub use cause::{Cause, Distance, Race};
use detector::Detector;
use sweep::Pace;

use super::finding::Finding;
use crate::machine::asynchronous::Event;
use crate::machine::event::{
    Access, Actor, Arrival, Interests, Release, Rendezvous, Resident, Unfinished, UnheardReads,
};
use crate::machine::{Launch, Memory, Observer, Status};
use crate::program::Fence;

#[derive(Clone, Debug, Default)]
pub struct Races {
    /// Whether two stores of the same value are an error.
    strict: bool,
    pace: Pace,
    /// Those of the launches that have ended.
    earlier: Vec<Finding>,
    running: Option<Detector>,
}

impl Races {
    pub fn new(strict: bool) -> Self {
        Self { strict, ..Self::default() }
    }

    #[cfg(test)]
    pub fn sweeping_eagerly(self) -> Self {
        Self { pace: Pace::Eager, ..self }
    }

    pub fn findings(&self) -> Vec<Finding> {
        let present = self.running.iter().flat_map(|detector| detector.findings(self.strict));
        verdict::merged(self.earlier.iter().cloned().chain(present))
    }

    #[inline]
    fn detect(&mut self, event: impl FnOnce(&mut Detector)) {
        if let Some(detector) = &mut self.running {
            event(detector);
        }
    }
}

impl Observer for Races {
    fn interests(&self) -> Interests {
        Interests { accesses: true, ..Interests::default() }
    }

    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.running = Some(Detector::new(launch, index, memory, self.pace));
    }

    fn launch_ended(&mut self, _: Status, _: &[Unfinished], _: &Memory) {
        self.earlier = self.findings();
        self.running = None;
    }

    fn block_started(&mut self, block: Resident) {
        self.detect(|detector| detector.block_started(block));
    }

    fn block_ended(&mut self, block: Resident) {
        self.detect(|detector| detector.block_ended(block));
    }

    #[inline]
    fn access(&mut self, by: &Actor, access: &Access) {
        self.detect(|detector| detector.access(by, access));
    }

    #[inline]
    fn unheard_reads(&self, block: Resident) -> UnheardReads {
        let shared = self.running.as_ref().is_none_or(|detector| detector.is_quiet(block));
        UnheardReads { unwritten: true, shared }
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        match fence {
            Fence::Memory(semantics) => self.detect(|detector| detector.fence(by, semantics)),
            Fence::AsyncProxy(space) => self.detect(|detector| detector.proxy_fence(by, space)),
            Fence::OtherProxy => {}
        }
    }

    fn asynchronous(&mut self, by: &Actor, event: &Event) {
        self.detect(|detector| detector.asynchronous(by, event));
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        if !arrival.waits {
            self.detect(|detector| detector.seat(by.block).order.arrive_and_leave(arrival));
        }
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        self.detect(|detector| detector.barrier_released(block, release));
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.detect(|detector| detector.rendezvous(by, rendezvous));
    }
}
