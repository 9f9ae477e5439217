//! Rids the clocks of what no question can be about, so that a lock may go through any number of hands.
//!
//! A clock is only ever asked about a remembered access or its chain. So once the shadow has nothing
//! from a block before some time, it does not matter who knows that block up to then.

use rustc_hash::{FxHashMap, FxHashSet};

use super::clock::{Sieve, Subject};
use super::context::Context;
use super::seat::Seat;
use super::shadow::Shadows;
use super::stamp::{Stamp, Time};
use crate::geometry::BlockId;

/// What this many lanes release takes about 3 MB.
const RELEASES_PER_SWEEP: usize = 1 << 17;

/// A sweep waits for one release for this many slots that the last one looked at.
const SLOTS_PER_RELEASE: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Pace {
    /// As seldom as bounds the memory.
    #[default]
    Thrifty,
    /// At each release, so that small kernels put it to the test.
    #[cfg(test)]
    Eager,
}

#[derive(Clone, Debug)]
pub struct Sweeper {
    pace: Pace,
    releases: usize,
    due_at: usize,
}

impl Sweeper {
    pub fn new(pace: Pace) -> Self {
        Self { pace, releases: 0, due_at: RELEASES_PER_SWEEP }
    }

    /// Counts these, and says whether a sweep is due.
    #[inline]
    pub fn is_due_after(&mut self, releases: u32) -> bool {
        self.releases += releases as usize;
        self.releases >= self.due_at || self.pace != Pace::Thrifty
    }

    #[cold]
    pub fn sweep(&mut self, shadows: &mut Shadows, seats: &mut [Seat], context: &mut Context) {
        let (layout, mut remembered) = (context.layout, Remembered::default());
        let mut note = |stamp: Stamp| {
            remembered.note(layout.thread(stamp).block, layout.time(stamp));
        };
        let slots = shadows.for_each_stamp(layout, &mut note);
        seats.iter().flat_map(|seat| seat.journal.stamps()).for_each(note);
        for history in shadows.histories_mut() {
            let links = history.entries().map(|entry| entry.link).chain([history.link]);
            remembered.chains.extend(links.map(|link| link.chain));
        }
        let matters = |subject, time| remembered.has_before(subject, time);
        let mut sieve = Sieve::new(&matters);
        for releases in shadows.histories_mut().filter_map(|history| history.releases.as_mut()) {
            releases.sift(&mut sieve);
        }
        seats.iter_mut().for_each(|seat| seat.order.sift(&mut sieve));
        context.lifetimes.forget_ended(|block| !matters(Subject::Block(block), Time::MAX));
        self.releases = 0;
        self.due_at = RELEASES_PER_SWEEP.max(slots / SLOTS_PER_RELEASE + 2 * sieve.work());
    }
}

#[derive(Default)]
struct Remembered {
    /// The time of each block's oldest access.
    oldest: FxHashMap<BlockId, Time>,
    chains: FxHashSet<u32>,
}

impl Remembered {
    #[inline]
    fn note(&mut self, block: BlockId, time: Time) {
        let oldest = self.oldest.entry(block).or_insert(time);
        *oldest = time.min(*oldest);
    }

    fn has_before(&self, subject: Subject, time: Time) -> bool {
        match subject {
            Subject::Warp(block, _) | Subject::Block(block) => {
                self.oldest.get(&block).is_some_and(|&oldest| oldest < time)
            }
            Subject::Chain(chain) => self.chains.contains(&chain),
        }
    }
}
