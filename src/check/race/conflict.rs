//! The general case of a visit: an access meets a cell's whole history.

use smallvec::SmallVec;

use super::history::{Census, Entry, Group, History, Link};
use super::shadow::Page;
use super::site::{AccessSite, Reach};
use super::stamp::{NO_STAMP, Stamp};
use super::visit::Visit;
use crate::lanes::{LaneMask, Row};

/// A group this long is worth remembering as settled.
const LONG_GROUP: usize = 8;

/// What makes a race less than an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Excuse {
    SameValue,
    /// Volatile accesses by lanes of one warp, on a machine that runs them in step.
    Lockstep,
    LacksOnlyAcquire,
}

/// A race of one lane of the present access.
#[derive(Clone, Copy, Debug)]
pub struct Conflict {
    pub earlier: Stamp,
    /// That of the whole cell.
    pub earlier_value: Option<u64>,
    pub lane: usize,
    pub cell: Cell,
    pub excuse: Option<Excuse>,
}

#[derive(Clone, Copy, Debug)]
pub struct Cell {
    /// In the region.
    pub offset: u32,
    pub size: u32,
}

/// The `size` bytes that lie `within` bytes into a lane's part of `rows`.
pub fn bytes_of(rows: &[Row], lane: usize, within: u32, size: u32) -> u64 {
    let word = |index: u32| rows.get(index as usize).map_or(0, |row| u64::from(row[lane]));
    let words = word(within / 4) | word(within / 4 + 1) << 32;
    words >> (8 * (within % 4)) & u64::MAX >> (64 - 8 * size)
}

impl<'a> Visit<'a> {
    /// A weak access by one lane, or the same read by several. The cell is `within` bytes into it.
    #[inline(never)]
    pub(super) fn enter_history(
        &mut self,
        page: &mut Page,
        index: usize,
        lanes: LaneMask,
        within: u32,
    ) {
        let lane = lanes.first();
        let cell = Cell { offset: self.access.offsets[lane] + within, size: page.cell_size() };
        let slot = match page.history_index(index) {
            Some(slot) => slot,
            None if lanes == LaneMask::only(lane)
                && self.race_in_planes(page, index, lane, cell) =>
            {
                return;
            }
            None => self.spill(page, index, lane, cell),
        };
        let (history, entry) = (&mut page.histories[slot], self.entry(lanes, cell));
        let overwrites = self.site.writes();
        history
            .groups
            .retain(|group| !(self.check_group(group, lanes, cell, entry.value) && overwrites));
        if overwrites {
            history.end_chain();
            if history.groups.is_empty() {
                return page.unspill(index, slot, self.stamp + lane as u64);
            }
        }
        self.record(history, entry);
    }

    /// One lane's strong access. All its cells are checked before it learns from any, and it has
    /// learnt from all before it releases.
    #[inline(never)]
    pub(super) fn visit_strongly(&mut self, page: &mut Page, lane: usize) {
        let (lanes, start, size) =
            (LaneMask::only(lane), self.access.offsets[lane], page.cell_size());
        let mut met = SmallVec::<[(usize, Cell, Entry); 2]>::new();
        for (index, offset) in
            page.cells(start, self.access.size).zip((start..).step_by(size as usize))
        {
            if self.stamp_cell(page, index, lanes) {
                continue;
            }
            let cell = Cell { offset, size };
            let slot =
                page.history_index(index).unwrap_or_else(|| self.spill(page, index, lane, cell));
            let entry = self.entry(lanes, cell);
            for group in &mut page.histories[slot].groups {
                self.check_group(group, lanes, cell, entry.value);
            }
            met.push((slot, cell, entry));
        }
        if self.site.listens() {
            for &(slot, cell, _) in &met {
                self.take_from(&mut page.histories[slot], lane, cell);
            }
        }
        for (slot, cell, mut entry) in met {
            let history = &mut page.histories[slot];
            if self.site.writes() {
                self.leave_in(history, lane, cell);
                entry.link = history.link;
            }
            self.record(history, entry);
        }
    }

    #[inline]
    fn entry(&self, lanes: LaneMask, cell: Cell) -> Entry {
        let rows = if self.site.writes() { self.access.stored } else { self.access.loaded };
        let value = self.value_in(rows, lanes.first(), cell);
        Entry { stamp: self.stamp, lanes, value, has_value: true, link: Link::default() }
    }

    /// A weak read and a write that race can both stay in the planes, so that a race on every word of
    /// a buffer takes no more room than none. Says whether that is the case here.
    fn race_in_planes(&mut self, page: &mut Page, index: usize, lane: usize, cell: Cell) -> bool {
        let (context, write) = (self.context, page.writes[index]);
        let site_of = |stamp| &context.sites[context.layout.site(stamp)];
        let mut racing = SmallVec::<[Stamp; 2]>::new();
        match (self.site.writes(), self.follows(write, lane)) {
            (true, true) => {
                let reads = page.reads.iter().map(|plane| plane[index]);
                racing.extend(reads.filter(|&read| !self.follows(read, lane)));
                page.writes[index] = self.stamp + lane as u64;
            }
            (false, false) if site_of(write).is_weak() && self.stamp_read(page, index, lane) => {
                racing.push(write)
            }
            _ => return false,
        }
        let held = self.value_in(self.access.loaded, lane, cell);
        for earlier in racing {
            let earlier_value = (write == NO_STAMP || write == earlier).then_some(held);
            let excuse = self.excuse(earlier, site_of(earlier), lane, false);
            self.conflicts.push(Conflict { earlier, earlier_value, lane, cell, excuse });
        }
        true
    }

    /// The cell's part of what `lane` loads or stores, or what memory holds if `rows` do not say.
    fn value_in(&self, rows: &[Row], lane: usize, cell: Cell) -> u64 {
        if rows.is_empty() {
            return self.access.contents.read(cell.offset, cell.size);
        }
        bytes_of(rows, lane, cell.offset - self.access.offsets[lane], cell.size)
    }

    fn spill(&mut self, page: &mut Page, index: usize, lane: usize, cell: Cell) -> usize {
        let layout = self.context.layout;
        let write = page.writes[index];
        let held = if self.is_from_this_instruction(write, lane) {
            self.value_in(self.access.stored, write as usize % 32, cell)
        } else {
            self.value_in(self.access.loaded, lane, cell)
        };
        let mut history = History::default();
        for read in page.reads.iter().map(|plane| plane[index]).filter(|&read| read != NO_STAMP) {
            let value = (write == NO_STAMP).then_some(held);
            history.record(layout, Entry::of_thread(read, value, Link::default()), false);
        }
        if write != NO_STAMP {
            let site = &self.context.sites[layout.site(write)];
            if !site.is_weak() {
                (history.strong_write, history.link) = (write, self.new_chain());
            }
            // An atomic that nobody observes may stand for later ones, which changed the value.
            let value = (!site.is_update() || site.observes()).then_some(held);
            history.record(layout, Entry::of_thread(write, value, history.link), true);
        }
        page.spill(index, history)
    }

    /// Whether `earlier` is a lower lane of this very access, at the same place as `lane`.
    fn is_from_this_instruction(&self, earlier: Stamp, lane: usize) -> bool {
        let (other, offsets) = (earlier as usize % 32, self.access.offsets);
        earlier & !31 == self.stamp
            && other < lane
            && self.lanes.has(other)
            && offsets[other] == offsets[lane]
    }

    /// Notes a conflict for each of `lanes` that races with the group, and says whether none does.
    fn check_group(&mut self, group: &mut Group, lanes: LaneMask, cell: Cell, value: u64) -> bool {
        let earlier = &self.context.sites[group.site];
        if self.is_replay || !earlier.writes() && !self.site.writes() {
            return true;
        }
        let is_data = self.site.is_volatile_data_with(earlier);
        let all_strong = match group.only_block {
            Some(block) => self.is_strong_with(earlier, block),
            None => self.site.mutual_reach(earlier) == Some(Reach::Grid),
        };
        if all_strong && !is_data || self.is_settled(group) {
            return true;
        }
        let before = self.conflicts.len();
        for lane in lanes.iter() {
            let conflict = self.gravest_conflict(group, earlier, lane, cell, value);
            self.conflicts.extend(conflict);
        }
        self.conflicts.len() == before
    }

    fn is_settled(&self, group: &mut Group) -> bool {
        let order = &*self.order;
        let is_known = |entry: &Entry| {
            order.is_known_to_all(entry.moment(self.context.layout))
                || entry.link.is_observed_by(&order.inherited)
        };
        if group.settled_for != Some(order.id)
            && group.entries.len() > LONG_GROUP
            && is_known(&group.entries[group.suspect as usize])
            && group.entries.iter().rev().all(is_known)
        {
            group.settled_for = Some(order.id);
        }
        group.settled_for == Some(order.id)
    }

    fn gravest_conflict(
        &self,
        group: &mut Group,
        earlier: &AccessSite,
        lane: usize,
        cell: Cell,
        value: u64,
    ) -> Option<Conflict> {
        let (start, mut mild) = (group.suspect as usize, None);
        for at in (start..group.entries.len()).chain(0..start) {
            let entry = &group.entries[at];
            let Some(stamp) = self.racing_thread(entry, earlier, lane) else { continue };
            let is_equal = earlier.is_store() && self.site.is_store() && entry.value == value;
            let excuse = self.excuse(stamp, earlier, lane, is_equal);
            let earlier_value = entry.has_value.then_some(entry.value);
            let conflict = Conflict { earlier: stamp, earlier_value, lane, cell, excuse };
            match excuse {
                Some(Excuse::SameValue) if !group.has_one_value => mild = mild.or(Some(conflict)),
                Some(Excuse::Lockstep) => mild = Some(conflict),
                _ => {
                    group.suspect = at as u32;
                    return Some(conflict);
                }
            }
        }
        mild
    }

    /// The stamp of a thread of `entry` that `lane` races with.
    #[inline]
    fn racing_thread(&self, entry: &Entry, earlier: &AccessSite, lane: usize) -> Option<Stamp> {
        let moment = entry.moment(self.context.layout);
        let unordered = self.unordered(lane, moment);
        let is_safe = unordered.is_empty()
            || self.is_strong_with(earlier, moment.block)
                && !self.site.is_volatile_data_with(earlier)
            || (self.order.knowledge(self.warp, lane))
                .is_some_and(|knowledge| entry.link.is_observed_by(&knowledge.known));
        (!is_safe).then(|| entry.stamp + unordered.first() as u64)
    }

    #[inline]
    fn excuse(
        &self,
        stamp: Stamp,
        earlier: &AccessSite,
        lane: usize,
        is_equal: bool,
    ) -> Option<Excuse> {
        if is_equal {
            return Some(Excuse::SameValue);
        }
        let moment = self.context.layout.moment(stamp);
        if self.launch.arch.is_lockstep()
            && (moment.block, moment.warp) == (self.order.id, self.warp)
            && !earlier.is_weak()
            && !self.site.is_weak()
            && !self.is_from_this_instruction(stamp, lane)
        {
            return Some(Excuse::Lockstep);
        }
        let knowledge = self.order.knowledge(self.warp, lane)?;
        let is_pending = knowledge.pending.iter().any(|clock| clock.knows(moment));
        (is_pending && !knowledge.passed_over.knows(moment)).then_some(Excuse::LacksOnlyAcquire)
    }

    fn record(&self, history: &mut History, entry: Entry) {
        let (layout, census) = (self.context.layout, self.census());
        let is_needless = |group: &mut Group| {
            (self.site.is_weak() || self.is_unobservable_update(entry.lanes.first()))
                && group.has_orphans_for(entry.value, &census, self.order.id)
        };
        if history.group(layout.site(self.stamp)).is_some_and(is_needless) {
            return;
        }
        let group = history.record(layout, entry, self.site.is_store());
        if group.is_due_for_thinning() {
            group.thin(&census, |old| {
                let moment = old.moment(layout);
                // To observe a later chain is not to observe this one.
                self.unordered(entry.lanes.first(), moment).is_empty()
                    && self.covers(self.site, moment.block)
                    && old.link.chain == entry.link.chain
            });
        }
    }

    pub(super) fn census(&self) -> Census<'a> {
        let (layout, lifetimes) = (self.context.layout, &self.context.lifetimes);
        Census { launch: self.launch, layout, lifetimes, site: self.site }
    }
}
