//! Reading a node's parameters back, and a kernel node's attributes.

use super::nodes::kind;
use crate::cuda::api::abi::{
    AttributeValue, Copy3d, Dim3, DriverCopy3d, DriverKernelNode, HostNode, KernelNode,
    LaunchAttributeId, NodeType, SetNode,
};
use crate::cuda::api::copies::{driver, runtime};
use crate::cuda::api::launch::{self, Launch};
use crate::cuda::api::work::Work;
use crate::cuda::api::{Call, Handle, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::Transfer;

pub fn declare(table: &mut Table) {
    table.add("cudaGraphNodeGetType cuGraphNodeGetType", node_type);
    table.add("cudaGraphKernelNodeGetParams cuGraphKernelNodeGetParams", kernel);
    table.add("cuGraphKernelNodeGetParams_v2", kernel_in_context);
    table.add("cudaGraphMemcpyNodeGetParams", copy);
    table.add("cuGraphMemcpyNodeGetParams", copy_in_driver);
    table.add("cudaGraphMemsetNodeGetParams cuGraphMemsetNodeGetParams", set);
    table.add("cudaGraphHostNodeGetParams cuGraphHostNodeGetParams", host);
    table.add(
        "cudaGraphChildGraphNodeGetGraph cuGraphChildGraphNodeGetGraph",
        word::<{ NodeType::Graph as u32 }>,
    );
    table.add(
        "cudaGraphEventRecordNodeGetEvent cuGraphEventRecordNodeGetEvent",
        word::<{ NodeType::EventRecord as u32 }>,
    );
    table.add(
        "cudaGraphEventWaitNodeGetEvent cuGraphEventWaitNodeGetEvent",
        word::<{ NodeType::WaitEvent as u32 }>,
    );
    table.add(
        "cudaGraphMemFreeNodeGetParams cuGraphMemFreeNodeGetParams",
        word::<{ NodeType::MemFree as u32 }>,
    );
    table.add("cudaGraphKernelNodeGetAttribute cuGraphKernelNodeGetAttribute", attribute);
    table.add("cudaGraphKernelNodeSetAttribute cuGraphKernelNodeSetAttribute", set_attribute);
}

fn work(call: &mut Call, node: Handle) -> Result<Work> {
    Ok(call.objects.graphs.node(node)?.work.clone())
}

fn node_type(call: &mut Call, node: Handle, out: Ptr<u32>) -> Result {
    let kind = kind(&work(call, node)?);
    call.put(out, kind as u32)
}

fn launch(call: &mut Call, node: Handle) -> Result<Launch> {
    if let Work::Kernel(launch) = work(call, node)? {
        Ok(launch)
    } else {
        Err(Status::InvalidValue)
    }
}

/// The arguments are a copy, which the program may edit and pass to the call that sets them.
fn kernel_node(call: &mut Call, node: Handle) -> Result<KernelNode> {
    let Launch { function, configuration, parameters } = launch(call, node)?;
    let kernel = call.function(function)?.kernel;
    let offsets = call.gpu.signature(kernel)?.parameters.iter().map(|parameter| parameter.offset);
    let offsets: Vec<u32> = offsets.collect();
    let list_bytes = (8 * offsets.len() as u64).next_multiple_of(64);
    let arguments = call.map(list_bytes + parameters.len().max(1) as u64)?;
    let values = arguments + list_bytes;
    let pointers: Vec<u64> = offsets.into_iter().map(|offset| values + u64::from(offset)).collect();
    call.put_list(Ptr::at(arguments), &pointers)
        .and(call.put_list(Ptr::at(values), &parameters))?;
    let [grid, block] =
        [configuration.grid, configuration.block].map(|extent| Dim3 { sides: extent.0 });
    let shared_bytes = configuration.dynamic_shared;
    Ok(KernelNode { function, grid, block, shared_bytes, arguments, ..KernelNode::default() })
}

fn kernel(call: &mut Call, node: Handle, out: u64) -> Result {
    let node = kernel_node(call, node)?;
    call.put(Ptr::at(out), node)
}

fn kernel_in_context(call: &mut Call, node: Handle, out: Ptr<DriverKernelNode>) -> Result {
    let (node, context) = (kernel_node(call, node)?, call.context()?);
    call.put(out, DriverKernelNode { node, kernel: node.function, context })
}

fn transfer(call: &mut Call, node: Handle) -> Result<Transfer> {
    if let Work::Copy(transfer) = work(call, node)? {
        Ok(transfer)
    } else {
        Err(Status::InvalidValue)
    }
}

fn copy(call: &mut Call, node: Handle, out: Ptr<Copy3d>) -> Result {
    let transfer = transfer(call, node)?;
    call.put(out, runtime::as_parameters(&transfer))
}

fn copy_in_driver(call: &mut Call, node: Handle, out: Ptr<DriverCopy3d>) -> Result {
    let transfer = transfer(call, node)?;
    call.put(out, driver::as_parameters(&transfer))
}

fn set(call: &mut Call, node: Handle, out: Ptr<SetNode>) -> Result {
    let Work::Set(set) = work(call, node)? else { return Err(Status::InvalidValue) };
    call.put(out, set.as_node())
}

fn host(call: &mut Call, node: Handle, out: Ptr<HostNode>) -> Result {
    let Work::Host(host) = work(call, node)? else { return Err(Status::InvalidValue) };
    call.put(out, host)
}

/// For the kinds of node whose one parameter is a handle or an address.
fn word<const KIND: u32>(call: &mut Call, node: Handle, out: u64) -> Result {
    let work = work(call, node)?;
    require(kind(&work) as u32 == KIND)?;
    match work {
        Work::Child(word) | Work::Record(word) | Work::Await(word) | Work::Free(word) => {
            call.put(Ptr::at(out), word)
        }
        _ => Err(Status::InvalidValue),
    }
}

fn attribute(call: &mut Call, node: Handle, number: u32, out: Ptr<AttributeValue>) -> Result {
    let shape = launch(call, node)?.configuration;
    let [x, y, z] = shape.cluster.map_or([0; 3], |cluster| cluster.0.map(u64::from));
    let value = match LaunchAttributeId::from_repr(number).ok_or(Status::InvalidValue)? {
        LaunchAttributeId::Cooperative => [shape.cooperative.into(), 0, 0, 0, 0, 0, 0, 0],
        LaunchAttributeId::ClusterDimension => [y << 32 | x, z, 0, 0, 0, 0, 0, 0],
        _ => call.objects.graphs.node(node)?.attributes.get(&number).copied().unwrap_or_default(),
    };
    call.put(out, value)
}

fn set_attribute(call: &mut Call, node: Handle, number: u32, value: Ptr<AttributeValue>) -> Result {
    let id = LaunchAttributeId::from_repr(number).ok_or(Status::InvalidValue)?;
    let (value, node) = (call.get(value)?, call.objects.graphs.node(node)?);
    let Work::Kernel(kernel) = &mut node.work else { return Err(Status::InvalidValue) };
    launch::apply(&mut kernel.configuration, id, &value);
    node.attributes.insert(number, value);
    Ok(())
}
