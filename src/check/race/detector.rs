//! The race detector's state during one launch, and what each event does to it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::asynchronous::{Ownership, Past};
use super::cause::{Distance, Scene};
use super::clock::Chains;
use super::conflict::Conflict;
use super::context::Context;
use super::ledger::{Ledger, Pair};
use super::lifetime::Lifetimes;
use super::orphans::Orphans;
use super::phase::Phases;
use super::proof::Claim;
use super::seat::{Seat, Signal};
use super::shadow::{Grain, Shadows};
use super::site::{Manner, Reach, SiteId, Sites};
use super::stamp::{Layout, Stamp};
use super::survey::Survey;
use super::sweep::{Pace, Sweeper};
use super::verdict::Judge;
use super::visit::Visit;
use super::witness::Witness;
use crate::check::finding::{Detail, Finding, Kind, Severity, Site};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, with_vectors};
use crate::machine::asynchronous::Event;
use crate::machine::event::{
    Access, Actor, Pattern, Region, Release, Rendezvous, RendezvousKind, Resident,
};
use crate::machine::{Launch, Memory};
use crate::program::Semantics;
use crate::ptx::Space;

/// Signals only choose the advice, so those of this many ended blocks are plenty.
const MOST_SIGNALS: usize = 1 << 16;

#[derive(Clone, Debug)]
pub struct Detector {
    launch: Arc<Launch>,
    index: usize,
    context: Context,
    phases: Phases,
    shadows: Shadows,
    orphans: Orphans,
    sweeper: Sweeper,
    seats: Vec<Seat>,
    chains: Chains,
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
    pub fn new(launch: &Arc<Launch>, index: usize, memory: &Memory, pace: Pace) -> Self {
        let instructions = launch.kernel.code.len();
        let layout = Layout::new(launch.grid.volume(), launch.warps_per_block(), instructions);
        let survey = Survey::new(launch, memory);
        let sites = Sites::new(instructions, layout.site_capacity(), survey.volatile_is_plain);
        Self {
            launch: launch.clone(),
            index,
            context: Context { layout, sites, lifetimes: Lifetimes::default(), survey },
            phases: Phases::new(launch, memory),
            shadows: Shadows::default(),
            orphans: Orphans::default(),
            sweeper: Sweeper::new(pace),
            seats: Vec::new(),
            chains: Chains::default(),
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
        let (earlier, narrowest) = (self.seats.get_mut(block.seat), self.context.survey.narrowest);
        let seat = Seat::new(block, earlier, &self.launch, self.ownership.is_some(), narrowest);
        self.shadows.clear_shared(block.seat);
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
            self.note_release(by);
        }
    }

    fn note_release(&mut self, by: &Actor) {
        let order = &self.seats[by.block.seat].order;
        self.context.lifetimes.note_release_by(order, by.warp, by.lanes);
        // Asynchronous operations ask about accesses that are in no shadow.
        if self.sweeper.is_due_after(by.lanes.count()) && self.ownership.is_none() {
            self.sweeper.sweep(&mut self.shadows, &mut self.seats, &mut self.context);
        }
    }

    pub fn proxy_fence(&mut self, by: &Actor, space: Option<Space>) {
        if let Some(ownership) = &mut self.ownership {
            ownership.proxy_fence(by, space, &mut self.seats[by.block.seat].order);
        }
    }

    pub fn asynchronous(&mut self, by: &Actor, event: &Event) {
        let Self { ownership: Some(ownership), context, seats, shadows, chains, .. } = self else {
            return;
        };
        let order = &mut seats[by.block.seat].order;
        if let Event::Issued(issue) = event {
            ownership.issue(by, issue, &Past { context, order, shadows });
        }
        if ownership.synchronise(by, event, order, chains) {
            order.tick_for_release();
            context.lifetimes.note_release(order);
        }
    }

    pub fn barrier_released(&mut self, block: Resident, release: &Release) {
        let seat = &mut self.seats[block.seat];
        if release.whole_block {
            seat.block_barrier(self.phases.is_quiet(&self.launch.kernel, release.arrivals));
            if seat.is_closed {
                self.shadows.clear_shared(block.seat);
            }
        } else {
            seat.is_quiet = false;
            seat.order.named_barrier(release.arrivals);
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

    /// Whether weak accesses to shared memory cannot matter for now.
    #[inline]
    pub fn is_quiet(&self, block: Resident) -> bool {
        let seat = &self.seats[block.seat];
        seat.is_quiet && seat.fence_patterns.is_empty()
    }

    #[inline]
    pub fn access(&mut self, by: &Actor, access: &Access) {
        let is_watched = match access.region {
            Region::Allocation(id) => by.launch.may_write(id),
            Region::Shared(_) => !(access.semantics.is_weak() && self.is_quiet(by.block)),
            Region::Local => false,
        };
        if is_watched && !by.lanes.is_empty() {
            self.watch(by, access);
        }
    }

    #[inline(never)]
    fn watch(&mut self, by: &Actor, access: &Access) {
        with_vectors(
            #[inline(always)]
            || self.stamp_and_route(by, access),
        );
    }

    #[inline(always)]
    fn stamp_and_route(&mut self, by: &Actor, access: &Access) {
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
        let may_release = !site.is_weak()
            && seat.note_signal(site, stamp, (access.region, access.offsets[by.lanes.first()]));
        let mut rest = by.lanes;
        match access.region {
            Region::Allocation(id) if site.is_plain && access.pattern != Pattern::Uniform => {
                let (shadow, extent) = (self.shadows.of_mut(access.region), by.memory[id].size);
                rest = shadow.visit_own_runs(stamp, rest, access, extent, context);
            }
            Region::Allocation(id) if context.survey.only_updated.contains(&id) => return,
            Region::Shared(_) if seat.is_quiet => return,
            Region::Shared(_) if seat.is_journaling => {
                if !may_release && seat.journal.admit(stamp, by.warp, rest, site, access.offsets) {
                    return;
                }
                self.replay_journal(by, access);
            }
            _ => {}
        }
        if !rest.is_empty() {
            self.visit_shadow(by, access, stamp, rest, false);
        }
    }

    #[cold]
    fn note_overflow(&mut self, by: &Actor) {
        self.overflow.get_or_insert_with(|| Site::of(by));
    }

    #[inline(never)]
    fn replay_journal(&mut self, by: &Actor, present: &Access) {
        let (layout, seat) = (self.context.layout, self.seat(by.block));
        let journal = std::mem::take(&mut seat.journal);
        seat.is_journaling = false;
        for (stamp, Claim { offsets, usage }) in journal.accesses(layout) {
            let Manner { kind, semantics, size } = self.context.sites[layout.site(stamp)].manner;
            let (offsets, pattern) = (&offsets, Pattern::Scattered);
            let access = Access {
                kind,
                semantics,
                size,
                offsets,
                pattern,
                loaded: &[],
                stored: &[],
                ..*present
            };
            let by = Actor { warp: usage.warp.into(), lanes: usage.lanes, ..*by };
            self.visit_shadow(&by, &access, stamp, by.lanes, true);
        }
        self.seat(by.block).journal = journal;
    }

    /// `rest` are the lanes that have not been dealt with.
    #[inline(never)]
    fn visit_shadow(
        &mut self,
        by: &Actor,
        access: &Access,
        stamp: Stamp,
        rest: LaneMask,
        is_replay: bool,
    ) {
        let (space, extent) = match access.region {
            Region::Allocation(id) => (Space::Global, by.memory[id].size),
            _ => (Space::Shared, by.launch.shared_end()),
        };
        let id = self.context.layout.site(stamp);
        let order = &mut self.seats[by.block.seat].order;
        let mut visit = Visit {
            launch: by.launch,
            context: &self.context,
            floors: if is_replay { [0; 3] } else { [order.floor_within(by.warp), order.floor, 0] },
            order,
            ledger: &mut self.ledger,
            orphans: &mut self.orphans,
            conflicts: &mut self.conflicts,
            chains: &mut self.chains,
            access,
            space,
            extent,
            site: &self.context.sites[id],
            stamp,
            step: by.step,
            warp: by.warp,
            lanes: by.lanes,
            is_replay,
            grain: Grain::default(),
            unchanging: None,
        };
        visit.run(self.shadows.of_mut(access.region), rest);
        if !self.conflicts.is_empty() {
            self.count_conflicts(by, access, id, space);
        }
        if access.semantics.releases() {
            self.seat(by.block).order.tick_for_release();
            self.note_release(by);
        }
    }

    #[inline(never)]
    fn count_conflicts(&mut self, by: &Actor, access: &Access, later: SiteId, space: Space) {
        let shadow = self.shadows.of(access.region);
        let (context, seat) = (&self.context, &self.seats[by.block.seat]);
        for conflict in self.conflicts.drain(..) {
            let (other, thread) =
                (context.layout.thread(conflict.earlier), by.thread(conflict.lane));
            let sites = [context.layout.site(conflict.earlier), later];
            let distance = Distance::between(other, thread);
            let pair = Pair { sites, excuse: conflict.excuse, distance, space };
            let tally = self.ledger.tally(pair, context.sites[later].writes(), || {
                let running = self.seats.iter().filter(|seat| seat.order.id == other.block);
                let signal = running.filter_map(|seat| seat.last_signal).next();
                let scene = Scene {
                    context,
                    conflict: &conflict,
                    later,
                    thread,
                    order: &seat.order,
                    history: shadow.and_then(|shadow| shadow.history(conflict.cell.offset)),
                    poll: seat.last_poll,
                    signal: signal.or_else(|| self.signals.get(&other.block).copied()),
                };
                Witness::new(&scene, by, access)
            });
            self.ledger.count(tally, by.step, LaneMask::only(conflict.lane));
        }
    }

    pub fn findings(&self, strict: bool) -> Vec<Finding> {
        let (launch, index, sites) = (&*self.launch, self.index, &self.context.sites);
        let mut findings = Judge { launch, index, sites, strict }.findings(&self.ledger);
        findings.extend(self.ownership.iter().flat_map(|ownership| ownership.findings()));
        findings.extend(self.overflow.clone().map(|site| Finding {
            severity: Severity::Warning,
            ..Finding::error(Kind::DataRace, launch, index, vec![site], Detail::RacesUnchecked)
        }));
        findings
    }
}
