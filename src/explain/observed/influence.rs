//! Follows the values that findings touch through one run, to see which outputs they can reach.
//!
//! Values carry a set of [`Causes`]. When such a value steers a thread, by a branch or by the
//! address of a store, anything may follow, so from then on its causes are a doubt on all outputs
//! but those that a barrier of the same block puts before it.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::check::finding::{Detail, Finding, Kind};
use crate::explain::lines::LineTags;
use crate::explain::{Config, Survey, members};
use crate::geometry::BlockId;
use crate::lanes::{LaneMask, Registers, Row, Slot};
use crate::machine::asynchronous::{Delivery, Event};
use crate::machine::event::{Access, Actor, Interests, Region, Release, Rendezvous, Resident};
use crate::machine::{AllocationId, Common, Launch, Memory, Observer, Printed, Warp};
use crate::program::{
    AccessKind, Action, Atomic, AtomicOperation, Builtin, Call, Callee, LocalFrame, Rows, WarpValue,
};

/// Every instruction is followed lane by lane, so a longer run is not.
const MOST_STEPS: u64 = 2_000_000;

/// A bit for each problem, and [`CHANCE`].
pub type Causes = u32;
/// What a correct program may leave to chance: the order of atomics, clocks and addresses.
const CHANCE: Causes = 1 << 31;

pub fn cause_of(problem: usize) -> Causes {
    1 << problem.min(30)
}

/// What can change one output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// Its value was computed from these.
    pub data: Causes,
    /// These steered a thread, and not provably later.
    pub doubt: Causes,
}

impl Reach {
    pub const UNKNOWN: Self = Self { data: 0, doubt: !0 };

    pub fn is_settled(self) -> bool {
        self == Self::default()
    }

    pub fn union(self, other: Self) -> Self {
        Self { data: self.data | other.data, doubt: self.doubt | other.doubt }
    }
}

pub struct Influence {
    pub printed: Vec<Printed>,
    follower: Follower,
}

/// A word of memory. Local memory has its thread.
type Cell = (Region, Option<(BlockId, u32)>, u32);

#[derive(Default)]
struct Follower {
    lines: LineTags,
    registers: FxHashMap<(BlockId, u32), Vec<Row>>,
    memory: FxHashMap<Cell, Causes>,
    /// The last atomic on a cell, with its operand where equal operands alone may change places.
    updates: FxHashMap<Cell, (AtomicOperation, u64)>,
    /// Those of the instruction in progress, for each lane.
    current: Row,
    operands: [u64; 32],
    launch: u64,
    phases: FxHashMap<BlockId, u32>,
    /// By launch, block and phase.
    doubts: FxHashMap<(u64, BlockId, u32), Causes>,
    /// The problems that are not about one value.
    general_doubt: Causes,
    /// For each call of printf, the causes of its text, and whether a thread can come to it again.
    prints: Vec<(Causes, bool)>,
    has_partial_meetings: bool,
}

impl Influence {
    /// `None` if the run is too long or does not complete.
    pub fn follow(survey: &Survey, config: Config, problems: &[Finding]) -> Option<Self> {
        let mut follower = Follower::default();
        for (index, problem) in problems.iter().enumerate() {
            members(problem).for_each(|finding| follower.add_source(finding, cause_of(index)));
        }
        let is_short = survey.steps(config.target) <= MOST_STEPS;
        let run = is_short.then(|| survey.watch(config, &mut follower))??;
        Some(Self { printed: run.printed().to_vec(), follower })
    }

    pub fn of_call(&self, call: usize) -> Reach {
        let Printed { launch, id, phase, .. } = self.printed[call];
        let is_later = |at: (u64, BlockId, u32)| {
            at.0 > launch || (at.0, at.1) == (launch, id.block) && at.2 > phase
        };
        Reach { data: self.follower.prints[call].0, doubt: self.doubts(|at| !is_later(at)) }
    }

    /// Whether a doubt that comes later could make the same printf run once more.
    pub fn may_repeat(&self, call: usize) -> bool {
        self.follower.prints[call].1 && self.doubts(|_| true) != 0
    }

    pub fn of_bytes(&self, allocation: AllocationId, offset: u32, size: u32) -> Reach {
        let cause = |word| self.follower.memory.get(&(Region::Allocation(allocation), None, word));
        let data = words(offset, size).filter_map(cause).fold(0, |all, one| all | one);
        Reach { data, doubt: self.doubts(|_| true) }
    }

    /// Whether threads are ordered by anything that printf's phases do not count.
    pub fn has_other_orders(&self) -> bool {
        self.follower.has_partial_meetings || self.doubts(|_| true) & CHANCE != 0
    }

    fn doubts(&self, counts: impl Fn((u64, BlockId, u32)) -> bool) -> Causes {
        let doubts = self.follower.doubts.iter().filter(|(at, _)| counts(**at));
        doubts.fold(self.follower.general_doubt, |all, (_, causes)| all | causes)
    }
}

fn words(offset: u32, size: u32) -> std::ops::RangeInclusive<u32> {
    offset / 4..=offset.saturating_add(size - 1) / 4
}

fn joined(row: &Row, lanes: LaneMask) -> Causes {
    lanes.iter().fold(0, |all, lane| all | row[lane])
}

impl Follower {
    fn add_source(&mut self, finding: &Finding, cause: Causes) {
        match finding.kind {
            Kind::DataRace => finding.sites.iter().for_each(|site| self.lines.add(site, cause)),
            Kind::UninitializedRead | Kind::OutOfBounds | Kind::UseAfterFree
                if only_reads(finding) =>
            {
                finding.sites.iter().take(1).for_each(|site| self.lines.add(site, cause));
            }
            _ => self.general_doubt |= cause,
        }
    }

    fn rows(&mut self, by: &Actor) -> &mut Vec<Row> {
        let kernel = &by.launch.kernel;
        self.registers.entry((by.block.id, by.warp)).or_insert_with(|| {
            let mut rows = vec![Row::ZERO; kernel.rows as usize];
            for (value, slot) in &kernel.warp_values {
                if matches!(value, WarpValue::Warp | WarpValue::Multiprocessor) {
                    rows[slot.index()] = Row::splat(CHANCE);
                }
            }
            rows
        })
    }

    fn read(&mut self, by: &Actor, slots: impl IntoIterator<Item = Slot>) -> Row {
        let rows = self.rows(by);
        let registers = slots.into_iter().filter(|slot| !slot.is_constant());
        let read = registers.filter_map(|slot| rows.get(slot.index()));
        read.fold(Row::ZERO, |all, row| Row::from_fn(|lane| all[lane] | row[lane]))
    }

    fn write(&mut self, by: &Actor, slots: impl IntoIterator<Item = Slot>, causes: Row) {
        let rows = self.rows(by);
        for slot in slots {
            rows.get_mut(slot.index()).into_iter().for_each(|row| row.assign(by.lanes, &causes));
        }
    }

    fn causes_at(&self, cell: Cell) -> Causes {
        self.memory.get(&cell).copied().unwrap_or(0)
    }

    fn pass(&mut self, by: &Actor, from: &[Rows], to: &[Rows]) {
        let words = |rows: &[Rows]| Vec::from_iter(rows.iter().flat_map(|rows| rows.slots()));
        for (from, to) in words(from).into_iter().zip(words(to)) {
            let causes = self.read(by, [from]);
            self.write(by, [to], causes);
        }
    }

    fn doubt(&mut self, by: &Actor, causes: &Row) {
        let causes = joined(causes, by.lanes);
        if causes != 0 {
            let phase = self.phases.get(&by.block.id).copied().unwrap_or(0);
            *self.doubts.entry((self.launch, by.block.id, phase)).or_default() |= causes;
        }
    }

    fn call(&mut self, by: &Actor, call: &Call) {
        let kernel = &by.launch.kernel;
        let is_plain = |&index: &usize| {
            let callee = &kernel.functions[index];
            let in_frame = |f: &LocalFrame| !f.parameters.is_empty() || !f.results.is_empty();
            !callee.is_reentrant && !callee.frame.as_ref().is_some_and(in_frame)
        };
        match call.callee {
            Callee::Direct(index) if is_plain(&index) => {
                self.pass(by, &call.arguments, &kernel.functions[index].parameters);
            }
            // Values are not followed through these, so any that the thread holds may matter.
            _ => {
                let all = self.read(by, (0..kernel.rows).map(Slot::register));
                self.doubt(by, &all);
            }
        }
    }

    /// Whether the cell's value now depends on the order of the atomics on it.
    fn update(&mut self, cell: Cell, atomic: &Atomic, lane: usize) -> bool {
        use AtomicOperation::*;
        let is_commutative = match atomic.operation {
            Add => !atomic.operand.ty.is_float(),
            Min | Max | And | Or | Xor => true,
            Increment | Decrement | Exchange => false,
            CompareAndSwap => return true,
        };
        let update = (atomic.operation, if is_commutative { 0 } else { self.operands[lane] });
        self.updates.insert(cell, update).is_some_and(|last| last != update)
    }
}

/// A stray write may land anywhere.
fn only_reads(finding: &Finding) -> bool {
    match &finding.detail {
        Detail::Misaccess(bad) => bad.access.kind == AccessKind::Read,
        detail => matches!(detail, Detail::Undefined(_)),
    }
}

impl Observer for Follower {
    fn interests(&self) -> Interests {
        Interests {
            instructions: true,
            accesses: true,
            private_accesses: true,
            deliveries: true,
            ..Interests::default()
        }
    }

    fn launch_started(&mut self, _: usize, launch: &Arc<Launch>, _: &Memory) {
        self.launch = launch.id;
        self.phases.clear();
        self.updates.clear();
        self.memory.retain(|(region, ..), _| matches!(region, Region::Allocation(_)));
    }

    fn block_ended(&mut self, block: Resident) {
        self.registers.retain(|&(owner, _), _| owner != block.id);
    }

    fn stepping(&mut self, by: &Actor, _: &Warp, _: &Common) {
        if let Some(guard) = by.launch.kernel.code[by.pc.index()].guard {
            let causes = self.read(by, [guard.predicate]);
            self.doubt(by, &causes);
        }
    }

    fn instruction(&mut self, by: &Actor, registers: &Registers) {
        if by.lanes.is_empty() {
            return;
        }
        let kernel = &by.launch.kernel;
        let (action, info) = (kernel.inner_action(by.pc), kernel.info(by.pc));
        let read = self.read(by, info.reads.iter().copied());
        let added = match action {
            Action::Compute(_) => 0,
            Action::Pieces(pieces) => {
                for piece in pieces {
                    let kept = piece.to.slots().filter(|_| piece.merges);
                    let causes = self.read(by, piece.from.slots().chain(kept));
                    self.write(by, piece.to.slots(), causes);
                }
                return;
            }
            Action::Call(call) => return self.call(by, call),
            Action::Return => {
                if let Some(Action::Call(call)) =
                    by.stack.calls().next().map(|pc| &kernel.code[pc.index()].action)
                {
                    self.pass(by, &kernel.function_of(by.pc).results, &call.results);
                }
                return;
            }
            Action::Load(load) => {
                self.lines.of(by) | if load.semantics.is_weak() { 0 } else { CHANCE }
            }
            Action::Store(store) => {
                let address = self.read(by, Rows::of(store.address.base).slots());
                self.doubt(by, &address);
                self.lines.of(by)
            }
            Action::Atomic(atomic) => {
                let address = self.read(by, Rows::of(atomic.address.base).slots());
                self.doubt(by, &address);
                let operand = atomic.operand.registers[0];
                self.operands = std::array::from_fn(|lane| operand.get(registers, lane));
                self.lines.of(by)
            }
            Action::Builtin(call) => {
                let arguments =
                    self.read(by, call.arguments.iter().flat_map(|&a| Rows::of(a).slots()));
                let result = if call.function == Builtin::Malloc { CHANCE } else { 0 };
                self.write(
                    by,
                    call.result.iter().flat_map(|&r| Rows::of(r).slots()),
                    Row::splat(result),
                );
                self.current = arguments;
                return;
            }
            Action::ReadCounter(_) | Action::ActiveMask { .. } => CHANCE,
            Action::Collective(_) => joined(&read, LaneMask::below(32)) | self.lines.of(by),
            Action::Branch { .. } => 0,
            // Whatever else mixes lanes or steers them is not followed further.
            _ => {
                let own = self.lines.of(by);
                self.doubt(by, &Row::from_fn(|lane| read[lane] | own));
                0
            }
        };
        self.current = Row::from_fn(|lane| read[lane] | added);
        self.write(by, info.writes.iter().copied(), self.current);
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        let kernel = &by.launch.kernel;
        let action = kernel.inner_action(by.pc);
        let mut results = Row::ZERO;
        for lane in by.lanes.iter() {
            let owner =
                (access.region == Region::Local).then(|| (by.block.id, by.thread(lane).index));
            let cells =
                words(access.offsets[lane], access.size).map(|word| (access.region, owner, word));
            for cell in cells {
                let held = self.causes_at(cell);
                let stored = match action {
                    Action::Atomic(atomic) => {
                        results.0[lane] |= held | self.current[lane] | CHANCE;
                        held | self.current[lane]
                            | if self.update(cell, atomic, lane) { CHANCE } else { 0 }
                    }
                    _ if access.stored.is_empty() => {
                        self.current.0[lane] |= held;
                        results.0[lane] = self.current[lane];
                        continue;
                    }
                    _ => self.current[lane] | if access.size < 4 { held } else { 0 },
                };
                if stored != held {
                    self.memory.insert(cell, stored);
                }
            }
        }
        if !matches!(action, Action::Builtin(_)) {
            self.write(by, kernel.info(by.pc).writes.iter().copied(), results);
        }
    }

    fn delivered(&mut self, by: &Actor, delivery: &Delivery) {
        let cells = |access: &Access| {
            let region = access.region;
            words(access.offsets[by.lanes.first()], access.size).map(move |w| (region, None, w))
        };
        let sources = delivery.read.iter().flat_map(cells);
        let carried: Vec<Causes> = sources.map(|cell| self.causes_at(cell)).collect();
        let Some(write) = &delivery.write else {
            // A product mixes the values of a whole warpgroup.
            return self.doubt(by, &Row::splat(carried.iter().fold(0, |all, one| all | one)));
        };
        let reduces = write.kind == AccessKind::Reduction;
        let added = self.lines.of(by) | if reduces { CHANCE } else { 0 };
        for (index, cell) in cells(write).enumerate() {
            let kept = if reduces || write.size < 4 { self.causes_at(cell) } else { 0 };
            match carried.get(index).copied().unwrap_or(0) | kept | added {
                0 => self.memory.remove(&cell),
                causes => self.memory.insert(cell, causes),
            };
        }
    }

    fn asynchronous(&mut self, _: &Actor, event: &Event) {
        self.has_partial_meetings |= matches!(event, Event::Passed(..));
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        *self.phases.entry(block.id).or_default() += u32::from(release.whole_block);
        self.has_partial_meetings |= !release.whole_block;
    }

    fn rendezvous(&mut self, _: &Actor, _: &Rendezvous) {
        self.has_partial_meetings = true;
    }

    fn printed(&mut self, by: &Actor, _: &str) {
        let mut calls = std::iter::once(by.pc).chain(by.stack.calls());
        let repeats = calls.any(|pc| by.launch.kernel.reaches(pc.next(), pc));
        self.prints.push((self.current[by.lanes.first()], repeats));
    }
}
