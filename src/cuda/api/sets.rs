//! Filling memory with a value.

use super::abi::{self, PitchedPtr, SetNode};
use super::work::{Work, in_stream};
use super::{Call, Handle, Ptr, Result, Table, require};
use crate::cuda::gpu::{Extent, Strided};

#[derive(Clone, Copy)]
pub struct Set {
    pub to: Strided,
    pub extent: Extent,
    value: [u8; 8],
    element_bytes: usize,
}

impl Set {
    pub fn pattern(&self) -> &[u8] {
        &self.value[..self.element_bytes]
    }

    pub fn as_node(&self) -> SetNode {
        SetNode {
            address: self.to.address,
            pitch: self.to.pitch,
            value: u64::from_le_bytes(self.value) as u32,
            element_bytes: self.element_bytes as u32,
            width: self.extent.row_bytes / self.element_bytes as u64,
            height: self.extent.rows,
        }
    }
}

pub fn declare(table: &mut Table) {
    table.add_work("cudaMemsetAsync", line_of_bytes, in_stream).short("cudaMemset");
    table.add_work("cudaMemset2DAsync", rows_of_bytes, in_stream).short("cudaMemset2D");
    table.add_work("cudaMemset3DAsync", volume, in_stream).short("cudaMemset3D");
    table.add_work("cuMemsetD8Async", line::<u8>, in_stream).short("cuMemsetD8_v2");
    table.add_work("cuMemsetD16Async", line::<u16>, in_stream).short("cuMemsetD16_v2");
    table.add_work("cuMemsetD32Async", line::<u32>, in_stream).short("cuMemsetD32_v2");
    table.add_work("cuMemsetD2D8Async", rows::<u8>, in_stream).short("cuMemsetD2D8_v2");
    table.add_work("cuMemsetD2D16Async", rows::<u16>, in_stream).short("cuMemsetD2D16_v2");
    table.add_work("cuMemsetD2D32Async", rows::<u32>, in_stream).short("cuMemsetD2D32_v2");
    table.add("cuStreamWriteValue32 cuStreamWriteValue32_v2", write_value::<u32>);
    table.add("cuStreamWriteValue64 cuStreamWriteValue64_v2", write_value::<u64>);
}

fn set<T: Into<u64>>(to: Strided, value: T, [width, rows, slices]: [u64; 3]) -> Result<Work> {
    let element_bytes = size_of::<T>();
    require(rows <= 1 || to.pitch.is_multiple_of(element_bytes as u64))?;
    let extent = Extent { row_bytes: width.saturating_mul(element_bytes as u64), rows, slices };
    let set = Set { to, extent, value: value.into().to_le_bytes(), element_bytes };
    Ok(if [width, rows, slices].contains(&0) { Work::Nothing } else { Work::Set(set) })
}

fn line<T: Into<u64>>(_: &mut Call, address: u64, value: T, count: u64) -> Result<Work> {
    set(Strided::at(address), value, [count, 1, 1])
}

fn rows<T: Into<u64>>(
    _: &mut Call,
    address: u64,
    pitch: u64,
    value: T,
    width: u64,
    height: u64,
) -> Result<Work> {
    set(Strided { pitch, ..Strided::at(address) }, value, [width, height, 1])
}

fn line_of_bytes(call: &mut Call, address: u64, value: i32, bytes: u64) -> Result<Work> {
    line(call, address, value as u8, bytes)
}

fn rows_of_bytes(
    call: &mut Call,
    address: u64,
    pitch: u64,
    value: i32,
    width: u64,
    height: u64,
) -> Result<Work> {
    rows(call, address, pitch, value as u8, width, height)
}

fn volume(_: &mut Call, to: PitchedPtr, value: i32, extent: abi::Extent) -> Result<Work> {
    let slice_pitch = to.pitch.saturating_mul(to.height);
    let to = Strided { address: to.address, pitch: to.pitch, slice_pitch };
    set(to, value as u8, [extent.width, extent.height, extent.depth])
}

pub fn from_node(call: &mut Call, node: Ptr<SetNode>) -> Result<Work> {
    let SetNode { address, pitch, value, element_bytes, width, height } = call.get(node)?;
    require(matches!(element_bytes, 1 | 2 | 4) && width > 0 && height > 0)?;
    match element_bytes {
        1 => rows(call, address, pitch, value as u8, width, height),
        2 => rows(call, address, pitch, value as u16, width, height),
        _ => rows(call, address, pitch, value, width, height),
    }
}

fn write_value<T: Into<u64>>(
    call: &mut Call,
    stream: Handle,
    address: u64,
    value: T,
    _flags: u32,
) -> Result {
    let work = line(call, address, value, 1)?;
    call.submit(Some(stream), work)
}
