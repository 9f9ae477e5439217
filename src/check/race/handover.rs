//! What a strong access learns from a cell, and what it leaves there (ISA 8.8 and 8.9).

use super::clock::{Effort, Subject};
use super::conflict::Cell;
use super::history::{Entry, Group, History, Link};
use super::knowledge::ByReach;
use super::order::Location;
use super::site::Reach;
use super::stamp::NO_STAMP;
use super::visit::Visit;
use crate::lanes::LaneMask;

impl Visit<'_> {
    pub(super) fn take_from(&mut self, history: &mut History, lane: usize, cell: Cell) {
        let reads_chain = self.reads_chain(history);
        if reads_chain && self.site.observes() {
            self.observe(history, lane);
        }
        if !self.is_replay {
            self.listen(history, reads_chain, lane, self.dealer(lane, cell));
        }
    }

    /// Whether it is an atomic that the whole grid is strong with, and that observes one cell.
    pub(super) fn takes_turns(&self) -> bool {
        self.site.is_update()
            && self.site.observes()
            && self.site.reach == Some(Reach::Grid)
            && self.access.size == self.grain.cell_size()
            && !self.context.survey.has_narrow_scopes
            && !self.is_replay
    }

    /// The usual visit of one that [`Self::takes_turns`], as at a lock or a ticket: it observes all
    /// that the cell remembers, races with none of it, and stands for it. False if that is not so.
    #[inline]
    pub(super) fn take_turn(&mut self, history: &mut History, lane: usize, cell: Cell) -> bool {
        let is_alike = |group: &Group| {
            let earlier = &self.context.sites[group.site];
            (earlier.reach, earlier.unit) == (self.site.reach, self.site.unit)
                && !earlier.is_volatile()
                && group.entries[0].link.chain == history.link.chain
        };
        if !history.groups.iter().all(is_alike) || !self.reads_chain(history) {
            return false;
        }
        self.listen(history, true, lane, self.dealer(lane, cell));
        history.link.position = history.link.position.saturating_add(1);
        self.sign(history, lane, cell);
        let entry = Entry { link: history.link, ..self.entry(LaneMask::only(lane), cell) };
        history.replace_all(self.context.layout.site(self.stamp), self.order.id, entry);
        true
    }

    pub(super) fn leave_in(&mut self, history: &mut History, lane: usize, cell: Cell) {
        if self.reads_chain(history) {
            history.link.position = history.link.position.saturating_add(1);
        } else {
            history.link = self.new_chain();
            if self.site.is_store() {
                history.releases = None;
            } else if let Some(releases) = &mut history.releases {
                releases.put_out_of_reach();
            }
        }
        self.sign(history, lane, cell);
    }

    /// Makes the lane's the write that the cell holds, with all that it releases.
    #[inline]
    fn sign(&mut self, history: &mut History, lane: usize, cell: Cell) {
        history.strong_write = self.stamp + lane as u64;
        if self.access.writers.has(lane) && self.may_release(lane) {
            self.release(history, lane, self.dealer(lane, cell));
        }
    }

    /// Whether it reads a write that it is morally strong with.
    #[inline]
    fn reads_chain(&self, history: &History) -> bool {
        let (context, last) = (self.context, history.strong_write);
        last != NO_STAMP
            && !self.site.is_store()
            && self.is_strong_with(context.site_of(last), context.layout.thread(last).block)
    }

    fn dealer(&self, lane: usize, cell: Cell) -> (u32, Location) {
        (self.warp * 32 + lane as u32, (self.access.region, cell.offset))
    }

    pub(super) fn new_chain(&mut self) -> Link {
        Link { chain: self.chains.start(), position: 0 }
    }

    /// Orders the writes of the present chain, and nothing else, before what `lane` does next.
    fn observe(&mut self, history: &mut History, lane: usize) {
        let (link, layout) = (history.link, self.context.layout);
        if self.site.writes() {
            // An atomic can stand for the writes that it has observed, and that needs no clock.
            history.groups.retain(|group| {
                let covers = |block| self.covers(&self.context.sites[group.site], block);
                group.entries[0].link.chain != link.chain
                    || !group.entries.iter().all(|entry| covers(layout.thread(entry.stamp).block))
            });
        }
        let has_news = |group: &Group| match &group.entries[..] {
            [.., last] if last.link.chain != link.chain => false,
            [only] => !self.unordered(Effort::Glance, lane, only.moment(layout)).is_empty(),
            _ => true,
        };
        if !self.is_replay && history.groups.iter().any(has_news) {
            let known = &mut self.order.knowledge_mut(self.warp, lane).known;
            known.relay(Subject::Chain(link.chain), LaneMask::ALL, link.position.saturating_add(1));
        }
    }

    #[inline]
    fn listen(
        &mut self,
        history: &History,
        reads_chain: bool,
        lane: usize,
        dealer: (u32, Location),
    ) {
        let (block, launch) = (self.order.id, self.launch);
        let acquires = self.site.reach.filter(|_| self.site.manner.semantics.acquires());
        let mut heard = ByReach::default();
        if let Some(releases) = &history.releases {
            let knowledge = self.order.knowledge_mut(self.warp, lane);
            knowledge.overheard.join(&releases.all);
            if reads_chain && acquires != Some(Reach::Grid) {
                releases.tell(&mut knowledge.pending, block, launch);
                if self.context.survey.has_acquiring_accesses {
                    releases.tell(
                        &mut self.order.dealings.entry(dealer).or_default().heard,
                        block,
                        launch,
                    );
                }
            } else if reads_chain {
                releases.tell(&mut heard, block, launch);
            }
        }
        if let Some(reach) = acquires {
            if let Some(dealings) = self.order.dealings.get(&dealer) {
                heard.join(&dealings.heard);
            }
            if !heard.is_empty() {
                self.order.knowledge_mut(self.warp, lane).acquire(heard, reach);
            }
        }
    }

    fn release(&mut self, history: &mut History, lane: usize, dealer: (u32, Location)) {
        let (census, block, narrowest) = (self.census(), self.order.id, self.order.narrowest);
        let mut leave = |released: &ByReach| {
            if !released.is_empty() {
                history.releases.get_or_insert_default().add(released, block, narrowest, &census);
            }
        };
        let own_reach = self.site.reach.filter(|_| self.site.manner.semantics.releases());
        if let Some(reach) = own_reach {
            let past = self.order.past(self.warp, lane);
            self.order.dealings.entry(dealer).or_default().released.replace(narrowest, reach, past);
        }
        // A release to the whole grid passes on all that fences could.
        if own_reach != Some(Reach::Grid) && self.order.has_fenced(self.warp, lane) {
            leave(self.order.fenced(self.warp, lane));
        }
        self.order.dealings.get(&dealer).into_iter().for_each(|dealings| leave(&dealings.released));
    }
}
