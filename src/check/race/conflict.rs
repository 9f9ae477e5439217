//! The general case of a visit: an access meets a cell's whole history.

use smallvec::SmallVec;

use super::admission::Admission;
use super::clock::Effort;
use super::history::{Census, Entry, Group, History, Link};
use super::shadow::{PAGE_BYTES, Unfolded};
use super::site::{AccessSite, Reach};
use super::stamp::Stamp;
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
    /// A plain access by one lane, or the same read by several, to the page's cell number `index`.
    #[inline(never)]
    pub(super) fn enter_history(&mut self, page: &mut Unfolded, index: usize, lanes: LaneMask) {
        let lane = lanes.first();
        let (cell, slot) = (self.cell(index, lane), self.history_of(page, index, lane));
        let (history, entry) = (&mut page.histories[slot], self.entry(lanes, cell));
        let overwrites = self.site.writes();
        history
            .groups
            .retain(|group| !(self.check_group(group, lanes, cell, entry.value) && overwrites));
        if overwrites {
            history.end_chain();
            if history.groups.is_empty() {
                return page.unspill(index, slot, &[self.stamp + lane as u64]);
            }
        }
        self.record(history, entry);
    }

    /// A strong access by the first of `rest` and those after it in its page. Gives the other lanes.
    #[inline(never)]
    pub(super) fn visit_strongly(&mut self, page: &mut Unfolded, mut rest: LaneMask) -> LaneMask {
        let offsets = self.access.offsets;
        let number = offsets[rest.first()] / PAGE_BYTES;
        let takes_turns = self.takes_turns();
        while !rest.is_empty() && offsets[rest.first()] / PAGE_BYTES == number {
            let (lane, index) = (rest.first(), self.grain.cell_at(offsets[rest.first()]));
            let is_done = takes_turns
                && page.history_index(index).is_some_and(|slot| {
                    self.take_turn(&mut page.histories[slot], lane, self.cell(index, lane))
                });
            if !is_done {
                self.visit_lane_strongly(page, lane);
            }
            rest -= LaneMask::only(lane);
        }
        rest
    }

    #[inline]
    fn visit_lane_strongly(&mut self, page: &mut Unfolded, lane: usize) {
        let (hands_over, mut met) = (self.may_hand_over(lane), SmallVec::<[_; 2]>::new());
        for index in self.grain.cells(self.access.offsets[lane], self.access.size) {
            if hands_over || self.stamp_cell(page, index, lane) == Admission::Refused {
                met.push(self.check_strongly(page, index, lane));
            }
        }
        self.hand_over(page, lane, &met);
    }

    #[inline]
    fn check_strongly(
        &mut self,
        page: &mut Unfolded,
        index: usize,
        lane: usize,
    ) -> (usize, Cell, Entry) {
        let (cell, slot) = (self.cell(index, lane), self.history_of(page, index, lane));
        let entry = self.entry(LaneMask::only(lane), cell);
        for group in &mut page.histories[slot].groups {
            self.check_group(group, entry.lanes, cell, entry.value);
        }
        (slot, cell, entry)
    }

    /// All of a lane's cells are checked before it learns from any, and it has learnt from all before
    /// it releases.
    #[inline]
    fn hand_over(&mut self, page: &mut Unfolded, lane: usize, met: &[(usize, Cell, Entry)]) {
        if self.site.listens() {
            for &(slot, cell, _) in met {
                self.take_from(&mut page.histories[slot], lane, cell);
            }
        }
        for &(slot, cell, mut entry) in met {
            let history = &mut page.histories[slot];
            if self.site.writes() {
                self.leave_in(history, lane, cell);
                entry.link = history.link;
            }
            self.record(history, entry);
        }
    }

    /// The page's cell number `index`, which `lane` reaches.
    #[inline]
    pub(super) fn cell(&self, index: usize, lane: usize) -> Cell {
        let start = self.access.offsets[lane] / PAGE_BYTES * PAGE_BYTES;
        Cell { offset: start + ((index as u32) << self.grain.shift), size: self.grain.cell_size() }
    }

    #[inline]
    pub(super) fn entry(&self, lanes: LaneMask, cell: Cell) -> Entry {
        let rows = if self.site.writes() { self.access.stored } else { self.access.loaded };
        let value = self.value_in(rows, lanes.first(), cell);
        Entry { stamp: self.stamp, lanes, value, has_value: true, link: Link::default() }
    }

    /// The cell's part of what `lane` loads or stores, or what memory holds if `rows` do not say.
    pub(super) fn value_in(&self, rows: &[Row], lane: usize, cell: Cell) -> u64 {
        if rows.is_empty() {
            return self.access.contents.read(cell.offset, cell.size);
        }
        bytes_of(rows, lane, cell.offset - self.access.offsets[lane], cell.size)
    }

    /// Whether `earlier` is a lower lane of this very access, at the same place as `lane`.
    pub(super) fn is_from_this_instruction(&self, earlier: Stamp, lane: usize) -> bool {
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
        // What a thread has heard of lately is the quickest to find in its clocks.
        let knowledge = self.order.knowledge(self.warp, lane);
        let length = group.entries.len();
        let is_newest_first =
            length > LONG_GROUP && knowledge.is_some_and(|own| !own.pending.is_empty());
        let places = (start..length).chain(0..start).zip((0..length).rev());
        for at in places.map(
            |(from_suspect, from_newest)| if is_newest_first { from_newest } else { from_suspect },
        ) {
            let entry = &group.entries[at];
            let Some(stamp) = self.racing_thread(entry, earlier, lane) else { continue };
            let is_equal = earlier.is_store()
                && self.site.is_store()
                && entry.has_value
                && entry.value == value;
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
        let unordered = self.unordered(Effort::Exact, lane, moment);
        let is_safe = unordered.is_empty()
            || self.is_strong_with(earlier, moment.block)
                && !self.site.is_volatile_data_with(earlier)
            || (self.order.knowledge(self.warp, lane))
                .is_some_and(|knowledge| entry.link.is_observed_by(&knowledge.known));
        (!is_safe).then(|| entry.stamp + unordered.first() as u64)
    }

    #[inline]
    pub(super) fn excuse(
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
        let is_pending = !knowledge.pending.is_empty()
            && !self.context.lifetimes.released_lanes(moment).is_empty()
            && knowledge.pending.iter().any(|clock| clock.knows(moment));
        (is_pending && !knowledge.passed_over.knows(moment)).then_some(Excuse::LacksOnlyAcquire)
    }

    fn record(&self, history: &mut History, entry: Entry) {
        let (layout, census) = (self.context.layout, self.census());
        let is_needless = |group: &mut Group| {
            (self.site.is_plain || self.is_unobservable_update(entry.lanes.first()))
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
                self.unordered(Effort::Glance, entry.lanes.first(), moment).is_empty()
                    && self.covers(self.site, moment.block)
                    && old.link.chain == entry.link.chain
            });
        }
    }

    /// Whether this is an atomic that no thread can be ordered after by reading it.
    #[inline]
    fn is_unobservable_update(&self, lane: usize) -> bool {
        self.site.is_update()
            && self.context.survey.leaves_unobserved(self.site)
            && !self.may_release(lane)
    }

    pub(super) fn census(&self) -> Census<'a> {
        let (layout, lifetimes) = (self.context.layout, &self.context.lifetimes);
        Census { launch: self.launch, layout, lifetimes, site: self.site }
    }
}
