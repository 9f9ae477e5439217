//! The focused block's barriers, with who has come and who has not.

use super::{StrandView, ThreadState};
use crate::debug::Session;
use crate::lanes::LaneMask;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BarrierView {
    pub id: u8,
    /// In threads. A warp counts once all of it is here, and then as 32.
    pub arrived_count: u32,
    pub expected_count: u32,
    pub arrived: Vec<StrandView>,
    /// The threads that are still running, where they stand. With a thread count, not all are needed.
    pub missing: Vec<StrandView>,
}

impl Session {
    /// Those at which some thread has arrived.
    pub fn barriers(&self) -> Vec<BarrierView> {
        let Some(block) = self.block(self.focus.block) else { return Vec::new() };
        let strands = self.strands(self.focus.block);
        let busy = (0..).zip(&block.common.barriers).filter(|(_, barrier)| !barrier.is_idle());
        let views = busy.map(|(id, barrier)| {
            let arrivals = barrier.arrivals.iter().chain(&barrier.partial).map(|a| &a.at);
            let state = ThreadState::AtBarrier(id);
            let mut arrived: Vec<_> = arrivals
                .map(|at| StrandView { warp: at.warp, lanes: at.lanes, pc: at.pc, state })
                .collect();
            arrived.sort_by_key(|strand| (strand.warp, strand.lanes.first()));
            let absent = |strand: &StrandView| {
                let own = arrived.iter().filter(|other| other.warp == strand.warp);
                let lanes = own.fold(strand.lanes, |lanes, other| lanes - other.lanes);
                (lanes != LaneMask::NONE).then_some(StrandView { lanes, ..*strand })
            };
            BarrierView {
                id,
                arrived_count: 32 * barrier.warps,
                expected_count: 32 * barrier.expected_warps(block.common.live_warps),
                missing: strands.iter().filter_map(absent).collect(),
                arrived,
            }
        });
        views.collect()
    }

    /// How many times a barrier has released the whole of the focused block, while it is resident.
    pub fn phase(&self) -> Option<u32> {
        self.block(self.focus.block).map(|block| block.common.phase)
    }
}
