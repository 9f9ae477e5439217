//! A warp's registers.
//!
//! Everything is a row of 32-bit words, one per lane. A 64-bit register is two rows, low half
//! first, and a predicate is a row of zeros and ones. Bits above a narrow register's width mean
//! nothing: every read truncates to its type.

use std::ops::{Deref, DerefMut};

use super::{LaneMask, WARP_SIZE, simd};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C, align(32))]
pub struct Row(pub [u32; WARP_SIZE]);

/// For each set of eight lanes, all ones in those lanes. Computing that instead lets the compiler
/// turn a blend into a masked store, which is several times slower and stalls the next load.
static SELECTORS: [[u32; 8]; 256] = {
    let (mut table, mut entry) = ([[0; 8]; 256], 0);
    while entry < 256 * 8 {
        table[entry / 8][entry % 8] =
            if (entry / 8) >> (entry % 8) & 1 == 1 { u32::MAX } else { 0 };
        entry += 1;
    }
    table
};

impl Row {
    pub const ZERO: Self = Self([0; WARP_SIZE]);

    #[inline(always)]
    pub fn splat(word: u32) -> Self {
        Self([word; WARP_SIZE])
    }

    #[inline(always)]
    pub fn from_fn(mut word: impl FnMut(usize) -> u32) -> Self {
        let mut row = Self::ZERO;
        for lane in 0..WARP_SIZE {
            row.0[lane] = word(lane);
        }
        row
    }

    /// A predicate that holds in `lanes`.
    #[inline(always)]
    pub fn from_mask(lanes: LaneMask) -> Self {
        let chosen = Self::selector(lanes);
        Self::from_fn(|lane| chosen[lane] & 1)
    }

    /// All ones in `lanes`, and zero in the others.
    #[inline(always)]
    pub(super) fn selector(lanes: LaneMask) -> Self {
        let eight = |first: u32| SELECTORS[usize::from((lanes.0 >> first) as u8)];
        Self(bytemuck::cast([eight(0), eight(8), eight(16), eight(24)]))
    }

    #[inline(always)]
    pub fn nonzero(&self) -> LaneMask {
        simd::nonzero(self)
    }

    /// The lanes in which `test` holds.
    #[inline(always)]
    pub fn lanes_where(&self, test: impl Fn(u32) -> bool) -> LaneMask {
        Self::from_fn(|lane| u32::from(test(self[lane]))).nonzero()
    }

    /// The word that all of `lanes` hold, if they agree.
    #[inline(always)]
    pub fn uniform(&self, lanes: LaneMask) -> Option<u32> {
        let word = self[lanes.first()];
        self.all_are(word, lanes).then_some(word)
    }

    #[inline(always)]
    pub fn all_are(&self, word: u32, lanes: LaneMask) -> bool {
        Self::from_fn(|lane| self[lane] ^ word).is_zero_in(lanes)
    }

    /// The lowest and the highest word of `lanes`.
    #[inline(always)]
    pub fn extremes(&self, lanes: LaneMask) -> (u32, u32) {
        let (chosen, mut lowest, mut highest) = (Self::selector(lanes), u32::MAX, 0);
        for lane in 0..WARP_SIZE {
            lowest = lowest.min(self[lane] | !chosen[lane]);
            highest = highest.max(self[lane] & chosen[lane]);
        }
        (lowest, highest)
    }

    #[inline(always)]
    pub fn is_zero_in(&self, lanes: LaneMask) -> bool {
        #[inline(always)]
        fn is_zero(row: &Row, chosen: Row) -> bool {
            let mut bits = 0;
            for lane in 0..WARP_SIZE {
                bits |= row[lane] & chosen[lane];
            }
            bits == 0
        }
        match lanes {
            LaneMask::ALL => is_zero(self, Self::splat(u32::MAX)),
            _ => is_zero(self, Self::selector(lanes)),
        }
    }

    /// Each lane gets the word of the lane before, and the first keeps its own.
    #[inline(always)]
    pub fn shifted_up(&self) -> Self {
        Self::from_fn(|lane| self[lane.saturating_sub(1)])
    }

    /// Copies `lanes` of `from`.
    #[inline(always)]
    pub fn assign(&mut self, lanes: LaneMask, from: &Row) {
        if lanes == LaneMask::ALL {
            *self = *from;
        } else {
            let chosen = Self::selector(lanes);
            *self = Self::from_fn(|lane| self[lane] & !chosen[lane] | from[lane] & chosen[lane]);
        }
    }
}

impl Deref for Row {
    type Target = [u32; WARP_SIZE];
    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl DerefMut for Row {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// Names a row: one of the warp's own, or a constant that all warps share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot(u32);

impl Slot {
    const CONSTANT: u32 = 1 << 31;

    pub const fn register(index: u32) -> Self {
        Self(index)
    }

    pub const fn constant(index: u32) -> Self {
        Self(index | Self::CONSTANT)
    }

    #[inline(always)]
    pub fn is_constant(self) -> bool {
        self.0 & Self::CONSTANT != 0
    }

    /// The position among registers, or among constants.
    #[inline(always)]
    pub fn index(self) -> usize {
        (self.0 & !Self::CONSTANT) as usize
    }

    /// A constant's number is beyond every register's, so one comparison also checks the bounds.
    #[inline(always)]
    pub fn among<'a>(self, registers: &'a [Row], constants: &'a [Row]) -> &'a Row {
        match registers.get(self.0 as usize) {
            Some(row) => row,
            None => &constants[(self.0 ^ Self::CONSTANT) as usize],
        }
    }

    /// As [`Self::among`], with the next row too.
    #[inline(always)]
    pub fn pair_among<'a>(self, registers: &'a [Row], constants: &'a [Row]) -> (&'a Row, &'a Row) {
        let pair = |first: u32| first as usize..first as usize + 2;
        let rows = match registers.get(pair(self.0)) {
            Some(rows) => rows,
            None => &constants[pair(self.0 ^ Self::CONSTANT)],
        };
        (&rows[0], &rows[1])
    }

    /// The row that holds word `word` of a wide value.
    #[inline(always)]
    pub fn word(self, word: u32) -> Self {
        Self(self.0 + word)
    }
}

/// A Rust type that one lane of a register can be read or written as.
pub trait Value: Copy + 'static {
    /// Whether it takes two rows.
    const WIDE: bool = size_of::<Self>() == 8;
    /// Truncates.
    fn from_bits(bits: u64) -> Self;
    /// Extends by the type's sign.
    fn to_bits(self) -> u64;
}

macro_rules! integer_values {
    ($($ty:ty),*) => {$(
        impl Value for $ty {
            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                bits as $ty
            }
            #[inline(always)]
            fn to_bits(self) -> u64 {
                self as u64
            }
        }
    )*};
}
integer_values!(u8, i8, u16, i16, u32, i32, u64, i64);

impl Value for bool {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits as u32 != 0
    }
    #[inline(always)]
    fn to_bits(self) -> u64 {
        self.into()
    }
}

impl Value for f32 {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        f32::from_bits(bits as u32)
    }
    #[inline(always)]
    fn to_bits(self) -> u64 {
        f32::to_bits(self).into()
    }
}

impl Value for f64 {
    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        f64::from_bits(bits)
    }
    #[inline(always)]
    fn to_bits(self) -> u64 {
        f64::to_bits(self)
    }
}

/// What one warp's instructions can name.
pub struct Registers<'a> {
    pub rows: &'a mut [Row],
    pub constants: &'a [Row],
}

impl Registers<'_> {
    #[inline(always)]
    pub fn row(&self, slot: Slot) -> &Row {
        slot.among(self.rows, self.constants)
    }

    #[inline(always)]
    pub fn write_row(&mut self, slot: Slot, lanes: LaneMask, row: &Row) {
        self.rows[slot.0 as usize].assign(lanes, row);
    }

    /// Both rows of a wide register.
    #[inline(always)]
    pub fn write_pair(&mut self, slot: Slot, lanes: LaneMask, [low, high]: &[Row; 2]) {
        let pair = &mut self.rows[slot.0 as usize..slot.0 as usize + 2];
        pair[0].assign(lanes, low);
        pair[1].assign(lanes, high);
    }

    /// A function from a lane to its value.
    #[inline(always)]
    pub fn reader<T: Value>(&self, slot: Slot) -> impl Fn(usize) -> T + Copy {
        let (low, high) = match T::WIDE {
            true => slot.pair_among(self.rows, self.constants),
            false => (self.row(slot), &Row::ZERO),
        };
        #[inline(always)]
        move |lane| T::from_bits(u64::from(high[lane]) << 32 | u64::from(low[lane]))
    }

    #[inline(always)]
    pub fn get<T: Value>(&self, slot: Slot, lane: usize) -> T {
        self.reader(slot)(lane)
    }

    #[inline(always)]
    pub fn set<T: Value>(&mut self, slot: Slot, lane: usize, value: T) {
        let bits = value.to_bits();
        self.rows[slot.index()][lane] = bits as u32;
        if T::WIDE {
            self.rows[slot.index() + 1][lane] = (bits >> 32) as u32;
        }
    }
}
