//! Analyses that are built from whole runs.

pub mod explore;
pub mod print_order;
