//! What a whole program does wrong in its calls of CUDA, as plain data.

use std::ops::Range;

use super::finding::{Detail, Finding, Kind, Severity};
use crate::program::Frame;

/// One call of the CUDA API that a finding is about.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HostCall {
    /// Such as `cudaMemcpy`.
    pub name: &'static str,
    pub role: Role,
    /// The program's function that made the call, where it has symbols.
    pub function: Option<String>,
    /// Where it has debug information.
    pub frame: Option<Frame>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    /// What it did depends on the finding's [`Misuse`].
    Culprit,
    Allocated,
    Freed,
}

/// The finding's first call is the one at fault.
#[derive(Clone, Debug, PartialEq)]
pub enum Misuse {
    /// The first two calls issued the two parties.
    Unordered(Box<Unordered>),
    /// A copy or set of this many bytes leaves its allocation.
    Overrun {
        act: Act,
        bytes: u64,
    },
    Freed(Act),
    /// The finding counts the allocations.
    Leak {
        bytes: u64,
    },
    /// The call returned an error, which programs often fail to look at.
    Refused {
        cause: String,
    },
    /// Likewise, for a limit that ptxray has and a GPU does not.
    OverLimit {
        cause: String,
    },
}

/// Two pieces of work on different streams that nothing orders.
#[derive(Clone, Debug, PartialEq)]
pub struct Unordered {
    /// In the order in which they ran.
    pub parties: [Party; 2],
    /// The first stretch that both touch.
    pub bytes: Range<u32>,
    /// Whether both only write, and the second changed nothing.
    pub same_value: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Party {
    /// As the PTX spells it. `None` for a copy or the like.
    pub kernel: Option<String>,
    pub stream: StreamName,
    pub act: Act,
    /// Whether the finding has a site for it.
    pub has_site: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Act {
    Read,
    Write,
    Update,
    Allocate,
    Free,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamName {
    Legacy,
    PerThread,
    /// Counted from 1, in the order of creation.
    Numbered {
        number: u32,
        is_blocking: bool,
    },
    GraphBranch,
}

impl Finding {
    /// An error that was seen once, with no kernel and no variable.
    pub fn of_calls(kind: Kind, calls: Vec<HostCall>, misuse: Misuse) -> Self {
        Self {
            kind,
            severity: Severity::Error,
            space: None,
            kernel: String::new(),
            launch: 0,
            element: None,
            sites: Vec::new(),
            calls,
            count: 1,
            detail: Detail::Misuse(misuse),
            consequences: Vec::new(),
            inferred: false,
            stands_for_more: false,
        }
    }

    /// The calls that are at fault, without those that only tell the memory's history.
    pub fn culprits(&self) -> impl Iterator<Item = &HostCall> {
        self.calls.iter().filter(|call| call.role == Role::Culprit)
    }
}
