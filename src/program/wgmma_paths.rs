//! What the code around a `wgmma` does to its registers.

use rustc_hash::{FxHashMap, FxHashSet};

use super::asynchronous::{Asynchronous, Queue};
use super::{Action, Dependence, Kernel, Pc};
use crate::ptx::Space;

impl Kernel {
    /// Whether it only copies or chooses between values, as a compiler does of its own accord.
    pub fn only_moves(&self, pc: Pc) -> bool {
        match self.inner_action(pc) {
            Action::Compute(_) => {
                matches!(self.info(pc).dependence, Dependence::Copy | Dependence::Choice { .. })
            }
            action => matches!(action, Action::Pieces(_)),
        }
    }

    /// An instruction that gives a register of `product` a new value, on a path to it from `wait`
    /// that has no `wgmma.fence` and no other wait.
    pub fn unfenced_write(&self, wait: Pc, product: Pc) -> Option<Pc> {
        let Action::Wgmma(wgmma) = self.inner_action(product) else { return None };
        let slots: FxHashSet<_> = wgmma.accumulator_slots().iter().chain(wgmma.a_slots()).collect();
        let mut sources = self.unfenced_edges(wait);
        let mut behind = sources.remove(&product)?;
        while let Some(pc) = behind.pop() {
            if self.makes_value(pc) && self.info(pc).writes.iter().any(|slot| slots.contains(slot))
            {
                return Some(pc);
            }
            behind.extend(sources.remove(&pc).into_iter().flatten());
        }
        None
    }

    /// For each instruction on such a path, those that can come just before it.
    fn unfenced_edges(&self, wait: Pc) -> FxHashMap<Pc, Vec<Pc>> {
        let (mut sources, mut ahead) = (FxHashMap::<Pc, Vec<Pc>>::default(), vec![wait]);
        while let Some(pc) = ahead.pop() {
            for next in self.following(pc).filter(|&next| !self.is_wgmma_fence_or_wait(next)) {
                let known = sources.entry(next).or_default();
                ahead.extend(known.is_empty().then_some(next));
                known.push(pc);
            }
        }
        sources
    }

    /// What can run straight after `pc`, as far as that is plain from the function's own code.
    fn following(&self, pc: Pc) -> impl Iterator<Item = Pc> {
        let instruction = &self.code[pc.index()];
        let (target, goes_on) = match instruction.action {
            Action::Branch { target, .. } => (Some(target), false),
            Action::BranchTable(_) | Action::Call(_) | Action::Return | Action::Exit => {
                (None, false)
            }
            _ => (None, true),
        };
        target.into_iter().chain((goes_on || instruction.guard.is_some()).then_some(pc.next()))
    }

    fn is_wgmma_fence_or_wait(&self, pc: Pc) -> bool {
        use Asynchronous::{Wait, WgmmaFence};
        matches!(self.asynchronous_at(pc), Some(WgmmaFence | Wait { queue: Queue::Wgmma, .. }))
    }

    /// Moving a sum, or reloading one that was spilled, makes none.
    fn makes_value(&self, pc: Pc) -> bool {
        match self.inner_action(pc) {
            Action::Wgmma(_) => false,
            Action::Load(load) => load.address.space.is_some_and(|space| space != Space::Local),
            _ => !self.only_moves(pc) || self.info(pc).reads.is_empty(),
        }
    }
}
