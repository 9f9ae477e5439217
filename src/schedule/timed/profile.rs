//! What the cycle model counts for each instruction.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::Serialize;

use crate::machine::Launch;

/// Why a warp did not issue.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Stall {
    /// It needs the result of a computation.
    Arithmetic,
    /// It needs a value from shared memory or from a shuffle.
    SharedMemory,
    /// It needs a value from global, local or constant memory, or waits at a fence.
    GlobalMemory,
    /// Other instructions have the scheduler, the unit or the memory queue.
    BusyUnit,
    Barrier,
    Branch,
    /// It changes from some of its lanes to others.
    Divergence,
    Sleep,
}

impl Stall {
    pub const ALL: [Self; 8] = [
        Self::Arithmetic,
        Self::SharedMemory,
        Self::GlobalMemory,
        Self::BusyUnit,
        Self::Barrier,
        Self::Branch,
        Self::Divergence,
        Self::Sleep,
    ];
}

/// Sums over all warps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub warp_instructions: u64,
    pub thread_instructions: u64,
    /// The cycles in which a warp issued here.
    pub issued: u64,
    /// Those in which it could not, in the order of [`Stall::ALL`].
    #[serde(skip)]
    pub stalls: [u64; Stall::ALL.len()],
    pub shared_accesses: u64,
    /// Passes through the banks, beyond the fewest that could carry the data.
    pub bank_conflicts: u64,
    /// To global and local memory.
    pub global_accesses: u64,
    pub uncoalesced_accesses: u64,
    pub sectors: u64,
    /// Beyond the fewest that could hold the data.
    pub excess_sectors: u64,
    pub divergent_branches: u64,
}

impl Counts {
    pub fn cycles(&self) -> u64 {
        self.issued + self.stalls.iter().sum::<u64>()
    }

    /// An instruction moved its warp's clock on by `passed`, of which `waited` went on an operand.
    pub(super) fn note_issue(&mut self, passed: u64, waited: u64, why: Stall) {
        if passed > 0 {
            self.issued += 1;
            self.stalls[why as usize] += waited;
            self.stalls[Stall::BusyUnit as usize] += passed - 1 - waited;
        }
    }
}

impl AddAssign<&Self> for Counts {
    fn add_assign(&mut self, other: &Self) {
        self.warp_instructions += other.warp_instructions;
        self.thread_instructions += other.thread_instructions;
        self.issued += other.issued;
        self.stalls.iter_mut().zip(other.stalls).for_each(|(sum, cycles)| *sum += cycles);
        self.shared_accesses += other.shared_accesses;
        self.bank_conflicts += other.bank_conflicts;
        self.global_accesses += other.global_accesses;
        self.uncoalesced_accesses += other.uncoalesced_accesses;
        self.sectors += other.sectors;
        self.excess_sectors += other.excess_sectors;
        self.divergent_branches += other.divergent_branches;
    }
}

/// One launch under the cycle model.
#[derive(Clone, Debug)]
pub struct LaunchProfile {
    pub launch: Arc<Launch>,
    pub cycles: u64,
    /// One for each instruction of its kernel.
    pub counts: Vec<Counts>,
}
