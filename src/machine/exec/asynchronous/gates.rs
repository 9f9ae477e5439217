//! Groups and the cluster's barrier. Lanes that must wait run their instruction again when woken.

use std::ops::Range;

use super::{Executor, Next};
use crate::lanes::{LaneMask, Row};
use crate::machine::asynchronous::{Breach, Cluster, Event, Flight, Gate, WARPS_PER_GROUP};
use crate::machine::{CYCLES_PER_NANOSECOND, State};
use crate::program::Order;
use crate::program::asynchronous::Queue;

impl Executor<'_> {
    pub(super) fn commit(&mut self, cluster: &mut Cluster, queue: Queue, active: LaneMask) -> Next {
        cluster.warps[self.place_of(self.warp.index)].commit(queue, active);
        if queue != Queue::Wgmma {
            return Next::Following;
        }
        self.grid.clusters.stirred.push(self.block.resident.seat);
        self.go_on_after_turn()
    }

    pub(super) fn wait_for_groups(
        &mut self,
        cluster: &mut Cluster,
        queue: Queue,
        pending: u32,
        only_reads: bool,
        active: LaneMask,
    ) -> Next {
        let (block, warp) = (self.block.resident, self.warp.index);
        let committed = cluster.warps[self.place_of(warp)].committed(queue);
        let groups = Row::from_fn(|lane| committed[lane].saturating_sub(pending));
        if queue == Queue::Wgmma {
            // The four warps multiply as one, and CUTLASS lets one thread free a stage for them all.
            let needed = groups[active.first()];
            let mut partners =
                cluster.warps[self.warpgroup()].iter().filter(|warp| !warp.live.is_empty());
            if partners.any(|warp| warp.committed(queue)[warp.live.first()] < needed) {
                return self.wait_at_gate(active);
            }
            self.finish_products(cluster, needed);
        }
        let covered = |flight: &Flight| {
            let is_own = (flight.issuer.block, flight.issuer.warp, flight.operation.queue())
                == (block, warp, Some(queue));
            if is_own {
                active.filter(|lane| flight.groups[lane] < groups[lane])
            } else {
                LaneMask::NONE
            }
        };
        if let Some(cycle) = self.cycle {
            let awaited = cluster.flights.iter().filter(|flight| !covered(flight).is_empty());
            let stall = awaited.map(|flight| flight.due.saturating_sub(cycle)).max().unwrap_or(0);
            self.turn.slept = (stall / CYCLES_PER_NANOSECOND) as u32;
        }
        self.land_where(cluster, covered);
        self.tell_event(active, Event::Waited { queue, groups: &groups, only_reads });
        Next::Following
    }

    /// The places in [`Cluster::warps`].
    pub(super) fn warpgroup(&self) -> Range<usize> {
        let first = self.warp.index / WARPS_PER_GROUP * WARPS_PER_GROUP;
        self.place_of(first)
            ..self.place_of((first + WARPS_PER_GROUP).min(self.launch.warps_per_block()))
    }

    pub(super) fn arrive_in_cluster(
        &mut self,
        cluster: &mut Cluster,
        order: Order,
        active: LaneMask,
    ) -> Next {
        let own = &mut cluster.warps[self.place_of(self.warp.index)];
        self.report_breach(active & own.arrived, Breach::SecondArrival);
        own.arrived |= active;
        own.may_wait |= active;
        self.tell_event(active, Event::Arrived(Gate::Cluster(self.cluster_number()), order));
        self.note_activity();
        if self.open_cluster_barrier(cluster) { self.go_on_after_turn() } else { Next::Following }
    }

    pub(super) fn wait_in_cluster(&mut self, cluster: &mut Cluster, active: LaneMask) -> Next {
        let own = &mut cluster.warps[self.place_of(self.warp.index)];
        if own.arrived.overlaps(active) {
            return self.wait_at_gate(active);
        }
        self.report_breach(active - own.may_wait, Breach::WaitWithoutArrival);
        own.may_wait -= active;
        self.tell_event(
            active,
            Event::Passed(Gate::Cluster(self.cluster_number()), Order::Acquire),
        );
        Next::Following
    }

    /// No gate waits for lanes that have exited.
    #[cold]
    pub(in crate::machine::exec) fn leave_gates(&mut self) {
        self.with_cluster(|this, cluster| {
            cluster.warps[this.place_of(this.warp.index)].live = this.warp.live;
            this.grid.clusters.stirred.push(this.block.resident.seat);
            this.open_cluster_barrier(cluster);
        });
    }

    fn open_cluster_barrier(&mut self, cluster: &mut Cluster) -> bool {
        let is_open = cluster.try_to_open();
        if is_open {
            let number = self.cluster_number();
            self.tell_event(self.warp.running.lanes, Event::PhaseEnded(Gate::Cluster(number)));
            let clusters = &mut self.grid.clusters;
            let members =
                self.launch.blocks_of(number).filter_map(|id| clusters.residents.get(&id));
            clusters.stirred.extend(members.map(|member| member.seat));
        }
        is_open
    }

    fn wait_at_gate(&mut self, active: LaneMask) -> Next {
        self.narrow(active, active);
        self.note_activity();
        self.warp.running.state = State::Gated;
        Next::EndTurn
    }

    /// The grid wakes others between turns.
    fn go_on_after_turn(&mut self) -> Next {
        self.warp.running.pc = self.warp.running.pc.next();
        Next::EndTurn
    }
}
