//! `vadd2` to `vset4`: two half-words or four bytes at once.

use super::{Video, bad_selector};
use crate::alu::form::Form;
use crate::alu::width::Width;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::ptx::Type::B32;

pub fn decode(form: &mut Form) -> Result<Computation> {
    let count = if form.opcode.ends_with('2') { 2 } else { 4 };
    let Video { operation, signed, saturate } = Video::decode(form)?;
    let accumulate = !saturate && form.flag("add");
    let bits = 32 / count;
    let [result, left, right] = signed.map(|signed| Width { bits, signed });
    let written = positions(form, 0, count)?;
    let (from_a, from_b) = (positions(form, 1, count)?, positions(form, 2, count)?);
    let compute = move |[a, b, c]: [u64; 3]| {
        let elements = b << 32 | a;
        written.iter().fold(c, |word, &at| {
            let a = left.read(elements >> (from_a[at as usize] * bits));
            let b = right.read(elements >> (from_b[at as usize] * bits));
            let value = operation.apply(a, b);
            let value = if saturate { result.saturate(value) } else { value } as u64;
            if accumulate {
                return word.wrapping_add(value);
            }
            word & !(result.mask() << (at * bits)) | (value & result.mask()) << (at * bits)
        })
    };
    Ok(Unit::Integer.runs(form.per_lane(B32, [B32; 3], compute)?))
}

/// The elements that operand `index` names, lowest first. Those of `b` follow those of `a`.
fn positions(form: &mut Form, index: usize, count: u32) -> Result<Vec<u32>> {
    let Some(selector) = form.operands.selector(index) else {
        let first = if index == 2 { count } else { 0 };
        return Ok((first..first + count).collect());
    };
    let is_valid = |positions: &Vec<u32>| match index {
        0 => {
            positions.is_sorted_by(|low, high| low < high)
                && positions.last().is_some_and(|&last| last < count)
        }
        _ => positions.len() == count as usize,
    };
    selector
        .strip_prefix(if count == 2 { 'h' } else { 'b' })
        .and_then(|digits| digits.chars().rev().map(|digit| digit.to_digit(2 * count)).collect())
        .filter(is_valid)
        .ok_or_else(|| bad_selector(form, &selector))
}
