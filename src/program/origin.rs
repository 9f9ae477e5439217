//! Which variable an address was computed from.
//!
//! Shared and local variables lie side by side, so an index that lands in a neighbour looks valid.
//! Following each address back to its variable at decode time catches that, and costs a run
//! nothing. The trail is lost in memory, and where a register may point to either of two variables.

use std::cell::Cell;

use super::body::{Binding, Body, Step};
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

const OPAQUE: Value = Value::Pointer(Origin::Unknown);

impl Value {
    fn is_traced(self) -> bool {
        matches!(self, Self::Pointer(_)) && self != OPAQUE
    }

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
    /// Which of them have been asked for in this pass over the steps.
    are_used: Vec<Cell<bool>>,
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
        let are_used = vec![Cell::new(false); values.len()];
        let mut origins = Self { body, signature, width, variable, values, are_used };
        while body.steps.iter().fold(false, |is_stale, step| origins.apply(step) | is_stale) {
            origins.are_used.fill(Cell::new(false));
        }
        origins
    }

    pub fn of(&self, binding: Binding) -> Origin {
        match self.value(binding) {
            Value::Pointer(origin) => origin,
            _ => Origin::Unknown,
        }
    }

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

    fn used(&self, index: u32) -> Value {
        self.are_used[index as usize].set(true);
        self.values[index as usize]
    }

    /// Returns whether a value has changed since it was used, which takes another pass.
    fn apply(&mut self, step: &Step) -> bool {
        let body = self.body;
        let (mut result, mut is_stale) = (None, false);
        for mention in body.mentions_in(step).iter().filter(|m| m.operand == Some(0)) {
            let Binding::Virtual(index) = mention.binding else { continue };
            let is_address = matches!(step.syntax.operands[0].kind, OperandKind::Address(_));
            let is_parameter = body.virtuals[index as usize].is_parameter();
            if is_address && !is_parameter || matches!(step.opcode, "bar" | "brx" | "setp") {
                continue;
            }
            let result = *result.get_or_insert_with(|| self.result(step));
            let value = &mut self.values[index as usize];
            let has_changed = std::mem::replace(value, value.either(result)) != *value;
            is_stale |= has_changed && self.are_used[index as usize].get();
        }
        is_stale
    }

    fn result(&self, step: &Step) -> Value {
        let operands = &step.syntax.operands;
        let operand =
            |index| self.body.binding_of(step, index).map_or(Value::Integer, |b| self.value(b));
        if operands.iter().any(|operand| matches!(operand.kind, OperandKind::Vector(_))) {
            return OPAQUE;
        }
        match step.opcode {
            "mov" | "cvta" | "cvt" | "st" => operand(1),
            // Code that swaps two buffers with `xor` keeps the bits in which their addresses differ.
            "xor" if operand(1).is_traced() && operand(2).is_traced() => Value::Distance,
            "add" | "or" | "xor" => operand(1).plus(operand(2)),
            "sub" => operand(1).minus(operand(2)),
            "neg" | "not" => Value::Integer.minus(operand(1)),
            "mad" | "mad24" => operand(3),
            "selp" => operand(1).either(operand(2)),
            "mul" | "mul24" | "popc" | "clz" | "div" | "rem" => Value::Integer,
            "shl" if literal(step, 2).is_none_or(|count| count < 16) => Value::Integer,
            // Clearing low bits aligns a pointer; keeping only low bits makes an index.
            "and" => match literal(step, 2) {
                Some(mask) if mask as u32 >= 0xffff_0000 => operand(1),
                Some(mask) if mask < 1 << 16 => Value::Integer,
                _ => OPAQUE,
            },
            "ld" => self.loaded(step),
            _ => OPAQUE,
        }
    }

    fn loaded(&self, step: &Step) -> Value {
        let mnemonic = self.body.module.text(step.syntax.mnemonic);
        let bits = mnemonic.rsplit(['.']).next().and_then(Type::from_name).map_or(0, Type::bits);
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
