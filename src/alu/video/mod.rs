//! The video instructions, which compute on bytes and half-words of their operands.

mod scalar;
mod simd;

use super::Decoder;
use super::compare::Relation;
use super::form::{Form, WORDS};
use crate::error::{Error, Result};

pub fn decoder(opcode: &str) -> Option<Decoder> {
    match opcode.strip_suffix(['2', '4']) {
        Some("vadd" | "vsub" | "vavrg" | "vabsdiff" | "vmin" | "vmax" | "vset") => {
            Some(simd::decode)
        }
        Some(_) => None,
        None => match opcode {
            "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vset" | "vshl" | "vshr" => {
                Some(scalar::decode)
            }
            "vmad" => Some(scalar::vmad),
            _ => None,
        },
    }
}

#[derive(Clone, Copy)]
enum Operation {
    Add,
    Subtract,
    Average,
    Distance,
    Min,
    Max,
    Compare(Relation),
    Shift { left: bool, clamp: bool },
}

/// What scalar and SIMD forms have in common.
#[derive(Clone, Copy)]
struct Video {
    operation: Operation,
    /// Whether the result and each of the two operands is signed.
    signed: [bool; 3],
    saturate: bool,
}

impl Video {
    fn decode(form: &mut Form) -> Result<Self> {
        let operation = match form.opcode.trim_end_matches(['2', '4']) {
            "vadd" => Operation::Add,
            "vsub" => Operation::Subtract,
            "vavrg" => Operation::Average,
            "vabsdiff" => Operation::Distance,
            "vmin" => Operation::Min,
            "vmax" => Operation::Max,
            "vset" => Operation::Compare(form.one_of(Relation::ORDERED)?),
            shift => Operation::Shift { left: shift == "vshl", clamp: form.clamps()? },
        };
        let compares = matches!(operation, Operation::Compare(_));
        let signed = [!compares && is_signed(form)?, is_signed(form)?, is_signed(form)?];
        Ok(Self { operation, signed, saturate: !compares && form.flag("sat") })
    }
}

impl Operation {
    fn apply(self, a: i128, b: i128) -> i128 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Average => (a + b + i128::from(a + b >= 0)) >> 1,
            Self::Distance => (a - b).abs(),
            Self::Min => a.min(b),
            Self::Max => a.max(b),
            Self::Compare(relation) => relation.holds(a, b).into(),
            Self::Shift { left, clamp } => {
                let count = if clamp { (b as u32).min(32) } else { b as u32 % 32 };
                // The intermediate result has 34 bits.
                if left { a << count << (128 - 34) >> (128 - 34) } else { a >> count }
            }
        }
    }
}

fn is_signed(form: &mut Form) -> Result<bool> {
    Ok(form.ty(&[WORDS])?.is_signed())
}

fn bad_selector(form: &Form, selector: &str) -> Error {
    Error::new(format!("`.{selector}` is not a selector that `{}` takes here", form.opcode))
}
