//! Findings in words, a file per kind. Text, JSON and the debugger all say the same things.

mod assertion;
mod asynchronous;
mod barrier;
mod breach;
mod deadlock;
mod host;
mod lapse;
mod memory;
mod mismatch;
pub mod phrases;
mod race;
mod standoff;
mod undefined;
mod warp_sync;

pub use host::call_labels;

use crate::check::finding::{Detail, Finding};

/// Stands beside every result of a run that has the fault.
pub const RECONVERGENCE_FAULT: &str = "this run assumes that a warp fails to reconverge after a branch, \
    and that each part counts as the whole warp at a barrier; that is a hypothesis about old \
    compilers and GPUs, and no correct machine does it";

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

/// With no labels yet.
fn words(headline: impl Into<String>, why: impl Into<String>, help: &[&str]) -> Wording {
    let help = help.iter().map(|&line| line.to_owned()).collect();
    Wording { headline: headline.into(), labels: Vec::new(), why: why.into(), help }
}

pub fn explain(finding: &Finding) -> Wording {
    match &finding.detail {
        Detail::Misaccess(misaccess) => memory::misaccess(finding, misaccess),
        Detail::BadFree(free) => memory::bad_free(finding, free),
        Detail::Assertion(failed) => assertion::failed(finding, failed),
        Detail::Undefined(value) => undefined::explain(finding, value),
        Detail::Standoff(parties) => standoff::explain(finding, parties),
        Detail::Mismatch(first) => mismatch::explain(finding, first),
        Detail::Misuse(misuse) => host::explain(finding, misuse),
        Detail::Trap => assertion::trap(finding),
        Detail::UncooperativeTrap => assertion::uncooperative_trap(finding),
        Detail::Race(detail) => race::explain(finding, detail),
        Detail::Hazard(hazard) => asynchronous::hazard(finding, hazard),
        Detail::Lapse(lapse) => lapse::explain(finding, *lapse),
        Detail::Breach(breach) => breach::explain(finding, *breach),
        Detail::RacesUnchecked => race::unchecked(finding),
    }
}
