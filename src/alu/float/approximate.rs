//! The `.approx` functions and `div.full`: the special function unit, and the steps that ptxas
//! puts around it to reach subnormal numbers.

use super::double::result_bits;
use super::format::power_of_two;
use super::single::flushed_result;
use super::special::{SpecialUnit, truncate};
use super::{Format, HALVES, REALS, Rounding, by_halves, canonical_f32, flush_f32, flushes};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::Compute;
use crate::lanes::ops::{map1, map2};
use crate::ptx::Type::{self, *};

/// Lifts every subnormal single into the normal range.
const LIFT: f32 = (1 << 24) as f32;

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

/// The unit's result as a single.
#[inline(always)]
fn single(result: f64) -> f32 {
    let tiny = result.abs() < f32::MIN_POSITIVE.into();
    truncate(if tiny { result * 0.0 } else { result })
}

/// What to scale a divisor by, so that it and, if `full`, its reciprocal are normal.
#[inline(always)]
fn divisor_scale(divisor: f32, flush: bool, full: bool) -> f32 {
    match divisor.abs() {
        size if !flush && size < f32::MIN_POSITIVE => LIFT,
        size if full && size > 1.0 / f32::MIN_POSITIVE => 0.25,
        _ => 1.0,
    }
}

fn of_single(form: &mut Form, flush: bool) -> Result<Compute> {
    use canonical_f32 as bits;
    let (to, from) = form.slots(F32, [F32])?;
    let unit = SpecialUnit::get();
    let lifts = move |a: f32| !flush && a.abs() < f32::MIN_POSITIVE;
    Ok(match form.opcode {
        "rcp" => map1(to, from, move |a| {
            let scale = divisor_scale(a, flush, !flush);
            bits(single(unit.rcp(a * scale)) * scale)
        }),
        "rsqrt" => map1(to, from, move |a| {
            let (a, scale) = if lifts(a) { (a * LIFT, 4096.0) } else { (a, 1.0) };
            bits(truncate(unit.rsqrt(a)) * scale)
        }),
        "sqrt" => map1(to, from, move |a| {
            let (a, scale) = if lifts(a) { (a * LIFT, 1.0 / 4096.0) } else { (a, 1.0) };
            bits(truncate(unit.sqrt(a)) * scale)
        }),
        "lg2" => map1(to, from, move |a| {
            let (a, excess) = if lifts(a) { (a * LIFT, 24.0) } else { (a, 0.0) };
            bits(truncate(unit.lg2(a)) - excess)
        }),
        "ex2" => map1(to, from, move |a: f32| {
            let halved = !flush && a < -126.0;
            let power = single(unit.ex2(if halved { a * 0.5 } else { a }));
            bits(if halved { power * power } else { power })
        }),
        "sin" => map1(to, from, move |a| bits(truncate(unit.sin(a)))),
        "cos" => map1(to, from, move |a| bits(truncate(unit.cos(a)))),
        _ => map1(to, from, move |a| bits(truncate(unit.tanh(a)))),
    })
}

/// A product with the divisor's reciprocal.
fn divide(form: &mut Form, flush: bool, full: bool) -> Result<Compute> {
    let (to, from) = form.slots(F32, [F32; 2])?;
    let unit = SpecialUnit::get();
    Ok(map2(to, from, move |a: f32, b: f32| {
        let scale = divisor_scale(b, flush, full);
        let (a, reciprocal) = (a * scale, single(unit.rcp(b * scale)));
        if flush {
            flushed_result(|k| k * flush_f32(a) * reciprocal)
        } else {
            canonical_f32(a * reciprocal)
        }
    }))
}

fn of_double(form: &mut Form) -> Result<Computation> {
    let (to, from) = form.slots(F64, [F64])?;
    let unit = SpecialUnit::get();
    if form.opcode == "rcp" {
        form.require("ftz")?;
        let rcp = move |a| on_upper_word(a, |a| unit.rcp_double(a));
        return Ok(Unit::Special.runs(map1(to, from, rcp)));
    }
    Ok(if form.flag("ftz") {
        Unit::Special.runs(map1(to, from, move |a| on_upper_word(a, |a| unit.rsqrt_double(a))))
    } else {
        Unit::DoubleDivide.runs(map1(to, from, move |a| result_bits(refined_rsqrt(unit, a), [a])))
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

/// One third-order step from the unit's estimate.
#[inline(always)]
fn refined_rsqrt(unit: SpecialUnit, a: f64) -> f64 {
    if !(a > 0.0 && a.is_finite()) {
        return 1.0 / a.sqrt();
    }
    let (a, scale) =
        if a.is_normal() { (a, 1.0) } else { (a * power_of_two(54), power_of_two(27)) };
    let estimate = f64::from_bits(on_upper_word(a.to_bits(), |a| unit.rsqrt_double(a)));
    let error = a.mul_add(-(estimate * estimate), 1.0);
    error.mul_add(0.375, 0.5).mul_add(estimate * error, estimate) * scale
}

fn of_halves(form: &mut Form, ty: Type) -> Result<Compute> {
    let format = if matches!(ty, F16 | F16x2) { Format::F16 } else { Format::BF16 };
    let flush = form.opcode == "ex2" && format == Format::BF16;
    if flush {
        form.require("ftz")?;
    }
    let unit = SpecialUnit::get();
    let function = if form.opcode == "ex2" { SpecialUnit::ex2 } else { SpecialUnit::tanh };
    let one = move |[a]: [u32; 1]| {
        let result = function(unit, format.value(a) as f32);
        // The unit truncates, but still overflows to infinity.
        let overflows = format.value(format.nearest(result)).is_infinite();
        format.round(result, if overflows { Rounding::Nearest } else { Rounding::Zero }, flush)
    };
    form.per_lane(ty, [ty], move |[a]| match ty {
        F16 | Bf16 => one([a as u32]).into(),
        _ => by_halves([a as u32], one).into(),
    })
}
