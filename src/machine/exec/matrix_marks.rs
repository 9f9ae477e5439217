//! How undefinedness passes through matrix instructions.
//!
//! It is followed cell by cell, so a tile's unwritten padding spoils only the sums that it is part
//! of. A word that holds several cells counts as undefined only if they all are.

use super::Executor;
use super::address::Target;
use super::matrix::{ROW_WORDS, ROWS};
use crate::alu::matrix::mma::Mma;
use crate::alu::matrix::transposed;
use crate::alu::matrix::wgmma::{Chunk, Issued, Wgmma};
use crate::lanes::{LaneMask, Row, Slot};
use crate::machine::undefined::{Mark, Trail};
use crate::program::MatrixTransfer;

/// For each word of a row, the lanes whose rows have it undefined.
pub(super) type RowMarks = [Option<Mark>; ROW_WORDS];

fn mark_of(lanes: LaneMask, trail: &Trail) -> Option<Mark> {
    (!lanes.is_empty()).then(|| Mark { lanes, trail: Trail { is_padding: false, ..trail.clone() } })
}

fn transposed_mark(mark: Mark) -> Option<Mark> {
    let words = Row::from_fn(|lane| if mark.lanes.has(lane) { u32::MAX } else { 0 });
    mark_of(transposed(&words).lanes_where(|word| word == u32::MAX), &mark.trail)
}

impl Executor<'_> {
    /// Before `movmatrix`.
    pub(super) fn mark_transposed(&mut self, to: Slot, from: Slot, active: LaneMask) {
        let mark = self.warp.marks.get(from, active).and_then(transposed_mark);
        self.warp.marks.set(to, active, mark);
    }

    #[cold]
    pub(super) fn add_row_marks(&mut self, target: &Target, marks: &mut RowMarks) {
        for (within, mark) in (0..).step_by(4).zip(marks) {
            *mark = Mark::or(mark.take(), self.mark_in_memory(target, within, 4, false));
        }
    }

    #[cold]
    pub(super) fn mark_loaded_rows(
        &mut self,
        load: &MatrixTransfer,
        is_transposed: bool,
        marks: &RowMarks,
        active: LaneMask,
    ) {
        for (first, register) in (0..).step_by(ROWS).zip(&load.data.registers) {
            let of_word = |(word, mark): (usize, &Option<Mark>)| {
                let Mark { lanes, trail } = mark.as_ref()?;
                let gets = |lane| lane % ROW_WORDS == word && lanes.has(first + lane / ROW_WORDS);
                mark_of(active.filter(gets), trail)
            };
            let mark = marks.iter().enumerate().map(of_word).fold(None, Mark::or);
            let mark = if is_transposed { mark.and_then(transposed_mark) } else { mark };
            self.warp.marks.set(register.slot, active, mark);
        }
    }

    /// After a store, which has made all its bytes defined.
    #[cold]
    pub(super) fn mark_stored_rows(
        &mut self,
        store: &MatrixTransfer,
        is_transposed: bool,
        target: &Target,
    ) {
        for (matrix, register) in store.data.registers.iter().enumerate() {
            let mark = self.warp.marks.get(register.slot, LaneMask::ALL);
            let mark = if is_transposed { mark.and_then(transposed_mark) } else { mark };
            let Some(Mark { lanes, trail }) = mark else { continue };
            for word in 0..ROW_WORDS {
                let gives =
                    |lane| lane / ROWS == matrix && lanes.has(lane % ROWS * ROW_WORDS + word);
                if let Some(mark) = mark_of(target.lanes.filter(gives), &trail) {
                    self.leave_undefined(target, 4 * word as u32, 4, &mark);
                }
            }
        }
    }

    /// Before `mma` or `wmma.mma`.
    #[cold]
    pub(super) fn mark_product(&mut self, mma: &Mma, active: LaneMask) {
        let info = self.launch.kernel.info(self.warp.running.pc);
        let Some(Mark { trail, .. }) = self.warp.marks.any_of(info.reads.iter().copied(), active)
        else {
            return info.writes.iter().for_each(|&to| self.warp.marks.set(to, active, None));
        };
        let metadata = mma.metadata().map(|slot| self.row(slot));
        for (to, lanes) in mma.undefined_sums(metadata, &|slot| self.warp.marks.lanes(slot)) {
            self.warp.marks.set(to, active, mark_of(lanes & active, &trail));
        }
    }

    /// When a `wgmma` completes. `undefined` is as in its `Product`.
    pub(super) fn mark_wgmma(
        &mut self,
        wgmma: &Wgmma,
        issued: &Issued,
        undefined: Option<(Vec<Chunk>, Mark)>,
    ) {
        let (chunks, in_memory) = undefined.unzip();
        let slots = wgmma.a_slots().iter().chain(wgmma.accumulator_slots()).copied();
        let in_registers = self.warp.marks.any_of(slots, LaneMask::ALL);
        let Some(Mark { trail, .. }) = in_memory.or(in_registers) else { return };
        let count = issued.a_addresses.len() + issued.b_addresses.len();
        let chunks = chunks.unwrap_or_else(|| vec![Chunk::default(); count]);
        let (a, b) = chunks.split_at(issued.a_addresses.len());
        for (to, lanes) in wgmma.undefined_sums(issued, a, b, &|slot| self.warp.marks.lanes(slot)) {
            self.warp.marks.set(to, LaneMask::ALL, mark_of(lanes, &trail));
        }
    }
}
