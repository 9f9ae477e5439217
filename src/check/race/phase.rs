//! Finds the stretches between a block's barriers in which its shared memory cannot race: all the
//! code that threads can reach only reads it, or only updates it with atomics of one size.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cause::Distance;
use super::survey::{actions, leaves_isolated};
use crate::machine::event::Arrival;
use crate::machine::{Launch, Memory};
use crate::program::{Action, Address, Kernel, Origin, Pc};
use crate::ptx::Space;

/// What some code may do to shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Traffic {
    Nothing,
    Reads,
    /// With the size of an element.
    Updates(u8),
    Mixed,
}

impl Traffic {
    fn of(action: &Action, launch: &Launch, memory: &Memory) -> Self {
        let through = |address: Address, traffic| {
            let may_be_shared = match (address.space, address.origin) {
                (Some(space), _) => space == Space::Shared,
                (None, Origin::Variable(id)) => launch.kernel.variable(id).space == Space::Shared,
                (None, origin) => launch.allocation_of(origin, memory).is_none(),
            };
            if may_be_shared { traffic } else { Self::Nothing }
        };
        match action {
            _ if leaves_isolated(action).is_none_or(|nearest| nearest == Distance::Blocks) => {
                Self::Mixed
            }
            Action::Load(load) => through(load.address, Self::Reads),
            Action::LoadMatrix(load) => through(load.address, Self::Reads),
            Action::Store(store) => through(store.address, Self::Mixed),
            Action::StoreMatrix(store) => through(store.address, Self::Mixed),
            Action::Atomic(atomic) => {
                through(atomic.address, Self::Updates(atomic.operand.ty.bytes() as u8))
            }
            Action::Builtin(_) => Self::Reads,
            _ => Self::Nothing,
        }
    }

    #[inline]
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ if self == other => self,
            _ => Self::Mixed,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Phases {
    /// By instruction. A call stands for all that any function does.
    traffic: Arc<[Traffic]>,
    /// By instruction, that from after it up to the next barriers, once it has been asked for.
    after: Vec<Option<Traffic>>,
}

impl Phases {
    pub fn new(launch: &Launch, memory: &Memory) -> Self {
        let kernel = &launch.kernel;
        let own = Vec::from_iter(actions(kernel).map(|action| Traffic::of(action, launch, memory)));
        let called = kernel.functions[1..]
            .iter()
            .flat_map(|callee| &own[callee.start.index()..callee.end.index()]);
        let in_calls = called.fold(Traffic::Nothing, |all, &one| all.and(one));
        let with_calls =
            |(action, &own)| if matches!(action, &Action::Call(_)) { in_calls } else { own };
        let traffic = actions(kernel).zip(&own).map(with_calls).collect();
        Self { traffic, after: vec![None; own.len()] }
    }

    /// Of the phase that starts when the whole block leaves these barriers.
    #[inline]
    pub fn is_quiet(&mut self, kernel: &Kernel, arrivals: &[Arrival]) -> bool {
        let traffic = arrivals.iter().fold(Traffic::Nothing, |all, arrival| {
            let pc = arrival.at.pc;
            all.and(
                *self.after[pc.index()].get_or_insert_with(|| follow(kernel, &self.traffic, pc)),
            )
        });
        traffic != Traffic::Mixed
    }
}

#[cold]
fn follow(kernel: &Kernel, traffic: &[Traffic], barrier: Pc) -> Traffic {
    let (function, is_called) =
        (kernel.function_of(barrier), !kernel.functions[0].contains(barrier));
    let (flow, first) = (&function.flow, function.step_of(barrier));
    let (mut all, mut seen) = (Traffic::Nothing, FxHashSet::default());
    let mut ahead = vec![(flow.block_of(first), first + 1)];
    'paths: while let Some((block, start)) = ahead.pop() {
        for pc in (start..flow.steps_of(block).end).map(|step| Pc(function.start.0 + step)) {
            all = all.and(traffic[pc.index()]);
            match kernel.inner_action(pc) {
                Action::Barrier(_) if kernel.code[pc.index()].guard.is_none() => continue 'paths,
                Action::Return if is_called => return Traffic::Mixed,
                _ => {}
            }
        }
        let unseen = flow.successors(block).filter(|&next| seen.insert(next));
        ahead.extend(unseen.map(|next| (next, flow.steps_of(next).start)));
    }
    all
}
