//! Bytes of memory under names that last from one replay to the next, and who touched them.

use super::Moment;
use super::code::as_written;
use crate::check::finding::Scalar;
use crate::geometry::{BlockId, ThreadId};
use crate::lanes::{LaneMask, Row};
use crate::machine::event::{Access, Actor, Region};
use crate::machine::{AllocationId, Contents};
use crate::program::{AccessKind, Pc};
use crate::ptx::Type;

/// Shared and local memory belong to one launch, named by its [`crate::machine::Launch::id`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Store {
    Allocation(AllocationId),
    Shared { launch: u64, block: BlockId },
    Local { launch: u64, thread: ThreadId },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub store: Store,
    pub offset: u32,
    pub size: u32,
}

/// One thread's access.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Touch {
    pub at: Moment,
    pub thread: ThreadId,
    pub pc: Pc,
    pub kind: AccessKind,
    /// The element of the access that was looked for.
    pub span: Span,
    /// What it held before.
    pub old: Scalar,
    /// What is written.
    pub new: Option<Scalar>,
    /// The step of its instruction, where that is asynchronous and ran earlier.
    pub issued: Option<u64>,
}

impl Store {
    pub(super) fn of(by: &Actor, access: &Access, lane: usize) -> Self {
        Self::seen_by(by.thread(lane), by.launch.id, access.region)
    }

    pub(super) fn seen_by(thread: ThreadId, launch: u64, region: Region) -> Self {
        match region {
            Region::Allocation(id) => Self::Allocation(id),
            Region::Shared(owner) => Self::Shared { launch, block: owner.id },
            Region::Local => Self::Local { launch, thread },
        }
    }
}

impl Span {
    pub(super) fn end(self) -> u32 {
        self.offset.saturating_add(self.size)
    }

    pub(super) fn overlaps(self, offset: u32, size: u32) -> bool {
        offset < self.end() && self.offset < offset.saturating_add(size)
    }

    /// The lanes of an access that reach into it.
    pub(super) fn touched_by(self, by: &Actor, access: &Access) -> LaneMask {
        let owners = match self.store {
            Store::Local { thread, .. } => LaneMask::only(thread.lane()),
            _ => LaneMask::ALL,
        };
        if Store::of(by, access, owners.first()) != self.store {
            return LaneMask::NONE;
        }
        access.offsets.lanes_where(|offset| self.overlaps(offset, access.size)) & by.lanes & owners
    }
}

impl Touch {
    /// Describes the first element of a lane's access that is not before the offset `from`.
    pub(super) fn new(by: &Actor, access: &Access, lane: usize, from: u32) -> Self {
        let fits = |ty: &Type| ty.bytes() <= access.size.min(8);
        let untyped = [Type::B32, Type::B16].into_iter().find(fits).unwrap_or(Type::B8);
        let ty = by.launch.kernel.info(by.pc).data_type.filter(fits).unwrap_or(untyped);
        let start = access.offsets[lane];
        let within = from.saturating_sub(start).min(access.size - 1) / ty.bytes() * ty.bytes();
        let element = |rows: &[Row]| {
            let word = |index: u32| rows.get(index as usize).map_or(0, |row| u64::from(row[lane]));
            let words = word(within / 4) | word(within / 4 + 1) << 32;
            Scalar { ty, bits: words >> (8 * (within % 4)) & u64::MAX >> (64 - ty.bits()) }
        };
        let contents = match access.contents {
            Contents::Local(local, _) => Contents::Local(local, lane),
            paged => paged,
        };
        let old = match access.loaded {
            [] => Scalar { ty, bits: contents.read(start + within, ty.bytes()) },
            loaded => element(loaded),
        };
        Self {
            at: Moment::of(by),
            thread: by.thread(lane),
            pc: by.pc,
            kind: access.kind,
            span: Span {
                store: Store::of(by, access, lane),
                offset: start + within,
                size: ty.bytes(),
            },
            old,
            new: access.writers.has(lane).then(|| element(access.stored)),
            issued: None,
        }
    }

    /// Likewise for an access of a delivery.
    pub(super) fn delivered(by: &Actor, issued: u64, access: &Access, from: u32) -> Self {
        Self {
            pc: as_written(&by.launch.kernel, by.pc, by.stack),
            issued: (issued < by.step).then_some(issued),
            ..Self::new(by, access, by.lanes.first(), from)
        }
    }
}
