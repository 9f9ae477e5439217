//! Finds the registers that are updated and never given a first value, as `float sum; sum += x;` is.
//!
//! Compilers leave many registers unwritten on purpose, so only these start out as undefined. It
//! is the run that says whether the value ever matters.

use rustc_hash::FxHashMap;

use super::{Action, Dependence, Function, Kernel, Pc, Rows};
use crate::lanes::Slot;

/// Each pass but the last rules out a register, and only a chain of copies takes more than two.
const MOST_PASSES: usize = 8;
/// Those that leave no bit of an unset operand behind, as packing and masking may.
const ARITHMETIC: [&str; 8] = ["add", "sub", "mul", "mad", "fma", "div", "min", "max"];

#[derive(Clone, Copy, Debug)]
pub struct Unset {
    pub rows: Rows,
    /// The first instruction that computes with it.
    pub update: Pc,
}

/// What one pass over a function learns of a register that it may read before writing.
#[derive(Clone, Copy)]
struct Suspect {
    rows: Rows,
    is_written: bool,
    /// Whether a write gives it a value that comes from no suspect.
    is_set: bool,
    update: Option<Pc>,
}

impl Kernel {
    pub(super) fn find_unset_registers(&mut self) {
        for index in 0..self.functions.len() {
            self.functions[index].unset = self.unset_in(&self.functions[index]);
        }
    }

    fn unset_in(&self, function: &Function) -> Vec<Unset> {
        // PTX that names no source may be written by hand, and count on zeros.
        let mut rows =
            if function.locations.is_empty() { vec![] } else { function.cleared.clone() };
        for _ in 0..MOST_PASSES {
            let mut suspects = self.follow(function, &rows);
            suspects.retain(|suspect| suspect.is_written && !suspect.is_set);
            if suspects.len() == rows.len() {
                let unset = |Suspect { rows, update, .. }| Some(Unset { rows, update: update? });
                return suspects.into_iter().filter_map(unset).collect();
            }
            rows = suspects.iter().map(|suspect| suspect.rows).collect();
        }
        Vec::new()
    }

    /// Goes through the instructions in the order of the text, whatever the branches do.
    fn follow(&self, function: &Function, registers: &[Rows]) -> Vec<Suspect> {
        let suspect = |&rows| Suspect { rows, is_written: false, is_set: false, update: None };
        let mut suspects: Vec<Suspect> = registers.iter().map(suspect).collect();
        let own = |(index, rows): (usize, &Rows)| rows.slots().map(move |slot| (slot, index));
        let owners: FxHashMap<Slot, usize> = registers.iter().enumerate().flat_map(own).collect();
        // For a row, the suspect that its value comes from.
        let mut origins = owners.clone();
        for pc in (function.start.0..function.end.0).map(Pc) {
            if origins.is_empty() {
                break;
            }
            let info = self.info(pc);
            let origin = self.carried(pc, &origins);
            if let Some(index) = origin.filter(|_| !matches!(info.dependence, Dependence::Copy)) {
                suspects[index].update.get_or_insert(pc);
            }
            for slot in &info.writes {
                if let Some(&index) = owners.get(slot) {
                    suspects[index].is_written = true;
                    suspects[index].is_set |= origin.is_none();
                }
                match origin {
                    Some(index) => origins.insert(*slot, index),
                    None => origins.remove(slot),
                };
            }
        }
        suspects
    }

    /// The suspect whose value goes into all of this instruction's result.
    fn carried(&self, pc: Pc, origins: &FxHashMap<Slot, usize>) -> Option<usize> {
        let info = self.info(pc);
        let origin = *info.reads.iter().find_map(|slot| origins.get(slot))?;
        let is_carried = match (&self.code[pc.index()].action, info.dependence) {
            (Action::Compute(_), Dependence::Copy) => {
                info.reads.iter().all(|slot| origins.contains_key(slot))
            }
            (Action::Compute(_), _) => {
                self.mnemonic(pc).split('.').next().is_some_and(|name| ARITHMETIC.contains(&name))
            }
            _ => false,
        };
        is_carried.then_some(origin)
    }
}
