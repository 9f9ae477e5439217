//! Products of doubles, which are a chain of ordinary fused multiply-adds that starts from C.

use super::fragment::Fragment;
use crate::alu::float::Rounding;
use crate::alu::float::double::{fma, result_bits};
use crate::lanes::{LaneMask, LaneOp, Registers};

/// The low words of a matrix, and the high words.
struct Doubles([Fragment; 2]);

impl Doubles {
    fn read(&self, registers: &Registers) -> Vec<f64> {
        let [low, high] = self.0.each_ref().map(|words| words.read(registers).cells);
        let join = |(low, high)| f64::from_bits(u64::from(high) << 32 | u64::from(low));
        low.into_iter().zip(high).map(join).collect()
    }

    fn write(&self, values: &[f64], registers: &mut Registers, lanes: LaneMask) {
        for (fragment, shift) in self.0.iter().zip([0, 32]) {
            let mut words = fragment.zeros();
            for (word, value) in words.cells.iter_mut().zip(values) {
                *word = (value.to_bits() >> shift) as u32;
            }
            fragment.write(&words, registers, lanes);
        }
    }
}

pub(super) struct DoubleProduct {
    /// D, A, B and C.
    operands: [Doubles; 4],
    rounding: Rounding,
}

impl DoubleProduct {
    /// B has this many columns in every shape.
    const COLUMNS: usize = 8;

    pub fn new(operands: [Fragment; 4], rounding: Rounding) -> Self {
        Self { operands: operands.map(|low| Doubles([low.clone(), low.high_words()])), rounding }
    }

    fn step(&self, a: f64, b: f64, c: f64) -> f64 {
        let sum = match self.rounding {
            Rounding::Nearest => a.mul_add(b, c),
            rounding => fma(a, b, c, rounding),
        };
        f64::from_bits(result_bits(sum, [b, c, a]))
    }
}

impl LaneOp for DoubleProduct {
    fn run(&self, registers: &mut Registers, lanes: LaneMask) {
        let [d, sources @ ..] = &self.operands;
        let [a, b, mut sums] = sources.each_ref().map(|source| source.read(registers));
        let b = b.chunks(Self::COLUMNS);
        for (sums, a) in sums.chunks_mut(Self::COLUMNS).zip(a.chunks(b.len())) {
            for (&a, b) in a.iter().zip(b.clone()) {
                sums.iter_mut().zip(b).for_each(|(sum, &b)| *sum = self.step(a, b, *sum));
            }
        }
        d.write(&sums, registers, lanes);
    }
}
