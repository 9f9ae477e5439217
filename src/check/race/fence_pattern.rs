//! Finds a warp's volatile flags by their fences: a store just after one, or a load just before.

use smallvec::SmallVec;

use super::site::{SiteId, Sites};
use crate::lanes::LaneMask;
use crate::program::AccessKind;

#[derive(Clone, Debug, Default)]
pub struct FencePattern {
    /// The lanes that have made only volatile stores since a fence.
    after_fence: LaneMask,
    /// The volatile loads since each lane's last access of another kind.
    loads: SmallVec<[(SiteId, LaneMask); 2]>,
}

impl FencePattern {
    #[inline(never)]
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
