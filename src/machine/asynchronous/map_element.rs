//! The types that a tensor map can give its elements.

use serde::{Deserialize, Serialize};

use crate::program::AtomicOperation;
use crate::ptx::Type;

/// In the order of their numbers in `tensormap.replace`, which is not the driver's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MapElement {
    #[default]
    U8,
    U16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F32Ftz,
    F64,
    Bf16,
    Tf32,
    Tf32Ftz,
}

impl MapElement {
    const ALL: [(Self, Type); 13] = [
        (Self::U8, Type::U8),
        (Self::U16, Type::U16),
        (Self::U32, Type::U32),
        (Self::I32, Type::S32),
        (Self::U64, Type::U64),
        (Self::I64, Type::S64),
        (Self::F16, Type::F16),
        (Self::F32, Type::F32),
        (Self::F32Ftz, Type::F32),
        (Self::F64, Type::F64),
        (Self::Bf16, Type::Bf16),
        (Self::Tf32, Type::F32),
        (Self::Tf32Ftz, Type::F32),
    ];

    pub(super) fn from_number(number: u64) -> Option<Self> {
        Self::ALL.get(number as usize).map(|&(element, _)| element)
    }

    /// That of the same type, or else the unsigned one of its size.
    pub fn of(ty: Type) -> Self {
        let find = |is_match: &dyn Fn(Type) -> bool| Self::ALL.iter().find(|(_, t)| is_match(*t));
        let found = find(&|own| own == ty).or_else(|| find(&|own| own.bytes() == ty.bytes()));
        found.map_or(Self::U8, |&(element, _)| element)
    }

    /// How it is stored, and how a reduction reads it.
    pub fn ty(self) -> Type {
        Self::ALL[self as usize].1
    }

    /// Whether a sum counts subnormal numbers as zero. The manual says that every `.f32` sum does,
    /// but an H100 keeps them.
    pub fn flushes(self) -> bool {
        matches!(self, Self::F32Ftz | Self::Tf32Ftz)
    }

    /// What a load makes of one word of the tensor. A store changes nothing.
    pub fn loaded(self, word: u32) -> u32 {
        const DROPPED: u32 = (1 << 13) - 1;
        match self {
            Self::Tf32 | Self::Tf32Ftz if f32::from_bits(word).is_nan() => u32::MAX >> 1 & !DROPPED,
            Self::Tf32 | Self::Tf32Ftz => (word + DROPPED / 2 + (word >> 13 & 1)) & !DROPPED,
            _ => word,
        }
    }

    /// With any other pair, a tensor reduction is an illegal instruction.
    pub fn allows(self, operation: AtomicOperation) -> bool {
        use {AtomicOperation::*, Type::*};
        match operation {
            Add => !matches!(self.ty(), U8 | U16 | S64),
            Min | Max => matches!(self.ty(), U32 | S32 | U64 | S64 | F16 | Bf16),
            Increment | Decrement => self == Self::U32,
            _ => matches!(self.ty(), U32 | S32 | U64),
        }
    }
}
