//! The channels of a texel, and their conversions.

use crate::alu::float::{self, Rounding};
use crate::error::{Error, Result};
use crate::ptx::Type;

/// A texel's channels as they are stored, each extended by its sign. Those it lacks are zero.
pub type Texel = [u32; 4];

/// How many bits below a channel's last one take part in rounding a border colour to it.
const BORDER_GUARD_BITS: u32 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    pub channel: Type,
    pub channels: u32,
}

impl Format {
    pub fn bytes(self) -> u32 {
        self.channel.bytes() * self.channels
    }

    pub(crate) fn check(self) -> Result<()> {
        use Type::*;
        if !matches!(self.channel, U8 | U16 | U32 | S8 | S16 | S32 | F16 | F32) {
            return Err(Error::new(
                "a channel is an integer of 8, 16 or 32 bits, an f16 or an f32",
            ));
        }
        if !matches!(self.channels, 1 | 2 | 4) {
            return Err(Error::new(format!(
                "a texel has 1, 2 or 4 channels, not {}",
                self.channels
            )));
        }
        Ok(())
    }

    /// `bytes` holds nothing beyond the texel.
    pub(in crate::machine) fn texel(self, bytes: u128) -> Texel {
        std::array::from_fn(|at| self.extended((bytes >> (at as u32 * self.channel.bits())) as u32))
    }

    fn extended(self, bits: u32) -> u32 {
        let unused = 32 - self.channel.bits();
        if self.channel.is_signed() {
            ((bits << unused) as i32 >> unused) as u32
        } else {
            bits << unused >> unused
        }
    }

    /// The largest value of an integer channel.
    fn maximum(self) -> u32 {
        u32::MAX >> (32 - self.channel.bits() + u32::from(self.channel.is_signed()))
    }

    pub(super) fn widened(self, stored: u32, normalized: bool) -> u32 {
        match self.channel {
            Type::F16 if float::Format::F16.is_nan(stored) => {
                (stored & 0x8000) << 16 | f32::INFINITY.to_bits() | (stored & 0x3ff) << 13
            }
            Type::F16 => (float::Format::F16.value(stored) as f32).to_bits(),
            _ if normalized => (stored as i32 as f32 / self.maximum() as f32).max(-1.0).to_bits(),
            _ => stored,
        }
    }

    /// A border colour acts as a texel of this format.
    pub(super) fn border(self, colour: [u32; 4], normalized: bool) -> Texel {
        let stored = |bits: u32| match self.channel {
            Type::F16 => half_towards_zero(bits),
            _ if normalized => self.quantized(f32::from_bits(bits).into()),
            _ => self.extended(bits),
        };
        std::array::from_fn(|at| if at < self.channels as usize { stored(colour[at]) } else { 0 })
    }

    fn quantized(self, value: f64) -> u32 {
        let least = if self.channel.is_signed() { -1.0 } else { 0.0 };
        let grid = f64::from((self.maximum() + 1) << BORDER_GUARD_BITS);
        let truncated = (value.clamp(least, 1.0) * grid).trunc() / grid;
        (truncated * f64::from(self.maximum())).round() as i32 as u32
    }

    /// The bytes that `sust.p` stores for the values of four channels.
    pub(in crate::machine) fn encoded(self, values: [u32; 4]) -> u128 {
        let (bits, maximum) = (self.channel.bits(), self.maximum());
        let stored = |value: u32| match self.channel {
            Type::F32 => value,
            Type::F16 => half_towards_zero(value),
            ty if ty.is_signed() => (value as i32).clamp(!maximum as i32, maximum as i32) as u32,
            _ => value.min(maximum),
        };
        let fields = values[..self.channels as usize].iter().rev();
        fields.fold(0, |all, &value| {
            all << bits | u128::from(stored(value) & u32::MAX >> (32 - bits))
        })
    }
}

fn half_towards_zero(single: u32) -> u32 {
    let value = f32::from_bits(single);
    if value.is_nan() {
        return half::f16::from_f32(value).to_bits().into();
    }
    float::Format::F16.round(value.into(), Rounding::Zero, false)
}
