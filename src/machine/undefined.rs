//! Which values hold nothing that the program put there, and where each came from.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::event::Region;
use super::{CallStack, Warp};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row, Slot};
use crate::program::{Function, Pc};
use crate::ptx::Space;

/// The instruction at which some lanes first got an undefined value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Undefined {
    pub cause: Cause,
    pub block: BlockId,
    pub warp: u32,
    pub lanes: LaneMask,
    /// For each lane, the offset or the other lane that it read.
    pub from: Row,
    pub pc: Pc,
    pub stack: CallStack,
    pub step: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Unwritten {
        region: Region,
        space: Space,
    },
    /// A shuffle read a lane that did not take part.
    InactiveLane,
    /// A register is updated, and nothing gives it a first value.
    Unset,
}

/// How an undefined value came to matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    Branch,
    Address,
    Printed,
    StoredGlobally,
}

#[derive(Clone, Debug)]
pub struct Trail {
    pub source: Arc<Undefined>,
    /// Whether it looked like a struct's padding when it was loaded, and has only been copied since.
    pub is_padding: bool,
    /// Whether the last thing done to it was an `and`, which is how writing a bit-field begins.
    pub is_masked: bool,
}

/// The undefined lanes of one row. Where they have several sources, the latest speaks for all.
#[derive(Clone, Debug)]
pub struct Mark {
    pub lanes: LaneMask,
    pub trail: Trail,
}

/// The trails of undefined values that were stored, by word.
pub type Trails = FxHashMap<u32, Trail>;

/// The marks on a warp's registers. Most warps never have one.
#[derive(Clone, Debug, Default)]
pub struct Marks {
    rows: Vec<Option<Mark>>,
    count: u32,
}

impl Mark {
    pub fn within(&self, lanes: LaneMask) -> Option<Self> {
        self.lanes
            .overlaps(lanes)
            .then(|| Self { lanes: self.lanes & lanes, trail: self.trail.clone() })
    }

    /// Undefined where either is.
    pub fn or(one: Option<Self>, other: Option<Self>) -> Option<Self> {
        match (one, other) {
            (Some(one), Some(other)) => Some(Self { lanes: one.lanes | other.lanes, ..one }),
            (one, other) => one.or(other),
        }
    }
}

impl Warp {
    /// As `lanes` enter the function, inside the calls of the running strand.
    #[cold]
    pub(super) fn mark_unset(&mut self, function: &Function, block: BlockId, lanes: LaneMask) {
        for unset in &function.unset {
            let (cause, warp, stack) = (Cause::Unset, self.index, self.running.stack.clone());
            let (from, pc) = (Row::ZERO, unset.update);
            let source = Undefined { cause, block, warp, lanes, from, pc, stack, step: 0 }.into();
            let mark = Mark { lanes, trail: Trail { source, is_padding: false, is_masked: false } };
            unset.rows.slots().for_each(|slot| self.marks.set(slot, lanes, Some(mark.clone())));
        }
    }
}

impl Marks {
    #[inline(always)]
    pub fn any(&self) -> bool {
        self.count > 0
    }

    #[inline]
    pub fn lanes(&self, slot: Slot) -> LaneMask {
        self.mark(slot).map_or(LaneMask::NONE, |mark| mark.lanes)
    }

    #[inline]
    fn mark(&self, slot: Slot) -> Option<&Mark> {
        self.rows.get(slot.index())?.as_ref().filter(|_| !slot.is_constant())
    }

    #[inline]
    pub fn get(&self, slot: Slot, lanes: LaneMask) -> Option<Mark> {
        self.mark(slot)?.within(lanes)
    }

    /// Undefined where any of the rows is.
    pub fn any_of(&self, slots: impl Iterator<Item = Slot>, lanes: LaneMask) -> Option<Mark> {
        slots.fold(None, |found, slot| Mark::or(found, self.get(slot, lanes)))
    }

    /// Undefined where all of the rows are.
    pub fn all_of(&self, mut slots: impl Iterator<Item = Slot>, lanes: LaneMask) -> Option<Mark> {
        let first = slots.next()?;
        self.get(first, slots.fold(lanes, |lanes, slot| lanes & self.lanes(slot)))
    }

    /// Notes that `lanes` of the row were written, with a value that is undefined where `mark` says.
    #[inline]
    pub fn set(&mut self, slot: Slot, lanes: LaneMask, mark: Option<Mark>) {
        if mark.is_none() && self.mark(slot).is_none() {
            return;
        }
        if self.rows.len() <= slot.index() {
            self.rows.resize(slot.index() + 1, None);
        }
        let row = &mut self.rows[slot.index()];
        self.count -= u32::from(row.is_some());
        *row = Mark::or(mark, row.take().and_then(|old| old.within(!lanes)));
        self.count += u32::from(row.is_some());
    }
}
