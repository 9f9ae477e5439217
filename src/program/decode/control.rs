//! Branches and calls (ISA 9.7.12).

use super::Decoder;
use super::operands::as_register;
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::program::body::Binding;
use crate::program::link::FunctionId;
use crate::program::{
    Action, BranchTable, Builtin, BuiltinCall, Call, Callee, Origin, Pc, Rows, names,
};
use crate::ptx::ast::{Number, Operand, OperandKind};
use crate::ptx::{Span, Type};

/// With how many arguments each takes.
const BUILTINS: [(&str, Builtin, usize); 4] = [
    ("vprintf", Builtin::Printf, 2),
    ("malloc", Builtin::Malloc, 1),
    ("free", Builtin::Free, 1),
    ("__assertfail", Builtin::AssertFail, 4),
];

impl<'a> Decoder<'a> {
    fn name(&mut self, index: usize) -> Result<Span> {
        match self.operand(index)? {
            Operand { kind: OperandKind::Name(name), .. } => Ok(*name),
            other => Err(self.error(other.span, "expected a name")),
        }
    }

    fn pc_of(&self, step: u32) -> Pc {
        Pc(self.context.start.0 + step)
    }

    pub(super) fn branch(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("uni");
        let name = self.name(0)?;
        match self.binding(name) {
            Binding::Label(step) => Ok(Action::Branch { target: self.pc_of(step), join: None }),
            _ => Err(self.misplaced(name, "a label")),
        }
    }

    pub(super) fn branch_table(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("idx");
        modifiers.flag("uni");
        let (index, name) = (self.word(0)?, self.name(1)?);
        let Binding::Table(table) = self.binding(name) else {
            return Err(self.misplaced(name, "a `.branchtargets` list"));
        };
        let steps = &self.context.body.tables[table as usize];
        let targets =
            steps.iter().map(|step| step.map(|step| self.pc_of(step))).collect::<Option<_>>();
        let targets = targets.ok_or_else(|| self.error(name, "this list has an unknown label"))?;
        Ok(Action::BranchTable(Box::new(BranchTable { index, targets, join: None })))
    }

    pub(super) fn nanosleep(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.ty()?;
        Ok(Action::Sleep { nanoseconds: self.word(0)? })
    }

    /// The operands of a parenthesised list, if one stands at `index`, which then moves past it.
    fn list(&self, index: &mut usize) -> &'a [Operand<'a>] {
        match self.step.syntax.operands.get(*index).map(|operand| &operand.kind) {
            Some(OperandKind::List(items)) => {
                *index += 1;
                items
            }
            _ => &[],
        }
    }

    pub(super) fn call(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("uni");
        // A prototype or a list of targets may follow, and says nothing that is needed.
        self.ignore_operands();
        let mut index = 0;
        let results = match self.list(&mut index) {
            [Operand { kind: OperandKind::Sink, .. }] => &[],
            results => results,
        };
        let name = self.name(index)?;
        let passed = self.list(&mut (index + 1));
        let direct = match self.binding(name) {
            Binding::Function(id) => Some(id),
            _ => None,
        };
        let declared = direct.map_or(&[][..], |id| &self.context.linked.function(id).1.parameters);
        let arguments = (passed.iter().enumerate())
            .map(|(at, argument)| self.passed(argument, declared.get(at).map(|p| p.ty)))
            .collect::<Result<Vec<_>>>()?;
        let results =
            results.iter().map(|result| self.passed(result, None)).collect::<Result<Vec<_>>>()?;
        arguments.iter().for_each(|&rows| self.note_read(rows));
        results.iter().for_each(|&rows| self.note_write(rows));
        if results.iter().any(|rows| rows.first.is_constant()) {
            return Err(Error::new("a result must go to a register or a `.param` variable"));
        }
        let callee = match direct {
            Some(id) => match self.context.bodies.get_index_of(&id).filter(|&index| index > 0) {
                Some(index) => Callee::Direct(index),
                None => return self.builtin(id, name, &arguments, &results),
            },
            None => {
                let operand = self.operand(index)?;
                Callee::Indirect(self.pointer(operand)?.base)
            }
        };
        let origin = |argument: &Operand| match argument.kind {
            OperandKind::Name(name) => self.context.origin_of(self.binding(name)),
            _ => Origin::Unknown,
        };
        let origins = passed.iter().map(origin).collect();
        Ok(Action::Call(Box::new(Call { callee, arguments, origins, results })))
    }

    fn passed(&mut self, operand: &Operand, declared: Option<Type>) -> Result<Rows> {
        if let OperandKind::Name(name) = operand.kind
            && let Binding::Virtual(index) = self.binding(name)
        {
            let held = &self.context.body.virtuals[index as usize];
            if held.in_frame {
                return Err(self.error(name, "the address of a call's parameter cannot be taken"));
            }
            if self.text(name).contains('.') {
                return self.register(name, held.declaration.ty);
            }
            return Ok(Rows { first: self.context.storage.slot(index), count: held.words });
        }
        let written = match operand.kind {
            OperandKind::Number(Number::Single(_)) => Type::F32,
            OperandKind::Number(Number::Double(_)) => Type::F64,
            _ => Type::B64,
        };
        self.read(operand, declared.unwrap_or(written))
    }

    fn builtin(
        &mut self,
        id: FunctionId,
        name: Span,
        arguments: &[Rows],
        results: &[Rows],
    ) -> Result<Action> {
        let called = self.context.linked.function_name(id);
        let Some(&(_, function, count)) = BUILTINS.iter().find(|(known, ..)| *known == called)
        else {
            let message = format!("no module defines the function `{}`", names::demangle(called));
            let help = if called.starts_with("cuda") || called.starts_with("__cuda") {
                "the device runtime, which launches kernels from kernels, is not supported"
            } else {
                "give the module that defines it as another input"
            };
            return Err(self.error(name, message).with_help(help));
        };
        if arguments.len() < count || self.count() > 3 {
            return Err(self.error(name, format!("`{called}` takes {count} arguments")));
        }
        let arguments = arguments.iter().copied().map(as_register).collect();
        let result = results.first().copied().map(as_register);
        Ok(Action::Builtin(Box::new(BuiltinCall { function, arguments, result })))
    }
}
