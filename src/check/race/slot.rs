//! How the shadow remembers an access that needs no history: for one cell, or for a line of 32.

use super::stamp::{NO_STAMP, Stamp};
use crate::lanes::{LaneMask, Row};

/// A bit for each cell of a slot.
pub type Cells = u32;

pub const CELLS_PER_LINE: u32 = Cells::BITS;

/// The most accesses that a cell remembers. An unrolled loop may need two for each of its sites.
pub const MOST_SLOTS: usize = 64;

/// The most that a line does.
pub const FEW_SLOTS: usize = 16;

/// One warp's access to some cells, with one lane for each. The default has no cells.
pub trait Slot: Copy + Default {
    /// That of the warp's lane 0.
    fn stamp(&self) -> Stamp;
    fn cells(&self) -> Cells;
    fn lane_at(&self, cell: u32) -> usize;
    /// Its own, and perhaps more.
    fn lanes(&self) -> LaneMask;
    /// Of the cells that both have, those where they have the same lane.
    fn agreeing(&self, other: &Self) -> Cells;
    fn remove(&mut self, cells: Cells);
    /// Takes from `other` the cells that it has room for, if both are of one access.
    fn absorb(&mut self, other: &mut Self);
}

#[inline(always)]
pub fn each_cell(cells: Cells) -> impl Iterator<Item = u32> {
    set_bits(cells.into()).map(|bit| bit as u32)
}

/// Lowest first.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize % 64)?;
        bits &= bits - 1;
        Some(lowest)
    })
}

impl Slot for Stamp {
    #[inline(always)]
    fn stamp(&self) -> Stamp {
        self & !31
    }

    #[inline(always)]
    fn cells(&self) -> Cells {
        (*self != NO_STAMP).into()
    }

    #[inline(always)]
    fn lane_at(&self, _: u32) -> usize {
        *self as usize % 32
    }

    #[inline(always)]
    fn lanes(&self) -> LaneMask {
        LaneMask::only(self.lane_at(0))
    }

    #[inline(always)]
    fn agreeing(&self, other: &Self) -> Cells {
        (self % 32 == other % 32).into()
    }

    #[inline(always)]
    fn remove(&mut self, cells: Cells) {
        if cells != 0 {
            *self = NO_STAMP;
        }
    }

    #[inline(always)]
    fn absorb(&mut self, _: &mut Self) {}
}

/// A slot for a line, in an eighth of the room that its stamps would take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Span {
    stamp: Stamp,
    cells: Cells,
    /// For each bit of a lane's number, the cells whose lane has it.
    lane_bits: [Cells; 5],
}

/// The `lane_bits` where each cell has the lane of its own number.
const IN_ORDER: [Cells; 5] = [0xaaaa_aaaa, 0xcccc_cccc, 0xf0f0_f0f0, 0xff00_ff00, 0xffff_0000];

impl Span {
    /// The first of `lanes` is at `cell`, and each other as many cells on as it is lanes.
    #[inline(always)]
    pub fn in_order(stamp: Stamp, lanes: LaneMask, cell: u32) -> Self {
        let turn = cell.wrapping_sub(lanes.first() as u32);
        let lane_bits = IN_ORDER.map(|cells| cells.rotate_left(turn));
        Self { stamp, cells: lanes.0.rotate_left(turn), lane_bits }
    }

    /// The lowest of `lanes` at each of their cells, and the lanes that this takes. Each lane has
    /// `width` cells from its word of `starts`, all in one line.
    #[inline(always)]
    pub fn of(stamp: Stamp, lanes: LaneMask, starts: &Row, width: u32) -> (Self, LaneMask) {
        let first = lanes.first();
        let turn = starts[first].wrapping_sub(first as u32);
        let strays = Row::from_fn(|lane| starts[lane].wrapping_sub(lane as u32) ^ turn).nonzero();
        if width == 1 && !strays.overlaps(lanes) {
            return (Self::in_order(stamp, lanes, starts[first]), lanes);
        }
        let is_uniform = starts.uniform(lanes).is_some();
        let (lowest, mut words) = (Cells::MAX >> (CELLS_PER_LINE - width), [0; 8]);
        let (mut cells, mut taken) = (0, LaneMask::NONE);
        for lane in (if is_uniform { LaneMask::only(first) } else { lanes }).iter() {
            let own = lowest.wrapping_shl(starts[lane]) & !cells;
            cells |= own;
            taken.0 |= u32::from(own != 0) << lane;
            words = std::array::from_fn(|bit| words[bit] | own & LANE_BITS[lane][bit]);
        }
        (Self { stamp, cells, lane_bits: std::array::from_fn(|bit| words[bit]) }, taken)
    }

    /// The same accesses to cells of half the size, in the lower and the upper line.
    pub fn halved(&self) -> [Self; 2] {
        [0, CELLS_PER_LINE / 2].map(|first| {
            let doubled = |cells: Cells| {
                each_cell(cells >> first & 0xffff).fold(0, |all, cell| all | 3 << (2 * cell))
            };
            Self {
                stamp: self.stamp,
                cells: doubled(self.cells),
                lane_bits: self.lane_bits.map(doubled),
            }
        })
    }

    pub fn stamp_at(&self, cell: u32) -> Option<Stamp> {
        (self.cells >> cell & 1 == 1).then(|| self.stamp + self.lane_at(cell) as u64)
    }

    /// Each cell with its thread's stamp.
    pub fn stamps(&self) -> impl Iterator<Item = (u32, Stamp)> {
        each_cell(self.cells).map(|cell| (cell, self.stamp + self.lane_at(cell) as u64))
    }
}

/// By lane, all ones for each bit of its number. Eight words make one vector.
static LANE_BITS: [[Cells; 8]; 32] = {
    let (mut table, mut entry) = ([[0; 8]; 32], 0);
    while entry < 32 * 8 {
        table[entry / 8][entry % 8] =
            if (entry / 8) >> (entry % 8) & 1 == 1 { Cells::MAX } else { 0 };
        entry += 1;
    }
    table
};

impl Slot for Span {
    #[inline(always)]
    fn stamp(&self) -> Stamp {
        self.stamp
    }

    #[inline(always)]
    fn cells(&self) -> Cells {
        self.cells
    }

    #[inline(always)]
    fn lane_at(&self, cell: u32) -> usize {
        self.lane_bits.iter().rev().fold(0, |lane, cells| lane << 1 | (cells >> cell & 1) as usize)
    }

    #[inline(always)]
    fn lanes(&self) -> LaneMask {
        LaneMask::ALL
    }

    #[inline(always)]
    fn agreeing(&self, other: &Self) -> Cells {
        !(0..5).fold(0, |differing, bit| differing | self.lane_bits[bit] ^ other.lane_bits[bit])
    }

    #[inline(always)]
    fn remove(&mut self, cells: Cells) {
        self.cells &= !cells;
    }

    #[inline(always)]
    fn absorb(&mut self, other: &mut Self) {
        if self.stamp == other.stamp {
            let taken = other.cells & !self.cells;
            let bits = |bit: usize| self.lane_bits[bit] & !taken | other.lane_bits[bit] & taken;
            self.lane_bits = std::array::from_fn(bits);
            self.cells |= taken;
            other.cells &= !taken;
        }
    }
}

/// The same number of slots for each cell or line of a page.
#[derive(Clone, Debug)]
pub struct Table<S> {
    slots: Vec<S>,
    depth: usize,
}

impl<S: Slot> Table<S> {
    pub fn new(rows: usize, depth: usize) -> Self {
        Self { slots: vec![S::default(); rows * depth], depth }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[S]> {
        self.slots.chunks_exact(self.depth)
    }

    #[inline(always)]
    pub fn row(&self, at: usize) -> &[S] {
        &self.slots[at * self.depth..][..self.depth]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, at: usize) -> &mut [S] {
        &mut self.slots[at * self.depth..][..self.depth]
    }

    /// Fails where the row has `most` slots and no room for all of it.
    #[inline(always)]
    pub fn add(&mut self, at: usize, mut slot: S, most: usize) -> bool {
        let row = self.row_mut(at);
        row.iter_mut().for_each(|own| own.absorb(&mut slot));
        if slot.cells() == 0 {
            return true;
        }
        let place = row.iter().position(|own| own.cells() == 0).unwrap_or(row.len());
        let has_room = place < self.depth || self.deepen(most);
        if has_room {
            self.row_mut(at)[place] = slot;
        }
        has_room
    }

    #[inline(never)]
    fn deepen(&mut self, most: usize) -> bool {
        if self.depth >= most {
            return false;
        }
        let mut deeper =
            Self::new(self.rows().len(), most.min(self.depth + self.depth.div_ceil(4)));
        for (to, from) in deeper.slots.chunks_exact_mut(deeper.depth).zip(self.rows()) {
            to[..from.len()].copy_from_slice(from);
        }
        *self = deeper;
        true
    }

    /// With each row made into two.
    pub fn split(&self, halves: impl Fn(&S) -> [S; 2]) -> Self {
        let halves = &halves;
        let both = self
            .rows()
            .flat_map(|row| [0, 1].map(|half| row.iter().map(move |slot| halves(slot)[half])));
        Self { slots: both.flatten().collect(), depth: self.depth }
    }
}
