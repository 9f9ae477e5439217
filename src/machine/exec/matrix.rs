//! The matrix instructions of a single warp.
//!
//! A row of `ldmatrix` or `stmatrix` is one access by the lane that gives its address. An element
//! of a `wmma` fragment is an access by the lane that holds it.

use super::Executor;
use super::address::Pending;
use super::matrix_marks::RowMarks;
use crate::alu::matrix::mma::Mma;
use crate::alu::matrix::transposed;
use crate::alu::matrix::wmma::Storage;
use crate::lanes::{LaneMask, LaneOp, Row, Slot, WARP_SIZE};
use crate::machine::undefined::Mark;
use crate::program::{AccessKind, Arrangement, MatrixTransfer, Semantics};

pub(super) const ROWS: usize = 8;
pub(super) const ROW_WORDS: usize = 4;
const ROW_BYTES: u32 = 16;

/// The part of a lane's registers that one access of a fragment fills.
struct Field {
    /// The first of two, for a double.
    slot: Slot,
    shift: u32,
    mask: u32,
}

impl Field {
    fn of(transfer: &MatrixTransfer, size: u32, access: usize) -> Self {
        let (byte, width) = (access as u32 * size, transfer.data.ty.bytes());
        Self {
            slot: transfer.data.registers[(byte / width) as usize].slot,
            shift: 8 * (byte % width),
            mask: u32::MAX >> (32 - 8 * size.min(4)),
        }
    }
}

impl Executor<'_> {
    pub(super) fn multiply(&mut self, mma: &Mma, active: LaneMask) {
        if self.warp.marks.any() {
            self.mark_product(mma, active);
        }
        mma.run(&mut self.registers(), active);
    }

    pub(super) fn transpose(&mut self, to: Slot, from: Slot, active: LaneMask) {
        self.mark_transposed(to, from, active);
        self.write(to, active, &transposed(self.row(from)));
    }

    pub(super) fn load_matrix(&mut self, load: &MatrixTransfer, active: LaneMask) {
        match &load.arrangement {
            Arrangement::Rows { transposed } => self.load_rows(load, *transposed, active),
            Arrangement::Fragment { storage, stride } => {
                self.load_fragment(load, storage, *stride, active);
            }
        }
    }

    pub(super) fn store_matrix(&mut self, store: &MatrixTransfer, active: LaneMask) {
        match &store.arrangement {
            Arrangement::Rows { transposed } => self.store_rows(store, *transposed, active),
            Arrangement::Fragment { storage, stride } => {
                self.store_fragment(store, storage, *stride, active);
            }
        }
    }

    fn pending_rows(
        &self,
        transfer: &MatrixTransfer,
        kind: AccessKind,
        active: LaneMask,
    ) -> Pending {
        let lanes = active & LaneMask::below(ROWS * transfer.data.registers.len());
        self.pending(&transfer.address, ROW_BYTES, kind, lanes)
    }

    fn load_rows(&mut self, load: &MatrixTransfer, is_transposed: bool, active: LaneMask) {
        let mut pending = self.pending_rows(load, AccessKind::Read, active);
        let (mut words, mut marks) = ([Row::ZERO; ROW_WORDS], RowMarks::default());
        while let Some(target) = self.next_target(&mut pending) {
            self.read_target(&target, ROW_BYTES, Semantics::WEAK);
            for (word, loaded) in words.iter_mut().zip(&self.grid.loaded) {
                word.assign(target.lanes, loaded);
            }
            if self.may_be_undefined(&target, ROW_BYTES) {
                self.add_row_marks(&target, &mut marks);
            }
        }
        if self.warp.marks.any() || marks.iter().any(Option::is_some) {
            self.mark_loaded_rows(load, is_transposed, &marks, active);
        }
        for (first, register) in (0..).step_by(ROWS).zip(&load.data.registers) {
            let matrix = Row::from_fn(|lane| words[lane % ROW_WORDS][first + lane / ROW_WORDS]);
            let matrix = if is_transposed { transposed(&matrix) } else { matrix };
            self.write(register.slot, active, &matrix);
        }
    }

    fn store_rows(&mut self, store: &MatrixTransfer, is_transposed: bool, active: LaneMask) {
        for (first, register) in (0..).step_by(ROWS).zip(&store.data.registers) {
            let matrix = self.row(register.slot);
            let matrix = if is_transposed { transposed(matrix) } else { *matrix };
            for lane in 0..WARP_SIZE {
                self.grid.stored[lane % ROW_WORDS][first + lane / ROW_WORDS] = matrix[lane];
            }
        }
        let mut pending = self.pending_rows(store, AccessKind::Write, active);
        while let Some(target) = self.next_target(&mut pending) {
            self.write_target(&target, ROW_BYTES, Semantics::WEAK);
            if self.warp.marks.any() {
                self.mark_stored_rows(store, is_transposed, &target);
            }
        }
    }

    /// Each of a fragment's accesses. They are all placed first, since a load may overwrite the
    /// registers that hold its address and stride.
    fn pending_fragment(
        &self,
        transfer: &MatrixTransfer,
        (storage, stride): (&Storage, Option<Slot>),
        kind: AccessKind,
        active: LaneMask,
    ) -> Vec<Pending> {
        let strides = stride.map_or(Row::splat(storage.default_stride), |slot| *self.row(slot));
        let place = |access| {
            let mut pending = self.pending(&transfer.address, storage.size, kind, active);
            for lane in 0..WARP_SIZE {
                let start = u64::from(pending.high[lane]) << 32 | u64::from(pending.low[lane]);
                let address = start.wrapping_add(storage.offset(access, lane, strides[lane]));
                (pending.low[lane], pending.high[lane]) = (address as u32, (address >> 32) as u32);
            }
            pending
        };
        (0..storage.access_count()).map(place).collect()
    }

    fn load_fragment(
        &mut self,
        load: &MatrixTransfer,
        storage: &Storage,
        stride: Option<Slot>,
        active: LaneMask,
    ) {
        let accesses = self.pending_fragment(load, (storage, stride), AccessKind::Read, active);
        for (access, pending) in accesses.into_iter().enumerate() {
            self.load_field(pending, Field::of(load, storage.size, access));
        }
    }

    /// The first field of a register clears the rest of it.
    fn load_field(&mut self, mut pending: Pending, Field { slot, shift, mask }: Field) {
        let (active, size) = (pending.lanes, pending.size);
        let (mut loaded, mut mark) = ([Row::ZERO; 2], None);
        while let Some(target) = self.next_target(&mut pending) {
            self.read_target(&target, size, Semantics::WEAK);
            for (word, read) in loaded.iter_mut().zip(&self.grid.loaded) {
                word.assign(target.lanes, read);
            }
            if self.may_be_undefined(&target, size) {
                mark = Mark::or(mark, self.mark_in_memory(&target, 0, size, false));
            }
        }
        if shift > 0 {
            mark = mark.and_then(|mark| mark.within(self.warp.marks.lanes(slot)));
        }
        for (word, new) in (0..size.div_ceil(4)).zip(&loaded) {
            let old = if shift == 0 { &Row::ZERO } else { self.row(slot) };
            let merged = Row::from_fn(|lane| old[lane] | (new[lane] & mask) << shift);
            self.write(slot.word(word), active, &merged);
            self.warp.marks.set(slot.word(word), active, mark.clone());
        }
    }

    fn store_fragment(
        &mut self,
        store: &MatrixTransfer,
        storage: &Storage,
        stride: Option<Slot>,
        active: LaneMask,
    ) {
        let accesses = self.pending_fragment(store, (storage, stride), AccessKind::Write, active);
        for (access, mut pending) in accesses.into_iter().enumerate() {
            let Field { slot, shift, mask } = Field::of(store, storage.size, access);
            for word in 0..storage.size.div_ceil(4) {
                let words = self.row(slot.word(word));
                self.grid.stored[word as usize] = Row::from_fn(|lane| words[lane] >> shift & mask);
            }
            while let Some(target) = self.next_target(&mut pending) {
                self.write_target(&target, storage.size, Semantics::WEAK);
                if let Some(mark) = self.warp.marks.get(slot, target.lanes) {
                    self.leave_undefined(&target, 0, storage.size, &mark);
                }
            }
        }
    }
}
