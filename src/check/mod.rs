//! Observers that turn events into findings, a module per checker.

mod checkers;
pub mod faults;
pub mod finding;
mod ledger;
pub mod race;
pub mod undefined;

pub use checkers::{Checkers, Options};
