//! Which accesses are ordered before the threads of one block.
//!
//! Block and warp barriers only raise a floor: every access from before it is known. Clocks come
//! into play where a kernel uses fences, releases or named barriers.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::clock::{Clock, Effort, Sieve, Subject, Times, later_of};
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
    /// The release fences whose lanes' own accesses are not in [`Knowledge::fenced`] yet. Most
    /// threads that fence never write a flag.
    unsent: SmallVec<[Fenced; 1]>,
    pub last_warp_barrier: Time,
    /// Its last shuffle, vote or the like.
    pub last_exchange: Time,
}

#[derive(Clone, Copy, Debug)]
struct Fenced {
    lanes: LaneMask,
    reach: Reach,
    /// Just after the fence.
    time: Time,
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
    /// Whether a barrier among only some of its threads has passed on their accesses.
    pub has_mingled: bool,
    /// No fence or strong access of the kernel is narrower, so narrower clocks need no upkeep.
    pub narrowest: Reach,
    /// Whether some threads may know more than others.
    uneven: bool,
    /// What lanes that did not wait have left at a barrier.
    deposits: Vec<(Arrival, Knowledge)>,
}

impl BlockOrder {
    /// `warps` is an earlier block's, for its buffer.
    pub fn new(id: BlockId, mut warps: Vec<WarpOrder>, count: u32, narrowest: Reach) -> Self {
        warps.clear();
        warps.resize_with(count as usize, WarpOrder::default);
        Self {
            id,
            time: 1,
            floor: 0,
            last_release: 0,
            inherited: Clock::default(),
            warps,
            dealings: FxHashMap::default(),
            has_mingled: false,
            narrowest,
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
    pub fn unordered(&self, warp: u32, lane: usize, moment: Moment) -> LaneMask {
        self.unordered_with(Effort::Exact, warp, lane, moment)
    }

    #[inline]
    pub fn unordered_with(
        &self,
        effort: Effort,
        warp: u32,
        lane: usize,
        mut moment: Moment,
    ) -> LaneMask {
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
            Some(knowledge) if !moment.lanes.is_empty() => knowledge.known.unknown(moment, effort),
            _ => moment.lanes,
        }
    }

    /// The time before which the accesses of a warp's own lanes are ordered before it.
    #[inline]
    pub fn floor_within(&self, warp: u32) -> Time {
        self.floor.max(self.warps[warp as usize].floor)
    }

    /// Whether anything but the floors may order other threads' accesses before the warp's.
    #[inline]
    pub fn has_clocks(&self, warp: u32) -> bool {
        let own = &self.warps[warp as usize];
        !matches!(own.knowledge, WarpKnowledge::Nothing) || !own.between_lanes.is_empty()
    }

    pub fn is_known_to_all(&self, moment: Moment) -> bool {
        moment.block == self.id && moment.time < self.floor || self.inherited.knows(moment)
    }

    #[inline]
    pub fn knowledge(&self, warp: u32, lane: usize) -> Option<&Knowledge> {
        self.warps[warp as usize].knowledge.of(lane)
    }

    #[inline]
    pub fn knowledge_mut(&mut self, warp: u32, lane: usize) -> &mut Knowledge {
        self.uneven = true;
        self.warps[warp as usize].knowledge.of_mut(lane)
    }

    /// Adds to `clock` all that `lanes` have done, and what floors and warp barriers have ordered
    /// before them. The block's clock must tick before the next access.
    fn add_past(&self, warp: u32, lanes: LaneMask, clock: &mut Clock) {
        let own = &self.warps[warp as usize];
        clock.raise(Subject::Block(self.id), self.floor);
        clock
            .raise_lanes(Subject::Warp(self.id, warp as u8), own.times_after(lanes, self.time + 1));
    }

    /// All that a release by this thread passes on; [`Self::tick_for_release`] must follow.
    pub fn past(&self, warp: u32, lane: usize) -> Clock {
        let known = self.knowledge(warp, lane).map(|knowledge| knowledge.known.clone());
        let mut clock = known.unwrap_or_default();
        let (own, subject) = (&self.warps[warp as usize], Subject::Warp(self.id, warp as u8));
        clock.relay(Subject::Block(self.id), LaneMask::ALL, self.floor);
        clock.relay(subject, LaneMask::ALL, own.floor);
        own.between_lanes
            .get(lane)
            .into_iter()
            .for_each(|&times| clock.raise_lanes(subject, times));
        clock.relay(subject, LaneMask::only(lane), self.time + 1);
        clock
    }

    #[inline]
    pub fn has_fenced(&self, warp: u32, lane: usize) -> bool {
        self.warps[warp as usize].unsent.iter().any(|fenced| fenced.lanes.has(lane))
            || self.knowledge(warp, lane).is_some_and(|knowledge| !knowledge.fenced.is_empty())
    }

    /// What a strong write by this thread passes on because of its fences.
    #[inline]
    pub fn fenced(&mut self, warp: u32, lane: usize) -> &ByReach {
        let (own, lanes) = (&mut self.warps[warp as usize], LaneMask::only(lane));
        self.uneven = true;
        let fenced = &mut own.knowledge.of_mut(lane).fenced;
        add_unsent(&own.unsent, Subject::Warp(self.id, warp as u8), lanes, self.narrowest, fenced);
        own.unsent.iter_mut().for_each(|fenced| fenced.lanes -= lanes);
        fenced
    }

    /// What `lanes` pass on together. The block's clock must tick before the next access.
    pub fn past_of_all(&self, warp: u32, lanes: LaneMask) -> Clock {
        let mut clock = Clock::default();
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

    #[inline]
    pub fn teach(&mut self, warp: u32, lanes: LaneMask, lesson: &impl Fn(&mut Knowledge)) {
        self.uneven = true;
        let own = &mut self.warps[warp as usize].knowledge;
        if lanes == LaneMask::ALL && !matches!(own, WarpKnowledge::Each(_)) {
            let mut common = own.of(0).cloned().unwrap_or_default();
            lesson(&mut common);
            *own = WarpKnowledge::Same(Box::new(common));
        } else {
            lanes.iter().for_each(|lane| lesson(own.of_mut(lane)));
        }
    }

    pub fn fence(&mut self, warp: u32, lanes: LaneMask, semantics: Semantics, reach: Reach) {
        let (id, floor, narrowest) = (self.id, self.floor, self.narrowest);
        let (subject, warp_floor) =
            (Subject::Warp(id, warp as u8), self.warps[warp as usize].floor);
        self.teach(warp, lanes, &|knowledge: &mut Knowledge| {
            if semantics.acquires() {
                knowledge.acquire_pending(reach);
            }
            if semantics.releases() {
                let mut past = knowledge.known.clone();
                past.relay(Subject::Block(id), LaneMask::ALL, floor);
                past.relay(subject, LaneMask::ALL, warp_floor);
                knowledge.fenced.replace(narrowest, reach, past);
            }
        });
        if !semantics.releases() {
            return;
        }
        self.tick_for_release();
        let own = &mut self.warps[warp as usize];
        for (lane, &times) in
            own.between_lanes.iter().enumerate().filter(|&(lane, _)| lanes.has(lane))
        {
            let fenced = &mut own.knowledge.of_mut(lane).fenced;
            narrowest
                .up_to(reach)
                .for_each(|reach| fenced.at_mut(reach).raise_lanes(subject, times));
        }
        own.forget_unsent(lanes, reach);
        own.unsent.push(Fenced { lanes, reach, time: self.time });
    }

    pub fn warp_barrier(&mut self, warp: u32, lanes: LaneMask) {
        let now = self.tick();
        self.has_mingled = true;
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
        if matches!(own.knowledge, WarpKnowledge::Each(_)) || !own.unsent.is_empty() {
            let mut pool = Knowledge::default();
            self.pour_knowledge(warp, lanes, &mut pool);
            self.warps[warp as usize].learn(lanes, &pool);
            self.uneven = true;
        }
    }

    /// A barrier that every thread passes, or has exited before.
    pub fn block_barrier(&mut self) {
        self.floor = self.tick();
        if std::mem::take(&mut self.uneven) {
            let mut pool = Knowledge::default();
            for warp in 0..self.warps.len() as u32 {
                self.pour_knowledge(warp, LaneMask::ALL, &mut pool);
            }
            self.warps.iter_mut().for_each(|warp| warp.learn(LaneMask::ALL, &pool));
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
            self.warps[arrival.at.warp as usize].learn(lanes_of(arrival), &pool);
        }
        (self.uneven, self.has_mingled) = (true, true);
        self.tick();
    }

    pub fn sift(&mut self, sieve: &mut Sieve) {
        sieve.sift(&mut self.inherited);
        self.warps.iter_mut().for_each(|warp| warp.knowledge.sift(sieve));
        self.deposits.iter_mut().for_each(|(_, deposit)| deposit.sift(sieve));
        for Dealings { released, heard } in self.dealings.values_mut() {
            released.sift(sieve);
            heard.sift(sieve);
        }
    }

    fn pour(&self, arrival: &Arrival, pool: &mut Knowledge) {
        let (warp, lanes) = (arrival.at.warp, lanes_of(arrival));
        self.pour_knowledge(warp, lanes, pool);
        self.add_past(warp, lanes, &mut pool.known);
    }

    fn pour_knowledge(&self, warp: u32, lanes: LaneMask, pool: &mut Knowledge) {
        let (own, subject) = (&self.warps[warp as usize], Subject::Warp(self.id, warp as u8));
        own.knowledge.pour(lanes, pool);
        add_unsent(&own.unsent, subject, lanes, self.narrowest, &mut pool.fenced);
    }
}

#[inline]
fn add_unsent(
    unsent: &[Fenced],
    warp: Subject,
    lanes: LaneMask,
    narrowest: Reach,
    to: &mut ByReach,
) {
    for fenced in unsent.iter().filter(|fenced| fenced.lanes.overlaps(lanes)) {
        for reach in narrowest.up_to(fenced.reach) {
            to.at_mut(reach).relay(warp, fenced.lanes & lanes, fenced.time);
        }
    }
}

impl WarpOrder {
    /// `pool` must hold all that `lanes` knew.
    fn learn(&mut self, lanes: LaneMask, pool: &Knowledge) {
        self.knowledge.replace(lanes, pool);
        self.forget_unsent(lanes, Reach::Grid);
    }

    fn forget_unsent(&mut self, lanes: LaneMask, up_to: Reach) {
        self.unsent.retain(|fenced| {
            if fenced.reach <= up_to {
                fenced.lanes -= lanes;
            }
            !fenced.lanes.is_empty()
        });
    }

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
