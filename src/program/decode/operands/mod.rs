//! Turns one instruction's operands into rows, and notes what it reads and writes.

mod by_index;

use smallvec::SmallVec;

use super::{Context, Pools};
use crate::alu::{Operands, Unit, literal_bits};
use crate::error::{Error, Result};
use crate::lanes::Slot;
use crate::lanes::ops::Register;
use crate::program::body::{Binding, Mention, Step};
use crate::program::slots::SINK;
use crate::program::special::{Special, component_index};
use crate::program::{Condition, Constant, Counter, Rows};
use crate::ptx::ast::{Operand, OperandKind};
use crate::ptx::{Span, Type};

/// Decodes the steps of one function in turn.
pub(super) struct Decoder<'a> {
    pub context: &'a Context<'a>,
    pub pools: &'a mut Pools,
    pub step: &'a Step<'a>,
    /// The step's number in its function.
    pub at: usize,
    pub reads: SmallVec<[Slot; 6]>,
    pub writes: SmallVec<[Slot; 4]>,
    pub unit: Unit,
    pub data_type: Option<Type>,
    pub counter: Option<Counter>,
    /// While there are any, `source` and `destination` give these in place of the operands.
    pub stand_ins: Vec<Register>,
    /// A bit for each operand that was asked for.
    used: u64,
    /// The operands whose selector or minus sign the family has taken care of.
    decorations: SmallVec<[Span; 4]>,
}

impl<'a> Decoder<'a> {
    pub fn new(context: &'a Context<'a>, pools: &'a mut Pools, step: &'a Step<'a>) -> Self {
        Self {
            context,
            pools,
            step,
            at: 0,
            reads: SmallVec::new(),
            writes: SmallVec::new(),
            unit: Unit::Control,
            data_type: None,
            counter: None,
            stand_ins: Vec::new(),
            used: 0,
            decorations: SmallVec::new(),
        }
    }

    /// Forgets the last step.
    #[inline]
    pub fn turn_to(&mut self, at: usize, step: &'a Step<'a>) {
        (self.at, self.step, self.used) = (at, step, 0);
        (self.unit, self.data_type, self.counter) = (Unit::Control, None, None);
        self.reads.clear();
        self.writes.clear();
        self.decorations.clear();
    }

    #[inline]
    pub fn text(&self, span: Span) -> &'a str {
        self.context.body.module.text(span)
    }

    #[cold]
    pub fn error(&self, span: Span, message: impl Into<String>) -> Error {
        self.context.body.module.source.error(span, message)
    }

    #[inline]
    pub fn operand(&mut self, index: usize) -> Result<&'a Operand<'a>> {
        let operand = self.step.syntax.operands.get(index);
        self.used |= 1 << index.min(63);
        operand.ok_or_else(|| Error::new(format!("operand {} is missing", index + 1)))
    }

    /// For an instruction whose operands do not matter.
    pub fn ignore_operands(&mut self) {
        self.used = u64::MAX;
    }

    #[inline]
    pub fn check_all_used(&self) -> Result<()> {
        let unused = self.step.syntax.operands.get(self.used.trailing_ones() as usize);
        match unused.filter(|_| self.used != u64::MAX) {
            Some(operand) => Err(self.error(operand.span, "this operand is one too many")),
            None => Ok(()),
        }
    }

    pub fn has_vector_operand(&self) -> bool {
        let is_vector = |at| self.step.scalar(at).is_none() && self.vector_length(at).is_some();
        (0..self.count()).any(is_vector)
    }

    #[inline]
    fn mention(&self, name: Span) -> Option<&'a Mention> {
        let mentions = self.context.body.mentions_in(self.step);
        mentions.binary_search_by_key(&name.start, |m| m.start).ok().map(|at| &mentions[at])
    }

    #[inline]
    pub fn binding(&self, name: Span) -> Binding {
        self.mention(name).map_or(Binding::Undeclared, |mention| mention.binding)
    }

    /// An error for a name that is not what the instruction needs there.
    #[cold]
    pub fn misplaced(&self, name: Span, expected: &str) -> Error {
        let text = self.text(name);
        match self.binding(name) {
            Binding::Undeclared => self.error(name, format!("`{text}` is not declared")),
            Binding::Unlinked => self
                .error(name, format!("`{text}` is `.extern`, and no module defines it"))
                .with_help("give the module that defines it as another input"),
            _ => self.error(name, format!("expected {expected}, not `{text}`")),
        }
    }

    #[inline]
    pub fn guard(&mut self) -> Result<Option<Condition>> {
        let Some(guard) = self.step.syntax.guard else { return Ok(None) };
        let predicate = self.register(guard.predicate, Type::Pred)?.first;
        Ok(Some(Condition { predicate, negated: guard.negated }))
    }

    pub fn constant(&mut self, constant: Constant) -> Slot {
        Slot::constant(2 * self.pools.constants.insert_full(constant).0 as u32)
    }

    #[inline]
    pub fn note_read(&mut self, rows: Rows) {
        if !rows.first.is_constant() {
            rows.slots().for_each(|slot| self.reads.push(slot));
        }
    }

    #[inline]
    pub fn note_write(&mut self, rows: Rows) {
        if rows.first != SINK {
            rows.slots().for_each(|slot| self.writes.push(slot));
        }
    }

    /// All the rows of a register or of one component of it, at least as wide as `ty`.
    pub fn register(&self, name: Span, ty: Type) -> Result<Rows> {
        let Some(&Mention { binding: Binding::Virtual(index), has_selector, .. }) =
            self.mention(name)
        else {
            return Err(self.misplaced(name, "a register"));
        };
        let register = &self.context.body.virtuals[index as usize];
        let (declared, vector) = (register.declaration.ty, register.declaration.vector);
        if register.is_parameter() {
            return Err(self.misplaced(name, "a register"));
        }
        if !can_hold(declared, ty) {
            let message = format!("`{}` is {declared}, which cannot hold {ty}", self.text(name));
            return Err(self.error(name, message));
        }
        let component = if !has_selector {
            (vector == 1).then_some(0)
        } else if self.decorations.contains(&name) {
            Some(0)
        } else {
            let selected = self.text(name).split_once('.').and_then(|(_, at)| component_index(at));
            selected.filter(|&at| vector > 1 && at < vector)
        };
        let component = component.ok_or_else(|| self.misplaced(name, "one scalar register"))?;
        let first = self.context.storage.slot(index).word(component * declared.words());
        Ok(Rows { first, count: declared.words() })
    }

    /// The rows of a value of type `ty`, which has four of them if it is `.b128`.
    pub fn read(&mut self, operand: &Operand, ty: Type) -> Result<Rows> {
        let first = match operand.kind {
            OperandKind::Number(_) if ty == Type::B128 => {
                return Err(self.error(operand.span, "a .b128 value must be in a register"));
            }
            OperandKind::Number(number) => self.constant(Constant::Bits(literal_bits(number, ty)?)),
            OperandKind::Minus(name) if self.decorations.contains(&operand.span) => {
                self.named(name, 0, ty)?
            }
            OperandKind::Name(name) => self.named(name, 0, ty)?,
            OperandKind::Offset(name, offset) => self.named(name, offset, ty)?,
            _ => return Err(self.error(operand.span, "expected a register or a number")),
        };
        let rows = Rows { first, count: ty.words() };
        self.note_read(rows);
        Ok(rows)
    }

    fn named(&mut self, name: Span, offset: i64, ty: Type) -> Result<Slot> {
        let binding = self.binding(name);
        match binding {
            Binding::Virtual(_) if offset == 0 => Ok(self.register(name, ty)?.first),
            _ if ty == Type::B128 => Err(self.misplaced(name, "a register")),
            Binding::Special(special) if offset == 0 => Ok(self.special(special)),
            _ => self.fixed_address(binding, offset).ok_or_else(|| self.misplaced(name, "a value")),
        }
    }

    /// The address of anything but a local variable, in its own space.
    pub fn fixed_address(&mut self, binding: Binding, offset: i64) -> Option<Slot> {
        let constant = match binding {
            Binding::Global(id) => Constant::Global(id, offset),
            Binding::Shared(_) => Constant::Shared(self.context.storage.variable(binding)?, offset),
            Binding::Function(id) => Constant::Bits(id.address()),
            Binding::KernelParameter(index) => {
                let parameter = &self.context.signature.parameters[index as usize];
                Constant::ParameterAddress(offset.wrapping_add(parameter.offset.into()))
            }
            _ => return None,
        };
        Some(self.constant(constant))
    }

    pub fn special(&mut self, special: Special) -> Slot {
        match special {
            Special::Fixed(bits) => self.constant(Constant::Bits(bits.into())),
            Special::Launch(value) => self.constant(Constant::Special(value)),
            Special::Warp(value) => {
                self.context.layout.warp_value_slot(self.pools.warp_values.insert_full(value).0)
            }
            Special::Counter(counter, word) => {
                self.counter = Some(counter);
                self.context.layout.counter_slot().word(word)
            }
        }
    }

    /// All the rows of a destination, which may be wider than `ty`.
    pub fn written(&mut self, operand: &Operand, ty: Type) -> Result<Rows> {
        let rows = match operand.kind {
            OperandKind::Sink => Rows { first: SINK, count: ty.words() },
            OperandKind::Name(name) => self.register(name, ty)?,
            _ => return Err(self.error(operand.span, "expected a register to write")),
        };
        self.note_write(rows);
        Ok(rows)
    }

    /// The elements of a whole vector register, such as one declared `.v4`.
    fn vector_register(&self, operand: &Operand) -> Option<impl Iterator<Item = Rows> + use<>> {
        let OperandKind::Name(name) = operand.kind else { return None };
        let Binding::Virtual(index) = self.binding(name) else { return None };
        let register = &self.context.body.virtuals[index as usize];
        let (count, length) = (register.declaration.ty.words(), register.declaration.vector);
        let first = self.context.storage.slot(index);
        (length > 1 && !register.is_parameter() && !self.text(name).contains('.'))
            .then(|| (0..length).map(move |at| Rows { first: first.word(at * count), count }))
    }

    /// The elements of a vector or a scalar, to read or to write. A `.b128` gives two halves.
    pub fn elements(
        &mut self,
        operand: &Operand,
        ty: Type,
        writes: bool,
    ) -> Result<SmallVec<[Register; 4]>> {
        let mut all = SmallVec::new();
        let mut add = |rows: Rows| {
            all.push(as_register(rows));
            if ty == Type::B128 {
                all.push(as_register(Rows { first: rows.first.word(2), ..rows }));
            }
        };
        if let Some(elements) = self.vector_register(operand) {
            for rows in elements {
                if rows.count < ty.words() {
                    return Err(self.error(operand.span, format!("this vector cannot hold {ty}")));
                }
                if writes {
                    self.note_write(rows)
                } else {
                    self.note_read(rows)
                }
                add(rows);
            }
        } else {
            let items = match &operand.kind {
                OperandKind::Vector(items) => *items,
                _ => std::slice::from_ref(operand),
            };
            for item in items {
                add(if writes { self.written(item, ty)? } else { self.read(item, ty)? });
            }
        }
        Ok(all)
    }

    /// A 32-bit source.
    pub fn word(&mut self, index: usize) -> Result<Slot> {
        Ok(self.source(index, Type::B32)?.slot)
    }

    /// A destination that must be exactly one row.
    pub fn word_destination(&mut self, index: usize, ty: Type) -> Result<Slot> {
        let span = self.operand(index)?.span;
        let register = self.destination(index, ty)?;
        if register.wide {
            Err(self.error(span, format!("expected a {ty} register")))
        } else {
            Ok(register.slot)
        }
    }

    pub fn predicate(&mut self, index: usize) -> Result<Condition> {
        let (register, negated) = self.condition(index)?;
        Ok(Condition { predicate: register.slot, negated })
    }
}

#[inline]
fn can_hold(declared: Type, ty: Type) -> bool {
    declared == ty || declared.words() >= ty.words() && declared != Type::Pred && ty != Type::Pred
}

pub fn as_register(rows: Rows) -> Register {
    Register { slot: rows.first, wide: rows.count > 1 }
}
