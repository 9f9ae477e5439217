//! A bound on many footprints, so that work which keeps clear of them is not compared with each.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::{Footprint, Touch};
use crate::check::host::Act;
use crate::machine::AllocationId;

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// For each allocation, read or changed: the end of each stretch by its start. None meet.
    stretches: BTreeMap<(AllocationId, Act), BTreeMap<u32, u32>>,
    stored: BTreeSet<AllocationId>,
}

/// From the first byte of each area to its last.
fn hulls(footprint: &Footprint) -> impl Iterator<Item = (AllocationId, Touch, Range<u32>)> {
    footprint.areas.iter().filter_map(|(&(id, touch), area)| {
        Some((id, touch, area.stretches.first()?.start..area.stretches.last()?.end))
    })
}

impl Coverage {
    pub fn add(&mut self, footprint: &Footprint) {
        for (id, touch, Range { mut start, mut end }) in hulls(footprint) {
            let act = if touch.act() == Act::Read { Act::Read } else { Act::Write };
            let stretches = self.stretches.entry((id, act)).or_default();
            while let Some((&from, &to)) = stretches.range(..=end).next_back()
                && to >= start
            {
                stretches.remove(&from);
                (start, end) = (start.min(from), end.max(to));
            }
            stretches.insert(start, end);
            self.stored.extend((touch == Touch::Write).then_some(id));
        }
    }

    /// False only where the footprint shares no byte, other than by reading, with any that was added.
    pub fn may_meet(&self, footprint: &Footprint) -> bool {
        hulls(footprint).any(|(id, touch, bytes)| {
            let has = |act| {
                let stretches = self.stretches.get(&(id, act));
                let below =
                    stretches.and_then(|stretches| stretches.range(..bytes.end).next_back());
                below.is_some_and(|(_, &end)| end > bytes.start)
            };
            has(Act::Write) || touch.act() != Act::Read && has(Act::Read)
        })
    }

    /// The allocations that were written with no atomic.
    pub fn stored(&self) -> impl Iterator<Item = AllocationId> {
        self.stored.iter().copied()
    }
}
