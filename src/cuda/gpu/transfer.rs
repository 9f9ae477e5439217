//! Copies and sets: their bounds, whether they make the host wait, and the moving of the bytes.

use std::io;
use std::ops::Range;
use std::time::Duration;

use super::history::Deed;
use super::queue::{Ticket, Turn, Work};
use super::{Failure, Gpu, MemoryKind, Result, StreamId, Wait};
use crate::check::host::{Act, Misuse};
use crate::check::streams::Touch;
use crate::machine::{AllocationId, Purpose};

/// What events count for a copy: a fixed cost, and about the speed of PCIe 4.
const LATENCY: Duration = Duration::from_micros(2);
const BYTES_PER_NANOSECOND: u64 = 25;
/// No process has an address this high.
const HOST_ADDRESSES_END: u64 = 1 << 48;

/// Rows in slices. A pitch counts only where there is more than one.
#[derive(Clone, Copy, Debug)]
pub struct Strided {
    pub address: u64,
    pub pitch: u64,
    pub slice_pitch: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Extent {
    pub row_bytes: u64,
    pub rows: u64,
    pub slices: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub to: Strided,
    pub from: Strided,
    pub extent: Extent,
    /// Whether the call says that this side is device memory.
    pub to_device: bool,
    pub from_device: bool,
}

/// What the call's name says. Whether the host really waits depends on the memory too.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Blocking,
    Async,
}

/// One side of a copy, within its bounds.
#[derive(Clone, Copy)]
struct End {
    at: Strided,
    extent: Extent,
    /// `None` for pageable memory of the host's.
    allocation: Option<(AllocationId, MemoryKind)>,
}

/// Dense rows.
#[derive(Default)]
struct Cargo {
    bytes: Vec<u8>,
    undefined: Vec<Range<usize>>,
}

enum Source {
    Memory(End),
    /// What was in pageable memory at the call, or a pattern.
    Ready(Cargo),
}

pub(super) struct Movement {
    from: Source,
    to: End,
}

impl Strided {
    pub fn at(address: u64) -> Self {
        Self { address, pitch: 0, slice_pitch: 0 }
    }
}

impl Extent {
    pub fn bytes(row_bytes: u64) -> Self {
        Self { row_bytes, rows: 1, slices: 1 }
    }

    fn volume(self) -> u64 {
        self.row_bytes.saturating_mul(self.rows).saturating_mul(self.slices)
    }

    /// From the first byte to past the last. It must not be empty.
    fn span(self, at: Strided) -> u64 {
        let rows = (self.rows - 1).saturating_mul(at.pitch);
        let slices = (self.slices - 1).saturating_mul(at.slice_pitch);
        self.row_bytes.saturating_add(rows).saturating_add(slices)
    }

    fn overlaps_itself(self, at: Strided) -> bool {
        self.rows > 1 && at.pitch < self.row_bytes
            || self.slices > 1 && at.slice_pitch < Self { slices: 1, ..self }.span(at)
    }
}

impl End {
    fn is_on_host(self) -> bool {
        self.allocation.is_none_or(|(_, kind)| kind.is_page_locked())
    }

    /// The address of each row, and its place among dense ones.
    fn rows(self) -> impl Iterator<Item = (u64, Range<usize>)> {
        let Self { at, extent, .. } = self;
        let is_dense = extent.span(at) == extent.volume();
        let Extent { row_bytes, rows, slices } =
            if is_dense { Extent::bytes(extent.volume()) } else { extent };
        (0..rows * slices).map(move |row| {
            let address = at.address + row / rows * at.slice_pitch + row % rows * at.pitch;
            (address, (row * row_bytes) as usize..((row + 1) * row_bytes) as usize)
        })
    }
}

impl Gpu {
    pub fn copy(&mut self, stream: StreamId, transfer: Transfer, mode: Mode) -> Result<Wait> {
        self.stream_kind(stream)?;
        let Transfer { to, from, extent, to_device, from_device } = transfer;
        if extent.volume() == 0 {
            return Ok(Wait::default());
        }
        let from = self.locate(from, extent, from_device, Act::Read)?;
        let to = self.locate(to, extent, to_device, Act::Write)?;
        self.probe(from, "source")?;
        self.probe(to, "destination")?;
        let is_managed = |end: End| matches!(end.allocation, Some((_, MemoryKind::Managed)));
        let blocks = match mode {
            Mode::Blocking => [from, to].into_iter().any(|end| end.is_on_host() || is_managed(end)),
            Mode::Async => to.allocation.is_none() || from.is_on_host() && to.is_on_host(),
        };
        let from = match from.allocation {
            // A blocking copy may stand behind work that writes this memory.
            None if !(blocks && self.is_busy()) => match self.gather(from) {
                Ok(cargo) => Source::Ready(cargo),
                Err(_) => {
                    return Err(self.refuse(Failure::InvalidValue, "the source cannot be read"));
                }
            },
            _ => Source::Memory(from),
        };
        self.issue_movement(stream, Movement { from, to }, blocks)
    }

    /// Fills each row with repeats of `pattern`.
    pub fn set(
        &mut self,
        stream: StreamId,
        to: Strided,
        extent: Extent,
        pattern: &[u8],
        mode: Mode,
    ) -> Result<Wait> {
        self.stream_kind(stream)?;
        if extent.volume() == 0 {
            return Ok(Wait::default());
        }
        let unit = pattern.len() as u64;
        if !(extent.row_bytes.is_multiple_of(unit) && to.address.is_multiple_of(unit)) {
            let cause = format!("the address and the size must be multiples of {unit} bytes");
            return Err(self.refuse(Failure::InvalidValue, cause));
        }
        let to = self.locate(to, extent, true, Act::Write)?;
        let bytes = pattern.repeat((extent.volume() / unit) as usize);
        let from = Source::Ready(Cargo { bytes, undefined: Vec::new() });
        let blocks =
            mode == Mode::Blocking && to.allocation.is_some_and(|(id, _)| self.mirror.holds(id));
        self.issue_movement(stream, Movement { from, to }, blocks)
    }

    fn issue_movement(
        &mut self,
        stream: StreamId,
        movement: Movement,
        blocks: bool,
    ) -> Result<Wait> {
        let slot = self.order.issue(stream)?;
        let wait = if blocks { Wait::of(slot.end()) } else { Wait::default() };
        self.submit(slot, Work::Move(Box::new(movement)));
        Ok(wait)
    }

    fn locate(
        &mut self,
        at: Strided,
        extent: Extent,
        must_be_device: bool,
        act: Act,
    ) -> Result<End> {
        let side = if act == Act::Read { "source" } else { "destination" };
        if extent.overlaps_itself(at) {
            let cause = format!("the pitch of the {side} is less than what it must hold");
            return Err(self.refuse(Failure::InvalidValue, cause));
        }
        let Some(id) = self.allocation_meant(at.address, must_be_device) else {
            if must_be_device || at.address == 0 || extent.span(at) >= HOST_ADDRESSES_END {
                let what = if at.address == 0 { "a null pointer" } else { "not device memory" };
                return Err(self.refuse(Failure::InvalidValue, format!("the {side} is {what}")));
            }
            return Ok(End { at, extent, allocation: None });
        };
        let allocation = &self.device.memory[id];
        let (offset, bytes) = (at.address.wrapping_sub(allocation.base) as i64, extent.span(at));
        let is_freed =
            self.allocations.lifetime(id).is_some_and(|lifetime| lifetime.freed.is_some());
        if is_freed || allocation.freed.is_some() {
            return Err(self.report_misuse(id, offset, Misuse::Freed(act)));
        }
        match self.pointer(at.address) {
            Some(pointer) if bytes <= pointer.size - offset as u64 => {
                Ok(End { at, extent, allocation: Some((id, pointer.kind)) })
            }
            _ => Err(self.report_misuse(id, offset, Misuse::Overrun { act, bytes })),
        }
    }

    /// Tries pageable memory's first byte and its last, before a wild size has cost any of ours.
    fn probe(&mut self, End { at, extent, allocation }: End, side: &str) -> Result<()> {
        let edges = [at.address, at.address.saturating_add(extent.span(at) - 1)];
        let is_readable = |address| self.process.read(address, &mut [0]).is_ok();
        if allocation.is_some() || edges.into_iter().all(is_readable) {
            return Ok(());
        }
        Err(self.refuse(Failure::InvalidValue, format!("the {side} is not in memory")))
    }

    /// An address near memory that the host shares may well be other memory of the host's.
    fn allocation_meant(&self, address: u64, must_be_device: bool) -> Option<AllocationId> {
        let id = self.device.memory.find(address)?;
        let allocation = &self.device.memory[id];
        let is_inside = address.wrapping_sub(allocation.base) < allocation.size.into();
        let is_unregistered = (self.allocations.lifetime(id))
            .is_some_and(|life| life.kind == MemoryKind::Registered && life.freed.is_some());
        let is_shared = self.mirror.holds(id) || self.allocations.lifetime(id).is_some();
        let is_meant = is_inside || address >= HOST_ADDRESSES_END || must_be_device && !is_shared;
        let is_ours = allocation.description.purpose == Purpose::Parameters;
        (is_meant && !is_unregistered && !is_ours).then_some(id)
    }

    pub(super) fn move_bytes(&mut self, movement: &mut Movement, ticket: &Ticket) -> Turn {
        let to = movement.to;
        let is_target = |id| self.on_device(to).is_some_and(|(target, _)| target == id);
        let mut deed = Deed { before: self.contested(&ticket.slot, &is_target), ..Deed::default() };
        self.note_touch(&mut deed, to, Touch::Write);
        let cargo = match &mut movement.from {
            Source::Ready(cargo) => Ok(std::mem::take(cargo)),
            Source::Memory(from) => {
                self.note_touch(&mut deed, *from, Touch::Read);
                self.gather(*from)
            }
        };
        self.queue.changes += 1;
        let time = Duration::from_nanos(to.extent.volume() / BYTES_PER_NANOSECOND);
        self.events.count_modelled(LATENCY + time);
        match cargo.and_then(|cargo| self.scatter(to, &cargo)) {
            Ok(()) => Turn::Done(deed),
            Err(cause) => {
                let cause = format!("a copy cannot reach the host: {cause}");
                self.refuse(Failure::InvalidValue, cause);
                Turn::Done(Deed::default())
            }
        }
    }

    fn note_touch(&self, deed: &mut Deed, end: End, touch: Touch) {
        if let Some((id, _)) = end.allocation {
            let offset = |address| (address - self.device.memory[id].base) as u32;
            let rows = end.rows().map(|(at, row)| offset(at)..offset(at) + row.len() as u32);
            deed.footprint.add(id, touch, rows);
        }
    }

    /// The allocation and its base, unless the bytes lie in the program.
    fn on_device(&self, end: End) -> Option<(AllocationId, u64)> {
        let (id, _) = end.allocation.filter(|&(id, _)| !self.mirror.holds(id))?;
        Some((id, self.device.memory[id].base))
    }

    fn gather(&mut self, from: End) -> io::Result<Cargo> {
        let mut cargo = Cargo::default();
        let volume = from.extent.volume() as usize;
        crate::allowance::fallibly(|| cargo.bytes.try_reserve_exact(volume))?;
        cargo.bytes.resize(volume, 0);
        for (address, row) in from.rows() {
            let Some((id, base)) = self.on_device(from) else {
                self.process.read(address, &mut cargo.bytes[row])?;
                continue;
            };
            let (allocation, offset) = (&self.device.memory[id], (address - base) as u32);
            let place = |at: u32| row.start + (at - offset) as usize;
            let gaps = allocation.undefined(offset..offset + row.len() as u32);
            cargo.undefined.extend(gaps.into_iter().map(|gap| place(gap.start)..place(gap.end)));
            allocation.read(offset, &mut cargo.bytes[row]);
        }
        Ok(cargo)
    }

    fn scatter(&mut self, to: End, cargo: &Cargo) -> io::Result<()> {
        for (address, row) in to.rows() {
            let bytes = &cargo.bytes[row.clone()];
            let Some((id, base)) = self.on_device(to) else {
                self.process.write(address, bytes)?;
                continue;
            };
            self.mirror
                .expose(bytes.get(address.wrapping_neg() as usize % 8..).unwrap_or_default());
            let (allocation, offset) = (&mut self.device.memory[id], (address - base) as u32);
            allocation.write(offset, bytes);
            let first = cargo.undefined.partition_point(|gap| gap.end <= row.start);
            for gap in cargo.undefined[first..].iter().take_while(|gap| gap.start < row.end) {
                let place = |at: usize| offset + (at.clamp(row.start, row.end) - row.start) as u32;
                allocation.undefine(place(gap.start)..place(gap.end));
            }
        }
        Ok(())
    }
}
