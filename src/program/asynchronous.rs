//! Decoded asynchronous copies, mbarriers and cluster barriers.

use super::{Action, Address, AtomicOperation, Condition, Elements, Kernel, Order, Pc};
use crate::lanes::Slot;
use crate::lanes::ops::Register;
use crate::ptx::Type;

pub enum Asynchronous {
    /// `cp.async`.
    Copy {
        to: Address,
        from: Address,
        size: u32,
        supply: Supply,
    },
    Bulk(Bulk),
    /// `st.async` and `red.async`.
    Store {
        to: Address,
        data: Elements,
        reduction: Option<AtomicOperation>,
        barrier: Address,
    },
    Commit(Queue),
    /// Until at most `pending` groups are left. `cp.async.wait_all` commits first.
    Wait {
        queue: Queue,
        pending: u32,
        commits: bool,
        only_reads: bool,
    },
    Mbarrier {
        address: Address,
        operation: MbarrierOperation,
    },
    ClusterArrive(Order),
    ClusterWait,
    /// `tensormap.replace`. `index` is the dimension, for a field that has one for each.
    ReplaceField {
        map: Address,
        field: MapField,
        index: u32,
        value: Register,
    },
    /// `tensormap.cp_fenceproxy`.
    CopyMap {
        to: Address,
        from: Address,
    },
    /// `fence.proxy.tensormap::generic.acquire`.
    AcquireMap(Address),
    WgmmaFence,
}

/// Each thread numbers the groups that it commits to each of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Queue {
    Copy,
    Bulk,
    Wgmma,
}

/// How much of a `cp.async` comes from its source. The rest is zeros.
#[derive(Clone, Copy)]
pub enum Supply {
    All,
    Bytes(Slot),
    NoneIf(Condition),
}

/// `cp.async.bulk` and `cp.reduce.async.bulk`.
pub struct Bulk {
    pub route: Route,
    pub reduction: Option<AtomicOperation>,
    /// `None` where it joins a group instead.
    pub barrier: Option<Address>,
    /// A bit for each rank that gets the data.
    pub multicast: Option<Slot>,
}

pub enum Route {
    /// `element` is the type of a reduction.
    Linear {
        to: Address,
        from: Address,
        size: Slot,
        element: Type,
    },
    Tensor {
        map: Address,
        corner: Vec<Slot>,
        tile: Address,
        stores: bool,
    },
}

#[derive(Clone, Copy)]
pub enum MbarrierOperation {
    Init {
        count: Slot,
    },
    Invalidate,
    ExpectBytes(Slot),
    CompleteBytes(Slot),
    Arrive(MbarrierArrival),
    /// `cp.async.mbarrier.arrive`, which without `.noinc` adds the arrival that it will make.
    ArriveAfterCopies {
        increments: bool,
    },
    /// `test_wait` and `try_wait`. The low bit of `phase` is the parity, in a state too.
    Test {
        to: Slot,
        phase: Slot,
        order: Order,
    },
}

#[derive(Clone, Copy)]
pub struct MbarrierArrival {
    pub state: Register,
    pub count: Option<Slot>,
    pub bytes: Option<Slot>,
    pub drops: bool,
    pub order: Order,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MapField {
    Address,
    /// Less one.
    Rank,
    Element,
    Interleave,
    Swizzle,
    Fill,
    Extent,
    BoxExtent,
    ElementStride,
    /// In bytes, from the second dimension on.
    Stride,
}

impl MapField {
    /// How many of it a tensor map has.
    pub fn count(self) -> u32 {
        match self {
            Self::Extent | Self::BoxExtent | Self::ElementStride => 5,
            Self::Stride => 4,
            _ => 1,
        }
    }

    pub fn is_wide(self) -> bool {
        matches!(self, Self::Address | Self::Stride)
    }
}

impl Kernel {
    /// What an instruction does, whether or not its warp must meet first.
    pub fn inner_action(&self, pc: Pc) -> &Action {
        match &self.code[pc.index()].action {
            Action::Aligned(inner) => inner,
            action => action,
        }
    }

    pub(super) fn asynchronous_at(&self, pc: Pc) -> Option<&Asynchronous> {
        match self.inner_action(pc) {
            Action::Asynchronous(instruction) => Some(instruction),
            _ => None,
        }
    }

    pub fn is_asynchronous(&self) -> bool {
        (0..self.code.len() as u32).any(|at| {
            matches!(self.inner_action(Pc(at)), Action::Asynchronous(_) | Action::Wgmma(_))
        })
    }

    pub fn tests_mbarrier(&self, pc: Pc) -> bool {
        matches!(
            self.asynchronous_at(pc),
            Some(Asynchronous::Mbarrier { operation: MbarrierOperation::Test { .. }, .. })
        )
    }
}
