//! What a user may ask of a graph.

use std::num::NonZeroUsize;
use std::ops::RangeInclusive;

/// Which graph to make.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// By default, the last complete one.
    pub frame: Option<u64>,
    /// Whether nodes have their median times over all complete frames. The edges are still those of `frame`.
    pub median: bool,
    /// The numbers of cores to work out the graph's time for.
    pub cores: Vec<NonZeroUsize>,
    /// The order numbers to keep.
    pub nodes: Option<RangeInclusive<usize>>,
    /// Types or names, each with how many times as fast it is to be. They apply together.
    pub what_if: Vec<(String, f64)>,
    /// The bytes that the events of these names stand for.
    pub event_bytes: Vec<(String, u64)>,
}
