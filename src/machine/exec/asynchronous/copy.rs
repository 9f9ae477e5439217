//! Issuing `cp.async`, bulk copies and `st.async`.

use super::Executor;
use crate::error::Result;
use crate::lanes::{LaneMask, Row};
use crate::machine::asynchronous::{
    Breach, Cluster, Effect, Event, Flight, Issue, Operation, Piece, Signal, Spot,
};
use crate::machine::event::{Pattern, Region};
use crate::machine::exec::address::Target;
use crate::machine::undefined::{Mark, Trail, Use};
use crate::program::AccessKind::{Read, Write};
use crate::program::asynchronous::{Bulk, Route, Supply};
use crate::program::{Address, AtomicOperation, Elements, in_block};

/// What an operation moves.
#[derive(Default)]
pub(super) struct Cargo {
    pub pieces: Vec<Piece>,
    pub effect: Effect,
    /// What an mbarrier is told, faults or not.
    pub bytes: u32,
}

impl Cargo {
    /// `size` bytes, of which the first `supplied` come from `from` and the rest are fill.
    pub fn add(
        &mut self,
        lane: usize,
        to: Option<Spot>,
        size: u32,
        from: Option<Spot>,
        supplied: u32,
    ) {
        let Some(to) = to else { return };
        let supplied = if from.is_some() { supplied } else { 0 };
        if supplied > 0 {
            self.pieces.push(Piece { lane, size: supplied, from, to: Some(to) });
        }
        if supplied < size {
            let to = Some(Spot { offset: to.offset + supplied, ..to });
            self.pieces.push(Piece { lane, size: size - supplied, from: None, to });
        }
    }
}

/// A shared address, in the block that a multicast names.
pub(super) fn for_rank(address: u64, rank: Option<u32>) -> u64 {
    rank.map_or(address, |_| in_block(address as u32, rank).into())
}

impl Executor<'_> {
    pub(super) fn copy(
        &mut self,
        cluster: &mut Cluster,
        [to, from]: [&Address; 2],
        size: u32,
        supply: Supply,
        active: LaneMask,
    ) {
        let mut cargo = Cargo::default();
        for lane in active.iter() {
            let supplied = match supply {
                Supply::Bytes(count) => self.source_size(self.row(count)[lane], size, lane),
                Supply::NoneIf(condition) if self.holds(condition).has(lane) => 0,
                _ => size,
            };
            let source = self.locate_part(from, self.address_in(from, lane), supplied, Read, lane);
            let target = self.locate(to, self.address_in(to, lane), size, Write, lane);
            cargo.add(lane, target, size, source, supplied);
        }
        self.issue(cluster, Operation::Copy, cargo, None, active);
    }

    fn source_size(&self, supplied: u32, size: u32, lane: usize) -> u32 {
        if supplied > size {
            self.report_breach(LaneMask::only(lane), Breach::SourceTooLong { supplied, size });
        }
        supplied.min(size)
    }

    /// CUTLASS has a whole warp issue one store. Its copies are the same, so the first stands for all.
    pub(super) fn bulk(
        &mut self,
        cluster: &mut Cluster,
        bulk: &Bulk,
        active: LaneMask,
    ) -> Result<()> {
        let operands = &self.launch.kernel.info(self.warp.running.pc).reads;
        let is_store = bulk.barrier.is_none() && bulk.reduction.is_none();
        let mut rest = active;
        while !rest.is_empty() {
            let lane = rest.first();
            self.bulk_in_lane(cluster, bulk, lane)?;
            let is_same =
                |other| operands.iter().all(|&at| self.row(at)[other] == self.row(at)[lane]);
            rest -= if is_store { rest.filter(is_same) } else { LaneMask::only(lane) };
        }
        Ok(())
    }

    fn bulk_in_lane(&mut self, cluster: &mut Cluster, bulk: &Bulk, lane: usize) -> Result<()> {
        let ranks: Vec<Option<u32>> = match bulk.multicast {
            Some(mask) => LaneMask(self.row(mask)[lane] & 0xffff)
                .iter()
                .map(|rank| Some(rank as u32))
                .collect(),
            None => vec![None],
        };
        for rank in ranks {
            let cargo = match &bulk.route {
                Route::Linear { to, from, size, element } => {
                    let mut cargo =
                        self.linear_cargo([to, from], self.row(*size)[lane], rank, lane)?;
                    cargo.effect.reduction = bulk.reduction.map(|operation| (operation, *element));
                    cargo
                }
                Route::Tensor { map, corner, tile, stores } => {
                    let corner: Vec<i32> =
                        corner.iter().map(|&slot| self.row(slot)[lane] as i32).collect();
                    let start = for_rank(self.address_in(tile, lane), rank);
                    self.tensor_cargo(map, &corner, (tile, start), *stores, bulk.reduction, lane)?
                }
            };
            let operation =
                if bulk.barrier.is_some() { Operation::BulkLoad } else { Operation::BulkStore };
            let barrier = bulk.barrier.as_ref().and_then(|barrier| {
                self.locate(barrier, for_rank(self.address_in(barrier, lane), rank), 8, Write, lane)
            });
            let signal = barrier.map(|barrier| Signal::Bytes(barrier, cargo.bytes));
            self.issue(cluster, operation, cargo, signal, LaneMask::only(lane));
        }
        Ok(())
    }

    fn linear_cargo(
        &self,
        [to, from]: [&Address; 2],
        bytes: u32,
        rank: Option<u32>,
        lane: usize,
    ) -> Result<Cargo> {
        let size = Piece::MAX_BYTES;
        if !bytes.is_multiple_of(size) {
            return Err(
                self.error(format!("the size is {bytes}, and must be a multiple of {size}"))
            );
        }
        let (target, source) =
            (for_rank(self.address_in(to, lane), rank), self.address_in(from, lane));
        let mut cargo = Cargo { bytes, ..Cargo::default() };
        // One end is in shared memory, so a longer copy has been reported by then.
        for within in (0..bytes.min(self.launch.shared_end() + size).into()).step_by(size as usize)
        {
            let source = self.locate(from, source.wrapping_add(within), size, Read, lane);
            let target = self.locate(to, target.wrapping_add(within), size, Write, lane);
            cargo.add(lane, target, size, source, size);
        }
        Ok(cargo)
    }

    pub(super) fn store_async(
        &mut self,
        cluster: &mut Cluster,
        [to, barrier]: [&Address; 2],
        data: &Elements,
        reduction: Option<AtomicOperation>,
        active: LaneMask,
    ) {
        self.pack(data);
        let bytes = data.bytes();
        for lane in active.iter() {
            let fill =
                std::array::from_fn(|at| self.grid.stored[at / 4][lane].to_le_bytes()[at % 4]);
            let reduction = reduction.map(|operation| (operation, data.ty));
            let effect = Effect { fill, reduction, ..Effect::default() };
            let mut cargo = Cargo { pieces: Vec::new(), effect, bytes };
            cargo.add(
                lane,
                self.locate(to, self.address_in(to, lane), bytes, Write, lane),
                bytes,
                None,
                0,
            );
            let barrier = self.locate(barrier, self.address_in(barrier, lane), 8, Write, lane);
            let signal = barrier.map(|barrier| Signal::Bytes(barrier, bytes));
            self.issue(cluster, Operation::Store, cargo, signal, LaneMask::only(lane));
        }
    }

    pub(super) fn issue(
        &mut self,
        cluster: &mut Cluster,
        operation: Operation,
        Cargo { pieces, effect, bytes }: Cargo,
        signal: Option<Signal>,
        lanes: LaneMask,
    ) {
        let (id, issuer) = (self.next_operation(), self.issuer());
        let state = &cluster.warps[self.place_of(issuer.warp)];
        let groups = operation.queue().map_or(Row::ZERO, |queue| state.committed(queue));
        let reduces = effect.reduction.is_some();
        if let Some(signal) = signal {
            self.signal_mbarrier(cluster, signal.barrier(), lanes);
        }
        self.tell_event(
            lanes,
            Event::Issued(Issue { id, operation, groups: &groups, pieces: &pieces, reduces }),
        );
        let trail = self.undefined_source(&pieces);
        let due = self.now().saturating_add(self.grid.clusters.landing.delay(id, bytes, &pieces));
        cluster.flights.push(Flight {
            id,
            operation,
            issuer,
            lanes,
            groups,
            pieces,
            effect,
            signal,
            due,
            tested_by: 0,
            trail,
        });
    }

    /// Undefined words matter at once if they are bound for global memory.
    fn undefined_source(&mut self, pieces: &[Piece]) -> Option<Trail> {
        let (piece, mark) = pieces.iter().find_map(|piece| {
            Some((piece, self.undefined_word(piece.from?, piece.size, piece.lane)?))
        })?;
        if matches!(piece.to?.region, Region::Allocation(_)) && !mark.trail.is_padding {
            self.report_undefined(&mark, Use::StoredGlobally);
        }
        Some(mark.trail)
    }

    /// The mark of the first word that is wholly undefined.
    pub(super) fn undefined_word(&mut self, at: Spot, size: u32, lane: usize) -> Option<Mark> {
        if self.undefined_at(at, size) == 0 {
            return None;
        }
        let (space, lanes, offsets) = (at.space(), LaneMask::only(lane), Row::splat(at.offset));
        let target = Target {
            region: at.region,
            space,
            lanes,
            offsets,
            pattern: Pattern::Uniform,
            shape: 0,
        };
        (0..size)
            .step_by(4)
            .find_map(|within| self.mark_in_memory(&target, within, (size - within).min(4), false))
    }

    /// A bit for each byte that nothing has written.
    pub(super) fn undefined_at(&self, at: Spot, size: u32) -> u32 {
        let bytes = self.bytes_of(at.region).filter(|_| self.grid.interests.definedness);
        bytes.map_or(0, |bytes| bytes.undefined_bytes(at.offset, size))
    }
}
