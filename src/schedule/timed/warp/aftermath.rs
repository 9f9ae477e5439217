//! What an instruction costs that is known only once it has run: where it went, in memory or code.

use super::{Bound, LOADS_IN_FLIGHT, WarpClock};
use crate::lanes::{LaneMask, Row, Slot};
use crate::machine::{CYCLES_PER_NANOSECOND, Strand, Touch};
use crate::program::AccessKind;
use crate::schedule::timed::Shared;
use crate::schedule::timed::calendar::{Ports, Ticks};
use crate::schedule::timed::cost::Cost;
use crate::schedule::timed::footprint;
use crate::schedule::timed::lower::{MemoryOp, Op, RELOADED_PARAMETER, Role};
use crate::schedule::timed::memory::{self, MemoryPath, Request};
use crate::schedule::timed::profile::{Counts, Stall};

/// How many rounds of an unrolled loop run as one.
const UNROLLING: u8 = 4;

/// What a warp did when it last ran.
pub struct Outcome<'a> {
    pub lanes: LaneMask,
    pub next: Option<&'a Strand>,
    /// Its registers, unless its block has ended.
    pub rows: &'a [Row],
    pub touched: &'a [Touch],
    pub slept: u32,
    /// Tells this warp's local memory from others'.
    pub owner: usize,
}

impl WarpClock {
    /// Accounts for `steps` more of the turn. Returns whether it is over.
    #[inline(always)]
    pub fn catch_up(
        &mut self,
        steps: u32,
        outcome: &Outcome,
        ports: &mut Ports,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) -> bool {
        self.plan.done += steps as usize;
        let mut touched = outcome.touched;
        loop {
            let (ops, at) = (&shared.model.code.ops, self.plan.last());
            while let Some((touch, rest)) = touched.split_first()
                && touch.pc.index() < at
            {
                self.add_inner_load(touch, shared);
                touched = rest;
            }
            if self.plan.done < self.plan.timed {
                return false;
            }
            if self.bank_time > Ticks(0) {
                self.book_inner_loads(path, shared);
            }
            let op = &ops[at];
            if let Role::Memory(memory) = &op.role {
                let count = touched.iter().take_while(|touch| touch.pc.index() == at).count();
                let own;
                (own, touched) = touched.split_at(count);
                self.access(op, memory, (own, outcome.owner), ports, path, shared);
            }
            if self.plan.timed == self.plan.length {
                self.finish_turn(op, outcome, ports, path, shared);
                return true;
            }
            self.time_piece(ports, shared);
        }
    }

    /// For a shared load that ends no piece.
    #[inline(always)]
    fn add_inner_load(&mut self, touch: &Touch, shared: &mut Shared) {
        if let Role::Memory(load) = &shared.model.code.ops[touch.pc.index()].role {
            let place = if load.may_join_vector { footprint::place_in_vector(touch) } else { 0 };
            let passes = memory::bank_passes(load, place, touch, shared);
            if passes > 0 {
                self.bank_time.0 += shared.model.parameters.memory.bank_time(passes, touch).0;
            }
        }
    }

    /// Their results were timed as if the banks were free. Here the warp learns that they were not.
    #[inline(always)]
    fn book_inner_loads(&mut self, path: &mut MemoryPath, shared: &mut Shared) {
        let passed = path.book_banks(self.piece_start, std::mem::take(&mut self.bank_time));
        let done = passed + u64::from(shared.model.parameters.memory.shared_latency);
        let idle = done.saturating_sub(self.frontier);
        if let Some(profile) = &mut shared.profile {
            profile[self.plan.last()].stalls[Stall::SharedMemory as usize] += idle;
        }
        self.frontier += idle;
    }

    #[inline(always)]
    fn finish_turn(
        &mut self,
        op: &Op,
        outcome: &Outcome,
        ports: &mut Ports,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) {
        let (model, at) = (shared.model, self.plan.last());
        let next = outcome.next.map_or(at + 1, |next| next.pc.index());
        let changes_lanes = outcome.next.is_some_and(|next| next.lanes != outcome.lanes);
        match op.role {
            Role::Compute | Role::Memory(_) | Role::Barrier { .. } => {}
            Role::Predicate if !changes_lanes && next > at => {
                self.skip(&model.code.ops[at + 1..next], ports, shared)
            }
            Role::Predicate => {}
            Role::Unrolled if next <= at && self.rounds + 1 < UNROLLING => self.rounds += 1,
            Role::Unrolled | Role::Branch { .. } => self.branch(op, next != at + 1, shared),
            _ => self.finish_uncommon(op, outcome, ports, path, shared),
        }
        if changes_lanes && !op.is_predicated {
            self.detour(model.parameters.control.divergence, Stall::Divergence, ports, shared);
        }
        if let Some(profile) = &mut shared.profile {
            self.count_turn(op, outcome, profile);
        }
    }

    #[inline(always)]
    fn branch(&mut self, op: &Op, is_taken: bool, shared: &mut Shared) {
        let control = &shared.model.parameters.control;
        let cycles = if is_taken { control.taken_branch } else { control.untaken_branch };
        let rejoins = matches!(op.role, Role::Branch { rejoins: true });
        self.rounds = 0;
        self.pause((cycles + u16::from(rejoins) * control.rejoin).into(), Stall::Branch, shared);
        let reloaded = self.floor + u64::from(control.parameter_reload);
        self.ready[RELOADED_PARAMETER as usize] = Bound::new(reloaded, Stall::GlobalMemory);
    }

    fn finish_uncommon(
        &mut self,
        op: &Op,
        outcome: &Outcome,
        ports: &mut Ports,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) {
        let table = shared.model.parameters;
        let (issue, latency) = (self.plan.last_issue, u64::from(op.cost.latency));
        let row = |slot: Slot| outcome.rows.get(slot.index()).unwrap_or(&Row::ZERO);
        match op.role {
            Role::Exchange => {
                let start = path.book_banks(issue, table.memory.shuffle);
                self.write(op, Bound::new(start + latency, Stall::SharedMemory));
            }
            Role::Match(masks) => {
                let leads = |lane| LaneMask(row(masks)[lane]).iter().next() == Some(lane);
                let rounds = outcome.lanes.filter(leads).count().max(1);
                let start = path.book_banks(issue, table.memory.match_round.times(rounds));
                let later = u64::from((rounds - 1) * u32::from(table.control.match_round));
                self.write(op, Bound::new(start + latency + later, Stall::SharedMemory));
            }
            Role::Routine { slow_path, result, exponent } => {
                self.hold(Bound::new(issue + latency, Stall::Arithmetic), shared);
                let is_hard = |word| word & exponent == 0 || word & exponent == exponent;
                if let Some(&cost) = slow_path
                    && row(result).lanes_where(is_hard).overlaps(outcome.lanes)
                {
                    self.detour(cost, Stall::Arithmetic, ports, shared);
                }
            }
            Role::Serial => self.pause(latency, Stall::Arithmetic, shared),
            Role::Background => {
                // Products into the same registers follow each other at the unit's rate.
                self.write(op, Bound::new(issue, Stall::Arithmetic));
                self.background_done = self.background_done.max(issue + latency);
            }
            Role::Await => self.hold(Bound::new(self.background_done, Stall::GlobalMemory), shared),
            Role::Fence => {
                let done = self.stores_done.max(issue + latency);
                self.hold(Bound::new(done, Stall::GlobalMemory), shared);
            }
            _ => {}
        }
        if outcome.slept > 0 {
            let why = if op.role == Role::AwaitCopies { Stall::GlobalMemory } else { Stall::Sleep };
            self.pause(u64::from(outcome.slept) * CYCLES_PER_NANOSECOND, why, shared);
        }
    }

    /// Instructions under a guard that no lane passes take as long as ever, bar going to memory.
    fn skip(&mut self, skipped: &[Op], ports: &mut Ports, shared: &mut Shared) {
        if shared.model.code.is_bundled {
            let slots = skipped.iter().map(|op| u32::from(op.cost.slots)).sum();
            self.floor = ports.bundles.book(self.floor, Ticks::cycles(1.0).times(slots));
            return;
        }
        let latency = shared.model.parameters.memory.shared_latency;
        for op in skipped {
            self.time(op, self.plan.last(), ports, shared);
            if matches!(op.role, Role::Memory(_)) {
                let done = self.plan.last_issue + u64::from(latency);
                self.write(op, Bound::new(done, Stall::Branch));
            }
        }
    }

    #[inline(always)]
    fn pause(&mut self, cycles: u64, why: Stall, shared: &mut Shared) {
        self.hold(Bound::new(self.frontier + cycles, why), shared);
    }

    /// Runs machine instructions that the PTX does not show, and waits for them.
    fn detour(&mut self, cost: Cost, why: Stall, ports: &mut Ports, shared: &mut Shared) {
        let start = if shared.model.code.is_bundled {
            let slots = u32::from(cost.slots);
            ports.bundles.book(self.frontier, Ticks::cycles(1.0).times(slots)) + 1
                - u64::from(slots)
        } else {
            ports.book(self.frontier, cost)
        };
        self.hold(Bound::new(start + u64::from(cost.latency), why), shared);
    }

    fn count_turn(&self, last: &Op, outcome: &Outcome, profile: &mut [Counts]) {
        let has_split = outcome.next.is_some_and(|next| {
            next.lanes.overlaps(outcome.lanes) && !next.lanes.contains(outcome.lanes)
        });
        let is_branch = matches!(last.role, Role::Branch { .. } | Role::Predicate | Role::Unrolled);
        profile[self.plan.last()].divergent_branches += u64::from(is_branch && has_split);
        for counts in &mut profile[self.plan.first.index()..=self.plan.last()] {
            counts.warp_instructions += 1;
            counts.thread_instructions += u64::from(outcome.lanes.count());
        }
    }

    #[inline(always)]
    fn access(
        &mut self,
        op: &Op,
        memory: &MemoryOp,
        (mut touched, owner): (&[Touch], usize),
        ports: &mut Ports,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) {
        let within_vector = match touched {
            [touch] if memory.may_join_vector => footprint::place_in_vector(touch),
            _ => 0,
        };
        if memory.may_join_vector && within_vector == 0 && !shared.model.code.is_bundled {
            let (cost, before) = (shared.model.parameters.units.access, self.frontier);
            self.take_port(cost, self.plan.last_issue, ports);
            if let Some(profile) = &mut shared.profile {
                profile[self.plan.last()].note_issue(self.frontier - before, 0, Stall::BusyUnit);
            }
        }
        if memory.is_fragment {
            touched = &touched[..footprint::fragment_words(touched)];
        }
        let (cycle, side) = (self.plan.last_issue, usize::from(memory.is_shared));
        let request =
            Request { op: memory, cycle, owner, within_vector, stores: self.global_stores };
        let mut done = Bound::new(cycle + u64::from(op.cost.latency), Stall::SharedMemory);
        for touch in touched {
            let served = path.serve(&request, touch, shared);
            done = done.max(served.done);
            if served.accepted > self.frontier {
                self.hold(Bound::new(served.accepted, Stall::BusyUnit), shared);
            }
        }
        self.write(op, done);
        if memory.is_global_load() {
            self.arrivals[self.next_arrival] = done;
            self.next_arrival = (self.next_arrival + 1) % LOADS_IN_FLIGHT;
        }
        if memory.kind == AccessKind::Read {
            self.loads[side] = self.loads[side].max(cycle);
        } else {
            self.stores[side] = self.stores[side].max(cycle);
            self.global_stores = self.global_stores.wrapping_add(u32::from(!memory.is_shared));
            self.stores_done = self.stores_done.max(done.cycle());
        }
    }
}
