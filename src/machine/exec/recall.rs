//! Short cuts for weak loads and stores that have become routine. Each gives `None`, having
//! changed nothing, where the general code must run.

use super::Executor;
use super::address::Target;
use super::transfer::word_count;
use crate::lanes::{LaneMask, Slot, Vectors};
use crate::machine::event::Pattern;
use crate::machine::habit::{Fit, Habit, Home, Routine};
use crate::machine::memory::{Footprint, PAGE_BYTES, Way};
use crate::machine::push_in_place;
use crate::program::{AccessKind, Elements, Pc, Rows, Transfer};

/// Beyond this many bytes, asking for each lane whether it is initialised is quicker.
const LONGEST_RANGE: u32 = 256;

/// The row of each word, where no element has to be cut out of one or extended beyond one.
fn rows_of(data: &Elements) -> Option<[Slot; 4]> {
    let (bytes, registers) = (data.ty.bytes(), &data.registers[..]);
    let is_plain = data.bytes() <= 16
        && (bytes >= 4 || registers.len() == 1)
        && registers.iter().all(|register| register.wide == (bytes == 8));
    let mut slots = registers.iter().flat_map(|&register| Rows::of(register).slots());
    is_plain.then(|| std::array::from_fn(|_| slots.next().unwrap_or(registers[0].slot)))
}

impl Executor<'_> {
    /// For after an access that the running instruction's habit has served.
    #[inline(always)]
    pub(super) fn make_routine(&mut self, transfer: &Transfer) {
        let pc = self.warp.running.pc;
        let habit = self.grid.habits.at_mut(pc);
        if habit.is_of(pc)
            && habit.routine.pc != pc
            && transfer.semantics.is_weak()
            && let Some(rows) = rows_of(&transfer.data)
        {
            let (base, size) = (transfer.address.base.slot, transfer.data.bytes());
            habit.routine = Routine { pc, base, size, rows, way: Way::Unknown };
        }
    }

    #[inline(always)]
    pub(super) fn recall_load(
        &mut self,
        vectors: Vectors,
        pc: Pc,
        load: &Transfer,
        active: LaneMask,
    ) -> Option<()> {
        let habit = self.grid.habits.at(pc);
        let Routine { base, size, rows: [to, ..], ref way, .. } = habit.routine;
        if habit.routine.pc != pc {
            return None;
        }
        let base = habit.reach.base(base, &self.warp.rows, self.constants);
        let start = habit.start_of(vectors, base, active, size)?;
        let page = match habit.reach.home {
            Home::Allocation(id) => self.device.memory[id].bytes.page_at(start)?,
            _ => self.block.shared.page_at(start)?,
        };
        let (mut is_unsure, mut is_heard) = (false, false);
        if self.is_observed {
            let length = habit.shape.spread + size;
            is_unsure = page.has_undefined()
                && self.grid.interests.definedness
                && !(length <= LONGEST_RANGE.min(PAGE_BYTES - start % PAGE_BYTES)
                    && page.is_defined(start, length));
            is_heard = self.is_read_heard(habit);
        }
        let is_done = !(is_unsure || is_heard);
        // Beforehand, since the load may overwrite its own addresses.
        let is_noted = is_done && self.cycle.is_some();
        if is_noted {
            let (block, access) = (self.block.resident, (base.low, active, size));
            push_in_place(
                &mut self.grid.touched,
                #[inline(always)]
                || Target::of(habit, block, access, true).touch(pc, size),
            );
        }
        let was_read = if size <= 4 {
            let is_direct = is_done && active == LaneMask::ALL;
            let into =
                if is_direct { &mut self.warp.rows[to.index()] } else { &mut self.grid.loaded[0] };
            match page.read_row(vectors, way, start, size, into) {
                Some(()) if is_direct => return Some(()),
                Some(()) if is_done => {
                    self.warp.rows[to.index()].assign(active, &self.grid.loaded[0]);
                    return Some(());
                }
                read => read,
            }
        } else {
            let into = &mut self.grid.loaded[..size as usize / 4];
            vectors.call(
                #[inline(always)]
                |vectors| page.read_rows(vectors, way, start, into),
            )
        };
        if was_read.is_none() {
            self.grid.touched.pop_if(|_| is_noted);
            if let Way::Unknown = way {
                self.grid.habits.at_mut(pc).find_way(load.data.ty.is_signed());
            }
            return None;
        }
        vectors.call(
            #[inline(always)]
            move |_| self.finish_load(load, active, [is_unsure, is_heard]),
        );
        Some(())
    }

    #[inline(always)]
    fn is_read_heard(&self, habit: &Habit) -> bool {
        if !self.grid.interests.wants_accesses_to(habit.reach.space) {
            return false;
        }
        let unheard = match self.unheard.get() {
            Some(unheard) => unheard,
            None => self.ask_what_is_unheard(),
        };
        match habit.reach.home {
            Home::Shared => !unheard.shared,
            _ => habit.reach.is_written || !unheard.unwritten,
        }
    }

    /// With the words in `grid.loaded`.
    #[inline(always)]
    fn finish_load(&mut self, load: &Transfer, active: LaneMask, [is_unsure, is_heard]: [bool; 2]) {
        let Routine { base, size, rows, .. } = self.grid.habits.at(self.warp.running.pc).routine;
        if !(is_unsure || is_heard) {
            return self.deliver_words(&rows, size, active);
        }
        let target = self.habitual_target(base, size, active, true);
        self.deliver_words(&rows, size, active);
        if is_heard {
            if size < 4 {
                // Observers get the bytes as they are in memory, without their sign's extension.
                self.grid.loaded[0].iter_mut().for_each(|word| *word &= (1 << (8 * size)) - 1);
            }
            self.tell_access(&target, size, AccessKind::Read, load.semantics, LaneMask::NONE);
        } else if self.cycle.is_some() {
            self.note_touch(&target, size);
        }
        if is_unsure && self.may_be_undefined(&target, size) {
            self.mark_loaded(load, &target);
        }
    }

    #[inline(always)]
    fn deliver_words(&mut self, rows: &[Slot; 4], size: u32, active: LaneMask) {
        for (to, loaded) in rows[..word_count(size)].iter().zip(&self.grid.loaded) {
            self.warp.rows[to.index()].assign(active, loaded);
        }
    }

    /// Of one word, and only for a warp that has no undefined value.
    #[inline(always)]
    pub(super) fn recall_store(
        &mut self,
        vectors: Vectors,
        pc: Pc,
        store: &Transfer,
        active: LaneMask,
    ) -> Option<()> {
        let habit = self.grid.habits.at_mut(pc);
        let Routine { base, size, rows: [from, ..], .. } = habit.routine;
        if habit.routine.pc != pc || size != 4 {
            return None;
        }
        let addresses = habit.reach.base(base, &self.warp.rows, self.constants);
        let (keeps_distances, start, spread) = match habit.fit(vectors, addresses, active, 4)? {
            Fit::Shape { start } => (true, start, habit.shape.spread),
            Fit::Object => {
                (false, habit.reach.floor.wrapping_add(habit.reach.shift), habit.reach.room)
            }
        };
        if spread >= PAGE_BYTES - start % PAGE_BYTES {
            return None;
        }
        if keeps_distances && let Way::Unknown = habit.routine.way {
            habit.find_way(false);
        }
        if self.is_observed {
            self.grid.stored[0] = *self.row(from);
            let target = self.habitual_target(base, 4, active, keeps_distances);
            self.tell_access(&target, 4, AccessKind::Write, store.semantics, active);
        }
        let (habit, rows) = (self.grid.habits.at(pc), &self.warp.rows);
        let (addresses, new) = (base.among(rows, self.constants), from.among(rows, self.constants));
        let page = match habit.reach.home {
            Home::Allocation(id) => self.device.memory[id].bytes.page_to_write(start),
            _ => self.block.shared.page_to_write(start),
        };
        let way = if keeps_distances { &habit.routine.way } else { &Way::General };
        let has_changed = match page.write_words(way, start, active, new) {
            Some(has_changed) => has_changed,
            None => page.scatter_words(&habit.reach.offsets(addresses), active, new),
        };
        self.grid.changes += u64::from(has_changed);
        if !page.has_undefined() {
            return Some(());
        }
        if matches!(way, Way::Straight) && active == habit.shape.lanes {
            page.define(start % PAGE_BYTES..start % PAGE_BYTES + spread + 4);
        } else {
            let offsets = &habit.reach.offsets(addresses);
            page.define_all(Footprint {
                lanes: active,
                offsets,
                size: 4,
                pattern: Pattern::Scattered,
            });
        }
        Some(())
    }
}
