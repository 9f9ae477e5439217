//! Which of a block's threads have left, and which missed a meeting.

use super::standoff::{Group, Role, Threads};
use crate::lanes::LaneMask;
use crate::program::Pc;

#[derive(Clone, Debug, Default)]
pub struct Roll {
    pub departures: Vec<Departure>,
    pub absences: Vec<Absence>,
}

/// The threads that exited after one instruction of the kernel's own function.
#[derive(Clone, Debug)]
pub struct Departure {
    pub last_work: Pc,
    pub threads: Threads,
}

/// Lanes that were on another path when the rest of their lockstep warp met. That is no fault if
/// they were on their way out, so it is judged by what they do next.
#[derive(Clone, Debug)]
pub struct Absence {
    pub meeting: Group,
    pub warp: u32,
    pub lanes: LaneMask,
}

impl Absence {
    pub fn is_barrier(&self) -> bool {
        matches!(self.meeting.party.role, Role::AtBarrier { .. })
    }

    pub fn threads(&self) -> Threads {
        Threads::of(self.warp, self.lanes)
    }
}

impl Roll {
    pub fn clear(&mut self) {
        self.departures.clear();
        self.absences.clear();
    }

    pub fn depart(&mut self, warp: u32, lanes: LaneMask, last_work: Pc) {
        match self.departures.iter_mut().find(|earlier| earlier.last_work == last_work) {
            Some(earlier) => earlier.threads.add(warp, lanes),
            None => {
                self.departures.push(Departure { last_work, threads: Threads::of(warp, lanes) })
            }
        }
    }

    pub fn note_absence(&mut self, absence: Absence) {
        let is_same = |earlier: &&mut Absence| {
            earlier.warp == absence.warp && earlier.meeting.spot.0 == absence.meeting.spot.0
        };
        match self.absences.iter_mut().find(is_same) {
            Some(earlier) => earlier.lanes |= absence.lanes,
            None => self.absences.push(absence),
        }
    }

    /// Those of `lanes`, from the meetings that `is_due` accepts.
    pub fn take_absences(
        &mut self,
        warp: u32,
        lanes: LaneMask,
        is_due: impl Fn(&Absence) -> bool,
    ) -> Vec<Absence> {
        let mut taken = Vec::new();
        self.absences.retain_mut(|absence| {
            if absence.warp == warp && absence.lanes.overlaps(lanes) && is_due(absence) {
                taken.push(Absence { lanes: absence.lanes & lanes, ..absence.clone() });
                absence.lanes -= lanes;
            }
            !absence.lanes.is_empty()
        });
        taken
    }
}
