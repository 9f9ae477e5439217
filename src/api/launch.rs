//! One launch, built in Rust.

use super::Element;
use crate::geometry::Dim3;
use crate::launch::{self, LaunchPlan};

/// One `kernel<<<grid, block>>>(arguments)`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Launch(pub(super) LaunchPlan);

/// The size of a grid, a block or a cluster, from `x`, `[x, y]` or `[x, y, z]`.
#[derive(Clone, Copy, Debug)]
pub struct Extent(launch::Extent);

/// What a kernel is passed: a number, the name of a buffer for its address, or a struct.
///
/// A number is converted to the type of its parameter. A float is rounded, and an integer must fit.
#[derive(Clone, Debug)]
pub struct Argument(launch::Argument);

impl Launch {
    /// `kernel` is its plain or its mangled name.
    pub fn new(kernel: &str, grid: impl Into<Extent>, block: impl Into<Extent>) -> Self {
        let (grid, block) = (Some(grid.into().0), Some(block.into().0));
        Self(LaunchPlan { kernel: Some(kernel.into()), grid, block, ..LaunchPlan::default() })
    }

    /// Adds the next argument.
    pub fn arg(mut self, argument: impl Into<Argument>) -> Self {
        self.0.args.push(match argument.into().0 {
            // Only the field of a struct needs a type of its own.
            launch::Argument::Typed(_, number) => launch::Argument::Number(number),
            other => other,
        });
        self
    }

    /// Sets the dynamic shared memory of each block.
    pub fn shared_bytes(mut self, bytes: u32) -> Self {
        self.0.shared = Some(bytes);
        self
    }

    /// Sets the blocks in a cluster.
    pub fn cluster(mut self, blocks: impl Into<Extent>) -> Self {
        self.0.cluster = Some(blocks.into().0);
        self
    }

    /// Whether the whole grid may synchronise, as after `cudaLaunchCooperativeKernel`.
    pub fn cooperative(mut self, cooperative: bool) -> Self {
        self.0.cooperative = cooperative;
        self
    }
}

impl From<u32> for Extent {
    fn from(x: u32) -> Self {
        [x, 1, 1].into()
    }
}

impl From<[u32; 2]> for Extent {
    fn from([x, y]: [u32; 2]) -> Self {
        [x, y, 1].into()
    }
}

impl From<[u32; 3]> for Extent {
    fn from(sides: [u32; 3]) -> Self {
        Self(launch::Extent(Dim3(sides)))
    }
}

impl Argument {
    /// The address that lies `bytes` after the start of a buffer.
    pub fn offset(buffer: &str, bytes: i64) -> Self {
        Self(launch::Argument::Name { name: buffer.into(), offset: bytes })
    }

    /// A struct that is passed by value, laid out as in C. Each number keeps its Rust type.
    pub fn fields(fields: impl IntoIterator<Item = Self>) -> Self {
        Self(launch::Argument::Struct(fields.into_iter().map(|field| field.0).collect()))
    }
}

impl<T: Element> From<T> for Argument {
    fn from(number: T) -> Self {
        Self(launch::Argument::Typed(T::CODEC.ty, (T::CODEC.number)(number)))
    }
}

/// As a `u64`.
impl From<usize> for Argument {
    fn from(number: usize) -> Self {
        (number as u64).into()
    }
}

impl From<&str> for Argument {
    fn from(buffer: &str) -> Self {
        Self::offset(buffer, 0)
    }
}
