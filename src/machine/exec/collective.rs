//! Bringing together the lanes that a `.sync` instruction names.
//!
//! From sm_70 they wait for each other, and may be at different copies of the instruction. Lanes
//! that can never come are reported, and the rest go on without them.

use smallvec::SmallVec;

use super::exchange::Part;
use super::{Executor, Next};
use crate::error::Result;
use crate::lanes::LaneMask;
use crate::machine::event::{Fault, Rendezvous, RendezvousKind, Standing};
use crate::machine::{Divergence, State, Strand};
use crate::program::{Action, Collective, CollectiveOperation};

/// Lanes at one instruction that name the same mask.
#[derive(Clone, Copy)]
struct Group {
    mask: LaneMask,
    lanes: LaneMask,
}

fn kind_of(action: &Action) -> RendezvousKind {
    let Action::Collective(collective) = action else { return RendezvousKind::Matrix };
    match collective.operation {
        CollectiveOperation::WarpBarrier => RendezvousKind::WarpBarrier,
        CollectiveOperation::Shuffle(_) => RendezvousKind::Shuffle,
        CollectiveOperation::Vote(_) => RendezvousKind::Vote,
        CollectiveOperation::MatchAny | CollectiveOperation::MatchAll => RendezvousKind::Match,
        CollectiveOperation::Reduce(..) | CollectiveOperation::ReduceFloat { .. } => {
            RendezvousKind::Reduce
        }
        CollectiveOperation::Elect => RendezvousKind::Elect,
    }
}

impl<'a> Executor<'a> {
    pub(super) fn collective(&mut self, collective: &'a Collective, active: LaneMask) -> Next {
        let groups = self.groups(collective, active);
        let is_whole = |group: &Group| group.lanes.contains(group.mask & self.warp.live);
        if let Some(&group) = groups.iter().find(|group| !self.lockstep && !is_whole(group)) {
            self.narrow(active, group.lanes);
            return self.wait_for(group.mask);
        }
        for Group { mask, lanes } in groups {
            self.exchange(&[Part { collective, lanes }]);
            self.tell_met(mask, lanes, &[]);
        }
        Next::Following
    }

    /// Splits the lanes by the mask that they name. Masks that are wrong are reported and mended.
    #[inline]
    fn groups(&self, collective: &Collective, active: LaneMask) -> SmallVec<[Group; 4]> {
        let mut groups = SmallVec::<[Group; 4]>::new();
        let Some(masks) = collective.members.map(|slot| self.row(slot)) else {
            // Emulated lanes are never active together, so they wait for as many as can come.
            let mask =
                if self.grid.divergence == Divergence::Emulated { LaneMask::ALL } else { active };
            return smallvec::smallvec![Group { mask, lanes: active }];
        };
        let mut rest = active;
        while !rest.is_empty() {
            let mask = LaneMask(masks[rest.first()]);
            let lanes = rest & masks.lanes_where(|other| other == mask.0);
            if !mask.contains(lanes) {
                self.fault(lanes - mask, &Fault::NotInOwnMask { mask });
            }
            groups.push(Group { mask: mask | lanes, lanes });
            rest -= lanes;
        }
        for group in &groups {
            let strangers = (group.mask & active) - group.lanes;
            if !strangers.is_empty() {
                let (mask, other_lane) = (LaneMask(masks[group.lanes.first()]), strangers.first());
                let other_mask = LaneMask(masks[other_lane]);
                self.fault(group.lanes, &Fault::MasksDisagree { mask, other_lane, other_mask });
                return smallvec::smallvec![Group { mask: active, lanes: active }];
            }
        }
        groups
    }

    pub(super) fn aligned(&mut self, inner: &'a Action, active: LaneMask) -> Result<Next> {
        if !std::mem::take(&mut self.warp.running.has_met) {
            if !self.lockstep && !active.contains(self.warp.live) {
                self.narrow(active, active);
                return Ok(self.wait_for(LaneMask::ALL));
            }
            self.tell_met(LaneMask::ALL, active, &[]);
        }
        self.execute(inner, active)
    }

    fn wait_for(&mut self, mask: LaneMask) -> Next {
        self.note_activity();
        self.warp.running.state = State::Meeting(mask);
        if self.come(&self.warp.running).contains(mask & self.warp.live) {
            self.meet(mask);
        }
        Next::EndTurn
    }

    /// Whether two strands wait for the same thing.
    fn are_partners(&self, one: &Strand, other: &Strand) -> bool {
        let action = |strand: &Strand| &self.code[strand.pc.index()].action;
        one.state == other.state
            && match (action(one), action(other)) {
                (Action::Collective(one), Action::Collective(other)) => {
                    one.operation == other.operation
                }
                _ => one.pc == other.pc,
            }
    }

    /// The lanes that wait for what `strand` waits for.
    fn come(&self, strand: &Strand) -> LaneMask {
        let partners = self.warp.strands().filter(|other| self.are_partners(strand, other));
        partners.fold(LaneMask::NONE, |lanes, partner| lanes | partner.lanes)
    }

    /// Lanes have exited, and no meeting waits for them any longer.
    pub(super) fn complete_meetings(&mut self) {
        while let Some((lanes, mask)) =
            self.find_meeting(|come, mask| come.contains(mask & self.warp.live))
        {
            self.warp.switch_to(|strand| strand.lanes == lanes);
            self.meet(mask);
        }
    }

    /// Nothing in the warp can run, so those that are awaited will never come.
    #[cold]
    pub(super) fn give_up_meeting(&mut self) {
        if let Some((lanes, mask)) = self.find_meeting(|_, _| true) {
            self.warp.switch_to(|strand| strand.lanes == lanes);
            self.meet(mask);
            self.warp.settle(self.code, self.lockstep);
        }
    }

    fn find_meeting(
        &self,
        accept: impl Fn(LaneMask, LaneMask) -> bool,
    ) -> Option<(LaneMask, LaneMask)> {
        self.warp.strands().find_map(|strand| match strand.state {
            State::Meeting(mask) if accept(self.come(strand), mask) => Some((strand.lanes, mask)),
            _ => None,
        })
    }

    /// Completes the meeting that the running strand waits in.
    fn meet(&mut self, mask: LaneMask) {
        self.warp.merge_waiting();
        let (code, present) = (self.code, self.come(&self.warp.running));
        let attending = || self.warp.strands().filter(|strand| strand.lanes.overlaps(present));
        let parts: SmallVec<[Part; 2]> = attending()
            .filter_map(|strand| match &code[strand.pc.index()].action {
                Action::Collective(collective) => Some(Part { collective, lanes: strand.lanes }),
                _ => None,
            })
            .collect();
        let partners: Vec<_> = attending().skip(1).map(|s| s.standing(self.warp.index)).collect();
        if !parts.is_empty() {
            self.exchange(&parts);
        }
        self.tell_met(mask, present, &partners);
        for strand in self.warp.strands_mut().filter(|strand| strand.lanes.overlaps(present)) {
            strand.state = State::Ready;
            // An aligned instruction has yet to run, now with all its lanes.
            strand.has_met = parts.is_empty();
            strand.pc = if strand.has_met { strand.pc } else { strand.pc.next() };
        }
    }

    #[inline]
    fn tell_met(&self, mask: LaneMask, present: LaneMask, partners: &[Standing]) {
        let action = &self.code[self.warp.running.pc.index()].action;
        let names_none =
            matches!(action, Action::Collective(collective) if collective.members.is_none());
        let mask = if names_none { present } else { mask };
        let awaited = (mask & self.warp.live) - present;
        let missing = if awaited.is_empty() { Vec::new() } else { self.busy_elsewhere(awaited) };
        let rendezvous = Rendezvous {
            kind: kind_of(action),
            named: mask & self.launch.lanes_of(self.warp.index),
            present,
            partners,
            missing: &missing,
        };
        self.tell(present & self.warp.running.lanes, |observer, by| {
            observer.rendezvous(by, &rendezvous)
        });
    }
}
