//! Loads, stores and atomics (ISA 9.7.9 and 9.7.13).

use smallvec::smallvec;

use super::Decoder;
use crate::alu::{Modifiers, Operands, Unit};
use crate::error::{Error, Result};
use crate::program::body::Binding;
use crate::program::{
    Action, Address, Atomic, AtomicOperation, Elements, Order, Scope, Semantics, Transfer,
};
use crate::ptx::ast::{Operand, OperandKind};
use crate::ptx::{Space, Type};

pub const SCOPES: &[(&str, Scope)] =
    &[("cta", Scope::Cta), ("cluster", Scope::Cluster), ("gpu", Scope::Gpu), ("sys", Scope::Sys)];

pub const ORDERS: &[(&str, Order)] = &[
    ("weak", Order::Weak),
    ("volatile", Order::Volatile),
    ("relaxed", Order::Relaxed),
    ("acquire", Order::Acquire),
    ("release", Order::Release),
    ("acq_rel", Order::AcquireRelease),
];

pub const ATOMIC_OPERATIONS: &[(&str, AtomicOperation)] = &[
    ("add", AtomicOperation::Add),
    ("min", AtomicOperation::Min),
    ("max", AtomicOperation::Max),
    ("and", AtomicOperation::And),
    ("or", AtomicOperation::Or),
    ("xor", AtomicOperation::Xor),
    ("inc", AtomicOperation::Increment),
    ("dec", AtomicOperation::Decrement),
    ("exch", AtomicOperation::Exchange),
    ("cas", AtomicOperation::CompareAndSwap),
];

#[inline]
pub fn space_of(modifiers: &mut Modifiers) -> Option<Space> {
    modifiers.take(|word| match word {
        "global" => Some(Space::Global),
        "shared" | "shared::cta" | "shared::cluster" => Some(Space::Shared),
        "param" | "param::entry" | "param::func" => Some(Space::Param),
        "local" => Some(Space::Local),
        "const" => Some(Space::Const),
        _ => None,
    })
}

/// Takes the order and the scope.
#[inline]
pub fn semantics_of(modifiers: &mut Modifiers, default: Order) -> Semantics {
    modifiers.flag("mmio");
    let order = modifiers.choice(ORDERS).unwrap_or(default);
    let implied =
        if matches!(order, Order::Weak | Order::Volatile) { Scope::Sys } else { Scope::Gpu };
    Semantics { order, scope: modifiers.choice(SCOPES).unwrap_or(implied) }
}

/// The element type, and how many elements there are.
#[inline]
pub fn shape_of(modifiers: &mut Modifiers) -> Result<(Type, usize)> {
    let length = modifiers.choice(&[("v2", 2), ("v4", 4), ("v8", 8)]).unwrap_or(1);
    let ty = modifiers.ty()?;
    if ty == Type::Pred || ty.bytes() as usize * length > 32 {
        return Err(Error::new("memory cannot be accessed with this type"));
    }
    Ok((ty, length))
}

impl<'a> Decoder<'a> {
    /// Drops what only steers caches. A cache policy is the last operand.
    #[inline]
    pub(super) fn skip_cache_hints(&mut self, modifiers: &mut Modifiers) -> Result<()> {
        if modifiers.flag("L2::cache_hint") {
            self.source(self.count().saturating_sub(1), Type::B64)?;
        }
        let is_hint = |word: &str| {
            matches!(word, "nc" | "ca" | "cg" | "cs" | "lu" | "cv" | "wb" | "wt" | "unified")
                || word.starts_with("L1::")
                || word.starts_with("L2::")
        };
        while modifiers.take(|word| is_hint(word).then_some(())).is_some() {}
        Ok(())
    }

    /// What stands in the brackets of an operand.
    #[inline]
    fn bracketed(&mut self, index: usize) -> Result<&'a Operand<'a>> {
        let operand = self.operand(index)?;
        match &operand.kind {
            OperandKind::Address(items) if items.len() == 1 => Ok(&items[0]),
            OperandKind::Element(..) => Ok(operand),
            _ => Err(self.error(operand.span, "expected an address in brackets")),
        }
    }

    /// `writes` tells the kernel that memory may change through it.
    pub(super) fn address(
        &mut self,
        index: usize,
        space: Option<Space>,
        writes: bool,
    ) -> Result<Address> {
        let operand = self.bracketed(index)?;
        let pointer = self.pointer(operand)?;
        let space = space.map(|space| self.effective_space(space)).or(pointer.space);
        if writes && matches!(space, None | Some(Space::Global)) {
            self.pools.written.insert(pointer.origin);
        }
        self.unit = Unit::Memory;
        Ok(Address { space, base: pointer.base, offset: pointer.offset, origin: pointer.origin })
    }

    pub(super) fn data(
        &mut self,
        index: usize,
        (ty, length): (Type, usize),
        writes: bool,
    ) -> Result<Elements> {
        let operand = self.operand(index)?;
        let registers = match self.step.scalar(index).filter(|_| ty != Type::B128) {
            Some(_) if writes => smallvec![self.destination(index, ty)?],
            Some(_) => smallvec![self.source(index, ty)?],
            None => self.elements(operand, ty, writes)?,
        };
        let data = Elements { ty: if ty == Type::B128 { Type::B64 } else { ty }, registers };
        if data.bytes() as usize != ty.bytes() as usize * length {
            return Err(self.error(operand.span, format!("expected {length} of {ty}")));
        }
        self.data_type = Some(data.ty);
        Ok(data)
    }

    pub(super) fn load(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.transfer(modifiers, false)
    }

    pub(super) fn store(&mut self, modifiers: &mut Modifiers) -> Result<Action> {
        self.transfer(modifiers, true)
    }

    fn transfer(&mut self, modifiers: &mut Modifiers, is_store: bool) -> Result<Action> {
        let (space, shape) = (space_of(modifiers), shape_of(modifiers)?);
        let semantics = semantics_of(modifiers, Order::Weak);
        let skips_first_cache = modifiers.has("cg") || modifiers.has("cv") || modifiers.has("wt");
        self.skip_cache_hints(modifiers)?;
        let (data_at, address_at) = if is_store { (1, 0) } else { (0, 1) };
        let data = self.data(data_at, shape, !is_store)?;
        let operand = self.bracketed(address_at)?;
        if let Some(action) = self.parameter_access(operand, &data, is_store)? {
            return Ok(action);
        }
        let address = self.address(address_at, space, is_store)?;
        let transfer = Box::new(Transfer { address, data, semantics, skips_first_cache });
        Ok(if is_store { Action::Store(transfer) } else { Action::Load(transfer) })
    }

    pub(super) fn atomic(&mut self, returns: bool, modifiers: &mut Modifiers) -> Result<Action> {
        let (space, shape) = (space_of(modifiers), shape_of(modifiers)?);
        let semantics = semantics_of(modifiers, Order::Relaxed);
        let operation = modifiers.choice(ATOMIC_OPERATIONS);
        let operation =
            operation.ok_or_else(|| Error::new("it needs an operation such as `.add`"))?;
        modifiers.flag("noftz");
        self.skip_cache_hints(modifiers)?;
        check_atomic_type(operation, shape.0)?;
        let first = usize::from(returns);
        let swaps = operation == AtomicOperation::CompareAndSwap;
        Ok(Action::Atomic(Box::new(Atomic {
            is_result_unused: !returns || !self.is_result_read(),
            result: returns.then(|| self.data(0, shape, true)).transpose()?,
            address: self.address(first, space, true)?,
            operand: self.data(first + 1, shape, false)?,
            replacement: swaps.then(|| self.data(first + 2, shape, false)).transpose()?,
            semantics,
            operation,
        })))
    }

    fn is_result_read(&self) -> bool {
        let lives = &self.context.storage.assignment.lives;
        let mentions = self.context.body.mentions_in(self.step).iter();
        mentions.filter(|mention| mention.operand == Some(0)).any(|mention| match mention.binding {
            Binding::Virtual(index) => lives[index as usize].is_read,
            _ => true,
        })
    }
}

pub fn check_atomic_type(operation: AtomicOperation, ty: Type) -> Result<()> {
    use {AtomicOperation::*, Type::*};
    let is_half = matches!(ty, F16 | F16x2 | Bf16 | Bf16x2);
    let is_integer = matches!(ty, B32 | U32 | S32 | B64 | U64 | S64);
    let allowed = match operation {
        Add => is_integer || is_half || matches!(ty, F32 | F64),
        Min | Max => is_integer || is_half,
        And | Or | Xor | Increment | Decrement => is_integer,
        Exchange | CompareAndSwap => is_integer || matches!(ty, B16 | B128),
    };
    if allowed { Ok(()) } else { Err(Error::new(format!("this operation is not defined on {ty}"))) }
}
