//! Questions about an address. The host and the device know pinned and managed memory by
//! the same one.

use super::abi::{MemoryType, PointerAttribute, PointerAttributes, RuntimeMemoryType, flag};
use super::memory::Block;
use super::{Call, Needs, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{MemoryKind, Pointer};

pub const NO_DEVICE: i32 = -2;
/// Both bits of `CU_POINTER_ATTRIBUTE_ACCESS_FLAG_READWRITE`.
pub const READ_WRITE: u32 = 3;

pub fn declare(table: &mut Table) {
    table.needs = Needs::Initialisation;
    table.add("cudaPointerGetAttributes", describe);
    table.add("cuPointerGetAttribute", attribute);
    table.add("cuPointerGetAttributes", attributes);
    table.add("cuPointerSetAttribute", set_attribute);
    table.needs = Needs::Context;
    table.add("cuMemGetAddressRange_v2", range);
    table.add("cudaHostGetDevicePointer cuMemHostGetDevicePointer_v2", device_address);
    table.add("cudaHostGetFlags cuMemHostGetFlags", host_flags);
}

fn is_on_host(pointer: Pointer) -> bool {
    pointer.kind.is_page_locked() || pointer.kind == MemoryKind::Managed
}

fn describe(call: &mut Call, out: u64, address: u64) -> Result {
    let pointer = call.gpu.pointer(address);
    let kind = match pointer.map(|pointer| pointer.kind) {
        None => RuntimeMemoryType::Unregistered,
        Some(MemoryKind::Managed) => RuntimeMemoryType::Managed,
        Some(kind) if kind.is_page_locked() => RuntimeMemoryType::Host,
        Some(_) => RuntimeMemoryType::Device,
    };
    let attributes = PointerAttributes {
        kind: kind as u32,
        device: pointer.map_or(NO_DEVICE, |_| 0),
        device_address: pointer.map_or(0, |_| address),
        host_address: if pointer.is_none_or(is_on_host) { address } else { 0 },
    };
    call.put(Ptr::at(out), attributes)
}

/// Writes one attribute, or its default where the address has none. Tells whether it has.
fn put_attribute(call: &mut Call, out: u64, number: u32, address: u64) -> Result<bool> {
    use PointerAttribute::*;
    let attribute = PointerAttribute::from_repr(number).ok_or(Status::InvalidValue)?;
    let current = call.thread.contexts.last().copied().unwrap_or(0);
    let value = call.gpu.pointer(address).and_then(|pointer| {
        let block = call.objects.blocks.get(&pointer.base);
        Some(match attribute {
            Context => block.map_or(current, |block| block.context),
            MemoryType if pointer.kind.is_page_locked() => self::MemoryType::Host as u64,
            MemoryType => self::MemoryType::Device as u64,
            DevicePointer => address,
            HostPointer => is_on_host(pointer).then_some(address)?,
            SyncMemops => block.is_some_and(|block| block.syncs_copies).into(),
            BufferId => pointer.id,
            IsManaged => (pointer.kind == MemoryKind::Managed).into(),
            DeviceOrdinal => 0,
            RangeStartAddr => pointer.base,
            RangeSize => pointer.size,
            Mapped => 1,
            AccessFlags => READ_WRITE.into(),
            MempoolHandle => block.and_then(|block| block.pool).unwrap_or(0),
        })
    });
    match attribute {
        DeviceOrdinal => call.put(Ptr::at(out), value.map_or(NO_DEVICE, |_| 0))?,
        MemoryType | SyncMemops | IsManaged | Mapped | AccessFlags => {
            call.put(Ptr::at(out), value.unwrap_or(0) as u32)?;
        }
        _ => call.put(Ptr::at(out), value.unwrap_or(0))?,
    }
    Ok(value.is_some())
}

fn attribute(call: &mut Call, out: u64, number: u32, address: u64) -> Result {
    require(call.gpu.pointer(address).is_some())?;
    require(put_attribute(call, out, number, address)?)
}

fn attributes(
    call: &mut Call,
    count: u32,
    numbers: Ptr<u32>,
    outs: Ptr<u64>,
    address: u64,
) -> Result {
    let (numbers, outs) = (call.list(numbers, count.into())?, call.list(outs, count.into())?);
    let mut pairs = numbers.into_iter().zip(outs);
    pairs.try_for_each(|(number, out)| put_attribute(call, out, number, address).map(drop))
}

fn block_at<'a>(
    call: &'a mut Call,
    address: u64,
    is_right: fn(MemoryKind) -> bool,
) -> Result<&'a mut Block> {
    let pointer = call.gpu.pointer(address).filter(|pointer| is_right(pointer.kind));
    pointer
        .and_then(|pointer| call.objects.blocks.get_mut(&pointer.base))
        .ok_or(Status::InvalidValue)
}

fn set_attribute(call: &mut Call, value: u64, number: u32, address: u64) -> Result {
    require(number == PointerAttribute::SyncMemops as u32)?;
    block_at(call, address, |_| true)?.syncs_copies = call.get(Ptr::<u32>::at(value))? != 0;
    Ok(())
}

fn range(call: &mut Call, base: Ptr<u64>, size: Ptr<u64>, address: u64) -> Result {
    let pointer = call.gpu.pointer(address).ok_or(Status::SymbolNotFound)?;
    call.offer(base, pointer.base).and(call.offer(size, pointer.size))
}

fn device_address(call: &mut Call, out: Ptr<u64>, address: u64, flags: u32) -> Result {
    call.put(out, 0).and(require(flags == 0))?;
    block_at(call, address, MemoryKind::is_page_locked)?;
    call.put(out, address)
}

fn host_flags(call: &mut Call, out: Ptr<u32>, address: u64) -> Result {
    let flags = block_at(call, address, MemoryKind::is_page_locked)?.host_flags;
    call.put(out, flags | flag::HOST_MAPPED)
}
