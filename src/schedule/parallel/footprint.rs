//! Which bytes of global memory one worker touched, and how.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Witness;
use crate::lanes::LaneMask;
use crate::machine::event::*;
use crate::machine::memory::{self, PAGE_BYTES};
use crate::machine::{AllocationId, Launch, Memory, Status, Update};
use crate::program::{AccessKind, Action, Fence};

/// About 25 MB. A kernel that is all atomics gains nothing from more.
const MOST_UPDATES: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Touch {
    Read,
    Write,
    /// A logged atomic of this many bytes.
    Update(u32),
}

/// A bit for each byte of a page.
type Bits = [u64; PAGE_BYTES as usize / 64];
type Key = (AllocationId, u32, Touch);

#[derive(Default)]
pub struct Footprint {
    pages: FxHashMap<Key, Box<Bits>>,
    pub updates: Vec<Update>,
    /// Whether something happened that these records do not describe.
    pub is_spoilt: bool,
}

fn set(bits: &mut Bits, bytes: Range<u32>) {
    let mut at = bytes.start;
    while at < bytes.end {
        let length = (64 - at % 64).min(bytes.end - at);
        bits[at as usize / 64] |= u64::MAX >> (64 - length) << (at % 64);
        at += length;
    }
}

/// The stretches of set bits.
fn stretches(bits: &Bits) -> Vec<Range<u32>> {
    let mut found: Vec<Range<u32>> = Vec::new();
    for (base, &word) in (0..).step_by(64).zip(bits) {
        let mut at = word.trailing_zeros();
        while at < 64 {
            let end = at + (word >> at).trailing_ones();
            match found.last_mut().filter(|last| last.end == base + at) {
                Some(last) => last.end = base + end,
                None => found.push(base + at..base + end),
            }
            at = word.checked_shr(end).map_or(64, |rest| end + rest.trailing_zeros());
        }
    }
    found
}

impl Footprint {
    fn note(&mut self, id: AllocationId, touch: Touch, mut lanes: LaneMask, access: &Access) {
        let offsets = access.offsets;
        while !lanes.is_empty() {
            let page = offsets[lanes.first()] / PAGE_BYTES;
            let here = match offsets[lanes.last()] / PAGE_BYTES == page {
                true if access.pattern != Pattern::Scattered => lanes,
                _ => lanes & offsets.lanes_where(|offset| offset / PAGE_BYTES == page),
            };
            let bits = self.pages.entry((id, page, touch)).or_insert_with(|| Box::new([0; _]));
            let touched = memory::Footprint {
                lanes: here,
                offsets,
                size: access.size,
                pattern: access.pattern,
            };
            touched.for_each_stretch(|start, length| {
                set(bits, start % PAGE_BYTES..start % PAGE_BYTES + length)
            });
            lanes -= here;
        }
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

    pub fn copy_written(&self, from: &Memory, to: &mut Memory) {
        let mut buffer = vec![0; PAGE_BYTES as usize];
        for (&(id, page, _), bits) in self.pages.iter().filter(|(key, _)| key.2 == Touch::Write) {
            for stretch in stretches(bits) {
                if stretch.len() == PAGE_BYTES as usize {
                    to[id].bytes.share_page(page, &from[id].bytes);
                } else {
                    let (offset, bytes) =
                        (page * PAGE_BYTES + stretch.start, &mut buffer[..stretch.len()]);
                    from[id].read(offset, bytes);
                    to[id].write(offset, bytes);
                }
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
        Interests { accesses: true, ..self.witness.interests() }
    }

    fn access(&mut self, by: &Actor, access: &Access) {
        if let Region::Allocation(id) = access.region {
            if by.launch.may_write(id) {
                let touch = match (access.kind, &by.launch.kernel.code[by.pc.index()].action) {
                    (AccessKind::Read, _) => Touch::Read,
                    (_, Action::Atomic(atomic)) if atomic.can_be_deferred() => {
                        Touch::Update(access.size)
                    }
                    _ => Touch::Write,
                };
                self.footprint.note(id, touch, by.lanes, access);
                // A compare-and-swap that fails writes nothing, not even an initialised zero.
                self.footprint.is_spoilt |= touch == Touch::Write && access.writers != by.lanes;
            } else {
                self.footprint.is_spoilt |= access.kind != AccessKind::Read;
            }
        }
        if self.passes_accesses {
            self.witness.access(by, access);
        }
    }

    fn deferrable(&mut self, update: &Update) {
        self.footprint.updates.push(update.clone());
        self.footprint.is_spoilt |= self.footprint.updates.len() > MOST_UPDATES;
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

    fn exited(&mut self, by: &Actor, last_work: Option<crate::program::Pc>) {
        self.witness.exited(by, last_work);
    }
}
