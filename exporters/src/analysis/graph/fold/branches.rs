//! Finding branches that lie side by side. They are known by the edges, and not by the order in which they
//! ran, which is up to the threads.

use std::hash::{DefaultHasher, Hash, Hasher};

use rustc_hash::FxHashMap;

use super::block::{Block, Found, MIN_SAVING, Member};
use crate::analysis::graph::{Node, Source};
use crate::sort::OrderBy;

/// Hashes of what leads to each node, and of what follows it. Nodes with the same past are of one
/// generation, so none of them depends on another.
pub(super) struct Likeness<'a> {
    nodes: &'a [Node<'a>],
    pasts: Vec<u64>,
    futures: Vec<u64>,
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The first member of the set that `place` is in.
fn root(leaders: &mut [usize], mut place: usize) -> usize {
    while leaders[place] != place {
        leaders[place] = leaders[leaders[place]];
        place = leaders[place];
    }
    place
}

impl<'a> Likeness<'a> {
    pub(super) fn new(nodes: &'a [Node<'a>], signatures: &[u32]) -> Self {
        let mut parents_first: Vec<_> = (0..nodes.len()).collect();
        parents_first.order_by_key(|place| nodes[*place].operator.id);
        let (mut pasts, mut futures) = (vec![0; nodes.len()], vec![0u64; nodes.len()]);
        for &place in &parents_first {
            let add = |past: u64, source: &Source| match source {
                Source::Node(parent) => hash((past, pasts[*parent])),
                Source::Outside(_) | Source::Constant(_) => hash(past),
            };
            pasts[place] = nodes[place].sources.iter().fold(signatures[place].into(), add);
        }
        for &place in parents_first.iter().rev() {
            // A sum, since readers have no order.
            let own = hash((signatures[place], futures[place]));
            nodes[place]
                .parents()
                .for_each(|parent| futures[parent] = futures[parent].wrapping_add(own));
        }
        Self { nodes, pasts, futures }
    }

    /// For each node, the first that has the same past and future. One with no edges is left to itself,
    /// since each layer may have such a node.
    pub(super) fn first_mirror_images(&self) -> Vec<usize> {
        let mut firsts = FxHashMap::default();
        let first = |place: usize| match (self.nodes[place].generation, self.futures[place]) {
            (0, 0) => place,
            (_, future) => *firsts.entry((self.pasts[place], future)).or_insert(place),
        };
        (0..self.nodes.len()).map(first).collect()
    }

    /// Of the nodes that are in no block yet, folds those with the same past. Their futures may differ, as
    /// when a running sum takes one branch after another.
    pub(super) fn fold_the_rest(&self, found: &mut Found) {
        let count = self.nodes.len();
        let rest: Vec<_> = (0..count).filter(|place| found.members[*place].is_none()).collect();
        let (mut firsts, mut twins, mut sizes) =
            (FxHashMap::default(), vec![0; count], vec![0; count]);
        for &place in &rest {
            twins[place] = *firsts.entry(self.pasts[place]).or_insert(place);
            sizes[twins[place]] += 1;
        }

        // Sets of twins that are equally large share a block if they are linked, or are of one generation.
        let (mut leaders, mut peers) = (Vec::from_iter(0..count), FxHashMap::default());
        for &place in rest.iter().filter(|place| sizes[twins[**place]] > 1) {
            let (twin, node) = (twins[place], &self.nodes[place]);
            let peer = *peers.entry((sizes[twin], node.generation)).or_insert(twin);
            let parents = node.parents().filter(|parent| found.members[*parent].is_none());
            for other in parents.map(|parent| twins[parent]).chain([peer]) {
                if sizes[other] == sizes[twin] {
                    let [one, other] = [twin, other].map(|set| root(&mut leaders, set));
                    leaders[one.max(other)] = one.min(other);
                }
            }
        }

        let (mut savings, mut blocks) = (vec![0; count], FxHashMap::default());
        for &place in rest.iter().filter(|place| twins[**place] != **place) {
            savings[root(&mut leaders, twins[place])] += 1;
        }
        for place in rest {
            let (twin, leader) = (twins[place], root(&mut leaders, twins[place]));
            if savings[leader] >= MIN_SAVING {
                let block = *blocks.entry(leader).or_insert_with(|| {
                    found.blocks.push(Block { repetitions: sizes[twin], is_side_by_side: true });
                    found.blocks.len() - 1
                });
                found.members[place] = Some(Member { block, layer: 0, twin });
            }
        }
    }
}
