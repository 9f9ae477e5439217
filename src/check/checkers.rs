//! All the checkers as one observer.

use super::finding::Finding;
use crate::machine::Observer;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether what would be a note is an error.
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub struct Checkers {
    options: Options,
}

impl Checkers {
    pub fn new(options: Options) -> Self {
        Self { options }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What has been found so far.
    pub fn findings(&self) -> Vec<Finding> {
        Vec::new()
    }
}

impl Observer for Checkers {}
