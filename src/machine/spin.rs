//! Tells a spin from slow progress, without a time-out.
//!
//! A strand that polls, by reading the same value from the same place again, should let others run.
//! One that comes back to a loop's head with the same [`Loop::state`], while no memory changed
//! anywhere, will do so for ever unless memory changes: it is stuck. One that also reads
//! `%globaltimer` is stuck only if time changes nothing either, which [`super::rehearsal`] finds out.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

use super::asynchronous::Spot;
use super::event::Region;
use super::{Strand, Warp};
use crate::lanes::{LaneMask, Row};
use crate::program::{Kernel, Loop, Pc};

/// How many backward branches pass between two looks at a loop's state.
const LOOK_INTERVAL: u32 = 1024;
/// What a backward branch counts for when the strand polls or was stuck.
const SUSPECT_WEIGHT: u32 = 256;
/// After this many looks a strand yields anyway, in case it waits in a way that cannot be seen.
const LOOKS_PER_YIELD: u32 = 256;
/// An anchor whose branch has not been taken for this long gives way.
const NEGLECTED_WEIGHT: u32 = 16 * LOOK_INTERVAL;
/// A loop that reads the time is rehearsed after this many like looks, and at each doubling.
const LOOKS_BEFORE_REHEARSAL: u32 = 4;

/// A warp's latest strong reads.
#[derive(Clone, Debug, Default)]
pub struct Polls {
    recent: [Option<Poll>; 4],
    oldest: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Poll {
    pub pc: Pc,
    pub lanes: LaneMask,
    /// The rest is of the first lane.
    pub region: Region,
    pub offset: u32,
    pub value: u32,
}

impl Poll {
    fn spot(&self) -> Spot {
        Spot { region: self.region, offset: self.offset }
    }
}

impl Polls {
    /// Returns whether the instruction has just read what it read last time.
    pub fn repeats(&mut self, poll: Poll) -> bool {
        let is_earlier = |old: &&mut Poll| old.pc == poll.pc && old.lanes.overlaps(poll.lanes);
        if let Some(earlier) = self.recent.iter_mut().flatten().find(is_earlier) {
            return std::mem::replace(earlier, poll) == poll;
        }
        self.recent[self.oldest] = Some(poll);
        self.oldest = (self.oldest + 1) % self.recent.len();
        false
    }

    /// For lanes whose wait at an mbarrier is over.
    pub fn forget(&mut self, lanes: LaneMask, at: Spot) {
        for entry in &mut self.recent {
            entry.take_if(|poll| poll.spot() == at && poll.lanes.overlaps(lanes));
        }
    }

    pub fn latest_by(&self, lanes: LaneMask) -> impl Iterator<Item = &Poll> {
        self.recent.iter().flatten().filter(move |poll| poll.lanes.overlaps(lanes))
    }
}

/// What is known of the loop that a strand is in.
#[derive(Clone, Debug, Default)]
pub struct Watch {
    /// Whether it polled since its last backward branch.
    pub has_polled: bool,
    /// Whether it read `%globaltimer` since the last look.
    pub has_read_time: bool,
    weight: u32,
    looks: u32,
    neglected_anchors: u32,
    anchor: Option<Box<Anchor>>,
}

/// A state to compare later ones with. It is renewed at doubling intervals, so that a cycle of any
/// length is found (Brent's method).
#[derive(Clone, Debug)]
struct Anchor {
    branch: Pc,
    depth: u32,
    body: Arc<Loop>,
    changes: u64,
    fingerprint: Fingerprint,
    time: Time,
    step: u64,
    looks_left: u32,
    patience: u32,
    /// The step at which the latest cycle that came back to this state began.
    cycle_began: Option<u64>,
}

/// Of all that a strand carries round a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Fingerprint {
    pub registers: u64,
    /// A `-G` build leaves each time that it reads here, whether or not it is used again.
    local: u64,
}

/// What the time means to a loop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Time {
    Unread,
    MayEndIt { like_looks: u32, wants_rehearsal: bool },
    CannotEndIt,
}

impl Anchor {
    /// Returns whether the strand is back in this state.
    fn compare(&mut self, fingerprint: Fingerprint, has_read_time: bool) -> bool {
        if has_read_time && self.time == Time::Unread {
            self.time = Time::MayEndIt { like_looks: 0, wants_rehearsal: false };
            self.cycle_began = None;
        }
        match self.time {
            Time::Unread => self.fingerprint == fingerprint,
            _ => self.fingerprint.registers == fingerprint.registers,
        }
    }

    fn came_back(&mut self, step: u64) {
        let began = std::mem::replace(&mut self.step, step);
        self.looks_left = self.patience;
        if let Time::MayEndIt { like_looks, wants_rehearsal } = &mut self.time {
            *like_looks = like_looks.saturating_add(1);
            *wants_rehearsal =
                *like_looks >= LOOKS_BEFORE_REHEARSAL && like_looks.is_power_of_two();
        } else {
            self.cycle_began = Some(began);
        }
    }
}

/// Where a run stands.
#[derive(Clone, Copy)]
pub struct Now {
    pub step: u64,
    /// How often anything has changed that a waiting thread could notice.
    pub changes: u64,
}

impl Watch {
    /// Counts a backward branch and returns true, if that is all that there is to do about it.
    #[inline(always)]
    pub fn lets_pass(&mut self) -> bool {
        let is_plain = self.anchor.is_none() && !self.has_polled && self.weight < LOOK_INTERVAL;
        self.weight += u32::from(is_plain);
        is_plain
    }

    #[inline]
    pub fn absorb(&mut self, other: Self) {
        self.has_polled |= other.has_polled;
        self.has_read_time |= other.has_read_time;
        if let Some(other) = other.anchor
            && self.anchor.as_ref().is_none_or(|own| other.step < own.step)
        {
            self.anchor = Some(other);
        }
    }

    /// The strand may be caught in a loop inside the one that is watched. Each anchor is given twice
    /// as long as the last, in case that inner loop is only slow.
    fn drop_neglected_anchor(&mut self) {
        let is_overdue = self.weight >> self.neglected_anchors >= NEGLECTED_WEIGHT;
        if is_overdue && self.anchor.take_if(|anchor| anchor.cycle_began.is_none()).is_some() {
            self.neglected_anchors += 1;
        }
    }

    /// When the latest whole cycle of a stuck strand began.
    #[inline]
    pub fn stuck_since(&self, changes: u64) -> Option<u64> {
        self.anchor.as_ref().filter(|anchor| anchor.changes == changes)?.cycle_began
    }

    /// The backward branch of the loop that is being watched, and the loop.
    pub fn watched(&self) -> Option<(Pc, &Loop)> {
        self.anchor.as_ref().map(|anchor| (anchor.branch, &*anchor.body))
    }

    /// The loop, if the strand has just come to its head and only a rehearsal can tell more.
    pub(super) fn in_doubt(&self) -> Option<&Arc<Loop>> {
        let anchor = self.anchor.as_ref()?;
        matches!(anchor.time, Time::MayEndIt { wants_rehearsal: true, .. }).then_some(&anchor.body)
    }

    pub(super) fn rehearsed(&mut self, is_endless: bool) {
        match self.anchor.as_mut().map(|anchor| &mut anchor.time) {
            Some(time) if is_endless => *time = Time::CannotEndIt,
            Some(Time::MayEndIt { wants_rehearsal, .. }) => *wants_rehearsal = false,
            _ => {}
        }
    }
}

impl Warp {
    /// Notes that the running strand has taken a backward branch. Returns whether it should yield.
    #[inline]
    pub(super) fn went_round(&mut self, kernel: &Kernel, branch: Pc, now: Now) -> bool {
        !self.running.watch.lets_pass() && self.watch_loop(kernel, branch, now)
    }

    fn watch_loop(&mut self, kernel: &Kernel, branch: Pc, now: Now) -> bool {
        let Strand { pc: target, stack, watch, .. } = &mut self.running;
        let (target, depth) = (*target, stack.depth());
        watch.anchor.take_if(|anchor| {
            let is_inside = |pc| anchor.body.contains(kernel, pc);
            let stays = anchor.branch == branch || is_inside(branch) && is_inside(target);
            anchor.changes != now.changes || depth < anchor.depth || depth == anchor.depth && !stays
        });
        watch.drop_neglected_anchor();
        let is_suspect =
            std::mem::take(&mut watch.has_polled) || watch.stuck_since(now.changes).is_some();
        watch.weight = watch.weight.saturating_add(if is_suspect { SUSPECT_WEIGHT } else { 1 });
        let is_watched =
            watch.anchor.as_ref().is_none_or(|a| a.branch == branch && a.depth == depth);
        if watch.weight < LOOK_INTERVAL || !is_watched {
            return is_suspect || watch.weight.is_multiple_of(LOOK_INTERVAL * LOOKS_PER_YIELD);
        }
        watch.weight = 0;
        watch.looks += 1;
        let is_overdue = watch.looks.is_multiple_of(LOOKS_PER_YIELD);
        self.look(kernel, branch, target, now);
        is_suspect || is_overdue || self.running.watch.in_doubt().is_some()
    }

    fn look(&mut self, kernel: &Kernel, branch: Pc, target: Pc, now: Now) {
        let mut previous = self.running.watch.anchor.take();
        let body =
            previous.as_ref().map_or_else(|| kernel.loop_of(branch, target), |a| a.body.clone());
        let fingerprint = self.fingerprint(&body, self.running.lanes);
        let has_read_time = std::mem::take(&mut self.running.watch.has_read_time);
        let is_back = previous.as_mut().is_some_and(|a| a.compare(fingerprint, has_read_time));
        let patience = previous.as_ref().map_or(1, |anchor| anchor.patience.saturating_mul(2));
        self.running.watch.anchor = Some(match previous {
            Some(mut anchor) if is_back => {
                anchor.came_back(now.step);
                anchor
            }
            Some(mut anchor) if anchor.looks_left > 0 => {
                anchor.looks_left -= 1;
                anchor
            }
            _ => Box::new(Anchor {
                branch,
                depth: self.running.stack.depth(),
                body,
                changes: now.changes,
                fingerprint,
                time: Time::Unread,
                step: now.step,
                looks_left: patience,
                patience,
                cycle_began: None,
            }),
        });
    }

    /// Of some lanes of the running strand.
    pub(super) fn fingerprint(&self, body: &Loop, lanes: LaneMask) -> Fingerprint {
        let digest = |rows: &mut dyn Iterator<Item = &Row>| {
            let mut hasher = FxHasher::default();
            (lanes, &self.running.stack).hash(&mut hasher);
            for row in rows {
                let mut own = Row::ZERO;
                own.assign(lanes, row);
                own.hash(&mut hasher);
            }
            hasher.finish()
        };
        Fingerprint {
            registers: digest(&mut body.state.iter().map(|slot| &self.rows[slot.index()])),
            local: digest(&mut self.local.rows().iter()),
        }
    }

    /// Lanes whose last test of an mbarrier failed, with the barrier and the parity that they ask for.
    pub fn mbarrier_waits(
        &self,
        kernel: &Kernel,
    ) -> impl Iterator<Item = (Spot, u32, &Strand, LaneMask)> {
        self.strands().flat_map(move |strand| {
            let tests = self.polls.latest_by(strand.lanes).filter(|p| kernel.tests_mbarrier(p.pc));
            tests.map(move |poll| (poll.spot(), poll.value, strand, poll.lanes & strand.lanes))
        })
    }
}
