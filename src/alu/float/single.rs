//! Branch-free steps on `f32`, for the forms that run on the host's own arithmetic.

const SIGN: u32 = 1 << 31;
const NAN: u32 = !SIGN;

/// The bits of a result.
#[inline(always)]
pub fn canonical_f32(value: f32) -> u32 {
    if value.is_nan() { NAN } else { value.to_bits() }
}

/// `.ftz`: a subnormal number becomes a zero of the same sign.
#[inline(always)]
pub fn flush_f32(value: f32) -> f32 {
    zero_if(value.abs() < f32::MIN_POSITIVE, value)
}

#[inline(always)]
fn zero_if(tiny: bool, value: f32) -> f32 {
    f32::from_bits(value.to_bits() & if tiny { SIGN } else { u32::MAX })
}

/// The bits of an inexact result under `.ftz`, which judges it as if the exponent had no bound.
/// `scaled(k)` computes `k` times the result: twice it has all its digits where that matters.
#[inline(always)]
pub fn flushed_result(scaled: impl Fn(f32) -> f32) -> u32 {
    canonical_f32(zero_if(scaled(2.0).abs() < 2.0 * f32::MIN_POSITIVE, scaled(1.0)))
}

/// The difference between the exponent biases of `f32` and `f16`, in place.
const REBIAS: u32 = (127 - 15) << 23;

/// Exact. A NaN stays a NaN.
#[inline(always)]
pub fn f16_to_f32(code: u16) -> f32 {
    let (sign, size) = (u32::from(code & 0x8000) << 16, u32::from(code & 0x7fff));
    let subnormal = (size as i32 as f32 / (1 << 24) as f32).to_bits();
    let normal = (size << 13) + if size >= 0x7c00 { 2 * REBIAS } else { REBIAS };
    f32::from_bits(sign | if size < 0x400 { subnormal } else { normal })
}

/// Drops the lowest `count` bits, rounding to nearest even.
#[inline(always)]
fn shorten(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + (bits >> count & 1)) >> count
}

/// Rounds to nearest.
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u32 {
    let size = value.abs().to_bits();
    // The last place of 0.5 is that of a subnormal `f16`, so the addition does the rounding.
    let subnormal = (value.abs() + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
    let normal = shorten(size.wrapping_sub(REBIAS), 13).min(0x7c00);
    let code = if size < REBIAS + (1 << 23) { subnormal } else { normal };
    if value.is_nan() { 0x7fff } else { code | (value.to_bits() & SIGN) >> 16 }
}

/// Rounds to nearest.
#[inline(always)]
pub fn f32_to_bf16(value: f32) -> u32 {
    if value.is_nan() { 0x7fff } else { shorten(value.to_bits(), 16) }
}

/// An inexact sum gets an odd last digit, which lets a second, coarser rounding come out right.
#[inline(always)]
pub fn sum_rounded_to_odd(a: f32, b: f32) -> f32 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let overshot = (error.to_bits() ^ sum.to_bits()) >> 31;
    if error.abs() > 0.0 { f32::from_bits(sum.to_bits().wrapping_sub(overshot) | 1) } else { sum }
}
