//! Decoded asynchronous copies, mbarriers and cluster barriers, and what the code around them says.

use rustc_hash::FxHashSet;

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

    fn asynchronous_at(&self, pc: Pc) -> Option<&Asynchronous> {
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

    /// What can run straight after `pc`, or `None` where that is not known.
    fn following(&self, pc: Pc) -> Option<impl Iterator<Item = Pc>> {
        let instruction = &self.code[pc.index()];
        let target = match instruction.action {
            Action::Branch { target, .. } => Some(target),
            Action::BranchTable(_) | Action::Call(_) | Action::Return | Action::Exit => {
                return None;
            }
            _ => None,
        };
        let goes_on = target.is_none() || instruction.guard.is_some();
        Some(target.into_iter().chain(goes_on.then_some(pc.next())))
    }

    /// Whether nothing but other products touches the registers of the `wgmma` at `start` before a
    /// wait covers it. Where something does, `ptxas` renames the registers or adds a wait.
    pub fn can_defer_wgmma(&self, start: Pc) -> bool {
        let Action::Wgmma(wgmma) = self.inner_action(start) else { return false };
        let sums: FxHashSet<Slot> = wgmma.accumulator_slots().iter().copied().collect();
        let (mut seen, mut ahead) = (FxHashSet::default(), vec![(start.next(), 0u32)]);
        while let Some((pc, mut commits)) = ahead.pop() {
            if !seen.insert((pc, commits)) {
                continue;
            }
            let (info, is_sure) = (self.info(pc), self.code[pc.index()].guard.is_none());
            match self.asynchronous_at(pc) {
                Some(Asynchronous::Commit(Queue::Wgmma)) if is_sure => {
                    commits = (commits + 1).min(8)
                }
                Some(&Asynchronous::Wait { queue: Queue::Wgmma, pending, .. })
                    if is_sure && commits > pending =>
                {
                    continue;
                }
                _ => {}
            }
            let touches = || {
                info.reads.iter().chain(&info.writes).any(|slot| sums.contains(slot))
                    || info.writes.iter().any(|slot| wgmma.a_slots().contains(slot))
            };
            match self.following(pc) {
                Some(next) if matches!(self.inner_action(pc), Action::Wgmma(_)) || !touches() => {
                    ahead.extend(next.map(|pc| (pc, commits)));
                }
                _ => return false,
            }
        }
        true
    }
}
