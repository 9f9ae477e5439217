//! The registers that a warp has lent to its `wgmma`s, from their issue until a wait covers them.

use rustc_hash::FxHashMap;

use crate::lanes::{LaneMask, Slot};
use crate::program::Pc;

pub type Loans = FxHashMap<Slot, Loan>;

#[derive(Clone, Copy, Debug)]
pub struct Loan {
    /// The `wgmma`, and the group that it joined.
    pub pc: Pc,
    pub group: u32,
    pub role: Role,
    pub lanes: LaneMask,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Sum,
    /// A sum that the compiler has moved. It cannot be used yet, but its register can.
    MovedSum,
    /// A part of A, and the instruction that has overwritten it since.
    Factor(Option<Pc>),
}

impl Loan {
    pub fn is_sum(&self) -> bool {
        matches!(self.role, Role::Sum | Role::MovedSum)
    }
}

/// How a warp stands with `wgmma.fence`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Fencing {
    #[default]
    Never,
    Fresh,
    /// There has been none since this `wgmma.wait_group`.
    Before(Pc),
}

impl Fencing {
    pub fn after_wait(self, wait: Pc) -> Self {
        if self == Self::Never { self } else { Self::Before(wait) }
    }
}
