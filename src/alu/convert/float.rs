//! Conversions to one float.

use super::{flushes, reader};
use crate::alu::float::double::{self, result_bits};
use crate::alu::float::{Clamp, Format, Mode, Rounding};
use crate::alu::float::{canonical_f32, f16_to_f32, f32_to_bf16, f32_to_f16, flush_f32};
use crate::alu::form::Form;
use crate::alu::width::Width;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{map1, per_lane};
use crate::lanes::{Compute, Slot};
use crate::ptx::Type::{self, *};

pub fn from_integer(form: &mut Form, to_type: Type, from_type: Type) -> Result<Computation> {
    let rounding = form.one_of(&Rounding::NAMES)?;
    flushes(form, to_type, from_type); // No integer is subnormal.
    let clamp = if form.flag("sat") { Clamp::Unit } else { Clamp::None };
    let [source] = form.sources([from_type])?;
    let result = form.operands.destination(0, to_type)?;
    let (to, from, width) = (result.slot, [source.slot], Width::of(from_type));
    let plain =
        rounding == Rounding::Nearest && clamp == Clamp::None && result.wide == (to_type == F64);
    Ok(Unit::Convert.runs(match (to_type, from_type) {
        (F32, U64) if plain => map1(to, from, |a: u64| a as f32),
        (F32, S64) if plain => map1(to, from, |a: i64| a as f32),
        (F32, U32) if plain => map1(to, from, |a: u32| a as f32),
        (F32, _) if plain => map1(to, from, move |a| width.extend_word(a) as i32 as f32),
        (F64, U64) if plain => map1(to, from, |a: u64| a as f64),
        (F64, S64) if plain => map1(to, from, |a: i64| a as f64),
        (F64, U32) if plain => map1(to, from, |a: u32| f64::from(a)),
        (F64, _) if plain => map1(to, from, move |a| f64::from(width.extend_word(a) as i32)),
        _ => per_lane([result], [source], move |[a]| match Format::of(to_type) {
            Some(format) => {
                let mode = Mode { format, rounding, flush: false, clamp };
                [mode.round(rounded_to_odd(width.read(a))).into()]
            }
            None => [clamp.apply(double::from_integer(width.read(a), rounding)).to_bits()],
        }),
    }))
}

/// A double that rounds to any narrower format as `value` does.
fn rounded_to_odd(value: i128) -> f64 {
    let size = value.unsigned_abs() as u64;
    let dropped = (u64::BITS - f64::MANTISSA_DIGITS).saturating_sub(size.leading_zeros());
    let inexact = size.trailing_zeros() < dropped;
    let size = ((size >> dropped | u64::from(inexact)) << dropped) as f64;
    if value < 0 { -size } else { size }
}

/// A conversion between floats.
#[derive(Clone, Copy)]
struct Conversion {
    to: Type,
    from: Type,
    rounding: Rounding,
    /// Whether `rounding` is to a whole number.
    whole: bool,
    flush: bool,
    clamp: Clamp,
    finite: bool,
}

pub fn from_float(form: &mut Form, to: Type, from: Type) -> Result<Computation> {
    let whole = if to == from { form.modifiers.choice(&Rounding::WHOLE_NAMES) } else { None };
    let rounding = match whole {
        Some(rounding) => rounding,
        None if to.bits() < from.bits() => form.one_of(&Rounding::NAMES)?,
        None => form.modifiers.choice(&Rounding::NAMES).unwrap_or(Rounding::Nearest),
    };
    let to_half = from == F32 && to.bits() == 16;
    let clamp = match () {
        _ if form.flag("sat") => Clamp::Unit,
        _ if to_half && form.flag("relu") => Clamp::Relu,
        _ => Clamp::None,
    };
    let (flush, finite) = (flushes(form, to, from), to_half && form.flag("satfinite"));
    let conversion =
        Conversion { to, from, rounding, whole: whole.is_some(), flush, clamp, finite };
    let [source] = form.sources([from])?;
    let result = form.operands.destination(0, to)?;
    let fits = result.wide == (to == F64);
    let common = fits.then(|| conversion.vectorised(result.slot, [source.slot])).flatten();
    let general = || per_lane([result], [source], move |[a]| [conversion.apply(a)]);
    Ok(Unit::Convert.runs(common.unwrap_or_else(general)))
}

impl Conversion {
    /// A loop of its own, for the forms that compilers commonly emit.
    fn vectorised(self, to: Slot, from: [Slot; 1]) -> Option<Compute> {
        let Self { rounding, flush, .. } = self;
        let read = move |a: f32| if flush { flush_f32(a) } else { a };
        let plain = rounding == Rounding::Nearest && !flush && !self.finite;
        Some(match (self.to, self.from, self.clamp) {
            (F32, F32, Clamp::None) if self.whole => {
                map1(to, from, move |a| canonical_f32(rounding.whole(read(a).into()) as f32))
            }
            (F64, F64, Clamp::None) if self.whole => {
                map1(to, from, move |a| result_bits(rounding.whole(a), [a]))
            }
            (F32, F32, Clamp::Unit) if !self.whole => {
                map1(to, from, move |a| if read(a) > 0.0 { a.min(1.0) } else { 0.0 })
            }
            (F32, F16, Clamp::None) => map1(to, from, |a| canonical_f32(f16_to_f32(a))),
            (F32, Bf16, Clamp::None) if !flush => map1(to, from, |a: u32| a << 16),
            (F16, F32, Clamp::None) if plain => map1(to, from, f32_to_f16),
            (Bf16, F32, Clamp::None) if plain => map1(to, from, f32_to_bf16),
            (F64, F32, Clamp::None) if !flush => {
                map1(to, from, |a: f32| result_bits(a.into(), [Format::F32.value(a.to_bits())]))
            }
            (F32, F64, Clamp::None) if plain => map1(to, from, |a: f64| {
                if a.is_nan() { Format::F32.narrowed_nan(a) } else { (a as f32).to_bits() }
            }),
            _ => return None,
        })
    }

    fn apply(self, bits: u64) -> u64 {
        let Self { to, from, rounding, flush, .. } = self;
        // Between singles or doubles this is a copy, which leaves a NaN as it is.
        if to == from && to.bits() > 16 && !(self.whole || flush) && self.clamp == Clamp::None {
            return bits & Width::of(to).mask();
        }
        let operand = match (to, from) {
            // The hardware flushes with an addition, which makes a NaN canonical.
            (F64, F32) if flush => {
                reader(F32, true)(canonical_f32(f32::from_bits(bits as u32)).into())
            }
            // It does not flush at all on the way to `.f16`, whatever the manual says.
            (F16, _) => reader(from, false)(bits),
            _ => reader(from, flush)(bits),
        };
        let value = self.clamp.apply(if self.whole { rounding.whole(operand) } else { operand });
        let Some(format) = Format::of(to) else { return result_bits(value, [operand]) };
        if value.is_nan() && from == F64 {
            return format.narrowed_nan(operand).into();
        }
        let code = format.round(value, rounding, flush && to == F32);
        if self.finite { format.made_finite(code) } else { code }.into()
    }
}

pub fn to_tf32(form: &mut Form) -> Result<Computation> {
    const DROPPED: u32 = 13;
    let modes = [("rna", None), ("rn", Some(Rounding::Nearest)), ("rz", Some(Rounding::Zero))];
    let rounding = form.one_of(&modes)?;
    let finite = form.flag("satfinite");
    form.require("f32")?;
    let (to, from) = form.slots(B32, [F32])?;
    let format = Format::TF32;
    let place = move |code: u32| if finite { format.made_finite(code) } else { code } << DROPPED;
    Ok(Unit::Convert.runs(match rounding {
        Some(rounding) => {
            let clamp = if form.flag("relu") { Clamp::Relu } else { Clamp::None };
            let mode = Mode { format, rounding, flush: false, clamp };
            map1(to, from, move |a: f32| place(mode.round(a.into())))
        }
        // Ties go away from zero. ptxas does this on the bits, so a NaN is only cut short, and
        // `.satfinite` takes one off whatever is not finite.
        None => map1(to, from, move |a: f32| {
            let half = u32::from(a.is_finite()) << (DROPPED - 1);
            let code = a.to_bits().wrapping_add(half) >> DROPPED;
            let beyond = !f32::from_bits(code << DROPPED).is_finite();
            (code - u32::from(finite & beyond)) << DROPPED
        }),
    }))
}
