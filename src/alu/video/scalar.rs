//! `vadd` to `vset`, and `vmad`: one byte, half-word or word of each operand.

use super::{Operation, Video, bad_selector, is_signed};
use crate::alu::form::Form;
use crate::alu::width::Width;
use crate::alu::{Computation, Unit};
use crate::error::Result;
use crate::ptx::Type::B32;

/// The bits of a register that a selector names.
#[derive(Clone, Copy)]
struct Part {
    start: u32,
    width: Width,
}

impl Part {
    fn decode(form: &mut Form, index: usize, signed: bool) -> Result<Self> {
        let (start, bits) = match form.operands.selector(index).as_deref() {
            None => (0, 32),
            Some("b0") => (0, 8),
            Some("b1") => (8, 8),
            Some("b2") => (16, 8),
            Some("b3") => (24, 8),
            Some("h0") => (0, 16),
            Some("h1") => (16, 16),
            Some(other) => return Err(bad_selector(form, other)),
        };
        Ok(Self { start, width: Width { bits, signed } })
    }

    fn read(self, word: u64) -> i128 {
        self.width.read(word >> self.start)
    }

    fn merge(self, value: i128, into: u64) -> u64 {
        let mask = self.width.mask() << self.start;
        (value as u64) << self.start & mask | into & !mask
    }
}

pub fn decode(form: &mut Form) -> Result<Computation> {
    let Video { operation, signed, saturate } = Video::decode(form)?;
    let [result, left, right] = [0, 1, 2].map(|index| Part::decode(form, index, signed[index]));
    let (result, left, right) = (result?, left?, right?);
    let first = move |a, b| {
        let value = operation.apply(left.read(a), right.read(b));
        if saturate { result.width.saturate(value) } else { value }
    };
    let seconds = [("add", Operation::Add), ("min", Operation::Min), ("max", Operation::Max)];
    Ok(Unit::Integer.runs(if result.width.bits < 32 {
        form.per_lane(B32, [B32; 3], move |[a, b, c]| result.merge(first(a, b), c))?
    } else if let Some(second) = form.modifiers.choice(&seconds) {
        let both = move |[a, b, c]: [u64; 3]| second.apply(first(a, b), result.read(c)) as u64;
        form.per_lane(B32, [B32; 3], both)?
    } else {
        form.per_lane(B32, [B32; 2], move |[a, b]| first(a, b) as u64)?
    }))
}

pub fn vmad(form: &mut Form) -> Result<Computation> {
    let [_, a_signed, b_signed] = [is_signed(form)?, is_signed(form)?, is_signed(form)?];
    let (left, right) = (Part::decode(form, 1, a_signed)?, Part::decode(form, 2, b_signed)?);
    let [minus_a, minus_b, minus_c] = [1, 2, 3].map(|index| form.operands.minus(index));
    let minus_product = minus_a != minus_b;
    let (plus_one, saturate) = (form.flag("po"), form.flag("sat"));
    let scale: u32 = form.modifiers.choice(&[("shr7", 7), ("shr15", 15)]).unwrap_or(0);
    let result = Width { bits: 32, signed: a_signed || b_signed || minus_product || minus_c };
    let compute = move |[a, b, c]: [u64; 3]| {
        let (product, c) = (left.read(a) * right.read(b), result.read(c));
        let sum = if minus_product { -product } else { product } + if minus_c { -c } else { c };
        let value = (sum + i128::from(plus_one)) >> scale;
        (if saturate { result.saturate(value) } else { value }) as u64
    };
    Ok(Unit::IntegerMultiply.runs(form.per_lane(B32, [B32; 3], compute)?))
}
