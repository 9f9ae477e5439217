//! Where the statements of a body go.

use crate::ptx::ast::{Operand, OperandKind, Statement, Storage, Variable};
use crate::ptx::{Space, Span};

#[derive(Default)]
pub struct Statements<'a> {
    pub kept: Vec<Statement<'a>>,
    /// Those of the instruction that is being read.
    pub operands: Vec<Operand<'a>>,
    pub count: usize,
    pub has_branch_targets: bool,
    /// Otherwise they are only counted, but for the declarations that may concern the module.
    keeps_all: bool,
}

impl<'a> Statements<'a> {
    pub fn all(count: usize) -> Self {
        let (kept, operands) = (Vec::with_capacity(count), Vec::with_capacity(8));
        Self { kept, operands, keeps_all: true, ..Self::default() }
    }

    pub fn only_counted() -> Self {
        Self::default()
    }

    /// Returns whether the statement is wanted in `kept` too.
    #[inline(always)]
    pub fn counts_one(&mut self) -> bool {
        self.count += 1;
        self.keeps_all
    }

    #[inline(always)]
    pub fn add(&mut self, make: impl FnOnce() -> Statement<'a>) {
        if self.counts_one() {
            self.kept.push(make());
        }
    }

    #[inline(always)]
    pub fn add_operand(&mut self, span: Span, kind: impl FnOnce() -> OperandKind<'a>) {
        if self.keeps_all {
            self.operands.push(Operand { span, kind: kind() });
        }
    }

    #[inline(always)]
    pub fn declare(&mut self, variable: Variable) {
        let is_private = matches!(
            variable.storage,
            Storage::Register | Storage::Memory(Space::Local | Space::Shared)
        );
        if self.counts_one() || !is_private {
            self.kept.push(Statement::Declaration(Box::new(variable)));
        }
    }
}
