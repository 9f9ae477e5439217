//! How undefinedness passes between memory and registers.
//!
//! Memory knows it by the byte and registers by the word. An integer of which any byte was written
//! counts as defined, since it may be a small field with the padding after it.

use super::Executor;
use super::address::Target;
use crate::lanes::{LaneMask, Row};
use crate::machine::Contents;
use crate::machine::event::Region;
use crate::machine::undefined::{Cause, Mark, Trail, Trails, Use};
use crate::program::{Action, Atomic, AtomicOperation, Elements, Rows, Transfer};
use crate::ptx::Space;

/// How far from a load to look for others that copy the same struct.
const COPY_SPAN: usize = 12;

/// The bits for the bytes of one element of an access.
fn bytes_of(data: &Elements, element: usize) -> u32 {
    (u32::MAX >> (32 - data.ty.bytes())) << (element as u32 * data.ty.bytes())
}

/// Whether a store puts back the word that it loaded, with some bits cleared.
fn clears_a_field(mark: &Mark, target: &Target, within: u32) -> bool {
    let (source, lane) = (&mark.trail.source, mark.lanes.first());
    mark.trail.is_masked
        && source.cause == Cause::Unwritten { region: target.region, space: target.space }
        && source.from[lane] == target.offsets[lane] + within
}

impl Executor<'_> {
    #[inline(always)]
    pub(super) fn may_be_undefined(&self, target: &Target, size: u32) -> bool {
        if !self.grid.interests.definedness {
            return false;
        }
        match self.contents(target.region, target.lanes.first()) {
            Contents::Paged(paged) => paged.any_undefined(target.footprint(size)),
            Contents::Local(local, _) => local.any_undefined(target.footprint(size)),
        }
    }

    fn undefined_bytes(&self, region: Region, lane: usize, offset: u32, size: u32) -> u32 {
        match region {
            Region::Allocation(id) => self.device.memory[id].bytes.undefined_bytes(offset, size),
            Region::Shared(owner) => {
                self.peers.common(self.block, owner).shared.undefined_bytes(offset, size)
            }
            Region::Local => self.warp.local.undefined_bytes(lane, offset, size),
        }
    }

    fn trails(&mut self, region: Region) -> Option<&mut Trails> {
        match region {
            Region::Allocation(_) => None,
            Region::Shared(owner) => Some(&mut self.peers.common_mut(self.block, owner).trails),
            Region::Local => Some(&mut self.warp.local.trails),
        }
    }

    /// What is undefined in the `size` bytes at `within` of each lane's access.
    pub(super) fn mark_in_memory(
        &mut self,
        target: &Target,
        within: u32,
        size: u32,
        is_float: bool,
    ) -> Option<Mark> {
        let offsets = Row::from_fn(|lane| target.offsets[lane].wrapping_add(within));
        let lanes = target.lanes.filter(|lane| {
            let undefined =
                self.undefined_bytes(target.region, lane, offsets[lane], size).count_ones();
            undefined == size || is_float && undefined > 0
        });
        let first = (!lanes.is_empty()).then(|| offsets[lanes.first()])?;
        let stored =
            self.trails(target.region).and_then(|trails| trails.get(&(first / 4)).cloned());
        let cause = Cause::Unwritten { region: target.region, space: target.space };
        Some(Mark { lanes, trail: stored.unwrap_or_else(|| self.new_trail(cause, lanes, offsets)) })
    }

    #[cold]
    pub(super) fn mark_loaded(&mut self, load: &Transfer, target: &Target) {
        let (data, size) = (&load.data, load.data.ty.bytes());
        let is_float = matches!(data.ty, crate::ptx::Type::F32 | crate::ptx::Type::F64);
        for (element, &register) in data.registers.iter().enumerate() {
            let mut mark = self.mark_in_memory(target, element as u32 * size, size, is_float);
            if let Some(found) = &mut mark
                && found.trail.source.step == self.log.steps
                && found
                    .lanes
                    .iter()
                    .all(|lane| self.looks_like_padding(load, target, element, lane))
            {
                found.trail.is_padding = true;
                // Compilers pack such bytes with the fields beside them, which must stay defined.
                mark.take_if(|_| size < 4);
            }
            Rows::of(register)
                .slots()
                .for_each(|to| self.warp.marks.set(to, target.lanes, mark.clone()));
        }
    }

    /// Padding follows a field, reaches to the next alignment boundary, and is copied as integers by
    /// the thread that copies that field. PTX has no types that would say more.
    fn looks_like_padding(
        &self,
        load: &Transfer,
        target: &Target,
        element: usize,
        lane: usize,
    ) -> bool {
        let (data, offset) = (&load.data, target.offsets[lane]);
        // A whole word of padding needs an 8-byte field too, and so a struct of at least 16 bytes.
        let is_beside = |other: usize| (1..16).contains(&target.offsets[other].abs_diff(offset));
        if data.ty.is_float() || data.ty.bytes() >= 4 && target.lanes.iter().any(is_beside) {
            return false;
        }
        if data.registers.len() > 1 {
            let undefined = self.undefined_bytes(target.region, lane, offset, data.bytes());
            return (0..element)
                .any(|earlier| undefined & bytes_of(data, earlier) != bytes_of(data, earlier));
        }
        let start = offset & !7;
        let follows_field =
            (start..offset).any(|at| self.undefined_bytes(target.region, lane, at, 1) == 0);
        follows_field && self.has_neighbouring_load(load, (offset - start).into())
    }

    /// Whether an instruction nearby loads from up to `distance` bytes before, or this one is in a
    /// loop that copies bytes.
    fn has_neighbouring_load(&self, load: &Transfer, distance: i64) -> bool {
        let pc = self.warp.running.pc;
        let nearby =
            self.code.iter().skip(pc.index().saturating_sub(COPY_SPAN)).take(2 * COPY_SPAN);
        let mut loads = nearby.filter_map(|instruction| match &instruction.action {
            Action::Load(other) => Some(other.address),
            _ => None,
        });
        let own = load.address;
        loads.any(|other| {
            other.base == own.base
                && (1..=distance).contains(&own.offset.wrapping_sub(other.offset))
        }) || load.data.bytes() == 1 && self.launch.kernel.reaches(pc, pc)
    }

    /// After a store, which has made all its bytes defined.
    #[cold]
    pub(super) fn mark_stored(&mut self, data: &Elements, target: &Target) {
        let size = data.ty.bytes();
        for (within, register) in (0..).step_by(size as usize).zip(&data.registers) {
            let rows = Rows { first: register.slot, count: data.ty.words() };
            if let Some(mark) = self.warp.marks.all_of(rows.slots(), target.lanes)
                && !clears_a_field(&mark, target, within)
            {
                self.leave_undefined(target, within, size, &mark);
            }
        }
    }

    pub(super) fn leave_undefined(&mut self, target: &Target, within: u32, size: u32, mark: &Mark) {
        if target.space == Space::Global && !mark.trail.is_padding {
            return self.report_undefined(mark, Use::StoredGlobally);
        }
        for lane in mark.lanes.iter() {
            let offset = target.offsets[lane] + within;
            match target.region {
                Region::Allocation(_) => return,
                Region::Shared(owner) => {
                    self.peers.common_mut(self.block, owner).shared.undefine(offset, size)
                }
                Region::Local => self.warp.local.undefine(lane, offset, size),
            }
            let words =
                (offset / 4..(offset + size).div_ceil(4)).map(|word| (word, mark.trail.clone()));
            self.trails(target.region).into_iter().for_each(|trails| trails.extend(words.clone()));
        }
    }

    /// Before an atomic: what is undefined in the value that it reads, and in its operands.
    #[cold]
    pub(super) fn atomic_marks(&mut self, atomic: &Atomic, target: &Target) -> [Option<Mark>; 2] {
        let operands = std::iter::once(&atomic.operand).chain(&atomic.replacement);
        let rows = operands.flat_map(|data| &data.registers).map(|register| register.slot);
        let given = self.warp.marks.any_of(rows, target.lanes);
        [self.mark_in_memory(target, 0, atomic.operand.bytes(), false), given]
    }

    #[cold]
    pub(super) fn mark_updated(
        &mut self,
        atomic: &Atomic,
        target: &Target,
        [old, given]: [Option<Mark>; 2],
    ) {
        // Setting or clearing bits is how a word of flags gets initialised, a part at a time.
        let keeps_old =
            !matches!(atomic.operation, AtomicOperation::Exchange | AtomicOperation::And);
        if let Some(mark) = Mark::or(old.clone().filter(|_| keeps_old), given) {
            let mark = Mark { trail: Trail { is_padding: false, ..mark.trail }, ..mark };
            self.leave_undefined(target, 0, atomic.operand.bytes(), &mark);
        }
        // Of the lanes that exchange at one address, only the first reads what nothing wrote.
        let is_first = |lane: usize| {
            let earlier = target.lanes & LaneMask::below(lane);
            keeps_old || earlier.iter().all(|other| target.offsets[other] != target.offsets[lane])
        };
        let old = old.and_then(|mark| mark.within(mark.lanes.filter(is_first)));
        for &register in atomic.result.iter().flat_map(|result| &result.registers) {
            Rows::of(register)
                .slots()
                .for_each(|to| self.warp.marks.set(to, target.lanes, old.clone()));
        }
    }
}
