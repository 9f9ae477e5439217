//! Limits and preferences of the device. Only the heap's size changes what a kernel does.

use super::abi::Limit;
use super::{Call, Ptr, Result, Status, Table, require};

pub const LAST_CACHE_PREFERENCE: u32 = 3;
const FOUR_BYTE_BANKS: u32 = 1;
const MOST_STACK_BYTES: u64 = 512 << 10;
pub const LEAST_PRIORITY: i32 = 0;
pub const GREATEST_PRIORITY: i32 = -5;

pub struct Limits {
    /// In the order of [`Limit`].
    values: [u64; 7],
    cache_preference: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self { values: [1024, 8_650_752, 0, 0, 2048, 64, 9_830_400], cache_preference: 0 }
    }
}

pub fn declare(table: &mut Table) {
    table.add("cudaDeviceGetLimit cudaThreadGetLimit cuCtxGetLimit", get);
    table.add("cudaDeviceSetLimit cudaThreadSetLimit cuCtxSetLimit", set);
    table.add("cudaDeviceGetCacheConfig cudaThreadGetCacheConfig cuCtxGetCacheConfig", cache);
    table.add("cudaDeviceSetCacheConfig cudaThreadSetCacheConfig cuCtxSetCacheConfig", set_cache);
    table.add("cudaDeviceGetSharedMemConfig cuCtxGetSharedMemConfig", banks);
    table.add("cudaDeviceSetSharedMemConfig cuCtxSetSharedMemConfig", set_banks);
    table.add("cudaDeviceGetStreamPriorityRange cuCtxGetStreamPriorityRange", priorities);
    table.add("cudaCtxResetPersistingL2Cache cuCtxResetPersistingL2Cache", has_no_effect);
    table.add("cudaProfilerStart cudaProfilerStop cuProfilerStart cuProfilerStop", has_no_effect);
}

fn limit(number: u32) -> Result<Limit> {
    let limit = Limit::from_repr(number).ok_or(Status::InvalidValue)?;
    Status::UnsupportedLimit.unless(limit != Limit::DevRuntimeSyncDepth).map(|()| limit)
}

fn get(call: &mut Call, out: Ptr<u64>, number: u32) -> Result {
    match limit(number)? {
        Limit::MallocHeapSize => call.put(out, call.gpu.heap_limit()),
        limit => call.put(out, call.objects.limits.values[limit as usize]),
    }
}

fn set(call: &mut Call, number: u32, mut value: u64) -> Result {
    let limit = limit(number)?;
    match limit {
        Limit::MallocHeapSize => call.gpu.set_heap_limit(value),
        Limit::MaxL2FetchGranularity => require(value <= 128)?,
        Limit::StackSize => {
            require(value <= MOST_STACK_BYTES)?;
            value = value.next_multiple_of(16);
        }
        _ => {}
    }
    call.objects.limits.values[limit as usize] = value;
    Ok(())
}

fn cache(call: &mut Call, out: Ptr<u32>) -> Result {
    call.put(out, call.objects.limits.cache_preference)
}

fn set_cache(call: &mut Call, preference: u32) -> Result {
    require(preference <= LAST_CACHE_PREFERENCE)?;
    call.objects.limits.cache_preference = preference;
    Ok(())
}

fn banks(call: &mut Call, out: Ptr<u32>) -> Result {
    call.put(out, FOUR_BYTE_BANKS)
}

/// Only Kepler could change them.
pub fn set_banks(_: &mut Call, width: u32) -> Result {
    require(width <= 2)
}

fn priorities(call: &mut Call, least: Ptr<i32>, greatest: Ptr<i32>) -> Result {
    call.offer(least, LEAST_PRIORITY)?;
    call.offer(greatest, GREATEST_PRIORITY)
}

/// There is no cache to reset, and no profiler to tell.
fn has_no_effect(_: &mut Call) -> Result {
    Ok(())
}
