//! Extended precision: `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc` and `madc`.
//!
//! The hardware subtracts by adding the complement, so after a subtraction the flag is set when
//! there was *no* borrow. That shows only where additions and subtractions share a chain.

use super::form::{Form, LONG_INTEGERS};
use super::multiply::{high_half, signed_product, unsigned_product};
use super::width::Width;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::{Register, map_rows, per_lane};
use crate::lanes::{Compute, Registers, Row, Slot};

/// What is added to the last operand, or in a subtraction to its complement.
#[derive(Clone, Copy, PartialEq)]
enum Term {
    Add,
    Subtract,
    LowProduct,
    HighProduct,
}

/// One link of a chain. Operands that it lacks repeat the first, and are ignored.
#[derive(Clone, Copy)]
struct Link {
    term: Term,
    width: Width,
    reads_carry: bool,
    /// Two factors, the last operand and the flag.
    from: [Register; 4],
    to: Register,
    carry_out: Option<Register>,
}

pub fn decode(form: &mut Form) -> Result<Computation> {
    let term = match form.opcode {
        "add" | "addc" => Term::Add,
        "sub" | "subc" => Term::Subtract,
        _ => form.one_of(&[("lo", Term::LowProduct), ("hi", Term::HighProduct)])?,
    };
    let ty = form.ty(&[LONG_INTEGERS])?;
    let (unit, [a, b, c]) = match term {
        Term::Add | Term::Subtract => {
            (Unit::Integer, form.sources([ty; 2]).map(|[a, c]| [a, a, c])?)
        }
        _ => (Unit::IntegerMultiply, form.sources([ty; 3])?),
    };
    let reads_carry = form.opcode.ends_with('c');
    let link = Link {
        term,
        width: Width::of(ty),
        reads_carry,
        from: [a, b, c, if reads_carry { form.operands.carry_in() } else { a }],
        to: form.destination(ty)?,
        carry_out: form.flag("cc").then(|| form.operands.carry_out()),
    };
    Ok(unit.runs(if link.to.wide { link.wide() } else { link.narrow() }))
}

impl Link {
    #[inline(always)]
    fn carry_in(self, flag: u32) -> u32 {
        if self.reads_carry { flag & 1 } else { u32::from(self.term == Term::Subtract) }
    }

    fn wide(self) -> Compute {
        let sum = move |[a, b, c, flag]: [u64; 4]| {
            let (term, c) = match self.term {
                Term::Add => (a, c),
                Term::Subtract => (a, !c),
                Term::LowProduct => (a.wrapping_mul(b), c),
                Term::HighProduct => (high_half(self.width, a, b), c),
            };
            let (sum, carry) = term.carrying_add(c, self.carry_in(flag as u32) != 0);
            [sum, carry.into()]
        };
        match self.carry_out {
            Some(flag) => per_lane([self.to, flag], self.from, sum),
            None => per_lane([self.to], self.from, move |bits| [sum(bits)[0]]),
        }
    }

    fn narrow(self) -> Compute {
        match self.term {
            Term::Add | Term::Subtract => self.narrow_with(|a, _| a),
            Term::LowProduct => self.narrow_with(u32::wrapping_mul),
            _ if self.width.signed => self.narrow_with(|a, b| (signed_product(a, b) >> 32) as u32),
            _ => self.narrow_with(|a, b| (unsigned_product(a, b) >> 32) as u32),
        }
    }

    fn narrow_with(self, term: impl Fn(u32, u32) -> u32 + Send + Sync + 'static) -> Compute {
        let complement = if self.term == Term::Subtract { u32::MAX } else { 0 };
        let [a, b, c, flag] = self.from.map(|register| register.slot);
        // With no flag to write, the carries go where the sums then replace them.
        let to: [Slot; 2] = [self.carry_out.unwrap_or(self.to).slot, self.to.slot];
        map_rows(
            to,
            #[inline(always)]
            move |registers: &Registers| {
                let (a, b) = (registers.row(a), registers.row(b));
                let (c, flag) = (registers.row(c), registers.row(flag));
                let [mut carries, mut sums] = [Row::ZERO; 2];
                for lane in 0..sums.len() {
                    let last = c[lane] ^ complement;
                    let partial = term(a[lane], b[lane]).wrapping_add(last);
                    sums[lane] = partial.wrapping_add(self.carry_in(flag[lane]));
                    carries[lane] = u32::from((partial < last) | (sums[lane] < partial));
                }
                [carries, sums]
            },
        )
    }
}
