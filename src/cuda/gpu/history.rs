//! The work that later work may still race with, and the findings where it does.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ops::Range;
use std::sync::Arc;

use super::order::{Clock, Slot};
use super::queue::Ticket;
use super::{Gpu, StreamId};
use crate::check::finding::{Finding, Kind, Severity, Site};
use crate::check::host::{Act, Misuse, Party, Role, Unordered};
use crate::check::streams::{Clash, Coverage, Footprint, Touch};
use crate::machine::memory::Paged;
use crate::machine::{AllocationId, Launch};
use crate::program::Scope;
use crate::ptx::Type;

/// How far back to look for work that new work repeats.
const LOOK_BACK: usize = 32;

/// What a piece of work did.
#[derive(Default)]
pub(super) struct Deed {
    /// With its number in the whole program, from 0.
    pub launch: Option<(Arc<Launch>, usize)>,
    pub footprint: Footprint,
    /// See [`Gpu::contested`].
    pub before: Vec<(AllocationId, Paged)>,
}

struct Past {
    ticket: Ticket,
    deed: Deed,
}

#[derive(Default)]
struct Stream {
    /// In order.
    pasts: VecDeque<Past>,
    coverage: Coverage,
}

/// What the host has not waited for.
#[derive(Default)]
pub(super) struct History(BTreeMap<StreamId, Stream>);

impl Stream {
    fn count_covered(&self, clock: &Clock) -> usize {
        self.pasts.partition_point(|past| clock.covers(past.ticket.slot.stamp))
    }
}

impl History {
    /// The other streams that have work which is not before `slot`, and where that starts.
    fn beside<'a>(&'a self, slot: &'a Slot) -> impl Iterator<Item = (&'a Stream, usize)> {
        let others = self.0.iter().filter(|(id, _)| **id != slot.stamp.stream);
        let others = others.map(|(_, stream)| (stream, stream.count_covered(&slot.after)));
        others.filter(|(stream, ordered)| *ordered < stream.pasts.len())
    }

    /// The work that nothing orders before `slot`, less some that cannot meet the footprint.
    fn rivals<'a>(
        &'a self,
        slot: &'a Slot,
        footprint: &'a Footprint,
    ) -> impl Iterator<Item = &'a Past> {
        let near = self.beside(slot).filter(|(stream, _)| stream.coverage.may_meet(footprint));
        near.flat_map(|(stream, ordered)| stream.pasts.range(ordered..))
    }

    /// A repeat takes its forerunner's place, since it races with all that the forerunner would.
    fn add(&mut self, new: Past) {
        let Stream { pasts, coverage } = self.0.entry(new.ticket.slot.stamp.stream).or_default();
        let is_repeated = |old: &Past| {
            old.ticket.call == new.ticket.call
                && old.deed.footprint.has_same_bytes(&new.deed.footprint)
                && old.kernel() == new.kernel()
        };
        if let Some(age) = pasts.iter().rev().take(LOOK_BACK).position(is_repeated) {
            pasts.remove(pasts.len() - 1 - age);
        }
        coverage.add(&new.deed.footprint);
        pasts.push_back(new);
    }

    fn forget(&mut self, known: &Clock) {
        self.0.retain(|_, stream| {
            stream.pasts.drain(..stream.count_covered(known));
            !stream.pasts.is_empty()
        });
    }
}

impl Past {
    fn kernel(&self) -> Option<&str> {
        self.deed.launch.as_ref().map(|(launch, _)| &*launch.kernel.signature.name)
    }

    /// With the size of what the instruction accesses.
    fn site(&self, clash: &Clash, touch: Touch) -> Option<(Site, Option<u32>)> {
        let (launch, _) = self.deed.launch.as_ref()?;
        let offset = clash.stretches[0].start;
        let (thread, pc, stack) = self.deed.footprint.toucher(clash.allocation, touch, offset)?;
        Some((
            Site::new(launch, thread, pc, stack),
            launch.kernel.info(pc).data_type.map(Type::bytes),
        ))
    }
}

impl Gpu {
    /// The host has seen this work end.
    pub(super) fn learn(&mut self, clock: &Clock) {
        self.order.learn(clock);
        self.history.forget(clock);
    }

    /// The present contents of those allocations that unordered work may have written, so that a second
    /// write of the same values can be told from one that matters.
    pub(super) fn contested(
        &self,
        slot: &Slot,
        may_write: &dyn Fn(AllocationId) -> bool,
    ) -> Vec<(AllocationId, Paged)> {
        let written = self.history.beside(slot).flat_map(|(stream, _)| stream.coverage.stored());
        let written: BTreeSet<_> = written.filter(|&id| may_write(id)).collect();
        written.into_iter().map(|id| (id, self.device.memory[id].bytes.clone())).collect()
    }

    /// Compares work that has just ended with all that nothing orders it after.
    pub(super) fn judge(&mut self, mut ticket: Ticket, deed: Deed) {
        if deed.footprint.is_empty() || !self.session.looks_for_stream_races() {
            return;
        }
        self.take_over(&mut ticket.slot, &deed.footprint);
        let (mut new, history) = (Past { ticket, deed }, std::mem::take(&mut self.history));
        for old in history.rivals(&new.ticket.slot, &new.deed.footprint) {
            if !old.deed.footprint.takes_over_from(&new.deed.footprint) {
                let clashes = old.deed.footprint.clashes(&new.deed.footprint);
                // `cudaFree` must follow the memory's uses, but need not follow its allocation.
                let is_in_stream = new.ticket.slot.stamp.stream != StreamId::HOST;
                for clash in clashes.filter(|c| is_in_stream || c.touches[0] != Touch::Allocate) {
                    let finding = self.race([old, &new], &clash);
                    self.session.report(finding);
                }
            }
        }
        self.history = history;
        new.deed.before = Vec::new();
        // The host may have seen a flag in its own memory, and gone on without another word.
        if self.signals_host(&new.deed.footprint) {
            self.learn(&new.ticket.slot.after);
        } else {
            self.history.add(new);
        }
    }

    /// Kernels keep their own counters in managed memory, so a flag there is for the host only
    /// after a release to the whole system. One in pinned memory has no other purpose.
    fn signals_host(&self, footprint: &Footprint) -> bool {
        footprint.signalled().filter(|&id| self.mirror.holds(id)).any(|id| {
            let is_pinned = self.allocations.lifetime(id).is_some_and(|l| l.kind.is_page_locked());
            footprint.release >= Some(if is_pinned { Scope::Gpu } else { Scope::Sys })
        })
    }

    /// Orders a kernel, and all behind it, after the work that it waited for by itself.
    fn take_over(&mut self, slot: &mut Slot, footprint: &Footprint) {
        let givers = self.history.rivals(slot, footprint);
        let givers = givers.filter(|past| footprint.takes_over_from(&past.deed.footprint));
        let ends: Vec<Clock> = givers.map(|past| past.ticket.slot.end()).collect();
        for end in &ends {
            slot.after.join(end);
            let clocks = self
                .order
                .clocks_mut()
                .chain(self.events.clocks_mut())
                .chain(self.queue.clocks_mut());
            clocks.filter(|clock| clock.covers(slot.stamp)).for_each(|clock| clock.join(end));
        }
    }

    fn race(&mut self, pair: [&Past; 2], clash: &Clash) -> Finding {
        let sites = [0, 1].map(|side| pair[side].site(clash, clash.touches[side]));
        let parties = [0, 1].map(|side| Party {
            kernel: pair[side].kernel().map(str::to_owned),
            stream: pair[side].ticket.slot.stream,
            act: clash.touches[side].act(),
            has_site: sites[side].is_some(),
        });
        let is_lifetime =
            parties.iter().any(|party| matches!(party.act, Act::Allocate | Act::Free));
        let same_value =
            clash.touches == [Touch::Write; 2] && self.is_unchanged(&pair[1].deed, clash);
        let mut calls: Vec<_> = (pair.iter())
            .map(|past| self.callers.describe(past.ticket.call, Role::Culprit))
            .collect();
        if parties.iter().all(|party| party.act != Act::Allocate) {
            calls.extend(self.allocating_call(clash.allocation));
        }
        let bytes = clash.stretches[0].clone();
        let unit = sites.iter().flatten().find_map(|(_, unit)| *unit).unwrap_or(1);
        let launch = pair.iter().rev().find_map(|past| past.deed.launch.as_ref());
        let is_harmless = same_value && !self.session.is_strict();
        Finding {
            severity: if is_harmless { Severity::Note } else { Severity::Error },
            space: Some(self.device.memory[clash.allocation].space()),
            kernel: launch.map(|(l, _)| l.kernel.signature.name.clone()).unwrap_or_default(),
            launch: launch.map_or(0, |&(_, index)| index),
            element: Some(self.element(clash.allocation, bytes.start.into(), unit)),
            sites: sites.into_iter().flatten().map(|(site, _)| site).collect(),
            ..Finding::of_calls(
                if is_lifetime { Kind::UseAfterFree } else { Kind::DataRace },
                calls,
                Misuse::Unordered(Box::new(Unordered { parties, bytes, same_value })),
            )
        }
    }

    fn is_unchanged(&self, deed: &Deed, clash: &Clash) -> bool {
        let read = |paged: &Paged, stretch: &Range<u32>| {
            let mut bytes = vec![0; stretch.len()];
            paged.read(stretch.start, &mut bytes);
            bytes
        };
        let now = &self.device.memory[clash.allocation].bytes;
        let before = deed.before.iter().find(|(id, _)| *id == clash.allocation);
        before.is_some_and(|(_, before)| {
            clash.stretches.iter().all(|s| read(before, s) == read(now, s))
        })
    }
}
