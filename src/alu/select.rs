//! `selp` and `slct`, which copy bits whatever their type.

use super::float::{flush_f32, flushes};
use super::form::{BITS, Form, INTEGERS};
use super::width::Words;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::map3;
use crate::ptx::Type::{self, *};

const SELECTABLE: &[&[Type]] = &[BITS, INTEGERS, &[F32, F64]];

pub fn selp(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(SELECTABLE)?;
    let (to, [a, b]) = form.slots(ty, [ty; 2])?;
    let (condition, negated) = form.operands.condition(3)?;
    let from = if negated { [b, a, condition.slot] } else { [a, b, condition.slot] };
    Ok(Unit::Integer.runs(match ty.bits() {
        64 => map3(to, from, |a: Words, b, c: bool| a.zip(b, |a, b| if c { a } else { b })),
        _ => map3(to, from, |a: u32, b: u32, c: bool| if c { a } else { b }),
    }))
}

pub fn slct(form: &mut Form) -> Result<Computation> {
    let (ty, tested) = (form.ty(SELECTABLE)?, form.ty(&[&[S32, F32]])?);
    let flush = flushes(form, tested);
    let select = move |[a, b, c]: [u64; 3]| {
        let real = f32::from_bits(c as u32);
        let first = match tested {
            S32 => c as i32 >= 0,
            _ if flush => flush_f32(real) >= 0.0,
            _ => real >= 0.0,
        };
        if first { a } else { b }
    };
    Ok(Unit::Integer.runs(form.per_lane(ty, [ty, ty, tested], select)?))
}
