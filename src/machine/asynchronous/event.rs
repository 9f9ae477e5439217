//! What observers hear of asynchronous work.

use super::{OperationId, Piece, Spot};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Access;
use crate::program::asynchronous::Queue;
use crate::program::{Order, Pc};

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

/// What one thread sets up in memory, and must publish before others use it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Object {
    Mbarrier,
    TensorMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Misuse {
    /// Before the wait for the other instruction, as for the next two.
    SumsRead,
    SumsWritten,
    FactorWritten,
    /// The actor issues a `wgmma` again while it still runs, and the other instruction has changed A.
    FactorReplaced,
    /// The actor issues a `wgmma` with no fence since the other instruction wrote its registers, or
    /// with none at all.
    NoFence,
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
    /// The actor is about to use it.
    Used(Object, Spot),
    /// `tensormap.replace` or `tensormap.cp_fenceproxy` has written this map.
    MapWritten(Spot),
    MapAcquired(Spot),
    /// The actor misuses a `wgmma`'s registers. The other instruction is in the same function.
    Misused(Misuse, Option<Pc>),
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
