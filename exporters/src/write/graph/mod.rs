//! The operator graph. A recording with no operators gets its path through a GPU, or else its call graph.

mod calls;
#[cfg_attr(not(feature = "gpu"), path = "no_device.rs")]
mod device;
mod dot;
mod drawing;
mod gains;
mod json;
mod layout;
mod operators;
mod picture;
mod style;
mod svg;
mod text;

pub(crate) use drawing::Drawing;
pub use picture::{PALETTES, Palette};
pub use style::Style;

/// How a graph is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum GraphFormat {
    /// `dag-text`: the figures, for a terminal.
    Text,
    /// `dag-svg`.
    Svg,
    /// `dag-dot`, for Graphviz.
    Dot,
    /// `dag-json`: every node and edge.
    Json,
}

impl Drawing<'_> {
    pub(crate) fn render(&self, format: GraphFormat, style: &Style) -> Result<Vec<u8>, String> {
        Ok(match format {
            GraphFormat::Text => text::render(self).into_bytes(),
            GraphFormat::Json => json::render(self),
            GraphFormat::Dot => dot::render(&self.picture(style)?).into_bytes(),
            GraphFormat::Svg => svg::render(&self.picture(style)?, style.width)?.into_bytes(),
        })
    }
}
