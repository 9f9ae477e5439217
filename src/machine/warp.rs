//! A warp's lanes as they part and meet again.
//!
//! Lanes with one program counter and one call stack form a strand. A divergent branch splits a
//! strand and records a join, where its parts wait for each other. On a lockstep machine that is a
//! reconvergence stack. From sm_70, lanes also leave a join when those they wait for are spinning,
//! or are themselves waiting.

use super::CallStack;
use super::event::Standing;
use super::memory::LocalMemory;
use super::spin::{Polls, Watch};
use super::undefined::Marks;
use crate::lanes::{LaneMask, Row};
use crate::program::{Instruction, Pc};

/// How the lanes of a warp run once they have parted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Divergence {
    /// From sm_70.
    Independent,
    /// Up to sm_6x.
    Lockstep,
    /// A hypothetical fault of a lockstep machine: the parts never meet again, and each stands for
    /// the whole warp at a barrier.
    Unreconverging,
    /// Every lane for itself, on any architecture.
    Emulated,
}

impl Divergence {
    #[inline]
    pub fn is_lockstep(self) -> bool {
        matches!(self, Self::Lockstep | Self::Unreconverging)
    }

    #[inline]
    pub(super) fn reconverges(self) -> bool {
        matches!(self, Self::Independent | Self::Lockstep)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Ready,
    /// At a join, waiting for the rest of its lanes.
    Joining,
    AtBarrier(u8),
    /// At a `.sync` instruction, waiting for the lanes of this mask.
    Meeting(LaneMask),
    /// At a cluster barrier or a `wgmma` wait, which it runs again when it is woken.
    Gated,
    Exited,
}

#[derive(Clone, Debug)]
pub struct Strand {
    /// The next instruction, or the one that it waits in.
    pub pc: Pc,
    pub lanes: LaneMask,
    pub stack: CallStack,
    pub state: State,
    pub(super) last_work: Option<Pc>,
    /// Whether it has waited at its [`crate::program::Action::Aligned`] already.
    pub(super) has_met: bool,
    pub(super) watch: Watch,
}

#[derive(Clone, Copy, Debug)]
struct Join {
    pc: Pc,
    depth: u32,
    lanes: LaneMask,
}

impl Join {
    #[inline]
    fn holds(&self, strand: &Strand) -> bool {
        self.pc == strand.pc
            && self.depth == strand.stack.depth()
            && self.lanes.overlaps(strand.lanes)
    }
}

#[derive(Clone, Debug)]
pub struct Warp {
    /// Within its block.
    pub index: u32,
    pub rows: Vec<Row>,
    pub local: LocalMemory,
    pub marks: Marks,
    pub(super) loans: super::asynchronous::Loans,
    /// The lanes that have not exited.
    pub live: LaneMask,
    /// The lanes that [`super::Holds`] keep from running.
    pub held: LaneMask,
    /// How many times all of them have passed `bar.warp.sync` together.
    pub phase: u32,
    /// If any strand can run, this is the one that runs next.
    pub(super) running: Strand,
    /// The last that is ready runs first.
    pub(super) parked: Vec<Strand>,
    /// Outermost first.
    joins: Vec<Join>,
    pub(super) polls: Polls,
}

impl Strand {
    fn new(lanes: LaneMask) -> Self {
        let (stack, watch) = Default::default();
        Self {
            pc: Pc(0),
            lanes,
            stack,
            state: State::Ready,
            last_work: None,
            has_met: false,
            watch,
        }
    }

    #[inline]
    pub fn standing(&self, warp: u32) -> Standing {
        Standing { warp, lanes: self.lanes, pc: self.pc, stack: self.stack.clone() }
    }

    fn can_absorb(&self, other: &Self) -> bool {
        self.pc == other.pc && self.state == other.state && self.stack.can_stand_for(&other.stack)
    }

    #[inline]
    fn absorb(&mut self, other: Self) {
        self.lanes |= other.lanes;
        self.watch.absorb(other.watch);
    }
}

impl Warp {
    pub(super) fn new(index: u32, lanes: LaneMask, rows: Vec<Row>) -> Self {
        let (local, marks, polls) = Default::default();
        let (parked, joins) = (Vec::new(), Vec::new());
        Self {
            index,
            rows,
            local,
            marks,
            loans: Default::default(),
            live: lanes,
            held: LaneMask::NONE,
            phase: 0,
            running: Strand::new(lanes),
            parked,
            joins,
            polls,
        }
    }

    /// Readies an exited warp for another block, with its registers left to the caller.
    pub(super) fn restart(&mut self, lanes: LaneMask) {
        self.phase = 0;
        self.held = LaneMask::NONE;
        self.local.clear();
        self.marks = Marks::default();
        self.loans.clear();
        self.joins.clear();
        (self.live, self.running, self.polls) = (lanes, Strand::new(lanes), Polls::default());
    }

    /// The strand whose instruction comes next, if the warp can run.
    #[inline]
    pub fn next(&self) -> Option<&Strand> {
        let is_free = !self.running.lanes.overlaps(self.held);
        (self.running.state == State::Ready && is_free).then_some(&self.running)
    }

    pub fn strands(&self) -> impl Iterator<Item = &Strand> {
        std::iter::once(&self.running).chain(&self.parked).filter(|s| s.state != State::Exited)
    }

    pub(super) fn strands_mut(&mut self) -> impl Iterator<Item = &mut Strand> {
        std::iter::once(&mut self.running).chain(&mut self.parked)
    }

    #[inline]
    pub(super) fn has_joins(&self) -> bool {
        !self.joins.is_empty()
    }

    /// Parks `lanes` of the running strand at `pc`, to meet the rest at `join` or on returning.
    pub(super) fn split(&mut self, lanes: LaneMask, pc: Pc, join: Option<Pc>) {
        self.expect_at(join);
        self.parked.push(Strand { pc, lanes, ..self.running.clone() });
        self.running.lanes -= lanes;
    }

    #[inline]
    fn expect_at(&mut self, join: Option<Pc>) {
        let depth = self.running.stack.depth();
        if let Some((call, ..)) = self.running.stack.top() {
            self.expect(call.next(), depth - 1);
        }
        if let Some(join) = join {
            self.expect(join, depth);
        }
    }

    /// For an `if` with no `else`, and for the way out of a loop: `lanes` wait at `join`, and the
    /// rest go on. Returns false, with the strand whole, unless that join is the innermost.
    #[inline]
    pub(super) fn send_to_join(&mut self, lanes: LaneMask, join: Pc) -> bool {
        self.expect_at(Some(join));
        let (depth, all) = (self.running.stack.depth(), self.running.lanes);
        let is_it =
            |last: &Join| last.pc == join && last.depth == depth && last.lanes.contains(all);
        if !self.joins.last().is_some_and(is_it) {
            return false;
        }
        self.running.lanes -= lanes;
        match self.waiter_at(join) {
            Some(at) => {
                let waiter = &mut self.parked[at];
                (waiter.lanes, waiter.last_work) = (waiter.lanes | lanes, self.running.last_work);
                waiter.watch.absorb(self.running.watch.clone());
            }
            None => {
                let waiter =
                    Strand { pc: join, lanes, state: State::Joining, ..self.running.clone() };
                self.parked.insert(0, waiter);
            }
        }
        true
    }

    /// The parked strand that waits at `join` for lanes with the running strand's calls.
    #[inline]
    fn waiter_at(&self, join: Pc) -> Option<usize> {
        self.parked.iter().position(|other| {
            other.pc == join
                && other.state == State::Joining
                && self.running.stack.can_stand_for(&other.stack)
        })
    }

    /// The usual end of a divergence: the running strand brings the innermost join's last lanes.
    #[inline]
    fn rejoin(&mut self) -> bool {
        let Some(join) = self.joins.last().filter(|join| join.holds(&self.running)) else {
            return false;
        };
        let missing = join.lanes - self.running.lanes;
        let waiter = self.waiter_at(join.pc).filter(|&at| self.parked[at].lanes.contains(missing));
        if let Some(at) = waiter {
            self.running.absorb(self.parked.remove(at));
            self.joins.pop();
        }
        waiter.is_some()
    }

    pub(super) fn forget_joins(&mut self) {
        self.joins.clear();
    }

    /// Makes those of `lanes` that are in one strand run next, without the rest of it.
    pub(super) fn isolate(&mut self, lanes: LaneMask) -> LaneMask {
        let is_chosen = |strand: &Strand| {
            matches!(strand.state, State::Ready | State::Joining) && strand.lanes.overlaps(lanes)
        };
        if !is_chosen(&self.running) && !self.switch_to(is_chosen) {
            return LaneMask::NONE;
        }
        let others = self.running.lanes - lanes;
        if !others.is_empty() && !self.running.has_met {
            self.split(others, self.running.pc, None);
        }
        // A strand that is ready at a join has yet to be told to wait there.
        let running = &mut self.running;
        self.joins
            .iter_mut()
            .filter(|join| join.holds(running))
            .for_each(|join| join.lanes -= running.lanes);
        running.state = State::Ready;
        running.lanes
    }

    #[inline]
    fn expect(&mut self, pc: Pc, depth: u32) {
        let lanes = self.running.lanes;
        let is_same =
            |join: &&mut Join| join.pc == pc && join.depth == depth && join.lanes.overlaps(lanes);
        match self.joins.iter_mut().rfind(is_same) {
            Some(join) => join.lanes |= lanes,
            None => self.joins.push(Join { pc, depth, lanes }),
        }
    }

    /// No join inside a function waits for lanes that have returned from it.
    pub(super) fn note_return(&mut self) {
        let (lanes, depth) = (self.running.lanes, self.running.stack.depth());
        self.joins
            .iter_mut()
            .filter(|join| join.depth > depth)
            .for_each(|join| join.lanes -= lanes);
    }

    pub(super) fn exit(&mut self) {
        let lanes = self.running.lanes;
        self.live -= lanes;
        self.joins.iter_mut().for_each(|join| join.lanes -= lanes);
        self.running.state = State::Exited;
    }

    /// Makes `running` the strand that goes next, if any can.
    #[inline]
    pub(super) fn settle(&mut self, code: &[Instruction], lockstep: bool) {
        if !(self.parked.is_empty() && self.joins.is_empty()) {
            self.settle_strands(code, lockstep);
        }
    }

    fn settle_strands(&mut self, code: &[Instruction], lockstep: bool) {
        loop {
            if self.running.state == State::Ready {
                let is_at_join = code[self.running.pc.index()].is_join;
                if is_at_join && self.rejoin() {
                    continue;
                }
                if !(is_at_join && self.wait_at_join()) {
                    return;
                }
            } else if lockstep && matches!(self.running.state, State::AtBarrier(_)) {
                return;
            }
            if !(self.complete_join()
                || self.resume()
                || self.abandon_join(LaneMask::ALL) && self.resume())
            {
                return;
            }
        }
    }

    fn wait_at_join(&mut self) -> bool {
        let Some(at) = self.joins.iter().rposition(|join| join.holds(&self.running)) else {
            return false;
        };
        let lanes = self.running.lanes;
        self.joins[at].lanes |= lanes;
        self.joins[at + 1..].iter_mut().for_each(|passed| passed.lanes -= lanes);
        self.running.state = State::Joining;
        self.merge_into_running();
        true
    }

    fn waiting_at(&self, join: &Join) -> LaneMask {
        let waiting =
            self.strands().filter(|strand| strand.state == State::Joining && join.holds(strand));
        waiting.fold(LaneMask::NONE, |lanes, strand| lanes | strand.lanes)
    }

    /// Lets go of the lanes at a join that all have reached, and runs them next.
    fn complete_join(&mut self) -> bool {
        self.joins.retain(|join| !join.lanes.is_empty());
        let Some(at) =
            self.joins.iter().rposition(|join| self.waiting_at(join).contains(join.lanes))
        else {
            return false;
        };
        let join = self.joins.remove(at);
        self.wake(|strand| strand.state == State::Joining && join.holds(strand));
        self.running.state == State::Ready
            || self.switch_to(|s| s.state == State::Ready && join.holds(s))
    }

    /// Lets the lanes that wait for any of `absent`, at the innermost such join, go on without them.
    fn abandon_join(&mut self, absent: LaneMask) -> bool {
        let is_awaited =
            |join: &Join| join.lanes.overlaps(absent) && !self.waiting_at(join).is_empty();
        let Some(at) = self.joins.iter().rposition(is_awaited) else { return false };
        let (join, waiting) = (self.joins[at], self.waiting_at(&self.joins[at]));
        self.joins[at].lanes -= waiting;
        self.wake(|strand| strand.state == State::Joining && join.holds(strand));
        true
    }

    fn wake(&mut self, is_chosen: impl Fn(&Strand) -> bool) {
        self.strands_mut().filter(|strand| is_chosen(strand)).for_each(|s| s.state = State::Ready);
    }

    fn resume(&mut self) -> bool {
        self.running.state == State::Ready || self.switch_to(|strand| strand.state == State::Ready)
    }

    /// Runs the last parked strand that `is_chosen` accepts, and parks the running one.
    pub(super) fn switch_to(&mut self, is_chosen: impl Fn(&Strand) -> bool) -> bool {
        let Some(at) = self.parked.iter().rposition(is_chosen) else { return false };
        let previous = std::mem::replace(&mut self.running, self.parked.remove(at));
        if previous.state != State::Exited {
            self.parked.insert(0, previous);
        }
        true
    }

    /// Gives the rest of the warp a turn, including lanes that were waiting for the running strand.
    pub(super) fn yield_to_others(&mut self) {
        self.abandon_join(self.running.lanes);
        self.switch_to(|strand| strand.state == State::Ready);
    }

    fn merge_into_running(&mut self) {
        while let Some(at) = self.parked.iter().position(|other| self.running.can_absorb(other)) {
            self.running.absorb(self.parked.remove(at));
        }
    }

    #[inline]
    pub(super) fn pass_barrier(&mut self, id: u8) {
        let pass = |strand: &mut Strand| {
            if strand.state == State::AtBarrier(id) {
                (strand.state, strand.pc) = (State::Ready, strand.pc.next());
            }
        };
        if !self.parked.is_empty() {
            self.merge_waiting();
            self.parked.iter_mut().for_each(pass);
        }
        pass(&mut self.running);
    }

    /// Merges the strands that waited together at one instruction.
    pub(super) fn merge_waiting(&mut self) {
        if self.parked.is_empty() {
            return;
        }
        if self.running.state != State::Exited {
            self.merge_into_running();
        }
        for later in (1..self.parked.len()).rev() {
            let (earlier, rest) = self.parked.split_at(later);
            if let Some(at) = earlier.iter().position(|strand| strand.can_absorb(&rest[0])) {
                let absorbed = self.parked.remove(later);
                self.parked[at].absorb(absorbed);
            }
        }
    }
}
