//! Judges the output that the user saw: can a correct machine give it, which run does, and which
//! findings bear on it?
//!
//! It is legal if a run reproduces it, and illegal only by a `proof`, which needs `influence` to
//! show that neither a finding nor chance can reach the output. Anything else is undecided.

mod influence;
mod log;
mod proof;
mod reading;
mod tokens;
mod values;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use serde::Serialize;

use self::influence::{Influence, Reach, cause_of};
pub use self::log::Overtaking;
use self::log::{Line, Log};
pub use self::proof::Contradiction;
use self::proof::{Prover, Witness};
pub use self::reading::Observation;
use self::reading::{Reading, Values};
use super::{Config, SEEDS, Survey, Trial};
use crate::check::finding::Finding;

pub struct Judgement {
    pub ruling: Ruling,
    /// How many lines of printf were recognised, and how many lines were of no use.
    pub printf_lines: usize,
    pub ignored_lines: usize,
    /// The names of the buffers whose values were given, each with how many.
    pub buffers: Vec<(String, usize)>,
    /// Runs on correct machines.
    pub reproduced_by: Vec<Config>,
    /// Tried only where no correct machine's run reproduces it.
    pub fault: Option<(Config, Likeness)>,
    /// One for each problem.
    pub bearings: Vec<Bearing>,
}

pub enum Ruling {
    Reproduced,
    /// A run has the same lines, in an order that differs only where nothing orders them.
    ReproducedInOtherOrder,
    Impossible(Contradiction),
    /// The proof holds for a launch that was guessed, and the user's may be another.
    ImpossibleAsGuessed(Contradiction),
    Undecided,
    Unrecognised,
}

/// How much of what the user saw a run with the reconvergence fault gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Likeness {
    /// Other lines overtake a barrier, or have the same wrong number.
    SameKind,
    /// A line, or an order of two, that no correct machine gives.
    SameSymptom,
    Exact,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bearing {
    /// The output is computed from values that the problem touches.
    Direct,
    Possible,
    Unrelated,
}

impl Judgement {
    pub fn of(observation: &Observation, survey: &Survey, problems: &[Finding]) -> Self {
        let logs: Vec<Log> = survey.trials.iter().map(|t| Log::new(&t.outcome.printed)).collect();
        let reading = Reading::new(observation, survey, &logs);
        let follow =
            |target| Some((target, Influence::follow(survey, Config::fast(target), problems)?));
        let influences: Option<Vec<_>> =
            Vec::from_iter(survey.homes()).into_par_iter().map(follow).collect();
        let witnesses: Vec<Witness> = (influences.iter().flatten())
            .map(|(target, influence)| Witness {
                target: *target,
                influence,
                log: Log::new(&influence.printed),
            })
            .collect();
        let case = Case {
            reading: &reading,
            prover: Prover { survey, logs: &logs, witnesses: &witnesses },
        };
        let (ruling, reproduced_by) = case.rule();
        let is_open = reproduced_by.is_empty() && !reading.is_empty();
        let named = |values: &Values| {
            let buffer = case.buffer_meant(values, reproduced_by.first(), &ruling);
            (survey.targets[0].setup.buffers[buffer].name.clone(), values.series.count())
        };
        Self {
            printf_lines: reading.lines.len(),
            ignored_lines: reading.ignored,
            buffers: reading.values.iter().map(named).collect(),
            fault: is_open.then(|| case.fault(ruling.contradiction())).flatten(),
            bearings: case.bearings(&ruling, reproduced_by.first(), problems.len()),
            ruling,
            reproduced_by,
        }
    }

    /// Whether a correct machine can give it, where that is known.
    pub fn is_legal(&self) -> Option<bool> {
        match self.ruling {
            Ruling::Reproduced | Ruling::ReproducedInOtherOrder => Some(true),
            Ruling::Impossible(_) => Some(false),
            _ => None,
        }
    }
}

impl Ruling {
    pub fn contradiction(&self) -> Option<&Contradiction> {
        match self {
            Self::Impossible(proof) | Self::ImpossibleAsGuessed(proof) => Some(proof),
            _ => None,
        }
    }
}

struct Case<'a> {
    reading: &'a Reading,
    prover: Prover<'a>,
}

impl Case<'_> {
    fn rule(&self) -> (Ruling, Vec<Config>) {
        let Prover { survey, logs, witnesses } = self.prover;
        if self.reading.is_empty() {
            return (Ruling::Unrecognised, Vec::new());
        }
        let trials = survey.trials.iter().zip(logs);
        let exact: Vec<Config> = (trials.filter(|(trial, log)| self.is_given_by(trial, log)))
            .map(|(trial, _)| trial.config)
            .collect();
        let reordered: Vec<Config> = (witnesses.iter().filter(|w| self.is_given_in_other_order(w)))
            .map(|witness| Config::fast(witness.target))
            .collect();
        if !exact.is_empty() {
            return (Ruling::Reproduced, exact);
        } else if !reordered.is_empty() {
            return (Ruling::ReproducedInOtherOrder, reordered);
        }
        let ruling = match self.prover.contradiction(self.reading) {
            Some(proof) if survey.targets[0].setup.guesses.is_empty() => Ruling::Impossible(proof),
            Some(proof) => Ruling::ImpossibleAsGuessed(proof),
            None => Ruling::Undecided,
        };
        (ruling, Vec::new())
    }

    fn fitting_buffer(&self, values: &Values, trial: &Trial) -> Option<usize> {
        let buffers = &self.prover.survey.target_of(trial).setup.buffers;
        let fits = |&at: &usize| values.series.fits(&buffers[at].read(&trial.outcome.memory));
        values.buffers.iter().copied().find(fits)
    }

    fn has_values_of(&self, trial: &Trial) -> bool {
        let mut values = self.reading.values.iter();
        values.all(|values| trial.is_complete() && self.fitting_buffer(values, trial).is_some())
    }

    fn is_given_by(&self, trial: &Trial, log: &Log) -> bool {
        log.has_in_order(&self.reading.lines) && self.has_values_of(trial)
    }

    fn is_given_in_other_order(&self, witness: &Witness) -> bool {
        let own = witness.log.matched_in_any_order(&self.reading.lines);
        !witness.influence.has_other_orders()
            && own.is_some_and(|own| {
                own.into_iter().all(|at| witness.reach_of_line(at).is_some_and(Reach::is_settled))
            })
            && self.has_values_of(&self.prover.survey.trials[witness.target])
    }

    fn buffer_meant(&self, values: &Values, run: Option<&Config>, ruling: &Ruling) -> usize {
        let trial = self.prover.survey.trials.iter().find(|trial| Some(&trial.config) == run);
        match ruling.contradiction() {
            Some(Contradiction::Value { buffer, .. }) if !values.is_named => *buffer,
            // Outputs tend to come last among a kernel's parameters.
            _ => (trial.and_then(|trial| self.fitting_buffer(values, trial)))
                .unwrap_or(values.buffers[values.buffers.len() - 1]),
        }
    }

    fn fault(&self, contradiction: Option<&Contradiction>) -> Option<(Config, Likeness)> {
        let survey = self.prover.survey;
        let lockstep =
            (0..survey.targets.len()).filter(|&at| survey.targets[at].setup.arch.is_lockstep());
        let configs =
            lockstep.flat_map(|target| Config::schedules(target).take(2 + SEEDS as usize));
        let trials =
            survey.run_all(configs.map(|config| Config { has_fault: true, ..config }).collect());
        let likeness = |trial: &Trial| {
            let log = Log::new(&trial.outcome.printed);
            match contradiction {
                _ if self.is_given_by(trial, &log) => Some(Likeness::Exact),
                Some(Contradiction::Text(lines)) => {
                    let is_echoed = |(seen, usual): &(Line, Line)| {
                        log.lines.iter().any(|own| own.is_wrong_like(seen, usual))
                    };
                    let same = lines
                        .iter()
                        .any(|(seen, _)| log.has(seen))
                        .then_some(Likeness::SameSymptom);
                    same.or_else(|| lines.iter().any(is_echoed).then_some(Likeness::SameKind))
                }
                Some(Contradiction::Order(Overtaking { early, overtaken, .. })) => {
                    let witness = self.prover.witnesses.first()?;
                    witness.log.overtaking(&log.lines, &|at| witness.is_firm(at))?;
                    let is_same = log.has_in_order(&[early.clone(), overtaken.clone()]);
                    Some(if is_same { Likeness::SameSymptom } else { Likeness::SameKind })
                }
                _ => None,
            }
        };
        let alike = trials.iter().filter_map(|trial| Some((trial.config, likeness(trial)?)));
        alike.rev().max_by_key(|&(_, likeness)| likeness)
    }

    /// What can change the lines that were seen, or those that stand in their places.
    fn reach_of_lines(&self, witness: &Witness) -> Reach {
        let shapes: FxHashMap<_, _> =
            self.reading.lines.iter().map(|l| (&l.content.shape, l)).collect();
        let reach = |line: &&Line| {
            let each = witness.log.with_shape_of(line).map(|at| witness.reach_of_line(at));
            each.map(|reach| reach.unwrap_or(Reach::UNKNOWN))
                .reduce(Reach::union)
                .unwrap_or(Reach::UNKNOWN)
        };
        shapes.values().map(reach).fold(Reach::default(), Reach::union)
    }

    fn bearings(&self, ruling: &Ruling, run: Option<&Config>, problems: usize) -> Vec<Bearing> {
        let reach_in = |witness: &Witness| {
            let elements = self.reading.values.iter().flat_map(|values| {
                let buffer = self.buffer_meant(values, run, ruling);
                let reach = move |at| witness.reach_of_element(self.prover.survey, buffer, at);
                values.series.indexes().map(move |at| at.map_or(Reach::UNKNOWN, reach))
            });
            elements.fold(self.reach_of_lines(witness), Reach::union)
        };
        let reach = match ruling {
            // A proof shows that nothing reaches the output that it is about.
            _ if ruling.contradiction().is_some() => Reach::default(),
            Ruling::Unrecognised => Reach::UNKNOWN,
            _ => self
                .prover
                .witnesses
                .iter()
                .map(reach_in)
                .reduce(Reach::union)
                .unwrap_or(Reach::UNKNOWN),
        };
        let bearing = |problem| match cause_of(problem) {
            cause if reach.data & cause != 0 => Bearing::Direct,
            cause if reach.doubt & cause != 0 => Bearing::Possible,
            _ => Bearing::Unrelated,
        };
        (0..problems).map(bearing).collect()
    }
}
