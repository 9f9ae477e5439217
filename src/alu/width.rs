//! Integers whose size and signedness are known only once an instruction is decoded.

use crate::ptx::Type;

/// From 1 to 64 bits.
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
