//! Knowledge as a log of facts, of which each holder knows a prefix.
//!
//! A thread that takes a lock takes its log, and appends one fact to pass it on. A join keeps both
//! logs behind a new one. So neither costs more as the lock goes through more hands. The rare
//! question that the newest facts cannot answer has the older ones sorted into a trie, once.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use smallvec::SmallVec;
use triomphe::Arc;

use super::Subject;
use super::trie::Trie;
use crate::check::race::stamp::Time;
use crate::lanes::LaneMask;

/// A log's legs double in length, from the first to the longest.
const FIRST_LEG: usize = 4;
const LONGEST_LEG: usize = 64;

/// This bounds the logs of a long loop, since a trie keeps only a thread's last time.
const MOST_LEGS_IN_A_ROW: u32 = 1 << 16;

/// How far a search goes: the facts of each leg, and the legs behind the first.
const GLANCE: (usize, u32) = (8, 2);
const LOOK: (usize, u32) = (LONGEST_LEG, 4);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effort {
    /// It may overlook what was learnt long ago, so it serves only to save room.
    Glance,
    Exact,
}

/// All that `lanes` of `subject` did before `time` is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact {
    pub subject: Subject,
    pub lanes: LaneMask,
    pub time: Time,
}

/// Whether either subject is known past `time`. Answers take lanes away.
pub struct Question {
    pub subjects: [Subject; 2],
    pub lanes: LaneMask,
    pub time: Time,
}

impl Question {
    #[inline]
    pub fn put_to(&mut self, trie: &Trie) {
        if !trie.is_empty() {
            for times in self.subjects.iter().filter_map(|&subject| trie.times(subject)) {
                self.lanes = self.lanes.filter(|lane| times[lane] <= self.time);
            }
        }
    }
}

/// A log, and how many of its facts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mark {
    log: u64,
    length: u64,
}

impl Mark {
    #[inline]
    fn covers(self, other: Self) -> bool {
        self.log == other.log && self.length >= other.length
    }
}

#[derive(Clone, Debug, Default)]
pub struct Relay {
    leg: Option<Arc<Leg>>,
    /// How many of the leg's facts are known.
    length: usize,
}

/// A stretch of a log. Whoever first fills a place keeps it, and the others start a new log.
#[derive(Debug)]
struct Leg {
    start: Mark,
    /// What the log branched from or joined.
    sources: [Mark; 2],
    facts: Box<[OnceLock<Fact>]>,
    is_continued: AtomicBool,
    /// The longest row of legs behind it.
    depth: u32,
    behind: Mutex<Behind>,
}

#[derive(Debug)]
enum Behind {
    Relays([Relay; 2]),
    Sorted(Trie),
}

impl Relay {
    pub const EMPTY: Self = Self { leg: None, length: 0 };

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.leg.is_none()
    }

    #[inline]
    pub fn mark(&self) -> Mark {
        let start = self.leg.as_ref().map_or(Mark::default(), |leg| leg.start);
        Mark { length: start.length + self.length as u64, ..start }
    }

    /// Those of the last leg, newest first.
    #[inline]
    pub fn facts(&self) -> impl Iterator<Item = &Fact> {
        let places = self.leg.as_ref().map_or(&[][..], |leg| &leg.facts[..self.length]);
        places.iter().rev().filter_map(OnceLock::get)
    }

    /// What lies behind the last leg, unless that has been sorted or is nothing.
    pub fn behind(&self) -> Option<[Self; 2]> {
        match &*self.leg.as_ref()?.behind() {
            Behind::Relays(relays) => Some(relays.clone()),
            Behind::Sorted(_) => None,
        }
    }

    #[inline]
    pub fn add(&mut self, fact: Fact) {
        if self.facts().take(FIRST_LEG).any(|known| *known == fact) {
            return;
        }
        loop {
            match self.leg.as_ref().and_then(|leg| leg.facts.get(self.length)) {
                Some(place) if *place.get_or_init(|| fact) == fact => return self.length += 1,
                _ => self.start_leg(),
            }
        }
    }

    #[inline(never)]
    fn start_leg(&mut self) {
        let (mark, earlier) = (self.mark(), std::mem::take(self));
        let full = earlier.leg.as_ref().filter(|leg| {
            earlier.length == leg.facts.len() && !leg.is_continued.swap(true, Ordering::Relaxed)
        });
        *self = match full.map(|leg| (leg.sources, LONGEST_LEG.min(2 * leg.facts.len()))) {
            Some((sources, room)) => Self::new(mark, sources, room, [earlier, Self::EMPTY]),
            None => Self::new_log([earlier, Self::EMPTY]),
        };
    }

    fn new_log(behind: [Self; 2]) -> Self {
        static LOGS: AtomicU64 = AtomicU64::new(1);
        let start = Mark { log: LOGS.fetch_add(1, Ordering::Relaxed), length: 0 };
        Self::new(start, behind.each_ref().map(Self::mark), FIRST_LEG, behind)
    }

    fn new(start: Mark, sources: [Mark; 2], room: usize, behind: [Self; 2]) -> Self {
        let depth = behind.iter().flat_map(|relay| &relay.leg).map(|leg| leg.depth + 1).max();
        let leg = Arc::new(Leg {
            start,
            sources,
            facts: (0..room).map(|_| OnceLock::new()).collect(),
            is_continued: AtomicBool::new(false),
            depth: depth.map_or(0, |depth| if depth > MOST_LEGS_IN_A_ROW { 1 } else { depth }),
            behind: Mutex::new(match depth {
                Some(_) => Behind::Relays(behind),
                None => Behind::Sorted(Trie::Empty),
            }),
        });
        if depth > Some(MOST_LEGS_IN_A_ROW) {
            sort_behind(&leg);
        }
        Self { leg: Some(leg), length: 0 }
    }

    #[inline]
    fn plainly_covers(&self, other: &Self) -> bool {
        let theirs = other.mark();
        other.is_empty()
            || self.leg.as_ref().is_some_and(|leg| {
                self.mark().covers(theirs) || leg.sources.iter().any(|source| source.covers(theirs))
            })
    }

    #[inline]
    pub fn join(&mut self, other: &Self) {
        if !self.plainly_covers(other) {
            self.join_news(other);
        }
    }

    fn join_news(&mut self, other: &Self) {
        let is_short = |relay: &Self| relay.leg.as_ref().is_some_and(|leg| leg.depth == 0);
        if other.plainly_covers(self) {
            *self = other.clone();
        } else if is_short(other) {
            other.facts().for_each(|&fact| self.add(fact));
        } else if is_short(self) {
            let short = std::mem::replace(self, other.clone());
            short.facts().for_each(|&fact| self.add(fact));
        } else {
            *self = Self::new_log([std::mem::take(self), other.clone()]);
        }
    }

    #[inline]
    pub fn answer(&self, question: &mut Question, effort: Effort) {
        if let Some(leg) = &self.leg
            && !self.search(question, GLANCE)
            && effort == Effort::Exact
            && !self.search(question, LOOK)
        {
            sort_behind(leg);
            self.search(question, LOOK);
        }
    }

    /// Says whether the answer is final.
    fn search(&self, question: &mut Question, (facts, legs): (usize, u32)) -> bool {
        let Some(leg) = self.leg.as_ref().filter(|_| !question.lanes.is_empty()) else {
            return true;
        };
        for fact in self.facts().take(facts) {
            if fact.time > question.time && question.subjects.contains(&fact.subject) {
                question.lanes -= fact.lanes;
                if question.lanes.is_empty() {
                    return true;
                }
            }
        }
        if self.length > facts || leg.depth == 0 {
            return self.length <= facts;
        }
        let has_seen_all = match &*leg.behind() {
            Behind::Sorted(trie) => {
                question.put_to(trie);
                true
            }
            Behind::Relays(_) if legs == 0 => false,
            Behind::Relays([one, other]) => {
                other.search(question, (facts, legs - 1)) & one.search(question, (facts, legs - 1))
            }
        };
        has_seen_all || question.lanes.is_empty()
    }

    /// All that it knows, or else the leg that must be sorted first.
    fn to_trie(&self) -> Result<Trie, Arc<Leg>> {
        let Some(leg) = &self.leg else { return Ok(Trie::Empty) };
        let Behind::Sorted(behind) = &*leg.behind() else { return Err(leg.clone()) };
        let mut trie = behind.clone();
        for fact in self.facts() {
            let time = |lane| if fact.lanes.has(lane) { fact.time } else { 0 };
            trie.raise_lanes(fact.subject, std::array::from_fn(time));
        }
        Ok(trie)
    }
}

/// Replaces the legs behind `leg` with a trie, and likewise for each of them that others share.
#[cold]
fn sort_behind(leg: &Arc<Leg>) {
    let mut waiting = vec![leg.clone()];
    while let Some(leg) = waiting.pop() {
        let mut behind = leg.behind();
        let Behind::Relays([one, other]) = &*behind else { continue };
        match one.to_trie().and_then(|one| Ok((one, other.to_trie()?))) {
            Ok((mut one, other)) => {
                one.join(&other);
                *behind = Behind::Sorted(one);
            }
            Err(first) => waiting.extend([leg.clone(), first]),
        }
    }
}

impl Leg {
    fn behind(&self) -> MutexGuard<'_, Behind> {
        self.behind.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn detach(&mut self) -> impl Iterator<Item = Arc<Self>> {
        let relays = match self.behind.get_mut() {
            Ok(Behind::Relays(relays)) => &mut relays[..],
            _ => &mut [],
        };
        relays.iter_mut().filter_map(|relay| relay.leg.take())
    }
}

/// Recursion would overflow the stack.
impl Drop for Leg {
    fn drop(&mut self) {
        let mut detached: SmallVec<[_; 4]> = self.detach().collect();
        while let Some(mut leg) = detached.pop() {
            detached.extend(Arc::get_mut(&mut leg).into_iter().flat_map(Self::detach));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::BlockId;

    const SUBJECTS: usize = 40;

    fn subject(number: usize) -> Subject {
        Subject::Warp(BlockId(number as u32), 0)
    }

    fn knows(relay: &Relay, number: usize, time: Time, effort: Effort) -> bool {
        let subjects = [subject(number); 2];
        let mut question = Question { subjects, lanes: LaneMask::only(0), time };
        relay.answer(&mut question, effort);
        question.lanes.is_empty()
    }

    #[test]
    fn answers_match_those_of_plain_vector_clocks() {
        let mut dice = fastrand::Rng::with_seed(3);
        for steps_per_question in [1, 30, 1000] {
            let mut holders = vec![(Relay::EMPTY, [0; SUBJECTS]); 6];
            for now in 1..5000 {
                let (other, their_times) = holders[dice.usize(..6)].clone();
                let ((relay, times), number) =
                    (&mut holders[dice.usize(..6)], dice.usize(..SUBJECTS));
                match dice.u32(..20) {
                    0 => (*relay, *times) = (Relay::EMPTY, [0; SUBJECTS]),
                    1..3 => (*relay, *times) = (other, their_times),
                    3..6 => {
                        relay.join(&other);
                        *times = std::array::from_fn(|at| times[at].max(their_times[at]));
                    }
                    _ => {
                        relay.add(Fact {
                            subject: subject(number),
                            lanes: LaneMask::ALL,
                            time: now,
                        });
                        times[number] = now;
                    }
                }
                for (number, &time) in
                    times.iter().enumerate().filter(|_| now % steps_per_question == 0)
                {
                    assert!(!knows(relay, number, time, Effort::Glance));
                    assert!(time == 0 || knows(relay, number, time - 1, Effort::Exact));
                    assert!(!knows(relay, number, time, Effort::Exact));
                }
            }
        }
    }

    #[test]
    fn a_long_row_of_joins_is_searched_and_dropped_without_recursion() {
        let (mut relay, mut other) = (Relay::EMPTY, Relay::EMPTY);
        for time in 1..2 * MOST_LEGS_IN_A_ROW {
            relay.add(Fact { subject: subject(usize::from(time > 1)), lanes: LaneMask::ALL, time });
            other.add(Fact { subject: subject(2), lanes: LaneMask::ALL, time });
            relay.join(&other);
        }
        assert!(knows(&relay, 0, 0, Effort::Exact));
    }
}
