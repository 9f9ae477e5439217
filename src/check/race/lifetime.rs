//! What the rest of the grid can still learn about each block. Accesses that no thread will ever
//! be able to tell apart need only one of them kept, which bounds the history of a popular word.

use rustc_hash::FxHashMap;

use super::order::BlockOrder;
use super::stamp::{Moment, Time};
use crate::geometry::BlockId;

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

#[derive(Clone, Copy, Debug, Default)]
struct Lifetime {
    ended: bool,
    floor_at_first_release: Time,
    last_release: Time,
}

/// Blocks that ended and never released are left out.
#[derive(Clone, Debug, Default)]
pub struct Lifetimes(FxHashMap<BlockId, Lifetime>);

impl Lifetimes {
    pub fn start(&mut self, block: BlockId) {
        self.0.insert(block, Lifetime::default());
    }

    pub fn note_release(&mut self, order: &BlockOrder) {
        let lifetime = self.0.entry(order.id).or_default();
        if lifetime.last_release == 0 {
            lifetime.floor_at_first_release = order.floor;
        }
        lifetime.last_release = order.last_release;
    }

    pub fn end(&mut self, block: BlockId) {
        if let Some(lifetime) = self.0.remove(&block).filter(|life| life.last_release != 0) {
            self.0.insert(block, Lifetime { ended: true, ..lifetime });
        }
    }

    pub fn is_running(&self, block: BlockId) -> bool {
        self.0.get(&block).is_some_and(|lifetime| !lifetime.ended)
    }

    pub fn prospect(&self, moment: Moment) -> Prospect {
        match self.0.get(&moment.block) {
            None => Prospect::Orphaned,
            Some(life) if life.ended && moment.time >= life.last_release => Prospect::Orphaned,
            Some(life) if moment.time < life.floor_at_first_release => {
                Prospect::WithBlock(moment.block)
            }
            Some(_) => Prospect::WithThread,
        }
    }
}
