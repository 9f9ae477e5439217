//! The runtime's copies, which name their direction.

use super::{Memory, Side, as_pointer, copy, extent_of, flat, line_in_array};
use crate::cuda::api::abi::{Copy3d, CopyKind, CopySide, Extent, PeerCopy3d};
use crate::cuda::api::work::{Work, at_once, in_stream};
use crate::cuda::api::{Call, Handle, Ptr, Result, Status, Table, device, require};
use crate::cuda::gpu::Transfer;

/// An address and a pitch.
type Rows = (u64, u64);
/// An array, a column in bytes, and a row.
type InArray = (Handle, u64, u64);

pub fn declare(table: &mut Table) {
    table.add_work("cudaMemcpyAsync", line, in_stream).short("cudaMemcpy");
    table.add_work("cudaMemcpyPeerAsync", peer, in_stream).short("cudaMemcpyPeer");
    table.add_work("cudaMemcpy2DAsync", rows, in_stream).short("cudaMemcpy2D");
    table.add_work("cudaMemcpy3DAsync", volume, in_stream).short("cudaMemcpy3D");
    table.add_work("cudaMemcpy3DPeerAsync", peer_volume, in_stream).short("cudaMemcpy3DPeer");
    table.add_work("cudaMemcpyToSymbolAsync", to_symbol, in_stream).short("cudaMemcpyToSymbol");
    table
        .add_work("cudaMemcpyFromSymbolAsync", from_symbol, in_stream)
        .short("cudaMemcpyFromSymbol");
    table
        .add_work("cudaMemcpy2DToArrayAsync", rows_to_array, in_stream)
        .short("cudaMemcpy2DToArray");
    table
        .add_work("cudaMemcpy2DFromArrayAsync", rows_from_array, in_stream)
        .short("cudaMemcpy2DFromArray");
    table.add_work("cudaMemcpy2DArrayToArray", rows_between_arrays, at_once);
    table.add_work("cudaMemcpyToArrayAsync", to_array, in_stream).short("cudaMemcpyToArray");
    table.add_work("cudaMemcpyFromArrayAsync", from_array, in_stream).short("cudaMemcpyFromArray");
    table.add_work("cudaMemcpyArrayToArray", between_arrays, at_once);
}

/// Whether the destination and the source must be device memory. A symbol or an array is, and the
/// direction may not say otherwise.
fn direction(kind: u32, [to_is_known, from_is_known]: [bool; 2]) -> Result<[bool; 2]> {
    let [to, from] = match CopyKind::from_repr(kind).ok_or(Status::InvalidMemcpyDirection)? {
        CopyKind::HostToHost => [false, false],
        CopyKind::HostToDevice => [true, false],
        CopyKind::DeviceToHost => [false, true],
        CopyKind::DeviceToDevice => [true, true],
        CopyKind::Default => [to_is_known, from_is_known],
    };
    Status::InvalidMemcpyDirection.unless(to >= to_is_known && from >= from_is_known)?;
    Ok([to, from])
}

pub fn line(call: &mut Call, to: u64, from: u64, bytes: u64, kind: u32) -> Result<Work> {
    rows(call, (to, 0), (from, 0), bytes, 1, kind)
}

fn peer(call: &mut Call, to: (u64, i32), from: (u64, i32), bytes: u64) -> Result<Work> {
    device::check(to.1).and(device::check(from.1))?;
    line(call, to.0, from.0, bytes, CopyKind::DeviceToDevice as u32)
}

fn rows(call: &mut Call, to: Rows, from: Rows, width: u64, height: u64, kind: u32) -> Result<Work> {
    if width == 0 {
        return Ok(Work::Nothing);
    }
    let [to_device, from_device] = direction(kind, [false, false])?;
    let (to, from) = (Side::rows(to.0, to.1, to_device), Side::rows(from.0, from.1, from_device));
    copy(call, to, from, flat(width, height))
}

fn in_symbol(call: &mut Call, symbol: u64, offset: u64, bytes: u64) -> Result<u64> {
    if bytes == 0 { Ok(0) } else { Ok(call.registered_variable(symbol)?.0.wrapping_add(offset)) }
}

pub fn to_symbol(
    call: &mut Call,
    symbol: u64,
    from: u64,
    bytes: u64,
    offset: u64,
    kind: u32,
) -> Result<Work> {
    let to = Side::line(in_symbol(call, symbol, offset, bytes)?, true);
    copy(call, to, Side::line(from, direction(kind, [true, false])?[1]), flat(bytes, 1))
}

pub fn from_symbol(
    call: &mut Call,
    to: u64,
    symbol: u64,
    bytes: u64,
    offset: u64,
    kind: u32,
) -> Result<Work> {
    let from = Side::line(in_symbol(call, symbol, offset, bytes)?, true);
    copy(call, Side::line(to, direction(kind, [false, true])?[0]), from, flat(bytes, 1))
}

fn rows_to_array(
    call: &mut Call,
    to: InArray,
    from: Rows,
    width: u64,
    height: u64,
    kind: u32,
) -> Result<Work> {
    let from = Side::rows(from.0, from.1, direction(kind, [true, false])?[1]);
    copy(call, Side::array(to.0, to.1, to.2), from, flat(width, height))
}

fn rows_from_array(
    call: &mut Call,
    to: Rows,
    from: InArray,
    width: u64,
    height: u64,
    kind: u32,
) -> Result<Work> {
    let to = Side::rows(to.0, to.1, direction(kind, [false, true])?[0]);
    copy(call, to, Side::array(from.0, from.1, from.2), flat(width, height))
}

fn rows_between_arrays(
    call: &mut Call,
    to: InArray,
    from: InArray,
    width: u64,
    height: u64,
    kind: u32,
) -> Result<Work> {
    direction(kind, [true, true])?;
    let [to, from] = [to, from].map(|(array, x, y)| Side::array(array, x, y));
    copy(call, to, from, flat(width, height))
}

fn to_array(
    call: &mut Call,
    (array, x, y): InArray,
    from: u64,
    bytes: u64,
    kind: u32,
) -> Result<Work> {
    let from = Side::line(from, direction(kind, [true, false])?[1]);
    copy(call, line_in_array(call, array, (x, y), bytes)?, from, flat(bytes, 1))
}

fn from_array(
    call: &mut Call,
    to: u64,
    (array, x, y): InArray,
    bytes: u64,
    kind: u32,
) -> Result<Work> {
    let to = Side::line(to, direction(kind, [false, true])?[0]);
    copy(call, to, line_in_array(call, array, (x, y), bytes)?, flat(bytes, 1))
}

fn between_arrays(
    call: &mut Call,
    to: InArray,
    from: InArray,
    bytes: u64,
    kind: u32,
) -> Result<Work> {
    direction(kind, [true, true])?;
    let [to, from] = [to, from].map(|(array, x, y)| line_in_array(call, array, (x, y), bytes));
    copy(call, to?, from?, flat(bytes, 1))
}

/// An array's columns count its elements, and so does the extent if either side is one.
fn box_between(
    call: &Call,
    to: CopySide,
    from: CopySide,
    extent: Extent,
    kind: u32,
) -> Result<Work> {
    let [to_device, from_device] = direction(kind, [to.array != 0, from.array != 0])?;
    let scaled = |extent: Extent, array: Handle| {
        let bytes =
            if array == 0 { 1 } else { call.objects.arrays.get(array)?.layout.format.bytes() };
        Ok::<_, Status>(Extent { width: extent.width.saturating_mul(bytes.into()), ..extent })
    };
    let side = |CopySide { array, position, pointer }, is_device| {
        require((array == 0) != (pointer.address == 0))?;
        let memory =
            if array == 0 { Memory::Linear { pointer, is_device } } else { Memory::Array(array) };
        Ok::<_, Status>(Side { memory, corner: scaled(position, array)? })
    };
    let extent = scaled(extent, to.array.max(from.array))?;
    copy(call, side(to, to_device)?, side(from, from_device)?, extent)
}

pub fn volume(call: &mut Call, parameters: Ptr<Copy3d>) -> Result<Work> {
    let Copy3d { from, to, extent, kind, .. } = call.get(parameters)?;
    box_between(call, to, from, extent, kind)
}

fn peer_volume(call: &mut Call, parameters: Ptr<PeerCopy3d>) -> Result<Work> {
    let PeerCopy3d { from, from_device, to, to_device, extent, .. } = call.get(parameters)?;
    device::check(from_device).and(device::check(to_device))?;
    box_between(call, to, from, extent, CopyKind::DeviceToDevice as u32)
}

pub fn as_parameters(transfer: &Transfer) -> Copy3d {
    let [from, to] = [transfer.from, transfer.to]
        .map(|side| CopySide { pointer: as_pointer(side), ..CopySide::default() });
    let kind = match (transfer.to_device, transfer.from_device) {
        (false, false) => CopyKind::Default,
        (true, false) => CopyKind::HostToDevice,
        (false, true) => CopyKind::DeviceToHost,
        (true, true) => CopyKind::DeviceToDevice,
    };
    Copy3d { from, to, extent: extent_of(transfer), kind: kind as u32, padding: 0 }
}
