//! A slow race detector that follows ISA chapter 8 step by step: a full vector clock for each thread
//! and a list of accesses for each byte. It takes `volatile` as relaxed, as the ISA does.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::FxHashMap as HashMap;

use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::asynchronous::{Event as GateEvent, Gate};
use crate::machine::event::{
    Access, Actor, Arrival, Interests, Region, Release, Rendezvous, RendezvousKind, Resident,
};
use crate::machine::{Launch, Memory, Observer};
use crate::program::{AccessKind, Fence, Order, Scope, Semantics};

/// Two PTX lines, the lower first.
pub type Lines = (u32, u32);

pub fn lines(one: u32, other: u32) -> Lines {
    (one.min(other), one.max(other))
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Race {
    pub earlier: u32,
    pub later: u32,
    /// The lines of the accesses to that byte that came between, ordered after the earlier one.
    pub successors: BTreeSet<u32>,
    pub same_value: bool,
}

type Byte = (Region, u32);

/// One thread's access to one byte.
#[derive(Clone)]
struct Event {
    number: usize,
    thread: ThreadId,
    time: u64,
    line: u32,
    kind: AccessKind,
    semantics: Semantics,
    unit: u32,
    stored: Option<u8>,
    successors: BTreeSet<u32>,
}

#[derive(Clone, Default)]
struct Clock {
    /// By thread of the grid: its accesses up to this time are ordered before.
    times: Vec<u64>,
    /// The numbers of the writes that are ordered before by observation alone.
    observed: BTreeSet<usize>,
}

impl Clock {
    fn raise(&mut self, thread: usize, time: u64) {
        self.times.resize(self.times.len().max(thread + 1), 0);
        self.times[thread] = self.times[thread].max(time);
    }

    fn join(&mut self, other: &Self) {
        other.times.iter().enumerate().rev().for_each(|(thread, &time)| self.raise(thread, time));
        self.observed.extend(&other.observed);
    }
}

/// The first operation of a release pattern.
struct Released {
    block: BlockId,
    scope: Scope,
    clock: Clock,
}

/// Indices into [`Oracle::releases`].
type Releases = BTreeSet<usize>;

/// What barriers pass from thread to thread.
#[derive(Clone, Default)]
struct Mind {
    clock: Clock,
    fences: Releases,
    heard: Releases,
}

impl Mind {
    fn join(&mut self, other: &Self) {
        self.clock.join(&other.clock);
        self.fences.extend(&other.fences);
        self.heard.extend(&other.heard);
    }
}

#[derive(Default)]
struct Location {
    events: Vec<Event>,
    /// The strong writes that a read of the present value observes, and what they released.
    chain: Vec<Event>,
    releases: Releases,
    released_by: HashMap<ThreadId, Releases>,
    heard_by: HashMap<ThreadId, Releases>,
}

/// What the arrivals at an mbarrier or a cluster's barrier have released.
#[derive(Default)]
struct Phases {
    so_far: Mind,
    completed: Mind,
}

#[derive(Default)]
pub struct Oracle {
    pub races: BTreeSet<Race>,
    launch: Option<Arc<Launch>>,
    /// Counts every event, so it serves as each thread's own time.
    now: u64,
    minds: HashMap<ThreadId, Rc<Mind>>,
    locations: HashMap<Byte, Location>,
    releases: Vec<Released>,
    deposits: Vec<(BlockId, Arrival, Mind)>,
    gates: HashMap<Gate, Phases>,
}

impl Oracle {
    fn launch(&self) -> &Launch {
        self.launch.as_ref().expect("a launch has started")
    }

    fn index(&self, thread: ThreadId) -> usize {
        thread.block.0 as usize * self.launch().warps_per_block() as usize * 32
            + thread.index as usize
    }

    fn mind(&mut self, thread: ThreadId) -> &mut Mind {
        Rc::make_mut(self.minds.entry(thread).or_default())
    }

    fn spans(&self, scope: Scope, one: BlockId, other: BlockId) -> bool {
        match scope {
            Scope::Cta => one == other,
            Scope::Cluster => self.launch().cluster_of(one) == self.launch().cluster_of(other),
            Scope::Gpu | Scope::Sys => true,
        }
    }

    fn morally_strong(&self, a: &Event, b: &Event) -> bool {
        let in_scope =
            |event: &Event| self.spans(event.semantics.scope, a.thread.block, b.thread.block);
        !a.semantics.is_weak()
            && !b.semantics.is_weak()
            && a.unit == b.unit
            && in_scope(a)
            && in_scope(b)
    }

    fn precedes(&self, earlier: &Event, thread: ThreadId) -> bool {
        let knows = |Clock { times, observed }: &Clock| {
            times.get(self.index(earlier.thread)).is_some_and(|&time| earlier.time <= time)
                || observed.contains(&earlier.number)
        };
        earlier.thread == thread || self.minds.get(&thread).is_some_and(|mind| knows(&mind.clock))
    }

    /// All that `threads` know and have done.
    fn pool(&self, threads: &[ThreadId]) -> Mind {
        let mut pool = Mind::default();
        let mut minds = Vec::from_iter(threads.iter().filter_map(|thread| self.minds.get(thread)));
        minds.dedup_by(|a, b| Rc::ptr_eq(a, b));
        minds.into_iter().for_each(|mind| pool.join(mind));
        threads.iter().for_each(|&thread| pool.clock.raise(self.index(thread), self.now));
        pool
    }

    fn share(&mut self, pool: Mind, threads: &[ThreadId]) {
        let pool = Rc::new(pool);
        self.minds.extend(threads.iter().map(|&thread| (thread, pool.clone())));
    }

    fn release(&mut self, thread: ThreadId, scope: Scope) -> usize {
        let clock = self.pool(&[thread]).clock;
        self.releases.push(Released { block: thread.block, scope, clock });
        self.releases.len() - 1
    }

    fn acquire(&mut self, thread: ThreadId, scope: Scope, releases: &Releases) {
        let mut gained = Clock::default();
        for released in releases.iter().map(|&index| &self.releases[index]) {
            if self.spans(scope.min(released.scope), released.block, thread.block) {
                gained.join(&released.clock);
            }
        }
        self.mind(thread).clock.join(&gained);
    }

    fn check(&mut self, location: &Location, event: &Event) {
        for earlier in &location.events {
            if (earlier.kind != AccessKind::Read || event.kind != AccessKind::Read)
                && !self.morally_strong(earlier, event)
                && !self.precedes(earlier, event.thread)
            {
                self.races.insert(Race {
                    earlier: earlier.line,
                    later: event.line,
                    successors: earlier.successors.clone(),
                    same_value: event.stored.is_some() && earlier.stored == event.stored,
                });
            }
        }
    }

    fn read(&mut self, location: &mut Location, event: &Event) {
        let thread = event.thread;
        let heard = location.heard_by.entry(thread).or_default();
        if location.chain.last().is_some_and(|last| self.morally_strong(last, event)) {
            heard.extend(&location.releases);
            let mind = self.mind(thread);
            mind.heard.extend(&location.releases);
            mind.clock.observed.extend(location.chain.iter().map(|write| write.number));
        }
        if event.semantics.acquires() {
            self.acquire(thread, event.semantics.scope, heard);
        }
    }

    fn write(&mut self, location: &mut Location, event: &Event, succeeds: bool) {
        let continues = location.chain.last().is_some_and(|last| self.morally_strong(last, event));
        if event.kind == AccessKind::Write || !continues {
            location.chain.clear();
            location.releases.clear();
        }
        if event.semantics.is_weak() {
            return;
        }
        location.chain.push(event.clone());
        if succeeds {
            let own = location.released_by.entry(event.thread).or_default();
            if event.semantics.releases() {
                own.insert(self.release(event.thread, event.semantics.scope));
            }
            location.releases.extend(own.iter());
            location.releases.extend(self.minds.get(&event.thread).iter().flat_map(|m| &m.fences));
        }
    }

    fn remember(&self, location: &mut Location, event: Event) {
        // Of a thread's equal accesses, the last races with all that the others do.
        location.events.retain(|old| {
            (old.thread, old.line, old.stored) != (event.thread, event.line, event.stored)
                || !old.semantics.is_weak() && old.kind != AccessKind::Read
        });
        for earlier in &mut location.events {
            if self.precedes(earlier, event.thread) {
                earlier.successors.insert(event.line);
            }
        }
        location.events.push(event);
    }

    /// Runs `step` on each byte of one thread's access.
    fn each_byte(
        &mut self,
        bytes: &[(Byte, Event)],
        step: impl Fn(&mut Self, &mut Location, &Event),
    ) {
        for (byte, event) in bytes {
            let mut location = self.locations.remove(byte).unwrap_or_default();
            step(self, &mut location, event);
            self.locations.insert(*byte, location);
        }
    }
}

fn threads_of(block: BlockId, warp: u32, lanes: LaneMask) -> Vec<ThreadId> {
    lanes.iter().map(|lane| ThreadId::new(block, warp, lane)).collect()
}

fn arrivers(block: BlockId, arrival: &Arrival) -> Vec<ThreadId> {
    let groups = arrival.absent.iter().chain([&arrival.at]);
    groups.flat_map(|group| threads_of(block, group.warp, group.lanes)).collect()
}

impl Observer for Oracle {
    fn interests(&self) -> Interests {
        Interests { accesses: true, ..Interests::default() }
    }

    fn launch_started(&mut self, _: usize, launch: &Arc<Launch>, _: &Memory) {
        let races = std::mem::take(&mut self.races);
        *self = Self { races, launch: Some(launch.clone()), ..Self::default() };
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        let Access { kind, semantics, size, region, .. } = *access;
        let unit = by.launch.kernel.info(by.pc).data_type.map_or(size, |ty| ty.bytes());
        for lane in by.lanes.iter().filter(|_| region != Region::Local) {
            self.now += 1;
            let event = |at: u32| Event {
                number: self.now as usize * 32 + at as usize,
                thread: by.thread(lane),
                time: self.now,
                line: by.launch.kernel.ptx_line(by.pc),
                kind,
                semantics,
                unit,
                stored: (kind == AccessKind::Write)
                    .then(|| access.stored[at as usize / 4][lane].to_le_bytes()[at as usize % 4]),
                successors: BTreeSet::new(),
            };
            let start = access.offsets[lane];
            let bytes = Vec::from_iter((0..size).map(|at| ((region, start + at), event(at))));
            self.each_byte(&bytes, |oracle, location, event| oracle.check(location, event));
            if !semantics.is_weak() && matches!(kind, AccessKind::Read | AccessKind::Atomic) {
                self.each_byte(&bytes, Self::read);
            }
            if kind != AccessKind::Read {
                let succeeds = access.writers.has(lane);
                self.each_byte(&bytes, |oracle, at, event| oracle.write(at, event, succeeds));
            }
            self.each_byte(&bytes, |oracle, at, event| oracle.remember(at, event.clone()));
        }
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        let Fence::Memory(semantics) = fence else { return };
        for thread in threads_of(by.block.id, by.warp, by.lanes) {
            if semantics.acquires() {
                let heard = self.mind(thread).heard.clone();
                self.acquire(thread, semantics.scope, &heard);
            }
            if semantics.releases() {
                let release = self.release(thread, semantics.scope);
                self.mind(thread).fences.insert(release);
            }
        }
    }

    /// Only threads' own accesses are followed, not those of asynchronous operations.
    fn asynchronous(&mut self, by: &Actor, event: &GateEvent) {
        let threads = threads_of(by.block.id, by.warp, by.lanes);
        match *event {
            GateEvent::Initialised(gate) => drop(self.gates.remove(&gate)),
            GateEvent::Arrived(gate, order) if order != Order::Relaxed => {
                let deposit = self.pool(&threads);
                self.gates.entry(gate).or_default().so_far.join(&deposit);
            }
            GateEvent::PhaseEnded(gate) => {
                let phases = self.gates.entry(gate).or_default();
                phases.completed = phases.so_far.clone();
            }
            GateEvent::Passed(gate, order) if order != Order::Relaxed => {
                let completed = self.gates.entry(gate).or_default().completed.clone();
                threads.into_iter().for_each(|thread| self.mind(thread).join(&completed));
            }
            _ => {}
        }
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        let deposit = self.pool(&arrivers(by.block.id, arrival));
        self.deposits.push((by.block.id, arrival.clone(), deposit));
    }

    fn barrier_released(&mut self, Resident { id, .. }: Resident, release: &Release) {
        let mut pool = Mind::default();
        for arrival in release.arrivals {
            let is_it = |(block, left, _): &(_, Arrival, _)| *block == id && left == arrival;
            let at = self.deposits.iter().position(is_it).expect("it has arrived");
            pool.join(&self.deposits.remove(at).2);
        }
        let waiting = release.arrivals.iter().filter(|arrival| arrival.waits);
        let mut threads = Vec::from_iter(waiting.flat_map(|arrival| arrivers(id, arrival)));
        if release.whole_block {
            let all = 0..self.launch().block.volume() as u32;
            threads = all.map(|index| ThreadId { block: id, index }).collect();
            pool.join(&self.pool(&threads));
        }
        self.share(pool, &threads);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        if rendezvous.kind == RendezvousKind::WarpBarrier {
            let lanes =
                rendezvous.missing.iter().fold(rendezvous.named, |all, not| all - not.lanes);
            let threads = threads_of(by.block.id, by.warp, lanes);
            self.share(self.pool(&threads), &threads);
        }
    }
}
