//! Replays a race with its two accesses in the other order, and compares the two runs.

use super::history::{Machine, Override, SPACING, report};
use super::probe::Accesses;
use super::{Ending, Pace, Session, Stop, Touch};
use crate::check::finding::{Kind, Scalar};
use crate::error::{Error, Result};
use crate::geometry::ThreadId;
use crate::launch::Buffer;
use crate::machine::{Both, Contents, Holds, Memory, Threads};

/// How many of a buffer's changed elements are kept as examples.
const MOST_EXAMPLES: usize = 4;

/// Each pair is in the order that the run had, and then in the flipped one.
#[derive(Clone, Debug)]
pub struct Flip {
    /// The access that came first, and now comes second. It may no longer happen.
    pub delayed: (Touch, Option<Touch>),
    /// The access that came second, and now comes first.
    pub advanced: (Touch, Touch),
    /// The buffers that differ at the end.
    pub buffers: Vec<BufferChange>,
    /// All that each run prints.
    pub printed: [String; 2],
    pub endings: [Ending; 2],
}

#[derive(Clone, Debug)]
pub struct BufferChange {
    pub name: String,
    /// How many elements differ.
    pub count: u64,
    /// The first few, by index.
    pub examples: Vec<(u32, [Scalar; 2])>,
}

impl Session {
    /// Holds the thread of a race's first access back until the second is done, and stands just
    /// before that. It discards the future; [`Self::restart`] brings the original run back.
    pub fn flip(&mut self, index: usize, pace: &mut Pace) -> Result<Flip> {
        let [first, second] = self.accesses_of_race(index, pace)?;
        let held = self.threads_to_hold(first.thread, second.thread)?;
        let (fork, frozen) = self.history.excursion(|history| {
            let arrived = history.seek(first.at.step, pace);
            arrived.map(|()| (history.machine.clone(), history.holds().frozen))
        })?;
        let past = fork.position().applied;
        let mut log = self.history.log()[..past].to_vec();
        let holds = Holds { frozen: [&frozen[..], &[held]].concat(), only: None };
        log.push(Override { step: first.at.step, holds });

        let (mut original, mut flipped) = (fork.clone(), fork);
        let advanced = self.run_to_access(&mut flipped, &log, second, pace)?.ok_or_else(|| {
            Error::new("the second access does not happen while the first is held back").with_help(
                "its thread waits for the other one, or takes its path from what that one writes",
            )
        })?;
        log.push(Override { step: flipped.step(), holds: Holds { frozen, only: None } });
        let delayed = self.run_to_access(&mut flipped, &log, first, pace)?;
        let endings = [
            self.run_to_end(&mut original, self.history.log(), pace)?,
            self.run_to_end(&mut flipped, &log, pace)?,
        ];

        self.depart();
        let arrived = self.history.seek(first.at.step, pace);
        arrived.inspect_err(|_| drop(self.arrive(Stop::Interrupted)))?;
        self.rewrite(log.split_off(past), pace)?;
        self.focus = second.thread;
        self.travel(advanced.at.step, Stop::Arrived, pace);
        let runs = [&original.run, &flipped.run];
        let memories = runs.map(|run| &run.device.memory);
        Ok(Flip {
            delayed: (first, delayed),
            advanced: (second, advanced),
            buffers: self.setup.buffers.iter().filter_map(|b| compare(b, memories)).collect(),
            printed: runs.map(|run| run.printed().iter().map(|line| &*line.text).collect()),
            endings,
        })
    }

    fn accesses_of_race(&mut self, index: usize, pace: &mut Pace) -> Result<[Touch; 2]> {
        let known = self.finding(index)?.clone();
        let refusal = || Error::new(format!("finding {} is not a race of two threads", index + 1));
        let [first, second, ..] = &known.finding.sites[..] else { return Err(refusal()) };
        if known.finding.kind != Kind::DataRace || first.id == second.id {
            return Err(refusal());
        }
        let steps = [self.locate(&known, 0, pace)?, self.locate(&known, 1, pace)?];
        let first = self.history.touch_at(steps[0], first.id, pace)?.ok_or_else(refusal)?;
        Ok([first, self.history.touch_at(steps[1], second.id, pace)?.ok_or_else(refusal)?])
    }

    fn threads_to_hold(&self, first: ThreadId, second: ThreadId) -> Result<Threads> {
        let arch = self.setup.arch;
        if Threads::warp_of(first) != Threads::warp_of(second) {
            Ok(Threads::warp_of(first))
        } else if arch.is_lockstep() {
            Err(Error::new(format!(
                "both threads are in one warp, and on {arch} a lane cannot overtake another"
            ))
            .with_help("model a later GPU with `--arch sm_70`"))
        } else {
            Ok(Threads::one(first))
        }
    }

    /// Runs until the same thread runs the same instruction on the same memory, if it ever does.
    fn run_to_access(
        &self,
        machine: &mut Machine,
        log: &[Override],
        like: Touch,
        pace: &mut Pace,
    ) -> Result<Option<Touch>> {
        let (span, thread, pc) = (Some(like.span), Some(like.thread), Some(like.pc));
        let mut probe = Accesses { span, thread, pc, ..Accesses::default() };
        let launch = |machine: &Machine| machine.run.grid().map(|grid| grid.launch.id);
        let own_launch = launch(machine);
        while probe.found.is_none() && launch(machine) == own_launch {
            if machine.step().is_multiple_of(SPACING) {
                report(machine, pace)?;
            }
            let observer = &mut Both(&mut probe, &mut self.history.everything());
            if machine.advance(log, machine.step() + 1, observer).is_some() {
                break;
            }
        }
        Ok(probe.found)
    }

    fn run_to_end(
        &self,
        machine: &mut Machine,
        log: &[Override],
        pace: &mut Pace,
    ) -> Result<Ending> {
        loop {
            report(machine, pace)?;
            let to = machine.step() + SPACING;
            if let Some(ending) = machine.advance(log, to, &mut self.history.everything()) {
                return Ok(ending);
            }
        }
    }
}

fn compare(buffer: &Buffer, memories: [&Memory; 2]) -> Option<BufferChange> {
    let (ty, allocations) =
        (buffer.ty.ptx_type(), memories.map(|memory| &memory[buffer.allocation]));
    let pair = |index: u32| {
        let read = |bytes| Contents::Paged(bytes).read(index * ty.bytes(), ty.bytes());
        (index, allocations.map(|allocation| Scalar { ty, bits: read(&allocation.bytes) }))
    };
    let mut changed = (0..allocations[0].size / ty.bytes()).map(pair).filter(|(_, [a, b])| a != b);
    let examples: Vec<_> = changed.by_ref().take(MOST_EXAMPLES).collect();
    let count = (examples.len() + changed.count()) as u64;
    (count > 0).then(|| BufferChange { name: buffer.name.clone(), count, examples })
}
