//! `div`, `rcp` and `sqrt`, correctly rounded.

use super::double::{self, result_bits};
use super::single::flushed_result;
use super::{Clamp, Format, Mode, REALS, Rounding};
use super::{approximate, canonical_f32, flush_f32, flushes};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::Compute;
use crate::lanes::ops::{map1, map2};
use crate::ptx::Type::*;

pub fn decode(form: &mut Form) -> Result<Computation> {
    let named = form.modifiers.choice(&Rounding::NAMES);
    // Before PTX 1.4 these had no modifier, and meant `.approx.ftz.f32` or `.rn.f64`.
    if named.is_none() && (form.modifiers.has("f32") || form.modifiers.has("approx")) {
        return approximate::decode(form);
    }
    let rounding = named.unwrap_or(Rounding::Nearest);
    Ok(match form.ty(&[REALS])? {
        F64 => Unit::DoubleDivide.runs(of_doubles(form, rounding)?),
        _ => {
            let flush = flushes(form, F32);
            let mode = Mode { format: Format::F32, rounding, flush, clamp: Clamp::None };
            Unit::SingleDivide.runs(match rounding {
                Rounding::Nearest => nearest_single(form, flush)?,
                _ => directed_single(form, mode)?,
            })
        }
    })
}

fn nearest_single(form: &mut Form, flush: bool) -> Result<Compute> {
    let (to, from @ [a]) = form.slots(F32, [F32])?;
    Ok(match (form.opcode, flush) {
        ("sqrt", false) => map1(to, from, |a: f32| canonical_f32(a.sqrt())),
        ("sqrt", true) => map1(to, from, |a| canonical_f32(flush_f32(a).sqrt())),
        ("rcp", false) => map1(to, from, |a: f32| canonical_f32(1.0 / a)),
        ("rcp", true) => map1(to, from, |a| flushed_result(|k| k / flush_f32(a))),
        _ => {
            let from = [a, form.operands.source(2, F32)?.slot];
            if flush {
                map2(to, from, |a, b| flushed_result(|k| k * flush_f32(a) / flush_f32(b)))
            } else {
                map2(to, from, |a: f32, b: f32| canonical_f32(a / b))
            }
        }
    })
}

/// A double's quotient or root of singles lands on a single only when it is exact.
fn directed_single(form: &mut Form, mode: Mode) -> Result<Compute> {
    let read = move |bits: u64| mode.read(bits as u32);
    match form.opcode {
        "sqrt" => form.per_lane(F32, [F32], move |[a]| mode.round(read(a).sqrt()).into()),
        "rcp" => form.per_lane(F32, [F32], move |[a]| mode.round(1.0 / read(a)).into()),
        _ => form.per_lane(F32, [F32; 2], move |[a, b]| mode.round(read(a) / read(b)).into()),
    }
}

fn of_doubles(form: &mut Form, rounding: Rounding) -> Result<Compute> {
    let nearest = rounding == Rounding::Nearest;
    if form.opcode == "div" {
        let (to, from) = form.slots(F64, [F64; 2])?;
        return Ok(if nearest {
            map2(to, from, |a, b| result_bits(a / b, [a, b]))
        } else {
            map2(to, from, move |a, b| result_bits(double::div(a, b, rounding), [a, b]))
        });
    }
    let (to, from) = form.slots(F64, [F64])?;
    Ok(match (form.opcode, nearest) {
        ("sqrt", true) => map1(to, from, |a: f64| result_bits(a.sqrt(), [a])),
        ("sqrt", false) => map1(to, from, move |a| result_bits(double::sqrt(a, rounding), [a])),
        (_, true) => map1(to, from, |a| result_bits(1.0 / a, [a])),
        (_, false) => map1(to, from, move |a| result_bits(double::div(1.0, a, rounding), [a])),
    })
}
