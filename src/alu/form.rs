//! The instruction being decoded, with the questions that every family asks of it.

use super::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::ops::{self, Register};
use crate::lanes::{Compute, Slot};
use crate::ptx::Type::{self, *};

pub const BITS: &[Type] = &[B16, B32, B64];
pub const INTEGERS: &[Type] = &[U16, U32, U64, S16, S32, S64];
pub const WORDS: &[Type] = &[U32, S32];
pub const LONG_INTEGERS: &[Type] = &[U32, U64, S32, S64];

pub struct Form<'a, 'text> {
    pub opcode: &'a str,
    pub modifiers: &'a mut Modifiers<'text>,
    pub operands: &'a mut dyn Operands,
}

impl Form<'_, '_> {
    #[inline(always)]
    pub fn flag(&mut self, name: &str) -> bool {
        self.modifiers.flag(name)
    }

    /// Takes a modifier that must be there.
    pub fn require(&mut self, name: &str) -> Result<()> {
        self.one_of(&[(name, ())])
    }

    /// Takes one of several modifiers, of which one must be there.
    pub fn one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Result<T> {
        self.modifiers.choice(table).ok_or_else(|| {
            let names: Vec<_> = table.iter().map(|(name, _)| format!("`.{name}`")).collect();
            Error::new(format!("this `{}` needs {}", self.opcode, names.join(" or ")))
        })
    }

    /// Takes the next type, which must be in one of the lists.
    #[inline(always)]
    pub fn ty(&mut self, allowed: &[&[Type]]) -> Result<Type> {
        let ty = self.modifiers.ty()?;
        let is_allowed = allowed.iter().any(|types| types.contains(&ty));
        if is_allowed { Ok(ty) } else { Err(self.refusal_of(ty)) }
    }

    #[cold]
    fn refusal_of(&self, ty: Type) -> Error {
        Error::new(format!("this `{}` does not take `{ty}`", self.opcode))
    }

    /// Whether counts above 31 are clamped rather than wrapped.
    pub fn clamps(&mut self) -> Result<bool> {
        self.one_of(&[("clamp", true), ("wrap", false)])
    }

    /// Whether the target is sm_1x, where `.f32` has no subnormal numbers.
    pub fn is_first_generation(&self) -> bool {
        self.operands.target() < 20
    }

    /// Operands 1 to `N`.
    #[inline]
    pub fn sources<const N: usize>(&mut self, types: [Type; N]) -> Result<[Register; N]> {
        let mut registers = [Register { slot: Slot::register(0), wide: false }; N];
        for (index, ty) in types.into_iter().enumerate() {
            registers[index] = self.operands.source(index + 1, ty)?;
        }
        Ok(registers)
    }

    /// The destination, which must have as many rows as `ty`.
    #[inline]
    pub fn destination(&mut self, ty: Type) -> Result<Register> {
        exact(self.operands.destination(0, ty)?, ty)
    }

    /// The destination and the sources, as `ops::map1` and its siblings take them.
    #[inline]
    pub fn slots<const N: usize>(
        &mut self,
        result: Type,
        types: [Type; N],
    ) -> Result<(Slot, [Slot; N])> {
        let from = self.sources(types)?.map(|register| register.slot);
        Ok((self.destination(result)?.slot, from))
    }

    /// A rare form with one result, from the raw bits of its operands.
    pub fn per_lane<const N: usize>(
        &mut self,
        result: Type,
        types: [Type; N],
        f: impl Fn([u64; N]) -> u64 + Send + Sync + 'static,
    ) -> Result<Compute> {
        let from = self.sources(types)?;
        Ok(ops::per_lane([self.destination(result)?], from, move |bits| [f(bits)]))
    }
}

/// Refuses a destination that is wider than its type, as ptxas does for all but `cvt` and `ld`.
#[inline]
pub fn exact(register: Register, ty: Type) -> Result<Register> {
    if register.wide != (ty.bytes() >= 8) {
        return Err(Error::new(format!("the destination's size does not match `{ty}`")));
    }
    Ok(register)
}
