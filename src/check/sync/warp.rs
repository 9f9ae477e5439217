//! The masks of `.sync` instructions (ISA 9.7.13.2, and likewise `shfl`, `vote` and the rest).
//!
//! **The rule.** A lane's mask names itself, and every lane that it names comes with the same mask
//! or has left by an early return. Up to sm_6x they also come together, at one instruction.
//!
//! **What it cannot see.** A mask from `activemask` is right by definition, even where the lanes
//! that happen to be together are not those that the author meant.

use super::paths::Relation;
use super::roll::Absence;
use super::{Group, Judge, Role, Rule, Threads};
use crate::alu::Unit;
use crate::lanes::LaneMask;
use crate::machine::event::{Actor, Fault, Rendezvous, RendezvousKind, Standing};

fn group(by: &Actor, mask: LaneMask, at: &Standing) -> Group {
    Group::new(Role::Syncs { mask }, by.block.id, at)
}

impl Judge {
    pub(super) fn check_mask(&mut self, by: &Actor, fault: &Fault) {
        match *fault {
            Fault::NotInOwnMask { mask } => {
                self.report(Rule::NotInOwnMask, &[group(by, mask, &by.standing())]);
            }
            Fault::MasksDisagree { mask, other_lane, other_mask } => {
                let other = Standing { lanes: LaneMask::only(other_lane), ..by.standing() };
                let groups = [group(by, mask, &by.standing()), group(by, other_mask, &other)];
                self.report(Rule::MasksDisagree, &groups);
            }
            _ => {}
        }
    }

    #[inline]
    pub(super) fn met(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        let is_whole = match rendezvous.kind {
            RendezvousKind::Matrix => by.lanes == LaneMask::ALL,
            _ => by.lanes == rendezvous.named,
        };
        if !is_whole || !self.rolls[by.block.seat].absences.is_empty() {
            self.met_in_part(by, rendezvous);
        }
    }

    #[inline(never)]
    fn met_in_part(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        let meeting = group(by, rendezvous.named, &by.standing());
        for partner in rendezvous.partners {
            self.compare_partners([meeting.clone(), group(by, rendezvous.named, partner)]);
        }
        if self.launch.arch.is_lockstep() {
            self.call_roll(by, &meeting, rendezvous);
        } else if !rendezvous.missing.is_empty() {
            self.report_hang(by, &meeting, rendezvous.missing);
        }
        let absent = rendezvous.named - rendezvous.present;
        let skippers = self.rolls[by.block.seat].departures.iter().find_map(|gone| {
            let lanes =
                Some(gone.threads.lanes(by.warp) & absent).filter(|lanes| !lanes.is_empty())?;
            let pc = self.paths.work_past(&meeting.spot, gone.last_work)?;
            Some(Group::in_kernel(Role::GoesOn, by.block.id, pc, Threads::of(by.warp, lanes)))
        });
        if let Some(skippers) = skippers {
            self.report(Rule::SkippedSync, &[meeting, skippers]);
        } else if rendezvous.present != LaneMask::ALL
            && rendezvous.missing.is_empty()
            && self.launch.kernel.info(by.pc).unit == Unit::Tensor
            && self.latest_trap.is_none()
        {
            self.report(Rule::PartialWarp, &[meeting]);
        }
    }

    /// Lanes may meet at two copies of an instruction, but not with one side a meeting ahead.
    fn compare_partners(&mut self, mut pair: [Group; 2]) {
        match self.paths.relation(&pair[0].spot, &pair[1].spot) {
            Relation::SecondIsAhead => {}
            Relation::FirstIsAhead => pair.reverse(),
            _ => return,
        }
        pair[1].party.role = Role::Elsewhere;
        self.report(Rule::SkippedSync, &pair);
    }

    fn report_hang(&mut self, by: &Actor, meeting: &Group, missing: &[Standing]) {
        let mut groups = vec![meeting.clone()];
        for at in missing {
            let group = Group::new(Role::Elsewhere, by.block.id, at);
            match groups[1..].iter_mut().find(|earlier| earlier.spot == group.spot) {
                Some(earlier) => earlier.party.threads.add(at.warp, at.lanes),
                None => groups.push(group),
            }
        }
        // Lanes that wait at this very instruction can only have come with another mask.
        let is_here = groups[1..].iter().any(|group| group.spot == meeting.spot);
        self.report(if is_here { Rule::MasksDisagree } else { Rule::MissingLanes }, &groups);
    }

    fn call_roll(&mut self, by: &Actor, meeting: &Group, rendezvous: &Rendezvous) {
        let (warp, roll) = (by.warp, &mut self.rolls[by.block.seat]);
        let due = roll.take_absences(warp, by.lanes, |absence| {
            !absence.is_barrier()
                && absence.meeting.party.threads.lanes(warp).overlaps(rendezvous.named)
        });
        for missing in rendezvous.missing {
            roll.note_absence(Absence { meeting: meeting.clone(), warp, lanes: missing.lanes });
        }
        for absence in due {
            let mut late = meeting.clone();
            late.party.threads = absence.threads();
            self.report(Rule::UnconvergedSync, &[absence.meeting, late]);
        }
    }
}
