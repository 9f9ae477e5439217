//! Asynchronous instructions whose effect the manual leaves undefined.

use super::Spot;

/// The run goes on after each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Breach {
    /// At the cluster's barrier, as is the next.
    WaitWithoutArrival,
    SecondArrival,
    /// An mbarrier is used that no `init` has set up.
    Uninitialised(Spot),
    /// One is signalled after its `inval`.
    Invalidated(Spot),
    /// One arrival counts for more than the mbarrier's phase lacks.
    ExcessArrival {
        at: Spot,
        count: u32,
        pending: u32,
    },
    /// The `src-size` of a `cp.async` is above its size.
    SourceTooLong {
        supplied: u32,
        size: u32,
    },
}

impl Breach {
    pub fn mbarrier(self) -> Option<Spot> {
        match self {
            Self::Uninitialised(at) | Self::Invalidated(at) | Self::ExcessArrival { at, .. } => {
                Some(at)
            }
            Self::WaitWithoutArrival | Self::SecondArrival | Self::SourceTooLong { .. } => None,
        }
    }
}
