//! The special function unit, bit for bit.
//!
//! The leading bits of an operand choose a segment, and the next 17 go into that segment's
//! quadratic, whose result is truncated (Oberman and Siu, "A high-performance area-efficient
//! multifunction interpolator", 2005; the envytools project described the inexact squarer). The
//! unit takes subnormal operands for zero. Results are exact doubles, for the caller to cut short.

use std::sync::LazyLock;

use super::format::power_of_two;
use super::segments::{self, Segment};

const FRACTION_BITS: u32 = 23;
const FRACTION: u32 = (1 << FRACTION_BITS) - 1;
const OFFSET_BITS: u32 = 17;
/// The squarer never sees an offset's lowest two bits.
const SQUARED_BITS: u32 = OFFSET_BITS - 2;

static SQUARES: LazyLock<Box<[u16; 1 << SQUARED_BITS]>> = LazyLock::new(|| {
    // Each partial product is truncated before they are added.
    let square = |x: u16| {
        let partial = |bit: u32| (x >> bit & 1) * (x >> (SQUARED_BITS - 1 - bit));
        (0..SQUARED_BITS).map(partial).sum::<u16>() >> 1
    };
    Box::new(std::array::from_fn(|x| square(x as u16)))
});

#[derive(Clone, Copy)]
pub struct SpecialUnit {
    squares: &'static [u16; 1 << SQUARED_BITS],
}

/// The unbiased exponent and the fraction.
#[inline(always)]
fn split(a: f32) -> (i64, u32) {
    (i64::from(a.to_bits() >> FRACTION_BITS & 0xff) - 127, a.to_bits() & FRACTION)
}

/// The upper word of a double, as the unbiased exponent and the fraction of a single.
#[inline(always)]
fn split_double(a: f64) -> (i64, u32) {
    let upper = (a.to_bits() >> 32) as u32;
    (i64::from(upper >> 20 & 0x7ff) - 1023, upper << 3 & FRACTION)
}

/// A subnormal operand as a zero, for the cases whose result IEEE arithmetic gives exactly.
#[inline(always)]
fn flushed(a: f32) -> f64 {
    super::flush_f32(a).into()
}

impl SpecialUnit {
    pub fn get() -> Self {
        Self { squares: &SQUARES }
    }

    /// `position` is a segment's index above an offset within it.
    #[inline(always)]
    fn interpolate<const N: usize>(self, table: &[Segment; N], position: u32) -> i64 {
        let (constant, linear, quadratic) = table[(position >> OFFSET_BITS) as usize % N];
        let offset = position % (1 << OFFSET_BITS);
        let square = self.squares[(offset >> (OFFSET_BITS - SQUARED_BITS)) as usize];
        constant + i64::from(linear) * i64::from(offset) + i64::from(quadratic) * i64::from(square)
    }

    #[inline(always)]
    fn reciprocal_of(self, (exponent, fraction): (i64, u32)) -> f64 {
        let scaled = self.interpolate(&segments::RECIPROCAL, fraction << 1) as f64;
        // In two steps, since a double's own exponent would take one step out of range.
        scaled * power_of_two(-41) * power_of_two(1 - exponent)
    }

    #[inline(always)]
    fn reciprocal_root_of(self, (exponent, fraction): (i64, u32)) -> f64 {
        let position = (exponent as u32 & 1) << FRACTION_BITS | fraction;
        let scaled = match position {
            0 => 1 << 40,
            _ => self.interpolate(&segments::RECIPROCAL_ROOT, position),
        };
        scaled as f64 * power_of_two(-40 - (exponent >> 1))
    }

    #[inline(always)]
    pub fn rcp(self, a: f32) -> f64 {
        if a.is_normal() {
            self.reciprocal_of(split(a)).copysign(a.into())
        } else {
            1.0 / flushed(a)
        }
    }

    #[inline(always)]
    pub fn rsqrt(self, a: f32) -> f64 {
        match a.is_normal() && a > 0.0 {
            true => self.reciprocal_root_of(split(a)),
            false => 1.0 / flushed(a).sqrt(),
        }
    }

    /// `a` has no subnormal value and nothing in its lower word.
    #[inline(always)]
    pub fn rcp_double(self, a: f64) -> f64 {
        if a.is_normal() { self.reciprocal_of(split_double(a)).copysign(a) } else { 1.0 / a }
    }

    /// `a` has no subnormal value and nothing in its lower word.
    #[inline(always)]
    pub fn rsqrt_double(self, a: f64) -> f64 {
        match a.is_normal() && a > 0.0 {
            true => self.reciprocal_root_of(split_double(a)),
            false => 1.0 / a.sqrt(),
        }
    }

    #[inline(always)]
    pub fn sqrt(self, a: f32) -> f64 {
        if !(a.is_normal() && a > 0.0) {
            return flushed(a).sqrt();
        }
        let (exponent, fraction) = split(a);
        let position = (exponent as u32 & 1) << FRACTION_BITS | fraction;
        self.interpolate(&segments::ROOT, position) as f64 * power_of_two((exponent >> 1) - 40)
    }

    #[inline(always)]
    pub fn ex2(self, a: f32) -> f64 {
        let size = (a.abs().min(255.0) * (1 << FRACTION_BITS) as f32) as i32;
        // Negating takes the ones' complement, unless there is no fraction.
        let fixed = if a < 0.0 { -size - i32::from(size as u32 & FRACTION != 0) } else { size };
        let scaled = self.interpolate(&segments::EXPONENTIAL, fixed as u32 & FRACTION) as f64;
        let result = scaled * power_of_two(i64::from(fixed >> FRACTION_BITS) - 38);
        if a.is_nan() { f64::NAN } else { result }
    }

    #[inline(always)]
    pub fn lg2(self, a: f32) -> f64 {
        if !(a.is_normal() && a > 0.0) || a == 1.0 {
            return libm::log2(flushed(a));
        }
        let (exponent, fraction) = split(a);
        let fixed = (exponent << 36) + (self.interpolate(&segments::LOGARITHM, fraction) >> 2);
        // Here too, negating takes the ones' complement.
        (fixed + i64::from(fixed < 0)) as f64 * power_of_two(-36)
    }

    /// The sine of the size of `a`, `quarters` of a turn further on.
    #[inline(always)]
    fn sine(self, a: f32, quarters: u32) -> f64 {
        const TURNS_PER_RADIAN: f32 = f32::from_bits(0x3e22_f983);
        let turns = f64::from(truncate(f64::from(a.abs()) * f64::from(TURNS_PER_RADIAN)));
        let angle = (turns.fract() * power_of_two(25)) as u32 + (quarters << FRACTION_BITS);
        let mirrored = if angle >> FRACTION_BITS & 1 == 0 { angle } else { !angle };
        let size =
            self.interpolate(&segments::SINE, mirrored & FRACTION) as f64 * power_of_two(-37);
        let result = if angle >> FRACTION_BITS & 2 == 0 { size } else { -size };
        if a.is_finite() { result } else { f64::NAN }
    }

    #[inline(always)]
    pub fn sin(self, a: f32) -> f64 {
        self.sine(a, 0) * f64::from(a.signum())
    }

    #[inline(always)]
    pub fn cos(self, a: f32) -> f64 {
        self.sine(a, 1)
    }

    #[inline(always)]
    pub fn tanh(self, a: f32) -> f64 {
        /// For each binade from 2^-8 up: its first segment, and how many bits choose among them.
        #[rustfmt::skip]
        const BINADES: [(u32, u32); 11] = [
            (0, 0), (1, 0), (2, 0), (3, 1), (5, 1), (7, 2), (11, 2), (15, 2),
            (19, 3), (27, 4), (43, 3),
        ];
        let (exponent, fraction) = split(a);
        let Some(&(first, choosing)) = BINADES.get((exponent + 8) as usize) else {
            return f64::from(a).clamp(-1.0, 1.0);
        };
        let within = fraction >> (FRACTION_BITS - OFFSET_BITS - choosing);
        let position = (first << OFFSET_BITS) + within;
        let scaled = self.interpolate(&segments::HYPERBOLIC_TANGENT, position) as f64;
        (scaled * power_of_two(exponent.min(-1) - 38)).copysign(a.into())
    }
}

/// Drops the digits that a normal single lacks.
#[inline(always)]
pub fn truncate(value: f64) -> f32 {
    let kept = u64::MAX << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
    f64::from_bits(value.to_bits() & kept) as f32
}
