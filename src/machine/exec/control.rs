//! Branches, exits and sleeps.

use super::{CYCLES_PER_NANOSECOND, Executor, Next};
use crate::error::Result;
use crate::lanes::{LaneMask, Slot};
use crate::machine::event::Fault;
use crate::machine::spin::Now;
use crate::program::{BranchTable, Pc};

/// The manual's bound on one `nanosleep`.
const MAX_SLEEP_NANOSECONDS: u32 = 1_000_000;

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn branch(&mut self, target: Pc, join: Option<Pc>, taken: LaneMask) -> Next {
        if taken == self.warp.running.lanes {
            self.jump(target)
        } else {
            self.diverge(target, join, taken)
        }
    }

    #[inline(never)]
    fn diverge(&mut self, target: Pc, join: Option<Pc>, taken: LaneMask) -> Next {
        let (next, staying) = (self.warp.running.pc.next(), self.warp.running.lanes - taken);
        // Lanes that only exit or wait at the join go first, to be out of the others' way.
        let is_done = Some(target) == join || self.code[target.index()].is_finishing;
        let ((lanes, pc), (others, elsewhere)) = match is_done {
            true => ((taken, target), (staying, next)),
            false => ((staying, next), (taken, target)),
        };
        let is_forward_to_join = Some(pc) == join && pc >= next && pc != elsewhere;
        if is_forward_to_join
            && self.grid.divergence.reconverges()
            && self.warp.send_to_join(lanes, pc)
        {
            self.warp.running.pc = elsewhere;
            return Next::Moved;
        }
        self.split(others, elsewhere, join);
        if is_done { self.jump(target) } else { Next::Following }
    }

    #[inline(always)]
    fn jump(&mut self, target: Pc) -> Next {
        let branch = std::mem::replace(&mut self.warp.running.pc, target);
        let now = Now { step: self.log.steps, changes: self.grid.changes };
        if target <= branch && self.warp.went_round(&self.launch.kernel, branch, now) {
            return self.yield_turn();
        }
        Next::Moved
    }

    pub(super) fn yield_turn(&mut self) -> Next {
        if !self.lockstep {
            self.warp.yield_to_others();
        }
        self.turn.yielded = true;
        Next::EndTurn
    }

    pub(super) fn branch_table(&mut self, table: &BranchTable, active: LaneMask) -> Result<Next> {
        let indices = *self.row(table.index);
        if let Some(lane) =
            active.iter().find(|&lane| indices[lane] as usize >= table.targets.len())
        {
            let (index, count) = (indices[lane], table.targets.len());
            return Err(self.error(format!("the index is {index}, and there are {count} targets")));
        }
        self.leave_behind(active, table.join);
        let target = |lane: usize| table.targets[indices[lane] as usize];
        loop {
            let lanes = self.warp.running.lanes;
            let last = lanes.filter(|lane| target(lane) == target(lanes.last()));
            if last == lanes {
                return Ok(self.jump(target(lanes.first())));
            }
            self.split(last, target(lanes.last()), table.join);
        }
    }

    fn split(&mut self, lanes: LaneMask, pc: Pc, join: Option<Pc>) {
        self.warp.split(lanes, pc, join);
        if !self.grid.divergence.reconverges() {
            self.warp.forget_joins();
        }
    }

    /// Sends the lanes that failed the guard on to the next instruction.
    #[inline]
    pub(super) fn leave_behind(&mut self, active: LaneMask, join: Option<Pc>) {
        let skipping = self.warp.running.lanes - active;
        if !skipping.is_empty() {
            self.split(skipping, self.warp.running.pc.next(), join);
        }
    }

    /// Narrows the running strand to `chosen`. The other active lanes run the instruction again
    /// later, and all meet after it.
    #[inline]
    pub(super) fn narrow(&mut self, active: LaneMask, chosen: LaneMask) {
        let pc = self.warp.running.pc;
        self.leave_behind(active, Some(pc.next()));
        if chosen != active {
            self.split(active - chosen, pc, Some(pc.next()));
        }
    }

    pub(super) fn exit(&mut self, active: LaneMask) -> Next {
        self.leave_behind(active, None);
        self.tell(active, |observer, by| observer.exited(by, self.warp.running.last_work));
        self.note_activity();
        self.warp.exit();
        self.block.live_warps -= u32::from(self.warp.live.is_empty());
        self.recount_barriers();
        if self.grid.clusters.is_used {
            self.leave_gates();
        }
        if !self.warp.parked.is_empty() {
            self.complete_meetings();
        }
        Next::EndTurn
    }

    pub(super) fn trap(&mut self, active: LaneMask, fault: &Fault) -> Next {
        self.fault(active, fault);
        self.grid.trapped = true;
        self.exit(active)
    }

    /// What a strand that is not stuck does may free one that is.
    #[inline]
    pub(super) fn note_activity(&mut self) {
        if self.warp.running.watch.stuck_since(self.grid.changes).is_none() {
            self.grid.last_activity = self.log.steps;
        }
    }

    pub(super) fn sleep(&mut self, nanoseconds: Slot, active: LaneMask) -> Next {
        let asked = active.iter().map(|lane| self.row(nanoseconds)[lane]).max().unwrap_or(0);
        self.turn.slept = asked.min(MAX_SLEEP_NANOSECONDS);
        self.block.elapsed += u64::from(self.turn.slept) * CYCLES_PER_NANOSECOND;
        self.warp.running.pc = self.warp.running.pc.next();
        // In a loop, the strand then yields to the rest of its warp too.
        self.warp.running.watch.has_polled = true;
        self.turn.yielded = true;
        Next::EndTurn
    }
}
