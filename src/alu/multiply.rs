//! Integer `mul`, `mad`, `mul24` and `mad24`.

use super::form::{Form, INTEGERS, WORDS};
use super::width::Width;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map2, map3};
use crate::ptx::Type::{self, *};

/// Which bits of the double-width product are kept.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Low,
    High,
    Wide,
}

/// The part, the type of the factors and the type of the result.
fn shape(form: &mut Form) -> Result<(Part, Type, Type)> {
    let part = form.one_of(&[("lo", Part::Low), ("hi", Part::High), ("wide", Part::Wide)])?;
    if part == Part::Wide {
        let ty = form.ty(&[WORDS, &[U16, S16]])?;
        return Ok((part, ty, if ty.bits() == 16 { B32 } else { B64 }));
    }
    let ty = form.ty(&[INTEGERS])?;
    Ok((part, ty, ty))
}

/// The upper half of a product.
pub fn high_half(width: Width, a: u64, b: u64) -> u64 {
    (width.read(a).wrapping_mul(width.read(b)) >> width.bits) as u64
}

#[inline(always)]
pub fn unsigned_product(a: u32, b: u32) -> u64 {
    u64::from(a) * u64::from(b)
}

#[inline(always)]
pub fn signed_product(a: u32, b: u32) -> u64 {
    (i64::from(a as i32) * i64::from(b as i32)) as u64
}

#[inline(always)]
fn short_product(width: Width, a: u32, b: u32) -> u32 {
    width.extend_word(a).wrapping_mul(width.extend_word(b))
}

pub fn mul(form: &mut Form) -> Result<Computation> {
    let (part, ty, result) = shape(form)?;
    let (to, from) = form.slots(result, [ty; 2])?;
    let width = Width::of(ty);
    Ok(Unit::IntegerMultiply.runs(match (part, ty) {
        (Part::Low, U64 | S64) => map2(to, from, u64::wrapping_mul),
        (Part::Low, _) => map2(to, from, u32::wrapping_mul),
        (Part::Wide, U32) => map2(to, from, unsigned_product),
        (Part::Wide, S32) => map2(to, from, signed_product),
        (Part::Wide, _) => map2(to, from, move |a, b| short_product(width, a, b)),
        (Part::High, U32) => map2(to, from, |a, b| (unsigned_product(a, b) >> 32) as u32),
        (Part::High, S32) => map2(to, from, |a, b| (signed_product(a, b) >> 32) as u32),
        (Part::High, U64 | S64) => map2(to, from, move |a, b| high_half(width, a, b)),
        (Part::High, _) => map2(to, from, move |a, b| short_product(width, a, b) >> 16),
    }))
}

pub fn mad(form: &mut Form) -> Result<Computation> {
    let (part, ty, result) = shape(form)?;
    let width = Width::of(ty);
    if part == Part::High {
        let saturate = ty == S32 && form.flag("sat");
        let sum = move |[a, b, c]: [u64; 3]| accumulate(high_half(width, a, b), c, saturate);
        return Ok(Unit::IntegerMultiply.runs(form.per_lane(ty, [ty; 3], sum)?));
    }
    let (to, from) = form.slots(result, [ty, ty, result])?;
    Ok(Unit::IntegerMultiply.runs(match (part, ty) {
        (_, U64 | S64) => map3(to, from, |a: u64, b, c| a.wrapping_mul(b).wrapping_add(c)),
        (Part::Low, _) => map3(to, from, |a: u32, b, c| a.wrapping_mul(b).wrapping_add(c)),
        (_, U32) => map3(to, from, |a, b, c| unsigned_product(a, b).wrapping_add(c)),
        (_, S32) => map3(to, from, |a, b, c| signed_product(a, b).wrapping_add(c)),
        _ => map3(to, from, move |a, b, c| short_product(width, a, b).wrapping_add(c)),
    }))
}

fn accumulate(product: u64, c: u64, saturate: bool) -> u64 {
    if saturate {
        (product as i32).saturating_add(c as i32) as u64
    } else {
        product.wrapping_add(c)
    }
}

/// `mul24` and `mad24`.
pub fn mul24(form: &mut Form) -> Result<Computation> {
    let high = form.one_of(&[("lo", false), ("hi", true)])?;
    let ty = form.ty(&[WORDS])?;
    let width = Width { bits: 24, signed: ty.is_signed() };
    let upper = move |a, b| width.extend(a).wrapping_mul(width.extend(b)) >> 16;
    Ok(Unit::IntegerMultiply.runs(match (form.opcode == "mad24", high) {
        (false, false) => {
            let (to, from) = form.slots(ty, [ty; 2])?;
            map2(to, from, move |a, b| short_product(width, a, b))
        }
        (true, false) => {
            let (to, from) = form.slots(ty, [ty; 3])?;
            map3(to, from, move |a, b, c| short_product(width, a, b).wrapping_add(c))
        }
        (false, true) => form.per_lane(ty, [ty; 2], move |[a, b]| upper(a, b))?,
        (true, true) => {
            let saturate = ty == S32 && form.flag("sat");
            form.per_lane(ty, [ty; 3], move |[a, b, c]| accumulate(upper(a, b), c, saturate))?
        }
    }))
}
