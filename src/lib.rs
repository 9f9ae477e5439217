//! A PTX interpreter and race debugger that needs no GPU.
#![deny(unsafe_code)]

pub mod alu;
pub mod error;
pub mod input;
pub mod lanes;
pub mod ptx;
