//! Runs whole CUDA programs: stand-ins for CUDA's libraries (`shim/`) send each call to a `server`
//! in this process, whose `api` carries it out on a model of a [`gpu`].

#[cfg(stand_ins)]
pub mod api;
pub mod gpu;
pub mod inspectors;
#[cfg(stand_ins)]
#[path = "shim/protocol.rs"]
mod protocol;
#[cfg(stand_ins)]
mod server;

use std::process::{Command, ExitStatus};
use std::sync::Arc;

use self::gpu::Session;
use crate::error::Result;

/// Runs the program to its end, or until the session stops. What it does is left in the session.
#[cfg(stand_ins)]
pub fn serve(command: Command, session: &Arc<Session>) -> Result<ExitStatus> {
    server::serve(command, session)
}

#[cfg(not(stand_ins))]
pub fn serve(_: Command, _: &Arc<Session>) -> Result<ExitStatus> {
    Err(crate::error::Error::new("whole programs run only on Linux, on x86-64 or AArch64")
        .with_help("`ptxray run` checks a program's kernels on any system"))
}
