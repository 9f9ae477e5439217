//! Stream capture, which turns what streams are asked to do into the nodes of a graph.

use std::collections::HashMap;

use super::abi::{CaptureMode, CaptureStatus};
use super::graph::EdgeData;
use super::streams::LEGACY;
use super::work::Work;
use super::{Call, Handle, Needs, Ptr, Result, Status, Table, require};

/// `cudaStreamSetCaptureDependencies`. Without it they are added.
const REPLACE_DEPENDENCIES: u32 = 1;

pub struct Capture {
    graph: Handle,
    owns_graph: bool,
    pub origin: Handle,
    thread: Handle,
    mode: CaptureMode,
    is_broken: bool,
    /// Whether any of its streams is a blocking one.
    pub blocks_legacy: bool,
    /// For each of its streams, the nodes that the next one depends on.
    frontiers: HashMap<Handle, Vec<Handle>>,
}

impl Capture {
    pub fn frontier(&mut self, stream: Handle) -> Result<&mut Vec<Handle>> {
        Status::StreamCaptureInvalidated.unless(!self.is_broken)?;
        Ok(self.frontiers.entry(stream).or_default())
    }
}

pub fn declare(table: &mut Table) {
    table.needs = Needs::Health;
    table.add("cudaStreamBeginCapture cuStreamBeginCapture_v2", begin);
    table.add("cudaStreamBeginCaptureToGraph cuStreamBeginCaptureToGraph", begin_in_graph);
    table.add("cudaStreamEndCapture cuStreamEndCapture", end);
    table.add("cudaStreamIsCapturing cuStreamIsCapturing", is_capturing);
    table.add("cudaStreamGetCaptureInfo@12 cuStreamGetCaptureInfo", status_and_id);
    table
        .add(
            "cudaStreamGetCaptureInfo@13 cudaStreamGetCaptureInfo_v3 cuStreamGetCaptureInfo_v3",
            information,
        )
        .short("cudaStreamGetCaptureInfo_v2 cuStreamGetCaptureInfo_v2");
    table
        .add(
            "cudaStreamUpdateCaptureDependencies@13 cudaStreamUpdateCaptureDependencies_v2
             cuStreamUpdateCaptureDependencies_v2",
            update_dependencies,
        )
        .short("cudaStreamUpdateCaptureDependencies@12 cuStreamUpdateCaptureDependencies");
    table.needs = Needs::Initialisation;
    table.add(
        "cudaThreadExchangeStreamCaptureMode cuThreadExchangeStreamCaptureMode",
        exchange_mode,
    );
}

impl Call<'_> {
    pub fn capture_of(&self, stream: Handle) -> Option<Handle> {
        let mut captures = self.objects.captures.0.iter();
        captures.find(|(_, capture)| capture.frontiers.contains_key(&stream)).map(|(&key, _)| key)
    }

    pub fn captures_in(&mut self, given: Handle) -> bool {
        self.stream_handle(given).is_ok_and(|stream| self.capture_of(stream).is_some())
    }

    pub fn capture(&mut self, handle: Handle, stream: Handle, work: Work) -> Result {
        let capture = self.objects.captures.get_mut(handle)?;
        let (dependencies, graph) = (capture.frontier(stream)?.clone(), capture.graph);
        if matches!(work, Work::Nothing) {
            return Ok(());
        }
        let added = self.add_node(graph, dependencies, work);
        let node = added.or_else(|status| self.break_capture(handle, status))?;
        *self.objects.captures.get_mut(handle)?.frontier(stream)? = vec![node];
        Ok(())
    }

    /// The stream waits for an event that stands for these nodes.
    pub fn join_capture(&mut self, handle: Handle, stream: Handle, nodes: &[Handle]) -> Result {
        require(self.objects.captures.get(handle).is_ok())?;
        if let Some(other) = self.capture_of(stream).filter(|&other| other != handle) {
            self.objects.captures.get_mut(other)?.is_broken = true;
            return self.break_capture(handle, Status::StreamCaptureMerge);
        }
        if stream == LEGACY {
            return self.break_capture(handle, Status::StreamCaptureImplicit);
        }
        let is_blocking = self.objects.streams.get(stream)?.flags == 0;
        let capture = self.objects.captures.get_mut(handle)?;
        capture.blocks_legacy |= is_blocking;
        let frontier = capture.frontier(stream)?;
        frontier.retain(|node| !nodes.contains(node));
        frontier.extend(nodes);
        Ok(())
    }

    pub fn break_capture<T>(&mut self, handle: Handle, status: Status) -> Result<T> {
        self.objects.captures.get_mut(handle)?.is_broken = true;
        Err(status)
    }

    /// Fails if there is any such capture.
    pub fn break_captures(&mut self, status: Status, is_hit: impl Fn(&Capture) -> bool) -> Result {
        let hit = self.objects.captures.0.values_mut().filter(|capture| is_hit(capture));
        let mut outcome = Ok(());
        for capture in hit {
            (capture.is_broken, outcome) = (true, Err(status));
        }
        outcome
    }

    pub fn refuse_capture_of(&mut self, stream: Handle) -> Result {
        self.break_captures(Status::StreamCaptureUnsupported, |capture| {
            capture.frontiers.contains_key(&stream)
        })
    }

    /// For the calls that a graph would not repeat, such as `cudaMalloc`.
    pub fn refuse_if_unsafe(&mut self) -> Result {
        use CaptureMode::*;
        let (thread, own_mode) = (self.thread.id, self.thread.capture_mode);
        self.break_captures(Status::StreamCaptureUnsupported, |capture| {
            match (own_mode, capture.mode) {
                (Relaxed, _) | (_, Relaxed) => false,
                (Global, Global) => true,
                _ => capture.thread == thread,
            }
        })
    }
}

fn start(
    call: &mut Call,
    given: Handle,
    mode: u32,
    graph: Option<Handle>,
    nodes: Vec<Handle>,
) -> Result {
    let (origin, thread) = (call.stream_handle(given)?, call.thread.id);
    let mode = CaptureMode::from_repr(mode).ok_or(Status::InvalidValue)?;
    Status::StreamCaptureUnsupported.unless(origin != LEGACY)?;
    Status::IllegalState.unless(call.capture_of(origin).is_none())?;
    let capture = Capture {
        graph: graph.unwrap_or_else(|| call.objects.graphs.create()),
        owns_graph: graph.is_none(),
        origin,
        thread,
        mode,
        is_broken: false,
        blocks_legacy: call.objects.streams.get(origin)?.flags == 0,
        frontiers: [(origin, nodes)].into(),
    };
    call.objects.captures.add(capture);
    Ok(())
}

fn begin(call: &mut Call, stream: Handle, mode: u32) -> Result {
    start(call, stream, mode, None, Vec::new())
}

fn begin_in_graph(
    call: &mut Call,
    stream: Handle,
    graph: Handle,
    (nodes, _, count): (Ptr<Handle>, EdgeData, u64),
    mode: u32,
) -> Result {
    let nodes = call.list(nodes, count)?;
    call.objects.graphs.check_members(graph, &nodes)?;
    start(call, stream, mode, Some(graph), nodes)
}

fn end(call: &mut Call, given: Handle, out: Ptr<Handle>) -> Result {
    let stream = call.stream_handle(given)?;
    call.offer(out, 0)?;
    let handle = call.capture_of(stream).ok_or(Status::IllegalState)?;
    if call.objects.captures.get(handle)?.origin != stream {
        return call.break_capture(handle, Status::StreamCaptureUnmatched);
    }
    let capture = call.objects.captures.remove(handle)?;
    let verdict = judge(call, &capture);
    if verdict.is_err() && capture.owns_graph {
        call.objects.graphs.destroy(capture.graph)?;
    }
    verdict.and_then(|()| call.offer(out, capture.graph))
}

fn judge(call: &Call, capture: &Capture) -> Result {
    let may_end = capture.mode == CaptureMode::Relaxed || capture.thread == call.thread.id;
    Status::StreamCaptureWrongThread.unless(may_end)?;
    Status::StreamCaptureInvalidated.unless(!capture.is_broken)?;
    let joined =
        call.objects.graphs.get(capture.graph)?.ancestry(&capture.frontiers[&capture.origin]);
    let is_whole = capture.frontiers.values().flatten().all(|node| joined.contains(node));
    Status::StreamCaptureUnjoined.unless(is_whole)
}

/// Gives the capture, if it is still sound.
fn put_status(call: &mut Call, given: Handle, out: Ptr<u32>) -> Result<Option<Handle>> {
    let stream = call.stream_handle(given)?;
    let captures = &call.objects.captures;
    let is_held_up = stream == LEGACY && captures.0.values().any(|capture| capture.blocks_legacy);
    Status::StreamCaptureImplicit.unless(!is_held_up)?;
    let (status, sound) = match call.capture_of(stream) {
        None => (CaptureStatus::None, None),
        Some(handle) if captures.get(handle)?.is_broken => (CaptureStatus::Invalidated, None),
        Some(handle) => (CaptureStatus::Active, Some(handle)),
    };
    call.put(out, status as u32).map(|()| sound)
}

fn is_capturing(call: &mut Call, stream: Handle, status: Ptr<u32>) -> Result {
    put_status(call, stream, status).map(drop)
}

fn status_and_id(call: &mut Call, stream: Handle, status: Ptr<u32>, id: Ptr<u64>) -> Result {
    put_status(call, stream, status)?.map_or(Ok(()), |handle| call.offer(id, handle))
}

fn information(
    call: &mut Call,
    given: Handle,
    (status, id, graph): (Ptr<u32>, Ptr<u64>, Ptr<Handle>),
    nodes: Ptr<u64>,
    edges: Option<Ptr<u64>>,
    count: Ptr<u64>,
) -> Result {
    let Some(handle) = put_status(call, given, status)? else { return Ok(()) };
    let stream = call.stream_handle(given)?;
    let capture = call.objects.captures.get(handle)?;
    let frontier = capture.frontiers[&stream].clone();
    call.offer(id, handle)?;
    call.offer(graph, capture.graph)?;
    let zeros = vec![0; frontier.len()];
    for (out, list) in [(Some(nodes), &frontier), (edges, &zeros)] {
        if let Some(out) = out.filter(|out| !out.is_null()) {
            let address = call.constant(bytemuck::cast_slice(list))?;
            call.put(out, address)?;
        }
    }
    call.offer(count, frontier.len() as u64)
}

fn update_dependencies(
    call: &mut Call,
    given: Handle,
    (nodes, _, count): (Ptr<Handle>, Option<EdgeData>, u64),
    flags: u32,
) -> Result {
    require(flags <= REPLACE_DEPENDENCIES)?;
    let (stream, nodes) = (call.stream_handle(given)?, call.list(nodes, count)?);
    let handle = call.capture_of(stream).ok_or(Status::IllegalState)?;
    call.objects.graphs.check_members(call.objects.captures.get(handle)?.graph, &nodes)?;
    if flags == REPLACE_DEPENDENCIES {
        call.objects.captures.get_mut(handle)?.frontier(stream)?.clear();
    }
    call.join_capture(handle, stream, &nodes)
}

fn exchange_mode(call: &mut Call, mode: Ptr<u32>) -> Result {
    let new = CaptureMode::from_repr(call.get(mode)?).ok_or(Status::InvalidValue)?;
    let old = std::mem::replace(&mut call.thread.capture_mode, new);
    call.put(mode, old as u32)
}
