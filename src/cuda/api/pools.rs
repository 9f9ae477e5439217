//! Stream-ordered memory. A pool only keeps count, since no address is ever used twice.

use std::collections::HashMap;

use super::abi::{Location, LocationType, PoolAttribute, PoolProperties};
use super::pointers::READ_WRITE;
use super::state::new_handle;
use super::work::Work;
use super::{Call, Handle, Handles, Ptr, Result, Status, Table, device, require};

/// A pool reserves memory in steps of this size.
const GRANULE: u64 = 32 << 20;
/// `cudaMemAllocationTypePinned`.
const PINNED: u32 = 1;

struct Pool {
    /// In the order of [`PoolAttribute`], which counts from 1.
    values: [u64; 9],
    sizes: HashMap<u64, u64>,
}

pub struct Pools {
    all: Handles<Pool>,
    default: Handle,
    current: Handle,
}

impl Default for Pools {
    fn default() -> Self {
        let default = new_handle();
        Self { all: Handles([(default, Pool::new())].into()), default, current: default }
    }
}

impl Pool {
    fn new() -> Self {
        Self { values: [0, 1, 1, 1, 0, 0, 0, 0, 0], sizes: HashMap::new() }
    }

    fn value(&mut self, attribute: PoolAttribute) -> &mut u64 {
        &mut self.values[attribute as usize]
    }

    fn take(&mut self, address: u64, bytes: u64) {
        use PoolAttribute::*;
        self.sizes.insert(address, bytes);
        *self.value(UsedMemCurrent) += bytes;
        let used = *self.value(UsedMemCurrent);
        let reserved = used.next_multiple_of(GRANULE);
        for (attribute, least) in
            [(UsedMemHigh, used), (ReservedMemCurrent, reserved), (ReservedMemHigh, reserved)]
        {
            *self.value(attribute) = least.max(*self.value(attribute));
        }
    }

    fn trim(&mut self, keep: u64) {
        let needed = keep.max(*self.value(PoolAttribute::UsedMemCurrent));
        let reserved = self.value(PoolAttribute::ReservedMemCurrent);
        *reserved = needed.min(*reserved).next_multiple_of(GRANULE);
    }
}

impl Pools {
    pub fn give_back(&mut self, pool: Handle, address: u64) {
        if let Ok(pool) = self.all.get_mut(pool) {
            *pool.value(PoolAttribute::UsedMemCurrent) -= pool.sizes.remove(&address).unwrap_or(0);
            let threshold = *pool.value(PoolAttribute::ReleaseThreshold);
            pool.trim(threshold);
        }
    }
}

pub fn declare(table: &mut Table) {
    table
        .add("cudaMallocFromPoolAsync cuMemAllocFromPoolAsync", allocate)
        .short("cudaMallocAsync cuMemAllocAsync");
    table.add("cudaFreeAsync cuMemFreeAsync", free);
    table.add("cudaDeviceGetDefaultMemPool cuDeviceGetDefaultMemPool", default);
    table.add("cudaDeviceGetMemPool cuDeviceGetMemPool", current);
    table.add("cudaDeviceSetMemPool cuDeviceSetMemPool", set_current);
    table.add("cudaMemPoolCreate cuMemPoolCreate", create);
    table.add("cudaMemPoolDestroy cuMemPoolDestroy", destroy);
    table.add("cudaMemPoolGetAttribute cuMemPoolGetAttribute", attribute);
    table.add("cudaMemPoolSetAttribute cuMemPoolSetAttribute", set_attribute);
    table.add("cudaMemPoolTrimTo cuMemPoolTrimTo", trim);
    table.add("cudaMemPoolGetAccess cuMemPoolGetAccess", access);
    table.add("cudaMemPoolSetAccess cuMemPoolSetAccess", set_access);
}

fn pool<'a>(call: &'a mut Call, handle: Handle) -> Result<&'a mut Pool> {
    call.objects.pools.all.get_mut(handle).or(Err(Status::InvalidValue))
}

fn allocate(
    call: &mut Call,
    out: Ptr<u64>,
    bytes: u64,
    from: Option<Handle>,
    given: Handle,
) -> Result {
    call.put(out, 0)?;
    let from = from.unwrap_or(call.objects.pools.current);
    pool(call, from)?;
    if bytes == 0 {
        return Ok(());
    }
    if call.captures_in(given) {
        let address = call.allocate_for_graph(bytes)?;
        return call.submit(Some(given), Work::Allocate(address)).and(call.put(out, address));
    }
    let stream = call.live_stream(given)?;
    let address = call.gpu.allocate_in(stream, bytes)?;
    call.own(address)?.pool = Some(from);
    pool(call, from)?.take(address, bytes);
    call.put(out, address)
}

fn free(call: &mut Call, address: u64, given: Handle) -> Result {
    if address == 0 {
        return Ok(());
    }
    if call.objects.graphs.has_allocated(address) {
        return call.submit(Some(given), Work::Free(address));
    }
    require(!call.captures_in(given))?;
    let stream = call.live_stream(given)?;
    call.gpu.free_in(stream, address)?;
    call.disown(address);
    Ok(())
}

fn default(call: &mut Call, out: Ptr<Handle>, device: i32) -> Result {
    device::check(device).and_then(|()| call.put(out, call.objects.pools.default))
}

fn current(call: &mut Call, out: Ptr<Handle>, device: i32) -> Result {
    device::check(device).and_then(|()| call.put(out, call.objects.pools.current))
}

fn set_current(call: &mut Call, device: i32, handle: Handle) -> Result {
    device::check(device).and(pool(call, handle))?;
    call.objects.pools.current = handle;
    Ok(())
}

fn check_location(call: &Call, location: Location) -> Result {
    match LocationType::from_repr(location.kind).ok_or(Status::InvalidValue)? {
        LocationType::Device => device::check(location.id),
        _ => Err(call.unsupported("a memory pool for the host")),
    }
}

pub fn check_properties(call: &Call, properties: &PoolProperties) -> Result {
    check_location(call, properties.location)?;
    if properties.kind != PINNED || properties.handle_types != 0 {
        return Err(call.unsupported("a memory pool that is managed, or shared between processes"));
    }
    Ok(())
}

fn create(call: &mut Call, out: Ptr<Handle>, properties: Ptr<PoolProperties>) -> Result {
    check_properties(call, &call.get(properties)?)?;
    let handle = call.objects.pools.all.add(Pool::new());
    call.put(out, handle)
}

fn destroy(call: &mut Call, handle: Handle) -> Result {
    let pools = &mut call.objects.pools;
    require(handle != pools.default && pools.all.remove(handle).is_ok())?;
    if pools.current == handle {
        pools.current = pools.default;
    }
    Ok(())
}

/// The switches are `int`s, and the others are sizes.
fn is_switch(number: u32) -> bool {
    number < PoolAttribute::ReleaseThreshold as u32
}

fn attribute(call: &mut Call, handle: Handle, number: u32, out: u64) -> Result {
    let attribute = PoolAttribute::from_repr(number).ok_or(Status::InvalidValue)?;
    let value = *pool(call, handle)?.value(attribute);
    if is_switch(number) {
        call.put(Ptr::at(out), value as u32)
    } else {
        call.put(Ptr::at(out), value)
    }
}

fn set_attribute(call: &mut Call, handle: Handle, number: u32, from: u64) -> Result {
    use PoolAttribute::*;
    let attribute = PoolAttribute::from_repr(number).ok_or(Status::InvalidValue)?;
    let value = if is_switch(number) {
        call.get(Ptr::<u32>::at(from))?.into()
    } else {
        call.get(Ptr::at(from))?
    };
    let pool = pool(call, handle)?;
    *pool.value(attribute) = match (attribute, value) {
        (ReservedMemHigh, 0) => *pool.value(ReservedMemCurrent),
        (UsedMemHigh, 0) => *pool.value(UsedMemCurrent),
        _ => require(number <= ReleaseThreshold as u32).map(|()| value)?,
    };
    Ok(())
}

fn trim(call: &mut Call, handle: Handle, keep: u64) -> Result {
    pool(call, handle).map(|pool| pool.trim(keep))
}

fn access(call: &mut Call, out: Ptr<u32>, handle: Handle, location: Ptr<Location>) -> Result {
    pool(call, handle)?;
    check_location(call, call.get(location)?)?;
    call.put(out, READ_WRITE)
}

/// The one device cannot be denied its own pool.
fn set_access(call: &mut Call, handle: Handle, rights: Ptr<[u32; 3]>, count: u64) -> Result {
    pool(call, handle)?;
    call.list(rights, count)?.into_iter().try_for_each(|[kind, id, flags]| {
        check_location(call, Location { kind, id: id as i32 }).and(require(flags == READ_WRITE))
    })
}
