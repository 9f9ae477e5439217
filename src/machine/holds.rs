//! Threads that a debugger keeps from running. To a schedule they look like threads that wait.

use super::{Block, Divergence};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;

/// A block, one of its warps, or some lanes of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Threads {
    pub block: BlockId,
    pub warp: Option<u32>,
    pub lanes: LaneMask,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Holds {
    pub frozen: Vec<Threads>,
    /// Holds everything else.
    pub only: Option<Threads>,
}

impl Threads {
    pub fn block(block: BlockId) -> Self {
        Self { block, warp: None, lanes: LaneMask::ALL }
    }

    pub fn warp_of(thread: ThreadId) -> Self {
        Self { warp: Some(thread.warp()), ..Self::block(thread.block) }
    }

    pub fn one(thread: ThreadId) -> Self {
        Self { lanes: LaneMask::only(thread.lane()), ..Self::warp_of(thread) }
    }

    fn lanes_in(self, block: BlockId, warp: u32) -> LaneMask {
        let is_named = self.block == block && self.warp.is_none_or(|own| own == warp);
        if is_named { self.lanes } else { LaneMask::NONE }
    }
}

impl Holds {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.frozen.is_empty() && self.only.is_none()
    }

    pub fn held(&self, block: BlockId, warp: u32) -> LaneMask {
        let outside = self.only.map_or(LaneMask::NONE, |only| !only.lanes_in(block, warp));
        self.frozen.iter().fold(outside, |held, frozen| held | frozen.lanes_in(block, warp))
    }

    /// Marks a block's held lanes, and brings forward any other lanes that can run without them.
    #[cold]
    pub(super) fn apply(&self, block: &mut Block, divergence: Divergence) {
        for warp in &mut block.warps {
            warp.held = self.held(block.common.resident.id, warp.index);
            if warp.held.overlaps(warp.live) && warp.next().is_none() && !divergence.is_lockstep() {
                warp.isolate(warp.live - warp.held);
            }
        }
    }
}
