//! One warp access on its way through the shadow, a line or a cell at a time.

use super::admission::Admission;
use super::cause::Distance;
use super::clock::{Chains, Effort};
use super::conflict::{Conflict, bytes_of};
use super::context::Context;
use super::ledger::Ledger;
use super::order::BlockOrder;
use super::orphans::Orphans;
use super::shadow::{Form, Grain, Owners, PAGE_BYTES, Shadow, Shapes, Unfolded};
use super::site::{AccessSite, Reach};
use super::slot::{CELLS_PER_LINE, Cells, FEW_SLOTS, Slot, Span, Table};
use super::stamp::{Moment, Stamp, Time};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Row, with_vectors};
use crate::machine::Launch;
use crate::machine::event::Access;
use crate::ptx::Space;

/// More lanes than this reading one cell take less room in a history than in slots.
const MOST_LANES_IN_SLOTS: u32 = 4;

/// A line that this many warps have each taken a cell or two of is better off in another form.
const MOST_SLIVERS: usize = 3;

/// More lanes than this, each far from the one before, make a scatter.
const LANES_OF_A_SCATTER: u32 = 16;

pub struct Visit<'a> {
    pub launch: &'a Launch,
    pub context: &'a Context,
    pub order: &'a mut BlockOrder,
    pub ledger: &'a mut Ledger,
    pub orphans: &'a mut Orphans,
    /// The races that the slots could not count.
    pub conflicts: &'a mut Vec<Conflict>,
    pub chains: &'a mut Chains,
    pub access: &'a Access<'a>,
    pub space: Space,
    /// The size of the access's region.
    pub extent: u32,
    pub site: &'a AccessSite,
    /// That of lane 0.
    pub stamp: Stamp,
    pub step: u64,
    pub warp: u32,
    pub lanes: LaneMask,
    /// By distance, the time before which barriers have ordered all accesses.
    pub floors: [Time; 3],
    /// Whether it comes late, from a journal. It then has no race and no values, and what its
    /// threads know by now they may not have known at the time.
    pub is_replay: bool,
    /// That of the page in hand.
    pub grain: Grain,
    /// See [`Self::unchanging`].
    pub unchanging: Option<LaneMask>,
}

/// Why a page's form cannot take an access.
enum Misfit {
    /// Its lines are used a few cells at a time, by too many accesses.
    Scattered,
    Other,
}

impl Visit<'_> {
    /// `rest` are the lanes that have not been dealt with.
    pub fn run(&mut self, shadow: &mut Shadow, mut rest: LaneMask) {
        let (offsets, size) = (self.access.offsets, self.access.size);
        with_vectors(
            #[inline(always)]
            || {
                if self.space == Space::Global && shadow.cell(offsets[rest.first()], size).is_some()
                {
                    rest = self.pass_orphans(shadow, rest);
                }
                shadow.prefetch_owners(offsets, rest);
                while !rest.is_empty() {
                    let wants_owners = |follows_owners| self.wants_owners(follows_owners);
                    let (page, shapes) =
                        shadow.page(offsets[rest.first()], size, self.extent, wants_owners);
                    self.grain = page.grain;
                    match self.visit_page(&mut page.form, shapes, &mut rest) {
                        Ok(()) if page.is_bulky() && self.site.is_plain => {
                            _ = page.try_owners(shapes, self.context)
                        }
                        Ok(()) => {}
                        Err(Misfit::Scattered) if page.try_owners(shapes, self.context) => {}
                        Err(_) => page.unfold(shapes, self.context.layout),
                    }
                }
            },
        );
    }

    /// For a new page. Where lanes go to small cells that are far apart, or did so in the page before,
    /// spans would only take up memory on the way to another form.
    fn wants_owners(&self, follows_owners: bool) -> bool {
        let Access { offsets, size, .. } = *self.access;
        let before = offsets.shifted_up();
        let is_far = |lane: usize| offsets[lane].abs_diff(before[lane]) >= size * CELLS_PER_LINE;
        self.site.is_plain
            && size < 4
            && (follows_owners || self.lanes.filter(is_far).count() > LANES_OF_A_SCATTER)
    }

    /// Visits the first of `rest` and perhaps more, and takes those lanes away.
    #[inline(always)]
    fn visit_page(
        &mut self,
        form: &mut Form,
        shapes: &mut Shapes,
        rest: &mut LaneMask,
    ) -> Result<(), Misfit> {
        *rest = match form {
            Form::Lines(lines) => return self.visit_line(lines, rest),
            Form::Owners(_) if !self.site.is_plain => return Err(Misfit::Other),
            Form::Owners(owners) => return self.visit_owners(owners, shapes, rest),
            Form::Unfolded(cells) if self.site.is_plain => self.visit_cells(cells, *rest),
            Form::Unfolded(cells) => self.visit_strongly(cells, *rest),
        };
        Ok(())
    }

    #[inline(always)]
    fn visit_line(&mut self, lines: &mut Table<Span>, rest: &mut LaneMask) -> Result<(), Misfit> {
        if !self.site.is_plain && !self.context.survey.isolates(Distance::Blocks) {
            return Err(Misfit::Other);
        }
        let (offsets, shift) = (self.access.offsets, self.grain.shift);
        let (starts, width) =
            (Row::from_fn(|lane| offsets[lane] >> shift), self.access.size >> shift);
        let (first, line) = (
            starts[rest.first()],
            self.grain.cell_at(offsets[rest.first()]) / CELLS_PER_LINE as usize,
        );
        let mut here = *rest & starts.lanes_where(|start| start ^ first < CELLS_PER_LINE);
        for _ in 0..MOST_LANES_IN_SLOTS {
            let (span, mut lanes) = Span::of(self.stamp, here, &starts, width);
            let mut needed = span;
            match self.admit(lines.row_mut(line), &mut needed, lanes) {
                Admission::Needless { is_general: true } if lanes != here => {
                    lanes = here;
                    self.count_too(lines.row_mut(line), span, lanes);
                }
                Admission::Needless { .. } => {}
                Admission::Needed
                    if !self.is_sliver_too_many(lines.row(line), &needed)
                        && lines.add(line, needed, FEW_SLOTS) => {}
                Admission::Needed if self.site.is_plain => return Err(Misfit::Scattered),
                Admission::Needed | Admission::Refused => break,
            }
            (here, *rest) = (here - lanes, *rest - lanes);
            if here.is_empty() {
                return Ok(());
            }
        }
        Err(Misfit::Other)
    }

    /// A warp that has more of the line is not scattering, but only short of active lanes.
    #[inline(always)]
    fn is_sliver_too_many(&self, line: &[Span], new: &Span) -> bool {
        let is_broad = |span: &Span| span.cells().count_ones() > 2;
        let is_own =
            |span: &Span| self.context.layout.distance(span.stamp(), self.stamp) == Distance::Lanes;
        let is_foreign_sliver =
            |span: &&Span| span.cells() != 0 && !is_broad(span) && !is_own(span);
        line.len() >= MOST_SLIVERS
            && !is_broad(new)
            && line.iter().filter(is_foreign_sliver).count() >= MOST_SLIVERS
            && !line.iter().any(|span| is_own(span) && is_broad(span))
    }

    /// A plain access by the first of `rest` and those after it in its page.
    #[inline(always)]
    fn visit_owners(
        &self,
        owners: &mut Owners,
        shapes: &mut Shapes,
        rest: &mut LaneMask,
    ) -> Result<(), Misfit> {
        let Access { offsets, size, .. } = *self.access;
        let number = offsets[rest.first()] / PAGE_BYTES;
        for lane in rest.iter().take_while(|&lane| offsets[lane] / PAGE_BYTES == number) {
            for cell in self.grain.cells(offsets[lane], size) {
                if !owners.take(cell, self.stamp + lane as u64, shapes, self.context) {
                    return Err(Misfit::Other);
                }
            }
            *rest -= LaneMask::only(lane);
        }
        Ok(())
    }

    /// Counts the races of `lanes`, all of which fare as the needless access `new` did.
    #[inline(never)]
    fn count_too<S: Slot>(&mut self, slots: &mut [S], mut new: S, lanes: LaneMask) {
        if !self.ledger.is_empty() {
            self.admit(slots, &mut new, lanes);
        }
    }

    /// Visits the first of `rest` and those after it in its page. Gives the lanes that are left.
    #[inline(always)]
    fn visit_cells(&mut self, page: &mut Unfolded, mut rest: LaneMask) -> LaneMask {
        let (offsets, size) = (self.access.offsets, self.access.size);
        let number = offsets[rest.first()] / PAGE_BYTES;
        while !rest.is_empty() && offsets[rest.first()] / PAGE_BYTES == number {
            let (lane, offset) = (rest.first(), offsets[rest.first()]);
            let lanes = match offsets[(lane + 1) % 32] == offset {
                true => rest & offsets.lanes_where(|other| other == offset),
                false => LaneMask::only(lane),
            };
            for cell in self.grain.cells(offset, size) {
                self.visit_cell(page, cell, lanes);
            }
            rest -= lanes;
        }
        rest
    }

    #[inline(always)]
    fn visit_cell(&mut self, page: &mut Unfolded, cell: usize, mut rest: LaneMask) {
        while !rest.is_empty() {
            let lane = rest.first();
            let mut lanes = LaneMask::only(lane);
            match self.stamp_cell(page, cell, lane) {
                Admission::Needless { is_general: true } if lanes != rest => {
                    return self.count_too(page.slots_mut(cell), self.stamp + lane as u64, rest);
                }
                Admission::Refused => {
                    lanes = if self.site.writes() { lanes } else { rest };
                    self.enter_history(page, cell, lanes);
                }
                _ if lanes != rest && self.is_crowd(rest - lanes) => {
                    return self.enter_history(page, cell, rest - lanes);
                }
                _ => {}
            }
            rest -= lanes;
        }
    }

    /// Whether these lanes, which access one cell, are many readers that must all be remembered.
    fn is_crowd(&self, lanes: LaneMask) -> bool {
        !self.site.writes()
            && !self.context.survey.isolates(Distance::Lanes)
            && lanes.count() >= MOST_LANES_IN_SLOTS
    }

    /// One lane's visit to a cell's slots. It is refused where the cell has a history, or needs one.
    #[inline(always)]
    pub(super) fn stamp_cell(
        &mut self,
        page: &mut Unfolded,
        cell: usize,
        lane: usize,
    ) -> Admission {
        if page
            .history_index(cell)
            .is_some_and(|index| !self.leave_history(page, cell, index, lane))
        {
            return Admission::Refused;
        }
        let mut new = self.stamp + lane as u64;
        match self.admit(page.slots_mut(cell), &mut new, LaneMask::only(lane)) {
            Admission::Needed if !page.add(cell, new, self.context.survey.most_slots()) => {
                Admission::Refused
            }
            admission => admission,
        }
    }

    /// Those of `lanes` that reach `cells`, which for an unfolded page is all of them.
    #[inline]
    pub(super) fn lanes_in<S: Slot>(&self, cells: Cells, new: &S, lanes: LaneMask) -> LaneMask {
        if cells == new.cells() {
            return lanes;
        }
        let own = Cells::MAX >> (CELLS_PER_LINE - (self.access.size >> self.grain.shift));
        lanes.filter(|lane| {
            own.wrapping_shl(self.access.offsets[lane] >> self.grain.shift) & cells != 0
        })
    }

    /// The lanes of a store that write what memory holds, or what a lower lane has just written.
    pub(super) fn unchanging(&mut self) -> LaneMask {
        let (Access { offsets, size, stored, contents, .. }, lanes) = (self.access, self.lanes);
        let piece = (*size).min(8);
        let is_unchanging = |lane: usize| {
            let lower =
                lanes & LaneMask::below(lane) & offsets.lanes_where(|other| other == offsets[lane]);
            (0..*size).step_by(piece as usize).all(|within| {
                let held = match lower.is_empty() {
                    true => contents.read(offsets[lane] + within, piece),
                    false => bytes_of(stored, lower.last(), within, piece),
                };
                held == bytes_of(stored, lane, within, piece)
            })
        };
        *self.unchanging.get_or_insert_with(|| {
            let first = LaneMask::only(lanes.first());
            match std::iter::once(*offsets).chain(*stored).all(|row| row.uniform(lanes).is_some()) {
                true => (lanes - first) | first.filter(is_unchanging),
                false => lanes.filter(is_unchanging),
            }
        })
    }

    #[inline(always)]
    pub(super) fn has_clocks(&self) -> bool {
        !self.is_replay && self.order.has_clocks(self.warp)
    }

    /// The lanes of `moment` that are not ordered before `lane`.
    #[inline]
    pub(super) fn unordered(&self, effort: Effort, lane: usize, moment: Moment) -> LaneMask {
        if self.is_replay {
            let is_own_warp = (moment.block, moment.warp) == (self.order.id, self.warp);
            return if is_own_warp { moment.lanes - LaneMask::only(lane) } else { moment.lanes };
        }
        let unordered = self.order.unordered_with(Effort::Glance, self.warp, lane, moment);
        if unordered.is_empty() || effort == Effort::Glance || !self.has_clocks() {
            return unordered;
        }
        // To search in vain is slow, so it is spared for what nobody has released.
        let lanes = self.context.lifetimes.released_lanes(Moment { lanes: unordered, ..moment });
        (unordered - lanes) | self.order.unordered(self.warp, lane, Moment { lanes, ..moment })
    }

    /// Whether this access is morally strong with one by a thread of `block`.
    #[inline]
    pub(super) fn is_strong_with(&self, other: &AccessSite, block: BlockId) -> bool {
        self.site.mutual_reach(other).is_some_and(|reach| {
            reach.domain(block, self.launch) == reach.domain(self.order.id, self.launch)
        })
    }

    /// Whether every access that is not strong with the earlier one is not strong with this one.
    #[inline]
    pub(super) fn covers(&self, earlier: &AccessSite, block: BlockId) -> bool {
        let site = self.site;
        let is_far = block != self.order.id;
        site.is_plain
            || site.reach == earlier.reach
                && site.unit == earlier.unit
                && (std::ptr::eq(site, earlier) || !site.is_volatile() && !earlier.is_volatile())
                && !(is_far
                    && (self.context.survey.has_narrow_scopes || site.reach != Some(Reach::Grid)))
    }

    /// Whether this strong access may pass on or take a release, which only a history can hold.
    #[inline]
    pub(super) fn may_hand_over(&self, lane: usize) -> bool {
        self.site.writes() && self.may_release(lane)
            || self.site.manner.semantics.acquires() && !self.order.dealings.is_empty()
    }

    /// Whether this strong write may be the end of a release pattern.
    #[inline]
    pub(super) fn may_release(&self, lane: usize) -> bool {
        !self.is_replay
            && (self.site.manner.semantics.releases()
                || self.order.last_release != 0
                    && (self.order.has_fenced(self.warp, lane) || !self.order.dealings.is_empty()))
    }
}
