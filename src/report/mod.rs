//! Findings, errors and results as text for people and as JSON for programs.

pub mod escape;
pub mod inspect;
pub mod json;
mod quote;
mod sources;
pub mod text;
pub mod wording;

pub use sources::Sources;
