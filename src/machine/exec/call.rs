//! Calls, returns and stack frames.

use smallvec::SmallVec;

use super::{Executor, Next};
use crate::error::Result;
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Row, Slot};
use crate::machine::Warp;
use crate::machine::event::Pattern;
use crate::machine::memory::{Footprint, LocalMemory};
use crate::machine::undefined::Mark;
use crate::program::{Action, Call, Callee, Function, Kernel, LocalFrame, Rows, STACK_POINTER};

/// Far deeper than a GPU's stack allows by default, and shallow enough to unwind here.
const MAX_CALL_DEPTH: u32 = 4096;

/// Each row to write, with its value.
type InTransit = SmallVec<[(Slot, Row, Option<Mark>); 4]>;

impl Warp {
    pub(in crate::machine) fn enter_kernel(&mut self, kernel: &Kernel) {
        self.rows[STACK_POINTER.index()] = Row::splat(LocalMemory::START);
        if let Some(frame) = &kernel.functions[0].frame {
            // The grid has checked that this frame fits.
            self.push_frame(frame, self.live);
        }
    }

    /// Takes `size` more bytes of each lane's stack. Returns their addresses, if they fit.
    fn grow_stack(&mut self, lanes: LaneMask, size: &Row, align: u32) -> Option<Row> {
        let top = &self.rows[STACK_POINTER.index()];
        let starts = Row::from_fn(|lane| top[lane].saturating_add(align - 1) & !(align - 1));
        let ends = Row::from_fn(|lane| starts[lane].saturating_add(size[lane]));
        if ends.lanes_where(|end| end > LocalMemory::MAX_BYTES).overlaps(lanes) {
            return None;
        }
        match starts.uniform(lanes).zip(ends.uniform(lanes)) {
            Some((start, end)) => self.local.open(lanes, start..end),
            None => {
                lanes.iter().for_each(|l| self.local.open(LaneMask::only(l), starts[l]..ends[l]))
            }
        }
        self.rows[STACK_POINTER.index()].assign(lanes, &ends);
        Some(starts)
    }

    fn push_frame(&mut self, frame: &LocalFrame, lanes: LaneMask) -> Option<()> {
        let caller_top = self.rows[STACK_POINTER.index()];
        let starts =
            self.grow_stack(lanes, &Row::splat(frame.size.next_multiple_of(4)), frame.align)?;
        self.rows[frame.pointer.index()].assign(lanes, &starts);
        self.rows[frame.pointer.index() + 1].assign(lanes, &caller_top);
        for &(rows, offset) in &frame.parameters {
            let offsets = Row::from_fn(|lane| starts[lane].wrapping_add(offset));
            let data = &self.rows[rows.first.index()..][..rows.count as usize];
            let (size, pattern) = (4 * rows.count, Pattern::Scattered);
            self.local.store(Footprint { lanes, offsets: &offsets, size, pattern }, data);
        }
        Some(())
    }

    fn pop_frame(&mut self, frame: &LocalFrame, lanes: LaneMask) {
        let starts = self.rows[frame.pointer.index()];
        for &(rows, offset) in &frame.results {
            for (word, slot) in (0..).zip(rows.slots()) {
                for lane in lanes.iter() {
                    self.rows[slot.index()][lane] =
                        self.local.word(lane, starts[lane] + offset + 4 * word);
                }
            }
        }
        let caller_top = self.rows[frame.pointer.index() + 1];
        self.rows[STACK_POINTER.index()].assign(lanes, &caller_top);
    }
}

impl<'a> Executor<'a> {
    pub(super) fn call(&mut self, call: &Call, active: LaneMask) -> Result<Next> {
        let (callee, lanes) = match call.callee {
            Callee::Direct(index) => (&self.launch.kernel.functions[index], active),
            Callee::Indirect(pointer) => self.first_callee(pointer, active)?,
        };
        self.narrow(active, lanes);
        if self.warp.running.stack.depth() == MAX_CALL_DEPTH {
            return Err(
                self.error(format!("stack overflow: calls are nested {MAX_CALL_DEPTH} deep"))
            );
        }
        // In a recursive call the arguments lie in the callee's own rows, so all are read first.
        let arguments = self.pick_up(&call.arguments, &callee.parameters);
        let saved = if callee.is_reentrant {
            callee.window.slots().map(|s| *self.row(s)).collect()
        } else {
            Vec::new()
        };
        for slot in callee.cleared.iter().flat_map(|rows| rows.slots()) {
            self.overwrite(slot, lanes, &Row::ZERO, None);
        }
        self.put_down(&arguments, lanes);
        if let Some(frame) = &callee.frame {
            self.warp.push_frame(frame, lanes).ok_or_else(|| self.stack_overflow())?;
        }
        let running = &mut self.warp.running;
        running.stack = running.stack.pushed(running.pc, saved);
        running.pc = callee.start;
        if !callee.unset.is_empty() && self.grid.interests.definedness {
            self.warp.mark_unset(callee, self.block.resident.id, lanes);
        }
        Ok(Next::Moved)
    }

    /// The function that the first lane calls, and all the lanes that call it.
    fn first_callee(
        &mut self,
        pointer: Register,
        active: LaneMask,
    ) -> Result<(&'a Function, LaneMask)> {
        let registers = self.registers();
        let address = pointer.get(&registers, active.first());
        let lanes = active.filter(|lane| pointer.get(&registers, lane) == address);
        let callee =
            self.launch.kernel.functions[1..].iter().find(|function| function.address == address);
        let message = || format!("the call goes through {address:#x}, which is not a function");
        Ok((callee.ok_or_else(|| self.error(message()))?, lanes))
    }

    pub(super) fn ret(&mut self, active: LaneMask) -> Next {
        let stack = self.warp.running.stack.clone();
        let Some((call, saved, caller)) = stack.top() else { return self.exit(active) };
        self.leave_behind(active, None);
        let callee = self.launch.kernel.function_of(self.warp.running.pc);
        if let Some(frame) = &callee.frame {
            self.warp.pop_frame(frame, active);
        }
        let results = match &self.code[call.index()].action {
            Action::Call(call) => self.pick_up(&callee.results, &call.results),
            _ => InTransit::new(),
        };
        callee
            .window
            .slots()
            .zip(saved)
            .for_each(|(slot, row)| self.overwrite(slot, active, row, None));
        self.put_down(&results, active);
        (self.warp.running.pc, self.warp.running.stack) = (call.next(), caller.clone());
        self.warp.note_return();
        Next::Moved
    }

    /// Rows that a mismatched prototype leaves without a value get zero.
    fn pick_up(&self, from: &[Rows], to: &[Rows]) -> InTransit {
        let mut carried = InTransit::new();
        for (position, to) in to.iter().enumerate() {
            let mut values = from.get(position).into_iter().flat_map(|from| from.slots());
            for slot in to.slots() {
                carried.push(match values.next() {
                    Some(from) => {
                        (slot, *self.row(from), self.warp.marks.get(from, self.warp.running.lanes))
                    }
                    None => (slot, Row::ZERO, None),
                });
            }
        }
        carried
    }

    fn put_down(&mut self, carried: &InTransit, lanes: LaneMask) {
        carried
            .iter()
            .for_each(|(slot, row, mark)| self.overwrite(*slot, lanes, row, mark.clone()));
    }

    #[inline]
    fn overwrite(&mut self, slot: Slot, lanes: LaneMask, row: &Row, mark: Option<Mark>) {
        self.write(slot, lanes, row);
        self.warp.marks.set(slot, lanes, mark);
    }

    pub(super) fn alloca(
        &mut self,
        to: Register,
        size: Slot,
        align: u32,
        active: LaneMask,
    ) -> Result<()> {
        let size = *self.row(size);
        let starts = self
            .warp
            .grow_stack(active, &size, align.max(4))
            .ok_or_else(|| self.stack_overflow())?;
        let mut registers = self.registers();
        active.iter().for_each(|lane| to.set(&mut registers, lane, starts[lane].into()));
        Ok(())
    }

    fn stack_overflow(&self) -> crate::error::Error {
        self.error("stack overflow: a thread has at most 512 KiB of local memory")
    }
}
