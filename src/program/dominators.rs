//! Dominator trees, by the simple algorithm of Lengauer and Tarjan.
//!
//! petgraph's takes quadratic time on long chains of branches, and its hash tables cost more than
//! all the rest of decoding a small function's control flow.

use petgraph::graph::NodeIndex;
use petgraph::visit::{IntoNeighborsDirected, NodeCount};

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
        G: IntoNeighborsDirected<NodeId = NodeIndex> + NodeCount,
    {
        let mut search = Search::new(graph, root);
        search.find_dominators(graph);
        let mut tree = Self(vec![Node::default(); graph.node_count()]);
        for visit in &search.visits[1..] {
            tree.0[visit.node].parent = Some(search.visits[visit.dominator].node as u32);
        }
        tree.0[root].number = 1;
        tree.number(search.visits.iter().map(|visit| visit.node));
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

    /// In `order`, each node comes before its children.
    fn number(&mut self, order: impl DoubleEndedIterator<Item = usize> + Clone) {
        // Each first learns its distance from its parent.
        for node in order.clone().rev() {
            self.0[node].size += 1;
            if let Some(parent) = self.parent(node) {
                self.0[node].number = 1 + self.0[parent].size;
                self.0[parent].size += self.0[node].size;
            }
        }
        for node in order {
            self.0[node].number += self.parent(node).map_or(0, |parent| self.0[parent].number);
        }
    }
}

/// A depth-first search.
struct Search {
    /// In pre-order.
    visits: Vec<Visit>,
    /// Each node's place among them.
    places: Vec<Option<usize>>,
}

/// All numbers but `node` are places in the search.
#[derive(Clone, Default)]
struct Visit {
    node: usize,
    parent: usize,
    semidominator: usize,
    dominator: usize,
    /// Once its semidominator is known: an ancestor, and the visit with the earliest semidominator
    /// from here to just below that ancestor.
    link: Option<(usize, usize)>,
    /// The head of the list of visits that have this one as their semidominator.
    first_waiting: Option<usize>,
    next_waiting: Option<usize>,
}

impl Search {
    fn new<G: IntoNeighborsDirected<NodeId = NodeIndex> + NodeCount>(
        graph: G,
        root: usize,
    ) -> Self {
        let count = graph.node_count();
        let (mut visits, mut places) = (Vec::with_capacity(count), vec![None; count]);
        let mut pending = vec![(root, 0)];
        while let Some((node, parent)) = pending.pop() {
            if places[node].is_none() {
                let place = *places[node].insert(visits.len());
                visits.push(Visit { node, parent, semidominator: place, ..Visit::default() });
                let successors = graph.neighbors(NodeIndex::new(node));
                pending.extend(successors.map(|next| (next.index(), place)));
            }
        }
        Self { visits, places }
    }

    fn find_dominators(&mut self, graph: impl IntoNeighborsDirected<NodeId = NodeIndex>) {
        for at in (1..self.visits.len()).rev() {
            let Visit { node, parent, mut semidominator, .. } = self.visits[at];
            for before in graph.neighbors_directed(NodeIndex::new(node), petgraph::Incoming) {
                if let Some(place) = self.places[before.index()] {
                    let best = self.best_above(place);
                    semidominator = semidominator.min(self.visits[best].semidominator);
                }
            }
            let next_waiting = self.visits[semidominator].first_waiting.replace(at);
            let link = Some((parent, at));
            self.visits[at] = Visit { semidominator, link, next_waiting, ..self.visits[at] };
            while let Some(waiting) = self.visits[parent].first_waiting {
                self.visits[parent].first_waiting = self.visits[waiting].next_waiting;
                // Where a path goes round the parent, it has the dominator of `best`, found below.
                let best = self.best_above(waiting);
                let is_bypassed = self.visits[best].semidominator < parent;
                self.visits[waiting].dominator = if is_bypassed { best } else { parent };
            }
        }
        for at in 1..self.visits.len() {
            let Visit { dominator, semidominator, .. } = self.visits[at];
            if dominator != semidominator {
                self.visits[at].dominator = self.visits[dominator].dominator;
            }
        }
    }

    /// The visit with the earliest semidominator along the links from `at`, which it halves.
    fn best_above(&mut self, mut at: usize) -> usize {
        let mut best = at;
        while let Some((mut above, mut own)) = self.visits[at].link {
            if let Some((further, other)) = self.visits[above].link {
                (above, own) = (further, self.better(own, other));
                self.visits[at].link = Some((above, own));
            }
            (at, best) = (above, self.better(best, own));
        }
        best
    }

    fn better(&self, one: usize, other: usize) -> usize {
        std::cmp::min_by_key(one, other, |&at| self.visits[at].semidominator)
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
            let count = dice.u32(1..30);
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
