//! The report of a whole program's run, as text and as JSON.

use std::collections::BTreeMap;
use std::process::ExitStatus;

use serde::Serialize;

use super::json::{self, ErrorEntry, FindingEntry};
use super::wording::phrases;
use super::{Sources, escape, text};
use crate::cuda::gpu::{KernelTally, Record, Stop, Unchecked};
use crate::explain::Verdict;
use crate::machine::Status;
use crate::program::names;
use crate::schedule::Stats;

/// The JSON report lists them all.
const MOST_KERNELS: usize = 20;
const LONGEST_NAME: usize = 60;
const SIGSEGV: i32 = 11;

#[derive(Serialize)]
pub struct ProgramReport<'a> {
    format: u32,
    #[serde(flatten, skip_serializing_if = "Option::is_none")]
    answer: Option<Answer>,
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorEntry<'a>>,
    findings: Vec<FindingEntry<'a>>,
    /// What kernels print goes to the program's standard output.
    printf: [(); 0],
    stats: Stats,
    program: ProgramEntry<'a>,
}

#[derive(Serialize)]
struct Answer {
    verdict: Verdict,
    fixes: [(); 0],
}

#[derive(Serialize)]
struct ProgramEntry<'a> {
    exit_code: Option<i32>,
    signal: Option<i32>,
    stopped_by: Option<&'static str>,
    launches: u64,
    checked: u64,
    unfinished: u64,
    kernels: Vec<KernelEntry<'a>>,
    unsupported_calls: Vec<&'a String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stdout: Option<&'a str>,
}

#[derive(Serialize)]
struct KernelEntry<'a> {
    kernel: &'a str,
    launches: u64,
    checked: u64,
    unchecked: &'a BTreeMap<Unchecked, u64>,
}

impl<'a> ProgramReport<'a> {
    /// `stdout` is the program's, where that did not pass through.
    pub fn new(record: &'a Record, exit: ExitStatus, stdout: Option<&'a str>) -> Self {
        let kernels = record.kernels.iter().map(|(kernel, tally)| KernelEntry {
            kernel,
            launches: tally.launches,
            checked: tally.checked(),
            unchecked: &tally.unchecked,
        });
        Self {
            format: json::FORMAT,
            answer: None,
            status: json::status(&record.status()),
            error: record.errors.first().map(ErrorEntry::new),
            findings: json::findings(&record.findings),
            printf: [],
            stats: record.stats,
            program: ProgramEntry {
                exit_code: exit.code(),
                signal: crash(record, exit),
                stopped_by: record.stop.map(stopper),
                launches: record.launches,
                checked: checked(record),
                unfinished: record.unfinished,
                kernels: kernels.collect(),
                unsupported_calls: record.unsupported_calls.iter().collect(),
                stdout,
            },
        }
    }

    /// With the keys that `explain` always has.
    pub fn answering(self, record: &Record) -> Self {
        let is_bug = record.is_faulty() || self.program.signal.is_some();
        let verdict = if is_bug { Verdict::Bug } else { Verdict::Clean };
        Self { answer: Some(Answer { verdict, fixes: [] }), ..self }
    }
}

/// The signal that ended a program, if one did.
pub fn signal(exit: ExitStatus) -> Option<i32> {
    cfg_select! {
        unix => { std::os::unix::process::ExitStatusExt::signal(&exit) }
        _ => { exit.code().and(None) }
    }
}

/// That signal, unless the program was stopped on purpose.
pub fn crash(record: &Record, exit: ExitStatus) -> Option<i32> {
    signal(exit).filter(|_| record.stop.is_none())
}

/// `setting` says how the run was made, such as `sm_90, fast schedule`.
pub fn text(record: &Record, exit: ExitStatus, sources: &Sources, setting: &str) -> String {
    let findings = record.findings.iter().map(|finding| text::finding(finding, sources) + "\n");
    let errors = record.errors.iter().map(|error| text::error(error) + "\n");
    let remarks = remarks(record, exit).into_iter().map(|remark| text::note(&remark));
    let title = format!(
        "{} in {}; {} ({setting})",
        text::counts(&record.findings, checked(record) > 0 || record.launches == 0),
        launches(record),
        ending(record, exit)
    );
    let is_well = !record.is_faulty() && record.errors.is_empty() && crash(record, exit).is_none();
    let result = text::result(&title, is_well);
    findings.chain(errors).chain(remarks).chain([unchecked(record), result]).collect()
}

fn checked(record: &Record) -> u64 {
    record.kernels.values().map(KernelTally::checked).sum()
}

fn launches(record: &Record) -> String {
    let all = phrases::amount(record.launches, "launch");
    match checked(record) {
        checked if checked == record.launches || checked == 0 => all,
        checked => format!("{} of {all}", indicatif::HumanCount(checked)),
    }
}

fn stopper(stop: Stop) -> &'static str {
    match stop {
        Stop::Launches => "max-launches",
        Stop::Time => "max-seconds",
        Stop::Steps => "max-steps",
        Stop::Interrupted => "interrupt",
        Stop::Inspector => "ptxray",
    }
}

fn ending(record: &Record, exit: ExitStatus) -> String {
    let kernel = match record.kernel_failure {
        Some(Status::Deadlock) => "a kernel deadlocked, and ",
        Some(_) => "a kernel trapped, and ",
        None => "",
    };
    let program = match (record.stop, exit.code()) {
        (Some(Stop::Interrupted), _) => "was interrupted".to_owned(),
        (Some(Stop::Inspector), _) => "was stopped there".to_owned(),
        (Some(stop), _) => format!("was stopped by `--{}`", stopper(stop)),
        (None, Some(code)) => format!("exited with {code}"),
        (None, None) => format!("ended with {exit}"),
    };
    format!("{kernel}the program {program}")
}

fn remarks(record: &Record, exit: ExitStatus) -> Vec<String> {
    let calls: Vec<_> = record.unsupported_calls.iter().map(|call| format!("`{call}`")).collect();
    let lost = phrases::amount(record.unflushed.lines().count() as u64, "line");
    let remarks = [
        (
            record.has_waited_in_vain,
            "neither the host nor another stream released the kernel that spun".to_owned(),
        ),
        (!calls.is_empty(), format!("the program asked in vain for {}", phrases::list(&calls))),
        (
            record.unfinished > 0,
            format!("{} did not run to the end", phrases::amount(record.unfinished, "launch")),
        ),
        (
            !record.unflushed.is_empty() && record.stop.is_none(),
            format!("{lost} of printf never came out; call `cudaDeviceSynchronize` before the end"),
        ),
        (
            crash(record, exit) == Some(SIGSEGV),
            "the host's code crashed, as it does where it uses freed memory or reads or writes \
             through a pointer from `cudaMalloc`; copy such data with `cudaMemcpy`, or allocate it \
             with `cudaMallocManaged`"
                .to_owned(),
        ),
    ];
    remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark)).collect()
}

/// A row for each kernel, where any launch went unchecked.
fn unchecked(record: &Record) -> String {
    let missed = record.launches - checked(record);
    let is_by_choice =
        |tally: &KernelTally| tally.unchecked.keys().all(|&why| why == Unchecked::NoCheck);
    if missed == 0 || record.kernels.values().all(is_by_choice) {
        return String::new();
    }
    let row = |(kernel, tally): (&String, &KernelTally)| {
        let name: String = names::plain_name(kernel).chars().take(LONGEST_NAME).collect();
        let reasons = tally
            .unchecked
            .iter()
            .map(|(why, count)| format!(", {count} left out by {}", flag(*why)));
        let (checked, all) = (tally.checked(), tally.launches);
        format!(
            "  `{}`: {checked} of {all} checked{}\n",
            escape::one_line(&name),
            String::from_iter(reasons)
        )
    };
    let more = record.kernels.len().checked_sub(MOST_KERNELS).filter(|&more| more > 0);
    let more = more.map(|more| format!("  and {more} more, which `--report` lists\n"));
    let heading = format!(
        "{} ran unchecked, for races between streams too",
        phrases::amount(missed, "launch")
    );
    let rows = record.kernels.iter().take(MOST_KERNELS).map(row);
    [text::note(&heading)].into_iter().chain(rows).chain(more).collect()
}

fn flag(why: Unchecked) -> &'static str {
    match why {
        Unchecked::NoCheck => "--no-check",
        Unchecked::KernelName => "its name",
        Unchecked::LaunchSkip => "--launch-skip",
        Unchecked::LaunchCount => "--launch-count",
        Unchecked::ChecksPerKernel => "--checks-per-kernel",
        Unchecked::CheckSeconds => "--check-seconds",
    }
}
