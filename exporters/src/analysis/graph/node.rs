//! An operator with its place in a graph.

use tickscope_core::Nanos;

use crate::model::{Input, Operator};

/// Where an input comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Source {
    /// The node at this place.
    Node(usize),
    /// The operator with this order number, which is outside the range.
    Outside(usize),
    /// The constant at this place.
    Constant(usize),
}

#[derive(Debug)]
pub(crate) struct Node<'a> {
    /// Its place among the operators of its frame, by their starts.
    pub(crate) order: usize,
    pub(crate) operator: &'a Operator,
    pub(crate) op: &'a str,
    /// Its own, or else its type.
    pub(crate) name: &'a str,
    /// What the graph counts it as: `measured`, or its median.
    pub(crate) duration: Nanos,
    /// The same, summed over its threads.
    pub(crate) busy: Nanos,
    /// Its time in the drawn frame, which is what its bytes and other figures go with.
    pub(crate) measured: Nanos,
    /// How many frames its median is over.
    pub(crate) frames: Option<u64>,
    /// It ran inside another operator, which it is no part of.
    pub(crate) is_stolen: bool,
    /// For each input.
    pub(crate) sources: Vec<Source>,
    pub(crate) generation: usize,
    /// How much longer it could take without lengthening the critical path.
    pub(crate) slack: Nanos,
}

impl Node<'_> {
    pub(crate) fn inputs(&self) -> impl Iterator<Item = (Source, &Input)> {
        self.sources.iter().copied().zip(&self.operator.inputs)
    }

    pub(crate) fn parents(&self) -> impl Iterator<Item = usize> {
        self.sources.iter().filter_map(|source| match source {
            Source::Node(place) => Some(*place),
            _ => None,
        })
    }
}
