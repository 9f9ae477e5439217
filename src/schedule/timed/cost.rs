//! What the machine instructions that one PTX instruction becomes cost.

use super::operands::Divisor;
use super::parameters::{Routine, UnitParameters};
use crate::alu::Unit;

/// An execution unit of one warp scheduler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pipe {
    Integer,
    Multiply,
    Double,
    Special,
    Tensor,
    Memory,
}

impl Pipe {
    pub const COUNT: usize = 6;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cost {
    pub pipe: Pipe,
    /// The cycles for which each use takes the pipe: a power of two up to 32, or 0 where the pipe
    /// keeps up with the scheduler.
    pub interval: u8,
    /// How many machine instructions there are, and how many of them use the pipe.
    pub slots: u8,
    pub piped: u8,
    /// From the first one's issue to the result.
    pub latency: u16,
    /// From the first one's issue to the last one's.
    pub span: u16,
}

impl Cost {
    pub const FOLDED: Self = Self { slots: 0, piped: 0, ..Self::plain(0) };

    pub const fn new(pipe: Pipe, interval: u8, latency: u16) -> Self {
        Self { pipe, interval, slots: 1, piped: 1, latency, span: 0 }
    }

    /// An instruction that needs no pipe.
    pub const fn plain(latency: u16) -> Self {
        Self::new(Pipe::Integer, 0, latency)
    }

    pub const fn expanded(self, piped: u8, slots: u8) -> Self {
        Self { piped, slots, ..self }
    }

    /// An expansion that ends with a simple instruction, which waits for the others.
    pub const fn chained(self, piped: u8, slots: u8) -> Self {
        const SIMPLE_LATENCY: u16 = 4;
        Self { span: self.latency - SIMPLE_LATENCY, ..self.expanded(piped, slots) }
    }

    /// `count` of these, of which `depth` depend on each other.
    fn repeated(self, count: u8, depth: u16) -> Self {
        let (piped, slots) = (self.piped.saturating_mul(count), self.slots.saturating_mul(count));
        let span = self.latency * (depth - 1);
        Self { latency: self.latency * depth, span, ..self.expanded(piped, slots) }
    }

    /// With `count` simple instructions around it, of which `depth` lie on the way to the result.
    fn wrapped(self, count: u8, depth: u16, simple: Self) -> Self {
        let latency = self.latency + depth * simple.latency;
        Self { latency, ..self }.chained(self.piped, self.slots + count)
    }
}

/// An opcode and its modifiers.
#[derive(Clone, Copy)]
pub struct Mnemonic<'a>(pub &'a str);

impl<'a> Mnemonic<'a> {
    pub fn opcode(self) -> &'a str {
        self.0.split('.').next().unwrap_or_default()
    }

    pub fn has(self, modifier: &str) -> bool {
        self.has_any(&[modifier])
    }

    pub fn has_any(self, modifiers: &[&str]) -> bool {
        self.0.split('.').skip(1).any(|word| modifiers.contains(&word))
    }

    pub fn is_wide_integer(self) -> bool {
        self.has_any(&["b64", "s64", "u64"])
    }

    pub fn is_signed(self) -> bool {
        self.has_any(&["s16", "s32", "s64"])
    }

    /// `m * n * k` of a shape such as `m16n8k16`.
    fn matrix_volume(self) -> Option<u32> {
        self.0.split('.').find_map(|word| {
            let sizes = word.strip_prefix('m')?.split(['n', 'k']);
            sizes.map(|size| size.parse::<u32>().ok()).try_fold(1u32, |all, n| all.checked_mul(n?))
        })
    }
}

/// The cost of an instruction that only computes, unless it is a division or the like.
pub fn of_computation(unit: Unit, name: Mnemonic, units: &UnitParameters) -> Cost {
    let is_wide = name.is_wide_integer();
    match unit {
        Unit::Move => Cost::FOLDED,
        Unit::Integer => of_integer(name, units),
        Unit::IntegerMultiply if is_wide && name.has("hi") => {
            units.wide_multiply.repeated(4, 5).wrapped(8, 5, units.logic)
        }
        Unit::IntegerMultiply if is_wide => units.multiply.repeated(5, 4),
        Unit::IntegerMultiply if name.has("hi") => units.wide_multiply.wrapped(0, 1, units.logic),
        Unit::IntegerMultiply if name.has("wide") => units.wide_multiply,
        Unit::IntegerMultiply => units.multiply,
        Unit::BitCount if is_wide => units.bit_count.repeated(2, 1).wrapped(1, 3, units.logic),
        Unit::BitCount if name.opcode() == "clz" => units.bit_count.wrapped(1, 1, units.logic),
        Unit::BitCount => units.bit_count,
        Unit::Half if matches!(name.opcode(), "min" | "max") => units.logic,
        Unit::Half if name.has_any(&["f16x2", "bf16x2"]) => units.half_pair,
        Unit::Half => units.half,
        Unit::Single if matches!(name.opcode(), "min" | "max") => units.logic,
        Unit::Single => units.single,
        Unit::Double if matches!(name.opcode(), "min" | "max") => {
            units.double.wrapped(8, 4, units.logic)
        }
        Unit::Double => units.double,
        Unit::Special => of_approximation(name, units),
        Unit::Convert => of_conversion(name, units),
        Unit::Tensor => of_matrix_product(name, units),
        _ => units.logic,
    }
}

pub fn of_integer_division(name: Mnemonic, divisor: Divisor, units: &UnitParameters) -> Cost {
    let unsigned = match (divisor, name.is_wide_integer()) {
        (Divisor::Literal, true) => units.wide_multiply.repeated(5, 7).wrapped(10, 7, units.logic),
        (Divisor::Literal, false) => return units.wide_multiply.wrapped(4, 4, units.logic),
        (_, true) => units.wide_divide,
        (Divisor::Prepared, false) => units.prepared_divide,
        (Divisor::Fresh, false) => units.divide,
    };
    if name.is_signed() { unsigned.wrapped(7, 2, units.logic) } else { unsigned }
}

/// For a correctly rounded division, reciprocal or root.
pub fn routine<'a>(unit: Unit, name: Mnemonic, units: &'a UnitParameters) -> &'a Routine {
    let routines =
        if unit == Unit::DoubleDivide { &units.double_routines } else { &units.single_routines };
    match name.opcode() {
        "div" => &routines.divide,
        "rcp" => &routines.reciprocal,
        _ => &routines.root,
    }
}

fn of_integer(name: Mnemonic, units: &UnitParameters) -> Cost {
    let is_wide = name.is_wide_integer();
    match name.opcode() {
        "add" | "sub" | "neg" if is_wide => units.add.repeated(2, 1),
        "add" | "sub" | "neg" => units.add,
        "setp" if is_wide => units.logic.repeated(2, 2),
        "min" | "max" | "abs" if is_wide => units.logic.repeated(4, 3),
        "bfe" | "bfi" => units.logic.repeated(2, 2),
        _ if is_wide || name.has("f64") => units.logic.repeated(2, 1),
        // A shift to the left is a multiplication where that pipe is the freer.
        "shl" => units.add,
        _ => units.logic,
    }
}

/// Without `.ftz`, subnormal operands are scaled into range and the result back.
fn of_approximation(name: Mnemonic, units: &UnitParameters) -> Cost {
    let (bare, simple) = (units.special, units.single);
    match name.opcode() {
        "sin" | "cos" => Cost { span: simple.latency, ..bare.wrapped(1, 1, simple) },
        "div" if name.has("ftz") && name.has("approx") => bare.wrapped(1, 1, simple),
        "div" => bare.wrapped(4, 5, simple),
        "tanh" => bare,
        _ if name.has("ftz") || !name.has("f32") => bare,
        "rcp" => bare.wrapped(6, 6, simple),
        _ => bare.wrapped(3, 5, simple),
    }
}

fn of_conversion(name: Mnemonic, units: &UnitParameters) -> Cost {
    let is_half = name.has_any(&["f16", "bf16", "f16x2", "bf16x2"]);
    let is_rounding = name.has_any(&["rni", "rzi", "rmi", "rpi"]);
    if name.has("f64") || name.is_wide_integer() {
        units.double_convert
    } else if is_half && name.has("f32") {
        units.half
    } else if !is_rounding && name.has_any(&["s32", "u32", "sat", "ftz"]) {
        units.logic
    } else {
        units.convert
    }
}

fn of_matrix_product(name: Mnemonic, units: &UnitParameters) -> Cost {
    const UNIT_VOLUME: u32 = 16 * 8 * 16;
    let volume = name.matrix_volume().unwrap_or(UNIT_VOLUME);
    let as_halves = if name.has("f64") {
        volume.saturating_mul(20)
    } else if name.has("tf32") {
        volume.saturating_mul(2)
    } else if name.has_any(&["f16", "bf16"]) {
        volume
    } else {
        volume / 2
    };
    if name.opcode() == "wgmma" {
        // Four warps share it, and a narrow one is bound by reading its left factor.
        const LEAST_UNITS: u32 = 5;
        let count = (as_halves / 4 / UNIT_VOLUME).clamp(LEAST_UNITS, 64) as u8;
        let one = units.warpgroup_tensor;
        let latency = one.latency + u16::from(count) * u16::from(one.interval);
        return Cost { latency, ..one.expanded(count, count) };
    }
    let one = units.tensor;
    match (as_halves / UNIT_VOLUME).min(64) as u8 {
        0 => Cost {
            latency: one.latency * 3 / 4,
            ..one.expanded(one.piped.div_ceil(2), one.slots.div_ceil(2))
        },
        count => {
            let latency = one.latency + u16::from(count - 1) * u16::from(one.interval * one.piped);
            Cost { latency, ..one.repeated(count, 1) }
        }
    }
}
