//! Runs one choice, growing its buffers until they hold what the kernel touches.

use std::collections::{BTreeMap, BTreeSet};

use super::draft::{Choice, Draft, Problem, Room};
use crate::check::finding::{Finding, Kind, Severity};
use crate::check::{self, Checkers};
use crate::error::Result;
use crate::launch::Loaded;
use crate::launch::{Plan, Setup};
use crate::machine::event::{Actor, BadAccess, Fault, Object, Within};
use crate::machine::{Observer, Status};
use crate::program::Pc;
use crate::schedule::{self, Run};

/// In warp instructions, as are all costs here.
const STEPS_PER_RUN: u64 = 500_000;
/// For a grid that the user made large.
const STEPS_PER_WARP: u64 = 2_000;
const MOST_STEPS_PER_RUN: u64 = 50_000_000;
/// What setting a run up is taken to cost.
const STEPS_PER_SETUP: u64 = 20_000;
/// Between two looks at the time and memory that are left.
const STEPS_PER_LOOK: u64 = 1 << 16;
const BYTES_PER_STEP: u64 = 64;
const MOST_ROUNDS: usize = 10;
const MOST_BUFFER_BYTES: u64 = 16 << 20;
const BYTES_PER_THREAD: u64 = 32 * 64;

pub struct Trial {
    pub plan: Plan,
    /// `None` where it reached an instruction that cannot run.
    pub status: Option<Status>,
    /// How many instructions fault.
    pub faults: usize,
    /// How many other findings there are, races and what follows from them aside.
    pub findings: usize,
    pub has_race: bool,
    pub cost: u64,
    /// The limit that each of its runs had.
    pub steps: u64,
}

/// Sorts faults into those that more room would mend, and the rest.
#[derive(Default)]
struct Overruns {
    /// By instruction: the object, and the end of the farthest access.
    ends: BTreeMap<Pc, Vec<(Object, u64)>>,
    others: BTreeSet<Pc>,
}

/// An error where the launch is refused.
pub fn run(problem: &Problem, loaded: &Loaded, choice: &Choice) -> Result<Trial> {
    let (mut room, mut cost) = (Room::default(), 0);
    let mut rounds = 1..MOST_ROUNDS;
    loop {
        let draft = problem.draft(choice, &room);
        let mut so_far = draft.plan.clone();
        so_far.launches.truncate(problem.launch() + 1);
        let setup = loaded.setup(&so_far)?;
        let steps =
            draft.warps.saturating_mul(STEPS_PER_WARP).clamp(STEPS_PER_RUN, MOST_STEPS_PER_RUN);
        let mut overruns = Overruns::default();
        let status = execute(&setup, steps, &mut overruns, &mut cost);
        let (faults, grew) = overruns.grow(&mut room, &draft, &setup, problem);
        if grew && rounds.next().is_some() && (status != Some(Status::Limit) || cost < 3 * steps) {
            continue;
        }
        let mut findings = Vec::new();
        if status.is_some_and(|status| status != Status::Limit) {
            let mut checkers = Checkers::new(check::Options::default());
            execute(&setup, steps, &mut checkers, &mut cost);
            findings = checkers.findings();
        }
        findings.retain(|finding| finding.severity > Severity::Note);
        return Ok(Trial {
            plan: draft.plan,
            status,
            faults: faults + usize::from(grew),
            findings: findings.iter().filter(|finding| finding.kind != Kind::DataRace).count(),
            has_race: has_race(&findings),
            cost,
            steps,
        });
    }
}

fn has_race(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| finding.kind == Kind::DataRace || has_race(&finding.consequences))
}

fn execute(
    setup: &Setup,
    steps: u64,
    observer: &mut dyn Observer,
    cost: &mut u64,
) -> Option<Status> {
    let options = schedule::Options { max_steps: Some(steps), ..schedule::Options::default() };
    let mut run = Run::new(setup.device.clone(), setup.launches.clone(), options);
    let mut slices = std::iter::repeat_with(|| {
        crate::allowance::check().and_then(|()| run.advance(STEPS_PER_LOOK, observer))
    });
    let status = slices.find_map(Result::transpose).and_then(Result::ok);
    let sizes = setup.buffers.iter().map(|buffer| setup.device.memory[buffer.allocation].size);
    let bytes: u64 = sizes.map(u64::from).sum();
    *cost += STEPS_PER_SETUP + bytes / BYTES_PER_STEP + run.stats().warp_instructions;
    status
}

impl Overruns {
    /// Returns how many instructions fault for another reason, and whether anything grew.
    fn grow(
        mut self,
        room: &mut Room,
        draft: &Draft,
        setup: &Setup,
        problem: &Problem,
    ) -> (usize, bool) {
        let most_bytes =
            MOST_BUFFER_BYTES.max(draft.warps.saturating_mul(BYTES_PER_THREAD).min(1 << 30));
        let most_shared =
            problem.arch.max_shared_per_block().saturating_sub(problem.kernel.shared_bytes());
        let is_dynamic = |id: crate::program::VariableId| {
            problem
                .kernel
                .variables
                .get(id.0 as usize)
                .is_some_and(|variable| variable.size.is_none())
        };
        let mut grew = false;
        for (pc, (object, end)) in
            self.ends.iter().flat_map(|(pc, ends)| ends.iter().map(move |end| (pc, *end)))
        {
            let buffer =
                setup.buffers.iter().find(|buffer| Object::Allocation(buffer.allocation) == object);
            match (object, buffer.filter(|buffer| draft.growing.contains(&buffer.name))) {
                (_, Some(buffer)) if end <= most_bytes => {
                    let bytes = room.buffers.entry(buffer.name.clone()).or_default();
                    (*bytes, grew) = (end.next_power_of_two().max(*bytes), true);
                }
                (Object::Variable(id), _)
                    if draft.has_growing_shared && is_dynamic(id) && end <= most_shared.into() =>
                {
                    (room.shared, grew) =
                        ((end as u32).next_power_of_two().clamp(room.shared, most_shared), true);
                }
                _ => drop(self.others.insert(*pc)),
            }
        }
        (self.others.len(), grew)
    }
}

impl Observer for Overruns {
    fn fault(&mut self, by: &Actor, fault: &Fault) {
        let Fault::OutOfBounds(BadAccess {
            size,
            within: Some(Within { object, offset: offset @ 0.., .. }),
            ..
        }) = *fault
        else {
            self.others.insert(by.pc);
            return;
        };
        let (ends, end) = (self.ends.entry(by.pc).or_default(), offset as u64 + u64::from(size));
        match ends.iter_mut().find(|(known, _)| *known == object) {
            Some((_, farthest)) => *farthest = end.max(*farthest),
            None => ends.push((object, end)),
        }
    }
}
