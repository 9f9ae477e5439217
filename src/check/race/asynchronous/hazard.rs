//! Races with asynchronous operations, as findings.

use crate::check::finding::{Detail, Element, Finding, Kind, Site};
use crate::check::ledger::Ledger;
use crate::geometry::ThreadId;
use crate::machine::CallStack;
use crate::machine::asynchronous::{Operation, Spot};
use crate::machine::event::Actor;
use crate::program::{AccessKind, Pc};
use crate::ptx::Type;

/// The first site issues the operation, and the second conflicts with it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hazard {
    pub flaw: Flaw,
    pub operation: Operation,
    pub mode: Mode,
    /// `None` for an ordinary access.
    pub other: Option<Operation>,
    pub other_mode: Mode,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Flaw {
    NotWaitedFor,
    /// A wait covers the operation, but nothing orders it before the other site.
    WaitedElsewhere,
    /// Nothing orders an earlier access before the issue.
    IssuedEarly,
    NoProxyFence,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Mode {
    Read,
    Write,
    /// An atomic or a reduction.
    Update,
}

impl Mode {
    pub(super) fn of(kind: AccessKind) -> Self {
        match kind {
            AccessKind::Read => Self::Read,
            AccessKind::Write => Self::Write,
            AccessKind::Atomic | AccessKind::Reduction => Self::Update,
        }
    }

    pub(super) fn conflicts_with(self, other: Self) -> bool {
        self != other || self == Self::Write
    }
}

/// One side of a conflict.
pub struct Party<'a> {
    pub thread: ThreadId,
    pub pc: Pc,
    pub stack: &'a CallStack,
    pub step: Option<u64>,
    pub operation: Option<Operation>,
    pub mode: Mode,
}

#[derive(Clone, Debug)]
pub struct Hazards {
    launch: usize,
    /// Which flaw one pair of lines shows depends on the schedule, but for a missing proxy fence.
    ledger: Ledger<bool>,
}

impl Hazards {
    pub fn new(launch: usize) -> Self {
        Self { launch, ledger: Ledger::default() }
    }

    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        self.ledger.findings()
    }

    #[cold]
    pub fn record(&mut self, by: &Actor, flaw: Flaw, parties: [&Party; 2], at: Spot) {
        let [first, second] = parties;
        let Some(operation) = first.operation else { return };
        let hazard = Hazard {
            flaw,
            operation,
            mode: first.mode,
            other: second.operation,
            other_mode: second.mode,
        };
        let spots = parties.map(|party| (party.pc, party.stack.clone()));
        self.ledger.record(flaw == Flaw::NoProxyFence, spots, 1, || {
            let site = |party: &Party| Site {
                step: party.step,
                ..Site::new(by.launch, party.thread, party.pc, party.stack)
            };
            let ty = by.launch.kernel.info(second.pc).data_type;
            Finding {
                space: Some(at.space()),
                element: Element::at(
                    by.launch,
                    by.memory,
                    at.region,
                    at.offset,
                    ty.map_or(1, Type::bytes),
                ),
                ..Finding::error(
                    Kind::DataRace,
                    by.launch,
                    self.launch,
                    parties.map(site).into(),
                    Detail::Hazard(hazard),
                )
            }
        });
    }
}
