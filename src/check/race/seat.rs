//! What the detector keeps for a block while it runs.

use smallvec::SmallVec;

use super::journal::Journal;
use super::order::{BlockOrder, Location};
use super::shadow::Shadow;
use super::site::{Reach, SiteId, Sites};
use super::stamp::Stamp;
use crate::geometry::BlockId;
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::program::AccessKind;

/// A strong access that may have been meant to hand data over.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub stamp: Stamp,
    pub location: Location,
    /// Whether it may be the end of a release pattern.
    pub is_released: bool,
}

#[derive(Clone, Debug)]
pub struct Seat {
    pub order: BlockOrder,
    pub shared: Shadow,
    pub journal: Journal,
    /// Whether shared accesses go to the journal, and not to the shadow.
    pub is_journaling: bool,
    /// Whether they cannot race before the next barrier, and so go to neither.
    pub is_quiet: bool,
    /// The block's last strong read and last strong write.
    pub last_poll: Option<Signal>,
    pub last_signal: Option<Signal>,
    pub fence_patterns: Vec<FencePattern>,
    /// Whether only the block's own threads reach its shared memory, so that a barrier of the whole
    /// block orders all that has happened there.
    is_closed: bool,
}

impl Seat {
    /// `journal` is an earlier block's, for its buffers.
    pub fn new(
        block: BlockId,
        launch: &Launch,
        mut journal: Journal,
        is_asynchronous: bool,
        narrowest: Reach,
    ) -> Self {
        journal.clear();
        let is_closed = launch.cluster.volume() == 1 && !is_asynchronous;
        Self {
            order: BlockOrder::new(block, launch.warps_per_block(), narrowest),
            shared: Shadow::default(),
            journal,
            is_journaling: is_closed,
            is_quiet: false,
            last_poll: None,
            last_signal: None,
            fence_patterns: Vec::new(),
            is_closed,
        }
    }

    pub fn block_barrier(&mut self, is_quiet: bool) {
        self.order.block_barrier();
        if self.is_closed {
            self.shared.clear();
            self.journal.clear();
            (self.is_journaling, self.is_quiet) = (true, is_quiet);
        }
    }

    pub fn fence_pattern(&mut self, warp: u32) -> &mut FencePattern {
        self.fence_patterns.resize_with(self.order.warps.len(), FencePattern::default);
        &mut self.fence_patterns[warp as usize]
    }
}

/// Finds a warp's volatile flags by their fences: a store just after one, or a load just before.
#[derive(Clone, Debug, Default)]
pub struct FencePattern {
    /// The lanes that have made only volatile stores since a fence.
    after_fence: LaneMask,
    /// The volatile loads since each lane's last access of another kind.
    loads: SmallVec<[(SiteId, LaneMask); 2]>,
}

impl FencePattern {
    pub fn access(&mut self, id: SiteId, lanes: LaneMask, sites: &mut Sites) {
        let volatile_kind = sites[id].is_volatile().then_some(sites[id].manner.kind);
        if volatile_kind != Some(AccessKind::Write) {
            self.after_fence -= lanes;
        } else if self.after_fence.overlaps(lanes) {
            sites.mark_as_flag(id);
        }
        if volatile_kind != Some(AccessKind::Read) {
            self.forget_loads(lanes);
        } else if let Some((_, earlier)) = self.loads.iter_mut().find(|(load, _)| *load == id) {
            *earlier |= lanes;
        } else {
            self.loads.push((id, lanes));
        }
    }

    pub fn fence(&mut self, lanes: LaneMask, sites: &mut Sites) {
        self.after_fence |= lanes;
        for (load, _) in self.loads.iter().filter(|(_, loaded)| loaded.overlaps(lanes)) {
            sites.mark_as_flag(*load);
        }
        self.forget_loads(lanes);
    }

    fn forget_loads(&mut self, lanes: LaneMask) {
        self.loads.retain(|(_, loaded)| {
            *loaded -= lanes;
            !loaded.is_empty()
        });
    }
}
