//! Copies. Every form becomes two [`Side`]s and an extent in bytes, and then a `Transfer`.

pub mod driver;
pub mod runtime;

use super::abi::{Extent, PitchedPtr};
use super::work::Work;
use super::{Call, Handle, Result, Status, Table, require};
use crate::cuda::gpu::{self, Strided, Transfer};

#[derive(Clone, Copy)]
enum Memory {
    /// `is_device` tells whether the call demands that it is.
    Linear {
        pointer: PitchedPtr,
        is_device: bool,
    },
    Array(Handle),
}

#[derive(Clone, Copy)]
struct Side {
    memory: Memory,
    /// Its `width` is in bytes.
    corner: Extent,
}

pub fn declare(table: &mut Table) {
    runtime::declare(table);
    driver::declare(table);
}

fn flat(width: u64, height: u64) -> Extent {
    Extent { width, height, depth: 1 }
}

impl Side {
    fn rows(address: u64, pitch: u64, is_device: bool) -> Self {
        let pointer = PitchedPtr { address, pitch, ..PitchedPtr::default() };
        Self { memory: Memory::Linear { pointer, is_device }, corner: Extent::default() }
    }

    fn line(address: u64, is_device: bool) -> Self {
        Self::rows(address, 0, is_device)
    }

    fn array(array: Handle, width: u64, height: u64) -> Self {
        Self { memory: Memory::Array(array), corner: Extent { width, height, depth: 0 } }
    }

    /// Where the box starts, and whether that must be device memory.
    fn locate(self, call: &Call, extent: Extent) -> Result<(Strided, bool)> {
        let Self { corner, .. } = self;
        let end = |side: fn(Extent) -> u64| side(corner).saturating_add(side(extent));
        let (right, bottom) = (end(|all| all.width), end(|all| all.height));
        let (pointer, is_device) = match self.memory {
            Memory::Linear { pointer, is_device } => {
                let has_rows = extent.height > 1 || extent.depth > 1;
                let has_slices = end(|all| all.depth) > 1;
                Status::InvalidPitchValue.unless(!has_rows || extent.width <= pointer.pitch)?;
                Status::InvalidPitchValue.unless(!has_slices || extent.height <= pointer.height)?;
                require(pointer.pitch == 0 || right <= pointer.pitch)?;
                require(!has_slices || bottom <= pointer.height)?;
                (pointer, is_device)
            }
            Memory::Array(array) => {
                let (pointer, slices) = call.objects.arrays.get(array)?.rows();
                require(right <= pointer.pitch && bottom <= pointer.height)?;
                require(end(|all| all.depth) <= slices)?;
                (pointer, true)
            }
        };
        let (pitch, slice_pitch) = (pointer.pitch, pointer.pitch.saturating_mul(pointer.height));
        let steps = [
            corner.width,
            corner.height.wrapping_mul(pitch),
            corner.depth.wrapping_mul(slice_pitch),
        ];
        let address = steps.into_iter().fold(pointer.address, u64::wrapping_add);
        Ok((Strided { address, pitch, slice_pitch }, is_device))
    }
}

fn copy(call: &Call, to: Side, from: Side, extent: Extent) -> Result<Work> {
    if [extent.width, extent.height, extent.depth].contains(&0) {
        return Ok(Work::Nothing);
    }
    let ((to, to_device), (from, from_device)) =
        (to.locate(call, extent)?, from.locate(call, extent)?);
    let extent = gpu::Extent { row_bytes: extent.width, rows: extent.height, slices: extent.depth };
    Ok(Work::Copy(Transfer { to, from, extent, to_device, from_device }))
}

/// For the old calls that see an array as one line, which runs on from row to row.
fn line_in_array(call: &Call, array: Handle, (x_bytes, y): (u64, u64), bytes: u64) -> Result<Side> {
    let (rows, _) = call.objects.arrays.get(array)?.rows();
    let start = y.saturating_mul(rows.pitch).saturating_add(x_bytes);
    require(start.saturating_add(bytes) <= rows.pitch * rows.height)?;
    Ok(Side::line(rows.address + start, true))
}

/// One side of a copy that is made already, as a node's parameters tell it.
fn as_pointer(side: Strided) -> PitchedPtr {
    let height = side.slice_pitch.checked_div(side.pitch).unwrap_or(0);
    PitchedPtr { address: side.address, pitch: side.pitch, width: side.pitch, height }
}

fn extent_of(transfer: &Transfer) -> Extent {
    let gpu::Extent { row_bytes, rows, slices } = transfer.extent;
    Extent { width: row_bytes, height: rows, depth: slices }
}
