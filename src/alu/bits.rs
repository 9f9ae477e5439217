//! Counting, finding, extracting and inserting bits.

use super::form::{Form, LONG_INTEGERS, WORDS};
use super::width::Width;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map1, map2, map3, map4};
use crate::ptx::Type::{self, *};

const LONG_BITS: &[Type] = &[B32, B64];
const NOT_FOUND: u32 = u32::MAX;

/// The lowest `count` bits, or all of them.
#[inline(always)]
fn ones(count: u32) -> u32 {
    !u32::MAX.unbounded_shl(count)
}

pub fn popc(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[LONG_BITS])?;
    let (to, from) = form.slots(U32, [ty])?;
    Ok(Unit::BitCount.runs(match ty {
        B32 => map1(to, from, u32::count_ones),
        _ => map1(to, from, u64::count_ones),
    }))
}

pub fn clz(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[LONG_BITS])?;
    let (to, from) = form.slots(U32, [ty])?;
    Ok(Unit::BitCount.runs(match ty {
        B32 => map1(to, from, u32::leading_zeros),
        _ => map1(to, from, u64::leading_zeros),
    }))
}

pub fn brev(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[LONG_BITS])?;
    let (to, from) = form.slots(ty, [ty])?;
    Ok(Unit::BitCount.runs(match ty {
        B32 => map1(to, from, u32::reverse_bits),
        _ => map1(to, from, u64::reverse_bits),
    }))
}

pub fn bfind(form: &mut Form) -> Result<Computation> {
    let as_shift = form.flag("shiftamt");
    let ty = form.ty(&[LONG_INTEGERS])?;
    let width = Width::of(ty);
    let find = move |[a]: [u64; 1]| {
        let value = width.read(a);
        let found = (value.max(!value) as u64).checked_ilog2();
        found.map_or(NOT_FOUND, |bit| if as_shift { width.bits - 1 - bit } else { bit }).into()
    };
    Ok(Unit::BitCount.runs(form.per_lane(U32, [ty], find)?))
}

pub fn fns(form: &mut Form) -> Result<Computation> {
    form.ty(&[&[B32]])?;
    let find = |[mask, base, offset]: [u64; 3]| {
        let (base, offset) = (base as u32, offset as i32);
        let is_set = |bit: &u32| (mask as u32).unbounded_shr(*bit) & 1 != 0;
        let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
        let found = match offset {
            _ if base > 31 => None,
            0 => Some(base).filter(is_set),
            1.. => (base..32).filter(is_set).nth(skipped),
            _ => (0..=base).rev().filter(is_set).nth(skipped),
        };
        found.unwrap_or(NOT_FOUND).into()
    };
    Ok(Unit::BitCount.runs(form.per_lane(B32, [B32, U32, S32], find)?))
}

/// The lowest `length` bits of `a`, extended by the highest of them if `signed`.
#[inline(always)]
fn field(a: u32, length: u32, signed: bool) -> u32 {
    let mask = ones(length);
    let sign = if signed { mask ^ mask >> 1 } else { 0 };
    (a & mask ^ sign).wrapping_sub(sign)
}

pub fn bfe(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[LONG_INTEGERS])?;
    let (to, from) = form.slots(ty, [ty, U32, U32])?;
    let width = Width::of(ty);
    Ok(Unit::Integer.runs(match ty {
        U32 => map3(to, from, |a: u32, start: u8, length: u8| {
            a.unbounded_shr(start.into()) & ones(length.into())
        }),
        S32 => map3(to, from, |a: i32, start: u8, length: u8| {
            field((a >> u32::from(start).min(31)) as u32, length.into(), true)
        }),
        _ => map3(to, from, move |a: u64, start: u32, length: u32| {
            let shifted = (width.read(a) >> start.min(64)) as u64;
            if length == 0 { 0 } else { Width { bits: length.min(64), ..width }.extend(shifted) }
        }),
    }))
}

pub fn bfi(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[LONG_BITS])?;
    let (to, from) = form.slots(ty, [ty, ty, U32, U32])?;
    Ok(Unit::Integer.runs(match ty {
        B32 => map4(to, from, |a: u32, b: u32, start: u8, length: u8| {
            let mask = ones(length.into()).unbounded_shl(start.into());
            b & !mask | a.unbounded_shl(start.into()) & mask
        }),
        _ => map4(to, from, |a: u64, b: u64, start: u32, length: u32| {
            let mask = (!u64::MAX.unbounded_shl(length)).unbounded_shl(start);
            b & !mask | a.unbounded_shl(start) & mask
        }),
    }))
}

pub fn szext(form: &mut Form) -> Result<Computation> {
    let kept = if form.clamps()? { u32::MAX } else { 31 };
    let ty = form.ty(&[WORDS])?;
    let (to, from) = form.slots(ty, [ty, U32])?;
    let signed = ty.is_signed();
    Ok(Unit::Integer.runs(map2(to, from, move |a, length: u32| field(a, length & kept, signed))))
}

pub fn bmsk(form: &mut Form) -> Result<Computation> {
    let kept = if form.clamps()? { u32::MAX } else { 31 };
    form.ty(&[&[B32]])?;
    let (to, from) = form.slots(B32, [U32; 2])?;
    let mask = move |start: u32, length: u32| ones(length & kept).unbounded_shl(start & kept);
    Ok(Unit::Integer.runs(map2(to, from, mask)))
}
