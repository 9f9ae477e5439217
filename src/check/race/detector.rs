//! The race detector's state during one launch, and what each event does to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::asynchronous::{Ownership, Past};
use super::cause::{Distance, Scene};
use super::conflict::Conflict;
use super::ledger::{Ledger, Pair, Witness};
use super::lifetime::Lifetimes;
use super::polling;
use super::seat::{Seat, Signal};
use super::shadow::Shadow;
use super::site::{Manner, Reach, SiteId, Sites};
use super::stamp::{Layout, Stamp};
use super::visit::{Context, Visit};
use crate::check::finding::{Detail, Finding, Kind, Severity, Site};
use crate::geometry::BlockId;
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::machine::asynchronous::Event;
use crate::machine::event::{Access, Actor, Region, Rendezvous, RendezvousKind, Resident};
use crate::program::{Action, Kernel, Scope, Semantics};
use crate::ptx::Space;

/// Signals only choose the advice, so those of this many ended blocks are plenty.
const MOST_SIGNALS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub struct Detector {
    launch: Arc<Launch>,
    index: usize,
    context: Context,
    /// By allocation.
    global: Vec<Shadow>,
    seats: Vec<Seat>,
    chains: u32,
    /// The last strong writes of blocks that have ended.
    signals: FxHashMap<BlockId, Signal>,
    /// Those of the present access.
    conflicts: Vec<Conflict>,
    ledger: Ledger,
    /// `None` where the kernel has no asynchronous instruction.
    ownership: Option<Box<Ownership>>,
    /// The first access that a stamp had no room for. It and those like it go unchecked.
    overflow: Option<Site>,
}

impl Detector {
    pub fn new(launch: &Arc<Launch>, index: usize) -> Self {
        let instructions = launch.kernel.code.len();
        let layout = Layout::new(launch.grid.volume(), launch.warps_per_block(), instructions);
        let context = Context {
            layout,
            sites: Sites::new(instructions, layout.site_capacity()),
            lifetimes: Lifetimes::default(),
            has_narrow_scopes: has_narrow_scopes(&launch.kernel),
            has_observers: polling::has_observers(&launch.kernel),
        };
        Self {
            launch: launch.clone(),
            index,
            context,
            global: Vec::new(),
            seats: Vec::new(),
            chains: 0,
            signals: FxHashMap::default(),
            conflicts: Vec::new(),
            ledger: Ledger::default(),
            ownership: launch
                .kernel
                .is_asynchronous()
                .then(|| Box::new(Ownership::new(launch, index))),
            overflow: None,
        }
    }

    pub fn seat(&mut self, block: Resident) -> &mut Seat {
        &mut self.seats[block.seat]
    }

    pub fn block_started(&mut self, block: Resident) {
        let spare = self.seats.get_mut(block.seat).map(|seat| std::mem::take(&mut seat.journal));
        let seat =
            Seat::new(block.id, &self.launch, spare.unwrap_or_default(), self.ownership.is_some());
        if block.seat < self.seats.len() {
            self.seats[block.seat] = seat;
        } else {
            self.seats.resize(block.seat + 1, seat);
        }
        self.context.lifetimes.start(block.id);
    }

    pub fn block_ended(&mut self, block: Resident) {
        self.context.lifetimes.end(block.id);
        self.ownership.iter_mut().for_each(|ownership| ownership.block_ended(block));
        if let Some(signal) = self.seat(block).last_signal.take()
            && self.signals.len() < MOST_SIGNALS
        {
            self.signals.insert(block.id, signal);
        }
    }

    pub fn fence(&mut self, by: &Actor, semantics: Semantics) {
        let seat = &mut self.seats[by.block.seat];
        seat.fence_pattern(by.warp).fence(by.lanes, &mut self.context.sites);
        seat.order.fence(by.warp, by.lanes, semantics, Reach::of(semantics.scope, by.launch));
        if semantics.releases() {
            self.context.lifetimes.note_release(&seat.order);
        }
    }

    pub fn proxy_fence(&mut self, by: &Actor, space: Option<Space>) {
        if let Some(ownership) = &mut self.ownership {
            ownership.proxy_fence(by, space, &mut self.seats[by.block.seat].order);
        }
    }

    pub fn asynchronous(&mut self, by: &Actor, event: &Event) {
        let Self { ownership: Some(ownership), context, seats, global, chains, .. } = self else {
            return;
        };
        if let Event::Issued(issue) = event {
            let shadow = &|region| match region {
                Region::Allocation(id) => global.get(id.0 as usize),
                Region::Shared(owner) => Some(&seats[owner.seat].shared),
                Region::Local => None,
            };
            ownership.issue(
                by,
                issue,
                &Past { context, order: &seats[by.block.seat].order, shadow },
            );
        }
        let order = &mut seats[by.block.seat].order;
        if ownership.synchronise(by, event, order, chains) {
            order.tick_for_release();
            context.lifetimes.note_release(order);
        }
    }

    pub fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        let order = &mut self.seat(by.block).order;
        match rendezvous.kind {
            RendezvousKind::WarpBarrier => {
                // Named lanes that have exited are ordered, as at a block barrier.
                let missing = rendezvous.missing.iter().map(|standing| standing.lanes);
                let lanes = missing.fold(rendezvous.named, |lanes, missing| lanes - missing);
                let is_whole = lanes == by.launch.lanes_of(by.warp);
                order.warp_barrier(by.warp, if is_whole { LaneMask::ALL } else { lanes });
            }
            RendezvousKind::Matrix => {}
            _ => order.warps[by.warp as usize].last_exchange = order.tick(),
        }
    }

    #[inline]
    pub fn access(&mut self, by: &Actor, access: &Access) {
        let is_watched = match access.region {
            Region::Allocation(id) => by.launch.may_write(id),
            Region::Shared(_) => true,
            Region::Local => false,
        };
        if !is_watched || by.lanes.is_empty() {
            return;
        }
        let (context, seat) = (&mut self.context, &mut self.seats[by.block.seat]);
        if let Some(ownership) = &mut self.ownership {
            ownership.access(by, access, &seat.order);
        }
        let has_time = seat.order.time <= context.layout.last_time();
        let Some(id) = context.sites.intern(by, access).filter(|_| has_time) else {
            return self.note_overflow(by);
        };
        let stamp = context.layout.stamp(id, seat.order.time, by.block.id, by.warp);
        if !seat.fence_patterns.is_empty() || context.sites[id].is_volatile() {
            seat.fence_pattern(by.warp).access(id, by.lanes, &mut context.sites);
        }
        let site = &context.sites[id];
        let mut may_release = false;
        if !site.is_weak() {
            let location = (access.region, access.offsets[by.lanes.first()]);
            // What was fenced before the last barrier is no news to anyone in the block.
            may_release = site.writes()
                && (access.semantics.releases() || seat.order.last_release > seat.order.floor);
            let signal = Some(Signal { stamp, location, is_released: may_release });
            if site.observes() {
                seat.last_poll = signal;
            }
            if site.writes() {
                seat.last_signal = signal;
            }
        }
        if seat.is_journaling && matches!(access.region, Region::Shared(_)) {
            if !may_release && seat.journal.admit(stamp, by.warp, by.lanes, site, access) {
                return;
            }
            self.replay_journal(by, access);
        }
        self.visit_shadow(by, access, stamp);
    }

    #[cold]
    fn note_overflow(&mut self, by: &Actor) {
        self.overflow.get_or_insert_with(|| Site::of(by));
    }

    #[inline(never)]
    fn replay_journal(&mut self, by: &Actor, present: &Access) {
        let Seat { order, shared, journal, is_journaling, .. } = &mut self.seats[by.block.seat];
        *is_journaling = false;
        for (record, offsets) in journal.records(self.context.layout) {
            let site = &self.context.sites[self.context.layout.site(record.stamp)];
            let Manner { kind, semantics, size } = site.manner;
            let access = &Access {
                kind,
                semantics,
                size,
                offsets: &offsets,
                pattern: record.pattern,
                loaded: &[],
                stored: &[],
                ..*present
            };
            let mut visit = Visit {
                launch: by.launch,
                context: &self.context,
                order,
                conflicts: &mut self.conflicts,
                chains: &mut self.chains,
                access,
                extent: by.launch.shared_end(),
                site,
                stamp: record.stamp,
                warp: self.context.layout.thread(record.stamp).warp(),
                lanes: record.lanes,
                is_replay: true,
            };
            visit.run(shared);
        }
    }

    fn shadow(&mut self, region: Region) -> &mut Shadow {
        match region {
            Region::Allocation(id) => {
                if id.0 as usize >= self.global.len() {
                    self.global.resize_with(id.0 as usize + 1, Shadow::default);
                }
                &mut self.global[id.0 as usize]
            }
            Region::Shared(owner) => &mut self.seat(owner).shared,
            Region::Local => unreachable!("local memory is not watched"),
        }
    }

    #[inline(never)]
    fn visit_shadow(&mut self, by: &Actor, access: &Access, stamp: Stamp) {
        let (space, extent) = match access.region {
            Region::Allocation(id) => (Space::Global, by.memory[id].size),
            _ => (Space::Shared, by.launch.shared_end()),
        };
        let id = self.context.layout.site(stamp);
        let mut shadow = std::mem::take(self.shadow(access.region));
        let order = &mut self.seats[by.block.seat].order;
        let mut visit = Visit {
            launch: by.launch,
            context: &self.context,
            order,
            conflicts: &mut self.conflicts,
            chains: &mut self.chains,
            access,
            extent,
            site: &self.context.sites[id],
            stamp,
            warp: by.warp,
            lanes: by.lanes,
            is_replay: false,
        };
        visit.run(&mut shadow);
        if access.semantics.releases() {
            order.tick_for_release();
            self.context.lifetimes.note_release(order);
        }
        if !self.conflicts.is_empty() {
            self.count_conflicts(by, access, id, space, &shadow);
        }
        *self.shadow(access.region) = shadow;
    }

    #[inline(never)]
    fn count_conflicts(
        &mut self,
        by: &Actor,
        access: &Access,
        later: SiteId,
        space: Space,
        shadow: &Shadow,
    ) {
        let (context, seat) = (&self.context, &self.seats[by.block.seat]);
        for conflict in self.conflicts.drain(..) {
            let (other, thread) =
                (context.layout.thread(conflict.earlier), by.thread(conflict.lane));
            let sites = [context.layout.site(conflict.earlier), later];
            let distance = Distance::between(other, thread);
            let pair = Pair { sites, excuse: conflict.excuse, distance, space };
            self.ledger.count(pair, by.step, conflict.lane, || {
                let running = self.seats.iter().filter(|seat| seat.order.id == other.block);
                let signal = running.filter_map(|seat| seat.last_signal).next();
                let scene = Scene {
                    context,
                    conflict: &conflict,
                    later,
                    thread,
                    order: &seat.order,
                    history: shadow.history(conflict.cell.offset),
                    poll: seat.last_poll,
                    signal: signal.or_else(|| self.signals.get(&other.block).copied()),
                };
                Witness::new(&scene, by, access)
            });
        }
    }

    pub fn findings(&self, strict: bool) -> Vec<Finding> {
        let mut findings =
            self.ledger.findings(&self.launch, self.index, &self.context.sites, strict);
        findings.extend(self.ownership.iter().flat_map(|ownership| ownership.findings()));
        findings.extend(self.overflow.clone().map(|site| Finding {
            severity: Severity::Warning,
            ..Finding::error(
                Kind::DataRace,
                &self.launch,
                self.index,
                vec![site],
                Detail::RacesUnchecked,
            )
        }));
        findings
    }
}

fn has_narrow_scopes(kernel: &Kernel) -> bool {
    kernel.code.iter().any(|instruction| {
        let (semantics, address) = match &instruction.action {
            Action::Load(transfer) | Action::Store(transfer) => {
                (transfer.semantics, transfer.address)
            }
            Action::Atomic(atomic) => (atomic.semantics, atomic.address),
            _ => return false,
        };
        !semantics.is_weak() && semantics.scope < Scope::Gpu && address.space != Some(Space::Shared)
    })
}
