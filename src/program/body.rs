//! A function's instructions, and what each name in them means.

use std::ops::Range;
use std::rc::Rc;

use super::GlobalId;
use super::link::FunctionId;
use super::mnemonic::{Mnemonic, Opcode};
use super::place::Locations;
use super::special::Special;
use crate::ptx::ast::{self, Module, Operand, OperandKind, Storage};
use crate::ptx::{Span, Type};

pub struct Body<'a> {
    pub id: FunctionId,
    pub module_index: usize,
    pub module: &'a Module,
    pub syntax: &'a ast::Function,
    pub steps: Vec<Step<'a>>,
    pub mentions: Vec<Mention>,
    /// Results first, then parameters, unless this is a kernel.
    pub virtuals: Vec<Virtual<'a>>,
    pub locals: Vec<&'a ast::Variable>,
    /// Each with its module.
    pub shared: Vec<(usize, &'a ast::Variable)>,
    /// The steps that each `.branchtargets` lists.
    pub tables: Vec<Vec<Option<u32>>>,
    pub labels: Vec<(Span, u32)>,
    pub locations: Locations,
}

pub struct Step<'a> {
    pub syntax: &'a ast::Instruction<'a>,
    pub mnemonic: Rc<Mnemonic>,
    pub opcode: Opcode,
    /// A short cut past its mentions, for most of the first operands that are such registers.
    pub scalars: [Option<Scalar>; 4],
    /// Whether an operand is written `{a, b}`.
    pub has_vector: bool,
    pub location: Option<u32>,
    /// Its part of [`Body::mentions`], in the order of the text.
    pub mentions: Range<u32>,
}

/// The whole of a register that is no vector.
#[derive(Clone, Copy)]
pub struct Scalar {
    /// In [`Body::virtuals`].
    pub index: u32,
    pub ty: Type,
}

impl Step<'_> {
    #[inline(always)]
    pub fn scalar(&self, operand: usize) -> Option<Scalar> {
        *self.scalars.get(operand)?
    }
}

/// One name in one instruction.
#[derive(Clone, Copy, Debug)]
pub struct Mention {
    pub start: u32,
    pub binding: Binding,
    /// The operand that holds it; `None` in the guard.
    pub operand: Option<u16>,
    /// Whether the instruction always writes all of it.
    pub defines: bool,
    /// Whether it goes on after a dot, as `%r1.b0` does.
    pub has_selector: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Binding {
    Virtual(u32),
    Special(Special),
    Local(u32),
    Shared(u32),
    Global(GlobalId),
    KernelParameter(u32),
    Function(FunctionId),
    /// The step that follows it.
    Label(u32),
    Table(u32),
    Prototype,
    /// Declared `.extern`, and defined nowhere.
    Unlinked,
    Undeclared,
}

/// A register, or a `.param` variable of a call, which lives in registers too.
pub struct Virtual<'a> {
    pub declaration: &'a ast::Variable,
    /// Its number in a range such as `%r<8>`.
    pub number: u32,
    pub words: u32,
    /// Rows after its own, for the factors of a fused product.
    pub spare_words: u32,
    /// A parameter whose address is taken is kept in the function's frame.
    pub in_frame: bool,
}

impl<'a> Virtual<'a> {
    pub fn new(declaration: &'a ast::Variable, number: u32, words: u32) -> Self {
        Self { declaration, number, words, spare_words: 0, in_frame: false }
    }

    pub fn row_count(&self) -> u32 {
        self.words + self.spare_words
    }

    #[inline]
    pub fn is_parameter(&self) -> bool {
        self.declaration.storage != Storage::Register
    }
}

impl Body<'_> {
    #[inline]
    pub fn mentions_in(&self, step: &Step) -> &[Mention] {
        &self.mentions[step.mentions.start as usize..step.mentions.end as usize]
    }

    /// What the first name in an operand means.
    #[inline]
    pub fn binding_of(&self, step: &Step, operand: usize) -> Option<Binding> {
        let is_in_operand = |mention: &&Mention| mention.operand == Some(operand as u16);
        self.mentions_in(step).iter().find(is_in_operand).map(|mention| mention.binding)
    }

    /// What a `call` names or goes through.
    #[inline]
    pub fn callee(&self, step: &Step) -> Option<Binding> {
        let is_list = |operand: &Operand| matches!(operand.kind, OperandKind::List(_));
        let position = || step.syntax.operands.iter().position(|operand| !is_list(operand));
        self.binding_of(step, (step.opcode == Opcode::Call).then(position)??)
    }

    /// How many of `virtuals` are results and parameters.
    pub fn interface_len(&self) -> usize {
        if self.syntax.is_entry {
            0
        } else {
            self.syntax.results.len() + self.syntax.parameters.len()
        }
    }
}
