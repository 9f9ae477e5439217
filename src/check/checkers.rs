//! All the checkers as one observer.

use std::sync::Arc;

use super::faults::Faults;
use super::finding::Finding;
use super::race::Races;
use super::undefined::UndefinedValues;
use crate::machine::event::*;
use crate::machine::{Launch, Memory, Status};
use crate::program::Fence;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether what would be a note is an error.
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub struct Checkers {
    options: Options,
    faults: Faults,
    races: Races,
    undefined: UndefinedValues,
}

impl Checkers {
    pub fn new(options: Options) -> Self {
        Self {
            races: Races::new(options.strict),
            options,
            faults: Faults::default(),
            undefined: UndefinedValues::default(),
        }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What has been found so far.
    pub fn findings(&self) -> Vec<Finding> {
        self.faults
            .findings()
            .chain(self.races.findings())
            .chain(self.undefined.findings())
            .collect()
    }
}

impl Observer for Checkers {
    fn interests(&self) -> Interests {
        self.races.interests().union(self.undefined.interests())
    }

    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.faults.launch_started(index, launch, memory);
        self.races.launch_started(index, launch, memory);
        self.undefined.launch_started(index, launch, memory);
    }

    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {
        self.races.launch_ended(status, unfinished, memory);
    }

    fn block_started(&mut self, block: Resident) {
        self.races.block_started(block);
    }

    fn block_ended(&mut self, block: Resident) {
        self.races.block_ended(block);
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        self.races.access(by, access);
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        self.races.fence(by, fence);
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.races.barrier_arrived(by, arrival);
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        self.races.barrier_released(block, release);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.races.rendezvous(by, rendezvous);
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        self.faults.fault(by, fault);
        self.undefined.fault(by, fault);
    }
}
