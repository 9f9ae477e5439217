//! What `ptxas` knows of an instruction's operands.

use std::ops::Range;

use super::cost::Mnemonic;
use super::lower::is_pure;
use crate::alu::Unit;
use crate::lanes::Slot;
use crate::program::{Action, Kernel, Pc};

/// How far back a division looks for another by the same divisor.
const SHARING_WINDOW: usize = 128;

/// How much of an integer division is worked out beforehand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Divisor {
    Fresh,
    /// Its reciprocal is at hand, from before the loop or from an earlier division.
    Prepared,
    Literal,
}

/// For each instruction, whether its address, or else one of its operands, is the same for the
/// whole launch.
pub fn find_fixed(kernel: &Kernel, blocks: &[Range<usize>]) -> Vec<bool> {
    let info = |at: usize| kernel.info(Pc(at as u32));
    let mut writers = vec![0u32; kernel.rows as usize];
    for slot in (0..kernel.code.len()).flat_map(|at| &info(at).writes) {
        writers[slot.index()] += 1;
    }
    // The block in which each row was last given such a value.
    let mut fixed_in = vec![None; writers.len()];
    let mut found = vec![false; kernel.code.len()];
    for (number, block) in blocks.iter().enumerate() {
        for at in block.clone() {
            let is_fixed = |slot: &Slot| {
                slot.is_constant()
                    || fixed_in[slot.index()]
                        .is_some_and(|n| n == number || writers[slot.index()] == 1)
            };
            let action = &kernel.code[at].action;
            found[at] = match action {
                Action::Atomic(atomic) => is_fixed(&atomic.address.base.slot),
                _ => info(at).reads.iter().any(is_fixed),
            };
            let gives_fixed = is_pure(action) && info(at).reads.iter().all(is_fixed);
            for slot in &info(at).writes {
                fixed_in[slot.index()] = gives_fixed.then_some(number);
            }
        }
    }
    found
}

/// Of the integer division at `pc`.
pub fn divisor(kernel: &Kernel, pc: Pc) -> Divisor {
    let row = |pc| divisor_row(kernel, pc);
    let Some(slot) = row(pc) else { return Divisor::Literal };
    let keeps = |at: u32| !kernel.info(Pc(at)).writes.contains(&slot);
    let function = kernel.function_of(pc);

    let earlier = (function.start.0..pc.0).rev().take(SHARING_WINDOW);
    let is_shared = earlier.take_while(|&at| keeps(at)).map(Pc).any(|other| {
        kernel.info(other).unit == Unit::IntegerDivide
            && row(other) == Some(slot)
            && kernel.dominates(other, pc)
    });
    let innermost_loop =
        (pc.0..function.end.0).find_map(|at| match kernel.code[at as usize].action {
            Action::Branch { target, .. } if target <= pc => Some(target.0..at),
            _ => None,
        });
    // Only what runs in every round is moved out of a loop.
    let is_hoisted = innermost_loop
        .is_some_and(|mut body| kernel.dominates(pc, Pc(body.end)) && body.all(keeps));
    // A signed one's magnitude is taken afresh in each round, unless it is a parameter.
    let is_parameter = || {
        let mut infos = (function.start.0..pc.0).rev().map(|at| kernel.info(Pc(at)));
        infos.find(|info| info.writes.contains(&slot)).is_some_and(|info| info.reads.is_empty())
    };
    let is_hoisted = is_hoisted && (!Mnemonic(kernel.mnemonic(pc)).is_signed() || is_parameter());
    if is_shared || is_hoisted { Divisor::Prepared } else { Divisor::Fresh }
}

/// `None` for a literal.
fn divisor_row(kernel: &Kernel, pc: Pc) -> Option<Slot> {
    let info = kernel.info(pc);
    let text = kernel.module_of(pc).text(info.span).rsplit(',').next()?.trim_start();
    info.reads
        .last()
        .copied()
        .filter(|_| !text.starts_with(|c: char| c.is_ascii_digit() || c == '-'))
}
