//! Which variable an address was computed from.
//!
//! Shared and local variables lie side by side, so an index that lands in a neighbour looks valid.
//! Following each address back to its variable at decode time catches that, and costs a run
//! nothing. The trail is lost in memory, and where a register may point to either of two variables.

use std::cell::Cell;

use super::body::{Binding, Body, Step};
use super::mnemonic::Opcode::*;
use super::{AddressWidth, GlobalId, Signature, VariableId};
use crate::ptx::Type;
use crate::ptx::ast::{Number, OperandKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    Unknown,
    Variable(VariableId),
    Global(GlobalId),
    /// The kernel parameter at this offset, which may turn out not to be a pointer.
    Parameter(u32),
    /// Wherever this argument of the enclosing function points.
    Argument(u32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Value {
    NotYetKnown,
    Integer,
    Pointer(Origin),
    /// A distance between pointers, which moves a pointer to another variable.
    Distance,
}

const NO_STEP: u32 = u32::MAX;
const OPAQUE: Value = Value::Pointer(Origin::Unknown);

impl Value {
    fn is_traced(self) -> bool {
        matches!(self, Self::Pointer(_)) && self != OPAQUE
    }

    #[inline(always)]
    fn either(self, other: Self) -> Self {
        match (self, other) {
            (Self::NotYetKnown, known) | (known, Self::NotYetKnown) => known,
            (Self::Distance, _) | (_, Self::Distance) => Self::Distance,
            _ if self == other => self,
            _ => OPAQUE,
        }
    }

    fn plus(self, other: Self) -> Self {
        let certainty = |value| match value {
            Self::Integer => 0,
            OPAQUE => 1,
            Self::Pointer(Origin::Parameter(_) | Origin::Argument(_)) => 2,
            Self::Pointer(_) => 3,
            Self::Distance => 4,
            Self::NotYetKnown => 5,
        };
        match certainty(self).cmp(&certainty(other)) {
            std::cmp::Ordering::Less => other,
            std::cmp::Ordering::Equal if (2..4).contains(&certainty(self)) => OPAQUE,
            _ => self,
        }
    }

    fn minus(self, other: Self) -> Self {
        match (self, other) {
            (Self::NotYetKnown, _) | (_, Self::NotYetKnown) => Self::NotYetKnown,
            (_, Self::Integer) => self,
            (Self::Integer | OPAQUE, OPAQUE) => OPAQUE,
            _ => Self::Distance,
        }
    }
}

pub struct Origins<'a> {
    body: &'a Body<'a>,
    signature: &'a Signature,
    width: AddressWidth,
    variable: &'a dyn Fn(Binding) -> Option<VariableId>,
    values: Vec<Value>,
    /// For each of them, the first step that has asked for it.
    first_uses: Vec<Cell<u32>>,
    /// The step in hand.
    at: u32,
    /// The first step that used a value which has changed since.
    first_stale: u32,
}

impl<'a> Origins<'a> {
    /// Ignores the order of instructions, which loses little: compilers rarely reuse a register.
    pub fn trace(
        body: &'a Body<'a>,
        signature: &'a Signature,
        width: AddressWidth,
        variable: &'a dyn Fn(Binding) -> Option<VariableId>,
    ) -> Self {
        let mut values = vec![Value::NotYetKnown; body.virtuals.len()];
        let parameters = body.syntax.results.len()..body.interface_len();
        for (position, index) in (0..).zip(parameters) {
            let is_scalar = body.virtuals[index].declaration.dimensions.is_empty();
            let origin = if is_scalar { Origin::Argument(position) } else { Origin::Unknown };
            values[index] = Value::Pointer(origin);
        }
        let first_uses = vec![Cell::new(NO_STEP); values.len()];
        let mut origins =
            Self { body, signature, width, variable, values, first_uses, at: 0, first_stale: 0 };
        while origins.first_stale != NO_STEP {
            origins.at = std::mem::replace(&mut origins.first_stale, NO_STEP);
            for step in &body.steps[origins.at as usize..] {
                origins.apply(step);
                origins.at += 1;
            }
        }
        origins
    }

    pub fn of(&self, binding: Binding) -> Origin {
        match self.value(binding) {
            Value::Pointer(origin) => origin,
            _ => Origin::Unknown,
        }
    }

    #[inline(always)]
    fn value(&self, binding: Binding) -> Value {
        match binding {
            Binding::Virtual(index) if !self.body.virtuals[index as usize].in_frame => {
                self.used(index)
            }
            Binding::Global(id) => Value::Pointer(Origin::Global(id)),
            Binding::Special(_) => Value::Integer,
            _ => Value::Pointer((self.variable)(binding).map_or(Origin::Unknown, Origin::Variable)),
        }
    }

    #[inline(always)]
    fn used(&self, index: u32) -> Value {
        self.first_uses[index as usize].update(|first| first.min(self.at));
        self.values[index as usize]
    }

    #[inline(always)]
    fn apply(&mut self, step: &Step) {
        if matches!(step.opcode, Bar | Brx | Setp) {
            return;
        }
        match step.scalar(0) {
            Some(scalar) => self.assign(scalar.index, self.result(step)),
            None => self.apply_to_each(step),
        }
    }

    /// To each virtual in the first operand, but for the register that holds an address.
    fn apply_to_each(&mut self, step: &Step) {
        let (body, mut result) = (self.body, None);
        for mention in body.mentions_in(step).iter().filter(|m| m.operand == Some(0)) {
            let Binding::Virtual(index) = mention.binding else { continue };
            let is_address = matches!(step.syntax.operands[0].kind, OperandKind::Address(_));
            if !is_address || body.virtuals[index as usize].is_parameter() {
                let result = *result.get_or_insert_with(|| self.result(step));
                self.assign(index, result);
            }
        }
    }

    #[inline(always)]
    fn assign(&mut self, index: u32, result: Value) {
        let (value, first_use) =
            (&mut self.values[index as usize], self.first_uses[index as usize].get());
        let old = std::mem::replace(value, value.either(result));
        if first_use <= self.at && old != *value {
            self.first_stale = self.first_stale.min(first_use);
        }
    }

    #[inline(always)]
    fn operand(&self, step: &Step, index: usize) -> Value {
        step.scalar(index).map_or_else(|| self.other_operand(step, index), |s| self.used(s.index))
    }

    fn other_operand(&self, step: &Step, index: usize) -> Value {
        self.body.binding_of(step, index).map_or(Value::Integer, |binding| self.value(binding))
    }

    #[inline(always)]
    fn result(&self, step: &Step) -> Value {
        if step.has_vector {
            return OPAQUE;
        }
        let operand = |index| self.operand(step, index);
        match step.opcode {
            Mov | Cvta | Cvt | St => operand(1),
            // Code that swaps two buffers with `xor` keeps the bits in which their addresses differ.
            Xor if operand(1).is_traced() && operand(2).is_traced() => Value::Distance,
            Add | Or | Xor => operand(1).plus(operand(2)),
            Sub => operand(1).minus(operand(2)),
            Neg | Not => Value::Integer.minus(operand(1)),
            Mad | Mad24 => operand(3),
            Selp => operand(1).either(operand(2)),
            Mul | Mul24 | Popc | Clz | Div | Rem => Value::Integer,
            Shl if literal(step, 2).is_none_or(|count| count < 16) => Value::Integer,
            // Clearing low bits aligns a pointer; keeping only low bits makes an index.
            And => match literal(step, 2) {
                Some(mask) if mask as u32 >= 0xffff_0000 => operand(1),
                Some(mask) if mask < 1 << 16 => Value::Integer,
                _ => OPAQUE,
            },
            Ld => self.loaded(step),
            _ => OPAQUE,
        }
    }

    fn loaded(&self, step: &Step) -> Value {
        let bits = step.mnemonic.modifiers.last_type().map_or(0, Type::bits);
        match self.body.binding_of(step, 1) {
            _ if bits < 32 => Value::Integer,
            Some(Binding::KernelParameter(index)) if bits == self.width.bits() => {
                let Some(OperandKind::Address(items)) =
                    step.syntax.operands.get(1).map(|o| &o.kind)
                else {
                    return OPAQUE;
                };
                let offset = self.signature.parameters[index as usize].offset;
                Value::Pointer(match items.first().map(|item| &item.kind) {
                    Some(OperandKind::Name(_)) => Origin::Parameter(offset),
                    Some(OperandKind::Offset(_, by)) => {
                        Origin::Parameter(offset.wrapping_add(*by as u32))
                    }
                    _ => Origin::Unknown,
                })
            }
            Some(Binding::KernelParameter(_)) => Value::Integer,
            Some(Binding::Virtual(index)) => {
                let loaded = &self.body.virtuals[index as usize];
                let is_scalar = loaded.is_parameter() && loaded.declaration.dimensions.is_empty();
                if is_scalar && !loaded.in_frame { self.used(index) } else { OPAQUE }
            }
            _ => OPAQUE,
        }
    }
}

fn literal(step: &Step, operand: usize) -> Option<u64> {
    match step.syntax.operands.get(operand)?.kind {
        OperandKind::Number(Number::Integer(value)) => Some(value),
        _ => None,
    }
}
