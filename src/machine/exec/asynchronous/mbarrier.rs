//! `mbarrier`. No instruction blocks: a wait is the program's own loop round a test.

use super::Executor;
use super::copy::Cargo;
use crate::error::Result;
use crate::lanes::{LaneMask, Row};
use crate::machine::asynchronous::{
    Breach, Cluster, Event, Flight, Gate, Landing, Mbarrier, Object, Operation, Signal, Spot,
};
use crate::machine::spin::Poll;
use crate::program::asynchronous::{MbarrierArrival, MbarrierOperation};
use crate::program::{AccessKind, Address, Order};
use crate::ptx::Space;

impl Executor<'_> {
    pub(super) fn mbarrier(
        &mut self,
        cluster: &mut Cluster,
        address: &Address,
        operation: MbarrierOperation,
        active: LaneMask,
    ) -> Result<()> {
        let is_test = matches!(operation, MbarrierOperation::Test { .. });
        let kind = if is_test { AccessKind::Read } else { AccessKind::Write };
        let mut pending = self.pending(address, Mbarrier::BYTES, kind, active);
        while let Some(target) = self.next_target(&mut pending) {
            if target.space != Space::Shared {
                return Err(self.error("an mbarrier must be in shared memory"));
            }
            let mut rest = target.lanes;
            while !rest.is_empty() {
                let offset = target.offsets[rest.first()];
                let lanes = rest & target.offsets.lanes_where(|other| other == offset);
                self.on_mbarrier(
                    cluster,
                    Spot { region: target.region, offset },
                    operation,
                    lanes,
                )?;
                rest -= lanes;
            }
        }
        if let MbarrierOperation::Test { to, .. } = operation {
            // Waiting for ever would only repeat the report.
            self.write(to, pending.faulted, &Row::splat(1));
        }
        Ok(())
    }

    fn on_mbarrier(
        &mut self,
        cluster: &mut Cluster,
        at: Spot,
        operation: MbarrierOperation,
        lanes: LaneMask,
    ) -> Result<()> {
        use MbarrierOperation::*;
        match operation {
            // The last is checked as its flight is issued.
            Init { .. } | Invalidate | ArriveAfterCopies { .. } => {}
            Test { .. } => self.use_mbarrier(cluster, at, lanes),
            _ => self.signal_mbarrier(cluster, at, lanes),
        }
        match operation {
            Init { count } => self.initialise(cluster, at, self.row(count)[lanes.last()], lanes)?,
            Invalidate => _ = cluster.invalidated.insert(at),
            ExpectBytes(bytes) | CompleteBytes(bytes) => {
                let sign = if matches!(operation, ExpectBytes(_)) { -1 } else { 1 };
                for lane in lanes.iter() {
                    self.count_on(
                        cluster,
                        at,
                        0,
                        (self.row(bytes)[lane] as i32).wrapping_mul(sign),
                    );
                }
            }
            Arrive(arrival) => self.arrive(cluster, at, arrival, lanes),
            ArriveAfterCopies { increments } => {
                if increments {
                    self.count_on(cluster, at, -(lanes.count() as i32), 0);
                }
                self.issue(
                    cluster,
                    Operation::Copy,
                    Cargo::default(),
                    Some(Signal::Arrivals(at)),
                    lanes,
                );
            }
            Test { to, phase, order } => {
                let odd = self.row(phase).lanes_where(|phase| phase & 1 == 1);
                for (parity, lanes) in [(0, lanes - odd), (1, lanes & odd)] {
                    if !lanes.is_empty() {
                        let has_ended = self.test(cluster, at, parity, order, lanes);
                        self.write(to, lanes, &Row::splat(has_ended.into()));
                    }
                }
            }
        }
        Ok(())
    }

    fn use_mbarrier(&self, cluster: &Cluster, at: Spot, lanes: LaneMask) {
        self.tell_event(lanes, Event::Used(Object::Mbarrier, at));
        if !cluster.mbarriers.contains_key(&at) {
            self.report_breach(lanes, Breach::Uninitialised(at));
        }
    }

    /// Checks a use that will change its counts.
    pub(super) fn signal_mbarrier(&self, cluster: &Cluster, at: Spot, lanes: LaneMask) {
        self.use_mbarrier(cluster, at, lanes);
        if cluster.invalidated.contains(&at) {
            self.report_breach(lanes, Breach::Invalidated(at));
        }
    }

    fn initialise(
        &mut self,
        cluster: &mut Cluster,
        at: Spot,
        count: u32,
        lanes: LaneMask,
    ) -> Result<()> {
        if !(1..=Mbarrier::MAX_COUNT).contains(&count) {
            let most = Mbarrier::MAX_COUNT;
            return Err(self.error(format!("the count is {count}, and must be from 1 to {most}")));
        }
        cluster.mbarriers.insert(at, Mbarrier::new(count));
        cluster.invalidated.remove(&at);
        self.write_now(lanes.last(), None, at, &[0; Mbarrier::BYTES as usize]);
        self.tell_event(lanes, Event::Initialised(Gate::Mbarrier(at)));
        Ok(())
    }

    fn arrive(
        &mut self,
        cluster: &mut Cluster,
        at: Spot,
        arrival: MbarrierArrival,
        lanes: LaneMask,
    ) {
        // An arrival that is meant for the next phase must not find this one held up by us.
        let first = arrival.count.map_or(1, |count| self.row(count)[lanes.first()] as i32).max(1);
        self.land_until(cluster, at, |_| true, |barrier| barrier.pending >= first);
        self.tell_event(lanes, Event::Arrived(Gate::Mbarrier(at), arrival.order));
        for lane in lanes.iter() {
            let Some(barrier) = cluster.mbarriers.get_mut(&at) else { return };
            let count = arrival.count.map_or(1, |count| self.row(count)[lane]) as i32;
            let bytes = arrival.bytes.map_or(0, |bytes| self.row(bytes)[lane]) as i32;
            if barrier.pending > 0 && count as u32 > barrier.pending as u32 {
                let (count, pending) = (count as u32, barrier.pending as u32);
                self.report_breach(
                    LaneMask::only(lane),
                    Breach::ExcessArrival { at, count, pending },
                );
            }
            if arrival.drops {
                barrier.expected = barrier.expected.wrapping_sub(count);
            }
            let state = u64::from(barrier.pending as u32) << 32 | u64::from(barrier.phase);
            self.count_on(cluster, at, count, bytes.wrapping_neg());
            arrival.state.set(&mut self.registers(), lane, state);
        }
    }

    pub(super) fn count_on(
        &mut self,
        cluster: &mut Cluster,
        at: Spot,
        arrivals: i32,
        completed_bytes: i32,
    ) {
        self.grid.changes += 1;
        if cluster
            .mbarriers
            .get_mut(&at)
            .is_some_and(|barrier| barrier.count(arrivals, completed_bytes))
        {
            self.tell_event(self.warp.running.lanes, Event::PhaseEnded(Gate::Mbarrier(at)));
        }
    }

    fn test(
        &mut self,
        cluster: &mut Cluster,
        at: Spot,
        parity: u32,
        order: Order,
        lanes: LaneMask,
    ) -> bool {
        let has_clock = matches!(self.grid.clusters.landing, Landing::After { .. });
        let (now, warp) = (self.now(), 1 << self.warp.index);
        // With no clock a warp's first test fails, so that a wait with no loop shows.
        let is_ripe = |flight: &mut Flight| {
            let was_tested = flight.tested_by & warp != 0;
            flight.tested_by |= warp;
            flight.due <= now || was_tested && !has_clock
        };
        self.land_until(cluster, at, is_ripe, |barrier| barrier.has_ended(parity));
        let has_ended = cluster.mbarriers.get(&at).is_some_and(|barrier| barrier.has_ended(parity));
        if has_ended {
            self.warp.polls.forget(lanes, at);
            self.tell_event(lanes, Event::Passed(Gate::Mbarrier(at), order));
        } else {
            let (pc, Spot { region, offset }) = (self.warp.running.pc, at);
            self.warp.polls.repeats(Poll { pc, lanes, region, offset, value: parity });
            self.warp.running.watch.has_polled = true;
        }
        has_ended
    }

    /// Lands what signals the barrier and is ripe, but no more than it takes.
    fn land_until(
        &mut self,
        cluster: &mut Cluster,
        barrier: Spot,
        is_ripe: impl Fn(&mut Flight) -> bool,
        is_enough: impl Fn(&Mbarrier) -> bool,
    ) {
        let mut is_done = cluster.mbarriers.get(&barrier).is_none_or(&is_enough);
        for at in 0..cluster.flights.len() {
            let flight = &mut cluster.flights[at];
            if is_done || flight.signal.map(Signal::barrier) != Some(barrier) {
                continue;
            }
            if is_ripe(flight) {
                self.land(cluster, at, LaneMask::ALL);
                is_done = is_enough(&cluster.mbarriers[&barrier]);
            } else {
                // Time or the next test will bring it, so those who wait are not stuck.
                self.grid.changes += 1;
            }
        }
    }
}
