//! The metadata of a sparse A (ISA 9.7.14.6), which says where its stored half lies in each row.
//!
//! Two bits place each stored unit among four. A unit is 16 bits of a wide type, so a `.tf32`
//! takes two, and 8 bits of a narrow one, so it holds two 4-bit integers.

use super::cells::Matrix;
use super::element::Element;
use crate::alu::Operands;
use crate::error::{Error, Result};
use crate::lanes::{Row, Slot};
use crate::ptx::Type;

const ROWS: usize = 16;

pub(super) struct Metadata {
    pub slot: Slot,
    element: Element,
    /// The stored cells in a row of A.
    depth: usize,
    /// The first of each four lanes to hold metadata.
    first_lane: usize,
}

fn unit_bits(element: Element) -> usize {
    element.bits().clamp(8, 16)
}

impl Metadata {
    /// The register at `index`, and the selector after it.
    pub fn operands(
        operands: &mut dyn Operands,
        index: usize,
        element: Element,
        depth: usize,
    ) -> Result<Self> {
        let slot = operands.source(index, Type::B32)?.slot;
        // Four lanes share two rows, and each lane places 16 units.
        let holders = 2 * depth * element.bits() / unit_bits(element) / 16;
        let choices = 4 / holders;
        match operands.literal(index + 1) {
            Some(selector) if selector < choices as u64 => {
                Ok(Self { slot, element, depth, first_lane: selector as usize * holders })
            }
            _ => {
                Err(Error::new(format!("the sparsity selector must be a literal below {choices}")))
            }
        }
    }

    /// The column that each stored cell of A stands for.
    pub fn picks(&self, words: &Row) -> Matrix {
        let (bits, unit_bits) = (self.element.bits(), unit_bits(self.element));
        Matrix::from_fn(ROWS, self.depth, |row, column| {
            let (unit, within, is_lower) =
                (column * bits / unit_bits, column * bits % unit_bits, row / 8);
            let (lane, field) = match unit_bits {
                16 => (unit / 8, unit % 8 + 8 * is_lower),
                _ => (unit / 16 * 2 + is_lower, unit % 16),
            };
            let place = words[row % 8 * 4 + self.first_lane + lane] as usize >> (2 * field) & 3;
            (((unit / 2 * 4 + place) * unit_bits + within) / bits) as u32
        })
    }
}
