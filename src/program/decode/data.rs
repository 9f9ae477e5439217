//! Moving values and addresses between registers (ISA 9.7.9), and the stack (9.7.17).

use super::Decoder;
use super::memory::space_of;
use super::operands::as_register;
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::lanes::ops::{Register, map1};
use crate::lanes::{Compute, Slot};
use crate::program::body::Binding;
use crate::program::mnemonic::Opcode;
use crate::program::{
    Action, Condition, Constant, Dependence, FieldStep, Origin, Rows, STACK_POINTER, Window,
};
use crate::ptx::ast::{Number, Operand, OperandKind};
use crate::ptx::{Space, Span, Type};

/// A register or constant, plus an offset.
pub struct Pointer {
    pub base: Register,
    pub offset: i64,
    /// The space of the variable, if one is named.
    pub space: Option<Space>,
    pub origin: Origin,
}

/// Zero-extends or truncates.
pub fn copy(to: Register, from: Register) -> Compute {
    match (to.wide, from.wide) {
        (true, true) => map1(to.slot, [from.slot], |a: u64| a),
        (true, false) => map1(to.slot, [from.slot], |a: u32| u64::from(a)),
        (false, _) => map1(to.slot, [from.slot], |a: u32| a),
    }
}

fn add_constant(to: Register, from: Register, addend: u64) -> Compute {
    match (to.wide, from.wide) {
        _ if addend == 0 => copy(to, from),
        (true, true) => map1(to.slot, [from.slot], move |a: u64| a.wrapping_add(addend)),
        (true, false) => map1(to.slot, [from.slot], move |a: u32| addend.wrapping_add(a.into())),
        (false, _) => map1(to.slot, [from.slot], move |a: u32| a.wrapping_add(addend as u32)),
    }
}

pub fn narrow(slot: Slot) -> Register {
    Register { slot, wide: false }
}

impl Decoder<'_> {
    /// `name`, `name + 4`, `name[2]` or a number, where `name` is a register or a variable.
    pub(super) fn pointer(&mut self, operand: &Operand) -> Result<Pointer> {
        let (name, offset) = match &operand.kind {
            OperandKind::Name(name) => (*name, 0),
            OperandKind::Offset(name, offset) => (*name, *offset),
            OperandKind::Element(name, index) => (*name, self.element_offset(*name, index)?),
            OperandKind::Number(Number::Integer(address)) => {
                let base = Register { slot: self.constant(Constant::Bits(*address)), wide: true };
                return Ok(Pointer { base, offset: 0, space: None, origin: Origin::Unknown });
            }
            _ => return Err(self.error(operand.span, "expected an address")),
        };
        let (context, binding) = (self.context, self.binding(name));
        let origin = context.origin_of(binding);
        if let Binding::Virtual(index) = binding
            && !context.body.virtuals[index as usize].in_frame
        {
            let rows = self.register(name, Type::B8)?;
            self.note_read(rows);
            return Ok(Pointer { base: as_register(rows), offset, space: None, origin });
        }
        if let Some(slot) = self.fixed_address(binding, offset) {
            let space = match binding {
                Binding::Global(id) => context.linked.globals[id.0 as usize].space,
                Binding::Shared(_) => Space::Shared,
                Binding::KernelParameter(_) => Space::Param,
                _ => Space::Global,
            };
            let base = Register { slot, wide: space != Space::Shared };
            return Ok(Pointer { base, offset: 0, space: Some(space), origin });
        }
        let local = context.storage.variable(binding).zip(context.storage.frame_pointer());
        let (id, frame) = local.ok_or_else(|| self.misplaced(name, "a register"))?;
        self.note_read(Rows { first: frame, count: 1 });
        let offset = offset.wrapping_add(context.layout.variables[id.0 as usize].offset.into());
        Ok(Pointer { base: narrow(frame), offset, space: Some(Space::Local), origin })
    }

    fn element_offset(&self, name: Span, index: &Operand) -> Result<i64> {
        let (body, binding) = (self.context.body, self.binding(name));
        let declaration = match binding {
            Binding::Global(id) => &self.context.linked.globals[id.0 as usize].declaration,
            Binding::Shared(at) => body.shared[at as usize].1,
            Binding::Local(at) => body.locals[at as usize],
            _ => return Err(self.misplaced(name, "an array")),
        };
        let OperandKind::Number(Number::Integer(position)) = index.kind else {
            return Err(self.error(index.span, "only a constant can index an array by name"));
        };
        Ok(position.wrapping_mul((declaration.ty.bytes() * declaration.vector).into()) as i64)
    }

    pub(super) fn mov(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if modifiers.has("b128") {
            return self.computation(modifiers).map(Action::Compute);
        }
        self.unit = Unit::Move;
        let ty = modifiers.ty()?;
        let (to, operand) = (self.destination(0, ty)?, self.operand(1)?);
        let is_address = match operand.kind {
            _ if self.step.scalar(1).is_some() => false,
            OperandKind::Name(name) => self.context.storage.variable(self.binding(name)).is_some(),
            OperandKind::Offset(..) | OperandKind::Element(..) => true,
            OperandKind::Not(_) if ty == Type::Pred => {
                let from = self.predicate(1)?.predicate;
                return Ok(Action::Compute(map1(to.slot, [from], |holds: u32| holds ^ 1)));
            }
            _ => false,
        };
        Ok(Action::Compute(if is_address {
            let pointer = self.pointer(operand)?;
            add_constant(to, pointer.base, pointer.offset as u64)
        } else {
            copy(to, self.source(1, ty)?)
        }))
    }

    pub(super) fn cvta(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.unit = Unit::Move;
        let from_generic = modifiers.flag("to");
        let space = space_of(modifiers).ok_or_else(|| Error::new("it needs a state space"))?;
        let to = self.destination(0, modifiers.ty()?)?;
        let operand = self.operand(1)?;
        let pointer = self.pointer(operand)?;
        let width = self.context.linked.width;
        let base = match self.effective_space(space) {
            Space::Shared => width.base(Window::Shared),
            Space::Local => width.base(Window::Local),
            Space::Global | Space::Const | Space::Param => 0,
        };
        let addend = if from_generic { base.wrapping_neg() } else { base };
        Ok(Action::Compute(add_constant(
            to,
            pointer.base,
            addend.wrapping_add_signed(pointer.offset),
        )))
    }

    /// A device function's parameters have addresses only in its frame.
    pub(super) fn effective_space(&self, space: Space) -> Space {
        let is_in_frame = space == Space::Param
            && !self.context.body.syntax.is_entry
            && !self.text(self.step.syntax.mnemonic).contains("::entry");
        if is_in_frame { Space::Local } else { space }
    }

    pub(super) fn isspacep(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let spans_cluster = modifiers.has("shared::cluster");
        self.unit = Unit::Integer;
        let space = space_of(modifiers).ok_or_else(|| Error::new("it needs a state space"))?;
        let (to, operand) = (self.word_destination(0, Type::Pred)?, self.operand(1)?);
        let address = self.pointer(operand)?.base;
        if space == Space::Shared && !spans_cluster && address.wide && self.target() >= 90 {
            return Ok(self.is_own_shared(to, address.slot));
        }
        Ok(Action::IsSpace { to, address, space })
    }

    #[inline]
    pub(super) fn dependence(&mut self) -> Dependence {
        if !matches!(self.step.opcode, Opcode::Selp | Opcode::And | Opcode::Or | Opcode::Bfi) {
            return if self.unit == Unit::Move { Dependence::Copy } else { Dependence::Everything };
        }
        // The operands have been counted already.
        let counted = self.reads.len();
        let dependence = self.selective_dependence();
        self.reads.truncate(counted);
        dependence.unwrap_or(Dependence::Everything)
    }

    fn selective_dependence(&mut self) -> Option<Dependence> {
        let ty = self.step.mnemonic.modifiers.last_type()?;
        let operands = [self.source(1, ty).ok()?.slot, self.source(2, ty).ok()?.slot];
        let (decisive, step) = match (self.step.opcode, ty) {
            (Opcode::Selp, _) => {
                let Condition { predicate, negated } = self.predicate(3).ok()?;
                let options = if negated { [operands[1], operands[0]] } else { operands };
                return Some(Dependence::Choice { predicate, options });
            }
            (Opcode::Bfi, _) => return Some(Dependence::Insertion { inserted: operands[0] }),
            (Opcode::And, Type::Pred) => (Some(0), None),
            (Opcode::Or, Type::Pred) => (Some(1), None),
            (Opcode::And, _) => ((ty != Type::B64).then_some(0), Some(FieldStep::Clear)),
            _ => ((ty == Type::B32).then_some(u32::MAX), Some(FieldStep::Fill)),
        };
        Some(Dependence::Bitwise { operands, decisive, step })
    }

    pub(super) fn hint(&mut self, modifiers: &mut Modifiers) -> Action {
        while modifiers.take(Some).is_some() {}
        self.ignore_operands();
        self.unit = Unit::Move;
        Action::Nothing
    }

    /// A policy is opaque, and nothing here reads it.
    pub(super) fn createpolicy(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.hint(modifiers);
        let zero = narrow(self.constant(Constant::Bits(0)));
        Ok(Action::Compute(copy(self.destination(0, Type::B64)?, zero)))
    }

    pub(super) fn alloca(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("local");
        let ty = modifiers.ty()?;
        let (to, size) = (self.destination(0, ty)?, self.source(1, ty)?.slot);
        let align = self.literal(2).unwrap_or(8);
        if !align.is_power_of_two() || align > 1 << 23 {
            return Err(Error::new("the alignment must be a power of two up to 2^23"));
        }
        Ok(Action::Alloca { to, size, align: align as u32 })
    }

    pub(super) fn stack_pointer(
        &mut self,
        saves: bool,
        modifiers: &mut Modifiers,
    ) -> Result<Action> {
        self.unit = Unit::Move;
        let (ty, pointer) = (modifiers.ty()?, narrow(STACK_POINTER));
        Ok(Action::Compute(if saves {
            copy(self.destination(0, ty)?, pointer)
        } else {
            copy(pointer, self.source(0, ty)?)
        }))
    }
}
