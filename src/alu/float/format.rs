//! Formats of 32 bits and fewer. A double holds all their values, so each needs only a way there
//! and a rounded way back. Both are free of branches, and vectorise.

use crate::ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Ties go to the even neighbour.
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub const NAMES: [(&str, Self); 4] =
        [("rn", Self::Nearest), ("rz", Self::Zero), ("rm", Self::Down), ("rp", Self::Up)];
    pub const WHOLE_NAMES: [(&str, Self); 4] =
        [("rni", Self::Nearest), ("rzi", Self::Zero), ("rmi", Self::Down), ("rpi", Self::Up)];

    /// Whether every inexact value of this sign grows in size.
    #[inline(always)]
    pub fn is_outward(self, negative: bool) -> bool {
        (self == Self::Down) & negative | (self == Self::Up) & !negative
    }

    /// Rounds to a whole number.
    #[inline(always)]
    pub fn whole(self, value: f64) -> f64 {
        let (size, outward) = (value.abs(), self.is_outward(value.is_sign_negative()));
        let directed = if outward { size.ceil() } else { size.floor() };
        if self == Self::Nearest { size.round_ties_even() } else { directed }.copysign(value)
    }
}

/// Codes are in the low bits of a `u32`, and the bits above are ignored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    exponent: u32,
    mantissa: u32,
    /// The code of the largest finite value. An infinity, where there is one, comes next.
    largest: u32,
    has_infinity: bool,
}

const DOUBLE_BIAS: i64 = 1023;
const DOUBLE_MANTISSA: u32 = 52;

#[inline(always)]
pub(crate) fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits((exponent.wrapping_add(DOUBLE_BIAS) as u64) << DOUBLE_MANTISSA)
}

impl Format {
    pub const F32: Self = Self::ieee(8, 23);
    /// Its 19 bits lie at the top of a register.
    pub const TF32: Self = Self::ieee(8, 10);
    pub const F16: Self = Self::ieee(5, 10);
    pub const BF16: Self = Self::ieee(8, 7);
    pub const E5M2: Self = Self::ieee(5, 2);
    pub const E4M3: Self = Self::finite(4, 3, 0x7e);
    pub const E3M2: Self = Self::finite(3, 2, 0x1f);
    pub const E2M3: Self = Self::finite(2, 3, 0x1f);
    pub const E2M1: Self = Self::finite(2, 1, 0x7);

    const fn ieee(exponent: u32, mantissa: u32) -> Self {
        let infinity = ((1 << exponent) - 1) << mantissa;
        Self { exponent, mantissa, largest: infinity - 1, has_infinity: true }
    }

    const fn finite(exponent: u32, mantissa: u32, largest: u32) -> Self {
        Self { exponent, mantissa, largest, has_infinity: false }
    }

    /// The format of `ty` or of its elements, for the 16-bit and 32-bit IEEE-like types.
    pub fn of(ty: Type) -> Option<Self> {
        match ty {
            Type::F32 => Some(Self::F32),
            Type::F16 | Type::F16x2 => Some(Self::F16),
            Type::Bf16 | Type::Bf16x2 => Some(Self::BF16),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn sign(self) -> u32 {
        1 << (self.exponent + self.mantissa)
    }

    /// The canonical NaN. In a format that has none, this is the largest value.
    #[inline(always)]
    pub fn nan(self) -> u32 {
        self.sign() - 1
    }

    #[inline(always)]
    pub fn is_nan(self, code: u32) -> bool {
        code & self.nan() > self.largest + u32::from(self.has_infinity)
    }

    #[inline(always)]
    pub fn is_finite(self, code: u32) -> bool {
        code & self.nan() <= self.largest
    }

    /// A finite number's significand, with `fraction` bits below the point, and its exponent.
    #[inline(always)]
    pub fn split(self, code: u32, fraction: u32) -> (u32, i32) {
        let size = code & self.nan();
        let field = (size >> self.mantissa).max(1);
        let significand = size - ((field - 1) << self.mantissa);
        (significand << (fraction - self.mantissa), field as i32 - self.bias() as i32)
    }

    #[inline(always)]
    fn bias(self) -> i64 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The first power of two beyond the range of a format that has an infinity.
    #[inline(always)]
    pub fn overflow(self) -> f64 {
        power_of_two(self.bias() + 1)
    }

    /// `code` alone, and if `flush`, with a subnormal number made a zero of the same sign.
    #[inline(always)]
    pub fn flushed(self, code: u32, flush: bool) -> u32 {
        let size = code & self.nan();
        code & self.sign() | if flush & (size >> self.mantissa == 0) { 0 } else { size }
    }

    /// The exact value. A NaN keeps its sign and payload.
    #[inline(always)]
    pub fn value(self, code: u32) -> f64 {
        let size = code & self.nan();
        let aligned = u64::from(size) << (DOUBLE_MANTISSA - self.mantissa);
        let finite = f64::from_bits(aligned) * power_of_two(DOUBLE_BIAS - self.bias());
        let special = aligned | f64::INFINITY.to_bits();
        let bits = if size > self.largest { special } else { finite.to_bits() };
        f64::from_bits(bits | u64::from(code >> (self.exponent + self.mantissa)) << 63)
    }

    #[inline(always)]
    pub fn read(self, code: u32, flush: bool) -> f64 {
        self.value(self.flushed(code, flush))
    }

    #[inline(always)]
    pub fn nearest(self, value: f64) -> u32 {
        self.round(value, Rounding::Nearest, false)
    }

    /// The code for `value`. `flush` zeroes what would be subnormal even after rounding with an
    /// unbounded exponent. Formats without an infinity saturate.
    #[inline(always)]
    pub fn round(self, value: f64, rounding: Rounding, flush: bool) -> u32 {
        let negative = value.is_sign_negative();
        let (least, beyond) = (1 - self.bias(), 2.0 * self.overflow());
        let size = if value.abs() < beyond { value.abs() } else { beyond };
        let exponent = exponent_of(size).max(least - i64::from(flush));
        let scaled = size * power_of_two(i64::from(self.mantissa) - exponent);
        let digits = rounding.whole(scaled.copysign(value)).abs() + power_of_two(52);
        let code = ((exponent - least) << self.mantissa) + (digits.to_bits() & 0xffff_ffff) as i64;

        let overflows = (rounding == Rounding::Nearest) | rounding.is_outward(negative);
        let infinite = self.has_infinity & (overflows | value.is_infinite());
        let code = code.min(i64::from(self.largest) + i64::from(infinite));
        let code = if flush & (code < 1 << self.mantissa) { 0 } else { code as u32 };
        if value.is_nan() { self.nan() } else { code | if negative { self.sign() } else { 0 } }
    }

    /// Rounds outwards if `random`, a fraction of the last place, carries into that place.
    pub fn stochastic(self, value: f64, random: f64) -> u32 {
        let exponent = exponent_of(value.abs()).max(1 - self.bias());
        let last_place = power_of_two(exponent - i64::from(self.mantissa));
        self.nearest(((value.abs() / last_place + random).floor() * last_place).copysign(value))
    }

    /// The quiet NaN with the sign and the leading payload of `nan`.
    #[inline(always)]
    pub fn narrowed_nan(self, nan: f64) -> u32 {
        let payload = (nan.to_bits() >> (DOUBLE_MANTISSA - self.mantissa)) as u32 & self.nan();
        let sign = if nan.is_sign_negative() { self.sign() } else { 0 };
        sign | (self.largest + 1) | payload | 1 << (self.mantissa - 1)
    }

    /// `.satfinite`: an infinity becomes the largest value of its sign.
    #[inline(always)]
    pub fn made_finite(self, code: u32) -> u32 {
        code - u32::from(self.has_infinity & (code & self.nan() == self.largest + 1))
    }

    /// `min` or `max`: a NaN loses to a number, and -0 is less than +0.
    #[inline(always)]
    pub fn extreme(self, a: u32, b: u32, max: bool) -> u32 {
        let (a, b) = (self.flushed(a, false), self.flushed(b, false));
        let rank =
            |code: u32| if code < self.sign() { code as i32 } else { !(code & self.nan()) as i32 };
        let first = self.is_nan(b) | !self.is_nan(a) & ((rank(a) > rank(b)) == max);
        let chosen = if first { a } else { b };
        if self.is_nan(chosen) { self.nan() } else { chosen }
    }

    /// The sum, rounded to nearest.
    pub fn add(self, a: u32, b: u32) -> u32 {
        // With more than twice the digits in a double, rounding twice does no harm.
        self.nearest(self.value(a) + self.value(b))
    }
}

#[inline(always)]
fn exponent_of(size: f64) -> i64 {
    (size.to_bits() >> DOUBLE_MANTISSA) as i64 - DOUBLE_BIAS
}
