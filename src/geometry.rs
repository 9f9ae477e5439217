//! The shape of a launch, and the names of its blocks and threads.

use std::fmt;

use serde::{Deserialize, Serialize};

/// An extent or a position, with `x` varying fastest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Dim3(pub [u32; 3]);

impl Dim3 {
    pub const ONE: Self = Self([1, 1, 1]);

    pub fn line(length: u32) -> Self {
        Self([length, 1, 1])
    }

    pub fn volume(self) -> u64 {
        self.0.iter().fold(1, |volume: u64, &side| volume.saturating_mul(side.into()))
    }

    /// Where number `index` stands in this extent.
    #[inline]
    pub fn position(self, index: u32) -> Self {
        let [x, y, _] = self.0;
        Self([index % x, index / x % y, index / x / y])
    }

    /// The number of `position` in this extent, if it is inside.
    pub fn index(self, position: Self) -> Option<u32> {
        let ([width, height, depth], [x, y, z]) = (self.0, position.0);
        (x < width && y < height && z < depth).then(|| (z * height + y) * width + x)
    }
}

impl fmt::Display for Dim3 {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [x, y, z] = self.0;
        write!(f, "({x},{y},{z})")
    }
}

/// A block's number in its grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct BlockId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ThreadId {
    pub block: BlockId,
    /// The thread's number in its block.
    pub index: u32,
}

impl ThreadId {
    pub fn new(block: BlockId, warp: u32, lane: usize) -> Self {
        Self { block, index: warp * 32 + lane as u32 }
    }

    pub fn warp(self) -> u32 {
        self.index / 32
    }

    pub fn lane(self) -> usize {
        self.index as usize % 32
    }
}
