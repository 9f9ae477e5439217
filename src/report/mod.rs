//! Findings, errors and results as text for people and as JSON for programs.

pub mod batch;
pub mod diff;
pub mod escape;
pub mod explanation;
pub mod exploration;
pub mod inspect;
pub mod json;
pub mod print_order;
pub mod profile;
pub mod program;
mod quote;
mod sources;
pub mod text;
pub mod wording;

pub use sources::{SourceFile, Sources};
