//! What `--explore` adds to a report.

use std::fmt::Write;

use serde::Serialize;

use super::wording::phrases;
use super::{escape, json};
use crate::machine::Status;
use crate::schedule::Schedule;
use crate::trace::explore::{Choice, DistinctResult, Exploration, Printing};

const MOST_RESULTS: usize = 10;

/// Gives the command line that repeats a run.
pub type Command<'a> = &'a dyn Fn(Choice) -> String;

/// What follows finding number `index`.
pub fn sighting(exploration: &Exploration, index: usize, command: Command) -> String {
    let (choice, runs) = exploration.sightings[index];
    format!(
        "  found by {runs} of {} schedules, such as: {}\n",
        exploration.runs,
        escape::one_line(&command(choice))
    )
}

pub fn results(exploration: &Exploration, command: Command) -> String {
    let Exploration { runs, results, .. } = exploration;
    let schedules = phrases::amount((*runs).into(), "schedule");
    if results.len() == 1 {
        return format!(
            "{schedules} gave one outcome: the same buffers, and the same printf lines in the same order.\n\n"
        );
    }
    let mut text = format!("{schedules} gave {} different outcomes:\n", results.len());
    for (index, result) in results.iter().take(MOST_RESULTS).enumerate() {
        let how = if index == 0 { "the most frequent".to_owned() } else { differences(result) };
        let ending = Some(&result.status).filter(|&status| *status != Ok(Status::Completed));
        let ending =
            ending.map(|status| format!("; status {}", json::status(status))).unwrap_or_default();
        let _ = writeln!(text, "{:>6} x  {}{ending}", result.runs, escape::one_line(&how));
        let _ = writeln!(text, "          {}", escape::one_line(&command(result.first)));
    }
    if results.len() > MOST_RESULTS {
        let _ = writeln!(
            text,
            "  and {} more, which `--format json` lists",
            results.len() - MOST_RESULTS
        );
    }
    text + "\n"
}

fn differences(result: &DistinctResult) -> String {
    let names: Vec<String> = result.other_buffers.iter().map(|name| format!("`{name}`")).collect();
    let buffers = (!names.is_empty()).then(|| format!("other values in {}", phrases::list(&names)));
    let printing = match result.printing {
        Printing::Same => None,
        Printing::OtherOrder => Some("the same printf lines in another order".to_owned()),
        Printing::OtherText => Some("other printf lines".to_owned()),
    };
    let all: Vec<String> = buffers.into_iter().chain(printing).collect();
    if all.is_empty() { "the same output".to_owned() } else { all.join("; ") }
}

#[derive(Serialize)]
pub struct ExplorationEntry<'a> {
    runs: u32,
    outcomes: Vec<OutcomeEntry<'a>>,
    /// One for each finding that is no consequence.
    findings: Vec<RunsEntry>,
}

#[derive(Serialize)]
struct OutcomeEntry<'a> {
    #[serde(flatten)]
    runs: RunsEntry,
    status: &'static str,
    other_buffers: &'a [String],
    printf: Printing,
}

#[derive(Serialize)]
struct RunsEntry {
    count: u32,
    schedule: Schedule,
    seed: u64,
    command: String,
}

impl<'a> ExplorationEntry<'a> {
    pub fn new(exploration: &'a Exploration, command: Command) -> Self {
        let runs = |choice: Choice, count| RunsEntry {
            count,
            schedule: choice.schedule,
            seed: choice.seed,
            command: command(choice),
        };
        let outcome = |result: &'a DistinctResult| OutcomeEntry {
            runs: runs(result.first, result.runs),
            status: json::status(&result.status),
            other_buffers: &result.other_buffers,
            printf: result.printing,
        };
        Self {
            runs: exploration.runs,
            outcomes: exploration.results.iter().map(outcome).collect(),
            findings: exploration
                .sightings
                .iter()
                .map(|&(choice, count)| runs(choice, count))
                .collect(),
        }
    }
}
