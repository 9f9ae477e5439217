//! Loads and stores of matrices.
//!
//! A row of `ldmatrix` or `stmatrix` is one access by the lane that gives its address. An element
//! of a `wmma` fragment is an access by the lane that holds it.

use super::Executor;
use super::address::Pending;
use crate::alu::matrix::transposed;
use crate::alu::matrix::wmma::Storage;
use crate::lanes::{LaneMask, Row, Slot, WARP_SIZE};
use crate::program::{AccessKind, Arrangement, MatrixTransfer, Semantics};

const ROWS: usize = 8;
const ROW_WORDS: usize = 4;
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
        let mut words = [Row::ZERO; ROW_WORDS];
        while let Some(target) = self.next_target(&mut pending) {
            self.read_target(&target, ROW_BYTES, Semantics::WEAK);
            for (word, loaded) in words.iter_mut().zip(&self.grid.loaded) {
                word.assign(target.lanes, loaded);
            }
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
        self.grid.loaded = Default::default();
        self.unpack(&load.data, active);
        for (access, mut pending) in accesses.into_iter().enumerate() {
            let Field { slot, shift, mask } = Field::of(load, storage.size, access);
            while let Some(target) = self.next_target(&mut pending) {
                self.read_target(&target, storage.size, Semantics::WEAK);
                for word in 0..storage.size.div_ceil(4) {
                    let (old, new) = (self.row(slot.word(word)), &self.grid.loaded[word as usize]);
                    let merged = Row::from_fn(|lane| old[lane] | (new[lane] & mask) << shift);
                    self.write(slot.word(word), target.lanes, &merged);
                }
            }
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
            }
        }
    }
}
