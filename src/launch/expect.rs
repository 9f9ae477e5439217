//! The `[expect]` table: what buffers must hold when the last launch has completed.

use std::path::PathBuf;

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::npy::Array;
use super::number::bits_of;
use super::origin::Entry;
use super::{Buffer, ElementType, Number, Plan, Setup};
use crate::check::finding::{Detail, Element, Finding, Kind, Mismatch, Scalar};
use crate::error::Result;
use crate::machine::Memory;

/// Exactly one of `fill`, `values` and `file` gives the elements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table such as { values = [1, 2], rtol = 1e-6 }")]
pub struct ExpectPlan {
    pub fill: Option<Number>,
    pub values: Option<Vec<Number>>,
    /// A `.npy` file, relative to the launch file.
    pub file: Option<PathBuf>,
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// An [`ExpectPlan`] that has been checked.
#[derive(Debug)]
pub struct Expectation {
    buffer: Buffer,
    /// In the buffer's type. A fill is one element.
    bytes: Vec<u8>,
    rtol: f64,
    atol: f64,
}

pub(super) fn read_all(plan: &Plan, setup: &Setup) -> Result<Vec<Expectation>> {
    let read = |(name, expected): (&String, _)| {
        let at = plan.origin.entry("expect").child(name);
        let buffer = setup.buffer(name).map_err(|error| at.place(error))?;
        Expectation::new(plan, expected, buffer, &at)
    };
    plan.expect.iter().map(read).collect()
}

impl Setup {
    /// A finding for each buffer that does not hold what is expected of it.
    pub fn wrong_results(&self, memory: &Memory) -> Vec<Finding> {
        let Some(last) = self.launches.last() else { return Vec::new() };
        let check = |expectation: &Expectation| {
            let (element, mismatch) = expectation.compare(memory)?;
            let (count, index) = (mismatch.wrong, self.launches.len() - 1);
            let detail = Detail::Mismatch(mismatch);
            let finding = Finding::error(Kind::WrongResult, last, index, Vec::new(), detail);
            let space = memory[expectation.buffer.allocation].space();
            Some(Finding { space: Some(space), element: Some(element), count, ..finding })
        };
        self.expectations.iter().filter_map(check).collect()
    }
}

impl Expectation {
    fn new(plan: &Plan, expected: &ExpectPlan, buffer: &Buffer, at: &Entry) -> Result<Self> {
        let ty = buffer.ty;
        let (key, bytes) = match (expected.fill, &expected.values, &expected.file) {
            (Some(fill), None, None) => ("fill", encode(ty, [fill].into_iter())),
            (None, Some(values), None) => ("values", encode(ty, values.iter().copied())),
            (None, None, Some(file)) => {
                ("file", plan.read_array(file).and_then(|array| convert(array, ty)))
            }
            _ => return Err(at.error("give exactly one of `values`, `file` and `fill`")),
        };
        let bytes = bytes.map_err(|error| at.child(key).place(error))?;
        let (given, len) =
            ((bytes.len() / ty.bytes()) as u64, buffer.shape.iter().product::<u64>());
        if expected.fill.is_none() && given != len {
            let message = format!("`{}` has {len} elements, and this has {given}", buffer.name);
            return Err(at.child(key).error(message));
        }
        let tolerance = |key: &str, value: Option<f64>| match value.unwrap_or(0.0) {
            value if (0.0..f64::INFINITY).contains(&value) => Ok(value),
            _ => Err(at.child(key).error(format!("`{key}` must be finite and not negative"))),
        };
        let (rtol, atol) = (tolerance("rtol", expected.rtol)?, tolerance("atol", expected.atol)?);
        Ok(Self { buffer: buffer.clone(), bytes, rtol, atol })
    }

    /// The first element that is wrong, if any is.
    fn compare(&self, memory: &Memory) -> Option<(Element, Mismatch)> {
        let (ty, found) = (self.buffer.ty, self.buffer.read(memory));
        let expected = self.bytes.chunks_exact(ty.bytes()).cycle().map(bits_of);
        let mut wrong = (found.elements().zip(expected).enumerate())
            .filter(|&(_, (found, expected))| !self.is_close(found, expected));
        let (index, (bits, expected)) = wrong.next()?;
        let element = Element {
            variable: self.buffer.name.clone(),
            offset: (index * ty.bytes()) as i64,
            element_size: ty.bytes() as u32,
            variable_size: found.bytes.len() as u32,
        };
        let scalar = |bits| Scalar { ty: ty.ptx_type(), bits };
        let mismatch = Mismatch {
            found: scalar(bits),
            expected: scalar(expected),
            wrong: 1 + wrong.count() as u64,
            rtol: self.rtol,
            atol: self.atol,
        };
        Some((element, mismatch))
    }

    /// NumPy's `isclose`, with a NaN equal to any other.
    fn is_close(&self, found: u64, expected: u64) -> bool {
        let allowed = |expected: f64| self.atol + self.rtol * expected.abs();
        match (decode(self.buffer.ty, found), decode(self.buffer.ty, expected)) {
            (Number::Integer(found), Number::Integer(expected)) => {
                (found - expected).abs() as f64 <= allowed(expected as f64)
            }
            (found, expected) => {
                let (found, expected) = (found.to_f64(), expected.to_f64());
                found == expected
                    || found.is_nan() && expected.is_nan()
                    || expected.is_finite() && (found - expected).abs() <= allowed(expected)
            }
        }
    }
}

/// A reference is often worked out in a wider type than the kernel's.
fn convert(array: Array, ty: ElementType) -> Result<Vec<u8>> {
    if array.ty == ty || (array.ty, ty) == (ElementType::U16, ElementType::Bf16) {
        return Ok(array.bytes);
    }
    encode(ty, array.elements().map(|bits| decode(array.ty, bits)))
}

fn encode(ty: ElementType, numbers: impl Iterator<Item = Number>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    for number in numbers {
        bytes.extend_from_slice(&ty.encode(number)?.to_le_bytes()[..ty.bytes()]);
    }
    Ok(bytes)
}

fn decode(ty: ElementType, bits: u64) -> Number {
    use ElementType::*;
    let unused = 64 - 8 * ty.bytes();
    match ty {
        I8 | I16 | I32 | I64 => Number::Integer(((bits << unused) as i64 >> unused).into()),
        U8 | U16 | U32 | U64 => Number::Integer(bits.into()),
        F16 => Number::Float(f16::from_bits(bits as u16).to_f64()),
        Bf16 => Number::Float(bf16::from_bits(bits as u16).to_f64()),
        F32 => Number::Float(f32::from_bits(bits as u32).into()),
        F64 => Number::Float(f64::from_bits(bits)),
    }
}
