//! Files each finding under the one that most likely led to it, so that one bug is one report.

use super::faults::Flaw;
use super::finding::{Detail, Finding, Kind};
use super::race::Distance;
use crate::program::AccessKind;
use crate::ptx::Space;

/// A finding, with what it is compared by.
struct Suspect {
    finding: Finding,
    lines: Vec<(String, u32)>,
    /// What is found only when a launch ends has no step, and comes last.
    step: u64,
}

/// In the order in which they happened. Nothing is filed under what is less severe.
pub fn group(findings: Vec<Finding>) -> Vec<Finding> {
    let mut families: Vec<Vec<Suspect>> =
        findings.into_iter().map(|f| vec![Suspect::new(f)]).collect();
    families.sort_by_key(|family| family[0].time());
    for at in (0..families.len()).rev() {
        let effect = &families[at][0];
        let explains =
            |&other: &usize| other != at && families[other].iter().any(|c| c.explains(effect));
        if let Some(cause) = (0..families.len()).find(explains) {
            let effects = std::mem::take(&mut families[at]);
            families[cause].extend(effects);
        }
    }
    let nest = |family: Vec<Suspect>| {
        let mut members = family.into_iter();
        let mut cause = members.next()?.finding;
        let mut effects: Vec<Suspect> = members.collect();
        effects.sort_by_key(Suspect::time);
        cause.consequences.extend(effects.into_iter().map(|effect| effect.finding));
        Some(cause)
    };
    families.into_iter().filter_map(nest).collect()
}

impl Suspect {
    fn new(finding: Finding) -> Self {
        let lines =
            finding.lines().into_iter().map(|(file, line)| (file.to_owned(), line)).collect();
        let step = finding.sites.iter().filter_map(|site| site.step).max().unwrap_or(u64::MAX);
        Self { finding, lines, step }
    }

    fn time(&self) -> (usize, u64) {
        (self.finding.launch, self.step)
    }

    fn explains(&self, effect: &Self) -> bool {
        use Kind::*;
        let (ours, theirs) = (&self.finding, &effect.finding);
        if ours.severity < theirs.severity || ours.kernel != theirs.kernel {
            return false;
        }
        let follows = ours.launch == theirs.launch && self.step <= effect.step;
        let shares_line = || self.lines.iter().any(|line| effect.lines.contains(line));
        let same_variable = ours.space == theirs.space
            && ours.variable().is_some()
            && ours.variable() == theirs.variable();
        match (ours.kind, theirs.kind) {
            (OutOfBounds, OutOfBounds)
            | (Misaligned, Misaligned)
            | (UseAfterFree, UseAfterFree)
                if shares_line() || same_variable && self.is_underrun() == effect.is_underrun() =>
            {
                true
            }
            // What orders the lanes of a warp does nothing for two warps.
            (DataRace, DataRace) => {
                self.distance() >= effect.distance()
                    && shares_line()
                    && (same_variable || self.has_cause_of(effect))
            }
            (DataRace | OutOfBounds | Misaligned | UninitializedRead, UninitializedRead)
            | (UseAfterFree, DataRace | UninitializedRead) => same_variable,
            (_, OutOfBounds) if theirs.element.is_some() && ours.kind != UninitializedRead => false,
            (
                OutOfBounds | Misaligned | UseAfterFree | UninitializedRead,
                OutOfBounds | Assertion | Deadlock,
            ) => follows && self.gave_bad_value() && self.shares_thread(effect),
            (BarrierDivergence, BarrierDivergence) => shares_line(),
            (BarrierDivergence, DataRace) => {
                effect.is_in_one_block() && (follows || self.lies_within(effect))
            }
            (BarrierDivergence, UninitializedRead) => theirs.space == Some(Space::Shared),
            (WarpSync, WarpSync) => shares_line() || follows && self.shares_warp(effect),
            (WarpSync, DataRace | UninitializedRead) => follows && self.shares_warp(effect),
            (BarrierDivergence | WarpSync, Deadlock) | (WarpSync, BarrierDivergence) => follows,
            (Assertion, BarrierDivergence | WarpSync | UninitializedRead) => follows,
            _ => false,
        }
    }

    fn distance(&self) -> Option<Distance> {
        match &self.finding.detail {
            Detail::Race(race) => Some(race.distance),
            _ => None,
        }
    }

    fn is_underrun(&self) -> bool {
        self.finding.element.as_ref().is_some_and(|element| element.offset < 0)
    }

    fn has_cause_of(&self, other: &Self) -> bool {
        matches!(
            (&self.finding.detail, &other.finding.detail),
            (Detail::Race(ours), Detail::Race(theirs)) if ours.cause == theirs.cause
        )
    }

    /// A write that was dropped leaves its own thread's values as they were.
    fn gave_bad_value(&self) -> bool {
        match &self.finding.detail {
            Detail::Misaccess(bad) => {
                bad.flaw != Flaw::ReadOnly && bad.access.kind != AccessKind::Write
            }
            _ => self.finding.kind == Kind::UninitializedRead,
        }
    }

    fn shares_thread(&self, other: &Self) -> bool {
        let threads = || other.finding.sites.iter().map(|site| site.id);
        self.finding.sites.iter().any(|site| threads().any(|id| id == site.id))
    }

    /// Whether all of `other` happened in the warp of this one's first site.
    fn shares_warp(&self, other: &Self) -> bool {
        let mut warps = (self.finding.sites.iter().take(1).chain(&other.finding.sites))
            .map(|site| (site.id.block, site.id.warp()));
        warps.next().is_some_and(|first| warps.all(|warp| warp == first))
    }

    fn is_in_one_block(&self) -> bool {
        self.finding.sites.windows(2).all(|pair| pair[0].block == pair[1].block)
    }

    /// Whether one of its lines stands between the first and the last of `other`'s.
    fn lies_within(&self, other: &Self) -> bool {
        let [first, .., last] = &other.lines[..] else { return false };
        first.0 == last.0 && self.lines.iter().any(|line| first < line && line < last)
    }
}
