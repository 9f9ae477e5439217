//! Finds the waits that a wrong parity lets through, to explain a deadlock that may follow.
//!
//! Lanes that pass one phase of an mbarrier, arrive somewhere and pass the same phase again have
//! gone round their pipeline without waiting.

use rustc_hash::FxHashMap;

use super::{Group, Role};
use crate::lanes::LaneMask;
use crate::machine::asynchronous::{Event, Gate};
use crate::machine::event::Actor;

/// Of one block.
#[derive(Clone, Debug, Default)]
pub struct Parities {
    /// By mbarrier and warp, for the latest phase that is over.
    passes: FxHashMap<(Gate, u32), Pass>,
    pub stale: Option<Group>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Pass {
    lanes: LaneMask,
    arrived_since: LaneMask,
}

impl Parities {
    /// `event` is on one of this block's mbarriers.
    pub fn hear(&mut self, by: &Actor, event: &Event) {
        match *event {
            Event::PhaseEnded(gate) | Event::Initialised(gate) => {
                self.passes.retain(|&(passed, _), _| passed != gate);
            }
            Event::Arrived(..) => {
                let own = self.passes.iter_mut().filter(|((_, warp), _)| *warp == by.warp);
                own.for_each(|(_, pass)| pass.arrived_since |= pass.lanes & by.lanes);
            }
            Event::Passed(gate, _) => {
                let pass = self.passes.entry((gate, by.warp)).or_default();
                if pass.arrived_since.overlaps(by.lanes) && self.stale.is_none() {
                    self.stale = Some(Group::new(Role::PassesAgain, by.block.id, &by.standing()));
                }
                pass.lanes |= by.lanes;
            }
            _ => {}
        }
    }
}
