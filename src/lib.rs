//! Runs CUDA kernels from their PTX with no GPU, and finds their races and memory faults.
//!
//! This is the library behind the `ptxray` command, for checking kernels from `cargo test`. Read a
//! [`Program`], describe buffers and launches in a [`Plan`], run it, and look at the [`Report`].
//!
//! ```
//! use ptxray::{Kind, Launch, Options, Plan, Program};
//!
//! // Reverses 64 words in place.
//! const REVERSE: &str = "
//!     .version 8.0
//!     .target sm_80
//!     .address_size 64
//!     .visible .entry reverse(.param .u64 words) {
//!         .reg .u32 %index, %value;
//!         .reg .u64 %words, %address;
//!         ld.param.u64 %words, [words];
//!         mov.u32 %index, %tid.x;
//!         mad.wide.u32 %address, %index, 4, %words;
//!         ld.global.u32 %value, [%address];
//!         bar.sync 0;
//!         sub.u32 %index, 63, %index;
//!         mad.wide.u32 %address, %index, 4, %words;
//!         st.global.u32 [%address], %value;
//!         ret;
//!     }";
//!
//! let words: Vec<u32> = (0..64).collect();
//! let plan = Plan::new().buffer("words", &words).launch(Launch::new("reverse", 1, 64).arg("words"));
//!
//! let report = Program::parse("reverse.ptx", REVERSE)?.run(&plan, &Options::new())?;
//! report.assert_clean();
//! assert_eq!(report.buffer::<u32>("words")?, Vec::from_iter((0..64).rev()));
//!
//! // Without the barrier, a thread may overwrite a word that another has yet to read.
//! let racy = Program::parse("racy.ptx", REVERSE.replace("bar.sync 0;", ""))?;
//! let report = racy.run(&plan, &Options::new())?;
//! assert!(!report.is_clean());
//! assert_eq!(report.findings()[0].kind(), Kind::DataRace);
//! # Ok::<(), ptxray::Error>(())
//! ```
//!
//! The library prints nothing. `cargo test` builds dependencies unoptimised, which makes an
//! interpreter slow, so add this to your workspace's `Cargo.toml`:
//!
//! ```toml
//! [profile.dev.package.ptxray]
//! opt-level = 2
//! ```
#![deny(unsafe_code)]
#![warn(missing_docs)]

mod allowance;
mod alu;
mod api;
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
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod geometry;
mod guess;
mod input;
mod inspect;
mod lanes;
mod launch;
mod machine;
mod panics;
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
mod versions;

pub use api::{
    Argument, Element, Error, Extent, Finding, Kind, Launch, Options, Plan, Program, Report,
    Schedule, Severity, Site, Stats, Status,
};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// What `main.rs` needs. It is no part of the API, and may change in any release.
#[doc(hidden)]
pub mod binary {
    pub use crate::allowance::Metered;
    pub use crate::cli::main;
}
