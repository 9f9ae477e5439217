//! Tests that reach across the crate's insides. Their data is under `tests/`.

#[cfg(stand_ins)]
mod cuda_api;
mod debugger;
mod diff;
mod forms;
mod gpu;
mod matrix;
mod races;
mod report;
#[path = "../../tests/suite/repository.rs"]
mod repository;
mod short_cuts;
mod timing;
mod tui;
