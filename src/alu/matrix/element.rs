//! The modifiers that all matrix instructions share: element types, shapes and storage orders.

use std::fmt;

use crate::alu::Modifiers;
use crate::alu::float::Format;
use crate::error::{Error, Result};
use crate::ptx::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[rustfmt::skip]
pub enum Element { F16, Bf16, Tf32, F32, F64, E4m3, E5m2, S32, S8, U8, S4, U4, B1 }

#[rustfmt::skip]
const NAMES: [(&str, Element); 13] = [
    ("f16", Element::F16), ("bf16", Element::Bf16), ("tf32", Element::Tf32), ("f32", Element::F32),
    ("f64", Element::F64), ("e4m3", Element::E4m3), ("e5m2", Element::E5m2), ("s32", Element::S32),
    ("s8", Element::S8), ("u8", Element::U8), ("s4", Element::S4), ("u4", Element::U4),
    ("b1", Element::B1),
];

impl Element {
    pub(super) fn take_any(modifiers: &mut Modifiers) -> Option<Self> {
        modifiers.choice(&NAMES)
    }

    /// Takes the first element type that is left.
    pub(super) fn take(modifiers: &mut Modifiers) -> Result<Self> {
        Self::take_any(modifiers).ok_or_else(|| {
            Error::new("it lacks an element type, or has one that no GPU up to sm_90 has")
        })
    }

    pub(super) fn bits(self) -> usize {
        match self {
            Self::B1 => 1,
            Self::S4 | Self::U4 => 4,
            Self::E4m3 | Self::E5m2 | Self::S8 | Self::U8 => 8,
            Self::F16 | Self::Bf16 => 16,
            Self::Tf32 | Self::F32 | Self::S32 => 32,
            Self::F64 => 64,
        }
    }

    /// The width of a matrix's cell. Single bits are only ever counted, so a word of them is one.
    pub(super) fn cell_bits(self) -> usize {
        if self == Self::B1 { 32 } else { self.bits() }
    }

    /// How many cells hold `count` elements.
    pub(super) fn cells(self, count: usize) -> usize {
        count * self.bits() / self.cell_bits()
    }

    /// How many cells a register holds.
    pub(super) fn per_register(self) -> usize {
        (32 / self.cell_bits()).max(1)
    }

    pub(super) fn is_fp8(self) -> bool {
        matches!(self, Self::E4m3 | Self::E5m2)
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::S8 | Self::U8 | Self::S4 | Self::U4 | Self::B1)
    }

    /// The type of a register that holds these.
    pub fn register_type(self) -> Type {
        match self {
            Self::F16 => Type::F16x2,
            Self::Bf16 => Type::Bf16x2,
            Self::Tf32 | Self::F32 => Type::F32,
            Self::F64 => Type::F64,
            Self::S32 => Type::S32,
            _ => Type::B32,
        }
    }

    /// Means nothing for integers and doubles.
    pub(super) fn format(self) -> Format {
        match self {
            Self::F16 => Format::F16,
            Self::Bf16 => Format::BF16,
            Self::Tf32 => Format::TF32,
            Self::E4m3 => Format::E4M3,
            Self::E5m2 => Format::E5M2,
            _ => Format::F32,
        }
    }

    /// Fails unless products of `a` and `b` can be summed in `self`.
    pub(super) fn check_sums(self, a: Self, b: Self) -> Result<()> {
        use Element::*;
        let exists = match (a, b) {
            (F16, F16) | (E4m3 | E5m2, E4m3 | E5m2) => matches!(self, F16 | F32),
            (Bf16, Bf16) | (Tf32, Tf32) => self == F32,
            (F64, F64) => self == F64,
            (S8 | U8, S8 | U8) | (S4 | U4, S4 | U4) | (B1, B1) => self == S32,
            _ => false,
        };
        let wrong = || Error::new(format!("{a} times {b} cannot be summed in {self}"));
        exists.then_some(()).ok_or_else(wrong)
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = NAMES.iter().find(|(_, element)| element == self).map_or("", |(name, _)| name);
        write!(f, "`.{name}`")
    }
}

/// A is `m` by `k`, B is `k` by `n`, and C and D are `m` by `n`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub m: usize,
    pub n: usize,
    pub k: usize,
}

impl Shape {
    pub fn take(modifiers: &mut Modifiers) -> Result<Self> {
        let read = |word: &str| {
            let (m, rest) = word.strip_prefix('m')?.split_once('n')?;
            let (n, k) = rest.split_once('k')?;
            let size = |digits: &str| digits.parse::<u16>().ok().map(usize::from);
            Some(Self { m: size(m)?, n: size(n)?, k: size(k)? })
        };
        modifiers.take(read).ok_or_else(|| Error::new("it needs a shape such as `.m16n8k16`"))
    }

    /// Fails unless this shape `exists` for `element`.
    pub fn check(self, exists: bool, element: Element) -> Result<()> {
        let Self { m, n, k } = self;
        let wrong = || Error::new(format!("there is no `.m{m}n{n}k{k}` for {element}"));
        exists.then_some(()).ok_or_else(wrong)
    }
}

/// Which of a matrix's lines are contiguous.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Major {
    Row,
    Column,
}

impl Major {
    pub fn take(modifiers: &mut Modifiers) -> Result<Self> {
        let major = modifiers.choice(&[("row", Self::Row), ("col", Self::Column)]);
        major.ok_or_else(|| Error::new("it lacks a `.row` or `.col`"))
    }
}
