//! Dominator trees, by the algorithm of Cooper, Harvey and Kennedy.
//!
//! petgraph has the same algorithm, but its hash tables cost more than all the rest of decoding a
//! small function's control flow.

use petgraph::graph::NodeIndex;
use petgraph::visit::{DfsPostOrder, IntoNeighborsDirected, NodeCount, Visitable, Walker};

/// Numbered so that ancestry is a comparison.
#[derive(Debug)]
pub struct Dominators(Vec<Node>);

#[derive(Clone, Copy, Debug, Default)]
struct Node {
    parent: Option<u32>,
    /// Its descendants, with itself first, have the `size` numbers from this one on.
    number: u32,
    /// Zero for a node that the root does not reach.
    size: u32,
}

impl Dominators {
    pub fn new<G>(graph: G, root: usize) -> Self
    where
        G: IntoNeighborsDirected<NodeId = NodeIndex> + Visitable + NodeCount,
    {
        let mut order = Vec::with_capacity(graph.node_count());
        let search = DfsPostOrder::new(graph, NodeIndex::new(root));
        order.extend(search.iter(graph).map(NodeIndex::index));
        let predecessors = |node| {
            graph.neighbors_directed(NodeIndex::new(node), petgraph::Incoming).map(NodeIndex::index)
        };
        let mut tree = Self(vec![Node::default(); graph.node_count()]);
        tree.find_parents(&order, predecessors);
        tree.number(&order);
        tree
    }

    /// The immediate dominator.
    pub fn parent(&self, node: usize) -> Option<usize> {
        self.0[node].parent.map(|parent| parent as usize)
    }

    pub fn is_ancestor(&self, ancestor: usize, node: usize) -> bool {
        let Node { number, size, .. } = self.0[ancestor];
        (number..number + size).contains(&self.0[node].number)
    }

    /// `order` is a post-order, by which the nodes are numbered for the while.
    fn find_parents<I>(&mut self, order: &[usize], predecessors: impl Fn(usize) -> I)
    where
        I: Iterator<Item = usize>,
    {
        (1..).zip(order).for_each(|(number, &node)| self.0[node].number = number);
        let Some((&root, others)) = order.split_last() else { return };
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for &node in others.iter().rev() {
                let known = predecessors(node).filter(|&p| p == root || self.parent(p).is_some());
                let parent = known.reduce(|one, other| self.common_ancestor(one, other));
                has_changed |= parent != self.parent(node);
                self.0[node].parent = parent.map(|parent| parent as u32);
            }
        }
    }

    fn common_ancestor(&self, mut one: usize, mut other: usize) -> usize {
        while one != other {
            let deeper =
                if self.0[one].number < self.0[other].number { &mut one } else { &mut other };
            *deeper = self.parent(*deeper).expect("only the root has no parent, and it is last");
        }
        one
    }

    fn number(&mut self, order: &[usize]) {
        // Children come before their parent, and each first learns its distance from it.
        for &node in order {
            self.0[node].size += 1;
            if let Some(parent) = self.parent(node) {
                self.0[node].number = 1 + self.0[parent].size;
                self.0[parent].size += self.0[node].size;
            }
        }
        for &node in order.iter().rev() {
            self.0[node].number += self.parent(node).map_or(0, |parent| self.0[parent].number);
        }
    }
}

#[cfg(test)]
mod tests {
    use petgraph::algo::dominators::simple_fast;
    use petgraph::graph::DiGraph;

    use super::*;

    #[test]
    fn random_graphs_have_the_trees_that_petgraph_finds() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let count = dice.u32(1..12);
            let mut edges = vec![(count - 1, count - 1)];
            edges
                .extend((0..dice.u32(..3 * count)).map(|_| (dice.u32(..count), dice.u32(..count))));
            let graph = DiGraph::<(), ()>::from_edges(edges);
            let (tree, oracle) = (Dominators::new(&graph, 0), simple_fast(&graph, 0.into()));
            for node in graph.node_indices() {
                let parent = oracle.immediate_dominator(node).map(NodeIndex::index);
                assert_eq!(tree.parent(node.index()), parent);
                let above: Vec<_> = oracle.dominators(node).into_iter().flatten().collect();
                for other in graph.node_indices() {
                    let found = tree.is_ancestor(other.index(), node.index());
                    assert_eq!(found, above.contains(&other), "{graph:?}");
                }
            }
        }
    }
}
