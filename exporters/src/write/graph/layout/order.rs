//! The order within each column, by the barycentre heuristic.

use super::grid::{Grid, LEFT, RIGHT};
use crate::sort::OrderBy;

const SWEEPS: usize = 16;

fn crossings(grid: &Grid) -> usize {
    let mut count = 0;
    for column in &grid.columns {
        // The sorted right ends of the links so far.
        let mut ends: Vec<usize> = Vec::new();
        for slot in column {
            let own =
                || grid.slots[*slot].links[RIGHT].iter().map(|(other, _)| grid.slots[*other].place);
            count += own()
                .map(|end| ends.len() - ends.partition_point(|other| *other <= end))
                .sum::<usize>();
            own().for_each(|end| ends.insert(ends.partition_point(|other| *other <= end), end));
        }
    }
    count
}

/// Sorts a column by the mean place of each slot's neighbours on `side`. A slot with none stays.
fn sort_column(grid: &mut Grid, column: usize, side: usize, reverses_ties: bool) {
    let links = |slot: usize| &grid.slots[slot].links[side];
    let mean = |slot| {
        links(slot).iter().map(|(other, _)| grid.slots[*other].place as f64).sum::<f64>()
            / links(slot).len() as f64
    };
    let mut slots = grid.columns[column].clone();
    let mut linked: Vec<_> = slots
        .iter()
        .filter(|slot| !links(**slot).is_empty())
        .map(|slot| (mean(*slot), *slot))
        .collect();
    if reverses_ties {
        linked.reverse();
    }
    linked.order_by(|one, other| one.0.total_cmp(&other.0));
    slots
        .iter_mut()
        .filter(|slot| !links(**slot).is_empty())
        .zip(linked)
        .for_each(|(place, (_, slot))| *place = slot);
    grid.set_column(column, slots);
}

/// Leaves the grid in the order with the fewest crossings that it finds.
pub(super) fn untangle(grid: &mut Grid) {
    let mut best = (usize::MAX, Vec::new());
    for sweep in 0..SWEEPS {
        let side = [LEFT, RIGHT][sweep % 2];
        grid.away_from(side).for_each(|column| sort_column(grid, column, side, sweep % 3 == 2));
        let count = crossings(grid);
        if count < best.0 {
            best = (count, grid.columns.clone());
        }
    }
    best.1.into_iter().enumerate().for_each(|(column, slots)| grid.set_column(column, slots));
}
