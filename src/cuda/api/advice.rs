//! Advice on where managed memory should lie. It is kept for queries, and changes no result.

use std::ops::Range;

use super::abi::{Advice, Location, LocationType, RangeAttribute, flag};
use super::pointers::NO_DEVICE;
use super::streams::LEGACY;
use super::{Call, Handle, Ptr, Result, Status, Table, device, require};
use crate::cuda::gpu::MemoryKind;

const HOST: i32 = -1;

/// The later of two that overlap is the one that holds.
#[derive(Default)]
pub struct Hints(Vec<Hint>);

struct Hint {
    range: Range<u64>,
    attribute: RangeAttribute,
    value: i32,
}

impl Hints {
    fn set(&mut self, range: Range<u64>, attribute: RangeAttribute, value: i32) {
        let is_inside = |old: &Range<u64>| range.start <= old.start && old.end <= range.end;
        self.0.retain(|old| old.attribute != attribute || !is_inside(&old.range));
        self.0.push(Hint { range, attribute, value });
    }

    /// The value that all of the range has, if any.
    fn get(&self, range: &Range<u64>, attribute: RangeAttribute) -> Option<i32> {
        let hints = || self.0.iter().filter(|hint| hint.attribute == attribute);
        let at = |address: u64| Some(hints().rfind(|hint| hint.range.contains(&address))?.value);
        let mut edges = hints().flat_map(|hint| [hint.range.start, hint.range.end]);
        at(range.start)
            .filter(|&value| edges.all(|edge| !range.contains(&edge) || at(edge) == Some(value)))
    }
}

pub fn declare(table: &mut Table) {
    table.add("cudaMemAdvise@12 cuMemAdvise", advise);
    table.add("cudaMemAdvise@13 cudaMemAdvise_v2 cuMemAdvise_v2", advise_location);
    table.add("cudaMemPrefetchAsync@12 cuMemPrefetchAsync", prefetch);
    table.add(
        "cudaMemPrefetchAsync@13 cudaMemPrefetchAsync_v2 cuMemPrefetchAsync_v2",
        prefetch_location,
    );
    table.add("cudaMemRangeGetAttribute cuMemRangeGetAttribute", attribute);
    table.add("cudaMemRangeGetAttributes cuMemRangeGetAttributes", attributes);
    table.add("cudaStreamAttachMemAsync cuStreamAttachMemAsync", attach);
}

fn hints<'a>(call: &'a mut Call, address: u64, bytes: u64) -> Result<&'a mut Hints> {
    let pointer = call.gpu.pointer(address).filter(|pointer| pointer.kind == MemoryKind::Managed);
    let pointer = pointer.ok_or(Status::InvalidValue)?;
    require((1..=pointer.base + pointer.size - address).contains(&bytes))?;
    Ok(&mut call.objects.blocks.entry(pointer.base).or_default().hints)
}

fn processor(location: Location) -> Result<i32> {
    match LocationType::from_repr(location.kind).ok_or(Status::InvalidValue)? {
        LocationType::Device => Ok(location.id),
        _ => Ok(HOST),
    }
}

fn check(processor: i32) -> Result<i32> {
    if processor == HOST { Ok(HOST) } else { device::check(processor).map(|()| processor) }
}

fn advise(call: &mut Call, address: u64, bytes: u64, advice: u32, processor: i32) -> Result {
    let (attribute, value) = match Advice::from_repr(advice).ok_or(Status::InvalidValue)? {
        Advice::SetReadMostly => (RangeAttribute::ReadMostly, 1),
        Advice::UnsetReadMostly => (RangeAttribute::ReadMostly, 0),
        Advice::SetPreferredLocation => (RangeAttribute::PreferredLocation, check(processor)?),
        Advice::UnsetPreferredLocation => (RangeAttribute::PreferredLocation, NO_DEVICE),
        advice @ (Advice::SetAccessedBy | Advice::UnsetAccessedBy) => {
            // A bit for the host, and one for the device.
            let bit = 1 << (check(processor)? - HOST);
            let range = address..address.saturating_add(bytes);
            let old =
                hints(call, address, bytes)?.get(&range, RangeAttribute::AccessedBy).unwrap_or(0);
            (
                RangeAttribute::AccessedBy,
                if advice == Advice::SetAccessedBy { old | bit } else { old & !bit },
            )
        }
    };
    hints(call, address, bytes)?.set(address..address + bytes, attribute, value);
    Ok(())
}

/// Some advice ignores the location.
fn advise_location(
    call: &mut Call,
    address: u64,
    bytes: u64,
    advice: u32,
    location: Location,
) -> Result {
    advise(call, address, bytes, advice, processor(location).unwrap_or(NO_DEVICE))
}

fn prefetch(call: &mut Call, address: u64, bytes: u64, processor: i32, stream: Handle) -> Result {
    call.stream_handle(stream).and(check(processor))?;
    let attribute = RangeAttribute::LastPrefetchLocation;
    hints(call, address, bytes)?.set(address..address + bytes, attribute, processor);
    Ok(())
}

fn prefetch_location(
    call: &mut Call,
    address: u64,
    bytes: u64,
    location: Location,
    flags: u32,
    stream: Handle,
) -> Result {
    require(flags == 0)?;
    prefetch(call, address, bytes, processor(location)?, stream)
}

fn attribute(
    call: &mut Call,
    out: u64,
    room: u64,
    number: u32,
    address: u64,
    bytes: u64,
) -> Result {
    let attribute = RangeAttribute::from_repr(number).ok_or(Status::InvalidValue)?;
    let value = hints(call, address, bytes)?.get(&(address..address + bytes), attribute);
    let mut values = match attribute {
        RangeAttribute::ReadMostly => vec![value.unwrap_or(0)],
        RangeAttribute::AccessedBy => {
            [0, HOST].into_iter().filter(|id| value.unwrap_or(0) >> (id - HOST) & 1 == 1).collect()
        }
        _ => vec![value.unwrap_or(NO_DEVICE)],
    };
    require(
        room == 4
            || attribute == RangeAttribute::AccessedBy && room.is_multiple_of(4) && room <= 4096,
    )?;
    values.resize(room as usize / 4, NO_DEVICE);
    call.put_list(Ptr::at(out), &values)
}

fn attributes(
    call: &mut Call,
    (outs, rooms, numbers, count): (Ptr<u64>, Ptr<u64>, Ptr<u32>, u64),
    address: u64,
    bytes: u64,
) -> Result {
    let (outs, rooms, numbers) =
        (call.list(outs, count)?, call.list(rooms, count)?, call.list(numbers, count)?);
    (0..outs.len())
        .try_for_each(|at| attribute(call, outs[at], rooms[at], numbers[at], address, bytes))
}

/// The host may always touch managed memory, so attaching it allows nothing new.
fn attach(call: &mut Call, stream: Handle, address: u64, bytes: u64, flags: u32) -> Result {
    let may_be_single = call.stream_handle(stream)? != LEGACY;
    let is_single = flags == flag::ATTACH_SINGLE && may_be_single;
    require(is_single || matches!(flags, flag::ATTACH_GLOBAL | flag::ATTACH_HOST))?;
    hints(call, address, bytes.max(1)).map(drop)
}
