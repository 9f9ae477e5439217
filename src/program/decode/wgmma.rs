//! The matrix instructions of a warpgroup (ISA 9.7.15).

use super::Decoder;
use crate::alu::matrix::wgmma::Wgmma;
use crate::alu::{Modifiers, Unit};
use crate::error::{Error, Result};
use crate::program::Action;
use crate::program::asynchronous::{Asynchronous, Queue};

impl Decoder<'_> {
    pub(super) fn wgmma(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if !(modifiers.flag("sync") && modifiers.flag("aligned")) {
            return Err(Error::new("it needs `.sync.aligned`"));
        }
        let action = if modifiers.flag("mma_async") {
            let wgmma = Wgmma::decode(modifiers, self)?;
            (self.unit, self.data_type) = (Unit::Tensor, Some(wgmma.factor.register_type()));
            Action::Wgmma(Box::new(wgmma))
        } else if modifiers.flag("fence") {
            Asynchronous::WgmmaFence.into()
        } else if let Some(action) = self.group_control(Queue::Wgmma, modifiers)? {
            action
        } else {
            return Err(Error::new(
                "it needs `.mma_async`, `.fence`, `.commit_group` or `.wait_group`",
            ));
        };
        Ok(Action::Aligned(Box::new(action)))
    }
}
