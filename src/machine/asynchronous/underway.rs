//! A cluster's work in flight and its mbarriers, as plain data for the debugger.

use super::{Cluster, Flight, Issuer, Mbarrier, Operation, Piece, Product, Signal, Spot};
use crate::alu::matrix::wgmma::CHUNK_BYTES;
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::program::asynchronous::Queue;

/// An operation that has been issued and has not landed.
#[derive(Clone, Debug)]
pub struct Underway {
    pub operation: Operation,
    pub issuer: Issuer,
    pub lanes: LaneMask,
    pub pieces: Vec<Piece>,
    pub reduces: bool,
    /// `None` where its mbarrier's address was at fault.
    pub completion: Option<Completion>,
}

/// What a thread must wait for before it may touch an operation's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Completion {
    /// Its group, which is not committed yet.
    OpenGroup(Queue),
    /// Its group, after which this many more have been committed.
    Group(Queue, u32),
    Mbarrier(Spot),
}

#[derive(Clone, Copy, Debug)]
pub struct MbarrierStatus {
    pub at: Spot,
    pub state: Mbarrier,
    /// What the operations in flight will bring.
    pub bytes_underway: u64,
    pub arrivals_underway: u32,
}

impl Cluster {
    /// Oldest first.
    pub(in crate::machine) fn underway(&self, launch: &Launch) -> Vec<Underway> {
        let copies = self.flights.iter().filter(|f| !f.lanes.is_empty() && !f.pieces.is_empty());
        let products = self.warps.iter().flat_map(|warp| &warp.products);
        let mut all: Vec<_> = (copies.map(|flight| self.describe_flight(flight, launch)))
            .chain(products.map(|product| self.describe_product(product, launch)))
            .collect();
        all.sort_by_key(|work| work.issuer.step);
        all
    }

    fn describe_flight(&self, flight: &Flight, launch: &Launch) -> Underway {
        let Flight { operation, lanes, ref issuer, .. } = *flight;
        let lane = lanes.first();
        let group = (operation.queue())
            .map(|queue| self.group(issuer, lane, queue, flight.groups[lane], launch));
        let mbarrier = |signal: Signal| Completion::Mbarrier(signal.barrier());
        let completion = match group {
            Some(Completion::OpenGroup(Queue::Copy)) => {
                self.arrival_after(flight).map(mbarrier).or(group)
            }
            _ => group.or(flight.signal.map(mbarrier)),
        };
        Underway {
            operation,
            issuer: issuer.clone(),
            lanes,
            pieces: flight.pieces.iter().filter(|piece| lanes.has(piece.lane)).copied().collect(),
            reduces: flight.effect.reduction.is_some(),
            completion,
        }
    }

    /// That of the first `cp.async.mbarrier.arrive` which covers a `cp.async`.
    fn arrival_after(&self, copy: &Flight) -> Option<Signal> {
        let covers = |other: &&Flight| {
            (other.issuer.block, other.issuer.warp) == (copy.issuer.block, copy.issuer.warp)
                && other.operation == Operation::Copy
                && other.id > copy.id
                && other.lanes.overlaps(copy.lanes)
        };
        self.flights.iter().filter(covers).find_map(|other| other.signal)
    }

    fn describe_product(&self, product: &Product, launch: &Launch) -> Underway {
        let piece = |&from| Piece { lane: 0, size: CHUNK_BYTES, from: Some(from), to: None };
        Underway {
            operation: Operation::Wgmma,
            issuer: product.issuer.clone(),
            lanes: launch.lanes_of(product.issuer.warp),
            pieces: product.sources.iter().flatten().map(piece).collect(),
            reduces: false,
            completion: Some(self.group(&product.issuer, 0, Queue::Wgmma, product.group, launch)),
        }
    }

    fn group(
        &self,
        issuer: &Issuer,
        lane: usize,
        queue: Queue,
        group: u32,
        launch: &Launch,
    ) -> Completion {
        let place =
            launch.rank_in_cluster(issuer.block.id) * launch.warps_per_block() + issuer.warp;
        let later = self.warps[place as usize].committed(queue)[lane].checked_sub(group + 1);
        later.map_or(Completion::OpenGroup(queue), |later| Completion::Group(queue, later))
    }

    /// In no order.
    pub(in crate::machine) fn mbarrier_statuses(&self) -> Vec<MbarrierStatus> {
        let status = |(&at, &state): (&Spot, &Mbarrier)| {
            let (mut bytes_underway, mut arrivals_underway) = (0, 0);
            for flight in self.flights.iter().filter(|flight| !flight.lanes.is_empty()) {
                match flight.signal.filter(|signal| signal.barrier() == at) {
                    Some(Signal::Bytes(_, bytes)) => bytes_underway += u64::from(bytes),
                    Some(Signal::Arrivals(_)) => arrivals_underway += flight.lanes.count(),
                    None => {}
                }
            }
            MbarrierStatus { at, state, bytes_underway, arrivals_underway }
        };
        self.mbarriers.iter().map(status).collect()
    }
}
