//! The `.approx` functions and `div.full`: the special function unit, and the steps that ptxas
//! puts around it to reach subnormal numbers.

use super::double::result_bits;
use super::format::power_of_two;
use super::single::flushed_result;
use super::special::{
    Exponential, Function, HyperbolicTangent, Logarithm, Reciprocal, ReciprocalRoot, Root, Sine,
    UPPER_WORD, evaluate, truncate,
};
use super::{Format, HALVES, REALS, Rounding, canonical_f32, flush_f32, flushes};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::map_rows;
use crate::lanes::{Compute, Registers, Row, Slot};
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

/// The unit's result as a single, which is never subnormal.
#[inline(always)]
fn single(result: f64) -> f32 {
    let tiny = result.abs() < f32::MIN_POSITIVE.into();
    truncate(if tiny { result * 0.0 } else { result })
}

/// What to scale a divisor by, so that it and, if `full`, its reciprocal are normal.
#[inline(always)]
fn divisor_scale(divisor: f32, flush: bool, full: bool) -> f32 {
    let scale = if full & (divisor.abs() > 1.0 / f32::MIN_POSITIVE) { 0.25 } else { 1.0 };
    if !flush & (divisor.abs() < f32::MIN_POSITIVE) { LIFT } else { scale }
}

/// `before` gives the unit its operand from the last source, and `after` makes the result from
/// both sources and the unit's answer.
fn around<F: Function>(
    to: Slot,
    [a, b]: [Slot; 2],
    before: impl Fn(f32) -> f32 + Send + Sync + 'static,
    after: impl Fn([f32; 2], f64) -> u32 + Send + Sync + 'static,
) -> Compute {
    map_rows(
        [to],
        #[inline(always)]
        move |registers: &Registers| {
            let (a, b) = (registers.reader(a), registers.reader(b));
            let operands = Row::from_fn(|lane| before(b(lane)).to_bits());
            [evaluate::<F>(&operands, |lane, answer| after([a(lane), b(lane)], answer))]
        },
    )
}

fn of_single(form: &mut Form, flush: bool) -> Result<Compute> {
    use canonical_f32 as bits;
    let (to, [a]) = form.slots(F32, [F32])?;
    let from = [a, a];
    let if_tiny = move |a: f32, lifted: f32, otherwise: f32| {
        if !flush & (a.abs() < f32::MIN_POSITIVE) { lifted } else { otherwise }
    };
    let lift = move |a| a * if_tiny(a, LIFT, 1.0);
    let scale = move |a| divisor_scale(a, flush, !flush);
    let halves = move |a: f32| !flush & (a < -126.0);
    let halve = move |a| if halves(a) { a * 0.5 } else { a };
    let plain = |_, answer| bits(truncate(answer));
    Ok(match form.opcode {
        "rcp" => {
            let before = move |a| a * scale(a);
            around::<Reciprocal>(to, from, before, move |[a, _], y| bits(single(y) * scale(a)))
        }
        "rsqrt" => around::<ReciprocalRoot>(to, from, lift, move |[a, _], y| {
            bits(truncate(y) * if_tiny(a, 4096.0, 1.0))
        }),
        "sqrt" => around::<Root>(to, from, lift, move |[a, _], y| {
            bits(truncate(y) * if_tiny(a, 1.0 / 4096.0, 1.0))
        }),
        "lg2" => around::<Logarithm>(to, from, lift, move |[a, _], y| {
            bits(truncate(y) - if_tiny(a, 24.0, 0.0))
        }),
        "ex2" => around::<Exponential>(to, from, halve, move |[a, _], y| {
            bits(single(y) * if halves(a) { single(y) } else { 1.0 })
        }),
        "sin" => around::<Sine<0>>(to, from, |a| a, plain),
        "cos" => around::<Sine<1>>(to, from, |a| a, plain),
        _ => around::<HyperbolicTangent>(to, from, |a| a, plain),
    })
}

/// A product with the divisor's reciprocal.
fn divide(form: &mut Form, flush: bool, full: bool) -> Result<Compute> {
    let (to, from) = form.slots(F32, [F32; 2])?;
    let scale = move |b| divisor_scale(b, flush, full);
    let before = move |b| b * scale(b);
    Ok(if flush {
        around::<Reciprocal>(to, from, before, move |[a, b], y| {
            flushed_result(|k| k * flush_f32(a * scale(b)) * single(y))
        })
    } else {
        around::<Reciprocal>(to, from, before, move |[a, b], y| {
            canonical_f32(a * scale(b) * single(y))
        })
    })
}

fn of_double(form: &mut Form) -> Result<Computation> {
    let (to, [from]) = form.slots(F64, [F64])?;
    Ok(if form.opcode == "rcp" {
        form.require("ftz")?;
        Unit::Special.runs(on_upper_words::<Reciprocal<UPPER_WORD>>(to, from))
    } else if form.flag("ftz") {
        Unit::Special.runs(on_upper_words::<ReciprocalRoot<UPPER_WORD>>(to, from))
    } else {
        Unit::DoubleDivide.runs(refined_rsqrt(to, from))
    })
}

#[inline(always)]
fn upper_word(_lane: usize, result: f64) -> u32 {
    let kept = if result.abs() < f64::MIN_POSITIVE { 1 << 31 } else { u32::MAX };
    if result.is_nan() { 0x7fff_ffff } else { (result.to_bits() >> 32) as u32 & kept }
}

/// The `.approx.ftz.f64` forms read and write only the upper 32 bits.
fn on_upper_words<F: Function>(to: Slot, from: Slot) -> Compute {
    map_rows(
        [to, to.word(1)],
        #[inline(always)]
        move |registers: &Registers| {
            [Row::ZERO, evaluate::<F>(registers.row(from.word(1)), upper_word)]
        },
    )
}

/// One third-order step from the unit's estimate.
fn refined_rsqrt(to: Slot, from: Slot) -> Compute {
    let scale = |a: f64| if a.abs() < f64::MIN_POSITIVE { power_of_two(27) } else { 1.0 };
    let lift = move |a: f64| a * scale(a) * scale(a);
    map_rows(
        [to, to.word(1)],
        #[inline(always)]
        move |registers: &Registers| {
            let a = registers.reader(from);
            let operands = Row::from_fn(|lane| (lift(a(lane)).to_bits() >> 32) as u32);
            let estimates = evaluate::<ReciprocalRoot<UPPER_WORD>>(&operands, upper_word);
            let [mut low, mut high] = [Row::ZERO; 2];
            for lane in 0..low.len() {
                let (a, estimate) = (a(lane), f64::from_bits(u64::from(estimates[lane]) << 32));
                let error = lift(a).mul_add(-(estimate * estimate), 1.0);
                let refined = error.mul_add(0.375, 0.5).mul_add(estimate * error, estimate);
                let exact = (a == 0.0) | a.is_infinite();
                let bits = result_bits(if exact { estimate } else { refined * scale(a) }, [a]);
                (low[lane], high[lane]) = (bits as u32, (bits >> 32) as u32);
            }
            [low, high]
        },
    )
}

fn of_halves(form: &mut Form, ty: Type) -> Result<Compute> {
    let format = if matches!(ty, F16 | F16x2) { Format::F16 } else { Format::BF16 };
    let (to, [from]) = form.slots(ty, [ty])?;
    if form.opcode == "tanh" {
        return Ok(on_halves::<HyperbolicTangent>(to, from, ty, format, false));
    }
    if format == Format::BF16 {
        form.require("ftz")?;
    }
    Ok(on_halves::<Exponential>(to, from, ty, format, format == Format::BF16))
}

fn on_halves<F: Function>(to: Slot, from: Slot, ty: Type, format: Format, flush: bool) -> Compute {
    // The unit truncates, but still overflows to infinity.
    let narrow = move |_, result: f64| {
        let result = if result >= format.overflow() { f64::INFINITY } else { result };
        format.round(result, Rounding::Zero, flush)
    };
    map_rows(
        [to],
        #[inline(always)]
        move |registers: &Registers| {
            let (codes, mut results) = (registers.row(from), Row::ZERO);
            for shift in (0..ty.bits()).step_by(16) {
                let widen = |lane: usize| (format.value(codes[lane] >> shift) as f32).to_bits();
                let half = evaluate::<F>(&Row::from_fn(widen), narrow);
                results = Row::from_fn(|lane| results[lane] | half[lane] << shift);
            }
            [results]
        },
    )
}
