//! Each node's rank: how many nodes are before it, from left to right.

use crate::sort::OrderBy;
use crate::write::graph::picture::Picture;

/// The stage of each node: odd numbers for blocks, and even ones for the nodes between blocks. No two stages
/// share a rank, so a block's rectangle holds only its own nodes.
fn stages(picture: &Picture, readers: &[Vec<usize>]) -> Vec<usize> {
    let mut after_blocks = 0;
    let stage_of = |block: Option<usize>| {
        after_blocks = block.map_or(after_blocks, |block| after_blocks.max(2 * block + 2));
        block.map_or(after_blocks, |block| 2 * block + 1)
    };
    let mut stages: Vec<_> = picture.nodes.iter().map(|node| node.block).map(stage_of).collect();
    // Constants and the like are listed last, but belong before their readers.
    for node in (0..stages.len()).filter(|node| picture.nodes[*node].block.is_none()) {
        stages[node] =
            readers[node].iter().map(|reader| stages[*reader] & !1).fold(stages[node], usize::min);
    }
    stages
}

/// Every node before its readers, except where a cycle prevents it.
fn topological(readers: &[Vec<usize>]) -> Vec<usize> {
    let (mut finished, mut is_seen) = (Vec::new(), vec![false; readers.len()]);
    for root in 0..readers.len() {
        let mut path = Vec::from_iter(
            (!std::mem::replace(&mut is_seen[root], true)).then(|| (root, readers[root].iter())),
        );
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|next| !is_seen[**next]) {
                Some(&next) => {
                    is_seen[next] = true;
                    path.push((next, readers[next].iter()));
                }
                None => {
                    finished.push(*node);
                    path.pop();
                }
            }
        }
    }
    finished.reverse();
    finished
}

pub(super) fn ranks(picture: &Picture) -> Vec<usize> {
    let count = picture.nodes.len();
    let edges = || picture.edges.iter().filter(|edge| !edge.is_loop && edge.from != edge.to);
    let mut readers = vec![Vec::new(); count];
    edges().for_each(|edge| readers[edge.from].push(edge.to));
    let (stages, mut order) = (stages(picture, &readers), topological(&readers));
    order.order_by_key(|node| stages[*node]);

    // An edge that goes against this order is laid out the other way round.
    let (mut places, mut before, mut after) =
        (vec![0; count], vec![Vec::new(); count], vec![Vec::new(); count]);
    order.iter().enumerate().for_each(|(place, node)| places[*node] = place);
    for edge in edges() {
        let (left, right) = if places[edge.from] < places[edge.to] {
            (edge.from, edge.to)
        } else {
            (edge.to, edge.from)
        };
        after[left].push(right);
        before[right].push(left);
    }

    let (mut ranks, mut first) = (vec![0; count], 0);
    for stage in order.chunk_by(|one, other| stages[*one] == stages[*other]) {
        for &node in stage {
            ranks[node] =
                before[node].iter().map(|earlier| ranks[*earlier] + 1).fold(first, usize::max);
        }
        let last = stage.iter().map(|node| ranks[*node]).fold(first, usize::max);
        // A node with no more inputs than readers moves right, up to its first reader, which shortens edges.
        for &node in
            stage.iter().rev().filter(|node| before[**node].len().max(1) <= after[**node].len())
        {
            let in_stage = after[node].iter().filter(|later| stages[**later] == stages[node]);
            ranks[node] = in_stage.map(|later| ranks[*later] - 1).fold(last, usize::min);
        }
        first = last + 1;
    }
    ranks
}
