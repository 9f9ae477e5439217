//! One warp's clock and register scoreboard.
//!
//! `ptxas` orders a stretch of straight code so that nothing waits without need. So here an
//! instruction issues once its operands are ready, even if one before it in the PTX still waits,
//! and the warp catches up at the next branch or barrier. The cycle that it is seen to run at is
//! the latest at which anything up to it issued.

mod aftermath;

pub use aftermath::Outcome;

use super::Shared;
use super::calendar::{Ports, Ticks};
use super::cost::Cost;
use super::lower::{ALWAYS_READY, Lowered, MemoryOp, Op, Role};
use super::profile::{Counts, Stall};
use super::turns::{Bundle, MAX_TIMED_STEPS};
use crate::lanes::with_vectors;
use crate::program::{AccessKind, Pc};

/// How far an instruction may overtake one that waits only for a busy unit.
const OVERTAKING_CYCLES: u64 = 32;
/// For want of registers, nothing moves above the stretch of this many instructions before its own.
const STRETCH_SLOTS: u32 = 24;
/// How many global loads the compiler finds registers for at once.
const LOADS_IN_FLIGHT: usize = 12;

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
    /// When the latest global loads arrive, in a ring, and which of them is the oldest.
    arrivals: [Bound; LOADS_IN_FLIGHT],
    next_arrival: usize,
    global_stores: u32,
    /// What the shared loads inside the current piece take of the banks, and when it began.
    bank_time: Ticks,
    piece_start: u64,
    /// How often it has gone round an unrolled loop since it last really branched.
    rounds: u8,
    plan: Plan,
}

/// A turn. Its first piece is timed before it runs, and any others as it goes.
#[derive(Clone)]
struct Plan {
    first: Pc,
    /// How many steps it has, how many have been timed, and how many have run.
    length: usize,
    timed: usize,
    done: usize,
    /// When the last that has been timed issues, which may be before others.
    last_issue: u64,
    /// How many steps have a cycle of their own, and those cycles. The others share the last.
    planned: usize,
    cycles: [u64; MAX_TIMED_STEPS],
}

impl Default for Plan {
    fn default() -> Self {
        Self {
            first: Pc(0),
            length: 0,
            timed: 0,
            done: 0,
            last_issue: 0,
            planned: 0,
            cycles: [0; _],
        }
    }
}

impl Plan {
    /// The last instruction that has been timed.
    #[inline(always)]
    fn last(&self) -> usize {
        self.first.index() + self.timed.saturating_sub(1)
    }
}

/// An instruction issues at `cycle`, in a warp that had got as far as `frontier`.
fn note_issue(counts: &mut Counts, frontier: u64, cycle: u64, operands: Bound) {
    let waited = operands.cycle().saturating_sub(frontier + 1);
    counts.note_issue(cycle.saturating_sub(frontier), waited, operands.why());
}

impl WarpClock {
    pub fn restart(&mut self, cycle: u64, code: &Lowered) {
        // What an earlier block left in the scoreboard is past, or never read.
        self.ready.resize(code.cells, Bound::default());
        (self.floor, self.frontier) = (cycle, cycle - 1);
        (self.plan.length, self.plan.timed, self.plan.done) = (0, 0, 0);
    }

    #[inline(always)]
    pub fn cycle(&self) -> u64 {
        self.frontier
    }

    /// Whether the plan goes on at `pc`.
    #[inline(always)]
    pub fn expects(&self, pc: Pc) -> bool {
        self.plan.done < self.plan.length && self.plan.first.index() + self.plan.done == pc.index()
    }

    /// Up to `most` steps of the plan: how many there are, and the cycle of the last.
    #[inline(always)]
    pub fn next_steps(&self, most: u64) -> (u32, u64) {
        let steps = most.min((self.plan.length - self.plan.done) as u64) as usize;
        (steps as u32, self.plan.cycles[(self.plan.done + steps).min(self.plan.planned) - 1])
    }

    pub fn waits_at_barrier(&self, code: &Lowered) -> bool {
        matches!(code.ops[self.plan.last()].role, Role::Barrier { waits: true })
    }

    /// Times the turn that starts at `first`.
    #[inline(always)]
    pub fn plan(&mut self, first: Pc, ports: &mut Ports, shared: &mut Shared) {
        (self.plan.first, self.plan.timed, self.plan.done) = (first, 0, 0);
        let last = self.time_piece(ports, shared);
        self.plan.length = self.plan.timed + usize::from(last.run_on);
    }

    /// Times the turn's next piece, and returns its last instruction.
    #[inline(always)]
    fn time_piece<'a>(&mut self, ports: &mut Ports, shared: &mut Shared<'a>) -> &'a Op {
        let (code, is_first) = (&shared.model.code, self.plan.timed == 0);
        let start = self.plan.first.index() + self.plan.timed;
        let length = if code.is_bundled {
            self.time_bundle(start, is_first, ports, shared)
        } else {
            with_vectors(
                #[inline(always)]
                || self.time_singly(start, is_first, ports, shared),
            )
        };
        self.plan.timed += length;
        &code.ops[start + length - 1]
    }

    /// Returns how many steps the piece has.
    #[inline(always)]
    fn time_singly(
        &mut self,
        start: usize,
        is_first: bool,
        ports: &mut Ports,
        shared: &mut Shared,
    ) -> usize {
        let mut step = 0;
        loop {
            let op = &shared.model.code.ops[start + step];
            self.time(op, start + step, ports, shared);
            if is_first {
                (self.plan.planned, self.plan.cycles[step]) = (step + 1, self.frontier);
            }
            step += 1;
            if op.ends_piece {
                return step;
            }
        }
    }

    /// The same where the scheduler is booked for all of them at once.
    #[inline(always)]
    fn time_bundle(
        &mut self,
        start: usize,
        is_first: bool,
        ports: &mut Ports,
        shared: &mut Shared,
    ) -> usize {
        let ops = &shared.model.code.ops[start..];
        let Bundle { steps, work } = ops[0].bundle;
        let (steps, work_cycles) = (usize::from(steps), work.whole_cycles());
        let end = ports.bundles.book(self.floor, work) + 1;
        let begin = self.floor.max(end - u64::from(work_cycles.max(1)));
        let (mut floor, mut frontier) = (begin, self.frontier);
        let mut profile = shared.profile.as_deref_mut().map(|profile| &mut profile[start..]);
        for (step, op) in ops[..steps].iter().enumerate() {
            let operands = self.operands(op);
            let cycle = operands.cycle().max(floor);
            self.write(op, Bound::new(cycle + u64::from(op.cost.latency), op.stall));
            if let Some(profile) = &mut profile {
                note_issue(&mut profile[step], frontier, cycle, operands);
            }
            (floor, frontier) = (floor + u64::from(op.cost.slots), frontier.max(cycle));
        }
        (self.floor, self.frontier) = (begin + u64::from(work_cycles), frontier);
        self.piece_start = begin;

        let op = &ops[steps];
        let (operands, allowed) = self.constraints(op);
        let cycle = operands.cycle().max(allowed).max(self.floor - 1);
        if let Some(profile) = &mut profile {
            note_issue(&mut profile[steps], frontier, cycle, operands);
        }
        (self.frontier, self.plan.last_issue) = (frontier.max(cycle), cycle);
        self.write(op, Bound::new(cycle + u64::from(op.cost.latency), Stall::Arithmetic));
        self.stretch(work_cycles);
        if is_first {
            (self.plan.planned, self.plan.cycles[0]) = (1, self.frontier);
        }
        steps + 1
    }

    /// The profile charges it to the instruction `at`.
    #[inline(always)]
    fn time(&mut self, op: &Op, at: usize, ports: &mut Ports, shared: &mut Shared) {
        let (operands, allowed) =
            if op.ends_piece { self.constraints(op) } else { (self.operands(op), 0) };
        let wanted = operands.cycle().max(allowed).max(self.floor);
        if op.cost.slots == 0 && !matches!(op.role, Role::Memory(_)) {
            self.plan.last_issue = wanted;
            return self.write(op, operands);
        }
        let before = self.frontier;
        let cycle = self.take_port(op.cost, wanted, ports);
        self.write(op, Bound::new(cycle + u64::from(op.cost.latency), Stall::Arithmetic));
        if let Some(profile) = &mut shared.profile {
            note_issue(&mut profile[at], before, cycle, operands);
            profile[at].stalls[Stall::Arithmetic as usize] += self.frontier - cycle.max(before);
        }
        if shared.model.code.is_in_order {
            self.floor = self.floor.max(self.frontier + 1);
        }
    }

    /// For the last instruction of a piece: when it has what it needs, and [`Self::allowed`].
    #[inline(always)]
    fn constraints(&self, op: &Op) -> (Bound, u64) {
        let mut operands = self.operands(op);
        if matches!(op.role, Role::Memory(memory) if memory.is_global_load()) {
            operands = operands.max(self.arrivals[self.next_arrival]);
        }
        (operands, self.allowed(op))
    }

    /// Returns when the instruction issues.
    #[inline(always)]
    fn take_port(&mut self, cost: Cost, wanted: u64, ports: &mut Ports) -> u64 {
        let cycle = ports.book(wanted, cost);
        let caught_up = self.floor.max(cycle.saturating_sub(OVERTAKING_CYCLES));
        self.floor = std::hint::select_unpredictable(wanted == self.floor, caught_up, self.floor);
        self.floor += u64::from(cost.slots);
        self.frontier = self.frontier.max(cycle + u64::from(cost.span));
        self.plan.last_issue = cycle;
        self.stretch(cost.slots.into());
        cycle
    }

    #[inline(always)]
    fn stretch(&mut self, slots: u32) {
        self.stretch_slots += slots;
        if self.stretch_slots >= STRETCH_SLOTS {
            self.floor = self.floor.max(self.stretch_start);
            (self.stretch_slots, self.stretch_start) = (0, self.frontier);
        }
    }

    #[inline(always)]
    fn operands(&self, op: &Op) -> Bound {
        let ready = |cell: u32| self.ready[cell as usize];
        let [a, b, c] = op.reads;
        let mut latest = ready(a).max(ready(b)).max(ready(c));
        if op.guard != ALWAYS_READY {
            latest = latest.max(ready(op.guard).delayed(op.guard_delay.into()));
        }
        match &op.rare {
            Some(rare) => rare.reads.iter().map(|&cell| ready(cell)).fold(latest, Bound::max),
            None => latest,
        }
    }

    #[inline(always)]
    fn write(&mut self, op: &Op, ready: Bound) {
        self.ready[op.write as usize] = ready;
        if let Some(rare) = &op.rare {
            rare.writes.iter().for_each(|&cell| self.ready[cell as usize] = ready);
        }
    }

    /// How far up the compiler could have moved an instruction.
    #[inline(always)]
    fn allowed(&self, op: &Op) -> u64 {
        match op.role {
            Role::Compute | Role::Exchange | Role::Match(_) | Role::Routine { .. } => 0,
            Role::Memory(MemoryOp { is_ordered: false, passes_stores: true, .. }) => 0,
            Role::Memory(memory) => {
                let side = usize::from(memory.is_shared);
                let passes_loads = memory.kind == AccessKind::Read && !memory.is_ordered;
                self.stores[side].max(if passes_loads { 0 } else { self.loads[side] })
            }
            _ => self.frontier + 1,
        }
    }

    /// Stops the warp until `bound`, on account of the last instruction that it ran.
    #[inline(always)]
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
    #[inline]
    pub fn release(&mut self, cycle: u64, shared: &mut Shared) {
        self.hold(Bound::new(cycle, Stall::Barrier), shared);
        let op = &shared.model.code.ops[self.plan.last()];
        self.write(op, Bound::new(cycle + u64::from(op.cost.latency), Stall::Barrier));
    }
}
