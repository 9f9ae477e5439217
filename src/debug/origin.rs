//! Follows a value backwards one link at a time: from an instruction to the memory that it touches,
//! and from a register to the instruction that set it.

use super::history::Footstep;
use super::{Direction, Pace, Session, Stop, Touch};
use crate::error::{Error, Result};

impl Session {
    /// The access that the focused thread's next instruction makes, if it makes one.
    pub fn next_access(&mut self, pace: &mut Pace) -> Result<Option<Touch>> {
        let (thread, now) = (self.focus, self.step_number());
        let Some(pc) = self.pc() else { return Ok(None) };
        let block = (self.launch_index(), thread.block);
        let is_own = &mut |footstep: &Footstep| footstep.is_by(thread);
        match self.history.search(block, now, Direction::Forward, pace, is_own)? {
            Some(next) if next.pc == pc => Ok(self.history.touch_at(next.at.step, thread, pace)?),
            _ => Ok(None),
        }
    }

    /// Goes back to the instruction that gave one of the focused thread's registers its value.
    pub fn go_to_register_writer(&mut self, name: &str, pace: &mut Pace) -> Result<Stop> {
        let scene = self.scene();
        let slot = scene.register(name)?.1.rows.first;
        let (kernel, thread) = (self.launch().kernel.clone(), self.focus);
        let function = scene.pc.map(|pc| kernel.info(pc).function);
        let writes_it = &mut |footstep: &Footstep| {
            let info = kernel.info(footstep.pc);
            footstep.is_by(thread) && Some(info.function) == function && info.writes.contains(&slot)
        };
        let (block, mut step) = ((self.launch_index(), thread.block), self.step_number());
        while let Some(last) = step.checked_sub(1)
            && let Some(found) =
                self.history.search(block, last, Direction::Backward, pace, writes_it)?
        {
            step = found.at.step;
            if self.passes_guard(found, pace)? {
                return Ok(self.seek(step, pace));
            }
        }
        Err(Error::new(format!("this thread has not written `{name}` so far")))
    }

    /// Whether the focused thread carried out an instruction that it came to.
    fn passes_guard(&mut self, footstep: Footstep, pace: &mut Pace) -> Result<bool> {
        let Some(guard) = self.launch().kernel.code[footstep.pc.index()].guard else {
            return Ok(true);
        };
        let (present, thread) = (self.history.machine.clone(), self.focus);
        let predicate = self.history.seek(footstep.at.step, pace).map(|()| {
            self.warp_of(thread).map(|warp| warp.rows[guard.predicate.index()][thread.lane()])
        });
        self.history.machine = present;
        Ok(predicate?.is_some_and(|bits| (bits != 0) != guard.negated))
    }
}
