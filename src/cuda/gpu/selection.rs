//! Which launches are checked. The others still run, since the program needs their results.

use std::str::FromStr;
use std::time::Duration;

use regex_lite::Regex;
use serde::Serialize;

use crate::error::{Error, Result};
use crate::program::names;

#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// A kernel must match one of them, unless there are none.
    pub kernels: Vec<KernelFilter>,
    pub excluded: Vec<KernelFilter>,
    /// Like `count`, it counts only the launches that the filters pass.
    pub skip: u64,
    pub count: Option<u64>,
    pub per_kernel: Option<u64>,
    /// From the program's start.
    pub time: Option<Duration>,
}

/// Why a launch was not checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Unchecked {
    NoCheck,
    KernelName,
    LaunchSkip,
    LaunchCount,
    ChecksPerKernel,
    CheckSeconds,
}

/// Conditions that must all hold, written as compute-sanitizer takes them: `kns=scan,regex=[0-9]`.
/// A bare name is that of `kne`.
#[derive(Clone, Debug)]
pub struct KernelFilter(Vec<Condition>);

#[derive(Clone, Debug)]
enum Condition {
    Name(String),
    Substring(String),
    Pattern(Regex),
}

const KEYS: [&str; 5] = ["kernel_name", "kne", "kernel_substring", "kns", "regex"];

impl Selection {
    pub(super) fn passes(&self, kernel: &str) -> bool {
        let matches = |filter: &KernelFilter| filter.matches(kernel);
        (self.kernels.is_empty() || self.kernels.iter().any(matches))
            && !self.excluded.iter().any(matches)
    }

    /// For a launch that the filters pass. `passed` did so before it, and its kernel has been
    /// `checked` so often.
    pub(super) fn limit(&self, passed: u64, checked: u64, elapsed: Duration) -> Option<Unchecked> {
        let limits = [
            (passed < self.skip, Unchecked::LaunchSkip),
            (
                self.count.is_some_and(|n| passed >= self.skip.saturating_add(n)),
                Unchecked::LaunchCount,
            ),
            (self.per_kernel.is_some_and(|most| checked >= most), Unchecked::ChecksPerKernel),
            (self.time.is_some_and(|time| elapsed >= time), Unchecked::CheckSeconds),
        ];
        limits.into_iter().find_map(|(applies, why)| applies.then_some(why))
    }
}

impl KernelFilter {
    /// By the mangled name, as compute-sanitizer does it, or by the name in the source.
    fn matches(&self, mangled: &str) -> bool {
        let spellings = names::spellings(mangled);
        self.0.iter().all(|condition| {
            spellings.iter().any(|spelling| match condition {
                Condition::Name(name) => spelling == name,
                Condition::Substring(part) => spelling.contains(part.as_str()),
                Condition::Pattern(pattern) => pattern.is_match(spelling),
            })
        })
    }
}

impl FromStr for KernelFilter {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // A comma that no key follows belongs to a template's arguments or to a pattern.
        let has_key = |rest: &str| rest.split_once('=').is_some_and(|(key, _)| KEYS.contains(&key));
        let commas =
            text.match_indices(',').map(|(at, _)| at).filter(|at| has_key(&text[at + 1..]));
        let mut start = 0;
        let parts = commas
            .chain([text.len()])
            .map(|end| &text[std::mem::replace(&mut start, end + 1)..end]);
        parts.map(Condition::from_str).collect::<Result<_>>().map(Self)
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.split_once('=').unwrap_or(("kne", text)) {
            ("kernel_name" | "kne", name) => Ok(Self::Name(name.to_owned())),
            ("kernel_substring" | "kns", part) => Ok(Self::Substring(part.to_owned())),
            ("regex", pattern) => Regex::new(pattern)
                .map(Self::Pattern)
                .map_err(|cause| Error::new(cause.to_string())),
            (key, _) => Err(Error::new(format!("`{key}` is none of {}", KEYS.join(", ")))),
        }
    }
}
