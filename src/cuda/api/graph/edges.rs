//! The shape of a graph: listing its nodes, and listing and changing its edges.

use super::{EdgeData, Graph};
use crate::cuda::api::work::Work;
use crate::cuda::api::{Call, Handle, Ptr, Result, Table, require};

/// Lists of the nodes at either end, their data, and their length.
type Edges = (Ptr<Handle>, Ptr<Handle>, Option<EdgeData>, u64);
/// Where to list nodes and edge data. The count holds the room at first.
type Listing = (Ptr<Handle>, Option<EdgeData>, Ptr<u64>);

pub fn declare(table: &mut Table) {
    table.add("cudaGraphGetNodes cuGraphGetNodes", all_nodes);
    table.add("cudaGraphGetRootNodes cuGraphGetRootNodes", roots);
    table.add("cudaGraphDestroyNode cuGraphDestroyNode", destroy_node);
    table
        .add("cudaGraphGetEdges@13 cudaGraphGetEdges_v2 cuGraphGetEdges_v2", all_edges)
        .short("cudaGraphGetEdges@12 cuGraphGetEdges");
    table
        .add(
            "cudaGraphNodeGetDependencies@13 cudaGraphNodeGetDependencies_v2
              cuGraphNodeGetDependencies_v2",
            dependencies,
        )
        .short("cudaGraphNodeGetDependencies@12 cuGraphNodeGetDependencies");
    table
        .add(
            "cudaGraphNodeGetDependentNodes@13 cudaGraphNodeGetDependentNodes_v2
              cuGraphNodeGetDependentNodes_v2",
            dependents,
        )
        .short("cudaGraphNodeGetDependentNodes@12 cuGraphNodeGetDependentNodes");
    table
        .add(
            "cudaGraphAddDependencies@13 cudaGraphAddDependencies_v2
              cuGraphAddDependencies_v2",
            change::<true>,
        )
        .short("cudaGraphAddDependencies@12 cuGraphAddDependencies");
    table
        .add(
            "cudaGraphRemoveDependencies@13 cudaGraphRemoveDependencies_v2
              cuGraphRemoveDependencies_v2",
            change::<false>,
        )
        .short("cudaGraphRemoveDependencies@12 cuGraphRemoveDependencies");
}

/// Without a list it only counts. Room that is left over is zeroed.
fn list(call: &Call, (out, data, count): Listing, mut nodes: Vec<Handle>) -> Result {
    let found = nodes.len() as u64;
    if out.is_null() {
        return call.put(count, found);
    }
    let room = call.list(out, call.get(count)?)?.len();
    nodes.resize(room, 0);
    call.put_list(out, &nodes)?;
    if let Some(data @ 1..) = data {
        call.put_list(Ptr::at(data), &vec![0u64; room])?;
    }
    call.put(count, found.min(room as u64))
}

fn all_nodes(call: &mut Call, graph: Handle, out: Ptr<Handle>, count: Ptr<u64>) -> Result {
    list(call, (out, None, count), call.objects.graphs.get(graph)?.nodes.keys().copied().collect())
}

/// The newest first, as on the H100.
fn roots(call: &mut Call, graph: Handle, out: Ptr<Handle>, count: Ptr<u64>) -> Result {
    let nodes = call.objects.graphs.get(graph)?.nodes.iter().rev();
    let roots = nodes.filter(|(_, node)| node.dependencies.is_empty()).map(|(&handle, _)| handle);
    list(call, (out, None, count), roots.collect())
}

fn all_edges(call: &mut Call, graph: Handle, from: Ptr<Handle>, to: Listing) -> Result {
    let (sources, targets) = call.objects.graphs.get(graph)?.edges().unzip();
    let (count, room) = (to.2, call.get(to.2)?);
    require(from.is_null() == to.0.is_null())?;
    list(call, (from, None, count), sources)?;
    call.put(count, room).and(list(call, to, targets))
}

fn graph_of<'a>(call: &'a Call, node: Handle) -> Result<&'a Graph> {
    call.objects.graphs.get(call.objects.graphs.owner(node)?)
}

fn dependencies(call: &mut Call, node: Handle, listing: Listing) -> Result {
    list(call, listing, graph_of(call, node)?.nodes[&node].dependencies.clone())
}

fn dependents(call: &mut Call, node: Handle, listing: Listing) -> Result {
    let edges = graph_of(call, node)?.edges().filter(|&(from, _)| from == node);
    list(call, listing, edges.map(|(_, to)| to).collect())
}

fn change<const ADDS: bool>(call: &mut Call, graph: Handle, (from, to, _, count): Edges) -> Result {
    for (from, to) in call.list(from, count)?.into_iter().zip(call.list(to, count)?) {
        call.objects.graphs.check_members(graph, &[from, to])?;
        let dependencies = &mut call.objects.graphs.node(to)?.dependencies;
        require(dependencies.contains(&from) != ADDS)?;
        dependencies.retain(|&dependency| dependency != from);
        dependencies.extend(ADDS.then_some(from));
    }
    Ok(())
}

fn destroy_node(call: &mut Call, handle: Handle) -> Result {
    let graphs = &mut call.objects.graphs;
    let graph = graphs.owner(handle)?;
    graphs.graph_of_node.remove(&handle);
    let nodes = &mut graphs.all.get_mut(graph)?.nodes;
    nodes.values_mut().for_each(|node| node.dependencies.retain(|&other| other != handle));
    match nodes.shift_remove(&handle).map(|node| node.work) {
        Some(Work::Child(child)) => graphs.destroy(child),
        _ => Ok(()),
    }
}
