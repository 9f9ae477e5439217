//! A PTX interpreter and race debugger that needs no GPU.
#![deny(unsafe_code)]

pub mod allowance;
pub mod alu;
pub mod arch;
pub mod batch;
pub mod check;
pub mod cli;
pub mod cuda;
pub mod debug;
pub mod diff;
pub mod error;
pub mod explain;
pub mod files;
pub mod geometry;
pub mod input;
pub mod inspect;
pub mod lanes;
pub mod launch;
pub mod machine;
pub mod program;
pub mod ptx;
pub mod report;
pub mod runner;
pub mod schedule;
pub mod suggest;
mod termination;
pub mod trace;
pub mod tui;
