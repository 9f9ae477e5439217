//! `mov` with a vector operand: packing, unpacking, and copying one vector to another.

use super::form::{BITS, Form, exact};
use super::{Computation, Unit};
use crate::error::{Error, Result};
use crate::lanes::ops::{Register, map_rows, map2, map4};
use crate::lanes::{Compute, Registers, Row, Slot};
use crate::ptx::Type::{self, *};

pub fn mov(form: &mut Form) -> Result<Computation> {
    let lengths = [0, 1].map(|index| form.operands.vector_length(index));
    if let Some(length) = form.modifiers.choice(&[("v2", 2), ("v4", 4)]) {
        if lengths != [Some(length); 2] {
            return Err(Error::new(format!("both operands must have {length} elements")));
        }
        let ty = form.modifiers.ty()?;
        return Ok(Unit::Move.runs(copy(form, ty, ty)?));
    }
    let whole = form.ty(&[BITS, &[B128, U32, S32, F32, U64, S64, F64]])?;
    let [to, from] = lengths.map(|length| element_type(whole, length.unwrap_or(1)));
    let (to, from) = (to?, from?);
    Ok(Unit::Move.runs(match lengths {
        [None, Some(2..)] if from.bits() < 32 => pack(form, whole, from)?,
        [Some(to), Some(from)] if to != from => {
            return Err(Error::new("the two vectors differ in length"));
        }
        _ => copy(form, to, from)?,
    }))
}

fn element_type(whole: Type, length: usize) -> Result<Type> {
    [B8, B16, B32, B64, B128]
        .into_iter()
        .find(|element| length <= 4 && element.bytes() as usize * length == whole.bytes() as usize)
        .ok_or_else(|| Error::new(format!("`{whole}` cannot be split into {length} elements")))
}

/// Joins elements that are narrower than a row.
fn pack(form: &mut Form, whole: Type, element: Type) -> Result<Compute> {
    let from: Vec<_> = form.operands.sources(1, element)?.iter().map(|from| from.slot).collect();
    let to = form.destination(whole)?.slot;
    let bits = element.bits();
    let join = move |low: u32, high: u32| low & !(u32::MAX << bits) | high << bits;
    Ok(match from[..] {
        [a, b] => map2(to, [a, b], join),
        [a, b, c, d] if element == B8 => {
            map4(to, [a, b, c, d], |a, b, c, d| u32::from_le_bytes([a, b, c, d]))
        }
        [a, b, c, d] => map4(to, [a, b, c, d], move |a, b, c, d| {
            u64::from(join(a, b)) | u64::from(join(c, d)) << 32
        }),
        _ => return Err(Error::new("only 2 or 4 elements can be packed")),
    })
}

fn rows(registers: &[Register], ty: Type) -> Vec<Slot> {
    let words = ty.words().min(2); // A `.b128` comes as two halves.
    registers.iter().flat_map(|at| (0..words).map(|word| at.slot.word(word))).collect()
}

/// Fills each row of the destination from one row of the source.
fn copy(form: &mut Form, to_type: Type, from_type: Type) -> Result<Compute> {
    let from = rows(&form.operands.sources(1, from_type)?, from_type);
    let to = form.operands.destinations(0, to_type)?;
    let to: Vec<_> = to.into_iter().map(|to| exact(to, to_type)).collect::<Result<_>>()?;
    let to = rows(&to, to_type);
    let (step, held) = (to_type.bits().min(32) as usize, from_type.bits().min(32) as usize);
    let piece = |index: usize| (from[index * step / held], (index * step % held) as u32);
    Ok(match to.len() {
        1 => shifted_rows::<1>(&to, piece),
        2 => shifted_rows::<2>(&to, piece),
        4 => shifted_rows::<4>(&to, piece),
        8 => shifted_rows::<8>(&to, piece),
        _ => return Err(Error::new("a vector of this size cannot be moved")),
    })
}

/// `piece` gives each destination's source, and how far down to shift it.
fn shifted_rows<const N: usize>(to: &[Slot], piece: impl Fn(usize) -> (Slot, u32)) -> Compute {
    let pieces: [_; N] = std::array::from_fn(piece);
    map_rows(
        std::array::from_fn(|index| to[index]),
        #[inline(always)]
        move |registers: &Registers| {
            let mut rows = [Row::ZERO; N];
            for (row, &(slot, shift)) in rows.iter_mut().zip(&pieces) {
                let from = registers.row(slot);
                *row = Row::from_fn(|lane| from[lane] >> shift);
            }
            rows
        },
    )
}
