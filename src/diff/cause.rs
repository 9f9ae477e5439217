//! Names the cause of a difference, and tests it with further runs where it can.

use serde::Serialize;

use super::{Outputs, Parting, Side, Sides, run_both};
use crate::check::finding::{Finding, Kind, Severity};
use crate::error::Result;
use crate::launch::Setup;
use crate::program::{Action, Fusion};
use crate::runner::{self, Options, Outcome};
use crate::schedule::Schedule;
use crate::trace::explore::Printing;

/// How many random schedules of each build look for a result that depends on order.
const SEEDS: u64 = 3;
/// A trial may take this many times the steps of the longer run. Code that needs a true `fma` may
/// never end without.
const TRIAL_STEPS: u64 = 16;

#[derive(Clone, Debug)]
pub enum Cause {
    /// The outputs are the same.
    None,
    Finding(Box<Finding>),
    /// One build alone gives other outputs under the random schedule with this seed.
    Order {
        side: Side,
        seed: u64,
    },
    /// Unconfirmed where the differences are slight, and yet remain without fusion.
    Rounding(Option<Confirmation>),
    Unknown,
}

/// What makes the outputs the same, bit for bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Confirmation {
    /// Every multiply-add of the optimised build is rounded twice.
    OptimisedUnfused,
    /// Those of both are, since both have some, as in the math library.
    BothUnfused,
}

impl Cause {
    /// As JSON spells it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::Finding(finding) => finding.kind.name(),
            Self::Order { .. } => "order",
            Self::Rounding(_) => "rounding",
            Self::Unknown => "unknown",
        }
    }
}

pub struct Evidence<'a> {
    pub setups: Sides<&'a Setup>,
    pub options: &'a Options,
    pub outcomes: Sides<&'a Outcome>,
    pub outputs: &'a Outputs,
}

impl Evidence<'_> {
    /// With whether fusion alone accounts for the difference.
    pub fn cause(&self, findings: &[&Finding], parting: Option<&Parting>) -> Result<(Cause, bool)> {
        if !self.outputs.differ() {
            return Ok((Cause::None, false));
        }
        let suspect = likeliest(findings, parting);
        let blame = |finding: &Finding| Cause::Finding(Box::new(finding.clone()));
        let error = suspect.filter(|finding| finding.severity == Severity::Error);
        let unfused = self.without_fusion()?;
        let cause = match (error, &unfused) {
            // What a racing kernel gives means nothing, down to its last bits.
            (Some(race), _) if race.kind == Kind::DataRace => blame(race),
            (_, Ok(confirmation)) => Cause::Rounding(Some(*confirmation)),
            (Some(finding), _) => blame(finding),
            (None, Err(remaining)) => match self.order(remaining) {
                Some(order) => order,
                None if self.is_accounted_for(remaining, &[]) => Cause::Rounding(None),
                None => suspect.map_or(Cause::Unknown, blame),
            },
        };
        Ok((cause, unfused.is_ok()))
    }

    fn trial_options(&self) -> Options {
        let steps = self.outcomes.map(|outcome| outcome.stats.warp_instructions);
        let max_steps = Some(steps.optimised.max(steps.debug).saturating_mul(TRIAL_STEPS));
        Options { checks: None, max_steps, ..self.options.clone() }
    }

    /// What makes the outputs the same, or else how they differ with nothing fused.
    fn without_fusion(&self) -> Result<Result<Confirmation, Outputs>> {
        let split = self.setups.map(|setup| setup.with_fusion(Fusion::Split)).transpose()?;
        let unfused = run_both(split.as_ref(), &self.trial_options());
        let against =
            |debug| Outputs::between(self.setups, Sides { optimised: &unfused.optimised, debug });
        if !against(self.outcomes.debug).differ() {
            return Ok(Ok(Confirmation::OptimisedUnfused));
        }
        let remaining = against(&unfused.debug);
        let have_ended = remaining.status.debug == self.outputs.status.debug;
        Ok(if remaining.differ() || !have_ended {
            Err(remaining)
        } else {
            Ok(Confirmation::BothUnfused)
        })
    }

    fn order(&self, remaining: &Outputs) -> Option<Cause> {
        let (mut variations, mut cause) = (Vec::new(), None);
        let sides = Side::BOTH.into_iter().filter(|&side| has_atomics(self.setups[side]));
        for (side, seed) in sides.flat_map(|side| (1..=SEEDS).map(move |seed| (side, seed))) {
            let options = Options { schedule: Schedule::Random, seed, ..self.trial_options() };
            let (setup, usual) = (self.setups[side], self.outcomes[side]);
            let shuffled = runner::run(setup, &options);
            let twice = Sides { optimised: setup, debug: setup };
            let variation = Outputs::between(twice, Sides { optimised: usual, debug: &shuffled });
            if !variation.status.differ() && overlap(&variation, self.outputs) {
                cause = cause.or(Some(Cause::Order { side, seed }));
                variations.push(variation);
                if self.is_accounted_for(remaining, &variations) {
                    return cause;
                }
            }
        }
        None
    }

    /// Whether each output that differs is slight, or needs fusion to differ, or varies anyway.
    fn is_accounted_for(&self, remaining: &Outputs, variations: &[Outputs]) -> bool {
        let has_other_text = |outputs: &Outputs| outputs.printing == Printing::OtherText;
        let is_text_accounted_for = !has_other_text(self.outputs)
            || !has_other_text(remaining)
            || variations.iter().any(has_other_text);
        let are_buffers_accounted_for = self.outputs.buffers.iter().all(|buffer| {
            buffer.is_slight
                || !has_buffer(remaining, &buffer.name)
                || variations.iter().any(|variation| has_buffer(variation, &buffer.name))
        });
        is_text_accounted_for && are_buffers_accounted_for && !self.outputs.status.differ()
    }
}

fn has_buffer(outputs: &Outputs, name: &str) -> bool {
    outputs.buffers.iter().any(|buffer| buffer.name == name)
}

fn overlap(one: &Outputs, other: &Outputs) -> bool {
    one.buffers.iter().any(|buffer| has_buffer(other, &buffer.name))
        || [one.printing, other.printing] == [Printing::OtherText; 2]
}

fn has_atomics(setup: &Setup) -> bool {
    let mut code = setup.launches.iter().flat_map(|launch| &launch.kernel.code);
    code.any(|instruction| matches!(instruction.action, Action::Atomic(_)))
}

/// The gravest; then one on the variable, or else the line, where the values part; then a race.
fn likeliest<'a>(findings: &[&'a Finding], parting: Option<&Parting>) -> Option<&'a Finding> {
    let event = parting.map(|parting| &parting.events.debug);
    let weight = |finding: &&Finding| {
        let variable = event.and_then(|event| event.target.as_ref()).map(|at| &at.variable.name);
        let is_on_variable =
            finding.element.as_ref().is_some_and(|e| Some(&e.variable) == variable);
        let is_on_line = event.is_some_and(|event| {
            let source = &event.source;
            finding.lines().iter().any(|at| at.1 == source.line && at.0.ends_with(&source.file))
        });
        (finding.severity, is_on_variable || is_on_line, finding.kind == Kind::DataRace, is_on_line)
    };
    findings.iter().rev().copied().max_by_key(weight)
}
