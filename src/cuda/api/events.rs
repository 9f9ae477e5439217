//! Events. One that is recorded in a capture stands for nodes of its graph instead of for work.

use super::abi::flag;
use super::work::Work;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{EventId, StreamId, Wait};

const ALL_FLAGS: u32 = 7;

pub struct Event {
    pub id: EventId,
    is_timed: bool,
    last: Recording,
}

#[derive(Clone)]
enum Recording {
    Never,
    Live,
    Captured { capture: Handle, nodes: Vec<Handle> },
}

pub fn declare(table: &mut Table) {
    table.add("cudaEventCreateWithFlags cuEventCreate", create).short("cudaEventCreate");
    table.needs = Needs::Health;
    table.add("cudaEventDestroy cuEventDestroy_v2", destroy);
    table
        .add("cudaEventRecordWithFlags cuEventRecordWithFlags", record)
        .short("cudaEventRecord cuEventRecord");
    table.add("cudaStreamWaitEvent cuStreamWaitEvent", make_stream_wait);
    table.add("cudaEventQuery cuEventQuery", query);
    table.add("cudaEventSynchronize cuEventSynchronize", synchronize);
    table.add(
        "cudaEventElapsedTime cudaEventElapsedTime_v2 cuEventElapsedTime cuEventElapsedTime_v2",
        elapsed,
    );
}

impl Call<'_> {
    pub fn record(&mut self, event: Handle, stream: StreamId) -> Result {
        let event = self.objects.events.get_mut(event)?;
        event.last = Recording::Live;
        let id = event.id;
        Ok(self.gpu.record(id, stream)?)
    }
}

fn create(call: &mut Call, out: Ptr<Handle>, flags: Option<u32>) -> Result {
    let flags = flags.unwrap_or(0);
    let is_timed = flags & flag::EVENT_DISABLE_TIMING == 0;
    require(flags <= ALL_FLAGS && !(is_timed && flags & flag::EVENT_INTERPROCESS != 0))?;
    let id = call.gpu.create_event();
    let handle = call.objects.events.add(Event { id, is_timed, last: Recording::Never });
    call.put(out, handle)
}

fn destroy(call: &mut Call, event: Handle) -> Result {
    let event = call.objects.events.remove(event)?;
    Ok(call.gpu.destroy_event(event.id)?)
}

/// Whether the flags ask for a node of its own, which only a capture can have.
fn is_external(call: &Call, stream: Handle, flags: u32) -> Result<bool> {
    require(flags <= flag::EVENT_EXTERNAL)?;
    Status::IllegalState.unless(flags == 0 || call.capture_of(stream).is_some())?;
    Ok(flags != 0)
}

fn record(call: &mut Call, event: Handle, given: Handle, flags: Option<u32>) -> Result {
    call.objects.events.get(event)?;
    let stream = call.stream_for_work(given)?;
    match (call.capture_of(stream), is_external(call, stream, flags.unwrap_or(0))?) {
        (Some(capture), false) => {
            let nodes = call.objects.captures.get_mut(capture)?.frontier(stream)?.clone();
            call.objects.events.get_mut(event)?.last = Recording::Captured { capture, nodes };
            Ok(())
        }
        _ => call.submit(Some(given), Work::Record(event)),
    }
}

fn make_stream_wait(call: &mut Call, given: Handle, event: Handle, flags: u32) -> Result {
    let last = call.objects.events.get(event)?.last.clone();
    let stream = call.stream_for_work(given)?;
    if is_external(call, stream, flags)? {
        return call.submit(Some(given), Work::Await(event));
    }
    match (last, call.capture_of(stream)) {
        (Recording::Never, _) => Ok(()),
        (Recording::Captured { capture, nodes }, _) => call.join_capture(capture, stream, &nodes),
        (Recording::Live, Some(capture)) => {
            call.break_capture(capture, Status::StreamCaptureIsolation)
        }
        (Recording::Live, None) => call.submit(Some(given), Work::Await(event)),
    }
}

fn live(call: &mut Call, event: Handle) -> Result<EventId> {
    let event = call.objects.events.get(event)?;
    let Recording::Captured { capture, .. } = event.last else { return Ok(event.id) };
    require(call.objects.captures.get(capture).is_ok())?;
    call.break_capture(capture, Status::CapturedEvent)
}

fn work_of(call: &mut Call, event: Handle) -> Result<Wait> {
    let id = live(call, event)?;
    call.refuse_if_unsafe()?;
    Ok(call.gpu.event_work(id)?)
}

fn query(call: &mut Call, event: Handle) -> Result {
    let work = work_of(call, event)?;
    call.query(&work)
}

fn synchronize(call: &mut Call, event: Handle) -> Result {
    let work = work_of(call, event)?;
    call.synchronize(&work)
}

fn elapsed(call: &mut Call, out: Ptr<f32>, start: Handle, end: Handle) -> Result {
    require(!out.is_null())?;
    for event in [start, end] {
        Status::InvalidResourceHandle.unless(call.objects.events.get(event)?.is_timed)?;
    }
    let (start, end) = (live(call, start)?, live(call, end)?);
    let milliseconds = call.gpu.elapsed_ms(start, end)?;
    call.put(out, milliseconds)
}
