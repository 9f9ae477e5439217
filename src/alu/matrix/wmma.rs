//! `wmma` (ISA 9.7.14.4). Its fragments are those of the `mma` instructions that it becomes, and do
//! not depend on whether memory holds rows or columns.

use super::element::{Element, Major, Shape};
use super::fragment::{Fragment, register_operand};
use super::layout::{Layout, Place};
use super::mma::{Mma, Types};
use super::product::Product;
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::WARP_SIZE;
use crate::lanes::ops::Register;
use crate::ptx::Type;

/// A fragment of halves of A or B has this many registers, in which its cells repeat.
const HALF_FACTOR_REGISTERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    A,
    B,
    Sums,
}

impl Role {
    fn layout(self, shape @ Shape { m, n, k }: Shape, element: Element) -> Result<Layout> {
        use Element::*;
        let is_factor = self != Self::Sums;
        let exists = match ((m, n, k), is_factor) {
            ((16, 16, 16) | (8, 32, 16) | (32, 8, 16), true) => {
                matches!(element, F16 | Bf16 | S8 | U8)
            }
            ((16, 16, 16) | (8, 32, 16) | (32, 8, 16), false) => matches!(element, F16 | F32 | S32),
            ((16, 16, 8), _) => element == if is_factor { Tf32 } else { F32 },
            ((8, 8, 4), _) => element == F64,
            ((8, 8, 32), true) => matches!(element, S4 | U4),
            ((8, 8, 128), true) => element == B1,
            ((8, 8, 32 | 128), false) => element == S32,
            _ => false,
        };
        shape.check(exists, element)?;
        Ok(match self {
            Self::A => Layout::of_a(m, k, element),
            Self::B => Layout::of_b(k, n, element),
            Self::Sums => Layout::of_sums(m, n),
        })
    }

    /// How many registers the operand has, and their type.
    fn vector(self, layout: &Layout, element: Element) -> (usize, Type) {
        let count = match element {
            Element::F16 if self != Self::Sums => HALF_FACTOR_REGISTERS,
            _ => layout.cells.len() / element.per_register(),
        };
        (count, element.register_type())
    }
}

/// `wmma.mma`.
pub fn decode_mma(modifiers: &mut Modifiers, operands: &mut dyn Operands) -> Result<Mma> {
    let shape = Shape::take(modifiers)?;
    let _of_a_and_b = (Major::take(modifiers)?, Major::take(modifiers)?);
    let (d, second) = (Element::take(modifiers)?, Element::take(modifiers)?);
    let types @ Types { a, b, c, .. } = Types::checked(match Element::take_any(modifiers) {
        Some(b) => [d, second, b, Element::take(modifiers)?],
        None => [d, Element::F16, Element::F16, second],
    })?;
    let mut fragment = |index, role: Role, element| -> Result<Fragment> {
        let layout = role.layout(shape, element)?;
        let registers =
            register_operand(operands, index, role.vector(&layout, element), index == 0)?;
        Ok(Fragment::new(&layout, element, &registers))
    };
    let fragments = [
        fragment(0, Role::Sums, d)?,
        fragment(1, Role::A, a)?,
        fragment(2, Role::B, b)?,
        fragment(3, Role::Sums, c)?,
    ];
    Mma::new(modifiers, types, fragments, None, || match a {
        // It becomes two `mma.m16n8k4`.
        Element::Tf32 => Product::alternating(a, types.total(), shape.k, 4),
        _ => Product::fused(a, b, types.total(), shape.k),
    })
}

/// Where something lies in memory, from the start of a matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Position {
    /// The row of a row-major matrix, or the column of a column-major one.
    line: u32,
    byte: u32,
}

/// The accesses with which each lane loads or stores its part of a matrix.
pub struct Storage {
    /// The bytes in each access. They fill the registers in order, from the lowest bits up.
    pub size: u32,
    /// In elements, where the instruction gives none.
    pub default_stride: u32,
    element_bits: u32,
    lanes: [Position; WARP_SIZE],
    accesses: Vec<Position>,
}

impl Storage {
    /// `wmma.load` or `wmma.store`, with the registers that it fills or reads and their type.
    pub fn decode(
        modifiers: &mut Modifiers,
        operands: &mut dyn Operands,
        is_store: bool,
    ) -> Result<(Self, Vec<Register>, Type)> {
        let roles: &[_] = match is_store {
            true => &[("d", Role::Sums)],
            false => &[("a", Role::A), ("b", Role::B), ("c", Role::Sums)],
        };
        let role = modifiers
            .choice(roles)
            .ok_or_else(|| Error::new("a load needs `.a`, `.b` or `.c`, and a store needs `.d`"))?;
        let (shape, major) = (Shape::take(modifiers)?, Major::take(modifiers)?);
        let element = Element::take(modifiers)?;
        let layout = role.layout(shape, element)?;
        if element.bits() < 8 && (role == Role::A) != (major == Major::Row) {
            return Err(Error::new(format!("{element} needs A in rows and B in columns")));
        }
        let (count, ty) = role.vector(&layout, element);
        let registers = register_operand(operands, is_store.into(), (count, ty), !is_store)?;
        let lines = if major == Major::Row { layout } else { layout.transposed() };
        Ok((Self::new(&lines, element, count), registers, ty))
    }

    /// The rows of `lines` are contiguous.
    fn new(lines: &Layout, element: Element, registers: usize) -> Self {
        let (bits, per_register) = (element.cell_bits(), element.per_register());
        let is_packed_alike = lines.cells[per_register - 1].row == 0;
        let per_access = if is_packed_alike { per_register } else { 1 };
        let position = |place: &Place| Position {
            line: place.row as u32,
            byte: (place.column * bits / 8) as u32,
        };
        let cells = lines.cells.iter().cycle().take(registers * per_register);
        Self {
            size: (per_access * bits / 8) as u32,
            default_stride: (lines.columns * bits / element.bits()) as u32,
            element_bits: element.bits() as u32,
            lanes: std::array::from_fn(|lane| position(&lines.lanes[lane])),
            accesses: cells.step_by(per_access).map(position).collect(),
        }
    }

    pub fn access_count(&self) -> usize {
        self.accesses.len()
    }

    /// The bytes from the matrix's start to one of a lane's accesses.
    #[inline]
    pub fn offset(&self, access: usize, lane: usize, stride: u32) -> u64 {
        let (first, within) = (self.lanes[lane], self.accesses[access]);
        let line_bytes = u64::from(stride) * u64::from(self.element_bits) / 8;
        u64::from(first.line + within.line) * line_bytes + u64::from(first.byte + within.byte)
    }
}
