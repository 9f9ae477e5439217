//! The special function unit, bit for bit.
//!
//! The leading bits of an operand choose a segment, and the next 17 go into that segment's
//! quadratic, whose result is truncated (Oberman and Siu, "A high-performance area-efficient
//! multifunction interpolator", 2005; the envytools project described the inexact squarer). The
//! unit takes subnormal operands for zero.

use std::sync::LazyLock;

use super::format::power_of_two;
use super::segments::{self, Segment};
use crate::alu::width::low_word;
use crate::lanes::{Row, WARP_SIZE};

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

/// The steps before and after the table. They have no branches, so that they vectorise.
pub trait Function {
    fn table() -> &'static [Segment];

    /// A segment's index above an offset within it, from the operand's bits.
    fn position(a: u32) -> u32;

    /// The result with all its digits, from the quadratic's value.
    fn result(a: u32, value: f64) -> f64;
}

/// Evaluates `F` for a warp, and lets `finish` turn each lane's result into a register's bits.
#[inline(always)]
pub fn evaluate<F: Function>(operands: &Row, finish: impl Fn(usize, f64) -> u32) -> Row {
    let values = interpolate(F::table(), &Row::from_fn(|lane| F::position(operands[lane])));
    let mut results = Row::ZERO;
    for lane in 0..WARP_SIZE {
        results[lane] = finish(lane, F::result(operands[lane], values[lane]));
    }
    results
}

/// Look-ups do not vectorise, so they have a loop to themselves.
#[inline(never)]
fn interpolate(table: &[Segment], positions: &Row) -> [f64; WARP_SIZE] {
    let squares = &**SQUARES;
    let mut values = [0.0; WARP_SIZE];
    for (value, position) in values.iter_mut().zip(positions.iter()) {
        let (constant, linear, quadratic) = table[(position >> OFFSET_BITS) as usize];
        let offset = position % (1 << OFFSET_BITS);
        let square = squares[(offset >> (OFFSET_BITS - SQUARED_BITS)) as usize];
        let change =
            i64::from(linear) * i64::from(offset) + i64::from(quadratic) * i64::from(square);
        *value = (constant + change) as f64;
    }
    values
}

/// Drops the digits that a normal single lacks.
#[inline(always)]
pub fn truncate(value: f64) -> f32 {
    let kept = u64::MAX << (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS);
    f64::from_bits(value.to_bits() & kept) as f32
}

/// A single, or with 20 fraction bits the upper word of a double.
struct Operand<const FRACTION_WIDTH: u32 = FRACTION_BITS>(u32);

pub const UPPER_WORD: u32 = 20;

impl<const FRACTION_WIDTH: u32> Operand<FRACTION_WIDTH> {
    const BIAS: i32 = (1 << (30 - FRACTION_WIDTH)) - 1;

    #[inline(always)]
    fn exponent(&self) -> i32 {
        (self.0 << 1 >> (FRACTION_WIDTH + 1)) as i32 - Self::BIAS
    }

    #[inline(always)]
    fn fraction(&self) -> u32 {
        self.0 << (FRACTION_BITS - FRACTION_WIDTH) & FRACTION
    }

    /// Where a root's table, which spans two binades, holds this operand.
    #[inline(always)]
    fn root_position(&self) -> u32 {
        (self.exponent() as u32 & 1) << FRACTION_BITS | self.fraction()
    }

    /// `size` with this operand's sign.
    #[inline(always)]
    fn signed(&self, size: f64) -> f64 {
        f64::from_bits(size.to_bits() ^ u64::from(self.0 >> 31) << 63)
    }

    /// `normal`, unless the operand is zero, infinite or a NaN.
    #[inline(always)]
    fn choose(&self, normal: f64, zero: f64, infinite: f64) -> f64 {
        let special = if self.fraction() == 0 { infinite } else { f64::NAN };
        let finite = if self.exponent() == -Self::BIAS { zero } else { normal };
        if self.exponent() > Self::BIAS { special } else { finite }
    }

    /// As [`Self::choose`], for a function that has no value below zero.
    #[inline(always)]
    fn choose_positive(&self, normal: f64, zero: f64, infinite: f64) -> f64 {
        let below_zero = self.0 >= 1 << 31 | 1 << FRACTION_WIDTH;
        if below_zero { f64::NAN } else { self.choose(normal, zero, infinite) }
    }
}

#[inline(always)]
fn scaled(value: f64, exponent: i32) -> f64 {
    value * power_of_two(exponent.into())
}

pub struct Reciprocal<const FRACTION_WIDTH: u32 = FRACTION_BITS>;

impl<const FRACTION_WIDTH: u32> Function for Reciprocal<FRACTION_WIDTH> {
    fn table() -> &'static [Segment] {
        &segments::RECIPROCAL
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        Operand::<FRACTION_WIDTH>(a).fraction() << 1
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let a = Operand::<FRACTION_WIDTH>(a);
        // In two steps, since a double's own exponent would take one step out of range.
        let normal = scaled(scaled(value, -41), 1 - a.exponent());
        a.signed(a.choose(normal, f64::INFINITY, 0.0))
    }
}

pub struct ReciprocalRoot<const FRACTION_WIDTH: u32 = FRACTION_BITS>;

impl<const FRACTION_WIDTH: u32> Function for ReciprocalRoot<FRACTION_WIDTH> {
    fn table() -> &'static [Segment] {
        &segments::RECIPROCAL_ROOT
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        Operand::<FRACTION_WIDTH>(a).root_position()
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let a = Operand::<FRACTION_WIDTH>(a);
        let value = if a.root_position() == 0 { power_of_two(40) } else { value };
        a.choose_positive(scaled(value, -40 - (a.exponent() >> 1)), a.signed(f64::INFINITY), 0.0)
    }
}

pub struct Root;

impl Function for Root {
    fn table() -> &'static [Segment] {
        &segments::ROOT
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        Operand::<FRACTION_BITS>(a).root_position()
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let a: Operand = Operand(a);
        a.choose_positive(scaled(value, (a.exponent() >> 1) - 40), a.signed(0.0), f64::INFINITY)
    }
}

pub struct Exponential;

impl Exponential {
    /// The operand in fixed point. Negating takes the ones' complement, if there is a fraction.
    #[inline(always)]
    fn fixed(a: u32) -> i32 {
        let size = f64::from(f32::from_bits(a).abs().min(255.0));
        let size = low_word(scaled(size, FRACTION_BITS as i32).floor());
        let negated = (!size).wrapping_add(u32::from(size & FRACTION == 0));
        (if a >> 31 == 0 { size } else { negated }) as i32
    }
}

impl Function for Exponential {
    fn table() -> &'static [Segment] {
        &segments::EXPONENTIAL
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        Self::fixed(a) as u32 & FRACTION
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let result = scaled(value, (Self::fixed(a) >> FRACTION_BITS) - 38);
        if f32::from_bits(a).is_nan() { f64::NAN } else { result }
    }
}

pub struct Logarithm;

impl Function for Logarithm {
    fn table() -> &'static [Segment] {
        &segments::LOGARITHM
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        a & FRACTION
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let is_one = a == 1f32.to_bits();
        let a: Operand = Operand(a);
        // The sum has 36 fraction bits, and here too negating takes the ones' complement.
        let fraction = (value / 4.0).floor() + if a.exponent() < 0 { 1.0 } else { 0.0 };
        let normal = if is_one { 0.0 } else { f64::from(a.exponent()) + scaled(fraction, -36) };
        a.choose_positive(normal, f64::NEG_INFINITY, f64::INFINITY)
    }
}

/// The sine, or a quarter of a turn further on the cosine.
pub struct Sine<const QUARTERS: u32>;

impl<const QUARTERS: u32> Sine<QUARTERS> {
    /// Quarter turns in fixed point, for the operand's size.
    #[inline(always)]
    fn angle(a: u32) -> u32 {
        let turns_per_radian = f64::from(std::f32::consts::FRAC_1_PI / 2.0);
        let turns = f64::from(truncate(f64::from(f32::from_bits(a).abs()) * turns_per_radian));
        low_word(scaled(turns.fract(), 25).floor()).wrapping_add(QUARTERS << FRACTION_BITS)
    }
}

impl<const QUARTERS: u32> Function for Sine<QUARTERS> {
    fn table() -> &'static [Segment] {
        &segments::SINE
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        let angle = Self::angle(a);
        FRACTION & if angle >> FRACTION_BITS & 1 == 0 { angle } else { !angle }
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let second_half = Self::angle(a) >> FRACTION_BITS & 2 != 0;
        let negative = second_half ^ (QUARTERS == 0 && a >> 31 != 0);
        let result = scaled(if negative { -value } else { value }, -37);
        if f32::from_bits(a).is_finite() { result } else { f64::NAN }
    }
}

pub struct HyperbolicTangent;

impl HyperbolicTangent {
    /// For each binade from 2^-8 up: its first segment, and how many bits choose among them.
    #[rustfmt::skip]
    const BINADES: [(u32, u32); 11] = [
        (0, 0), (1, 0), (2, 0), (3, 1), (5, 1), (7, 2), (11, 2), (15, 2), (19, 3), (27, 4), (43, 3),
    ];
}

impl Function for HyperbolicTangent {
    fn table() -> &'static [Segment] {
        &segments::HYPERBOLIC_TANGENT
    }

    #[inline(always)]
    fn position(a: u32) -> u32 {
        let a: Operand = Operand(a);
        let (first, choosing) = Self::BINADES[(a.exponent().clamp(-8, 2) + 8) as usize];
        (first << OFFSET_BITS) + (a.fraction() >> (FRACTION_BITS - OFFSET_BITS - choosing))
    }

    #[inline(always)]
    fn result(a: u32, value: f64) -> f64 {
        let outside = f32::from_bits(a).clamp(-1.0, 1.0).into();
        let a: Operand = Operand(a);
        let inside = a.signed(scaled(value, a.exponent().min(-1) - 38));
        if (-8..3).contains(&a.exponent()) { inside } else { outside }
    }
}
