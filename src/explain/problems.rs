//! Merges the findings of all runs into a few problems: one for each kind of bug on each variable.

use std::cmp::Reverse;

use indexmap::IndexMap;

use super::{Survey, Trial};
use crate::check::finding::{Detail, Finding, Kind, Severity};
use crate::check::race::Race;
use crate::program::AccessKind;
use crate::runner;

/// Each problem is its most telling finding, with all the others as its consequences.
pub struct Problems {
    /// Errors and warnings on the user's machine, the likeliest cause of a wrong result first.
    pub serious: Vec<Finding>,
    pub notes: Vec<Finding>,
    /// Errors and warnings that only the other machine has.
    pub elsewhere: Vec<Finding>,
}

impl Problems {
    pub fn of(survey: &Survey) -> Self {
        let trials = |is_home| {
            survey.trials.iter().filter(move |trial| survey.target_of(trial).is_home == is_home)
        };
        let serious = merge(trials(true), is_serious);
        let is_known = |finding: &Finding| {
            let mut known = serious.iter().flat_map(members);
            known.any(|other| (other.kind, other.variable()) == (finding.kind, finding.variable()))
        };
        Self {
            notes: merge(trials(true), |finding| !is_serious(finding) && !is_known(finding)),
            elsewhere: merge(trials(false), |finding| is_serious(finding) && !is_known(finding)),
            serious,
        }
    }

    /// Lets a race of this line with a read stand for its problem.
    pub fn lead_with_line(&mut self, line: u32) {
        let is_wanted = |finding: &Finding| {
            has_read(finding) && finding.sites.iter().any(|site| site.line().1 == line)
        };
        for problem in self.serious.iter_mut().filter(|problem| !is_wanted(problem)) {
            let mut others = std::mem::take(&mut problem.consequences);
            let is_alike = |other: &&mut Finding| other.variable() == problem.variable();
            if let Some(lead) = others.iter_mut().filter(is_alike).find(|other| is_wanted(other)) {
                std::mem::swap(problem, lead);
            }
            problem.consequences = others;
        }
    }
}

pub fn is_serious(finding: &Finding) -> bool {
    finding.severity > Severity::Note
}

/// The problem's leading finding, and then the others.
pub fn members(problem: &Finding) -> impl Iterator<Item = &Finding> + Clone {
    std::iter::once(problem).chain(&problem.consequences)
}

pub fn race_of(finding: &Finding) -> Option<&Race> {
    match &finding.detail {
        Detail::Race(race) => Some(race),
        _ => None,
    }
}

/// Whether it is a race in which one side reads, if only as a part of an atomic.
pub fn has_read(finding: &Finding) -> bool {
    race_of(finding).is_some_and(|race| race.accesses.iter().any(|a| a.0 != AccessKind::Write))
}

fn merge<'a>(
    trials: impl Iterator<Item = &'a Trial>,
    is_wanted: impl Fn(&Finding) -> bool,
) -> Vec<Finding> {
    let subject = |finding: &'a Finding| (finding.kind, &finding.kernel, finding.variable());
    let weight = |finding: &Finding| (finding.severity, race_of(finding).map(|race| race.distance));
    let mut by_lines = IndexMap::<_, (&Finding, _)>::new();
    // What one run files under another finding belongs there in all.
    let mut filed_under = IndexMap::new();
    for root in trials.flat_map(|trial| &trial.outcome.findings).filter(|root| is_wanted(root)) {
        let family = *filed_under.entry(subject(root)).or_insert(subject(root));
        for (finding, _) in runner::flatten(std::slice::from_ref(root)) {
            if is_wanted(finding) {
                filed_under.entry(subject(finding)).or_insert(family);
                let key = (subject(finding), finding.lines());
                let (kept, _) = by_lines.entry(key).or_insert((finding, family));
                if weight(finding) > weight(kept) {
                    *kept = finding;
                }
            }
        }
    }
    let mut families = IndexMap::<_, Vec<Finding>>::new();
    for (finding, family) in by_lines.into_values() {
        let alone = Finding { consequences: Vec::new(), ..finding.clone() };
        families.entry(family).or_default().push(alone);
    }
    let nest = |((kind, _, variable), mut family): ((Kind, _, Option<&str>), Vec<Finding>)| {
        // A race with a read shows how a wrong value gets out.
        let telling = |one: &Finding| {
            let is_on_subject = (one.kind, one.variable()) == (kind, variable);
            (is_on_subject, one.severity, has_read(one), weight(one))
        };
        let rank = |&at: &usize| {
            (Reverse(telling(&family[at])), race_of(&family[at]).map(|_| family[at].lines()))
        };
        let lead = (0..family.len()).min_by_key(rank)?;
        let lead = family.remove(lead);
        Some(Finding { consequences: family, ..lead })
    };
    let mut problems: Vec<Finding> = families.into_iter().filter_map(nest).collect();
    problems.sort_by_key(|problem| Reverse((problem.severity, problem.kind == Kind::DataRace)));
    problems
}
