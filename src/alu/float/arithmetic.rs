//! `add`, `sub`, `mul`, `fma` and `mad` in every format.

use super::double::{self, result_bits};
use super::single::{f16_to_f32, f32_to_bf16, f32_to_f16, flushed_result, sum_rounded_to_odd};
use super::{Clamp, Format, HALVES, Mode, REALS, Rounding};
use super::{by_halves, canonical_f32, flush_f32, flushes, unit};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{Register, map2, map3, per_lane};
use crate::lanes::{Compute, Slot};
use crate::ptx::Type::{self, *};

/// What a bulk tensor copy fills in beyond a tensor's edge, in both 16-bit formats.
const OUT_OF_BOUNDS_NAN: u32 = 0x7ff7;

#[derive(Clone, Copy, PartialEq)]
enum Operation {
    Add,
    Subtract,
    Multiply,
    Fused,
}

impl Operation {
    /// Only a fused operation has a third operand; the others repeat their second.
    fn sources(self, form: &mut Form, [leading, last]: [Type; 2]) -> Result<[Register; 3]> {
        match self {
            Self::Fused => form.sources([leading, leading, last]),
            _ => form.sources([leading, last]).map(|[a, b]| [a, b, b]),
        }
    }

    fn slots(self, form: &mut Form, ty: Type) -> Result<(Slot, [Slot; 3])> {
        let from = self.sources(form, [ty; 2])?.map(|register| register.slot);
        Ok((form.destination(ty)?.slot, from))
    }

    /// Every operation as one exact product and one sum.
    #[inline(always)]
    fn apply(self, mode: Mode, [a, b, c]: [f64; 3]) -> u32 {
        let product = if (self == Self::Add) | (self == Self::Subtract) { a } else { a * b };
        let addend = if self == Self::Subtract { -c } else { c };
        mode.sum(product, if self == Self::Multiply { 0f64.copysign(product) } else { addend })
    }

    #[inline(always)]
    fn on_codes(self, mode: Mode, [a, b, c]: [u32; 3]) -> u32 {
        self.apply(mode, [mode.read(a), mode.read(b), mode.read(c)])
    }

    /// Singles suffice for unmodified halves: they hold every product of two `f16`, and round a
    /// lone sum or product of `bf16` with digits to spare.
    #[inline(always)]
    fn on_singles(self, [a, b, c]: [f32; 3]) -> f32 {
        let product = if (self == Self::Add) | (self == Self::Subtract) { a } else { a * b };
        let addend = if self == Self::Subtract { -c } else { c };
        sum_rounded_to_odd(product, if self == Self::Multiply { -0.0 } else { addend })
    }

    #[inline(always)]
    fn on_f16(self, [a, b, c]: [u32; 3]) -> u32 {
        let widen = f16_to_f32;
        f32_to_f16(self.on_singles([widen(a as u16), widen(b as u16), widen(c as u16)]))
    }

    #[inline(always)]
    fn on_bf16(self, [a, b, c]: [u32; 3]) -> u32 {
        let widen = f32::from_bits;
        f32_to_bf16(self.on_singles([widen(a << 16), widen(b << 16), widen(c << 16)]))
    }
}

pub fn decode(form: &mut Form) -> Result<Computation> {
    let operation = match form.opcode {
        "add" => Operation::Add,
        "sub" => Operation::Subtract,
        "mul" => Operation::Multiply,
        _ => Operation::Fused,
    };
    if form.flag("f32x2") {
        return Ok(Unit::Single.runs(single_pair(form, operation)?));
    }
    let ty = form.ty(&[REALS, HALVES])?;
    let modes = if HALVES.contains(&ty) { &Rounding::NAMES[..1] } else { &Rounding::NAMES };
    let named = form.modifiers.choice(modes);
    let rounding = named.unwrap_or(Rounding::Nearest);
    let Some(format) = Format::of(ty) else {
        return Ok(Unit::Double.runs(of_doubles(form, operation, rounding)?));
    };
    let clamp = match ty {
        F32 | F16 | F16x2 if form.flag("sat") => Clamp::Unit,
        _ if ty != F32 && operation == Operation::Fused && form.flag("relu") => Clamp::Relu,
        _ => Clamp::None,
    };
    let mode = Mode { format, rounding, flush: flushes(form, ty), clamp };
    Ok(unit(ty).runs(if ty != F32 {
        of_halves(form, operation, mode, ty)?
    } else if let Some(narrow) = form.modifiers.choice(&[("f16", F16), ("bf16", Bf16)]) {
        mixed(form, operation, mode, narrow)?
    } else if form.opcode == "mad" && named.is_none() && form.is_first_generation() {
        form.per_lane(F32, [F32; 3], move |bits| truncating_mad(mode, bits).into())?
    } else {
        of_singles(form, operation, mode)?
    }))
}

fn of_singles(form: &mut Form, operation: Operation, mode: Mode) -> Result<Compute> {
    use {Operation::*, canonical_f32 as bits, flush_f32 as ftz};
    let (to, from @ [a, b, _]) = operation.slots(form, F32)?;
    if mode.rounding != Rounding::Nearest || mode.clamp != Clamp::None {
        return Ok(map3(to, from, move |a, b, c| {
            operation.on_codes(Mode { format: Format::F32, ..mode }, [a, b, c])
        }));
    }
    Ok(match (operation, mode.flush) {
        (Add, false) => map2(to, [a, b], |a: f32, b: f32| bits(a + b)),
        (Subtract, false) => map2(to, [a, b], |a: f32, b: f32| bits(a - b)),
        (Multiply, false) => map2(to, [a, b], |a: f32, b: f32| bits(a * b)),
        (Fused, false) => map3(to, from, |a: f32, b, c| bits(a.mul_add(b, c))),
        (Add, true) => map2(to, [a, b], |a, b| bits(ftz(ftz(a) + ftz(b)))),
        (Subtract, true) => map2(to, [a, b], |a, b| bits(ftz(ftz(a) - ftz(b)))),
        (Multiply, true) => map2(to, [a, b], |a, b| flushed_result(|k| k * ftz(a) * ftz(b))),
        (Fused, true) => {
            map3(to, from, |a, b, c| flushed_result(|k| (k * ftz(a)).mul_add(ftz(b), k * ftz(c))))
        }
    })
}

fn of_doubles(form: &mut Form, operation: Operation, rounding: Rounding) -> Result<Compute> {
    use Operation::*;
    let (to, from @ [a, b, _]) = operation.slots(form, F64)?;
    Ok(match (operation, rounding == Rounding::Nearest) {
        (Add, true) => map2(to, [a, b], |a, b| result_bits(a + b, [b, a])),
        (Subtract, true) => map2(to, [a, b], |a, b| result_bits(a - b, [b, a])),
        (Multiply, true) => map2(to, [a, b], |a, b| result_bits(a * b, [b, a])),
        (Fused, true) => map3(to, from, |a: f64, b, c| result_bits(a.mul_add(b, c), [b, c, a])),
        _ => {
            let wide = |slot| Register { slot, wide: true };
            per_lane([wide(to)], from.map(wide), move |bits| {
                let [a, b, c] = bits.map(f64::from_bits);
                let result = match operation {
                    Add => double::add(a, b, rounding),
                    Subtract => double::add(a, -b, rounding),
                    Multiply => double::mul(a, b, rounding),
                    Fused => double::fma(a, b, c, rounding),
                };
                [result_bits(result, [b, c, a])]
            })
        }
    })
}

fn of_halves(form: &mut Form, operation: Operation, mode: Mode, ty: Type) -> Result<Compute> {
    if operation == Operation::Fused && form.flag("oob") {
        let fma = move |codes @ [a, b, _]: [u32; 3]| {
            let outside = [a, b].iter().any(|code| code & 0x7fff == OUT_OF_BOUNDS_NAN);
            if outside { 0 } else { operation.on_codes(mode, codes) }
        };
        let pair = move |bits: [u64; 3]| by_halves(bits.map(|word| word as u32), fma).into();
        return form.per_lane(ty, [ty; 3], pair);
    }
    let (to, from) = operation.slots(form, ty)?;
    let plain = !mode.flush && mode.clamp == Clamp::None;
    Ok(match ty {
        F16 if plain => map3(to, from, move |a, b, c| operation.on_f16([a, b, c])),
        F16x2 if plain => map3(to, from, move |a, b, c| {
            operation.on_f16([a, b, c]) | operation.on_f16([a >> 16, b >> 16, c >> 16]) << 16
        }),
        Bf16 | Bf16x2 if operation != Operation::Fused => map3(to, from, move |a, b, c| {
            operation.on_bf16([a, b, c]) | operation.on_bf16([a >> 16, b >> 16, c >> 16]) << 16
        }),
        F16 | Bf16 => map3(to, from, move |a, b, c| operation.on_codes(mode, [a, b, c])),
        _ => map3(to, from, move |a, b, c| {
            operation.on_codes(mode, [a, b, c])
                | operation.on_codes(mode, [a >> 16, b >> 16, c >> 16]) << 16
        }),
    })
}

/// An `f32` result and last operand, with narrow operands before it.
fn mixed(form: &mut Form, operation: Operation, mode: Mode, narrow: Type) -> Result<Compute> {
    let format = if narrow == F16 { Format::F16 } else { Format::BF16 };
    let from = operation.sources(form, [narrow, F32])?;
    Ok(per_lane([form.destination(F32)?], from, move |[a, b, c]| {
        let b = if operation == Operation::Fused { format } else { Format::F32 }.value(b as u32);
        [operation.apply(mode, [format.value(a as u32), b, mode.read(c as u32)]).into()]
    }))
}

/// `.f32x2`.
fn single_pair(form: &mut Form, operation: Operation) -> Result<Compute> {
    let rounding = form.modifiers.choice(&Rounding::NAMES).unwrap_or(Rounding::Nearest);
    let mode = Mode { format: Format::F32, rounding, flush: form.flag("ftz"), clamp: Clamp::None };
    let from = operation.sources(form, [B64; 2])?;
    Ok(per_lane([form.destination(B64)?], from, move |bits| {
        let half = |shift: u32| operation.on_codes(mode, bits.map(|pair| (pair >> shift) as u32));
        [u64::from(half(0)) | u64::from(half(32)) << 32]
    }))
}

/// sm_1x cuts the product to 24 digits but leaves its exponent unbounded. Adding a zero is the
/// exception: that rounds the product as `mul` does.
fn truncating_mad(mode: Mode, bits: [u64; 3]) -> u32 {
    let [a, b, c] = bits.map(|code| mode.read(code as u32));
    let product = if c == 0.0 {
        mode.read(mode.format.round(a * b, mode.rounding, true))
    } else {
        f64::from_bits(
            (a * b).to_bits() & u64::MAX << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS),
        )
    };
    mode.sum(product, c)
}
