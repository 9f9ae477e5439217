//! `abs`, `neg` and `copysign`. The first two are arithmetic on the hardware, so they treat a NaN
//! as an addition would; `copysign` only moves a bit.

use super::double::result_bits;
use super::{Format, HALVES, REALS, by_halves, canonical_f32, flushes, unit};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map1, map2};
use crate::ptx::Type::*;

pub fn abs_or_neg(form: &mut Form) -> Result<Computation> {
    let negate = form.opcode == "neg";
    let ty = form.ty(&[REALS, HALVES])?;
    let (to, from) = form.slots(ty, [ty])?;
    let Some(format) = Format::of(ty) else {
        let change = move |a: f64| result_bits(if negate { -a } else { a.abs() }, [a]);
        return Ok(Unit::Double.runs(map1(to, from, change)));
    };
    let flush = flushes(form, ty);
    let change = move |code: u32| {
        let code = format.flushed(code, flush);
        let changed = if negate { code ^ format.sign() } else { code & format.nan() };
        if format.is_nan(code) { format.nan() } else { changed }
    };
    Ok(unit(ty).runs(match ty {
        F32 if !flush && negate => map1(to, from, |a: f32| canonical_f32(-a)),
        F32 if !flush => map1(to, from, |a: f32| canonical_f32(a.abs())),
        F16x2 | Bf16x2 => map1(to, from, move |a| by_halves([a], |[half]| change(half))),
        _ => map1(to, from, change),
    }))
}

pub fn copysign(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[REALS])?;
    let (to, from) = form.slots(ty, [ty; 2])?;
    Ok(Unit::Integer.runs(match ty {
        F32 => map2(to, from, |sign: f32, size: f32| size.copysign(sign)),
        _ => map2(to, from, |sign: f64, size: f64| size.copysign(sign)),
    }))
}
