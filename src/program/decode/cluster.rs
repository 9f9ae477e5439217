//! `barrier.cluster`, and the addresses of other blocks' shared memory.

use super::Decoder;
use super::memory::{semantics_of, space_of};
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::lanes::Slot;
use crate::lanes::ops::{map1, map2, map3};
use crate::program::asynchronous::Asynchronous;
use crate::program::special::Special;
use crate::program::{Action, Order, RANK_SHIFT, WarpValue, Window, in_block, rank_of};
use crate::ptx::Type;

impl Decoder<'_> {
    pub(super) fn cluster_barrier(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        modifiers.flag("cluster");
        let action = Action::from(if modifiers.flag("arrive") {
            Asynchronous::ClusterArrive(semantics_of(modifiers, Order::Release).order)
        } else if modifiers.flag("wait") {
            modifiers.flag("acquire");
            Asynchronous::ClusterWait
        } else {
            return Err(Error::new("it needs `.arrive` or `.wait`"));
        });
        Ok(if modifiers.flag("aligned") { Action::Aligned(Box::new(action)) } else { action })
    }

    fn own_rank(&mut self) -> Slot {
        self.special(Special::Warp(WarpValue::RankInCluster))
    }

    pub(super) fn mapa(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.unit = Unit::Integer;
        space_of(modifiers);
        let (to, operand) = (self.destination(0, modifiers.ty()?)?, self.operand(1)?);
        let pointer = self.pointer(operand)?;
        let (inputs, offset) =
            ([pointer.base.slot, self.word(2)?, self.own_rank()], pointer.offset);
        let mapped = move |address: u32, rank: u32, own: u32| {
            in_block(address.wrapping_add(offset as u32), (rank != own).then_some(rank))
        };
        Ok(Action::Compute(match (to.wide, pointer.base.wide) {
            (true, true) => map3(to.slot, inputs, move |address: u64, rank: u32, own: u32| {
                address >> 32 << 32 | u64::from(mapped(address as u32, rank, own))
            }),
            (true, false) => map3(to.slot, inputs, move |address: u32, rank: u32, own: u32| {
                u64::from(mapped(address, rank, own))
            }),
            (false, _) => map3(to.slot, inputs, mapped),
        }))
    }

    pub(super) fn getctarank(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.unit = Unit::Integer;
        space_of(modifiers);
        modifiers.ty()?;
        let (to, operand) = (self.word_destination(0, Type::B32)?, self.operand(1)?);
        let inputs = [self.pointer(operand)?.base.slot, self.own_rank()];
        Ok(Action::Compute(map2(to, inputs, |address: u32, own: u32| {
            rank_of(address).unwrap_or(own)
        })))
    }

    /// `isspacep.shared`, where there are clusters: another block's memory does not count.
    pub(super) fn is_own_shared(&mut self, to: Slot, address: Slot) -> Action {
        let base = self.context.linked.width.base(Window::Shared);
        Action::Compute(map1(to, [address], move |address: u64| {
            u32::from(address.wrapping_sub(base) >> RANK_SHIFT == 0)
        }))
    }
}
