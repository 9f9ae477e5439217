//! A short cut for scattered accesses to popular cells, such as the bins of a histogram.
//!
//! Once a cell holds only orphans, what an access meets there depends on their sites alone. So one
//! lane is judged, and if it leaves no trace, it stands for all whose cells have the same sites.

use smallvec::SmallVec;

use super::admission::Admission;
use super::shadow::Shadow;
use super::slot::MOST_SLOTS;
use super::stamp::{NO_STAMP, Stamp};
use super::visit::{Context, Visit};
use crate::lanes::{LaneMask, Row};

impl Visit<'_> {
    /// Gives the lanes that still have to visit.
    #[inline(never)]
    pub(super) fn pass_saturated(&mut self, shadow: &Shadow) -> LaneMask {
        let (offsets, size) = (self.access.offsets, self.access.size);
        let may_hand_over = self.order.last_release != 0 || self.site.is_flag;
        let mut rest = self.lanes;
        if !self.site.is_plain && may_hand_over {
            return rest;
        }
        if self.orphan_sites(shadow, offsets[rest.first()]) == 0 {
            return rest;
        }
        let mut sites = Row::ZERO;
        match offsets.uniform(rest) {
            Some(offset) => sites = Row::splat(self.orphan_sites(shadow, offset)),
            None => {
                rest.iter().for_each(|lane| sites[lane] = self.orphan_sites(shadow, offsets[lane]))
            }
        }
        let mut unseen = rest & sites.nonzero();
        while !unseen.is_empty() {
            let lane = unseen.first();
            let alike = unseen & sites.lanes_where(|other| other == sites[lane]);
            unseen -= alike;
            let slots = shadow.cell(offsets[lane], size).unwrap_or_default();
            let (mut slots, mut new) =
                (SmallVec::<[Stamp; MOST_SLOTS]>::from_slice(slots), self.stamp + lane as u64);
            if self.admit(&mut slots, &mut new, alike) == (Admission::Needless { is_general: true })
            {
                rest -= alike;
            }
        }
        rest
    }

    /// The sites of a cell's slots packed together, or 0 unless they fit and all hold orphans.
    #[inline(always)]
    fn orphan_sites(&self, shadow: &Shadow, offset: u32) -> u32 {
        let Context { layout, sites, lifetimes, .. } = self.context;
        let (radix, limit, mut packed) = (sites.count() as u64 + 1, lifetimes.orphans_below(), 0);
        for &stamp in shadow.cell(offset, self.access.size).unwrap_or_default() {
            if stamp != NO_STAMP {
                packed = packed * radix + u64::from(layout.site(stamp).0) + 1;
                if layout.thread(stamp).block >= limit || packed > u32::MAX.into() {
                    return 0;
                }
            }
        }
        packed as u32
    }
}
