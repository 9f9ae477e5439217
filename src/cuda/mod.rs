//! Runs whole CUDA programs: stand-ins for CUDA's libraries (`shim/`) send each call to a `server`
//! in this process, whose `api` carries it out on a model of a [`gpu`].

#[cfg(stand_ins)]
pub mod api;
#[cfg_attr(not(stand_ins), allow(dead_code, unused_imports, reason = "only `api` drives it"))]
pub mod gpu;
pub mod inspectors;
#[cfg(stand_ins)]
#[path = "shim/protocol.rs"]
mod protocol;
#[cfg(stand_ins)]
mod server;

#[cfg(stand_ins)]
pub use server::serve;

#[cfg(not(stand_ins))]
pub fn serve(
    _: std::process::Command,
    _: &std::sync::Arc<gpu::Session>,
) -> crate::error::Result<std::process::ExitStatus> {
    Err(crate::error::Error::new("whole programs run only on Linux, on x86-64 or AArch64")
        .with_help("`ptxray run` checks a program's kernels on any system"))
}
