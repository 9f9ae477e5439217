//! A cell's moves from slots to a history, and back.

use smallvec::SmallVec;

use super::cause::Distance;
use super::conflict::Cell;
use super::context::Context;
use super::history::{Entry, Group, History, Link};
use super::lifetime::Prospect;
use super::shadow::Unfolded;
use super::slot::FEW_SLOTS;
use super::stamp::Stamp;
use super::visit::Visit;

impl Visit<'_> {
    /// The index of the history of the page's cell number `index`, which `lane` has come to.
    #[inline]
    pub(super) fn history_of(&mut self, page: &mut Unfolded, index: usize, lane: usize) -> usize {
        page.history_index(index).unwrap_or_else(|| self.spill(page, index, lane))
    }

    #[inline(never)]
    fn spill(&mut self, page: &mut Unfolded, index: usize, lane: usize) -> usize {
        let (layout, sites, cell) =
            (self.context.layout, &self.context.sites, self.cell(index, lane));
        let mut stamps = SmallVec::<[Stamp; 4]>::from_iter(page.stamps_of(index));
        let writes = |stamp: Stamp| self.context.site_of(stamp).writes();
        stamps.sort_by_key(|&stamp| writes(stamp));
        let write_count = stamps.iter().filter(|&&stamp| writes(stamp)).count();
        let held = self.value_in(self.access.loaded, lane, cell);
        let mut history = History { visitor: Some(self.order.id), ..History::default() };
        for stamp in stamps {
            let (id, site) = (layout.site(stamp), &sites[layout.site(stamp)]);
            let value = match site.writes() {
                false => (write_count == 0).then_some(held),
                _ if self.is_from_this_instruction(stamp, lane) => {
                    Some(self.value_in(self.access.stored, stamp as usize % 32, cell))
                }
                // An atomic that nobody observes may stand for later ones, which changed the value.
                _ if site.is_update() => (site.observes() && write_count == 1).then_some(held),
                _ => (write_count == 1 || !self.ledger.is_overwritten(id)).then_some(held),
            };
            let is_link = site.writes() && !site.is_plain;
            if is_link {
                history.link =
                    if history.link == Link::default() { self.new_chain() } else { history.link };
                history.strong_write = stamp;
            }
            let link = if is_link { history.link } else { Link::default() };
            history.record(layout, Entry::of_thread(stamp, value, link), site.is_store());
        }
        page.spill(index, history)
    }

    /// Puts a cell back into slots if they can hold all that matters of its history, number `slot`.
    /// That is worth asking once for each block, since the answer changes when others end.
    #[inline]
    pub(super) fn leave_history(
        &mut self,
        page: &mut Unfolded,
        index: usize,
        slot: usize,
        lane: usize,
    ) -> bool {
        let history = &mut page.histories[slot];
        history.releases.is_none()
            && history.visitor.replace(self.order.id) != Some(self.order.id)
            && self.try_unspill(page, index, slot, lane)
    }

    #[inline(never)]
    fn try_unspill(&mut self, page: &mut Unfolded, index: usize, slot: usize, lane: usize) -> bool {
        let (cell, mut stamps) = (self.cell(index, lane), SmallVec::<[Stamp; FEW_SLOTS]>::new());
        for group in &page.histories[slot].groups {
            let Some([oldest, newest]) = self.stand_ins(group, lane, cell) else { return false };
            stamps.push(oldest);
            stamps.extend((newest != oldest).then_some(newest));
        }
        // With little room to spare it would soon be back.
        let fits = stamps.len() < self.context.survey.most_slots();
        if fits {
            page.unspill(index, slot, &stamps);
        }
        fits
    }

    /// Two of the group's accesses, if they race with all that the rest could.
    fn stand_ins(&self, group: &Group, lane: usize, cell: Cell) -> Option<[Stamp; 2]> {
        let Context { layout, sites, survey, lifetimes } = self.context;
        let (site, first, last) =
            (&sites[group.site], group.entries.first()?, group.entries.last()?);
        let needs_no_chain = site.is_plain || !site.is_store() && survey.leaves_unobserved(site);
        let needs_no_values = || {
            let held = self.value_in(self.access.loaded, lane, cell);
            !site.is_store()
                || self.ledger.has_furthest_witness(group.site, self.space)
                || group.has_one_value && first.has_value && first.value == held
        };
        let [oldest, newest] =
            [first.stamp + first.lanes.first() as u64, last.stamp + last.lanes.last() as u64];
        let is_whole = group.entries.len() <= 2
            && group.entries.iter().map(|entry| entry.lanes.count()).sum::<u32>() <= 2;
        let is_orphan = lifetimes.prospect(layout.moment(oldest)) == Prospect::Orphaned;
        let are_isolated = layout.distance(oldest, newest) == Distance::Blocks
            && survey.isolates(Distance::Blocks);
        let kept = if is_orphan && !site.is_store() { oldest } else { newest };
        (needs_no_chain && (is_whole || is_orphan || are_isolated) && needs_no_values())
            .then_some([oldest, kept])
    }
}
