//! The picture of an operator graph.

use rustc_hash::{FxHashMap, FxHashSet};
use tickscope_core::Nanos;

use super::Style;
use super::gains::{CORE_ASSUMPTIONS, headline, on_cores, what_if};
use super::picture::{BOX, Border, Edge, FORMS, Node, Picture, Scale, shortened};
use crate::analysis::graph::{self, Folding, Graph, METRIC_FORMS, Metric, Source};
use crate::sort::by_key;
use crate::text::quantity::{Count, Shape};
use crate::write::Clock;

/// A shape without the trailing ones that a fixed rank pads it with.
fn short_shape(shape: &[usize]) -> String {
    let kept =
        shape.iter().rposition(|size| *size != 1).map_or(shape.len().min(1), |last| last + 1);
    Shape(&shape[..kept]).to_string()
}

/// The name of the first of `twins`, with `*` for the number that sets them apart.
pub(super) fn common_name(twins: &[&graph::Node<'_>]) -> String {
    let (first, other) =
        (twins[0].name, twins.iter().map(|twin| twin.name).find(|name| *name != twins[0].name));
    let Some(other) = other else { return first.to_owned() };
    let is_digit = |character: char| character.is_ascii_digit();
    let same = first.char_indices().zip(other.chars()).find(|((_, own), other)| own != other);
    let (front, rest) = first.split_at(same.map_or(first.len(), |((at, _), _)| at));
    format!("{}*{}", front.trim_end_matches(is_digit), rest.trim_start_matches(is_digit))
}

struct Builder<'a> {
    graph: &'a Graph<'a>,
    style: &'a Style,
    folding: &'a Folding,
    picture: Picture,
}

impl Builder<'_> {
    fn add_operator(&mut self, drawn: usize, value: Option<f64>, on_path: &FxHashSet<usize>) {
        let (graph, set) = (self.graph, &self.folding.twins[drawn]);
        let (places, block, is_branch) = (&set.places, set.block, set.branches > 1);
        let twins: Vec<_> = places.iter().map(|place| &graph.nodes[*place]).collect();
        let (first, name) = (twins[0], common_name(&twins));
        let scale = &self.picture.scale;
        let order = if self.style.order { format!("{}: ", first.order) } else { String::new() };
        let is_extra = block.is_some() && twins.len() == 1;
        let mut lines =
            vec![format!("{order}{}{}", shortened(&name), if is_extra { " (once)" } else { "" })];
        lines.extend((name != first.op).then(|| shortened(first.op)));
        lines.extend(value.map(|value| scale.show(value)));
        if is_branch && block.is_some_and(|block| !self.folding.blocks[block].is_side_by_side) {
            lines.push(format!("× {} side by side", set.branches));
        } else if is_branch && self.style.metric == Metric::Time {
            let longest = twins.iter().map(|twin| twin.duration).max().unwrap_or_default();
            lines.push(format!("longest {}", scale.show_time(longest)));
        }

        let time = twins.iter().map(|twin| twin.duration).sum::<Nanos>();
        let inputs: Vec<_> =
            first.operator.inputs.iter().take(8).map(|input| short_shape(&input.shape)).collect();
        let output = first
            .operator
            .output
            .map_or("nothing".to_owned(), |output| short_shape(output.shape()));
        let tooltip = format!(
            "{name}, {}, order {}; {} in {}; slack {}; {} → {output}",
            first.op,
            first.order,
            scale.show_time(time),
            Count(twins.len() as u64, "call", "calls"),
            scale.show_time(twins.iter().map(|twin| twin.slack).min().unwrap_or_default()),
            inputs.join(", "),
        );
        let rank = graph.types.iter().take(FORMS.len() - 1).position(|total| total.op == first.op);
        let has_constant = twins
            .iter()
            .flat_map(|twin| &twin.sources)
            .any(|source| matches!(source, Source::Constant(_)));
        self.picture.nodes.push(Node {
            lines,
            tooltip,
            form: rank.map_or(BOX, |rank| &FORMS[rank]),
            border: if has_constant { Border::Outlined } else { Border::Plain },
            value,
            block,
            // A path takes only one of the branches that lie side by side.
            is_critical: 2
                * set.branches
                * places.iter().filter(|place| on_path.contains(place)).count()
                >= places.len(),
        });
    }

    /// Adds a node that is no operator of the graph.
    fn add_other(&mut self, lines: Vec<String>, block: Option<usize>) -> usize {
        let (tooltip, border) = (lines.join(" "), Border::Dashed);
        self.picture.nodes.push(Node {
            lines,
            tooltip,
            form: BOX,
            border,
            value: None,
            block,
            is_critical: false,
        });
        self.picture.nodes.len() - 1
    }

    fn add_edge(
        &mut self,
        from: usize,
        to: usize,
        shape: &[usize],
        criticality: f64,
        is_loop: bool,
    ) {
        let label = if self.style.edge_shapes { short_shape(shape) } else { String::new() };
        self.picture.edges.push(Edge { from, to, label, criticality, is_loop });
    }

    /// Adds one edge for each input of a drawn node, and another wherever its twins' sources differ.
    fn add_inputs(
        &mut self,
        to: usize,
        steps: &FxHashSet<(usize, usize)>,
        outside: &mut FxHashMap<usize, usize>,
    ) {
        let (graph, folding) = (self.graph, self.folding);
        let block_of = |place: usize| folding.twins[folding.drawn_as[place]].block;
        let (mut edges, mut constants) = (FxHashMap::default(), FxHashMap::default());
        for place in &folding.twins[to].places {
            for (index, (source, input)) in graph.nodes[*place].inputs().enumerate() {
                let (from, is_loop, is_critical) = match source {
                    Source::Node(parent) => {
                        let is_loop = block_of(parent) == block_of(*place)
                            && folding.layers[parent] != folding.layers[*place];
                        (folding.drawn_as[parent], is_loop, steps.contains(&(parent, *place)))
                    }
                    Source::Outside(order) => {
                        let add = || self.add_other(vec![format!("from {order}")], None);
                        (*outside.entry(order).or_insert_with(add), false, false)
                    }
                    Source::Constant(_) => {
                        constants.entry(index).or_insert(&input.shape);
                        continue;
                    }
                };
                // Where branches meet, one edge stands for them all.
                let is_branch = folding.twins.get(from).is_some_and(|from| from.branches > 1);
                let (_, layers) = edges
                    .entry((if is_branch { 0 } else { index }, from, is_loop))
                    .or_insert_with(|| (&input.shape, FxHashMap::default()));
                *layers.entry(folding.layers[*place]).or_insert(false) |= is_critical;
            }
        }
        for ((_, from, is_loop), (shape, layers)) in by_key(edges) {
            let critical = layers.values().filter(|is_critical| **is_critical).count();
            self.add_edge(from, to, shape, critical as f64 / layers.len() as f64, is_loop);
        }
        // Draw a constant beside each of its readers: one node for a mask that every layer reads would tangle
        // the picture.
        for (_, shape) in by_key(constants).into_iter().filter(|_| self.style.constants) {
            let from = self.add_other(vec![short_shape(shape)], self.picture.nodes[to].block);
            self.add_edge(from, to, shape, 0.0, false);
        }
    }

    /// The result is that of the last node that nothing reads.
    fn add_output(&mut self) {
        let graph = self.graph;
        let read: FxHashSet<_> = graph.nodes.iter().flat_map(graph::Node::parents).collect();
        let Some(last) = (0..graph.nodes.len()).rfind(|place| !read.contains(place)) else {
            return;
        };
        let shape =
            graph.nodes[last].operator.output.as_ref().map_or(&[][..], |output| output.shape());
        let to = self.add_other(vec!["Output".to_owned(), shortened(graph.nodes[last].name)], None);
        self.add_edge(
            self.folding.drawn_as[last],
            to,
            shape,
            f64::from(graph.critical_path.last() == Some(&last)),
            false,
        );
    }
}

fn legend(graph: &Graph<'_>) -> Vec<(&'static super::picture::Form, Border, String)> {
    let (own, rest) = graph.types.split_at(graph.types.len().min(FORMS.len() - 1));
    let mut legend: Vec<_> = own
        .iter()
        .zip(&FORMS)
        .map(|(total, form)| (form, Border::Plain, shortened(total.op)))
        .collect();
    match rest {
        [] => {}
        [only] => legend.push((BOX, Border::Plain, shortened(only.op))),
        _ => legend.push((BOX, Border::Plain, format!("{} other types", rest.len()))),
    }
    legend.push((BOX, Border::Outlined, "has a constant input".to_owned()));
    legend
}

pub(super) fn picture(graph: &Graph<'_>, style: &Style, clock: Clock) -> Result<Picture, String> {
    let unfolded = style.is_unfolded.then(|| Folding::none(graph.nodes.len()));
    let folding = unfolded.as_ref().unwrap_or(&graph.folding);
    let value_of = |places: &[usize]| {
        style.metric.of(places.iter().map(|place| &graph.nodes[*place]), graph.query)
    };
    let values: Vec<_> = folding.twins.iter().map(|twins| value_of(&twins.places)).collect();
    if !values.is_empty() && values.iter().all(Option::is_none) {
        return Err(format!(
            "no operator has the metric {}; use {METRIC_FORMS}. A counter's bytes need --event-bytes",
            style.metric
        ));
    }
    let title = format!("{} (log scale)", style.metric);
    let mut remarks = vec![headline(graph, clock)];
    remarks.extend(what_if(graph, clock).into_iter().chain(on_cores(graph, clock)));
    remarks.extend(
        CORE_ASSUMPTIONS.map(str::to_owned).into_iter().filter(|_| !graph.on_cores.is_empty()),
    );
    let picture = Picture {
        title: String::new(),
        remarks,
        nodes: Vec::new(),
        edges: Vec::new(),
        blocks: folding.blocks.clone(),
        legend: legend(graph),
        scale: Scale::new(
            title,
            style.metric.unit(),
            clock,
            style.palette,
            values.iter().flatten().copied(),
        ),
    };

    let mut builder = Builder { graph, style, folding, picture };
    let on_path = graph.critical_path.iter().copied().collect();
    values
        .iter()
        .enumerate()
        .for_each(|(drawn, value)| builder.add_operator(drawn, *value, &on_path));
    let steps = graph.critical_path.windows(2).map(|step| (step[0], step[1])).collect();
    let mut outside = FxHashMap::default();
    (0..values.len()).for_each(|to| builder.add_inputs(to, &steps, &mut outside));
    if style.output_node {
        builder.add_output();
    }
    let mut picture = builder.picture;
    if !picture.blocks.is_empty() {
        let has_loops = picture.edges.iter().any(|edge| edge.is_loop);
        let loops = if has_loops { "; ↻ marks one that feeds the next" } else { "" };
        picture
            .remarks
            .push(format!("A node in a block stands for all its repetitions together{loops}."));
    }
    Ok(picture)
}
