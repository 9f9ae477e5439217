//! The schedule that is kindest to the host's caches: one block at a time, and each of its warps
//! as far as it can go. Other blocks start only when those that are resident wait for something.
//!
//! Emulation is the same with one thread at a time.

use super::Scheduler;
use super::admission::Admission;
use crate::error::Result;
use crate::lanes::LaneMask;
use crate::machine::{Divergence, Grid, Host, Onward, Status};

/// The most steps of one turn, so that a warp that waits unnoticed cannot starve its block.
const TURN_STEPS: u32 = 1 << 14;
/// The same for a block and its grid.
const VISIT_STEPS: u64 = 1 << 24;
/// How many rounds a block may spin without changing anything before others get a turn.
const IDLE_ROUNDS: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct Fast {
    admission: Admission,
    visit: Option<Visit>,
}

/// A stay with one block, in rounds that give each warp a turn.
#[derive(Clone, Debug, Default)]
pub(super) struct Visit {
    pub has_yielded: bool,
    seat: usize,
    steps: u64,
    idle_rounds: u32,
    round: Round,
}

#[derive(Clone, Debug, Default)]
struct Round {
    /// A warp, or under emulation a thread.
    unit: u32,
    turn_steps: u32,
    any_ran: bool,
    any_yielded: bool,
    changes_before: u64,
}

impl Scheduler for Fast {
    fn advance(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<Option<Status>> {
        loop {
            if let Some(status) = grid.outcome() {
                return Ok(Some(status));
            }
            let seat = match &mut self.visit {
                Some(visit) => match visit.go_on(grid, host, until)? {
                    true => self.seat_after(grid, host),
                    false => return Ok(None),
                },
                None => self.start_cluster(grid, host),
            };
            match seat {
                Some(seat) => self.visit = Some(Visit::of(seat)),
                None => return Ok(Some(grid.outcome().unwrap_or(grid.stalled_status()))),
            }
        }
    }

    fn boxed_clone(&self) -> Box<dyn Scheduler> {
        Box::new(self.clone())
    }
}

impl Fast {
    /// The block to visit next, or `None` when there is no point in any.
    fn seat_after(&mut self, grid: &mut Grid, host: &mut Host) -> Option<usize> {
        let seat = self.visit.as_ref()?.seat;
        let resident_from =
            |grid: &Grid, first| (first..grid.seat_count()).find(|&s| grid.block(s).is_some());
        if let Some(later) = resident_from(grid, seat + 1) {
            return Some(later);
        }
        // After a block ends, those that were waiting get a look before more are started.
        let has_ended = grid.block(seat).is_none();
        let waiting = resident_from(grid, 0);
        (waiting.filter(|_| has_ended))
            .or_else(|| self.start_cluster(grid, host))
            .or_else(|| waiting.filter(|_| !grid.is_deadlocked()))
    }

    /// Returns the lowest seat that it took.
    fn start_cluster(&mut self, grid: &mut Grid, host: &mut Host) -> Option<usize> {
        self.admission.start_cluster(grid, host)?.into_iter().min()
    }
}

impl Visit {
    pub fn of(seat: usize) -> Self {
        Self { seat, ..Self::default() }
    }

    /// Returns whether the visit is over, rather than paused at `until`.
    #[inline]
    pub fn go_on(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<bool> {
        let by_thread = grid.divergence() == Divergence::Emulated;
        let units =
            if by_thread { grid.launch.threads_per_block() } else { grid.launch.warps_per_block() };
        while grid.block(self.seat).is_some() {
            let round = &mut self.round;
            if round.unit == units {
                // A loop with barriers in it takes several rounds, and yields in only one of them.
                let has_changed = round.changes_before != grid.changes();
                self.idle_rounds =
                    if has_changed { 0 } else { self.idle_rounds + u32::from(round.any_yielded) };
                if !round.any_ran || self.idle_rounds >= IDLE_ROUNDS || self.steps >= VISIT_STEPS {
                    break;
                }
                *round = Round { changes_before: grid.changes(), ..Round::default() };
            }
            let warp = if by_thread { round.unit / 32 } else { round.unit };
            let mut room =
                if grid.can_run(self.seat, warp) { TURN_STEPS - round.turn_steps } else { 0 };
            if by_thread && room > 0 {
                // More lanes than one come back only for an instruction that they must run together.
                room = match grid
                    .isolate(self.seat, warp, LaneMask::only(round.unit as usize % 32))
                    .count()
                {
                    0 => 0,
                    1 => room,
                    _ => 1,
                };
            }
            if room == 0 {
                (round.unit, round.turn_steps) = (round.unit + 1, 0);
                continue;
            }
            let budget = (until - host.log.steps).min(room.into()) as u32;
            if budget == 0 {
                return Ok(false);
            }
            let (began, onward) = (host.log.steps, Onward { budget: TURN_STEPS, until });
            let turn =
                grid.run_relay(self.seat, warp, budget, (!by_thread).then_some(onward), host)?;
            self.steps += host.log.steps - began;
            let earlier = if turn.passed == 0 { round.turn_steps } else { 0 };
            round.unit += turn.passed;
            round.turn_steps = if turn.ended { TURN_STEPS } else { earlier + turn.steps };
            round.any_ran = true;
            round.any_yielded |= turn.yielded;
            self.has_yielded |= turn.yielded;
        }
        Ok(true)
    }
}
