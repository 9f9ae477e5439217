//! The CUDA runtime and driver APIs over the machine.

pub mod gpu;
