//! The bits that a literal stands for where a type is expected.

use super::float::Format;
use crate::error::{Error, Result};
use crate::ptx::Type;
use crate::ptx::ast::Number;

/// Converts `number` to `ty`, with zeros above the type's width.
pub fn literal_bits(number: Number, ty: Type) -> Result<u64> {
    use Type::*;
    let real = match (number, ty) {
        (Number::Integer(value), Pred) => return Ok(u64::from(value != 0)),
        (Number::Integer(value), F32) => return Ok((value as i64 as f32).to_bits().into()),
        (Number::Integer(value), F64) => value as i64 as f64,
        (Number::Integer(value), _) => return Ok(value & u64::MAX >> (64 - ty.bits().min(64))),
        // ptxas keeps a `0f` literal's bits even where 64 are expected.
        (Number::Single(bits), F32 | B32 | Tf32 | F64 | B64) => return Ok(bits.into()),
        (Number::Single(bits), _) => f32::from_bits(bits).into(),
        (Number::Double(bits), _) => f64::from_bits(bits),
    };
    match ty {
        F64 | B64 => Ok(real.to_bits()),
        F32 | B32 | Tf32 => Ok((real as f32).to_bits().into()),
        F16 | B16 => Ok(Format::F16.nearest(real).into()),
        Bf16 => Ok(Format::BF16.nearest(real).into()),
        _ => Err(Error::new(format!("a floating-point literal cannot be used as `{ty}`"))),
    }
}
