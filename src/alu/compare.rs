//! `setp`, `set` and `testp`.

use std::num::FpCategory;

use super::float::{Format, f16_to_f32, flush_f32, flushes};
use super::form::{BITS, Form, INTEGERS};
use super::logic::Connective;
use super::width::Width;
use super::{Computation, Unit};
use crate::error::{Error, Result};
use crate::lanes::ops::{Register, map2, per_lane};
use crate::lanes::{Compute, Slot, Value};
use crate::ptx::Type::{self, *};

const COMPARABLE: &[&[Type]] = &[BITS, INTEGERS, &[F32, F64, F16, Bf16, F16x2, Bf16x2]];

/// The outcomes of a comparison for which it holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Relation(u8);

const LESS: u8 = 1;
const EQUAL: u8 = 2;
const GREATER: u8 = 4;
const UNORDERED: u8 = 8;

impl Relation {
    pub const ORDERED: &[(&str, Self)] = &[
        ("eq", Self(EQUAL)),
        ("ne", Self(LESS | GREATER)),
        ("lt", Self(LESS)),
        ("le", Self(LESS | EQUAL)),
        ("gt", Self(GREATER)),
        ("ge", Self(GREATER | EQUAL)),
    ];
    const UNSIGNED: &[(&str, Self)] = &[
        ("lo", Self(LESS)),
        ("ls", Self(LESS | EQUAL)),
        ("hi", Self(GREATER)),
        ("hs", Self(GREATER | EQUAL)),
    ];
    const FLOAT: &[(&str, Self)] = &[
        ("equ", Self(UNORDERED | EQUAL)),
        ("neu", Self(UNORDERED | LESS | GREATER)),
        ("ltu", Self(UNORDERED | LESS)),
        ("leu", Self(UNORDERED | LESS | EQUAL)),
        ("gtu", Self(UNORDERED | GREATER)),
        ("geu", Self(UNORDERED | GREATER | EQUAL)),
        ("num", Self(LESS | EQUAL | GREATER)),
        ("nan", Self(UNORDERED)),
    ];

    fn take(form: &mut Form, ty: Type) -> Result<Self> {
        let more = match ty {
            _ if ty.is_float() => Self::FLOAT,
            _ if ty.is_signed() => &[],
            _ => Self::UNSIGNED,
        };
        form.modifiers.choice(more).map_or_else(|| form.one_of(Self::ORDERED), Ok)
    }

    #[inline(always)]
    fn has(self, outcome: u8) -> bool {
        self.0 & outcome != 0
    }

    #[inline(always)]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let otherwise = self.has(UNORDERED);
        let differs = |outcome, found: bool| found & (self.has(outcome) != otherwise);
        otherwise ^ (differs(LESS, a < b) | differs(EQUAL, a == b) | differs(GREATER, a > b))
    }

    /// Every relation between integers is one `==` or one `<`, perhaps swapped or inverted.
    fn of_integers<T: Value + Ord>(self, to: Slot, [a, b]: [Slot; 2]) -> Compute {
        let inverted = self.0.count_ones() == 2;
        let single = if inverted { self.0 ^ (LESS | EQUAL | GREATER) } else { self.0 };
        // As a word, it keeps the compiler from packing the lanes into bytes and back.
        let flip = u32::from(inverted);
        if single == EQUAL {
            return map2(to, [a, b], move |a: T, b: T| u32::from(a == b) ^ flip);
        }
        let from = if single == LESS { [a, b] } else { [b, a] };
        map2(to, from, move |a: T, b: T| u32::from(a < b) ^ flip)
    }

    /// [`Self::holds`] as a predicate's word, by way of words only.
    fn of_floats<T: PartialOrd>(self) -> impl Fn(T, T) -> u32 + Copy {
        let otherwise = u32::from(self.has(UNORDERED));
        let [less, equal, greater] =
            [LESS, EQUAL, GREATER].map(|outcome| u32::from(self.has(outcome)) ^ otherwise);
        #[inline(always)]
        move |a, b| {
            let when = |found: bool, flip: u32| u32::from(found).wrapping_neg() & flip;
            otherwise ^ (when(a < b, less) | when(a == b, equal) | when(a > b, greater))
        }
    }
}

/// A comparison, with the predicate that may join it.
#[derive(Clone, Copy)]
struct Test {
    ty: Type,
    relation: Relation,
    flush: bool,
    /// With whether the predicate is negated.
    join: Option<(Connective, bool)>,
    /// Where nothing joins, the third repeats the first.
    from: [Register; 3],
}

impl Test {
    fn decode(form: &mut Form, ty: Type) -> Result<Self> {
        let relation = Relation::take(form, ty)?;
        let flush = flushes(form, ty);
        let [a, b] = form.sources([ty; 2])?;
        let mut test = Self { ty, relation, flush, join: None, from: [a, b, a] };
        if let Some(connective) = form.modifiers.choice(&Connective::NAMES) {
            let (condition, negated) = form.operands.condition(3)?;
            (test.from[2], test.join) = (condition, Some((connective, negated)));
        }
        Ok(test)
    }

    fn is_packed(self) -> bool {
        matches!(self.ty, F16x2 | Bf16x2)
    }

    fn unit(self) -> Unit {
        match self.ty {
            F64 => Unit::Double,
            F16 | F16x2 | Bf16 | Bf16x2 => Unit::Half,
            _ => Unit::Integer,
        }
    }

    fn holds(self, a: u64, b: u64) -> bool {
        match Format::of(self.ty) {
            Some(format) => {
                let value = |bits| format.read(bits as u32, self.flush);
                self.relation.holds(value(a), value(b))
            }
            None if self.ty == F64 => self.relation.holds(f64::from_bits(a), f64::from_bits(b)),
            None => self.relation.holds(Width::of(self.ty).read(a), Width::of(self.ty).read(b)),
        }
    }

    /// The result, and then that of the upper halves or else of the opposite comparison.
    fn results(self, [a, b, c]: [u64; 3]) -> [bool; 2] {
        let first = self.holds(a, b);
        let second = if self.is_packed() { self.holds(a >> 16, b >> 16) } else { !first };
        [first, second].map(|holds| match self.join {
            Some((connective, negated)) => connective.apply(holds, (c != 0) != negated),
            None => holds,
        })
    }

    fn into_predicate(self, to: Register) -> Compute {
        let (relation, from) = (self.relation, [self.from[0].slot, self.from[1].slot]);
        match (self.ty, self.join) {
            (S16, None) => relation.of_integers::<i16>(to.slot, from),
            (S32, None) => relation.of_integers::<i32>(to.slot, from),
            (S64, None) => relation.of_integers::<i64>(to.slot, from),
            (U16 | B16, None) => relation.of_integers::<u16>(to.slot, from),
            (U32 | B32, None) => relation.of_integers::<u32>(to.slot, from),
            (U64 | B64, None) => relation.of_integers::<u64>(to.slot, from),
            (F32, None) if self.flush => {
                let holds = relation.of_floats();
                map2(to.slot, from, move |a, b| holds(flush_f32(a), flush_f32(b)))
            }
            (F32, None) => map2(to.slot, from, relation.of_floats::<f32>()),
            (F16, None) if !self.flush => {
                map2(to.slot, from, move |a, b| relation.holds(f16_to_f32(a), f16_to_f32(b)))
            }
            (F64, None) => map2(to.slot, from, move |a: f64, b| relation.holds(a, b)),
            _ => per_lane([to], self.from, move |bits| [self.results(bits)[0].into()]),
        }
    }
}

pub fn setp(form: &mut Form) -> Result<Computation> {
    let ty = form.ty(COMPARABLE)?;
    let test = Test::decode(form, ty)?;
    Ok(test.unit().runs(match form.operands.destination_pair(0, Pred)? {
        (p, None) => test.into_predicate(p),
        (p, Some(q)) => per_lane([p, q], test.from, move |bits| test.results(bits).map(u64::from)),
    }))
}

pub fn set(form: &mut Form) -> Result<Computation> {
    let result = form.ty(&[&[U16, S16, U32, S32, F32, F16, Bf16, F16x2, Bf16x2]])?;
    let ty = form.ty(COMPARABLE)?;
    let test = Test::decode(form, ty)?;
    if matches!(result, F16x2 | Bf16x2) && result != ty {
        return Err(Error::new(format!("`set` cannot give `{result}` from `{ty}`")));
    }
    let truth = u64::from(Format::of(result).map_or(u32::MAX, |format| format.nearest(1.0)));
    let to = form.destination(result)?;
    Ok(test.unit().runs(per_lane([to], test.from, move |bits| {
        let [low, high] = test.results(bits).map(|holds| if holds { truth } else { 0 });
        [if test.is_packed() { low & 0xffff | high << 16 } else { low }]
    })))
}

pub fn testp(form: &mut Form) -> Result<Computation> {
    use FpCategory::*;
    let classes: &[FpCategory] = form.one_of(&[
        ("finite", &[Zero, Subnormal, Normal][..]),
        ("infinite", &[Infinite]),
        ("number", &[Zero, Subnormal, Normal, Infinite]),
        ("notanumber", &[Nan]),
        ("normal", &[Zero, Normal]),
        ("subnormal", &[Subnormal]),
    ])?;
    let ty = form.ty(&[&[F32, F64]])?;
    let test = move |[a]: [u64; 1]| {
        let class = match ty {
            F32 => f32::from_bits(a as u32).classify(),
            _ => f64::from_bits(a).classify(),
        };
        classes.contains(&class).into()
    };
    Ok(Unit::Integer.runs(form.per_lane(Pred, [ty], test)?))
}
