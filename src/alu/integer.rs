//! Integer `add`, `sub`, `min`, `max`, `abs`, `neg` and `sad`.
//!
//! Bits above a register's width mean nothing, so 16-bit forms that wrap share the 32-bit loop.

use super::form::{Form, INTEGERS};
use super::width::{Width, Words};
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map1, map2, map3};
use crate::lanes::{Compute, Slot, Value};
use crate::ptx::Type::{self, *};

const PAIRS: &[Type] = &[U16x2, S16x2];
const SIGNED: &[Type] = &[S16, S32, S64];

/// Applies `f` to the low halves and to the high halves.
#[inline(always)]
fn by_halves(a: u32, b: u32, f: impl Fn(u32, u32) -> u32) -> u32 {
    f(a, b) & 0xffff | f(a >> 16, b >> 16) << 16
}

pub fn add(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[INTEGERS, PAIRS])?;
    let (to, from) = form.slots(ty, [ty; 2])?;
    Ok(Unit::Integer.runs(match ty {
        S32 if form.flag("sat") => map2(to, from, i32::saturating_add),
        U16x2 | S16x2 => map2(to, from, |a, b| by_halves(a, b, u32::wrapping_add)),
        U64 | S64 => map2(to, from, Words::plus),
        _ => map2(to, from, u32::wrapping_add),
    }))
}

pub fn sub(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[INTEGERS])?;
    let (to, from) = form.slots(ty, [ty; 2])?;
    Ok(Unit::Integer.runs(match ty {
        S32 if form.flag("sat") => map2(to, from, i32::saturating_sub),
        U64 | S64 => map2(to, from, Words::minus),
        _ => map2(to, from, u32::wrapping_sub),
    }))
}

/// `min` and `max`.
pub fn extreme(form: &mut Form) -> Result<Computation> {
    fn plain<T: Value + Ord>(to: Slot, from: [Slot; 2], max: bool) -> Compute {
        if max { map2(to, from, T::max) } else { map2(to, from, T::min) }
    }
    let max = form.opcode == "max";
    let ty = form.ty(&[INTEGERS, PAIRS])?;
    let (to, from) = form.slots(ty, [ty; 2])?;
    let relu = matches!(ty, S32 | S16x2) && form.flag("relu");
    let floor = if relu { 0 } else { i32::MIN };
    let pick = move |a: i32, b: i32| if max { a.max(b) } else { a.min(b) }.max(floor);
    let half = Width { bits: 16, signed: ty.is_signed() };
    let pick_half = move |a, b| pick(half.extend_word(a) as i32, half.extend_word(b) as i32) as u32;
    Ok(Unit::Integer.runs(match ty {
        U16 | S16 | U16x2 | S16x2 => map2(to, from, move |a, b| by_halves(a, b, pick_half)),
        S32 if relu => map2(to, from, pick),
        S32 => plain::<i32>(to, from, max),
        U32 => plain::<u32>(to, from, max),
        S64 => plain::<i64>(to, from, max),
        _ => plain::<u64>(to, from, max),
    }))
}

pub fn abs(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[SIGNED])?;
    let (to, from) = form.slots(ty, [ty])?;
    Ok(Unit::Integer.runs(match ty {
        S16 => map1(to, from, i16::wrapping_abs),
        S32 => map1(to, from, i32::wrapping_abs),
        _ => map1(to, from, i64::wrapping_abs),
    }))
}

pub fn neg(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[SIGNED])?;
    let (to, from) = form.slots(ty, [ty])?;
    Ok(Unit::Integer.runs(match ty {
        S64 => map1(to, from, u64::wrapping_neg),
        _ => map1(to, from, u32::wrapping_neg),
    }))
}

pub fn sad(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[INTEGERS])?;
    let width = Width::of(ty);
    if ty.bits() != 32 {
        let sum =
            move |[a, b, c]: [u64; 3]| c.wrapping_add(width.read(a).abs_diff(width.read(b)) as u64);
        return Ok(Unit::Integer.runs(form.per_lane(ty, [ty; 3], sum)?));
    }
    let (to, from) = form.slots(ty, [ty; 3])?;
    let bias = u32::from(width.signed) << 31;
    let sum = move |a: u32, b: u32, c: u32| c.wrapping_add((a ^ bias).abs_diff(b ^ bias));
    Ok(Unit::Integer.runs(map3(to, from, sum)))
}
