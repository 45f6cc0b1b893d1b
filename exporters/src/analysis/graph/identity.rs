//! How far a graph's edges can be trusted, given how their operands are known.

use tickscope_core::capture::Timebase;

use super::{Node, Source};
use crate::model::{Catalog, Input};

/// An operand of one identity below this is taken to be a plain number. No heap is mapped so low.
const LOWEST_ADDRESS: u64 = 1 << 16;

/// What an edge rests on, from the surest to the least sure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum EdgeBasis {
    /// Numbers that the program chose.
    Numbers,
    /// Addresses, with every free between the two operators recorded.
    Allocations,
    /// Addresses alone.
    Addresses,
}

impl EdgeBasis {
    /// That of the least sure edge.
    pub(super) fn of(nodes: &[Node<'_>]) -> Option<Self> {
        let basis = |reader: &Node<'_>, (source, input): (Source, &Input)| {
            let missed = reader.operator.missed_frees;
            let missed_before = match source {
                Source::Node(parent) => nodes[parent].operator.missed_frees,
                Source::Outside(_) => missed,
                Source::Constant(_) => return None,
            };
            // An operator that fails has no last record, which is the one with the count.
            let has_failed = missed.is_none() && reader.operator.output.is_none();
            Some(if input.extent <= 1 && input.identity < LOWEST_ADDRESS {
                Self::Numbers
            } else if missed_before.is_some() && (missed == missed_before || has_failed) {
                Self::Allocations
            } else {
                Self::Addresses
            })
        };
        nodes.iter().flat_map(|node| node.inputs().filter_map(|input| basis(node, input))).max()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Numbers => "numbers",
            Self::Allocations => "allocations",
            Self::Addresses => "addresses",
        }
    }

    pub(super) fn note(self, nodes: &[Node<'_>], catalog: &Catalog) -> Option<String> {
        let track = *nodes.first()?.operator.tracks.first()?;
        let cause = if nodes.iter().any(|node| node.operator.missed_frees.is_some()) {
            "; some frees could not be recorded"
        } else if catalog[catalog[track].process].timebase == Timebase::Measured {
            "; tickscope::Allocator rules that out on the heap"
        } else {
            ""
        };
        (self == Self::Addresses).then(|| {
            format!("edges rest on addresses alone, so memory that is freed and reused can make a false one{cause}")
        })
    }
}
