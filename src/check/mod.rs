//! Observers that turn events into findings, a module per checker.

mod checkers;
pub mod finding;

pub use checkers::{Checkers, Options};
