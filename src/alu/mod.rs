//! Instructions that only compute: a file per family, each from syntax to a loop over lanes.
//!
//! What compilers commonly emit gets a branch-free closure of its own, which `ops::map1` and its
//! siblings turn into a vector loop. Every other form shares a slower, general one. Where the
//! manual leaves a result open, it is the one that an H100 gives.

mod bits;
mod carry;
mod compare;
mod convert;
mod divide;
mod dot;
pub mod float;
mod form;
mod integer;
mod literal;
mod logic;
pub mod matrix;
mod modifiers;
mod multiply;
mod operands;
mod pack;
mod permute;
mod select;
mod shift;
mod video;
mod width;

pub use literal::literal_bits;
pub use modifiers::{ModifierList, Modifiers};
pub use operands::{Operands, Unit};

use crate::error::Result;
use crate::lanes::Compute;
use form::Form;

/// A decoded instruction, and the kind of hardware that runs it.
pub struct Computation {
    pub op: Compute,
    pub unit: Unit,
}

impl Unit {
    fn runs(self, op: Compute) -> Computation {
        Computation { op, unit: self }
    }
}

/// Decodes one instruction, or one group that differs only in its opcode.
type Decoder = fn(&mut Form) -> Result<Computation>;

/// The decoder for a mnemonic.
#[derive(Clone, Copy)]
pub struct Family(Decoder);

impl Family {
    /// `None` if no family here has the opcode.
    pub fn of(opcode: &str, modifiers: &Modifiers) -> Option<Self> {
        float::decoder(opcode, modifiers).or_else(|| decoder(opcode, modifiers)).map(Self)
    }

    #[inline]
    pub fn decode(
        self,
        opcode: &str,
        modifiers: &mut Modifiers,
        operands: &mut dyn Operands,
    ) -> Result<Computation> {
        self.0(&mut Form { opcode, modifiers, operands })
    }
}

fn decoder(opcode: &str, modifiers: &Modifiers) -> Option<Decoder> {
    Some(match opcode {
        "add" | "sub" | "mad" if modifiers.has("cc") => carry::decode,
        "addc" | "subc" | "madc" => carry::decode,
        "add" => integer::add,
        "sub" => integer::sub,
        "min" | "max" => integer::extreme,
        "abs" => integer::abs,
        "neg" => integer::neg,
        "sad" => integer::sad,
        "mul" => multiply::mul,
        "mad" => multiply::mad,
        "mul24" | "mad24" => multiply::mul24,
        "div" | "rem" => divide::decode,
        "dp4a" => dot::dp4a,
        "dp2a" => dot::dp2a,
        "and" | "or" | "xor" => logic::binary,
        "not" => logic::not,
        "cnot" => logic::cnot,
        "lop3" => logic::lop3,
        "shl" => shift::shl,
        "shr" => shift::shr,
        "shf" => shift::shf,
        "popc" => bits::popc,
        "clz" => bits::clz,
        "brev" => bits::brev,
        "bfind" => bits::bfind,
        "fns" => bits::fns,
        "bfe" => bits::bfe,
        "bfi" => bits::bfi,
        "szext" => bits::szext,
        "bmsk" => bits::bmsk,
        "prmt" => permute::prmt,
        "mov" => pack::mov,
        "setp" => compare::setp,
        "set" => compare::set,
        "testp" => compare::testp,
        "selp" => select::selp,
        "slct" => select::slct,
        "cvt" => convert::cvt,
        _ => return video::decoder(opcode),
    })
}
