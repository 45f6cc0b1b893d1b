//! The choices that a user has in a graph's picture.

use super::picture::Palette;
use crate::analysis::graph::Metric;

/// What pictures show.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// What nodes are coloured by.
    pub metric: Metric,
    /// The colours.
    pub palette: Palette,
    /// Whether constants are nodes too.
    pub constants: bool,
    /// Whether nodes show their order numbers.
    pub order: bool,
    /// Whether edges show their shapes.
    pub edge_shapes: bool,
    /// Whether the result has a node of its own.
    pub output_node: bool,
    /// Whether every layer is drawn.
    pub is_unfolded: bool,
    /// The width in pixels after which an SVG goes on in a new row; zero for one row.
    pub width: Option<u32>,
}
