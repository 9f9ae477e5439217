//! Compares what two runs leave: buffers, `__device__` variables, printf's text, and how they end.

use std::hash::BuildHasher;

use half::{bf16, f16};
use rustc_hash::FxBuildHasher;

use super::{Side, Sides};
use crate::check::finding::Scalar;
use crate::launch::Setup;
use crate::machine::{AllocationId, Memory, Printed, Status};
use crate::program::{Kernel, names};
use crate::ptx::Type;
use crate::runner::Outcome;
use crate::trace::explore::Printing;

const MOST_EXAMPLES: usize = 8;

pub struct Outputs {
    pub buffers: Vec<BufferDifference>,
    pub printing: Printing,
    /// For another order, the first place that has different lines. For other text, the first line
    /// of each build that the other lacks.
    pub first_lines: Sides<Option<Printed>>,
    /// `None` for a run that could not go on.
    pub status: Sides<Option<Status>>,
}

pub struct BufferDifference {
    pub name: String,
    pub ty: Type,
    pub allocations: Sides<AllocationId>,
    pub length: usize,
    /// How many elements differ.
    pub count: usize,
    /// The first few, by index, as bits. Never empty.
    pub examples: Vec<(usize, Sides<u64>)>,
    /// The greatest distance in units in the last place, where all that differ are finite floats.
    pub ulps: Option<u64>,
    /// Whether all differ only in their last digits, or in those of the buffer's median size, as
    /// happens where a sum cancels.
    pub is_slight: bool,
}

struct Output {
    name: String,
    ty: Type,
    allocations: Sides<AllocationId>,
}

impl Outputs {
    pub(crate) fn between(setups: Sides<&Setup>, outcomes: Sides<&Outcome>) -> Self {
        let memories = outcomes.map(|outcome| &outcome.memory);
        let outputs = buffers(setups).chain(written_variables(setups, memories));
        let (printing, first_lines) = compare_lines(outcomes.map(|outcome| &outcome.printed[..]));
        Self {
            buffers: outputs.filter_map(|output| output.compare(setups, memories)).collect(),
            printing,
            first_lines,
            status: outcomes.map(|outcome| outcome.status.clone().ok()),
        }
    }

    /// The order of printf lines alone is no difference, since a GPU does not keep to one either.
    pub fn differ(&self) -> bool {
        !self.buffers.is_empty() || self.printing == Printing::OtherText || self.status.differ()
    }
}

/// Stands for a 64-bit value in comparisons. The builds have other variables and functions and so
/// place them differently, and an address counts as the place that it names.
pub fn identity(kernel: &Kernel, memory: &Memory, bits: u64) -> u64 {
    let data = memory.find(bits).map(|id| &memory[id]);
    let data = data.map(|at| (at.description.name.as_str(), bits.wrapping_sub(at.base)));
    let code = kernel.function_name_at(bits).map(|name| (name, 0));
    code.or(data).map_or(bits, |place| FxBuildHasher.hash_one(place))
}

fn buffers(setups: Sides<&Setup>) -> impl Iterator<Item = Output> {
    setups.optimised.buffers.iter().filter_map(move |buffer| {
        let debug = setups.debug.buffer(&buffer.name).ok()?.allocation;
        let allocations = Sides { optimised: buffer.allocation, debug };
        Some(Output { name: buffer.name.clone(), ty: buffer.ty.ptx_type(), allocations })
    })
}

/// Those of both builds' variables that the plan does not name, and that a run changed.
fn written_variables(setups: Sides<&Setup>, memories: Sides<&Memory>) -> Vec<Output> {
    let globals = setups.map(|setup| setup.launches.first().map_or(&[][..], |l| &l.image.globals));
    let output = |&optimised: &AllocationId| {
        let variable = &memories.optimised[optimised];
        let is_twin = |id: &&AllocationId| {
            let other = &memories.debug[**id];
            (&other.description.name, other.size) == (&variable.description.name, variable.size)
        };
        let allocations = Sides { optimised, debug: *globals.debug.iter().find(is_twin)? };
        let is_written = Sides::from_fn(|side| {
            let id = allocations[side];
            setups[side].device.memory[id].to_vec() != memories[side][id].to_vec()
        });
        let is_named = setups.optimised.buffers.iter().any(|b| b.allocation == optimised);
        let untyped = if variable.size.is_multiple_of(4) { Type::B32 } else { Type::B8 };
        let ty = variable.description.element.filter(|ty| matches!(ty.bytes(), 1..=8));
        let name = names::plain_name(&variable.description.name);
        ((is_written.optimised || is_written.debug) && !is_named).then(|| Output {
            name,
            ty: ty.unwrap_or(untyped),
            allocations,
        })
    };
    globals.optimised.iter().filter_map(output).collect()
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

impl Output {
    fn compare(self, setups: Sides<&Setup>, memories: Sides<&Memory>) -> Option<BufferDifference> {
        let Self { name, ty, allocations } = self;
        let bytes = Sides::from_fn(|side| memories[side][allocations[side]].to_vec());
        if !bytes.differ() {
            return None;
        }
        let (size, shared) = (ty.bytes() as usize, bytes.optimised.len().min(bytes.debug.len()));
        let element =
            |index: usize| bytes.as_ref().map(|b| little_endian(&b[index * size..][..size]));
        let is_in_one_address = |index: usize| {
            let start = index * size / 8 * 8;
            let word = |side: Side| {
                let bits = little_endian(&bytes[side][start..][..8]);
                let launch = setups[side].launches.first();
                launch.map_or(bits, |launch| identity(&launch.kernel, memories[side], bits))
            };
            start + 8 <= shared && !Sides::from_fn(word).differ()
        };
        let length = shared / size;
        let differing = || {
            let all = (0..length).map(|index| (index, element(index)));
            all.filter(|(index, bits)| bits.differ() && !is_in_one_address(*index))
        };
        let examples: Vec<_> = differing().take(MOST_EXAMPLES).collect();
        examples.first()?;
        let ulps = differing().try_fold(0, |most, (_, bits)| Some(ulps(ty, bits)?.max(most)));
        let is_slight = ulps.is_some() && {
            let scale = median_size((0..length).filter_map(|at| finite(ty, element(at).debug)));
            differing().all(|(_, bits)| is_slight(ty, bits, scale))
        };
        let count = differing().count();
        Some(BufferDifference { name, ty, allocations, length, count, examples, ulps, is_slight })
    }
}

fn finite(ty: Type, bits: u64) -> Option<f64> {
    Scalar { ty, bits }.as_float().filter(|value| value.is_finite())
}

fn ulps(ty: Type, bits: Sides<u64>) -> Option<u64> {
    let rank = |bits: u64| {
        let sign = 1 << (ty.bits() - 1);
        let size = (bits & !sign) as i64;
        finite(ty, bits).map(|_| if bits & sign == 0 { size } else { -size })
    };
    Some(rank(bits.optimised)?.abs_diff(rank(bits.debug)?))
}

fn median_size(values: impl Iterator<Item = f64>) -> f64 {
    let mut sizes: Vec<f64> = values.map(f64::abs).collect();
    let middle = sizes.len() / 2;
    if sizes.is_empty() { 0.0 } else { *sizes.select_nth_unstable_by(middle, f64::total_cmp).1 }
}

/// Whether they agree in three quarters of the type's digits.
fn is_slight(ty: Type, bits: Sides<u64>, scale: f64) -> bool {
    let digits = match ty {
        Type::F16 => f16::MANTISSA_DIGITS,
        Type::Bf16 => bf16::MANTISSA_DIGITS,
        Type::F32 => f32::MANTISSA_DIGITS,
        _ => f64::MANTISSA_DIGITS,
    };
    finite(ty, bits.optimised).zip(finite(ty, bits.debug)).is_some_and(|(one, other)| {
        (one - other).abs() <= other.abs().max(scale) / (1u64 << (digits * 3 / 4)) as f64
    })
}

fn compare_lines(lines: Sides<&[Printed]>) -> (Printing, Sides<Option<Printed>>) {
    let unshared = Sides::from_fn(|side| {
        let mut others = rustc_hash::FxHashMap::<&str, i64>::default();
        lines[side.other()].iter().for_each(|line| *others.entry(&line.text).or_default() += 1);
        let unshared = lines[side].iter().find(|line| {
            let left = others.entry(&line.text).or_default();
            *left -= 1;
            *left < 0
        });
        unshared.cloned()
    });
    if unshared != Sides::default() {
        return (Printing::OtherText, unshared);
    }
    match lines.optimised.iter().zip(lines.debug).position(|(one, other)| one.text != other.text) {
        Some(at) => (Printing::OtherOrder, lines.map(|lines| Some(lines[at].clone()))),
        None => (Printing::Same, unshared),
    }
}
