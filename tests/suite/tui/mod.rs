//! The debugger's screen, drawn on a terminal by the real binary.

mod picture;
pub mod pty;
mod real_terminal;
