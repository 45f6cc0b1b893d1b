//! A part of a graph that repeats, and the nodes in it.

/// A block must spare at least this many nodes to be worth reading.
pub(super) const MIN_SAVING: usize = 5;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Block {
    pub(crate) repetitions: usize,
    /// None of its repetitions depends on another. Otherwise they are layers.
    pub(crate) is_side_by_side: bool,
}

/// Where a node goes in a block.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Member {
    pub(super) block: usize,
    pub(super) layer: usize,
    /// The node that it is drawn as, which may be itself.
    pub(super) twin: usize,
}

/// Blocks as they are found, and each node's place in them.
pub(super) struct Found {
    pub(super) blocks: Vec<Block>,
    pub(super) members: Vec<Option<Member>>,
}
