//! Integer `div` and `rem`. Both give all ones for a divisor of zero, and `MIN / -1` wraps.

use super::form::{Form, INTEGERS};
use super::width::{Width, low_word};
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::map2;
use crate::ptx::Type::*;

pub fn decode(form: &mut Form) -> Result<Computation> {
    let remainder = form.opcode == "rem";
    let ty = form.ty(&[INTEGERS])?;
    let (to, from) = form.slots(ty, [ty; 2])?;
    let width = Width::of(ty);
    let short = move |a, b| (width.extend_word(a), width.extend_word(b));
    Ok(Unit::IntegerDivide.runs(match ty {
        U64 => map2(to, from, move |a: u64, b| {
            if remainder { a.checked_rem(b) } else { a.checked_div(b) }.unwrap_or(u64::MAX)
        }),
        S64 => map2(to, from, move |a: i64, b| match b {
            0 => -1,
            _ if remainder => a.wrapping_rem(b),
            _ => a.wrapping_div(b),
        }),
        U32 => map2(to, from, move |a, b| divide(a, b, remainder, f64::from)),
        _ => map2(to, from, move |a, b| {
            let (a, b) = short(a, b);
            divide(a, b, remainder, |word| (word as i32).into())
        }),
    }))
}

/// Processors have no vector integer division, but a double holds these quotients closely enough.
#[inline(always)]
fn divide(a: u32, b: u32, remainder: bool, value: impl Fn(u32) -> f64) -> u32 {
    let quotient = low_word((value(a) / value(b)).trunc());
    let result = if remainder { a.wrapping_sub(quotient.wrapping_mul(b)) } else { quotient };
    if b == 0 { u32::MAX } else { result }
}
