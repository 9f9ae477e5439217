//! Integers in the shapes that lane loops need.

use crate::lanes::Value;
use crate::ptx::Type;

/// A size, from 1 to 64 bits, and a signedness that are known only once an instruction is decoded.
#[derive(Clone, Copy, Debug)]
pub struct Width {
    pub bits: u32,
    pub signed: bool,
}

impl Width {
    pub fn of(ty: Type) -> Self {
        Self { bits: ty.bits(), signed: ty.is_signed() }
    }

    #[inline(always)]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    #[inline(always)]
    fn sign(self) -> u64 {
        u64::from(self.signed) << (self.bits - 1)
    }

    /// Truncates to this width and extends again.
    #[inline(always)]
    pub fn extend(self, raw: u64) -> u64 {
        (raw & self.mask() ^ self.sign()).wrapping_sub(self.sign())
    }

    /// The low word of [`Self::extend`].
    #[inline(always)]
    pub fn extend_word(self, raw: u32) -> u32 {
        let sign = self.sign() as u32;
        (raw & self.mask() as u32 ^ sign).wrapping_sub(sign)
    }

    /// The number in the low bits of `raw`.
    pub fn read(self, raw: u64) -> i128 {
        if self.signed { (self.extend(raw) as i64).into() } else { self.extend(raw).into() }
    }

    pub fn min(self) -> i128 {
        -i128::from(self.sign())
    }

    pub fn max(self) -> i128 {
        (self.mask() - self.sign()).into()
    }

    pub fn saturate(self, value: i128) -> i128 {
        value.clamp(self.min(), self.max())
    }
}

/// A whole number below 2^51 in size, wrapped to 32 bits. Unlike `as`, this vectorises.
#[inline(always)]
pub fn low_word(whole: f64) -> u32 {
    const UNITS_IN_LAST_PLACE: f64 = (3u64 << 51) as f64;
    (whole + UNITS_IN_LAST_PLACE).to_bits() as u32
}

/// A 64-bit value as its two rows hold it. Loops on these keep eight lanes in a vector, and need
/// not interleave the rows.
#[derive(Clone, Copy)]
pub struct Words {
    pub low: u32,
    pub high: u32,
}

impl Value for Words {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self { low: bits as u32, high: (bits >> 32) as u32 }
    }

    #[inline(always)]
    fn to_bits(self) -> u64 {
        u64::from(self.high) << 32 | u64::from(self.low)
    }
}

impl Words {
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        let low = self.low.wrapping_add(other.low);
        Self { low, high: self.high.wrapping_add(other.high).wrapping_add((low < self.low).into()) }
    }

    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        let high = self.high.wrapping_sub(other.high).wrapping_sub((self.low < other.low).into());
        Self { low: self.low.wrapping_sub(other.low), high }
    }

    #[inline(always)]
    pub fn zip(self, other: Self, f: impl Fn(u32, u32) -> u32) -> Self {
        Self { low: f(self.low, other.low), high: f(self.high, other.high) }
    }
}
