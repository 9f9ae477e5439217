//! The remembered accesses to one buffer, or to one block's shared memory.

use std::ops::Range;

use triomphe::Arc;

use super::history::History;
use super::slot::{CELLS_PER_LINE, Span, Table};
use super::stamp::{Layout, Moment, NO_STAMP, Stamp};

/// The bytes of memory that one page describes.
pub const PAGE_BYTES: u32 = 4096;

/// Marks a cell's first stamp as the index of its [`History`] instead.
const SPILLED: Stamp = 1 << 63;

/// A history's values must fit a `u64`.
const WIDEST_UNFOLDED_CELL: u32 = 8;

/// Pages are made on first use, and a clone shares each one until either side changes it.
#[derive(Clone, Debug, Default)]
pub struct Shadow {
    pages: Vec<Option<Arc<Page>>>,
}

impl Shadow {
    /// The page that holds `offset`, with cells no wider than `size`, in a region of `extent` bytes.
    #[inline(always)]
    pub fn page(&mut self, offset: u32, size: u32, extent: u32) -> &mut Page {
        let number = (offset / PAGE_BYTES) as usize;
        if self.pages.get(number).is_none_or(Option::is_none) {
            self.add_page(number, size, extent);
        }
        let page = Arc::make_mut(self.pages[number].as_mut().expect("it was just added"));
        while size < page.cell_size() {
            page.halve_cells();
        }
        page
    }

    #[inline(never)]
    fn add_page(&mut self, number: usize, size: u32, extent: u32) {
        // A page will be used much as the one before it was.
        let neighbour = self.pages.get(number.wrapping_sub(1)).and_then(Option::as_ref);
        let depth = neighbour.map_or(1, |page| page.spans.depth().clamp(1, 2));
        self.pages.resize(self.pages.len().max(number + 1), None);
        self.pages[number] = Some(Arc::new(Page::new(extent.min(PAGE_BYTES), size, depth)));
    }

    #[inline(always)]
    fn existing_page(&self, offset: u32) -> Option<&Page> {
        self.pages.get((offset / PAGE_BYTES) as usize)?.as_deref()
    }

    /// The slots of the cell that these bytes are, if they are one and it has no history.
    #[inline(always)]
    pub fn cell(&self, offset: u32, size: u32) -> Option<&[Stamp]> {
        let page = self
            .existing_page(offset)
            .filter(|page| page.is_unfolded() && page.cell_size() == size)?;
        Some(page.stamps.row(page.cell_at(offset))).filter(|slots| slots[0] < SPILLED)
    }

    pub fn history(&self, offset: u32) -> Option<&History> {
        let page = self.existing_page(offset).filter(|page| page.is_unfolded())?;
        Some(&page.histories[page.history_index(page.cell_at(offset))?])
    }

    /// All that is remembered of some bytes of one page.
    pub fn for_each_access(
        &self,
        offset: u32,
        size: u32,
        layout: Layout,
        visit: &mut dyn FnMut(Stamp, Moment),
    ) {
        let Some(page) = self.existing_page(offset) else { return };
        for cell in page.cell_at(offset)..=page.cell_at(offset + size - 1) {
            if !page.is_unfolded() {
                let spans = page.spans.row(cell / CELLS_PER_LINE as usize).iter();
                let stamps = spans.filter_map(|span| span.stamp_at(cell as u32 % CELLS_PER_LINE));
                stamps.for_each(|stamp| visit(stamp, layout.moment(stamp)));
            } else if let Some(index) = page.history_index(cell) {
                let entries = page.histories[index].groups.iter().flat_map(|group| &group.entries);
                entries.for_each(|entry| visit(entry.stamp, entry.moment(layout)));
            } else {
                page.stamps_of(cell).for_each(|stamp| visit(stamp, layout.moment(stamp)));
            }
        }
    }

    #[inline]
    pub fn clear(&mut self) {
        self.pages.clear();
    }
}

/// Memory is divided into cells as wide as the page's narrowest access, so that an access covers
/// each cell whole or not at all. A page starts with a few spans for each line of cells. Where those
/// do not suffice it is unfolded, into a few stamps or a history for each cell.
#[derive(Clone, Debug)]
pub struct Page {
    pub cell_shift: u32,
    /// One of the two tables is empty.
    pub spans: Table<Span>,
    pub stamps: Table<Stamp>,
    pub histories: Vec<History>,
    /// The histories that no cell uses any more.
    vacant: Vec<usize>,
}

impl Page {
    fn new(bytes: u32, cell_size: u32, depth: usize) -> Self {
        Self {
            cell_shift: cell_size.ilog2(),
            spans: Table::new(bytes.div_ceil(cell_size * CELLS_PER_LINE) as usize, depth),
            stamps: Table::default(),
            histories: Vec::new(),
            vacant: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn is_unfolded(&self) -> bool {
        !self.stamps.is_empty()
    }

    #[inline(always)]
    pub fn cell_size(&self) -> u32 {
        1 << self.cell_shift
    }

    #[inline(always)]
    pub fn cell_at(&self, offset: u32) -> usize {
        ((offset % PAGE_BYTES) >> self.cell_shift) as usize
    }

    /// The cells of `length` bytes at `offset` in the region.
    #[inline(always)]
    pub fn cells(&self, offset: u32, length: u32) -> Range<usize> {
        let start = self.cell_at(offset);
        start..start + (length >> self.cell_shift) as usize
    }

    /// Of a cell that has no history.
    pub fn stamps_of(&self, cell: usize) -> impl Iterator<Item = Stamp> + Clone {
        self.stamps.row(cell).iter().copied().filter(|&stamp| stamp != NO_STAMP)
    }

    #[inline(always)]
    pub fn history_index(&self, cell: usize) -> Option<usize> {
        self.stamps.row(cell)[0].checked_sub(SPILLED).map(|index| index as usize)
    }

    #[inline(never)]
    pub fn unfold(&mut self) {
        while self.cell_size() > WIDEST_UNFOLDED_CELL {
            self.halve_cells();
        }
        let spans = std::mem::take(&mut self.spans);
        self.stamps = Table::new(spans.rows().len() * CELLS_PER_LINE as usize, 1);
        for (first, line) in (0..).step_by(CELLS_PER_LINE as usize).zip(spans.rows()) {
            for (cell, stamp) in line.iter().flat_map(Span::stamps) {
                // A cell has no more stamps than its line had spans, so they fit.
                self.stamps.add(first + cell as usize, &stamp);
            }
        }
    }

    /// Replaces the cell's stamps.
    pub fn spill(&mut self, cell: usize, history: History) -> usize {
        let index = self.vacant.pop().unwrap_or(self.histories.len());
        match self.histories.get_mut(index) {
            Some(vacant) => *vacant = history,
            None => self.histories.push(history),
        }
        let row = self.stamps.row_mut(cell);
        row.fill(NO_STAMP);
        row[0] = SPILLED + index as u64;
        index
    }

    /// Replaces the cell's history, number `index`, with no more stamps than a cell can hold.
    pub fn unspill(&mut self, cell: usize, index: usize, stamps: &[Stamp]) {
        self.vacant.push(index);
        self.histories[index] = History::default();
        self.stamps.row_mut(cell)[0] = NO_STAMP;
        for stamp in stamps {
            self.stamps.add(cell, stamp);
        }
    }

    #[cold]
    fn halve_cells(&mut self) {
        self.cell_shift -= 1;
        self.spans = self.spans.split(Span::halved);
        self.stamps = self.stamps.split(|&stamp| [stamp; 2]);
        let half_bits = 8 * self.cell_size();
        let cells = self.stamps.rows().len();
        for upper in (1..cells).step_by(2) {
            if let Some(lower) = self.history_index(upper) {
                let history = self.histories[lower].split_off_upper(half_bits);
                self.spill(upper, history);
            }
        }
    }
}
