//! Operands that are the same in every warp of a launch. The launch turns each into two rows.

use super::{GlobalId, LaunchValue, VariableId};
use crate::ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constant {
    Bits(u64),
    Special(LaunchValue),
    /// A global's address, plus an offset.
    Global(GlobalId, i64),
    /// A shared variable's address, plus an offset.
    Shared(VariableId, i64),
    /// The address of a byte of the kernel's parameters.
    ParameterAddress(i64),
    /// A value of up to 64 bits among the kernel's parameters, extended by its type's sign.
    Parameter(u32, Type),
}
