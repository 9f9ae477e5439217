//! Which accesses are ordered before the threads of one block.
//!
//! Block and warp barriers only raise a floor: every access from before it is known. Clocks come
//! into play where a kernel uses fences, releases or named barriers.

use rustc_hash::FxHashMap;

use super::clock::{Clock, Subject, Times, later_of};
use super::knowledge::{ByReach, Knowledge, WarpKnowledge};
use super::site::Reach;
use super::stamp::{Moment, Time};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::{LaneMask, WARP_SIZE};
use crate::machine::event::{Arrival, Region};
use crate::program::Semantics;

pub type Location = (Region, u32);

#[derive(Clone, Debug, Default)]
pub struct WarpOrder {
    floor: Time,
    /// What each lane knows of the others from barriers among only some of them. Empty until then.
    between_lanes: Vec<Times>,
    pub knowledge: WarpKnowledge,
    pub last_warp_barrier: Time,
    /// Its last shuffle, vote or the like.
    pub last_exchange: Time,
}

/// A thread's past with one location. A later strong write there releases again, and a later
/// acquire there takes what an earlier read saw (the second pattern of each kind in ISA 8.8).
#[derive(Clone, Debug, Default)]
pub struct Dealings {
    pub released: ByReach,
    pub heard: ByReach,
}

#[derive(Clone, Debug)]
pub struct BlockOrder {
    pub id: BlockId,
    pub time: Time,
    /// The time of the last barrier of the whole block.
    pub floor: Time,
    /// The time just after the last release, or 0.
    pub last_release: Time,
    /// What all the threads have known since `floor`.
    pub inherited: Clock,
    pub warps: Vec<WarpOrder>,
    /// By thread and location.
    pub dealings: FxHashMap<(u32, Location), Dealings>,
    /// Whether some threads may know more than others.
    uneven: bool,
    /// What lanes that did not wait have left at a barrier.
    deposits: Vec<(Arrival, Knowledge)>,
}

impl BlockOrder {
    pub fn new(id: BlockId, warps: u32) -> Self {
        Self {
            id,
            time: 1,
            floor: 0,
            last_release: 0,
            inherited: Clock::Empty,
            warps: vec![WarpOrder::default(); warps as usize],
            dealings: FxHashMap::default(),
            uneven: false,
            deposits: Vec::new(),
        }
    }

    /// The time stops short of overflow, long after the last one that a stamp can hold.
    pub fn tick(&mut self) -> Time {
        self.time = (self.time + 1).min(Time::MAX - 1);
        self.time
    }

    pub fn tick_for_release(&mut self) {
        self.last_release = self.tick();
    }

    /// The lanes of `moment` whose accesses are not ordered before this thread's next one.
    #[inline]
    pub fn unordered(&self, warp: u32, lane: usize, mut moment: Moment) -> LaneMask {
        let own = &self.warps[warp as usize];
        if moment.block == self.id {
            if moment.time < self.floor || moment.warp == warp && moment.time < own.floor {
                return LaneMask::NONE;
            }
            if moment.warp == warp {
                moment.lanes -= LaneMask::only(lane);
                if let Some(times) = own.between_lanes.get(lane) {
                    moment.lanes = moment.lanes.filter(|other| times[other] <= moment.time);
                }
            }
        }
        match own.knowledge.of(lane) {
            Some(knowledge) if !moment.lanes.is_empty() => knowledge.known.unknown(moment),
            _ => moment.lanes,
        }
    }

    pub fn is_known_to_all(&self, moment: Moment) -> bool {
        moment.block == self.id && moment.time < self.floor || self.inherited.knows(moment)
    }

    #[inline]
    pub fn knowledge(&self, warp: u32, lane: usize) -> Option<&Knowledge> {
        self.warps[warp as usize].knowledge.of(lane)
    }

    pub fn knowledge_mut(&mut self, warp: u32, lane: usize) -> &mut Knowledge {
        self.uneven = true;
        self.warps[warp as usize].knowledge.of_mut(lane)
    }

    /// Adds to `clock` all that `lanes` have done, and what floors and warp barriers have ordered
    /// before them. The block's clock must tick before the next access.
    fn add_past(&self, warp: u32, lanes: LaneMask, clock: &mut Clock) {
        let own = &self.warps[warp as usize];
        clock.raise(Subject::Block(self.id), self.floor);
        clock.raise_lanes(Subject::Warp(self.id, warp), own.times_after(lanes, self.time + 1));
    }

    /// All that a release by this thread passes on; [`Self::tick_for_release`] must follow.
    pub fn past(&self, warp: u32, lane: usize) -> Clock {
        let known = self.knowledge(warp, lane).map(|knowledge| knowledge.known.clone());
        let mut clock = known.unwrap_or_default();
        self.add_past(warp, LaneMask::only(lane), &mut clock);
        clock
    }

    /// What `lanes` pass on together. The block's clock must tick before the next access.
    pub fn past_of_all(&self, warp: u32, lanes: LaneMask) -> Clock {
        let mut clock = Clock::Empty;
        lanes
            .iter()
            .filter_map(|lane| self.knowledge(warp, lane))
            .for_each(|own| clock.join(&own.known));
        self.add_past(warp, lanes, &mut clock);
        clock
    }

    /// Whether any lane of `moment` is ordered before what the thread does next.
    pub fn follows_any(&self, thread: ThreadId, moment: Moment) -> bool {
        self.unordered(thread.warp(), thread.lane(), moment) != moment.lanes
    }

    pub fn teach(&mut self, warp: u32, lanes: LaneMask, lesson: &dyn Fn(&mut Knowledge)) {
        self.uneven = true;
        let own = &mut self.warps[warp as usize].knowledge;
        if lanes == LaneMask::ALL && !matches!(own, WarpKnowledge::Each(_)) {
            let mut common = own.of(0).cloned().unwrap_or_default();
            lesson(&mut common);
            own.replace(lanes, &common);
        } else {
            lanes.iter().for_each(|lane| lesson(own.of_mut(lane)));
        }
    }

    pub fn fence(&mut self, warp: u32, lanes: LaneMask, semantics: Semantics, reach: Reach) {
        for lane in lanes.iter() {
            if semantics.acquires() {
                self.knowledge_mut(warp, lane).acquire_pending(reach);
            }
            if semantics.releases() {
                let past = self.past(warp, lane);
                self.knowledge_mut(warp, lane).fenced.join_up_to(reach, &past);
            }
        }
        if semantics.releases() {
            self.tick_for_release();
        }
    }

    pub fn warp_barrier(&mut self, warp: u32, lanes: LaneMask) {
        let now = self.tick();
        let own = &mut self.warps[warp as usize];
        own.last_warp_barrier = now;
        if lanes == LaneMask::ALL {
            own.floor = now;
            own.between_lanes.clear();
        } else {
            let times = own.times_after(lanes, now);
            own.between_lanes.resize(WARP_SIZE, [0; WARP_SIZE]);
            lanes.iter().for_each(|lane| own.between_lanes[lane] = times);
        }
        if matches!(own.knowledge, WarpKnowledge::Each(_)) {
            let mut pool = Knowledge::default();
            own.knowledge.pour(lanes, &mut pool);
            own.knowledge.replace(lanes, &pool);
        }
    }

    /// A barrier that every thread passes, or has exited before.
    pub fn block_barrier(&mut self) {
        self.floor = self.tick();
        if std::mem::take(&mut self.uneven) {
            let mut pool = Knowledge::default();
            self.warps.iter().for_each(|warp| warp.knowledge.pour(LaneMask::ALL, &mut pool));
            self.warps.iter_mut().for_each(|warp| warp.knowledge.replace(LaneMask::ALL, &pool));
            self.inherited = pool.known;
        }
    }

    /// `bar.arrive`: what these lanes do next is no part of the barrier.
    pub fn arrive_and_leave(&mut self, arrival: &Arrival) {
        let mut deposit = Knowledge::default();
        self.pour(arrival, &mut deposit);
        self.deposits.push((arrival.clone(), deposit));
        self.tick();
    }

    /// A barrier among some of the block's warps.
    pub fn named_barrier(&mut self, arrivals: &[Arrival]) {
        let mut pool = Knowledge::default();
        for arrival in arrivals {
            if arrival.waits {
                self.pour(arrival, &mut pool);
            } else if let Some(at) = self.deposits.iter().position(|(left, _)| left == arrival) {
                pool.join(&self.deposits.remove(at).1);
            }
        }
        for arrival in arrivals.iter().filter(|arrival| arrival.waits) {
            self.warps[arrival.at.warp as usize].knowledge.replace(lanes_of(arrival), &pool);
        }
        self.uneven = true;
        self.tick();
    }

    fn pour(&self, arrival: &Arrival, pool: &mut Knowledge) {
        let (warp, lanes) = (arrival.at.warp, lanes_of(arrival));
        self.warps[warp as usize].knowledge.pour(lanes, pool);
        self.add_past(warp, lanes, &mut pool.known);
    }
}

impl WarpOrder {
    /// What `lanes` together know of their own warp, when they meet at time `now`.
    fn times_after(&self, lanes: LaneMask, now: Time) -> Times {
        let own = std::array::from_fn(|lane| if lanes.has(lane) { now } else { self.floor });
        let earlier = lanes.iter().filter_map(|lane| self.between_lanes.get(lane));
        earlier.fold(own, |times, earlier| later_of(&times, earlier))
    }
}

fn lanes_of(arrival: &Arrival) -> LaneMask {
    arrival.absent.iter().fold(arrival.at.lanes, |lanes, absent| lanes | absent.lanes)
}
