//! Doubles: which NaN a result is, and the rounding modes that the host lacks.

use std::cmp::Ordering;

use rustc_apfloat::ieee::Double;
use rustc_apfloat::{Float, Round};

use super::Rounding;
use super::format::power_of_two;

const QUIET: u64 = 1 << 51;
/// What an invalid operation gives.
const INVALID: u64 = 0xfff8 << 48;

/// The bits of `result`. A NaN is the first NaN among `operands`, made quiet.
#[inline(always)]
pub fn result_bits<const N: usize>(result: f64, operands: [f64; N]) -> u64 {
    let mut nan = INVALID;
    for index in (0..N).rev() {
        nan = if operands[index].is_nan() { operands[index].to_bits() } else { nan };
    }
    if result.is_nan() { nan | QUIET } else { result.to_bits() }
}

fn soft(value: f64) -> Double {
    Double::from_bits(value.to_bits().into())
}

fn hard(value: Double) -> f64 {
    f64::from_bits(value.to_bits() as u64)
}

fn mode(rounding: Rounding) -> Round {
    match rounding {
        Rounding::Nearest => Round::NearestTiesToEven,
        Rounding::Zero => Round::TowardZero,
        Rounding::Down => Round::TowardNegative,
        Rounding::Up => Round::TowardPositive,
    }
}

pub(super) fn add(a: f64, b: f64, rounding: Rounding) -> f64 {
    hard(soft(a).add_r(soft(b), mode(rounding)).value)
}

pub(super) fn mul(a: f64, b: f64, rounding: Rounding) -> f64 {
    hard(soft(a).mul_r(soft(b), mode(rounding)).value)
}

pub(crate) fn fma(a: f64, b: f64, c: f64, rounding: Rounding) -> f64 {
    hard(soft(a).mul_add_r(soft(b), soft(c), mode(rounding)).value)
}

pub(super) fn div(a: f64, b: f64, rounding: Rounding) -> f64 {
    hard(soft(a).div_r(soft(b), mode(rounding)).value)
}

pub(super) fn sqrt(a: f64, rounding: Rounding) -> f64 {
    let root = a.sqrt();
    // Scaling keeps the residue of a tiny root from underflowing.
    let scale = if a < 1.0 { power_of_two(256) } else { 1.0 };
    let excess = (root * scale).mul_add(root * scale, -a * scale * scale);
    match (rounding, excess.partial_cmp(&0.0)) {
        (Rounding::Up, Some(Ordering::Less)) => root.next_up(),
        (Rounding::Down | Rounding::Zero, Some(Ordering::Greater)) => root.next_down(),
        _ => root,
    }
}

pub(crate) fn from_integer(value: i128, rounding: Rounding) -> f64 {
    hard(Double::from_i128_r(value, mode(rounding)).value)
}
