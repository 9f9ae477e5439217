//! A comparison of two builds in words, as text and as JSON.

mod json;
mod table;
mod text;
pub mod words;

pub use json::DiffReport;
pub use text::text;
