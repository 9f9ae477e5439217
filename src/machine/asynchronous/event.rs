//! What observers hear of asynchronous work.

use super::{OperationId, Piece, Spot};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Access;
use crate::program::Order;
use crate::program::asynchronous::Queue;

/// Where threads arrive, and then wait for a phase to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Gate {
    Mbarrier(Spot),
    /// The barrier of the cluster of this number.
    Cluster(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operation {
    /// `cp.async`.
    Copy,
    /// A bulk or tensor copy to shared memory, which completes on an mbarrier.
    BulkLoad,
    /// One to global memory, which completes with its group.
    BulkStore,
    /// `st.async` and `red.async`.
    Store,
    Wgmma,
}

impl Operation {
    pub fn queue(self) -> Option<Queue> {
        match self {
            Self::Copy => Some(Queue::Copy),
            Self::BulkStore => Some(Queue::Bulk),
            Self::Wgmma => Some(Queue::Wgmma),
            Self::BulkLoad | Self::Store => None,
        }
    }

    pub fn uses_async_proxy(self) -> bool {
        matches!(self, Self::BulkLoad | Self::BulkStore | Self::Wgmma)
    }
}

pub struct Issue<'a> {
    pub id: OperationId,
    pub operation: Operation,
    /// The group that it joins in each lane, counted from 0.
    pub groups: &'a Row,
    pub pieces: &'a [Piece],
    pub reduces: bool,
}

/// Bytes that an asynchronous instruction is about to read, to write, or to copy.
pub struct Delivery<'a> {
    /// The step of the instruction.
    pub issued: u64,
    pub read: Option<Access<'a>>,
    pub write: Option<Access<'a>>,
}

impl<'a> Delivery<'a> {
    pub fn accesses(&self) -> impl Iterator<Item = &Access<'a>> {
        self.read.iter().chain(&self.write)
    }
}

pub enum Event<'a> {
    Issued(Issue<'a>),
    /// Each of the actor's lanes has waited for its first `groups` groups.
    Waited {
        queue: Queue,
        groups: &'a Row,
        only_reads: bool,
    },
    Initialised(Gate),
    Arrived(Gate, Order),
    /// The actor has seen that the gate's latest phase is over.
    Passed(Gate, Order),
    /// The gate's present phase cannot end before this operation. As for the next two, the actor is
    /// only whoever happens to be running.
    Landed(OperationId, Gate),
    /// Likewise for every `cp.async` that these lanes issued before operation `before`.
    CopiesLanded {
        block: BlockId,
        warp: u32,
        lanes: LaneMask,
        before: OperationId,
        gate: Gate,
    },
    PhaseEnded(Gate),
}
