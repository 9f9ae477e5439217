//! What the detector keeps for a block while it runs.

use std::mem::take;

use super::fence_pattern::FencePattern;
use super::journal::Journal;
use super::order::{BlockOrder, Location};
use super::site::{AccessSite, Reach};
use super::stamp::Stamp;
use crate::machine::Launch;
use crate::machine::event::Resident;

/// A strong access that may have been meant to hand data over.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    pub stamp: Stamp,
    pub location: Location,
    /// Whether it may be the end of a release pattern.
    pub is_released: bool,
}

#[derive(Clone, Debug)]
pub struct Seat {
    pub order: BlockOrder,
    pub journal: Journal,
    /// Whether shared accesses go to the journal, and not to the shadow.
    pub is_journaling: bool,
    /// Whether they cannot race before the next barrier, and so go to neither.
    pub is_quiet: bool,
    /// The block's last strong read and last strong write.
    pub last_poll: Option<Signal>,
    pub last_signal: Option<Signal>,
    pub fence_patterns: Vec<FencePattern>,
    /// Whether only the block's own threads reach its shared memory, so that a barrier of the whole
    /// block orders all that has happened there.
    pub is_closed: bool,
}

impl Seat {
    /// `earlier` held the block before, and gives up its buffers and proofs.
    pub fn new(
        block: Resident,
        earlier: Option<&mut Self>,
        launch: &Launch,
        is_asynchronous: bool,
        narrowest: Reach,
    ) -> Self {
        let (mut journal, warps) = match earlier {
            Some(seat) => (take(&mut seat.journal), take(&mut seat.order.warps)),
            // The fast schedule gives nearly every block this seat.
            None if block.seat == 0 => (Journal::with_shelf(), Vec::new()),
            None => Default::default(),
        };
        journal.start_block();
        let is_closed = launch.cluster.volume() == 1 && !is_asynchronous;
        Self {
            order: BlockOrder::new(block.id, warps, launch.warps_per_block(), narrowest),
            journal,
            is_journaling: is_closed,
            is_quiet: false,
            last_poll: None,
            last_signal: None,
            fence_patterns: Vec::new(),
            is_closed,
        }
    }

    pub fn block_barrier(&mut self, is_quiet: bool) {
        self.order.block_barrier();
        if self.is_closed {
            self.journal.start_phase();
            (self.is_journaling, self.is_quiet) = (true, is_quiet);
        }
    }

    /// Says whether the strong access may be the end of a release pattern.
    #[inline(never)]
    pub fn note_signal(&mut self, site: &AccessSite, stamp: Stamp, location: Location) -> bool {
        // What was fenced before the last barrier is no news to anyone in the block.
        let is_released = site.writes()
            && (site.manner.semantics.releases() || self.order.last_release > self.order.floor);
        let signal = Some(Signal { stamp, location, is_released });
        if site.observes() {
            self.last_poll = signal;
        }
        if site.writes() {
            self.last_signal = signal;
        }
        is_released
    }

    #[inline(never)]
    pub fn fence_pattern(&mut self, warp: u32) -> &mut FencePattern {
        self.fence_patterns.resize_with(self.order.warps.len(), FencePattern::default);
        &mut self.fence_patterns[warp as usize]
    }
}
