//! Findings in words, a file per kind. Text, JSON and the debugger all say the same things.

mod assertion;
mod memory;
pub mod phrases;
mod race;

use crate::check::finding::{Detail, Finding};

/// Plain text. Code and names stand in backticks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Wording {
    /// What happened, in one line with no full stop.
    pub headline: String,
    /// What each site did, in the order of [`Finding::sites`], such as "thread 3 writes 16.0".
    pub labels: Vec<String>,
    /// One sentence on why it can happen, with no full stop.
    pub why: String,
    /// What usually mends it.
    pub help: Vec<String>,
}

pub fn explain(finding: &Finding) -> Wording {
    match &finding.detail {
        Detail::Misaccess(misaccess) => memory::misaccess(finding, misaccess),
        Detail::BadFree(free) => memory::bad_free(finding, free),
        Detail::Assertion(failed) => assertion::failed(finding, failed),
        Detail::Trap => assertion::trap(finding),
        Detail::Race(detail) => race::explain(finding, detail),
        Detail::RacesUnchecked => race::unchecked(finding),
    }
}
