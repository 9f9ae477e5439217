//! Memory that both the host and kernels touch. The program's copy is the true one: it is brought
//! in before a kernel's turn, and only the bytes that the kernel changed go back.
//!
//! Most pinned memory only feeds copies, so it is brought in only once its address has been seen
//! where a kernel could find it. That is a guess, so what stays out is replaced by decoys, and a
//! launch that touches one is an error.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::Range;

use super::traits::Traits;
use super::{Gpu, Process};
use crate::error::Error;
use crate::machine::event::{Access, Actor, Interests, Region};
use crate::machine::memory::{PAGE_BYTES, Paged};
use crate::machine::{Allocation, AllocationId, Launch, Observer};
use crate::program::names;

/// A host thread may never stop writing.
const MOST_REREADS: u32 = 8;
/// This much is quickly read, so all of it is brought in.
const FEW_BYTES: u64 = 256 << 10;
/// Reading an allocation costs at least as much as reading this many bytes.
const LEAST_COST: u64 = 4096;
/// How far a pointer may have been moved from its buffer: a 32-bit index of 8-byte elements.
const REACH: u64 = 8 << 32;

#[derive(Default)]
pub(super) struct Mirror {
    /// The end of each allocation, by its start.
    extents: BTreeMap<u64, u64>,
    /// Those whose address no kernel can know, by their start.
    hidden: BTreeMap<u64, AllocationId>,
    all: BTreeSet<AllocationId>,
    exposed: BTreeSet<AllocationId>,
}

/// What a kernel has of the host's for one turn. As an observer, it notes the flags that are raised.
#[derive(Default)]
pub(super) struct Borrowed {
    /// As they were before.
    allocations: BTreeMap<AllocationId, Paged>,
    has_fences: bool,
    /// The offset and size of each strong write.
    flags: BTreeSet<(AllocationId, u32, u32)>,
}

/// The bytes that decoys stand for during a turn.
pub(super) struct Withheld(Vec<(AllocationId, Paged)>);

impl Borrowed {
    pub fn watches_flags(&self) -> bool {
        self.has_fences && !self.allocations.is_empty()
    }
}

impl Observer for Borrowed {
    fn interests(&self) -> Interests {
        Interests { accesses: self.watches_flags(), ..Interests::default() }
    }

    fn access(&mut self, _: &Actor, access: &Access) {
        if let Region::Allocation(id) = access.region
            && !access.semantics.is_weak()
            && self.allocations.contains_key(&id)
        {
            let offsets = access.writers.iter().map(|lane| access.offsets[lane]);
            self.flags.extend(offsets.map(|offset| (id, offset, access.size)));
        }
    }
}

/// The aligned words of some bytes, any of which may be an address.
pub(super) fn words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word))
}

impl Mirror {
    pub fn add(&mut self, id: AllocationId, allocation: &Allocation, is_exposed: bool) {
        self.extents.insert(allocation.base, allocation.base + u64::from(allocation.size));
        self.all.insert(id);
        if is_exposed {
            self.exposed.insert(id);
        } else {
            self.hidden.insert(allocation.base, id);
        }
    }

    pub fn remove(&mut self, id: AllocationId, allocation: &Allocation) {
        if self.all.remove(&id) {
            self.extents.remove(&allocation.base);
            self.hidden.remove(&allocation.base);
            self.exposed.remove(&id);
        }
    }

    pub fn holds(&self, id: AllocationId) -> bool {
        self.all.contains(&id)
    }

    fn is_small(&self) -> bool {
        let costs = self.extents.iter().map(|(start, end)| (end - start).max(LEAST_COST));
        self.extents.len() as u64 <= FEW_BYTES / LEAST_COST && costs.sum::<u64>() <= FEW_BYTES
    }

    /// Whether it may be a pointer that was moved, as `p - first` is, and so stand for any buffer.
    fn is_ambiguous(&self, word: u64) -> bool {
        !self.extents.contains_key(&word)
            && self.overlaps(word.saturating_sub(REACH)..word.saturating_add(REACH))
    }

    pub fn overlaps(&self, addresses: Range<u64>) -> bool {
        let below = self.extents.range(..addresses.end).next_back();
        below.is_some_and(|(_, &end)| end > addresses.start)
    }

    /// Kernels can read these bytes, and so reach what they point into.
    pub fn expose(&mut self, bytes: &[u8]) {
        let Some((&lowest, _)) = self.hidden.first_key_value() else { return };
        let highest = self.extents.last_key_value().map_or(0, |(_, &end)| end);
        for address in words(bytes).filter(|word| (lowest..=highest).contains(word)) {
            if let Some((&start, &id)) = self.hidden.range(..=address).next_back()
                && address <= self.extents[&start]
            {
                self.hidden.remove(&start);
                self.exposed.insert(id);
            }
        }
    }
}

impl Gpu {
    /// Brings in all that the launch can reach.
    pub(super) fn borrow(&mut self, launch: &Launch, traits: &Traits) -> Borrowed {
        if self.mirror.all.is_empty() {
            return Borrowed::default();
        }
        self.mirror.expose(&launch.parameters);
        let given = words(&launch.parameters).filter_map(|word| self.device.memory.find(word));
        let takes_all = self.mirror.is_small()
            || words(&launch.parameters).any(|word| self.mirror.is_ambiguous(word));
        let named: BTreeSet<AllocationId> = match takes_all {
            true => self.mirror.all.clone(),
            false => given.chain(launch.image.globals.iter().copied()).collect(),
        };
        let mut done = BTreeSet::new();
        // What is brought in may expose more.
        loop {
            let reachable =
                if traits.follows_pointers { &self.mirror.exposed } else { &BTreeSet::new() };
            let due = (named.union(reachable).copied())
                .filter(|id| self.mirror.holds(*id) && !done.contains(id));
            let due: Vec<AllocationId> = due.collect();
            if due.is_empty() {
                break;
            }
            due.iter().for_each(|&id| self.bring_in(id));
            done.extend(due);
        }
        // The host may have raised a flag after its data was read.
        for _ in 0..if traits.may_wait { MOST_REREADS } else { 0 } {
            let changes = self.queue.changes;
            done.iter().for_each(|&id| self.bring_in(id));
            if self.queue.changes == changes {
                break;
            }
        }
        let allocations = done.into_iter().map(|id| (id, self.device.memory[id].bytes.clone()));
        Borrowed {
            allocations: allocations.collect(),
            has_fences: traits.has_fences,
            flags: BTreeSet::new(),
        }
    }

    /// Puts a decoy in the place of each allocation that was not brought in.
    pub(super) fn withhold(&mut self, borrowed: &Borrowed) -> Withheld {
        let rest = self.mirror.all.iter().filter(|id| !borrowed.allocations.contains_key(id));
        let replaced = rest.map(|&id| {
            let allocation = &mut self.device.memory[id];
            (id, std::mem::replace(&mut allocation.bytes, Paged::decoy(allocation.size)))
        });
        Withheld(replaced.collect())
    }

    /// Fails if the launch touched a decoy.
    pub(super) fn restore(&mut self, withheld: Withheld, launch: &Launch) -> Result<(), Error> {
        let mut touched = None;
        for (id, bytes) in withheld.0 {
            if std::mem::replace(&mut self.device.memory[id].bytes, bytes).is_tripped() {
                touched.get_or_insert(id);
            }
        }
        let Some(id) = touched else { return Ok(()) };
        let [kernel, buffer] =
            [&launch.kernel.signature.name, &self.device.memory[id].description.name]
                .map(|name| names::plain_name(name));
        let message = format!(
            "`{kernel}` reached `{buffer}`, which it shares with the host, by an address that \
             ptxray cannot follow"
        );
        Err(Error::new(message).with_help(
            "if it is meant to, pass it a pointer to that buffer as a parameter; if not, an index \
             is far out of bounds",
        ))
    }

    /// A program that has ended has no memory left, and the kernel then runs on what it last had.
    fn bring_in(&mut self, id: AllocationId) {
        let allocation = &mut self.device.memory[id];
        let page_bytes = allocation.size.min(PAGE_BYTES) as usize;
        let (mut theirs, mut ours) = (vec![0; page_bytes], vec![0; page_bytes]);
        for start in (0..allocation.size).step_by(PAGE_BYTES as usize) {
            let length = (allocation.size - start).min(PAGE_BYTES) as usize;
            let (theirs, ours) = (&mut theirs[..length], &mut ours[..length]);
            if self.process.read(allocation.base + u64::from(start), theirs).is_err() {
                return;
            }
            allocation.read(start, ours);
            if theirs != ours || allocation.bytes.undefined_bytes(start, 1) != 0 {
                allocation.write(start, theirs);
                self.mirror.expose(theirs);
                self.queue.changes += 1;
            }
        }
    }

    /// Flags go last, since a host thread that sees one will read what it stands for.
    pub(super) fn give_back(&mut self, borrowed: Borrowed) {
        let mut unflagged: BTreeMap<AllocationId, Paged> = borrowed
            .allocations
            .keys()
            .map(|&id| (id, self.device.memory[id].bytes.clone()))
            .collect();
        for (id, offset, size) in borrowed.flags {
            let old = &mut [0; 32][..size as usize];
            borrowed.allocations[&id].read(offset, old);
            unflagged.entry(id).and_modify(|bytes| bytes.write(offset, old));
        }
        let memory = &self.device.memory;
        let data = unflagged.iter().map(|(id, new)| (&memory[*id], &borrowed.allocations[id], new));
        let flags = unflagged.iter().map(|(&id, old)| (&memory[id], old, &memory[id].bytes));
        for (allocation, old, new) in data.chain(flags) {
            // The program may have ended.
            let _ = write_back(&mut *self.process, allocation, old, new);
        }
    }
}

/// Writes only what changed, since host threads may be writing the bytes between.
fn write_back(
    process: &mut dyn Process,
    to: &Allocation,
    old: &Paged,
    new: &Paged,
) -> io::Result<()> {
    let pages = (0..to.size.div_ceil(PAGE_BYTES)).filter(|&page| !new.shares_page(page, old));
    for start in pages.map(|page| page * PAGE_BYTES) {
        let [old, new] = [old, new].map(|paged| {
            let mut bytes = vec![0; (to.size - start).min(PAGE_BYTES) as usize];
            paged.read(start, &mut bytes);
            bytes
        });
        for changed in differences(&old, &new) {
            process.write(to.base + u64::from(start) + changed.start as u64, &new[changed])?;
        }
    }
    Ok(())
}

/// The stretches of 4-byte words that differ, less the bytes at their ends that do not.
fn differences<'a>(old: &'a [u8], new: &'a [u8]) -> impl Iterator<Item = Range<usize>> {
    let differs = move |word: &usize| {
        let bytes = *word..(word + 4).min(old.len());
        old[bytes.clone()] != new[bytes]
    };
    let mut words = (0..old.len()).step_by(4);
    std::iter::from_fn(move || {
        let start = words.find(differs)?;
        let mut bytes = start..words.find(|word| !differs(word)).unwrap_or(old.len());
        let first = bytes.find(|&at| old[at] != new[at])?;
        Some(first..bytes.rfind(|&at| old[at] != new[at]).unwrap_or(first) + 1)
    })
}
