//! Contexts. All of a process's share its GPU, and each owns the memory and modules made in it.

use super::abi::flag;
use super::state::Objects;
use super::{Call, Handle, Handles, Needs, Ptr, Result, Status, Table, device, require};

const API_VERSION: u32 = 3020;
const ALL_FLAGS: u32 = 0xff;
/// `cudaInitDeviceFlagsAreValid`.
const FLAGS_ARE_VALID: u32 = 1;

#[derive(Clone, Copy)]
struct Context {
    flags: u32,
    is_active: bool,
}

pub struct Contexts {
    all: Handles<Context>,
    primary: Handle,
    retained: u32,
    is_retained_by_runtime: bool,
}

impl Contexts {
    pub fn new() -> Self {
        let mut all = Handles::default();
        let primary = all.add(Context { flags: 0, is_active: false });
        Self { all, primary, retained: 0, is_retained_by_runtime: false }
    }

    fn primary(&mut self) -> &mut Context {
        &mut self.all.0[&self.primary]
    }
}

pub fn declare(table: &mut Table) {
    table.needs = Needs::Initialisation;
    table.add("cudaSetDevice", set_device);
    table.add("cudaInitDevice", init_device);
    table.add("cudaSetDeviceFlags", set_device_flags);
    table.add("cudaGetDeviceFlags cuCtxGetFlags", flags);
    table.add("cudaDeviceReset cudaThreadExit", reset_device);
    table.add("cuDevicePrimaryCtxRetain", retain);
    table.add("cuDevicePrimaryCtxRelease cuDevicePrimaryCtxRelease_v2", release);
    table.add("cuDevicePrimaryCtxReset cuDevicePrimaryCtxReset_v2", reset);
    table.add("cuDevicePrimaryCtxSetFlags cuDevicePrimaryCtxSetFlags_v2", set_primary_flags);
    table.add("cuDevicePrimaryCtxGetState", primary_state);
    table.add("cuCtxCreate_v4", create).short("cuCtxCreate_v2");
    table.add("cuCtxCreate_v3", create_with_affinity);
    table.add("cuCtxDestroy_v2", destroy);
    table.add("cuCtxGetCurrent", current);
    table.add("cuCtxSetCurrent", set_current);
    table.add("cuCtxPushCurrent_v2", push);
    table.add("cuCtxPopCurrent_v2", pop);
    table.add("cuCtxSetFlags", set_flags);
    table.add("cuCtxGetDevice_v2", device_of).short("cuCtxGetDevice");
    table.add("cuCtxGetApiVersion", api_version);
    table.add("cuCtxGetId", id);
    table.needs = Needs::Health;
    table
        .add("cuCtxSynchronize_v2", synchronize)
        .short("cuCtxSynchronize cudaDeviceSynchronize cudaThreadSynchronize");
}

impl Call<'_> {
    /// The current one. Where there is none, the runtime makes the primary context current.
    pub fn context(&mut self) -> Result<Handle> {
        if !self.is_driver() {
            if self.thread.contexts.is_empty() {
                self.thread.contexts.push(self.contexts.primary);
            }
            if self.thread.contexts.last() == Some(&self.contexts.primary) {
                self.activate_for_runtime();
            }
        }
        let &handle = self.thread.contexts.last().ok_or(Status::DeviceUninitialized)?;
        self.given_context(handle)
    }

    /// Null means the current one.
    fn given_context(&mut self, handle: Handle) -> Result<Handle> {
        if handle == 0 {
            return self.context();
        }
        let context = self.contexts.all.get(handle).or(Err(Status::DeviceUninitialized))?;
        Status::ContextIsDestroyed.unless(context.is_active).map(|()| handle)
    }

    fn activate_for_runtime(&mut self) {
        let contexts = &mut self.contexts;
        contexts.retained += u32::from(!contexts.is_retained_by_runtime);
        (contexts.is_retained_by_runtime, contexts.primary().is_active) = (true, true);
    }

    fn deactivate(&mut self, handle: Handle) -> Result {
        let work = self.gpu.all_work();
        // A failed kernel is the usual reason to reset, and no reason for the reset to fail.
        let _ = self.synchronize(&work);
        *self.contexts.all.get_mut(handle)? = Context { flags: 0, is_active: false };
        self.unload_modules_of(handle);
        if self.contexts.all.0.values().any(|context| context.is_active) {
            return self.free_blocks_of(handle);
        }
        self.gpu.reset();
        self.objects = Objects::default();
        self.restore_managed_variables()
    }
}

fn check_flags(flags: u32) -> Result<u32> {
    require(flags <= ALL_FLAGS && (flags & flag::CONTEXT_SCHEDULING).count_ones() <= 1)?;
    Ok(flags)
}

fn set_device(call: &mut Call, device: i32) -> Result {
    init_device(call, device, 0, 0)?;
    let primary = call.contexts.primary;
    set_current(call, primary)
}

fn init_device(call: &mut Call, device: i32, device_flags: u32, flags: u32) -> Result {
    device::check(device)?;
    if flags == FLAGS_ARE_VALID {
        set_device_flags(call, device_flags)?;
    }
    call.activate_for_runtime();
    Ok(())
}

fn set_device_flags(call: &mut Call, flags: u32) -> Result {
    set_primary_flags(call, 0, flags)
}

fn set_primary_flags(call: &mut Call, device: i32, flags: u32) -> Result {
    device::check(device)?;
    call.contexts.primary().flags = check_flags(flags)? & !flag::CONTEXT_MAP_HOST;
    Ok(())
}

fn set_flags(call: &mut Call, flags: u32) -> Result {
    let handle = call.context()?;
    call.contexts.all.get_mut(handle)?.flags = check_flags(flags)?;
    Ok(())
}

fn flags(call: &mut Call, out: Ptr<u32>) -> Result {
    let handle = call.context()?;
    let implied = if handle == call.contexts.primary { flag::CONTEXT_MAP_HOST } else { 0 };
    call.put(out, call.contexts.all.get(handle)?.flags | implied)
}

fn retain(call: &mut Call, out: Ptr<Handle>, device: i32) -> Result {
    device::check(device)?;
    call.put(out, call.contexts.primary)?;
    call.contexts.retained += 1;
    call.contexts.primary().is_active = true;
    Ok(())
}

fn release(call: &mut Call, device: i32) -> Result {
    device::check(device)?;
    let retained = call.contexts.retained.checked_sub(1).ok_or(Status::DeviceUninitialized)?;
    call.contexts.retained = retained;
    if retained == 0 { reset_device(call) } else { Ok(()) }
}

fn reset(call: &mut Call, device: i32) -> Result {
    device::check(device)?;
    reset_device(call)
}

fn reset_device(call: &mut Call) -> Result {
    let primary = call.contexts.primary;
    call.deactivate(primary)
}

fn primary_state(call: &mut Call, device: i32, flags: Ptr<u32>, active: Ptr<i32>) -> Result {
    device::check(device)?;
    let primary = *call.contexts.primary();
    call.put(flags, primary.flags)?;
    call.put(active, primary.is_active.into())
}

fn create(
    call: &mut Call,
    out: Ptr<Handle>,
    extras: Option<u64>,
    flags: u32,
    device: i32,
) -> Result {
    device::check(device)?;
    // The extras are a list of affinities, its length, and a pointer for sharing with graphics.
    if let Some(extras @ 1..) = extras
        && let [_, count, graphics] = call.get(Ptr::<[u64; 3]>::at(extras))?
        && (count as u32 != 0 || graphics != 0)
    {
        return Err(call.unsupported("cuCtxCreate with an affinity or for graphics"));
    }
    let handle = call.contexts.all.add(Context { flags: check_flags(flags)?, is_active: true });
    call.thread.contexts.push(handle);
    call.put(out, handle)
}

fn create_with_affinity(
    call: &mut Call,
    out: Ptr<Handle>,
    (_affinities, count): (u64, i32),
    flags: u32,
    device: i32,
) -> Result {
    if count != 0 {
        return Err(call.unsupported("cuCtxCreate with an affinity"));
    }
    create(call, out, None, flags, device)
}

fn destroy(call: &mut Call, handle: Handle) -> Result {
    require(handle != 0)?;
    Status::DeviceUninitialized.unless(call.given_context(handle)? != call.contexts.primary)?;
    call.thread.contexts.pop_if(|current| *current == handle);
    call.deactivate(handle)
}

fn current(call: &mut Call, out: Ptr<Handle>) -> Result {
    call.put(out, call.thread.contexts.last().copied().unwrap_or(0))
}

fn set_current(call: &mut Call, handle: Handle) -> Result {
    Status::DeviceUninitialized.unless(handle == 0 || call.contexts.all.get(handle).is_ok())?;
    call.thread.contexts.pop();
    call.thread.contexts.extend(Some(handle).filter(|&handle| handle != 0));
    Ok(())
}

fn push(call: &mut Call, handle: Handle) -> Result {
    require(handle != 0)?;
    call.contexts.all.get(handle).or(Err(Status::DeviceUninitialized))?;
    call.thread.contexts.push(handle);
    Ok(())
}

fn pop(call: &mut Call, out: Ptr<Handle>) -> Result {
    let handle = call.thread.contexts.pop().ok_or(Status::DeviceUninitialized)?;
    call.offer(out, handle)
}

fn device_of(call: &mut Call, out: Ptr<i32>, context: Option<Handle>) -> Result {
    call.given_context(context.unwrap_or(0))?;
    device::current(call, out)
}

fn api_version(call: &mut Call, context: Handle, out: Ptr<u32>) -> Result {
    call.given_context(context)?;
    call.put(out, API_VERSION)
}

fn id(call: &mut Call, context: Handle, out: Ptr<u64>) -> Result {
    let handle = call.given_context(context)?;
    call.put(out, handle)
}

fn synchronize(call: &mut Call, context: Option<Handle>) -> Result {
    call.given_context(context.unwrap_or(0))?;
    call.break_captures(Status::StreamCaptureUnsupported, |_| true)?;
    let work = call.gpu.all_work();
    call.synchronize(&work)
}
