//! A function's control-flow graph, and where lanes that diverge meet again.
//!
//! Positions here count a function's steps from 0. One past the last is the implicit return.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, Reversed, Walker};
use smallvec::{SmallVec, smallvec};

use super::body::{Binding, Body, Step};
use super::link::Linked;

/// Blocks are the graph's nodes, in order, and the last node stands for leaving the function.
#[derive(Debug)]
pub struct Flow {
    graph: DiGraph<(), ()>,
    starts: Vec<u32>,
    block_of: Vec<u32>,
    dominators: OnceLock<Tree>,
    post_dominators: OnceLock<Tree>,
    ranks: OnceLock<Vec<u32>>,
}

/// A dominator tree, numbered so that ancestry is a comparison.
#[derive(Debug)]
struct Tree {
    parents: Vec<Option<usize>>,
    descendants: Vec<Range<u32>>,
}

impl Tree {
    fn new(root: usize, parents: Vec<Option<usize>>) -> Self {
        let mut children = vec![SmallVec::<[usize; 2]>::new(); parents.len()];
        for (child, parent) in parents.iter().enumerate() {
            parent.iter().for_each(|&parent| children[parent].push(child));
        }
        let (mut descendants, mut count) = (vec![0..0; parents.len()], 1);
        let mut pending = vec![(root, false)];
        while let Some((node, leaving)) = pending.pop() {
            if leaving {
                descendants[node].end = count;
            } else {
                descendants[node].start = count;
                count += 1;
                pending.push((node, true));
                pending.extend(children[node].iter().map(|&child| (child, false)));
            }
        }
        Self { parents, descendants }
    }

    fn is_ancestor(&self, ancestor: usize, node: usize) -> bool {
        self.descendants[ancestor].contains(&self.descendants[node].start)
    }
}

enum Transfer {
    Jumps(SmallVec<[u32; 2]>),
    Leaves,
    /// A path that ends in a trap does not keep the others from meeting.
    Aborts,
}

fn transfer(linked: &Linked, body: &Body, step: &Step) -> Option<Transfer> {
    match (step.opcode, body.callee(step)) {
        ("ret" | "exit", _) => Some(Transfer::Leaves),
        ("trap", _) => Some(Transfer::Aborts),
        (_, Some(Binding::Function(id))) if linked.function_name(id) == "__assertfail" => {
            Some(Transfer::Aborts)
        }
        ("bra" | "brx", _) => {
            let targets = body.mentions_in(step).iter().flat_map(|mention| match mention.binding {
                Binding::Label(target) => smallvec![target],
                Binding::Table(at) => body.tables[at as usize].iter().flatten().copied().collect(),
                _ => SmallVec::<[u32; 2]>::new(),
            });
            Some(Transfer::Jumps(targets.collect()))
        }
        _ => None,
    }
}

impl Flow {
    pub(super) fn new(linked: &Linked, body: &Body) -> Self {
        let end = body.steps.len() as u32;
        let mut transfers: BTreeMap<u32, (Transfer, bool)> = (0..)
            .zip(&body.steps)
            .filter_map(|(at, step)| {
                Some((at, (transfer(linked, body, step)?, step.syntax.guard.is_some())))
            })
            .collect();
        transfers.insert(end, (Transfer::Leaves, false));

        let mut starts = vec![0];
        for (&at, (transfer, _)) in &transfers {
            starts.push(at + 1);
            if let Transfer::Jumps(targets) = transfer {
                starts.extend(targets);
            }
        }
        starts.sort_unstable();
        starts.dedup();

        let mut block_of = Vec::with_capacity(end as usize + 1);
        for (block, bounds) in (0..).zip(starts.windows(2)) {
            block_of.resize(bounds[1] as usize, block);
        }
        let mut graph = DiGraph::with_capacity(starts.len(), 2 * starts.len());
        let nodes: Vec<_> = starts.iter().map(|_| graph.add_node(())).collect();
        for (block, bounds) in starts.windows(2).enumerate() {
            let ending = transfers.get(&(bounds[1] - 1));
            let mut successors: SmallVec<[usize; 2]> = match ending {
                Some((Transfer::Jumps(to), _)) => {
                    to.iter().map(|&at| block_of[at as usize] as usize).collect()
                }
                Some((Transfer::Leaves, _)) => smallvec![nodes.len() - 1],
                _ => SmallVec::new(),
            };
            successors.extend(ending.is_none_or(|&(_, guarded)| guarded).then_some(block + 1));
            for successor in successors {
                graph.add_edge(nodes[block], nodes[successor], ());
            }
        }
        let (dominators, post_dominators, ranks) = Default::default();
        Self { graph, starts, block_of, dominators, post_dominators, ranks }
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn block_of(&self, at: u32) -> usize {
        self.block_of[at as usize] as usize
    }

    pub fn steps_of(&self, block: usize) -> Range<u32> {
        self.starts[block]..self.starts[block + 1]
    }

    pub fn successors(&self, block: usize) -> impl Iterator<Item = usize> {
        let nodes = self.graph.neighbors(NodeIndex::new(block));
        nodes.map(NodeIndex::index).filter(|&next| next < self.block_count())
    }

    pub fn predecessors(&self, block: usize) -> impl Iterator<Item = usize> {
        let nodes = self.graph.neighbors_directed(NodeIndex::new(block), petgraph::Incoming);
        nodes.map(NodeIndex::index)
    }

    /// Whether the one always leads to the other, and nothing else does.
    pub fn only_follows(&self, block: usize, before: usize) -> bool {
        self.graph.neighbors(NodeIndex::new(before)).all(|next| next.index() == block)
            && self.predecessors(block).eq([before])
    }

    /// The blocks that can run once `block` has begun, itself included.
    pub fn reachable_from(&self, block: usize) -> impl Iterator<Item = usize> {
        Dfs::new(&self.graph, NodeIndex::new(block)).iter(&self.graph).map(NodeIndex::index)
    }

    /// Whether `to` can run after `from`.
    pub fn reaches(&self, from: u32, to: u32) -> bool {
        let (source, goal) = (self.block_of(from), self.block_of(to));
        source == goal && from < to
            || self.successors(source).any(|next| self.reachable_from(next).any(|b| b == goal))
    }

    /// For each block, whether it is on a path from `at` back to `at`.
    pub fn cycle_through(&self, at: u32) -> Vec<bool> {
        let mut marks = vec![false; self.starts.len()];
        let (start, backwards) = (NodeIndex::new(self.block_of(at)), Reversed(&self.graph));
        let mut leads_back = marks.clone();
        Dfs::new(backwards, start).iter(backwards).for_each(|node| leads_back[node.index()] = true);
        let ahead = self.successors(start.index()).flat_map(|next| self.reachable_from(next));
        ahead.for_each(|block| marks[block] = leads_back[block]);
        marks
    }

    /// Whether every path to `later` runs `earlier`.
    pub fn dominates(&self, earlier: u32, later: u32) -> bool {
        let (above, below) = (self.block_of(earlier), self.block_of(later));
        if above == below {
            return earlier <= later;
        }
        let tree = self.dominators.get_or_init(|| {
            let found = simple_fast(&self.graph, NodeIndex::new(0));
            self.tree(0, |node| found.immediate_dominator(node))
        });
        tree.is_ancestor(above, below)
    }

    /// Whether every path from `earlier` out of the function runs `later`.
    pub fn post_dominates(&self, later: u32, earlier: u32) -> bool {
        let (above, below) = (self.block_of(later), self.block_of(earlier));
        if above == below { earlier <= later } else { self.post_tree().is_ancestor(above, below) }
    }

    fn tree(&self, root: usize, parent: impl Fn(NodeIndex) -> Option<NodeIndex>) -> Tree {
        let parents = self.graph.node_indices().map(|node| parent(node).map(NodeIndex::index));
        Tree::new(root, parents.collect())
    }

    fn post_tree(&self) -> &Tree {
        self.post_dominators.get_or_init(|| {
            let found = simple_fast(Reversed(&self.graph), NodeIndex::new(self.block_count()));
            self.tree(self.block_count(), |node| found.immediate_dominator(node))
        })
    }

    /// Where the paths from the branch at `at` meet: its immediate post-dominator. An early return
    /// pushes that to the function's end, though the lanes that stay still meet sooner on hardware,
    /// so then it is the first place that two of the paths reach.
    pub(super) fn join(&self, at: u32, is_finishing: impl Fn(u32) -> bool) -> Option<u32> {
        let block = self.block_of(at);
        let useful = |block: usize| {
            Some(self.starts[block]).filter(|&at| block < self.block_count() && !is_finishing(at))
        };
        if let Some(start) = self.post_tree().parents[block].and_then(useful) {
            return Some(start);
        }
        let staying = self.successors(block).filter(|&next| useful(next).is_some());
        self.first_meeting(block, staying.collect()).and_then(useful)
    }

    /// Sweeps forward in reverse post-order, marking each block with the successor that reaches it.
    fn first_meeting(&self, branch: usize, successors: SmallVec<[usize; 2]>) -> Option<usize> {
        let ranks = self.ranks.get_or_init(|| {
            let mut ranks = vec![0; self.starts.len()];
            let order = DfsPostOrder::new(&self.graph, NodeIndex::new(0)).iter(&self.graph);
            (1..).zip(order).for_each(|(late, node)| ranks[node.index()] = u32::MAX - late);
            ranks
        });
        // `None` marks a block that two of them reach.
        let mut frontier: BTreeMap<(u32, usize), Option<usize>> =
            successors.iter().map(|&next| ((ranks[next], next), Some(next))).collect();
        let mut loop_head = None;
        while let Some(((rank, block), side)) = frontier.pop_first() {
            if side.is_none() && rank > ranks[branch] {
                return Some(block);
            }
            if frontier.is_empty() && loop_head.is_none() {
                break;
            }
            for next in self.successors(block) {
                if ranks[next] > rank {
                    let mark = frontier.entry((ranks[next], next)).or_insert(side);
                    *mark = mark.filter(|_| *mark == side);
                } else if ranks[next] <= ranks[branch] {
                    // Both sides going round an enclosing loop meet at its head.
                    match loop_head.replace((next, side)) {
                        Some((head, other)) if head == next && other != side => return Some(head),
                        _ => {}
                    }
                }
            }
        }
        None
    }
}
