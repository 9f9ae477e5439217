//! A run that follows a log of overrides.

use super::Ending;
use crate::machine::{Holds, Observer};
use crate::schedule::Run;

/// From `step` on, these threads are held back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Override {
    pub step: u64,
    pub holds: Holds,
}

/// Several overrides may share a step, so it takes both numbers to order two machines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Position {
    pub step: u64,
    pub applied: usize,
}

#[derive(Clone)]
pub struct Machine {
    pub run: Run,
    applied: usize,
}

impl Machine {
    pub fn new(run: Run) -> Self {
        Self { run, applied: 0 }
    }

    pub fn step(&self) -> u64 {
        self.run.stats().warp_instructions
    }

    pub fn position(&self) -> Position {
        Position { step: self.step(), applied: self.applied }
    }

    /// Applies the next override if it is due, and otherwise runs on to it or to step `to`.
    /// After [`Ending::Failed`] the machine is part-way through an instruction, and of no more use.
    pub fn advance(
        &mut self,
        log: &[Override],
        to: u64,
        observer: &mut dyn Observer,
    ) -> Option<Ending> {
        let steps = match log.get(self.applied) {
            Some(due) if due.step == self.step() => {
                self.run.hold(&due.holds);
                self.applied += 1;
                0
            }
            Some(next) => next.step.min(to) - self.step(),
            None => to - self.step(),
        };
        match self.run.advance(steps, observer) {
            Ok(Some(status)) => Some(Ending::Finished(status)),
            Ok(None) => (self.run.is_held_up() && !self.has_due(log)).then_some(Ending::Held),
            Err(error) => Some(Ending::Failed(error)),
        }
    }

    pub fn has_due(&self, log: &[Override]) -> bool {
        log.get(self.applied).is_some_and(|next| next.step == self.step())
    }
}
