//! Observers that turn events into findings, a module per checker.

mod causes;
mod checkers;
mod element;
mod excess;
pub mod faults;
pub mod finding;
pub mod host;
mod ledger;
pub mod race;
pub mod streams;
pub mod suppress;
pub mod sync;
pub mod undefined;

pub use checkers::{Checkers, Options};
