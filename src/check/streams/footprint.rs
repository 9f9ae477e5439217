//! The bytes that one piece of work touched, and how two such sets meet.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::check::host::Act;
use crate::geometry::ThreadId;
use crate::machine::{AllocationId, CallStack};
use crate::program::{Pc, Scope};

/// A copy or set that is no longer than this may be the setting of a flag.
const FLAG_BYTES: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Touch {
    Read,
    Write,
    /// A read that is atomic for the whole device, or volatile and polled.
    Poll,
    /// A write that is atomic for the whole device, or volatile.
    Signal,
    /// An atomic whose result is dropped.
    Tally,
    /// An atomic whose result is used and not waited for, such as the count of finished blocks.
    Ticket,
    /// An atomic that swaps, or is polled, and so may take a lock or a flag.
    Exchange,
    Allocate,
    Free,
}

#[derive(Clone, Debug, Default)]
pub struct Footprint {
    pub(super) areas: BTreeMap<(AllocationId, Touch), Area>,
    /// The widest scope of the fences and releases that a kernel ran.
    pub release: Option<Scope>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Area {
    /// Rising, with gaps between them.
    pub stretches: Vec<Range<u32>>,
    pub trails: Vec<Trail>,
}

/// Bytes that neighbouring threads of one block were the first to touch, `step` bytes each.
#[derive(Clone, Debug)]
pub(super) struct Trail {
    pub bytes: Range<u32>,
    pub step: u32,
    pub first: ThreadId,
    pub pc: Pc,
    pub stack: CallStack,
    /// Whether the block had yet to read anything by which other work could have let it go on.
    pub is_early: bool,
}

/// Where two footprints conflict.
#[derive(Clone, Debug)]
pub struct Clash {
    pub allocation: AllocationId,
    pub touches: [Touch; 2],
    /// Never empty.
    pub stretches: Vec<Range<u32>>,
}

impl Touch {
    pub fn act(self) -> Act {
        match self {
            Self::Read | Self::Poll => Act::Read,
            Self::Write | Self::Signal => Act::Write,
            Self::Tally | Self::Ticket | Self::Exchange => Act::Update,
            Self::Allocate => Act::Allocate,
            Self::Free => Act::Free,
        }
    }

    fn is_atomic(self) -> bool {
        self.listens() || matches!(self, Self::Signal | Self::Tally)
    }

    pub(super) fn listens(self) -> bool {
        matches!(self, Self::Poll | Self::Ticket | Self::Exchange)
    }

    fn signals(self) -> bool {
        self.is_atomic() && self != Self::Poll
    }

    fn conflicts_with(self, other: Self) -> bool {
        let both_read = self.act() == Act::Read && other.act() == Act::Read;
        !(both_read || self.is_atomic() && other.is_atomic())
    }
}

impl Area {
    /// Puts stretches that were added in any order back in theirs.
    pub fn tidy(&mut self) {
        self.stretches.sort_unstable_by_key(|stretch| stretch.start);
        self.stretches.dedup_by(|next, kept| {
            let joins = next.start <= kept.end;
            if joins {
                kept.end = kept.end.max(next.end);
            }
            joins
        });
    }

    fn early(&self) -> Self {
        let trails = self.trails.iter().filter(|trail| trail.is_early);
        let stretches = trails.map(|trail| trail.bytes.clone()).collect();
        let mut early = Self { stretches, trails: Vec::new() };
        early.tidy();
        early
    }

    fn common<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Range<u32>> {
        let mut sides = [&self.stretches, &other.stretches];
        sides.sort_by_key(|stretches| stretches.len());
        let [few, many] = sides;
        few.iter().flat_map(move |one| {
            let from = many.partition_point(|stretch| stretch.end <= one.start);
            let met = many[from..].iter().take_while(|stretch| stretch.start < one.end);
            met.map(|stretch| stretch.start.max(one.start)..stretch.end.min(one.end))
        })
    }
}

impl Footprint {
    pub fn add(&mut self, id: AllocationId, touch: Touch, bytes: impl Iterator<Item = Range<u32>>) {
        let area = self.areas.entry((id, touch)).or_default();
        area.stretches.extend(bytes);
        area.tidy();
    }

    pub fn is_empty(&self) -> bool {
        self.areas.is_empty()
    }

    /// The allocations in which it may have raised a flag.
    pub fn signalled(&self) -> impl Iterator<Item = AllocationId> {
        self.areas.keys().filter(|(_, touch)| touch.signals()).map(|&(id, _)| id)
    }

    pub fn has_same_bytes(&self, other: &Self) -> bool {
        self.areas.len() == other.areas.len()
            && (self.areas.iter().zip(&other.areas))
                .all(|(ours, theirs)| ours.0 == theirs.0 && ours.1.stretches == theirs.1.stretches)
    }

    /// The pairs of areas in one allocation.
    fn pairs<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (AllocationId, [Touch; 2], [&'a Area; 2])> {
        self.areas.iter().flat_map(move |(&(id, touch), ours)| {
            let theirs = other.areas.range((id, Touch::Read)..=(id, Touch::Free));
            theirs.map(move |(&(_, other), theirs)| (id, [touch, other], [ours, theirs]))
        })
    }

    pub fn clashes<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Clash> {
        let conflicting =
            self.pairs(other).filter(|(_, [one, other], _)| one.conflicts_with(*other));
        conflicting.filter_map(|(allocation, touches, [ours, theirs])| {
            let is_peek = |bytes: &Range<u32>| match touches {
                [Touch::Read, other] => other.signals() && self.retries(allocation, bytes),
                [own, Touch::Read] => own.signals() && other.retries(allocation, bytes),
                _ => false,
            };
            let stretches: Vec<_> = ours.common(theirs).filter(|bytes| !is_peek(bytes)).collect();
            (!stretches.is_empty()).then_some(Clash { allocation, touches, stretches })
        })
    }

    /// Whether a plain read of these bytes may be only the first guess of a compare-and-swap.
    fn retries(&self, id: AllocationId, bytes: &Range<u32>) -> bool {
        let updates = [Touch::Ticket, Touch::Exchange].map(|touch| self.areas.get(&(id, touch)));
        updates.into_iter().flatten().any(|area| {
            let at = area.stretches.partition_point(|stretch| stretch.end < bytes.end);
            area.stretches.get(at).is_some_and(|stretch| stretch.start <= bytes.start)
        })
    }

    /// Whether this kernel may have waited for `giver` through a flag or a lock.
    pub fn takes_over_from(&self, giver: &Self) -> bool {
        let releases = giver.release >= Some(Scope::Gpu);
        self.pairs(giver).any(|(_, touches, [ours, theirs])| {
            let is_handover = match touches {
                [Touch::Poll, Touch::Write] => {
                    let is_flag =
                        matches!(&theirs.stretches[..], [only] if only.len() <= FLAG_BYTES);
                    is_flag && theirs.trails.is_empty()
                }
                [taken, given] => releases && taken.listens() && given.signals(),
            };
            is_handover
                && ours.common(theirs).next().is_some()
                && !(touches[0] == Touch::Ticket && self.shares_scratch_with(giver))
        })
    }

    /// Whether both stored to a byte before either could have heard of the other.
    fn shares_scratch_with(&self, other: &Self) -> bool {
        self.pairs(other).any(|(_, touches, [ours, theirs])| {
            touches.iter().all(|touch| touch.act() == Act::Write)
                && ours.common(theirs).next().is_some()
                && ours.early().common(&theirs.early()).next().is_some()
        })
    }

    /// The lowest thread that is known to have touched the byte in this way, and where it did.
    pub fn toucher(
        &self,
        id: AllocationId,
        touch: Touch,
        offset: u32,
    ) -> Option<(ThreadId, Pc, &CallStack)> {
        let trails = self.areas.get(&(id, touch))?.trails.iter();
        let touchers = trails.filter(|trail| trail.bytes.contains(&offset)).map(|trail| {
            let index = trail.first.index + (offset - trail.bytes.start) / trail.step;
            (ThreadId { index, ..trail.first }, trail.pc, &trail.stack)
        });
        touchers.min_by_key(|&(thread, ..)| thread)
    }
}
