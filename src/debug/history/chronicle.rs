//! When each block ran and its warps waited, for the timeline and to shorten searches.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pipeline::Pipeline;
use crate::debug::Direction;
use crate::geometry::BlockId;
use crate::lanes::Registers;
use crate::machine::asynchronous::{Delivery, Event, Gate, Spot};
use crate::machine::event::{Actor, Arrival, Region, Release, Resident};
use crate::machine::{Common, Launch, Memory, Observer, Warp};
use crate::program::asynchronous::Asynchronous;
use crate::program::{Action, Pc};

/// Warps, waits, milestones and stretches, of about 50 bytes each. Past this, nothing new is recorded.
const MOST_ENTRIES: usize = 1 << 20;
/// A block's steps that are closer than this count as one stretch.
const SMALL_GAP: u64 = 1 << 12;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Moment {
    pub step: u64,
    /// The cycle, or the step under a schedule that has no clock.
    pub time: u64,
}

impl Moment {
    pub(in crate::debug) fn of(by: &Actor) -> Self {
        Self { step: by.step, time: by.cycle.unwrap_or(by.step) }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Barrier(u8),
    Mbarrier,
    ClusterBarrier,
}

/// A warp's stay at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub obstacle: Obstacle,
    pub from: Moment,
    /// That of the last arrival, or of the test that passed. `None` if the barrier has not opened yet, or never does.
    pub to: Option<Moment>,
}

#[derive(Clone, Debug, Default)]
pub struct WarpRecord {
    pub first: Option<Moment>,
    pub last: Moment,
    pub waits: Vec<Wait>,
}

impl WarpRecord {
    /// Returns whether that is a new wait. A warp that comes to something else has given up.
    fn wait_at(&mut self, obstacle: Obstacle, now: Moment) -> bool {
        match self.waits.last_mut().filter(|wait| wait.to.is_none()) {
            Some(open) if open.obstacle == obstacle => return false,
            Some(Wait { obstacle: Obstacle::Barrier(_), .. }) => return false,
            Some(open) => open.to = Some(now),
            None => {}
        }
        self.waits.push(Wait { obstacle, from: now, to: None });
        true
    }

    /// Ends a wait at an mbarrier or the cluster's barrier. Returns whether it was none after all.
    fn pass(&mut self, now: Moment) -> bool {
        let is_open =
            |wait: &&mut Wait| wait.to.is_none() && !matches!(wait.obstacle, Obstacle::Barrier(_));
        let Some(wait) = self.waits.last_mut().filter(is_open) else { return false };
        wait.to = Some(now);
        self.waits.pop_if(|wait| wait.from == now).is_some()
    }
}

#[derive(Clone, Debug)]
pub struct BlockRecord {
    pub warps: Vec<WarpRecord>,
    pub pipeline: Pipeline,
    pub has_ended: bool,
    /// They hold all its steps.
    stretches: Vec<Range<u64>>,
}

#[derive(Clone, Debug, Default)]
pub struct Chronicle {
    /// The first step of each launch that has started.
    launches: Vec<u64>,
    blocks: Vec<BlockRecord>,
    by_id: FxHashMap<(usize, BlockId), usize>,
    by_seat: Vec<Option<usize>>,
    warps_per_block: usize,
    steps: u64,
    entries: usize,
}

impl Chronicle {
    pub fn is_full(&self) -> bool {
        self.entries >= MOST_ENTRIES
    }

    pub fn block(&self, launch: usize, id: BlockId) -> Option<&BlockRecord> {
        self.by_id.get(&(launch, id)).map(|&index| &self.blocks[index])
    }

    /// The launch that runs step number `step`.
    pub fn launch_at(&self, step: u64) -> usize {
        self.launches.partition_point(|&first| first <= step).saturating_sub(1)
    }

    pub fn steps_of(&self, launch: usize) -> Range<u64> {
        let first = |index: usize| self.launches.get(index).copied().unwrap_or(u64::MAX);
        first(launch)..first(launch + 1)
    }

    /// The nearest step from `step` on, that way, which the block may have run or may yet run.
    pub fn nearest(&self, launch: usize, id: BlockId, step: u64, way: Direction) -> Option<u64> {
        let record = self.block(launch, id);
        let stretches = record.map_or(&[][..], |record| &record.stretches);
        let nearest = match way {
            _ if record.is_none() && self.is_full() => Some(step),
            Direction::Forward => match stretches.get(stretches.partition_point(|s| s.end <= step))
            {
                Some(stretch) => Some(stretch.start.max(step)),
                None if record.is_some_and(|record| record.has_ended) => None,
                None => Some(self.steps.max(step)),
            },
            Direction::Backward => {
                let earlier = &stretches[..stretches.partition_point(|s| s.start <= step)];
                earlier.last().map(|stretch| step.min(stretch.end - 1))
            }
        };
        nearest.filter(|step| self.steps_of(launch).contains(step))
    }

    fn seated(&mut self, block: Resident) -> Option<&mut BlockRecord> {
        self.by_seat[block.seat].map(|index| &mut self.blocks[index])
    }

    /// `add` returns how many entries it made.
    fn record(&mut self, block: Resident, add: impl FnOnce(&mut BlockRecord) -> usize) {
        let has_room = !self.is_full();
        let is_resident = |record: &&mut BlockRecord| has_room && !record.has_ended;
        self.entries += self.seated(block).filter(is_resident).map_or(0, add);
    }

    fn wait_at(&mut self, by: &Actor, obstacle: Obstacle) {
        let (warp, now) = (by.warp as usize, Moment::of(by));
        self.record(by.block, |record| record.warps[warp].wait_at(obstacle, now).into());
    }

    fn pass(&mut self, by: &Actor) {
        let warp = self.seated(by.block).map(|record| &mut record.warps[by.warp as usize]);
        self.entries -= usize::from(warp.is_some_and(|warp| warp.pass(Moment::of(by))));
    }
}

impl Observer for Chronicle {
    fn launch_started(&mut self, _: usize, launch: &Arc<Launch>, _: &Memory) {
        self.launches.push(self.steps);
        self.warps_per_block = launch.warps_per_block() as usize;
    }

    fn block_started(&mut self, block: Resident) {
        self.by_seat.resize(self.by_seat.len().max(block.seat + 1), None);
        self.by_seat[block.seat] = (!self.is_full()).then(|| {
            let warps = vec![WarpRecord::default(); self.warps_per_block];
            self.entries += warps.len() + 2;
            self.by_id.insert((self.launches.len() - 1, block.id), self.blocks.len());
            self.blocks.push(BlockRecord {
                warps,
                pipeline: Pipeline::default(),
                has_ended: false,
                stretches: Vec::new(),
            });
            self.blocks.len() - 1
        });
    }

    fn block_ended(&mut self, block: Resident) {
        if let Some(record) = self.seated(block) {
            record.has_ended = true;
        }
    }

    fn stepping(&mut self, by: &Actor, _: &Warp, _: &Common) {
        self.steps = by.step + 1;
        let is_full = self.is_full();
        let Some(record) = self.seated(by.block) else { return };
        let warp = &mut record.warps[by.warp as usize];
        warp.last = Moment::of(by);
        warp.first.get_or_insert(warp.last);
        match record.stretches.last_mut() {
            Some(last) if is_full || by.step - last.end < SMALL_GAP => last.end = by.step + 1,
            _ => {
                record.stretches.push(by.step..by.step + 1);
                self.entries += 1;
            }
        }
    }

    fn instruction(&mut self, by: &Actor, _: &Registers) {
        let kernel = &by.launch.kernel;
        match kernel.inner_action(by.pc) {
            Action::Asynchronous(_) if by.lanes.is_empty() => {}
            Action::Asynchronous(_) if kernel.tests_mbarrier(by.pc) => {
                self.wait_at(by, Obstacle::Mbarrier)
            }
            Action::Asynchronous(instruction)
                if matches!(**instruction, Asynchronous::ClusterWait) =>
            {
                self.wait_at(by, Obstacle::ClusterBarrier)
            }
            _ => {}
        }
    }

    fn asynchronous(&mut self, by: &Actor, event: &Event) {
        match *event {
            Event::Issued(ref issue) if !issue.pieces.is_empty() => {
                self.record(by.block, |record| record.pipeline.issued(by, issue.operation))
            }
            Event::Initialised(Gate::Mbarrier(Spot { region: Region::Shared(owner), offset })) => {
                self.record(owner, |record| record.pipeline.initialised(by, offset))
            }
            Event::PhaseEnded(Gate::Mbarrier(Spot { region: Region::Shared(owner), offset })) => {
                self.record(owner, |record| record.pipeline.phase_ended(by, offset))
            }
            Event::Passed(..) => self.pass(by),
            _ => {}
        }
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        self.record(by.block, |record| record.pipeline.landed(by, delivery.issued));
    }

    fn exited(&mut self, by: &Actor, _: Option<Pc>) {
        self.pass(by);
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        if arrival.waits {
            self.wait_at(by, Obstacle::Barrier(arrival.barrier));
        }
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        let step = self.steps.saturating_sub(1);
        let Some(record) = self.seated(block) else { return };
        let warps = || release.arrivals.iter().map(|arrival| arrival.at.warp as usize);
        let time = warps().map(|warp| record.warps[warp].last.time).max().unwrap_or_default();
        for warp in warps() {
            if let Some(wait) = record.warps[warp].waits.last_mut() {
                wait.to.get_or_insert(Moment { step, time });
            }
        }
    }
}
