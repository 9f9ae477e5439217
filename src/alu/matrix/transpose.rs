//! The transposition that `movmatrix`, `ldmatrix` and `stmatrix` share.

use crate::lanes::Row;

/// Of an 8 by 8 matrix of halves, in which each four lanes hold a row.
#[inline(always)]
pub fn transposed(words: &Row) -> Row {
    let at = |row: usize, column: usize| words[4 * row + column / 2] >> (column % 2 * 16) & 0xffff;
    Row::from_fn(|lane| at(lane % 4 * 2, lane / 4) | at(lane % 4 * 2 + 1, lane / 4) << 16)
}
