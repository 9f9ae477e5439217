//! Which bytes of global memory one worker touched, and how.

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::Witness;
use crate::lanes::with_vectors;
use crate::machine::event::*;
use crate::machine::memory::{self, PAGE_BYTES, add_runs, bit_masks};
use crate::machine::{AllocationId, Launch, Memory, Status, Update};
use crate::program::{AccessKind, Action, Fence, Pc};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Touch {
    Read,
    Write,
    /// A logged atomic of this many bytes.
    Update(u32),
}

/// A bit for each byte of a page.
type Bits = [u64; PAGE_BYTES as usize / 64];
pub type Pages = FxHashSet<(AllocationId, u32)>;
type Key = (AllocationId, u32, Touch);

#[derive(Default)]
pub struct Footprint {
    pages: IndexMap<Key, Box<Bits>, FxBuildHasher>,
    /// Where in `pages` some instructions last were.
    recent: [usize; 16],
    /// The atomics that were logged since the worker last filed them, and how many ever were.
    pub updates: Vec<Update>,
    pub update_count: u64,
    /// Whether something happened that these records do not describe.
    pub is_spoilt: bool,
}

/// The stretches of set bits.
fn stretches(bits: &Bits) -> Vec<Range<u32>> {
    let mut found: Vec<Range<u32>> = Vec::new();
    for (base, &word) in (0..).step_by(64).zip(bits) {
        add_runs(&mut found, base, word);
    }
    found
}

impl Footprint {
    #[inline(always)]
    fn note(&mut self, id: AllocationId, by: &Actor, access: &Access) {
        let touch = match (access.kind, &by.launch.kernel.code[by.pc.index()].action) {
            (AccessKind::Read, _) => Touch::Read,
            (_, Action::Atomic(atomic)) if atomic.can_be_deferred() => Touch::Update(access.size),
            _ => Touch::Write,
        };
        // A compare-and-swap that fails writes nothing, not even an initialised zero.
        self.is_spoilt |= touch == Touch::Write && access.writers != by.lanes;
        let &Access { offsets, size, pattern, .. } = access;
        memory::Footprint { lanes: by.lanes, offsets, size, pattern }.for_each_page(
            #[inline(always)]
            |page, part| {
                let bits = self.bits((id, page, touch), by.pc);
                part.for_each_stretch(
                    #[inline(always)]
                    |start, length| {
                        let start = start % PAGE_BYTES;
                        bit_masks(start..start + length).for_each(|(at, mask)| bits[at] |= mask);
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn bits(&mut self, key: Key, pc: Pc) -> &mut Bits {
        let recent = &mut self.recent[pc.index() % self.recent.len()];
        if self.pages.get_index(*recent).is_none_or(|(last, _)| *last != key) {
            let entry = self.pages.entry(key);
            *recent = entry.index();
            entry.or_insert_with(|| Box::new([0; _]));
        }
        &mut self.pages[*recent]
    }

    /// Whether the order of the workers' blocks could matter.
    pub fn any_clash(all: &[&Self]) -> bool {
        let mut by_page: FxHashMap<_, Vec<(usize, Touch, &Bits)>> = FxHashMap::default();
        for (worker, footprint) in all.iter().enumerate() {
            for (&(id, page, touch), bits) in &footprint.pages {
                by_page.entry((id, page)).or_default().push((worker, touch, bits));
            }
        }
        let clash = |&(worker, touch, bits): &(usize, Touch, &Bits),
                     &(other, other_touch, others): &(_, _, &Bits)| {
            let matters = match (touch, other_touch) {
                (Touch::Read, Touch::Read) => false,
                // Even its own worker sees only a part of what logged atomics make of a word.
                (Touch::Update(_), _) | (_, Touch::Update(_)) => touch != other_touch,
                _ => worker != other,
            };
            matters && bits.iter().zip(others).any(|(one, other)| one & other != 0)
        };
        by_page.values().any(|marks| {
            (1..marks.len()).any(|at| marks[..at].iter().any(|m| clash(m, &marks[at])))
        })
    }

    pub fn updated_pages(&self) -> impl Iterator<Item = (AllocationId, u32)> {
        let updated = self.pages.keys().filter(|key| matches!(key.2, Touch::Update(_)));
        updated.map(|&(id, page, _)| (id, page))
    }

    /// `taken` is the pages that atomics or other workers have changed already.
    pub fn copy_written(&self, from: &Memory, to: &mut Memory, taken: &mut Pages) {
        let mut buffer = Vec::new();
        for (&(id, page, _), bits) in self.pages.iter().filter(|(key, _)| key.2 == Touch::Write) {
            if taken.insert((id, page)) {
                // It is the page that the launch began with, and these writes.
                to[id].bytes.share_page(page, &from[id].bytes);
                continue;
            }
            for stretch in stretches(bits) {
                let offset = page * PAGE_BYTES + stretch.start;
                buffer.resize(stretch.len(), 0);
                from[id].read(offset, &mut buffer);
                to[id].write(offset, &buffer);
            }
        }
    }
}

/// Keeps the footprint, and passes every event on.
pub struct Recorder {
    pub witness: Box<dyn Witness>,
    pub footprint: Footprint,
    /// Whether the witness wants accesses too.
    pub passes_accesses: bool,
}

impl Observer for Recorder {
    fn interests(&self) -> Interests {
        Interests { accesses: true, deferrables: true, ..self.witness.interests() }
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        match access.region {
            Region::Allocation(id) if by.launch.may_write(id) => with_vectors(
                #[inline(always)]
                || self.footprint.note(id, by, access),
            ),
            Region::Allocation(_) => self.footprint.is_spoilt |= access.kind != AccessKind::Read,
            Region::Shared(_) | Region::Local => {}
        }
        if self.passes_accesses {
            self.witness.access(by, access);
        }
    }

    fn unheard_reads(&self, block: Resident) -> UnheardReads {
        match self.passes_accesses {
            true => self.witness.unheard_reads(block),
            false => UnheardReads { unwritten: true, shared: true },
        }
    }

    fn deferrable(&mut self, update: &Update) {
        self.footprint.updates.push(update.clone());
        self.footprint.update_count += 1;
    }

    fn fault(&mut self, _: &Actor, _: &Fault) {
        self.footprint.is_spoilt = true;
    }

    fn launch_started(&mut self, index: usize, launch: &Arc<Launch>, memory: &Memory) {
        self.witness.launch_started(index, launch, memory);
    }

    fn launch_ended(&mut self, status: Status, unfinished: &[Unfinished], memory: &Memory) {
        self.witness.launch_ended(status, unfinished, memory);
    }

    fn block_started(&mut self, block: Resident) {
        self.witness.block_started(block);
    }

    fn block_ended(&mut self, block: Resident) {
        self.witness.block_ended(block);
    }

    fn fence(&mut self, by: &Actor, fence: Fence) {
        self.witness.fence(by, fence);
    }

    fn barrier_arrived(&mut self, by: &Actor, arrival: &Arrival) {
        self.witness.barrier_arrived(by, arrival);
    }

    fn barrier_released(&mut self, block: Resident, release: &Release) {
        self.witness.barrier_released(block, release);
    }

    fn rendezvous(&mut self, by: &Actor, rendezvous: &Rendezvous) {
        self.witness.rendezvous(by, rendezvous);
    }

    fn exited(&mut self, by: &Actor, last_work: Option<Pc>) {
        self.witness.exited(by, last_work);
    }
}
