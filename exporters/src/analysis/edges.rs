//! Who calls whom: the call tree, summed over the chains that end in the same two rows.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::tree::Tree;
use crate::model::{GroupIndex, Profile, RowIndex};
use crate::sort::by_key;

/// A row, or one group of it.
pub type Node = (RowIndex, Option<GroupIndex>);

/// The calls of one node that were made directly from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edge {
    /// `None` for calls that have no caller.
    pub caller: Option<Node>,
    /// What was called.
    pub callee: Node,
    /// How often.
    pub count: u64,
    /// Their time, in which a call inside another of its row counts once.
    pub total: Nanos,
}

/// Every edge, in order of caller and callee.
pub fn edges(profile: Profile<'_>) -> Vec<Edge> {
    let (mut sums, mut chain) = (FxHashMap::<_, (u64, Nanos)>::default(), Vec::new());
    for branch in Tree::of(profile).branches() {
        chain.truncate(branch.depth);
        let callee = (branch.row, branch.group);
        let (count, total) = sums.entry((chain.last().copied(), callee)).or_default();
        (*count, *total) = (count.saturating_add(branch.count), *total + branch.outermost_time());
        chain.push(callee);
    }
    let edge = |((caller, callee), (count, total))| Edge { caller, callee, count, total };
    by_key(sums).into_iter().map(edge).collect()
}
