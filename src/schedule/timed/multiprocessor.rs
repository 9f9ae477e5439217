//! One multiprocessor: gives its warps turns in the order of their clocks.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::calendar::Ports;
use super::memory::MemoryPath;
use super::parameters::Parameters;
use super::warp::{Outcome, WarpClock};
use super::{Model, Shared};
use crate::error::Result;
use crate::machine::{Grid, Host, Launch, Strand, Turn};

const SCHEDULERS: usize = 4;
/// How often waiting warps are looked at, in case something outside their block has let them go.
const POLL_CYCLES: u64 = 128;

#[derive(Clone)]
pub struct Multiprocessor {
    /// A block's warps are neighbours, and a later block takes over their places.
    warps: Vec<Place>,
    /// The first place of each block that has ended.
    vacant: Vec<usize>,
    queue: BinaryHeap<Reverse<Appointment>>,
    /// The warp whose turn has begun.
    current: Option<usize>,
    /// How many warps are [`Presence::Waiting`], and when to look at them again.
    waiting: u32,
    next_poll: u64,
    /// The cycle at which the current warp was chosen, and the latest that any has reached.
    began: u64,
    now: u64,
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

/// A cycle and a place in one word, which sorts by cycle.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Appointment(u64);

impl Appointment {
    const PLACE_BITS: u32 = 12;

    fn new(cycle: u64, place: usize) -> Self {
        Self(cycle << Self::PLACE_BITS | place as u64)
    }

    fn cycle(self) -> u64 {
        self.0 >> Self::PLACE_BITS
    }

    fn place(self) -> usize {
        self.0 as usize % (1 << Self::PLACE_BITS)
    }
}

/// Why a visit ended.
pub enum Stop {
    Horizon,
    Paused,
    BlockEnded { cycle: u64 },
}

impl Place {
    /// What the warp runs next. This alone decides whether a warp can be chosen.
    #[inline]
    fn runnable<'a>(&self, grid: &'a Grid) -> Option<&'a Strand> {
        grid.block(self.seat)?.warps[self.warp as usize].next()
    }

    fn has_exited(&self, grid: &Grid) -> bool {
        grid.block(self.seat).is_none_or(|block| block.warps[self.warp as usize].live.is_empty())
    }
}

impl Multiprocessor {
    /// `peers` share the memory's bandwidth, and the launch can reach `data_lines` cache lines.
    pub fn new(parameters: &Parameters, launch: &Launch, peers: u32, data_lines: u64) -> Self {
        Self {
            warps: Vec::new(),
            vacant: Vec::new(),
            queue: BinaryHeap::new(),
            current: None,
            waiting: 0,
            next_poll: 0,
            began: 0,
            now: 0,
            ports: Default::default(),
            memory: MemoryPath::new(&parameters.memory, launch, peers, data_lines),
        }
    }

    pub fn admit(&mut self, seat: usize, warps: u32, cycle: u64, model: &Model) {
        let first = self.vacant.pop().unwrap_or_else(|| {
            self.warps.resize_with(self.warps.len() + warps as usize, Place::default);
            self.warps.len() - warps as usize
        });
        let start = cycle + u64::from(model.parameters.block_start);
        for (warp, index) in (0..warps).zip(first..) {
            let place = &mut self.warps[index];
            (place.seat, place.warp, place.presence) = (seat, warp, Presence::Queued);
            place.clock.restart(start, &model.code);
            self.queue.push(Reverse(Appointment::new(start, index)));
        }
    }

    /// When there is next something to do, unless no block is here.
    pub fn next_cycle(&self) -> Option<u64> {
        let turn = self.queue.peek().map(|next| next.0.cycle());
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
        while let Some(index) = self.current.or_else(|| self.choose(horizon)) {
            self.current = Some(index);
            let place = &self.warps[index];
            let strand = place.runnable(grid);
            let Some(lanes) = strand.filter(|s| place.clock.expects(s.pc)).map(|s| s.lanes) else {
                self.plan(index, grid, shared);
                continue;
            };
            if host.log.steps >= until {
                return Ok(Stop::Paused);
            }
            let Some(turn) = self.take_turn(index, grid, host, until)? else { continue };
            let place = &mut self.warps[index];
            let (next, touched) = (place.runnable(grid), grid.touched());
            let owner = place.seat * 32 + place.warp as usize;
            let outcome = Outcome { lanes, next, touched, slept: turn.slept, owner };
            let ports = &mut self.ports[index % SCHEDULERS];
            place.clock.finish_turn(&outcome, ports, &mut self.memory, shared);
            self.now = self.now.max(place.clock.cycle());

            let (seat, first) = (place.seat, index - place.warp as usize);
            let block = first..first + grid.launch.warps_per_block() as usize;
            if turn.opened_barrier {
                self.open_barrier(index, block, grid, shared);
            }
            self.plan(index, grid, shared);
            if grid.block(seat).is_none() {
                self.vacant.push(first);
                return Ok(Stop::BlockEnded { cycle: self.now });
            }
        }
        if self.waiting > 0 && self.next_poll <= horizon {
            self.next_poll = horizon + POLL_CYCLES;
            self.wake(0..self.warps.len(), horizon, grid, shared);
        }
        Ok(Stop::Horizon)
    }

    #[inline]
    fn choose(&mut self, horizon: u64) -> Option<usize> {
        let Reverse(next) = *self.queue.peek().filter(|next| next.0.cycle() <= horizon)?;
        self.queue.pop();
        self.began = next.cycle();
        Some(next.place())
    }

    /// Runs the warp's plan. Returns `None` if some of it is left, as at step `until`.
    #[inline]
    fn take_turn(
        &mut self,
        index: usize,
        grid: &mut Grid,
        host: &mut Host,
        until: u64,
    ) -> Result<Option<Turn>> {
        let Place { seat, warp, clock, .. } = &mut self.warps[index];
        // An observer of single instructions is told the cycle of each.
        let most = if grid.interests().instructions { 1 } else { u64::MAX };
        let (steps, cycle) = clock.next_steps(most.min(until - host.log.steps));
        host.cycle = Some(cycle);
        host.log.time = host.log.time.max(cycle);
        let turn = grid.run_warp(*seat, *warp, steps, host)?;
        clock.note_steps(turn.steps);
        Ok(clock.is_plan_done().then_some(turn))
    }

    /// Times the current warp's next turn, and keeps it current only if that turn is due already.
    #[inline]
    fn plan(&mut self, index: usize, grid: &Grid, shared: &mut Shared) {
        let Some(appointment) = self.appoint(index, grid, shared) else {
            self.current = None;
            return;
        };
        if appointment.cycle() > self.began + shared.model.pace.lead {
            self.current = None;
            self.queue.push(Reverse(appointment));
        }
    }

    #[inline]
    fn appoint(&mut self, index: usize, grid: &Grid, shared: &mut Shared) -> Option<Appointment> {
        let place = &mut self.warps[index];
        let Some(strand) = place.runnable(grid) else {
            let has_exited = place.has_exited(grid);
            place.presence = if has_exited { Presence::Gone } else { Presence::Waiting };
            self.waiting += u32::from(!has_exited);
            return None;
        };
        place.clock.plan(strand.pc, &mut self.ports[index % SCHEDULERS], shared);
        Some(Appointment::new(place.clock.cycle(), index))
    }

    fn open_barrier(
        &mut self,
        opener: usize,
        block: Range<usize>,
        grid: &Grid,
        shared: &mut Shared,
    ) {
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
                let appointment = self.appoint(index, grid, shared);
                self.queue.extend(appointment.map(Reverse));
            }
        }
        cycle
    }
}
