//! How long a graph would take on a number of cores: a list schedule.
//!
//! Whenever a core is free, it takes the ready work with the longest chain still ahead. No core idles while
//! work is ready, so the result is within twice the best possible (Graham's bound).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use tickscope_core::Nanos;

use super::Node;

/// What a node asks of the cores.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    pub(super) duration: Nanos,
    /// Its time on all its threads together.
    pub(super) busy: Nanos,
}

/// The shares of a node that ran on `threads`. One takes as long as the node did, so that with enough cores
/// the node does too, and the others divide the rest of its work.
fn shares(Cost { duration, busy }: Cost, threads: usize) -> impl Iterator<Item = Nanos> {
    let others = threads.saturating_sub(1);
    let each = Nanos(busy.minus(duration).0 / others.max(1) as u64).min(duration);
    std::iter::once(duration).chain(std::iter::repeat_n(each, others))
}

/// `ahead` has, for each node, the longest chain that follows it.
pub(super) fn time_on(cores: usize, nodes: &[Node<'_>], costs: &[Cost], ahead: &[Nanos]) -> Nanos {
    let (mut readers, mut awaited) = (vec![Vec::new(); nodes.len()], vec![0; nodes.len()]);
    for (place, node) in nodes.iter().enumerate() {
        for parent in node.parents() {
            readers[parent].push(place);
            awaited[place] += 1;
        }
    }
    let threads = |place: usize| nodes[place].operator.tracks.len().max(1);
    let work_of = |place: usize| {
        shares(costs[place], threads(place))
            .map(move |time| (time + ahead[place], Reverse(place), time))
    };
    let mut shares_left: Vec<_> = (0..nodes.len()).map(threads).collect();
    let mut ready: BinaryHeap<_> =
        (0..nodes.len()).filter(|place| awaited[*place] == 0).flat_map(work_of).collect();
    let (mut running, mut now) = (BinaryHeap::new(), Nanos::ZERO);
    loop {
        // All that ends at one moment does so before any core chooses.
        while running.len() < cores
            && running.peek().is_none_or(|Reverse((end, _))| *end > now)
            && let Some((_, Reverse(place), time)) = ready.pop()
        {
            running.push(Reverse((now + time, place)));
        }
        let Some(Reverse((end, place))) = running.pop() else { return now };
        now = end;
        shares_left[place] -= 1;
        if shares_left[place] > 0 {
            continue;
        }
        for &reader in &readers[place] {
            awaited[reader] -= 1;
            if awaited[reader] == 0 {
                ready.extend(work_of(reader));
            }
        }
    }
}
