//! Barrier divergence (ISA 9.7.13.1).
//!
//! **The rule.** In one phase of a barrier, the lanes of a warp are at one aligned instruction, and
//! so are all the warps unless it has a thread count, which they then agree on. A thread that is
//! absent has left by an early return, and has not gone round the barrier to the work behind it.
//!
//! **What it cannot see.** Threads at one instruction in different rounds of a loop, and a barrier
//! that is skipped inside a called function with neither a barrier nor work after the call.

use smallvec::SmallVec;

use super::paths::Relation;
use super::roll::Absence;
use super::{Group, Judge, Role, Rule, Threads};
use crate::lanes::LaneMask;
use crate::machine::event::{Arrival, Resident};

fn group(block: Resident, arrival: &Arrival) -> Group {
    let role = Role::AtBarrier { barrier: arrival.barrier, count: arrival.thread_count };
    Group::new(role, block.id, &arrival.at)
}

#[inline]
fn are_alike(one: &Arrival, other: &Arrival) -> bool {
    one.at.pc == other.at.pc
        && one.thread_count == other.thread_count
        && one.at.stack == other.at.stack
}

/// The arrivals that are alike, with the first of them.
struct Gathering<'a> {
    first: &'a Arrival,
    group: Group,
}

fn gather(block: Resident, arrivals: &[Arrival]) -> SmallVec<[Gathering<'_>; 2]> {
    let mut gatherings = SmallVec::<[Gathering; 2]>::new();
    for arrival in arrivals {
        match gatherings.iter_mut().find(|gathering| are_alike(gathering.first, arrival)) {
            Some(alike) => alike.group.party.threads.add(arrival.at.warp, arrival.at.lanes),
            None => gatherings.push(Gathering { first: arrival, group: group(block, arrival) }),
        }
    }
    gatherings.sort_by_key(|gathering| gathering.first.at.pc);
    gatherings
}

impl Judge {
    #[inline]
    pub(super) fn arrived(&mut self, block: Resident, arrival: &Arrival) {
        if !arrival.absent.is_empty() || !self.rolls[block.seat].absences.is_empty() {
            self.arrived_in_part(block, arrival);
        }
    }

    #[cold]
    fn arrived_in_part(&mut self, block: Resident, arrival: &Arrival) {
        let (warp, roll) = (arrival.at.warp, &mut self.rolls[block.seat]);
        let due = roll.take_absences(warp, arrival.at.lanes, |_| true);
        for absent in &arrival.absent {
            roll.note_absence(Absence {
                meeting: group(block, arrival),
                warp,
                lanes: absent.lanes,
            });
        }
        for absence in due {
            let mut late = group(block, arrival);
            late.party.threads = absence.threads();
            let rule = match self.paths.relation(&absence.meeting.spot, &late.spot) {
                _ if !absence.is_barrier() => Rule::UnconvergedSync,
                Relation::Same => Rule::UnconvergedBarrier,
                Relation::SecondIsAhead => Rule::SkippedBarrier,
                _ => Rule::LanesAtDifferentBarriers,
            };
            self.report(rule, &[absence.meeting, late]);
        }
    }

    pub(super) fn released(&mut self, block: Resident, arrivals: &[Arrival]) {
        let Some((first, others)) = arrivals.split_first() else { return };
        let spot = || (first.at.pc, first.at.stack.clone());
        let mut departures = self.rolls[block.seat].departures.iter();
        if others.iter().all(|other| are_alike(first, other))
            && departures.all(|gone| self.paths.work_past(&spot(), gone.last_work).is_none())
        {
            return;
        }
        let gatherings = gather(block, arrivals);
        for (at, one) in gatherings.iter().enumerate() {
            gatherings[at + 1..].iter().for_each(|other| self.compare(one, other));
            self.look_for_skippers(block, one, arrivals);
        }
    }

    fn compare(&mut self, one: &Gathering, other: &Gathering) {
        let counts = [one, other].map(|gathering| gathering.first.thread_count);
        let [ours, theirs] = [one, other].map(|gathering| &gathering.group.party.threads);
        let aligned = one.first.aligned || other.first.aligned;
        let splits_warp = ours.warps().any(|warp| {
            !theirs.lanes(warp).is_empty() && !theirs.lanes(warp).overlaps(ours.lanes(warp))
        });
        let has_own_warp = |these: &Threads, those: &Threads| {
            these.warps().any(|warp| those.lanes(warp).is_empty())
        };
        let whole_block = 32 * self.launch.warps_per_block();
        let mut pair = [one, other];
        let rule = if counts[0].unwrap_or(whole_block) != counts[1].unwrap_or(whole_block) {
            Rule::CountsDiffer
        } else if counts != [None; 2] && !(aligned && splits_warp) {
            return;
        } else {
            match self.paths.relation(&one.group.spot, &other.group.spot) {
                Relation::Same => return,
                Relation::SecondIsAhead => Rule::SkippedBarrier,
                Relation::FirstIsAhead => {
                    pair.reverse();
                    Rule::SkippedBarrier
                }
                _ if aligned && splits_warp => Rule::LanesAtDifferentBarriers,
                Relation::SameCallee => return,
                Relation::Apart if aligned => Rule::WarpsAtDifferentBarriers,
                // Barrier 0 is `block.sync()`. On the others, specialised warps meet by design.
                Relation::Apart
                    if one.first.barrier == 0
                        && has_own_warp(ours, theirs)
                        && has_own_warp(theirs, ours) =>
                {
                    Rule::WarpsAtUnalignedBarriers
                }
                Relation::Apart => return,
            }
        };
        self.report(rule, &pair.map(|gathering| gathering.group.clone()));
    }

    /// A barrier with a count does not wait for the block, but each warp still waits for its lanes.
    fn look_for_skippers(&mut self, block: Resident, meeting: &Gathering, arrivals: &[Arrival]) {
        let mut came = Threads::default();
        arrivals.iter().for_each(|arrival| came.add(arrival.at.warp, arrival.at.lanes));
        let awaited = |warp: u32| {
            let takes_part = meeting.first.thread_count.is_none()
                || !meeting.group.party.threads.lanes(warp).is_empty();
            if takes_part { !came.lanes(warp) } else { LaneMask::NONE }
        };
        let skippers = self.rolls[block.seat].departures.iter().filter_map(|gone| {
            let pc = self.paths.work_past(&meeting.group.spot, gone.last_work)?;
            let threads = Threads::from_fn(|warp| gone.threads.lanes(warp) & awaited(warp));
            (!threads.is_empty()).then(|| Group::in_kernel(Role::GoesOn, block.id, pc, threads))
        });
        for skippers in skippers.collect::<Vec<_>>() {
            self.report(Rule::SkippedBarrier, &[meeting.group.clone(), skippers]);
        }
    }
}
