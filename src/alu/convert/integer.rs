//! Conversions to integers. A result is extended by its own sign to fill a wider register.

use super::{flushes, reader};
use crate::alu::float::{Rounding, flush_f32};
use crate::alu::form::Form;
use crate::alu::width::{Width, low_word};
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map1, per_lane};
use crate::ptx::Type::{self, *};

pub fn from_integer(form: &mut Form, to_type: Type, from_type: Type) -> Result<Computation> {
    let [source] = form.sources([from_type])?;
    let result = form.operands.destination(0, to_type)?;
    let (narrow, wide) = (Width::of(from_type), Width::of(to_type));
    if form.flag("sat") {
        let clamp = move |[a]: [u64; 1]| [wide.saturate(narrow.read(a)) as u64];
        return Ok(Unit::Convert.runs(per_lane([result], [source], clamp)));
    }
    let (to, from) = (result.slot, [source.slot]);
    Ok(Unit::Move.runs(match (to_type, from_type) {
        (U64 | S64, U32) => map1(to, from, |a: u32| u64::from(a)),
        (U64 | S64, S32) => map1(to, from, |a: i32| i64::from(a)),
        _ if !result.wide => map1(to, from, move |a| wide.extend_word(narrow.extend_word(a))),
        (_, U64 | S64) => map1(to, from, move |a| wide.extend(a)),
        _ => map1(to, from, move |a: u32| wide.extend(narrow.extend(a.into()))),
    }))
}

pub fn from_float(form: &mut Form, to_type: Type, from_type: Type) -> Result<Computation> {
    let rounding = form.one_of(&Rounding::WHOLE_NAMES)?;
    let flush = flushes(form, to_type, from_type);
    form.flag("sat"); // These conversions saturate anyway.
    let [source] = form.sources([from_type])?;
    let result = form.operands.destination(0, to_type)?;
    let width = Width::of(to_type);
    let nan = match from_type == F64 || width.bits == 64 {
        true => width.extend(1 << (width.bits - 1)),
        false => 0,
    };
    let (min, max) = (width.min() as f64, width.max() as f64);
    let word = move |value: f64| {
        let whole = low_word(rounding.whole(value).max(min).min(max));
        if value.is_nan() { nan as u32 } else { whole }
    };
    Ok(Unit::Convert.runs(match (from_type, result.wide) {
        (F32, false) => map1(result.slot, [source.slot], move |a: f32| {
            word(if flush { flush_f32(a) } else { a }.into())
        }),
        (F64, false) => map1(result.slot, [source.slot], word),
        (F64, true) if to_type == S64 && rounding == Rounding::Zero => {
            map1(result.slot, [source.slot], |a: f64| if a.is_nan() { i64::MIN } else { a as i64 })
        }
        _ => {
            let read = reader(from_type, flush);
            per_lane([result], [source], move |[a]| match read(a) {
                value if value.is_nan() => [nan],
                value => [width.saturate(rounding.whole(value) as i128) as u64],
            })
        }
    }))
}

/// `cvt.pack`.
pub fn pack(form: &mut Form) -> Result<Computation> {
    let [u, s] = [false, true].map(|signed| move |bits| Width { bits, signed });
    form.require("sat")?;
    let width = form.one_of(&[
        ("u16", u(16)),
        ("s16", s(16)),
        ("u8", u(8)),
        ("s8", s(8)),
        ("u4", u(4)),
        ("s4", s(4)),
        ("u2", u(2)),
        ("s2", s(2)),
    ])?;
    form.require("s32")?;
    let field = move |bits: u64| width.saturate((bits as i32).into()) as u64 & width.mask();
    let pair = move |a, b| field(a) << width.bits | field(b);
    Ok(Unit::Convert.runs(if width.bits == 16 {
        form.per_lane(U32, [S32; 2], move |[a, b]| pair(a, b))?
    } else {
        form.require("b32")?;
        form.per_lane(U32, [S32, S32, B32], move |[a, b, c]| c << (2 * width.bits) | pair(a, b))?
    }))
}
