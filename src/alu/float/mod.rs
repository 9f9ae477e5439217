//! Floating-point instructions, and the scalar arithmetic that atomics and matrices share.
//!
//! Hosts disagree about the bits of a NaN, so no result takes them from the host. In 32 bits and
//! fewer a NaN result is all ones but the sign; a double keeps the payload of a NaN operand.

mod approximate;
mod arithmetic;
mod divide;
pub mod double;
mod extreme;
mod format;
mod mode;
mod segments;
mod sign;
mod single;
mod special;
#[cfg(test)]
mod tests;

pub(crate) use format::power_of_two;
pub use format::{Format, Rounding};
pub use mode::{Clamp, Mode};
pub use single::{canonical_f32, f16_to_f32, f32_to_bf16, f32_to_f16, flush_f32};

use super::form::Form;
use super::{Decoder, Modifiers, Unit};
use crate::ptx::Type;

const TYPE_NAMES: [&str; 7] = ["f32", "f64", "f16", "f16x2", "bf16", "bf16x2", "f32x2"];
const HALVES: &[Type] = &[Type::F16, Type::F16x2, Type::Bf16, Type::Bf16x2];
const REALS: &[Type] = &[Type::F32, Type::F64];

pub(super) fn decoder(opcode: &str, modifiers: &Modifiers) -> Option<Decoder> {
    let is_float = || TYPE_NAMES.iter().any(|name| modifiers.has(name));
    Some(match opcode {
        "add" | "sub" | "mul" | "mad" if is_float() => arithmetic::decode,
        "fma" => arithmetic::decode,
        "min" | "max" if is_float() => extreme::decode,
        "abs" | "neg" if is_float() => sign::abs_or_neg,
        "copysign" => sign::copysign,
        "div" if is_float() => divide::decode,
        "rcp" | "sqrt" => divide::decode,
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => approximate::decode,
        _ => return None,
    })
}

/// Takes `.ftz` where `ty` allows it. On sm_1x, `.f32` always flushes.
pub(super) fn flushes(form: &mut Form, ty: Type) -> bool {
    matches!(ty, Type::F32 | Type::F16 | Type::F16x2) && form.flag("ftz")
        || ty == Type::F32 && form.is_first_generation()
}

fn unit(ty: Type) -> Unit {
    match ty {
        Type::F32 => Unit::Single,
        Type::F64 => Unit::Double,
        _ => Unit::Half,
    }
}

/// Applies `f` to the low halves of its operands and to their high halves. `f` must ignore the
/// bits above a half.
#[inline(always)]
fn by_halves<const N: usize>(mut words: [u32; N], f: impl Fn([u32; N]) -> u32) -> u32 {
    let low = f(words);
    for word in &mut words {
        *word >>= 16;
    }
    low | f(words) << 16
}
