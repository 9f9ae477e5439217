//! A PTX interpreter and race debugger that needs no GPU.
#![deny(unsafe_code)]

mod allowance;
mod alu;
mod arch;
mod batch;
mod check;
mod cli;
mod cuda;
mod debug;
mod diff;
mod error;
mod escape;
mod explain;
mod files;
mod geometry;
mod guess;
mod input;
mod inspect;
mod lanes;
mod launch;
mod machine;
mod program;
mod ptx;
mod report;
mod runner;
mod schedule;
mod sources;
mod suggest;
mod termination;
#[cfg(test)]
mod tests;
mod trace;
mod tui;

/// What `main.rs` needs. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod binary {
    pub use crate::allowance::Metered;
    pub use crate::cli::main;
}
