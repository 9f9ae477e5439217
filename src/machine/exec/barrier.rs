//! Arriving at a block barrier. The block releases it once the turn is over.

use super::{Executor, Next};
use crate::error::Result;
use crate::lanes::LaneMask;
use crate::machine::State;
use crate::machine::barrier::BARRIER_COUNT;
use crate::machine::event::{Arrival, Standing};
use crate::program::Barrier;

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn barrier(&mut self, barrier: &Barrier, active: LaneMask) -> Result<Next> {
        match self.wait_as_one(barrier, active) {
            Some(()) => Ok(Next::EndTurn),
            None => self.arrive_in_general(barrier, active),
        }
    }

    /// What [`Self::arrive_in_general`] does for a `__syncthreads` that the whole warp comes to together.
    #[inline(never)]
    fn wait_as_one(&mut self, barrier: &Barrier, active: LaneMask) -> Option<()> {
        let ids = self.constants.get(barrier.id.index()).filter(|_| barrier.id.is_constant())?;
        let (id, state) = (ids[0] as u8, self.block.barriers.get_mut(ids[0] as usize)?);
        let is_plain =
            barrier.waits && barrier.thread_count.is_none() && barrier.reduction.is_none();
        if !(is_plain && ids[0] == ids[31] && active == self.warp.live && state.partial.is_empty())
        {
            return None;
        }
        state.arrive(true, || Arrival {
            at: self.warp.running.standing(self.warp.index),
            barrier: id,
            thread_count: None,
            waits: true,
            aligned: barrier.aligned,
            absent: Vec::new(),
        });
        if let Some(arrival) = self.block.barriers[usize::from(id)].latest(true) {
            self.tell(active, |observer, by| observer.barrier_arrived(by, arrival));
        }
        self.note_activity();
        self.block.stirred |= 1 << id;
        self.warp.running.state = State::AtBarrier(id);
        Some(())
    }

    #[inline(never)]
    fn arrive_in_general(&mut self, barrier: &Barrier, active: LaneMask) -> Result<Next> {
        let id = self.row(barrier.id)[active.first()];
        let thread_count = barrier.thread_count.map(|count| self.row(count)[active.first()]);
        if id as usize >= BARRIER_COUNT {
            return Err(self.error(format!("there is no barrier {id}; a block has 0 to 15")));
        }
        if let Some(count) = thread_count.filter(|count| !count.is_multiple_of(32)) {
            return Err(
                self.error(format!("the thread count is {count}, and must be a multiple of 32"))
            );
        }
        let ids = self.row(barrier.id);
        let is_literal = barrier.id.is_constant() && ids[0] == ids[31];
        let lanes = if is_literal { active } else { active & ids.lanes_where(|other| other == id) };
        if lanes != self.warp.running.lanes {
            self.narrow(active, lanes);
        }
        if self.block.barriers.len() <= id as usize {
            self.block.barriers.resize_with(id as usize + 1, Default::default);
        }
        let votes = barrier.reduction.map(|reduction| self.holds(reduction.input) & lanes);
        let needed = if self.lockstep { lanes } else { self.warp.live };
        let absent = self.lockstep.then(|| self.busy_elsewhere(!lanes));
        let state = &mut self.block.barriers[id as usize];
        let is_whole = state.arrive(lanes.contains(needed), || Arrival {
            at: self.warp.running.standing(self.warp.index),
            barrier: id as u8,
            // A count of zero means the whole block.
            thread_count: thread_count.filter(|&count| count > 0),
            waits: barrier.waits,
            aligned: barrier.aligned,
            absent: absent.unwrap_or_default(),
        });
        if let Some(votes) = votes {
            state.voters += lanes.count();
            state.votes += votes.count();
        }
        if let Some(arrival) = self.block.barriers[id as usize].latest(is_whole) {
            self.tell(lanes, |observer, by| observer.barrier_arrived(by, arrival));
        }
        if !is_whole {
            self.block.barriers[id as usize].count_if_whole(self.warp.index, needed);
        }
        self.note_activity();
        self.block.stirred |= 1 << id;
        if barrier.waits {
            self.warp.running.state = State::AtBarrier(id as u8);
        } else {
            self.warp.running.pc = self.warp.running.pc.next();
        }
        Ok(Next::EndTurn)
    }

    /// Where those of `lanes` are that have more to do than to exit.
    pub(super) fn busy_elsewhere(&self, lanes: LaneMask) -> Vec<Standing> {
        (self.warp.strands())
            .filter(|strand| strand.lanes.overlaps(lanes))
            .filter(|strand| !self.launch.kernel.only_exits(strand.pc, strand.stack.calls()))
            .map(|strand| Standing {
                lanes: strand.lanes & lanes,
                ..strand.standing(self.warp.index)
            })
            .collect()
    }

    /// Lanes have exited, and no barrier waits for them any longer.
    pub(super) fn recount_barriers(&mut self) {
        for (id, barrier) in
            self.block.barriers.iter_mut().enumerate().filter(|(_, b)| !b.is_idle())
        {
            barrier.count_if_whole(self.warp.index, self.warp.live);
            self.block.stirred |= 1 << id;
        }
    }
}
