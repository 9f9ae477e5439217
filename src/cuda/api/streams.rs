//! Streams and their attributes, and host functions in them.

use std::collections::BTreeMap;

use super::abi::{AttributeValue, HostNode, LaunchAttributeId, flag};
use super::limits::{GREATEST_PRIORITY, LEAST_PRIORITY};
use super::work::Work;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, device, require};
use crate::cuda::gpu::{StreamId, StreamKind};

pub const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;

/// By their numbers. One that is absent is zero.
pub type Attributes = BTreeMap<u32, AttributeValue>;

pub struct Stream {
    pub id: StreamId,
    pub flags: u32,
    context: Handle,
    attributes: Attributes,
}

pub fn declare(table: &mut Table) {
    table.add("cudaStreamCreateWithFlags cuStreamCreate", create).short("cudaStreamCreate");
    table.add("cudaStreamCreateWithPriority cuStreamCreateWithPriority", create_with_priority);
    table.needs = Needs::Health;
    table.add("cudaStreamDestroy cuStreamDestroy_v2", destroy);
    table.add("cudaStreamSynchronize cuStreamSynchronize", synchronize);
    table.add("cudaStreamQuery cuStreamQuery", query);
    table.add("cudaStreamGetFlags cuStreamGetFlags", flags);
    table.add("cudaStreamGetPriority cuStreamGetPriority", priority);
    table.add("cudaStreamGetId cuStreamGetId", id);
    table.add("cudaStreamGetDevice cuStreamGetDevice", device_of);
    table.add("cuStreamGetCtx_v2", context_of).short("cuStreamGetCtx");
    table.add("cudaStreamGetAttribute cuStreamGetAttribute", attribute);
    table.add("cudaStreamSetAttribute cuStreamSetAttribute", set_attribute);
    table.add("cudaStreamCopyAttributes cuStreamCopyAttributes", copy_attributes);
    table
        .add("cudaLaunchHostFunc_v2 cuLaunchHostFunc_v2", launch_host_function)
        .short("cudaLaunchHostFunc cuLaunchHostFunc");
    table.add("cudaStreamAddCallback cuStreamAddCallback", add_callback);
}

impl Call<'_> {
    /// Replaces the names of the default streams, which come to be when they are first used.
    pub fn stream_handle(&mut self, given: Handle) -> Result<Handle> {
        let handle = match given {
            PER_THREAD => self.thread.id,
            0 if self.symbol.is_per_thread => self.thread.id,
            0 | LEGACY => LEGACY,
            _ => return self.objects.streams.get(given).map(|_| given),
        };
        let context = self.context()?;
        if self.objects.streams.get(handle).is_err() {
            let id = match handle {
                LEGACY => StreamId::LEGACY,
                _ => self.gpu.create_stream(StreamKind::PerThread),
            };
            let stream = Stream { id, flags: 0, context, attributes: Attributes::new() };
            self.objects.streams.0.insert(handle, stream);
        }
        Ok(handle)
    }

    /// Work in the legacy stream would have to wait for any blocking stream that is being captured.
    pub fn stream_for_work(&mut self, given: Handle) -> Result<Handle> {
        let handle = self.stream_handle(given)?;
        if handle == LEGACY {
            self.break_captures(Status::StreamCaptureImplicit, |capture| capture.blocks_legacy)?;
        }
        Ok(handle)
    }

    /// For what cannot be captured.
    pub fn live_stream(&mut self, given: Handle) -> Result<StreamId> {
        let handle = self.stream_for_work(given)?;
        self.refuse_capture_of(handle)?;
        Ok(self.objects.streams.get(handle)?.id)
    }

    fn stream(&mut self, given: Handle) -> Result<&mut Stream> {
        let handle = self.stream_handle(given)?;
        self.objects.streams.get_mut(handle)
    }
}

fn create(call: &mut Call, out: Ptr<Handle>, flags: Option<u32>) -> Result {
    create_with_priority(call, out, flags.unwrap_or(0), 0)
}

fn create_with_priority(call: &mut Call, out: Ptr<Handle>, flags: u32, priority: i32) -> Result {
    require(!out.is_null() && flags <= flag::STREAM_NON_BLOCKING)?;
    let kind = if flags == 0 { StreamKind::Blocking } else { StreamKind::NonBlocking };
    let (context, id) = (call.context()?, call.gpu.create_stream(kind));
    let priority = priority.clamp(GREATEST_PRIORITY, LEAST_PRIORITY) as u32;
    let attributes = [(LaunchAttributeId::Priority as u32, [priority.into(), 0, 0, 0, 0, 0, 0, 0])];
    let handle =
        call.objects.streams.add(Stream { id, flags, context, attributes: attributes.into() });
    call.put(out, handle)
}

fn destroy(call: &mut Call, handle: Handle) -> Result {
    Status::InvalidResourceHandle.unless(handle != LEGACY)?;
    let stream = call.objects.streams.remove(handle)?;
    call.objects.captures.0.retain(|_, capture| capture.origin != handle);
    Ok(call.gpu.destroy_stream(stream.id)?)
}

fn synchronize(call: &mut Call, stream: Handle) -> Result {
    let id = call.live_stream(stream)?;
    call.refuse_if_unsafe()?;
    let work = call.gpu.stream_work(id)?;
    call.synchronize(&work)
}

fn query(call: &mut Call, stream: Handle) -> Result {
    let id = call.live_stream(stream)?;
    call.refuse_if_unsafe()?;
    let work = call.gpu.stream_work(id)?;
    call.query(&work)
}

fn flags(call: &mut Call, stream: Handle, out: Ptr<u32>) -> Result {
    let flags = call.stream(stream)?.flags;
    call.put(out, flags)
}

fn priority(call: &mut Call, stream: Handle, out: Ptr<u32>) -> Result {
    let value = call.stream(stream)?.attributes.get(&(LaunchAttributeId::Priority as u32));
    let priority = value.map_or(0, |value| value[0] as u32);
    call.put(out, priority)
}

fn id(call: &mut Call, stream: Handle, out: Ptr<u64>) -> Result {
    let id = call.stream(stream)?.id;
    call.put(out, id.0 + 1)
}

fn device_of(call: &mut Call, stream: Handle, out: Ptr<i32>) -> Result {
    call.stream(stream)?;
    device::current(call, out)
}

fn context_of(
    call: &mut Call,
    stream: Handle,
    out: Ptr<Handle>,
    green: Option<Ptr<Handle>>,
) -> Result {
    let context = if stream <= PER_THREAD { call.context()? } else { call.stream(stream)?.context };
    call.offer(out, context)?;
    green.map_or(Ok(()), |green| call.offer(green, 0))
}

fn check_attribute(number: u32) -> Result {
    use LaunchAttributeId::*;
    require(matches!(
        LaunchAttributeId::from_repr(number),
        Some(
            AccessPolicyWindow
                | SynchronizationPolicy
                | Priority
                | MemSyncDomainMap
                | MemSyncDomain
        )
    ))
}

fn attribute(call: &mut Call, stream: Handle, number: u32, out: Ptr<AttributeValue>) -> Result {
    check_attribute(number)?;
    let value = call.stream(stream)?.attributes.get(&number).copied();
    call.put(out, value.unwrap_or_default())
}

fn set_attribute(
    call: &mut Call,
    stream: Handle,
    number: u32,
    value: Ptr<AttributeValue>,
) -> Result {
    check_attribute(number)?;
    let value = call.get(value)?;
    call.stream(stream)?.attributes.insert(number, value);
    Ok(())
}

fn copy_attributes(call: &mut Call, to: Handle, from: Handle) -> Result {
    call.stream(to)?.attributes = call.stream(from)?.attributes.clone();
    Ok(())
}

/// The mode only says how the driver's thread should wait.
fn launch_host_function(
    call: &mut Call,
    stream: Handle,
    function: u64,
    data: u64,
    _mode: Option<u32>,
) -> Result {
    require(function != 0)?;
    call.submit(Some(stream), Work::Host(HostNode { function, data }))
}

fn add_callback(call: &mut Call, stream: Handle, function: u64, data: u64, flags: u32) -> Result {
    require(function != 0 && flags == 0)?;
    let id = call.live_stream(stream)?;
    let earlier = call.gpu.stream_work(id)?;
    let status = call.reach_callback(&earlier).err().map_or(0, |status| status as u64);
    call.run_callback(function, [stream, status, data])
}
