//! Time travel. A moment is a log of overrides and a step number, and going back is replaying
//! forward from a checkpoint.
//!
//! The checkers run each step only once, in the [`witness`], so checkpoints and replays do without
//! them. Only a new override in the past makes them start again.

mod checkpoints;
mod chronicle;
mod machine;
mod pipeline;
mod trail;
mod witness;

pub use checkpoints::SPACING;
pub use chronicle::{Moment, Obstacle, Wait};
pub use machine::{Machine, Override};
pub use pipeline::{Milestone, Stage, Work};
pub use trail::{Footstep, Tracer, Trail};
pub use witness::{Ending, KnownFinding};

use std::rc::Rc;

use super::{Direction, Interrupted, Pace, Progress};
use crate::check::Checkers;
use crate::geometry::BlockId;
use crate::launch::Setup;
use crate::machine::event::Interests;
use crate::machine::{Both, Holds, Observer};
use crate::runner::Options;
use checkpoints::Checkpoints;
use witness::Witness;

/// How many steps a search plays at once when it leaves the trail.
const LOOKAHEAD: u64 = 1 << 12;

pub struct History {
    pub machine: Machine,
    pub witness: Witness,
    pub trail: Trail,
    log: Vec<Override>,
    checkpoints: Checkpoints,
    /// Where the checkers can start again: the first step, and that of the latest override.
    anchors: Vec<(Machine, Witness)>,
}

/// Asks for every event. A launch asks only once, so every play must give it the same answer.
pub struct Everything(Interests);

impl Observer for Everything {
    fn interests(&self) -> Interests {
        Interests {
            instructions: true,
            accesses: true,
            private_accesses: true,
            deliveries: true,
            ..self.0
        }
    }
}

impl History {
    pub fn new(setup: Rc<Setup>, options: &Options) -> Self {
        let mut machine = Machine::new(options.start(&setup));
        let mut witness = Witness::new(setup, options);
        witness.follow(&mut machine, &[], 0, &mut Everything(Interests::default()));
        Self {
            checkpoints: Checkpoints::new(machine.clone()),
            anchors: vec![(machine.clone(), witness.clone())],
            machine,
            witness,
            trail: Trail::default(),
            log: Vec::new(),
        }
    }

    pub fn step(&self) -> u64 {
        self.machine.step()
    }

    pub fn log(&self) -> &[Override] {
        &self.log
    }

    /// The overrides up to and at the present step.
    pub fn past_log(&self) -> &[Override] {
        &self.log[..self.machine.position().applied]
    }

    /// Those in force. They end with their launch.
    pub fn holds(&self) -> Holds {
        let launch_at = |step| self.witness.chronicle.launch_at(step);
        let latest = self.past_log().last().filter(|o| launch_at(o.step) == launch_at(self.step()));
        latest.map(|latest| latest.holds.clone()).unwrap_or_default()
    }

    /// Why there is no step after the present one.
    pub fn ending(&self) -> Option<&Ending> {
        self.witness.ending.as_ref().filter(|_| self.machine.position() == self.witness.position)
    }

    pub fn everything(&self) -> Everything {
        Everything(self.witness.checkers().map(Checkers::interests).unwrap_or_default())
    }

    /// Goes to `step`, or to the end if that comes first.
    pub fn seek(&mut self, step: u64, pace: &mut Pace) -> Result<(), Interrupted> {
        let checkpoint = self.checkpoints.before(step);
        if step < self.step() || checkpoint.step() > self.step() {
            self.machine = checkpoint.clone();
        }
        self.play(step, &mut self.everything(), pace)
    }

    /// Goes to the last checkpoint before `step`, which must not be 0.
    pub fn rewind_before(&mut self, step: u64) {
        self.machine = self.checkpoints.before(step - 1).clone();
    }

    /// Runs forward to step `to`, or to the end, and shows `probe` all that happens.
    pub fn play(
        &mut self,
        to: u64,
        probe: &mut dyn Observer,
        pace: &mut Pace,
    ) -> Result<(), Interrupted> {
        while self.machine.has_due(&self.log) || self.step() < to && self.ending().is_none() {
            if !self.machine.has_due(&self.log) {
                report(&self.machine, pace)?;
            }
            let until = to.min((self.step() + 1).next_multiple_of(SPACING));
            let (everything, tracer) = (&mut self.everything(), &mut Tracer::new(&mut self.trail));
            let observer = &mut Both(tracer, &mut Both(everything, probe));
            if self.machine.position() < self.witness.position {
                self.machine.advance(&self.log, until.min(self.witness.position.step), observer);
            } else {
                self.witness.follow(&mut self.machine, &self.log, until, observer);
                self.witness.gather_findings(&self.trail, &self.machine.run.device.memory);
                if let Some(Ending::Failed(_)) = self.witness.ending {
                    let step = self.step();
                    self.machine = self.checkpoints.before(step).clone();
                    return self.seek(step, &mut |_| true);
                }
            }
            self.checkpoints.offer(&self.machine, to);
        }
        Ok(())
    }

    /// Lets `work` travel, and then returns to the present.
    pub fn excursion<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let present = self.machine.clone();
        let result = work(self);
        self.machine = present;
        result
    }

    /// Shows `accepts` a block's steps from `step` on, that way, and returns the first that it takes.
    pub fn search(
        &mut self,
        (launch, block): (usize, BlockId),
        step: u64,
        way: Direction,
        pace: &mut Pace,
        accepts: &mut dyn FnMut(&Footstep) -> bool,
    ) -> Result<Option<Footstep>, Interrupted> {
        self.excursion(|history| {
            let mut next = Some(step);
            while let Some(step) =
                next.and_then(|step| history.witness.chronicle.nearest(launch, block, step, way))
            {
                let Some(footstep) = history.footstep(step, way, pace)? else { break };
                if footstep.block == block && accepts(&footstep) {
                    return Ok(Some(footstep));
                }
                next = step.checked_add_signed(if way == Direction::Forward { 1 } else { -1 });
            }
            Ok(None)
        })
    }

    fn footstep(
        &mut self,
        step: u64,
        way: Direction,
        pace: &mut Pace,
    ) -> Result<Option<Footstep>, Interrupted> {
        if self.trail.get(step).is_none() {
            self.seek(step, pace)?;
            let steps = if way == Direction::Forward { LOOKAHEAD } else { 1 };
            self.play(step + steps, &mut self.everything(), pace)?;
        }
        Ok(self.trail.get(step))
    }

    /// Replaces the future with one that has these overrides, of which none is in the past.
    pub fn rewrite(&mut self, future: Vec<Override>, pace: &mut Pace) -> Result<(), Interrupted> {
        let present = self.machine.position();
        if self.witness.position > present {
            self.anchors.retain(|(machine, _)| machine.position() <= present);
            // Later checkpoints would be ahead of the witness.
            self.checkpoints.discard_after(present.step);
            (self.machine, self.witness) = self.anchors[self.anchors.len() - 1].clone();
            let replayed = self.play(present.step, &mut self.everything(), pace);
            self.checkpoints.discard_after(self.step());
            self.trail.discard_from(self.step());
            replayed?;
        }
        self.anchors.truncate(1);
        self.anchors.push((self.machine.clone(), self.witness.clone()));
        self.log.truncate(present.applied);
        self.log.extend(future);
        self.play(present.step, &mut self.everything(), pace)
    }

    /// Goes back to the first step, with no overrides.
    pub fn restart(&mut self) {
        if !self.log.is_empty() {
            self.log.clear();
            self.anchors.truncate(1);
            self.checkpoints = Checkpoints::new(self.anchors[0].0.clone());
            self.witness = self.anchors[0].1.clone();
            self.trail = Trail::default();
        }
        self.machine = self.anchors[0].0.clone();
    }
}

pub fn report(machine: &Machine, pace: &mut Pace) -> Result<(), Interrupted> {
    let (blocks_done, blocks) = machine.run.progress();
    pace(Progress { step: machine.step(), blocks_done, blocks }).then_some(()).ok_or(Interrupted)
}
