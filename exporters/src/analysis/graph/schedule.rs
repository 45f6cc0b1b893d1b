//! When each node could run with unlimited threads.

use tickscope_core::Nanos;

use super::Node;
use crate::sort::OrderBy;

/// The edges in an order in which every node comes after its parents.
pub(super) struct Schedule {
    /// Each node's place, and where its parents end in `parents`.
    steps: Vec<(usize, usize)>,
    parents: Vec<usize>,
}

impl Schedule {
    pub(super) fn new(nodes: &[Node<'_>]) -> Self {
        // Sort by id, which is a topological order. Start times are not: one thread may start an operator
        // before another thread has finished writing its input.
        let mut places: Vec<_> = (0..nodes.len()).collect();
        places.order_by_key(|place| nodes[*place].operator.id);
        let mut parents = Vec::new();
        let step = |place: usize| {
            parents.extend(nodes[place].parents());
            (place, parents.len())
        };
        Self { steps: places.into_iter().map(step).collect(), parents }
    }

    fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &[usize])> {
        self.steps.iter().enumerate().map(|(index, &(place, end))| {
            (
                place,
                &self.parents[index.checked_sub(1).map_or(0, |before| self.steps[before].1)..end],
            )
        })
    }

    fn earliest_ends(&self, durations: &[Nanos]) -> Vec<Nanos> {
        let mut ends = vec![Nanos::ZERO; durations.len()];
        for (place, parents) in self.steps() {
            ends[place] = parents.iter().map(|parent| ends[*parent]).max().unwrap_or_default()
                + durations[place];
        }
        ends
    }

    /// The time of the longest chain, if the nodes took `durations`.
    pub(super) fn length(&self, durations: &[Nanos]) -> Nanos {
        self.earliest_ends(durations).into_iter().max().unwrap_or_default()
    }

    /// For each node, the longest chain that follows it, if the nodes took `durations`.
    pub(super) fn ahead(&self, durations: &[Nanos]) -> Vec<Nanos> {
        let mut ahead = vec![Nanos::ZERO; durations.len()];
        for (place, parents) in self.steps().rev() {
            let with_own = ahead[place] + durations[place];
            parents.iter().for_each(|parent| ahead[*parent] = ahead[*parent].max(with_own));
        }
        ahead
    }

    /// Gives each node its generation and slack. Returns the generations' sizes and the longest chain.
    pub(super) fn annotate(&self, nodes: &mut [Node<'_>]) -> (Vec<usize>, Vec<usize>) {
        let mut sizes = Vec::new();
        for (place, parents) in self.steps() {
            let generation =
                parents.iter().map(|parent| nodes[*parent].generation + 1).max().unwrap_or(0);
            nodes[place].generation = generation;
            sizes.resize(sizes.len().max(generation + 1), 0);
            sizes[generation] += 1;
        }

        let ends = self.earliest_ends(&nodes.iter().map(|node| node.duration).collect::<Vec<_>>());
        let last = (0..nodes.len()).max_by_key(|place| ends[*place]);
        let mut latest_ends = vec![last.map_or(Nanos::ZERO, |last| ends[last]); nodes.len()];
        for (place, parents) in self.steps().rev() {
            nodes[place].slack = latest_ends[place].minus(ends[place]);
            let latest_start = latest_ends[place].minus(nodes[place].duration);
            parents
                .iter()
                .for_each(|parent| latest_ends[*parent] = latest_ends[*parent].min(latest_start));
        }

        let latest_parent =
            |place: &usize| nodes[*place].parents().max_by_key(|parent| ends[*parent]);
        let mut chain: Vec<_> = std::iter::successors(last, latest_parent).collect();
        chain.reverse();
        (sizes, chain)
    }
}
