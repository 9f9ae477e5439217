//! One answer to a whole bug report, all of it derived from runs.
//!
//! `targets` puts each build on an old and a new machine, and `survey` runs them under many
//! schedules. `problems` merges what was found, `fix` tries barriers and fences, `scratch` studies
//! memory that threads take for their own, `results` sorts the outputs, and `observed` judges what
//! the user saw.

pub mod fix;
mod lines;
pub mod observed;
mod problems;
mod results;
mod scratch;
mod survey;
mod targets;

use serde::Serialize;

use self::fix::Repairs;
use self::observed::{Judgement, Observation};
pub use self::problems::{Problems, has_read, members, race_of};
pub use self::results::{Grade, Results, Standard};
pub use self::scratch::Looping;
use self::scratch::Scratch;
pub use self::survey::{Config, SEEDS, Survey, Trial};
pub use self::targets::{Request, Target, Targets};
use crate::diff::{self, Cause, Comparison, Side, Sides};
use crate::error::Result;
use crate::runner::Options;
use crate::sources::Sources;

pub struct Explanation {
    pub survey: Survey,
    pub problems: Problems,
    /// Of the two builds, where there are two and both come to an end.
    pub comparison: Option<Comparison>,
    pub repairs: Repairs,
    pub looping: Option<Looping>,
    pub results: Results,
    pub observed: Option<Judgement>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Clean,
    Rounding,
    Bug,
}

/// An error where nothing was found and a build could not run to its end.
pub fn explain(
    targets: Vec<Target>,
    max_steps: Option<u64>,
    observation: Option<&Observation>,
    sources: &Sources,
) -> Result<Explanation> {
    let survey = Survey::run(targets, max_steps);
    let mut problems = Problems::of(&survey);
    if problems.serious.is_empty() {
        survey.check_ended()?;
    }
    let scratch = Scratch::study(&survey, &problems.serious);
    let looping = scratch.as_ref().and_then(|scratch| scratch.looping.clone());
    if let Some(looping) = &looping {
        problems.lead_with_line(looping.line);
    }
    let repairs = Repairs::search(&survey, &problems.serious, sources);
    Ok(Explanation {
        comparison: compare_builds(&survey),
        results: Results::of(&survey, &repairs, scratch.as_ref()),
        observed: observation.map(|seen| Judgement::of(seen, &survey, &problems.serious)),
        survey,
        problems,
        repairs,
        looping,
    })
}

fn compare_builds(survey: &Survey) -> Option<Comparison> {
    let [optimised, debug] = Side::BOTH.map(|build| survey.home(build));
    let (optimised, debug) = optimised.zip(debug)?;
    let setups = Sides { optimised, debug }.map(|target| &survey.targets[target].setup);
    let max_steps = Some(survey.step_limit(optimised).max(survey.step_limit(debug)));
    diff::compare(setups, &Options { max_steps, ..Options::default() }).ok()
}

impl Explanation {
    pub fn verdict(&self) -> Verdict {
        let cause = self.comparison.as_ref().map(|comparison| &comparison.cause);
        if !self.problems.serious.is_empty() {
            Verdict::Bug
        } else if matches!(cause, Some(Cause::Rounding(_))) || self.results.differ_only_slightly {
            Verdict::Rounding
        } else {
            Verdict::Clean
        }
    }
}
