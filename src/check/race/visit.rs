//! One warp access on its way through the shadow. Here are the common cases, which need no history.

use super::conflict::Conflict;
use super::lifetime::{Lifetimes, Prospect};
use super::order::BlockOrder;
use super::shadow::{PAGE_BYTES, Page, SPILLED, Shadow};
use super::site::{AccessSite, Reach, Sites};
use super::stamp::{Layout, Moment, NO_STAMP, Stamp};
use crate::geometry::BlockId;
use crate::lanes::LaneMask;
use crate::machine::Launch;
use crate::machine::event::{Access, Pattern};

/// More lanes than this reading one cell take less room in a history than in the planes.
const MOST_LANES_IN_PLANES: u32 = 4;

/// What the visits of one launch have in common, apart from the shadow.
#[derive(Clone, Debug)]
pub struct Context {
    pub layout: Layout,
    pub sites: Sites,
    pub lifetimes: Lifetimes,
    /// Whether some access is strong within only its block or cluster.
    pub has_narrow_scopes: bool,
    /// Whether some strong read has a result that may be used.
    pub has_observers: bool,
}

pub struct Visit<'a> {
    pub launch: &'a Launch,
    pub context: &'a Context,
    pub order: &'a mut BlockOrder,
    pub conflicts: &'a mut Vec<Conflict>,
    /// How many chains of strong writes there have been.
    pub chains: &'a mut u32,
    pub access: &'a Access<'a>,
    /// The size of the access's region.
    pub extent: u32,
    pub site: &'a AccessSite,
    /// That of lane 0.
    pub stamp: Stamp,
    pub warp: u32,
    pub lanes: LaneMask,
    /// Whether it comes late, from a journal. It then has no race and no values, and what its
    /// threads know by now they may not have known at the time.
    pub is_replay: bool,
}

impl Visit<'_> {
    pub fn run(&mut self, shadow: &mut Shadow) {
        let Access { offsets, size, pattern, .. } = *self.access;
        let is_weak_read = self.site.is_weak() && !self.site.writes();
        let mut rest = self.lanes;
        while !rest.is_empty() {
            let first = offsets[rest.first()];
            let page = shadow.page(first, size, self.extent);
            if pattern == Pattern::Contiguous && self.site.is_weak() {
                let room = (PAGE_BYTES - first % PAGE_BYTES) >> size.ilog2();
                let run = rest & LaneMask::below(rest.first() + room as usize);
                if self.stamp_run(page, run) {
                    rest -= run;
                    continue;
                }
            }
            while !rest.is_empty() && offsets[rest.first()] / PAGE_BYTES == first / PAGE_BYTES {
                let offset = offsets[rest.first()];
                let lanes = self.next_lanes(rest, is_weak_read);
                rest -= lanes;
                if !self.site.is_weak() {
                    self.visit_strongly(page, lanes.first());
                    continue;
                }
                for (index, cell) in page.cells(offset, size).enumerate() {
                    if !self.stamp_cell(page, cell, lanes) {
                        self.enter_history(page, cell, lanes, index as u32 * page.cell_size());
                    }
                }
            }
        }
    }

    /// The first of `rest`, and with it those that read the same place, where they are many.
    #[inline]
    fn next_lanes(&self, rest: LaneMask, is_weak_read: bool) -> LaneMask {
        let (offsets, lane) = (self.access.offsets, rest.first());
        if is_weak_read && offsets[(lane + 1) % 32] == offsets[lane] {
            let alike = rest.filter(|other| offsets[other] == offsets[lane]);
            if alike.count() > MOST_LANES_IN_PLANES {
                return alike;
            }
        }
        LaneMask::only(lane)
    }

    /// Stamps a weak access by neighbouring lanes to neighbouring cells, if the cells are unused or
    /// the lanes' own.
    #[inline]
    fn stamp_run(&self, page: &mut Page, lanes: LaneMask) -> bool {
        let (size, count) = (self.access.size, lanes.last() + 1 - lanes.first());
        let cells = page.cells(self.access.offsets[lanes.first()], size * count as u32);
        let first = self.stamp + lanes.first() as u64;
        let cells_per_lane = size.ilog2() - page.cell_size().ilog2();
        let stamps = || (0u64..).map(move |cell| first + (cell >> cells_per_lane));
        let owner_bits = self.context.layout.thread_bits() | SPILLED;
        let is_free = |plane: &[Stamp]| {
            let old = &plane[cells.clone()];
            let others = || old.iter().zip(stamps()).fold(0, |bits, (old, new)| bits | old ^ new);
            old.iter().fold(NO_STAMP, |any, old| any | old) == NO_STAMP
                || others() & owner_bits == 0
        };
        if !is_free(&page.writes) {
            return false;
        }
        let plane = if self.site.writes() {
            page.reads.iter().all(|plane| is_free(plane)).then_some(&mut page.writes)
        } else {
            let free = page.reads.iter().position(|plane| is_free(plane));
            free.or_else(|| page.add_read_plane()).map(|plane| &mut page.reads[plane])
        };
        let Some(plane) = plane else { return false };
        plane[cells].iter_mut().zip(stamps()).for_each(|(cell, stamp)| *cell = stamp);
        true
    }

    /// Stamps one cell, if that takes no history: nothing races, and nothing needed is lost.
    #[inline]
    pub(super) fn stamp_cell(&self, page: &mut Page, cell: usize, lanes: LaneMask) -> bool {
        let (write, lane) = (page.writes[cell], lanes.first());
        if write >= SPILLED || lanes != LaneMask::only(lane) {
            return false;
        }
        if !self.site.writes() {
            return self.follows(write, lane) && self.stamp_read(page, cell, lane);
        }
        if !page.reads.iter().all(|plane| self.follows(plane[cell], lane)) {
            return false;
        }
        if self.may_replace_write(write, lane) {
            page.writes[cell] = self.stamp + lane as u64;
            return true;
        }
        self.is_unobservable_update(lane) && self.is_orphaned_twin(write)
    }

    /// Fails where the planes are full.
    #[inline]
    pub(super) fn stamp_read(&self, page: &mut Page, cell: usize, lane: usize) -> bool {
        let free = page.reads.iter().position(|plane| self.supersedes(plane[cell], lane));
        match free.or_else(|| page.add_read_plane()) {
            Some(plane) => page.reads[plane][cell] = self.stamp + lane as u64,
            None => {
                return self.site.is_weak()
                    && page.reads.iter().any(|plane| self.is_orphaned_twin(plane[cell]));
            }
        }
        true
    }

    #[inline]
    fn may_replace_write(&self, write: Stamp, lane: usize) -> bool {
        if self.site.is_weak() {
            return self.follows(write, lane);
        }
        if self.may_release(lane) {
            return false;
        }
        if write == NO_STAMP {
            return true;
        }
        let layout = self.context.layout;
        let (earlier, block) =
            (&self.context.sites[layout.site(write)], layout.thread(write).block);
        self.site.observes() && self.is_strong_with(earlier, block) && self.covers(earlier, block)
            || self.is_own(write, lane) && layout.site(write) == layout.site(self.stamp)
    }

    #[inline]
    fn is_own(&self, earlier: Stamp, lane: usize) -> bool {
        (earlier ^ (self.stamp + lane as u64)) & self.context.layout.thread_bits() == 0
    }

    #[inline]
    pub(super) fn follows(&self, earlier: Stamp, lane: usize) -> bool {
        earlier == NO_STAMP
            || self.is_own(earlier, lane)
            || self.unordered(lane, self.context.layout.moment(earlier)).is_empty()
    }

    #[inline]
    fn supersedes(&self, read: Stamp, lane: usize) -> bool {
        let layout = self.context.layout;
        self.follows(read, lane)
            && (read == NO_STAMP
                || self.site.is_weak()
                || self.covers(&self.context.sites[layout.site(read)], layout.thread(read).block))
    }

    /// Whether this is an atomic that no thread can be ordered after by reading it.
    #[inline]
    pub(super) fn is_unobservable_update(&self, lane: usize) -> bool {
        let Context { has_observers, has_narrow_scopes, .. } = *self.context;
        self.site.is_update()
            && self.site.reach == Some(Reach::Grid)
            && !has_observers
            && !has_narrow_scopes
            && !self.may_release(lane)
    }

    /// Whether `earlier` is from this site, and nothing will ever be ordered after it.
    fn is_orphaned_twin(&self, earlier: Stamp) -> bool {
        let Context { layout, lifetimes, .. } = self.context;
        layout.site(earlier) == layout.site(self.stamp)
            && lifetimes.prospect(layout.moment(earlier)) == Prospect::Orphaned
    }

    /// The lanes of `moment` that are not ordered before `lane`.
    #[inline]
    pub(super) fn unordered(&self, lane: usize, moment: Moment) -> LaneMask {
        if !self.is_replay {
            self.order.unordered(self.warp, lane, moment)
        } else if (moment.block, moment.warp) == (self.order.id, self.warp) {
            moment.lanes - LaneMask::only(lane)
        } else {
            moment.lanes
        }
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
        site.is_weak()
            || site.reach == earlier.reach
                && site.unit == earlier.unit
                && (std::ptr::eq(site, earlier) || !site.is_volatile() && !earlier.is_volatile())
                && !(is_far && (self.context.has_narrow_scopes || site.reach != Some(Reach::Grid)))
    }

    /// Whether this strong write may be the end of a release pattern.
    #[inline]
    pub(super) fn may_release(&self, lane: usize) -> bool {
        let has_fenced = || {
            let knowledge = self.order.knowledge(self.warp, lane);
            knowledge.is_some_and(|knowledge| !knowledge.fenced.is_empty())
        };
        !self.is_replay
            && (self.site.manner.semantics.releases()
                || self.order.last_release != 0
                    && (has_fenced() || !self.order.dealings.is_empty()))
    }
}
