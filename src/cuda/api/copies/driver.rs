//! The driver's copies, whose names or structs say what each side is.

use super::{Memory, Side, as_pointer, copy, extent_of, flat, line_in_array};
use crate::cuda::api::abi::{
    DriverCopy2d, DriverCopy3d, DriverPlace, DriverSide2d, DriverSide3d, Extent, MemoryType,
    PitchedPtr,
};
use crate::cuda::api::work::{Work, at_once, in_stream};
use crate::cuda::api::{Call, Handle, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{Strided, Transfer};

/// An array and an offset in bytes.
type InArray = (Handle, u64);

const DEVICE: bool = true;
const ANYWHERE: bool = false;

pub fn declare(table: &mut Table) {
    table.add_work("cuMemcpyAsync", line::<ANYWHERE, ANYWHERE>, in_stream).short("cuMemcpy");
    table
        .add_work("cuMemcpyHtoDAsync_v2", line::<DEVICE, ANYWHERE>, in_stream)
        .short("cuMemcpyHtoD_v2");
    table
        .add_work("cuMemcpyDtoHAsync_v2", line::<ANYWHERE, DEVICE>, in_stream)
        .short("cuMemcpyDtoH_v2");
    table
        .add_work("cuMemcpyDtoDAsync_v2", line::<DEVICE, DEVICE>, in_stream)
        .short("cuMemcpyDtoD_v2");
    table.add_work("cuMemcpyPeerAsync", peer, in_stream).short("cuMemcpyPeer");
    table
        .add_work("cuMemcpyHtoAAsync_v2", to_array::<ANYWHERE>, in_stream)
        .short("cuMemcpyHtoA_v2");
    table
        .add_work("cuMemcpyAtoHAsync_v2", from_array::<ANYWHERE>, in_stream)
        .short("cuMemcpyAtoH_v2");
    table.add_work("cuMemcpyDtoA_v2", to_array::<DEVICE>, at_once);
    table.add_work("cuMemcpyAtoD_v2", from_array::<DEVICE>, at_once);
    table.add_work("cuMemcpyAtoA_v2", between_arrays, at_once);
    table
        .add_work("cuMemcpy2DAsync_v2", rows, in_stream)
        .short("cuMemcpy2D_v2 cuMemcpy2DUnaligned_v2");
    table
        .add_work("cuMemcpy3DAsync_v2 cuMemcpy3DPeerAsync", volume, in_stream)
        .short("cuMemcpy3D_v2 cuMemcpy3DPeer");
}

fn line<const TO_DEVICE: bool, const FROM_DEVICE: bool>(
    call: &mut Call,
    to: u64,
    from: u64,
    bytes: u64,
) -> Result<Work> {
    copy(call, Side::line(to, TO_DEVICE), Side::line(from, FROM_DEVICE), flat(bytes, 1))
}

fn peer(
    call: &mut Call,
    (to, _): (u64, Handle),
    (from, _): (u64, Handle),
    bytes: u64,
) -> Result<Work> {
    line::<DEVICE, DEVICE>(call, to, from, bytes)
}

fn to_array<const FROM_DEVICE: bool>(
    call: &mut Call,
    to: InArray,
    from: u64,
    bytes: u64,
) -> Result<Work> {
    let to = line_in_array(call, to.0, (to.1, 0), bytes)?;
    copy(call, to, Side::line(from, FROM_DEVICE), flat(bytes, 1))
}

fn from_array<const TO_DEVICE: bool>(
    call: &mut Call,
    to: u64,
    from: InArray,
    bytes: u64,
) -> Result<Work> {
    let from = line_in_array(call, from.0, (from.1, 0), bytes)?;
    copy(call, Side::line(to, TO_DEVICE), from, flat(bytes, 1))
}

fn between_arrays(call: &mut Call, to: InArray, from: InArray, bytes: u64) -> Result<Work> {
    let [to, from] = [to, from].map(|(array, x)| line_in_array(call, array, (x, 0), bytes));
    copy(call, to?, from?, flat(bytes, 1))
}

fn side(place: DriverPlace, corner: Extent, pitch: u64, height: u64) -> Result<Side> {
    let linear = |address, is_device| {
        let pointer = PitchedPtr { address, pitch, width: 0, height };
        Memory::Linear { pointer, is_device }
    };
    let memory = match MemoryType::from_repr(place.memory_type).ok_or(Status::InvalidValue)? {
        MemoryType::Host => linear(place.host, ANYWHERE),
        MemoryType::Device => linear(place.device, DEVICE),
        MemoryType::Unified => linear(place.device, ANYWHERE),
        MemoryType::Array => Memory::Array(place.array),
    };
    Ok(Side { memory, corner })
}

fn rows(call: &mut Call, parameters: Ptr<DriverCopy2d>) -> Result<Work> {
    let DriverCopy2d { from, to, row_bytes, rows } = call.get(parameters)?;
    let [to, from] = [to, from].map(|DriverSide2d { x_bytes, y, place, pitch }| {
        side(place, Extent { width: x_bytes, height: y, depth: 0 }, pitch, 0)
    });
    copy(call, to?, from?, flat(row_bytes, rows))
}

/// A pitch or a height of zero is that of the box.
pub fn volume(call: &mut Call, parameters: Ptr<DriverCopy3d>) -> Result<Work> {
    let DriverCopy3d { from, to, extent } = call.get(parameters)?;
    let or = |given: u64, implied: u64| if given == 0 { implied } else { given };
    let [to, from] =
        [to, from].map(|DriverSide3d { position, level, place, pitch, height, .. }| {
            require(level == 0)?;
            let pitch = or(pitch, position.width.saturating_add(extent.width));
            side(place, position, pitch, or(height, position.height.saturating_add(extent.height)))
        });
    copy(call, to?, from?, extent)
}

pub fn as_parameters(transfer: &Transfer) -> DriverCopy3d {
    let side = |strided: Strided, is_device: bool| {
        let PitchedPtr { address, pitch, height, .. } = as_pointer(strided);
        let memory_type = if is_device { MemoryType::Device } else { MemoryType::Unified } as u32;
        let place = DriverPlace { memory_type, device: address, ..DriverPlace::default() };
        DriverSide3d { place, pitch, height, ..DriverSide3d::default() }
    };
    DriverCopy3d {
        from: side(transfer.from, transfer.from_device),
        to: side(transfer.to, transfer.to_device),
        extent: extent_of(transfer),
    }
}
