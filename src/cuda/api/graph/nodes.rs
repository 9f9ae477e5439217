//! Making nodes and changing their work. Each kind of node has a decoder, which serves the calls
//! that add one, that set one, and that set one in an executable graph.

use super::EdgeData;
use crate::cuda::api::abi::{
    AllocationNode, AnyNode, DriverCopy3d, HostNode, KernelNode, NodeType, SetNode,
};
use crate::cuda::api::arguments::{Argument, Handler};
use crate::cuda::api::copies::{driver, runtime};
use crate::cuda::api::launch::configuration;
use crate::cuda::api::work::Work;
use crate::cuda::api::{Call, Handle, Ptr, Result, Table, abi, pools, require, sets};

/// Where the new node's handle goes, its graph, and the list and count of its dependencies.
type NewNode = (Ptr<Handle>, Handle, Ptr<Handle>, Option<EdgeData>, u64);
type PlainNewNode = (Ptr<Handle>, Handle, Ptr<Handle>, u64);

/// The copy of `cudaMemcpyNodeParams` follows its flags.
const COPY_OFFSET: u64 = 16;

pub fn declare(table: &mut Table) {
    declare_kind(
        table,
        kernel,
        [
            "cudaGraphAddKernelNode cuGraphAddKernelNode cuGraphAddKernelNode_v2",
            "cudaGraphKernelNodeSetParams cuGraphKernelNodeSetParams cuGraphKernelNodeSetParams_v2",
            "cudaGraphExecKernelNodeSetParams cuGraphExecKernelNodeSetParams
         cuGraphExecKernelNodeSetParams_v2",
        ],
    );
    declare_copies_and_sets(table);
    declare_kind(
        table,
        host,
        [
            "cudaGraphAddHostNode cuGraphAddHostNode",
            "cudaGraphHostNodeSetParams cuGraphHostNodeSetParams",
            "cudaGraphExecHostNodeSetParams cuGraphExecHostNodeSetParams",
        ],
    );
    declare_kind(
        table,
        child,
        [
            "cudaGraphAddChildGraphNode cuGraphAddChildGraphNode",
            "",
            "cudaGraphExecChildGraphNodeSetParams cuGraphExecChildGraphNodeSetParams",
        ],
    );
    declare_events(table);
    table.add_work("cudaGraphAddEmptyNode cuGraphAddEmptyNode", empty, add_plain);
    table.add_work("cudaGraphAddMemAllocNode cuGraphAddMemAllocNode", allocation, add_plain);
    table.add_work("cudaGraphAddMemFreeNode cuGraphAddMemFreeNode", free, add_plain);
    table
        .add_work("cudaGraphAddNode@13 cudaGraphAddNode_v2 cuGraphAddNode_v2", any, add)
        .short("cudaGraphAddNode@12 cuGraphAddNode");
    declare_kind(
        table,
        any,
        [
            "",
            "cudaGraphNodeSetParams cuGraphNodeSetParams",
            "cudaGraphExecNodeSetParams cuGraphExecNodeSetParams",
        ],
    );
}

fn declare_copies_and_sets(table: &mut Table) {
    declare_kind(
        table,
        runtime::volume,
        [
            "cudaGraphAddMemcpyNode",
            "cudaGraphMemcpyNodeSetParams",
            "cudaGraphExecMemcpyNodeSetParams",
        ],
    );
    declare_kind(
        table,
        runtime::line,
        [
            "cudaGraphAddMemcpyNode1D",
            "cudaGraphMemcpyNodeSetParams1D",
            "cudaGraphExecMemcpyNodeSetParams1D",
        ],
    );
    declare_kind(
        table,
        runtime::to_symbol,
        [
            "cudaGraphAddMemcpyNodeToSymbol",
            "cudaGraphMemcpyNodeSetParamsToSymbol",
            "cudaGraphExecMemcpyNodeSetParamsToSymbol",
        ],
    );
    declare_kind(
        table,
        runtime::from_symbol,
        [
            "cudaGraphAddMemcpyNodeFromSymbol",
            "cudaGraphMemcpyNodeSetParamsFromSymbol",
            "cudaGraphExecMemcpyNodeSetParamsFromSymbol",
        ],
    );
    declare_kind(
        table,
        copy_in_context,
        ["cuGraphAddMemcpyNode", "", "cuGraphExecMemcpyNodeSetParams"],
    );
    declare_kind(table, driver::volume, ["", "cuGraphMemcpyNodeSetParams", ""]);
    declare_kind(
        table,
        sets::from_node,
        [
            "cudaGraphAddMemsetNode",
            "cudaGraphMemsetNodeSetParams cuGraphMemsetNodeSetParams",
            "cudaGraphExecMemsetNodeSetParams",
        ],
    );
    declare_kind(
        table,
        set_in_context,
        ["cuGraphAddMemsetNode", "", "cuGraphExecMemsetNodeSetParams"],
    );
}

fn declare_events(table: &mut Table) {
    declare_kind(
        table,
        record,
        [
            "cudaGraphAddEventRecordNode cuGraphAddEventRecordNode",
            "cudaGraphEventRecordNodeSetEvent cuGraphEventRecordNodeSetEvent",
            "cudaGraphExecEventRecordNodeSetEvent cuGraphExecEventRecordNodeSetEvent",
        ],
    );
    declare_kind(
        table,
        await_event,
        [
            "cudaGraphAddEventWaitNode cuGraphAddEventWaitNode",
            "cudaGraphEventWaitNodeSetEvent cuGraphEventWaitNodeSetEvent",
            "cudaGraphExecEventWaitNodeSetEvent cuGraphExecEventWaitNodeSetEvent",
        ],
    );
}

fn declare_kind<A: Argument>(
    table: &mut Table,
    decode: impl Handler<A, Result<Work>>,
    [adding, setting, setting_in_executable]: [&'static str; 3],
) {
    table.add_work(adding, decode, add_plain);
    table.add_work(setting, decode, set);
    table.add_work(setting_in_executable, decode, set_in_executable);
}

fn add(
    call: &mut Call,
    (out, graph, dependencies, _, count): NewNode,
    work: Work,
    (): (),
) -> Result {
    let dependencies = call.list(dependencies, count)?;
    let node = call.add_node(graph, dependencies, work)?;
    call.put(out, node)
}

fn add_plain(
    call: &mut Call,
    (out, graph, dependencies, count): PlainNewNode,
    work: Work,
    (): (),
) -> Result {
    add(call, (out, graph, dependencies, None, count), work, ())
}

fn set(call: &mut Call, handle: Handle, work: Work, (): ()) -> Result {
    require(kind(&call.objects.graphs.node(handle)?.work) == kind(&work))?;
    let work = call.admit(work)?;
    let node = call.objects.graphs.node(handle)?;
    let old = std::mem::replace(&mut node.work, work);
    match (old, &mut node.work) {
        (Work::Child(old), _) => return call.objects.graphs.destroy(old),
        // Attributes outlive parameters.
        (Work::Kernel(old), Work::Kernel(new)) => {
            new.configuration.cluster = old.configuration.cluster;
            new.configuration.cooperative = old.configuration.cooperative;
        }
        _ => {}
    }
    Ok(())
}

fn set_in_executable(
    call: &mut Call,
    (executable, node): (Handle, Handle),
    work: Work,
    (): (),
) -> Result {
    let twin = call.objects.graphs.in_executable(executable, node)?;
    set(call, twin, work, ())
}

pub fn kind(work: &Work) -> NodeType {
    match work {
        Work::Nothing => NodeType::Empty,
        Work::Kernel(_) => NodeType::Kernel,
        Work::Copy(_) => NodeType::Memcpy,
        Work::Set(_) => NodeType::Memset,
        Work::Host(_) => NodeType::Host,
        Work::Record(_) => NodeType::EventRecord,
        Work::Await(_) => NodeType::WaitEvent,
        Work::Child(_) => NodeType::Graph,
        Work::Allocate(_) => NodeType::MemAlloc,
        Work::Free(_) => NodeType::MemFree,
    }
}

/// The driver's longer struct may name a library's kernel in place of a function.
fn kernel(call: &mut Call, at: u64) -> Result<Work> {
    let KernelNode { mut function, grid, block, shared_bytes, arguments, extra, .. } =
        call.get(Ptr::at(at))?;
    if function == 0 && call.is_driver() {
        function = call.get(Ptr::<abi::DriverKernelNode>::at(at))?.kernel;
    }
    let shape = configuration(grid, block, shared_bytes);
    call.prepare_launch(function, shape, Ptr::at(arguments), Ptr::at(extra)).map(Work::Kernel)
}

fn copy_in_context(
    call: &mut Call,
    parameters: Ptr<DriverCopy3d>,
    _context: Handle,
) -> Result<Work> {
    driver::volume(call, parameters)
}

fn set_in_context(call: &mut Call, parameters: Ptr<SetNode>, _context: Handle) -> Result<Work> {
    sets::from_node(call, parameters)
}

fn host(call: &mut Call, parameters: Ptr<HostNode>) -> Result<Work> {
    let node = call.get(parameters)?;
    require(node.function != 0).map(|()| Work::Host(node))
}

fn child(_: &mut Call, graph: Handle) -> Result<Work> {
    Ok(Work::Child(graph))
}

fn record(_: &mut Call, event: Handle) -> Result<Work> {
    Ok(Work::Record(event))
}

fn await_event(_: &mut Call, event: Handle) -> Result<Work> {
    Ok(Work::Await(event))
}

fn empty(_: &mut Call) -> Result<Work> {
    Ok(Work::Nothing)
}

fn allocation(call: &mut Call, at: Ptr<AllocationNode>) -> Result<Work> {
    let node = call.get(at)?;
    pools::check_properties(call, &node.pool).and(require(node.bytes > 0))?;
    let address = call.allocate_for_graph(node.bytes)?;
    call.put(at, AllocationNode { address, ..node }).map(|()| Work::Allocate(address))
}

fn free(_: &mut Call, address: u64) -> Result<Work> {
    Ok(Work::Free(address))
}

/// Each member of the union starts as the struct of the call for its kind does.
fn any(call: &mut Call, node: Ptr<AnyNode>) -> Result<Work> {
    let AnyNode { kind, parameters: [first, ..], .. } = call.get(node)?;
    let at = node.0 + std::mem::offset_of!(AnyNode, parameters) as u64;
    match NodeType::from_repr(kind) {
        Some(NodeType::Kernel) => kernel(call, at),
        Some(NodeType::Memcpy) if call.is_driver() => {
            driver::volume(call, Ptr::at(at + COPY_OFFSET))
        }
        Some(NodeType::Memcpy) => runtime::volume(call, Ptr::at(at + COPY_OFFSET)),
        Some(NodeType::Memset) => sets::from_node(call, Ptr::at(at)),
        Some(NodeType::Host) => host(call, Ptr::at(at)),
        Some(NodeType::Graph) => child(call, first),
        Some(NodeType::Empty) => empty(call),
        Some(NodeType::WaitEvent) => await_event(call, first),
        Some(NodeType::EventRecord) => record(call, first),
        Some(NodeType::MemAlloc) => allocation(call, Ptr::at(at)),
        Some(NodeType::MemFree) => free(call, first),
        None => Err(call.unsupported("a graph node for a condition, a semaphore or a batch")),
    }
}
