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
use crate::lanes::LaneMask;

impl Visit<'_> {
    /// Gives the lanes that still have to visit.
    #[inline(never)]
    pub(super) fn pass_saturated(&mut self, shadow: &Shadow) -> LaneMask {
        let (offsets, size) = (self.access.offsets, self.access.size);
        let may_hand_over = self.order.last_release != 0 || self.site.is_flag;
        let (mut unseen, mut rest) = (self.lanes, self.lanes);
        if !self.site.is_plain && may_hand_over {
            return rest;
        }
        let sites_at = |lane: usize| self.orphan_sites(shadow.cell(offsets[lane], size)?);
        if sites_at(rest.first()).is_none_or(|sites| sites == 0) {
            return rest;
        }
        let mut sites = [None; 32];
        rest.for_each(|lane| sites[lane] = sites_at(lane));
        while !unseen.is_empty() {
            let lane = unseen.first();
            let alike = unseen.filter(|other| sites[other] == sites[lane]);
            unseen -= alike;
            let Some(slots) = sites[lane].and_then(|_| shadow.cell(offsets[lane], size)) else {
                continue;
            };
            let (mut slots, mut new) =
                (SmallVec::<[Stamp; MOST_SLOTS]>::from_slice(slots), self.stamp + lane as u64);
            if self.admit(&mut slots, &mut new, alike) == (Admission::Needless { is_general: true })
            {
                rest -= alike;
            }
        }
        rest
    }

    /// The sites of some slots packed together, if they fit and all the slots hold orphans.
    #[inline(always)]
    fn orphan_sites(&self, slots: &[Stamp]) -> Option<u64> {
        let Context { layout, sites, lifetimes, .. } = self.context;
        let (radix, limit) = (sites.count() as u64 + 1, lifetimes.orphans_below());
        slots.iter().filter(|&&stamp| stamp != NO_STAMP).try_fold(0u64, |packed, &stamp| {
            let digit = (layout.thread(stamp).block < limit)
                .then(|| u64::from(layout.site(stamp).0) + 1)?;
            packed.checked_mul(radix)?.checked_add(digit)
        })
    }
}
