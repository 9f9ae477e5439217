//! Executable graphs. Each has a copy of its graph that the program never sees.

use super::nodes::kind;
use super::run::{Branches, order};
use super::{Graphs, Node};
use crate::cuda::api::abi::{Instantiation, NodeType, UpdateInfo, UpdateResult, flag};
use crate::cuda::api::work::Work;
use crate::cuda::api::{Call, Handle, Ptr, Result, Status, Table, device, require};
use crate::cuda::gpu::EventId;

const ALL_FLAGS: u64 = 15;
/// `cudaGraphInstantiateInvalidStructure`.
const INVALID_STRUCTURE: u32 = 2;

#[derive(Clone)]
pub struct Executable {
    graph: Handle,
    flags: u64,
    branches: Branches,
    /// A launch waits for the one before, in whatever stream.
    finished: EventId,
}

pub fn declare(table: &mut Table) {
    table.add(
        "cudaGraphInstantiate cudaGraphInstantiateWithFlags cuGraphInstantiateWithFlags",
        instantiate,
    );
    table.add("cudaGraphInstantiateWithParams cuGraphInstantiateWithParams", instantiate_with);
    table.add("cuGraphInstantiate cuGraphInstantiate_v2", instantiate_with_log);
    table.add("cudaGraphExecDestroy cuGraphExecDestroy", destroy);
    table.add("cudaGraphExecGetFlags cuGraphExecGetFlags", flags);
    table.add("cudaGraphExecUpdate cuGraphExecUpdate_v2", update);
    table.add("cudaGraphNodeGetEnabled cuGraphNodeGetEnabled", is_enabled);
    table.add("cudaGraphNodeSetEnabled cuGraphNodeSetEnabled", set_enabled);
    table.add("cudaGraphUpload cuGraphUpload", upload);
    table.add("cudaGraphLaunch cuGraphLaunch", launch);
    table.add("cudaDeviceGraphMemTrim cuDeviceGraphMemTrim", trim);
}

impl Graphs {
    fn executable(&mut self, handle: Handle) -> Result<&mut Executable> {
        self.executables.get_mut(handle).or(Err(Status::InvalidValue))
    }

    pub(super) fn in_executable(&mut self, executable: Handle, node: Handle) -> Result<Handle> {
        let graph = self.executable(executable)?.graph;
        self.twin(graph, node)
    }

    /// Pairs the nodes of two graphs in the order they were added.
    fn difference(&self, old: Handle, new: Handle) -> Result<Option<(UpdateResult, Handle)>> {
        let (old, new) = (&self.get(old)?.nodes, &self.get(new)?.nodes);
        if old.len() != new.len() {
            return Ok(Some((UpdateResult::ErrorTopologyChanged, 0)));
        }
        for (before, (&handle, after)) in old.values().zip(new) {
            let sources = before.dependencies.iter().map(|node| old.get_index_of(node));
            let found = match (&before.work, &after.work) {
                _ if !sources.eq(after.dependencies.iter().map(|node| new.get_index_of(node))) => {
                    Some((UpdateResult::ErrorTopologyChanged, handle))
                }
                (&Work::Child(old), &Work::Child(new)) => self.difference(old, new)?,
                (old, new) => {
                    (kind(old) != kind(new)).then_some((UpdateResult::ErrorNodeTypeChanged, handle))
                }
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    /// The graphs have the same shape. The nodes keep their handles, and whether they are enabled.
    fn copy_work(&mut self, to: Handle, from: Handle) -> Result {
        for (index, Node { work, .. }) in self.get(from)?.nodes.clone().into_values().enumerate() {
            match (&mut self.all.get_mut(to)?.nodes[index].work, work) {
                (&mut Work::Child(to), Work::Child(from)) => self.copy_work(to, from)?,
                (old, new) => *old = new,
            }
        }
        Ok(())
    }
}

fn instantiate(call: &mut Call, out: Ptr<Handle>, graph: Handle, flags: u64) -> Result {
    require(flags <= ALL_FLAGS && !out.is_null())?;
    if flags & u64::from(flag::GRAPH_DEVICE_LAUNCH) != 0 {
        return Err(call.unsupported("a graph that kernels launch"));
    }
    order(call.objects.graphs.get(graph)?)?;
    let (graph, finished) = (call.objects.graphs.duplicate(graph)?, call.gpu.create_event());
    let executable = Executable { graph, flags, branches: Branches::default(), finished };
    let handle = call.objects.graphs.executables.add(executable);
    call.put(out, handle)
}

fn instantiate_with(
    call: &mut Call,
    out: Ptr<Handle>,
    graph: Handle,
    at: Ptr<Instantiation>,
) -> Result {
    let request = call.get(at)?;
    let made = instantiate(call, out, graph, request.flags);
    let result = if made.is_ok() { 0 } else { INVALID_STRUCTURE };
    made.and(call.put(at, Instantiation { failed_node: 0, result, ..request }))
}

fn instantiate_with_log(
    call: &mut Call,
    out: Ptr<Handle>,
    graph: Handle,
    _log: (u64, u64, u64),
) -> Result {
    instantiate(call, out, graph, 0)
}

fn destroy(call: &mut Call, handle: Handle) -> Result {
    let executable =
        call.objects.graphs.executables.remove(handle).or(Err(Status::InvalidValue))?;
    executable.branches.destroy(&mut call.gpu)?;
    call.gpu.destroy_event(executable.finished)?;
    call.objects.graphs.destroy(executable.graph)
}

fn flags(call: &mut Call, handle: Handle, out: Ptr<u64>) -> Result {
    let flags = call.objects.graphs.executable(handle)?.flags;
    call.put(out, flags)
}

fn update(call: &mut Call, handle: Handle, graph: Handle, out: Ptr<UpdateInfo>) -> Result {
    let own = call.objects.graphs.executable(handle)?.graph;
    let (result, node) =
        call.objects.graphs.difference(own, graph)?.unwrap_or((UpdateResult::Success, 0));
    call.put(out, UpdateInfo { result: result as u32, node, ..UpdateInfo::default() })?;
    Status::GraphExecUpdateFailure.unless(result == UpdateResult::Success)?;
    call.objects.graphs.copy_work(own, graph)
}

fn switch<'a>(call: &'a mut Call, executable: Handle, node: Handle) -> Result<&'a mut bool> {
    let twin = call.objects.graphs.in_executable(executable, node)?;
    let node = call.objects.graphs.node(twin)?;
    require(matches!(kind(&node.work), NodeType::Kernel | NodeType::Memcpy | NodeType::Memset))?;
    Ok(&mut node.is_enabled)
}

fn is_enabled(call: &mut Call, executable: Handle, node: Handle, out: Ptr<u32>) -> Result {
    let is_enabled = *switch(call, executable, node)?;
    call.put(out, is_enabled.into())
}

fn set_enabled(call: &mut Call, executable: Handle, node: Handle, enables: u32) -> Result {
    *switch(call, executable, node)? = enables != 0;
    Ok(())
}

fn upload(call: &mut Call, handle: Handle, stream: Handle) -> Result {
    call.objects.graphs.executable(handle)?;
    call.live_stream(stream).map(drop)
}

/// A graph's memory is not held beyond the pages that it wrote, so there is none to give back.
fn trim(_: &mut Call, device: i32) -> Result {
    device::check(device)
}

fn launch(call: &mut Call, handle: Handle, stream: Handle) -> Result {
    let Executable { graph, flags, mut branches, finished } =
        call.objects.graphs.executable(handle)?.clone();
    let (stream, graphs) = (call.live_stream(stream)?, &mut call.objects.graphs);
    for node in graphs.all.get(graph)?.nodes.values() {
        if let Work::Allocate(address) = node.work {
            let was_live = graphs.is_live.get(&address) == Some(&true);
            require(!was_live || flags & u64::from(flag::GRAPH_AUTO_FREE) != 0)?;
            graphs.is_live.insert(address, false);
        }
    }
    call.gpu.wait_for_event(stream, finished)?;
    let ran = branches.run(call, graph, stream);
    call.objects.graphs.executable(handle)?.branches = branches;
    ran.and(call.gpu.record(finished, stream).map_err(Status::from))
}
