//! A comparison for programs. Keys may be added, but those that exist keep their meaning.

use serde::Serialize;

use super::words;
use crate::check::finding::Scalar;
use crate::diff::{
    Action, BufferDifference, Cause, Change, Comparison, Confirmation, Event, Fate, Parting,
    Pattern, Side, Sides, Thread,
};
use crate::geometry::Dim3;
use crate::launch::Guess;
use crate::ptx::Space;
use crate::report::json::{self, FindingEntry};
use crate::report::wording::phrases;
use crate::trace::explore::Printing;

const MOST_PATTERNS: usize = 16;

#[derive(Serialize)]
pub struct DiffReport<'a> {
    format: u32,
    outputs_differ: bool,
    cause: &'static str,
    story: Vec<String>,
    modules: Sides<&'a String>,
    status: Sides<&'static str>,
    rounding: Option<RoundingEntry>,
    buffers: Vec<BufferEntry<'a>>,
    printf: Printing,
    first_difference: Option<PartingEntry<'a>>,
    changes: Vec<ChangeEntry<'a>>,
    patterns: Vec<PatternEntry<'a>>,
    threads: Coverage,
    findings: Sides<Vec<FindingEntry<'a>>>,
    inferred: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    guesses: &'a [Guess],
}

#[derive(Serialize)]
struct RoundingEntry {
    ulps: Option<u64>,
    confirmed_by: Option<Confirmation>,
}

#[derive(Serialize)]
struct Coverage {
    all: u64,
    compared: usize,
    cut_short: usize,
}

#[derive(Serialize)]
struct BufferEntry<'a> {
    name: &'a str,
    elements: usize,
    differing: usize,
    ulps: Option<u64>,
    examples: Vec<ExampleEntry>,
}

#[derive(Serialize)]
struct ExampleEntry {
    element: usize,
    #[serde(flatten)]
    values: Sides<String>,
}

#[derive(Serialize)]
struct ThreadEntry {
    launch: usize,
    block: Dim3,
    thread: Dim3,
}

#[derive(Serialize)]
struct EventEntry<'a> {
    action: Action,
    file: &'a str,
    line: u32,
    ptx_line: u32,
    variable: Option<&'a str>,
    offset: Option<u32>,
    value: Option<String>,
}

#[derive(Serialize)]
struct PartingEntry<'a> {
    #[serde(flatten)]
    thread: ThreadEntry,
    #[serde(flatten)]
    events: Sides<EventEntry<'a>>,
}

#[derive(Serialize)]
struct ChangeEntry<'a> {
    fate: Fate,
    action: Action,
    build: Side,
    variable: Option<&'a str>,
    space: Option<Space>,
    file: &'a str,
    line: u32,
    count: u64,
}

#[derive(Serialize)]
struct PatternEntry<'a> {
    threads: usize,
    example: ThreadEntry,
    rows: Vec<RowEntry<'a>>,
}

#[derive(Serialize)]
struct RowEntry<'a> {
    fate: Option<Fate>,
    #[serde(flatten)]
    events: Sides<Option<EventEntry<'a>>>,
}

impl<'a> DiffReport<'a> {
    pub fn new(comparison: &'a Comparison) -> Self {
        let Comparison { modules, outcomes, outputs, survey, cause, .. } = comparison;
        let ulps = outputs.buffers.iter().filter_map(|buffer| buffer.ulps).max();
        let guesses = &outcomes.optimised.guesses;
        Self {
            format: json::FORMAT,
            outputs_differ: outputs.differ(),
            cause: cause.name(),
            story: words::story(comparison),
            modules: modules.as_ref(),
            status: outcomes.as_ref().map(|outcome| json::status(&outcome.status)),
            rounding: match *cause {
                Cause::Rounding(confirmed_by) => Some(RoundingEntry { ulps, confirmed_by }),
                _ => None,
            },
            buffers: outputs.buffers.iter().map(buffer).collect(),
            printf: outputs.printing,
            first_difference: survey.parting.as_ref().map(parting),
            changes: survey.changes.iter().map(change).collect(),
            patterns: survey.patterns.iter().take(MOST_PATTERNS).map(pattern).collect(),
            threads: Coverage {
                all: survey.all_threads,
                compared: survey.recorded_threads,
                cut_short: survey.cut_threads,
            },
            findings: outcomes.as_ref().map(|outcome| json::findings(&outcome.findings)),
            inferred: !guesses.is_empty(),
            guesses: &guesses.list,
        }
    }
}

fn buffer(buffer: &BufferDifference) -> BufferEntry<'_> {
    let example = |&(element, bits): &(usize, Sides<u64>)| ExampleEntry {
        element,
        values: bits.map(|bits| phrases::value(Scalar { ty: buffer.ty, bits })),
    };
    BufferEntry {
        name: &buffer.name,
        elements: buffer.length,
        differing: buffer.count,
        ulps: buffer.ulps,
        examples: buffer.examples.iter().map(example).collect(),
    }
}

fn thread(Thread { launch, block, position, .. }: Thread) -> ThreadEntry {
    ThreadEntry { launch, block, thread: position }
}

fn event(Event { action, source, target, .. }: &Event) -> EventEntry<'_> {
    EventEntry {
        action: *action,
        file: &source.file,
        line: source.line,
        ptx_line: source.place.ptx_line,
        variable: target.as_ref().map(|target| &*target.variable.name),
        offset: target.as_ref().map(|target| target.offset),
        value: target.as_ref().map(|target| phrases::value(target.value)),
    }
}

fn parting(parting: &Parting) -> PartingEntry<'_> {
    PartingEntry { thread: thread(parting.thread), events: parting.events.as_ref().map(event) }
}

fn change(change: &Change) -> ChangeEntry<'_> {
    ChangeEntry {
        fate: change.fate,
        action: change.action,
        build: change.side,
        variable: change.variable.as_ref().map(|variable| &*variable.name),
        space: change.variable.as_ref().map(|variable| variable.space),
        file: &change.source.file,
        line: change.source.line,
        count: change.count,
    }
}

fn pattern(Pattern { threads, example }: &Pattern) -> PatternEntry<'_> {
    let row = |&row: &Sides<Option<usize>>| RowEntry {
        fate: example.leading(row).map(|(side, at)| example.steps[side][at].fate),
        events: Sides::from_fn(|side| row[side].map(|at| event(&example.steps[side][at].event))),
    };
    let rows = example.rows.iter().map(row).collect();
    PatternEntry { threads: threads.len(), example: thread(example.thread), rows }
}
