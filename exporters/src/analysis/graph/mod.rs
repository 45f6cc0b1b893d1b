//! The operator graph of one frame: its critical path, and what speeding a part up would gain.

mod fold;
mod gather;
mod metric;
mod node;
mod query;
mod schedule;

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

pub(crate) use fold::{Folding, fold};
pub(crate) use gather::Gathering;
pub use metric::{METRIC_FORMS, Metric};
pub(crate) use metric::{Unit, bytes_of};
pub(crate) use node::{Node, Source};
pub use query::Query;
use schedule::Schedule;

use crate::model::{Catalog, FrameId, Input, Operator};
use crate::sort::OrderBy;
use crate::text::quantity::Count;

/// How many types get the gain from twice the speed. Each is one more pass over the graph.
const TYPES_WITH_GAINS: usize = 24;

/// The nodes of one type.
#[derive(Debug, Default)]
pub(crate) struct TypeTotal<'a> {
    pub(crate) op: &'a str,
    pub(crate) count: u64,
    pub(crate) total: Nanos,
    pub(crate) on_critical_path: Nanos,
    /// The critical path if they were twice as fast.
    pub(crate) critical_path_if_doubled: Option<Nanos>,
}

#[derive(Debug)]
pub(crate) struct Graph<'a> {
    pub(crate) query: &'a Query,
    pub(crate) frame: Option<FrameId>,
    /// By order.
    pub(crate) nodes: Vec<Node<'a>>,
    /// Inputs that no operator of the frame wrote, each as it was first read.
    pub(crate) constants: Vec<&'a Input>,
    /// The number of nodes in each generation. A node's generation is one more than its parents' highest.
    pub(crate) generations: Vec<usize>,
    pub(crate) work: Nanos,
    /// The longest chain, as places among the nodes.
    pub(crate) critical_path: Vec<usize>,
    pub(crate) critical_time: Nanos,
    /// Largest total first.
    pub(crate) types: Vec<TypeTotal<'a>>,
    /// The work and the critical path under the query's what-if.
    pub(crate) what_if: Option<(Nanos, Nanos)>,
    pub(crate) notes: Vec<String>,
}

/// The nodes in `range`, and their constants.
fn nodes_of<'a>(
    operators: &'a [Operator],
    range: Option<&RangeInclusive<usize>>,
    catalog: &'a Catalog,
) -> Result<(Vec<Node<'a>>, Vec<&'a Input>), String> {
    let mut by_start: Vec<_> = operators.iter().collect();
    by_start.order_by_key(|operator| operator.start);
    let orders: FxHashMap<_, _> =
        by_start.iter().enumerate().map(|(order, operator)| (operator.id, order)).collect();
    let (first, last) = range.map_or((0, usize::MAX), |range| (*range.start(), *range.end()));
    if first >= by_start.len() && range.is_some() {
        return Err(format!(
            "--nodes starts at {first}, and the graph has only {}, counted from 0",
            Count(by_start.len() as u64, "operator", "operators")
        ));
    }

    let (mut constants, mut places) = (Vec::new(), FxHashMap::default());
    let mut source_of = |input: &'a Input| match input.source.and_then(|id| orders.get(&id)) {
        Some(order) if (first..=last).contains(order) => Source::Node(order - first),
        Some(order) => Source::Outside(*order),
        None => Source::Constant(*places.entry(input.identity).or_insert_with(|| {
            constants.push(input);
            constants.len() - 1
        })),
    };
    let kept = by_start.into_iter().enumerate().filter(|(order, _)| (first..=last).contains(order));
    let nodes = kept.map(|(order, operator)| {
        let op = &*catalog[operator.row].name;
        Node {
            order,
            operator,
            op,
            name: if operator.name.is_empty() { op } else { &operator.name },
            duration: operator.end.minus(operator.start),
            sources: operator.inputs.iter().map(&mut source_of).collect(),
            generation: 0,
            slack: Nanos::ZERO,
        }
    });
    Ok((nodes.collect(), constants))
}

fn totals<'a>(
    nodes: &[Node<'a>],
    critical_path: &[usize],
    schedule: &Schedule,
) -> Vec<TypeTotal<'a>> {
    let mut types: FxHashMap<_, TypeTotal<'_>> = FxHashMap::default();
    for node in nodes {
        let total =
            types.entry(node.op).or_insert(TypeTotal { op: node.op, ..TypeTotal::default() });
        total.count += 1;
        total.total += node.duration;
    }
    for node in critical_path.iter().map(|place| &nodes[*place]) {
        types.entry(node.op).or_default().on_critical_path += node.duration;
    }
    let mut types: Vec<_> = types.into_values().collect();
    types.order_by_key(|total| (std::cmp::Reverse(total.total), total.op));
    for total in types.iter_mut().take(TYPES_WITH_GAINS) {
        let doubled = |node: &Node<'_>| Nanos(node.duration.0 >> u32::from(node.op == total.op));
        total.critical_path_if_doubled =
            Some(schedule.length(&nodes.iter().map(doubled).collect::<Vec<_>>()));
    }
    types
}

fn what_if(
    nodes: &[Node<'_>],
    changes: &[(String, f64)],
    schedule: &Schedule,
) -> Result<(Nanos, Nanos), String> {
    let mut durations: Vec<_> = nodes.iter().map(|node| node.duration).collect();
    for (wanted, factor) in changes {
        let is_meant =
            |node: &Node<'_>| node.op.eq_ignore_ascii_case(wanted) || node.name == wanted;
        if !nodes.iter().any(is_meant) {
            return Err(format!(
                "--what-if: no operator of the graph has the type or the name {wanted:?}"
            ));
        }
        for (duration, _) in durations.iter_mut().zip(nodes).filter(|(_, node)| is_meant(node)) {
            *duration = Nanos((duration.0 as f64 / factor).round() as u64);
        }
    }
    Ok((
        durations.iter().fold(Nanos::ZERO, |work, duration| work + *duration),
        schedule.length(&durations),
    ))
}

impl<'a> Graph<'a> {
    /// `None` if the recording has no operators.
    pub(crate) fn new(
        gathering: &'a Gathering,
        query: &'a Query,
        catalog: &'a Catalog,
    ) -> Result<Option<Self>, String> {
        let Some(chosen) = gathering.chosen()? else { return Ok(None) };
        let (mut nodes, constants) = nodes_of(chosen.operators, query.nodes.as_ref(), catalog)?;
        let schedule = Schedule::new(&nodes);
        let (generations, critical_path) = schedule.annotate(&mut nodes);
        let time_of = |places: &mut dyn Iterator<Item = usize>| {
            places.fold(Nanos::ZERO, |sum, place| sum + nodes[place].duration)
        };
        let mut notes = chosen.notes;
        if nodes.len() > 1 && nodes.iter().all(|node| node.sources.is_empty()) {
            notes.push("no operator says what it reads, so the graph has no edges".to_owned());
        }
        let events = || chosen.operators.iter().flat_map(|operator| &operator.events);
        for (name, _) in &query.event_bytes {
            if !events().any(|event| event.name.eq_ignore_ascii_case(name)) {
                notes.push(format!(
                    "--event-bytes: no operator of the graph has the counter {name:?}"
                ));
            }
        }
        Ok(Some(Self {
            query,
            frame: chosen.frame,
            constants,
            generations,
            work: time_of(&mut (0..nodes.len())),
            critical_time: time_of(&mut critical_path.iter().copied()),
            types: totals(&nodes, &critical_path, &schedule),
            what_if: (!query.what_if.is_empty())
                .then(|| what_if(&nodes, &query.what_if, &schedule))
                .transpose()?,
            critical_path,
            nodes,
            notes,
        }))
    }

    /// How many operators could run at once on average, with unlimited threads.
    pub(crate) fn parallelism(&self) -> f64 {
        self.work.0.max(1) as f64 / self.critical_time.0.max(1) as f64
    }

    /// Edges between nodes, one for each input.
    pub(crate) fn edge_count(&self) -> usize {
        self.nodes.iter().map(|node| node.parents().count()).sum()
    }
}
