//! All the checkers as one observer.

use std::sync::Arc;

use super::faults::Faults;
use super::finding::Finding;
use crate::machine::event::*;
use crate::machine::{Launch, Memory};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether what would be a note is an error.
    pub strict: bool,
}

#[derive(Clone, Debug)]
pub struct Checkers {
    options: Options,
    faults: Faults,
}

impl Checkers {
    pub fn new(options: Options) -> Self {
        Self { options, faults: Faults::default() }
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    /// What has been found so far.
    pub fn findings(&self) -> Vec<Finding> {
        self.faults.findings().collect()
    }
}

impl Observer for Checkers {
    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.faults.launch_started(index, launch, memory);
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        self.faults.fault(by, fault);
    }
}
