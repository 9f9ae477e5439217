//! Makes the inputs that the recordings were made with. Any change here needs new recordings.

/// Of each buffer, for each block.
pub const BLOCK_BYTES: usize = 16384;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Role {
    A,
    B,
    C,
    Metadata,
}

/// What a block's floating-point inputs are like. Blocks take these in turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Regime {
    NearOne,
    Spread,
    AnyFinite,
    Subnormal,
    FewSpecials,
    Overflowing,
    MostlyZero,
    NegativeZeros,
    TinyTies,
    TinyProducts,
    Cancelling,
    ManySpecials,
}

use Regime::*;

#[rustfmt::skip]
const REGIMES: [Regime; 12] = [
    NearOne, Spread, AnyFinite, Subnormal, FewSpecials, Overflowing,
    MostlyZero, NegativeZeros, TinyTies, TinyProducts, Cancelling, ManySpecials,
];

pub fn regime_of(block: usize) -> Regime {
    REGIMES[block % REGIMES.len()]
}

/// SplitMix64's output number `index`.
pub fn mix(index: u64) -> u64 {
    let x = index.wrapping_add(1).wrapping_mul(0x9e3779b97f4a7c15);
    let x = (x ^ x >> 30).wrapping_mul(0xbf58476d1ce4e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d049bb133111eb);
    x ^ x >> 31
}

/// The randomness for one element.
struct Draw {
    bits: u64,
    role: Role,
    regime: Regime,
}

impl Draw {
    /// One of four independent numbers below `sides`.
    fn die(&self, die: u32, sides: u64) -> u64 {
        (mix(self.bits) >> (16 * die) & 0xffff) % sides
    }

    fn exponent(&self, bias: u64) -> u64 {
        let (low, high) = match (self.regime, self.role) {
            (NearOne | FewSpecials | ManySpecials, _) => (bias - 2, bias + 1),
            (Spread | MostlyZero, _) => (bias - bias.min(12), bias + bias.min(12) / 2),
            (AnyFinite, _) => (0, 2 * bias),
            (Subnormal | NegativeZeros, Role::B) => (bias.saturating_sub(24), bias),
            (Subnormal, _) => (0, 2),
            (NegativeZeros, _) => (0, 0),
            (Overflowing, Role::B) => (bias - 4, bias - 1),
            (Overflowing, _) => (2 * bias - 3, 2 * bias),
            (TinyTies, _) => (0, 3),
            (TinyProducts, _) => (bias.saturating_sub(74), bias.saturating_sub(68).max(3)),
            (Cancelling, _) => return bias - 6 + 12 * self.die(0, 2),
        };
        low + self.die(0, high - low + 1)
    }

    /// In 64, how many elements are zero, and how many are infinite or NaN.
    fn odds(&self) -> (u64, u64) {
        match (self.regime, self.role) {
            (Subnormal, Role::C) | (TinyTies, Role::A | Role::B) => (32, 0),
            (Subnormal, _) => (8, 0),
            (FewSpecials, _) => (2, 1),
            (ManySpecials, _) => (4, 4),
            (MostlyZero, _) => (44, 0),
            (NegativeZeros, Role::A) => (56, 0),
            (NegativeZeros, Role::C) => (48, 0),
            (TinyTies | TinyProducts, Role::C) => (64, 0),
            _ => (0, 0),
        }
    }

    fn float(&self, exponent_bits: u32, mantissa_bits: u32) -> u64 {
        let exponent = self.exponent((1 << (exponent_bits - 1)) - 1);
        let random = self.bits & ((1 << mantissa_bits) - 1);
        let mantissa = match self.regime {
            MostlyZero | NegativeZeros | ManySpecials => {
                random >> self.die(1, mantissa_bits.into())
            }
            TinyTies => (exponent == 0).into(),
            Cancelling => 0,
            _ => random,
        };
        let sign = 1 << (exponent_bits + mantissa_bits);
        let (infinity, (zeros, specials)) = (sign - (1 << mantissa_bits), self.odds());
        let size = match self.die(2, 64) {
            roll if roll < zeros => 0,
            roll if roll < 64 - specials => exponent << mantissa_bits | mantissa,
            _ => [infinity, infinity, infinity | mantissa, sign - 1][self.die(3, 4) as usize],
        };
        let is_negative =
            if self.regime == NegativeZeros { self.role != Role::B } else { self.bits >> 63 == 1 };
        if is_negative { size | sign } else { size }
    }

    /// Two in three are close enough to an end of the range for a sum to pass it.
    fn integer(&self) -> u64 {
        let near = self.bits & ((1 << (4 + 2 * self.regime as u32)) - 1);
        [0x7fff_ffff - near, 0x8000_0000 + near, self.bits][self.die(0, 3) as usize]
    }

    /// The places of a sparse matrix's elements: the first `choices` of the valid ones.
    fn places(&self, choices: u64) -> u64 {
        [4, 14, 8, 9, 12, 13, 1, 2, 3, 6, 7, 11][self.die(0, choices) as usize]
    }
}

pub fn buffer(kind: &str, role: Role, blocks: usize) -> Vec<u8> {
    let (bits, element): (usize, fn(&Draw) -> u64) = match kind {
        "e4m3" => (8, |draw| draw.float(4, 3)),
        "e5m2" => (8, |draw| draw.float(5, 2)),
        "f16" => (16, |draw| draw.float(5, 10)),
        "bf16" => (16, |draw| draw.float(8, 7)),
        "f32" => (32, |draw| draw.float(8, 23)),
        "f64" => (64, |draw| draw.float(11, 52)),
        "s32" => (32, Draw::integer),
        "any" => (32, |draw| draw.bits),
        "one in two" => (4, |draw| draw.places(2)),
        // The last six are out of order.
        "two in four" => (4, |draw| draw.places(if draw.regime == Spread { 12 } else { 6 })),
        _ => panic!("`{kind}` is no kind of input"),
    };
    let (mut words, per_block) = (vec![0; blocks * BLOCK_BYTES / 8], 8 * BLOCK_BYTES / bits);
    for index in 0..blocks * per_block {
        let random = mix(4 * index as u64 + role as u64);
        let code = element(&Draw { bits: random, role, regime: regime_of(index / per_block) });
        words[index * bits / 64] |= (code & u64::MAX >> (64 - bits)) << (index * bits % 64);
    }
    words.into_iter().flat_map(u64::to_le_bytes).collect()
}
