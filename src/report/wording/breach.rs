//! Asynchronous instructions whose effect is undefined, in words.

use super::asynchronous::who;
use super::{Wording, phrases, words};
use crate::check::finding::Finding;
use crate::machine::asynchronous::Breach;

const PAIR_THEM: &str = "in every thread, follow each `barrier.cluster.arrive` with one \
    `barrier.cluster.wait`; `cluster.sync()` does both";

pub fn explain(finding: &Finding, breach: Breach) -> Wording {
    let place = finding.element.as_ref().map_or("shared memory".to_owned(), phrases::element);
    let (wording, deed) = match breach {
        Breach::WaitWithoutArrival => (
            words(
                "threads wait at the cluster's barrier without having arrived",
                "the wait needs the arrival of every thread, its own included, so a GPU may hang",
                &[PAIR_THEM],
            ),
            "waits",
        ),
        Breach::SecondArrival => (
            words(
                "threads arrive twice in one phase of the cluster's barrier",
                "a thread may arrive only once before the barrier completes, or a GPU may count \
                 it for one that has not come",
                &[PAIR_THEM],
            ),
            "arrives again",
        ),
        Breach::Uninitialised(_) => (
            words(
                format!("the mbarrier at {place} is used before any `mbarrier.init`"),
                "shared memory is not cleared, so on a GPU its count and phase are whatever an \
                 earlier block left there",
                &["run `mbarrier.init` in one thread, and pass a barrier before the first use"],
            ),
            "uses it",
        ),
        Breach::Invalidated(_) => (
            words(
                format!("the mbarrier at {place} is used after `mbarrier.inval`"),
                "its memory holds no mbarrier until the next `mbarrier.init`",
                &[
                    "invalidate it only after a barrier that follows its last use, or initialise it again",
                ],
            ),
            "signals it",
        ),
        Breach::ExcessArrival { count, pending, .. } => (
            words(
                format!(
                    "an arrival counts for {count} on the mbarrier at {place}, which lacks only {pending}"
                ),
                "the excess does not carry over to the next phase, and a pending count below zero is undefined",
                &[
                    "make the counts of each phase's arrivals add up to the one given to `mbarrier.init`",
                ],
            ),
            "arrives",
        ),
        Breach::SourceTooLong { supplied, size } => (
            words(
                format!("a `cp.async` of {size} bytes has a source size of {supplied}"),
                "a source size above the copy's size is undefined, and a negative one counts as huge",
                &["clamp the source size to between 0 and the copy's size"],
            ),
            "issues it",
        ),
    };
    Wording { labels: vec![who(finding, &finding.sites[0], deed)], ..wording }
}
