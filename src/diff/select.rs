//! Chooses the threads to record, so that a grid of any size takes bounded memory.

use std::sync::Arc;

use indexmap::IndexSet;

use super::{Outputs, Sides};
use crate::check::finding::Finding;
use crate::error::Result;
use crate::geometry::{BlockId, Dim3, ThreadId};
use crate::launch::Setup;
use crate::machine::asynchronous::Delivery;
use crate::machine::event::{Access, Actor, Interests, Region};
use crate::machine::{AllocationId, Launch, Memory, Observer};
use crate::runner::Options;

const MOST_THREADS: usize = 2048;
/// For each build. The threads that findings and outputs point to come on top.
const MOST_EVENTS: usize = 1 << 19;
pub const MOST_EVENTS_OF_A_THREAD: usize = 4096;
const MOST_SUSPECTS: usize = 16;

/// One thread of a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Thread {
    /// From 0.
    pub launch: usize,
    pub id: ThreadId,
    pub block: Dim3,
    pub position: Dim3,
}

impl Thread {
    pub fn new(setup: &Setup, launch: usize, id: ThreadId) -> Self {
        let Launch { grid, block, .. } = &*setup.launches[launch];
        Self { launch, id, block: grid.position(id.block.0), position: block.position(id.index) }
    }
}

pub fn thread_count(setup: &Setup) -> u64 {
    let threads = |launch: &Arc<Launch>| launch.grid.volume() * launch.block.volume();
    setup.launches.iter().map(threads).fold(0, u64::saturating_add)
}

/// Whole blocks, since their threads explain each other: that of the thread that wrote the first
/// differing element, those in findings, the first of each launch, and then the others in order.
/// Each thread comes with how many events to keep.
pub fn threads(
    setups: Sides<&Setup>,
    options: &Options,
    outputs: &Outputs,
    findings: &[&Finding],
) -> Result<Vec<(Thread, usize)>> {
    let setup = setups.optimised;
    let in_findings = findings.iter().flat_map(|f| f.sites.iter().map(|site| (f.launch, site.id)));
    let writer = writer_of_first_difference(setups, options, outputs)?;
    let suspects: Vec<_> = writer.into_iter().chain(in_findings).take(MOST_SUSPECTS).collect();
    let firsts = (0..setup.launches.len()).map(|launch| (launch, BlockId(0)));
    let all = (setup.launches.iter().enumerate())
        .flat_map(|(at, launch)| (0..launch.block_count()).map(move |block| (at, BlockId(block))));
    let mut chosen = IndexSet::new();
    for (launch, block) in suspects.iter().map(|(at, id)| (*at, id.block)).chain(firsts).chain(all)
    {
        let size = setup.launches[launch].threads_per_block();
        if chosen.len() + size as usize > MOST_THREADS {
            break;
        }
        chosen.extend((0..size).map(|index| (launch, ThreadId { block, index })));
    }
    chosen.sort_unstable();
    let share = (MOST_EVENTS / chosen.len().max(1)).min(MOST_EVENTS_OF_A_THREAD);
    let with_room = |thread @ (launch, id)| {
        let room = if suspects.contains(&thread) { MOST_EVENTS_OF_A_THREAD } else { share };
        (Thread::new(setup, launch, id), room)
    };
    Ok(chosen.into_iter().map(with_room).collect())
}

fn writer_of_first_difference(
    setups: Sides<&Setup>,
    options: &Options,
    outputs: &Outputs,
) -> Result<Option<(usize, ThreadId)>> {
    let Some(buffer) = outputs.buffers.first() else { return Ok(None) };
    let offset = buffer.examples[0].0 as u32 * buffer.ty.bytes();
    for side in super::Side::BOTH {
        let allocation = buffer.allocations[side];
        let mut watch = LastWriter { allocation, offset, launch: 0, writer: None };
        options.start(setups[side]).finish(&mut watch)?;
        if watch.writer.is_some() {
            return Ok(watch.writer);
        }
    }
    Ok(None)
}

struct LastWriter {
    allocation: AllocationId,
    offset: u32,
    launch: usize,
    writer: Option<(usize, ThreadId)>,
}

impl Observer for LastWriter {
    fn interests(&self) -> Interests {
        Interests { accesses: true, deliveries: true, ..Interests::default() }
    }

    fn launch_started(&mut self, index: usize, _: &Arc<Launch>, _: &Memory) {
        self.launch = index;
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        delivery.accesses().for_each(|access| self.access(by, access));
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        if access.region == Region::Allocation(self.allocation) {
            let covers = |lane: usize| self.offset.wrapping_sub(access.offsets[lane]) < access.size;
            let lane = access.writers.filter(covers).iter().last();
            self.writer = lane.map(|lane| (self.launch, by.thread(lane))).or(self.writer);
        }
    }
}
