//! Copies of the machine to replay from, bounded in number and in memory.

use rustc_hash::FxHashMap;

use super::machine::Machine;
use crate::machine::{Block, Printed};

/// Replaying this many steps takes a few milliseconds, and a step back replays it twice at most.
pub const SPACING: u64 = 1 << 15;
/// Copying this many bytes takes about as long as a step. Where checkpoints share little, they are
/// spaced so that copying costs no more than running.
const BYTES_PER_STEP: u64 = 256;
const MOST_CHECKPOINTS: usize = 1024;
/// Leaves room under 1 GB for the present machine, the checkers and the timeline.
const MOST_BYTES: usize = 640 << 20;
/// The first, and two to go back to, are kept whatever they weigh.
const FEWEST_CHECKPOINTS: usize = 3;
/// An allowance for what a copy does not share: page tables and the schedule's state.
const OWN_BYTES: usize = 256 << 10;

pub struct Checkpoints {
    /// In the order of their steps.
    kept: Vec<Machine>,
    /// How many checkpoints hold each block and page, by its address.
    holders: FxHashMap<usize, u32>,
    bytes: usize,
    spacing: u64,
}

impl Checkpoints {
    pub fn new(start: Machine) -> Self {
        let holders = pieces(&start).map(|(address, _)| (address, 1)).collect();
        Self { kept: vec![start], holders, bytes: 0, spacing: SPACING }
    }

    fn count_up_to(&self, step: u64) -> usize {
        self.kept.partition_point(|machine| machine.step() <= step)
    }

    /// The latest that is not after `step`.
    pub fn before(&self, step: u64) -> &Machine {
        &self.kept[self.count_up_to(step) - 1]
    }

    /// Keeps a copy if the last is far enough behind. They crowd together as `goal` comes near.
    pub fn offer(&mut self, machine: &Machine, goal: u64) {
        let step = machine.step();
        let spacing = self.spacing.min(goal.saturating_sub(step)).max(SPACING);
        if step - self.before(step).step() < spacing {
            return;
        }
        let (copy, bytes_before) = (machine.clone(), self.bytes);
        self.bytes += own_bytes(&copy);
        for (address, bytes) in pieces(&copy) {
            let holders = self.holders.entry(address).or_default();
            self.bytes += if *holders == 0 { bytes } else { 0 };
            *holders += 1;
        }
        self.spacing = (self.bytes - bytes_before) as u64 / BYTES_PER_STEP;
        self.kept.insert(self.count_up_to(step), copy);
        while self.kept.len() > MOST_CHECKPOINTS
            || self.bytes > MOST_BYTES && self.kept.len() > FEWEST_CHECKPOINTS
        {
            self.remove(self.least_missed(step));
        }
    }

    pub fn discard_after(&mut self, step: u64) {
        while self.kept.len() > self.count_up_to(step) {
            self.remove(self.kept.len() - 1);
        }
    }

    /// The one that leaves the smallest gap for its distance from the present, so that gaps grow
    /// in proportion to age.
    fn least_missed(&self, present: u64) -> usize {
        let loss = |&at: &usize| {
            let next = self.kept.get(at + 1).map_or(u64::MAX, Machine::step);
            let gap = next - self.kept[at - 1].step();
            let distance = self.kept[at].step().abs_diff(present) + SPACING;
            (u128::from(gap) << 32) / u128::from(distance)
        };
        (1..self.kept.len()).min_by_key(loss).unwrap_or(1)
    }

    fn remove(&mut self, at: usize) {
        let machine = self.kept.remove(at);
        self.bytes -= own_bytes(&machine);
        for (address, bytes) in pieces(&machine) {
            let holders = self.holders.entry(address).or_insert(1);
            *holders -= 1;
            if *holders == 0 {
                self.holders.remove(&address);
                self.bytes = self.bytes.saturating_sub(bytes);
            }
        }
    }
}

fn own_bytes(machine: &Machine) -> usize {
    let printed = machine.run.printed().iter();
    OWN_BYTES + printed.map(|line| size_of::<Printed>() + line.text.len()).sum::<usize>()
}

/// The address and size of each part that copies share until it changes.
fn pieces(machine: &Machine) -> impl Iterator<Item = (usize, usize)> {
    let blocks = machine.run.grid().into_iter().flat_map(|grid| {
        let shared = grid.launch.shared_end() as usize;
        grid.blocks().map(move |block| (std::ptr::from_ref(block).addr(), shared + bytes(block)))
    });
    let allocations = machine.run.device.memory.allocations();
    blocks.chain(allocations.flat_map(|(_, allocation)| allocation.bytes.storage()))
}

fn bytes(block: &Block) -> usize {
    let warps = block.warps.iter();
    warps
        .map(|warp| size_of_val(warp) + size_of_val(&*warp.rows) + size_of_val(warp.local.rows()))
        .sum()
}
