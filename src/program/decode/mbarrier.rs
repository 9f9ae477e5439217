//! `mbarrier` (ISA 9.7.13).

use super::Decoder;
use super::memory::{semantics_of, space_of};
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::lanes::ops::map1;
use crate::program::asynchronous::{Asynchronous, MbarrierArrival, MbarrierOperation};
use crate::program::{Action, Order};
use crate::ptx::Type;

impl Decoder<'_> {
    pub(super) fn mbarrier(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        use MbarrierOperation::*;
        let (address_at, operation) = if modifiers.flag("pending_count") {
            return self.pending_count(modifiers);
        } else if let Some(drops) = modifiers.choice(&[("arrive", false), ("arrive_drop", true)]) {
            (1, Arrive(self.mbarrier_arrival(drops, modifiers)?))
        } else if let Some(may_sleep) =
            modifiers.choice(&[("test_wait", false), ("try_wait", true)])
        {
            (1, self.mbarrier_test(may_sleep, modifiers)?)
        } else if modifiers.flag("init") {
            (0, Init { count: self.word(1)? })
        } else if modifiers.flag("inval") {
            (0, Invalidate)
        } else if let Some(expects) =
            modifiers.choice(&[("expect_tx", true), ("complete_tx", false)])
        {
            semantics_of(modifiers, Order::Relaxed);
            (0, if expects { ExpectBytes(self.word(1)?) } else { CompleteBytes(self.word(1)?) })
        } else {
            return Err(Error::new("it needs an operation such as `.arrive`"));
        };
        self.on_mbarrier(address_at, operation, modifiers)
    }

    pub(super) fn arrive_after_copies(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if !modifiers.flag("arrive") {
            return Err(Error::new("it needs `.arrive`"));
        }
        let increments = !modifiers.flag("noinc");
        self.on_mbarrier(0, MbarrierOperation::ArriveAfterCopies { increments }, modifiers)
    }

    fn on_mbarrier(
        &mut self,
        address_at: usize,
        operation: MbarrierOperation,
        modifiers: &mut Modifiers,
    ) -> Result<Action> {
        modifiers.flag("b64");
        self.data_type = Some(Type::B64);
        let address = self.address(address_at, space_of(modifiers), false)?;
        Ok(Asynchronous::Mbarrier { address, operation }.into())
    }

    fn mbarrier_arrival(
        &mut self,
        drops: bool,
        modifiers: &mut Modifiers,
    ) -> Result<MbarrierArrival> {
        modifiers.flag("noComplete");
        let expects = modifiers.flag("expect_tx");
        let operand = (expects || self.count() > 2).then(|| self.word(2)).transpose()?;
        Ok(MbarrierArrival {
            state: self.destination(0, Type::B64)?,
            count: operand.filter(|_| !expects),
            bytes: operand.filter(|_| expects),
            drops,
            order: semantics_of(modifiers, Order::Release).order,
        })
    }

    fn mbarrier_test(
        &mut self,
        may_sleep: bool,
        modifiers: &mut Modifiers,
    ) -> Result<MbarrierOperation> {
        let ty = if modifiers.flag("parity") { Type::B32 } else { Type::B64 };
        if may_sleep && self.count() > 3 {
            // A time limit, which may always be cut short, so its value is not used.
            let counted = self.reads.len();
            self.word(3)?;
            self.reads.truncate(counted);
        }
        Ok(MbarrierOperation::Test {
            to: self.word_destination(0, Type::Pred)?,
            phase: self.source(2, ty)?.slot,
            order: semantics_of(modifiers, Order::Acquire).order,
        })
    }

    /// A state holds the phase in its low word, and the pending arrivals in its high one.
    fn pending_count(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("b64");
        self.unit = Unit::Integer;
        let (to, state) = (self.word_destination(0, Type::B32)?, self.source(1, Type::B64)?);
        Ok(Action::Compute(map1(to, [state.slot], |state: u64| (state >> 32) as u32)))
    }
}
