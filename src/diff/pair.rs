//! Finds which event of the debug build each event of the optimised build stands for.
//!
//! A longest common subsequence would pair the wrong ones where a loop reaches one element again
//! and again. An optimiser keeps the first load of an element and its last store.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::{Action, Event, Side, Sides};

/// For each event, its twin's position in the other build.
pub type Partners = Sides<Vec<Option<usize>>>;

struct Pairing<'a> {
    events: Sides<&'a [Event]>,
    partners: Partners,
}

pub fn partners(events: Sides<&[Event]>) -> Partners {
    let mut pairing = Pairing { events, partners: events.map(|events| vec![None; events.len()]) };
    pairing.pair_equal_counts(|event| (event.phase, event.source.line_id));
    pairing.pair_equal_counts(|event| event.phase);
    pairing.pair_last_stores(|event| (event.phase, event.source.line_id));
    pairing.pair_last_stores(|event| event.phase);
    pairing.pair_equal_counts(|_| ());
    pairing.pair_last_stores(|_| ());
    pairing.pair_first_comers();
    pairing.partners
}

impl Pairing<'_> {
    /// The unpaired events, by what they do, where, and `key`.
    fn groups<K: Hash + Eq>(&self, key: impl Fn(&Event) -> K) -> Vec<Sides<Vec<usize>>> {
        let mut groups = FxHashMap::<_, Sides<Vec<usize>>>::default();
        for side in Side::BOTH {
            for (at, event) in self.events[side].iter().enumerate() {
                if self.partners[side][at].is_none() {
                    groups.entry((event.action, event.location(), key(event))).or_default()[side]
                        .push(at);
                }
            }
        }
        groups.into_values().filter(|g| !g.optimised.is_empty() && !g.debug.is_empty()).collect()
    }

    fn join(&mut self, optimised: usize, debug: usize) {
        self.partners.optimised[optimised] = Some(debug);
        self.partners.debug[debug] = Some(optimised);
    }

    fn pair_equal_counts<K: Hash + Eq>(&mut self, key: impl Fn(&Event) -> K) {
        for Sides { optimised, debug } in self.groups(key) {
            if optimised.len() == debug.len() {
                optimised.into_iter().zip(debug).for_each(|(one, other)| self.join(one, other));
            }
        }
    }

    /// The last with the last, and each one before with the latest that has its value.
    fn pair_last_stores<K: Hash + Eq>(&mut self, key: impl Fn(&Event) -> K) {
        let events = self.events;
        for Sides { optimised, mut debug } in self.groups(key) {
            if events.debug[debug[0]].action != Action::Store {
                continue;
            }
            for (before, &store) in optimised.iter().enumerate().rev() {
                let Some(latest) = debug.len().checked_sub(1) else { break };
                let agrees = |&at: &usize| {
                    !events.optimised[store].has_other_value_than(&events.debug[debug[at]])
                };
                let is_last = before + 1 == optimised.len();
                let at = (before..debug.len()).rev().find(agrees).filter(|_| !is_last);
                let at = at.unwrap_or(latest);
                self.join(store, debug[at]);
                debug.truncate(at);
            }
        }
    }

    /// A load is repeated only after a store or a barrier, so it stands for the first one after
    /// that. The reads of a polling loop pair in order.
    fn pair_first_comers(&mut self) {
        let mut latest = 0;
        let after = |(event, partner): (&Event, &Option<usize>)| {
            let before = latest;
            latest = partner.filter(|_| event.action != Action::Load).unwrap_or(latest);
            before
        };
        let anchors: Vec<usize> =
            self.events.optimised.iter().zip(&self.partners.optimised).map(after).collect();
        for Sides { optimised, mut debug } in self.groups(|_| ()) {
            for one in optimised {
                let Some(last) = debug.len().checked_sub(1) else { break };
                let first = debug.partition_point(|&other| other < anchors[one]);
                self.join(one, debug.remove(first.min(last)));
            }
        }
    }
}
