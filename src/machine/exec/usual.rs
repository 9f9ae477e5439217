//! The usual access, in which every lane is valid and in one object.

use super::Executor;
use super::address::{Target, has_high_word};
use crate::lanes::{LaneMask, Row, Slot, Vectors};
use crate::machine::Purpose;
use crate::machine::event::{Pattern, Region, Resident};
use crate::machine::habit::{Fit, Habit, Home, Reach};
use crate::program::{AccessKind, Address, Origin};

impl Target {
    /// Of an access by `block` that fits the habit.
    #[inline(always)]
    pub fn of(
        habit: &Habit,
        block: Resident,
        (addresses, lanes, size): (&Row, LaneMask, u32),
        keeps_distances: bool,
    ) -> Self {
        let offsets = habit.reach.offsets(addresses);
        let (pattern, shape) = match keeps_distances && lanes == habit.shape.lanes {
            true => (habit.shape.pattern, habit.shape.serial),
            false => (Pattern::of(&offsets, lanes, size), 0),
        };
        let region = match habit.reach.home {
            Home::Allocation(id) => Region::Allocation(id),
            Home::Shared => Region::Shared(block),
            Home::Local => Region::Local,
        };
        Self { region, space: habit.reach.space, lanes, pattern, offsets, shape }
    }
}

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
        let (pc, vectors) = (self.warp.running.pc, Vectors::detect());
        let (habit, mut fit) = (self.grid.habits.at_mut(pc), None);
        if habit.is_of(pc) {
            let base = habit.reach.base(address.base.slot, &self.warp.rows, self.constants);
            fit = habit.fit(vectors, base, active, size);
        }
        if fit.is_none() {
            vectors.call(
                #[inline(always)]
                |vectors| self.learn(vectors, address, size, kind, active),
            )?;
        }
        Some(self.habitual_target(
            address.base.slot,
            size,
            active,
            !matches!(fit, Some(Fit::Object)),
        ))
    }

    /// Of an access that fits its habit.
    #[inline(always)]
    pub(super) fn habitual_target(
        &self,
        base: Slot,
        size: u32,
        lanes: LaneMask,
        keeps_distances: bool,
    ) -> Target {
        let habit = self.grid.habits.at(self.warp.running.pc);
        Target::of(habit, self.block.resident, (self.row(base), lanes, size), keeps_distances)
    }

    /// Makes this access the instruction's habit, unless it is unusual.
    #[inline(always)]
    fn learn(
        &mut self,
        vectors: Vectors,
        address: &Address,
        size: u32,
        kind: AccessKind,
        lanes: LaneMask,
    ) -> Option<()> {
        let slot = address.base.slot;
        let first = self.row(slot)[lanes.first()];
        let high_word = has_high_word(address).then(|| self.row(slot.word(1))[lanes.first()]);
        let whole = (u64::from(high_word.unwrap_or(0)) << 32 | u64::from(first))
            .wrapping_add_signed(address.offset);
        let bounds = self.own_bounds(whole, address.space, address.origin, lanes.first()).ok()?;
        // How far the address could move down and up, within the object and within 32 bits.
        let within = u32::try_from(whole.wrapping_sub(bounds.start)).ok()?;
        let below = within.min(first) & !(size - 1);
        let above = bounds.size.checked_sub(within)?.checked_sub(size)?.min(!first);
        let (home, lasts, is_written) = match bounds.region {
            Region::Allocation(id) => (
                Home::Allocation(id),
                self.device.memory[id].description.purpose != Purpose::Heap,
                self.launch.may_write(id),
            ),
            Region::Shared(_) => {
                (Home::Shared, !matches!(address.origin, Origin::Argument(_)), true)
            }
            Region::Local => (Home::Local, false, true),
        };
        let reach = Reach {
            home,
            space: bounds.space,
            is_written,
            high_word,
            floor: first - below,
            room: below + above,
            shift: (bounds.offset + within).wrapping_sub(first),
        };
        let base = reach.base(slot, &self.warp.rows, self.constants);
        let is_usual = whole & u64::from(size - 1) == 0
            && bounds.permits(kind)
            && bounds.lanes.contains(lanes)
            && reach.holds(vectors, base, lanes, size);
        let pc = self.warp.running.pc;
        if !is_usual {
            return None;
        }
        self.grid.habits.learn(pc, (reach, lasts), (base.low, lanes, size));
        Some(())
    }
}
