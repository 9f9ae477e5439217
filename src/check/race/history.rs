//! The exact past of a cell that its slots cannot describe.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clock::Clock;
use super::lifetime::{Lifetimes, Prospect};
use super::releases::Releases;
use super::site::{AccessSite, Reach, SiteId};
use super::stamp::{Layout, Moment, NO_STAMP, Stamp};
use crate::geometry::BlockId;
use crate::lanes::LaneMask;
use crate::machine::Launch;

/// A group is first thinned at this length, and then whenever it has doubled.
const FIRST_THINNING: u32 = 16;

/// A strong write's place in observation order (ISA 8.9.2). A strong store starts a chain and
/// atomics continue it. To read one link is to be ordered after it and all the earlier ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// 0 for a read or a weak write.
    pub chain: u32,
    pub position: u32,
}

impl Link {
    pub fn is_observed_by(self, clock: &Clock) -> bool {
        self.chain != 0 && clock.has_observed(self.chain, self.position)
    }
}

/// An access by some lanes of one warp.
#[derive(Clone, Copy, Debug)]
pub struct Entry {
    /// That of lane 0.
    pub stamp: Stamp,
    pub lanes: LaneMask,
    /// What it wrote, or else read. It may have been lost.
    pub value: u64,
    pub has_value: bool,
    pub link: Link,
}

impl Entry {
    pub fn of_thread(stamp: Stamp, value: Option<u64>, link: Link) -> Self {
        let lanes = LaneMask::only(stamp as usize % 32);
        let (value, has_value) = (value.unwrap_or(0), value.is_some());
        Self { stamp: stamp & !31, lanes, value, has_value, link }
    }

    #[inline]
    pub fn moment(&self, layout: Layout) -> Moment {
        Moment { lanes: self.lanes, ..layout.moment(self.stamp) }
    }
}

/// The accesses from one site, oldest first, and summaries that spare most visits a scan.
#[derive(Clone, Debug)]
pub struct Group {
    pub site: SiteId,
    pub entries: SmallVec<[Entry; 1]>,
    /// The block that all the entries come from, if there is one.
    pub only_block: Option<BlockId>,
    pub has_one_value: bool,
    /// A block whose threads are all known to be ordered after every entry.
    pub settled_for: Option<BlockId>,
    /// The entry that raced last, and so is likely to race again.
    pub suspect: u32,
    thin_at: u32,
}

impl Group {
    fn new(site: SiteId, block: BlockId, entry: Entry) -> Self {
        Self {
            site,
            entries: SmallVec::from_buf([entry]),
            only_block: Some(block),
            has_one_value: true,
            settled_for: None,
            suspect: 0,
            thin_at: FIRST_THINNING,
        }
    }

    /// `is_store` says whether values matter: equal stores are a lesser race.
    fn push(&mut self, block: BlockId, entry: Entry, is_store: bool) {
        self.only_block = self.only_block.filter(|&only| only == block);
        self.settled_for = None;
        let newest = self.entries.len() - 1;
        let last = &mut self.entries[newest];
        let same_value = (last.value, last.has_value) == (entry.value, entry.has_value);
        self.has_one_value &= same_value || !is_store;
        if same_value && (last.stamp, last.link) == (entry.stamp, entry.link) {
            last.lanes |= entry.lanes;
        } else {
            self.entries.push(entry);
        }
    }

    pub fn is_due_for_thinning(&self) -> bool {
        self.entries.len() as u32 >= self.thin_at
    }

    /// Drops the accesses that a newer entry stands for: those of the same thread, those with the
    /// same [`Prospect`], and those that `is_superseded` by the newest.
    pub fn thin(&mut self, census: &Census, is_superseded: impl Fn(&Entry) -> bool) {
        let newest = self.entries[self.entries.len() - 1];
        let site = census.site;
        let mut lanes_seen = FxHashMap::<(BlockId, u32), LaneMask>::default();
        let mut stand_ins = FxHashMap::default();
        for (age, entry) in self.entries.iter_mut().rev().enumerate() {
            let moment = entry.moment(census.layout);
            let prospect = census.lifetimes.prospect(moment);
            if age > 0 && is_superseded(entry) {
                entry.lanes = LaneMask::NONE;
            } else if prospect == Prospect::WithThread {
                let seen = lanes_seen.entry((moment.block, moment.warp)).or_default();
                entry.lanes -= *seen;
                *seen |= entry.lanes;
            } else {
                let cluster = (site.reach == Some(Reach::Cluster))
                    .then(|| census.launch.cluster_of(moment.block));
                let class = (prospect, cluster, entry.link.chain == newest.link.chain);
                // Of two stores that differ, at least one differs from any later store.
                let kept: &mut SmallVec<[u64; 2]> = stand_ins.entry(class).or_default();
                if kept.is_empty() || site.is_store() && kept[..] != [entry.value] && kept.len() < 2
                {
                    kept.push(entry.value);
                } else {
                    entry.lanes = LaneMask::NONE;
                }
            }
        }
        self.entries.retain(|entry| !entry.lanes.is_empty());
        self.suspect = 0;
        self.thin_at = FIRST_THINNING.max(2 * self.entries.len() as u32);
    }

    /// Whether orphans already race with all that an access of `value`, which nobody observes, could.
    pub fn has_orphans_for(&self, value: u64, census: &Census, own_block: BlockId) -> bool {
        let is_orphan = |entry: &Entry| {
            let moment = entry.moment(census.layout);
            moment.block != own_block && census.lifetimes.prospect(moment) == Prospect::Orphaned
        };
        let first = &self.entries[0];
        let differs = |second: &Entry| second.value != first.value && is_orphan(second);
        is_orphan(first)
            && (!census.site.is_store()
                || first.value == value
                || self.entries.get(1).is_some_and(differs))
    }
}

/// What it takes to judge which of a group's entries are still needed.
pub struct Census<'a> {
    pub launch: &'a Launch,
    pub layout: Layout,
    pub lifetimes: &'a Lifetimes,
    pub site: &'a AccessSite,
}

#[derive(Clone, Debug, Default)]
pub struct History {
    pub groups: SmallVec<[Group; 1]>,
    /// The write whose value the cell holds, if it is strong.
    pub strong_write: Stamp,
    pub link: Link,
    pub releases: Option<Box<Releases>>,
    /// The last block that came to it.
    pub visitor: Option<BlockId>,
}

impl History {
    pub fn group(&mut self, site: SiteId) -> Option<&mut Group> {
        self.groups.iter_mut().find(|group| group.site == site)
    }

    pub fn record(&mut self, layout: Layout, entry: Entry, is_store: bool) -> &mut Group {
        let (site, block) = (layout.site(entry.stamp), layout.thread(entry.stamp).block);
        let at = self.groups.iter().position(|group| group.site == site);
        match at {
            Some(at) => self.groups[at].push(block, entry, is_store),
            None => self.groups.push(Group::new(site, block, entry)),
        }
        let at = at.unwrap_or(self.groups.len() - 1);
        &mut self.groups[at]
    }

    #[inline]
    pub fn replace_all(&mut self, site: SiteId, block: BlockId, entry: Entry) {
        self.groups.clear();
        self.groups.push(Group::new(site, block, entry));
    }

    pub fn end_chain(&mut self) {
        (self.strong_write, self.link, self.releases) = (NO_STAMP, Link::default(), None);
    }

    /// Makes this the history of the cell's low `bits`, and gives that of the rest.
    pub fn split_off_upper(&mut self, bits: u32) -> Self {
        let mut upper = self.clone();
        self.entries_mut().for_each(|entry| entry.value &= (1 << bits) - 1);
        upper.entries_mut().for_each(|entry| entry.value >>= bits);
        upper
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.groups.iter().flat_map(|group| &group.entries)
    }

    fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry> {
        self.groups.iter_mut().flat_map(|group| &mut group.entries)
    }
}
