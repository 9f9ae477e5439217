//! Where each block, warp and thread stands.

use crate::debug::{Direction, Session};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::{State, Strand, Warp};
use crate::program::Pc;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockState {
    NotStarted,
    Resident,
    Exited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ThreadState {
    NotStarted,
    /// Among the lanes that its warp runs next.
    Running,
    /// Apart from those.
    Diverged,
    AtBarrier(u8),
    /// At a `.sync` instruction, waiting for other lanes.
    AtWarpSync,
    /// At a cluster barrier or a `wgmma` wait.
    Gated,
    Frozen,
    Exited,
}

/// Lanes of one warp that are at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct StrandView {
    pub warp: u32,
    pub lanes: LaneMask,
    pub pc: Pc,
    pub state: ThreadState,
}

impl Session {
    pub fn block_state(&self, block: BlockId) -> BlockState {
        let (launch, chronicle) = (self.launch_index(), &self.history.witness.chronicle);
        let has_run = |last| match chronicle.block(launch, block) {
            Some(_) => chronicle.nearest(launch, block, last, Direction::Backward).is_some(),
            // Blocks start in order.
            None => {
                let mut resident = self.run().grid().into_iter().flat_map(|grid| grid.blocks());
                chronicle.is_full() && resident.any(|other| other.common.resident.id > block)
            }
        };
        if self.block(block).is_some() {
            BlockState::Resident
        } else if self.run().grid().is_none()
            || self.step_number().checked_sub(1).is_some_and(has_run)
        {
            BlockState::Exited
        } else {
            BlockState::NotStarted
        }
    }

    pub fn thread_state(&self, thread: ThreadId) -> ThreadState {
        match (self.warp_of(thread).zip(self.strand_of(thread)), self.block_state(thread.block)) {
            (Some((warp, strand)), _) => state_of(warp, strand, LaneMask::only(thread.lane())),
            (None, BlockState::NotStarted) => ThreadState::NotStarted,
            (None, _) => ThreadState::Exited,
        }
    }

    /// For each thread of a block.
    pub fn thread_states(&self, block: BlockId) -> Vec<ThreadState> {
        let is_ahead = self.block_state(block) == BlockState::NotStarted;
        let absent = if is_ahead { ThreadState::NotStarted } else { ThreadState::Exited };
        let mut states = vec![absent; self.launch().threads_per_block() as usize];
        for strand in self.strands(block) {
            let first = 32 * strand.warp as usize;
            strand.lanes.iter().for_each(|lane| states[first + lane] = strand.state);
        }
        states
    }

    /// All that have not exited, by warp.
    pub fn strands(&self, block: BlockId) -> Vec<StrandView> {
        let warps = self.block(block).into_iter().flat_map(|block| &block.warps);
        let strands = warps.flat_map(|warp| {
            warp.strands().map(move |strand| StrandView {
                warp: warp.index,
                lanes: strand.lanes,
                pc: strand.pc,
                state: state_of(warp, strand, strand.lanes),
            })
        });
        strands.collect()
    }

    /// The instruction that the focused thread runs next, or waits in.
    pub fn pc(&self) -> Option<Pc> {
        self.strand_of(self.focus).map(|strand| strand.pc)
    }
}

fn state_of(warp: &Warp, strand: &Strand, lanes: LaneMask) -> ThreadState {
    match strand.state {
        _ if warp.held.overlaps(lanes) => ThreadState::Frozen,
        State::AtBarrier(id) => ThreadState::AtBarrier(id),
        State::Gated => ThreadState::Gated,
        State::Meeting(_) => ThreadState::AtWarpSync,
        State::Exited => ThreadState::Exited,
        State::Ready if warp.next().is_some_and(|next| next.lanes == strand.lanes) => {
            ThreadState::Running
        }
        _ => ThreadState::Diverged,
    }
}
