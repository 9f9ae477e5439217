//! What decides whether a loop ends, which tells a spin from slow progress.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Function, Kernel, Pc};
use crate::lanes::Slot;

/// The loop that one backward branch closes.
#[derive(Debug)]
pub struct Loop {
    function: usize,
    blocks: FxHashSet<usize>,
    /// The registers at the loop's head that can affect a branch, an address or a stored value
    /// inside it. A count of attempts that is only read afterwards is not one of them.
    pub state: Vec<Slot>,
}

impl Loop {
    pub(super) fn new(kernel: &Kernel, branch: Pc, target: Pc) -> Self {
        let index = kernel.info(branch).function as usize;
        let function = &kernel.functions[index];
        let flow = &function.flow;
        let head = flow.block_of(function.step_of(target));
        let after_head: FxHashSet<usize> = flow.reachable_from(head).collect();
        let mut blocks = FxHashSet::from_iter([head]);
        let mut pending = vec![flow.block_of(function.step_of(branch))];
        while let Some(block) = pending.pop() {
            if after_head.contains(&block) && blocks.insert(block) {
                pending.extend(flow.predecessors(block));
            }
        }
        let mut state =
            Vec::from_iter(needed(kernel, function, &blocks).remove(&head).unwrap_or_default());
        state.sort_unstable();
        Self { function: index, blocks, state }
    }

    pub fn contains(&self, kernel: &Kernel, pc: Pc) -> bool {
        let function = &kernel.functions[self.function];
        function.contains(pc) && self.blocks.contains(&function.flow.block_of(function.step_of(pc)))
    }
}

/// Backward liveness in which a computation's operands count only if its result does.
fn needed(
    kernel: &Kernel,
    function: &Function,
    blocks: &FxHashSet<usize>,
) -> FxHashMap<usize, FxHashSet<Slot>> {
    let mut at_start: FxHashMap<usize, FxHashSet<Slot>> = FxHashMap::default();
    let mut pending: std::collections::BTreeSet<usize> = blocks.iter().copied().collect();
    while let Some(block) = pending.pop_last() {
        let later = function.flow.successors(block).filter_map(|next| at_start.get(&next));
        let mut live: FxHashSet<Slot> = later.flatten().copied().collect();
        for step in function.flow.steps_of(block).rev() {
            let pc = Pc(function.start.0 + step);
            let (instruction, info) = (&kernel.code[pc.index()], kernel.info(pc));
            let is_pure = matches!(
                instruction.action,
                Action::Compute(_)
                    | Action::Pieces(_)
                    | Action::ReadCounter(_)
                    | Action::Sleep { .. }
            );
            if is_pure && !info.writes.iter().any(|slot| live.contains(slot)) {
                continue;
            }
            if instruction.guard.is_none() {
                for slot in &info.writes {
                    live.remove(slot);
                }
            }
            live.extend(info.reads.iter().copied().chain(instruction.guard.map(|g| g.predicate)));
            if let Action::ReadCounter(read) = &instruction.action {
                // It fills these itself.
                live.retain(|&slot| slot != read.rows && slot != read.rows.word(1));
            }
        }
        let known = at_start.entry(block).or_default();
        if live.len() > known.len() {
            *known = live;
            pending.extend(function.flow.predecessors(block).filter(|b| blocks.contains(b)));
        }
    }
    at_start
}
