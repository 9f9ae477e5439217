//! `and`, `or`, `xor`, `not`, `cnot` and `lop3`. Predicates hold 0 or 1, so they share the loops.

use std::ops::{BitAnd, BitOr, BitXor};

use super::form::{BITS, Form, exact};
use super::width::Words;
use super::{Computation, Unit};
use crate::error::{Error, Result};
use crate::lanes::ops::{map1, map2, map3, per_lane};
use crate::ptx::Type::*;

/// How a second predicate joins the result of `setp`, `set` or `lop3`.
#[derive(Clone, Copy)]
pub enum Connective {
    And,
    Or,
    Xor,
}

impl Connective {
    pub const NAMES: [(&str, Self); 3] = [("and", Self::And), ("or", Self::Or), ("xor", Self::Xor)];

    pub fn apply(self, a: bool, b: bool) -> bool {
        match self {
            Self::And => a & b,
            Self::Or => a | b,
            Self::Xor => a ^ b,
        }
    }
}

pub fn binary(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[BITS, &[Pred]])?;
    if ty == Pred {
        return of_predicates(form);
    }
    let (to, from) = form.slots(ty, [ty; 2])?;
    Ok(Unit::Integer.runs(match (form.opcode, ty) {
        ("and", B64) => map2(to, from, |a: Words, b| a.zip(b, u32::bitand)),
        ("or", B64) => map2(to, from, |a: Words, b| a.zip(b, u32::bitor)),
        (_, B64) => map2(to, from, |a: Words, b| a.zip(b, u32::bitxor)),
        ("and", _) => map2(to, from, |a: u32, b: u32| a & b),
        ("or", _) => map2(to, from, |a: u32, b: u32| a | b),
        _ => map2(to, from, |a: u32, b: u32| a ^ b),
    }))
}

/// ptxas lets these operands be written `!p`.
fn of_predicates(form: &mut Form) -> Result<Computation> {
    let ((a, not_a), (b, not_b)) = (form.operands.condition(1)?, form.operands.condition(2)?);
    let (not_a, not_b) = (u32::from(not_a), u32::from(not_b));
    let (to, from) = (form.destination(Pred)?.slot, [a.slot, b.slot]);
    Ok(Unit::Integer.runs(match form.opcode {
        "and" => map2(to, from, move |a: u32, b: u32| (a ^ not_a) & (b ^ not_b)),
        "or" => map2(to, from, move |a: u32, b: u32| (a ^ not_a) | (b ^ not_b)),
        _ => map2(to, from, move |a: u32, b: u32| a ^ b ^ (not_a ^ not_b)),
    }))
}

pub fn not(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[BITS, &[Pred]])?;
    let (from, flipped) = match ty {
        Pred => form.operands.condition(1).map(|(from, negated)| (from, u32::from(!negated)))?,
        _ => (form.operands.source(1, ty)?, u32::MAX),
    };
    let to = form.destination(ty)?.slot;
    Ok(Unit::Integer.runs(match ty {
        B64 => map1(to, [from.slot], |a: u64| !a),
        _ => map1(to, [from.slot], move |a: u32| a ^ flipped),
    }))
}

pub fn cnot(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(&[BITS])?;
    let unused = 64 - ty.bits();
    Ok(Unit::Integer.runs(form.per_lane(ty, [ty], move |[a]| u64::from(a << unused == 0))?))
}

pub fn lop3(form: &mut Form) -> Result<Computation> {
    form.ty(&[&[B32]])?;
    let table = form.operands.literal(4).and_then(|table| u8::try_from(table).ok());
    let table = table.ok_or_else(|| Error::new("`lop3` needs a literal table from 0 to 255"))?;
    let table = std::array::from_fn(|row| u32::from(table >> row & 1).wrapping_neg());
    let Some(connective) = form.modifiers.choice(&Connective::NAMES[..2]) else {
        let (to, from) = form.slots(B32, [B32; 3])?;
        return Ok(Unit::Integer.runs(map3(to, from, move |a, b, c| look_up(table, a, b, c))));
    };
    let [a, b, c] = form.sources([B32; 3])?;
    let (q, negated) = form.operands.condition(5)?;
    let (to, Some(p)) = form.operands.destination_pair(0, B32)? else {
        return Err(Error::new("`lop3` with `.and` or `.or` writes `d|p`"));
    };
    Ok(Unit::Integer.runs(per_lane([exact(to, B32)?, p], [a, b, c, q], move |[a, b, c, q]| {
        let bits = look_up(table, a as u32, b as u32, c as u32);
        [bits.into(), connective.apply(bits != 0, (q != 0) != negated).into()]
    })))
}

/// Each entry of `table` is all ones or all zeros.
#[inline(always)]
fn look_up(table: [u32; 8], a: u32, b: u32, c: u32) -> u32 {
    let choose = |by: u32, clear: u32, set: u32| clear ^ by & (clear ^ set);
    let by_c = |row: usize| choose(c, table[row], table[row + 1]);
    choose(a, choose(b, by_c(0), by_c(2)), choose(b, by_c(4), by_c(6)))
}
