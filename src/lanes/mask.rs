//! A set of a warp's lanes.

use std::fmt;
use std::ops::{BitAnd, BitAndAssign, BitOr, BitOrAssign, Not, Sub, SubAssign};

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct LaneMask(pub u32);

impl LaneMask {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u32::MAX);

    #[inline]
    pub fn only(lane: usize) -> Self {
        Self(1 << lane)
    }

    /// Lanes `0..count`, or all of them.
    #[inline]
    pub fn below(count: usize) -> Self {
        if count >= 32 { Self::ALL } else { Self((1 << count) - 1) }
    }

    #[inline]
    pub fn has(self, lane: usize) -> bool {
        self.0 >> lane & 1 != 0
    }

    #[inline]
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    #[inline]
    pub fn contains(self, other: Self) -> bool {
        (other - self).is_empty()
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        !(self & other).is_empty()
    }

    #[inline]
    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    /// Whether no lane between the lowest and the highest is missing.
    #[inline]
    pub fn is_unbroken(self) -> bool {
        let run = self.0 >> self.first();
        run & run.wrapping_add(1) == 0
    }

    /// The lowest lane, or lane 0 of an empty set.
    #[inline]
    pub fn first(self) -> usize {
        self.0.trailing_zeros() as usize % 32
    }

    /// The highest lane, or lane 0 of an empty set.
    #[inline]
    pub fn last(self) -> usize {
        (self.0 | 1).ilog2() as usize
    }

    /// Lowest lane first.
    #[inline]
    pub fn iter(self) -> impl Iterator<Item = usize> {
        let mut rest = self;
        std::iter::from_fn(move || {
            let lane = (!rest.is_empty()).then(|| rest.first())?;
            rest.0 &= rest.0 - 1;
            Some(lane)
        })
    }

    /// As [`Self::iter`], with a counted loop for a full warp.
    #[inline(always)]
    pub fn for_each(self, mut visit: impl FnMut(usize)) {
        if self == Self::ALL {
            for lane in 0..32 {
                visit(lane);
            }
        } else {
            for lane in self.iter() {
                visit(lane);
            }
        }
    }

    #[inline]
    pub fn filter(self, mut keep: impl FnMut(usize) -> bool) -> Self {
        Self(self.iter().fold(0, |kept, lane| kept | u32::from(keep(lane)) << lane))
    }
}

impl BitAnd for LaneMask {
    type Output = Self;
    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for LaneMask {
    type Output = Self;
    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for LaneMask {
    type Output = Self;
    #[inline]
    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl Not for LaneMask {
    type Output = Self;
    #[inline]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl BitAndAssign for LaneMask {
    #[inline]
    fn bitand_assign(&mut self, other: Self) {
        *self = *self & other;
    }
}

impl BitOrAssign for LaneMask {
    #[inline]
    fn bitor_assign(&mut self, other: Self) {
        *self = *self | other;
    }
}

impl SubAssign for LaneMask {
    #[inline]
    fn sub_assign(&mut self, other: Self) {
        *self = *self - other;
    }
}

impl fmt::Debug for LaneMask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#010x}", self.0)
    }
}
