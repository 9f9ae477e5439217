//! Runs work as soon as all before it has ended, which is at once unless a kernel is waiting.

use std::fs;
use std::time::{Duration, Instant};

use super::callers::CallId;
use super::history::Deed;
use super::launch::Launching;
use super::order::{Clock, Slot, Stamp};
use super::transfer::Movement;
use super::{EventId, Failure, Gpu, Result, Wait};
use crate::machine::AllocationId;

/// A host that has not asked for this long has been doing something else than waiting.
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

pub(super) enum Work {
    Launch(Box<Launching>),
    Move(Box<Movement>),
    Record(EventId),
    Allocate(AllocationId),
    Free(AllocationId),
}

/// A piece of work's place in the order, and the call that issued it.
#[derive(Clone)]
pub(super) struct Ticket {
    pub slot: Slot,
    pub call: CallId,
}

/// How a turn of some work ended.
pub(super) enum Turn {
    Done(Deed),
    /// A kernel goes on later.
    SetAside,
    Failed(Failure),
}

#[derive(Default)]
pub(super) struct Queue {
    /// In the order of issue.
    pending: Vec<(Ticket, Work)>,
    /// Grows whenever memory may have changed, which may release a kernel.
    pub changes: u64,
    standstill: Option<Standstill>,
    failure: Option<Failure>,
    is_failure_known: bool,
}

/// The host has been asking for work that does not move.
struct Standstill {
    changes: u64,
    since: Instant,
    last_asked: Instant,
}

impl Queue {
    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn clocks_mut(&mut self) -> impl Iterator<Item = &mut Clock> {
        self.pending.iter_mut().map(|(ticket, _)| &mut ticket.slot.after)
    }

    fn launches_mut(&mut self) -> impl Iterator<Item = &mut Launching> {
        self.pending.iter_mut().filter_map(|(_, work)| match work {
            Work::Launch(launching) => Some(&mut **launching),
            _ => None,
        })
    }

    /// Whether every kernel that has started is stuck on memory as it is now.
    fn is_stuck(&mut self) -> bool {
        let changes = self.changes;
        self.launches_mut().all(|launching| !launching.can_go_on(changes))
    }

    /// How long the host has now been asking in vain.
    fn standstill(&mut self) -> Duration {
        let (now, changes) = (Instant::now(), self.changes);
        let goes_on =
            |old: &Standstill| old.changes == changes && now - old.last_asked < LONGEST_PAUSE;
        let since = self.standstill.take().filter(goes_on).map_or(now, |old| old.since);
        self.standstill = Some(Standstill { changes, since, last_asked: now });
        now - since
    }
}

impl Gpu {
    pub(super) fn submit(&mut self, slot: Slot, work: Work) {
        if !self.queue.has_failed() {
            self.queue.pending.push((Ticket { slot, call: self.callers.present() }, work));
            self.progress();
        }
    }

    /// Whether any work has been set aside, so that [`Self::progress`] should be called now and then.
    pub fn is_busy(&self) -> bool {
        !self.queue.pending.is_empty()
    }

    /// Gives a turn to all work that can have one.
    pub fn progress(&mut self) {
        while self.is_busy() && self.give_turns() {}
    }

    /// Returns whether any work ended.
    fn give_turns(&mut self) -> bool {
        // The first unfinished work of each stream.
        let mut unfinished: Vec<Stamp> = Vec::new();
        let (mut at, mut has_any_ended) = (0, false);
        while let Some((Ticket { slot, .. }, _)) = self.queue.pending.get(at) {
            let stamp = slot.stamp;
            let is_due = !unfinished.iter().any(|&earlier| slot.after.covers(earlier));
            if is_due && self.give_turn(at) {
                has_any_ended = true;
                continue;
            }
            if unfinished.iter().all(|earlier| earlier.stream != stamp.stream) {
                unfinished.push(stamp);
            }
            at += 1;
        }
        has_any_ended
    }

    /// Returns whether the work ended, and so left the queue.
    fn give_turn(&mut self, at: usize) -> bool {
        let (ticket, mut work) = self.queue.pending.remove(at);
        let started = Instant::now();
        let turn = match &mut work {
            Work::Launch(launching) => self.run_kernel(launching, &ticket),
            Work::Move(movement) => self.move_bytes(movement, &ticket),
            Work::Record(event) => {
                self.events.reach(*event, ticket.slot.stamp);
                Turn::Done(Deed::default())
            }
            Work::Allocate(id) => Turn::Done(self.allocation_deed(*id)),
            Work::Free(id) => Turn::Done(self.release(*id)),
        };
        self.events.count_interpreting(started.elapsed());
        match turn {
            Turn::Done(deed) => self.judge(ticket, deed),
            Turn::SetAside => {
                self.queue.pending.insert(at, (ticket, work));
                return false;
            }
            Turn::Failed(failure) => {
                self.queue.failure = Some(failure);
                self.abandon_work();
            }
        }
        true
    }

    fn abandon_work(&mut self) {
        self.session.record().unfinished += self.queue.launches_mut().count() as u64;
        self.queue.pending.clear();
    }

    /// Whether the work has ended. If not, ask again soon; kernels that nothing releases end in
    /// [`Failure::Deadlock`].
    pub fn wait(&mut self, wait: &Wait) -> Result<bool> {
        self.ask(wait, true)
    }

    /// As [`Self::wait`], for a host thread that is free to do other things.
    pub fn query(&mut self, wait: &Wait) -> Result<bool> {
        self.ask(wait, false)
    }

    fn ask(&mut self, Wait { clock, is_unseen }: &Wait, is_blocked: bool) -> Result<bool> {
        self.progress();
        let is_due = |queue: &Queue| queue.pending.iter().any(|(t, _)| clock.covers(t.slot.stamp));
        if is_due(&self.queue) && self.queue.is_stuck() {
            let is_hopeless = is_blocked && self.has_one_thread();
            if self.queue.standstill() >= self.session.options.patience || is_hopeless {
                self.give_up();
            }
        }
        if let Some(failure) = self.queue.failure {
            self.queue.is_failure_known = true;
            return Err(failure);
        }
        let has_ended = !is_due(&self.queue);
        if has_ended && !is_unseen {
            self.learn(clock);
        }
        Ok(has_ended)
    }

    fn has_one_thread(&self) -> bool {
        let threads =
            self.process.id().and_then(|id| fs::read_dir(format!("/proc/{id}/task")).ok());
        threads.is_some_and(|threads| threads.count() == 1)
    }

    fn give_up(&mut self) {
        self.queue.launches_mut().for_each(Launching::lose_patience);
        self.progress();
        self.session.record().has_waited_in_vain |= self.queue.failure == Some(Failure::Deadlock);
    }

    /// Runs what is left, now that the host will release nothing more.
    pub(super) fn drain(&mut self) {
        let started = Instant::now();
        while self.is_busy() {
            self.progress();
            if self.is_busy() && self.queue.is_stuck() {
                self.give_up();
            }
            if started.elapsed() >= self.session.options.patience {
                break;
            }
        }
        self.abandon_work();
    }

    /// A kernel's failure shows only once the host has asked for some work, as on a GPU.
    pub fn sticky_failure(&self) -> Option<Failure> {
        self.queue.failure.filter(|_| self.queue.is_failure_known)
    }
}
