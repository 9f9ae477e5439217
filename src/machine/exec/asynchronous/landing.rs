//! Landing copies: when the schedule's time has come, or when a wait needs them.

use super::Executor;
use crate::lanes::LaneMask;
use crate::machine::asynchronous::{
    Cluster, Event, Flight, Gate, Issuer, Operation, Piece, Signal, Spot,
};
use crate::machine::event::Region;
use crate::machine::exec::atomic::combine;
use crate::program::AtomicOperation;
use crate::ptx::{Space, Type};

impl Executor<'_> {
    pub(super) fn now(&self) -> u64 {
        self.cycle.unwrap_or(self.log.steps)
    }

    pub(super) fn land_due(&mut self, cluster: &mut Cluster) {
        let now = self.now();
        self.land_where(
            cluster,
            |flight| if flight.due <= now { flight.lanes } else { LaneMask::NONE },
        );
    }

    /// When a turn has ended by itself. All lands before lanes can be called stuck, or a block ends.
    #[cold]
    pub(in crate::machine::exec) fn land_after_turn(&mut self) {
        let is_stuck =
            self.warp.strands().any(|strand| strand.watch.stuck_since(self.grid.changes).is_some());
        let is_last_chance = is_stuck || self.block.live_warps == 0;
        // To observers, this is part of the instruction that ended the turn.
        self.log.steps -= 1;
        self.with_cluster(|this, cluster| match is_last_chance {
            true => this.land_where(cluster, |flight| flight.lanes),
            false => this.land_due(cluster),
        });
        self.log.steps += 1;
    }

    /// Lands the lanes that `choose` gives of each flight, oldest first.
    pub(super) fn land_where(
        &mut self,
        cluster: &mut Cluster,
        choose: impl Fn(&Flight) -> LaneMask,
    ) {
        for at in 0..cluster.flights.len() {
            self.land(cluster, at, choose(&cluster.flights[at]));
        }
        cluster.flights.retain(|flight| !flight.lanes.is_empty());
    }

    /// The flight keeps its place, so that a caller can go on counting.
    pub(super) fn land(&mut self, cluster: &mut Cluster, at: usize, lanes: LaneMask) {
        let flight = &mut cluster.flights[at];
        let lanes = lanes & flight.lanes;
        if lanes.is_empty() {
            return;
        }
        flight.lanes -= lanes;
        for piece in flight.pieces.iter().filter(|piece| lanes.has(piece.lane)) {
            self.land_piece(flight, piece);
        }
        let Flight { id, issuer: Issuer { block, warp, .. }, signal, .. } = *flight;
        match signal {
            Some(Signal::Bytes(barrier, bytes)) => {
                self.tell_event(lanes, Event::Landed(id, Gate::Mbarrier(barrier)));
                self.count_on(cluster, barrier, 0, bytes as i32);
            }
            Some(Signal::Arrivals(barrier)) => {
                for earlier in 0..at {
                    let other = &cluster.flights[earlier];
                    if (other.issuer.block, other.issuer.warp, other.operation)
                        == (block, warp, Operation::Copy)
                    {
                        self.land(cluster, earlier, lanes);
                    }
                }
                let gate = Gate::Mbarrier(barrier);
                self.tell_event(
                    lanes,
                    Event::CopiesLanded { block: block.id, warp, lanes, before: id, gate },
                );
                lanes.iter().for_each(|_| self.count_on(cluster, barrier, 1, 0));
            }
            None => {}
        }
    }

    fn land_piece(&mut self, flight: &Flight, piece: &Piece) {
        let Some(to) = piece.to else { return };
        let mut data = flight.effect.fill;
        let data = &mut data[..piece.size as usize];
        if let Some(from) = piece.from {
            self.read_at(from, data);
            if flight.operation == Operation::BulkLoad {
                for word in data.as_chunks_mut().0 {
                    *word = flight.effect.element.loaded(u32::from_le_bytes(*word)).to_le_bytes();
                }
            }
        }
        let mut undefined = piece.from.map_or(0, |from| self.undefined_at(from, piece.size));
        if let Some((operation, ty)) = flight.effect.reduction {
            undefined |= self.undefined_at(to, piece.size);
            self.reduce(to, (operation, ty), flight.effect.element.flushes(), data);
        }
        self.tell_delivery(&flight.issuer, piece, data, flight.effect.reduction.is_some());
        self.write_at(to, data);
        if let Region::Shared(owner) = to.region
            && undefined != 0
            && self.bytes_of(to.region).is_some()
        {
            let block = self.peers.common_mut(self.block, owner);
            for offset in LaneMask(undefined).iter().map(|byte| to.offset + byte as u32) {
                block.shared.undefine(offset, 1);
                block.trails.extend(flight.trail.clone().map(|trail| (offset / 4, trail)));
            }
        }
    }

    /// Replaces the operands in `data` with what they leave at `to`.
    fn reduce(
        &self,
        to: Spot,
        (operation, ty): (AtomicOperation, Type),
        flushes: bool,
        data: &mut [u8],
    ) {
        let mut old = [0; Piece::MAX_BYTES as usize];
        self.read_at(to, &mut old[..data.len()]);
        // Each space's atomics have their own adder: that of global memory flushes `.f32`.
        let space = if flushes || ty == Type::F64 { Space::Global } else { Space::Shared };
        let number =
            |bytes: &[u8]| bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        let size = ty.bytes() as usize;
        for (operand, old) in data.chunks_mut(size).zip(old.chunks(size)) {
            let (old, new) = (number(old), number(operand));
            // Of two NaNs the operand stays, and not the old one as in `atom`.
            let (first, second) = if ty == Type::F64 { (new, old) } else { (old, new) };
            let new = combine(operation, ty, space, first, second).to_le_bytes();
            operand.copy_from_slice(&new[..operand.len()]);
        }
    }
}
