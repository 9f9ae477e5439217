//! Looks for a choice that runs without faults, changing one thing at a time.
//!
//! A race never counts against a choice, and a choice that shows one gives way only to a choice
//! that also does, or that mends every fault (a wild index can make a race).

use rustc_hash::FxHashSet;

use super::draft::{Choice, Problem};
use super::roles::Role;
use super::trial::{self, Trial};
use crate::error::Result;
use crate::launch::Loaded;
use crate::launch::Plan;
use crate::machine::Status;

/// The cost of the whole search, in runs that reach their limit.
const BUDGET_RUNS: u64 = 30;
/// The limit of the real run where no trial ended, in the same unit.
const FINAL_RUNS: u64 = 40;
const SMALLER: [u64; 4] = [32, 8, 4, 2];
const SMALL: u64 = 4;
/// A run that does not end tells less than one with any number of faults.
const ENDLESS: usize = 1 << 20;

pub fn best_plan(problem: &Problem, loaded: &Loaded) -> Result<Plan> {
    let mut choice = Choice::default();
    let mut best = trial::run(problem, loaded, &choice)?;
    let mut budget = (BUDGET_RUNS * best.steps).saturating_sub(best.cost);
    let mut tried = FxHashSet::from_iter([choice.clone()]);
    while !best.is_final() && budget > 0 {
        let start = choice.clone();
        for next in neighbours(problem, &start, best.status == Some(Status::Limit)) {
            if best.is_final() || budget == 0 {
                break;
            }
            let attempt = tried.insert(next.clone()).then(|| trial::run(problem, loaded, &next));
            let Some(Ok(trial)) = attempt else { continue };
            budget = budget.saturating_sub(trial.cost);
            if trial.beats(&best) {
                (choice, best) = (next, trial);
            }
        }
        if choice == start {
            break;
        }
    }
    Ok(best.into_plan())
}

/// The mildest changes come first, except that an endless run most likely needs less work.
fn neighbours(problem: &Problem, choice: &Choice, is_endless: bool) -> Vec<Choice> {
    let slots = || problem.slots.iter().enumerate();
    let scalars: Vec<usize> = slots()
        .filter(|(_, slot)| matches!(slot.role, Role::Size | Role::Count))
        .map(|(n, _)| n)
        .collect();
    let has_data =
        slots().any(|(_, slot)| matches!(slot.role, Role::Pointer(_) | Role::Texture(_)));
    let capped = |slots: &[usize], cap: u64| {
        let mut next = choice.clone();
        next.caps.extend(slots.iter().map(|&slot| (slot, cap)));
        next
    };
    let with_blocks =
        |base: Choice| (0..problem.blocks.len()).map(move |block| Choice { block, ..base.clone() });

    let blocks = with_blocks(choice.clone());
    let one_block =
        problem.given().grid.is_none().then(|| Choice { has_one_block: true, ..choice.clone() });
    let each = SMALLER.iter().flat_map(|&cap| scalars.iter().map(move |&slot| (slot, cap)));
    let each = each.map(|(slot, cap)| capped(&[slot], cap));
    let all = SMALLER.map(|cap| capped(&scalars, cap));
    let ranges = SMALLER
        .iter()
        .filter(|_| has_data)
        .map(|&range| Choice { range: Some(range), ..choice.clone() });
    let everything =
        with_blocks(Choice { range: has_data.then_some(SMALL), ..capped(&scalars, SMALL) });
    if is_endless {
        let singly = scalars.iter().take(8).map(|&slot| capped(&[slot], SMALL));
        return singly.chain(all).chain(ranges).chain(blocks).chain(everything).collect();
    }
    blocks.chain(ranges).chain(each).chain(all).chain(one_block).chain(everything).collect()
}

impl Trial {
    fn flaws(&self) -> usize {
        self.faults
            + match self.status {
                Some(Status::Completed) => 0,
                Some(Status::Deadlock | Status::Trapped) => 1,
                Some(Status::Limit) | None => ENDLESS,
            }
    }

    /// No choice mends an instruction that cannot run; it could only keep threads from reaching it.
    fn is_final(&self) -> bool {
        self.status.is_none() || self.flaws() == 0 && (self.findings == 0 || self.has_race)
    }

    fn beats(&self, other: &Self) -> bool {
        let hides_race = other.has_race && !self.has_race && self.flaws() > 0;
        (self.flaws(), self.findings) < (other.flaws(), other.findings) && !hides_race
    }

    fn into_plan(self) -> Plan {
        let Self { mut plan, status, faults, steps, .. } = self;
        let guesses = &mut plan.guesses;
        if status == Some(Status::Limit) && !guesses.is_empty() {
            guesses.step_limit = Some(FINAL_RUNS * steps);
            guesses.doubts.push(format!(
                "no launch that was tried ended within {steps} steps, so buffers may be too short, \
                 and the run stops after {} unless `--max-steps` says otherwise",
                FINAL_RUNS * steps
            ));
        } else if (faults > 0 || status == Some(Status::Deadlock)) && !guesses.is_empty() {
            guesses.doubts.push("other guesses were tried, and each has a fault too".to_owned());
        }
        plan
    }
}
