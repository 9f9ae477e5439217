//! Searches that need more than the trail: they replay the run and look at its events.

use super::history::{History, SPACING};
use super::{Interrupted, Pace, Span, Touch};
use crate::geometry::ThreadId;
use crate::lanes::LaneMask;
use crate::machine::Observer;
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{Access, Actor};
use crate::program::Pc;

/// An observer that keeps the last thing that it found.
pub trait Probe: Observer {
    fn has_found(&self) -> bool;
}

impl History {
    /// Replays ever earlier stretches of `floor..step`, until the probe finds something in one.
    pub(super) fn probe_back(
        &mut self,
        floor: u64,
        mut step: u64,
        probe: &mut dyn Probe,
        pace: &mut Pace,
    ) -> Result<(), Interrupted> {
        self.excursion(|history| {
            while step > floor && !probe.has_found() {
                history.rewind_before(step);
                // Far from the present, checkpoints are sparse. This lays more.
                history
                    .seek(history.step().max(floor).max(step.saturating_sub(64 * SPACING)), pace)?;
                let start = history.step();
                history.play(step, probe, pace)?;
                step = start;
            }
            Ok(())
        })
    }

    /// The access that a thread makes in one step.
    pub(super) fn touch_at(
        &mut self,
        step: u64,
        thread: ThreadId,
        pace: &mut Pace,
    ) -> Result<Option<Touch>, Interrupted> {
        let mut probe = Accesses { thread: Some(thread), ..Accesses::default() };
        self.probe_back(step, step + 1, &mut probe, pace)?;
        Ok(probe.found)
    }
}

/// Finds accesses that match all that is given.
#[derive(Default)]
pub struct Accesses {
    pub span: Option<Span>,
    pub thread: Option<ThreadId>,
    pub pc: Option<Pc>,
    pub found: Option<Touch>,
}

impl Observer for Accesses {
    fn access(&mut self, by: &Actor, access: &Access) {
        if self.pc.is_some_and(|pc| pc != by.pc) {
            return;
        }
        let mut lanes = by.lanes;
        if let Some(span) = self.span {
            lanes &= span.touched_by(by, access);
        }
        if let Some(thread) = self.thread {
            let is_here = by.thread(thread.lane()) == thread;
            lanes = if is_here { lanes & LaneMask::only(thread.lane()) } else { LaneMask::NONE };
        }
        if !lanes.is_empty() {
            let from = self.span.map_or(0, |span| span.offset);
            self.found = Some(Touch::new(by, access, lanes.last(), from));
        }
    }
}

impl Probe for Accesses {
    fn has_found(&self) -> bool {
        self.found.is_some()
    }
}

/// Finds what writes to some memory, asynchronously or not.
pub struct Writers {
    pub span: Span,
    pub found: Option<Touch>,
}

impl Observer for Writers {
    fn access(&mut self, by: &Actor, access: &Access) {
        let lanes = access.writers & self.span.touched_by(by, access);
        // Where several lanes store to one place, the highest wins.
        if !lanes.is_empty() {
            self.found = Some(Touch::new(by, access, lanes.last(), self.span.offset));
        }
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        let span = self.span;
        if let Some(write) = delivery.write.as_ref().filter(|w| !span.touched_by(by, w).is_empty())
        {
            self.found = Some(Touch::delivered(by, delivery.issued, write, span.offset));
        }
    }
}

impl Probe for Writers {
    fn has_found(&self) -> bool {
        self.found.is_some()
    }
}
