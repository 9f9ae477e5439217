//! Moves a matrix out of a warp's registers, and back.

use super::cells::Matrix;
use super::element::Element;
use super::layout::{Layout, Place};
use crate::alu::Operands;
use crate::error::{Error, Result};
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Registers, Row, Slot, WARP_SIZE};
use crate::ptx::Type;

/// The lanes in which a register is undefined.
pub type UndefinedLanes<'a> = &'a dyn Fn(Slot) -> LaneMask;

/// Operand `index`, which must be `count` registers of the width of `ty`.
pub fn register_operand(
    operands: &mut dyn Operands,
    index: usize,
    (count, ty): (usize, Type),
    writes: bool,
) -> Result<Vec<Register>> {
    let registers =
        if writes { operands.destinations(index, ty)? } else { operands.sources(index, ty)? };
    if registers.len() != count || registers.iter().any(|r| r.wide != (ty.words() == 2)) {
        let (position, bits) = (index + 1, ty.bits());
        let plural = if count == 1 { "" } else { "s" };
        let message = format!("operand {position} must be {count} register{plural} of {bits} bits");
        return Err(Error::new(message));
    }
    Ok(registers)
}

/// The registers that hold a matrix. Of a double, it is one word.
#[derive(Clone, Debug)]
pub(super) struct Fragment {
    pub element: Element,
    rows: usize,
    columns: usize,
    slots: Vec<Slot>,
    /// A cell's index in the matrix is the sum of an entry from each.
    lanes: [u16; WARP_SIZE],
    cells: Vec<u16>,
}

impl Fragment {
    /// `registers` beyond those that `layout` fills are ignored.
    pub fn new(layout: &Layout, element: Element, registers: &[Register]) -> Self {
        let index = |place: &Place| (place.row * layout.columns + place.column) as u16;
        Self {
            element,
            rows: layout.rows,
            columns: layout.columns,
            slots: registers.iter().map(|register| register.slot).collect(),
            lanes: std::array::from_fn(|lane| index(&layout.lanes[lane])),
            cells: layout.cells.iter().map(index).collect(),
        }
    }

    pub fn operand(
        operands: &mut dyn Operands,
        index: usize,
        (layout, element): (&Layout, Element),
        writes: bool,
    ) -> Result<Self> {
        let vector = (layout.cells.len() / element.per_register(), element.register_type());
        Ok(Self::new(layout, element, &register_operand(operands, index, vector, writes)?))
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub fn high_words(&self) -> Self {
        Self { slots: self.slots.iter().map(|slot| slot.word(1)).collect(), ..self.clone() }
    }

    /// Each register, with the cells that it holds from its lowest bits up.
    fn contents(&self) -> impl Iterator<Item = (Slot, &[u16])> {
        self.slots.iter().copied().zip(self.cells.chunks(self.element.per_register()))
    }

    fn bits(&self) -> usize {
        self.element.cell_bits().min(32)
    }

    pub fn zeros(&self) -> Matrix {
        Matrix::zeros(self.rows, self.columns)
    }

    pub fn read(&self, registers: &Registers) -> Matrix {
        let (mut matrix, bits) = (self.zeros(), self.bits());
        let mask = u32::MAX >> (32 - bits);
        for (slot, cells) in self.contents() {
            let words = registers.row(slot);
            for (position, &cell) in cells.iter().enumerate() {
                let (to, shift) = (&mut matrix.cells[cell.into()..], position * bits);
                for lane in 0..WARP_SIZE {
                    to[usize::from(self.lanes[lane])] = words[lane] >> shift & mask;
                }
            }
        }
        matrix
    }

    /// A matrix that is nonzero in the cells that `undefined` lanes hold.
    pub fn undefined_cells(&self, undefined: UndefinedLanes) -> Matrix {
        let mut matrix = self.zeros();
        for (slot, cells) in self.contents() {
            for lane in undefined(slot).iter() {
                cells
                    .iter()
                    .for_each(|cell| matrix.cells[usize::from(cell + self.lanes[lane])] = 1);
            }
        }
        matrix
    }

    /// For each row of registers, the lanes in which it holds only cells that are nonzero in `matrix`.
    pub fn undefined_lanes(&self, matrix: &Matrix) -> Vec<(Slot, LaneMask)> {
        let of_register = |(slot, cells): (Slot, &[u16])| {
            let lanes = LaneMask::ALL.filter(|lane| {
                cells.iter().all(|cell| matrix.cells[usize::from(cell + self.lanes[lane])] != 0)
            });
            (0..self.element.register_type().words()).map(move |word| (slot.word(word), lanes))
        };
        self.contents().flat_map(of_register).collect()
    }

    pub fn write(&self, matrix: &Matrix, registers: &mut Registers, lanes: LaneMask) {
        for (slot, cells) in self.contents() {
            let mut words = Row::ZERO;
            for (position, &cell) in cells.iter().enumerate() {
                let (from, shift) = (&matrix.cells[cell.into()..], position * self.bits());
                for lane in 0..WARP_SIZE {
                    words[lane] |= from[usize::from(self.lanes[lane])] << shift;
                }
            }
            registers.write_row(slot, lanes, &words);
        }
    }
}
