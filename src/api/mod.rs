//! The public API. Every later release must keep it, so no other module's type shows through.

mod element;
mod error;
mod finding;
mod launch;
mod options;
mod plan;
mod program;
mod report;

pub use element::Element;
pub use error::Error;
pub use finding::{Finding, Kind, Severity, Site};
pub use launch::{Argument, Extent, Launch};
pub use options::{Options, Schedule};
pub use plan::Plan;
pub use program::Program;
pub use report::{Report, Stats, Status};

/// A report of the command line, less its colours.
fn plain(styled: &str) -> String {
    anstream::adapter::strip_str(styled).to_string()
}
