//! Why nothing orders two accesses. This chooses the advice, and never decides whether they race.

use super::conflict::{Conflict, Excuse};
use super::context::Context;
use super::history::{Group, History};
use super::order::BlockOrder;
use super::polling::Usage;
use super::seat::Signal;
use super::site::{AccessSite, SiteId};
use crate::geometry::ThreadId;
use crate::program::{AccessKind, Semantics};

/// The sites of its finding are the earlier access and then the later.
#[derive(Clone, Debug, PartialEq)]
pub struct Race {
    pub cause: Cause,
    pub distance: Distance,
    pub accesses: [(AccessKind, Semantics); 2],
    /// Whether both store the same value.
    pub same_value: bool,
    /// Whether the machine happens to order them, by running a warp's lanes in step.
    pub in_lockstep: bool,
}

/// What the two threads differ in, from near to far.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Distance {
    Lanes,
    Warps,
    Blocks,
}

impl Distance {
    #[inline]
    pub fn between(one: ThreadId, other: ThreadId) -> Self {
        match (one.block == other.block, one.warp() == other.warp()) {
            (false, _) => Self::Blocks,
            (true, false) => Self::Warps,
            (true, true) => Self::Lanes,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    NoBarrier,
    /// A warp barrier stands where a block barrier is needed.
    WarpBarrierOnly,
    ReliesOnLockstep,
    ExchangeAsFence,
    VolatileAsBarrier,
    /// Of the accesses themselves.
    AccessScopeTooNarrow,
    /// Of the release or the acquire between them.
    FenceScopeTooNarrow,
    NoRelease,
    /// There is a release, but the earlier access is not ordered before it.
    OutsideRelease,
    NoAcquire,
    /// A read whose value an atomic then checks, as before a compare-and-swap loop.
    CheckedByAtomic,
    AtomicWithPlain,
    /// Strong accesses that overlap in part.
    MixedSizes,
    NoOrderBetweenBlocks,
    /// Threads read a place, compute, and write it back.
    LostUpdate,
    /// Threads store to one place with one instruction.
    SameTarget,
    /// Threads store to one place, and expect to read back their own values.
    SharedScratch,
}

impl Cause {
    /// Whether it says no more than where the threads are, or what lies between the accesses.
    pub(super) fn is_vague(self) -> bool {
        use Cause::*;
        matches!(
            self,
            NoBarrier | WarpBarrierOnly | ReliesOnLockstep | ExchangeAsFence | NoOrderBetweenBlocks
        )
    }
}

/// All that is known of a race just after its second access.
pub struct Scene<'a> {
    pub context: &'a Context,
    pub conflict: &'a Conflict,
    pub later: SiteId,
    pub thread: ThreadId,
    pub order: &'a BlockOrder,
    pub history: Option<&'a History>,
    /// The last strong read in the later thread's block, and the last strong write in the other's.
    pub poll: Option<Signal>,
    pub signal: Option<Signal>,
}

impl Scene<'_> {
    pub fn cause(&self) -> Cause {
        let Context { layout, sites, .. } = self.context;
        let (earlier_id, moment) = (self.earlier(), layout.moment(self.conflict.earlier));
        let (earlier, later) = (&sites[earlier_id], &sites[self.later]);
        let distance = Distance::between(layout.thread(self.conflict.earlier), self.thread);
        let warp = |index: u32| &self.order.warps[index as usize];
        let is_atomic = |site: &AccessSite| !site.is_weak() && !site.is_volatile();
        let knowledge = self.order.knowledge(self.thread.warp(), self.thread.lane());
        // A read that ran before the write that it was meant to see has its barrier behind it.
        let overtook = !earlier.writes() && later.pc < earlier.pc;
        let since = if overtook { self.order.floor } else { moment.time };
        match distance {
            _ if self.conflict.excuse == Some(Excuse::LacksOnlyAcquire) => Cause::NoAcquire,
            _ if self.conflict.excuse == Some(Excuse::Lockstep) => Cause::ReliesOnLockstep,
            _ if !earlier.is_weak() && !later.is_weak() && earlier.unit != later.unit => {
                Cause::MixedSizes
            }
            _ if is_atomic(earlier) && is_atomic(later) => Cause::AccessScopeTooNarrow,
            _ if knowledge.is_some_and(|knowledge| knowledge.overheard.knows(moment))
                && distance == Distance::Blocks =>
            {
                Cause::FenceScopeTooNarrow
            }
            Distance::Lanes if warp(moment.warp).last_exchange > moment.time => {
                Cause::ExchangeAsFence
            }
            _ if is_atomic(earlier) && later.is_weak() || earlier.is_weak() && is_atomic(later) => {
                Cause::AtomicWithPlain
            }
            _ if self.was_signalled(distance) => match self.signal {
                Some(Signal { is_released: true, .. }) => Cause::OutsideRelease,
                _ => Cause::NoRelease,
            },
            _ if earlier.is_volatile() || later.is_volatile() => Cause::VolatileAsBarrier,
            Distance::Lanes => Cause::ReliesOnLockstep,
            Distance::Warps if warp(moment.warp).last_warp_barrier > since => {
                Cause::WarpBarrierOnly
            }
            Distance::Warps => Cause::NoBarrier,
            Distance::Blocks => Cause::NoOrderBetweenBlocks,
        }
    }

    fn earlier(&self) -> SiteId {
        self.context.layout.site(self.conflict.earlier)
    }

    /// Whether the earlier side went on to write a flag that the later side has read. Within a
    /// block only a polled one counts, since a shared counter is seldom meant to order anything.
    fn was_signalled(&self, distance: Distance) -> bool {
        let Context { layout, sites, .. } = self.context;
        let (Some(poll), Some(signal)) = (self.poll, self.signal) else { return false };
        poll.location == signal.location
            && layout.moment(signal.stamp).time >= layout.moment(self.conflict.earlier).time
            && (distance == Distance::Blocks
                || sites[layout.site(poll.stamp)].usage == Usage::Polled)
    }

    /// What the race shows of how threads use the store that takes part in it.
    pub fn habit(&self) -> Option<Cause> {
        let sites = &self.context.sites;
        let earlier = self.earlier();
        if !sites[earlier].is_store() {
            None
        } else if !sites[self.later].writes() {
            self.has_own(|site| site == earlier).then_some(Cause::SharedScratch)
        } else if earlier != self.later {
            None
        } else if !self.may_have_read() {
            Some(Cause::SameTarget)
        } else if self.has_own(|site| site != earlier && sites[site].is_store()) {
            Some(Cause::SharedScratch)
        } else {
            Some(Cause::LostUpdate)
        }
    }

    /// Where several threads read a cell from one site, two of them may stand for the rest.
    fn may_have_read(&self) -> bool {
        let (sites, mut groups) =
            (&self.context.sites, self.history.iter().flat_map(|history| &history.groups));
        let is_crowd =
            |group: &Group| group.entries.len() > 1 || group.entries[0].lanes.count() > 1;
        self.has_own(|site| !sites[site].writes())
            || groups.any(|group| !sites[group.site].writes() && is_crowd(group))
    }

    /// Whether the later thread has accessed the cell from such a site.
    fn has_own(&self, is_wanted: impl Fn(SiteId) -> bool) -> bool {
        let groups = self.history.iter().flat_map(|history| &history.groups);
        let mut entries = groups.filter(|group| is_wanted(group.site)).flat_map(|g| &g.entries);
        entries.any(|entry| {
            let moment = entry.moment(self.context.layout);
            (moment.block, moment.warp) == (self.thread.block, self.thread.warp())
                && moment.lanes.has(self.thread.lane())
        })
    }
}
