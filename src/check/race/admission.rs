//! An access meets the slots of a cell or of a line, all of whose cells are judged at once.
//!
//! Slots hold no values, chains or releases, and give no witness. They can do without because:
//! - a race is counted here only if the ledger has one like it;
//! - a cell's writes all wrote what memory holds, unless the ledger says that they were overwritten;
//! - its strong writes are all of one chain, which nobody has observed from outside their order.
//!
//! Whatever would break one of these is refused, and goes to a history.

use super::cause::Distance;
use super::clock::Effort;
use super::conflict::Excuse;
use super::context::Context;
use super::lifetime::Prospect;
use super::site::{AccessSite, Reach, SiteId};
use super::slot::{Cells, MOST_SLOTS, Slot, each_cell, set_bits};
use super::stamp::{Moment, Stamp};
use super::visit::Visit;
use crate::lanes::LaneMask;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// All is checked, and the slots have lost what it stands for. It must be added to them.
    Needed,
    /// Others race with all that it could. `is_general` if any lane of its warp would fare the same.
    Needless { is_general: bool },
    /// The slots are as they were.
    Refused,
}

/// A slot's cells that the present access shares.
struct Overlap<'a> {
    earlier: &'a AccessSite,
    distance: Distance,
    /// Those where it is the same thread.
    own: Cells,
    ordered: Cells,
    unordered: Cells,
    /// Whether the two race unless they are ordered.
    clashes: bool,
}

impl<'a> Visit<'a> {
    /// `new` is the access of `lanes`, and loses the cells where it is needless.
    #[inline(always)]
    pub(super) fn admit<S: Slot>(
        &mut self,
        slots: &mut [S],
        new: &mut S,
        lanes: LaneMask,
    ) -> Admission {
        let (mut replaced, mut twins) = ([0; MOST_SLOTS], [0; MOST_SLOTS]);
        let (mut with_replaced, mut with_twins, mut is_general) = (0, 0, true);
        for (at, old) in slots.iter().enumerate().take(MOST_SLOTS) {
            if old.cells() & new.cells() == 0 {
                continue;
            }
            let overlap = self.overlap(old, new);
            let Some(cells) = self.replaced_in(old, &overlap) else { return Admission::Refused };
            if overlap.clashes {
                is_general &= overlap.distance != Distance::Lanes && !self.has_clocks();
                if overlap.unordered != 0 {
                    match self.count_races(old, new, overlap.unordered, lanes) {
                        Some(counts_alike) => is_general &= counts_alike,
                        None => return Admission::Refused,
                    }
                }
            }
            replaced[at] = cells;
            with_replaced |= u64::from(cells != 0) << at;
            if overlap.unordered & !cells != 0 && self.is_twin(old, overlap.earlier) {
                twins[at] = overlap.unordered & !cells;
                with_twins |= 1 << at;
            }
        }
        for at in set_bits(with_replaced) {
            slots[at].remove(replaced[at]);
        }
        if with_twins != 0 {
            new.remove(self.thin_twins(slots, with_twins, &mut twins));
        }
        if new.cells() == 0 { Admission::Needless { is_general } } else { Admission::Needed }
    }

    /// Whether the access races with the orphans of this one's site. `None` unless that is so for all
    /// of them and for good, and it leaves them as they are.
    pub(super) fn races_with_orphans_like(&self, orphan: Stamp) -> Option<bool> {
        let overlap = self.overlap(&orphan, &self.stamp);
        let earlier = overlap.earlier;
        let may_vary = !self.site.is_plain
            && (self.site.is_volatile_data_with(earlier)
                || self.site.mutual_reach(earlier) == Some(Reach::Cluster));
        let is_simple = !may_vary
            && self.replaced_in(&orphan, &overlap) == Some(0)
            && (!std::ptr::eq(earlier, self.site) || self.is_twin(&orphan, earlier));
        is_simple.then_some(overlap.clashes)
    }

    #[inline(always)]
    fn overlap<S: Slot>(&self, old: &S, new: &S) -> Overlap<'a> {
        let (layout, stamp, both) = (self.context.layout, old.stamp(), old.cells() & new.cells());
        let (earlier, distance) = (self.context.site_of(stamp), layout.distance(stamp, self.stamp));
        let clashes = (self.site.writes() || earlier.writes())
            && (self.site.is_plain
                || self.site.is_volatile_data_with(earlier)
                || !self.is_strong_with(earlier, layout.thread(stamp).block));
        let own = if distance == Distance::Lanes { both & old.agreeing(new) } else { 0 };
        let mut unordered =
            if layout.time(stamp) < self.floors[distance as usize] { 0 } else { both & !own };
        if unordered != 0 && self.has_clocks() {
            unordered = self.unordered_by_clocks(old, new, unordered, clashes);
        }
        Overlap { earlier, distance, own, ordered: both & !unordered, unordered, clashes }
    }

    #[inline(never)]
    fn unordered_by_clocks<S: Slot>(&self, old: &S, new: &S, cells: Cells, clashes: bool) -> Cells {
        let (moment, effort) = (
            self.context.layout.moment(old.stamp()),
            if clashes { Effort::Exact } else { Effort::Glance },
        );
        let unordered = each_cell(cells).filter(|&cell| {
            let moment = Moment { lanes: LaneMask::only(old.lane_at(cell)), ..moment };
            !self.unordered(effort, new.lane_at(cell), moment).is_empty()
        });
        unordered.fold(0, |all, cell| all | 1 << cell)
    }

    #[inline(always)]
    fn covers_slot(&self, old: &impl Slot) -> bool {
        let (layout, stamp) = (self.context.layout, old.stamp());
        self.site.is_plain || self.covers(self.context.site_of(stamp), layout.thread(stamp).block)
    }

    /// See [`Self::thin_twins`].
    #[inline(always)]
    fn is_twin(&self, old: &impl Slot, earlier: &AccessSite) -> bool {
        std::ptr::eq(earlier, self.site)
            && (self.covers_slot(old)
                || self.context.survey.has_inert_atomics && earlier.is_update())
    }

    /// The cells in which the access can stand for `old`, or `None` if the two cannot share slots.
    #[inline(always)]
    fn replaced_in(&self, old: &impl Slot, overlap: &Overlap) -> Option<Cells> {
        let (site, &Overlap { earlier, own, ordered, unordered, clashes, .. }) =
            (self.site, overlap);
        match (site.writes(), earlier.writes()) {
            (false, false) => Some(if self.covers_slot(old) { ordered } else { 0 }),
            (false, true) if site.is_plain || earlier.is_plain => Some(0),
            (false, true) => (unordered == 0 || !site.observes()).then_some(0),
            // A read that a lock's earlier holder made would be ever harder to find in the clocks.
            (true, false) => {
                Some(if site.is_plain && self.has_clocks() { ordered & !own } else { 0 })
            }
            (true, true) if site.is_plain => {
                let breaks_chain =
                    unordered != 0 && !earlier.is_plain && self.context.survey.has_observers;
                (!breaks_chain).then_some(ordered)
            }
            (true, true) if site.is_store() => {
                (std::ptr::eq(site, earlier) && own == ordered | unordered).then_some(own)
            }
            (true, true) if earlier.is_plain => (ordered == 0).then_some(0),
            (true, true) if earlier.is_update() && self.context.survey.has_inert_atomics => {
                Some(if self.covers_slot(old) { ordered } else { 0 })
            }
            (true, true) if clashes || !self.covers_slot(old) => None,
            // An atomic can stand for the writes that it observes.
            (true, true) if site.observes() => Some(ordered | unordered),
            (true, true) => earlier.is_update().then_some(ordered),
        }
    }

    /// Counts the races of `lanes` with `old` in `cells`, and says whether that was the same for
    /// each. `None` if one of them needs a witness.
    #[inline(always)]
    fn count_races<S: Slot>(
        &mut self,
        old: &S,
        new: &S,
        cells: Cells,
        lanes: LaneMask,
    ) -> Option<bool> {
        let layout = self.context.layout;
        let known =
            self.ledger.known([layout.site(old.stamp()), layout.site(self.stamp)], self.space);
        let Some(tally) = known.tally(None, layout.distance(old.stamp(), self.stamp)) else {
            return self.count_excused_races(old, new, cells, lanes);
        };
        let racing = self.lanes_in(cells, new, lanes);
        self.ledger.count(tally, self.step, racing);
        Some(true)
    }

    #[inline(never)]
    fn count_excused_races<S: Slot>(
        &mut self,
        old: &S,
        new: &S,
        cells: Cells,
        lanes: LaneMask,
    ) -> Option<bool> {
        let (layout, id) = (self.context.layout, self.context.layout.site(old.stamp()));
        let (earlier, distance) =
            (&self.context.sites[id], layout.distance(old.stamp(), self.stamp));
        let known = self.ledger.known([id, layout.site(self.stamp)], self.space);
        let equal = self.equal_lanes(id);
        let racing = self.lanes_in(cells, new, lanes);
        if equal.contains(racing) {
            self.ledger.count(known.tally(Some(Excuse::SameValue), distance)?, self.step, racing);
            return Some(equal.contains(self.lanes - LaneMask::below(racing.first())));
        }
        for cell in each_cell(cells) {
            let (stamp, lane) = (old.stamp() + old.lane_at(cell) as u64, new.lane_at(cell));
            let tally =
                known.tally(self.excuse(stamp, earlier, lane, equal.has(lane)), distance)?;
            self.ledger.count(tally, self.step, LaneMask::only(lane));
        }
        Some(false)
    }

    /// The lanes that store just what the remembered accesses from `earlier` did.
    pub(super) fn equal_lanes(&mut self, earlier: SiteId) -> LaneMask {
        let may_be_equal = self.context.sites[earlier].is_store()
            && self.site.is_store()
            && !self.ledger.is_overwritten(earlier);
        if may_be_equal { self.unchanging() } else { LaneMask::NONE }
    }

    /// Twins are unordered accesses from the present site: `twins` has the cells of each slot in
    /// `slots_with`. One that is an orphan races with all that the access could. So do two, where only
    /// barriers of the whole block order them and they are as far apart as any two of the three.
    /// Gives the cells where the access is needless, and drops a twin where that is.
    #[inline(always)]
    fn thin_twins<S: Slot>(
        &self,
        slots: &mut [S],
        slots_with: u64,
        twins: &mut [Cells; MOST_SLOTS],
    ) -> Cells {
        let Context { layout, survey, lifetimes, .. } = self.context;
        let (mut needless, mut orphaned, mut paired) = (0, 0, 0);
        for one in set_bits(slots_with) {
            let stamp = slots[one].stamp();
            let distance = layout.distance(stamp, self.stamp);
            for other in set_bits(slots_with & !1 << one) {
                let (both, apart) =
                    (twins[one] & twins[other], layout.distance(stamp, slots[other].stamp()));
                paired |= both;
                if apart >= distance && survey.isolates(apart) {
                    needless |= both;
                } else if apart < distance && survey.isolates(distance) {
                    slots[other].remove(both & !needless);
                    twins[other] &= !both | needless;
                    paired &= !both | needless;
                }
            }
            let moment = || Moment { lanes: slots[one].lanes(), ..layout.moment(stamp) };
            if distance == Distance::Blocks
                && twins[one] & !needless != 0
                && lifetimes.prospect(moment()) == Prospect::Orphaned
            {
                orphaned |= twins[one];
            }
        }
        // A lone store is taken to have written what memory holds.
        needless | if self.site.is_store() { orphaned & paired } else { orphaned }
    }
}
