//! The answer for programs.

use serde::Serialize;

use super::{fixes, observed, story};
use crate::diff::Side;
use crate::explain::fix::{Edge, Insertion, Repair, SCHEDULES};
use crate::explain::observed::{Bearing, Judgement, Likeness};
use crate::explain::{Explanation, Grade, Trial, Verdict, members};
use crate::launch::Guess;
use crate::report::json::{self, FindingEntry};
use crate::schedule::Schedule;

#[derive(Serialize)]
pub struct ExplanationReport<'a> {
    format: u32,
    verdict: Verdict,
    summary: String,
    findings: Vec<FindingEntry<'a>>,
    notes: Vec<FindingEntry<'a>>,
    other_machine_findings: Vec<FindingEntry<'a>>,
    fixes: Vec<FixEntry<'a>>,
    /// As `diff` names it.
    builds_differ_by: Option<&'static str>,
    runs: Vec<RunEntry>,
    inferred: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    guesses: &'a [Guess],
    #[serde(skip_serializing_if = "Option::is_none")]
    observed: Option<ObservedEntry>,
}

#[derive(Serialize)]
struct FixEntry<'a> {
    finding: usize,
    description: String,
    verified: bool,
    build: Option<Side>,
    schedules: usize,
    insertions: Vec<InsertionEntry<'a>>,
}

#[derive(Serialize)]
struct InsertionEntry<'a> {
    statement: String,
    file: &'a str,
    line: u32,
    position: Edge,
}

#[derive(Serialize)]
struct RunEntry {
    build: Side,
    arch: String,
    schedule: Schedule,
    seed: u64,
    status: &'static str,
    right: Option<bool>,
    result: Option<usize>,
    command: Option<String>,
}

#[derive(Serialize)]
struct ObservedEntry {
    legal: Option<bool>,
    reason: String,
    reproduced_by: Vec<String>,
    bearing_findings: Vec<usize>,
    unrelated_findings: Vec<usize>,
    hypothesis: Option<HypothesisEntry>,
}

#[derive(Serialize)]
struct HypothesisEntry {
    description: String,
    likeness: Likeness,
    command: Option<String>,
}

impl<'a> ExplanationReport<'a> {
    pub fn new(explanation: &'a Explanation) -> Self {
        let Explanation { survey, problems, results, .. } = explanation;
        let guesses = &survey.targets[0].setup.guesses.list;
        let run = |(trial, &grade)| RunEntry::new(explanation, trial, grade);
        Self {
            format: json::FORMAT,
            verdict: explanation.verdict(),
            summary: story::verdict(explanation),
            findings: json::findings(&problems.serious),
            notes: json::findings(&problems.notes),
            other_machine_findings: json::findings(&problems.elsewhere),
            fixes: (0..problems.serious.len())
                .flat_map(|at| FixEntry::all(explanation, at))
                .collect(),
            builds_differ_by: explanation.comparison.as_ref().map(|found| found.cause.name()),
            runs: survey.trials.iter().zip(&results.grades).map(run).collect(),
            inferred: !guesses.is_empty(),
            guesses,
            observed: explanation
                .observed
                .as_ref()
                .map(|seen| ObservedEntry::new(explanation, seen)),
        }
    }
}

/// Where a problem's leading finding stands in the flat list.
fn position(explanation: &Explanation, problem: usize) -> usize {
    explanation.problems.serious[..problem].iter().flat_map(members).count()
}

impl<'a> FixEntry<'a> {
    fn all(explanation: &'a Explanation, problem: usize) -> Vec<Self> {
        let advice = |description| Self {
            finding: position(explanation, problem),
            description,
            verified: false,
            build: None,
            schedules: 0,
            insertions: Vec::new(),
        };
        match &explanation.repairs.each[problem] {
            Repair::Checked { insertions, build } => vec![Self {
                verified: true,
                build: Some(*build),
                schedules: SCHEDULES,
                insertions: insertions.iter().map(InsertionEntry::new).collect(),
                ..advice(fixes::change(insertions))
            }],
            Repair::Included => Vec::new(),
            _ => fixes::unchecked(explanation, problem).into_iter().map(advice).collect(),
        }
    }
}

impl<'a> InsertionEntry<'a> {
    fn new(insertion: &'a Insertion) -> Self {
        let (line, position) = (&insertion.place.line, insertion.place.edge);
        Self {
            statement: fixes::statement(insertion),
            file: &line.file,
            line: line.number,
            position,
        }
    }
}

impl RunEntry {
    fn new(Explanation { survey, .. }: &Explanation, trial: &Trial, grade: Grade) -> Self {
        let target = survey.target_of(trial);
        Self {
            build: target.build,
            arch: target.setup.arch.to_string(),
            schedule: trial.config.schedule,
            seed: trial.config.seed,
            status: json::status(&trial.outcome.status),
            right: matches!(grade, Grade::Right | Grade::Wrong).then_some(grade == Grade::Right),
            result: if let Grade::Like(kind) = grade { Some(kind) } else { None },
            command: survey.command(trial.config, &[]),
        }
    }
}

impl ObservedEntry {
    fn new(explanation: &Explanation, seen: &Judgement) -> Self {
        let command = |config| observed::command(explanation, seen, config);
        let faulty = seen.fault.filter(|&(_, likeness)| likeness > Likeness::SameKind);
        let configs = seen.reproduced_by.iter().copied().chain(faulty.map(|(config, _)| config));
        let findings = |is_unrelated: bool| {
            let all = 0..seen.bearings.len();
            let chosen =
                all.filter(|&at| (seen.bearings[at] == Bearing::Unrelated) == is_unrelated);
            chosen.map(|problem| position(explanation, problem)).collect()
        };
        Self {
            legal: seen.is_legal(),
            reason: observed::ruling(explanation, seen),
            reproduced_by: configs.filter_map(command).collect(),
            bearing_findings: findings(false),
            unrelated_findings: findings(true),
            hypothesis: seen.fault.map(|(config, likeness)| HypothesisEntry {
                description: observed::hypothesis(seen, likeness),
                likeness,
                command: command(config),
            }),
        }
    }
}
