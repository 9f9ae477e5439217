//! `shl`, `shr` and the funnel shift `shf`. Counts beyond the width shift everything out.

use super::form::{BITS, Form, INTEGERS};
use super::width::Words;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map2, map3};
use crate::ptx::Type::*;

pub fn shl(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[BITS])?;
    let (to, from) = form.slots(ty, [ty, U32])?;
    Ok(Unit::Integer.runs(match ty {
        B64 => map2(to, from, |Words { low, high }, count: u32| {
            let crossing = low.unbounded_shr(32u32.wrapping_sub(count))
                | low.unbounded_shl(count.wrapping_sub(32));
            Words { low: low.unbounded_shl(count), high: high.unbounded_shl(count) | crossing }
        }),
        _ => map2(to, from, u32::unbounded_shl),
    }))
}

pub fn shr(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[BITS, INTEGERS])?;
    let (to, from) = form.slots(ty, [ty, U32])?;
    Ok(Unit::Integer.runs(match ty {
        S16 => map2(to, from, |a: i16, count: u32| i32::from(a) >> count.min(31)),
        S32 => map2(to, from, |a: i32, count: u32| a >> count.min(31)),
        S64 => map2(to, from, |a: i64, count: u32| a >> count.min(63)),
        B16 | U16 => map2(to, from, |a: u16, count| u32::from(a).unbounded_shr(count)),
        B32 | U32 => map2(to, from, u32::unbounded_shr),
        _ => map2(to, from, u64::unbounded_shr),
    }))
}

pub fn shf(form: &mut Form) -> Result<Computation> {
    let left = form.one_of(&[("l", true), ("r", false)])?;
    let kept = if form.clamps()? { u32::MAX } else { 31 };
    form.ty(&[&[B32]])?;
    let (to, from) = form.slots(B32, [B32; 3])?;
    Ok(Unit::Integer.runs(map3(to, from, move |low: u32, high: u32, count: u32| {
        let count = (count & kept).min(32);
        let right = if left { 32 - count } else { count };
        high.unbounded_shl(32 - right) | low.unbounded_shr(right)
    })))
}
