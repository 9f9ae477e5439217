//! Threads that do not meet as they should: at a [`barrier`], at a [`warp`]-level `.sync`
//! instruction, or at all, which is a [`stall`].
//!
//! All three need to know where the absent threads went, which [`roll`] records, and whether that
//! was past the instruction or out of the kernel, which [`paths`] decides. No verdict depends on
//! who came first: a meeting is judged once it is complete, by who was at it and who had left.

mod barrier;
mod parity;
mod paths;
mod roll;
mod stall;
mod standoff;
mod warp;

use std::sync::Arc;

use paths::Paths;
use roll::Roll;
use standoff::Group;
pub use standoff::{Party, Role, Rule, Standoff, Threads};

use super::finding::Finding;
use super::ledger::Ledger;
use crate::machine::asynchronous::{Event, Gate, Spot};
use crate::machine::event::{
    Actor, Arrival, Fault, Region, Release, Rendezvous, Resident, Unfinished,
};
use crate::machine::{Launch, Memory, Observer, Status};
use crate::program::Pc;

#[derive(Clone, Debug, Default)]
pub struct Synchronisation(Option<Judge>);

/// Watches one launch, and keeps the findings of those before it.
#[derive(Clone, Debug)]
struct Judge {
    launch: Arc<Launch>,
    index: usize,
    /// That of the latest arrival, meeting or exit.
    step: u64,
    latest_trap: Option<u64>,
    started_blocks: u32,
    /// By seat.
    rolls: Vec<Roll>,
    parities: Vec<parity::Parities>,
    paths: Paths,
    ledger: Ledger<Rule>,
    stall: Option<Arc<Finding>>,
}

impl Synchronisation {
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.0
            .iter()
            .flat_map(|judge| judge.ledger.findings().chain(judge.stall.as_deref().cloned()))
    }

    #[inline]
    fn judge(&mut self, by: &Actor, event: impl FnOnce(&mut Judge)) {
        if let Some(judge) = &mut self.0 {
            judge.step = by.step;
            event(judge);
        }
    }
}

impl Judge {
    #[cold]
    fn report(&mut self, rule: Rule, groups: &[Group]) {
        let spots = groups.iter().map(|group| group.spot.clone());
        self.ledger.record(rule, spots, 1, || {
            let mut finding = standoff::finding(&self.launch, self.index, rule, groups);
            finding.sites[0].step = Some(self.step);
            finding
        });
    }

    fn departed(&mut self, by: &Actor, last_work: Option<Pc>) {
        // On a GPU a trap ends the launch, so that nobody waits for these lanes.
        let last_work = last_work.filter(|_| self.latest_trap != Some(by.step));
        let roll = &mut self.rolls[by.block.seat];
        last_work.into_iter().for_each(|last_work| roll.depart(by.warp, by.lanes, last_work));
        if !roll.absences.is_empty() {
            self.judge_absences(by, last_work);
        }
    }

    #[cold]
    fn judge_absences(&mut self, by: &Actor, last_work: Option<Pc>) {
        let absences = self.rolls[by.block.seat].take_absences(by.warp, by.lanes, |_| true);
        let Some(last_work) = last_work else { return };
        for absence in absences {
            if let Some(pc) = self.paths.work_past(&absence.meeting.spot, last_work) {
                let rule =
                    if absence.is_barrier() { Rule::SkippedBarrier } else { Rule::SkippedSync };
                let gone = Group::in_kernel(Role::GoesOn, by.block.id, pc, absence.threads());
                self.report(rule, &[absence.meeting, gone]);
            }
        }
    }
}

impl Observer for Synchronisation {
    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, _: &Memory) {
        let mut ledger = self.0.take().map(|judge| judge.ledger).unwrap_or_default();
        ledger.start_launch();
        self.0 = Some(Judge {
            launch: launch.clone(),
            index,
            step: 0,
            latest_trap: None,
            started_blocks: 0,
            rolls: Vec::new(),
            parities: Vec::new(),
            paths: Paths::new(launch.kernel.clone()),
            ledger,
            stall: None,
        });
    }

    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {
        if let Some(judge) = &mut self.0 {
            judge.stall = judge.stalled(status, unfinished, memory).map(Arc::new);
        }
    }

    fn block_started(&mut self, block: Resident) {
        if let Some(judge) = &mut self.0 {
            judge.started_blocks += 1;
            judge.rolls.resize_with(judge.rolls.len().max(block.seat + 1), Roll::default);
            judge.rolls[block.seat].clear();
            if let Some(parities) = judge.parities.get_mut(block.seat) {
                *parities = Default::default();
            }
        }
    }

    #[inline]
    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.judge(by, |judge| judge.arrived(by.block, arrival));
    }

    fn asynchronous(&mut self, by: &Actor, event: &Event) {
        use Event::*;
        if let Initialised(gate) | Arrived(gate, _) | Passed(gate, _) | PhaseEnded(gate) = *event
            && let Gate::Mbarrier(Spot { region: Region::Shared(owner), .. }) = gate
            && let Some(judge) = &mut self.0
        {
            judge.parities.resize_with(judge.rolls.len(), Default::default);
            judge.parities[owner.seat].hear(by, event);
        }
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        if let Some(judge) = &mut self.0 {
            judge.released(block, release.arrivals);
        }
    }

    #[inline]
    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.judge(by, |judge| judge.met(by, rendezvous));
    }

    fn exited(&mut self, by: &Actor, last_work: Option<Pc>) {
        self.judge(by, |judge| judge.departed(by, last_work));
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        self.judge(by, |judge| match fault {
            Fault::Assertion { .. } | Fault::Trap => judge.latest_trap = Some(by.step),
            _ => judge.check_mask(by, fault),
        });
    }
}
