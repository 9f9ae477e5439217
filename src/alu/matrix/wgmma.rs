//! `wgmma.mma_async` (ISA 9.7.15), as one warp's quarter of it: 16 rows of A and D, and all of B.
//!
//! It has two steps, between which any time may pass. [`Wgmma::issue`] reads every register but
//! those of D. [`Wgmma::complete`] takes what is in shared memory, and reads and writes D.

use super::cells::{Factors, Matrix};
use super::element::{Element, Shape};
use super::fragment::{Fragment, UndefinedLanes};
use super::layout::Layout;
use super::product::Product;
use super::sparse::Metadata;
use super::wgmma_descriptor::SharedFactor;
pub use super::wgmma_descriptor::{CHUNK_BYTES, Chunk};
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::{LaneMask, Registers, Row, Slot};
use crate::ptx::Type;

const WARPS: usize = 4;
const ROWS_PER_WARP: usize = 16;

enum SourceOfA {
    Registers(Fragment),
    Shared { descriptor: Slot, factor: SharedFactor },
}

pub struct Wgmma {
    /// The type of A.
    pub factor: Element,
    sums: Fragment,
    a: SourceOfA,
    b: SharedFactor,
    b_descriptor: Slot,
    metadata: Option<Metadata>,
    /// The predicate `scale-d`, and whether it is written `!p`.
    accumulates: (Slot, bool),
    /// What flips the sign of a cell of A, if just one factor is negated.
    negation: u32,
    product: Product,
}

/// One warp's `wgmma`, from its issue until it completes.
#[derive(Clone, Debug)]
pub struct Issued {
    /// The shared-memory address of each chunk of A. Empty where A is in registers.
    pub a_addresses: Vec<u32>,
    pub b_addresses: Vec<u32>,
    /// Empty where A is in shared memory.
    a: Matrix,
    picks: Option<Matrix>,
    /// The lanes whose cells of D are added to, and not replaced.
    accumulating: LaneMask,
    lanes: LaneMask,
}

impl Issued {
    /// Takes the A that a later issue found in the same registers. Returns whether it differs.
    pub fn take_a_of(&mut self, later: &Self) -> bool {
        std::mem::replace(&mut self.a, later.a.clone()) != later.a
    }
}

fn exists(Shape { m, n, k }: Shape, factor: Element, is_sparse: bool) -> bool {
    let has_width = n % 8 == 0 && (n <= 32 || n % 16 == 0 || !factor.is_integer());
    let has_type = match factor {
        Element::F64 | Element::S4 | Element::U4 => false,
        Element::B1 => !is_sparse,
        _ => true,
    };
    let depth = if is_sparse { 512 } else { 256 };
    m == WARPS * ROWS_PER_WARP
        && (8..=256).contains(&n)
        && k * factor.bits() == depth
        && has_width
        && has_type
}

/// Whether the literal at `index` is the second of two that it may be.
fn switch(operands: &mut dyn Operands, index: usize, [off, on]: [i64; 2]) -> Result<bool> {
    match operands.literal(index).map(|bits| bits as i64) {
        Some(value) if value == off || value == on => Ok(value == on),
        _ => Err(Error::new(format!("operand {} must be {off} or {on}", index + 1))),
    }
}

impl Wgmma {
    pub fn decode(modifiers: &mut Modifiers, operands: &mut dyn Operands) -> Result<Self> {
        let (is_sparse, shape) = (modifiers.flag("sp"), Shape::take(modifiers)?);
        let mut element = || Element::take(modifiers);
        let (d, a, b) = (element()?, element()?, element()?);
        d.check_sums(a, b)?;
        shape.check(exists(shape, a, is_sparse), a)?;
        let depth = if is_sparse { shape.k / 2 } else { shape.k };

        let layout = Layout::of_sums(ROWS_PER_WARP, shape.n);
        Fragment::operand(operands, 0, (&layout, d), false)?;
        let sums = Fragment::operand(operands, 0, (&layout, d), true)?;
        let metadata = is_sparse.then(|| Metadata::operands(operands, 3, a, depth)).transpose()?;
        let scale_at = if is_sparse { 5 } else { 3 };
        let (accumulates, negated) = operands.condition(scale_at)?;
        let is_negated = !a.is_integer()
            && switch(operands, scale_at + 1, [1, -1])? != switch(operands, scale_at + 2, [1, -1])?;

        let (is_in_registers, mut next) = (operands.vector_length(1).is_some(), scale_at + 3..);
        let mut shared = |operands: &mut dyn Operands, element, rows, depth| -> Result<_> {
            let is_transposed = match next.next() {
                Some(index) if a.bits() == 16 => switch(operands, index, [0, 1])?,
                _ => false,
            };
            Ok(SharedFactor { element, rows, depth, is_transposed })
        };
        Ok(Self {
            factor: a,
            sums,
            a: if is_in_registers {
                let layout = Layout::of_a(ROWS_PER_WARP, depth, a);
                SourceOfA::Registers(Fragment::operand(operands, 1, (&layout, a), false)?)
            } else {
                let descriptor = operands.source(1, Type::B64)?.slot;
                SourceOfA::Shared { descriptor, factor: shared(operands, a, ROWS_PER_WARP, depth)? }
            },
            b: shared(operands, b, shape.n, shape.k)?,
            b_descriptor: operands.source(2, Type::B64)?.slot,
            metadata,
            accumulates: (accumulates.slot, negated),
            negation: u32::from(is_negated) << (a.cell_bits() - 1),
            product: match a.is_integer() {
                true => Product::integer(a, b, modifiers)?,
                false => Product::fused(a, b, d, depth),
            },
        })
    }

    /// The registers of D, which belong to the operation until it completes.
    pub fn accumulator_slots(&self) -> &[Slot] {
        self.sums.slots()
    }

    /// Likewise those of A, if it is in registers.
    pub fn a_slots(&self) -> &[Slot] {
        match &self.a {
            SourceOfA::Registers(fragment) => fragment.slots(),
            SourceOfA::Shared { .. } => &[],
        }
    }

    /// `warp` counts within the block.
    pub fn issue(&self, registers: &Registers, warp: u32, lanes: LaneMask) -> Issued {
        let descriptor = |slot| registers.get::<u64>(slot, lanes.first());
        let (a, a_addresses) = match &self.a {
            SourceOfA::Registers(fragment) => (fragment.read(registers), Vec::new()),
            SourceOfA::Shared { descriptor: slot, factor } => {
                let first = warp as usize % WARPS * ROWS_PER_WARP;
                (Matrix::zeros(0, 0), factor.addresses(descriptor(*slot), first))
            }
        };
        let (predicate, negated) = self.accumulates;
        let holds = registers.row(predicate).nonzero();
        Issued {
            a,
            a_addresses,
            b_addresses: self.b.addresses(descriptor(self.b_descriptor), 0),
            picks: self
                .metadata
                .as_ref()
                .map(|metadata| metadata.picks(registers.row(metadata.slot))),
            accumulating: if negated { !holds } else { holds },
            lanes,
        }
    }

    /// For each register of D, the lanes that depend on something undefined. The undefined words of
    /// `a` and `b` are all ones.
    pub fn undefined_sums(
        &self,
        issued: &Issued,
        a: &[Chunk],
        b: &[Chunk],
        undefined: UndefinedLanes,
    ) -> Vec<(Slot, LaneMask)> {
        let a = match &self.a {
            SourceOfA::Registers(fragment) => fragment.undefined_cells(undefined),
            SourceOfA::Shared { factor, .. } => factor.as_a(a),
        };
        let mut sums = self.sums.undefined_cells(&|slot| undefined(slot) & issued.accumulating);
        Factors { a, b: self.b.as_b(b), picks: issued.picks.clone() }.spread_undefined(&mut sums);
        self.sums.undefined_lanes(&sums)
    }

    /// `a` and `b` are what lies at the addresses in `issued`.
    pub fn complete(&self, issued: &Issued, a: &[Chunk], b: &[Chunk], registers: &mut Registers) {
        let mut a = match &self.a {
            SourceOfA::Registers(_) => issued.a.clone(),
            SourceOfA::Shared { factor, .. } => factor.as_a(a),
        };
        a.change(|cell| cell ^ self.negation);
        let replaced = issued.lanes - issued.accumulating;
        if !replaced.is_empty() {
            for &slot in self.sums.slots() {
                registers.write_row(slot, replaced, &Row::ZERO);
            }
        }
        let mut sums = self.sums.read(registers);
        let factors = Factors { a, b: self.b.as_b(b), picks: issued.picks.clone() };
        self.product.accumulate(factors, &mut sums);
        self.sums.write(&sums, registers, issued.lanes);
    }
}
