//! What the rest of the grid can still learn about each block. Accesses that no thread will ever
//! be able to tell apart need only one of them kept, which bounds the history of a popular word.

use rustc_hash::FxHashMap;
use triomphe::Arc;

use super::order::BlockOrder;
use super::stamp::{Moment, Time};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row};

/// Who can come to know of an access.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Prospect {
    /// Nobody: its block ended without releasing it.
    Orphaned,
    /// All who hear from its block: a block barrier came between it and the first release.
    WithBlock(BlockId),
    /// Those who hear from its own thread, at least.
    WithThread,
}

#[derive(Clone, Debug, Default)]
struct Lifetime {
    ended: bool,
    has_released: bool,
    floor_at_first_release: Time,
    /// No release has passed on an access from this time on, unless it was its own thread's.
    released_for_all: Time,
    /// By warp, the time just after each lane's last release.
    released: Option<Arc<Vec<Row>>>,
}

impl Lifetime {
    #[inline]
    fn released_lanes(&self, moment: Moment) -> LaneMask {
        if moment.time < self.released_for_all {
            return moment.lanes;
        }
        let times = self.released.as_ref().and_then(|warps| warps.get(moment.warp as usize));
        times.map_or(LaneMask::NONE, |times| moment.lanes.filter(|lane| moment.time < times[lane]))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Lifetimes {
    /// Blocks that ended and never released are left out.
    blocks: FxHashMap<BlockId, Lifetime>,
    lowest: Option<BlockId>,
}

impl Lifetimes {
    pub fn start(&mut self, block: BlockId) {
        self.blocks.insert(block, Lifetime::default());
        self.lowest = Some(self.lowest.map_or(block, |lowest| lowest.min(block)));
    }

    /// The accesses of all blocks below this one are orphans.
    #[inline]
    pub fn orphans_below(&self) -> BlockId {
        self.lowest.unwrap_or(BlockId(0))
    }

    fn releasing(&mut self, order: &BlockOrder) -> &mut Lifetime {
        let lifetime = self.blocks.entry(order.id).or_default();
        if !std::mem::replace(&mut lifetime.has_released, true) {
            lifetime.floor_at_first_release = order.floor;
        }
        lifetime
    }

    /// One that may pass on the accesses of any of the block's threads.
    pub fn note_release(&mut self, order: &BlockOrder) {
        self.releasing(order).released_for_all = order.last_release;
    }

    pub fn note_release_by(&mut self, order: &BlockOrder, warp: u32, lanes: LaneMask) {
        if order.has_mingled {
            return self.note_release(order);
        }
        let lifetime = self.releasing(order);
        lifetime.released_for_all = lifetime.released_for_all.max(order.floor);
        let warps = Arc::make_mut(lifetime.released.get_or_insert_default());
        warps.resize(warps.len().max(warp as usize + 1), Row::ZERO);
        warps[warp as usize].assign(lanes, &Row::splat(order.last_release));
    }

    pub fn end(&mut self, block: BlockId) {
        if let Some(lifetime) = self.blocks.remove(&block).filter(|life| life.has_released) {
            self.blocks.insert(block, Lifetime { ended: true, ..lifetime });
        } else if self.lowest == Some(block) {
            self.lowest = self.blocks.keys().min().copied();
        }
    }

    pub fn forget_ended(&mut self, has_left_no_trace: impl Fn(BlockId) -> bool) {
        self.blocks.retain(|&block, lifetime| !(lifetime.ended && has_left_no_trace(block)));
        self.lowest = self.blocks.keys().min().copied();
    }

    pub fn is_running(&self, block: BlockId) -> bool {
        self.blocks.get(&block).is_some_and(|lifetime| !lifetime.ended)
    }

    /// The lanes of `moment` that some release so far may have passed on.
    pub fn released_lanes(&self, moment: Moment) -> LaneMask {
        self.blocks.get(&moment.block).map_or(LaneMask::NONE, |life| life.released_lanes(moment))
    }

    #[inline]
    pub fn prospect(&self, moment: Moment) -> Prospect {
        if moment.block < self.orphans_below() {
            return Prospect::Orphaned;
        }
        match self.blocks.get(&moment.block) {
            None => Prospect::Orphaned,
            Some(life) if life.ended && life.released_lanes(moment).is_empty() => {
                Prospect::Orphaned
            }
            Some(life) if moment.time < life.floor_at_first_release => {
                Prospect::WithBlock(moment.block)
            }
            Some(_) => Prospect::WithThread,
        }
    }
}
