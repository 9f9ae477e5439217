//! Loads and stores.

use super::Executor;
use super::address::{Pending, Target};
use crate::lanes::{LaneMask, Row, Slot, with_vectors};
use crate::machine::event::{Access, Region};
use crate::machine::spin::Poll;
use crate::machine::{Contents, push_in_place};
use crate::program::{AccessKind, Address, Elements, Rows, Semantics, Transfer};

/// How many rows hold `size` bytes of each lane.
#[inline(always)]
pub(super) fn word_count(size: u32) -> usize {
    size.div_ceil(4) as usize
}

impl Executor<'_> {
    /// Most loads are of one word, and knowing that size leaves little of the general code.
    #[inline(never)]
    pub(super) fn load(&mut self, load: &Transfer, active: LaneMask) {
        let is_done = match load.data.as_word() {
            Some(to) => with_vectors(
                #[inline(always)]
                || self.load_word(load, to, active),
            ),
            None => None,
        };
        if is_done.is_none() {
            self.load_any(load, active);
        }
        self.make_routine(load);
    }

    #[inline(always)]
    fn load_word(&mut self, load: &Transfer, to: Slot, active: LaneMask) -> Option<()> {
        let target = self.sole_target(&load.address, 4, AccessKind::Read, active)?;
        let is_unsure = self.read_target(&target, 4, load.semantics);
        self.warp.rows[to.index()].assign(active, &self.grid.loaded[0]);
        if is_unsure && self.may_be_undefined(&target, 4) {
            self.mark_loaded(load, &target);
        }
        Some(())
    }

    #[inline(never)]
    fn load_any(&mut self, load: &Transfer, active: LaneMask) {
        let size = load.data.bytes();
        let faulted = self.for_each_target(
            &load.address,
            size,
            AccessKind::Read,
            active,
            #[inline(always)]
            |this, target| {
                let is_unsure = this.read_target(target, size, load.semantics);
                this.unpack(&load.data, target.lanes);
                if is_unsure && this.may_be_undefined(target, size) {
                    this.mark_loaded(load, target);
                }
            },
        );
        self.zero_lanes(&load.data, faulted);
    }

    /// Returns the lanes at fault.
    #[inline(always)]
    pub(super) fn for_each_target(
        &mut self,
        address: &Address,
        size: u32,
        kind: AccessKind,
        active: LaneMask,
        mut visit: impl FnMut(&mut Self, &Target),
    ) -> LaneMask {
        with_vectors(
            #[inline(always)]
            || {
                if let Some(target) = self.sole_target(address, size, kind, active) {
                    visit(self, &target);
                    return LaneMask::NONE;
                }
                self.for_each_of_several(self.pending(address, size, kind, active), &mut visit)
            },
        )
    }

    #[inline(never)]
    fn for_each_of_several(
        &mut self,
        mut pending: Pending,
        visit: &mut dyn FnMut(&mut Self, &Target),
    ) -> LaneMask {
        while let Some(target) = self.next_target(&mut pending) {
            visit(self, &target);
        }
        pending.faulted
    }

    /// Reads into `grid.loaded`. Returns whether any of it can have been uninitialised.
    #[inline(always)]
    pub(super) fn read_target(&mut self, target: &Target, size: u32, semantics: Semantics) -> bool {
        let (footprint, into) = (target.footprint(size), &mut self.grid.loaded[..word_count(size)]);
        let paged = match target.region {
            Region::Allocation(id) => Some(&self.device.memory[id].bytes),
            Region::Shared(owner) => Some(&self.peers.common(self.block, owner).shared),
            Region::Local => None,
        };
        let is_unsure = match paged {
            Some(paged) => paged.load(footprint, into),
            None => {
                self.warp.local.load(footprint, into);
                true
            }
        };
        self.tell_access(target, size, AccessKind::Read, semantics, LaneMask::NONE);
        if !semantics.is_weak() {
            self.note_poll(target);
        }
        is_unsure
    }

    #[inline(always)]
    pub(super) fn zero_lanes(&mut self, data: &Elements, lanes: LaneMask) {
        if !lanes.is_empty() {
            for slot in data.registers.iter().flat_map(|&register| Rows::of(register).slots()) {
                self.write(slot, lanes, &Row::ZERO);
            }
        }
    }

    #[inline(never)]
    pub(super) fn store(&mut self, store: &Transfer, active: LaneMask) {
        let is_done = match store.data.as_word() {
            Some(from) => with_vectors(
                #[inline(always)]
                || self.store_word(store, from, active),
            ),
            None => None,
        };
        if is_done.is_none() {
            self.store_any(store, active);
        }
        self.make_routine(store);
    }

    #[inline(always)]
    fn store_word(&mut self, store: &Transfer, from: Slot, active: LaneMask) -> Option<()> {
        let target = self.sole_target(&store.address, 4, AccessKind::Write, active)?;

        self.grid.stored[0] = *self.row(from);
        self.store_to(store, &target, 4);
        Some(())
    }

    #[inline(never)]
    fn store_any(&mut self, store: &Transfer, active: LaneMask) {
        let size = store.data.bytes();
        self.for_each_target(
            &store.address,
            size,
            AccessKind::Write,
            active,
            #[inline(always)]
            |this, target| {
                this.pack(&store.data);
                this.store_to(store, target, size);
            },
        );
    }

    #[inline(always)]
    fn store_to(&mut self, store: &Transfer, target: &Target, size: u32) {
        self.write_target(target, size, store.semantics);
        if self.warp.marks.any() {
            self.mark_stored(&store.data, target);
        }
    }

    /// Writes from `grid.stored`.
    #[inline(always)]
    pub(super) fn write_target(&mut self, target: &Target, size: u32, semantics: Semantics) {
        self.tell_access(target, size, AccessKind::Write, semantics, target.lanes);
        let (footprint, data) = (target.footprint(size), &self.grid.stored[..word_count(size)]);
        let paged = match target.region {
            Region::Allocation(id) => &mut self.device.memory[id].bytes,
            Region::Shared(owner) => &mut self.peers.common_mut(self.block, owner).shared,
            Region::Local => return self.warp.local.store(footprint, data),
        };
        self.grid.changes += u64::from(paged.store(footprint, data));
    }

    pub(super) fn note_poll(&mut self, target: &Target) {
        let (&Target { region, lanes, .. }, lane) = (target, target.lanes.first());
        let (offset, value) = (target.offsets[lane], self.grid.loaded[0][lane]);
        let poll = Poll { pc: self.warp.running.pc, lanes, region, offset, value };
        self.warp.running.watch.has_polled |= self.warp.polls.repeats(poll);
    }

    #[inline(always)]
    pub(super) fn note_touch(&mut self, target: &Target, size: u32) {
        push_in_place(&mut self.grid.touched, || target.touch(self.warp.running.pc, size));
    }

    #[inline(always)]
    pub(super) fn tell_access(
        &mut self,
        target: &Target,
        size: u32,
        kind: AccessKind,
        semantics: Semantics,
        writers: LaneMask,
    ) {
        if self.cycle.is_some() {
            self.note_touch(target, size);
        }
        if !self.grid.interests.wants_accesses_to(target.space) {
            return;
        }
        let words_unless = |absent: AccessKind| if kind == absent { 0 } else { word_count(size) };
        let access = Access {
            kind,
            semantics,
            region: target.region,
            offsets: &target.offsets,
            pattern: target.pattern,
            size,
            loaded: &self.grid.loaded[..words_unless(AccessKind::Write)],
            stored: &self.grid.stored[..words_unless(AccessKind::Read)],
            writers,
            contents: self.contents(target.region, target.lanes.first()),
        };
        self.tell(target.lanes, |observer, by| observer.access(by, &access));
    }

    #[inline(always)]
    pub(super) fn contents(&self, region: Region, lane: usize) -> Contents<'_> {
        match region {
            Region::Allocation(id) => Contents::Paged(&self.device.memory[id].bytes),
            Region::Shared(owner) => Contents::Paged(&self.peers.common(self.block, owner).shared),
            Region::Local => Contents::Local(&self.warp.local, lane),
        }
    }

    /// From `grid.loaded` to registers, extending each element by its type's sign.
    #[inline(always)]
    pub(super) fn unpack(&mut self, data: &Elements, lanes: LaneMask) {
        let (bytes, is_signed) = (data.ty.bytes(), data.ty.is_signed());
        let (words, rows) = (&self.grid.loaded, &mut self.warp.rows);
        for (element, register) in data.registers.iter().enumerate() {
            let offset = element as u32 * bytes;
            let (word, to) = (&words[offset as usize / 4], register.slot.index());
            if bytes >= 4 {
                rows[to].assign(lanes, word);
            } else {
                let (up, down) = (32 - 8 * (bytes + offset % 4), 32 - 8 * bytes);
                let kept = if is_signed { u32::MAX } else { u32::MAX >> down };
                rows[to].assign(
                    lanes,
                    &Row::from_fn(|l| ((word[l] << up) as i32 >> down) as u32 & kept),
                );
            }
            if bytes == 8 {
                rows[to + 1].assign(lanes, &words[offset as usize / 4 + 1]);
            } else if register.wide {
                let high =
                    Row::from_fn(
                        |lane| if is_signed { (rows[to][lane] as i32 >> 31) as u32 } else { 0 },
                    );
                rows[to + 1].assign(lanes, &high);
            }
        }
    }

    /// From registers to `grid.stored`.
    #[inline(always)]
    pub(super) fn pack(&mut self, data: &Elements) {
        let bytes = data.ty.bytes();
        for (element, register) in data.registers.iter().enumerate() {
            let offset = element as u32 * bytes;
            let (word, value) = (offset as usize / 4, *self.row(register.slot));
            self.grid.stored[word] = if bytes >= 4 {
                value
            } else {
                let (shift, earlier) = (offset % 4 * 8, &self.grid.stored[word]);
                let (kept, field) = ((1 << shift) - 1, (1 << (8 * bytes)) - 1);
                Row::from_fn(|lane| earlier[lane] & kept | (value[lane] & field) << shift)
            };
            if bytes == 8 {
                self.grid.stored[word + 1] = *self.row(register.slot.word(1));
            }
        }
    }
}
