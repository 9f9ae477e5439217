//! How memory operations and fences take part in the PTX memory model (ISA chapter 8).

use serde::{Deserialize, Serialize};

/// Ordered from narrow to wide.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Cta,
    Cluster,
    Gpu,
    Sys,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Order {
    Weak,
    Volatile,
    Relaxed,
    Acquire,
    Release,
    /// Also `fence.sc` and `membar`, whose total order adds no edge that every run would have.
    AcquireRelease,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Semantics {
    pub order: Order,
    /// Means nothing for a weak access, and is `Sys` for a volatile one.
    pub scope: Scope,
}

impl Semantics {
    pub const WEAK: Self = Self { order: Order::Weak, scope: Scope::Sys };

    pub fn is_weak(self) -> bool {
        self.order == Order::Weak
    }

    pub fn acquires(self) -> bool {
        matches!(self.order, Order::Acquire | Order::AcquireRelease)
    }

    pub fn releases(self) -> bool {
        matches!(self.order, Order::Release | Order::AcquireRelease)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AccessKind {
    Read,
    Write,
    /// `atom`.
    Atomic,
    /// `red`, which returns nothing and so cannot acquire.
    Reduction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Fence {
    Memory(Semantics),
    /// `fence.proxy.async`, for one space or for all.
    AsyncProxy(Option<crate::ptx::Space>),
    /// The other proxy fences, which order nothing between threads.
    OtherProxy,
}
