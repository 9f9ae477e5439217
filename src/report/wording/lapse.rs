//! Misused `wgmma` registers, mbarriers and tensor maps, and copies that outlive their block, in words.

use super::asynchronous::{line_of, noun, verbs, who};
use super::{Wording, phrases, words};
use crate::check::finding::Finding;
use crate::check::race::{Lapse, Mode};
use crate::machine::asynchronous::{Misuse, Operation};

const ISSUES: &str = "issues the `wgmma`";
const WAIT_FIRST: &str =
    "commit and wait before this line; `wait_group N` leaves the newest N groups running";
const STILL_RUNNING: &str = "the `wgmma` owns those registers until that wait, so the result is \
    undefined; `ptxas` may hide that by adding a wait of its own, which `-v` shows as C7517";

pub fn explain(finding: &Finding, lapse: Lapse) -> Wording {
    let line = line_of(finding, &finding.sites[0]);
    let place = finding.element.as_ref().map_or("memory".to_owned(), phrases::element);
    let (wording, deeds) = match lapse {
        Lapse::Registers(misuse) => registers(misuse, &line, finding.sites.len() > 1),
        Lapse::InitNotPublished => (
            words(
                format!(
                    "the mbarrier at {place} is used with nothing to order that after its `init`"
                ),
                "the use may come first, and then finds no count and no phase there".to_owned(),
                &["put a barrier between `mbarrier.init` and the first use; where another block \
                   uses it or multicasts to it, that must be the cluster's barrier"],
            ),
            ["initialises it", "uses it"],
        ),
        Lapse::InitNotFenced => (
            words(
                format!("the `init` of the mbarrier at {place} is published with no fence"),
                "a relaxed arrival at the cluster's barrier releases nothing".to_owned(),
                &["run `fence.mbarrier_init.release.cluster` between the `init` and the arrival"],
            ),
            ["initialises it", "uses it"],
        ),
        Lapse::MapNotAcquired => (
            words(
                format!(
                    "the tensor map at {place} is written at {line} and then used with no tensor-map fence between"
                ),
                "the copy reads the map through a cache of its own, which may hold the old one"
                    .to_owned(),
                &[
                    "once the write is done, run `fence.proxy.tensormap::generic.acquire` on the map \
                   in each block that uses it",
                ],
            ),
            ["writes it", "issues a copy that uses it"],
        ),
        Lapse::Abandoned(operation, mode) => (abandoned(operation, mode, &line), ["", "issues it"]),
        Lapse::ArrivalAbandoned => (
            words(
                "a block exits with no wait for another block's arrival on its mbarrier".to_owned(),
                "the arrival may come after the exit, when that shared memory is gone".to_owned(),
                &[
                    "wait for the last phase of each empty mbarrier before the block ends, or end with `cluster.sync()`",
                ],
            ),
            ["", "arrives on it"],
        ),
        Lapse::EarlyVisit => (
            words(
                format!(
                    "{place} is used in the shared memory of a block that may not have started"
                ),
                "a cluster's blocks need not start together, and this one has waited for no other",
                &["run `cluster.sync()` before the first access to another block's shared memory"],
            ),
            ["", "uses it"],
        ),
    };
    let deeds = &deeds[deeds.len() - finding.sites.len()..];
    let labels = finding.sites.iter().zip(deeds).map(|(site, deed)| who(finding, site, deed));
    Wording { labels: labels.collect(), ..wording }
}

/// `line` is that of the first site.
fn registers(misuse: Misuse, line: &str, has_two_sites: bool) -> (Wording, [&'static str; 2]) {
    let early = |what| format!("{what} before `wgmma.wait_group` covers the `wgmma` from {line}");
    match misuse {
        Misuse::SumsRead => (
            words(early("an accumulator is read"), STILL_RUNNING.to_owned(), &[WAIT_FIRST]),
            [ISSUES, "reads its accumulator"],
        ),
        Misuse::SumsWritten => (
            words(early("an accumulator is written"), STILL_RUNNING.to_owned(), &[WAIT_FIRST]),
            [ISSUES, "writes its accumulator"],
        ),
        Misuse::FactorWritten => (
            words(
                early("a register of A is overwritten"),
                "the manual forbids that, but compilers do it to correct code too, and `ptxas` \
                 then renames it, or runs each `wgmma` alone and shows C7513 under `-v`"
                    .to_owned(),
                &["if your source does it, wait first or use another variable"],
            ),
            [ISSUES, "overwrites its A"],
        ),
        Misuse::FactorReplaced => (
            words(
                format!("the A of a running `wgmma` is overwritten at {line} with that of the next"),
                "a `wgmma` reads the registers of A at any time until `wgmma.wait_group` covers it; \
                 `ptxas` may hide that by running each alone, which `-v` shows as C7513"
                    .to_owned(),
                &["wait before loading the next A, or unroll the loop over two sets of registers"],
            ),
            ["overwrites A", "issues the `wgmma` again while it still runs"],
        ),
        Misuse::NoFence => (
            words(
                match has_two_sites {
                    true => format!("a `wgmma` uses a register written at {line}, with no `wgmma.fence` between"),
                    false => "a warp's first `wgmma` has no `wgmma.fence` before it".to_owned(),
                },
                "the `wgmma` may see what its registers held before; `ptxas` may hide that by adding \
                 a fence of its own, which `-v` shows as C7519"
                    .to_owned(),
                &["run `wgmma.fence` after the last write to the accumulators and to A"],
            ),
            ["writes the register", ISSUES],
        ),
    }
}

fn abandoned(operation: Operation, mode: Mode, line: &str) -> Wording {
    let (name, does) = (noun(operation), verbs(mode).0);
    let help = match operation {
        Operation::BulkStore => {
            "commit the copy and run `cp.async.bulk.wait_group.read 0` before the block ends"
        }
        _ => "wait on its mbarrier before the block ends; in a cluster, end with `cluster.sync()`",
    };
    words(
        format!("a block exits before any wait covers the {name} from {line}"),
        format!("the {name} still {does} the block's shared memory, which the next block is given"),
        &[help],
    )
}
