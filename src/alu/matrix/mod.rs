//! Tensor-core instructions (ISA 9.7.14 and 9.7.15): where a matrix's elements lie in a warp's
//! registers or in memory, and the arithmetic that multiplies matrices.
//!
//! The manual leaves open the order and rounding of sums, and the layout of `wmma` fragments.
//! Both are those of an H100, as recorded in `tests/matrix`.

mod cells;
mod double;
mod element;
mod fragment;
mod fused;
mod layout;
pub mod mma;
mod product;
mod sparse;
mod transpose;
pub mod wgmma;
mod wgmma_descriptor;
pub mod wmma;

pub use fragment::register_operand;
pub use transpose::transposed;
