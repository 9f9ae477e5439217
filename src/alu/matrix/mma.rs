//! `mma` and `mma.sp` (ISA 9.7.14.5 and 9.7.14.6), and the multiplication that `wmma` shares.

use super::cells::{Factors, Matrix};
use super::double::DoubleProduct;
use super::element::{Element, Major, Shape};
use super::fragment::{Fragment, UndefinedLanes};
use super::layout::Layout;
use super::product::{Product, convert};
use super::sparse::Metadata;
use crate::alu::float::Rounding;
use crate::alu::{Modifiers, Operands};
use crate::error::{Error, Result};
use crate::lanes::{LaneMask, LaneOp, Registers, Row, Slot};

/// The element types of D, A, B and C.
#[derive(Clone, Copy)]
pub(super) struct Types {
    pub d: Element,
    pub a: Element,
    pub b: Element,
    pub c: Element,
}

impl Types {
    pub fn checked([d, a, b, c]: [Element; 4]) -> Result<Self> {
        d.check_sums(a, b)?;
        c.check_sums(a, b)?;
        Ok(Self { d, a, b, c })
    }

    /// What the sums are kept in.
    pub fn total(self) -> Element {
        if self.c == self.d { self.d } else { Element::F32 }
    }
}

enum Arithmetic {
    Narrow { total: Element, product: Product },
    Double(Box<DoubleProduct>),
}

/// A multiplication of matrices in registers.
pub struct Mma {
    /// D, A, B and C.
    fragments: [Fragment; 4],
    metadata: Option<Metadata>,
    arithmetic: Arithmetic,
}

impl LaneOp for Mma {
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        let (total, product) = match &self.arithmetic {
            Arithmetic::Narrow { total, product } => (*total, product),
            Arithmetic::Double(product) => return product.run(registers, lanes),
        };
        let [d, a, b, c] = &self.fragments;
        let picks = self.picks(self.metadata().map(|slot| registers.row(slot)));
        let factors = Factors { a: a.read(registers), b: b.read(registers), picks };
        let mut sums = c.read(registers);
        convert(&mut sums, c.element, total);
        product.accumulate(factors, &mut sums);
        convert(&mut sums, total, d.element);
        d.write(&sums, registers, lanes);
    }
}

impl Mma {
    /// Takes the modifiers of the arithmetic. `of_floats` is for the types narrower than `.f64`.
    pub(super) fn new(
        modifiers: &mut Modifiers,
        types: Types,
        fragments: [Fragment; 4],
        metadata: Option<Metadata>,
        of_floats: impl FnOnce() -> Product,
    ) -> Result<Self> {
        let Types { a, b, .. } = types;
        let arithmetic = if a == Element::F64 {
            let rounding = modifiers.choice(&Rounding::NAMES).unwrap_or(Rounding::Nearest);
            Arithmetic::Double(Box::new(DoubleProduct::new(fragments.clone(), rounding)))
        } else {
            let product =
                if a.is_integer() { Product::integer(a, b, modifiers)? } else { of_floats() };
            Arithmetic::Narrow { total: types.total(), product }
        };
        Ok(Self { fragments, metadata, arithmetic })
    }

    /// The type of A.
    pub fn factor(&self) -> Element {
        self.fragments[1].element
    }

    /// The register that places the cells of a sparse A.
    pub fn metadata(&self) -> Option<Slot> {
        self.metadata.as_ref().map(|metadata| metadata.slot)
    }

    fn picks(&self, words: Option<&Row>) -> Option<Matrix> {
        Some(self.metadata.as_ref()?.picks(words?))
    }

    /// For each row of D, the lanes that depend on something undefined.
    pub fn undefined_sums(
        &self,
        metadata: Option<&Row>,
        undefined: UndefinedLanes,
    ) -> Vec<(Slot, LaneMask)> {
        let [d, sources @ ..] = &self.fragments;
        let [a, b, mut sums] = sources.each_ref().map(|source| source.undefined_cells(undefined));
        Factors { a, b, picks: self.picks(metadata) }.spread_undefined(&mut sums);
        d.undefined_lanes(&sums)
    }
}

fn exists(Shape { m, n, k }: Shape, factor: Element, is_sparse: bool) -> bool {
    let depth = k * factor.bits();
    n == 8
        && match (factor, is_sparse) {
            (Element::F64 | Element::B1, true) => false,
            (Element::F64, false) => matches!((m, k), (8, 4) | (16, 4 | 8 | 16)),
            (_, true) => m == 16 && (depth == 512 || depth == 256 && !factor.is_fp8()),
            _ if m == 8 => depth == 128 && factor.is_integer() || (factor, k) == (Element::F16, 4),
            _ => m == 16 && matches!(depth, 128 | 256),
        }
}

pub fn decode(modifiers: &mut Modifiers, operands: &mut dyn Operands) -> Result<Mma> {
    let is_sparse = modifiers.flag("sp") || modifiers.flag("sp::ordered_metadata");
    let shape @ Shape { m, n, k } = Shape::take(modifiers)?;
    let majors = (Major::take(modifiers)?, Major::take(modifiers)?);
    let mut element = || Element::take(modifiers);
    let types @ Types { d, a, b, c } =
        Types::checked([element()?, element()?, element()?, element()?])?;
    shape.check(exists(shape, a, is_sparse), a)?;

    let (depth, is_stacked) = (if is_sparse { k / 2 } else { k }, (a, m) == (Element::F16, 8));
    let layouts = if is_stacked {
        let sums = Layout::of_stacked_sums;
        [sums(d), Layout::of_stacked_a(majors.0), Layout::of_stacked_b(majors.1), sums(c)]
    } else if majors == (Major::Row, Major::Column) {
        let sums = Layout::of_sums(m, n);
        [sums.clone(), Layout::of_a(m, depth, a), Layout::of_b(k, n, b), sums]
    } else {
        return Err(Error::new("this shape needs `.row.col`"));
    };
    let mut fragment = |index: usize, element| {
        Fragment::operand(operands, index, (&layouts[index], element), index == 0)
    };
    let fragments = [fragment(0, d)?, fragment(1, a)?, fragment(2, b)?, fragment(3, c)?];
    let metadata = is_sparse.then(|| Metadata::operands(operands, 4, a, depth)).transpose()?;
    let total = types.total();
    Mma::new(modifiers, types, fragments, metadata, || match a {
        _ if is_stacked => Product::Stacked { total },
        Element::E4m3 | Element::E5m2 => Product::widened(a, b, total, depth),
        _ => Product::fused(a, b, total, depth),
    })
}
