//! Who was where, for the findings about threads that do not meet.

use super::{Wording, barrier, deadlock, phrases, warp_sync};
use crate::check::finding::{Finding, Kind, Site};
use crate::check::sync::{Party, Role, Rule, Standoff, Threads};
use crate::geometry::Dim3;
use crate::lanes::LaneMask;

pub fn explain(finding: &Finding, standoff: &Standoff) -> Wording {
    let mut words = match finding.kind {
        Kind::BarrierDivergence => barrier::explain(standoff),
        Kind::WarpSync => warp_sync::explain(standoff),
        _ => deadlock::explain(finding, standoff),
    };
    let label = |(site, party): (&Site, &Party)| {
        let by_lanes = finding.kind == Kind::WarpSync || standoff.rule == Rule::LockstepSpin;
        let other = party.mbarrier.as_ref().filter(|&own| finding.element.as_ref() != Some(own));
        let on = other.map(|other| format!(" on {}", phrases::element(other))).unwrap_or_default();
        format!(
            "{} {}{on}",
            who(finding, standoff.block, site, party, by_lanes),
            deed(standoff.rule, party)
        )
    };
    words.labels = finding.sites.iter().zip(&standoff.parties).map(label).collect();
    if standoff.omitted > 0 {
        let places = phrases::amount(standoff.omitted as u64, "more place");
        words.why += &format!("; other threads are at {places}");
    }
    words
}

fn who(finding: &Finding, block: Dim3, site: &Site, party: &Party, by_lanes: bool) -> String {
    let is_flat = block.0[1..] == [1, 1];
    let threads = match party.threads.warps().collect::<Vec<_>>()[..] {
        [warp] if by_lanes => {
            format!("{} of warp {warp}", phrases::lanes(party.threads.lanes(warp)))
        }
        _ if is_flat => phrases::numbered("thread", party.threads.iter()),
        _ => span(&party.threads, block),
    };
    let block = phrases::block(finding, site);
    match party.other_blocks {
        0 if finding.sites.iter().all(|site| site.block == Dim3([0; 3])) => threads,
        0 => format!("{threads} of {block}"),
        more => {
            format!("{threads} of {block} (and {})", phrases::amount(more.into(), "more block"))
        }
    }
}

/// For a block whose threads have no single number.
fn span(threads: &Threads, block: Dim3) -> String {
    match threads.iter().map(|index| block.position(index)).collect::<Vec<_>>()[..] {
        ref all @ [first, .., last] => format!("{} threads from {first} to {last}", all.len()),
        ref few => format!("thread {}", few.first().unwrap_or(&Dim3([0; 3]))),
    }
}

fn deed(rule: Rule, party: &Party) -> String {
    let is_one = party.threads.iter().count() == 1;
    let (s, are) = if is_one { ("s", "is") } else { ("", "are") };
    let has_stopped = matches!(rule.kind(), Kind::Deadlock | Kind::Limit);
    match party.role {
        Role::Spins => format!("spin{s} here"),
        Role::Awaits { barrier, arrived, expected } => {
            format!("wait{s} at barrier {barrier}, with {arrived} of {expected} threads there")
        }
        Role::Syncs { mask: LaneMask(mask) } if has_stopped => {
            format!("wait{s} here for the lanes of {mask:#010x}")
        }
        Role::Syncs { mask: LaneMask(mask) } => format!("come{s} with mask {mask:#010x}"),
        Role::AtBarrier { barrier, count: Some(count) } => {
            format!("come{s} to barrier {barrier} with a count of {count}")
        }
        Role::AtBarrier { barrier: 0, .. } if rule != Rule::DifferentNumbers => {
            format!("wait{s} here")
        }
        Role::AtBarrier { barrier, .. } => format!("wait{s} at barrier {barrier}"),
        Role::Elsewhere if rule == Rule::MasksDisagree => format!("wait{s} with another mask"),
        Role::Elsewhere => format!("wait{s} here instead"),
        Role::WaitsForCluster => format!("wait{s} here for the rest of the cluster"),
        Role::WaitsForWarpgroup => format!("wait{s} here for the rest of the warpgroup"),
        Role::PassesAgain => "passed the same phase twice here; the parity may be wrong".to_owned(),
        Role::Held => format!("{are} held here for the rest of the warp"),
        Role::Runs => format!("{are} running here"),
        Role::GoesOn => format!("skip{s} it and carr{} on here", if is_one { "ies" } else { "y" }),
        Role::Exited => "exited after this".to_owned(),
    }
}
