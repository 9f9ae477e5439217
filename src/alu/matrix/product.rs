//! Adds the product of two matrices to a third, in each of the ways that an H100 does.

use super::cells::{Factors, Matrix};
use super::element::Element;
use super::fused::Adder;
use crate::alu::Modifiers;
use crate::alu::float::{canonical_f32, f16_to_f32, f32_to_f16};
use crate::error::{Error, Result};
use crate::lanes::with_vectors;

pub(super) enum Product {
    /// Each pass lists the columns of A that are summed with one rounding.
    Fused {
        adder: Adder,
        passes: Vec<Vec<usize>>,
    },
    /// `mma` on FP8, which has no hardware of its own: the factors become halves, their product is
    /// summed from zero, and an ordinary addition brings in C.
    Widened {
        a: Element,
        b: Element,
        total: Element,
        of_halves: Box<Self>,
    },
    /// The four products of `mma.m8n8k4` on halves, which run on the ordinary `.f32` units.
    Stacked {
        total: Element,
    },
    Integer {
        a: Element,
        b: Element,
        saturates: bool,
    },
    BitCount {
        xor: bool,
    },
}

impl Product {
    /// In one pass over `depth` columns of A.
    pub fn fused(a: Element, b: Element, total: Element, depth: usize) -> Self {
        Self::Fused { adder: Adder::new(a, b, total), passes: vec![(0..depth).collect()] }
    }

    /// In two passes, which take turns to take `run` columns of A.
    pub fn alternating(factor: Element, total: Element, depth: usize, run: usize) -> Self {
        let pass = |turn| (0..depth).filter(|column| column / run % 2 == turn).collect();
        Self::Fused { adder: Adder::new(factor, factor, total), passes: vec![pass(0), pass(1)] }
    }

    pub fn widened(a: Element, b: Element, total: Element, depth: usize) -> Self {
        let of_halves = Box::new(Self::alternating(Element::F16, total, depth, 2));
        Self::Widened { a, b, total, of_halves }
    }

    /// Takes `.satfinite`, or the operation on single bits.
    pub fn integer(a: Element, b: Element, modifiers: &mut Modifiers) -> Result<Self> {
        if a != Element::B1 {
            return Ok(Self::Integer { a, b, saturates: modifiers.flag("satfinite") });
        }
        match modifiers.choice(&[("and", false), ("xor", true)]) {
            Some(xor) if modifiers.flag("popc") => Ok(Self::BitCount { xor }),
            _ => Err(Error::new("it needs `.and.popc` or `.xor.popc`")),
        }
    }

    pub fn accumulate(&self, mut factors: Factors, sums: &mut Matrix) {
        match *self {
            Self::Fused { ref adder, ref passes } => with_vectors(
                #[inline(always)]
                || adder.accumulate(&factors, passes, sums),
            ),
            Self::Widened { a, b, total, ref of_halves } => {
                convert(&mut factors.a, a, Element::F16);
                convert(&mut factors.b, b, Element::F16);
                let (mut product, format) =
                    (Matrix::zeros(sums.rows(), sums.columns), total.format());
                of_halves.accumulate(factors, &mut product);
                for (sum, product) in sums.cells.iter_mut().zip(product.cells) {
                    *sum = format.add(*sum, product);
                }
            }
            Self::Stacked { total } => stacked(&factors, total, sums),
            Self::Integer { a, b, saturates } => {
                extend(&mut factors.a, a);
                extend(&mut factors.b, b);
                integer(&factors, saturates, sums, u32::wrapping_mul);
            }
            Self::BitCount { xor } => {
                integer(&factors, false, sums, |a, b| if xor { a ^ b } else { a & b }.count_ones());
            }
        }
    }
}

/// From one floating-point type to another, rounding to nearest.
pub(super) fn convert(matrix: &mut Matrix, from: Element, to: Element) {
    if from != to {
        let (from, to) = (from.format(), to.format());
        with_vectors(
            #[inline(always)]
            || matrix.change(|cell| to.nearest(from.value(cell))),
        );
    }
}

fn extend(matrix: &mut Matrix, element: Element) {
    if matches!(element, Element::S8 | Element::S4) {
        let unused = 32 - element.bits();
        matrix.change(|cell| ((cell << unused) as i32 >> unused) as u32);
    }
}

/// The products' own sum never overflows, so only the addition of C can saturate.
fn integer(factors: &Factors, saturates: bool, sums: &mut Matrix, times: impl Fn(u32, u32) -> u32) {
    let mut products = vec![0u32; sums.columns];
    for (row, sums) in sums.rows_mut() {
        products.fill(0);
        for (column, &a) in factors.a.row(row).iter().enumerate() {
            for (sum, &b) in products.iter_mut().zip(factors.b.row(factors.partner(row, column))) {
                *sum = sum.wrapping_add(times(a, b));
            }
        }
        for (sum, &products) in sums.iter_mut().zip(&products) {
            let (c, products) = (*sum as i32, products as i32);
            *sum = if saturates { c.saturating_add(products) } else { c.wrapping_add(products) }
                as u32;
        }
    }
}

fn stacked(factors: &Factors, total: Element, sums: &mut Matrix) {
    let half = |cell: u32| f16_to_f32(cell as u16);
    for (row, sums) in sums.rows_mut() {
        for (column, sum) in (row / 8 * 8..).zip(sums) {
            // A product of halves is exact, so fusing it with an addition changes nothing.
            let [p, q, r, s] =
                [0, 1, 2, 3].map(|k| half(factors.a.at(row, k)) * half(factors.b.at(k, column)));
            *sum = match total {
                Element::F16 => f32_to_f16(half(*sum) + (p + q) + (r + s)),
                _ => canonical_f32(0.0 + p + q + r + s + f32::from_bits(*sum)),
            };
        }
    }
}
