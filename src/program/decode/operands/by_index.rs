//! Operands by their position, as the families of instructions ask for them.

use smallvec::{Array, SmallVec};

use super::{Decoder, as_register};
use crate::alu::Operands;
use crate::error::Result;
use crate::lanes::Slot;
use crate::lanes::ops::Register;
use crate::program::slots::CARRY;
use crate::program::special::component_index;
use crate::ptx::Type;
use crate::ptx::ast::{Number, OperandKind};

impl Decoder<'_> {
    /// What nearly every operand is: a register of the size of `ty`. Then it counts as used.
    #[inline(always)]
    fn exact_register(&mut self, index: usize, ty: Type) -> Option<Register> {
        let scalar = self.step.scalar(index).filter(|_| self.stand_ins.is_empty())?;
        let wide = match (scalar.ty.bytes(), ty.bytes()) {
            (4, 4) | (2, 2) => false,
            (8, 8) => true,
            _ if (scalar.ty, ty) == (Type::Pred, Type::Pred) => false,
            _ => return None,
        };
        self.used |= 1 << index;
        Some(Register { slot: self.context.storage.slot(scalar.index), wide })
    }

    #[inline(never)]
    fn any_register(&mut self, index: usize, ty: Type, writes: bool) -> Result<Register> {
        if let Some(&register) = self.stand_ins.get(index) {
            return Ok(register);
        }
        let operand = self.operand(index)?;
        if writes { self.written(operand, ty) } else { self.read(operand, ty) }.map(as_register)
    }
}

#[inline(always)]
fn note(slots: &mut SmallVec<impl Array<Item = Slot>>, register: Register) {
    slots.push(register.slot);
    if register.wide {
        slots.push(register.slot.word(1));
    }
}

impl Operands for Decoder<'_> {
    fn count(&self) -> usize {
        self.step.syntax.operands.len()
    }

    fn target(&self) -> u32 {
        self.context.target
    }

    fn source(&mut self, index: usize, ty: Type) -> Result<Register> {
        let Some(register) = self.exact_register(index, ty) else {
            return self.any_register(index, ty, false);
        };
        note(&mut self.reads, register);
        Ok(register)
    }

    fn condition(&mut self, index: usize) -> Result<(Register, bool)> {
        let OperandKind::Not(name) = self.operand(index)?.kind else {
            return Ok((self.source(index, Type::Pred)?, false));
        };
        let rows = self.register(name, Type::Pred)?;
        self.note_read(rows);
        Ok((as_register(rows), true))
    }

    fn destination(&mut self, index: usize, ty: Type) -> Result<Register> {
        let Some(register) = self.exact_register(index, ty) else {
            return self.any_register(index, ty, true);
        };
        note(&mut self.writes, register);
        Ok(register)
    }

    fn destination_pair(&mut self, index: usize, ty: Type) -> Result<(Register, Option<Register>)> {
        let OperandKind::Pair(pair) = &self.operand(index)?.kind else {
            return Ok((self.destination(index, ty)?, None));
        };
        let first = as_register(self.written(&pair[0], ty)?);
        Ok((first, Some(as_register(self.written(&pair[1], Type::Pred)?))))
    }

    fn vector_length(&self, index: usize) -> Option<usize> {
        let operand = self.step.syntax.operands.get(index)?;
        match &operand.kind {
            OperandKind::Vector(items) => Some(items.len()),
            _ => self.vector_register(operand).map(Iterator::count),
        }
    }

    fn sources(&mut self, index: usize, ty: Type) -> Result<Vec<Register>> {
        let operand = self.operand(index)?;
        self.elements(operand, ty, false).map(SmallVec::into_vec)
    }

    fn destinations(&mut self, index: usize, ty: Type) -> Result<Vec<Register>> {
        let operand = self.operand(index)?;
        self.elements(operand, ty, true).map(SmallVec::into_vec)
    }

    fn literal(&mut self, index: usize) -> Option<u64> {
        let OperandKind::Number(Number::Integer(value)) =
            self.step.syntax.operands.get(index)?.kind
        else {
            return None;
        };
        self.operand(index).ok().map(|_| value)
    }

    fn selector(&mut self, index: usize) -> Option<String> {
        let (OperandKind::Name(name) | OperandKind::Minus(name)) =
            self.step.syntax.operands.get(index)?.kind
        else {
            return None;
        };
        let (_, selector) = self.text(name).split_once('.')?;
        component_index(selector).is_none().then(|| {
            self.decorations.push(name);
            selector.to_owned()
        })
    }

    fn minus(&mut self, index: usize) -> bool {
        let operand = self.step.syntax.operands.get(index);
        let negated = operand.filter(|operand| matches!(operand.kind, OperandKind::Minus(_)));
        self.decorations.extend(negated.map(|operand| operand.span));
        negated.is_some()
    }

    fn carry_in(&mut self) -> Register {
        self.reads.push(CARRY);
        Register { slot: CARRY, wide: false }
    }

    fn carry_out(&mut self) -> Register {
        self.writes.push(CARRY);
        Register { slot: CARRY, wide: false }
    }
}
