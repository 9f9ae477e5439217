//! Where the statements of a body go.

use crate::ptx::ast::{Operand, OperandKind, Statement, Storage, Variable};
use crate::ptx::{Space, Span};

#[derive(Default)]
pub struct Statements<'a> {
    pub kept: Vec<Statement<'a>>,
    /// Those of the instruction that is being read.
    pub operands: Vec<Operand<'a>>,
    pub has_branch_targets: bool,
    pub has_globals: bool,
    /// Otherwise it keeps only the declarations that linking may need.
    pub keeps_all: bool,
}

impl<'a> Statements<'a> {
    pub fn all(capacity: usize) -> Self {
        let (kept, operands) = (Vec::with_capacity(capacity), Vec::with_capacity(8));
        Self { kept, operands, keeps_all: true, ..Self::default() }
    }

    pub fn only_checked() -> Self {
        Self::default()
    }

    #[inline(always)]
    pub fn add(&mut self, make: impl FnOnce() -> Statement<'a>) {
        if self.keeps_all {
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
        self.has_globals |= variable.is_global();
        let is_parameter = variable.storage == Storage::Memory(Space::Param);
        if self.keeps_all || variable.is_global() || is_parameter {
            self.kept.push(Statement::Declaration(Box::new(variable)));
        }
    }
}
