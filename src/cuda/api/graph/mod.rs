//! Graphs. A launch puts their nodes in streams, with events for the edges between streams, so that
//! the GPU finds races between nodes as it finds any others.

mod edges;
mod executable;
mod nodes;
mod parameters;
mod run;

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use self::executable::Executable;
use super::state::new_handle;
use super::streams::Attributes;
use super::work::Work;
use super::{Call, Handle, Handles, Ptr, Result, Status, Table, require};
use crate::cuda::gpu::{Gpu, Release};

/// An edge's ports and type let a kernel start early, which it need not do. So all edges are alike.
pub type EdgeData = u64;

#[derive(Clone)]
struct Node {
    work: Work,
    dependencies: Vec<Handle>,
    attributes: Attributes,
    /// The node that this one is a copy of.
    original: Option<Handle>,
    is_enabled: bool,
}

#[derive(Clone, Default)]
pub struct Graph {
    nodes: IndexMap<Handle, Node>,
}

#[derive(Default)]
pub struct Graphs {
    all: Handles<Graph>,
    graph_of_node: HashMap<Handle, Handle>,
    executables: Handles<Executable>,
    /// The memory of allocation nodes keeps its address. This tells whether it is allocated now.
    is_live: HashMap<u64, bool>,
}

pub fn declare(table: &mut Table) {
    table.add("cudaGraphCreate cuGraphCreate", create);
    table.add("cudaGraphDestroy cuGraphDestroy", destroy);
    table.add("cudaGraphClone cuGraphClone", clone);
    table.add("cudaGraphNodeFindInClone cuGraphNodeFindInClone", find_in_clone);
    edges::declare(table);
    executable::declare(table);
    nodes::declare(table);
    parameters::declare(table);
}

impl Graph {
    /// These nodes, and all that they depend on.
    pub fn ancestry(&self, nodes: &[Handle]) -> HashSet<Handle> {
        let (mut found, mut waiting) = (HashSet::new(), nodes.to_vec());
        while let Some(handle) = waiting.pop() {
            if found.insert(handle) {
                waiting.extend(
                    self.nodes.get(&handle).into_iter().flat_map(|node| &node.dependencies),
                );
            }
        }
        found
    }

    /// From and to.
    fn edges(&self) -> impl Iterator<Item = (Handle, Handle)> {
        self.nodes
            .iter()
            .flat_map(|(&to, node)| node.dependencies.iter().map(move |&from| (from, to)))
    }

    fn children(&self) -> Vec<Handle> {
        let child =
            |node: &Node| if let Work::Child(graph) = node.work { Some(graph) } else { None };
        self.nodes.values().filter_map(child).collect()
    }
}

impl Graphs {
    pub fn create(&mut self) -> Handle {
        self.all.add(Graph::default())
    }

    pub fn get(&self, graph: Handle) -> Result<&Graph> {
        self.all.get(graph).or(Err(Status::InvalidValue))
    }

    fn owner(&self, node: Handle) -> Result<Handle> {
        self.graph_of_node.get(&node).copied().ok_or(Status::InvalidValue)
    }

    fn node(&mut self, handle: Handle) -> Result<&mut Node> {
        let graph = self.owner(handle)?;
        Ok(&mut self.all.get_mut(graph)?.nodes[&handle])
    }

    /// They must be its nodes, each named once.
    pub fn check_members(&self, graph: Handle, nodes: &[Handle]) -> Result {
        let (graph, mut seen) = (self.get(graph)?, HashSet::new());
        require(nodes.iter().all(|node| graph.nodes.contains_key(node) && seen.insert(node)))
    }

    fn insert(&mut self, graph: Handle, handle: Handle, node: Node) -> Result {
        self.all.get_mut(graph)?.nodes.insert(handle, node);
        self.graph_of_node.insert(handle, graph);
        Ok(())
    }

    fn duplicate(&mut self, graph: Handle) -> Result<Handle> {
        let (nodes, copy) = (self.get(graph)?.nodes.clone(), self.create());
        let twins: HashMap<Handle, Handle> = nodes.keys().map(|&old| (old, new_handle())).collect();
        for (old, mut node) in nodes {
            node.original = Some(old);
            node.dependencies.iter_mut().for_each(|dependency| *dependency = twins[&*dependency]);
            if let Work::Child(child) = &mut node.work {
                *child = self.duplicate(*child)?;
            }
            self.insert(copy, twins[&old], node)?;
        }
        Ok(copy)
    }

    /// The copy of a node, in a copy of its graph or of one that holds its graph.
    fn twin(&self, copy: Handle, original: Handle) -> Result<Handle> {
        let graph = self.get(copy)?;
        let found = graph.nodes.iter().find(|(_, node)| node.original == Some(original));
        let in_child =
            || graph.children().into_iter().find_map(|child| self.twin(child, original).ok());
        found.map(|(&handle, _)| handle).or_else(in_child).ok_or(Status::InvalidValue)
    }

    pub fn destroy(&mut self, graph: Handle) -> Result {
        let graph = self.all.remove(graph).or(Err(Status::InvalidValue))?;
        for node in graph.nodes.keys() {
            self.graph_of_node.remove(node);
        }
        graph.children().into_iter().try_for_each(|child| self.destroy(child))
    }

    pub fn has_allocated(&self, address: u64) -> bool {
        self.is_live.contains_key(&address)
    }

    pub fn set_live(&mut self, address: u64, is_live: bool) -> Result {
        let state = self.is_live.get_mut(&address).ok_or(Status::InvalidValue)?;
        require(std::mem::replace(state, is_live) != is_live)
    }

    /// At the end, so that only what the program left allocated counts as a leak.
    pub fn release_memory(&self, gpu: &mut Gpu) {
        for (&address, _) in self.is_live.iter().filter(|&(_, &is_live)| !is_live) {
            // Nothing else frees this memory, and nobody is left to wait.
            let _ = gpu.free(address, Release::Device);
        }
    }
}

impl Call<'_> {
    pub fn add_node(
        &mut self,
        graph: Handle,
        dependencies: Vec<Handle>,
        work: Work,
    ) -> Result<Handle> {
        self.objects.graphs.check_members(graph, &dependencies)?;
        let (work, handle) = (self.admit(work)?, new_handle());
        let node = Node {
            work,
            dependencies,
            attributes: Attributes::new(),
            original: None,
            is_enabled: true,
        };
        self.objects.graphs.insert(graph, handle, node).map(|()| handle)
    }

    /// Checks work for a node. A child graph is copied.
    fn admit(&mut self, work: Work) -> Result<Work> {
        match &work {
            Work::Kernel(launch) => self.check_launch(launch)?,
            Work::Child(graph) => return self.objects.graphs.duplicate(*graph).map(Work::Child),
            Work::Record(event) | Work::Await(event) => {
                require(self.objects.events.get(*event).is_ok())?
            }
            Work::Free(address) => require(self.objects.graphs.has_allocated(*address))?,
            _ => {}
        }
        Ok(work)
    }

    pub fn allocate_for_graph(&mut self, bytes: u64) -> Result<u64> {
        let address = self.gpu.allocate(bytes)?;
        self.objects.graphs.is_live.insert(address, false);
        Ok(address)
    }
}

fn create(call: &mut Call, out: Ptr<Handle>, flags: u32) -> Result {
    require(flags == 0)?;
    let graph = call.objects.graphs.create();
    call.put(out, graph)
}

fn destroy(call: &mut Call, graph: Handle) -> Result {
    call.objects.graphs.destroy(graph)
}

fn clone(call: &mut Call, out: Ptr<Handle>, graph: Handle) -> Result {
    let copy = call.objects.graphs.duplicate(graph)?;
    call.put(out, copy)
}

fn find_in_clone(call: &mut Call, out: Ptr<Handle>, original: Handle, copy: Handle) -> Result {
    call.put(out, call.objects.graphs.twin(copy, original)?)
}
