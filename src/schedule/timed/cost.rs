//! What the machine instructions that one PTX instruction becomes cost.

use super::parameters::UnitParameters;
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
}

impl Cost {
    pub const FOLDED: Self = Self { slots: 0, piped: 0, ..Self::plain(0) };

    pub const fn new(pipe: Pipe, interval: u8, latency: u16) -> Self {
        Self { pipe, interval, slots: 1, piped: 1, latency }
    }

    /// An instruction that needs no pipe.
    pub const fn plain(latency: u16) -> Self {
        Self::new(Pipe::Integer, 0, latency)
    }

    pub const fn expanded(self, piped: u8, slots: u8) -> Self {
        Self { piped, slots, ..self }
    }

    /// `count` of these, of which `depth` depend on each other.
    fn repeated(self, count: u8, depth: u16) -> Self {
        let (piped, slots) = (self.piped.saturating_mul(count), self.slots.saturating_mul(count));
        Self { latency: self.latency * depth, ..self.expanded(piped, slots) }
    }

    /// With `count` simple instructions around it, of which `depth` lie on the way to the result.
    fn wrapped(self, count: u8, depth: u16, simple: Self) -> Self {
        Self { slots: self.slots + count, latency: self.latency + depth * simple.latency, ..self }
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

    /// `m * n * k` of a shape such as `m16n8k16`.
    fn matrix_volume(self) -> Option<u32> {
        self.0.split('.').find_map(|word| {
            let sizes = word.strip_prefix('m')?.split(['n', 'k']);
            sizes.map(|size| size.parse::<u32>().ok()).try_fold(1u32, |all, n| all.checked_mul(n?))
        })
    }
}

/// How much the compiler knows of an instruction's last operand.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Knowledge {
    #[default]
    Varying,
    FixedAtLaunch,
    Literal,
}

/// The cost of an instruction that only computes.
pub fn of_computation(
    unit: Unit,
    name: Mnemonic,
    operand: Knowledge,
    units: &UnitParameters,
) -> Cost {
    let is_wide = name.is_wide_integer();
    match unit {
        Unit::Move => Cost::FOLDED,
        Unit::Integer => of_integer(name, units),
        Unit::IntegerMultiply if is_wide && name.has("hi") => units.wide_multiply.repeated(4, 4),
        Unit::IntegerMultiply if is_wide => units.multiply.repeated(5, 4),
        Unit::IntegerMultiply if name.has("hi") => units.wide_multiply.wrapped(0, 1, units.logic),
        Unit::IntegerMultiply if name.has("wide") => units.wide_multiply,
        Unit::IntegerMultiply => units.multiply,
        Unit::IntegerDivide if operand == Knowledge::Literal => {
            units.wide_multiply.wrapped(3, 3, units.logic)
        }
        Unit::IntegerDivide if is_wide => units.wide_divide,
        Unit::IntegerDivide if operand == Knowledge::FixedAtLaunch => units.known_divide,
        Unit::IntegerDivide => units.divide,
        Unit::BitCount if is_wide => units.bit_count.repeated(2, 1).wrapped(1, 3, units.logic),
        Unit::BitCount if name.opcode() == "clz" => units.bit_count.wrapped(1, 1, units.logic),
        Unit::BitCount => units.bit_count,
        Unit::Half => units.half,
        Unit::Single if matches!(name.opcode(), "min" | "max") => units.logic,
        Unit::Single => units.single,
        Unit::SingleDivide => units.single_divide,
        Unit::Double if matches!(name.opcode(), "min" | "max") => {
            units.double.wrapped(8, 4, units.logic)
        }
        Unit::Double => units.double,
        Unit::DoubleDivide => units.double_divide,
        Unit::Special => of_approximation(name, units),
        Unit::Convert => of_conversion(name, units),
        Unit::Tensor => of_matrix_product(name, units),
        _ => units.logic,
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
        "sin" | "cos" => bare.wrapped(1, 1, simple),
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
    // Four warps share a `wgmma`, which runs about twice as fast since it needs no registers.
    let share = if name.opcode() == "wgmma" { 8 } else { 1 };
    let volume = name.matrix_volume().unwrap_or(UNIT_VOLUME) / share;
    let as_halves = if name.has("f64") {
        volume.saturating_mul(16)
    } else if name.has("tf32") {
        volume.saturating_mul(2)
    } else if name.has_any(&["f16", "bf16"]) {
        volume
    } else {
        volume / 2
    };
    let count = (as_halves / UNIT_VOLUME).clamp(1, 64) as u8;
    let one = units.tensor;
    let latency = one.latency + u16::from(count - 1) * u16::from(one.interval * one.piped);
    Cost { latency, ..one.repeated(count, 1) }
}
