//! One multiprocessor: gives its warps turns in the order of their clocks.

use std::ops::Range;

use super::calendar::Ports;
use super::memory::MemoryPath;
use super::parameters::Parameters;
use super::queue::Queue;
use super::warp::{Outcome, WarpClock};
use super::{Model, Shared};
use crate::error::Result;
use crate::lanes::{LaneMask, with_vectors};
use crate::machine::{Grid, Host, Launch, Strand, Warp};

pub const SCHEDULERS: usize = 4;
/// How often waiting warps are looked at, in case something outside their block has let them go.
const POLL_CYCLES: u64 = 128;

#[derive(Clone)]
pub struct Multiprocessor {
    /// A block's warps are neighbours, and a later block takes over their places.
    warps: Vec<Place>,
    /// The first place of each block that has ended.
    vacant: Vec<usize>,
    queue: Queue,
    /// The warp whose turn has begun. Its old appointment stays in the queue until it gives way.
    current: Option<usize>,
    /// How many warps are [`Presence::Waiting`], and when to look at them again.
    waiting: u32,
    next_poll: u64,
    /// The cycle at which the current warp was chosen, and the latest that any has reached.
    began: u64,
    now: u64,
    next_admission: u64,
    ports: [Ports; SCHEDULERS],
    memory: MemoryPath,
}

#[derive(Clone, Default)]
struct Place {
    seat: usize,
    warp: u32,
    presence: Presence,
    clock: WarpClock,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Presence {
    #[default]
    Gone,
    Queued,
    Waiting,
}

/// Why a visit ended.
pub enum Stop {
    Horizon,
    Paused,
    BlockEnded { cycle: u64 },
}

impl Place {
    #[inline(always)]
    fn warp<'a>(&self, grid: &'a Grid) -> Option<&'a Warp> {
        Some(&grid.block(self.seat)?.warps[self.warp as usize])
    }

    /// What the warp runs next. This alone decides whether a warp can be chosen.
    #[inline(always)]
    fn runnable<'a>(&self, grid: &'a Grid) -> Option<&'a Strand> {
        self.warp(grid)?.next()
    }
}

impl Multiprocessor {
    /// `peers` share the memory's bandwidth, and the launch can reach `data_lines` cache lines.
    pub fn new(parameters: &Parameters, launch: &Launch, peers: u32, data_lines: u64) -> Self {
        Self {
            warps: Vec::new(),
            vacant: Vec::new(),
            queue: Queue::new(1),
            current: None,
            waiting: 0,
            next_poll: 0,
            began: 0,
            now: 0,
            next_admission: 0,
            ports: Default::default(),
            memory: MemoryPath::new(&parameters.memory, launch, peers, data_lines),
        }
    }

    pub fn admit(&mut self, seat: usize, warps: u32, cycle: u64, model: &Model) {
        let first = self.vacant.pop().unwrap_or_else(|| {
            self.warps.resize_with(self.warps.len() + warps as usize, Place::default);
            self.warps.len() - warps as usize
        });
        self.queue.make_room(self.warps.len());
        let cycle = cycle.max(self.next_admission);
        self.next_admission = cycle + u64::from(model.parameters.block_interval);
        let start = cycle + u64::from(model.parameters.block_start);
        for (warp, index) in (0..warps).zip(first..) {
            let place = &mut self.warps[index];
            (place.seat, place.warp, place.presence) = (seat, warp, Presence::Queued);
            place.clock.restart(start, &model.code);
            self.queue.set(index, Some(start));
        }
    }

    /// When there is next something to do, unless no block is here.
    pub fn next_cycle(&self) -> Option<u64> {
        let turn = self.queue.first().map(|next| next.cycle());
        turn.into_iter().chain((self.waiting > 0).then_some(self.next_poll)).min()
    }

    pub fn is_due(&self, horizon: u64) -> bool {
        self.current.is_some() || self.next_cycle().is_some_and(|cycle| cycle <= horizon)
    }

    /// Gives the turns that are due up to `horizon`.
    pub fn run(
        &mut self,
        grid: &mut Grid,
        host: &mut Host,
        shared: &mut Shared,
        horizon: u64,
        until: u64,
    ) -> Result<Stop> {
        let stop = with_vectors(
            #[inline(always)]
            || self.give_turns(grid, host, shared, horizon, until),
        )?;
        if matches!(stop, Stop::Horizon) && self.waiting > 0 && self.next_poll <= horizon {
            self.next_poll = horizon + POLL_CYCLES;
            self.wake(0..self.warps.len(), horizon, grid, shared);
        }
        Ok(stop)
    }

    #[inline(always)]
    fn give_turns(
        &mut self,
        grid: &mut Grid,
        host: &mut Host,
        shared: &mut Shared,
        horizon: u64,
        until: u64,
    ) -> Result<Stop> {
        while let Some(index) = self.current.or_else(|| self.choose(horizon)) {
            self.current = Some(index);
            let place = &self.warps[index];
            let (seat, first) = (place.seat, index - place.warp as usize);
            let strand = place.runnable(grid).filter(|strand| place.clock.expects(strand.pc));
            let mut lanes =
                strand.map(|strand| strand.lanes).or_else(|| self.appoint(index, grid, shared));
            // The warp stays current while its next turn is due already.
            let (latest, mut is_due) = (self.began + shared.model.pace.lead, strand.is_some());
            while let Some(running) =
                lanes.filter(|_| is_due || self.warps[index].clock.cycle() <= latest)
            {
                if host.log.steps >= until {
                    return Ok(Stop::Paused);
                }
                (lanes, is_due) = self.take_turn((index, running), grid, host, shared, until)?;
            }
            self.current = None;
            self.queue.set(index, lanes.map(|_| self.warps[index].clock.cycle()));
            if lanes.is_none() && grid.block(seat).is_none() {
                self.vacant.push(first);
                return Ok(Stop::BlockEnded { cycle: self.now });
            }
        }
        Ok(Stop::Horizon)
    }

    #[inline(always)]
    fn choose(&mut self, horizon: u64) -> Option<usize> {
        let next = self.queue.first().filter(|next| next.cycle() <= horizon)?;
        self.began = next.cycle();
        Some(next.place())
    }

    /// Runs the plan of a warp's lanes. Returns the lanes that are to run next, and whether they
    /// have some of the same plan left, as at step `until`.
    #[inline(always)]
    fn take_turn(
        &mut self,
        (index, lanes): (usize, LaneMask),
        grid: &mut Grid,
        host: &mut Host,
        shared: &mut Shared,
        until: u64,
    ) -> Result<(Option<LaneMask>, bool)> {
        let place = &mut self.warps[index];
        // An observer of single instructions is told the cycle of each.
        let most = if grid.interests().instructions { 1 } else { u64::MAX };
        let (steps, cycle) = place.clock.next_steps(most.min(until - host.log.steps));
        host.cycle = Some(cycle);
        host.log.time = host.log.time.max(cycle);
        let turn = grid.run_warp(place.seat, place.warp, steps, host)?;
        let warp = place.warp(grid);
        let outcome = Outcome {
            lanes,
            next: warp.and_then(Warp::next),
            rows: warp.map_or(&[], |warp| &warp.rows),
            touched: grid.touched(),
            slept: turn.slept,
            owner: place.seat * 32 + place.warp as usize,
        };
        let ports = &mut self.ports[index % SCHEDULERS];
        if place.clock.catch_up(turn.steps, &outcome, ports, &mut self.memory, shared) {
            self.now = self.now.max(place.clock.cycle());
            if turn.opened_barrier {
                self.open_barrier(index, grid, shared);
            }
        } else if let Some(next) = outcome.next.filter(|next| place.clock.expects(next.pc)) {
            return Ok((Some(next.lanes), true));
        }
        let Some(next) = outcome.next else { return Ok((self.set_aside(index, grid), false)) };
        self.warps[index].clock.plan(next.pc, &mut self.ports[index % SCHEDULERS], shared);
        Ok((Some(next.lanes), false))
    }

    /// Times a warp's next turn, and returns its lanes.
    fn appoint(&mut self, index: usize, grid: &Grid, shared: &mut Shared) -> Option<LaneMask> {
        let place = &mut self.warps[index];
        let Some(strand) = place.runnable(grid) else { return self.set_aside(index, grid) };
        place.clock.plan(strand.pc, &mut self.ports[index % SCHEDULERS], shared);
        Some(strand.lanes)
    }

    /// For a warp that has no lanes to run.
    #[inline(always)]
    fn set_aside(&mut self, index: usize, grid: &Grid) -> Option<LaneMask> {
        let place = &mut self.warps[index];
        let has_exited = place.warp(grid).is_none_or(|warp| warp.live.is_empty());
        place.presence = if has_exited { Presence::Gone } else { Presence::Waiting };
        self.waiting += u32::from(!has_exited);
        None
    }

    fn open_barrier(&mut self, opener: usize, grid: &Grid, shared: &mut Shared) {
        let start = opener - self.warps[opener].warp as usize;
        let block = start..start + grid.launch.warps_per_block() as usize;
        let first = self.now + u64::from(shared.model.parameters.control.barrier);
        let last = self.wake(block, first, grid, shared);
        if self.warps[opener].clock.waits_at_barrier(&shared.model.code) {
            self.warps[opener].clock.release(last, shared);
        }
    }

    /// Lets go of those that wait no longer, one after another. Returns the cycle for one more.
    fn wake(
        &mut self,
        places: Range<usize>,
        mut cycle: u64,
        grid: &Grid,
        shared: &mut Shared,
    ) -> u64 {
        for index in places {
            let place = &mut self.warps[index];
            if place.presence == Presence::Waiting && place.runnable(grid).is_some() {
                place.presence = Presence::Queued;
                self.waiting -= 1;
                place.clock.release(cycle, shared);
                cycle += u64::from(shared.model.parameters.control.barrier_per_warp);
                self.appoint(index, grid, shared);
                self.queue.set(index, Some(self.warps[index].clock.cycle()));
            }
        }
        cycle
    }
}
