//! Instructions that only compute: a file per family, each from syntax to a loop over lanes.

mod literal;
mod modifiers;
mod operands;

pub use literal::literal_bits;
pub use modifiers::Modifiers;
pub use operands::{Operands, Unit};

use crate::error::Result;
use crate::lanes::Compute;

/// A decoded instruction, and the kind of hardware that runs it.
pub struct Computation {
    pub op: Compute,
    pub unit: Unit,
}

/// Decodes `opcode`, or returns `None` if no family here has it.
pub fn decode(
    _opcode: &str,
    _modifiers: &mut Modifiers,
    _operands: &mut dyn Operands,
) -> Result<Option<Computation>> {
    Ok(None)
}
