//! Conversions to and from pairs: halves, FP8, and the narrower microscaling formats.

use crate::alu::float::{Clamp, Format, Rounding, f32_to_bf16, f32_to_f16};
use crate::alu::form::Form;
use crate::alu::{Computation, Unit};
use crate::error::{Error, Result};
use crate::lanes::Compute;
use crate::lanes::ops::{Register, map2, per_lane};
use crate::ptx::Type::{self, *};

#[derive(Clone, Copy, PartialEq)]
enum Element {
    Float(Format),
    /// `ue8m0`: an exponent alone.
    Scale,
    /// `s2f6`: a signed byte that counts 64ths.
    Fixed,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Pair {
    element: Element,
    /// The distance between the two elements, in bits.
    stride: u32,
}

const fn floats(format: Format, stride: u32) -> Pair {
    Pair { element: Element::Float(format), stride }
}

const PAIRS: [(&str, Pair); 9] = [
    ("f16x2", floats(Format::F16, 16)),
    ("bf16x2", floats(Format::BF16, 16)),
    ("e4m3x2", floats(Format::E4M3, 8)),
    ("e5m2x2", floats(Format::E5M2, 8)),
    ("e2m3x2", floats(Format::E2M3, 8)),
    ("e3m2x2", floats(Format::E3M2, 8)),
    ("e2m1x2", floats(Format::E2M1, 4)),
    ("ue8m0x2", Pair { element: Element::Scale, stride: 8 }),
    ("s2f6x2", Pair { element: Element::Fixed, stride: 8 }),
];
const SCALE_NAN: u32 = 0xff;

pub fn take_type(form: &mut Form) -> Option<Pair> {
    form.modifiers.choice(&PAIRS)
}

impl Pair {
    fn register_type(self) -> Type {
        match self.stride {
            4 => B8,
            8 => B16,
            _ => B32,
        }
    }

    /// The lower element and the upper one.
    fn values(self, bits: u64) -> [f64; 2] {
        [bits, bits >> self.stride].map(|code| match self.element {
            Element::Float(format) => format.value(code as u32),
            Element::Scale => scale_value(code as u8),
            Element::Fixed => f64::from(code as i8) / 64.0,
        })
    }
}

fn scale_value(code: u8) -> f64 {
    if u32::from(code) == SCALE_NAN { f64::NAN } else { libm::scalbn(1.0, i32::from(code) - 127) }
}

/// How values become a pair.
#[derive(Clone, Copy)]
struct Packer {
    pair: Pair,
    rounding: Rounding,
    clamp: Clamp,
    finite: bool,
}

impl Packer {
    fn code(self, value: f64) -> u32 {
        let value = self.clamp.apply(value);
        match self.pair.element {
            Element::Float(format) => self.limit(format, format.round(value, self.rounding, false)),
            Element::Fixed if value.is_nan() => i8::MAX as u32,
            Element::Fixed => u32::from((value * 64.0).round_ties_even() as i8 as u8),
            Element::Scale if value.is_nan() => SCALE_NAN,
            Element::Scale => {
                let size = value.abs() as f32;
                let below = size.to_bits() >> 23;
                let up = self.rounding == Rounding::Up && value.abs() > scale_value(below as u8);
                (below + u32::from(up)).min(SCALE_NAN - u32::from(self.finite))
            }
        }
    }

    fn limit(self, format: Format, code: u32) -> u32 {
        if self.finite { format.made_finite(code) } else { code }
    }

    fn join(self, [low, high]: [u32; 2]) -> u64 {
        u64::from(high << self.pair.stride | low)
    }
}

pub fn decode(form: &mut Form, pair: Pair) -> Result<Computation> {
    let from = take_type(form);
    if from.is_none() {
        form.require("f32")?;
    }
    let clamp = if form.flag("relu") { Clamp::Relu } else { Clamp::None };
    let finite = form.flag("satfinite");
    if !finite && pair.stride < 16 && pair.element != Element::Scale {
        form.require("satfinite")?;
    }
    let mut packer = Packer { pair, rounding: Rounding::Nearest, clamp, finite };
    if let (Element::Float(format), 16, None) = (pair.element, pair.stride, from)
        && form.flag("rs")
    {
        return Ok(Unit::Convert.runs(stochastic(form, packer, format)?));
    }
    let [nearest, zero, _, up] = Rounding::NAMES;
    packer.rounding = match pair.element {
        Element::Scale => form.one_of(&[zero, up])?,
        _ if pair.stride == 16 && from.is_none() => form.one_of(&[nearest, zero])?,
        _ => form.one_of(&[nearest])?,
    };
    Ok(Unit::Convert.runs(match from {
        Some(from) if (from.stride == 16) == (pair.stride == 16) => {
            return Err(Error::new("`cvt` does not convert between these two packed types"));
        }
        Some(from) => from_pair(form, packer, from)?,
        None => from_singles(form, packer)?,
    }))
}

/// The operand that holds a scale factor for each element, if there is one.
fn scales(form: &mut Form, index: usize, fixed: bool) -> Result<Option<Register>> {
    let scaled = fixed && form.flag("scaled::n2::ue8m0");
    scaled.then(|| form.operands.source(index, B16)).transpose()
}

fn factors(scales: Option<Register>, bits: u64) -> [f64; 2] {
    scales.map_or([1.0; 2], |_| [bits as u8, (bits >> 8) as u8].map(scale_value))
}

fn from_pair(form: &mut Form, packer: Packer, from: Pair) -> Result<Compute> {
    let [source] = form.sources([from.register_type()])?;
    let narrows = packer.pair.element == Element::Fixed;
    let scales = scales(form, 2, narrows || from.element == Element::Fixed)?;
    let to = form.operands.destination(0, packer.pair.register_type())?;
    Ok(per_lane([to], [source, scales.unwrap_or(source)], move |[a, scale]| {
        let (values, factors) = (from.values(a), factors(scales, scale));
        let scaled =
            |at: usize| values[at] * if narrows { factors[at].recip() } else { factors[at] };
        [packer.join([0, 1].map(|at| packer.code(scaled(at))))]
    }))
}

fn from_singles(form: &mut Form, packer: Packer) -> Result<Compute> {
    let [high, low] = form.sources([F32; 2])?;
    let scales = scales(form, 3, packer.pair.element == Element::Fixed)?;
    let to = form.operands.destination(0, packer.pair.register_type())?;
    let plain = packer.rounding == Rounding::Nearest
        && packer.clamp == Clamp::None
        && !(packer.finite || to.wide);
    let from = [high.slot, low.slot];
    Ok(match packer.pair.element {
        Element::Float(Format::F16) if plain => {
            map2(to.slot, from, |high, low| f32_to_f16(high) << 16 | f32_to_f16(low))
        }
        Element::Float(Format::BF16) if plain => {
            map2(to.slot, from, |high, low| f32_to_bf16(high) << 16 | f32_to_bf16(low))
        }
        _ => per_lane([to], [low, high, scales.unwrap_or(low)], move |bits| {
            let factors = factors(scales, bits[2]);
            let scaled = |at: usize| Format::F32.value(bits[at] as u32) / factors[at];
            [packer.join([0, 1].map(|at| packer.code(scaled(at))))]
        }),
    })
}

/// `.rs`: each half of the last operand holds as many random bits as its value loses.
fn stochastic(form: &mut Form, packer: Packer, format: Format) -> Result<Compute> {
    let range: u64 = if format == Format::F16 { 1 << 13 } else { 1 << 16 };
    form.per_lane(B32, [F32, F32, B32], move |[high, low, random]| {
        packer.join([(low, random), (high, random >> 16)].map(|(bits, random)| {
            let value = packer.clamp.apply(Format::F32.value(bits as u32));
            packer.limit(format, format.stochastic(value, (random % range) as f64 / range as f64))
        }))
    })
}
