//! Where the state spaces lie among generic addresses.
//!
//! Global, constant and parameter addresses are generic as they are. Shared and local addresses
//! are offsets, and become generic by adding their window's base.

/// The address of a block's first shared variable. From sm_80 the hardware reserves what is below.
pub const SHARED_START: u32 = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressWidth {
    Narrow,
    Wide,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Shared,
    Local,
}

impl AddressWidth {
    pub fn from_bits(bits: u32) -> Self {
        if bits == 32 { Self::Narrow } else { Self::Wide }
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Narrow => 32,
            Self::Wide => 64,
        }
    }

    /// Each base lies in the middle of its window, so that a wild index stays in the window.
    #[inline]
    pub fn base(self, window: Window) -> u64 {
        match (self, window) {
            (Self::Narrow, Window::Shared) => 0xe800_0000,
            (Self::Narrow, Window::Local) => 0xf800_0000,
            (Self::Wide, Window::Shared) => 0x28_0000_0000,
            (Self::Wide, Window::Local) => 0x38_0000_0000,
        }
    }

    #[inline]
    pub fn window_of(self, address: u64) -> Option<Window> {
        let shift = if self == Self::Wide { 36 } else { 28 };
        [Window::Shared, Window::Local]
            .into_iter()
            .find(|&window| address >> shift == self.base(window) >> shift)
    }
}

/// The top byte of a shared address is 0 for the block's own memory, and else its owner's rank + 1.
pub const RANK_SHIFT: u32 = 24;
/// Stands for every higher rank too.
pub const LAST_RANK: u32 = 254;

#[inline]
pub fn rank_of(shared_address: u32) -> Option<u32> {
    (shared_address >> RANK_SHIFT).checked_sub(1)
}

/// The same place in the block of this rank, or in the thread's own.
#[inline]
pub fn in_block(shared_address: u32, rank: Option<u32>) -> u32 {
    (shared_address % (1 << RANK_SHIFT))
        | rank.map_or(0, |rank| rank.min(LAST_RANK) + 1) << RANK_SHIFT
}
