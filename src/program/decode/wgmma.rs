//! The matrix instructions of a warpgroup (ISA 9.7.15).

use super::Decoder;
use crate::alu::matrix::wgmma::Wgmma;
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::program::Action;

impl Decoder<'_> {
    pub(super) fn wgmma(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if !(modifiers.flag("sync") && modifiers.flag("aligned")) {
            return Err(Error::new("it needs `.sync.aligned`"));
        }
        // A product is complete once it is issued, so there is nothing to order or to wait for.
        let action = if modifiers.flag("mma_async") {
            let wgmma = Wgmma::decode(modifiers, self)?;
            (self.unit, self.data_type) = (Unit::Tensor, Some(wgmma.factor.register_type()));
            Action::Wgmma(Box::new(wgmma))
        } else if modifiers.flag("fence") || modifiers.flag("commit_group") {
            Action::Nothing
        } else if modifiers.flag("wait_group") {
            self.literal(0).ok_or_else(|| Error::new("it needs a literal number of groups"))?;
            Action::Nothing
        } else {
            return Err(Error::new(
                "it needs `.mma_async`, `.fence`, `.commit_group` or `.wait_group`",
            ));
        };
        Ok(Action::Aligned(Box::new(action)))
    }
}
