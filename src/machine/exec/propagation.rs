//! How undefinedness passes from register to register, and where it matters.
//!
//! This runs before an instruction, and only in a warp that has an undefined value.

use super::Executor;
use super::exchange::{Part, shuffle_sources};
use crate::lanes::ops::Register;
use crate::lanes::{LaneMask, Row, Slot};
use crate::machine::event::Fault;
use crate::machine::undefined::{Cause, Mark, Trail, Undefined, Use};
use crate::program::asynchronous::Asynchronous;
use crate::program::{
    Action, Callee, CollectiveOperation, Dependence, FieldStep, Info, Instruction, Rows,
    ShuffleMode, Tally,
};

impl Executor<'_> {
    #[inline(never)]
    pub(super) fn propagate(&mut self, instruction: &Instruction, active: LaneMask) {
        let (lanes, info) =
            (self.warp.running.lanes, self.launch.kernel.info(self.warp.running.pc));
        let guard = instruction.guard.map(|guard| guard.predicate);
        match &instruction.action {
            Action::Compute(_) => {
                let unsure = guard.and_then(|guard| self.warp.marks.get(guard, lanes));
                self.propagate_computation(info, active);
                if let Some(unsure) = unsure {
                    info.writes.iter().for_each(|&to| {
                        self.warp.marks.set(to, unsure.lanes, Some(unsure.clone()))
                    });
                }
                return;
            }
            _ => self.require_defined(guard.into_iter(), lanes, Use::Branch),
        }
        let rows = |register: Register| Rows::of(register).slots();
        match &instruction.action {
            Action::Pieces(pieces) => {
                for piece in pieces {
                    // A word of which any part is defined counts as defined.
                    let mark = self
                        .warp
                        .marks
                        .all_of(piece.from.slots(), active)
                        .filter(|_| !piece.merges);
                    piece.to.slots().for_each(|to| self.warp.marks.set(to, active, mark.clone()));
                }
                return;
            }
            Action::Load(transfer) | Action::Store(transfer) => {
                self.require_defined(rows(transfer.address.base), active, Use::Address);
            }
            Action::Atomic(atomic) => {
                return self.require_defined(rows(atomic.address.base), active, Use::Address);
            }
            Action::Texture(texture) => {
                self.require_defined(texture.address_slots(), active, Use::Address)
            }
            Action::BranchTable(table) => {
                self.require_defined([table.index].into_iter(), active, Use::Branch)
            }
            Action::Barrier(_) => {
                self.require_defined(info.reads.iter().copied(), active, Use::Branch)
            }
            Action::Asynchronous(inner) if !matches!(**inner, Asynchronous::Store { .. }) => {
                self.require_defined(info.reads.iter().copied(), active, Use::Address)
            }
            Action::Builtin(_) => {
                self.require_defined(info.reads.iter().copied(), active, Use::Address)
            }
            Action::Call(call) => {
                if let Callee::Indirect(pointer) = call.callee {
                    self.require_defined(rows(pointer), active, Use::Branch);
                }
                return;
            }
            Action::Collective(_) => return,
            // These may yet wait for other lanes, so they mark their results when they run.
            Action::Aligned(inner) => {
                if let Action::LoadMatrix(transfer) | Action::StoreMatrix(transfer) = &**inner {
                    self.require_defined(rows(transfer.address.base), active, Use::Address);
                }
                return;
            }
            _ => {}
        }
        info.writes.iter().for_each(|&to| self.warp.marks.set(to, active, None));
    }

    fn propagate_computation(&mut self, info: &Info, active: LaneMask) {
        let (marks, reads) = (&self.warp.marks, info.reads.iter().copied());
        let computed = |mark: Mark| Mark {
            trail: Trail { is_padding: false, is_masked: false, ..mark.trail },
            ..mark
        };
        let mark = match info.dependence {
            _ if !reads.clone().any(|slot| marks.lanes(slot).overlaps(active)) => None,
            Dependence::Copy if info.reads.len() == info.writes.len() => {
                let copied: Vec<_> = reads.map(|from| marks.get(from, active)).collect();
                return info
                    .writes
                    .iter()
                    .zip(copied)
                    .for_each(|(&to, mark)| self.warp.marks.set(to, active, mark));
            }
            Dependence::Copy => marks.all_of(reads, active),
            Dependence::Everything => marks.any_of(reads, active).map(computed),
            Dependence::Choice { predicate, options: [first, second] } => {
                let takes_first = self.row(predicate).nonzero();
                let chosen = Mark::or(
                    marks.get(first, active & takes_first),
                    marks.get(second, active - takes_first),
                );
                Mark::or(chosen, marks.get(predicate, active).map(computed))
            }
            Dependence::Insertion { inserted } => marks.get(inserted, active).map(computed),
            Dependence::Bitwise { operands: [one, other], decisive, step } => {
                let decides = |slot: Slot| {
                    self.row(slot).lanes_where(|word| Some(word) == decisive) - marks.lanes(slot)
                };
                // With a field filled in, the word is partly written, and that counts as defined.
                let is_filled = |word: Slot, field: Slot| match marks.get(word, active) {
                    Some(mark) if mark.trail.is_masked && step == Some(FieldStep::Fill) => {
                        mark.lanes - marks.lanes(field)
                    }
                    _ => LaneMask::NONE,
                };
                let settled =
                    decides(one) | decides(other) | is_filled(one, other) | is_filled(other, one);
                let mut mark = marks.any_of(reads, active - settled).map(computed);
                mark.iter_mut()
                    .for_each(|mark| mark.trail.is_masked = step == Some(FieldStep::Clear));
                mark
            }
        };
        info.writes.iter().for_each(|&to| self.warp.marks.set(to, active, mark.clone()));
    }

    /// Once reported, a value counts as defined, so that one cause gives one trail of reports.
    fn require_defined(
        &mut self,
        slots: impl Iterator<Item = Slot> + Clone,
        lanes: LaneMask,
        used: Use,
    ) {
        if let Some(mark) = self.warp.marks.any_of(slots.clone(), lanes) {
            self.report_undefined(&mark, used);
            slots
                .filter(|slot| !slot.is_constant())
                .for_each(|slot| self.warp.marks.set(slot, mark.lanes, None));
        }
    }

    pub(super) fn report_undefined(&self, mark: &Mark, used: Use) {
        self.fault(mark.lanes, &Fault::Undefined { source: mark.trail.source.clone(), used });
    }

    pub(super) fn new_trail(&self, cause: Cause, lanes: LaneMask, from: Row) -> Trail {
        let source = Undefined {
            cause,
            block: self.block.resident.id,
            warp: self.warp.index,
            lanes,
            from,
            pc: self.warp.running.pc,
            stack: self.warp.running.stack.clone(),
            step: self.log.steps,
        };
        Trail { source: source.into(), is_padding: false, is_masked: false }
    }

    pub(super) fn propagate_exchange(
        &mut self,
        parts: &[Part],
        inputs: &[Row; 3],
        present: LaneMask,
    ) {
        let operation = parts[0].collective.operation;
        let input = |position: usize| {
            parts.iter().fold(None, |found, part| {
                let slot = part.collective.inputs.get(position);
                Mark::or(found, slot.and_then(|&slot| self.warp.marks.get(slot, part.lanes)))
            })
        };
        let mark = match operation {
            CollectiveOperation::Shuffle(mode) => {
                Mark::or(self.shuffled(mode, input(0), inputs, present), input(1))
            }
            // Each bit of these depends on one lane only, and the bits of idle lanes are often masked.
            CollectiveOperation::Vote(Tally::Ballot) | CollectiveOperation::MatchAny => input(0),
            _ => input(0).map(|mark| Mark { lanes: present, ..mark }),
        };
        for &Part { collective, lanes } in parts {
            let own = mark.as_ref().and_then(|mark| mark.within(lanes));
            collective.to.iter().for_each(|&to| self.warp.marks.set(to, lanes, own.clone()));
            collective.to_predicate.iter().for_each(|&to| self.warp.marks.set(to, lanes, None));
        }
    }

    fn shuffled(
        &self,
        mode: ShuffleMode,
        value: Option<Mark>,
        inputs: &[Row; 3],
        present: LaneMask,
    ) -> Option<Mark> {
        let (sources, _) = shuffle_sources(mode, &inputs[1], &inputs[2]);
        let reading = |lanes: LaneMask| present.filter(|lane| lanes.has(sources[lane] as usize));
        let moved =
            value.and_then(|mark| Mark { lanes: reading(mark.lanes), ..mark }.within(present));
        let lanes = reading(!present);
        let missed = (!lanes.is_empty())
            .then(|| Mark { lanes, trail: self.new_trail(Cause::InactiveLane, lanes, sources) });
        Mark::or(moved, missed)
    }
}
