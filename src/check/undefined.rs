//! Values that nothing defined, reported where they matter.
//!
//! **The rule.** A value that was loaded from memory that nothing wrote, or shuffled from a lane
//! that did not take part, is a bug once it decides a branch or an address, is printed, or is stored
//! in global memory. So is a register that is only ever updated (`program/unset.rs`). The machine
//! follows such values; this names where each came from.
//!
//! **What it cannot see.** Any other unset variable that lives in a register, since compilers leave
//! many unwritten; an integer of which some bytes were written; what looks like a struct's padding
//! and is only copied; values that pass through a matrix product or a texture.

use std::sync::Arc;

use super::finding::{Detail, Element, Finding, Kind, Site};
use super::ledger::Ledger;
use crate::geometry::ThreadId;
use crate::lanes::LaneMask;
use crate::machine::event::{Actor, Fault, Interests, Region};
use crate::machine::undefined::{Cause, Undefined, Use};
use crate::machine::{Launch, Memory, Observer, Purpose};
use crate::ptx::Type;

/// The first site is the load, shuffle or update, and the second is where its value mattered.
#[derive(Clone, Debug, PartialEq)]
pub struct UndefinedValue {
    pub from: Supplier,
    pub used: Use,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Supplier {
    Buffer,
    Heap,
    Shared,
    Local,
    Register,
    InactiveLane(u32),
}

#[derive(Clone, Debug, Default)]
pub struct UndefinedValues {
    launch: usize,
    ledger: Ledger<Use>,
}

impl UndefinedValues {
    /// One for each line that loads, with the first use of what it loaded.
    pub fn findings(&self) -> impl Iterator<Item = Finding> {
        let mut causes: Vec<Finding> = Vec::new();
        for finding in self.ledger.findings() {
            let has_same_source = |cause: &&mut Finding| {
                (cause.kind, &cause.kernel, cause.sites[0].line())
                    == (finding.kind, &finding.kernel, finding.sites[0].line())
            };
            match causes.iter_mut().find(has_same_source) {
                Some(cause) => cause.count += finding.count,
                None => causes.push(finding),
            }
        }
        causes.into_iter()
    }
}

impl Observer for UndefinedValues {
    fn interests(&self) -> Interests {
        Interests { definedness: true, ..Interests::default() }
    }

    fn launch_started(&mut self, index: usize, _: &Arc<Launch>, _: &Memory) {
        self.launch = index;
        self.ledger.start_launch();
    }

    fn fault(&mut self, by: &Actor, fault: &Fault) {
        if let Fault::Undefined { source, used } = fault {
            let spots = [(source.pc, source.stack.clone()), (by.pc, by.stack.clone())];
            self.ledger.record(*used, spots, by.lanes.count(), || {
                describe(by, self.launch, source, *used)
            });
        }
    }
}

fn describe(by: &Actor, launch: usize, source: &Undefined, used: Use) -> Finding {
    // Where the value stayed in its lane, both sites then show one thread.
    let own =
        Some(by.lanes.first()).filter(|&lane| source.warp == by.warp && source.lanes.has(lane));
    let lane = own.unwrap_or(source.lanes.first());
    let thread = ThreadId::new(source.block, source.warp, lane);
    // An unset register is marked before its update runs.
    let step = (source.cause != Cause::Unset).then_some(source.step);
    let first = Site { step, ..Site::new(by.launch, thread, source.pc, &source.stack) };
    let user =
        Actor { lanes: if by.lanes.has(lane) { LaneMask::only(lane) } else { by.lanes }, ..*by };
    let finding = |kind, from| {
        let detail = Detail::Undefined(UndefinedValue { from, used });
        Finding::error(kind, by.launch, launch, vec![first, Site::of(&user)], detail)
    };
    let (region, space) = match source.cause {
        Cause::Unwritten { region, space } => (region, space),
        Cause::Unset => return finding(Kind::UninitializedRead, Supplier::Register),
        Cause::InactiveLane => {
            return finding(Kind::WarpSync, Supplier::InactiveLane(source.from[lane]));
        }
    };
    let from = match region {
        Region::Allocation(id) if by.memory[id].description.purpose == Purpose::Heap => {
            Supplier::Heap
        }
        Region::Allocation(_) => Supplier::Buffer,
        Region::Shared(_) => Supplier::Shared,
        Region::Local => Supplier::Local,
    };
    let unit = by.launch.kernel.info(source.pc).data_type.map_or(1, Type::bytes);
    let element = Element::at(by.launch, by.memory, region, source.from[lane], unit);
    Finding { space: Some(space), element, ..finding(Kind::UninitializedRead, from) }
}
