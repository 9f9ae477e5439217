//! `cvt`, sorted by what it converts between.

mod float;
mod integer;
mod packed;

use super::Computation;
use super::float::Format;
use super::form::{Form, INTEGERS};
use crate::error::{Error, Result};
use crate::ptx::Type::{self, *};

const SCALARS: &[&[Type]] = &[INTEGERS, &[U8, S8, F16, Bf16, F32, F64]];

pub fn cvt(form: &mut Form) -> Result<Computation> {
    if form.flag("pack") {
        return integer::pack(form);
    }
    if form.flag("tf32") {
        return float::to_tf32(form);
    }
    if ["e4m3x4", "e5m2x4", "e2m3x4", "e3m2x4", "e2m1x4"].iter().any(|name| form.flag(name)) {
        return Err(Error::new("`.rs` to four values is not supported")
            .with_help("the PTX manual does not say how the values share their random bits"));
    }
    if let Some(to) = packed::take_type(form) {
        return packed::decode(form, to);
    }
    let (to, from) = (form.ty(SCALARS)?, form.ty(SCALARS)?);
    match (to.is_float(), from.is_float()) {
        (false, false) => integer::from_integer(form, to, from),
        (false, true) => integer::from_float(form, to, from),
        (true, false) => float::from_integer(form, to, from),
        (true, true) => float::from_float(form, to, from),
    }
}

/// Takes `.ftz`, which applies to `.f32` operands and results only. sm_1x flushes them unasked,
/// but as in PTX 1.4, which its compilers wrote, not on the way to or from 64 bits.
fn flushes(form: &mut Form, to: Type, from: Type) -> bool {
    let implied = form.is_first_generation() && to.bits().max(from.bits()) < 64;
    (to == F32 || from == F32) && (form.flag("ftz") || implied)
}

/// Reads a float of type `ty`.
fn reader(ty: Type, flush: bool) -> impl Fn(u64) -> f64 + Copy {
    let (format, flush) = (Format::of(ty), flush && ty == F32);
    move |bits| format.map_or(f64::from_bits(bits), |format| format.read(bits as u32, flush))
}
