//! From the ledger's tallies to findings, each with its cause and severity.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::cause::{Cause, Race};
use super::conflict::Excuse;
use super::ledger::{Ledger, MOST_TALLIES, Tally};
use super::polling::is_checked_by;
use super::site::{SiteId, Sites};
use crate::check::finding::{Detail, Finding, Kind, Severity, Site};
use crate::machine::Launch;

pub struct Judge<'a> {
    pub launch: &'a Launch,
    /// Which launch of the run it is.
    pub index: usize,
    pub sites: &'a Sites,
    pub strict: bool,
}

/// How threads use each store that races with itself. That explains its other races too.
type Habits = FxHashMap<SiteId, Cause>;

impl Judge<'_> {
    /// A finding for each pair of sites, to be [`merged`] by source line.
    pub fn findings(&self, ledger: &Ledger) -> Vec<Finding> {
        let habits = habits(ledger.tallies());
        let races = ledger.tallies().iter().enumerate().filter(|(_, tally)| self.is_race(tally));
        let finding = |(at, tally)| Finding {
            stands_for_more: at >= MOST_TALLIES,
            ..self.finding(tally, &habits)
        };
        races.map(finding).collect()
    }

    /// Whether a volatile access is a flag may come to light only after it has raced.
    fn is_race(&self, Tally { pair, witness, .. }: &Tally) -> bool {
        let [earlier, later] = pair.sites.map(|id| &self.sites[id]);
        let is_strong = earlier.mutual_reach(later).is_some_and(|reach| {
            let [one, other] = witness.threads;
            reach.domain(one.block, self.launch) == reach.domain(other.block, self.launch)
        });
        !is_strong || earlier.is_volatile_data_with(later)
    }

    fn cause(&self, Tally { pair, witness, .. }: &Tally, habits: &Habits) -> Cause {
        let habit = pair.sites.iter().find_map(|site| match habits.get(site)? {
            Cause::SameTarget if pair.sites[0] != pair.sites[1] => None,
            &habit => Some(habit),
        });
        let ([earlier, later], kernel) =
            (pair.sites.map(|id| &self.sites[id]), &self.launch.kernel);
        let is_checked = !matches!(witness.cause, Cause::AccessScopeTooNarrow | Cause::MixedSizes)
            && (is_checked_by(kernel, earlier, later) || is_checked_by(kernel, later, earlier));
        match habit {
            _ if is_checked => Cause::CheckedByAtomic,
            Some(habit) if witness.cause.is_vague() => habit,
            _ => witness.cause,
        }
    }

    fn finding(&self, tally: &Tally, habits: &Habits) -> Finding {
        let Tally { pair, witness, count, .. } = tally;
        let accesses = pair.sites.map(|id| &self.sites[id]);
        let race = Race {
            cause: self.cause(tally, habits),
            distance: pair.distance,
            accesses: accesses.map(|site| (site.manner.kind, site.manner.semantics)),
            same_value: pair.excuse == Some(Excuse::SameValue),
            in_lockstep: witness.is_in_lockstep,
        };
        let site = |at: usize| Site {
            value: witness.values[at],
            step: (at == 1).then_some(witness.step),
            ..Site::new(self.launch, witness.threads[at], accesses[at].pc, &accesses[at].stack)
        };
        let sites = vec![site(0), site(1)];
        Finding {
            severity: severity(&race, self.strict),
            space: Some(pair.space),
            element: witness.element.clone(),
            count: *count,
            ..Finding::error(Kind::DataRace, self.launch, self.index, sites, Detail::Race(race))
        }
    }
}

fn habits(tallies: &[Tally]) -> Habits {
    let mut habits = Habits::default();
    for Tally { pair, witness, .. } in tallies {
        let Some(habit) = witness.habit else { continue };
        let [store, later] = pair.sites;
        if store == later {
            habits.entry(store).or_insert(habit);
        }
        if habit == Cause::SharedScratch && habits.get(&store) == Some(&Cause::SameTarget) {
            habits.insert(store, habit);
        }
    }
    habits
}

fn severity(race: &Race, strict: bool) -> Severity {
    if race.in_lockstep || (race.same_value || race.cause == Cause::CheckedByAtomic) && !strict {
        Severity::Note
    } else if race.cause == Cause::NoAcquire {
        Severity::Warning
    } else {
        Severity::Error
    }
}

/// One finding for each pair of source lines. Its witness is the gravest race, and of those the one
/// whose threads are furthest apart, since what mends that one mends the others.
pub fn merged(findings: impl IntoIterator<Item = Finding>) -> Vec<Finding> {
    let rank = |finding: &Finding| match &finding.detail {
        Detail::Race(race) => (finding.severity, Some((!race.same_value, race.distance))),
        _ => (finding.severity, None),
    };
    let mut merged = IndexMap::<_, Finding>::new();
    for finding in findings {
        let lines =
            Vec::from_iter(finding.lines().iter().map(|&(file, line)| (file.to_owned(), line)));
        let key = (finding.kernel.clone(), finding.space, lines);
        let Some(kept) = merged.get_mut(&key) else {
            merged.insert(key, finding);
            continue;
        };
        let stands_for_more = kept.stands_for_more || finding.stands_for_more;
        kept.stands_for_more = stands_for_more;
        let count = match finding.severity.cmp(&kept.severity) {
            std::cmp::Ordering::Less => continue,
            std::cmp::Ordering::Equal => kept.count + finding.count,
            std::cmp::Ordering::Greater => finding.count,
        };
        if rank(&finding) > rank(kept) {
            *kept = finding;
        }
        (kept.count, kept.stands_for_more) = (count, stands_for_more);
    }
    merged.into_values().collect()
}
