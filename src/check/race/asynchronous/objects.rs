//! mbarriers and tensor maps, which one thread sets up and others use.
//!
//! Each use of an mbarrier must be ordered after its `init`, and its block must outlast the arrivals
//! of other blocks. A map that the launch has written needs
//! a `fence.proxy.tensormap::generic.acquire` between that write and each copy, in the copy's block.

use rustc_hash::FxHashMap;

use super::lapse::{Deed, Lapse, Lapses};
use super::waits::{Phase, Waits};
use crate::check::race::order::BlockOrder;
use crate::check::race::stamp::Moment;
use crate::geometry::BlockId;
use crate::machine::asynchronous::{Mbarrier, Spot, TensorMap};
use crate::machine::event::{Actor, Region, Resident};
use crate::ptx::Space;

#[derive(Clone, Debug, Default)]
pub struct Objects {
    mbarriers: FxHashMap<Spot, Init>,
    /// The first use of each that has no `init` yet.
    used_early: FxHashMap<Spot, Deed>,
    /// The last signal that a block has sent to the mbarriers of another, if that is an arrival. A
    /// wait for either phase keeps the other block alive for it.
    visits: FxHashMap<(Region, BlockId), (Deed, [Phase; 2])>,
    maps: FxHashMap<Spot, WrittenMap>,
}

#[derive(Clone, Debug)]
struct Init {
    deed: Deed,
    moment: Moment,
    /// The phase that the cluster's barrier was in.
    meeting: Option<Phase>,
}

#[derive(Clone, Debug)]
struct WrittenMap {
    deed: Deed,
    moment: Moment,
    acquires: Vec<Moment>,
}

pub fn moment_of(by: &Actor, order: &BlockOrder) -> Moment {
    Moment { block: order.id, warp: by.warp, lanes: by.lanes, time: order.time }
}

impl Objects {
    pub fn block_ended(&mut self, block: Resident, waits: &Waits, lapses: &mut Lapses) {
        for (_, (deed, phases)) in self.visits.extract_if(|key, _| key.0 == Region::Shared(block)) {
            if !phases.iter().any(|phase| waits.is_seen(phase)) {
                lapses.record(Lapse::ArrivalAbandoned, &[&deed], Some(Space::Shared), || None);
            }
        }
        self.mbarriers.retain(|at, _| at.region != Region::Shared(block));
        self.used_early.retain(|at, _| at.region != Region::Shared(block));
    }

    pub fn initialised(
        &mut self,
        (by, order): (&Actor, &BlockOrder),
        at: Spot,
        meeting: Option<Phase>,
        lapses: &mut Lapses,
    ) {
        let deed = Deed::of(by, by.lanes.first());
        if let Some(early) = self.used_early.remove(&at) {
            lapses.record_at(by, Lapse::InitNotPublished, [&deed, &early], at, Mbarrier::BYTES);
        }
        self.mbarriers.insert(at, Init { deed, moment: moment_of(by, order), meeting });
    }

    pub fn mbarrier_used(
        &mut self,
        (by, order): (&Actor, &BlockOrder),
        at: Spot,
        lapses: &mut Lapses,
    ) {
        self.visits.remove(&(at.region, order.id));
        let Some(init) = self.mbarriers.get(&at) else {
            self.used_early.entry(at).or_insert_with(|| Deed::of(by, by.lanes.first()));
            return;
        };
        if order.is_known_to_all(init.moment) {
            return;
        }
        let is_early = |&lane: &usize| !order.follows_any(by.thread(lane), init.moment);
        let Some(lane) = by.lanes.iter().find(is_early) else { return };
        let has_met = init.meeting.is_some_and(|phase| phase.is_over_for(by.thread(lane), order));
        let lapse = if has_met { Lapse::InitNotFenced } else { Lapse::InitNotPublished };
        lapses.record_at(by, lapse, [&init.deed, &Deed::of(by, lane)], at, Mbarrier::BYTES);
    }

    /// `phases` are those of the mbarrier and of the cluster's barrier.
    pub fn arrived_remotely(&mut self, by: &Actor, at: Spot, phases: [Phase; 2]) {
        self.visits.insert((at.region, by.block.id), (Deed::of(by, by.lanes.first()), phases));
    }

    pub fn map_written(&mut self, (by, order): (&Actor, &BlockOrder), at: Spot) {
        let (deed, moment) = (Deed::of(by, by.lanes.first()), moment_of(by, order));
        self.maps.insert(at, WrittenMap { deed, moment, acquires: Vec::new() });
    }

    pub fn map_acquired(&mut self, (by, order): (&Actor, &BlockOrder), at: Spot) {
        let Some(map) = self.maps.get_mut(&at) else { return };
        let thread = by.thread(by.lanes.first());
        if order.follows_any(thread, map.moment) && !map.is_acquired_for(by, order) {
            map.acquires.push(moment_of(by, order));
        }
    }

    pub fn map_used(&self, (by, order): (&Actor, &BlockOrder), at: Spot, lapses: &mut Lapses) {
        if let Some(map) = self.maps.get(&at).filter(|map| !map.is_acquired_for(by, order)) {
            let deeds = [&map.deed, &Deed::of(by, by.lanes.first())];
            lapses.record_at(by, Lapse::MapNotAcquired, deeds, at, TensorMap::BYTES);
        }
    }
}

impl WrittenMap {
    /// The actor is one lane.
    fn is_acquired_for(&self, by: &Actor, order: &BlockOrder) -> bool {
        let mut own = self.acquires.iter().rev().filter(|acquire| acquire.block == order.id);
        own.any(|&acquire| order.follows_any(by.thread(by.lanes.first()), acquire))
    }
}
