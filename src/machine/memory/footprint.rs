//! The bytes that one warp instruction touches.

use super::PAGE_BYTES;
use crate::lanes::{LaneMask, Row};
use crate::machine::event::Pattern;

/// Offsets are in bounds and multiples of `size`.
#[derive(Clone, Copy)]
pub struct Footprint<'a> {
    pub lanes: LaneMask,
    pub offsets: &'a Row,
    pub size: u32,
    pub pattern: Pattern,
}

impl Pattern {
    /// The first and last lanes rule out most rows, before all are compared.
    #[inline(always)]
    pub fn of(offsets: &Row, lanes: LaneMask, size: u32) -> Self {
        let (first, last) = (lanes.first(), lanes.last());
        let (pattern, stride) = match offsets[last].wrapping_sub(offsets[first]) {
            0 => (Self::Uniform, 0),
            span if span == (last - first) as u32 * size && lanes.is_unbroken() => {
                (Self::Contiguous, u32::MAX)
            }
            _ => return Self::Scattered,
        };
        let place = |lane: usize| (lane as u32) << size.trailing_zeros() & stride;
        let start = offsets[first].wrapping_sub(place(first));
        let errors = Row::from_fn(|lane| offsets[lane] ^ start.wrapping_add(place(lane)));
        if errors.is_zero_in(lanes) { pattern } else { Self::Scattered }
    }
}

impl Footprint<'_> {
    #[inline(always)]
    pub(super) fn first(&self) -> u32 {
        self.offsets[self.lanes.first()]
    }

    /// The lanes whose bytes come right after those of the lane before.
    #[inline(always)]
    pub(super) fn following(&self) -> LaneMask {
        let Self { lanes, offsets, size, .. } = *self;
        let before = offsets.shifted_up();
        let gaps = Row::from_fn(|lane| offsets[lane].wrapping_sub(before[lane]) ^ size).nonzero();
        (lanes & LaneMask(lanes.0 << 1)) - gaps
    }

    /// Gives the start and length of each stretch that neighbouring lanes cover without a gap.
    #[inline(always)]
    pub fn for_each_stretch(&self, mut visit: impl FnMut(u32, u32)) {
        let Self { lanes, offsets, size, pattern } = *self;
        let (firsts, lasts) = if pattern == Pattern::Scattered {
            let following = self.following();
            (lanes - following, lanes - LaneMask(following.0 >> 1))
        } else {
            (LaneMask::only(lanes.first()), LaneMask::only(lanes.last()))
        };
        for (first, last) in firsts.iter().zip(lasts.iter()) {
            visit(offsets[first], offsets[last] - offsets[first] + size);
        }
    }

    /// Whether a store would leave memory other than it is, given which lanes bring something new.
    /// A lane that a higher one overwrites does not count, or a loop of such stores could never be stuck.
    #[inline(always)]
    pub(super) fn would_change(&self, differs: impl Fn(usize) -> bool) -> bool {
        let Self { lanes, offsets, .. } = *self;
        let wins =
            |lane: usize| (lanes & offsets.lanes_where(|at| at == offsets[lane])).last() == lane;
        for lane in lanes.iter() {
            if differs(lane) && wins(lane) {
                return true;
            }
        }
        false
    }

    /// The page that holds all of it, if one does.
    #[inline(always)]
    pub fn page(&self) -> Option<u32> {
        let first = self.first();
        let is_elsewhere = |lane: usize| (self.offsets[lane] ^ first) / PAGE_BYTES;
        let is_whole = match self.pattern {
            Pattern::Scattered => Row::from_fn(is_elsewhere).is_zero_in(self.lanes),
            _ => is_elsewhere(self.lanes.last()) == 0,
        };
        is_whole.then_some(first / PAGE_BYTES)
    }

    /// Gives the part that lies in each page, in the order of their first lanes.
    #[inline(always)]
    pub fn for_each_page(&self, mut visit: impl FnMut(u32, Self)) {
        let (mut rest, is_whole) = (self.lanes, self.page().is_some());
        while !rest.is_empty() {
            let page = self.offsets[rest.first()] / PAGE_BYTES;
            let lanes = match is_whole {
                true => rest,
                false => rest & self.offsets.lanes_where(|offset| offset / PAGE_BYTES == page),
            };
            visit(page, Self { lanes, ..*self });
            rest -= lanes;
        }
    }
}
