//! The debugger without its screen: time travel, breakpoints, queries and the command language.
//!
//! A [`Session`] stands at a step: that many warp instructions have run. Wherever it stops for an
//! instruction, that instruction is about to run. Methods that take a [`Pace`] may replay much of
//! the run; those that take `&self` only look at the present.

mod breakpoints;
mod code;
mod command;
mod flip;
mod history;
mod origin;
mod probe;
mod sentry;
mod session;
mod span;
mod stepping;
mod tandem;
mod travel;
mod value;
mod view;

pub use breakpoints::{Breakpoint, Location, Trigger, WatchKind};
pub use code::{Code, FileId, Line};
#[cfg(any(test, fuzzing))]
pub use command::command_names;
pub use flip::Flip;
pub use history::{Ending, KnownFinding, Moment, Obstacle, Stage, Wait, Work};
pub use session::{Session, Stop};
pub use span::{Span, Store, Touch};
pub use stepping::{Scope, Stride};
pub use tandem::Tandem;
pub use view::*;

use crate::error::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// How far a long operation has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    pub step: u64,
    pub blocks_done: u64,
    pub blocks: u64,
}

/// Called every few milliseconds of a long operation, which goes on while it returns true.
pub type Pace<'a> = dyn FnMut(Progress) -> bool + 'a;

/// A [`Pace`] returned false.
#[derive(Clone, Copy, Debug)]
struct Interrupted;

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::new("interrupted")
    }
}
