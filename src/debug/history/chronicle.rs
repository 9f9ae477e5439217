//! When each block ran and its warps waited, for the timeline and to shorten searches.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::debug::Direction;
use crate::geometry::BlockId;
use crate::machine::event::{Actor, Arrival, Release, Resident};
use crate::machine::{Common, Launch, Memory, Observer, Warp};

/// Warps, waits and stretches, of about 50 bytes each. Past this, nothing new is recorded.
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

/// A warp's stay at a barrier.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Wait {
    pub barrier: u8,
    pub from: Moment,
    /// That of the last arrival. `None` if the barrier has not opened yet, or never does.
    pub to: Option<Moment>,
}

#[derive(Clone, Debug, Default)]
pub struct WarpRecord {
    pub first: Option<Moment>,
    pub last: Moment,
    pub waits: Vec<Wait>,
}

#[derive(Clone, Debug)]
pub struct BlockRecord {
    pub warps: Vec<WarpRecord>,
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
            self.blocks.push(BlockRecord { warps, has_ended: false, stretches: Vec::new() });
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

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        let is_wanted = arrival.waits && !self.is_full();
        let Some(record) = self.seated(by.block).filter(|_| is_wanted) else { return };
        let waits = &mut record.warps[by.warp as usize].waits;
        if waits.last().is_none_or(|wait| wait.to.is_some()) {
            waits.push(Wait { barrier: arrival.barrier, from: Moment::of(by), to: None });
            self.entries += 1;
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
