//! The structs and enumerations of CUDA's headers, which `tests/cuda/headers/` holds them to.

mod enums;
mod structs;

pub use self::enums::*;
pub use self::structs::*;
