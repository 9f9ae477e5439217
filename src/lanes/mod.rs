//! Values that are 32 lanes wide: masks, register rows, and loops over them.

mod mask;
pub mod ops;
mod registers;
mod simd;

pub use mask::LaneMask;
pub use ops::{Compute, LaneOp};
pub use registers::{Registers, Row, Slot, Value};
pub use simd::{gather, prefetch, with_vectors};

pub const WARP_SIZE: usize = 32;
