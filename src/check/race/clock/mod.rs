//! A sparse, persistent vector clock, in two parts.
//!
//! What barriers order goes in a [`trie`], since the same threads meet again and again. What threads
//! pass on through memory goes in a [`relay`], since a lock may go through a million hands, and each
//! asks only about the last few. A [`sieve`] drops the facts that can no longer be asked about.

mod relay;
mod sieve;
mod trie;

pub use relay::Effort;
use relay::{Fact, Question, Relay};
pub use sieve::Sieve;
use trie::Trie;

use super::stamp::{Moment, Time};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, WARP_SIZE};

/// For each lane of a warp, the time before which its accesses are known.
pub type Times = [Time; WARP_SIZE];

/// What a clock keeps times for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Subject {
    Warp(BlockId, u8),
    /// All of its threads at once.
    Block(BlockId),
    /// A strong write and the atomics that follow it, whose time is their position.
    Chain(u32),
}

impl Subject {
    #[inline]
    fn key(self) -> u64 {
        match self {
            Self::Warp(block, warp) => u64::from(block.0) * 33 + u64::from(warp),
            Self::Block(block) => u64::from(block.0) * 33 + 32,
            Self::Chain(chain) => 1 << 40 | u64::from(chain),
        }
    }
}

/// Gives out the numbers of a launch's [chains](Subject::Chain).
#[derive(Clone, Debug, Default)]
pub struct Chains(u32);

impl Chains {
    /// Never 0, which stands for no chain.
    pub fn start(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(1).max(1);
        self.0
    }
}

#[derive(Clone, Debug, Default)]
pub struct Clock {
    trie: Trie,
    relay: Relay,
}

pub static EMPTY: Clock = Clock { trie: Trie::Empty, relay: Relay::EMPTY };

impl Clock {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.trie.is_empty() && self.relay.is_empty()
    }

    /// The time that [`Self::raise`] gave a subject.
    pub fn time(&self, subject: Subject) -> Time {
        self.trie.time(subject)
    }

    pub fn raise(&mut self, subject: Subject, time: Time) {
        self.trie.raise(subject, time);
    }

    pub fn raise_lanes(&mut self, subject: Subject, times: Times) {
        self.trie.raise_lanes(subject, times);
    }

    /// As raising, for what will be passed on through memory.
    #[inline]
    pub fn relay(&mut self, subject: Subject, lanes: LaneMask, time: Time) {
        if time > 0 {
            self.relay.add(Fact { subject, lanes, time });
        }
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        self.trie.join(&other.trie);
        self.relay.join(&other.relay);
    }

    #[inline]
    pub fn absorb(&mut self, other: Self) {
        if self.is_empty() { *self = other } else { self.join(&other) }
    }

    /// The lanes of `moment` that this clock has not heard from since.
    #[inline]
    pub fn unknown(&self, moment: Moment, effort: Effort) -> LaneMask {
        let Moment { block, warp, lanes, time } = moment;
        let subjects = [Subject::Warp(block, warp as u8), Subject::Block(block)];
        self.ask(Question { subjects, lanes, time }, effort)
    }

    pub fn knows(&self, moment: Moment) -> bool {
        self.unknown(moment, Effort::Exact).is_empty()
    }

    pub fn has_observed(&self, chain: u32, position: u32) -> bool {
        let subjects = [Subject::Chain(chain); 2];
        let question = Question { subjects, lanes: LaneMask::only(0), time: position };
        self.ask(question, Effort::Exact).is_empty()
    }

    #[inline]
    fn ask(&self, mut question: Question, effort: Effort) -> LaneMask {
        question.put_to(&self.trie);
        self.relay.answer(&mut question, effort);
        question.lanes
    }
}

pub fn later_of(a: &Times, b: &Times) -> Times {
    std::array::from_fn(|lane| a[lane].max(b[lane]))
}
