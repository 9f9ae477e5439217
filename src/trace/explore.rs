//! Runs one setup under many schedules, and sorts out what came of them.

use std::hash::{DefaultHasher, Hash, Hasher};

use clap::ValueEnum;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::check::finding::Finding;
use crate::error::Result;
use crate::launch::Setup;
use crate::machine::{Printed, Status};
use crate::runner::{self, Options, Outcome};
use crate::schedule::Schedule;

/// What it takes to repeat one of the runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Choice {
    pub schedule: Schedule,
    pub seed: u64,
}

pub struct Exploration {
    pub runs: u32,
    /// For each of the merged findings, the first run that had it and how many did.
    pub sightings: Vec<(Choice, u32)>,
    /// The most frequent first.
    pub results: Vec<DistinctResult>,
}

/// The runs that ended alike, with the same buffers and the same printf lines in the same order.
pub struct DistinctResult {
    pub first: Choice,
    pub runs: u32,
    pub status: Result<Status>,
    /// The buffers that differ from those of the most frequent result.
    pub other_buffers: Vec<String>,
    pub printing: Printing,
}

/// How printf's output compares with that of the most frequent result.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Printing {
    Same,
    OtherOrder,
    OtherText,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Digest {
    status: Option<Status>,
    buffers: Vec<u64>,
    lines: u64,
    sorted_lines: u64,
}

struct Sample {
    choice: Choice,
    status: Result<Status>,
    digest: Digest,
    findings: Vec<Finding>,
    suppressed: Vec<Finding>,
}

/// The schedule that was asked for comes first. Emulation is left out: it hides more than it shows.
fn choices(options: &Options) -> impl Iterator<Item = Choice> {
    let asked = Choice { schedule: options.schedule, seed: options.seed };
    let is_wanted = move |fixed: &Schedule| {
        ![asked.schedule, Schedule::Random, Schedule::Emulation].contains(fixed)
    };
    let fixed = Schedule::value_variants().iter().copied().filter(is_wanted);
    let seeds = (1..).map(move |later: u64| asked.seed.wrapping_add(later));
    std::iter::once(asked)
        .chain(fixed.map(|schedule| Choice { schedule, seed: 0 }))
        .chain(seeds.map(|seed| Choice { schedule: Schedule::Random, seed }))
}

/// Returns the first run's outcome, with the findings of all and the worst status. Calls `finished`
/// after each run, on any thread.
pub fn explore(
    setup: &Setup,
    options: &Options,
    runs: u32,
    finished: &(dyn Fn() + Sync),
) -> (Outcome, Exploration) {
    let run = |Choice { schedule, seed }| {
        let jobs = Some(std::num::NonZeroUsize::MIN);
        let outcome = runner::run(setup, &Options { schedule, seed, jobs, ..options.clone() });
        finished();
        outcome
    };
    let mut later = choices(options).take(runs.max(1) as usize).collect::<Vec<_>>();
    let asked = later.remove(0);
    let (mut merged, later): (Outcome, Vec<Sample>) = rayon::join(
        || run(asked),
        || later.par_iter().map(|&choice| Sample::of(setup, choice, &run(choice))).collect(),
    );
    let samples: Vec<Sample> =
        std::iter::once(Sample::of(setup, asked, &merged)).chain(later).collect();
    let (findings, sightings) = merge_findings(&samples).into_iter().unzip();
    merged.findings = findings;
    let suppressed = samples.iter().flat_map(|sample| &sample.suppressed);
    let distinct = suppressed.map(|f| ((f.kind, &f.kernel, f.variable(), f.lines()), f.clone()));
    merged.suppressed = IndexMap::<_, _>::from_iter(distinct).into_values().collect();
    let gravity = |status: &&Result<Status>| match status {
        Ok(Status::Completed) => 0,
        Ok(Status::Trapped | Status::Deadlock) => 1,
        Ok(Status::Limit) | Err(_) => 2,
    };
    merged.status = samples
        .iter()
        .rev()
        .map(|s| &s.status)
        .max_by_key(gravity)
        .unwrap_or(&merged.status)
        .clone();
    let results = distinct_results(setup, &samples);
    (merged, Exploration { runs: samples.len() as u32, sightings, results })
}

fn digest_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Sample {
    fn of(setup: &Setup, choice: Choice, outcome: &Outcome) -> Self {
        let mut lines: Vec<&str> =
            outcome.printed.iter().map(|Printed { text, .. }| text.as_str()).collect();
        let in_order = digest_of(&lines);
        lines.sort_unstable();
        let buffers = setup
            .buffers
            .iter()
            .map(|buffer| digest_of(outcome.memory[buffer.allocation].to_vec()));
        let digest = Digest {
            status: outcome.status.clone().ok(),
            buffers: buffers.collect(),
            lines: in_order,
            sorted_lines: digest_of(&lines),
        };
        Self {
            choice,
            status: outcome.status.clone(),
            digest,
            findings: outcome.findings.clone(),
            suppressed: outcome.suppressed.clone(),
        }
    }
}

/// Findings of one kind on the same lines are one, shown as its gravest run first had it.
fn merge_findings(samples: &[Sample]) -> Vec<(Finding, (Choice, u32))> {
    let mut merged = IndexMap::new();
    for (run, sample) in samples.iter().enumerate() {
        for finding in &sample.findings {
            let key = (finding.kind, finding.space, &finding.kernel, finding.lines());
            let (shown, choice, runs, latest) =
                merged.entry(key).or_insert((finding, sample.choice, 1, run));
            *runs += u32::from(std::mem::replace(latest, run) != run);
            if finding.severity > shown.severity {
                (*shown, *choice) = (finding, sample.choice);
            }
        }
    }
    merged
        .into_values()
        .map(|(finding, choice, runs, _)| (finding.clone(), (choice, runs)))
        .collect()
}

fn distinct_results(setup: &Setup, samples: &[Sample]) -> Vec<DistinctResult> {
    let mut groups: IndexMap<&Digest, (&Sample, u32)> = IndexMap::new();
    samples.iter().for_each(|sample| groups.entry(&sample.digest).or_insert((sample, 0)).1 += 1);
    groups.sort_by(|_, one, _, other| other.1.cmp(&one.1));
    let Some((&usual, _)) = groups.first() else { return Vec::new() };
    let result = |(digest, &(sample, runs)): (&&Digest, &(&Sample, u32))| {
        let differing =
            (0..setup.buffers.len()).filter(|&at| digest.buffers[at] != usual.buffers[at]);
        DistinctResult {
            first: sample.choice,
            runs,
            status: sample.status.clone(),
            other_buffers: differing.map(|at| setup.buffers[at].name.clone()).collect(),
            printing: if digest.lines == usual.lines {
                Printing::Same
            } else if digest.sorted_lines == usual.sorted_lines {
                Printing::OtherOrder
            } else {
                Printing::OtherText
            },
        }
    };
    groups.iter().map(result).collect()
}
