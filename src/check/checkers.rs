//! All the checkers as one observer.

use std::sync::Arc;

use super::causes;
use super::faults::Faults;
use super::finding::{Finding, Kind};
use super::race::Races;
use super::streams::Recorder;
use super::suppress::Suppressions;
use super::sync::Synchronisation;
use super::undefined::UndefinedValues;
use crate::machine::event::*;
use crate::machine::{Launch, Memory, Status, asynchronous};
use crate::program::{Fence, Pc};

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Whether races that cannot change the result, such as two stores of one value, are errors.
    pub strict: bool,
    /// The kinds not to look for.
    pub skipped: Vec<Kind>,
    pub suppressions: Arc<Suppressions>,
}

/// Those that slow a run are never started when their findings are not wanted.
#[derive(Clone, Debug)]
pub struct Checkers {
    options: Options,
    faults: Faults,
    synchronisation: Synchronisation,
    races: Races,
    undefined: UndefinedValues,
    recorder: Option<Recorder>,
}

impl Options {
    fn wants(&self, kind: Kind) -> bool {
        !self.skipped.contains(&kind)
    }
}

impl Checkers {
    pub fn new(options: Options) -> Self {
        Self {
            faults: Faults::default(),
            synchronisation: Synchronisation::default(),
            races: Races::new(options.strict),
            undefined: UndefinedValues::default(),
            recorder: None,
            options,
        }
    }

    /// Also takes down the launch's footprint, for races between streams.
    pub fn recording(self, recorder: Recorder) -> Self {
        Self { recorder: self.options.wants(Kind::DataRace).then_some(recorder), ..self }
    }

    /// What has been found so far: causes, each with its consequences inside.
    pub fn findings(&self) -> Vec<Finding> {
        let suppressions = &self.options.suppressions;
        let findings = self.wanted().filter(|finding| !suppressions.cover(finding)).collect();
        causes::group(super::excess::fold(findings))
    }

    /// What [`Self::findings`] leaves out because a suppression matches it.
    pub fn suppressed(&self) -> Vec<Finding> {
        self.wanted().filter(|finding| self.options.suppressions.cover(finding)).collect()
    }

    /// Apart, so that the usual access needs no stack frame.
    #[inline(never)]
    fn check_and_record(&mut self, by: &Actor, access: &Access) {
        self.races.access(by, access);
        self.recorder.iter_mut().for_each(|own| own.access(by, access));
    }

    fn wanted(&self) -> impl Iterator<Item = Finding> {
        (self.faults.findings())
            .chain(self.synchronisation.findings())
            .chain(self.races.findings())
            .chain(self.undefined.findings())
            .filter(|finding| self.options.wants(finding.kind))
    }
}

impl Observer for Checkers {
    fn interests(&self) -> Interests {
        let needs = [
            (Kind::DataRace, self.races.interests()),
            (Kind::UninitializedRead, self.undefined.interests()),
            // For values that were shuffled from an inactive lane.
            (Kind::WarpSync, self.undefined.interests()),
        ];
        let wanted = needs.into_iter().filter(|&(kind, _)| self.options.wants(kind));
        let recorded = self.recorder.as_ref().map(Recorder::interests).unwrap_or_default();
        wanted.fold(recorded, |all, (_, needed)| all.union(needed))
    }

    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.faults.launch_started(index, launch, memory);
        self.synchronisation.launch_started(index, launch, memory);
        if self.options.wants(Kind::DataRace) {
            self.races.launch_started(index, launch, memory);
        }
        self.undefined.launch_started(index, launch, memory);
    }

    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {
        self.synchronisation.launch_ended(status, unfinished, memory);
        self.races.launch_ended(status, unfinished, memory);
        self.recorder.iter_mut().for_each(|own| own.launch_ended(status, unfinished, memory));
    }

    fn block_started(&mut self, block: Resident) {
        self.synchronisation.block_started(block);
        self.races.block_started(block);
    }

    fn block_ended(&mut self, block: Resident) {
        self.races.block_ended(block);
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        match self.recorder {
            None => self.races.access(by, access),
            Some(_) => self.check_and_record(by, access),
        }
    }

    fn unheard_reads(&self, block: Resident) -> UnheardReads {
        let unheard = self.races.unheard_reads(block);
        UnheardReads { unwritten: unheard.unwritten && self.recorder.is_none(), ..unheard }
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        self.races.fence(by, fence);
        self.recorder.iter_mut().for_each(|own| own.fence(by, fence));
    }

    fn asynchronous(&mut self, by: &Actor, event: &asynchronous::Event) {
        self.synchronisation.asynchronous(by, event);
        self.races.asynchronous(by, event);
        self.recorder.iter_mut().for_each(|own| own.asynchronous(by, event));
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.synchronisation.barrier_arrived(by, arrival);
        self.races.barrier_arrived(by, arrival);
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        self.synchronisation.barrier_released(block, release);
        self.races.barrier_released(block, release);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.synchronisation.rendezvous(by, rendezvous);
        self.races.rendezvous(by, rendezvous);
    }

    fn exited(&mut self, by: &Actor, last_work: Option<Pc>) {
        self.synchronisation.exited(by, last_work);
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        self.faults.fault(by, fault);
        self.synchronisation.fault(by, fault);
        self.undefined.fault(by, fault);
    }
}
