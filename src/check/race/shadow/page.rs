//! A page of the shadow, in the most compact form that can hold what has happened there.

use std::ops::Range;

use super::{Owners, Shapes, Unfolded};
use crate::check::race::cause::Distance;
use crate::check::race::context::Context;
use crate::check::race::slot::{CELLS_PER_LINE, FEW_SLOTS, Slot, Span, Table, set_bits};
use crate::check::race::stamp::{Layout, Moment, Stamp};

/// The bytes of memory that one page describes.
pub const PAGE_BYTES: u32 = 4096;

/// A history's values must fit a `u64`.
const WIDEST_UNFOLDED_CELL: u32 = 8;

/// A span takes a byte for each cell, so lines this deep take four times the memory that they describe.
const SPANS_PER_CELL_BYTE: usize = 4;

/// Memory is divided into cells as wide as the page's narrowest access, so that an access covers
/// each cell whole or not at all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Grain {
    pub shift: u32,
}

impl Grain {
    #[inline(always)]
    pub fn of(cell_size: u32) -> Self {
        Self { shift: cell_size.trailing_zeros() }
    }

    #[inline(always)]
    pub fn cell_size(self) -> u32 {
        1 << self.shift
    }

    #[inline(always)]
    pub fn cell_at(self, offset: u32) -> usize {
        ((offset % PAGE_BYTES) >> self.shift) as usize
    }

    /// The cells of `length` bytes at `offset` in the region.
    #[inline(always)]
    pub fn cells(self, offset: u32, length: u32) -> Range<usize> {
        let start = self.cell_at(offset);
        start..start + (length >> self.shift) as usize
    }
}

/// A page only ever moves down this list.
#[derive(Clone, Debug)]
pub enum Form {
    /// A few spans for each line of cells.
    Lines(Table<Span>),
    Owners(Owners),
    Unfolded(Unfolded),
}

#[derive(Clone, Debug)]
pub struct Page {
    pub grain: Grain,
    pub form: Form,
    /// The depth of its lines when they last turned out not to fit [`Owners`].
    depth_tried: usize,
}

impl Page {
    pub fn of_lines(bytes: u32, cell_size: u32, depth: usize) -> Self {
        let lines = bytes.div_ceil(cell_size * CELLS_PER_LINE) as usize;
        Self::new(cell_size, Form::Lines(Table::new(lines, depth)))
    }

    pub fn of_owners(bytes: u32, cell_size: u32) -> Self {
        Self::new(cell_size, Form::Owners(Owners::new(bytes.div_ceil(cell_size) as usize)))
    }

    fn new(cell_size: u32, form: Form) -> Self {
        Self { grain: Grain::of(cell_size), form, depth_tried: 0 }
    }

    #[inline(always)]
    pub fn unfolded(&self) -> Option<&Unfolded> {
        match &self.form {
            Form::Unfolded(cells) => Some(cells),
            _ => None,
        }
    }

    /// Adds a plain access to a line, if each cell has seen no thread but the one that comes now.
    /// As in [`Owners`], it replaces the last read or the last write.
    #[inline(always)]
    pub fn take_own(&mut self, line: usize, new: Span, context: &Context) -> bool {
        let (Form::Lines(lines), layout) = (&mut self.form, context.layout) else { return false };
        let writes = |span: &Span| context.site_of(span.stamp()).writes();
        let (slots, mut replaced) = (lines.row_mut(line), 0);
        for (at, old) in slots.iter().enumerate() {
            let both = old.cells() & new.cells();
            if both == 0 {
                continue;
            }
            if layout.distance(old.stamp(), new.stamp()) != Distance::Lanes
                || both & !old.agreeing(&new) != 0
            {
                return false;
            }
            replaced |= u64::from(writes(old) == writes(&new)) << at;
        }
        for at in set_bits(replaced) {
            slots[at].remove(new.cells());
        }
        lines.add(line, new, FEW_SLOTS)
    }

    /// Whether its lines have grown so deep that [`Self::try_owners`] may save memory.
    #[inline(always)]
    pub fn is_bulky(&self) -> bool {
        let most = self.depth_tried.max(SPANS_PER_CELL_BYTE << self.grain.shift);
        matches!(&self.form, Form::Lines(lines) if lines.depth() > most)
    }

    /// Turns lines into owners, unless two threads have met in a cell. Says whether it did.
    #[inline(never)]
    pub fn try_owners(&mut self, shapes: &mut Shapes, context: &Context) -> bool {
        let Form::Lines(lines) = &self.form else { return false };
        self.depth_tried = lines.depth();
        let owners = Owners::of(cell_count(lines), stamps_by_cell(lines), shapes, context);
        owners.map(|owners| self.form = Form::Owners(owners)).is_some()
    }

    #[inline(never)]
    pub fn unfold(&mut self, shapes: &Shapes, layout: Layout) {
        while self.grain.cell_size() > WIDEST_UNFOLDED_CELL {
            self.halve_cells();
        }
        self.form = Form::Unfolded(match &self.form {
            Form::Lines(lines) => Unfolded::of(cell_count(lines), stamps_by_cell(lines)),
            Form::Owners(owners) => {
                Unfolded::of(owners.cell_count(), owners.stamps_by_cell(shapes, layout))
            }
            Form::Unfolded(_) => return,
        });
    }

    #[cold]
    pub fn halve_cells(&mut self) {
        self.grain.shift -= 1;
        match &mut self.form {
            Form::Lines(lines) => *lines = lines.split(Span::halved),
            Form::Owners(owners) => owners.halve_cells(),
            Form::Unfolded(cells) => cells.halve_cells(8 * self.grain.cell_size()),
        }
    }

    pub fn for_each_access(
        &self,
        cell: usize,
        shapes: &Shapes,
        layout: Layout,
        visit: &mut dyn FnMut(Stamp, Moment),
    ) {
        let of_thread = |stamp| visit(stamp, layout.moment(stamp));
        match &self.form {
            Form::Lines(lines) => {
                let spans = lines.row(cell / CELLS_PER_LINE as usize).iter();
                spans
                    .filter_map(|span| span.stamp_at(cell as u32 % CELLS_PER_LINE))
                    .for_each(of_thread);
            }
            Form::Owners(owners) => owners.stamps_of(cell, shapes, layout).for_each(of_thread),
            Form::Unfolded(cells) => match cells.history_index(cell) {
                Some(index) => (cells.histories[index].entries())
                    .for_each(|entry| visit(entry.stamp, entry.moment(layout))),
                None => cells.stamps_of(cell).for_each(of_thread),
            },
        }
    }

    /// Visits a stamp for each warp's access, and counts the slots looked at.
    pub fn for_each_stamp(
        &self,
        shapes: &Shapes,
        layout: Layout,
        visit: &mut impl FnMut(Stamp),
    ) -> usize {
        let cell_count = match &self.form {
            Form::Lines(lines) => {
                let spans = lines.rows().flatten().filter(|span| span.cells() != 0);
                spans.for_each(|span| visit(span.stamp()));
                return lines.rows().len() * lines.depth();
            }
            Form::Owners(owners) => owners.cell_count(),
            Form::Unfolded(cells) => cells.cell_count(),
        };
        for cell in 0..cell_count {
            self.for_each_access(cell, shapes, layout, &mut |stamp, _| visit(stamp));
        }
        cell_count
    }
}

fn cell_count(lines: &Table<Span>) -> usize {
    lines.rows().len() * CELLS_PER_LINE as usize
}

fn stamps_by_cell(lines: &Table<Span>) -> impl Iterator<Item = (usize, Stamp)> {
    (0..).step_by(CELLS_PER_LINE as usize).zip(lines.rows()).flat_map(|(first, line)| {
        line.iter().flat_map(Span::stamps).map(move |(cell, stamp)| (first + cell as usize, stamp))
    })
}
