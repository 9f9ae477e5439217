//! Races with asynchronous operations, and mbarriers that hang, in words.

use super::{Wording, phrases, words};
use crate::check::finding::{Finding, Site};
use crate::check::race::{Flaw, Hazard, Mode};
use crate::files::base_name;
use crate::machine::asynchronous::{Mbarrier, Operation};
use crate::program::Frame;

const REFILL_LATER: &str = "pass a barrier, or wait on the stage's empty mbarrier with the right parity, before refilling it";

pub fn noun(operation: Operation) -> &'static str {
    match operation {
        Operation::Copy => "copy",
        Operation::BulkLoad | Operation::BulkStore => "bulk copy",
        Operation::Store => "asynchronous store",
        Operation::Wgmma => "`wgmma`",
    }
}

/// As in "it reads" and "it is read".
pub fn verbs(mode: Mode) -> (&'static str, &'static str) {
    match mode {
        Mode::Read => ("reads", "read"),
        Mode::Write => ("writes", "written"),
        Mode::Update => ("updates", "updated"),
    }
}

/// Where all the sites are one line of the user's, as in a CUTLASS kernel, the library's line that
/// tells them apart. The outermost only calls a part of the kernel, and the innermost only wraps PTX.
fn library_frame<'a>(finding: &Finding, site: &'a Site) -> Option<&'a Frame> {
    let inside = site.place.frames.iter().take_while(|frame| frame.is_library()).count();
    let is_hidden =
        finding.lines().len() == 1 && finding.sites.iter().any(|other| other.pc != site.pc);
    (is_hidden && (1..site.place.frames.len()).contains(&inside))
        .then(|| &site.place.frames[inside.saturating_sub(2)])
}

/// `line 31`, with its file where that is a library's.
pub fn line_of(finding: &Finding, site: &Site) -> String {
    match library_frame(finding, site) {
        Some(Frame { file, line, .. }) => format!("line {line} of {}", base_name(file)),
        None => format!("line {}", site.line().1),
    }
}

/// A site's label.
pub fn who(finding: &Finding, site: &Site, deed: &str) -> String {
    let label = format!("{} {deed}", phrases::thread(finding, site));
    match library_frame(finding, site) {
        Some(_) => format!("{label}, at {}", line_of(finding, site)),
        None => label,
    }
}

/// The wait that covers it, and the advice where there is none.
fn wait(hazard: &Hazard) -> (&'static str, &'static str) {
    match hazard.operation {
        Operation::Copy => (
            "`cp.async.wait_group`",
            "commit the copy and wait before this access; `wait_group N` leaves the newest N groups in flight",
        ),
        Operation::BulkStore if hazard.mode == Mode::Read => (
            "`cp.async.bulk.wait_group.read`",
            "commit the copy and wait in the thread that issued it, then pass a barrier before the buffer is reused",
        ),
        Operation::BulkStore => (
            "`cp.async.bulk.wait_group`",
            "commit the copy and wait without `.read`, which frees only its source",
        ),
        Operation::BulkLoad | Operation::Store => (
            "a wait on its mbarrier",
            "wait on that mbarrier first; the parity must flip with each use, since a stale one passes at once, \
             and `expect_tx` must count every byte",
        ),
        Operation::Wgmma => (
            "`wgmma.wait_group`",
            "commit and wait before the barrier that frees the operands; `wait_group N` leaves the newest N groups running",
        ),
    }
}

pub fn hazard(finding: &Finding, hazard: &Hazard) -> Wording {
    let place = finding.element.as_ref().map_or("memory".to_owned(), phrases::element);
    let (name, line) = (noun(hazard.operation), line_of(finding, &finding.sites[0]));
    let ((does, _), (_, done), (wait, advice)) =
        (verbs(hazard.mode), verbs(hazard.other_mode), wait(hazard));
    let is_refill = hazard.other_mode == Mode::Write
        && matches!(hazard.other, Some(Operation::Copy | Operation::BulkLoad));
    let done = if is_refill { "refilled" } else { done };
    let mut wording = match hazard.flaw {
        Flaw::NotWaitedFor => words(
            format!("{place} is {done} before {wait} covers the {name} from {line}"),
            format!(
                "the {name} {does} it at any time until that wait, and no barrier completes it"
            ),
            &[advice],
        ),
        Flaw::WaitedElsewhere => words(
            format!(
                "{place} is {done} with nothing to order that after the wait for the {name} from {line}"
            ),
            format!("{wait} tells only the threads that run it that the {name} is done"),
            &["wait first, and put a barrier between that wait and this access"],
        ),
        Flaw::IssuedEarly if hazard.other_mode == Mode::Read => words(
            format!("{place} is refilled by the {name} from {line} while it may still be read"),
            format!(
                "the {name} may land as soon as it is issued, and nothing orders the read before that"
            ),
            &[REFILL_LATER],
        ),
        Flaw::IssuedEarly => words(
            format!("the {name} from {line} {does} {place} while it may still be {done}"),
            format!(
                "the {name} may start as soon as it is issued, and nothing orders the write before that"
            ),
            &["put a barrier between the write and the thread that issues it"],
        ),
        Flaw::NoProxyFence => words(
            format!(
                "{place} is {done} and then read by the {name} from {line}, with no proxy fence between"
            ),
            format!(
                "the {name} reads through the async proxy, which a barrier alone does not order after ordinary writes"
            ),
            &[
                "run `fence.proxy.async` after the writes and before the barrier; if it names a space, that must be this one",
            ],
        ),
    };
    if is_refill {
        wording.help.insert(0, REFILL_LATER.to_owned());
    }
    let sides = [(Some(hazard.operation), hazard.mode), (hazard.other, hazard.other_mode)];
    for (site, (operation, mode)) in finding.sites.iter().zip(sides) {
        let does = verbs(mode).0;
        let deed = match operation {
            Some(operation) => format!("issues the {} that {does} it", noun(operation)),
            None => format!("{does} it"),
        };
        wording.labels.push(who(finding, site, &deed));
    }
    wording
}

/// `on` names the mbarrier.
pub fn stuck_mbarrier(on: &str, Mbarrier { phase, expected, pending, bytes }: Mbarrier) -> Wording {
    let amount = phrases::amount(bytes.unsigned_abs().into(), "byte");
    let data = match bytes {
        0 => "no bytes missing".to_owned(),
        1.. => format!("{amount} missing"),
        _ => format!("{amount} more than `expect_tx` announced"),
    };
    let help: &[&str] = match (pending, bytes) {
        (..0, _) => &["more threads arrive than the count given to `mbarrier.init`"],
        (_, 0) => &[
            "make the count given to `mbarrier.init` that of the threads that arrive in each phase",
            "check the parity of every wait: it starts at 0 and flips each time that its barrier is reused",
        ],
        _ => &[
            "make `expect_tx` equal the bytes that the copies bring; a tensor copy always brings its whole box",
        ],
    };
    let parity = phase % 2;
    words(
        format!("threads wait for ever{on}, an mbarrier whose phase cannot end"),
        format!(
            "it is in phase {phase} (parity {parity}), with {pending} of {expected} arrivals pending and {data}"
        ),
        help,
    )
}
