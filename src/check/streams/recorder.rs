//! Takes down a kernel's [`Footprint`] as it runs.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use rustc_hash::{FxHashMap, FxHashSet};

use super::footprint::{Area, Footprint, Touch, Trail};
use crate::check::race::polling::may_be_polled;
use crate::geometry::BlockId;
use crate::machine::asynchronous::{Event, Spot};
use crate::machine::event::{Access, Actor, Interests, Pattern, Region, Unfinished};
use crate::machine::memory::{add_runs, bit_masks};
use crate::machine::{AllocationId, CallStack, Memory, Observer, Status};
use crate::panics::lock;
use crate::program::{
    AccessKind, Action, AtomicOperation, Constant, Fence, Kernel, Order, Pc, Scope, Semantics,
};
use crate::ptx::Space;

const PAGE_BYTES: u32 = 1 << 14;
/// For one allocation and one kind of touch. Past it, a race is reported without its thread.
const MOST_TRAILS: usize = 1 << 20;

/// A bit for each byte.
type Page = [u64; PAGE_BYTES as usize / 64];

/// Where the recorders of one launch leave their parts, since its blocks may run on many threads.
#[derive(Clone, Debug, Default)]
pub struct Recordings(Arc<Mutex<Footprint>>);

#[derive(Clone, Debug)]
pub struct Recorder {
    recordings: Recordings,
    reads_constants: bool,
    /// A kernel uses few allocations, and mostly those that it used last.
    tables: Vec<Table>,
    release: Option<Scope>,
    /// Whether each volatile load or atomic is polled.
    polls: FxHashMap<(Pc, CallStack), bool>,
    /// The blocks whose touches are no longer [early](Trail::is_early).
    listeners: FxHashSet<BlockId>,
}

#[derive(Clone, Debug)]
struct Table {
    key: (AllocationId, Touch),
    pages: Vec<Option<Box<Page>>>,
    trails: Vec<Trail>,
}

impl Recordings {
    pub fn take(&self) -> Footprint {
        let mut footprint = std::mem::take(&mut *lock(&self.0));
        footprint.areas.values_mut().for_each(Area::tidy);
        footprint
    }
}

impl Table {
    /// The bytes lie in one page. Returns whether any is new.
    #[inline]
    fn mark(&mut self, bytes: Range<u32>) -> bool {
        let number = (bytes.start / PAGE_BYTES) as usize;
        if number >= self.pages.len() {
            self.pages.resize(number + 1, None);
        }
        let page = self.pages[number].get_or_insert_with(|| Box::new([0; _]));
        let mut new = 0;
        for (at, bits) in bit_masks(bytes) {
            let word = &mut page[at % page.len()];
            new |= bits & !*word;
            *word |= bits;
        }
        new != 0
    }

    /// From `lane` on, each lane touches `step` of the bytes. They are fewer than a page holds.
    #[inline]
    fn touch(&mut self, by: &Actor, lane: usize, bytes: Range<u32>, step: u32, is_early: bool) {
        let border = (bytes.start | (PAGE_BYTES - 1)).saturating_add(1);
        let is_new = match border < bytes.end {
            true => self.mark(bytes.start..border) | self.mark(border..bytes.end),
            false => self.mark(bytes.clone()),
        };
        if is_new {
            self.leave_trail(by, lane, bytes, step, is_early);
        }
    }

    fn leave_trail(
        &mut self,
        by: &Actor,
        lane: usize,
        bytes: Range<u32>,
        step: u32,
        is_early: bool,
    ) {
        let first = by.thread(lane);
        let goes_on = |trail: &&mut Trail| {
            let next = trail.first.index + trail.bytes.len() as u32 / trail.step;
            (trail.bytes.end, trail.pc, trail.first.block, next)
                == (bytes.start, by.pc, first.block, first.index)
                && trail.is_early == is_early
                && trail.stack == *by.stack
        };
        if let Some(trail) = self.trails.last_mut().filter(goes_on) {
            trail.bytes.end = bytes.end;
        } else if self.trails.len() < MOST_TRAILS {
            let stack = by.stack.clone();
            self.trails.push(Trail { bytes, step, first, pc: by.pc, stack, is_early });
        }
    }

    fn add_to(self, area: &mut Area) {
        for (number, page) in (0..).zip(&self.pages) {
            for (at, &word) in (0..).zip(page.as_deref().into_iter().flatten()) {
                add_runs(&mut area.stretches, number * PAGE_BYTES + at * 64, word);
            }
        }
        area.trails.extend(self.trails);
    }
}

impl Recorder {
    pub fn new(kernel: &Kernel, recordings: Recordings) -> Self {
        let is_constant = |constant: &Constant| match *constant {
            Constant::Global(id, _) => kernel.global(id).space == Space::Const,
            _ => false,
        };
        Self {
            recordings,
            reads_constants: kernel.constants.iter().any(is_constant),
            tables: Vec::new(),
            release: None,
            polls: FxHashMap::default(),
            listeners: FxHashSet::default(),
        }
    }

    #[inline]
    fn table(&mut self, key: (AllocationId, Touch)) -> &mut Table {
        const NEAR: usize = 8;
        let at = self.tables.iter().rposition(|table| table.key == key).unwrap_or_else(|| {
            self.tables.push(Table { key, pages: Vec::new(), trails: Vec::new() });
            self.tables.len() - 1
        });
        let last = self.tables.len() - 1;
        if last - at < NEAR {
            return &mut self.tables[at];
        }
        self.tables[at..].rotate_left(1);
        &mut self.tables[last]
    }

    fn note_release(&mut self, semantics: Semantics) {
        if semantics.releases() {
            self.release = self.release.max(Some(semantics.scope));
        }
    }

    fn is_polled(&mut self, by: &Actor) -> bool {
        let judge = || may_be_polled(&by.launch.kernel, by.pc, by.stack);
        *self.polls.entry((by.pc, by.stack.clone())).or_insert_with(judge)
    }

    fn touch_of(&mut self, by: &Actor, access: &Access) -> Touch {
        let Semantics { order, scope } = access.semantics;
        if order == Order::Weak || scope < Scope::Gpu {
            return if access.kind == AccessKind::Read { Touch::Read } else { Touch::Write };
        }
        self.note_release(access.semantics);
        let touch = match access.kind {
            AccessKind::Read if order == Order::Volatile && !self.is_polled(by) => Touch::Read,
            AccessKind::Read => Touch::Poll,
            AccessKind::Write => Touch::Signal,
            _ => self.touch_of_atomic(by),
        };
        self.listeners.extend(touch.listens().then_some(by.block.id));
        touch
    }

    fn touch_of_atomic(&mut self, by: &Actor) -> Touch {
        match &by.launch.kernel.code[by.pc.index()].action {
            Action::Atomic(atomic) if atomic.result.is_some() && !atomic.is_result_unused => {
                let swaps = matches!(
                    atomic.operation,
                    AtomicOperation::Exchange | AtomicOperation::CompareAndSwap
                );
                if swaps || self.is_polled(by) { Touch::Exchange } else { Touch::Ticket }
            }
            _ => Touch::Tally,
        }
    }
}

impl Observer for Recorder {
    fn interests(&self) -> Interests {
        Interests { accesses: true, private_accesses: self.reads_constants, ..Interests::default() }
    }

    #[inline]
    fn access(&mut self, by: &Actor, access: &Access) {
        let Region::Allocation(id) = access.region else { return };
        // Each launch has parameters of its own.
        if by.memory[id].space() == Space::Param {
            return;
        }
        let touch = self.touch_of(by, access);
        let is_early = !self.listeners.contains(&by.block.id);
        let (table, Access { offsets, size, .. }) = (self.table((id, touch)), access);
        let (first, last) = (by.lanes.first(), by.lanes.last());
        if access.pattern != Pattern::Scattered {
            return table.touch(by, first, offsets[first]..offsets[last] + size, *size, is_early);
        }
        let mut previous = None;
        for lane in by.lanes.iter() {
            if previous.replace(offsets[lane]) != Some(offsets[lane]) {
                table.touch(by, lane, offsets[lane]..offsets[lane] + size, *size, is_early);
            }
        }
    }

    fn fence(&mut self, _: &Actor, fence: Fence) {
        if let Fence::Memory(semantics) = fence {
            self.note_release(semantics);
        }
    }

    fn asynchronous(&mut self, by: &Actor, event: &Event) {
        let Event::Issued(issue) = event else { return };
        let write = if issue.reduces { Touch::Tally } else { Touch::Write };
        let is_early = !self.listeners.contains(&by.block.id);
        for piece in issue.pieces {
            for (spot, touch) in [(piece.from, Touch::Read), (piece.to, write)] {
                if let Some(Spot { region: Region::Allocation(id), offset }) = spot
                    && piece.size > 0
                {
                    let bytes = offset..offset + piece.size;
                    self.table((id, touch)).touch(by, piece.lane, bytes, piece.size, is_early);
                }
            }
        }
    }

    fn launch_ended(&mut self, _: Status, _: &[Unfinished], _: &Memory) {
        let mut footprint = lock(&self.recordings.0);
        footprint.release = footprint.release.max(self.release);
        for table in self.tables.drain(..) {
            let area = footprint.areas.entry(table.key).or_default();
            table.add_to(area);
        }
    }
}
