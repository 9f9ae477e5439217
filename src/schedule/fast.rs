//! The schedule that is kindest to the host's caches: one block at a time, and each of its warps
//! as far as it can go. Other blocks start only when those that are resident wait for something.

use super::Scheduler;
use crate::error::Result;
use crate::machine::{Grid, Host, Status};

/// The most steps of one turn, so that a warp that waits unnoticed cannot starve its block.
const TURN_STEPS: u32 = 1 << 14;
/// The same for a block and its grid.
const VISIT_STEPS: u64 = 1 << 24;
/// How many rounds a block may spin without changing anything before others get a turn.
const IDLE_ROUNDS: u32 = 2;

#[derive(Clone, Debug, Default)]
pub struct Fast {
    started_clusters: u32,
    visit: Option<Visit>,
}

/// A stay with one block, in rounds that give each warp a turn.
#[derive(Clone, Debug, Default)]
struct Visit {
    seat: usize,
    steps: u64,
    idle_rounds: u32,
    round: Round,
}

#[derive(Clone, Debug, Default)]
struct Round {
    warp: u32,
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
                Some(seat) => self.visit = Some(Visit { seat, ..Visit::default() }),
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
        let launch = grid.launch.clone();
        let size = launch.cluster.volume() as u32;
        if self.started_clusters == launch.block_count() / size
            || grid.resident_count() + size > launch.max_resident_blocks().max(size)
        {
            return None;
        }
        self.started_clusters += 1;
        let blocks = launch.blocks_of(self.started_clusters - 1);
        blocks.map(|id| grid.start_block(id, id.0 % launch.arch.multiprocessors(), host)).min()
    }
}

impl Visit {
    /// Returns whether the visit is over, rather than paused at `until`.
    fn go_on(&mut self, grid: &mut Grid, host: &mut Host, until: u64) -> Result<bool> {
        while let Some(block) = grid.block(self.seat) {
            let round = &mut self.round;
            let Some(warp) = block.warps.get(round.warp as usize) else {
                let is_idle = round.any_yielded && round.changes_before == grid.changes();
                self.idle_rounds = if is_idle { self.idle_rounds + 1 } else { 0 };
                if !round.any_ran || self.idle_rounds >= IDLE_ROUNDS || self.steps >= VISIT_STEPS {
                    break;
                }
                *round = Round { changes_before: grid.changes(), ..Round::default() };
                continue;
            };
            if warp.next().is_none() || round.turn_steps == TURN_STEPS {
                (round.warp, round.turn_steps) = (round.warp + 1, 0);
                continue;
            }
            let budget =
                (until - host.log.steps).min((TURN_STEPS - round.turn_steps).into()) as u32;
            if budget == 0 {
                return Ok(false);
            }
            let turn = grid.run_warp(self.seat, round.warp, budget, host)?;
            self.steps += u64::from(turn.steps);
            round.turn_steps =
                if turn.yielded { TURN_STEPS } else { round.turn_steps + turn.steps };
            round.any_ran = true;
            round.any_yielded |= turn.yielded;
        }
        Ok(true)
    }
}
