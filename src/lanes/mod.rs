//! Values that are 32 lanes wide: masks, register rows, and loops over them.

mod addresses;
mod mask;
pub mod ops;
mod picks;
mod registers;
mod simd;

pub use mask::LaneMask;
pub use ops::{Compute, LaneOp};
pub use picks::Picks;
pub use registers::{Registers, Row, Slot, Value};
pub use simd::{Vectors, gather, prefetch, with_vectors};

pub const WARP_SIZE: usize = 32;
