//! Faults of asynchronous work that are no conflict between two accesses to memory, as findings.

use std::sync::Arc;

use super::hazard::Mode;
use crate::check::finding::{Detail, Element, Finding, Kind, Severity, Site};
use crate::check::ledger::Ledger;
use crate::geometry::ThreadId;
use crate::machine::asynchronous::{Misuse, Operation, Spot};
use crate::machine::event::Actor;
use crate::machine::{CallStack, Launch};
use crate::program::Pc;
use crate::ptx::Space;

/// Where there are two sites, the second is the one that comes too soon.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Lapse {
    Registers(Misuse),
    /// Nothing orders an mbarrier's use after its `init`.
    InitNotPublished,
    /// Only a relaxed arrival at the cluster's barrier does.
    InitNotFenced,
    MapNotAcquired,
    /// A block exits, and nobody has waited for an operation that uses its shared memory so.
    Abandoned(Operation, Mode),
    /// Likewise for another block's arrival on one of its mbarriers.
    ArrivalAbandoned,
    /// A block uses another's shared memory with no sign that the other has started.
    EarlyVisit,
}

/// One thread at one instruction.
#[derive(Clone, Debug)]
pub struct Deed {
    pub thread: ThreadId,
    pub pc: Pc,
    pub stack: CallStack,
    pub step: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Lapses {
    launch: Arc<Launch>,
    index: usize,
    ledger: Ledger<Lapse>,
}

impl Lapse {
    fn kind(self) -> Kind {
        if self == Self::ArrivalAbandoned { Kind::UseAfterFree } else { Kind::DataRace }
    }

    fn severity(self) -> Severity {
        match self {
            Self::Registers(Misuse::FactorWritten) | Self::InitNotFenced => Severity::Note,
            Self::Registers(Misuse::NoFence)
            | Self::Abandoned(..)
            | Self::ArrivalAbandoned
            | Self::EarlyVisit => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

impl Deed {
    pub fn of(by: &Actor, lane: usize) -> Self {
        Self { thread: by.thread(lane), pc: by.pc, stack: by.stack.clone(), step: Some(by.step) }
    }
}

impl Lapses {
    pub fn new(launch: &Arc<Launch>, index: usize) -> Self {
        Self { launch: launch.clone(), index, ledger: Ledger::default() }
    }

    /// The note on an overwritten A is left out where that came to matter.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let is =
            |finding: &Finding, misuse| finding.detail == Detail::Lapse(Lapse::Registers(misuse));
        let has_error = self.ledger.findings().any(|finding| is(&finding, Misuse::FactorReplaced));
        self.ledger
            .findings()
            .filter(move |finding| !(has_error && is(finding, Misuse::FactorWritten)))
    }

    pub fn record_misuse(&mut self, by: &Actor, misuse: Misuse, other: Option<Pc>) {
        let now = Deed::of(by, by.lanes.first());
        let other = other.map(|pc| Deed { pc, step: None, ..now.clone() });
        let deeds: Vec<&Deed> = other.iter().chain([&now]).collect();
        self.record(Lapse::Registers(misuse), &deeds, None, || None);
    }

    /// For an object of `size` bytes.
    pub fn record_at(&mut self, by: &Actor, lapse: Lapse, deeds: [&Deed; 2], at: Spot, size: u32) {
        let element = || Element::at(by.launch, by.memory, at.region, at.offset, size);
        self.record(lapse, &deeds, Some(at.space()), element);
    }

    #[cold]
    pub fn record(
        &mut self,
        lapse: Lapse,
        deeds: &[&Deed],
        space: Option<Space>,
        element: impl FnOnce() -> Option<Element>,
    ) {
        let Self { launch, index, ledger } = self;
        ledger.record(lapse, deeds.iter().map(|deed| (deed.pc, deed.stack.clone())), 1, || {
            let site = |deed: &&Deed| Site {
                step: deed.step,
                ..Site::new(launch, deed.thread, deed.pc, &deed.stack)
            };
            let sites = deeds.iter().map(site).collect();
            Finding {
                severity: lapse.severity(),
                space,
                element: element(),
                ..Finding::error(lapse.kind(), launch, *index, sites, Detail::Lapse(lapse))
            }
        });
    }
}
