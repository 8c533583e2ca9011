//! The graph of dependencies between Records, and its faults: cycles, and chains that are too long.
//!
//! A Record's chain is walked once, and again only after an edge above it has changed. Nodes are numbered, so a walk
//! hashes no names.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use foldhash::HashMap;

use crate::lifecycle::RecordId;

/// The most Records that one may depend on, however indirectly.
pub(super) const MAX_UPSTREAM: usize = 1000;

/// What lies above one Record.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Chain {
    Sound,
    TooLong,
    /// A shortest cycle, from the Record back to itself.
    Cycle(Vec<RecordId>),
}

/// Holds only the Records that have a dependency or are named as one. The latter need not exist.
#[derive(Default)]
pub(super) struct Graph {
    numbers: HashMap<RecordId, usize>,
    nodes: Vec<Node>,
    unused: Vec<usize>,
}

struct Node {
    id: RecordId,
    upstream: Box<[usize]>,
    downstream: BTreeSet<usize>,
    chain: OnceCell<Chain>,
}

impl Graph {
    /// Replaces a Record's dependencies. Returns the Records whose chain was known, and may now be different.
    pub(super) fn set_dependencies(&mut self, id: &RecordId, dependencies: &[RecordId]) -> Vec<RecordId> {
        let known = self.numbers.get(id).map_or(&[][..], |node| &self.nodes[*node].upstream);
        if known.iter().map(|upstream| &self.nodes[*upstream].id).eq(dependencies) {
            return Vec::new();
        }
        let node = self.number(id);
        let after: Box<[usize]> = dependencies.iter().map(|upstream| self.number(upstream)).collect();
        let before = std::mem::replace(&mut self.nodes[node].upstream, after.clone());
        for upstream in &before {
            self.nodes[*upstream].downstream.remove(&node);
        }
        for upstream in after {
            self.nodes[upstream].downstream.insert(node);
        }
        let outdated = self.forget_chains_from(node);
        for candidate in before.into_iter().chain([node]) {
            self.remove_if_isolated(candidate);
        }
        outdated
    }

    pub(super) fn chain(&self, id: &RecordId) -> &Chain {
        self.numbers
            .get(id)
            .map_or(&Chain::Sound, |node| self.nodes[*node].chain.get_or_init(|| self.find_chain(*node)))
    }

    /// Everything that a Record depends on, however indirectly. Empty if its chain is too long.
    pub(super) fn upstream(&self, id: &RecordId) -> BTreeSet<&RecordId> {
        let reached = self.numbers.get(id).and_then(|node| self.walk_up(*node)).unwrap_or_default();
        reached.into_iter().map(|(node, _)| &self.nodes[node].id).collect()
    }

    fn number(&mut self, id: &RecordId) -> usize {
        if let Some(known) = self.numbers.get(id) {
            return *known;
        }
        let node =
            Node { id: id.clone(), upstream: Box::default(), downstream: BTreeSet::new(), chain: OnceCell::new() };
        let number = if let Some(unused) = self.unused.pop() {
            self.nodes[unused] = node;
            unused
        } else {
            self.nodes.push(node);
            self.nodes.len() - 1
        };
        self.numbers.insert(id.clone(), number);
        number
    }

    fn remove_if_isolated(&mut self, number: usize) {
        let node = &self.nodes[number];
        if node.upstream.is_empty() && node.downstream.is_empty() && self.numbers.remove(&node.id).is_some() {
            self.unused.push(number);
        }
    }

    fn forget_chains_from(&mut self, start: usize) -> Vec<RecordId> {
        let (mut seen, mut pending, mut outdated) = (vec![false; self.nodes.len()], vec![start], Vec::new());
        seen[start] = true;
        while let Some(number) = pending.pop() {
            let node = &mut self.nodes[number];
            outdated.extend(node.chain.take().map(|_| node.id.clone()));
            pending.extend(node.downstream.iter().filter(|below| !std::mem::replace(&mut seen[**below], true)));
        }
        outdated
    }

    /// The nodes above `start`, nearest first, each with the node that it was reached from. `None` if they are too many.
    fn walk_up(&self, start: usize) -> Option<Vec<(usize, usize)>> {
        let (mut seen, mut reached) = (vec![false; self.nodes.len()], Vec::new());
        let (mut from, mut expanded) = (start, 0);
        loop {
            for &above in &self.nodes[from].upstream {
                if !seen[above] {
                    seen[above] = true;
                    reached.push((above, from));
                }
            }
            if reached.len() > MAX_UPSTREAM {
                return None;
            }
            let Some((next, _)) = reached.get(expanded) else { return Some(reached) };
            (from, expanded) = (*next, expanded + 1);
        }
    }

    fn find_chain(&self, start: usize) -> Chain {
        let Some(reached) = self.walk_up(start) else { return Chain::TooLong };
        let reached_from = |node: usize| reached.iter().find(|(above, _)| *above == node).map(|(_, from)| *from);
        let Some(last) = reached_from(start) else { return Chain::Sound };
        let back = std::iter::successors(Some(last), |node| reached_from(*node).filter(|_| *node != start));
        let mut cycle: Vec<_> = [start].into_iter().chain(back).map(|node| self.nodes[node].id.clone()).collect();
        cycle.reverse();
        Chain::Cycle(cycle)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(number: usize) -> RecordId {
        RecordId::new("Record", "shop", &number.to_string())
    }

    #[test]
    fn an_edge_far_above_a_record_closes_its_cycle_and_names_it_as_outdated() {
        let mut graph = Graph::default();
        graph.set_dependencies(&id(0), &[id(1)]);
        graph.set_dependencies(&id(1), &[id(2)]);
        assert_eq!(*graph.chain(&id(0)), Chain::Sound);
        assert_eq!(graph.set_dependencies(&id(2), &[id(0)]), [id(0)]);
        assert_eq!(*graph.chain(&id(0)), Chain::Cycle([0, 1, 2, 0].map(id).into()));
        for number in 0..3 {
            graph.set_dependencies(&id(number), &[]);
        }
        assert!(graph.numbers.is_empty());
    }

    #[test]
    fn a_chain_that_grows_at_its_far_end_passes_the_limit() {
        let mut graph = Graph::default();
        for number in 0..MAX_UPSTREAM {
            graph.set_dependencies(&id(number), &[id(number + 1)]);
        }
        assert_eq!(*graph.chain(&id(0)), Chain::Sound);
        assert_eq!(graph.set_dependencies(&id(MAX_UPSTREAM), &[id(MAX_UPSTREAM + 1)]), [id(0)]);
        assert_eq!([graph.chain(&id(0)), graph.chain(&id(1))], [&Chain::TooLong, &Chain::Sound]);
    }

    #[test]
    fn a_change_that_leaves_the_edges_alone_outdates_nothing() {
        let mut graph = Graph::default();
        graph.set_dependencies(&id(0), &[id(1)]);
        graph.chain(&id(0));
        assert_eq!(graph.set_dependencies(&id(0), &[id(1)]), []);
        assert_eq!(graph.set_dependencies(&id(1), &[]), []);
    }
}
