//! Races with asynchronous operations, and the order that mbarriers and cluster barriers give.
//!
//! **The rule.** An operation owns its source and destination from its issue until a wait that
//! covers it. So a conflicting access must be ordered before the issue, or after such a wait, whenever
//! the data happened to land. An ordinary write that a bulk copy or `wgmma` reads also needs a
//! `fence.proxy.async` between the two.
//!
//! Three things depart from the manual, because trusted libraries rely on them: `cp.async` may feed
//! `wgmma` with no proxy fence, one warp's `wgmma` wait covers its warpgroup and its loads of A, and
//! the scopes of mbarrier operations do not matter.
//!
//! **What it cannot see.** A proxy fence that is missing between two blocks, and races between
//! ordinary accesses and a tensor map or an mbarrier. [`objects`] has the rules for those two.
//!
//! **How.** An operation leaves [`claims`] on its bytes, and [`waits`] says whether one has lapsed
//! for a thread. Ordinary accesses are looked up in the detector's shadow.

mod claims;
mod hazard;
mod lapse;
mod objects;
mod waits;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use claims::{Claim, Claims, Owner};
pub use hazard::{Flaw, Hazard, Mode};
use hazard::{Hazards, Party};
pub use lapse::Lapse;
use lapse::{Deed, Lapses};
use objects::{Objects, moment_of};
use waits::Waits;

use super::clock::{Chains, Clock};
use super::context::Context;
use super::order::BlockOrder;
use super::shadow::Shadows;
use super::stamp::Moment;
use crate::check::finding::{Element, Finding};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::machine::asynchronous::{Event, Gate, Issue, Object, Operation, Spot};
use crate::machine::event::{Access, Actor, Region, Resident};
use crate::program::{AccessKind, Order};
use crate::ptx::Space;

#[derive(Clone, Debug)]
pub struct Ownership {
    claims: Claims,
    waits: Waits,
    /// Oldest first.
    proxy_fences: FxHashMap<BlockId, Vec<ProxyFence>>,
    objects: Objects,
    /// The blocks that may have heard from another, by passing a gate or by a strong read.
    informed: FxHashSet<BlockId>,
    hazards: Hazards,
    lapses: Lapses,
}

#[derive(Clone, Debug)]
struct ProxyFence {
    moment: Moment,
    past: Clock,
    /// The only one that it orders, if it names one.
    space: Option<Space>,
}

/// What the detector knows of ordinary accesses.
pub struct Past<'a> {
    pub context: &'a Context,
    /// That of the actor's block.
    pub order: &'a BlockOrder,
    pub shadows: &'a Shadows,
}

/// One lane's access, or one end of one piece of an operation.
struct Touch<'a> {
    party: Party<'a>,
    at: Spot,
    size: u32,
}

impl Ownership {
    /// `index` says which launch of the run it is.
    pub fn new(launch: &Arc<Launch>, index: usize) -> Self {
        let (claims, waits, proxy_fences, objects, informed) = Default::default();
        let (hazards, lapses) = (Hazards::new(index), Lapses::new(launch, index));
        Self { claims, waits, proxy_fences, objects, informed, hazards, lapses }
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.hazards.findings().chain(self.lapses.findings())
    }

    pub fn block_ended(&mut self, block: Resident) {
        let transfers = self.claims.transfers_in(Region::Shared(block));
        for claim in transfers.filter(|claim| !self.waits.is_awaited(claim)) {
            let lapse = Lapse::Abandoned(claim.owner.operation, claim.mode);
            self.lapses.record(lapse, &[&claim.deed()], Some(Space::Shared), || None);
        }
        self.objects.block_ended(block, &self.waits, &mut self.lapses);
        self.proxy_fences.remove(&block.id);
        self.informed.remove(&block.id);
        let has_claims_left = self.claims.block_ended(block);
        self.waits.block_ended(block, has_claims_left);
    }

    pub fn proxy_fence(&mut self, by: &Actor, space: Option<Space>, order: &mut BlockOrder) {
        let (moment, past) = (moment_of(by, order), order.past_of_all(by.warp, by.lanes));
        self.proxy_fences.entry(order.id).or_default().push(ProxyFence { moment, past, space });
        order.tick();
    }

    /// Returns whether the actor released its past.
    pub fn synchronise(
        &mut self,
        by: &Actor,
        event: &Event,
        order: &mut BlockOrder,
        chains: &mut Chains,
    ) -> bool {
        let (Self { objects, informed, lapses, waits, .. }, now) = (self, (by, &*order));
        let cluster = || Gate::Cluster(by.launch.cluster_of(by.block.id));
        match *event {
            Event::Initialised(Gate::Mbarrier(at)) => {
                let meeting = (by.launch.cluster.volume() > 1)
                    .then(|| waits.present_phase(cluster(), chains));
                objects.initialised(now, at, meeting, lapses);
            }
            Event::Arrived(gate @ Gate::Mbarrier(at), _)
                if at.region != Region::Shared(by.block) =>
            {
                let phases = [gate, cluster()].map(|gate| waits.present_phase(gate, chains));
                objects.arrived_remotely(by, at, phases);
            }
            Event::Used(Object::Mbarrier, at) => objects.mbarrier_used(now, at, lapses),
            Event::Used(Object::TensorMap, at) => objects.map_used(now, at, lapses),
            Event::Passed(..) => _ = informed.insert(by.block.id),
            Event::MapWritten(at) => objects.map_written(now, at),
            Event::MapAcquired(at) => objects.map_acquired(now, at),
            Event::Misused(misuse, other) => lapses.record_misuse(by, misuse, other),
            _ => {}
        }
        waits.hear(by, event, order, chains)
    }

    /// An ordinary access.
    pub fn access(&mut self, by: &Actor, access: &Access, order: &BlockOrder) {
        self.check_start(by, access);
        let mode = Mode::of(access.kind);
        for lane in by.lanes.iter() {
            let party = Party {
                thread: by.thread(lane),
                pc: by.pc,
                stack: by.stack,
                step: Some(by.step),
                operation: None,
                mode,
            };
            let at = Spot { region: access.region, offset: access.offsets[lane] };
            self.check_claims(by, &Touch { party, at, size: access.size }, None, order);
            if mode == Mode::Write {
                self.claims.overwrite(at, access.size);
            }
        }
    }

    /// A block that has heard from no other cannot know that the memory's owner has started.
    fn check_start(&mut self, by: &Actor, access: &Access) {
        if matches!(access.region, Region::Shared(owner) if owner != by.block)
            && !self.informed.contains(&by.block.id)
        {
            let lane = by.lanes.first();
            let element = || {
                Element::at(by.launch, by.memory, access.region, access.offsets[lane], access.size)
            };
            self.lapses.record(
                Lapse::EarlyVisit,
                &[&Deed::of(by, lane)],
                Some(Space::Shared),
                element,
            );
        }
        if matches!(access.kind, AccessKind::Read | AccessKind::Atomic)
            && access.semantics.order != Order::Weak
        {
            self.informed.insert(by.block.id);
        }
    }

    pub fn issue(&mut self, by: &Actor, issue: &Issue, past: &Past) {
        let owner = Arc::new(Owner::new(by, issue));
        let writing = if issue.reduces { Mode::Update } else { Mode::Write };
        let is_watched = |at: &Spot| match at.region {
            Region::Allocation(id) => by.launch.may_write(id),
            _ => true,
        };
        for piece in issue.pieces {
            for (at, mode) in [(piece.from, Mode::Read), (piece.to, writing)] {
                let Some(at) = at.filter(is_watched) else { continue };
                let claim = Claim::new(&owner, piece.lane, mode, at, piece.size);
                let touch = Touch { party: claim.party(), at, size: piece.size };
                self.check_claims(by, &touch, Some(&claim), past.order);
                self.check_earlier_accesses(by, &touch, past);
                self.claims.add(at, claim);
            }
        }
    }

    fn check_claims(&mut self, by: &Actor, touch: &Touch, own: Option<&Claim>, order: &BlockOrder) {
        for claim in self.claims.on(touch.at, touch.size) {
            if claim.mode.conflicts_with(touch.party.mode)
                && own.is_none_or(|own| !own.is_twin_of(claim))
                && let Some(flaw) = self.waits.flaw(claim, touch.party.thread, order)
            {
                self.hazards.record(by, flaw, [&claim.party(), &touch.party], touch.at);
            }
        }
    }

    fn check_earlier_accesses(&mut self, by: &Actor, touch: &Touch, past: &Past) {
        let Some(shadow) = past.shadows.of(touch.at.region) else { return };
        let (Context { layout, sites, .. }, party) = (past.context, &touch.party);
        shadow.for_each_access(touch.at.offset, touch.size, *layout, &mut |stamp, moment| {
            let site = &sites[layout.site(stamp)];
            let mode = Mode::of(site.manner.kind);
            if !mode.conflicts_with(party.mode) {
                return;
            }
            // A `wgmma` is issued by all of its warp.
            let is_own = party.operation == Some(Operation::Wgmma)
                && (moment.block, moment.warp) == (by.block.id, by.warp);
            let unordered = if is_own {
                LaneMask::NONE
            } else {
                past.order.unordered(by.warp, party.thread.lane(), moment)
            };
            let (flaw, lanes) = match unordered.is_empty() {
                false
                    if mode == Mode::Read
                        && self.waits.has_fed_finished_product(
                            moment,
                            party.thread,
                            past.order,
                        ) =>
                {
                    return;
                }
                false => (Flaw::IssuedEarly, unordered),
                true if self.lacks_proxy_fence(moment, touch, past.order) => {
                    (Flaw::NoProxyFence, moment.lanes)
                }
                true => return,
            };
            let thread = ThreadId::new(moment.block, moment.warp, lanes.first());
            let earlier = Party {
                thread,
                pc: site.pc,
                stack: &site.stack,
                step: None,
                operation: None,
                mode,
            };
            self.hazards.record(by, flaw, [party, &earlier], touch.at);
        });
    }

    fn lacks_proxy_fence(&self, write: Moment, touch: &Touch, order: &BlockOrder) -> bool {
        let Party { thread, operation, mode, .. } = touch.party;
        let is_replaced =
            || self.claims.on(touch.at, touch.size).any(|claim| claim.mode == Mode::Write);
        if mode != Mode::Read
            || !operation.is_some_and(Operation::uses_async_proxy)
            || write.block != order.id
            || is_replaced()
        {
            return false;
        }
        let fences = self.proxy_fences.get(&order.id).map_or(&[][..], Vec::as_slice);
        let later = &fences[fences.partition_point(|fence| fence.moment.time < write.time)..];
        !later
            .iter()
            .filter(|fence| fence.space.is_none_or(|named| named == touch.at.space()))
            .any(|fence| fence.past.knows(write) && order.follows_any(thread, fence.moment))
    }
}
