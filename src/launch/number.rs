//! The numbers of a launch file, and the types that they are stored in.

use std::fmt;
use std::str::FromStr;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::ptx::Type;
use crate::suggest;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "&str")]
#[rustfmt::skip]
pub enum ElementType {
    I8, I16, I32, I64,
    U8, U16, U32, U64,
    F16, Bf16, F32, F64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Wide enough for both `i64` and `u64`.
    Integer(i128),
    Float(f64),
}

impl ElementType {
    #[rustfmt::skip]
    pub const ALL: [Self; 12] = [
        Self::I8, Self::I16, Self::I32, Self::I64,
        Self::U8, Self::U16, Self::U32, Self::U64,
        Self::F16, Self::Bf16, Self::F32, Self::F64,
    ];

    /// Its name in a launch file, in PTX, and in CUDA C++.
    fn spellings(self) -> (&'static str, Type, &'static str) {
        match self {
            Self::I8 => ("i8", Type::S8, "char"),
            Self::I16 => ("i16", Type::S16, "short"),
            Self::I32 => ("i32", Type::S32, "int"),
            Self::I64 => ("i64", Type::S64, "long"),
            Self::U8 => ("u8", Type::U8, "uchar"),
            Self::U16 => ("u16", Type::U16, "ushort"),
            Self::U32 => ("u32", Type::U32, "unsigned"),
            Self::U64 => ("u64", Type::U64, "size_t"),
            Self::F16 => ("f16", Type::F16, "half"),
            Self::Bf16 => ("bf16", Type::Bf16, "bfloat16"),
            Self::F32 => ("f32", Type::F32, "float"),
            Self::F64 => ("f64", Type::F64, "double"),
        }
    }

    pub fn name(self) -> &'static str {
        self.spellings().0
    }

    pub fn ptx_type(self) -> Type {
        self.spellings().1
    }

    pub fn bytes(self) -> usize {
        self.ptx_type().bytes() as usize
    }

    pub fn is_float(self) -> bool {
        self.ptx_type().is_float()
    }

    /// The bits of `number` in this type. An integer type takes what fits it signed or unsigned.
    pub fn encode(self, number: Number) -> Result<u64> {
        match number {
            _ if !self.is_float() => {
                let integer = self.whole(number)?;
                if !fits(integer, self.bytes()) {
                    return Err(Error::new(format!("{number} does not fit in `{self}`")));
                }
                Ok(integer as u64 & u64::MAX >> (64 - 8 * self.bytes()))
            }
            Number::Integer(integer) if self != Self::F64 => {
                Ok(self.round((integer as f32).into()))
            }
            _ => Ok(self.round(number.to_f64())),
        }
    }

    pub(super) fn whole(self, number: Number) -> Result<i128> {
        match number {
            Number::Integer(integer) => Ok(integer),
            Number::Float(float) if float.fract() == 0.0 => Ok(float as i128),
            Number::Float(_) => {
                Err(Error::new(format!("`{self}` holds whole numbers, and {number} is not one")))
            }
        }
    }

    /// For a float type. The 16-bit types round by way of `f32`, as the format lays down.
    #[inline(always)]
    pub(super) fn round(self, value: f64) -> u64 {
        match self {
            Self::F16 => f16::from_f32(value as f32).to_bits().into(),
            Self::Bf16 => bf16::from_f32(value as f32).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            _ => value.to_bits(),
        }
    }
}

/// Of up to 8 little-endian bytes.
pub(super) fn bits_of(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// Whether `bytes` bytes can hold `integer`, signed or unsigned.
pub(super) fn fits(integer: i128, bytes: usize) -> bool {
    bytes >= 16 || bytes > 0 && (-1 << (8 * bytes - 1)..1 << (8 * bytes)).contains(&integer)
}

impl FromStr for ElementType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if let Some(ty) = Self::ALL.into_iter().find(|ty| ty.name() == text) {
            return Ok(ty);
        }
        let meant = Self::ALL.into_iter().find(|ty| {
            let (name, ptx, cuda) = ty.spellings();
            let numpy = name.replace('i', "int").replace('u', "uint").replace('f', "float");
            [name, ptx.name(), cuda, &numpy].iter().any(|other| other.eq_ignore_ascii_case(text))
        });
        let advice = match meant {
            Some(ty) => suggest::did_you_mean(ty.name()),
            None => format!("the types are {}", Self::ALL.map(Self::name).join(" ")),
        };
        Err(Error::new(format!("`{text}` is not a type; {advice}")))
    }
}

impl TryFrom<String> for ElementType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ElementType> for &str {
    fn from(ty: ElementType) -> Self {
        ty.name()
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Number {
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }
}

impl FromStr for Number {
    type Err = Error;

    /// Takes what TOML does, and floats such as `.5` and `2.`.
    fn from_str(text: &str) -> Result<Self> {
        let plain = text.trim().replace('_', "");
        let magnitude = plain.strip_prefix(['-', '+']).unwrap_or(&plain);
        let (digits, radix) = [("0x", 16), ("0X", 16), ("0o", 8), ("0b", 2)]
            .into_iter()
            .find_map(|(prefix, radix)| Some((magnitude.strip_prefix(prefix)?, radix)))
            .unwrap_or((magnitude, 10));
        let sign = if plain.starts_with('-') { -1 } else { 1 };
        match u64::from_str_radix(digits, radix) {
            Ok(integer) => Ok(Self::Integer(sign * i128::from(integer))),
            Err(_) => plain
                .parse()
                .map(Self::Float)
                .map_err(|_| Error::new(format!("`{text}` is not a number"))),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_fit_signed_or_unsigned() {
        let encode = |text: &str| ElementType::U8.encode(text.parse().unwrap()).ok();
        assert_eq!(["255", "-1", "0x80", "3.0"].map(encode), [255, 255, 128, 3].map(Some));
        assert_eq!(["256", "-129", "0.5", "nan", "inf"].map(encode), [None; 5]);
    }

    #[test]
    fn half_types_round_through_single_precision() {
        // Just above a tie in f16, but exactly on it once rounded to f32, and so rounded to even.
        let above_tie = 1.0 + 2f64.powi(-11) + 2f64.powi(-40);
        assert_eq!(ElementType::F16.encode(Number::Float(above_tie)), Ok(0x3c00));
        assert_eq!(ElementType::Bf16.encode(Number::Integer(259)), Ok(0x4382));
    }

    #[test]
    fn other_names_for_a_type_get_ours() {
        for (typed, ours) in [("float", "f32"), ("s32", "i32"), ("uint8", "u8"), ("F64", "f64")] {
            let error = typed.parse::<ElementType>().unwrap_err();
            assert!(error.message().ends_with(&format!("did you mean `{ours}`?")), "{error}");
        }
    }
}
