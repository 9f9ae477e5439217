//! Sorts the runs by their outputs, and tells right from wrong where a run shows what is right.

use super::Survey;
use super::fix::Repairs;
use super::scratch::Scratch;
use crate::diff::{Outputs, Sides};
use crate::launch::Setup;
use crate::machine::Status;
use crate::runner::Outcome;
use crate::trace::explore::Printing;

pub struct Results {
    /// One for each trial.
    pub grades: Vec<Grade>,
    pub standard: Option<Standard>,
    /// The first trial that is wrong, or else unlike the first, and how. Its own side is the
    /// `optimised` one.
    pub example: Option<(usize, Outputs)>,
    /// Whether the runs on the user's machine differ, but only in their last digits.
    pub differ_only_slightly: bool,
}

/// Where the right outputs come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standard {
    FixedKernel,
    UndisturbedRun,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Grade {
    Right,
    Wrong,
    /// With no standard. Runs with one number give the same outputs, but for rounding.
    Like(usize),
    Hangs,
    Traps,
    Unfinished,
}

type Run<'a> = (&'a Setup, &'a Outcome);

/// What differs between two runs, less the buffer that is only work space.
fn difference(one: Run, other: Run, work_space: Option<&str>) -> Outputs {
    let runs = Sides { optimised: one, debug: other };
    let mut outputs = Outputs::between(runs.map(|run| run.0), runs.map(|run| run.1));
    outputs.buffers.retain(|buffer| Some(&*buffer.name) != work_space);
    outputs
}

fn is_slight(outputs: &Outputs) -> bool {
    outputs.buffers.iter().all(|buffer| buffer.is_slight) && outputs.printing != Printing::OtherText
}

/// Whether two complete runs give the same outputs, but for rounding.
pub fn agree(one: Run, other: Run) -> bool {
    is_slight(&difference(one, other, None))
}

impl Results {
    pub(super) fn of(survey: &Survey, repairs: &Repairs, scratch: Option<&Scratch>) -> Self {
        let run = |at: usize| {
            let trial = &survey.trials[at];
            (&survey.target_of(trial).setup, &trial.outcome)
        };
        let fixed = repairs.outputs.as_ref().map(|(setup, outcome)| (setup, outcome));
        let right = (fixed.map(|run| (Standard::FixedKernel, run)))
            .or(scratch.map(|scratch| (Standard::UndisturbedRun, run(scratch.undisturbed))));
        let work_space = scratch.and_then(|scratch| scratch.variable.as_deref());
        let mut kinds: Vec<Run> = right.iter().map(|&(_, run)| run).collect();
        let (mut example, mut have_slight, mut have_gross) = (None, false, false);
        let mut grade_complete = |at: usize| {
            let Some(&first) = kinds.first() else {
                kinds.push(run(at));
                return Grade::Like(0);
            };
            let outputs = difference(run(at), first, work_space);
            let is_home = survey.target_of(&survey.trials[at]).is_home;
            if is_slight(&outputs) {
                have_slight |= is_home && outputs.differ();
                return if right.is_some() { Grade::Right } else { Grade::Like(0) };
            }
            have_gross |= is_home;
            example.get_or_insert((at, outputs));
            if right.is_some() {
                return Grade::Wrong;
            }
            Grade::Like((1..kinds.len()).find(|&kind| agree(run(at), kinds[kind])).unwrap_or_else(
                || {
                    kinds.push(run(at));
                    kinds.len() - 1
                },
            ))
        };
        let grade = |at: usize| match survey.trials[at].outcome.status {
            Ok(Status::Completed) => grade_complete(at),
            Ok(Status::Deadlock) => Grade::Hangs,
            Ok(Status::Trapped) => Grade::Traps,
            Ok(Status::Limit) | Err(_) => Grade::Unfinished,
        };
        let grades = (0..survey.trials.len()).map(grade).collect();
        let standard = right.map(|(standard, _)| standard);
        Self { grades, standard, example, differ_only_slightly: have_slight && !have_gross }
    }
}
