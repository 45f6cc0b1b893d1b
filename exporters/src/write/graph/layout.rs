//! Where the nodes and edges of a picture go, from left to right. `dagre` does the work.

use dagre::graph::{Graph, GraphOptions};
use dagre::{EdgeLabel, LayoutOptions, NodeLabel, RankDir};
use unicode_width::UnicodeWidthStr;

use super::picture::Picture;

/// The layout's time grows faster than these, and its stack with the first. They keep it to seconds.
const MAX_NODES: usize = 1500;
const MAX_CROSSED_COLUMNS: usize = 4000;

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

/// How many columns the edges cross in all, if each node is as far left as its earlier inputs allow.
fn crossed_columns(picture: &Picture) -> usize {
    let mut edges: Vec<_> = picture.edges.iter().filter(|edge| !edge.is_loop).collect();
    edges.sort_by_key(|edge| edge.to);
    let mut columns = vec![0usize; picture.nodes.len()];
    for edge in edges.iter().filter(|edge| edge.from < edge.to) {
        columns[edge.to] = columns[edge.to].max(columns[edge.from] + 1);
    }
    // A node with no inputs moves up to its first reader.
    let mut first_readers = vec![usize::MAX; columns.len()];
    edges
        .iter()
        .for_each(|edge| first_readers[edge.from] = first_readers[edge.from].min(columns[edge.to]));
    let column = |node: usize| {
        if columns[node] == 0 { first_readers[node].saturating_sub(1) } else { columns[node] }
    };
    edges.iter().map(|edge| columns[edge.to].abs_diff(column(edge.from)).max(1)).sum()
}

pub(super) fn lay_out(picture: &Picture) -> Result<Layout, String> {
    if picture.nodes.len() > MAX_NODES || crossed_columns(picture) > MAX_CROSSED_COLUMNS {
        return Err(format!(
            "a graph of {} nodes and {} edges is too large to lay out; give `tickscope dag` a range such as \
             --nodes 0-199, leave out --no-fold and --constants, or write dag-dot or dag-json",
            picture.nodes.len(),
            picture.edges.len(),
        ));
    }
    let mut graph =
        Graph::with_options(GraphOptions { directed: true, multigraph: true, compound: true });
    let (node_key, block_key) =
        (|place: usize| format!("n{place}"), |place: usize| format!("b{place}"));
    for block in 0..picture.blocks.len() {
        graph.set_node(block_key(block), Some(NodeLabel::default()));
    }
    for (place, node) in picture.nodes.iter().enumerate() {
        let width = node.lines.iter().map(|line| text_width(line)).fold(20.0, f64::max) + 22.0;
        let height = LINE_HEIGHT * node.lines.len() as f64 + 10.0;
        graph.set_node(node_key(place), Some(NodeLabel { width, height, ..NodeLabel::default() }));
        if let Some(block) = node.block {
            graph.set_parent(&node_key(place), Some(&block_key(block)));
        }
    }
    for (place, edge) in picture.edges.iter().enumerate().filter(|(_, edge)| !edge.is_loop) {
        let (width, height) =
            if edge.label.is_empty() { (0.0, 0.0) } else { (text_width(&edge.label), LINE_HEIGHT) };
        // The heavier edges of the critical path come out straighter.
        let label = EdgeLabel {
            width,
            height,
            weight: 1 + (3.0 * edge.criticality) as i32,
            ..EdgeLabel::default()
        };
        graph.set_edge(
            node_key(edge.from),
            node_key(edge.to),
            Some(label),
            Some(&place.to_string()),
        );
    }
    let options = LayoutOptions {
        rankdir: RankDir::LR,
        nodesep: 12.0,
        edgesep: 10.0,
        ranksep: 32.0,
        ..LayoutOptions::default()
    };
    if !picture.nodes.is_empty() {
        dagre::layout(&mut graph, Some(options));
    }

    let area = |key: String| {
        let node: &NodeLabel = graph.node(&key)?;
        Some(Area::around((node.x?, node.y?), (node.width, node.height)))
    };
    let route = |(place, edge): (usize, &super::picture::Edge)| {
        let label: &EdgeLabel =
            graph.edge(&node_key(edge.from), &node_key(edge.to), Some(&place.to_string()))?;
        let mut points: Vec<_> = label.points.iter().map(|point| (point.x, point.y)).collect();
        let last = points.len().checked_sub(1).filter(|last| *last > 0)?;
        points[0] = area(node_key(edge.from))?.side_towards(points[1]);
        points[last] = area(node_key(edge.to))?.side_towards(points[last - 1]);
        Some(Route { points, label: label.x.zip(label.y) })
    };
    Ok(Layout {
        nodes: (0..picture.nodes.len())
            .map(|place| area(node_key(place)).unwrap_or_default())
            .collect(),
        blocks: (0..picture.blocks.len())
            .map(|place| area(block_key(place)).unwrap_or_default())
            .collect(),
        edges: picture
            .edges
            .iter()
            .enumerate()
            .map(|edge| route(edge).unwrap_or_default())
            .collect(),
    })
}
