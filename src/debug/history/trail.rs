//! Who ran each step of the stretch that was last played. Stepping searches this.

use std::collections::VecDeque;

use super::Moment;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::event::{Actor, Release, Resident};
use crate::machine::{Common, Observer, Warp};
use crate::program::Pc;

const MOST_FOOTSTEPS: usize = 1 << 18;

#[derive(Clone, Copy, Debug)]
pub struct Footstep {
    pub at: Moment,
    pub block: BlockId,
    pub warp: u32,
    /// Whether or not they passed the guard.
    pub lanes: LaneMask,
    pub exited: LaneMask,
    pub pc: Pc,
    pub depth: u32,
    /// Whether it completed a barrier of its block.
    pub opened_barrier: bool,
}

impl Footstep {
    pub fn is_by(&self, thread: ThreadId) -> bool {
        self.block == thread.block && self.warp == thread.warp() && self.lanes.has(thread.lane())
    }
}

/// Consecutive steps.
#[derive(Default)]
pub struct Trail(VecDeque<Footstep>);

impl Trail {
    fn index(&self, step: u64) -> Option<usize> {
        usize::try_from(step.checked_sub(self.0.front()?.at.step)?).ok()
    }

    pub fn get(&self, step: u64) -> Option<Footstep> {
        self.0.get(self.index(step)?).copied()
    }

    /// Those before `step`, latest first, if the trail reaches that far.
    pub fn before(&self, step: u64) -> impl Iterator<Item = &Footstep> {
        let count = self.index(step).filter(|&count| count <= self.0.len());
        self.0.range(..count.unwrap_or(0)).rev()
    }

    pub fn discard_from(&mut self, step: u64) {
        self.0.truncate(self.index(step).unwrap_or(0));
    }

    /// The footstep of the instruction in hand, unless that was known already.
    fn latest(&mut self, step: u64) -> Option<&mut Footstep> {
        self.0.back_mut().filter(|latest| latest.at.step == step)
    }
}

/// Extends a trail, or starts it afresh where a replay does not join on to it.
pub struct Tracer<'a> {
    trail: &'a mut Trail,
    step: u64,
}

impl<'a> Tracer<'a> {
    pub fn new(trail: &'a mut Trail) -> Self {
        Self { trail, step: u64::MAX }
    }
}

impl Observer for Tracer<'_> {
    fn stepping(&mut self, by: &Actor, _: &Warp, _: &Common) {
        self.step = by.step;
        let index = self.trail.index(by.step);
        let footsteps = &mut self.trail.0;
        match index {
            Some(index) if index < footsteps.len() => return,
            Some(index) if index == footsteps.len() => {}
            _ => footsteps.clear(),
        }
        if footsteps.len() == MOST_FOOTSTEPS {
            footsteps.pop_front();
        }
        footsteps.push_back(Footstep {
            at: Moment::of(by),
            block: by.block.id,
            warp: by.warp,
            lanes: by.lanes,
            exited: LaneMask::NONE,
            pc: by.pc,
            depth: by.stack.depth(),
            opened_barrier: false,
        });
    }

    fn exited(&mut self, by: &Actor, _: Option<Pc>) {
        if let Some(footstep) = self.trail.latest(by.step) {
            footstep.exited |= by.lanes;
        }
    }

    fn barrier_released(&mut self, _: Resident, _: &Release) {
        if let Some(footstep) = self.trail.latest(self.step) {
            footstep.opened_barrier = true;
        }
    }
}
