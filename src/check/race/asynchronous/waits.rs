//! Which waits cover which operations, and what passes through a gate.
//!
//! A wait for a group is a moment of its thread. The end of a gate's phase belongs to no thread, so
//! each gate has a chain in the clocks, on which those who pass it learn how many phases have ended.

use rustc_hash::FxHashMap;

use super::claims::Claim;
use super::hazard::{Flaw, Mode};
use crate::check::race::clock::{Chains, Clock, Subject};
use crate::check::race::order::BlockOrder;
use crate::check::race::site::Reach;
use crate::check::race::stamp::{Moment, Time};
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::LaneMask;
use crate::machine::asynchronous::{Event, Gate, Operation, OperationId, WARPS_PER_GROUP};
use crate::machine::event::{Actor, Region, Resident};
use crate::program::asynchronous::Queue;
use crate::program::{Action, Order};

#[derive(Clone, Debug, Default)]
pub struct Waits {
    gates: FxHashMap<Gate, GateOrder>,
    blocks: FxHashMap<BlockId, BlockWaits>,
    /// The block that issued each operation that will signal an mbarrier, and what it then releases.
    unlanded: FxHashMap<OperationId, (BlockId, Clock)>,
}

#[derive(Clone, Debug)]
struct GateOrder {
    present: Phase,
    /// What all arrivals so far have released, and what those of the phases that are over did.
    gathered: Clock,
    released: Clock,
    /// How many phases some thread has seen the end of.
    passed: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Phase {
    chain: u32,
    number: u32,
}

#[derive(Clone, Debug, Default)]
struct BlockWaits {
    /// By thread, queue and whether only sources were waited for: rising numbers of groups, and when.
    groups: FxHashMap<(u32, Queue, bool), Vec<(u32, Time)>>,
    signals: FxHashMap<OperationId, Phase>,
    /// By thread: each phase that waits for the `cp.async` before an operation.
    copy_signals: FxHashMap<u32, Vec<(OperationId, Phase)>>,
    /// By warp: when it issued each `wgmma` with A in registers, and the group of that.
    fed_products: FxHashMap<u32, Vec<(Time, u32)>>,
}

/// The operations that one thread has put in one group.
#[derive(Clone, Copy)]
struct Batch {
    issuer: ThreadId,
    operation: Operation,
    group: u32,
    /// Whether a wait with `.read` is enough.
    is_source: bool,
}

impl Batch {
    fn of(claim: &Claim) -> Self {
        let (issuer, operation) = (claim.thread(), claim.owner.operation);
        let is_source = operation == Operation::BulkStore && claim.mode == Mode::Read;
        Self { issuer, operation, group: claim.owner.groups[issuer.lane()], is_source }
    }
}

impl Phase {
    /// `order` is that of the thread's block.
    pub fn is_over_for(self, thread: ThreadId, order: &BlockOrder) -> bool {
        let knowledge = order.knowledge(thread.warp(), thread.lane());
        knowledge.is_some_and(|own| own.known.time(Subject::Chain(self.chain)) > self.number)
    }
}

impl Waits {
    pub fn block_ended(&mut self, block: Resident, has_claims_left: bool) {
        self.gates.retain(
            |gate, _| !matches!(gate, Gate::Mbarrier(at) if at.region == Region::Shared(block)),
        );
        if !has_claims_left {
            self.blocks.remove(&block.id);
        }
    }

    fn gate(&mut self, gate: Gate, chains: &mut Chains) -> &mut GateOrder {
        self.gates.entry(gate).or_insert_with(|| {
            let present = Phase { chain: chains.start(), number: 0 };
            GateOrder { present, gathered: Clock::default(), released: Clock::default(), passed: 0 }
        })
    }

    pub fn present_phase(&mut self, gate: Gate, chains: &mut Chains) -> Phase {
        self.gate(gate, chains).present
    }

    /// Returns whether the actor released its past, so that its block's clock must tick.
    pub fn hear(
        &mut self,
        by: &Actor,
        event: &Event,
        order: &mut BlockOrder,
        chains: &mut Chains,
    ) -> bool {
        match *event {
            Event::Issued(ref issue) if issue.operation.queue().is_none() => {
                self.unlanded.insert(issue.id, (order.id, order.past_of_all(by.warp, by.lanes)));
                return true;
            }
            Event::Issued(ref issue) if has_a_in_registers(by) => {
                let issues = self.blocks.entry(order.id).or_default().fed_products.entry(by.warp);
                issues.or_default().push((order.time, issue.groups[by.lanes.first()]));
                return true;
            }
            Event::Waited { queue, groups, only_reads } => {
                let block = self.blocks.entry(order.id).or_default();
                for lane in by.lanes.iter() {
                    let waits =
                        block.groups.entry((by.thread(lane).index, queue, only_reads)).or_default();
                    if waits.last().map_or(0, |&(covered, _)| covered) < groups[lane] {
                        waits.push((groups[lane], order.time));
                    }
                }
            }
            Event::Initialised(gate) => drop(self.gates.remove(&gate)),
            Event::Arrived(gate, Order::Relaxed) => {
                let gathered = &mut self.gate(gate, chains).gathered;
                for lane in by.lanes.iter() {
                    gathered.join(order.fenced(by.warp, lane).at(Reach::Block));
                }
            }
            Event::Arrived(gate, _) => {
                self.gate(gate, chains).gathered.join(&order.past_of_all(by.warp, by.lanes));
                return true;
            }
            Event::Passed(gate, how) => {
                let GateOrder { released, passed, present, .. } = self.gate(gate, chains);
                *passed = present.number;
                let released = &*released;
                order.teach(by.warp, by.lanes, &|knowledge| match how {
                    Order::Relaxed => knowledge.pending.at_mut(Reach::Block).join(released),
                    _ => knowledge.known.join(released),
                });
            }
            Event::Landed(id, gate) => {
                let Some((block, past)) = self.unlanded.remove(&id) else { return false };
                let gate = self.gate(gate, chains);
                gate.gathered.join(&past);
                let phase = gate.present;
                self.blocks.entry(block).or_default().signals.insert(id, phase);
            }
            Event::CopiesLanded { block, warp, lanes, before, gate } => {
                let phase = self.gate(gate, chains).present;
                let signals = &mut self.blocks.entry(block).or_default().copy_signals;
                for lane in lanes.iter() {
                    signals
                        .entry(ThreadId::new(block, warp, lane).index)
                        .or_default()
                        .push((before, phase));
                }
            }
            Event::PhaseEnded(gate) => {
                let gate = self.gate(gate, chains);
                gate.present.number += 1;
                gate.gathered.raise(Subject::Chain(gate.present.chain), gate.present.number);
                gate.released = gate.gathered.clone();
            }
            _ => {}
        }
        false
    }

    /// What is wrong if `thread` uses the claim's bytes now. `order` is that of its block.
    pub fn flaw(&self, claim: &Claim, thread: ThreadId, order: &BlockOrder) -> Option<Flaw> {
        let Some(block) = self.blocks.get(&claim.thread().block) else {
            return Some(Flaw::NotWaitedFor);
        };
        let batch = Batch::of(claim);
        if block.covering_waits(batch).any(|wait| order.follows_any(thread, wait))
            || block.covering_phases(claim).any(|phase| phase.is_over_for(thread, order))
        {
            return None;
        }
        Some(if block.covering_waits(batch).next().is_some() {
            Flaw::WaitedElsewhere
        } else {
            Flaw::NotWaitedFor
        })
    }

    /// Whether any thread has waited for its end. A gate that is gone cannot say, and counts as so.
    pub fn is_seen(&self, phase: &Phase) -> bool {
        let mut gates = self.gates.values();
        !gates.any(|gate| gate.present.chain == phase.chain && gate.passed <= phase.number)
    }

    /// Whether any thread has waited for it.
    pub fn is_awaited(&self, claim: &Claim) -> bool {
        self.blocks.get(&claim.thread().block).is_some_and(|block| {
            block.covering_waits(Batch::of(claim)).next().is_some()
                || block.covering_phases(claim).any(|phase| self.is_seen(phase))
        })
    }

    /// Whether `read` came before a `wgmma` of its warp with A in registers, and `thread` comes after
    /// a wait for that. Those are the loads of A, which CUTLASS frees with one warp's wait.
    pub fn has_fed_finished_product(
        &self,
        read: Moment,
        thread: ThreadId,
        order: &BlockOrder,
    ) -> bool {
        let Some(block) = self.blocks.get(&read.block) else { return false };
        let issues = block.fed_products.get(&read.warp).map_or(&[][..], Vec::as_slice);
        issues.get(issues.partition_point(|&(time, _)| time < read.time)).is_some_and(
            |&(_, group)| {
                let issuer = ThreadId::new(read.block, read.warp, 0);
                let batch = Batch { issuer, operation: Operation::Wgmma, group, is_source: false };
                block.covering_waits(batch).any(|wait| order.follows_any(thread, wait))
            },
        )
    }
}

fn has_a_in_registers(by: &Actor) -> bool {
    matches!(by.launch.kernel.inner_action(by.pc), Action::Wgmma(wgmma) if !wgmma.a_slots().is_empty())
}

impl BlockWaits {
    /// The first of each thread and kind that can cover it.
    fn covering_waits(&self, batch: Batch) -> impl Iterator<Item = Moment> {
        let Batch { issuer, operation, group, is_source } = batch;
        let (block, lane) = (issuer.block, issuer.lane());
        let (count, lanes) = match operation {
            Operation::Wgmma => (WARPS_PER_GROUP, LaneMask::ALL),
            _ => (1, LaneMask::only(lane)),
        };
        let first = issuer.warp() / count * count;
        let kinds = if is_source { &[false, true][..] } else { &[false] };
        let waiters = (first..first + count)
            .flat_map(move |warp| kinds.iter().map(move |&kind| (warp, kind)));
        waiters.filter_map(move |(warp, only_reads)| {
            let waits = self.groups.get(&(
                ThreadId::new(block, warp, lane).index,
                operation.queue()?,
                only_reads,
            ))?;
            let &(_, time) = waits.get(waits.partition_point(|&(covered, _)| covered <= group))?;
            Some(Moment { block, warp, lanes, time })
        })
    }

    fn covering_phases(&self, claim: &Claim) -> impl Iterator<Item = &Phase> {
        let (id, is_copy) = (claim.owner.id, claim.owner.operation == Operation::Copy);
        let signals = self.copy_signals.get(&claim.thread().index).filter(|_| is_copy);
        let later = signals
            .into_iter()
            .flat_map(move |signals| signals.iter().rev().filter(move |(before, _)| id < *before));
        self.signals.get(&id).into_iter().chain(later.map(|(_, phase)| phase))
    }
}
