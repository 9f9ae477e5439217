//! Observers that turn events into findings, a module per checker.

pub mod finding;
