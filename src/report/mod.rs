//! Findings, errors and results as text for people and as JSON for programs.

pub mod diff;
pub mod explanation;
pub mod exploration;
pub mod inspect;
pub mod json;
pub mod print_order;
pub mod profile;
pub mod program;
mod quote;
pub mod text;
pub mod wording;

pub(crate) use crate::escape;
pub use crate::sources::{Lookup, SourceFile, Sources, why_withheld};

/// Breaks lines only at spaces, so that a flag or a name can be copied whole.
fn wrapping(width: usize) -> textwrap::Options<'static> {
    let options = textwrap::Options::new(width).break_words(false);
    options.word_splitter(textwrap::WordSplitter::NoHyphenation)
}
