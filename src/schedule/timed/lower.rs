//! A small timing record for each instruction of a kernel, worked out before it runs.

use smallvec::SmallVec;

use super::cost::{self, Cost, Mnemonic};
use super::fold::Folding;
use super::parameters::{Parameters, UnitParameters};
use crate::alu::Unit;
use crate::lanes::Slot;
use crate::program::{
    AccessKind, Action, Atomic, AtomicOperation, Builtin, CollectiveOperation, Kernel, Pc, Scope,
    Semantics,
};
use crate::ptx::Space;

/// The scoreboard's cell that is never written, and the one that is never read.
const ALWAYS_READY: u32 = 0;
const UNUSED: u32 = 1;
/// Holds the condition of a branch that became a guard, whose own row may be reused meanwhile.
const BRANCH_CONDITION: u32 = 2;
/// Bounds how much of a scheduler one warp books before the others get to.
const MAX_TURN_STEPS: usize = 48;

pub struct Lowered {
    pub ops: Vec<Op>,
    /// The size of a warp's scoreboard.
    pub cells: usize,
    pub prints: bool,
    /// Whether instructions issue as they are written, as in a `-G` build.
    pub is_in_order: bool,
}

pub struct Op {
    pub reads: [u32; 3],
    pub write: u32,
    pub rare: Option<Box<RareCells>>,
    pub cost: Cost,
    pub role: Role,
    pub ends_turn: bool,
    /// Whether lanes that part or meet here do so by predicates, which costs nothing.
    pub is_predicated: bool,
}

pub struct RareCells {
    pub guard: u32,
    pub guard_delay: u16,
    pub reads: Vec<u32>,
    pub writes: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Compute,
    Memory(MemoryOp),
    /// A shuffle.
    Exchange,
    Branch {
        rejoins: bool,
    },
    /// The branch of a loop that is unrolled, so that most rounds do without it.
    Unrolled,
    /// A branch that became a guard on the instructions that it skips, which still issue.
    Predicate,
    /// Nothing else of its warp overlaps it.
    Serial,
    Barrier {
        waits: bool,
    },
    Fence,
    /// Work that goes on until an [`Self::Await`].
    Background,
    Await,
    /// The machine says for how long, since it knows which copies the wait covers.
    AwaitCopies,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct MemoryOp {
    pub kind: AccessKind,
    pub update: Option<Update>,
    pub is_shared: bool,
    /// Whether it stays behind every earlier access to its space.
    pub is_ordered: bool,
    /// Whether it is a load that is known to read nothing that the stores before it write.
    pub passes_stores: bool,
    /// Whether an earlier access is to the bytes just below, so that one vector could do for both.
    pub may_join_vector: bool,
    pub skips_level_one: bool,
}

/// How shared memory does an atomic.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// The lanes on one address are counted, and added at once.
    Count,
    Native,
    /// A loop of compare-and-swap.
    Loop,
}

impl MemoryOp {
    #[inline]
    pub fn is_global_load(self) -> bool {
        self.kind == AccessKind::Read && !self.is_shared
    }

    fn new(kind: AccessKind, space: Option<Space>, semantics: Semantics) -> Self {
        Self {
            kind,
            update: None,
            is_shared: space == Some(Space::Shared),
            is_ordered: !semantics.is_weak(),
            passes_stores: false,
            may_join_vector: false,
            skips_level_one: !semantics.is_weak() && semantics.scope != Scope::Cta,
        }
    }
}

impl Lowered {
    pub fn new(kernel: &Kernel, parameters: &Parameters) -> Self {
        let (cell_of, cells) = assign_cells(kernel);
        let cells_of = |slots: &[Slot]| {
            let mut cells: SmallVec<[u32; 8]> = slots.iter().map(|s| cell_of[s.index()]).collect();
            cells.sort_unstable();
            cells.dedup();
            cells.retain(|cell| *cell != ALWAYS_READY);
            cells
        };
        let folding = Folding::new(kernel);
        let lower = |at: usize| {
            let (pc, instruction) = (Pc(at as u32), &kernel.code[at]);
            let (cost, role) = classify(kernel, pc, &folding, parameters);
            let (reads, writes) =
                (cells_of(&kernel.info(pc).reads), cells_of(&kernel.info(pc).writes));
            let own_guard = instruction.guard.map(|guard| cell_of[guard.predicate.index()]);
            let guard = own_guard.or(folding.is_predicated(pc).then_some(BRANCH_CONDITION));
            let unwritten = if role == Role::Predicate { BRANCH_CONDITION } else { UNUSED };
            let rare = RareCells {
                guard: guard.unwrap_or(ALWAYS_READY),
                guard_delay: if cost.slots == 0 { 0 } else { parameters.control.guard },
                reads: reads.iter().skip(3).copied().collect(),
                writes: writes.iter().skip(1).copied().collect(),
            };
            let is_common = guard.is_none() && rare.reads.is_empty() && rare.writes.is_empty();
            Op {
                reads: std::array::from_fn(|at| reads.get(at).copied().unwrap_or(ALWAYS_READY)),
                write: writes.first().copied().unwrap_or(unwritten),
                rare: (!is_common).then(|| Box::new(rare)),
                cost,
                role,
                ends_turn: role != Role::Compute
                    || !is_pure(&instruction.action)
                    || kernel.code.get(at + 1).is_none_or(|next| next.is_join)
                    || (at + 1).is_multiple_of(MAX_TURN_STEPS),
                is_predicated: folding.is_predicated(pc),
            }
        };
        let prints = kernel.code.iter().any(
            |instruction| matches!(&instruction.action, Action::Builtin(call) if call.function == Builtin::Printf),
        );
        Self {
            ops: (0..kernel.code.len()).map(lower).collect(),
            cells,
            prints,
            is_in_order: !folding.is_optimised(),
        }
    }
}

/// Whether it works on registers alone, and always goes on to the next instruction.
pub fn is_pure(action: &Action) -> bool {
    matches!(action, Action::Compute(_) | Action::Pieces(_) | Action::Nothing)
}

/// Gives each row its cell, and counts the cells. The halves of a wide register share one.
fn assign_cells(kernel: &Kernel) -> (Vec<u32>, usize) {
    let mut follows_previous: Vec<Option<bool>> = vec![None; kernel.rows as usize];
    for at in 0..kernel.code.len() {
        let writes = &kernel.info(Pc(at as u32)).writes;
        let previous = std::iter::once(None).chain(writes.iter().map(|slot| Some(slot.word(1))));
        for (&slot, after_previous) in writes.iter().zip(previous) {
            *follows_previous[slot.index()].get_or_insert(true) &= after_previous == Some(slot);
        }
    }
    let mut last = BRANCH_CONDITION;
    let cell = |follows: Option<bool>| {
        last += u32::from(follows == Some(false));
        if follows.is_some() { last } else { ALWAYS_READY }
    };
    let cells = follows_previous.into_iter().map(cell).collect();
    (cells, last as usize + 1)
}

fn classify(kernel: &Kernel, pc: Pc, folding: &Folding, table: &Parameters) -> (Cost, Role) {
    let (units, control) = (&table.units, &table.control);
    let (instruction, name) = (&kernel.code[pc.index()], Mnemonic(kernel.mnemonic(pc)));
    let action = match &instruction.action {
        Action::Aligned(inner) => inner,
        action => action,
    };
    let transfer = |kind, space, semantics| {
        let op = MemoryOp::new(kind, space, semantics);
        let op = MemoryOp {
            passes_stores: kind == AccessKind::Read && name.has("nc") || folding.passes_stores(pc),
            may_join_vector: folding.may_join_vector(pc),
            skips_level_one: op.skips_level_one || name.has_any(&["cg", "cv"]),
            ..op
        };
        (units.access, Role::Memory(op))
    };
    match action {
        _ if folding.is_folded(pc) => (Cost::FOLDED, Role::Compute),
        Action::Load(load) => transfer(AccessKind::Read, load.address.space, load.semantics),
        Action::Store(store) => transfer(AccessKind::Write, store.address.space, store.semantics),
        Action::Atomic(atomic) => {
            let cost = if is_pooled(atomic, kernel, folding, pc) {
                units.pooled_add
            } else {
                units.access
            };
            (cost, Role::Memory(of_atomic(atomic, folding, pc)))
        }
        Action::Branch { .. } if folding.is_predicated(pc) => (Cost::FOLDED, Role::Predicate),
        Action::Branch { .. } if folding.is_unrolled(pc) => (Cost::FOLDED, Role::Unrolled),
        Action::Branch { target, .. } if *target > pc && instruction.guard.is_some() => {
            (Cost::plain(0).expanded(1, 4), Role::Branch { rejoins: true })
        }
        Action::Branch { .. } | Action::BranchTable(_) | Action::Call(_) | Action::Return => {
            (Cost::plain(0).expanded(1, 2), Role::Branch { rejoins: false })
        }
        Action::Exit | Action::Trap | Action::Sleep { .. } => (Cost::plain(1), Role::Serial),
        Action::ReadCounter(_) => (Cost::plain(control.counter), Role::Serial),
        Action::Builtin(_) => (Cost::plain(control.driver_call), Role::Serial),
        Action::Barrier(barrier) => {
            (Cost::plain(control.barrier_vote), Role::Barrier { waits: barrier.waits })
        }
        Action::Fence(_) if name.has_any(&["gl", "gpu", "sys"]) => {
            (Cost::plain(control.device_fence), Role::Fence)
        }
        Action::Fence(_) => (Cost::plain(control.block_fence), Role::Serial),
        Action::Collective(collective) => match collective.operation {
            CollectiveOperation::WarpBarrier => (Cost::plain(1), Role::Serial),
            CollectiveOperation::Shuffle(_) => (units.shuffle, Role::Exchange),
            CollectiveOperation::Vote(_) | CollectiveOperation::Elect => {
                (units.vote, Role::Compute)
            }
            _ => (units.warp_reduce, Role::Compute),
        },
        _ => {
            let (main, is_optimised) = (folding.main_part(pc), folding.is_optimised());
            let (name, unit) = (Mnemonic(kernel.mnemonic(main)), kernel.info(main).unit);
            let cost = match cost::of_computation(unit, name, folding.knowledge(pc), units) {
                Cost::FOLDED if !is_optimised => units.add,
                cost if folding.hides_in_barrier(pc) => Cost { latency: 0, ..cost },
                cost if folding.stays_in_pipe(pc) => cost,
                cost => Cost { latency: cost.latency + control.change_of_pipe, ..cost },
            };
            classify_by_name(name, unit, cost, units)
        }
    }
}

fn classify_by_name(
    name: Mnemonic,
    unit: Unit,
    computation: Cost,
    units: &UnitParameters,
) -> (Cost, Role) {
    let read = |space| MemoryOp::new(AccessKind::Read, Some(space), Semantics::WEAK);
    let write = |space| MemoryOp::new(AccessKind::Write, Some(space), Semantics::WEAK);
    let memory = |op| (units.access, Role::Memory(op));
    match name.opcode() {
        "cp" if name.has_any(&["wait_group", "wait_all"]) => (Cost::plain(0), Role::AwaitCopies),
        "wgmma" if name.has("wait_group") => (Cost::plain(0), Role::Await),
        "wgmma" if name.has("mma_async") => (computation, Role::Background),
        "tex" | "tld4" | "suld" => (units.texture, Role::Memory(read(Space::Global))),
        "sust" | "sured" => (units.texture, Role::Memory(write(Space::Global))),
        "cp" | "barrier" => (Cost { latency: 1, ..units.access }, Role::Serial),
        "ldmatrix" => memory(read(Space::Shared)),
        "stmatrix" => memory(write(Space::Shared)),
        "wmma" if name.has("load") => memory(read(Space::Shared)),
        "wmma" if name.has("store") => memory(write(Space::Shared)),
        "mbarrier" => (Cost { latency: units.shuffle.latency, ..units.access }, Role::Serial),
        // These call a routine for the hard cases, and nothing is moved across a call.
        _ if matches!(unit, Unit::SingleDivide | Unit::DoubleDivide) => (computation, Role::Serial),
        _ => (computation, Role::Compute),
    }
}

/// `ptxas` has one lane add for its whole warp at a counter, and shuffles the result to the others.
fn is_pooled(atomic: &Atomic, kernel: &Kernel, folding: &Folding, pc: Pc) -> bool {
    let base = atomic.address.base.slot;
    let earlier = (0..pc.0).map(|at| kernel.info(Pc(at)));
    let writer = earlier.rev().find(|info| info.writes.contains(&base));
    atomic.operation == AtomicOperation::Add
        && !atomic.operand.ty.is_float()
        && !folding.is_unread(pc)
        && writer.map_or(base.is_constant(), |info| info.reads.is_empty())
}

fn of_atomic(atomic: &Atomic, folding: &Folding, pc: Pc) -> MemoryOp {
    let is_add = atomic.operation == AtomicOperation::Add;
    let is_swap =
        matches!(atomic.operation, AtomicOperation::Exchange | AtomicOperation::CompareAndSwap);
    let update = if !is_swap && (atomic.operand.ty.is_float() || atomic.operand.bytes() > 4) {
        Update::Loop
    } else if is_add && atomic.operand.registers[0].slot.is_constant() && folding.is_unread(pc) {
        Update::Count
    } else {
        Update::Native
    };
    let op = MemoryOp::new(atomic.kind(), atomic.address.space, atomic.semantics);
    MemoryOp { update: Some(update), ..op }
}
