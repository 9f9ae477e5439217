//! PTX text to a syntax tree with spans. Nothing here knows what an opcode does.

pub mod ast;
mod parse;
mod source;
mod types;

pub use parse::{is_sass, parse, preview, skim};
pub use source::{Home, Source, Span};
pub use types::{Space, Type};
