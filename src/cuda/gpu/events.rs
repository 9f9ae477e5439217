//! Events, and the time that they keep.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::order::{Clock, Stamp};
use super::queue::Work;
use super::{Failure, Gpu, Result, StreamId, Wait};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EventId(pub u64);

#[derive(Default)]
struct Event {
    clock: Clock,
    /// Of its latest recording.
    stamp: Option<Stamp>,
    /// Once that has run.
    time: Option<Duration>,
}

/// Time passes as on the wall, but device work takes as long as it would on a GPU, and not as long
/// as it takes to interpret.
pub(super) struct Events {
    by_id: FxHashMap<EventId, Event>,
    created: u64,
    started: Instant,
    interpreting: Duration,
    modelled: Duration,
}

impl Default for Events {
    fn default() -> Self {
        let (by_id, created, interpreting, modelled) = Default::default();
        Self { by_id, created, started: Instant::now(), interpreting, modelled }
    }
}

impl Events {
    fn get(&self, event: EventId) -> Result<&Event> {
        self.by_id.get(&event).ok_or(Failure::InvalidHandle)
    }

    pub fn count_interpreting(&mut self, time: Duration) {
        self.interpreting += time;
    }

    pub fn count_modelled(&mut self, time: Duration) {
        self.modelled += time;
    }

    /// The recording with this stamp has its turn.
    pub fn reach(&mut self, event: EventId, stamp: Stamp) {
        if let Some(event) = self.by_id.get_mut(&event).filter(|event| event.stamp == Some(stamp)) {
            event.time =
                Some(self.started.elapsed().saturating_sub(self.interpreting) + self.modelled);
        }
    }

    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.by_id.values_mut().map(|event| &mut event.clock)
    }
}

impl Gpu {
    pub fn create_event(&mut self) -> EventId {
        self.events.created += 1;
        let id = EventId(self.events.created);
        self.events.by_id.insert(id, Event::default());
        id
    }

    pub fn destroy_event(&mut self, event: EventId) -> Result<()> {
        self.events.by_id.remove(&event).map(drop).ok_or(Failure::InvalidHandle)
    }

    pub fn record(&mut self, event: EventId, stream: StreamId) -> Result<()> {
        self.events.get(event)?;
        let slot = self.order.issue(stream)?;
        let recorded = Event { clock: slot.end(), stamp: Some(slot.stamp), time: None };
        self.events.by_id.insert(event, recorded);
        self.submit(slot, Work::Record(event));
        Ok(())
    }

    /// An event that was never recorded holds nothing back.
    pub fn wait_for_event(&mut self, stream: StreamId, event: EventId) -> Result<()> {
        self.order.hold_back(stream, &self.events.get(event)?.clock)
    }

    pub fn event_work(&self, event: EventId) -> Result<Wait> {
        Ok(Wait::of(self.events.get(event)?.clock.clone()))
    }

    pub fn elapsed_ms(&mut self, start: EventId, end: EventId) -> Result<f32> {
        self.progress();
        let seconds = |event| {
            let event = self.events.get(event)?;
            event.stamp.ok_or(Failure::InvalidHandle)?;
            Ok(event.time.ok_or(Failure::NotReady)?.as_secs_f64())
        };
        Ok(((seconds(end)? - seconds(start)?) * 1e3) as f32)
    }
}
