//! Makes shorter copies of relays. The legs themselves stay as they are, since a clone of the run
//! may share them and remember more.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::relay::{Fact, Mark, Relay};
use super::{Clock, Subject};
use crate::check::race::stamp::Time;

pub struct Sieve<'a> {
    /// Whether it can matter that a subject is known up to a time.
    matters: &'a dyn Fn(Subject, Time) -> bool,
    /// By the end of what they copy, so that copies share what the originals did.
    copies: FxHashMap<Mark, Relay>,
    work: usize,
}

impl<'a> Sieve<'a> {
    pub fn new(matters: &'a dyn Fn(Subject, Time) -> bool) -> Self {
        Self { matters, copies: FxHashMap::default(), work: 0 }
    }

    /// The clocks that it has seen and the facts that it has kept, which the next must go through too.
    pub fn work(&self) -> usize {
        self.work
    }

    pub fn sift(&mut self, clock: &mut Clock) {
        self.work += 1;
        let mut waiting = SmallVec::<[Relay; 4]>::new();
        waiting.push(clock.relay.clone());
        while let Some(relay) = waiting.pop() {
            let Some([one, other]) = relay.behind().filter(|_| self.copy_of(&relay).is_none())
            else {
                continue;
            };
            match [self.copy_of(&one), self.copy_of(&other)] {
                [Some(mut copy), Some(other)] => {
                    copy.join(&other);
                    self.add_facts(&relay, &mut copy);
                    self.copies.insert(relay.mark(), copy);
                }
                [None, _] => waiting.extend([relay, one]),
                [_, None] => waiting.extend([relay, other]),
            }
        }
        clock.relay = self.copy_of(&clock.relay).expect("it was copied last");
    }

    /// A relay with no legs behind it is as short as its copy would be.
    fn copy_of(&self, relay: &Relay) -> Option<Relay> {
        let whole = || relay.behind().is_none().then(|| relay.clone());
        self.copies.get(&relay.mark()).cloned().or_else(whole)
    }

    /// Those of the last leg, with a run about one warp and time made into one.
    fn add_facts(&mut self, relay: &Relay, copy: &mut Relay) {
        let mut kept = SmallVec::<[Fact; 16]>::new();
        for &fact in relay.facts().filter(|fact| (self.matters)(fact.subject, fact.time)) {
            match kept.last_mut() {
                Some(last) if (last.subject, last.time) == (fact.subject, fact.time) => {
                    last.lanes |= fact.lanes;
                }
                _ => kept.push(fact),
            }
        }
        self.work += kept.len();
        kept.into_iter().rev().for_each(|fact| copy.add(fact));
    }
}
