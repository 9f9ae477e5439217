//! `prmt`, which picks four of the eight bytes in two registers.

use super::form::Form;
use super::{Computation, Unit};
use crate::error::Result;
use crate::lanes::ops::map3;
use crate::ptx::Type::B32;

/// Each mode's selectors, for the four values of the control operand's lowest two bits.
const MODES: [(&str, [u16; 4]); 6] = [
    ("f4e", [0x3210, 0x4321, 0x5432, 0x6543]),
    ("b4e", [0x5670, 0x6701, 0x7012, 0x0123]),
    ("rc8", [0x0000, 0x1111, 0x2222, 0x3333]),
    ("ecl", [0x3210, 0x3211, 0x3222, 0x3333]),
    ("ecr", [0x0000, 0x1110, 0x2210, 0x3210]),
    ("rc16", [0x1010, 0x3232, 0x1010, 0x3232]),
];

pub fn prmt(form: &mut Form) -> Result<Computation> {
    form.ty(&[&[B32]])?;
    let (to, from) = form.slots(B32, [B32; 3])?;
    Ok(Unit::Integer.runs(match form.modifiers.choice(&MODES) {
        None => map3(to, from, permute),
        Some(selectors) => {
            map3(to, from, move |a, b, c: u32| permute(a, b, selectors[c as usize % 4].into()))
        }
    }))
}

#[inline(always)]
fn permute(a: u32, b: u32, selectors: u32) -> u32 {
    let byte = |index: u32| {
        let selector = selectors >> (4 * index);
        let word = if selector & 4 == 0 { a } else { b };
        let at_top = (word << (24 - 8 * (selector & 3))) as i32;
        let byte = if selector & 8 == 0 { at_top >> 24 } else { at_top >> 31 };
        (byte as u32 & 0xff) << (8 * index)
    };
    byte(0) | byte(1) | byte(2) | byte(3)
}
