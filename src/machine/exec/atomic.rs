//! `atom` and `red`. The lanes of a warp take turns, lowest first.

use super::Executor;
use super::address::Target;
use super::transfer::word_count;
use crate::alu::float::{Format, canonical_f32, double, flush_f32};
use crate::error::Result;
use crate::lanes::{LaneMask, Row, Slot, with_vectors};
use crate::machine::event::{Pattern, Region};
use crate::machine::memory::{Footprint, Paged};
use crate::machine::{AllocationId, Contents, Memory};
use crate::program::{Atomic, AtomicOperation};
use crate::ptx::{Space, Type};

/// One operand of every lane, as the words of an access.
type Words = [Row; 8];

/// An atomic on global memory that [`Atomic::can_be_deferred`].
#[derive(Clone, Debug)]
pub struct Update {
    allocation: AllocationId,
    operation: AtomicOperation,
    ty: Type,
    lanes: LaneMask,
    offsets: Row,
    operand: [Row; 2],
}

impl Update {
    pub fn apply(&self, memory: &mut Memory) {
        let (bytes, size) = (&mut memory[self.allocation].bytes, self.ty.bytes());
        if (self.operation, size, self.ty.is_float()) == (AtomicOperation::Add, 4, false) {
            // Counting is most of what is logged, and the other threads wait meanwhile.
            let (lanes, pattern) = (self.lanes, Pattern::Scattered);
            let footprint = Footprint { lanes, offsets: &self.offsets, size, pattern };
            let sum = |lane: usize, old: u32| Some(old.wrapping_add(self.operand[0][lane]));
            return bytes.update_words(footprint, &mut Row::default(), sum);
        }
        for lane in self.lanes.iter() {
            let (offset, [low, high]) = (self.offsets[lane], &self.operand);
            let operand =
                u64::from(if size == 8 { high[lane] } else { 0 }) << 32 | u64::from(low[lane]);
            let new = combine(
                self.operation,
                self.ty,
                Space::Global,
                Contents::Paged(bytes).read(offset, size),
                operand,
            );
            bytes.store_lane(offset, size, |word| (new >> (32 * word)) as u32);
        }
    }
}

impl Executor<'_> {
    #[inline(never)]
    pub(super) fn atomic(&mut self, atomic: &Atomic, active: LaneMask) -> Result<()> {
        let is_done = match (atomic.operand.as_word(), &atomic.replacement) {
            (Some(operand), None) => with_vectors(
                #[inline(always)]
                || self.atomic_word(atomic, operand, active),
            ),
            _ => None,
        };
        is_done.unwrap_or_else(|| self.atomic_any(atomic, active))
    }

    /// Most atomics have one operand of one word, and knowing that leaves little of the general code.
    #[inline(always)]
    fn atomic_word(
        &mut self,
        atomic: &Atomic,
        operand: Slot,
        active: LaneMask,
    ) -> Option<Result<()>> {
        let target = self.sole_target(&atomic.address, 4, atomic.kind(), active)?;
        self.grid.stored[0] = *self.row(operand);
        Some(self.atomic_on(atomic, &target, 4))
    }

    #[inline(never)]
    fn atomic_any(&mut self, atomic: &Atomic, active: LaneMask) -> Result<()> {
        let size = atomic.operand.bytes();
        let mut outcome = Ok(());
        let faulted = self.for_each_target(
            &atomic.address,
            size,
            atomic.kind(),
            active,
            #[inline(always)]
            |this, target| {
                if outcome.is_ok() {
                    this.pack_operands(atomic, size);
                    outcome = this.atomic_on(atomic, target, size);
                }
            },
        );
        if let Some(result) = &atomic.result {
            self.zero_lanes(result, faulted);
        }
        outcome
    }

    #[inline(always)]
    fn pack_operands(&mut self, atomic: &Atomic, size: u32) {
        self.pack(&atomic.operand);
        if let Some(replacement) = &atomic.replacement {
            let words = word_count(size);
            self.grid.loaded[..words].copy_from_slice(&self.grid.stored[..words]);
            self.pack(replacement);
        }
    }

    /// With the operands where [`Turns`] wants them.
    #[inline(always)]
    fn atomic_on(&mut self, atomic: &Atomic, target: &Target, size: u32) -> Result<()> {
        let is_unsure = self.warp.marks.any() || self.may_be_undefined(target, size);
        let marks = is_unsure.then(|| self.atomic_marks(atomic, target));
        let memory = match target.region {
            Region::Allocation(allocation) => {
                if self.grid.interests.deferrables && atomic.can_be_deferred() {
                    let (operation, ty, [low, high, ..]) =
                        (atomic.operation, atomic.operand.ty, &self.grid.stored);
                    let (lanes, offsets, operand) = (target.lanes, target.offsets, [*low, *high]);
                    self.observer.get_mut().deferrable(&Update {
                        allocation,
                        operation,
                        ty,
                        lanes,
                        offsets,
                        operand,
                    });
                }
                &mut self.device.memory[allocation].bytes
            }
            Region::Shared(owner) => &mut self.peers.common_mut(self.block, owner).shared,
            Region::Local => return Err(self.error("an atomic cannot work on local memory")),
        };
        let mut turns = Turns {
            atomic,
            target,
            memory,
            loaded: &mut self.grid.loaded,
            stored: &mut self.grid.stored,
        };
        let (changed, writers) = if size == 4 { turns.on_words() } else { turns.in_general() };
        self.grid.changes += u64::from(changed);
        self.tell_access(target, size, atomic.kind(), atomic.semantics, writers);
        if let Some(marks) = marks {
            self.mark_updated(atomic, target, marks);
        }
        if let Some(result) = &atomic.result {
            match result.as_word() {
                Some(to) => self.warp.rows[to.index()].assign(target.lanes, &self.grid.loaded[0]),
                None => self.unpack(result, target.lanes),
            }
        }
        if !atomic.is_result_unused {
            self.note_poll(target);
        }
        Ok(())
    }
}

/// The lanes' turns at memory. `stored` holds their operands, and then what they wrote. `loaded`
/// holds what a compare-and-swap expects, and then what they read.
///
/// Each way returns whether memory changed, and the lanes that wrote.
struct Turns<'a> {
    atomic: &'a Atomic,
    target: &'a Target,
    memory: &'a mut Paged,
    loaded: &'a mut Words,
    stored: &'a mut Words,
}

impl Turns<'_> {
    /// The usual case, of one word each.
    #[inline(always)]
    fn on_words(&mut self) -> (bool, LaneMask) {
        let (operation, ty, space) =
            (self.atomic.operation, self.atomic.operand.ty, self.target.space);
        match operation {
            AtomicOperation::CompareAndSwap => self.swap_words(),
            AtomicOperation::Add if !ty.is_float() => self.apply(u32::wrapping_add),
            AtomicOperation::Add if ty == Type::F32 => self.apply(|a, b| add_singles(space, a, b)),
            _ => self.apply(|old, operand| {
                combine(operation, ty, space, old.into(), operand.into()) as u32
            }),
        }
    }

    #[inline(always)]
    fn apply(&mut self, new: impl Fn(u32, u32) -> u32) -> (bool, LaneMask) {
        let (operands, lanes) = (self.stored[0], self.target.lanes);
        self.memory.update_words(
            self.target.footprint(4),
            &mut self.loaded[0],
            #[inline(always)]
            |lane, old| Some(new(old, operands[lane])),
        );
        // Working them out again for the whole row is quicker than keeping each.
        self.stored[0] = Row::from_fn(|lane| new(self.loaded[0][lane], operands[lane]));
        (self.has_changed(lanes), lanes)
    }

    #[inline(always)]
    fn swap_words(&mut self) -> (bool, LaneMask) {
        let (expected, stored) = (self.loaded[0], &self.stored[0]);
        let swap = |lane: usize, old| (old == expected[lane]).then_some(stored[lane]);
        self.memory.update_words(self.target.footprint(4), &mut self.loaded[0], swap);
        let failed = Row::from_fn(|lane| self.loaded[0][lane] ^ expected[lane]).nonzero();
        (self.has_changed(self.target.lanes - failed), self.target.lanes - failed)
    }

    #[inline(always)]
    fn has_changed(&self, writers: LaneMask) -> bool {
        !Row::from_fn(|lane| self.loaded[0][lane] ^ self.stored[0][lane]).is_zero_in(writers)
    }

    #[inline(never)]
    fn in_general(&mut self) -> (bool, LaneMask) {
        let (size, mut changed) = (self.atomic.operand.bytes(), false);
        let loaded = &mut self.loaded[..word_count(size)];
        let writers = self.target.lanes.filter(|lane| {
            let (offset, mut is_as_expected) = (self.target.offsets[lane], true);
            for (word, row) in (0..).zip(&mut *loaded) {
                let old = Contents::Paged(self.memory).read(offset + 4 * word, size.min(4)) as u32;
                is_as_expected &= std::mem::replace(&mut row[lane], old) == old;
            }
            match self.atomic.replacement {
                Some(_) if !is_as_expected => return false,
                Some(_) => {}
                None => update(self.atomic, self.target.space, loaded, self.stored, lane),
            }
            changed |= self.memory.store_lane(offset, size, |word| self.stored[word][lane]);
            true
        });
        (changed, writers)
    }
}

/// Replaces one lane's operand with what it leaves in memory.
#[inline]
fn update(atomic: &Atomic, space: Space, old: &[Row], operand: &mut Words, lane: usize) {
    let (operation, ty) = (atomic.operation, atomic.operand.ty);
    if ty.bytes() == 8 {
        for (old, operand) in old.chunks_exact(2).zip(operand.chunks_exact_mut(2)) {
            let wide = |rows: &[Row]| u64::from(rows[1][lane]) << 32 | u64::from(rows[0][lane]);
            let new = combine(operation, ty, space, wide(old), wide(operand));
            (operand[0][lane], operand[1][lane]) = (new as u32, (new >> 32) as u32);
        }
    } else {
        for (old, operand) in old.iter().zip(operand) {
            operand[lane] =
                combine(operation, ty, space, old[lane].into(), operand[lane].into()) as u32;
        }
    }
}

/// Works on one element of 64 bits, or on one word, which holds two of a 16-bit type.
#[inline]
pub(super) fn combine(
    operation: AtomicOperation,
    ty: Type,
    space: Space,
    old: u64,
    operand: u64,
) -> u64 {
    let ordered = |bits: u64| match ty {
        Type::S32 => i128::from(bits as i32),
        Type::S64 => i128::from(bits as i64),
        _ => i128::from(bits),
    };
    match operation {
        _ if ty.is_float() => combine_floats(operation, ty, space, old, operand),
        AtomicOperation::Add => old.wrapping_add(operand),
        AtomicOperation::Min => std::cmp::min_by_key(old, operand, |&bits| ordered(bits)),
        AtomicOperation::Max => std::cmp::max_by_key(old, operand, |&bits| ordered(bits)),
        AtomicOperation::And => old & operand,
        AtomicOperation::Or => old | operand,
        AtomicOperation::Xor => old ^ operand,
        AtomicOperation::Increment if old >= operand => 0,
        AtomicOperation::Increment => old + 1,
        AtomicOperation::Decrement if old == 0 || old > operand => operand,
        AtomicOperation::Decrement => old - 1,
        AtomicOperation::Exchange | AtomicOperation::CompareAndSwap => operand,
    }
}

fn combine_floats(
    operation: AtomicOperation,
    ty: Type,
    space: Space,
    old: u64,
    operand: u64,
) -> u64 {
    let Some(format) = Format::of(ty) else {
        let (old, operand) = (f64::from_bits(old), f64::from_bits(operand));
        // The adder in the L2 cache passes a NaN on without making it quiet.
        let passed = [old, operand].into_iter().find(|x| x.is_nan() && space == Space::Global);
        let sum = double::result_bits(old + operand, [old, operand]);
        return passed.map_or(sum, f64::to_bits);
    };
    let (old, operand) = (old as u32, operand as u32);
    if ty == Type::F32 {
        return add_singles(space, old, operand).into();
    }
    let half = |shift: u32| {
        let (old, operand) = (old >> shift & 0xffff, operand >> shift & 0xffff);
        match operation {
            AtomicOperation::Add => format.add(old, operand) << shift,
            _ => format.extreme(old, operand, operation == AtomicOperation::Max) << shift,
        }
    };
    (half(0) | half(16)).into()
}

/// The adder in the L2 cache flushes subnormal numbers; shared memory's is a loop of `add`.
#[inline(always)]
fn add_singles(space: Space, old: u32, operand: u32) -> u32 {
    let flushed = |value| if space == Space::Global { flush_f32(value) } else { value };
    canonical_f32(flushed(flushed(f32::from_bits(old)) + flushed(f32::from_bits(operand))))
}
