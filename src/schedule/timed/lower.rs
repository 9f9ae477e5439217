//! A small timing record for each instruction of a kernel, worked out before it runs.

use smallvec::SmallVec;

use super::cost::{self, Cost, Mnemonic};
use super::fold::Folding;
use super::operands;
use super::parameters::{Parameters, Routine, UnitParameters};
use super::profile::Stall;
use super::turns::{self, Bundle};
use crate::alu::Unit;
use crate::lanes::Slot;
use crate::program::{
    AccessKind, Action, Atomic, AtomicOperation, CollectiveOperation, Kernel, Pc, Scope, Semantics,
    Transfer,
};
use crate::ptx::Space;

/// The scoreboard's cell that is never written, and the one that is never read.
pub const ALWAYS_READY: u32 = 0;
const UNUSED: u32 = 1;
/// Holds the condition of a branch that became a guard, whose own row may be reused meanwhile.
const BRANCH_CONDITION: u32 = 2;
/// When a parameter that is loaded after the latest branch arrives.
pub const RELOADED_PARAMETER: u32 = 3;

pub struct Lowered {
    pub ops: Vec<Op>,
    /// The size of a warp's scoreboard.
    pub cells: usize,
    /// Whether instructions issue as they are written, as in a `-G` build.
    pub is_in_order: bool,
    pub is_bundled: bool,
}

pub struct Op {
    pub reads: [u32; 3],
    pub write: u32,
    pub guard: u32,
    pub guard_delay: u16,
    pub rare: Option<Box<RareCells>>,
    pub cost: Cost,
    pub role: Role,
    /// What those wait for who need its result, where it is timed as a computation.
    pub stall: Stall,
    pub ends_piece: bool,
    /// How many more steps a turn has whose first piece ends here.
    pub run_on: u8,
    pub bundle: Bundle,
    /// Whether lanes that part or meet here do so by predicates, which costs nothing.
    pub is_predicated: bool,
}

pub struct RareCells {
    pub reads: Vec<u32>,
    pub writes: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Compute,
    Memory(MemoryOp),
    /// A shuffle.
    Exchange,
    /// Takes a round for each of the distinct masks in this row.
    Match(Slot),
    /// Branches to a routine for the hard cases, which show in the exponent of its result.
    Routine {
        slow_path: Option<&'static Cost>,
        result: Slot,
        exponent: u32,
    },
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
    /// Whether an earlier shared access is to the bytes just below, so that one vector could do for both.
    pub may_join_vector: bool,
    pub skips_level_one: bool,
    /// Whether it moves a `wmma` fragment, which the machine does an element at a time.
    pub is_fragment: bool,
}

/// How an atomic is done.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// The lanes on one address are counted, and added at once.
    Count,
    /// The warp combines its operands, and one lane goes to memory.
    Pooled,
    Native,
    /// In shared memory, a loop of compare-and-swap.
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
            is_fragment: false,
            skips_level_one: !semantics.is_weak() && semantics.scope != Scope::Cta,
        }
    }
}

impl Lowered {
    pub fn new(kernel: &Kernel, parameters: &'static Parameters, takes_short_cuts: bool) -> Self {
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
            let (mut reads, writes) =
                (cells_of(&kernel.info(pc).reads), cells_of(&kernel.info(pc).writes));
            reads.extend(indexes_parameter(kernel, &folding, pc).then_some(RELOADED_PARAMETER));
            let own_guard = instruction.guard.map(|guard| cell_of[guard.predicate.index()]);
            let guard = own_guard.or(folding.is_predicated(pc).then_some(BRANCH_CONDITION));
            let unwritten = if role == Role::Predicate { BRANCH_CONDITION } else { UNUSED };
            let rare = RareCells {
                reads: reads.iter().skip(3).copied().collect(),
                writes: writes.iter().skip(1).copied().collect(),
            };
            let is_common = rare.reads.is_empty() && rare.writes.is_empty();
            Op {
                reads: std::array::from_fn(|at| reads.get(at).copied().unwrap_or(ALWAYS_READY)),
                write: writes.first().copied().unwrap_or(unwritten),
                guard: guard.unwrap_or(ALWAYS_READY),
                guard_delay: if cost.slots == 0 { 0 } else { parameters.control.guard },
                rare: (!is_common).then(|| Box::new(rare)),
                cost,
                role,
                stall: Stall::Arithmetic,
                ends_piece: turns::ends_piece(kernel, at, role),
                run_on: 0,
                bundle: Bundle::default(),
                is_predicated: folding.is_predicated(pc),
            }
        };
        let mut ops: Vec<Op> = (0..kernel.code.len()).map(lower).collect();
        let is_bundled = takes_short_cuts && folding.is_optimised();
        if takes_short_cuts {
            turns::lengthen(kernel, &mut ops);
        }
        if is_bundled {
            turns::absorb_shared_loads(&mut ops, parameters.memory.shared_latency as u16);
            turns::bundle(&mut ops);
        }
        Self { ops, cells, is_in_order: !folding.is_optimised(), is_bundled }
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
    let mut last = RELOADED_PARAMETER;
    let cell = |follows: Option<bool>| {
        last += u32::from(follows == Some(false));
        if follows.is_some() { last } else { ALWAYS_READY }
    };
    let cells = follows_previous.into_iter().map(cell).collect();
    (cells, last as usize + 1)
}

/// An `IMAD.WIDE` has no room for both a scale and a parameter, and `ptxas` would rather load the
/// parameter again than keep it in a register.
fn indexes_parameter(kernel: &Kernel, folding: &Folding, pc: Pc) -> bool {
    folding.has_fixed_operand(pc)
        && folding.main_part(pc) != pc
        && Mnemonic(kernel.mnemonic(folding.main_part(pc))).has("wide")
}

fn classify(
    kernel: &Kernel,
    pc: Pc,
    folding: &Folding,
    table: &'static Parameters,
) -> (Cost, Role) {
    let (units, control) = (&table.units, &table.control);
    let (instruction, name) = (&kernel.code[pc.index()], Mnemonic(kernel.mnemonic(pc)));
    let action = match &instruction.action {
        Action::Aligned(inner) => inner,
        action => action,
    };
    let transfer = |kind, transfer: &Transfer| {
        let op = MemoryOp::new(kind, transfer.address.space, transfer.semantics);
        let op = MemoryOp {
            passes_stores: kind == AccessKind::Read && name.has("nc") || folding.passes_stores(pc),
            may_join_vector: op.is_shared && folding.may_join_vector(pc),
            skips_level_one: op.skips_level_one || name.has_any(&["cg", "cv"]),
            ..op
        };
        let cost = match transfer.data.bytes() {
            // It pays when it turns out not to.
            _ if op.may_join_vector => Cost::FOLDED,
            ..16 => units.access,
            _ => units.wide_access,
        };
        (cost, Role::Memory(op))
    };
    match action {
        _ if folding.is_folded(pc) => (Cost::FOLDED, Role::Compute),
        Action::Load(load) => transfer(AccessKind::Read, load),
        Action::Store(store) => transfer(AccessKind::Write, store),
        Action::Atomic(atomic) => {
            let op = of_atomic(atomic, folding, pc);
            let is_pooled = op.update == Some(Update::Pooled);
            (if is_pooled { units.pooled_add } else { units.access }, Role::Memory(op))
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
            CollectiveOperation::MatchAny => {
                (units.first_match, collective.to.map_or(Role::Exchange, Role::Match))
            }
            _ => (units.warp_reduce, Role::Compute),
        },
        _ => classify_computation(kernel, pc, folding, table),
    }
}

fn classify_computation(
    kernel: &Kernel,
    pc: Pc,
    folding: &Folding,
    table: &'static Parameters,
) -> (Cost, Role) {
    let (main, units) = (folding.main_part(pc), &table.units);
    let (name, info) = (Mnemonic(kernel.mnemonic(main)), kernel.info(main));
    let cost = match (info.unit, info.writes.last()) {
        (Unit::SingleDivide | Unit::DoubleDivide, Some(&result)) => {
            let Routine { usual, slow_path } = cost::routine(info.unit, name, units);
            let exponent = if info.unit == Unit::DoubleDivide { 0x7ff0_0000 } else { 0x7f80_0000 };
            // Where ptxas fuses a product and this run may not, an exact zero is seldom the GPU's.
            let slow_path = Some(slow_path).filter(|_| !folding.follows_product(pc));
            return (*usual, Role::Routine { slow_path, result, exponent });
        }
        (Unit::IntegerDivide, _) => {
            cost::of_integer_division(name, operands::divisor(kernel, pc), units)
        }
        (unit, _) => cost::of_computation(unit, name, units),
    };
    let cost = match cost {
        Cost::FOLDED if !folding.is_optimised() => units.add,
        _ if folding.hides_in_barrier(pc) => Cost { latency: 0, span: 0, ..cost },
        _ if folding.stays_in_pipe(pc) => cost,
        _ => Cost { latency: cost.latency + table.control.change_of_pipe, ..cost },
    };
    classify_by_name(name, cost, units)
}

fn classify_by_name(name: Mnemonic, computation: Cost, units: &UnitParameters) -> (Cost, Role) {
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
        "wmma" if name.has("load") => memory(MemoryOp { is_fragment: true, ..read(Space::Shared) }),
        "wmma" if name.has("store") => {
            memory(MemoryOp { is_fragment: true, ..write(Space::Shared) })
        }
        "mbarrier" if name.has_any(&["test_wait", "try_wait"]) => {
            (Cost { latency: units.vote.latency, ..units.access }, Role::Serial)
        }
        "mbarrier" => (units.access, Role::Serial),
        _ => (computation, Role::Compute),
    }
}

fn of_atomic(atomic: &Atomic, folding: &Folding, pc: Pc) -> MemoryOp {
    let is_add = atomic.operation == AtomicOperation::Add;
    let is_swap =
        matches!(atomic.operation, AtomicOperation::Exchange | AtomicOperation::CompareAndSwap);
    let (ty, is_unread) = (atomic.operand.ty, folding.is_unread(pc));
    let is_count = is_add && is_unread && atomic.operand.registers[0].slot.is_constant();
    let update = if is_swap {
        Update::Native
    } else if ty.is_float() || ty.bytes() > 4 {
        Update::Loop
    } else if is_count && atomic.address.space == Some(Space::Shared) {
        Update::Count
    } else if folding.has_fixed_operand(pc) && (is_add || is_unread) {
        Update::Pooled
    } else {
        Update::Native
    };
    let op = MemoryOp::new(atomic.kind(), atomic.address.space, atomic.semantics);
    MemoryOp { update: Some(update), ..op }
}
