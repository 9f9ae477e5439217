//! The lines that CUDA prints for failed assertions, whether or not the launch is checked.

use std::fmt::Write;

use crate::geometry::Dim3;
use crate::machine::Observer;
use crate::machine::event::{Actor, Fault};
use crate::schedule::Witness;

#[derive(Default)]
pub(super) struct Assertions(pub String);

impl Observer for Assertions {
    fn fault(&mut self, by: &Actor, fault: &Fault) {
        const MOST_BYTES: usize = 1 << 20;
        let Fault::Assertion { expression, file, line, function } = fault else { return };
        let list = |Dim3([x, y, z])| format!("[{x},{y},{z}]");
        let block = list(by.launch.grid.position(by.block.id.0));
        for lane in by.lanes.iter().take(if self.0.len() < MOST_BYTES { 32 } else { 0 }) {
            let thread = list(by.launch.block.position(by.thread(lane).index));
            let who = format!("{file}:{line}: {function}: block: {block}, thread: {thread}");
            let _ = writeln!(self.0, "{who} Assertion `{expression}` failed.");
        }
    }
}

impl Witness for Assertions {
    fn has_found_anything(&self) -> bool {
        !self.0.is_empty()
    }
}
