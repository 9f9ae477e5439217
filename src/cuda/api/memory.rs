//! Allocating and freeing device, pinned, registered and managed memory.

use super::abi::{Extent, PitchedPtr, flag};
use super::advice::Hints;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{MemoryKind, Release};

const PITCH_ALIGNMENT: u64 = 512;
const ALL_HOST_FLAGS: u32 = 7;
const ALL_REGISTER_FLAGS: u32 = 15;

/// What the APIs remember of an allocation.
#[derive(Default)]
pub struct Block {
    pub context: Handle,
    pub host_flags: u32,
    pub pool: Option<Handle>,
    pub hints: Hints,
    pub syncs_copies: bool,
}

pub fn declare(table: &mut Table) {
    table.add("cudaMalloc cuMemAlloc_v2", allocate);
    table.add("cuMemAllocPitch_v2", allocate_pitched).short("cudaMallocPitch");
    table.add("cudaMalloc3D", allocate_volume);
    table.add("cudaMallocManaged cuMemAllocManaged", allocate_managed);
    table
        .add("cudaHostAlloc cuMemHostAlloc", allocate_pinned)
        .short("cudaMallocHost cuMemAllocHost_v2");
    table.add("cudaHostRegister cuMemHostRegister_v2", register);
    table.add("cudaMemGetInfo cuMemGetInfo_v2", room);
    table.needs = Needs::Health;
    table.add("cudaFree cuMemFree_v2", free);
    table.add("cudaFreeHost cuMemFreeHost", free_pinned);
    table.add("cudaHostUnregister cuMemHostUnregister", unregister);
}

impl Call<'_> {
    pub fn own(&mut self, address: u64) -> Result<&mut Block> {
        let block = Block { context: self.context()?, ..Block::default() };
        Ok(self.objects.blocks.entry(address).insert_entry(block).into_mut())
    }

    /// The GPU has been told, and has finished with it.
    pub fn disown(&mut self, address: u64) {
        if let Some(Block { pool: Some(pool), .. }) = self.objects.blocks.remove(&address) {
            self.objects.pools.give_back(pool, address);
        }
    }

    pub fn release(&mut self, address: u64, how: Release) -> Result {
        self.refuse_if_unsafe()?;
        if address == 0 {
            return Ok(());
        }
        let pointer = self.gpu.pointer(address);
        let done = self.gpu.free(address, how)?;
        self.synchronize(&done)?;
        self.disown(address);
        match pointer
            .filter(|pointer| matches!(pointer.kind, MemoryKind::Pinned | MemoryKind::Managed))
        {
            Some(mapped) => self.unmap(address, mapped.size),
            None => Ok(()),
        }
    }

    pub fn free_blocks_of(&mut self, context: Handle) -> Result {
        let owned = self.objects.blocks.iter().filter(|(_, block)| block.context == context);
        for address in owned.map(|(&address, _)| address).collect::<Vec<_>>() {
            let how = self.gpu.pointer(address).and_then(|pointer| pointer.kind.release());
            how.map_or(Ok(()), |how| self.release(address, how))?;
        }
        Ok(())
    }
}

/// A failed allocation leaves a null pointer, as does an empty one.
fn begin(call: &mut Call, out: Ptr<u64>) -> Result {
    call.put(out, 0)?;
    call.refuse_if_unsafe()
}

fn device_memory(call: &mut Call, bytes: u64) -> Result<u64> {
    if bytes == 0 {
        return require(!call.is_driver()).map(|()| 0);
    }
    let address = call.gpu.allocate(bytes)?;
    call.own(address).map(|_| address)
}

fn allocate(call: &mut Call, out: Ptr<u64>, bytes: u64) -> Result {
    begin(call, out)?;
    let address = device_memory(call, bytes)?;
    call.put(out, address)
}

/// Gives the address and the pitch.
fn rows(call: &mut Call, row_bytes: u64, rows: u64) -> Result<(u64, u64)> {
    let pitch = row_bytes.checked_next_multiple_of(PITCH_ALIGNMENT).ok_or(Status::InvalidValue)?;
    let address = device_memory(call, pitch.saturating_mul(rows))?;
    Ok((address, if address == 0 { 0 } else { pitch }))
}

fn allocate_pitched(
    call: &mut Call,
    (out, pitch_out): (Ptr<u64>, Ptr<u64>),
    row_bytes: u64,
    height: u64,
    element_bytes: Option<u32>,
) -> Result {
    call.put(pitch_out, 0).and(begin(call, out))?;
    require(matches!(element_bytes, None | Some(4 | 8 | 16)))?;
    let (address, pitch) = rows(call, row_bytes, height)?;
    call.put(out, address).and(call.put(pitch_out, pitch))
}

fn allocate_volume(call: &mut Call, out: Ptr<PitchedPtr>, extent: Extent) -> Result {
    begin(call, Ptr::at(out.0))?;
    let Extent { width, height, depth } = extent;
    let (address, pitch) = rows(call, width, height.saturating_mul(depth))?;
    call.put(out, PitchedPtr { address, pitch, width, height })
}

/// Pinned or managed memory, which lies in the program.
fn host_memory(call: &mut Call, out: Ptr<u64>, kind: MemoryKind, bytes: u64, flags: u32) -> Result {
    if bytes == 0 {
        return Ok(());
    }
    let address = call.map(bytes)?;
    if let Err(failure) = call.gpu.adopt(kind, address, bytes) {
        return call.unmap(address, bytes).and(Err(failure.into()));
    }
    call.own(address)?.host_flags = flags;
    call.put(out, address)
}

fn allocate_managed(call: &mut Call, out: Ptr<u64>, bytes: u64, flags: u32) -> Result {
    begin(call, out)?;
    require(matches!(flags, flag::ATTACH_GLOBAL | flag::ATTACH_HOST))?;
    require(bytes > 0 || !call.is_driver())?;
    host_memory(call, out, MemoryKind::Managed, bytes, 0)
}

fn allocate_pinned(call: &mut Call, out: Ptr<u64>, bytes: u64, flags: Option<u32>) -> Result {
    begin(call, out)?;
    let flags = flags.unwrap_or(0);
    require(flags <= ALL_HOST_FLAGS)?;
    host_memory(call, out, MemoryKind::Pinned, bytes, flags)
}

fn kind_at(call: &Call, address: u64) -> Option<MemoryKind> {
    call.gpu.pointer(address).map(|pointer| pointer.kind)
}

fn register(call: &mut Call, address: u64, bytes: u64, flags: u32) -> Result {
    call.refuse_if_unsafe()?;
    require(bytes > 0 && flags <= ALL_REGISTER_FLAGS)?;
    require(matches!(kind_at(call, address), None | Some(MemoryKind::Registered)))?;
    for end in [address, address.saturating_add(bytes - 1)] {
        call.get(Ptr::<u8>::at(end))?;
    }
    call.gpu.adopt(MemoryKind::Registered, address, bytes)?;
    call.own(address)?.host_flags = flags;
    Ok(())
}

fn unregister(call: &mut Call, address: u64) -> Result {
    let pointer = call.gpu.pointer(address);
    let is_whole = pointer.is_none_or(|at| at.kind == MemoryKind::Registered && at.base == address);
    require(address != 0 && is_whole)?;
    call.release(address, Release::Registered)
}

fn free(call: &mut Call, address: u64) -> Result {
    if call.objects.graphs.has_allocated(address) {
        let work = call.gpu.all_work();
        return call.synchronize(&work).and(call.objects.graphs.set_live(address, false));
    }
    call.release(address, Release::Device)
}

fn free_pinned(call: &mut Call, address: u64) -> Result {
    call.release(address, Release::Pinned)
}

fn room(call: &mut Call, free: Ptr<u64>, total: Ptr<u64>) -> Result {
    let (free_bytes, total_bytes) = call.gpu.memory_info();
    call.offer(free, free_bytes).and(call.offer(total, total_bytes))
}
