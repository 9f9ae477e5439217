//! The packed dot products `dp4a` and `dp2a`.

use super::form::{Form, WORDS};
use super::width::Width;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::map3;
use crate::ptx::Type::B32;

fn element(form: &mut Form, bits: u32) -> Result<Width> {
    Ok(Width { bits, signed: form.ty(&[WORDS])?.is_signed() })
}

/// Adds to `c` the products of the first `count` elements of `a` and `b`.
#[inline(always)]
fn dot(count: u32, (a, left): (u32, Width), (b, right): (u32, Width), mut c: u32) -> u32 {
    for index in 0..count {
        let a = left.extend_word(a >> (index * 32 / count));
        c = c.wrapping_add(a.wrapping_mul(right.extend_word(b >> (index * 8))));
    }
    c
}

pub fn dp4a(form: &mut Form) -> Result<Computation> {
    let (left, right) = (element(form, 8)?, element(form, 8)?);
    let (to, from) = form.slots(B32, [B32; 3])?;
    Ok(Unit::IntegerMultiply.runs(map3(to, from, move |a, b, c| dot(4, (a, left), (b, right), c))))
}

pub fn dp2a(form: &mut Form) -> Result<Computation> {
    let skipped: u32 = form.one_of(&[("lo", 0), ("hi", 16)])?;
    let (left, right) = (element(form, 16)?, element(form, 8)?);
    let (to, from) = form.slots(B32, [B32; 3])?;
    let sum = move |a, b: u32, c| dot(2, (a, left), (b >> skipped, right), c);
    Ok(Unit::IntegerMultiply.runs(map3(to, from, sum)))
}
