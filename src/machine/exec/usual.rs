//! The usual access, in which every lane is valid and in one object.

use super::Executor;
use super::address::{Target, has_high_word};
use crate::lanes::{LaneMask, Row, with_vectors};
use crate::machine::Purpose;
use crate::machine::event::{Pattern, Region};
use crate::machine::habit::{Habit, Home};
use crate::program::{AccessKind, Address, Origin};

impl Executor<'_> {
    /// `address`, `size` and `kind` must be the same whenever this instruction runs.
    #[inline(always)]
    pub(super) fn sole_target(
        &mut self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        active: LaneMask,
    ) -> Option<Target> {
        let (pc, slot) = (self.warp.running.pc, address.base.slot);
        let habit = self.grid.habits.at(pc);
        let is_habitual = habit.fits(pc, self.row(slot), active, size)
            && (!has_high_word(address) || self.row(slot.word(1)).all_are(habit.high_word, active));
        if !is_habitual {
            with_vectors(
                #[inline(always)]
                || self.learn(address, size, kind, active),
            )?;
        }
        let (habit, low) = (self.grid.habits.at(pc), self.row(slot));
        let region = match habit.home {
            Home::Allocation(id) => Region::Allocation(id),
            Home::Shared => Region::Shared(self.block.resident),
            Home::Local => Region::Local,
        };
        let offsets = Row::from_fn(|lane| low[lane].wrapping_add(habit.shift));
        Some(Target { region, space: habit.space, lanes: active, offsets, pattern: habit.pattern })
    }

    /// Makes this access the instruction's habit, unless it is unusual.
    #[inline(always)]
    fn learn(
        &mut self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        lanes: LaneMask,
    ) -> Option<()> {
        let (low, pc) = (self.row(address.base.slot), self.warp.running.pc);
        let high_word = match has_high_word(address) {
            true => self.row(address.base.slot.word(1)).uniform(lanes)?,
            false => 0,
        };
        let (first, pattern) = (low[lanes.first()], Pattern::of(low, lanes, size));
        let whole =
            (u64::from(high_word) << 32 | u64::from(first)).wrapping_add_signed(address.offset);
        let bounds = self.own_bounds(whole, address.space, address.origin, lanes.first()).ok()?;
        let (least, most) = match pattern {
            Pattern::Scattered => {
                let is_aligned =
                    Row::from_fn(|lane| (low[lane] ^ first) & (size - 1)).is_zero_in(lanes);
                is_aligned.then_some(low.extremes(lanes))?
            }
            _ => (first, low[lanes.last()]),
        };
        // How far all the addresses could move down and up, within the object and within 32 bits.
        let within = u32::try_from(whole.wrapping_sub(bounds.start)).ok()?;
        let below = within.checked_sub(first - least)?.min(least) & !(size - 1);
        let reach = most.checked_sub(first)?.checked_add(size)?;
        let above = bounds.size.checked_sub(within)?.checked_sub(reach)?.min(!most);
        if !(whole.is_multiple_of(size.into())
            && bounds.permits(kind)
            && bounds.lanes.contains(lanes))
        {
            return None;
        }
        let (home, lasts) = match bounds.region {
            Region::Allocation(id) => {
                (Home::Allocation(id), self.device.memory[id].description.purpose != Purpose::Heap)
            }
            Region::Shared(_) => (Home::Shared, !matches!(address.origin, Origin::Argument(_))),
            Region::Local => (Home::Local, false),
        };
        *self.grid.habits.at_mut(pc) = Habit {
            pc: lasts.then_some(pc),
            lanes,
            distances: Row::from_fn(|lane| low[lane].wrapping_sub(first)),
            pattern,
            home,
            space: bounds.space,
            high_word,
            lowest: first - below,
            room: below + above,
            shift: (bounds.offset + within).wrapping_sub(first),
        };
        Some(())
    }
}
