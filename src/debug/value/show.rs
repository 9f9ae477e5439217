//! Values as text, in gdb's manner.

use super::evaluate::members;
use super::{Scene, Ty, Value};
use crate::check::finding::Scalar;
use crate::error::Result;
use crate::ptx::Type;
use crate::report::wording::phrases;

/// How many numbers of an aggregate are shown.
const MOST_SHOWN: u32 = 200;

/// Any but `Natural` reads the same bits another way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Natural,
    Hexadecimal,
    Signed,
    Unsigned,
    Binary,
    Float,
    Character,
}

impl Format {
    pub fn from_letter(letter: char) -> Option<Self> {
        Some(match letter {
            'x' => Self::Hexadecimal,
            'd' => Self::Signed,
            'u' => Self::Unsigned,
            't' => Self::Binary,
            'f' => Self::Float,
            'c' => Self::Character,
            _ => return None,
        })
    }

    pub fn apply(self, scalar: Scalar) -> String {
        let bits = scalar.bits;
        let of_width = |types: [Type; 4]| {
            phrases::value(Scalar { ty: types[scalar.ty.bytes().ilog2().min(3) as usize], bits })
        };
        match self {
            Self::Hexadecimal => format!("{bits:#x}"),
            Self::Unsigned => bits.to_string(),
            Self::Binary => format!("{bits:b}"),
            Self::Signed => of_width([Type::S8, Type::S16, Type::S32, Type::S64]),
            Self::Float if !scalar.ty.is_float() => {
                of_width([Type::S8, Type::F16, Type::F32, Type::F64])
            }
            Self::Character => format!("{} '{}'", bits as i8, (bits as u8).escape_ascii()),
            Self::Natural | Self::Float => phrases::value(scalar),
        }
    }
}

impl Scene<'_> {
    pub fn show(&self, value: &Value, format: Format) -> Result<String> {
        self.show_part(value, format, &mut { MOST_SHOWN })
    }

    fn show_part(&self, value: &Value, format: Format, room: &mut u32) -> Result<String> {
        let count = match &value.ty {
            Ty::Array(_, count) => *count as usize,
            Ty::Record(_) => members(&value.ty).len(),
            _ => return self.show_scalar(value, format),
        };
        let mut parts = Vec::new();
        for index in 0..count {
            if *room == 0 {
                parts.push("...".to_owned());
                break;
            }
            *room -= 1;
            let (name, part) = match &value.ty {
                Ty::Array(element, _) => {
                    ("", value.part(index as i64 * i64::from(element.size()), Ty::clone(element)))
                }
                record => {
                    (&*members(record)[index].name, self.field(value, &members(record)[index])?)
                }
            };
            let text = self.show_part(&part, format, room)?;
            parts.push(if name.is_empty() { text } else { format!("{name} = {text}") });
        }
        Ok(format!("{{{}}}", parts.join(", ")))
    }

    fn show_scalar(&self, value: &Value, format: Format) -> Result<String> {
        let scalar = self.scalar(value)?;
        Ok(match &value.ty {
            _ if format != Format::Natural => format.apply(scalar),
            Ty::Bool => (scalar.bits != 0).to_string(),
            Ty::Char => Format::Character.apply(scalar),
            Ty::Enum(known) => {
                let number = self.integer(value)?;
                let name = known.values.iter().find(|(_, other)| *other == number);
                name.map_or_else(|| number.to_string(), |(name, _)| name.clone())
            }
            Ty::Pointer(_) => match self.span(&self.pointee(value)?) {
                Ok(span) => format!("{:#x} <{}>", scalar.bits, self.name_of(span)),
                Err(_) => format!("{:#x}", scalar.bits),
            },
            _ => format.apply(scalar),
        })
    }
}
