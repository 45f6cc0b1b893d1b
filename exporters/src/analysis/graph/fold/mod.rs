//! Finding what repeats in a graph, so that it can be drawn once: layers that follow each other, and
//! branches that lie side by side.

mod block;
mod branches;
mod layers;

use rustc_hash::FxHashMap;

use super::Node;
pub(crate) use block::Block;
use block::{Found, Member};

/// Nodes that are drawn as one.
#[derive(Debug)]
pub(crate) struct Twins {
    /// In order.
    pub(crate) places: Vec<usize>,
    pub(crate) block: Option<usize>,
    /// The most of them that lie side by side.
    pub(crate) branches: usize,
}

#[derive(Debug, Default)]
pub(crate) struct Folding {
    /// In the order of their first nodes, as `twins` are.
    pub(crate) blocks: Vec<Block>,
    pub(crate) twins: Vec<Twins>,
    /// For each node, its place in `twins`.
    pub(crate) drawn_as: Vec<usize>,
    /// For each node, which layer of its block it is in; zero outside layers.
    pub(crate) layers: Vec<usize>,
}

/// A number for each node, the same for those that differ only in a layer's or a branch's number.
fn signatures(nodes: &[Node<'_>]) -> Vec<u32> {
    let mut known = FxHashMap::default();
    let mut signatures = Vec::with_capacity(nodes.len());
    for node in nodes {
        // Only up to the first digit, because a longer number may have cut the end of the name off.
        let stem = node.name.split(|character: char| character.is_ascii_digit()).next();
        let next = known.len() as u32;
        signatures
            .push(*known.entry((node.operator.row, stem, node.sources.len())).or_insert(next));
    }
    signatures
}

impl Folding {
    /// Every node by itself.
    pub(crate) fn none(count: usize) -> Self {
        Self::of(&Found { blocks: Vec::new(), members: vec![None; count] }, |_| 1)
    }

    pub(crate) fn new(nodes: &[Node<'_>]) -> Self {
        let signatures = signatures(nodes);
        let likeness = branches::Likeness::new(nodes, &signatures);

        // Layers are sought in one branch of each set, because threads interleave branches at random.
        let firsts = likeness.first_mirror_images();
        let kept: Vec<_> = (0..nodes.len()).filter(|place| firsts[*place] == *place).collect();
        let sequence: Vec<_> = kept.iter().map(|place| signatures[*place]).collect();
        let generations: Vec<_> = kept.iter().map(|place| nodes[*place].generation).collect();
        let layers = layers::find(&sequence, &generations);

        let mut found = Found { blocks: layers.blocks, members: vec![None; nodes.len()] };
        for (place, member) in kept.iter().zip(layers.members) {
            found.members[*place] =
                member.map(|member| Member { twin: kept[member.twin], ..member });
        }
        let mut images = vec![0; nodes.len()];
        for (place, first) in firsts.iter().enumerate() {
            found.members[place] = found.members[*first];
            images[*first] += 1;
        }
        likeness.fold_the_rest(&mut found);
        Self::of(&found, |place| images[place])
    }

    /// `images` gives how many nodes of its layer lie side by side with a node, itself included.
    fn of(found: &Found, images: impl Fn(usize) -> usize) -> Self {
        let mut folding = Self::default();
        let mut block_numbers = vec![None; found.blocks.len()];
        let mut twin_numbers = vec![None; found.members.len()];
        for (place, member) in found.members.iter().enumerate() {
            let block = member.map(|member| {
                *block_numbers[member.block].get_or_insert_with(|| {
                    folding.blocks.push(found.blocks[member.block]);
                    folding.blocks.len() - 1
                })
            });
            let twin = member.map_or(place, |member| member.twin);
            let drawn = *twin_numbers[twin].get_or_insert_with(|| {
                folding.twins.push(Twins { places: Vec::new(), block, branches: 1 });
                folding.twins.len() - 1
            });
            let twins = &mut folding.twins[drawn];
            twins.places.push(place);
            twins.branches = match block.map(|block| folding.blocks[block]) {
                Some(Block { repetitions, is_side_by_side: true }) => repetitions,
                Some(_) => twins.branches.max(images(place)),
                None => 1,
            };
            folding.drawn_as.push(drawn);
            folding.layers.push(member.map_or(0, |member| member.layer));
        }
        folding
    }

    /// For each block, the sets of twins in it.
    pub(crate) fn contents(&self) -> Vec<Vec<&Twins>> {
        let mut contents = vec![Vec::new(); self.blocks.len()];
        for twins in &self.twins {
            twins.block.iter().for_each(|block| contents[*block].push(twins));
        }
        contents
    }
}
