//! What a thread has learnt through releases, fences and named barriers (ISA 8.8).

use super::clock::Clock;
use super::site::Reach;
use crate::lanes::{LaneMask, WARP_SIZE};

/// A clock for each [`Reach`]: what passes between threads that are that near to each other.
#[derive(Clone, Debug, Default)]
pub struct ByReach([Clock; 3]);

impl ByReach {
    pub fn at(&self, reach: Reach) -> &Clock {
        &self.0[reach as usize]
    }

    pub fn at_mut(&mut self, reach: Reach) -> &mut Clock {
        &mut self.0[reach as usize]
    }

    pub fn iter(&self) -> impl Iterator<Item = &Clock> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.iter().all(Clock::is_empty)
    }

    pub fn join(&mut self, other: &Self) {
        // Most releases reach the whole grid, and then one join serves for all three.
        if self.is_uniform() && other.is_uniform() {
            self.0[0].join(&other.0[0]);
            let [first, rest @ ..] = &mut self.0;
            return rest.fill(first.clone());
        }
        self.0.iter_mut().zip(&other.0).for_each(|(ours, theirs)| ours.join(theirs));
    }

    fn is_uniform(&self) -> bool {
        self.iter().all(|clock| clock.is_same(&self.0[0]))
    }

    pub fn join_up_to(&mut self, reach: Reach, clock: &Clock) {
        self.0[..=reach as usize].iter_mut().for_each(|ours| ours.join(clock));
    }
}

#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    /// The accesses that are ordered before the thread's next one.
    pub known: Clock,
    /// Releases that it has read, which an acquire fence would add to `known`.
    pub pending: ByReach,
    /// What it knew at its last release fences, which each of its strong writes passes on.
    pub fenced: ByReach,
    /// Releases that it has read, whatever their scope. Like the next, this only explains races.
    pub overheard: Clock,
    /// Pending releases that one of its acquires was too narrow to take.
    pub passed_over: Clock,
}

impl Knowledge {
    /// A barrier passes on half-done patterns too: PyTorch fences in some threads of a block and
    /// runs the atomic that pairs with the fence in another.
    pub fn join(&mut self, other: &Self) {
        self.known.join(&other.known);
        self.pending.join(&other.pending);
        self.fenced.join(&other.fenced);
        self.overheard.join(&other.overheard);
        self.passed_over.join(&other.passed_over);
    }

    pub fn acquire(&mut self, releases: &ByReach, reach: Reach) {
        let (near, far) = releases.0.split_at(reach as usize + 1);
        near.iter().rev().for_each(|clock| self.known.join(clock));
        far.iter().for_each(|clock| self.passed_over.join(clock));
    }

    pub fn acquire_pending(&mut self, reach: Reach) {
        let mut pending = std::mem::take(&mut self.pending);
        self.acquire(&pending, reach);
        pending.0[..=reach as usize].fill(Clock::Empty);
        self.pending = pending;
    }
}

/// The knowledge of each lane of a warp.
#[derive(Clone, Debug, Default)]
pub enum WarpKnowledge {
    #[default]
    Nothing,
    Same(Box<Knowledge>),
    Each(Vec<Knowledge>),
}

impl WarpKnowledge {
    #[inline]
    pub fn of(&self, lane: usize) -> Option<&Knowledge> {
        match self {
            Self::Nothing => None,
            Self::Same(knowledge) => Some(knowledge),
            Self::Each(lanes) => Some(&lanes[lane]),
        }
    }

    pub fn of_mut(&mut self, lane: usize) -> &mut Knowledge {
        match self {
            Self::Each(lanes) => &mut lanes[lane],
            _ => {
                *self = Self::Each(vec![self.of(lane).cloned().unwrap_or_default(); WARP_SIZE]);
                self.of_mut(lane)
            }
        }
    }

    /// Adds to `pool` all that any of `lanes` knows.
    pub fn pour(&self, lanes: LaneMask, pool: &mut Knowledge) {
        match self {
            Self::Nothing => {}
            Self::Same(knowledge) => pool.join(knowledge),
            Self::Each(each) => lanes.iter().for_each(|lane| pool.join(&each[lane])),
        }
    }

    /// `pool` must hold all that `lanes` knew.
    pub fn replace(&mut self, lanes: LaneMask, pool: &Knowledge) {
        if lanes == LaneMask::ALL {
            *self = Self::Same(Box::new(pool.clone()));
        } else {
            lanes.iter().for_each(|lane| self.of_mut(lane).clone_from(pool));
        }
    }
}
