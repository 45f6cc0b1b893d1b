//! Choosing between the operator graph, the path through a GPU and the call graph, and naming the result.

use tickscope_core::Kind;
use tickscope_core::capture::Timebase;

use super::calls::CallGraph;
use super::device::DevicePath;
use super::{Style, operators, picture};
use crate::analysis::Summary;
use crate::analysis::graph::{Gathering, Graph, Query};
use crate::model::{Catalog, Profile};
use crate::text::quantity::Count;
use crate::write::Clock;

pub(super) enum Content<'a> {
    Operators(Box<Graph<'a>>),
    /// `dag-json` has the call graph too.
    Device(Box<DevicePath<'a>>, CallGraph<'a>),
    Calls(CallGraph<'a>),
}

/// A graph that is ready for any format.
pub(crate) struct Drawing<'a> {
    pub(super) content: Content<'a>,
    pub(super) summary: &'a Summary,
    /// What was recorded, and which part of it this is.
    pub(super) title: String,
    pub(super) clock: Clock,
    pub(super) hint: &'static str,
}

/// What to add where a converted recording turns out to have no operators.
fn hint(catalog: &Catalog) -> &'static str {
    let is_converted =
        catalog.processes().iter().any(|process| process.timebase != Timebase::Measured);
    if catalog.lacks_operands
        || is_converted && catalog.rows().iter().all(|row| row.kind != Kind::Op)
    {
        "; a Chrome trace keeps none, so give the capture or the ProfInfer trace that it came from"
    } else {
        ""
    }
}

impl<'a> Drawing<'a> {
    pub(crate) fn new(
        gathering: &'a Gathering,
        query: &'a Query,
        profile: Profile<'a>,
        summary: &'a Summary,
    ) -> Result<Self, String> {
        let catalog = profile.catalog;
        let hint = hint(catalog);
        let graph = Graph::new(gathering, query, catalog);
        let needs_operators = query.nodes.is_some()
            || query.median
            || !query.cores.is_empty()
            || !query.event_bytes.is_empty();
        // A frame or a what-if that fits no operator may fit the work of a GPU.
        if !needs_operators
            && !matches!(graph, Ok(Some(_)))
            && let Some(path) = DevicePath::new(summary, catalog, query)
        {
            let (path, process) = (path?, catalog.processes().first());
            let program = process.map_or("", |process| &process.program);
            let title = format!("{program}: {}, through host and GPU", path.subject());
            let content = Content::Device(path.into(), CallGraph::new(profile));
            return Ok(Self { content, summary, title, clock: Clock::of(process), hint });
        }
        let graph = graph.map_err(|cause| cause + hint)?;
        let first = graph.as_ref().and_then(|graph| graph.nodes.first()?.operator.tracks.first());
        let process =
            first.map(|track| &catalog[catalog[*track].process]).or(catalog.processes().first());
        let clock = Clock::of(process);
        let program = process.map_or("", |process| &process.program);
        let Some(graph) = graph else {
            if needs_operators || !query.what_if.is_empty() {
                return Err("--cores, --event-bytes, --median, --nodes and --what-if need operators, and the recording has none; add them with `op!`".to_owned() + hint);
            }
            let content = Content::Calls(CallGraph::new(profile));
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
        if let Some(sample) = graph.sample {
            title += &format!(", with median times over {}", Count(sample.used, "frame", "frames"));
        }
        if let (Some(_), Some(first), Some(last)) =
            (&query.nodes, graph.nodes.first(), graph.nodes.last())
        {
            title += &format!(", nodes {} to {}", first.order, last.order);
        }
        Ok(Self { content: Content::Operators(graph.into()), summary, title, clock, hint })
    }

    #[cfg(feature = "html")]
    pub(crate) fn has_operators(&self) -> bool {
        matches!(self.content, Content::Operators(_))
    }

    /// What is amiss in the graph or in its recording.
    pub(super) fn notes(&self) -> Vec<String> {
        let own = match &self.content {
            Content::Operators(graph) => {
                let on_gpus = "this graph has only the host's operators; `tickscope gpu` has the path through the GPU";
                graph
                    .notes
                    .iter()
                    .cloned()
                    .chain(self.summary.gpu.iter().map(|_| on_gpus.to_owned()))
                    .collect()
            }
            Content::Device(path, _) => path.notes(),
            Content::Calls(graph) => graph.notes.clone(),
        };
        let health = &self.summary.health;
        [&own[..], health.note_on_events().as_slice(), &health.recording_notes()].concat()
    }

    pub(super) fn picture(&self, style: &Style) -> Result<picture::Picture, String> {
        let mut picture = match &self.content {
            Content::Operators(graph) => operators::picture(graph, style, self.clock)?,
            Content::Device(path, _) => path.picture(style, self.clock),
            Content::Calls(graph) => graph.picture(style, self.clock),
        };
        picture.title.clone_from(&self.title);
        picture.remarks.extend(self.notes().iter().map(|note| format!("Note: {note}.")));
        Ok(picture)
    }
}
