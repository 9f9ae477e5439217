//! C types, and values that have them.

use std::cell::OnceCell;
use std::fmt;
use std::rc::Rc;

use crate::program::Window;
use crate::ptx::Type;

#[derive(Clone, Debug)]
pub enum Ty {
    Void,
    Bool,
    Char,
    Scalar(Type),
    Enum(Rc<Enum>),
    Pointer(Rc<Pointer>),
    Array(Rc<Ty>, u32),
    Record(Rc<Record>),
}

#[derive(Debug)]
pub struct Pointer {
    pub target: Ty,
    pub bytes: u32,
    /// For one that holds an offset in shared or local memory, and not a generic address.
    pub window: Option<Window>,
    pub is_reference: bool,
}

#[derive(Debug)]
pub struct Enum {
    pub name: String,
    pub ty: Type,
    pub values: Vec<(String, i64)>,
}

#[derive(Debug)]
pub struct Record {
    pub name: String,
    pub size: u32,
    /// Filled late, since a member may point to its own record.
    pub members: OnceCell<Vec<Member>>,
}

#[derive(Debug)]
pub struct Member {
    /// Empty for a base class or an anonymous union.
    pub name: String,
    pub offset: u32,
    pub ty: Ty,
    /// For a bit field, its lowest bit counted from `offset`, and its width.
    pub bits: Option<(u32, u32)>,
}

#[derive(Clone, Debug)]
pub struct Value {
    pub ty: Ty,
    pub home: Home,
}

#[derive(Clone, Debug)]
pub enum Home {
    /// A generic address.
    Memory(u64),
    Bytes(Vec<u8>),
}

#[rustfmt::skip]
const C_NAMES: [(&str, Type); 14] = [
    ("int", Type::S32), ("unsigned", Type::U32), ("float", Type::F32), ("double", Type::F64),
    ("long", Type::S64), ("unsigned long", Type::U64), ("short", Type::S16),
    ("unsigned short", Type::U16), ("signed char", Type::S8), ("unsigned char", Type::U8),
    ("half", Type::F16), ("unsigned int", Type::U32), ("long long", Type::S64), ("size_t", Type::U64),
];

impl Ty {
    /// A C name, or a PTX one such as `f32`.
    pub fn named(name: &str) -> Option<Self> {
        let c_type = C_NAMES.iter().find(|(known, _)| *known == name).map(|&(_, ty)| ty);
        match name {
            "bool" => Some(Self::Bool),
            "char" => Some(Self::Char),
            _ => c_type.or(Type::from_name(name)).filter(|ty| ty.bytes() <= 8).map(Self::Scalar),
        }
    }

    pub fn pointer_to(target: Self) -> Self {
        Self::Pointer(Rc::new(Pointer { target, bytes: 8, window: None, is_reference: false }))
    }

    pub fn size(&self) -> u32 {
        match self {
            Self::Void => 1,
            Self::Array(element, count) => element.size().saturating_mul(*count),
            Self::Record(record) => record.size,
            scalar => scalar.scalar().map_or(0, Type::bytes),
        }
    }

    /// How it is stored, unless it is an aggregate.
    pub fn scalar(&self) -> Option<Type> {
        match self {
            Self::Bool => Some(Type::U8),
            Self::Char => Some(Type::S8),
            Self::Scalar(ty) => Some(*ty),
            Self::Enum(known) => Some(known.ty),
            Self::Pointer(pointer) => Some(if pointer.bytes == 4 { Type::U32 } else { Type::U64 }),
            Self::Void | Self::Array(..) | Self::Record(_) => None,
        }
    }

    /// What is left when all array extents are taken off, and those extents.
    pub fn element(&self) -> (&Self, Vec<u32>) {
        let (mut ty, mut extents) = (self, Vec::new());
        while let Self::Array(element, count) = ty {
            extents.push(*count);
            ty = element;
        }
        (ty, extents)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Void => f.write_str("void"),
            Self::Bool => f.write_str("bool"),
            Self::Char => f.write_str("char"),
            Self::Scalar(ty) => f.write_str(
                C_NAMES.iter().find(|(_, c)| c == ty).map_or(ty.name(), |(name, _)| name),
            ),
            Self::Enum(known) => f.write_str(&known.name),
            Self::Record(record) => f.write_str(&record.name),
            Self::Pointer(to) => {
                write!(f, "{}{}", to.target, if to.is_reference { '&' } else { '*' })
            }
            Self::Array(..) => {
                let (element, extents) = self.element();
                write!(f, "{element}")?;
                extents.iter().try_for_each(|count| write!(f, "[{count}]"))
            }
        }
    }
}

impl Value {
    pub fn at(address: u64, ty: Ty) -> Self {
        Self { ty, home: Home::Memory(address) }
    }

    pub fn of_bits(bits: u64, ty: Ty) -> Self {
        Self { ty, home: Home::Bytes(bits.to_le_bytes().to_vec()) }
    }

    pub fn address(&self) -> Option<u64> {
        match self.home {
            Home::Memory(address) => Some(address),
            Home::Bytes(_) => None,
        }
    }

    /// What lies `offset` bytes into it.
    pub fn part(&self, offset: i64, ty: Ty) -> Self {
        let home = match &self.home {
            Home::Memory(address) => Home::Memory(address.wrapping_add_signed(offset)),
            Home::Bytes(bytes) => {
                Home::Bytes(bytes.get(offset as usize..).unwrap_or_default().to_vec())
            }
        };
        Self { ty, home }
    }
}

/// The cells of memory whose type is not known.
pub fn untyped(size: u32) -> Type {
    if size.is_multiple_of(4) { Type::B32 } else { Type::B8 }
}
