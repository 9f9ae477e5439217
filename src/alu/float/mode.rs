//! Arithmetic in any narrow format and any mode, by way of doubles.

use super::{Format, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clamp {
    None,
    /// `.sat`: from 0 to 1, and a NaN becomes 0.
    Unit,
    /// `.relu`: no less than +0.
    Relu,
}

impl Clamp {
    #[inline(always)]
    pub fn apply(self, value: f64) -> f64 {
        let zeroed = (self != Self::None) & (value <= 0.0) | (self == Self::Unit) & value.is_nan();
        let value = if zeroed { 0.0 } else { value };
        if (self == Self::Unit) & (value > 1.0) { 1.0 } else { value }
    }
}

/// How an instruction reads its operands and rounds its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub format: Format,
    pub rounding: Rounding,
    pub flush: bool,
    pub clamp: Clamp,
}

impl Mode {
    #[inline(always)]
    pub fn read(self, code: u32) -> f64 {
        self.format.read(code, self.flush)
    }

    #[inline(always)]
    pub fn round(self, value: f64) -> u32 {
        self.format.round(self.clamp.apply(value), self.rounding, self.flush)
    }

    /// `a + b`, rounded once. Either may be an exact product.
    #[inline(always)]
    pub fn sum(self, a: f64, b: f64) -> u32 {
        // Terms that cancel give -0 when rounding down, and +0 otherwise.
        let sign = if self.rounding == Rounding::Down { -1.0 } else { 1.0 };
        self.round(sign * sum_rounded_to_odd(sign * a, sign * b))
    }
}

/// An inexact sum gets an odd last digit, which lets a second, coarser rounding come out right.
#[inline(always)]
fn sum_rounded_to_odd(a: f64, b: f64) -> f64 {
    let sum = a + b;
    let b_part = sum - a;
    let error = (a - (sum - b_part)) + (b - b_part);
    let overshot = (error.to_bits() ^ sum.to_bits()) >> 63;
    if error.abs() > 0.0 { f64::from_bits(sum.to_bits().wrapping_sub(overshot) | 1) } else { sum }
}
