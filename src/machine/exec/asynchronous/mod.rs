//! Asynchronous instructions. A copy reads its source and writes its destination only when it lands.

mod copy;
mod delivery;
mod gates;
mod landing;
mod mbarrier;
mod registers;
mod tensor;
mod wgmma;

use std::sync::Arc;

use super::address::Pending;
use super::{Executor, Next};
use crate::error::Result;
use crate::lanes::{LaneMask, Row};
use crate::machine::asynchronous::{Breach, Cluster, Event, Fencing, OperationId, Spot};
use crate::machine::event::{Fault, Region};
use crate::machine::memory::Paged;
use crate::program::asynchronous::Asynchronous;
use crate::program::{AccessKind, Address};
use crate::ptx::Space;

impl Executor<'_> {
    #[inline(never)]
    pub(super) fn asynchronous(
        &mut self,
        instruction: &Asynchronous,
        active: LaneMask,
    ) -> Result<Next> {
        self.with_cluster(|this, cluster| {
            let next = this.run_asynchronous(cluster, instruction, active);
            this.land_due(cluster);
            next
        })
    }

    fn run_asynchronous(
        &mut self,
        cluster: &mut Cluster,
        instruction: &Asynchronous,
        active: LaneMask,
    ) -> Result<Next> {
        use Asynchronous::*;
        match *instruction {
            Copy { ref to, ref from, size, supply } => {
                self.copy(cluster, [to, from], size, supply, active)
            }
            Bulk(ref bulk) => self.bulk(cluster, bulk, active)?,
            Store { ref to, ref data, reduction, ref barrier } => {
                self.store_async(cluster, [to, barrier], data, reduction, active);
            }
            Commit(queue) => return Ok(self.commit(cluster, queue, active)),
            Wait { queue, pending, commits, only_reads } => {
                if commits {
                    self.commit(cluster, queue, active);
                }
                return Ok(self.wait_for_groups(cluster, queue, pending, only_reads, active));
            }
            Mbarrier { ref address, operation } => {
                self.mbarrier(cluster, address, operation, active)?
            }
            ClusterArrive(order) => return Ok(self.arrive_in_cluster(cluster, order, active)),
            ClusterWait => return Ok(self.wait_in_cluster(cluster, active)),
            ReplaceField { ref map, field, index, value } => {
                active.iter().for_each(|lane| self.replace_field(map, field, index, value, lane));
            }
            CopyMap { ref to, ref from } => self.copy_map(to, from, active),
            AcquireMap(ref map) => active.iter().for_each(|lane| self.acquire_map(map, lane)),
            WgmmaFence => cluster.warps[self.place_of(self.warp.index)].fencing = Fencing::Fresh,
        }
        Ok(Next::Following)
    }

    /// Takes the cluster's state out of the grid meanwhile, so that both can change.
    fn with_cluster<R>(&mut self, work: impl FnOnce(&mut Self, &mut Cluster) -> R) -> R {
        let number = self.cluster_number();
        let mut cluster =
            self.grid.clusters.by_number.remove(&number).expect("its block is resident");
        let result = work(self, Arc::make_mut(&mut cluster));
        self.grid.clusters.by_number.insert(number, cluster);
        result
    }

    fn cluster_number(&self) -> u32 {
        self.launch.cluster_of(self.block.resident.id)
    }

    /// The place of one of this block's warps in [`Cluster::warps`].
    fn place_of(&self, warp: u32) -> usize {
        let rank = self.launch.rank_in_cluster(self.block.resident.id);
        (rank * self.launch.warps_per_block() + warp) as usize
    }

    fn next_operation(&mut self) -> OperationId {
        self.grid.clusters.issued += 1;
        OperationId(self.grid.clusters.issued)
    }

    fn tell_event(&self, lanes: LaneMask, event: Event) {
        self.tell(lanes, |observer, by| observer.asynchronous(by, &event));
    }

    /// `lanes` may be empty.
    fn report_breach(&self, lanes: LaneMask, breach: Breach) {
        if !lanes.is_empty() {
            self.fault(lanes, &Fault::Breach(breach));
        }
    }

    fn address_in(&self, address: &Address, lane: usize) -> u64 {
        let word = |word| u64::from(self.row(address.base.slot.word(word))[lane]);
        let high = if address.base.wide { word(1) << 32 } else { 0 };
        (high | word(0)).wrapping_add_signed(address.offset)
    }

    /// Where one lane's `size` bytes at `at` are, unless that is a fault, which it reports. `like`
    /// gives their space and origin, and `size` is a power of two.
    fn locate(
        &self,
        like: &Address,
        at: u64,
        size: u32,
        kind: AccessKind,
        lane: usize,
    ) -> Option<Spot> {
        let high = if like.space == Some(Space::Shared) { 0 } else { (at >> 32) as u32 };
        let mut pending = Pending {
            lanes: LaneMask::only(lane),
            low: Row::splat(at as u32),
            high: Row::splat(high),
            space: like.space,
            origin: like.origin,
            size,
            kind,
            faulted: LaneMask::NONE,
        };
        let target = self.next_target(&mut pending)?;
        Some(Spot { region: target.region, offset: target.offsets[lane] })
    }

    /// Likewise for the first `length` bytes of an aligned access, which need be all that exists.
    fn locate_part(
        &self,
        like: &Address,
        at: u64,
        length: u32,
        kind: AccessKind,
        lane: usize,
    ) -> Option<Spot> {
        let spot = self.locate(like, at, 1 << length.checked_ilog2()?, kind, lane)?;
        if !length.is_power_of_two() {
            self.locate(like, at.wrapping_add(u64::from(length) - 1), 1, kind, lane)?;
        }
        Some(spot)
    }

    /// `None` for local memory, and for the shared memory of a block that has exited.
    fn bytes_of(&self, region: Region) -> Option<&Paged> {
        match region {
            Region::Allocation(id) => Some(&self.device.memory[id].bytes),
            Region::Shared(owner) if self.grid.clusters.residents.contains_key(&owner.id) => {
                Some(&self.peers.common(self.block, owner).shared)
            }
            _ => None,
        }
    }

    fn bytes_of_mut(&mut self, region: Region) -> Option<&mut Paged> {
        match region {
            Region::Allocation(id) => Some(&mut self.device.memory[id].bytes),
            Region::Shared(owner) if self.grid.clusters.residents.contains_key(&owner.id) => {
                Some(&mut self.peers.common_mut(self.block, owner).shared)
            }
            _ => None,
        }
    }

    fn read_at(&self, from: Spot, into: &mut [u8]) {
        if let Some(bytes) = self.bytes_of(from.region) {
            bytes.read(from.offset, into);
        }
    }

    fn write_at(&mut self, to: Spot, data: &[u8]) {
        self.grid.changes += 1;
        if let Some(bytes) = self.bytes_of_mut(to.region) {
            bytes.write(to.offset, data);
        }
    }
}
