//! What is learnt by running a step for the first time. Replays have no need to learn it again.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::chronicle::Chronicle;
use super::machine::{Machine, Override, Position};
use super::trail::Trail;
use crate::check::Checkers;
use crate::check::finding::{Finding, Kind};
use crate::error::Error;
use crate::launch::Setup;
use crate::machine::{Both, Memory, Observer, Printed, Status};
use crate::program::Pc;
use crate::runner::{self, Options};

/// Why a run goes no further.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Finished(Status),
    /// All that are left are frozen, or wait for threads that are.
    Held,
    /// As at an instruction that cannot run.
    Failed(Error),
}

#[derive(Clone, Debug)]
pub struct KnownFinding {
    pub finding: Finding,
    /// That of its latest site, or else the step by which it was found.
    pub step: u64,
    /// The same on the timeline.
    pub time: u64,
    /// The position in the list of the finding that it is a consequence of.
    pub cause: Option<usize>,
}

impl KnownFinding {
    /// Which of its sites is at [`Self::step`].
    pub fn latest_site(&self) -> usize {
        self.finding.sites.iter().position(|site| site.step == Some(self.step)).unwrap_or(0)
    }
}

#[derive(Clone)]
pub struct Witness {
    /// The furthest that the run has been.
    pub position: Position,
    /// Why it can go no further than that.
    pub ending: Option<Ending>,
    pub chronicle: Chronicle,
    pub findings: Vec<KnownFinding>,
    pub printed: Vec<Printed>,
    setup: Rc<Setup>,
    options: Rc<Options>,
    checkers: Option<Checkers>,
    first_seen: FxHashMap<(Kind, usize, Vec<Pc>), u64>,
}

impl Witness {
    pub fn new(setup: Rc<Setup>, options: &Options) -> Self {
        Self {
            position: Position::default(),
            ending: None,
            chronicle: Chronicle::default(),
            findings: Vec::new(),
            printed: Vec::new(),
            setup,
            options: Rc::new(options.clone()),
            checkers: options.checks.clone().map(Checkers::new),
            first_seen: FxHashMap::default(),
        }
    }

    pub fn checkers(&self) -> Option<&Checkers> {
        self.checkers.as_ref()
    }

    /// As [`Machine::advance`], for a machine at [`Self::position`].
    pub fn follow(
        &mut self,
        machine: &mut Machine,
        log: &[Override],
        to: u64,
        observer: &mut dyn Observer,
    ) {
        let observer = &mut Both(observer, &mut self.chronicle);
        self.ending = match &mut self.checkers {
            Some(checkers) => machine.advance(log, to, &mut Both(observer, checkers)),
            None => machine.advance(log, to, observer),
        };
        self.position = machine.position();
        self.printed.extend_from_slice(&machine.run.printed()[self.printed.len()..]);
    }

    /// Call it after [`Self::follow`], while the trail still has those steps.
    pub fn gather_findings(&mut self, trail: &Trail, memory: &Memory) {
        let times: FxHashMap<_, _> =
            self.findings.iter().map(|known| (known.step, known.time)).collect();
        let results = (self.ending == Some(Ending::Finished(Status::Completed))).then_some(memory);
        let (findings, _) = self.options.findings(&self.setup, self.checkers(), results);
        let known = runner::flatten(&findings).into_iter().map(|(finding, cause)| {
            let step =
                finding.sites.iter().filter_map(|site| site.step).max().unwrap_or_else(|| {
                    let key = (
                        finding.kind,
                        finding.launch,
                        finding.sites.iter().map(|s| s.pc).collect(),
                    );
                    *self.first_seen.entry(key).or_insert(self.position.step)
                });
            let near =
                || trail.get(step).or_else(|| trail.before(self.position.step).next().copied());
            let time =
                times.get(&step).copied().or_else(|| near().map(|footstep| footstep.at.time));
            KnownFinding { finding: finding.clone(), step, time: time.unwrap_or(step), cause }
        });
        self.findings = known.collect();
    }
}
