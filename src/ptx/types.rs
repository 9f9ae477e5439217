//! PTX's fundamental types and state spaces.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[rustfmt::skip]
pub enum Type {
    Pred,
    B8, B16, B32, B64, B128,
    U8, U16, U32, U64, U16x2,
    S8, S16, S32, S64, S16x2,
    F16, F16x2, Bf16, Bf16x2, Tf32, F32, F64,
    E4m3x2, E5m2x2,
    TexRef, SamplerRef, SurfRef,
}

#[rustfmt::skip]
const TYPE_NAMES: [(&str, Type); 28] = [
    ("b32", Type::B32), ("u32", Type::U32), ("s32", Type::S32), ("f32", Type::F32),
    ("b64", Type::B64), ("u64", Type::U64), ("s64", Type::S64), ("f64", Type::F64),
    ("b16", Type::B16), ("u16", Type::U16), ("s16", Type::S16), ("f16", Type::F16),
    ("b8", Type::B8), ("u8", Type::U8), ("s8", Type::S8), ("pred", Type::Pred),
    ("b128", Type::B128), ("u16x2", Type::U16x2), ("s16x2", Type::S16x2), ("f16x2", Type::F16x2),
    ("bf16", Type::Bf16), ("bf16x2", Type::Bf16x2), ("tf32", Type::Tf32),
    ("e4m3x2", Type::E4m3x2), ("e5m2x2", Type::E5m2x2),
    ("texref", Type::TexRef), ("samplerref", Type::SamplerRef), ("surfref", Type::SurfRef),
];

impl Type {
    /// `name` has no leading dot.
    #[inline]
    pub fn from_name(name: &str) -> Option<Self> {
        use Type::*;
        // Each declaration asks this, so the common answers come without a search.
        Some(match name.as_bytes() {
            b"b32" => B32,
            b"u32" => U32,
            b"s32" => S32,
            b"f32" => F32,
            b"b64" => B64,
            b"u64" => U64,
            b"s64" => S64,
            b"f64" => F64,
            b"pred" => Pred,
            [.., b'0'..=b'9' | b'f'] => return Self::from_any_name(name),
            _ => return None,
        })
    }

    fn from_any_name(name: &str) -> Option<Self> {
        TYPE_NAMES.iter().find(|(known, _)| *known == name).map(|&(_, ty)| ty)
    }

    pub fn name(self) -> &'static str {
        TYPE_NAMES.iter().find(|(_, ty)| *ty == self).map_or("", |&(name, _)| name)
    }

    /// The size in memory. An opaque reference is a 64-bit handle.
    #[inline]
    pub fn bytes(self) -> u32 {
        use Type::*;
        match self {
            Pred | B8 | U8 | S8 => 1,
            B16 | U16 | S16 | F16 | Bf16 | E4m3x2 | E5m2x2 => 2,
            B32 | U32 | S32 | U16x2 | S16x2 | F16x2 | Bf16x2 | Tf32 | F32 => 4,
            B64 | U64 | S64 | F64 | TexRef | SamplerRef | SurfRef => 8,
            B128 => 16,
        }
    }

    pub fn bits(self) -> u32 {
        8 * self.bytes()
    }

    /// How many 32-bit words hold a value.
    #[inline]
    pub fn words(self) -> u32 {
        self.bytes().div_ceil(4)
    }

    #[inline]
    pub fn is_signed(self) -> bool {
        matches!(self, Self::S8 | Self::S16 | Self::S32 | Self::S64 | Self::S16x2)
    }

    pub fn is_float(self) -> bool {
        use Type::*;
        matches!(self, F16 | F16x2 | Bf16 | Bf16x2 | Tf32 | F32 | F64 | E4m3x2 | E5m2x2)
    }

    pub fn is_opaque(self) -> bool {
        matches!(self, Self::TexRef | Self::SamplerRef | Self::SurfRef)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, ".{}", self.name())
    }
}

/// A state space that has addresses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Space {
    Global,
    Shared,
    Local,
    Const,
    Param,
}

impl Space {
    pub fn name(self) -> &'static str {
        match self {
            Self::Global => "global",
            Self::Shared => "shared",
            Self::Local => "local",
            Self::Const => "const",
            Self::Param => "param",
        }
    }
}

impl fmt::Display for Space {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
