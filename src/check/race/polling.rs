//! What a thread does with a value that it reads. This looks at the code and not at the run, since
//! under some schedules a polling loop succeeds the first time.

use std::collections::VecDeque;

use rustc_hash::{FxHashMap, FxHashSet};

use super::site::AccessSite;
use crate::lanes::Slot;
use crate::machine::CallStack;
use crate::program::{Action, AtomicOperation, Function, Kernel, Pc};
use crate::ptx::Space;

/// How many instructions a value is followed through, before it is simply taken to be used.
const MOST_STEPS: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Dropped,
    Used,
    /// It decides whether the read runs again, or whether such a read runs at all.
    Polled,
}

/// Follows the result of the instruction at `pc`, and out through the calls that return it.
pub fn usage(kernel: &Kernel, pc: Pc, stack: &CallStack) -> Usage {
    let mut usage = Usage::Dropped;
    for source in [pc].into_iter().chain(stack.calls()) {
        let influence = Influence::of(kernel, source);
        if is_polled(&influence) {
            return Usage::Polled;
        }
        if influence.is_used {
            usage = Usage::Used;
        }
        if !influence.is_returned {
            break;
        }
    }
    usage
}

/// Also true of a read in a loop whose value cannot be followed to its end, as where one thread
/// polls and tells its block through shared memory.
pub fn may_be_polled(kernel: &Kernel, pc: Pc, stack: &CallStack) -> bool {
    let places = || [pc].into_iter().chain(stack.calls());
    usage(kernel, pc, stack) == Usage::Polled
        || places().any(|pc| kernel.reaches(pc.next(), pc))
            && places().any(|pc| Influence::of(kernel, pc).is_lost())
}

/// The most that may become of the result of any strong read, whoever calls its function.
pub fn fullest_usage(kernel: &Kernel) -> Usage {
    let mut fullest = Usage::Dropped;
    for pc in (0..kernel.code.len() as u32).map(Pc).filter(|&pc| is_strong_read(kernel, pc)) {
        let result = Influence::of(kernel, pc);
        if result.is_returned || is_polled(&result) {
            return Usage::Polled;
        }
        if result.is_used {
            fullest = Usage::Used;
        }
    }
    fullest
}

/// Compilers peel a loop's first test off, and libraries read once before they spin.
fn is_polled(result: &Influence) -> bool {
    let mut reads = result.controlled_code().filter(|&pc| is_strong_read(result.kernel, pc));
    result.controls(result.source)
        || reads.any(|read| Influence::of(result.kernel, read).controls(read))
}

/// Whether `read` only proposes what `update` then checks: the first guess of a compare-and-swap
/// loop, or a test that spares an `atomicMax` which would change nothing.
pub fn is_checked_by(kernel: &Kernel, read: &AccessSite, update: &AccessSite) -> bool {
    let Action::Atomic(atomic) = &kernel.code[update.pc.index()].action else { return false };
    if read.writes() {
        return false;
    }
    let influence = Influence::of(kernel, read.pc);
    let mut places = [update.pc]
        .into_iter()
        .chain(update.stack.calls())
        .filter(|&pc| influence.function.contains(pc));
    match atomic.operation {
        AtomicOperation::CompareAndSwap => places.any(|pc| influence.users.contains(&pc)),
        AtomicOperation::Min | AtomicOperation::Max => places.any(|pc| influence.controls(pc)),
        _ => false,
    }
}

fn is_strong_read(kernel: &Kernel, pc: Pc) -> bool {
    match &kernel.code[pc.index()].action {
        Action::Load(load) => !load.semantics.is_weak(),
        Action::Atomic(atomic) => atomic.result.is_some(),
        _ => false,
    }
}

/// All that one instruction's result affects within its function.
struct Influence<'a> {
    kernel: &'a Kernel,
    function: &'a Function,
    source: Pc,
    /// The affected registers at the start of each basic block.
    arriving: FxHashMap<usize, FxHashSet<Slot>>,
    /// The basic blocks that an affected branch decides whether to run.
    controlled: FxHashSet<usize>,
    /// The instructions that read an affected register.
    users: FxHashSet<Pc>,
    pending: VecDeque<usize>,
    is_used: bool,
    is_returned: bool,
}

impl<'a> Influence<'a> {
    fn of(kernel: &'a Kernel, source: Pc) -> Self {
        let function = kernel.function_of(source);
        let mut influence = Self {
            kernel,
            function,
            source,
            arriving: FxHashMap::default(),
            controlled: FxHashSet::default(),
            users: FxHashSet::default(),
            pending: VecDeque::from([function.flow.block_of(function.step_of(source))]),
            is_used: false,
            is_returned: false,
        };
        let mut steps = 0;
        while let Some(block) = influence.pending.pop_front() {
            influence.follow(block);
            steps += function.flow.steps_of(block).len();
            if steps > MOST_STEPS && !influence.pending.is_empty() {
                influence.is_used = true;
                break;
            }
        }
        influence
    }

    fn controls(&self, pc: Pc) -> bool {
        self.controlled.contains(&self.function.flow.block_of(self.function.step_of(pc)))
    }

    /// Whether it goes on where it is not followed: past [`MOST_STEPS`], or in the block's memory.
    fn is_lost(&self) -> bool {
        let stays_in_block = |pc: Pc| match &self.kernel.code[pc.index()].action {
            Action::Store(store) => match store.address.space {
                Some(space) => space != Space::Global,
                None => store.semantics.is_weak(),
            },
            Action::Atomic(atomic) => atomic.address.space == Some(Space::Shared),
            _ => false,
        };
        let mut affected = self.users.iter().copied().chain(self.controlled_code());
        !self.pending.is_empty() || affected.any(stays_in_block)
    }

    fn controlled_code(&self) -> impl Iterator<Item = Pc> {
        let steps = self.controlled.iter().flat_map(|&block| self.function.flow.steps_of(block));
        steps.map(|step| Pc(self.function.start.0 + step))
    }

    fn follow(&mut self, block: usize) {
        let flow = &self.function.flow;
        let mut affected = self.arriving.get(&block).cloned().unwrap_or_default();
        for step in flow.steps_of(block) {
            self.step(Pc(self.function.start.0 + step), &mut affected);
        }
        for next in flow.successors(block) {
            let arriving = self.arriving.entry(next).or_default();
            if !affected.is_subset(arriving) {
                arriving.extend(&affected);
                self.pending.push_back(next);
            }
        }
    }

    fn step(&mut self, pc: Pc, affected: &mut FxHashSet<Slot>) {
        let (instruction, info) = (&self.kernel.code[pc.index()], self.kernel.info(pc));
        let (mut reads, mut writes) = (info.reads.clone(), info.writes.clone());
        reads.extend(instruction.guard.map(|guard| guard.predicate));
        if let Action::Call(call) = &instruction.action {
            reads.extend(call.arguments.iter().flat_map(|rows| rows.slots()));
            writes.extend(call.results.iter().flat_map(|rows| rows.slots()));
        }
        let is_affected = reads.iter().any(|slot| affected.contains(slot));
        if is_affected || pc == self.source || self.controls(pc) {
            affected.extend(writes);
        } else if instruction.guard.is_none() {
            for slot in &writes {
                affected.remove(slot);
            }
        }
        self.users.extend(is_affected.then_some(pc));
        self.is_used |= is_affected && !matches!(instruction.action, Action::Compute(_));
        if matches!(instruction.action, Action::Return) {
            let mut results = self.function.results.iter().flat_map(|rows| rows.slots());
            self.is_returned |= results.any(|slot| affected.contains(&slot));
        }
        let is_branch = matches!(
            instruction.action,
            Action::Branch { .. } | Action::BranchTable(_) | Action::Return | Action::Exit
        );
        if is_affected && is_branch {
            self.add_controlled_by(self.function.step_of(pc));
        }
    }

    fn add_controlled_by(&mut self, branch: u32) {
        let flow = &self.function.flow;
        let mut seen = FxHashSet::default();
        let mut ahead = Vec::from_iter(flow.successors(flow.block_of(branch)));
        while let Some(block) = ahead.pop() {
            let always_runs = block != flow.block_of(branch)
                && flow.post_dominates(flow.steps_of(block).start, branch);
            if !always_runs && seen.insert(block) {
                ahead.extend(flow.successors(block));
                if self.controlled.insert(block) {
                    self.pending.push_back(block);
                }
            }
        }
    }
}
