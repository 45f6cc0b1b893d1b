//! The height of each slot, by the method of Brandes and Köpf: slots are joined into level runs in four ways,
//! each way is packed, and the middle two of each slot's four heights are averaged.

use super::grid::{Grid, LEFT, RIGHT};
use crate::sort::OrderBy;

/// The free space around a node, and around an edge.
const MARGINS: [f64; 2] = [6.0, 5.0];

/// The first slot of each slot's run. A slot joins a neighbour on `side`, unless that crosses a run.
fn runs(grid: &Grid, side: usize, is_flipped: bool) -> Vec<usize> {
    let mut runs: Vec<_> = (0..grid.slots.len()).collect();
    for column in grid.away_from(side) {
        let mut choices = Vec::new();
        for &slot in &grid.columns[column] {
            let mut links = grid.slots[slot].links[side].clone();
            links.order_by_key(|(other, _)| grid.slots[*other].place);
            for (index, &(other, is_critical)) in links.iter().enumerate() {
                let is_median = (2 * index + 1).abs_diff(links.len()) <= 1;
                let is_long_edge = !grid.slots[slot].is_node && !grid.slots[other].is_node;
                if is_median || is_critical {
                    choices.push(((!is_long_edge, !is_critical), slot, other));
                }
            }
        }
        if is_flipped {
            choices.reverse();
        }
        choices.order_by_key(|(priority, ..)| *priority);
        // The places of both ends of each link that is taken, in order.
        let mut taken: Vec<(usize, usize)> = Vec::new();
        for (_, slot, other) in choices {
            let (here, there) = (grid.slots[slot].place, grid.slots[other].place);
            let index = taken.partition_point(|link| link.0 < here);
            if taken[..index].last().is_none_or(|above| above.1 < there)
                && taken.get(index).is_none_or(|below| below.0 > here && below.1 > there)
            {
                taken.insert(index, (here, there));
                runs[slot] = runs[other];
            }
        }
    }
    runs
}

/// Packs the runs towards the top, or towards the bottom if `is_flipped`.
fn packed(grid: &Grid, runs: &[usize], is_flipped: bool) -> Vec<f64> {
    let reach = |slot: usize| {
        grid.slots[slot].size.1 / 2.0 + MARGINS[usize::from(!grid.slots[slot].is_node)]
    };
    let (mut next, mut waits_for) = (vec![Vec::new(); runs.len()], vec![0; runs.len()]);
    for pair in grid.columns.iter().flat_map(|column| column.windows(2)) {
        let (first, second) = if is_flipped { (pair[1], pair[0]) } else { (pair[0], pair[1]) };
        next[runs[first]].push((runs[second], reach(first) + reach(second)));
        waits_for[runs[second]] += 1;
    }
    let mut order: Vec<_> = (0..runs.len()).filter(|run| waits_for[*run] == 0).collect();
    let (mut heights, mut done) = (vec![0.0f64; runs.len()], 0);
    while let Some(&run) = order.get(done) {
        for &(later, distance) in &next[run] {
            heights[later] = heights[later].max(heights[run] + distance);
            waits_for[later] -= 1;
            order.extend((waits_for[later] == 0).then_some(later));
        }
        done += 1;
    }
    // Close the gaps: move each run as near as it can go to the runs that were packed after it.
    for &run in order.iter().rev() {
        let furthest =
            next[run].iter().map(|(later, distance)| heights[*later] - distance).reduce(f64::min);
        heights[run] = furthest.unwrap_or(heights[run]);
    }
    runs.iter().map(|run| if is_flipped { -heights[*run] } else { heights[*run] }).collect()
}

pub(super) fn heights(grid: &Grid) -> Vec<f64> {
    let ways =
        [(LEFT, false), (RIGHT, false), (LEFT, true), (RIGHT, true)].map(|(side, is_flipped)| {
            let heights = packed(grid, &runs(grid, side, is_flipped), is_flipped);
            let mean = heights.iter().sum::<f64>() / heights.len() as f64;
            (heights, mean)
        });
    let median = |slot: usize| {
        let all = ways.each_ref().map(|(heights, mean)| heights[slot] - mean);
        let (min, max) =
            (all.into_iter().fold(f64::MAX, f64::min), all.into_iter().fold(f64::MIN, f64::max));
        (all.iter().sum::<f64>() - min - max) / 2.0
    };
    (0..grid.slots.len()).map(median).collect()
}
