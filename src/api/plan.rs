//! Launch files, and their like built in Rust.

use std::fmt;
use std::path::Path;

use super::{Element, Error, Launch, element};
use crate::error::{self, Result};
use crate::launch::{self, BufferPlan};

/// Buffers, and the launches that work on them. It says what a launch file says.
///
/// A launch file can say more, such as textures and tensor maps, and a plan that was read from one
/// can be added to. A buffer replaces any earlier one of its name. Mistakes show when the plan is run.
#[derive(Clone, Default)]
#[must_use]
pub struct Plan(launch::Plan);

impl Plan {
    /// With no buffer and no launch.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads a launch file. Its `module` is not used, and nothing that it leaves out is guessed.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, Error> {
        launch::Plan::read(path.as_ref()).map(Self).map_err(Error::new)
    }

    /// As [`read`](Self::read), from the file's text. Its paths start from the current folder.
    pub fn parse(text: &str) -> Result<Self, Error> {
        launch::Plan::parse("launch.toml", Path::new(""), text.into()).map(Self).map_err(Error::new)
    }

    /// Adds a buffer that starts as a copy of `values`.
    pub fn buffer<T: Element>(mut self, name: &str, values: &[T]) -> Self {
        let buffer = self.0.attach(&element::array(values));
        self.0.set_buffer(name, buffer);
        self
    }

    /// Adds a buffer of `len` elements as `cudaMalloc` leaves it: using one that was never written is a finding.
    pub fn uninitialized<T: Element>(mut self, name: &str, len: usize) -> Self {
        let (ty, len) = (Some(T::CODEC.ty), Some(len as u64));
        self.0.set_buffer(name, BufferPlan { ty, len, ..BufferPlan::default() });
        self
    }

    /// Fills a `__device__` or `__constant__` variable, which then counts as a buffer.
    pub fn global<T: Element>(mut self, name: &str, values: &[T]) -> Self {
        let global = self.0.attach(&element::array(values));
        self.0.set_global(name, global);
        self
    }

    /// Adds a launch, which starts when the earlier ones have ended.
    pub fn launch(mut self, launch: Launch) -> Self {
        self.0.add_launch(launch.0);
        self
    }

    /// Whether products are fused into the sums that use them, as `ptxas` does without `-G`. By default they are not.
    pub fn fmad(mut self, fused: bool) -> Self {
        self.0.fmad = fused;
        self
    }

    /// Setting it up finds what else is left out.
    pub(super) fn complete(&self) -> Result<&launch::Plan> {
        if self.0.launches.is_empty() {
            return Err(error::Error::new("the plan has no launch"));
        }
        match self.0.launches.iter().position(|launch| launch.grid.is_none()) {
            Some(index) => Err(error::Error::new(format!("launch {} has no `grid`", index + 1))
                .with_help(
                    "the library guesses nothing; `ptxray init` writes its guesses to a file",
                )),
            None => Ok(&self.0),
        }
    }
}

impl fmt::Debug for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (f.debug_struct("Plan").field("buffers", &self.0.buffers.keys()))
            .field("launches", &self.0.launches)
            .finish_non_exhaustive()
    }
}
