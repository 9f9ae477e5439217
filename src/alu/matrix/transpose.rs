//! `movmatrix`, and the transposition that `ldmatrix` and `stmatrix` share with it.

use super::register_operand;
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::ops::map_rows;
use crate::lanes::{Compute, Row};
use crate::ptx::Type;

/// Of an 8 by 8 matrix of halves, in which each four lanes hold a row.
#[inline(always)]
pub fn transposed(words: &Row) -> Row {
    let at = |row: usize, column: usize| words[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    Row::from_fn(|lane| at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16)
}

pub fn movmatrix(modifiers: &mut Modifiers, operands: &mut dyn Operands) -> Result<Compute> {
    if !["m8n8", "trans", "b16"].iter().all(|word| modifiers.flag(word)) {
        return Err(Error::new("it needs `.m8n8.trans.b16`"));
    }
    let to = register_operand(operands, 0, (1, Type::B32), true)?[0].slot;
    let from = operands.source(1, Type::B32)?.slot;
    Ok(map_rows(
        [to],
        #[inline(always)]
        move |registers| [transposed(registers.row(from))],
    ))
}
