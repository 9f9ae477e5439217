//! The integration tests, in one binary so that they link once.

mod cases;
mod common;
mod forms;
mod races;
