//! A device's allocations, and how an address finds its own.
//!
//! Allocations lie 64 GiB apart, so look-up is a shift and no wild index reaches a neighbour. No
//! address is used twice, so a dangling pointer stays dangling. What needs a short address
//! (constants, parameters, all of a 32-bit program) lies in the low 4 GiB, with gaps between. What
//! a host program shares with its kernels lies where the program has it.

mod bits;
mod footprint;
mod local;
mod page;
mod paged;
#[cfg(test)]
mod tests;
mod way;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

pub use bits::{add_runs, bit_masks};
pub use footprint::Footprint;
pub use local::LocalMemory;
pub use page::PAGE_BYTES;
pub use paged::Paged;
pub use way::Way;

use super::CallStack;
use crate::error::{Error, Result};
use crate::geometry::ThreadId;
use crate::program::{AddressWidth, Pc};
use crate::ptx::{Space, Type};

const SPACING_BITS: u32 = 36;
/// Clear of the windows below, and of the addresses that a host program has.
const FIRST_POSITION: u64 = 0x1000;
const SHORT_ADDRESSES: Range<u64> = 0x1000_0000..0xe000_0000;
/// An address less than this far from an allocation that a shift does not find counts as its own.
pub const SHORT_GAP: u64 = 1 << 17;
const MAX_ALLOCATIONS: usize = 1 << 24;
pub const MAX_ALLOCATION_BYTES: u64 = (1 << 32) - (1 << 16);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct AllocationId(pub u32);

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Description {
    /// Mangled, for a module's variable.
    pub name: String,
    pub purpose: Purpose,
    pub element: Option<Type>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Made by the host.
    Buffer,
    /// A module's `.global` variable.
    Variable,
    Constant,
    Parameters,
    /// Made by `malloc` in a kernel.
    Heap,
}

/// Who freed an allocation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Freed {
    ByHost,
    /// `launch` is the grid's [`super::Launch::id`].
    ByThread {
        launch: u64,
        thread: ThreadId,
        pc: Pc,
        stack: CallStack,
    },
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub description: Arc<Description>,
    pub base: u64,
    pub size: u32,
    pub freed: Option<Freed>,
    pub bytes: Paged,
}

impl Allocation {
    #[inline]
    pub fn space(&self) -> Space {
        match self.description.purpose {
            Purpose::Buffer | Purpose::Variable | Purpose::Heap => Space::Global,
            Purpose::Constant => Space::Const,
            Purpose::Parameters => Space::Param,
        }
    }

    /// The range must lie inside.
    pub fn read(&self, offset: u32, into: &mut [u8]) {
        self.bytes.read(offset, into);
    }

    /// The range must lie inside. It then counts as initialised.
    pub fn write(&mut self, offset: u32, bytes: &[u8]) {
        self.bytes.write(offset, bytes);
    }

    /// The stretches of these bytes that nothing has written.
    pub fn undefined(&self, bytes: Range<u32>) -> Vec<Range<u32>> {
        let mut gaps: Vec<Range<u32>> = Vec::new();
        for piece in pieces(bytes) {
            let bits = self.bytes.undefined_bytes(piece.start, piece.len() as u32);
            add_runs(&mut gaps, piece.start, bits.into());
        }
        gaps
    }

    /// The bytes count as never written again.
    pub fn undefine(&mut self, bytes: Range<u32>) {
        pieces(bytes).for_each(|piece| self.bytes.undefine(piece.start, piece.len() as u32));
    }

    pub fn to_vec(&self) -> Vec<u8> {
        let mut bytes = vec![0; self.size as usize];
        self.read(0, &mut bytes);
        bytes
    }
}

#[derive(Clone, Debug)]
pub struct Memory {
    width: AddressWidth,
    allocations: Vec<Allocation>,
    /// The allocations that a shift does not find, by their base.
    placed: BTreeMap<u64, AllocationId>,
    next_short: u64,
}

impl Memory {
    pub fn new(width: AddressWidth) -> Self {
        Self {
            width,
            allocations: Vec::new(),
            placed: BTreeMap::new(),
            next_short: SHORT_ADDRESSES.start,
        }
    }

    pub fn width(&self) -> AddressWidth {
        self.width
    }

    /// The bytes start uninitialised, and take no room until they are written.
    pub fn allocate(&mut self, description: Description, size: u64) -> Result<AllocationId> {
        let id = self.next_id(&description, size)?;
        let is_short = self.width == AddressWidth::Narrow
            || matches!(description.purpose, Purpose::Constant | Purpose::Parameters);
        let base =
            if is_short { self.place_short(id, &description, size)? } else { spaced_base(id) };
        self.push(description, base, size);
        Ok(id)
    }

    /// For memory that keeps the address that the host has it at. It hides what lay there before.
    pub fn allocate_at(
        &mut self,
        description: Description,
        size: u64,
        base: u64,
    ) -> Result<AllocationId> {
        let id = self.next_id(&description, size)?;
        let end = base.saturating_add(size);
        if end >> SPACING_BITS >= FIRST_POSITION || self.width.window_of(base).is_some() {
            return Err(Error::new(format!("a kernel cannot reach the address {base:#x}")));
        }
        self.placed.extract_if(base..end, |_, _| true).for_each(drop);
        self.placed.insert(base, id);
        self.push(description, base, size);
        Ok(id)
    }

    fn next_id(&self, description: &Description, size: u64) -> Result<AllocationId> {
        if size > MAX_ALLOCATION_BYTES {
            let name = &description.name;
            return Err(Error::new(format!(
                "`{name}` has {size} bytes; a buffer must be under 4 GiB"
            )));
        }
        if self.allocations.len() == MAX_ALLOCATIONS {
            return Err(Error::new(format!(
                "a run can make at most {MAX_ALLOCATIONS} allocations"
            )));
        }
        Ok(AllocationId(self.allocations.len() as u32))
    }

    fn push(&mut self, description: Description, base: u64, size: u64) {
        let (description, size) = (Arc::new(description), size as u32);
        self.allocations.push(Allocation {
            description,
            base,
            size,
            freed: None,
            bytes: Paged::new(size),
        });
    }

    fn place_short(
        &mut self,
        id: AllocationId,
        description: &Description,
        size: u64,
    ) -> Result<u64> {
        let gap = if description.purpose == Purpose::Heap { 256 } else { SHORT_GAP };
        let base = (self.next_short + gap).next_multiple_of(gap);
        if base + size > SHORT_ADDRESSES.end {
            return Err(Error::new(format!(
                "`{}` does not fit in 32-bit addresses",
                description.name
            )));
        }
        self.next_short = base + size;
        self.placed.insert(base, id);
        Ok(base)
    }

    pub fn free(&mut self, id: AllocationId, by: Freed) {
        let allocation = &mut self[id];
        allocation.freed = Some(by);
        allocation.bytes.forget();
    }

    /// The allocation that `address` is in, or was most likely meant to be in.
    #[inline]
    pub fn find(&self, address: u64) -> Option<AllocationId> {
        match (address >> SPACING_BITS).checked_sub(FIRST_POSITION) {
            Some(index) => {
                (index < self.allocations.len() as u64).then_some(AllocationId(index as u32))
            }
            None => self.find_placed(address),
        }
    }

    /// As [`Self::find`], for a pointer to which anything may be added. The host's buffers lie close
    /// together, so one that was moved out of its own may point into another.
    pub fn find_surely(&self, pointer: u64) -> Option<AllocationId> {
        self.find(pointer).filter(|&id| {
            let Allocation { base, .. } = self[id];
            self.width == AddressWidth::Narrow || base == spaced_base(id) || base == pointer
        })
    }

    fn find_placed(&self, address: u64) -> Option<AllocationId> {
        let below = self.placed.range(..=address).next_back();
        let below = below
            .map(|(base, &id)| ((address - base + 1).saturating_sub(self[id].size.into()), id));
        if let Some((0, id)) = below {
            return Some(id);
        }
        let above = self.placed.range(address..).next().map(|(base, &id)| (base - address, id));
        below
            .into_iter()
            .chain(above)
            .min()
            .filter(|&(distance, _)| distance < SHORT_GAP)
            .map(|(_, id)| id)
    }

    pub fn allocations(&self) -> impl Iterator<Item = (AllocationId, &Allocation)> {
        (0..).map(AllocationId).zip(&self.allocations)
    }
}

/// Cuts bytes into pieces that each lie within the widest aligned access.
fn pieces(bytes: Range<u32>) -> impl Iterator<Item = Range<u32>> {
    const WIDEST: u32 = 32;
    let starts = (bytes.start / WIDEST * WIDEST..bytes.end).step_by(WIDEST as usize);
    let pieces = starts.map(move |start| start.max(bytes.start)..(start + WIDEST).min(bytes.end));
    pieces.filter(|piece| !piece.is_empty())
}

/// In the middle of its stretch, so that a negative index still finds it.
fn spaced_base(id: AllocationId) -> u64 {
    (FIRST_POSITION + u64::from(id.0)) << SPACING_BITS | 1 << (SPACING_BITS - 1)
}

impl Index<AllocationId> for Memory {
    type Output = Allocation;
    #[inline]
    fn index(&self, id: AllocationId) -> &Allocation {
        &self.allocations[id.0 as usize]
    }
}

impl IndexMut<AllocationId> for Memory {
    #[inline]
    fn index_mut(&mut self, id: AllocationId) -> &mut Allocation {
        &mut self.allocations[id.0 as usize]
    }
}

/// A view of one region's bytes.
#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Paged(&'a Paged),
    /// That of one lane.
    Local(&'a LocalMemory, usize),
}

impl Contents<'_> {
    /// Up to 8 bytes at an offset that is a multiple of their number.
    #[inline]
    pub fn read(&self, offset: u32, size: u32) -> u64 {
        let word = |offset| match *self {
            Self::Paged(paged) => paged.word(offset),
            Self::Local(local, lane) => local.word(lane, offset),
        };
        match size {
            8 => u64::from(word(offset + 4)) << 32 | u64::from(word(offset)),
            _ => field(word(offset), offset, size).into(),
        }
    }
}

/// The `size` bytes at `offset`, out of the word that holds them.
#[inline(always)]
fn field(word: u32, offset: u32, size: u32) -> u32 {
    word >> (offset % 4 * 8) & u32::MAX >> (32 - 8 * size)
}

/// The reverse of [`field`].
#[inline(always)]
fn with_field(word: u32, offset: u32, size: u32, value: u32) -> u32 {
    let (mask, shift) = (u32::MAX >> (32 - 8 * size), offset % 4 * 8);
    word & !(mask << shift) | (value & mask) << shift
}
