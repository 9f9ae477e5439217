//! Reports for programs. Keys may be added, but those that exist keep their meaning.

use indexmap::IndexMap;
use serde::Serialize;
use serde_json::Value;

use super::exploration::ExplorationEntry;
use super::profile::ProfileEntry;
use super::wording::{self, phrases};
use crate::check::finding::{Finding, Kind, Scalar, Severity, Site};
use crate::error::Error;
use crate::geometry::Dim3;
use crate::launch::Guess;
use crate::launch::npy::Array;
use crate::machine::Status;
use crate::ptx::Space;
use crate::runner::{self, Outcome};
use crate::schedule::Stats;
use crate::trace::print_order::{self, Reason};

pub const FORMAT: u32 = 1;

#[derive(Serialize)]
pub struct RunReport<'a> {
    format: u32,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorEntry<'a>>,
    findings: Vec<FindingEntry<'a>>,
    printf: Vec<PrintfEntry<'a>>,
    stats: Stats,
    inferred: bool,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    guesses: &'a [Guess],
    #[serde(skip_serializing_if = "Option::is_none")]
    hypothesis: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exploration: Option<ExplorationEntry<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    profile: Vec<ProfileEntry>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    buffers: IndexMap<&'a str, Vec<Value>>,
}

#[derive(Serialize)]
pub struct ErrorEntry<'a> {
    message: &'a str,
    file: Option<&'a str>,
    line: Option<u32>,
    column: Option<usize>,
    text: Option<&'a str>,
    advice: &'a [String],
}

#[derive(Serialize)]
pub struct FindingEntry<'a> {
    kind: Kind,
    severity: Severity,
    space: Option<Space>,
    message: String,
    cause: String,
    advice: Vec<String>,
    kernel: &'a str,
    launch: usize,
    variable: Option<&'a str>,
    element: Option<i64>,
    offset: Option<i64>,
    count: u64,
    inferred: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    stands_for_more: bool,
    consequence_of: Option<usize>,
    sites: Vec<SiteEntry<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    calls: Vec<CallEntry<'a>>,
}

#[derive(Serialize)]
struct CallEntry<'a> {
    name: &'static str,
    label: String,
    function: Option<&'a str>,
    file: Option<&'a str>,
    line: Option<u32>,
}

#[derive(Serialize)]
struct SiteEntry<'a> {
    label: Option<String>,
    module: &'a str,
    ptx_line: u32,
    ptx: &'a str,
    frames: Vec<FrameEntry<'a>>,
    block: Dim3,
    thread: Dim3,
    value: Option<String>,
}

#[derive(Serialize)]
struct FrameEntry<'a> {
    file: &'a str,
    line: u32,
    column: u32,
    function: Option<&'a str>,
}

#[derive(Serialize)]
struct PrintfEntry<'a> {
    text: &'a str,
    block: Dim3,
    thread: Dim3,
    cycle: Option<u64>,
    phase: u32,
    follows_by: Option<Reason>,
}

impl<'a> RunReport<'a> {
    pub fn new(outcome: &'a Outcome) -> Self {
        let printf = outcome.printed.iter().zip(print_order::reasons(&outcome.printed)).map(
            |(line, follows_by)| PrintfEntry {
                text: &line.text,
                block: line.block,
                thread: line.thread,
                cycle: line.cycle,
                phase: line.phase,
                follows_by,
            },
        );
        Self {
            format: FORMAT,
            status: status(&outcome.status),
            error: outcome.status.as_ref().err().map(ErrorEntry::new),
            findings: findings(&outcome.findings),
            printf: printf.collect(),
            stats: outcome.stats,
            inferred: !outcome.guesses.is_empty(),
            guesses: &outcome.guesses.list,
            profile: outcome.profiles.iter().map(ProfileEntry::new).collect(),
            hypothesis: outcome.is_hypothetical.then_some(wording::RECONVERGENCE_FAULT),
            exploration: None,
            buffers: IndexMap::new(),
        }
    }

    /// For a run that never started.
    pub fn refused(error: &'a Error) -> Self {
        Self {
            format: FORMAT,
            status: "error",
            error: Some(ErrorEntry::new(error)),
            findings: Vec::new(),
            printf: Vec::new(),
            stats: Stats::default(),
            inferred: false,
            guesses: &[],
            profile: Vec::new(),
            hypothesis: None,
            exploration: None,
            buffers: IndexMap::new(),
        }
    }

    /// JSON has no infinity or NaN, so those are strings.
    pub fn add_buffer(&mut self, name: &'a str, array: &Array) {
        let number = |bits| {
            let text = phrases::value(Scalar { ty: array.ty.ptx_type(), bits });
            text.parse().map_or(Value::String(text), Value::Number)
        };
        self.buffers.insert(name, array.elements().map(number).collect());
    }
}

pub fn status(status: &Result<Status, Error>) -> &'static str {
    match status {
        Ok(Status::Completed) => "completed",
        Ok(Status::Deadlock) => "deadlock",
        Ok(Status::Trapped) => "trapped",
        Ok(Status::Limit) => "limit",
        Err(_) => "error",
    }
}

/// One flat list, so that a program that looks for a kind finds it among consequences too.
pub fn findings(findings: &[Finding]) -> Vec<FindingEntry<'_>> {
    let flat = runner::flatten(findings).into_iter();
    flat.map(|(finding, cause)| FindingEntry::new(finding, cause)).collect()
}

impl<'a> ErrorEntry<'a> {
    pub fn new(error: &'a Error) -> Self {
        let excerpt = error.excerpt();
        Self {
            message: error.message(),
            file: excerpt.map(|excerpt| &*excerpt.file),
            line: excerpt.map(|excerpt| excerpt.line),
            column: excerpt.map(|excerpt| excerpt.column()),
            text: excerpt.map(|excerpt| &*excerpt.text),
            advice: error.help(),
        }
    }
}

impl<'a> FindingEntry<'a> {
    fn new(finding: &'a Finding, consequence_of: Option<usize>) -> Self {
        let words = wording::explain(finding);
        let mut labels = words.labels.into_iter();
        let element = finding.element.as_ref();
        let calls = finding.calls.iter().zip(wording::call_labels(finding));
        let calls = calls.map(|(call, label)| CallEntry {
            name: call.name,
            label,
            function: call.function.as_deref(),
            file: call.frame.as_ref().map(|frame| &*frame.file),
            line: call.frame.as_ref().map(|frame| frame.line),
        });
        Self {
            kind: finding.kind,
            severity: finding.severity,
            space: finding.space,
            message: words.headline,
            cause: words.why,
            advice: words.help,
            kernel: &finding.kernel,
            launch: finding.launch,
            variable: element.map(|element| &*element.variable),
            element: element.and_then(phrases::element_index),
            offset: element.map(|element| element.offset),
            count: finding.count,
            inferred: finding.inferred,
            stands_for_more: finding.stands_for_more,
            consequence_of,
            sites: finding.sites.iter().map(|site| SiteEntry::new(site, labels.next())).collect(),
            calls: calls.collect(),
        }
    }
}

impl<'a> SiteEntry<'a> {
    fn new(site: &'a Site, label: Option<String>) -> Self {
        let frames = site.place.frames.iter().map(|frame| FrameEntry {
            file: &frame.file,
            line: frame.line,
            column: frame.column,
            function: frame.function.as_deref(),
        });
        Self {
            label,
            module: &site.place.module,
            ptx_line: site.place.ptx_line,
            ptx: site.place.ptx_text.trim(),
            frames: frames.collect(),
            block: site.block,
            thread: site.thread,
            value: site.value.map(phrases::value),
        }
    }
}
