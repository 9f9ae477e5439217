//! Barriers, fences and the instructions that a warp runs collectively (ISA 9.7.13).

use smallvec::{SmallVec, smallvec};

use super::Decoder;
use super::memory::{ATOMIC_OPERATIONS, check_atomic_type, semantics_of, space_of};
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::lanes::Slot;
use crate::program::asynchronous::Asynchronous;
use crate::program::{
    Action, AtomicOperation, Barrier, BarrierReduction, Collective, CollectiveOperation, Fence,
    Order, Scope, Semantics, ShuffleMode, Tally,
};
use crate::ptx::Type;

fn required<T: Copy>(modifiers: &mut Modifiers, table: &[(&str, T)]) -> Result<T> {
    modifiers.choice(table).ok_or_else(|| {
        let names: Vec<_> = table.iter().map(|(name, _)| format!("`.{name}`")).collect();
        Error::new(format!("it needs one of {}", names.join(", ")))
    })
}

impl Decoder<'_> {
    pub(super) fn barrier(&mut self, is_bar: bool, modifiers: &mut Modifiers) -> Result<Action> {
        if modifiers.flag("warp") {
            modifiers.flag("sync");
            let mut barrier = Collective::new(CollectiveOperation::WarpBarrier, SmallVec::new());
            barrier.members = Some(self.word(0)?);
            return Ok(Action::Collective(Box::new(barrier)));
        }
        modifiers.flag("cta");
        let aligned = modifiers.flag("aligned") || is_bar;
        let reduces = modifiers.flag("red");
        let waits = reduces || required(modifiers, &[("sync", true), ("arrive", false)])?;
        let reduction = reduces.then(|| self.barrier_reduction(modifiers)).transpose()?;
        let first = usize::from(reduces);
        let has_count = !waits || self.count() > 1 + 2 * first;
        Ok(Action::Barrier(Box::new(Barrier {
            id: self.word(first)?,
            thread_count: has_count.then(|| self.word(first + 1)).transpose()?,
            waits,
            aligned,
            reduction,
        })))
    }

    fn barrier_reduction(&mut self, modifiers: &mut Modifiers) -> Result<BarrierReduction> {
        let tallies = [("popc", Tally::Count), ("and", Tally::All), ("or", Tally::Any)];
        Ok(BarrierReduction {
            tally: required(modifiers, &tallies)?,
            to: self.word_destination(0, modifiers.ty()?)?,
            input: self.predicate(self.count().max(3) - 1)?,
        })
    }

    pub(super) fn fence(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if modifiers.flag("proxy") {
            return self.proxy_fence(modifiers);
        }
        modifiers.flag("sc");
        // These only narrow what the fence orders, so that the hardware can do less.
        let is_restriction =
            |word: &str| word == "mbarrier_init" || word.starts_with("sync_restrict::");
        modifiers.take(|word| is_restriction(word).then_some(()));
        Ok(Action::Fence(Fence::Memory(semantics_of(modifiers, Order::AcquireRelease))))
    }

    pub(super) fn membar(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        if modifiers.flag("proxy") {
            return self.proxy_fence(modifiers);
        }
        let scope =
            required(modifiers, &[("cta", Scope::Cta), ("gl", Scope::Gpu), ("sys", Scope::Sys)])?;
        Ok(Action::Fence(Fence::Memory(Semantics { order: Order::AcquireRelease, scope })))
    }

    fn proxy_fence(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let action = if modifiers.has("tensormap::generic") && modifiers.has("acquire") {
            Asynchronous::AcquireMap(self.address(0, None, false)?).into()
        } else if modifiers.has("async") || modifiers.has("async::generic") {
            Action::Fence(Fence::AsyncProxy(space_of(modifiers)))
        } else {
            Action::Fence(Fence::OtherProxy)
        };
        self.hint(modifiers);
        self.unit = Unit::Control;
        Ok(action)
    }

    /// Adds the member mask, which is the last operand of a `.sync` form, and the destinations.
    fn collective(
        &mut self,
        modifiers: &mut Modifiers,
        mut collective: Collective,
        result: Type,
    ) -> Result<Action> {
        self.unit = Unit::Shuffle;
        if modifiers.flag("sync") {
            let after_inputs = match collective.operation {
                CollectiveOperation::Shuffle(_) => 4,
                CollectiveOperation::Elect => 1,
                _ => 2,
            };
            collective.members = Some(self.word(after_inputs)?);
        }
        let (to, predicate) = self.destination_pair(0, result)?;
        if to.wide {
            return Err(Error::new("the result needs a 32-bit register"));
        }
        collective.to = Some(to.slot);
        collective.to_predicate = predicate.map(|predicate| predicate.slot);
        Ok(Action::Collective(Box::new(collective)))
    }

    pub(super) fn shuffle(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        use ShuffleMode::*;
        let mode = required(
            modifiers,
            &[("up", Up), ("down", Down), ("bfly", Butterfly), ("idx", Index)],
        )?;
        required(modifiers, &[("b32", ())])?;
        let inputs = smallvec![self.word(1)?, self.word(2)?, self.word(3)?];
        self.collective(
            modifiers,
            Collective::new(CollectiveOperation::Shuffle(mode), inputs),
            Type::B32,
        )
    }

    pub(super) fn vote(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        use Tally::*;
        let tally = required(
            modifiers,
            &[("all", All), ("any", Any), ("uni", Uniform), ("ballot", Ballot)],
        )?;
        let (result, input) = (modifiers.ty()?, self.predicate(1)?);
        let vote = Collective::new(CollectiveOperation::Vote(tally), smallvec![input.predicate]);
        self.collective(modifiers, Collective { negated: input.negated, ..vote }, result)
    }

    pub(super) fn match_values(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        use CollectiveOperation::{MatchAll, MatchAny};
        let operation = required(modifiers, &[("any", MatchAny), ("all", MatchAll)])?;
        let ty = required(modifiers, &[("b32", Type::B32), ("b64", Type::B64)])?;
        let value = self.source(1, ty)?.slot;
        let inputs = (0..ty.words()).map(|word| value.word(word)).collect();
        self.collective(modifiers, Collective::new(operation, inputs), Type::B32)
    }

    pub(super) fn redux(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        let combine = required(modifiers, &ATOMIC_OPERATIONS[..6])?;
        let types =
            [("u32", Type::U32), ("s32", Type::S32), ("b32", Type::B32), ("f32", Type::F32)];
        let ty = required(modifiers, &types)?;
        let operation =
            if ty == Type::F32 && matches!(combine, AtomicOperation::Min | AtomicOperation::Max) {
                let (absolute, keeps_nan) = (modifiers.flag("abs"), modifiers.flag("NaN"));
                CollectiveOperation::ReduceFloat {
                    max: combine == AtomicOperation::Max,
                    absolute,
                    keeps_nan,
                }
            } else {
                check_atomic_type(AtomicOperation::And, ty)?;
                CollectiveOperation::Reduce(combine, ty)
            };
        let inputs = smallvec![self.source(1, ty)?.slot];
        self.collective(modifiers, Collective::new(operation, inputs), ty)
    }

    pub(super) fn elect(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.collective(
            modifiers,
            Collective::new(CollectiveOperation::Elect, SmallVec::new()),
            Type::B32,
        )
    }

    pub(super) fn activemask(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.unit = Unit::Integer;
        Ok(Action::ActiveMask { to: self.word_destination(0, modifiers.ty()?)? })
    }
}

impl Collective {
    fn new(operation: CollectiveOperation, inputs: SmallVec<[Slot; 3]>) -> Self {
        Self { operation, members: None, inputs, negated: false, to: None, to_predicate: None }
    }
}
