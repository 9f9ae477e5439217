//! A seeded schedule in the manner of PCT (Burckhardt et al., ASPLOS 2010): the warp with the
//! highest priority runs, and at random steps it loses that priority. One warp can so get far ahead
//! of another, which picking a warp afresh at each step almost never allows.
//!
//! Blocks start in order, as on a GPU, so code that waits for an earlier block is no deadlock. All
//! that fit are resident at once, and they run in any order.

use std::collections::BTreeSet;

use super::Scheduler;
use super::admission::Admission;
use crate::error::Result;
use crate::lanes::LaneMask;
use crate::machine::asynchronous::Landing;
use crate::machine::{Grid, Host, State, Status};

/// Splitting further finds little more, and makes the run many times slower.
const MAX_STRANDS_TO_SPLIT: usize = 3;

#[derive(Clone, Debug)]
pub struct Random {
    seed: u64,
    dice: fastrand::Rng,
    admission: Admission,
    /// The warps that can run.
    queue: BTreeSet<Entry>,
    /// By seat and warp.
    priorities: Vec<Vec<i64>>,
    /// Below every priority given so far.
    lowest: i64,
    /// The longest stretch between two changes of priority. Each seed has its own.
    stretch: u32,
    steps_to_change: u32,
    yields: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    priority: i64,
    seat: usize,
    warp: u32,
}

impl Scheduler for Random {
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>> {
        loop {
            self.admit(grid, host);
            if self.queue.is_empty() || self.yields > self.queue.len() {
                self.yields = 0;
                (0..grid.seat_count()).for_each(|seat| self.refresh(grid, seat));
                if self.queue.is_empty() || grid.is_deadlocked() {
                    return Ok(Some(grid.outcome().unwrap_or(grid.stalled_status())));
                }
            }
            let budget = (until - host.log.steps).min(self.steps_to_change.into()) as u32;
            let Some(&entry) = self.queue.last().filter(|_| budget > 0) else { return Ok(None) };
            let turn = grid.run_warp(entry.seat, entry.warp, budget, host)?;
            self.steps_to_change -= turn.steps;
            self.yields += usize::from(turn.yielded);
            if turn.yielded || self.steps_to_change == 0 {
                self.change_priority(grid, entry, turn.yielded);
            }
            if turn.ended || turn.steps < budget {
                self.refresh(grid, entry.seat);
            }
        }
    }

    fn reconsider(&mut self, grid: &Grid) {
        (0..grid.seat_count()).for_each(|seat| self.refresh(grid, seat));
    }

    fn boxed_clone(&self) -> Box<dyn Scheduler> {
        Box::new(self.clone())
    }
}

impl Random {
    pub fn new(seed: u64) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        let stretch = 1 << dice.u32(2..=12);
        Self {
            steps_to_change: dice.u32(1..=stretch),
            seed,
            dice,
            admission: Admission::default(),
            queue: BTreeSet::new(),
            priorities: Vec::new(),
            lowest: 0,
            stretch,
            yields: 0,
        }
    }

    fn admit(&mut self, grid: &mut Grid, host: &mut Host) {
        while let Some(seats) = self.admission.start_cluster(grid, host) {
            grid.choose_landing(Landing::Random(self.seed));
            self.priorities.resize(grid.seat_count(), Vec::new());
            for seat in seats {
                // Half the blocks keep their warps together, so that whole blocks overtake too.
                let spread = if self.dice.bool() { u32::MAX } else { 1 << 8 };
                let base = self.dice.u32(0..=u32::MAX - spread);
                let warps = 0..grid.launch.warps_per_block();
                self.priorities[seat] =
                    warps.map(|_| (base + self.dice.u32(..spread)).into()).collect();
                self.refresh(grid, seat);
            }
        }
    }

    /// Makes the queue agree with which of a block's warps can run.
    fn refresh(&mut self, grid: &Grid, seat: usize) {
        for (warp, &priority) in (0..).zip(&self.priorities[seat]) {
            let entry = Entry { priority, seat, warp };
            if grid.can_run(seat, warp) {
                self.queue.insert(entry);
            } else {
                self.queue.remove(&entry);
            }
        }
    }

    fn change_priority(&mut self, grid: &mut Grid, entry: Entry, must_yield: bool) {
        self.lowest -= 1;
        let priority =
            if must_yield || self.dice.bool() { self.lowest } else { self.dice.u32(..).into() };
        self.priorities[entry.seat][entry.warp as usize] = priority;
        self.queue.remove(&entry);
        self.queue.insert(Entry { priority, ..entry });
        if self.steps_to_change == 0 {
            self.steps_to_change = self.dice.u32(1..=self.stretch);
            self.shuffle_lanes(grid, entry);
        }
    }

    /// Picks which strand goes on, and sometimes only a part of it.
    fn shuffle_lanes(&mut self, grid: &mut Grid, Entry { seat, warp, .. }: Entry) {
        let Some(block) = grid.block(seat) else { return };
        let strands = || block.warps[warp as usize].strands();
        let ready: Vec<LaneMask> =
            strands().filter(|s| s.state == State::Ready).map(|s| s.lanes).collect();
        if ready.is_empty() {
            return;
        }
        let lanes = ready[self.dice.u32(..ready.len() as u32) as usize];
        let part = match self.dice.u32(..8) {
            _ if strands().count() > MAX_STRANDS_TO_SPLIT => lanes,
            0 => LaneMask(self.dice.u32(..)),
            1 => LaneMask::below(self.dice.u32(1..32) as usize),
            2 => !LaneMask::below(self.dice.u32(1..32) as usize),
            _ => lanes,
        };
        grid.isolate(seat, warp, lanes & part);
    }
}
