//! A PTX interpreter and race debugger that needs no GPU.
#![deny(unsafe_code)]

pub mod alu;
pub mod arch;
pub mod check;
pub mod error;
pub mod geometry;
pub mod input;
pub mod lanes;
pub mod machine;
pub mod program;
pub mod ptx;
pub mod schedule;
