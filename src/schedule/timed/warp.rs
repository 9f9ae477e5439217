//! One warp's clock and register scoreboard.
//!
//! `ptxas` orders a stretch of straight code so that nothing waits without need. So here an
//! instruction issues once its operands are ready, even if one before it in the PTX still waits,
//! and the warp catches up at the next branch or barrier. The cycle that it is seen to run at is
//! the latest at which anything up to it issued.

use super::Shared;
use super::calendar::Ports;
use super::lower::{Lowered, MemoryOp, Op, Role};
use super::memory::{MemoryPath, Request};
use super::profile::{Counts, Stall};
use crate::lanes::LaneMask;
use crate::machine::{CYCLES_PER_NANOSECOND, Strand, Touch};
use crate::program::{AccessKind, Pc};

/// How far an instruction may overtake one that waits only for a busy unit.
const OVERTAKING_CYCLES: u64 = 32;
/// For want of registers, nothing moves above the stretch of this many instructions before its own.
const STRETCH_SLOTS: u32 = 24;
/// How many global loads the compiler finds registers for at once.
const LOADS_IN_FLIGHT: usize = 12;
/// How many rounds of an unrolled loop run as one.
const UNROLLING: u8 = 4;

/// A cycle before which something cannot happen, and why. The later of two is the greater.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound(u64);

impl Bound {
    const STALL_BITS: u32 = 3;

    #[inline(always)]
    pub fn new(cycle: u64, why: Stall) -> Self {
        Self(cycle << Self::STALL_BITS | why as u64)
    }

    #[inline(always)]
    pub fn cycle(self) -> u64 {
        self.0 >> Self::STALL_BITS
    }

    fn why(self) -> Stall {
        Stall::ALL[self.0 as usize % (1 << Self::STALL_BITS)]
    }

    #[inline(always)]
    fn delayed(self, cycles: u64) -> Self {
        Self(self.0 + (cycles << Self::STALL_BITS))
    }
}

#[derive(Clone, Default)]
pub struct WarpClock {
    /// When each register will hold its value.
    ready: Vec<Bound>,
    /// Nothing issues before this.
    floor: u64,
    /// The latest cycle at which anything has issued.
    frontier: u64,
    /// How much of the current stretch has issued, and the frontier when it began.
    stretch_slots: u32,
    stretch_start: u64,
    /// When the latest load and store issued, for shared memory and for the rest.
    loads: [u64; 2],
    stores: [u64; 2],
    /// When all stores so far will have arrived, and likewise asynchronous work.
    stores_done: u64,
    background_done: u64,
    /// When the latest global loads arrive, in a ring, and how many there have been.
    arrivals: [Bound; LOADS_IN_FLIGHT],
    global_loads: usize,
    /// How often it has gone round an unrolled loop since it last really branched.
    rounds: u8,
    plan: Plan,
}

/// A turn that has been timed and has yet to run.
#[derive(Clone, Default)]
struct Plan {
    first: Pc,
    cycles: Vec<u64>,
    done: usize,
    /// When its last instruction issues, which may be before others.
    last_issue: u64,
}

/// What the last instruction of a turn did.
pub struct Outcome<'a> {
    pub lanes: LaneMask,
    pub next: Option<&'a Strand>,
    pub touched: &'a [Touch],
    pub slept: u32,
    /// Tells this warp's local memory from others'.
    pub owner: usize,
}

impl Plan {
    fn last(&self) -> usize {
        self.first.index() + self.cycles.len().saturating_sub(1)
    }
}

impl WarpClock {
    pub fn restart(&mut self, cycle: u64, code: &Lowered) {
        // What an earlier block left in the scoreboard is past, or never read.
        self.ready.resize(code.cells, Bound::default());
        (self.floor, self.frontier) = (cycle, cycle - 1);
        self.plan.cycles.clear();
        self.plan.done = 0;
    }

    #[inline]
    pub fn cycle(&self) -> u64 {
        self.frontier
    }

    /// Whether the plan goes on at `pc`.
    #[inline]
    pub fn expects(&self, pc: Pc) -> bool {
        !self.is_plan_done() && self.plan.first.index() + self.plan.done == pc.index()
    }

    #[inline]
    pub fn is_plan_done(&self) -> bool {
        self.plan.done == self.plan.cycles.len()
    }

    /// Up to `most` steps of the plan: how many there are, and the cycle of the last.
    #[inline]
    pub fn next_steps(&self, most: u64) -> (u32, u64) {
        let steps = most.min((self.plan.cycles.len() - self.plan.done) as u64);
        (steps as u32, self.plan.cycles[self.plan.done + steps as usize - 1])
    }

    #[inline]
    pub fn note_steps(&mut self, steps: u32) {
        self.plan.done += steps as usize;
    }

    pub fn waits_at_barrier(&self, code: &Lowered) -> bool {
        matches!(code.ops[self.plan.last()].role, Role::Barrier { waits: true })
    }

    /// Times the turn that starts at `first`.
    #[inline]
    pub fn plan(&mut self, first: Pc, ports: &mut Ports, shared: &mut Shared) {
        self.plan.cycles.clear();
        (self.plan.first, self.plan.done) = (first, 0);
        for (op, at) in shared.model.code.ops[first.index()..].iter().zip(first.index()..) {
            self.time(op, at, ports, shared);
            self.plan.cycles.push(self.frontier);
            if op.ends_turn {
                break;
            }
        }
    }

    /// The profile charges it to the instruction `at`.
    #[inline(always)]
    fn time(&mut self, op: &Op, at: usize, ports: &mut Ports, shared: &mut Shared) {
        let operands = self.operands(op);
        if op.cost.slots == 0 {
            self.plan.last_issue = self.floor;
            self.write(op, operands);
            return;
        }
        let counts = shared.profile.as_deref_mut().map(|profile| &mut profile[at]);
        self.issue(op, operands, ports, counts);
        self.stretch_slots += u32::from(op.cost.slots);
        if self.stretch_slots >= STRETCH_SLOTS {
            self.floor = self.floor.max(self.stretch_start);
            (self.stretch_slots, self.stretch_start) = (0, self.frontier);
        }
        if shared.model.code.is_in_order {
            self.floor = self.floor.max(self.frontier + 1);
        }
    }

    /// Instructions under a guard that no lane passes take as long as ever, bar going to memory.
    fn skip(&mut self, skipped: &[Op], ports: &mut Ports, shared: &mut Shared) {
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
    fn operands(&self, op: &Op) -> Bound {
        let ready = |cell: u32| self.ready[cell as usize];
        let [a, b, c] = op.reads.map(ready);
        let mut latest = a.max(b).max(c);
        if let Some(rare) = &op.rare {
            latest = rare.reads.iter().map(|&cell| ready(cell)).fold(latest, Bound::max);
            latest = latest.max(ready(rare.guard).delayed(rare.guard_delay.into()));
        }
        latest
    }

    #[inline(always)]
    fn write(&mut self, op: &Op, ready: Bound) {
        self.ready[op.write as usize] = ready;
        if let Some(rare) = &op.rare {
            rare.writes.iter().for_each(|&cell| self.ready[cell as usize] = ready);
        }
    }

    #[inline(always)]
    fn issue(&mut self, op: &Op, operands: Bound, ports: &mut Ports, counts: Option<&mut Counts>) {
        let (mut operands, mut allowed) = (operands, self.floor);
        if op.ends_turn {
            allowed = allowed.max(self.allowed(op));
            if matches!(op.role, Role::Memory(memory) if memory.is_global_load()) {
                operands = operands.max(self.arrivals[self.global_loads % LOADS_IN_FLIGHT]);
            }
        }
        let wanted = operands.cycle().max(allowed);
        let cycle = ports.book(wanted, op.cost);
        if let Some(counts) = counts {
            let waited = operands.cycle().saturating_sub(self.frontier + 1);
            let passed = cycle.saturating_sub(self.frontier);
            counts.note_issue(passed, waited, operands.why());
        }
        if wanted == self.floor {
            self.floor = self.floor.max(cycle.saturating_sub(OVERTAKING_CYCLES));
        }
        self.floor += u64::from(op.cost.slots);
        self.frontier = self.frontier.max(cycle);
        self.plan.last_issue = cycle;
        self.write(op, Bound::new(cycle + u64::from(op.cost.latency), Stall::Arithmetic));
    }

    /// How far up the compiler could have moved an instruction.
    #[inline]
    fn allowed(&self, op: &Op) -> u64 {
        match op.role {
            Role::Compute | Role::Exchange => 0,
            Role::Memory(MemoryOp { is_ordered: false, passes_stores: true, .. }) => 0,
            Role::Memory(memory) if !memory.is_ordered => {
                let stores = self.stores[usize::from(memory.is_shared)];
                let loads = self.loads[usize::from(memory.is_shared)];
                if memory.kind == AccessKind::Read { stores } else { stores.max(loads) }
            }
            Role::Memory(memory) => {
                let side = usize::from(memory.is_shared);
                self.stores[side].max(self.loads[side])
            }
            _ => self.frontier + 1,
        }
    }

    /// Stops the warp until `bound`, on account of the last instruction that it ran.
    #[inline]
    fn hold(&mut self, bound: Bound, shared: &mut Shared) {
        let idle = bound.cycle().saturating_sub(self.frontier + 1);
        if let Some(profile) = &mut shared.profile {
            profile[self.plan.last()].stalls[bound.why() as usize] += idle;
        }
        self.frontier += idle;
        self.floor = self.floor.max(self.frontier + 1);
        self.stretch_slots = 0;
    }

    /// Lets the warp go on at `cycle` from the barrier, or whatever else it waited at.
    pub fn release(&mut self, cycle: u64, shared: &mut Shared) {
        self.hold(Bound::new(cycle, Stall::Barrier), shared);
        let op = &shared.model.code.ops[self.plan.last()];
        self.write(op, Bound::new(cycle + u64::from(op.cost.latency), Stall::Barrier));
    }

    fn pause(&mut self, cycles: u64, why: Stall, shared: &mut Shared) {
        self.hold(Bound::new(self.frontier + cycles, why), shared);
    }

    /// Accounts for what could not be known before the turn's last instruction ran.
    #[inline]
    pub fn finish_turn(
        &mut self,
        outcome: &Outcome,
        ports: &mut Ports,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) {
        let (model, at) = (shared.model, self.plan.last());
        let (op, control) = (&model.code.ops[at], &model.parameters.control);
        let (issue, latency) = (self.plan.last_issue, u64::from(op.cost.latency));
        let next = outcome.next.map_or(at + 1, |next| next.pc.index());
        let other_lanes = outcome.next.map(|next| next.lanes).filter(|&l| l != outcome.lanes);
        match op.role {
            Role::Compute | Role::Barrier { .. } => {}
            Role::Memory(memory) => self.access(op, memory, outcome, path, shared),
            Role::Exchange => {
                let start = path.exchange(issue, &model.parameters.memory);
                self.write(op, Bound::new(start + latency, Stall::SharedMemory));
            }
            Role::Predicate if other_lanes.is_none() && next > at => {
                self.skip(&model.code.ops[at + 1..next], ports, shared)
            }
            Role::Predicate => {}
            Role::Unrolled if next <= at && self.rounds + 1 < UNROLLING => self.rounds += 1,
            Role::Unrolled | Role::Branch { .. } => {
                let is_taken = next != at + 1;
                let cycles = if is_taken { control.taken_branch } else { control.untaken_branch };
                let rejoin = u16::from(op.role == Role::Branch { rejoins: true }) * control.rejoin;
                self.rounds = 0;
                self.pause((cycles + rejoin).into(), Stall::Branch, shared);
            }
            Role::Serial => self.pause(latency, Stall::Arithmetic, shared),
            Role::Background => self.background_done = self.background_done.max(issue + latency),
            Role::Await => self.hold(Bound::new(self.background_done, Stall::GlobalMemory), shared),
            Role::AwaitCopies => {}
            Role::Fence => {
                let done = self.stores_done.max(issue + latency);
                self.hold(Bound::new(done, Stall::GlobalMemory), shared);
            }
        }
        if outcome.slept > 0 {
            let why = if matches!(op.role, Role::AwaitCopies) {
                Stall::GlobalMemory
            } else {
                Stall::Sleep
            };
            self.pause(u64::from(outcome.slept) * CYCLES_PER_NANOSECOND, why, shared);
        }
        if other_lanes.is_some() && !op.is_predicated {
            self.pause(control.divergence.into(), Stall::Divergence, shared);
        }
        if let Some(profile) = &mut shared.profile {
            self.count_turn(op, outcome, profile);
        }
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

    #[inline]
    fn access(
        &mut self,
        op: &Op,
        memory: MemoryOp,
        outcome: &Outcome,
        path: &mut MemoryPath,
        shared: &mut Shared,
    ) {
        let (cycle, side) = (self.plan.last_issue, usize::from(memory.is_shared));
        let request = Request { op: memory, cycle, at: self.plan.last(), owner: outcome.owner };
        let mut done = Bound::new(cycle + u64::from(op.cost.latency), Stall::SharedMemory);
        for touch in outcome.touched {
            let served = path.serve(&request, touch, shared);
            done = done.max(served.done);
            if served.accepted > self.frontier {
                self.hold(Bound::new(served.accepted, Stall::BusyUnit), shared);
            }
        }
        self.write(op, done);
        if memory.is_global_load() {
            self.arrivals[self.global_loads % LOADS_IN_FLIGHT] = done;
            self.global_loads += 1;
        }
        if memory.kind == AccessKind::Read {
            self.loads[side] = self.loads[side].max(cycle);
        } else {
            self.stores[side] = self.stores[side].max(cycle);
            self.stores_done = self.stores_done.max(done.cycle());
        }
    }
}
