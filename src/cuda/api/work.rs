//! What a stream or a node of a graph can be asked to do.

use super::abi::HostNode;
use super::launch::Launch;
use super::sets::Set;
use super::{Call, Handle, Result};
use crate::cuda::gpu::{Mode, StreamId, Transfer};

#[derive(Clone)]
pub enum Work {
    Nothing,
    Kernel(Launch),
    Copy(Transfer),
    Set(Set),
    Host(HostNode),
    /// An event.
    Record(Handle),
    Await(Handle),
    /// Only in a graph, as are the next two. This holds a graph that the node owns.
    Child(Handle),
    /// An address.
    Allocate(u64),
    Free(u64),
}

/// For [`Table::add_work`](super::Table::add_work). A call without a stream may block.
pub fn in_stream(call: &mut Call, (): (), work: Work, stream: Option<Handle>) -> Result {
    call.submit(stream, work)
}

/// For the calls that have no asynchronous form.
pub fn at_once(call: &mut Call, (): (), work: Work, (): ()) -> Result {
    call.submit(None, work)
}

impl Call<'_> {
    pub fn submit(&mut self, given: Option<Handle>, work: Work) -> Result {
        let stream = self.stream_for_work(given.unwrap_or(0))?;
        match (self.capture_of(stream), given) {
            (Some(capture), Some(_)) => self.capture(capture, stream, work),
            (Some(_), None) => self.refuse_capture_of(stream),
            (None, _) => {
                let mode = if given.is_some() { Mode::Async } else { Mode::Blocking };
                let id = self.objects.streams.get(stream)?.id;
                self.perform(id, work, mode)
            }
        }
    }

    pub fn perform(&mut self, stream: StreamId, work: Work, mode: Mode) -> Result {
        match work {
            Work::Nothing | Work::Child(_) => Ok(()),
            Work::Kernel(launch) => self.start(stream, launch),
            Work::Copy(transfer) => {
                let done = self.gpu.copy(stream, transfer, mode)?;
                if mode == Mode::Blocking { self.synchronize(&done) } else { self.wait(&done) }
            }
            Work::Set(set) => {
                let done = self.gpu.set(stream, set.to, set.extent, set.pattern(), mode)?;
                self.wait(&done)
            }
            Work::Host(node) => {
                let earlier = self.gpu.stream_work(stream)?;
                self.run_host_function(&earlier, node)
            }
            Work::Record(event) => self.record(event, stream),
            Work::Await(event) => {
                let event = self.objects.events.get(event)?.id;
                Ok(self.gpu.wait_for_event(stream, event)?)
            }
            Work::Allocate(address) => self.objects.graphs.set_live(address, true),
            Work::Free(address) => self.objects.graphs.set_live(address, false),
        }
    }
}
