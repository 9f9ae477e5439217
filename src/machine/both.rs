//! Two observers as one.

use std::sync::Arc;

use super::event::*;
use super::{Common, Launch, Memory, Status, Update, Warp};
use crate::lanes::Registers;
use crate::program::{Fence, Pc};

/// Each hears every event that either has asked for.
pub struct Both<'a>(pub &'a mut dyn Observer, pub &'a mut dyn Observer);

#[deny(clippy::missing_trait_methods)]
impl Observer for Both<'_> {
    fn interests(&self) -> Interests {
        self.0.interests().union(self.1.interests())
    }

    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.0.launch_started(index, launch, memory);
        self.1.launch_started(index, launch, memory);
    }

    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {
        self.0.launch_ended(status, unfinished, memory);
        self.1.launch_ended(status, unfinished, memory);
    }

    fn block_started(&mut self, block: Resident) {
        self.0.block_started(block);
        self.1.block_started(block);
    }

    fn block_ended(&mut self, block: Resident) {
        self.0.block_ended(block);
        self.1.block_ended(block);
    }

    fn stepping(&mut self, by: &Actor, warp: &Warp, block: &Common) {
        self.0.stepping(by, warp, block);
        self.1.stepping(by, warp, block);
    }

    fn instruction(&mut self, by: &Actor, registers: &Registers) {
        self.0.instruction(by, registers);
        self.1.instruction(by, registers);
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        self.0.access(by, access);
        self.1.access(by, access);
    }

    fn unheard_reads(&self, block: Resident) -> UnheardReads {
        let (one, other) = (self.0.unheard_reads(block), self.1.unheard_reads(block));
        UnheardReads {
            unwritten: one.unwritten && other.unwritten,
            shared: one.shared && other.shared,
        }
    }

    fn deferrable(&mut self, update: &Update) {
        self.0.deferrable(update);
        self.1.deferrable(update);
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        self.0.fence(by, fence);
        self.1.fence(by, fence);
    }

    fn asynchronous(&mut self, by: &Actor, event: &super::asynchronous::Event) {
        self.0.asynchronous(by, event);
        self.1.asynchronous(by, event);
    }

    fn delivered(&mut self, by: &Actor, delivery: &super::asynchronous::Delivery) {
        self.0.delivered(by, delivery);
        self.1.delivered(by, delivery);
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.0.barrier_arrived(by, arrival);
        self.1.barrier_arrived(by, arrival);
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        self.0.barrier_released(block, release);
        self.1.barrier_released(block, release);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.0.rendezvous(by, rendezvous);
        self.1.rendezvous(by, rendezvous);
    }

    fn exited(&mut self, by: &Actor, last_work: Option<Pc>) {
        self.0.exited(by, last_work);
        self.1.exited(by, last_work);
    }

    fn printed(&mut self, by: &Actor, text: &str) {
        self.0.printed(by, text);
        self.1.printed(by, text);
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        self.0.fault(by, fault);
        self.1.fault(by, fault);
    }
}
