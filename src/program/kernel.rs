//! A decoded kernel, with every function that it can call.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::flow::Flow;
use super::link::Linked;
use super::place::SourceLocation;
use super::{
    Action, Constant, Instruction, Loop, Origin, Pc, Rows, SHARED_START, Signature, WarpValue,
};
use crate::alu::Unit;
use crate::error::Error;
use crate::lanes::Slot;
use crate::ptx::{Space, Span, Type};

pub struct Kernel {
    pub signature: Signature,
    /// One for each PTX instruction, and a return at the end of each function.
    pub code: Vec<Instruction>,
    /// The kernel's own comes first.
    pub functions: Vec<Function>,
    /// Constant `n` fills the rows from `Slot::constant(2 * n)`.
    pub constants: Vec<Constant>,
    pub warp_values: Vec<(WarpValue, Slot)>,
    pub variables: Vec<Variable>,
    /// How many rows each warp needs.
    pub rows: u32,
    /// Where the addresses come from that it may write global memory through.
    pub written: Vec<Origin>,
    /// Where dynamic shared memory starts.
    pub static_shared_end: u32,
    pub(super) shared_bytes: u32,
    pub(super) local_bytes: u32,
    pub(super) infos: Vec<Info>,
    pub(super) linked: Arc<Linked>,
    pub(super) entry: usize,
    pub(super) loops: Mutex<FxHashMap<Pc, Arc<Loop>>>,
}

/// What is known of an instruction that running it does not need.
#[derive(Clone, Debug)]
pub struct Info {
    pub span: Span,
    /// Every row of every register operand, but not the guard, constants or `_`.
    pub reads: SmallVec<[Slot; 6]>,
    pub writes: SmallVec<[Slot; 4]>,
    pub unit: Unit,
    pub dependence: Dependence,
    /// The element type of a memory access.
    pub data_type: Option<Type>,
    /// An index into [`Kernel::functions`].
    pub function: u32,
    pub(super) mnemonic: Span,
    pub(super) location: Option<u32>,
}

/// Which of its operands a computation's result depends on.
#[derive(Clone, Copy, Debug)]
pub enum Dependence {
    Everything,
    /// It only moves, packs or unpacks bits.
    Copy,
    /// `selp`, which takes the first option where the predicate holds.
    Choice {
        predicate: Slot,
        options: [Slot; 2],
    },
    /// `and` and `or`, where one operand with the decisive value makes the other irrelevant.
    Bitwise {
        operands: [Slot; 2],
        decisive: Option<u32>,
        step: Option<FieldStep>,
    },
    /// `bfi`, whose result counts as defined where the inserted value is.
    Insertion {
        inserted: Slot,
    },
}

/// What an operation would be for, if it were part of writing a bit-field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldStep {
    Clear,
    Fill,
}

pub struct Function {
    /// As the PTX spells it.
    pub name: String,
    pub module: usize,
    pub start: Pc,
    pub end: Pc,
    /// What a pointer to it holds.
    pub address: u64,
    /// All its registers.
    pub window: Rows,
    /// Whether it can be called while it is running, so that a call must save its window.
    pub is_reentrant: bool,
    pub parameters: Vec<Rows>,
    pub results: Vec<Rows>,
    /// The registers that a call sets to zero.
    pub cleared: Vec<Rows>,
    /// Those of them that count as undefined.
    pub unset: Vec<super::unset::Unset>,
    pub frame: Option<Frame>,
    pub labels: Vec<(Span, Pc)>,
    /// Filled only with [`super::DecodeOptions::keep_registers`].
    pub registers: Vec<NamedRegister>,
    pub flow: Flow,
    pub(super) locations: Vec<SourceLocation>,
}

/// A function's share of local memory.
#[derive(Clone, Debug)]
pub struct Frame {
    /// Holds the frame's address. The next row holds the caller's stack pointer.
    pub pointer: Slot,
    pub size: u32,
    pub align: u32,
    /// Parameters whose address is taken, and their offsets in the frame.
    pub parameters: Vec<(Rows, u32)>,
    pub results: Vec<(Rows, u32)>,
}

#[derive(Clone, Debug)]
pub struct NamedRegister {
    pub name: String,
    pub ty: Type,
    pub rows: Rows,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub u32);

/// A shared or local variable.
#[derive(Clone, Debug)]
pub struct Variable {
    /// As the PTX spells it.
    pub name: String,
    pub space: Space,
    pub ty: Type,
    /// A shared address, or an offset in the frame.
    pub offset: u32,
    /// `None` for dynamic shared memory.
    pub size: Option<u32>,
    /// The function whose frame holds it.
    pub function: Option<usize>,
}

impl Function {
    pub fn contains(&self, pc: Pc) -> bool {
        (self.start..self.end).contains(&pc)
    }

    /// A position as [`Self::flow`] counts it.
    pub fn step_of(&self, pc: Pc) -> u32 {
        pc.0 - self.start.0
    }
}

impl Kernel {
    #[inline]
    pub fn info(&self, pc: Pc) -> &Info {
        &self.infos[pc.index()]
    }

    #[inline]
    pub fn function_of(&self, pc: Pc) -> &Function {
        &self.functions[self.info(pc).function as usize]
    }

    /// The function of the program that a pointer names, whether or not this kernel can call it.
    pub fn function_name_at(&self, address: u64) -> Option<&str> {
        self.linked.function_at(address).map(|id| self.linked.function_name(id))
    }

    /// The opcode with its modifiers.
    pub fn mnemonic(&self, pc: Pc) -> &str {
        let mnemonic = self.module_of(pc).text(self.info(pc).mnemonic);
        if mnemonic.is_empty() { "ret" } else { mnemonic }
    }

    #[inline]
    pub fn variable(&self, id: VariableId) -> &Variable {
        &self.variables[id.0 as usize]
    }

    pub fn global(&self, id: super::GlobalId) -> &super::Global {
        &self.linked.globals[id.0 as usize]
    }

    /// Static shared memory, with the padding between variables.
    pub fn shared_bytes(&self) -> u32 {
        debug_assert!(self.shared_bytes + SHARED_START <= self.static_shared_end);
        self.shared_bytes
    }

    /// The deepest stack of frames, counting each recursive function once.
    pub fn local_bytes(&self) -> u32 {
        self.local_bytes
    }

    /// Why each instruction that cannot run cannot.
    pub fn unsupported(&self) -> impl Iterator<Item = &Error> {
        self.code.iter().filter_map(|instruction| match &instruction.action {
            Action::Unsupported(error) => Some(error),
            _ => None,
        })
    }

    pub fn is_finishing(&self, pc: Pc) -> bool {
        self.code[pc.index()].is_finishing
    }

    /// Whether a thread at `pc`, inside `calls`, has nothing left to do but exit.
    pub fn only_exits(&self, pc: Pc, mut calls: impl Iterator<Item = Pc>) -> bool {
        self.is_finishing(pc) && calls.all(|call| self.is_finishing(call.next()))
    }

    /// Whether `to` can run after `from` in one call of their function.
    pub fn reaches(&self, from: Pc, to: Pc) -> bool {
        self.ask_flow(from, to, Flow::reaches)
    }

    pub fn dominates(&self, earlier: Pc, later: Pc) -> bool {
        self.ask_flow(earlier, later, Flow::dominates)
    }

    pub fn post_dominates(&self, later: Pc, earlier: Pc) -> bool {
        self.ask_flow(later, earlier, Flow::post_dominates)
    }

    fn ask_flow(&self, one: Pc, other: Pc, question: fn(&Flow, u32, u32) -> bool) -> bool {
        let function = self.function_of(one);
        function.contains(other)
            && question(&function.flow, function.step_of(one), function.step_of(other))
    }

    /// The loop that the backward branch at `branch` closes.
    pub fn loop_of(&self, branch: Pc, target: Pc) -> Arc<Loop> {
        let mut loops = self.loops.lock().unwrap_or_else(PoisonError::into_inner);
        loops.entry(branch).or_insert_with(|| Arc::new(Loop::new(self, branch, target))).clone()
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Kernel").field(&self.signature.name).finish()
    }
}
