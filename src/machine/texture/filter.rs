//! The weighted sum of texels, rounded as the texture unit rounds it.

use smallvec::SmallVec;

use super::footprint::{ONE, Tap};
use super::{Texel, Texture};
use crate::alu::float::Format;
use crate::ptx::Type;

/// How many bits a texel keeps below the last one of the largest in its square.
const GUARD_BITS: i32 = 4;
/// Likewise for a square's sum, below an exponent that moves in steps of four.
const SUM_GUARD_BITS: i32 = 12;
const HALF_LEAST_EXPONENT: i32 = -13;

/// One channel of a texel, and its weight.
type Term = (u32, u32);

/// What a fetch returns for its taps, given the texel of each.
pub fn filter(texture: &Texture, taps: &[Tap], texels: &[Texel]) -> [u32; 4] {
    let format = texture.layout.format;
    let channel = |channel: usize| {
        let terms = taps.iter().zip(texels).map(|(tap, texel)| (texel[channel], tap.weight));
        let terms: SmallVec<[Term; 16]> = terms.collect();
        match format.channel {
            Type::F32 => filter_floats(Format::F32, &terms),
            Type::F16 => format.widened(filter_floats(Format::F16, &terms), false),
            ty => filter_normalized(ty, &terms).to_bits(),
        }
    };
    match taps.len() {
        0 => [0; 4],
        1 => texture.returned(texels[0]),
        _ => std::array::from_fn(|at| if at < format.channels as usize { channel(at) } else { 0 }),
    }
}

/// Normalised integers are filtered to 16 bits, whatever their own width.
fn filter_normalized(ty: Type, terms: &[Term]) -> f32 {
    let sum: i32 = terms.iter().map(|&(value, weight)| value as i32 * weight as i32).sum();
    let sixteen_bits = match ty {
        Type::U8 => (sum * 257 + 128) >> 8,
        // Close to a product with 32767 / (127 * 256).
        Type::S8 => sum + (((sum >> 4) + (sum >> 12) + 4) >> 3),
        _ => (sum + 128) >> 8,
    };
    let maximum = if ty.is_signed() { i16::MAX.into() } else { f32::from(u16::MAX) };
    (sixteen_bits as f32 / maximum).max(-1.0)
}

/// Every step is exact in an `f64`, apart from the roundings that are spelled out.
fn filter_floats(format: Format, terms: &[Term]) -> u32 {
    let is_single = format == Format::F32;
    let precision =
        if is_single { f32::MANTISSA_DIGITS } else { half::f16::MANTISSA_DIGITS } as i32;
    let value = |&(code, _): &Term| format.read(code, is_single);
    let counts = |term: &&Term| term.1 > 0;
    // A plain sum has the right NaNs, infinities and sign of zero.
    let plain: f64 = terms.iter().filter(counts).map(value).sum();
    let largest_exponent = |terms: &[Term]| {
        let values = terms.iter().filter(counts).map(value).filter(|&value| value != 0.0);
        values.map(exponent).max()
    };
    let largest = match largest_exponent(terms) {
        _ if plain.is_nan() => return format.nan(),
        Some(largest) if plain.is_finite() => largest,
        _ => return format.nearest(plain),
    };
    let sum_place = (largest + 2).div_euclid(4) * 4 - 2 - precision - SUM_GUARD_BITS;
    let square_sum = |square: &[Term]| {
        let place = largest_exponent(square)? - precision - GUARD_BITS;
        let product = |term: &Term| rounded(value(term), place, f64::trunc) * f64::from(term.1);
        let sum: f64 = square.iter().filter(counts).map(product).sum();
        Some(rounded(sum / f64::from(ONE), sum_place, f64::floor))
    };
    let sum: f64 = terms.chunks(4).filter_map(square_sum).sum();
    let top = if is_single { exponent(sum) } else { exponent(sum).max(HALF_LEAST_EXPONENT) };
    format.flushed(format.nearest(rounded(sum, top - precision, f64::round)), is_single)
}

/// That of the first power of two above `value`.
fn exponent(value: f64) -> i32 {
    libm::frexp(value).1
}

/// To a multiple of two to the power of `place`.
fn rounded(value: f64, place: i32, round: fn(f64) -> f64) -> f64 {
    libm::scalbn(round(libm::scalbn(value, -place)), place)
}
