//! The operator graph, or the call graph of a recording that has no operators.

mod calls;
mod dot;
mod json;
mod layout;
mod operators;
mod picture;
mod svg;
mod text;

pub use picture::{PALETTES, Palette};

use tickscope_core::Kind;
use tickscope_core::capture::Timebase;

use crate::analysis::Summary;
use crate::analysis::graph::{Gathering, Graph, Metric, Query};
use crate::model::{Catalog, Model};
use crate::write::Clock;
use calls::CallGraph;

/// How a graph is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GraphFormat {
    /// `dag-text`: the figures, for a terminal.
    Text,
    /// `dag-svg`.
    Svg,
    /// `dag-dot`, for Graphviz.
    Dot,
    /// `dag-json`: every node and edge.
    Json,
}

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

enum Content<'a> {
    Operators(Graph<'a>),
    Calls(CallGraph<'a>),
}

/// A graph that is ready for any format.
pub(crate) struct Drawing<'a> {
    content: Content<'a>,
    summary: &'a Summary,
    /// What was recorded, and which part of it this is.
    title: String,
    clock: Clock,
    hint: &'static str,
}

/// What to add where a converted recording turns out to have no operators.
fn hint(catalog: &Catalog) -> &'static str {
    let is_converted =
        catalog.processes().iter().any(|process| process.timebase != Timebase::Measured);
    if is_converted && catalog.rows().iter().all(|row| row.kind != Kind::Op) {
        "; a Chrome trace keeps none, so give the capture or the ProfInfer trace that it came from"
    } else {
        ""
    }
}

impl<'a> Drawing<'a> {
    pub(crate) fn new<S>(
        gathering: &'a Gathering,
        query: &'a Query,
        model: &'a Model<S>,
        summary: &'a Summary,
    ) -> Result<Self, String> {
        let catalog = &model.catalog;
        let hint = hint(catalog);
        let graph = Graph::new(gathering, query, catalog).map_err(|cause| cause + hint)?;
        let first = graph.as_ref().and_then(|graph| graph.nodes.first()?.operator.tracks.first());
        let process =
            first.map(|track| &catalog[catalog[*track].process]).or(catalog.processes().first());
        let clock = Clock::of(process);
        let program = process.map_or("", |process| &process.program);
        let Some(graph) = graph else {
            if query.nodes.is_some() || !query.what_if.is_empty() || !query.event_bytes.is_empty() {
                return Err("--event-bytes, --nodes and --what-if need operators, and the recording has none; add them with `op!`".to_owned() + hint);
            }
            let content = Content::Calls(CallGraph::new(model));
            return Ok(Self {
                content,
                summary,
                title: format!("{program}: call graph"),
                clock,
                hint,
            });
        };
        let mut title = match graph.frame {
            Some(frame) => {
                format!("{program}: frame {} of {}", frame.number, catalog[frame.row].name)
            }
            None => format!("{program}: all operators"),
        };
        if let (Some(_), Some(first), Some(last)) =
            (&query.nodes, graph.nodes.first(), graph.nodes.last())
        {
            title += &format!(", nodes {} to {}", first.order, last.order);
        }
        Ok(Self { content: Content::Operators(graph), summary, title, clock, hint })
    }

    #[cfg(feature = "html")]
    pub(crate) fn has_operators(&self) -> bool {
        matches!(self.content, Content::Operators(_))
    }

    /// What is amiss in the graph or in its recording.
    fn notes(&self) -> Vec<String> {
        let own = match &self.content {
            Content::Operators(graph) => &graph.notes,
            Content::Calls(graph) => &graph.notes,
        };
        let health = &self.summary.health;
        [&own[..], health.note_on_events().as_slice(), &health.recording_notes()].concat()
    }

    fn picture(&self, style: &Style) -> Result<picture::Picture, String> {
        let mut picture = match &self.content {
            Content::Operators(graph) => operators::picture(graph, style, self.clock)?,
            Content::Calls(graph) => graph.picture(style, self.clock),
        };
        picture.title.clone_from(&self.title);
        picture.remarks.extend(self.notes().iter().map(|note| format!("Note: {note}.")));
        Ok(picture)
    }

    pub(crate) fn render(&self, format: GraphFormat, style: &Style) -> Result<Vec<u8>, String> {
        Ok(match format {
            GraphFormat::Text => text::render(self).into_bytes(),
            GraphFormat::Json => json::render(self),
            GraphFormat::Dot => dot::render(&self.picture(style)?).into_bytes(),
            GraphFormat::Svg => svg::render(&self.picture(style)?, style.width)?.into_bytes(),
        })
    }
}
