//! What a batch keeps of one run. It is the JSON of the report, and all that the other formats need.

use anstream::adapter::strip_str;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use strum::IntoStaticStr;

use super::{Baseline, fingerprint};
use crate::check::finding::{Kind, Severity, Site};
use crate::error::{Error, Result};
use crate::files::base_name;
use crate::machine::Status;
use crate::program::names;
use crate::report::json::{self, ErrorEntry};
use crate::report::{Sources, text};
use crate::runner::Outcome;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Row {
    /// Among the rows of all shards, from 0.
    pub index: u64,
    pub module: String,
    /// The first of `kernels`. `None` for a file that could not be read.
    pub kernel: Option<String>,
    pub kernels: Vec<String>,
    pub launch_file: Option<String>,
    pub inferred: bool,
    pub status: Ending,
    pub result: Standing,
    /// Whether the baseline accepts that it ends with this status.
    pub status_known: bool,
    pub error: Option<RowError>,
    pub findings: Vec<RowFinding>,
    pub suppressed: usize,
    pub guesses: Vec<Value>,
    pub notes: Vec<String>,
    pub stats: Value,
    pub seconds: f64,
    pub bundle: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Ending {
    Completed,
    Deadlock,
    Trapped,
    Limit,
    Error,
}

/// What a row means for the batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    Passed,
    /// All that is wrong with it is in the baseline.
    Known,
    /// It has new findings, but only under a guessed launch.
    Suspect,
    /// It could not be run to its end.
    Unchecked,
    Failed,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowError {
    pub message: String,
    pub file: Option<String>,
    pub line: Option<u32>,
    #[serde(flatten)]
    others: Map<String, Value>,
    /// As `run` shows it.
    pub report: String,
}

/// A finding of `run`'s JSON, with the keys that a batch adds.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RowFinding {
    pub kind: Kind,
    pub severity: Severity,
    pub message: String,
    pub cause: String,
    pub advice: Vec<String>,
    pub kernel: String,
    pub variable: Option<String>,
    pub inferred: bool,
    pub consequence_of: Option<usize>,
    #[serde(flatten)]
    others: Map<String, Value>,
    pub fingerprint: String,
    /// Whether it is in the baseline.
    pub known: bool,
    /// One for each site.
    pub locations: Vec<Location>,
    /// As `run` shows it.
    pub report: String,
}

/// The line that stands for a site: in the source if the PTX has line information.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub label: Option<String>,
}

impl Row {
    /// It stands as an error until a run is recorded.
    pub(super) fn new(
        index: u64,
        module: &str,
        kernels: &[String],
        launch: Option<String>,
    ) -> Self {
        Self {
            index,
            module: module.to_owned(),
            kernel: kernels.first().cloned(),
            kernels: kernels.to_vec(),
            launch_file: launch,
            inferred: false,
            status: Ending::Error,
            result: Standing::Unchecked,
            status_known: false,
            error: None,
            findings: Vec::new(),
            suppressed: 0,
            guesses: Vec::new(),
            notes: Vec::new(),
            stats: Value::Null,
            seconds: 0.0,
            bundle: None,
        }
    }

    pub(super) fn record(&mut self, outcome: &Outcome, sources: &Sources) -> Result<()> {
        let findings = Vec::from_iter(outcome.flat_findings().into_iter().map(|flat| flat.0));
        let entries = json::findings(&outcome.findings).into_iter();
        for ((finding, entry), print) in
            findings.iter().zip(entries).zip(fingerprint::all(&findings))
        {
            let mut entry = serde_json::json!(entry);
            let locate = |(at, site): (usize, &Site)| {
                Location::of(site, entry["sites"][at]["label"].as_str(), sources)
            };
            let locations: Vec<_> = finding.sites.iter().enumerate().map(locate).collect();
            entry["locations"] = serde_json::json!(locations);
            entry["report"] = strip_str(&text::finding(finding, sources)).to_string().into();
            (entry["fingerprint"], entry["known"]) = (print.into(), false.into());
            let finding = serde_json::from_value(entry);
            self.findings.push(finding.map_err(|cause| Error::new(cause.to_string()))?);
        }
        self.suppressed = outcome.suppressed.len();
        self.guesses = outcome.guesses.list.iter().map(|guess| serde_json::json!(guess)).collect();
        self.stats = serde_json::json!(outcome.stats);
        self.error = outcome.status.as_ref().err().map(RowError::new);
        self.status = match outcome.status {
            Ok(Status::Completed) => Ending::Completed,
            Ok(Status::Deadlock) => Ending::Deadlock,
            Ok(Status::Trapped) => Ending::Trapped,
            Ok(Status::Limit) => Ending::Limit,
            Err(_) => Ending::Error,
        };
        Ok(())
    }

    pub(super) fn judge(&mut self, baseline: &Baseline, fail_on_guessed: bool) {
        for finding in &mut self.findings {
            finding.known = baseline.has(&finding.fingerprint);
        }
        self.status_known = self.status_fingerprint().is_some_and(|print| baseline.has(&print));
        let has_bad_status = self.has_wrong_ending() && !self.status_known;
        let has_stopped_short = matches!(self.status, Ending::Limit | Ending::Error);
        let new = || self.serious().filter(|finding| !finding.known);
        let is_faulty = new().next().is_some() || has_bad_status && !has_stopped_short;
        // What the user expects of a buffer is never a guess.
        let is_certain = !self.inferred || new().any(|finding| finding.kind == Kind::WrongResult);
        self.result = if is_faulty && (is_certain || fail_on_guessed) {
            Standing::Failed
        } else if has_bad_status && has_stopped_short {
            Standing::Unchecked
        } else if is_faulty {
            Standing::Suspect
        } else if self.status_known || self.serious().next().is_some() {
            Standing::Known
        } else {
            Standing::Passed
        };
    }

    /// Whether the ending is wrong in itself. A deadlock or a trap that has its finding is not.
    pub fn has_wrong_ending(&self) -> bool {
        match self.status {
            Ending::Completed => false,
            Ending::Deadlock | Ending::Trapped => self.serious().next().is_none(),
            Ending::Limit | Ending::Error => true,
        }
    }

    pub(super) fn status_fingerprint(&self) -> Option<String> {
        self.has_wrong_ending().then(|| fingerprint::of(&[self.status.name(), &self.subject()]))
    }

    /// What a baseline knows the row by.
    pub(super) fn subject(&self) -> String {
        let file = || base_name(&self.module).to_owned();
        self.kernel.as_deref().map_or_else(file, fingerprint::kernel_name)
    }

    /// The errors and warnings.
    pub fn serious(&self) -> impl Iterator<Item = &RowFinding> {
        self.findings.iter().filter(|finding| finding.severity > Severity::Note)
    }

    /// As people write it. Empty for a file that could not be read.
    pub fn kernel_name(&self) -> String {
        Vec::from_iter(self.kernels.iter().map(|kernel| names::plain_name(kernel))).join(", ")
    }
}

impl Ending {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Standing {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl RowError {
    pub(super) fn new(error: &Error) -> Self {
        let mut others = match serde_json::json!(ErrorEntry::new(error)) {
            Value::Object(keys) => keys,
            _ => Map::new(),
        };
        others.retain(|key, _| !["message", "file", "line"].contains(&key.as_str()));
        Self {
            message: error.message().to_owned(),
            file: error.excerpt().map(|excerpt| excerpt.file.clone()),
            line: error.excerpt().map(|excerpt| excerpt.line),
            others,
            report: strip_str(&text::error(error)).to_string(),
        }
    }
}

impl Location {
    fn of(site: &Site, label: Option<&str>, sources: &Sources) -> Self {
        let (recorded, line) = site.line();
        let found = sources.at(&site.place, recorded);
        let file =
            found.map_or_else(|| recorded.to_owned(), |file| file.path.display().to_string());
        Self { file, line, label: label.map(str::to_owned) }
    }
}
