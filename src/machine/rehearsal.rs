//! Tells a wait that reads the time to choose its back-off, as libcu++'s do, from one that times out.
//!
//! A copy of the machine takes the strand round its loop with the clock stopped, first at the present
//! and then ever later. If it always comes back to the same state, and changes no memory, time
//! cannot end the loop. A loop that ends only within a window of time between those tried is mistaken.

use super::event::{Observer, Standing};
use super::spin::Fingerprint;
use super::{CYCLES_PER_NANOSECOND, Device, Grid, Host, Log, Warp};
use crate::program::Loop;

/// In nanoseconds from now: long waits that fit 31 and 32 bits, and one of a century.
const DELAYS: [u64; 4] = [0, 0x7000_0000, 0xf000_0000, 1 << 62];
/// A loop that takes longer to go round is not judged.
const MOST_STEPS_OF_A_LAP: u32 = 1 << 14;

struct Unwatched;

impl Observer for Unwatched {}

struct Rehearsal<'a> {
    grid: Grid,
    device: Device,
    log: Log,
    seat: usize,
    /// The strand, at the loop's head.
    start: Standing,
    body: &'a Loop,
}

impl Grid {
    /// Call it when a warp has yielded.
    pub(super) fn rehearse_waits(&mut self, seat: usize, index: u32, host: &Host) {
        let Some(warp) = self.block(seat).map(|block| &block.warps[index as usize]) else { return };
        let in_doubt = warp.strands().find_map(|strand| Some((strand, strand.watch.in_doubt()?)));
        let Some((strand, body)) = in_doubt else { return };
        let lanes = strand.lanes;
        let is_endless = {
            let (grid, device) = (self.clone(), host.device.clone());
            let (log, start) =
                (Log { steps: host.log.steps, ..Log::default() }, strand.standing(index));
            Rehearsal { grid, device, log, seat, start, body }.prove_endless().unwrap_or(false)
        };
        let strands = self.warp_mut(seat, index).into_iter().flat_map(Warp::strands_mut);
        strands.filter(|strand| strand.lanes == lanes).for_each(|s| s.watch.rehearsed(is_endless));
    }
}

impl Rehearsal<'_> {
    /// `None` if the strand leaves the loop.
    fn prove_endless(mut self) -> Option<bool> {
        let (now, changes) = (self.grid.time(), self.grid.changes());
        let (body, lanes) = (self.body, self.start.lanes);
        let registers = self.bring_forward()?.fingerprint(body, lanes).registers;
        for cycle in DELAYS.map(|delay| now + delay * CYCLES_PER_NANOSECOND) {
            let (first, second) = (self.lap(cycle)?, self.lap(cycle)?);
            if first != second || first.registers != registers || self.grid.changes() != changes {
                return Some(false);
            }
        }
        // A loop that polls nothing is there to let time pass.
        Some(self.bring_forward()?.polls.latest_by(lanes).next().is_some())
    }

    /// Makes some of the strand's lanes the next to run.
    fn bring_forward(&mut self) -> Option<&Warp> {
        let Standing { warp, lanes, .. } = self.start;
        self.grid.isolate(self.seat, warp, lanes);
        let warp = &self.grid.block(self.seat)?.warps[warp as usize];
        warp.next().filter(|strand| lanes.contains(strand.lanes)).map(|_| warp)
    }

    fn lap(&mut self, cycle: u64) -> Option<Fingerprint> {
        let (launch, body, start) = (self.grid.launch.clone(), self.body, self.start.clone());
        for _ in 0..MOST_STEPS_OF_A_LAP {
            let (device, log) = (&mut self.device, &mut self.log);
            let host = &mut Host { device, observer: &mut Unwatched, log, cycle: Some(cycle) };
            self.grid.take_turn(self.seat, start.warp, 1, None, host).ok()?;
            let warp = self.bring_forward()?;
            let (strand, depth) = (&warp.running, warp.running.stack.depth());
            if strand.standing(start.warp) == start {
                return Some(warp.fingerprint(body, start.lanes));
            }
            let is_in_call = depth > start.stack.depth();
            if !is_in_call
                && (strand.stack != start.stack || !body.contains(&launch.kernel, strand.pc))
            {
                break;
            }
        }
        None
    }
}
