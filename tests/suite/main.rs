//! The tests that use the binary or the public API, in one crate so that they link once.

mod api;
mod architecture;
mod asynchronous;
mod cases;
mod checks;
mod command_line;
mod common;
mod compatibility;
mod cuda_api;
mod cuda_sources;
mod debugger;
mod diff;
#[cfg(target_os = "linux")]
mod exec;
mod explain;
#[cfg(target_os = "linux")]
mod failed_outputs;
mod first_steps;
mod guesses;
mod idioms;
mod installed;
mod linking;
#[cfg(unix)]
mod manual;
mod pipelines;
mod replay;
mod repository;
mod samples;
mod schedules;
mod snippet;
mod strangers;
mod textures;
mod timing;
#[cfg(unix)]
mod tui;
mod undefined;
mod unusual;
