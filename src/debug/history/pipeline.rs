//! When a block's asynchronous operations were issued and landed, and its mbarriers' phases ended.

use indexmap::IndexMap;

use super::Moment;
use crate::debug::code::as_written;
use crate::geometry::ThreadId;
use crate::machine::asynchronous::Operation;
use crate::machine::event::Actor;
use crate::program::Pc;

/// An asynchronous operation, by its kind and its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Work {
    pub operation: Operation,
    pub pc: Pc,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Issued(Work),
    Landed(Work),
    /// Counted from 0.
    PhaseEnded(u32),
}

#[derive(Clone, Copy, Debug)]
pub struct Milestone {
    pub at: Moment,
    pub thread: ThreadId,
    pub stage: Stage,
}

/// Each method returns how many entries it added.
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    /// The issues and landings of all warps, in the order of their steps.
    pub operations: Vec<Milestone>,
    /// By shared address.
    pub mbarriers: IndexMap<u32, Phases>,
}

#[derive(Clone, Debug)]
pub struct Phases {
    pub initialised: Moment,
    pub ends: Vec<Milestone>,
    ended: u32,
}

impl Milestone {
    fn new(by: &Actor, stage: Stage) -> Self {
        let thread = by.thread(by.lanes.iter().next().unwrap_or(0));
        Self { at: Moment::of(by), thread, stage }
    }
}

impl Pipeline {
    pub fn issued(&mut self, by: &Actor, operation: Operation) -> usize {
        let pc = as_written(&by.launch.kernel, by.pc, by.stack);
        self.add(Milestone::new(by, Stage::Issued(Work { operation, pc })))
    }

    pub fn landed(&mut self, by: &Actor, issued: u64) -> usize {
        let first = self.operations.partition_point(|other| other.at.step < issued);
        let mut same_step =
            self.operations[first..].iter().take_while(|other| other.at.step == issued);
        let work = same_step.find_map(|other| match other.stage {
            Stage::Issued(work) => Some(work),
            _ => None,
        });
        work.map_or(0, |work| self.add(Milestone::new(by, Stage::Landed(work))))
    }

    /// The lanes and the pieces of one instruction share an entry.
    fn add(&mut self, new: Milestone) -> usize {
        let key = |m: &Milestone| (m.at.step, m.thread.warp(), m.stage);
        let is_new = self.operations.last().is_none_or(|last| key(last) != key(&new));
        self.operations.extend(is_new.then_some(new));
        is_new.into()
    }

    pub fn initialised(&mut self, by: &Actor, address: u32) -> usize {
        let fresh = || Phases { initialised: Moment::of(by), ends: Vec::new(), ended: 0 };
        self.mbarriers.entry(address).or_insert_with(fresh).ended = 0;
        1
    }

    pub fn phase_ended(&mut self, by: &Actor, address: u32) -> usize {
        let Some(phases) = self.mbarriers.get_mut(&address) else { return 0 };
        phases.ends.push(Milestone::new(by, Stage::PhaseEnded(phases.ended)));
        phases.ended += 1;
        1
    }
}
