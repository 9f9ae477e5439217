//! What a kernel's code rules out for a whole launch.

use super::cause::Distance;
use super::polling::{self, Usage};
use super::site::{AccessSite, Reach};
use super::slot::{FEW_SLOTS, MOST_SLOTS};
use crate::machine::{AllocationId, Launch, Memory};
use crate::program::{
    Action, Address, Builtin, CollectiveOperation, Fence, Kernel, Order, Origin, Pc, Scope,
    Semantics,
};
use crate::ptx::Space;

#[derive(Clone, Debug)]
pub struct Survey {
    /// Whether some access to global memory is strong within only its block or cluster.
    pub has_narrow_scopes: bool,
    /// Of any fence or strong access.
    pub narrowest: Reach,
    /// Whether some strong read has a result that may be used.
    pub has_observers: bool,
    pub has_acquiring_accesses: bool,
    /// Whether nothing is observed or released, and there are no clusters. An atomic then differs
    /// from a plain write only in what it races with, and so do two from one site in any two blocks.
    pub has_inert_atomics: bool,
    /// Whether nothing is polled or fenced, so that `volatile` can only carry data.
    pub volatile_is_plain: bool,
    /// Threads that are this far apart, or further, are ordered only by barriers of a whole block.
    isolation: Option<Distance>,
    /// The allocations that only morally strong atomics reach, with no release to pass on.
    pub only_updated: Vec<AllocationId>,
}

impl Survey {
    pub fn new(launch: &Launch, memory: &Memory) -> Self {
        let kernel = &launch.kernel;
        let strong = Vec::from_iter(actions(kernel).filter_map(strong_semantics));
        let has_narrow_scopes = strong.iter().any(|(semantics, address)| {
            semantics.scope < Scope::Gpu
                && address.is_some_and(|to| to.space != Some(Space::Shared))
        });
        let is_narrow =
            kernel.is_asynchronous() || strong.iter().any(|(own, _)| own.scope < Scope::Gpu);
        let isolation = actions(kernel).try_fold(Distance::Lanes, |furthest, action| {
            Some(furthest.max(leaves_isolated(action)?))
        });
        let usage = polling::fullest_usage(kernel);
        Self {
            has_narrow_scopes,
            narrowest: if is_narrow { Reach::Block } else { Reach::Grid },
            has_observers: usage != Usage::Dropped,
            has_inert_atomics: usage == Usage::Dropped
                && isolation.is_some()
                && launch.cluster.volume() == 1,
            has_acquiring_accesses: strong
                .iter()
                .any(|(own, address)| own.acquires() && address.is_some()),
            volatile_is_plain: usage != Usage::Polled
                && !launch.arch.is_lockstep()
                && !strong.iter().any(|(own, _)| own.acquires() || own.releases()),
            isolation,
            only_updated: isolation.and_then(|_| only_updated(launch, memory)).unwrap_or_default(),
        }
    }

    #[inline]
    pub fn isolates(&self, distance: Distance) -> bool {
        self.isolation.is_some_and(|nearest| nearest <= distance)
    }

    /// Whether no thread can be ordered after this strong access by reading what it wrote.
    #[inline]
    pub fn leaves_unobserved(&self, site: &AccessSite) -> bool {
        self.has_inert_atomics
            || site.reach == Some(Reach::Grid) && !self.has_observers && !self.has_narrow_scopes
    }

    /// For a cell. Where a site's accesses cannot be thinned, a history serves better than many slots.
    #[inline]
    pub fn most_slots(&self) -> usize {
        if self.isolates(Distance::Warps) { MOST_SLOTS } else { FEW_SLOTS }
    }
}

pub fn actions(kernel: &Kernel) -> impl Iterator<Item = &Action> {
    (0..kernel.code.len() as u32).map(|at| kernel.inner_action(Pc(at)))
}

/// Those of a fence, or of a strong access and its address.
fn strong_semantics(action: &Action) -> Option<(Semantics, Option<Address>)> {
    let found = match action {
        Action::Load(transfer) | Action::Store(transfer) => {
            (transfer.semantics, Some(transfer.address))
        }
        Action::Atomic(atomic) => (atomic.semantics, Some(atomic.address)),
        &Action::Fence(Fence::Memory(semantics)) => (semantics, None),
        _ => return None,
    };
    (!found.0.is_weak()).then_some(found)
}

/// The nearest threads that it cannot order, unless as a barrier of the whole block.
pub fn leaves_isolated(action: &Action) -> Option<Distance> {
    match action {
        Action::Asynchronous(_) | Action::Wgmma(_) => None,
        _ if strong_semantics(action).is_some_and(|(semantics, _)| semantics.releases()) => None,
        Action::Barrier(barrier) if barrier.thread_count.is_some() || !barrier.waits => {
            Some(Distance::Blocks)
        }
        Action::Collective(collective)
            if collective.operation == CollectiveOperation::WarpBarrier =>
        {
            Some(Distance::Warps)
        }
        _ => Some(Distance::Lanes),
    }
}

/// `None` where some address of global memory cannot be traced.
fn only_updated(launch: &Launch, memory: &Memory) -> Option<Vec<AllocationId>> {
    // With the size of an atomic's elements.
    let mut uses = Vec::<(AllocationId, Option<u32>)>::new();
    for action in actions(&launch.kernel) {
        let (address, unit) = match action {
            Action::Atomic(atomic) => {
                let is_wide = atomic.semantics.order == Order::Relaxed
                    && atomic.semantics.scope >= Scope::Gpu;
                (atomic.address, is_wide.then(|| atomic.operand.ty.bytes()))
            }
            Action::Load(transfer) | Action::Store(transfer) => (transfer.address, None),
            Action::LoadMatrix(matrix) | Action::StoreMatrix(matrix) => (matrix.address, None),
            Action::Builtin(call) if call.function == Builtin::AssertFail => continue,
            Action::Builtin(_) | Action::Texture(_) => return None,
            _ => continue,
        };
        if matches!(address.space, None | Some(Space::Global))
            && !matches!(address.origin, Origin::Variable(_))
        {
            let found = (launch.allocation_of(address.origin, memory)?, unit);
            uses.extend(Some(found).filter(|found| !uses.contains(found)));
        }
    }
    let is_alone = |id| uses.iter().filter(|&&(other, _)| other == id).count() == 1;
    Some(
        uses.iter()
            .filter(|&&(id, unit)| unit.is_some() && is_alone(id))
            .map(|&(id, _)| id)
            .collect(),
    )
}
