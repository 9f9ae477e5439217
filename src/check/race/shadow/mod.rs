//! The remembered accesses to one buffer, or to one block's shared memory.

mod owners;
mod page;
mod unfolded;

use triomphe::Arc;

pub use owners::{Owners, Shapes};
pub use page::{Form, Grain, PAGE_BYTES, Page};
pub use unfolded::Unfolded;

use super::context::Context;
use super::history::History;
use super::slot::{CELLS_PER_LINE, Span};
use super::stamp::{Layout, Moment, Stamp};
use crate::lanes::{LaneMask, Row};
use crate::machine::event::{Access, Pattern, Region};
use crate::machine::to_mut;

/// Fewer neighbouring lanes than this may be part of a scatter.
const SHORTEST_RUN: u32 = 3;

/// Those of a launch.
#[derive(Clone, Debug, Default)]
pub struct Shadows {
    /// By allocation.
    global: Vec<Shadow>,
    /// By seat.
    shared: Vec<Shadow>,
}

impl Shadows {
    pub fn of(&self, region: Region) -> Option<&Shadow> {
        match region {
            Region::Allocation(id) => self.global.get(id.0 as usize),
            Region::Shared(owner) => self.shared.get(owner.seat),
            Region::Local => None,
        }
    }

    #[inline(always)]
    pub fn of_mut(&mut self, region: Region) -> &mut Shadow {
        let (all, at) = match region {
            Region::Allocation(id) => (&mut self.global, id.0 as usize),
            Region::Shared(owner) => (&mut self.shared, owner.seat),
            Region::Local => unreachable!("local memory is not watched"),
        };
        if at >= all.len() {
            all.resize_with(at + 1, Shadow::default);
        }
        &mut all[at]
    }

    #[inline]
    pub fn clear_shared(&mut self, seat: usize) {
        if let Some(shadow) = self.shared.get_mut(seat).filter(|shadow| !shadow.pages.is_empty()) {
            *shadow = Shadow::default();
        }
    }

    /// Visits a stamp for each warp's access that is remembered, and counts the slots looked at.
    pub fn for_each_stamp(&self, layout: Layout, mut visit: impl FnMut(Stamp)) -> usize {
        let mut slots = 0;
        for Shadow { pages, shapes } in self.global.iter().chain(&self.shared) {
            for page in pages.iter().flatten() {
                slots += page.for_each_stamp(shapes, layout, &mut visit);
            }
        }
        slots
    }

    /// Those of the pages that have any, which a clone then no longer shares.
    pub fn histories_mut(&mut self) -> impl Iterator<Item = &mut History> {
        let shadows = self.global.iter_mut().chain(&mut self.shared);
        let pages = shadows.flat_map(|shadow| shadow.pages.iter_mut().flatten());
        pages
            .filter(|page| page.unfolded().is_some_and(|cells| !cells.histories.is_empty()))
            .flat_map(|page| match &mut Arc::make_mut(page).form {
                Form::Unfolded(cells) => &mut cells.histories[..],
                _ => &mut [],
            })
    }
}

/// Pages are made on first use, and a clone shares each one until either side changes it.
#[derive(Clone, Debug, Default)]
pub struct Shadow {
    pages: Vec<Option<Arc<Page>>>,
    shapes: Shapes,
}

impl Shadow {
    /// The page that holds `offset`, with cells no wider than `size`, in a region of `extent` bytes.
    /// `wants_owners` chooses the form of a new one, given whether the page before it has owners.
    #[inline(always)]
    pub fn page(
        &mut self,
        offset: u32,
        size: u32,
        extent: u32,
        wants_owners: impl FnOnce(bool) -> bool,
    ) -> (&mut Page, &mut Shapes) {
        let number = (offset / PAGE_BYTES) as usize;
        if self.pages.get(number).is_none_or(Option::is_none) {
            let has_owners =
                wants_owners(matches!(self.form_before(number), Some(Form::Owners(_))));
            self.add_page(number, size, extent.min(PAGE_BYTES), has_owners);
        }
        let page = to_mut(self.pages[number].as_mut().expect("it was just added"));
        while size < page.grain.cell_size() {
            page.halve_cells();
        }
        (page, &mut self.shapes)
    }

    /// A page will be used much as the one before it was.
    fn form_before(&self, number: usize) -> Option<&Form> {
        Some(&self.pages.get(number.checked_sub(1)?)?.as_ref()?.form)
    }

    #[inline(never)]
    fn add_page(&mut self, number: usize, size: u32, bytes: u32, has_owners: bool) {
        let depth = match self.form_before(number) {
            Some(Form::Lines(lines)) => lines.depth().min(2),
            _ => 1,
        };
        self.pages.resize(self.pages.len().max(number + 1), None);
        self.pages[number] = Some(Arc::new(match has_owners {
            true => Page::of_owners(bytes, size),
            false => Page::of_lines(bytes, size, depth),
        }));
    }

    #[inline(always)]
    fn existing_page(&self, offset: u32) -> Option<&Page> {
        self.pages.get((offset / PAGE_BYTES) as usize)?.as_deref()
    }

    /// The cell that these bytes are, if they are one cell of an unfolded page.
    #[inline(always)]
    pub fn cell(&self, offset: u32, size: u32) -> Option<(&Unfolded, usize)> {
        let page = self.existing_page(offset).filter(|page| page.grain == Grain::of(size))?;
        Some((page.unfolded()?, Grain::of(size).cell_at(offset)))
    }

    #[inline(always)]
    pub fn cell_mut(&mut self, offset: u32, size: u32) -> Option<(&mut Unfolded, usize)> {
        self.cell(offset, size)?;
        match &mut to_mut(self.pages[(offset / PAGE_BYTES) as usize].as_mut()?).form {
            Form::Unfolded(cells) => Some((cells, Grain::of(size).cell_at(offset))),
            _ => None,
        }
    }

    /// Lets the cache misses of a scatter overlap.
    #[inline(always)]
    pub fn prefetch_owners(&self, offsets: &Row, lanes: LaneMask) {
        for lane in lanes.iter() {
            match self.existing_page(offsets[lane]) {
                Some(Page { grain, form: Form::Owners(owners), .. }) => {
                    owners.prefetch(grain.cell_at(offsets[lane]));
                }
                _ => return,
            }
        }
    }

    pub fn history(&self, offset: u32) -> Option<&History> {
        let page = self.existing_page(offset)?;
        let cells = page.unfolded()?;
        Some(&cells.histories[cells.history_index(page.grain.cell_at(offset))?])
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
        for cell in page.grain.cell_at(offset)..=page.grain.cell_at(offset + size - 1) {
            page.for_each_access(cell, &self.shapes, layout, visit);
        }
    }

    /// The commonest visit: a plain access by runs of lanes to neighbouring cells that no other thread
    /// has been to. Gives the first lane that needs more than that, and those after it.
    #[inline(always)]
    pub fn visit_own_runs(
        &mut self,
        stamp: Stamp,
        mut rest: LaneMask,
        access: &Access,
        extent: u32,
        context: &Context,
    ) -> LaneMask {
        while let Some(run) = leading_run(access, rest) {
            let (first, offset) = (run.first(), access.offsets[run.first()]);
            let (page, _) = self.page(offset, access.size, extent, |_| false);
            let cell = page.grain.cell_at(offset) as u32;
            let room = CELLS_PER_LINE - cell % CELLS_PER_LINE;
            let here = run & LaneMask::below(first + room as usize);
            let (line, span) = (cell / CELLS_PER_LINE, Span::in_order(stamp, here, cell));
            if page.grain != Grain::of(access.size) || !page.take_own(line as usize, span, context)
            {
                break;
            }
            rest -= here;
        }
        rest
    }
}

/// The lowest of `lanes`, for as long as each is as many elements from the first as it is lanes.
#[inline(always)]
fn leading_run(access: &Access, lanes: LaneMask) -> Option<LaneMask> {
    if lanes.is_empty() || access.pattern == Pattern::Contiguous {
        return (!lanes.is_empty()).then_some(lanes);
    }
    let (offsets, shift) = (access.offsets, Grain::of(access.size).shift);
    let bases = Row::from_fn(|lane| (offsets[lane] >> shift).wrapping_sub(lane as u32));
    let strays = lanes & bases.lanes_where(|base| base != bases[lanes.first()]);
    let run = lanes & LaneMask::below(strays.0.trailing_zeros() as usize);
    (run.count() >= SHORTEST_RUN).then_some(run)
}
