//! The `.approx` functions and `div.full`.
//!
//! These stay within the manual's bounds and follow the hardware in every special case, but their
//! last digits may differ from its tables. They use IEEE arithmetic and the `libm` crate only, so
//! every host gives the same bits.

use std::f64::consts::LN_2;

use super::double::result_bits;
use super::format::power_of_two;
use super::single::flushed_result;
use super::{Format, HALVES, REALS, Rounding, by_halves, canonical_f32, flush_f32, flushes};
use crate::alu::form::Form;
use crate::alu::width::low_word;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::Compute;
use crate::lanes::ops::{map1, map2};
use crate::ptx::Type::{self, *};

pub fn decode(form: &mut Form) -> Result<Computation> {
    let full = form.opcode == "div" && form.flag("full");
    // Before PTX 1.4 these had no modifier, and meant `.approx.ftz.f32`.
    let bare = !full && !form.flag("approx");
    let ty = form.ty(match form.opcode {
        "rcp" | "rsqrt" => &[REALS],
        "ex2" | "tanh" => &[&[F32], HALVES],
        _ => &[&[F32]],
    })?;
    Ok(match ty {
        F64 => of_double(form)?,
        F32 => {
            let flush = form.opcode != "tanh" && (flushes(form, ty) || bare);
            Unit::Special.runs(match form.opcode {
                "div" => divide(form, flush, full)?,
                _ => of_single(form, flush)?,
            })
        }
        _ => Unit::Special.runs(of_halves(form, ty)?),
    })
}

#[inline(always)]
fn flush_if(flush: bool, value: f32) -> f32 {
    if flush { flush_f32(value) } else { value }
}

fn of_single(form: &mut Form, flush: bool) -> Result<Compute> {
    let (to, from) = form.slots(F32, [F32])?;
    let read = move |a: f32| flush_if(flush, a);
    let bits = move |result: f32| canonical_f32(flush_if(flush, result));
    let function: fn(f32) -> f32 = match form.opcode {
        "rcp" => return Ok(map1(to, from, move |a| bits(1.0 / read(a)))),
        "sqrt" => return Ok(map1(to, from, move |a| bits(read(a).sqrt()))),
        "rsqrt" => {
            return Ok(map1(to, from, move |a| bits((1.0 / f64::from(read(a)).sqrt()) as f32)));
        }
        "ex2" => return Ok(map1(to, from, move |a: f32| bits(exp2(a.into()) as f32))),
        "sin" => |a| libm::sinf(flush_f32(a)),
        "cos" => libm::cosf,
        "lg2" => libm::log2f,
        _ => libm::tanhf,
    };
    Ok(map1(to, from, move |a| bits(function(read(a)))))
}

/// Good to 30 bits across the range of `f32`, without a branch.
#[inline(always)]
fn exp2(power: f64) -> f64 {
    let power = power.clamp(-200.0, 200.0);
    let whole = power.round_ties_even();
    let x = (power - whole) * LN_2;
    let mut sum = 1.0 / 40320.0;
    for factorial in [5040.0, 720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0] {
        sum = sum * x + 1.0 / factorial;
    }
    sum * power_of_two((low_word(whole) as i32).into())
}

/// A product with a reciprocal that is never subnormal, after scaling both operands as ptxas does.
fn divide(form: &mut Form, flush: bool, full: bool) -> Result<Compute> {
    const HUGE: f32 = 1.0 / f32::MIN_POSITIVE;
    let (to, from) = form.slots(F32, [F32; 2])?;
    let operands = move |a: f32, b: f32| {
        let scale = if full & (b.abs() > HUGE) { 0.25 } else { 1.0 };
        let scale = if b.abs() < f32::MIN_POSITIVE { (1 << 24) as f32 } else { scale };
        (a * scale, flush_f32(1.0 / (b * scale)))
    };
    Ok(if flush {
        map2(to, from, move |a, b| {
            let (a, reciprocal) = operands(flush_f32(a), flush_f32(b));
            flushed_result(|k| k * flush_f32(a) * reciprocal)
        })
    } else {
        map2(to, from, move |a, b| {
            let (a, reciprocal) = operands(a, b);
            canonical_f32(a * reciprocal)
        })
    })
}

fn of_double(form: &mut Form) -> Result<Computation> {
    let (to, from) = form.slots(F64, [F64])?;
    if form.opcode == "rcp" {
        form.require("ftz")?;
        return Ok(Unit::Special.runs(map1(to, from, |a| on_upper_word(a, |a| 1.0 / a))));
    }
    Ok(if form.flag("ftz") {
        Unit::Special.runs(map1(to, from, |a| on_upper_word(a, |a| 1.0 / a.sqrt())))
    } else {
        Unit::DoubleDivide.runs(map1(to, from, |a: f64| result_bits(1.0 / a.sqrt(), [a])))
    })
}

/// The `.approx.ftz.f64` forms read and write only the upper 32 bits.
#[inline(always)]
fn on_upper_word(a: u64, f: impl Fn(f64) -> f64) -> u64 {
    let upper = |bits: u64| {
        let subnormal = bits & f64::INFINITY.to_bits() == 0;
        bits & if subnormal { 1 << 63 } else { u64::MAX << 32 }
    };
    let result = f(f64::from_bits(upper(a)));
    if result.is_nan() { 0x7fff_ffff << 32 } else { upper(result.to_bits()) }
}

fn of_halves(form: &mut Form, ty: Type) -> Result<Compute> {
    let format = if matches!(ty, F16 | F16x2) { Format::F16 } else { Format::BF16 };
    let flush = form.opcode == "ex2" && format == Format::BF16;
    if flush {
        form.require("ftz")?;
    }
    let function = if form.opcode == "ex2" { exp2 } else { libm::tanh };
    let one =
        move |[a]: [u32; 1]| format.round(function(format.value(a)), Rounding::Nearest, flush);
    form.per_lane(ty, [ty], move |[a]| match ty {
        F16 | Bf16 => one([a as u32]).into(),
        _ => by_halves([a as u32], one).into(),
    })
}
