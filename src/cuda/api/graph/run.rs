//! Runs a graph. A chain of nodes shares a stream, and each other branch gets one of its own, so
//! that the streams order no nodes that the edges leave free.

use std::collections::HashMap;

use petgraph::graph::{DiGraph, NodeIndex};

use super::Graph;
use crate::cuda::api::work::Work;
use crate::cuda::api::{Call, Handle, Result, Status};
use crate::cuda::gpu::{EventId, Gpu, Mode, StreamId, StreamKind, Wait};

/// The streams of an executable graph's branches.
#[derive(Clone, Default)]
pub struct Branches {
    streams: Vec<StreamId>,
    in_use: usize,
    /// The work before the host nodes of the launch in progress.
    before_host_nodes: Vec<Wait>,
}

/// The places of the nodes, each after those that it depends on. A cycle is an error.
pub fn order(graph: &Graph) -> Result<Vec<usize>> {
    // The sort gives nodes that nothing orders from the last to the first.
    let last = graph.nodes.len().saturating_sub(1);
    let index = |node| NodeIndex::new(last - graph.nodes.get_index_of(&node).unwrap_or(0));
    let mut shape = DiGraph::<(), ()>::new();
    for _ in &graph.nodes {
        shape.add_node(());
    }
    shape.extend_with_edges(graph.edges().map(|(from, to)| (index(from), index(to))));
    let sorted = petgraph::algo::toposort(&shape, None).or(Err(Status::InvalidValue))?;
    Ok(sorted.into_iter().map(|node| last - node.index()).collect())
}

fn mark(gpu: &mut Gpu, stream: StreamId) -> Result<EventId> {
    let event = gpu.create_event();
    gpu.record(event, stream)?;
    Ok(event)
}

impl Branches {
    pub fn run(&mut self, call: &mut Call, graph: Handle, stream: StreamId) -> Result {
        self.in_use = 0;
        let launched = self.run_in(call, graph, stream);
        // A host node may tell the program that it ran, which orders later calls but no other node.
        for earlier in self.before_host_nodes.drain(..) {
            call.gpu.assume_seen(&earlier);
        }
        launched
    }

    fn run_in(&mut self, call: &mut Call, graph: Handle, stream: StreamId) -> Result {
        let graph = call.objects.graphs.get(graph)?.clone();
        let start = mark(&mut call.gpu, stream)?;
        let mut finished: HashMap<Handle, EventId> = HashMap::new();
        // The streams in use, by their last node. The launch's own starts with none.
        let mut tails: HashMap<Option<Handle>, StreamId> = [(None, stream)].into();
        for (&handle, node) in order(&graph)?.into_iter().filter_map(|at| graph.nodes.get_index(at))
        {
            let mut before = node.dependencies.iter().copied().map(Some).chain([None]);
            let branch = before.find_map(|tail| tails.remove(&tail));
            let branch = branch.unwrap_or_else(|| self.fresh(&mut call.gpu));
            for event in node.dependencies.iter().map(|node| finished[node]).chain([start]) {
                call.gpu.wait_for_event(branch, event)?;
            }
            match &node.work {
                &Work::Child(child) => self.run_in(call, child, branch)?,
                &Work::Host(host) if node.is_enabled => {
                    let earlier = call.gpu.stream_work(branch)?.unseen();
                    call.run_host_function(&earlier, host)?;
                    self.before_host_nodes.push(earlier);
                }
                work if node.is_enabled => call.perform(branch, work.clone(), Mode::Async)?,
                _ => {}
            }
            finished.insert(handle, mark(&mut call.gpu, branch)?);
            tails.insert(Some(handle), branch);
        }
        for tail in tails.into_keys().flatten() {
            call.gpu.wait_for_event(stream, finished[&tail])?;
        }
        Ok(finished
            .into_values()
            .chain([start])
            .try_for_each(|event| call.gpu.destroy_event(event))?)
    }

    fn fresh(&mut self, gpu: &mut Gpu) -> StreamId {
        if self.in_use == self.streams.len() {
            self.streams.push(gpu.create_stream(StreamKind::Graph));
        }
        self.in_use += 1;
        self.streams[self.in_use - 1]
    }

    pub fn destroy(self, gpu: &mut Gpu) -> Result {
        Ok(self.streams.into_iter().try_for_each(|stream| gpu.destroy_stream(stream))?)
    }
}
