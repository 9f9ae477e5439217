//! A resident block: its warps, and what they share.

use super::asynchronous::Spot;
use super::barrier::Barrier;
use super::event::{Activity, Observer, Release, Resident, Unfinished};
use super::grid::GridState;
use super::memory::Paged;
use super::undefined::Trails;
use super::{Divergence, Launch, State, Strand, Warp};
use crate::lanes::Row;
use crate::program::{Action, CARRY, SHARED_START, Tally, WarpValue};

#[derive(Clone, Debug)]
pub struct Block {
    pub warps: Vec<Warp>,
    pub common: Common,
}

/// All of a block but its warps, so that one warp and this can be borrowed together.
#[derive(Clone, Debug)]
pub struct Common {
    pub resident: Resident,
    pub multiprocessor: u32,
    pub shared: Paged,
    pub(super) trails: Trails,
    /// Up to the highest that has been used.
    pub barriers: Vec<Barrier>,
    pub live_warps: u32,
    /// How many times a barrier has released the whole block.
    pub phase: u32,
    /// The block's own time, for the schedules that have no clock.
    pub elapsed: u64,
    /// A bit for each barrier that may have become complete.
    pub(super) stirred: u16,
}

impl Block {
    pub(super) fn new(launch: &Launch, resident: Resident, multiprocessor: u32) -> Self {
        let warp = |index| {
            let mut rows = vec![Row::ZERO; launch.kernel.rows as usize];
            for &(value, slot) in &launch.kernel.warp_values {
                rows[slot.index()] = launch.warp_value(value, resident.id, index, multiprocessor);
            }
            Warp::new(index, launch.lanes_of(index), rows)
        };
        let warps = (0..launch.warps_per_block()).map(warp).collect();
        let mut block = Self { warps, common: Common::new(launch, resident, multiprocessor) };
        block.warps.iter_mut().for_each(|warp| warp.enter_kernel(&launch.kernel));
        block
    }

    /// The same as [`Self::new`], in the storage of a block that has ended.
    pub(super) fn restart(&mut self, launch: &Launch, resident: Resident, multiprocessor: u32) {
        let values = &launch.kernel.warp_values;
        for &(value, slot) in values {
            if !matches!(value, WarpValue::Thread(_) | WarpValue::Warp) {
                let row = launch.warp_value(value, resident.id, 0, multiprocessor);
                self.warps.iter_mut().for_each(|warp| warp.rows[slot.index()] = row);
            }
        }
        for warp in &mut self.warps {
            // The other rows are written before they are read.
            let cleared = launch.kernel.functions[0].cleared.iter().flat_map(|rows| rows.slots());
            cleared.chain([CARRY]).for_each(|slot| warp.rows[slot.index()] = Row::ZERO);
            warp.restart(launch.lanes_of(warp.index));
            warp.enter_kernel(&launch.kernel);
        }
        self.common.restart(launch, resident, multiprocessor);
    }

    /// Returns whether it released any.
    #[inline]
    pub(super) fn release_barriers(
        &mut self,
        launch: &Launch,
        divergence: Divergence,
        observer: &mut dyn Observer,
    ) -> bool {
        let mut has_released = false;
        while let Some(id) = self.common.complete_barrier() {
            self.release(id, launch, divergence, observer);
            has_released = true;
        }
        has_released
    }

    fn release(
        &mut self,
        id: u8,
        launch: &Launch,
        divergence: Divergence,
        observer: &mut dyn Observer,
    ) {
        let Common { barriers, live_warps, resident, phase, .. } = &mut self.common;
        let barrier = &mut barriers[usize::from(id)];
        let whole_block = barrier.warps >= *live_warps
            && barrier.arrivals.iter().all(|arrival| arrival.waits && arrival.absent.is_empty());
        *phase += u32::from(whole_block);
        observer.barrier_released(*resident, &Release { arrivals: &barrier.arrivals, whole_block });

        let code = &launch.kernel.code;
        let waiting = barrier.arrivals.iter().filter(|arrival| arrival.waits);
        for at in waiting.clone().take_while(|_| barrier.voters > 0).map(|arrival| &arrival.at) {
            if let Action::Barrier(instruction) = &code[at.pc.index()].action
                && let Some(reduction) = instruction.reduction
            {
                let result = match reduction.tally {
                    Tally::All => (barrier.votes == barrier.voters).into(),
                    Tally::Any => (barrier.votes > 0).into(),
                    _ => barrier.votes,
                };
                self.warps[at.warp as usize].rows[reduction.to.index()]
                    .assign(at.lanes, &Row::splat(result));
            }
        }
        let mut released = waiting.fold(0u32, |warps, arrival| warps | 1 << arrival.at.warp);
        while released != 0 {
            let warp = &mut self.warps[released.trailing_zeros() as usize];
            released &= released - 1;
            warp.pass_barrier(id);
            warp.settle(code, divergence.is_lockstep());
        }
        barrier.start_phase();
    }

    /// Returns whether any lanes were [`State::Gated`].
    pub(super) fn wake_gated(&mut self, launch: &Launch) -> bool {
        let is_gated = |strand: &Strand| strand.state == State::Gated;
        let mut has_woken = false;
        for warp in self.warps.iter_mut().filter(|warp| warp.strands().any(is_gated)) {
            warp.merge_waiting();
            warp.strands_mut()
                .filter(|strand| is_gated(strand))
                .for_each(|strand| strand.state = State::Ready);
            warp.settle(&launch.kernel.code, false);
            has_woken = true;
        }
        has_woken
    }

    pub(super) fn unfinished(
        &self,
        launch: &Launch,
        grid: &GridState,
    ) -> impl Iterator<Item = Unfinished> {
        let strands =
            self.warps.iter().flat_map(|warp| warp.strands().map(move |strand| (warp, strand)));
        strands.map(move |(warp, strand)| self.describe(launch, warp, strand, grid))
    }

    fn describe(
        &self,
        launch: &Launch,
        warp: &Warp,
        strand: &Strand,
        grid: &GridState,
    ) -> Unfinished {
        let mut at = strand.standing(warp.index);
        let is_held = grid.divergence.is_lockstep() && strand.lanes != warp.running.lanes;
        let activity = match (strand.state, strand.watch.watched()) {
            (State::AtBarrier(id), _) => {
                let barrier = &self.common.barriers[usize::from(id)];
                let expected = 32 * barrier.expected_warps(self.common.live_warps);
                Activity::AtBarrier { barrier: id, arrived: 32 * barrier.warps, expected }
            }
            (State::Gated, _) => Activity::Gated,
            (State::Meeting(named), _) => Activity::AtRendezvous { named },
            (State::Joining | State::Exited, _) => Activity::Diverged,
            (State::Ready, _) if is_held => Activity::Diverged,
            (State::Ready, Some((branch, body)))
                if strand.watch.stuck_since(grid.changes).is_some() =>
            {
                let mut polls = warp.polls.latest_by(strand.lanes);
                let poll = polls.find(|poll| {
                    !launch.kernel.function_of(branch).contains(poll.pc)
                        || body.contains(&launch.kernel, poll.pc)
                });
                if launch.kernel.function_of(branch).contains(at.pc) {
                    at.pc = poll
                        .map(|poll| poll.pc)
                        .filter(|&pc| body.contains(&launch.kernel, pc))
                        .unwrap_or(branch);
                }
                let tested =
                    poll.filter(|poll| launch.kernel.tests_mbarrier(poll.pc)).and_then(|poll| {
                        let at = Spot { region: poll.region, offset: poll.offset };
                        let state = grid.clusters.mbarrier(self.common.resident.id, at, launch)?;
                        Some(Activity::AtMbarrier { at, state })
                    });
                tested.unwrap_or(Activity::Spinning {
                    polls: poll.map(|poll| (poll.region, poll.offset)),
                })
            }
            (State::Ready, _) => Activity::Running,
        };
        Unfinished { block: self.common.resident, at, activity }
    }
}

impl Common {
    /// One that is ready to be released.
    #[inline(always)]
    pub(super) fn complete_barrier(&mut self) -> Option<u8> {
        while self.stirred != 0 {
            let id = self.stirred.trailing_zeros() as u8;
            if self.barriers[usize::from(id)].is_complete(self.live_warps) {
                return Some(id);
            }
            self.stirred &= !(1 << id);
        }
        None
    }

    fn new(launch: &Launch, resident: Resident, multiprocessor: u32) -> Self {
        let mut common = Self {
            resident,
            multiprocessor,
            shared: Paged::new(launch.shared_end()),
            trails: Trails::default(),
            barriers: Vec::new(),
            live_warps: 0,
            phase: 0,
            elapsed: 0,
            stirred: 0,
        };
        common.restart(launch, resident, multiprocessor);
        common
    }

    fn restart(&mut self, launch: &Launch, resident: Resident, multiprocessor: u32) {
        (self.resident, self.multiprocessor) = (resident, multiprocessor);
        (self.live_warps, self.phase) = (launch.warps_per_block(), 0);
        (self.elapsed, self.stirred) = (0, 0);
        self.trails.clear();
        self.barriers.iter_mut().for_each(Barrier::start_phase);
        self.shared.recycle();
        if launch.shared_end() > SHARED_START || launch.uses_reserved_shared {
            // Loads are quicker once nothing at all is uninitialised.
            self.shared.write(0, &[0; SHARED_START as usize]);
        }
    }
}
