//! The floating-point dot product of an H100's tensor cores, which is no chain of IEEE additions.
//!
//! Products are exact and are not normalised: each keeps the sum of its factors' exponents. They
//! and the accumulator are aligned to the largest exponent among them, cut towards zero a fixed
//! number of bits below it, and added as integers. The sum is then cut to `.f32` or rounded to
//! `.f16`. It overflows to infinity, and a zero is always positive.

use super::cells::{Factors, Matrix};
use super::element::Element;
use crate::alu::float::{Format, power_of_two};

/// How many columns are summed at once. Every matrix has a multiple of it.
const WIDTH: usize = 8;
/// The bits below the point in a product, and so in an addend. Sixteen of those fit in an `i32`.
const FRACTION: u32 = 25;
const B_FRACTION: u32 = 10;
/// The bits below the point that an FP8 product's addends, and its sum, keep.
const FP8_FRACTION: u32 = 13;
/// Exponents for numbers that have none: a zero never leads, and an infinity or a NaN always does.
const ZERO_EXPONENT: i32 = -(1 << 12);
const SPECIAL_EXPONENT: i32 = 1 << 16;

/// How the cells of one matrix are read.
#[derive(Clone, Copy)]
struct Encoding {
    format: Format,
    /// The low bits that `.tf32` ignores.
    ignored: u32,
}

impl Encoding {
    fn of(element: Element) -> Self {
        Self { format: element.format(), ignored: if element == Element::Tf32 { 13 } else { 0 } }
    }

    fn value(self, cell: u32) -> f64 {
        self.format.value(cell >> self.ignored)
    }

    /// With `fraction` bits below the point.
    #[inline(always)]
    fn split(self, cells: &[u32; WIDTH], fraction: u32) -> Numbers {
        let mut numbers = Numbers::default();
        for (at, cell) in cells.iter().enumerate() {
            let code = cell >> self.ignored;
            let (size, exponent) = self.format.split(code, fraction);
            let exponent = if size == 0 { ZERO_EXPONENT } else { exponent };
            numbers.size[at] = size;
            numbers.exponent[at] =
                if self.format.is_finite(code) { exponent } else { SPECIAL_EXPONENT };
            numbers.sign[at] = -i32::from(code & self.format.sign() != 0);
        }
        numbers
    }

    #[inline(always)]
    fn split_all(self, matrix: &Matrix, fraction: u32) -> Vec<Numbers> {
        let mut all = Vec::with_capacity(matrix.cells.len() / WIDTH);
        for cells in matrix.cells.as_chunks().0 {
            all.push(self.split(cells, fraction));
        }
        all
    }
}

/// Neighbouring cells, taken apart. A sign is 0 or -1.
#[derive(Clone, Copy, Default)]
struct Numbers {
    size: [u32; WIDTH],
    exponent: [i32; WIDTH],
    sign: [i32; WIDTH],
}

/// A cell of A, and where the row of B that it multiplies starts.
#[derive(Clone, Copy, Default)]
struct Term {
    size: u32,
    exponent: i32,
    sign: i32,
    partner: usize,
}

#[inline(always)]
fn aligned(size: u32, sign: i32, shift: i32) -> i32 {
    ((size >> (shift as u32).min(31)) as i32 ^ sign).wrapping_sub(sign)
}

pub(super) struct Adder {
    a: Encoding,
    b: Encoding,
    total: Encoding,
    /// The bits below the largest exponent that an addend keeps.
    kept: u32,
    /// Addends are aligned to at least this exponent.
    least_exponent: i32,
}

impl Adder {
    pub fn new(a: Element, b: Element, total: Element) -> Self {
        Self {
            a: Encoding::of(a),
            b: Encoding::of(b),
            total: Encoding::of(total),
            kept: if a.is_fp8() { FP8_FRACTION } else { FRACTION },
            least_exponent: if total == Element::F16 { -21 } else { -133 },
        }
    }

    /// Adds the products to `sums`, with one rounding for each pass. A pass lists columns of A: at
    /// most 16, or 32 of FP8.
    #[inline(always)]
    pub fn accumulate(&self, factors: &Factors, passes: &[Vec<usize>], sums: &mut Matrix) {
        let a = self.a.split_all(&factors.a, FRACTION - B_FRACTION);
        let b = self.b.split_all(&factors.b, B_FRACTION);
        let mut terms = [Term::default(); 32];
        for pass in passes {
            let terms = &mut terms[..pass.len()];
            for (row, sums) in sums.rows_mut() {
                for (term, &column) in terms.iter_mut().zip(pass) {
                    let cell = row * factors.a.columns + column;
                    let (Numbers { size, exponent, sign }, at) = (&a[cell / WIDTH], cell % WIDTH);
                    let partner = factors.partner(row, column) * factors.b.columns / WIDTH;
                    *term =
                        Term { size: size[at], exponent: exponent[at], sign: sign[at], partner };
                }
                for (group, sums) in sums.as_chunks_mut().0.iter_mut().enumerate() {
                    let before = *sums;
                    let exponents = self.add(terms, &b[group..], sums);
                    for at in (0..WIDTH).filter(|&at| exponents[at] > SPECIAL_EXPONENT / 2) {
                        sums[at] = self.special(factors, pass, row, group * WIDTH + at, before[at]);
                    }
                }
            }
        }
    }

    /// Returns the exponent that each sum was aligned to.
    #[inline(always)]
    fn add(&self, terms: &[Term], b: &[Numbers], sums: &mut [u32; WIDTH]) -> [i32; WIDTH] {
        let c = self.total.split(sums, FRACTION);
        let mut largest = c.exponent;
        for exponent in &mut largest {
            *exponent = self.least_exponent.max(*exponent);
        }
        for a in terms {
            for (largest, b) in largest.iter_mut().zip(&b[a.partner].exponent) {
                *largest = a.exponent.wrapping_add(*b).max(*largest);
            }
        }
        let (mut products, dropped) = ([0i32; WIDTH], (FRACTION - self.kept) as i32);
        for a in terms {
            let (b, bias) = (&b[a.partner], dropped - a.exponent);
            for at in 0..WIDTH {
                let shift = largest[at].wrapping_add(bias).wrapping_sub(b.exponent[at]);
                let product = aligned(a.size.wrapping_mul(b.size[at]), a.sign ^ b.sign[at], shift);
                products[at] = products[at].wrapping_add(product);
            }
        }
        // Without this seam the compiler splits the loop above to suit the doubles below.
        let (products, largest) = std::hint::black_box((products, largest));
        let mut exact = [0.0; WIDTH];
        for at in 0..WIDTH {
            let c = aligned(c.size[at], c.sign[at], largest[at] + dropped - c.exponent[at]);
            let unit = power_of_two((largest[at] - self.kept as i32).into());
            exact[at] = (f64::from(products[at]) + f64::from(c)) * unit;
        }
        self.round(&exact, sums);
        largest
    }

    #[inline(always)]
    fn round(&self, exact: &[f64; WIDTH], sums: &mut [u32; WIDTH]) {
        if self.total.format == Format::F16 {
            for at in 0..WIDTH {
                let code = Format::F16.nearest(exact[at]);
                sums[at] = if code == Format::F16.sign() { 0 } else { code };
            }
        } else {
            let digits = u64::MAX << (52 - self.kept.min(23));
            for at in 0..WIDTH {
                // The first cut is for subnormal sums, and the second for the others.
                let whole = (exact[at] * power_of_two(149)).trunc() * power_of_two(-149);
                sums[at] = (f64::from_bits(whole.to_bits() & digits) as f32 + 0.0).to_bits();
            }
        }
    }

    /// A sum with an infinity or a NaN in it, where IEEE's rules hold.
    #[cold]
    fn special(&self, factors: &Factors, pass: &[usize], row: usize, column: usize, c: u32) -> u32 {
        let product = |&k: &usize| {
            let (a, b) = (factors.a.at(row, k), factors.b.at(factors.partner(row, k), column));
            self.a.value(a) * self.b.value(b)
        };
        self.total.format.nearest(pass.iter().map(product).sum::<f64>() + self.total.value(c))
    }
}
