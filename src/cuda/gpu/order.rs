//! What CUDA promises about the order of work, as vector clocks over the streams.
//!
//! The host's threads share one clock, since how they wait for each other cannot be seen.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::{Failure, Gpu, Result};
use crate::check::host::StreamName;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct StreamId(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StreamKind {
    /// Waits for the blocking streams, as they do for it.
    Legacy,
    Blocking,
    NonBlocking,
    /// A host thread's own default stream, which is a blocking one.
    PerThread,
    /// A branch of a graph.
    Graph,
}

/// Work that a host thread must wait for.
#[must_use]
#[derive(Clone, Debug, Default)]
pub struct Wait {
    pub(super) clock: Clock,
    /// Whether the host learns nothing by it, so that it orders no later work.
    pub(super) is_unseen: bool,
}

/// Names one piece of work. The numbers rise through all streams.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    pub stream: StreamId,
    number: u64,
}

/// The latest work of each stream that something comes after. What the host has waited for may be
/// left out, since all that it issues from then on comes after that.
#[derive(Clone, Debug, Default)]
pub(super) struct Clock(BTreeMap<StreamId, u64>);

/// A piece of work's place in the order.
#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub stamp: Stamp,
    pub after: Clock,
    pub stream: StreamName,
}

struct Stream {
    kind: StreamKind,
    name: StreamName,
    clock: Clock,
}

pub(super) struct Order {
    streams: FxHashMap<StreamId, Stream>,
    host: Clock,
    all: Clock,
    /// The work of all blocking streams, those that are gone included.
    blocking: Clock,
    created: u64,
    numbered: u32,
    issued: u64,
}

impl StreamId {
    pub const LEGACY: Self = Self(0);
    /// For work that belongs to no stream, such as `cudaFree`.
    pub(super) const HOST: Self = Self(u64::MAX);
}

impl StreamKind {
    fn is_blocking(self) -> bool {
        matches!(self, Self::Blocking | Self::PerThread)
    }
}

impl Wait {
    pub(super) fn of(clock: Clock) -> Self {
        Self { clock, is_unseen: false }
    }

    pub fn unseen(self) -> Self {
        Self { is_unseen: true, ..self }
    }
}

impl Clock {
    pub fn covers(&self, stamp: Stamp) -> bool {
        self.0.get(&stamp.stream).is_some_and(|&number| number >= stamp.number)
    }

    pub fn join(&mut self, other: &Self) {
        other.0.iter().for_each(|(&stream, &number)| self.add(Stamp { stream, number }));
    }

    fn add(&mut self, stamp: Stamp) {
        let number = self.0.entry(stamp.stream).or_default();
        *number = stamp.number.max(*number);
    }

    fn leave_out(&mut self, known: &Self) {
        self.0.retain(|&stream, &mut number| !known.covers(Stamp { stream, number }));
    }
}

impl Slot {
    /// The work itself, and all before it.
    pub fn end(&self) -> Clock {
        let mut clock = self.after.clone();
        clock.add(self.stamp);
        clock
    }
}

impl Default for Order {
    fn default() -> Self {
        let legacy =
            Stream { kind: StreamKind::Legacy, name: StreamName::Legacy, clock: Clock::default() };
        Self {
            streams: FxHashMap::from_iter([(StreamId::LEGACY, legacy)]),
            host: Clock::default(),
            all: Clock::default(),
            blocking: Clock::default(),
            created: 0,
            numbered: 0,
            issued: 0,
        }
    }
}

impl Order {
    fn stream(&self, id: StreamId) -> Result<&Stream> {
        self.streams.get(&id).ok_or(Failure::InvalidHandle)
    }

    /// All that new work in the stream would come after.
    fn horizon(&self, id: StreamId) -> Result<Clock> {
        let stream = self.stream(id)?;
        let mut clock = stream.clock.clone();
        match stream.kind {
            StreamKind::Legacy => clock.join(&self.blocking),
            kind if kind.is_blocking() => clock.join(&self.stream(StreamId::LEGACY)?.clock),
            _ => {}
        }
        clock.leave_out(&self.host);
        Ok(clock)
    }

    fn stamp(&mut self, stream: StreamId) -> Stamp {
        self.issued += 1;
        let stamp = Stamp { stream, number: self.issued };
        self.all.add(stamp);
        stamp
    }

    pub fn issue(&mut self, id: StreamId) -> Result<Slot> {
        let (after, stream) = (self.horizon(id)?, self.stream(id)?.name);
        let slot = Slot { stamp: self.stamp(id), after, stream };
        self.hold_back(id, &slot.end())?;
        Ok(slot)
    }

    pub fn issue_after_all(&mut self) -> Slot {
        let after = self.all.clone();
        Slot { after, ..self.issue_at_once() }
    }

    /// After only what the host has waited for.
    pub fn issue_at_once(&mut self) -> Slot {
        let stamp = self.stamp(StreamId::HOST);
        Slot { stamp, after: Clock::default(), stream: StreamName::Legacy }
    }

    /// Puts the stream's later work after `clock`.
    pub fn hold_back(&mut self, id: StreamId, clock: &Clock) -> Result<()> {
        let stream = self.streams.get_mut(&id).ok_or(Failure::InvalidHandle)?;
        stream.clock.join(clock);
        stream.clock.leave_out(&self.host);
        if stream.kind.is_blocking() {
            self.blocking.join(&stream.clock);
        }
        Ok(())
    }

    pub fn all_work(&self) -> Clock {
        self.all.clone()
    }

    /// The host has seen this work end.
    pub fn learn(&mut self, clock: &Clock) {
        self.host.join(clock);
        self.all.leave_out(&self.host);
        self.blocking.leave_out(&self.host);
    }

    /// The clocks that later work will inherit.
    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.streams.values_mut().map(|stream| &mut stream.clock).chain([&mut self.blocking])
    }
}

impl Gpu {
    pub fn create_stream(&mut self, kind: StreamKind) -> StreamId {
        let order = &mut self.order;
        let name = match kind {
            StreamKind::Legacy => return StreamId::LEGACY,
            StreamKind::PerThread => StreamName::PerThread,
            StreamKind::Graph => StreamName::GraphBranch,
            StreamKind::Blocking | StreamKind::NonBlocking => {
                order.numbered += 1;
                StreamName::Numbered { number: order.numbered, is_blocking: kind.is_blocking() }
            }
        };
        order.created += 1;
        order
            .streams
            .insert(StreamId(order.created), Stream { kind, name, clock: Clock::default() });
        StreamId(order.created)
    }

    pub fn stream_kind(&self, stream: StreamId) -> Result<StreamKind> {
        Ok(self.order.stream(stream)?.kind)
    }

    /// Its work goes on, and nothing waits for it.
    pub fn destroy_stream(&mut self, stream: StreamId) -> Result<()> {
        if stream == StreamId::LEGACY {
            return Err(Failure::InvalidHandle);
        }
        self.order.streams.remove(&stream).map(drop).ok_or(Failure::InvalidHandle)
    }

    /// The host now knows of work that an [unseen](Wait::unseen) wait was for.
    pub fn assume_seen(&mut self, wait: &Wait) {
        self.learn(&wait.clock);
    }

    pub fn all_work(&self) -> Wait {
        Wait::of(self.order.all_work())
    }

    pub fn stream_work(&self, stream: StreamId) -> Result<Wait> {
        self.order.horizon(stream).map(Wait::of)
    }
}
