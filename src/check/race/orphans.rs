//! A short cut for scattered accesses to cells that other blocks have used, such as a histogram's.
//!
//! An orphan is an access whose block ended without releasing it, so it is ordered before nothing.
//! What an access meets in a cell of orphans depends on their sites alone. So each pair of sites is
//! judged once, and a cell is summed up in a bit for each site.

use super::cause::Distance;
use super::conflict::Excuse;
use super::context::Context;
use super::shadow::{Shadow, Unfolded};
use super::site::SiteId;
use super::slot::set_bits;
use super::stamp::Stamp;
use super::visit::Visit;
use crate::lanes::{LaneMask, Row, WARP_SIZE, with_vectors};

/// The sites that can have a place in a summary.
const PLACES: usize = 62;

/// Of a cell that holds only orphans: a bit at the place of each one's site, and two flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Summary(u64);

impl Summary {
    /// For any other cell.
    pub const NONE: Self = Self(0);
    const SITES: u64 = (1 << PLACES) - 1;
    const EXISTS: u64 = 1 << PLACES;
    const HAS_TWO_WRITES: u64 = 2 << PLACES;
}

/// What a site's accesses are known to do to orphans, by their places.
#[derive(Clone, Debug)]
struct Outlook {
    judged: u64,
    racing: u64,
    tallies: [u32; PLACES],
}

#[derive(Clone, Debug, Default)]
pub struct Orphans {
    /// By site, the bit of its place or else 0.
    bits: Vec<u64>,
    /// By place, an orphan from the site.
    samples: Vec<Stamp>,
    /// By site.
    outlooks: Vec<Option<Box<Outlook>>>,
}

impl Orphans {
    #[inline(always)]
    fn bit_of(&self, site: SiteId) -> Option<u64> {
        self.bits.get(site.0 as usize).copied().filter(|&bit| bit != 0)
    }

    #[cold]
    fn give_place(&mut self, SiteId(site): SiteId, sample: Stamp) -> Option<u64> {
        let bit = (self.samples.len() < PLACES).then(|| 1 << self.samples.len())?;
        self.bits.resize(self.bits.len().max(site as usize + 1), 0);
        self.bits[site as usize] = bit;
        self.samples.push(sample);
        Some(bit)
    }

    #[inline(always)]
    fn outlook(&mut self, SiteId(site): SiteId) -> &mut Outlook {
        if site as usize >= self.outlooks.len() {
            self.outlooks.resize(site as usize + 1, None);
        }
        let blank = || Box::new(Outlook { judged: 0, racing: 0, tallies: [0; PLACES] });
        self.outlooks[site as usize].get_or_insert_with(blank)
    }

    #[inline(always)]
    fn sum_up(&mut self, cells: &Unfolded, cell: usize, context: &Context) -> Option<Summary> {
        let Context { layout, sites, lifetimes, .. } = context;
        let (mut bits, mut writes) = (Summary::EXISTS, 0);
        if cells.history_index(cell).is_some() {
            return None;
        }
        for stamp in cells.stamps_of(cell) {
            if layout.thread(stamp).block >= lifetimes.orphans_below() {
                return None;
            }
            let site = layout.site(stamp);
            bits |= match self.bit_of(site) {
                Some(bit) => bit,
                None => self.give_place(site, stamp)?,
            };
            writes += u32::from(sites[site].writes());
        }
        Some(Summary(if writes > 1 { bits | Summary::HAS_TWO_WRITES } else { bits }))
    }
}

/// Those of the cells of an access.
struct Summaries {
    by_lane: [u64; WARP_SIZE],
    /// The lanes that have one.
    lanes: LaneMask,
    in_any: u64,
    in_all: u64,
}

impl Summaries {
    #[inline(always)]
    fn lanes_with(&self, bits: u64) -> LaneMask {
        if self.in_all & bits == bits { self.lanes } else { lanes_with(&self.by_lane, bits) }
    }
}

#[inline(always)]
fn lanes_with(summaries: &[u64; WARP_SIZE], bits: u64) -> LaneMask {
    Row::from_fn(|lane| u32::from(summaries[lane] & bits == bits)).nonzero()
}

impl Visit<'_> {
    /// Gives the lanes of `rest` that still have to visit.
    #[inline(never)]
    pub(super) fn pass_orphans(&mut self, shadow: &mut Shadow, rest: LaneMask) -> LaneMask {
        let may_hand_over = self.order.last_release != 0 || self.site.is_flag;
        if !self.site.is_plain && may_hand_over || self.has_clocks() {
            return rest;
        }
        with_vectors(
            #[inline(always)]
            || {
                let summaries = self.summaries(shadow, rest);
                if summaries.lanes.is_empty() {
                    return rest;
                }
                let checked = self.meet_orphans(&summaries);
                let needless = checked & self.lanes_with_twins(&summaries);
                rest - needless - self.join_orphans(shadow, checked - needless)
            },
        )
    }

    #[inline(always)]
    fn summaries(&mut self, shadow: &mut Shadow, lanes: LaneMask) -> Summaries {
        let (offsets, size) = (self.access.offsets, self.access.size);
        let is_uniform = offsets.uniform(lanes).is_some();
        let distinct = if is_uniform { LaneMask::only(lanes.first()) } else { lanes };
        let mut by_lane = [0; WARP_SIZE];
        // Nothing here waits for a summary, so their cache misses overlap.
        for lane in distinct.iter() {
            if let Some((cells, cell)) = shadow.cell(offsets[lane], size) {
                by_lane[lane] = cells.summary(cell).0;
            }
        }
        let missing = distinct - lanes_with(&by_lane, Summary::EXISTS);
        self.prefetch(shadow, missing);
        for lane in missing.iter() {
            if let Some((cells, cell)) = shadow.cell_mut(offsets[lane], size)
                && let Some(summary) = self.orphans.sum_up(cells, cell, self.context)
            {
                cells.offer_summary(cell, summary);
                by_lane[lane] = summary.0;
            }
        }
        if is_uniform {
            let summary = by_lane[lanes.first()];
            by_lane = std::array::from_fn(|lane| if lanes.has(lane) { summary } else { 0 });
        }
        let in_any = by_lane.iter().fold(0, |any, bits| any | bits);
        let in_all = by_lane.iter().fold(!0, |all, &bits| all & if bits == 0 { !0 } else { bits });
        Summaries { lanes: lanes_with(&by_lane, Summary::EXISTS), by_lane, in_any, in_all }
    }

    #[inline(always)]
    fn prefetch(&self, shadow: &Shadow, lanes: LaneMask) {
        for lane in lanes.iter() {
            if let Some((cells, cell)) = shadow.cell(self.access.offsets[lane], self.access.size) {
                cells.prefetch(cell);
            }
        }
    }

    /// Counts races, and gives the lanes that have no others. To count a lane again does no harm.
    #[inline(always)]
    fn meet_orphans(&mut self, summaries: &Summaries) -> LaneMask {
        let (site, mut checked) = (self.context.layout.site(self.stamp), summaries.lanes);
        let met = summaries.in_any & Summary::SITES;
        for place in set_bits(met & !self.orphans.outlook(site).judged) {
            let lanes = summaries.lanes_with(1 << place);
            if !self.judge_orphans(place, lanes) {
                checked -= lanes;
            }
        }
        let outlook = self.orphans.outlook(site);
        for place in set_bits(met & outlook.racing) {
            self.ledger.count(outlook.tallies[place], self.step, summaries.lanes_with(1 << place));
        }
        checked
    }

    /// Says whether the short cut serves `lanes`, which meet orphans of the site at `place`. What
    /// will always hold goes into the outlook.
    #[inline(never)]
    fn judge_orphans(&mut self, place: usize, lanes: LaneMask) -> bool {
        let (sample, layout) = (self.orphans.samples[place], self.context.layout);
        let sites = [layout.site(sample), layout.site(self.stamp)];
        let Some(races) = self.races_with_orphans_like(sample) else { return false };
        let known = self.ledger.known(sites, self.space);
        let tally = known.tally(None, Distance::Blocks).filter(|_| races);
        if races && tally.is_none() {
            let equal = known
                .tally(Some(Excuse::SameValue), Distance::Blocks)
                .filter(|_| self.equal_lanes(sites[0]).contains(lanes));
            return equal.map(|tally| self.ledger.count(tally, self.step, lanes)).is_some();
        }
        let outlook = self.orphans.outlook(sites[1]);
        outlook.judged |= 1 << place;
        if let Some(tally) = tally {
            outlook.racing |= 1 << place;
            outlook.tallies[place] = tally;
        }
        true
    }

    /// Those whose cell has an orphan from the present site, which races with all that they could.
    #[inline(always)]
    fn lanes_with_twins(&self, summaries: &Summaries) -> LaneMask {
        // A lone store is taken to have written what memory holds.
        let company = if self.site.is_store() { Summary::HAS_TWO_WRITES } else { 0 };
        let own = self.orphans.bit_of(self.context.layout.site(self.stamp));
        own.map_or(LaneMask::NONE, |own| summaries.lanes_with(own | company))
    }

    /// Adds to their cells those of `lanes` that share them with no other, and gives those.
    #[inline(always)]
    fn join_orphans(&mut self, shadow: &mut Shadow, lanes: LaneMask) -> LaneMask {
        let (offsets, most) = (self.access.offsets, self.context.survey.most_slots());
        let mut joined = LaneMask::NONE;
        self.prefetch(shadow, lanes);
        for lane in lanes.iter() {
            let is_alone =
                lanes & offsets.lanes_where(|other| other == offsets[lane]) == LaneMask::only(lane);
            if is_alone
                && let Some((cells, cell)) = shadow.cell_mut(offsets[lane], self.access.size)
                && cells.add(cell, self.stamp + lane as u64, most)
            {
                joined |= LaneMask::only(lane);
            }
        }
        joined
    }
}
