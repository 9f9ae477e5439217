//! What the fuzzer in `tests/fuzz` and the property tests share: the targets, their seeds and the
//! edits that make new inputs.
//!
//! A target takes its input as far as a front end would, and renders what comes of it. It may
//! refuse the input with an error; a panic, a hang or a runaway allocation is a fault.

mod debugger;
mod edit;
mod readers;
mod runs;
mod seeds;
#[cfg(test)]
mod tests;

use std::time::Duration;

use fastrand::Rng;

use crate::allowance::Allowance;
use crate::error::Result;
use crate::report::json::RunReport;
use crate::report::text;

/// An input may rightly ask for a long search or a large buffer, which would only waste the time.
const ALLOWANCE: Allowance = Allowance { time: Duration::from_secs(2), bytes: 16 << 20 };

/// One kind of input, and the code that takes it.
pub struct Target {
    /// As `FUZZ_TARGET` gives it.
    pub name: &'static str,
    /// Sound inputs, from the repository's samples and cases.
    pub seeds: fn() -> Vec<Vec<u8>>,
    edit: fn(&[u8], &[u8], &mut Rng) -> Vec<u8>,
    exercise: fn(&[u8]) -> Result<()>,
}

/// All that there are.
#[rustfmt::skip]
pub static TARGETS: [Target; 8] = [
    Target { name: "ptx", seeds: seeds::modules, edit: edit::text, exercise: readers::ptx },
    Target { name: "dump", seeds: seeds::dumps, edit: edit::text, exercise: readers::container },
    Target { name: "fatbin", seeds: seeds::binaries, edit: edit::binary, exercise: readers::container },
    Target { name: "printf", seeds: seeds::formats, edit: edit::binary, exercise: readers::printf },
    Target { name: "bundle", seeds: seeds::bundles, edit: edit::json, exercise: runs::bundle },
    Target { name: "interpreter", seeds: seeds::cases, edit: edit::case, exercise: runs::case },
    Target { name: "dwarf", seeds: seeds::debug_builds, edit: edit::sections, exercise: debugger::dwarf },
    Target { name: "commands", seeds: seeds::scripts, edit: edit::script, exercise: debugger::commands },
];

impl Target {
    /// One of [`TARGETS`].
    pub fn named(name: &str) -> Option<&'static Self> {
        TARGETS.iter().find(|target| target.name == name)
    }

    /// Whether the input was taken, and not refused.
    pub fn run(&self, input: &[u8]) -> bool {
        let _granted = ALLOWANCE.grant();
        let Err(error) = (self.exercise)(input) else { return true };
        assert!(!error.message().is_empty(), "an error has no cause");
        text::error(&error);
        serde_json::to_vec(&RunReport::refused(&error)).expect("an error can be written as JSON");
        false
    }

    /// The input after one to three edits, which may borrow from `donor`.
    pub fn mutate(&self, input: &[u8], donor: &[u8], seed: u64) -> Vec<u8> {
        let mut rng = Rng::with_seed(seed);
        let edits = rng.usize(1..=3).min(rng.usize(1..=3));
        (0..edits).fold(input.to_vec(), |input, _| (self.edit)(&input, donor, &mut rng))
    }
}
