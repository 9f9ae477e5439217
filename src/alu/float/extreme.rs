//! `min` and `max`.

use super::double::result_bits;
use super::{Format, HALVES, REALS, flushes, unit};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map2, map3};
use crate::ptx::Type::*;

#[derive(Clone, Copy)]
struct Extreme {
    format: Format,
    max: bool,
    flush: bool,
    /// `.NaN`: a NaN wins over a number.
    keeps_nan: bool,
    absolute: bool,
    xor_sign: bool,
}

impl Extreme {
    #[inline(always)]
    fn of(self, a: u32, b: u32) -> u32 {
        let format = self.format;
        let kept = if self.absolute { format.nan() } else { u32::MAX };
        let operand = |code: u32| format.flushed(code & kept, self.flush);
        let chosen = format.extreme(operand(a), operand(b), self.max);
        let sign = if self.xor_sign { (a ^ b) & format.sign() } else { 0 };
        let any_nan = format.is_nan(a) | format.is_nan(b);
        if format.is_nan(chosen) | self.keeps_nan & any_nan { format.nan() } else { chosen | sign }
    }
}

pub fn decode(form: &mut Form) -> Result<Computation> {
    let max = form.opcode == "max";
    let ty = form.ty(&[REALS, HALVES])?;
    let (to, from @ [a, b]) = form.slots(ty, [ty; 2])?;
    let Some(format) = Format::of(ty) else {
        return Ok(Unit::Double.runs(map2(to, from, move |a, b| of_doubles(a, b, max))));
    };
    let three = ty == F32 && form.operands.count() == 4;
    let xor_sign = !three && form.flag("xorsign");
    if xor_sign {
        form.require("abs")?;
    }
    let absolute = xor_sign || three && form.flag("abs");
    let (flush, keeps_nan) = (flushes(form, ty), form.flag("NaN"));
    let extreme = Extreme { format, max, flush, keeps_nan, absolute, xor_sign };
    Ok(unit(ty).runs(match ty {
        F32 if three => {
            let from = [a, b, form.operands.source(3, ty)?.slot];
            map3(to, from, move |a, b, c| extreme.of(extreme.of(a, b), c))
        }
        F32 if !(flush || keeps_nan || absolute) => {
            map2(to, from, move |a, b| Format::F32.extreme(a, b, max))
        }
        F16x2 | Bf16x2 => map2(to, from, move |a: u32, b: u32| {
            extreme.of(a, b) | extreme.of(a >> 16, b >> 16) << 16
        }),
        _ => map2(to, from, move |a, b| extreme.of(a, b)),
    }))
}

#[inline(always)]
fn of_doubles(a: f64, b: f64, max: bool) -> u64 {
    let first = b.is_nan() | !a.is_nan() & (a.total_cmp(&b).is_gt() == max);
    result_bits(if first { a } else { b }, [b])
}
