//! What a thread has learnt through releases, fences and named barriers (ISA 8.8).

use super::clock::{self, Clock, Sieve};
use super::site::Reach;
use crate::lanes::{LaneMask, WARP_SIZE};

/// A clock for each [`Reach`]: what passes between threads that are that near to each other.
#[derive(Clone, Debug, Default)]
pub struct ByReach {
    grid: Clock,
    /// Few kernels have narrower scopes.
    nearer: Option<Box<[Clock; 2]>>,
}

impl ByReach {
    #[inline]
    pub fn at(&self, reach: Reach) -> &Clock {
        match (reach, &self.nearer) {
            (Reach::Grid, _) => &self.grid,
            (_, Some(nearer)) => &nearer[reach as usize],
            (_, None) => &clock::EMPTY,
        }
    }

    #[inline]
    pub fn at_mut(&mut self, reach: Reach) -> &mut Clock {
        match reach {
            Reach::Grid => &mut self.grid,
            _ => &mut self.nearer.get_or_insert_default()[reach as usize],
        }
    }

    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = &Clock> {
        self.nearer.iter().flat_map(|nearer| nearer.iter()).chain([&self.grid])
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.grid.is_empty() && self.nearer.iter().all(|nearer| nearer.iter().all(Clock::is_empty))
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.grid.join(&other.grid);
        if let Some(theirs) = &other.nearer {
            let ours = self.nearer.get_or_insert_default();
            ours.iter_mut().zip(theirs.iter()).for_each(|(ours, theirs)| ours.join(theirs));
        }
    }

    pub fn sift(&mut self, sieve: &mut Sieve) {
        let nearer = self.nearer.iter_mut().flat_map(|nearer| nearer.iter_mut());
        nearer.chain([&mut self.grid]).for_each(|clock| sieve.sift(clock));
    }

    /// `clock` must hold all that those from `narrowest` to `widest` did.
    #[inline]
    pub fn replace(&mut self, narrowest: Reach, widest: Reach, clock: Clock) {
        for reach in narrowest.up_to(widest).take_while(|&reach| reach != widest) {
            self.at_mut(reach).clone_from(&clock);
        }
        *self.at_mut(widest) = clock;
    }
}

#[derive(Clone, Debug, Default)]
pub struct Knowledge {
    /// The accesses that are ordered before the thread's next one.
    pub known: Clock,
    /// Releases that it has read, which an acquire fence would add to `known`.
    pub pending: ByReach,
    /// What it knew at its last release fences, which each of its strong writes passes on. Its own
    /// accesses are added only when that happens.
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

    pub fn sift(&mut self, sieve: &mut Sieve) {
        let Self { known, pending, fenced, overheard, passed_over } = self;
        [known, overheard, passed_over].into_iter().for_each(|clock| sieve.sift(clock));
        [pending, fenced].into_iter().for_each(|clocks| clocks.sift(sieve));
    }

    /// Gives back those that are out of its reach.
    #[inline]
    pub fn acquire(&mut self, mut releases: ByReach, reach: Reach) -> ByReach {
        match reach {
            Reach::Grid => self.known.absorb(std::mem::take(&mut releases.grid)),
            _ => self.passed_over.join(&releases.grid),
        }
        for (clock, own) in
            releases.nearer.iter_mut().flat_map(|nearer| nearer.iter_mut().zip(Reach::ALL).rev())
        {
            match own <= reach {
                true => self.known.absorb(std::mem::take(clock)),
                false => self.passed_over.join(clock),
            }
        }
        releases
    }

    #[inline]
    pub fn acquire_pending(&mut self, reach: Reach) {
        if !self.pending.is_empty() {
            let pending = std::mem::take(&mut self.pending);
            self.pending = self.acquire(pending, reach);
        }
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

    #[inline]
    pub fn of_mut(&mut self, lane: usize) -> &mut Knowledge {
        match self {
            Self::Each(lanes) => &mut lanes[lane],
            _ => self.separate(lane),
        }
    }

    #[inline(never)]
    fn separate(&mut self, lane: usize) -> &mut Knowledge {
        *self = Self::Each(match self.of(lane) {
            Some(common) => vec![common.clone(); WARP_SIZE],
            None => std::iter::repeat_with(Knowledge::default).take(WARP_SIZE).collect(),
        });
        self.of_mut(lane)
    }

    pub fn sift(&mut self, sieve: &mut Sieve) {
        match self {
            Self::Nothing => {}
            Self::Same(knowledge) => knowledge.sift(sieve),
            Self::Each(each) => each.iter_mut().for_each(|knowledge| knowledge.sift(sieve)),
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
