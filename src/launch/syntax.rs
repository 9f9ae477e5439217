//! How the values that have several forms are read from a launch file and written to one.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::{Argument, Extent, Fill, Number};
use crate::error::{Error, Result};
use crate::geometry::Dim3;
use crate::suggest;

/// What any of them can be in TOML.
enum Form<T> {
    Number(Number),
    Text(String),
    Array(Vec<T>),
}

/// Converts inside the visitor, so that the TOML reader places an error on the value itself.
struct FormVisitor<Item, T> {
    expected: &'static str,
    convert: fn(Form<Item>) -> Option<Result<T>>,
}

impl<Item, T> FormVisitor<Item, T> {
    fn finish<E: de::Error>(self, form: Form<Item>) -> Result<T, E> {
        match (self.convert)(form) {
            Some(result) => result.map_err(E::custom),
            None => Err(E::custom(format!("expected {}", self.expected))),
        }
    }
}

impl<'de, Item: Deserialize<'de>, T> Visitor<'de> for FormVisitor<Item, T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.expected)
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<T, E> {
        self.finish(Form::Number(Number::Integer(value.into())))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<T, E> {
        self.finish(Form::Number(Number::Integer(value.into())))
    }

    fn visit_i128<E: de::Error>(self, value: i128) -> Result<T, E> {
        self.finish(Form::Number(Number::Integer(value)))
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<T, E> {
        self.finish(Form::Number(Number::Float(value)))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.finish(Form::Text(text.to_owned()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<T, A::Error> {
        let items = std::iter::from_fn(|| items.next_element().transpose());
        self.finish(Form::Array(items.collect::<Result<_, _>>()?))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let convert = |form: Form<Self>| match form {
            Form::Number(number) => Some(Ok(number)),
            _ => None,
        };
        deserializer.deserialize_any(FormVisitor { expected: "a number", convert })
    }
}

impl Serialize for Number {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match *self {
            Self::Integer(integer) => serializer.serialize_i128(integer),
            Self::Float(float) => serializer.serialize_f64(float),
        }
    }
}

impl FromStr for Fill {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text {
            "iota" => Ok(Self::Iota),
            "random" => Ok(Self::Random),
            _ => text.parse().map(Self::Constant).map_err(|_| {
                let help = suggest::instead_of(text, "named fills", ["iota", "random"]);
                Error::new(format!("`{text}` is neither a number nor a fill; {help}"))
            }),
        }
    }
}

impl<'de> Deserialize<'de> for Fill {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let convert = |form: Form<Number>| match form {
            Form::Number(number) => Some(Ok(Self::Constant(number))),
            Form::Text(text) => Some(text.parse()),
            Form::Array(_) => Some(Err(Error::new("an array of elements goes in `values`"))),
        };
        let expected = r#"a number, "iota" or "random""#;
        deserializer.deserialize_any(FormVisitor { expected, convert })
    }
}

impl Serialize for Fill {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Constant(number) => number.serialize(serializer),
            Self::Iota => serializer.serialize_str("iota"),
            Self::Random => serializer.serialize_str("random"),
        }
    }
}

impl Extent {
    fn from_sides(sides: &[Number]) -> Result<Self> {
        if !(1..=3).contains(&sides.len()) {
            return Err(Error::new(format!("a size has 1 to 3 sides, not {}", sides.len())));
        }
        let mut extent = Dim3::ONE;
        for (side, &number) in extent.0.iter_mut().zip(sides) {
            *side = match number {
                Number::Integer(integer @ 1..=0xffff_ffff) => integer as u32,
                _ => {
                    let rule = "a side is a whole number from 1 to 4294967295";
                    return Err(Error::new(format!("{rule}, not {number}")));
                }
            };
        }
        Ok(Self(extent))
    }
}

impl FromStr for Extent {
    type Err = Error;

    /// Takes `32`, `32,8` and `32x8`.
    fn from_str(text: &str) -> Result<Self> {
        let sides = text.trim_matches(['[', ']', '(', ')']).split([',', 'x']);
        Self::from_sides(&sides.map(str::parse).collect::<Result<Vec<_>>>()?)
    }
}

impl<'de> Deserialize<'de> for Extent {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let convert = |form| match form {
            Form::Number(side) => Some(Self::from_sides(&[side])),
            Form::Array(sides) => Some(Self::from_sides(&sides)),
            Form::Text(_) => None,
        };
        let expected = "a number, [x, y] or [x, y, z]";
        deserializer.deserialize_any(FormVisitor { expected, convert })
    }
}

impl Serialize for Extent {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.0 {
            [x, 1, 1] => x.serialize(serializer),
            [x, y, 1] => [x, y].serialize(serializer),
            sides => sides.serialize(serializer),
        }
    }
}

impl FromStr for Argument {
    type Err = Error;

    /// The forms that a launch file writes in quotes.
    fn from_str(text: &str) -> Result<Self> {
        if let Some((ty, value)) = text.split_once(':').filter(|_| !text.contains("::")) {
            return Ok(Self::Typed(ty.trim().parse()?, value.parse()?));
        }
        let named = |name: &str, offset| Ok(Self::Name { name: name.trim().to_owned(), offset });
        let Some(sign) = text.rfind(['+', '-']).filter(|&at| at > 0) else { return named(text, 0) };
        let (name, offset) = text.split_at(sign);
        match offset.replace(' ', "").parse() {
            Ok(Number::Integer(offset)) => named(name, offset as i64),
            _ if offset.starts_with('-') => named(text, 0),
            _ => Err(Error::new(format!("`{}` is not a whole number of bytes", &offset[1..]))),
        }
    }
}

impl<'de> Deserialize<'de> for Argument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let convert = |form| match form {
            Form::Number(number) => Some(Ok(Self::Number(number))),
            Form::Text(text) => Some(text.parse()),
            Form::Array(fields) => Some(Ok(Self::Struct(fields))),
        };
        let expected = r#"a number, a name, "name+BYTES", "TYPE:VALUE" or an array of these"#;
        deserializer.deserialize_any(FormVisitor { expected, convert })
    }
}

impl Serialize for Argument {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Number(number) => number.serialize(serializer),
            Self::Struct(fields) => fields.serialize(serializer),
            Self::Typed(..) | Self::Name { .. } => serializer.collect_str(self),
        }
    }
}

impl fmt::Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Typed(ty, number) => write!(f, "{ty}:{number}"),
            Self::Name { name, offset: 0 } => f.write_str(name),
            Self::Name { name, offset } => write!(f, "{name}{offset:+}"),
            Self::Struct(fields) => {
                let fields: Vec<String> = fields.iter().map(Self::to_string).collect();
                write!(f, "[{}]", fields.join(", "))
            }
        }
    }
}
