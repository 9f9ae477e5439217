//! Values by name: C expressions over registers, memory and the variables that DWARF describes.

mod dwarf;
mod evaluate;
mod names;
mod parse;
mod scene;
mod show;
mod symbols;
mod types;

pub use parse::Expression;
pub use scene::{Scene, read_register};
pub use show::Format;
pub use symbols::Symbols;
pub use types::{Ty, Value, untyped};
