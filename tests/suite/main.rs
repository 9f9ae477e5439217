//! The integration tests, in one binary so that they link once.

mod asynchronous;
mod cases;
mod checks;
mod command_line;
mod common;
mod cuda_api;
mod cuda_sources;
mod debugger;
mod diff;
mod explain;
mod forms;
mod gpu;
mod guesses;
mod idioms;
mod linking;
mod matrix;
mod pipelines;
mod races;
mod replay;
mod samples;
mod schedules;
mod snippet;
mod textures;
mod timing;
mod tui;
mod undefined;
