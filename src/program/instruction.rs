//! Decoded instructions. Names, types, modifiers and targets are all settled.

use smallvec::SmallVec;

use super::{AccessKind, Counter, Fence, Order, Origin, Scope, Semantics};
use crate::alu::matrix::mma::Mma;
use crate::alu::matrix::wgmma::Wgmma;
use crate::alu::matrix::wmma::Storage;
use crate::error::Error;
use crate::lanes::ops::Register;
use crate::lanes::{Compute, Slot};
use crate::ptx::{Space, Type};

/// An instruction's position in its kernel's code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Pc(pub u32);

impl Pc {
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }

    #[inline]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }
}

pub struct Instruction {
    pub action: Action,
    pub guard: Option<Condition>,
    /// Whether lanes that diverged may have to wait for each other here.
    pub is_join: bool,
    /// Whether nothing that another thread could notice happens from here to the function's end.
    pub is_finishing: bool,
    /// For a branch: whether it jumps to its join, over only computations, loads and stores.
    pub skips_simple_body: bool,
    /// Whether it has no guard and is no join.
    pub is_plain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Condition {
    pub predicate: Slot,
    pub negated: bool,
}

/// The tag is a byte of its own, which is quicker to match on than a niche.
#[repr(u8)]
pub enum Action {
    Compute(Compute),
    /// A `ld.param` or `st.param` that is more than one plain copy.
    Pieces(Box<[Piece]>),
    /// Hints and prefetches.
    Nothing,
    ReadCounter(Box<ReadCounter>),
    Load(Box<Transfer>),
    Store(Box<Transfer>),
    Atomic(Box<Atomic>),
    Texture(Box<super::texture::TextureInstruction>),
    LoadMatrix(Box<MatrixTransfer>),
    StoreMatrix(Box<MatrixTransfer>),
    /// `movmatrix`.
    Transpose {
        to: Slot,
        from: Slot,
    },
    Mma(Box<Mma>),
    Wgmma(Box<Wgmma>),
    Asynchronous(Box<super::asynchronous::Asynchronous>),
    /// `isspacep` for the spaces that have no window.
    IsSpace {
        to: Slot,
        address: Register,
        space: Space,
    },
    Fence(Fence),
    /// `join` is where lanes that part here meet again, unless that is only after a return.
    Branch {
        target: Pc,
        join: Option<Pc>,
    },
    BranchTable(Box<BranchTable>),
    Call(Box<Call>),
    Builtin(Box<BuiltinCall>),
    Return,
    Exit,
    Trap,
    Alloca {
        to: Register,
        size: Slot,
        align: u32,
    },
    Sleep {
        nanoseconds: Slot,
    },
    Barrier(Box<Barrier>),
    Collective(Box<Collective>),
    ActiveMask {
        to: Slot,
    },
    /// An action that waits until the whole warp can run it together.
    Aligned(Box<Action>),
    /// An error, once a thread gets here.
    Unsupported(Error),
}

/// Moves one element between a register and the rows of a parameter.
pub struct Piece {
    pub op: Compute,
    pub from: Rows,
    pub to: Rows,
    /// Whether it fills only part of a word, and keeps the rest.
    pub merges: bool,
}

/// Puts a counter in the two rows at `rows`, from where `then` takes it.
pub struct ReadCounter {
    pub counter: Counter,
    pub rows: Slot,
    pub then: Compute,
}

#[derive(Clone, Copy, Debug)]
pub struct Address {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub base: Register,
    pub offset: i64,
    pub origin: Origin,
}

/// The registers of one operand of a memory instruction: a scalar, or a vector's elements.
#[derive(Clone, Debug)]
pub struct Elements {
    pub ty: Type,
    pub registers: SmallVec<[Register; 4]>,
}

impl Elements {
    /// The register, if this is one word in one row.
    #[inline(always)]
    pub fn as_word(&self) -> Option<Slot> {
        match self.registers[..] {
            [Register { slot, wide: false }] if self.ty.bytes() == 4 => Some(slot),
            _ => None,
        }
    }

    /// The size in memory.
    #[inline]
    pub fn bytes(&self) -> u32 {
        self.ty.bytes() * self.registers.len() as u32
    }
}

pub struct Transfer {
    pub address: Address,
    pub data: Elements,
    pub semantics: Semantics,
    pub skips_first_cache: bool,
}

pub struct MatrixTransfer {
    pub address: Address,
    pub data: Elements,
    pub arrangement: Arrangement,
}

pub enum Arrangement {
    /// `ldmatrix` and `stmatrix`: each register is a matrix, and each lane points to a row.
    Rows { transposed: bool },
    /// `wmma`: all lanes point to the start of one matrix.
    Fragment { storage: Box<Storage>, stride: Option<Slot> },
}

pub struct Atomic {
    pub address: Address,
    pub semantics: Semantics,
    pub operation: AtomicOperation,
    pub operand: Elements,
    /// What `cas` writes where memory equals `operand`.
    pub replacement: Option<Elements>,
    /// `None` for `red`.
    pub result: Option<Elements>,
    /// Whether no instruction reads the result.
    pub is_result_unused: bool,
}

impl Atomic {
    /// Whether no thread can tell when it happened, unless by another kind of access.
    pub fn can_be_deferred(&self) -> bool {
        self.is_result_unused
            && self.replacement.is_none()
            && self.semantics.order == Order::Relaxed
            && self.semantics.scope >= Scope::Gpu
            && self.operand.registers.len() == 1
            && self.operand.bytes() >= 4
    }

    pub fn kind(&self) -> AccessKind {
        if self.result.is_some() { AccessKind::Atomic } else { AccessKind::Reduction }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AtomicOperation {
    Add,
    Min,
    Max,
    And,
    Or,
    Xor,
    Increment,
    Decrement,
    Exchange,
    CompareAndSwap,
}

pub struct BranchTable {
    pub index: Slot,
    pub targets: Vec<Pc>,
    pub join: Option<Pc>,
}

/// Consecutive rows that hold one argument or result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub first: Slot,
    pub count: u32,
}

impl Rows {
    pub fn of(register: Register) -> Self {
        Self { first: register.slot, count: 1 + u32::from(register.wide) }
    }

    #[inline]
    pub fn slots(self) -> impl Iterator<Item = Slot> + Clone {
        (0..self.count).map(move |word| self.first.word(word))
    }
}

pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Rows>,
    /// Where each argument points, for the callee's bounds.
    pub origins: Vec<Origin>,
    pub results: Vec<Rows>,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// An index into [`super::Kernel::functions`].
    Direct(usize),
    Indirect(Register),
}

/// A function that the driver supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Builtin {
    Printf,
    Malloc,
    Free,
    AssertFail,
}

pub struct BuiltinCall {
    pub function: Builtin,
    /// At least as many as the function takes.
    pub arguments: Vec<Register>,
    pub result: Option<Register>,
}

pub struct Barrier {
    pub id: Slot,
    pub thread_count: Option<Slot>,
    /// False for `bar.arrive`.
    pub waits: bool,
    pub aligned: bool,
    pub reduction: Option<BarrierReduction>,
}

#[derive(Clone, Copy, Debug)]
pub struct BarrierReduction {
    pub tally: Tally,
    pub input: Condition,
    pub to: Slot,
}

/// What is made of many threads' predicates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tally {
    Count,
    All,
    Any,
    Uniform,
    Ballot,
}

/// An instruction in which the lanes of a warp exchange values.
pub struct Collective {
    pub operation: CollectiveOperation,
    /// `None` for the old forms, which take the lanes that happen to be active.
    pub members: Option<Slot>,
    /// A word each; a 64-bit `match` has two, and a shuffle has its value, lane and clamp.
    pub inputs: SmallVec<[Slot; 3]>,
    /// Whether the input is a predicate written `!p`.
    pub negated: bool,
    pub to: Option<Slot>,
    pub to_predicate: Option<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectiveOperation {
    WarpBarrier,
    Shuffle(ShuffleMode),
    Vote(Tally),
    MatchAny,
    MatchAll,
    Reduce(AtomicOperation, Type),
    /// `redux` on `.f32`.
    ReduceFloat {
        max: bool,
        absolute: bool,
        keeps_nan: bool,
    },
    Elect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ShuffleMode {
    Up,
    Down,
    Butterfly,
    Index,
}
