//! A function's control-flow graph, and where lanes that diverge meet again.
//!
//! Positions here count a function's steps from 0. One past the last is the implicit return.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use petgraph::graph::{DiGraph, NodeIndex};
use petgraph::visit::{Dfs, DfsPostOrder, Reversed, Walker};
use smallvec::SmallVec;

use super::body::{Binding, Body, Step};
use super::dominators::Dominators;
use super::link::Linked;
use super::mnemonic::Opcode;

/// Blocks are the graph's nodes, in order, and the last node stands for leaving the function.
#[derive(Debug)]
pub struct Flow {
    graph: DiGraph<(), ()>,
    starts: Vec<u32>,
    block_of: Vec<u32>,
    dominators: OnceLock<Dominators>,
    post_dominators: OnceLock<Dominators>,
    ranks: OnceLock<Vec<u32>>,
}

enum Transfer {
    Jumps(SmallVec<[u32; 2]>),
    Leaves,
    /// A path that ends in a trap does not keep the others from meeting.
    Aborts,
}

fn transfer(linked: &Linked, body: &Body, step: &Step) -> Option<Transfer> {
    let is_assertion = |callee| matches!(callee, Binding::Function(id) if linked.function_name(id) == "__assertfail");
    match step.opcode {
        Opcode::Ret | Opcode::Exit => Some(Transfer::Leaves),
        Opcode::Trap => Some(Transfer::Aborts),
        Opcode::Call if body.callee(step).is_some_and(is_assertion) => Some(Transfer::Aborts),
        Opcode::Bra | Opcode::Brx => {
            let mut targets = SmallVec::new();
            for mention in body.mentions_in(step) {
                match mention.binding {
                    Binding::Label(target) => targets.push(target),
                    Binding::Table(at) => {
                        targets.extend(body.tables[at as usize].iter().flatten().copied());
                    }
                    _ => {}
                }
            }
            Some(Transfer::Jumps(targets))
        }
        _ => None,
    }
}

/// A step that may not lead to the next.
struct Ending {
    at: u32,
    transfer: Transfer,
    is_guarded: bool,
}

/// In order, with the implicit return.
fn endings(linked: &Linked, body: &Body) -> Vec<Ending> {
    let mut endings = Vec::with_capacity(body.labels.len() + 2);
    for (at, step) in (0..).zip(&body.steps) {
        if let Some(transfer) = transfer(linked, body, step) {
            endings.push(Ending { at, transfer, is_guarded: step.syntax.guard.is_some() });
        }
    }
    let at = body.steps.len() as u32;
    endings.push(Ending { at, transfer: Transfer::Leaves, is_guarded: false });
    endings
}

/// The first step of each block, and then the end of the last.
fn block_starts(endings: &[Ending]) -> Vec<u32> {
    let mut starts = Vec::with_capacity(2 * endings.len() + 1);
    starts.push(0);
    for ending in endings {
        starts.push(ending.at + 1);
        if let Transfer::Jumps(targets) = &ending.transfer {
            starts.extend(targets);
        }
    }
    starts.sort_unstable();
    starts.dedup();
    starts
}

impl Flow {
    pub(super) fn new(linked: &Linked, body: &Body) -> Self {
        let endings = endings(linked, body);
        let starts = block_starts(&endings);
        let mut block_of = Vec::with_capacity(body.steps.len() + 1);
        for (block, bounds) in (0..).zip(starts.windows(2)) {
            block_of.resize(bounds[1] as usize, block);
        }
        let mut graph = DiGraph::with_capacity(starts.len(), 2 * starts.len());
        starts.iter().for_each(|_| _ = graph.add_node(()));
        let outside = NodeIndex::new(starts.len() - 1);
        let mut endings = endings.iter().peekable();
        for (block, &end) in (0u32..).zip(&starts[1..]) {
            let mut lead_to = |next: NodeIndex| _ = graph.add_edge(block.into(), next, ());
            let ending = endings.next_if(|ending| ending.at + 1 == end);
            match ending.map(|ending| &ending.transfer) {
                Some(Transfer::Jumps(targets)) => {
                    targets.iter().for_each(|&at| lead_to(NodeIndex::from(block_of[at as usize])));
                }
                Some(Transfer::Leaves) => lead_to(outside),
                Some(Transfer::Aborts) | None => {}
            }
            if ending.is_none_or(|ending| ending.is_guarded) {
                lead_to((block + 1).into());
            }
        }
        let (dominators, post_dominators, ranks) = Default::default();
        Self { graph, starts, block_of, dominators, post_dominators, ranks }
    }

    pub fn block_count(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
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
        self.dominators.get_or_init(|| Dominators::new(&self.graph, 0)).is_ancestor(above, below)
    }

    /// Whether every path from `earlier` out of the function runs `later`.
    pub fn post_dominates(&self, later: u32, earlier: u32) -> bool {
        let (above, below) = (self.block_of(later), self.block_of(earlier));
        if above == below { earlier <= later } else { self.post_tree().is_ancestor(above, below) }
    }

    fn post_tree(&self) -> &Dominators {
        let find = || Dominators::new(Reversed(&self.graph), self.block_count());
        self.post_dominators.get_or_init(find)
    }

    /// Where the paths from the branch at `at` meet: its immediate post-dominator. An early return
    /// pushes that to the function's end, though the lanes that stay still meet sooner on hardware,
    /// so then it is the first place that two of the paths reach.
    pub(super) fn join(&self, at: u32, is_finishing: impl Fn(u32) -> bool) -> Option<u32> {
        let block = self.block_of(at);
        let useful = |block: usize| {
            Some(self.starts[block]).filter(|&at| block < self.block_count() && !is_finishing(at))
        };
        if let Some(start) = self.post_tree().parent(block).and_then(useful) {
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
