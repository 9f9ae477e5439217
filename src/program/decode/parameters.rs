//! `ld.param` and `st.param` of a named parameter, which touch no memory here: a kernel's
//! parameters are constants of the launch, and a call's are registers.

use smallvec::SmallVec;

use super::Decoder;
use super::data::copy;
use crate::alu::Unit;
use crate::error::{Error, Result};
use crate::lanes::ops::{Register, map1, map2};
use crate::lanes::{Compute, LaneMask, LaneOp, Registers, Row, Slot};
use crate::program::body::Binding;
use crate::program::{Action, Constant, Elements, Piece, Rows};
use crate::ptx::Type;
use crate::ptx::ast::{Operand, OperandKind};

type Pieces = SmallVec<[Piece; 1]>;

struct Clear(Rows);

impl LaneOp for Clear {
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        self.0.slots().for_each(|slot| registers.write_row(slot, lanes, &Row::ZERO));
    }
}

impl Decoder<'_> {
    /// `None` if `address` is not a parameter's name, so that the access goes to memory.
    pub(super) fn parameter_access(
        &mut self,
        address: &Operand,
        data: &Elements,
        is_store: bool,
    ) -> Result<Option<Action>> {
        let (name, offset) = match address.kind {
            OperandKind::Name(name) => (name, 0),
            OperandKind::Offset(name, offset) => (name, offset),
            _ => return Ok(None),
        };
        let fits = |size: u32| {
            let end = offset.saturating_add(data.bytes().into());
            offset >= 0 && end <= size.into() && offset % i64::from(data.ty.bytes()) == 0
        };
        let mut pieces = match self.binding(name) {
            Binding::KernelParameter(index) if !is_store => {
                let start = self.context.signature.parameters[index as usize].offset;
                if !fits(self.context.signature.parameter_bytes - start) {
                    return Ok(None);
                }
                self.kernel_parameter(start + offset as u32, data)
            }
            Binding::Virtual(index) => {
                let parameter = &self.context.body.virtuals[index as usize];
                if !parameter.is_parameter() || parameter.in_frame {
                    return Ok(None);
                }
                if !fits(4 * parameter.words) {
                    return Err(Error::new("the access is misaligned or outside the parameter"));
                }
                self.call_parameter(index, offset as u32, data, is_store)
            }
            _ => return Ok(None),
        };
        self.unit = Unit::Move;
        Ok(Some(match pieces[..] {
            [Piece { merges: false, .. }] => Action::Compute(pieces.remove(0).op),
            _ => Action::Pieces(pieces.into_boxed_slice()),
        }))
    }

    fn kernel_parameter(&mut self, start: u32, data: &Elements) -> Pieces {
        let offsets = (start..).step_by(data.ty.bytes() as usize);
        let piece = |(offset, &to): (u32, &Register)| {
            let slot = self.constant(Constant::Parameter(offset, data.ty));
            copied(to, Register { slot, ..to })
        };
        offsets.zip(&data.registers).map(piece).collect()
    }

    fn call_parameter(
        &mut self,
        index: u32,
        start: u32,
        data: &Elements,
        is_store: bool,
    ) -> Pieces {
        let (body, storage) = (self.context.body, self.context.storage);
        let (first, words) = (storage.slot(index), body.virtuals[index as usize].words);
        let mut pieces = Pieces::new();
        // Its rows last held something else, which must not show through the padding.
        let is_first = storage.assignment.lives[index as usize].first == Some(self.at as u32);
        if is_store
            && is_first
            && index as usize >= body.interface_len()
            && data.bytes() < 4 * words
        {
            let from = Rows { first: self.constant(Constant::Bits(0)), count: 1 };
            let to = Rows { first, count: words };
            pieces.push(Piece { op: Box::new(Clear(to)), from, to, merges: false });
        }
        for (offset, &register) in (start..).step_by(data.ty.bytes() as usize).zip(&data.registers)
        {
            let held = Register { slot: first.word(offset / 4), wide: data.ty.bytes() == 8 };
            let shift = offset % 4 * 8;
            pieces.push(match (is_store, data.ty.bytes()) {
                (true, 4..) => copied(held, register),
                (true, _) => {
                    let op = inserted(held.slot, register.slot, data.ty, shift);
                    Piece { op, from: Rows::of(register), to: Rows::of(held), merges: true }
                }
                (false, _) => {
                    self.note_read(Rows::of(held));
                    let op = extracted(register, held, data.ty, shift);
                    Piece { op, from: Rows::of(held), to: Rows::of(register), merges: false }
                }
            });
        }
        if is_store {
            pieces.iter().for_each(|piece| self.note_write(piece.to));
        }
        pieces
    }
}

fn copied(to: Register, from: Register) -> Piece {
    Piece { op: copy(to, from), from: Rows::of(from), to: Rows::of(to), merges: false }
}

fn inserted(word: Slot, value: Slot, ty: Type, shift: u32) -> Compute {
    let field = ((1 << ty.bits()) - 1) << shift;
    map2(word, [word, value], move |word: u32, value: u32| word & !field | value << shift & field)
}

fn extracted(to: Register, from: Register, ty: Type, shift: u32) -> Compute {
    if ty.bytes() == 8 || ty.bytes() == 4 && !(to.wide && ty.is_signed()) {
        return copy(to, from);
    }
    let (up, down) = (32 - ty.bits() - shift, 32 - ty.bits());
    let kept = if ty.is_signed() { -1 } else { (1 << ty.bits()) - 1 };
    let field = move |word: i32| (word << up >> down) & kept;
    if to.wide {
        map1(to.slot, [from.slot], move |word| i64::from(field(word)))
    } else {
        map1(to.slot, [from.slot], field)
    }
}
