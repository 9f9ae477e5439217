//! The remembered accesses to one buffer, or to one block's shared memory.

use std::ops::Range;
use std::sync::Arc;

use super::history::History;
use super::stamp::{Layout, Moment, NO_STAMP, Stamp};

/// The bytes of memory that one page describes.
pub const PAGE_BYTES: u32 = 4096;

/// Marks a cell's write as the index of its [`History`] instead.
pub const SPILLED: Stamp = 1 << 63;

/// Enough for each cell of a 3 by 3 stencil to stay out of the histories.
const MOST_READ_PLANES: usize = 10;

/// A cell's value must fit a `u64`.
const WIDEST_CELL: u32 = 8;

/// Pages are made on first use, and a clone shares each one until either side changes it.
#[derive(Clone, Debug, Default)]
pub struct Shadow {
    pages: Vec<Option<Arc<Page>>>,
}

impl Shadow {
    /// The page that holds `offset`, with cells no wider than `size`, in a region of `extent` bytes.
    #[inline]
    pub fn page(&mut self, offset: u32, size: u32, extent: u32) -> &mut Page {
        let number = (offset / PAGE_BYTES) as usize;
        if number >= self.pages.len() {
            self.pages.resize(number + 1, None);
        }
        let new = || Arc::new(Page::new(extent.min(PAGE_BYTES), size));
        let page = Arc::make_mut(self.pages[number].get_or_insert_with(new));
        while size < page.cell_size() {
            page.halve_cells();
        }
        page
    }

    pub fn history(&self, offset: u32) -> Option<&History> {
        let page = self.pages.get((offset / PAGE_BYTES) as usize)?.as_ref()?;
        Some(&page.histories[page.history_index(page.cells(offset, 1).start)?])
    }

    /// All that is remembered of some bytes of one page.
    pub fn for_each_access(
        &self,
        offset: u32,
        size: u32,
        layout: Layout,
        visit: &mut dyn FnMut(Stamp, Moment),
    ) {
        let Some(Some(page)) = self.pages.get((offset / PAGE_BYTES) as usize) else { return };
        for cell in page.cells(offset, 0).start..=page.cells(offset + size - 1, 0).start {
            if let Some(index) = page.history_index(cell) {
                let entries = page.histories[index].groups.iter().flat_map(|group| &group.entries);
                entries.for_each(|entry| visit(entry.stamp, entry.moment(layout)));
            } else {
                let stamps = page.reads.iter().chain([&page.writes]).map(|plane| plane[cell]);
                stamps
                    .filter(|&stamp| stamp != NO_STAMP)
                    .for_each(|stamp| visit(stamp, layout.moment(stamp)));
            }
        }
    }

    pub fn clear(&mut self) {
        self.pages.clear();
    }
}

/// Memory is divided into cells as wide as the page's narrowest access, so that an access covers
/// each cell whole or not at all. Most cells need only a write and a few reads, held in flat planes.
#[derive(Clone, Debug)]
pub struct Page {
    cell_shift: u32,
    /// Each cell's last write.
    pub writes: Vec<Stamp>,
    /// Reads, in any order. A plane is added when some cell needs it.
    pub reads: Vec<Vec<Stamp>>,
    pub histories: Vec<History>,
    /// The histories that no cell uses any more.
    vacant: Vec<usize>,
}

impl Page {
    fn new(bytes: u32, size: u32) -> Self {
        let cell_size = size.min(WIDEST_CELL);
        Self {
            cell_shift: cell_size.ilog2(),
            writes: vec![NO_STAMP; bytes.div_ceil(cell_size) as usize],
            reads: Vec::new(),
            histories: Vec::new(),
            vacant: Vec::new(),
        }
    }

    #[inline]
    pub fn cell_size(&self) -> u32 {
        1 << self.cell_shift
    }

    /// The cells of `length` bytes at `offset` in the region.
    #[inline]
    pub fn cells(&self, offset: u32, length: u32) -> Range<usize> {
        let start = ((offset % PAGE_BYTES) >> self.cell_shift) as usize;
        start..start + (length >> self.cell_shift) as usize
    }

    /// Gives the new plane, unless there are too many.
    pub fn add_read_plane(&mut self) -> Option<usize> {
        (self.reads.len() < MOST_READ_PLANES).then(|| {
            self.reads.push(vec![NO_STAMP; self.writes.len()]);
            self.reads.len() - 1
        })
    }

    #[inline]
    pub fn history_index(&self, cell: usize) -> Option<usize> {
        let write = self.writes[cell];
        (write >= SPILLED).then(|| (write - SPILLED) as usize)
    }

    /// Replaces the cell's write and reads.
    pub fn spill(&mut self, cell: usize, history: History) -> usize {
        let index = self.vacant.pop().unwrap_or(self.histories.len());
        match self.histories.get_mut(index) {
            Some(vacant) => *vacant = history,
            None => self.histories.push(history),
        }
        self.writes[cell] = SPILLED + index as u64;
        self.reads.iter_mut().for_each(|plane| plane[cell] = NO_STAMP);
        index
    }

    /// Replaces the cell's history, number `index`, with one write.
    pub fn unspill(&mut self, cell: usize, index: usize, write: Stamp) {
        self.vacant.push(index);
        self.writes[cell] = write;
    }

    #[cold]
    fn halve_cells(&mut self) {
        self.cell_shift -= 1;
        for plane in self.reads.iter_mut().chain([&mut self.writes]) {
            *plane = plane.iter().flat_map(|&stamp| [stamp; 2]).collect();
        }
        let half_bits = 8 * self.cell_size();
        for upper in (1..self.writes.len()).step_by(2) {
            if let Some(lower) = self.history_index(upper) {
                let history = self.histories[lower].split_off_upper(half_bits);
                self.spill(upper, history);
            }
        }
    }
}
