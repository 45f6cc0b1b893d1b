//! Where the nodes and edges of a picture go, from left to right.
//!
//! This is a layered layout in Sugiyama's steps: [`rank`] gives each node a column, [`order`] sorts
//! each column to avoid crossings, and [`align`] gives heights that keep edges straight.

mod align;
mod grid;
mod order;
mod rank;

use unicode_width::UnicodeWidthStr;

use super::picture::Picture;
use grid::Grid;

/// A larger picture cannot be read.
const MAX_NODES: usize = 1500;
const MAX_CROSSED_COLUMNS: usize = 4000;
const COLUMN_GAP: f64 = 16.0;
const BLOCK_PADDING: f64 = 11.0;

pub(super) const LINE_HEIGHT: f64 = 12.0;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Area {
    pub(super) left: f64,
    pub(super) right: f64,
    pub(super) top: f64,
    pub(super) bottom: f64,
}

impl Area {
    pub(super) fn around((x, y): (f64, f64), (width, height): (f64, f64)) -> Self {
        Self {
            left: x - width / 2.0,
            right: x + width / 2.0,
            top: y - height / 2.0,
            bottom: y + height / 2.0,
        }
    }

    /// Where an edge meets it: at a side, since one from the top or bottom may cross a neighbour.
    fn side_towards(&self, (x, y): (f64, f64)) -> (f64, f64) {
        let (centre_x, centre_y) = self.centre();
        (
            if x < centre_x { self.left } else { self.right },
            centre_y + ((y - centre_y) / 4.0).clamp(-7.0, 7.0),
        )
    }

    pub(super) fn centre(&self) -> (f64, f64) {
        ((self.left + self.right) / 2.0, (self.top + self.bottom) / 2.0)
    }
}

#[derive(Debug, Default)]
pub(super) struct Route {
    /// Empty for a loop, which is not drawn.
    pub(super) points: Vec<(f64, f64)>,
    pub(super) label: Option<(f64, f64)>,
}

/// Each list is in the order of the picture's.
#[derive(Debug)]
pub(super) struct Layout {
    pub(super) nodes: Vec<Area>,
    pub(super) blocks: Vec<Area>,
    pub(super) edges: Vec<Route>,
}

/// About how wide `text` is in a node.
pub(super) fn text_width(text: &str) -> f64 {
    let wide = text
        .chars()
        .filter(|character| character.is_ascii_uppercase() || "mw".contains(*character))
        .count();
    5.7 * text.width() as f64 + 1.9 * wide as f64
}

fn too_large(picture: &Picture) -> String {
    format!(
        "a graph of {} nodes and {} edges is too large to lay out; give `tickscope dag` a range such as \
         --nodes 0-199, leave out --no-fold and --constants, or write dag-dot or dag-json",
        picture.nodes.len(),
        picture.edges.len(),
    )
}

/// A slot for each node, in the even columns, and a chain of slots for each edge, from left to right.
/// An edge's label is in the odd column nearest its middle.
fn grid_of(picture: &Picture, ranks: &[usize]) -> (Grid, Vec<Vec<usize>>) {
    let mut grid = Grid::default();
    for (node, rank) in picture.nodes.iter().zip(ranks) {
        let width = node.lines.iter().map(|line| text_width(line)).fold(20.0, f64::max) + 22.0;
        grid.add(2 * rank, (width, LINE_HEIGHT * node.lines.len() as f64 + 10.0), true);
    }
    let mut chains = vec![Vec::new(); picture.edges.len()];
    for (edge, chain) in picture.edges.iter().zip(&mut chains) {
        if edge.is_loop || edge.from == edge.to {
            continue;
        }
        let [left, right] = if ranks[edge.from] < ranks[edge.to] {
            [edge.from, edge.to]
        } else {
            [edge.to, edge.from]
        };
        chain.push(left);
        for column in 2 * ranks[left] + 1..2 * ranks[right] {
            let has_label = !edge.label.is_empty() && column == (ranks[left] + ranks[right]) | 1;
            let size =
                if has_label { (text_width(&edge.label), 1.5 * LINE_HEIGHT) } else { (0.0, 0.0) };
            chain.push(grid.add(column, size, false));
        }
        chain.push(right);
        chain.windows(2).for_each(|pair| grid.link(pair[0], pair[1], edge.criticality > 0.5));
    }
    (grid, chains)
}

pub(super) fn lay_out(picture: &Picture) -> Result<Layout, String> {
    let ranks = (picture.nodes.len() <= MAX_NODES)
        .then(|| rank::ranks(picture))
        .ok_or_else(|| too_large(picture))?;
    let drawn = picture.edges.iter().filter(|edge| !edge.is_loop);
    if drawn.map(|edge| ranks[edge.from].abs_diff(ranks[edge.to])).sum::<usize>()
        > MAX_CROSSED_COLUMNS
    {
        return Err(too_large(picture));
    }
    let (mut grid, chains) = grid_of(picture, &ranks);
    order::untangle(&mut grid);
    let heights = align::heights(&grid);

    // The left and right of each column.
    let (mut spans, mut x) = (Vec::new(), 0.0);
    for column in &grid.columns {
        let width = column.iter().map(|slot| grid.slots[*slot].size.0).fold(0.0, f64::max);
        spans.push((x, x + width));
        x += width + COLUMN_GAP;
    }
    let span = |slot: usize| spans[grid.slots[slot].column];
    let area = |slot: usize| {
        Area::around(((span(slot).0 + span(slot).1) / 2.0, heights[slot]), grid.slots[slot].size)
    };

    let route = |(chain, edge): (&Vec<usize>, &super::picture::Edge)| {
        let [first, between @ .., last] = &chain[..] else { return Route::default() };
        // An edge runs level through each column, so that it cannot cut a corner of a node there.
        let mut points = Vec::new();
        for (end, towards, column_side) in
            [(*first, chain[1], span(*first).1), (*last, chain[chain.len() - 2], span(*last).0)]
        {
            let side = area(end).side_towards(area(towards).centre());
            let level =
                ((side.0 - column_side).abs() > COLUMN_GAP / 2.0).then_some((column_side, side.1));
            if end == *first {
                points.extend([side].into_iter().chain(level));
                points.extend(between.iter().flat_map(|slot| {
                    [(span(*slot).0, heights[*slot]), (span(*slot).1, heights[*slot])]
                }));
            } else {
                points.extend(level.into_iter().chain([side]));
            }
        }
        points.dedup();
        if *first != edge.from {
            points.reverse();
        }
        let label = between.iter().map(|slot| area(*slot)).find(|area| area.right > area.left);
        Route { points, label: label.map(|area| (area.centre().0, area.top + 1.0)) }
    };
    let mut blocks = vec![
        Area { left: f64::MAX, right: f64::MIN, top: f64::MAX, bottom: f64::MIN };
        picture.blocks.len()
    ];
    for (place, node) in picture.nodes.iter().enumerate() {
        let Some(block) = node.block.map(|block| &mut blocks[block]) else { continue };
        (block.left, block.right) = (
            block.left.min(span(place).0 - BLOCK_PADDING),
            block.right.max(span(place).1 + BLOCK_PADDING),
        );
        for slot in &grid.columns[grid.slots[place].column] {
            (block.top, block.bottom) = (
                block.top.min(area(*slot).top - BLOCK_PADDING),
                block.bottom.max(area(*slot).bottom + BLOCK_PADDING),
            );
        }
    }
    Ok(Layout {
        nodes: (0..picture.nodes.len()).map(area).collect(),
        blocks,
        edges: chains.iter().zip(&picture.edges).map(route).collect(),
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::super::picture::{BOX, Border, Edge, Node, Palette, Scale};
    use super::*;
    use crate::analysis::graph::{Block, Unit};
    use crate::write::Clock;

    fn overlap(one: &Area, other: &Area) -> bool {
        one.left < other.right
            && other.left < one.right
            && one.top < other.bottom
            && other.top < one.bottom
    }

    proptest! {
        #[test]
        fn nothing_overlaps_and_edges_join_their_nodes(names in vec(1..30usize, 12..25), ends in vec((0..12usize, 0..12usize, 0.0..1.0), 0..40)) {
            let node = |(place, len): (usize, &usize)| Node {
                lines: vec!["x".repeat(*len); 1 + len % 3],
                tooltip: String::new(),
                form: BOX,
                border: Border::Plain,
                value: None,
                block: (4..9).contains(&place).then_some(0),
                is_critical: false,
            };
            let edge = |&(from, to, criticality): &_| Edge { from, to, label: "y".repeat(from % 3), criticality, is_loop: from == to };
            let picture = Picture {
                title: String::new(),
                remarks: Vec::new(),
                nodes: names.iter().enumerate().map(node).collect(),
                edges: ends.iter().map(edge).collect(),
                blocks: vec![Block { repetitions: 2, is_side_by_side: false }],
                legend: Vec::new(),
                scale: Scale::new(String::new(), Unit::Time, Clock::of(None), Palette::default(), [].into_iter()),
            };
            let layout = lay_out(&picture).unwrap();
            for (place, area) in layout.nodes.iter().enumerate() {
                prop_assert!(!layout.nodes[..place].iter().any(|other| overlap(area, other)));
                prop_assert_eq!(overlap(area, &layout.blocks[0]), picture.nodes[place].block.is_some());
            }
            for (edge, route) in picture.edges.iter().zip(&layout.edges).filter(|(edge, _)| !edge.is_loop) {
                let touches = |point, node: usize| overlap(&Area::around(point, (0.1, 0.1)), &layout.nodes[node]);
                prop_assert!(touches(route.points[0], edge.from) && touches(*route.points.last().unwrap(), edge.to));
                let mut others = (0..names.len()).filter(|node| ![edge.from, edge.to].contains(node));
                prop_assert!(!others.any(|node| route.points.iter().any(|point| touches(*point, node))));
            }
        }
    }
}
