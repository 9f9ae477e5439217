//! Races between the kernels, copies and sets of different streams.
//!
//! **The rule.** Two pieces of work race when no stream, event or wait of the host orders them,
//! they touch the same byte, one writes it, and they are not both atomic for the whole device. So
//! the verdict rests on their [`Footprint`]s, and not on which of them happened to run first.
//!
//! A kernel may also wait for other work itself. Where it reads, atomically or by polling, what a
//! kernel with a fence wrote atomically, or polls a word that a copy wrote, the two count as ordered.
//! A counter that both only draw a number from does not order two that stored to one byte before that.
//!
//! **What it cannot see.** The host's own loads and stores. A race in a pair that hands something
//! else over as above. The accesses of a launch that was not checked.

mod coverage;
mod footprint;
mod recorder;

pub use coverage::Coverage;
pub use footprint::{Clash, Footprint, Touch};
pub use recorder::{Recorder, Recordings};
