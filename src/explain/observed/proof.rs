//! Proofs that no correct machine gives what the user saw. Each must hold in every build.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::influence::{Influence, Reach};
use super::log::{Line, Log, Overtaking};
use super::reading::{Reading, Values};
use super::values::Mismatch;
use crate::explain::Survey;

/// Each line that no run prints is compared with all that they do, so only this many are.
const MOST_LINES: usize = 256;

pub enum Contradiction {
    Order(Overtaking),
    /// Lines that were seen, each with the most similar one that every run prints. Never empty.
    Text(Vec<(Line, Line)>),
    Value {
        buffer: usize,
        mismatch: Mismatch,
    },
}

/// One build's run, with what can change each of its outputs.
pub struct Witness<'a> {
    pub target: usize,
    pub influence: &'a Influence,
    pub log: Log<'a>,
}

impl Witness<'_> {
    /// `None` for a line that several calls of printf made.
    pub fn reach_of_line(&self, at: usize) -> Option<Reach> {
        self.log.origin(at).map(|call| self.influence.of_call(call))
    }

    pub fn reach_of_element(&self, survey: &Survey, buffer: usize, index: usize) -> Reach {
        let buffer = &survey.targets[self.target].setup.buffers[buffer];
        let size = buffer.ty.bytes();
        let offset = u32::try_from(index.saturating_mul(size)).unwrap_or(u32::MAX);
        self.influence.of_bytes(buffer.allocation, offset, size as u32)
    }

    /// Whether every run prints this line just here, and nothing else in its place.
    pub fn is_firm(&self, at: usize) -> bool {
        self.reach_of_line(at).is_some_and(Reach::is_settled)
            && self.log.origin(at).is_some_and(|call| !self.influence.may_repeat(call))
    }
}

pub struct Prover<'a> {
    pub survey: &'a Survey,
    /// One for each trial.
    pub logs: &'a [Log<'a>],
    /// One for each build.
    pub witnesses: &'a [Witness<'a>],
}

impl Prover<'_> {
    pub fn contradiction(&self, reading: &Reading) -> Option<Contradiction> {
        self.witnesses.first()?;
        let text = self.impossible_lines(&reading.lines);
        ((!text.is_empty()).then_some(Contradiction::Text(text)))
            .or_else(|| self.overtaking(&reading.lines).map(Contradiction::Order))
            .or_else(|| reading.values.iter().find_map(|values| self.impossible_value(values)))
    }

    fn overtaking(&self, seen: &[Line]) -> Option<Overtaking> {
        let each = self.witnesses.iter().map(|w| w.log.overtaking(seen, &|at| w.is_firm(at)));
        each.collect::<Option<Vec<_>>>()?.into_iter().next()
    }

    fn impossible_lines(&self, seen: &[Line]) -> Vec<(Line, Line)> {
        let printed: FxHashSet<_> =
            self.logs.iter().flat_map(|log| &log.lines).map(|line| &line.content).collect();
        let instead = |line: &Line| {
            let each = self.witnesses.iter().map(|witness| {
                let alike = witness.log.with_shape_of(line).map(|at| (at, &witness.log.lines[at]));
                let is_other =
                    alike.clone().all(|(at, own)| witness.is_firm(at) && !own.is_near(line));
                alike.min_by_key(|(_, own)| Reverse(own.likeness(line))).filter(|_| is_other)
            });
            let (_, own) = *each.collect::<Option<Vec<_>>>()?.first()?;
            let mut complete =
                self.logs.iter().zip(&self.survey.trials).filter(|(_, t)| t.is_complete());
            let is_everywhere = complete.all(|(log, _)| log.lines.iter().any(|l| l.is_near(own)));
            is_everywhere.then(|| (line.clone(), own.clone()))
        };
        let unprinted = seen.iter().filter(|line| !printed.contains(&line.content));
        unprinted.take(MOST_LINES).filter_map(instead).collect()
    }

    /// Values with no name must be impossible for every buffer that they may be of.
    fn impossible_value(&self, values: &Values) -> Option<Contradiction> {
        // A lone number with no name is more likely a checksum than an element.
        let is_sure = values.is_named || values.series.count() > 1;
        let each =
            values.buffers.iter().map(|&buffer| Some((buffer, self.mismatch(values, buffer)?)));
        let (buffer, mismatch) = each.collect::<Option<Vec<_>>>()?.into_iter().next()?;
        is_sure.then_some(Contradiction::Value { buffer, mismatch })
    }

    fn mismatch(&self, values: &Values, buffer: usize) -> Option<Mismatch> {
        let complete = self.survey.trials.iter().filter(|trial| trial.is_complete());
        let mut each = complete.map(|trial| {
            let array =
                self.survey.target_of(trial).setup.buffers[buffer].read(&trial.outcome.memory);
            values.series.mismatches(&array)
        });
        let mut common = each.next()?;
        for others in each {
            let indexes: FxHashSet<usize> = others.iter().map(|m| m.index).collect();
            common.retain(|mismatch| indexes.contains(&mismatch.index));
        }
        common.into_iter().find(|Mismatch { index, .. }| {
            self.witnesses
                .iter()
                .all(|w| w.reach_of_element(self.survey, buffer, *index).is_settled())
        })
    }
}
