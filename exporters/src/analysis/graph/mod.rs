//! The operator graph of one frame: its critical path, and what speeding a part up would gain.

mod cores;
mod fold;
mod gather;
mod identity;
mod median;
mod metric;
mod nesting;
mod node;
mod query;
mod schedule;

use std::ops::RangeInclusive;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use cores::Cost;
pub(crate) use fold::{Block, Folding};
pub(crate) use gather::Gathering;
pub(crate) use identity::EdgeBasis;
pub(crate) use median::Sample;
pub use metric::{METRIC_FORMS, Metric};
pub(crate) use metric::{Unit, bytes_of};
use nesting::{Resolved, Shown};
pub(crate) use node::{Node, Source};
pub use query::Query;
use schedule::Schedule;

use crate::model::{Catalog, FrameId, Input, OperatorId};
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

/// The time that the graph would take on some number of cores.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OnCores {
    pub(crate) cores: usize,
    pub(crate) time: Nanos,
    /// Over one core.
    pub(crate) speed_up: f64,
    /// The time under the query's what-if.
    pub(crate) what_if: Option<Nanos>,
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
    /// For each number of cores in the query.
    pub(crate) on_cores: Vec<OnCores>,
    /// Present if the times are medians.
    pub(crate) sample: Option<Sample>,
    /// Absent if there are no edges.
    pub(crate) edge_basis: Option<EdgeBasis>,
    pub(crate) folding: Folding,
    pub(crate) notes: Vec<String>,
}

/// The nodes in `range`, and their constants.
fn nodes_of<'a>(
    operators: &Resolved<'a>,
    range: Option<&RangeInclusive<usize>>,
    catalog: &'a Catalog,
) -> Result<(Vec<Node<'a>>, Vec<&'a Input>), String> {
    let by_start = &operators.shown;
    let orders: FxHashMap<_, _> =
        by_start.iter().enumerate().map(|(order, shown)| (shown.operator.id, order)).collect();
    let (first, last) = range.map_or((0, usize::MAX), |range| (*range.start(), *range.end()));
    if first >= by_start.len() && range.is_some() {
        return Err(format!(
            "--nodes starts at {first}, and the graph has only {}, counted from 0",
            Count(by_start.len() as u64, "operator", "operators")
        ));
    }

    let (mut constants, mut places) = (Vec::new(), FxHashMap::default());
    // What a part wrote comes from its whole, unless the whole ended later than the reader did.
    let writer = |input: &Input, reader: OperatorId| {
        let writer = input.source.map(|id| *operators.wholes.get(&id).unwrap_or(&id));
        orders.get(&writer.filter(|writer| *writer < reader)?)
    };
    let mut source_of = |input: &'a Input, reader| match writer(input, reader) {
        Some(order) if (first..=last).contains(order) => Source::Node(order - first),
        Some(order) => Source::Outside(*order),
        None => Source::Constant(*places.entry(input.identity).or_insert_with(|| {
            constants.push(input);
            constants.len() - 1
        })),
    };
    let kept = by_start.iter().enumerate().filter(|(order, _)| (first..=last).contains(order));
    let nodes = kept.map(|(order, &Shown { operator, duration, busy, is_stolen })| {
        let op = &*catalog[operator.row].name;
        Node {
            order,
            operator,
            op,
            name: if operator.name.is_empty() { op } else { &operator.name },
            duration,
            busy,
            measured: duration,
            frames: None,
            is_stolen,
            sources: operator.inputs.iter().map(|input| source_of(input, operator.id)).collect(),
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

/// The nodes' costs after these changes of speed.
fn costs(nodes: &[Node<'_>], changes: &[(String, f64)]) -> Result<Vec<Cost>, String> {
    let mut costs: Vec<_> =
        nodes.iter().map(|node| Cost { duration: node.duration, busy: node.busy }).collect();
    for (wanted, factor) in changes {
        let is_meant =
            |node: &Node<'_>| node.op.eq_ignore_ascii_case(wanted) || node.name == wanted;
        if !nodes.iter().any(is_meant) {
            return Err(format!(
                "--what-if: no operator of the graph has the type or the name {wanted:?}"
            ));
        }
        let changed = |time: Nanos| Nanos((time.0 as f64 / factor).round() as u64);
        for (cost, _) in costs.iter_mut().zip(nodes).filter(|(_, node)| is_meant(node)) {
            *cost = Cost { duration: changed(cost.duration), busy: changed(cost.busy) };
        }
    }
    Ok(costs)
}

fn durations(costs: &[Cost]) -> Vec<Nanos> {
    costs.iter().map(|cost| cost.duration).collect()
}

fn on_cores(
    nodes: &[Node<'_>],
    query: &Query,
    changed: Option<&[Cost]>,
    schedule: &Schedule,
) -> Result<Vec<OnCores>, String> {
    if query.cores.is_empty() {
        return Ok(Vec::new());
    }
    let time_on = |cores: usize, costs: &[Cost]| {
        cores::time_on(cores, nodes, costs, &schedule.ahead(&durations(costs)))
    };
    let costs = costs(nodes, &[])?;
    let on_one = time_on(1, &costs);
    let result = |cores: usize| {
        let (time, what_if) = (time_on(cores, &costs), changed.map(|costs| time_on(cores, costs)));
        OnCores { cores, time, speed_up: on_one.0.max(1) as f64 / time.0.max(1) as f64, what_if }
    };
    Ok(query.cores.iter().map(|cores| result(cores.get())).collect())
}

fn notes_on_nesting(operators: &Resolved<'_>) -> impl Iterator<Item = String> {
    let stolen = operators.shown.iter().filter(|shown| shown.is_stolen).count() as u64;
    let outcomes = [
        (
            stolen,
            "ran inside another with unrelated data, as stolen work does; each is a node, and its time is taken out of the other's",
        ),
        (
            operators.doubtful,
            "ran inside another and may have been stolen work; as no edge shows it, each counts as a part of the other",
        ),
    ];
    let note = |(count, outcome)| format!("{} {outcome}", Count(count, "operator", "operators"));
    outcomes.into_iter().filter(|(count, _)| *count > 0).map(note)
}

fn notes_on_medians(nodes: &[Node<'_>], sample: Sample) -> impl Iterator<Item = String> {
    let Sample { used, complete } = sample;
    let rare = nodes.iter().filter(|node| node.frames.is_some_and(|frames| 2 * frames < used));
    let rare = Count(rare.count() as u64, "operator is", "operators are");
    let notes = [
        (used < complete).then(|| format!("to bound memory, the medians are of {used} frames picked from {complete}")),
        (rare.0 > 0).then(|| format!("{rare} in fewer than half of the frames; frames are matched by each operator's type and name")),
    ];
    notes.into_iter().flatten()
}

impl<'a> Graph<'a> {
    /// `None` if the recording has no operators.
    pub(crate) fn new(
        gathering: &'a Gathering,
        query: &'a Query,
        catalog: &'a Catalog,
    ) -> Result<Option<Self>, String> {
        let Some(chosen) = gathering.chosen()? else { return Ok(None) };
        let (mut nodes, constants) = nodes_of(&chosen.operators, query.nodes.as_ref(), catalog)?;
        let mut sample = None;
        if query.median {
            let (medians, frames, over) = gathering.medians(&chosen)?;
            for node in &mut nodes {
                let Shown { duration, busy, .. } = medians[node.order];
                (node.duration, node.busy, node.frames) =
                    (duration, busy, Some(frames[node.order]));
            }
            sample = Some(over);
        }
        let schedule = Schedule::new(&nodes);
        let (generations, critical_path) = schedule.annotate(&mut nodes);
        let time_of = |places: &mut dyn Iterator<Item = usize>| {
            places.map(|place| nodes[place].duration).sum::<Nanos>()
        };
        let mut notes = chosen.notes;
        if nodes.len() > 1 && nodes.iter().all(|node| node.sources.is_empty()) {
            notes.push("no operator says what it reads, so the graph has no edges".to_owned());
        }
        let edge_basis = EdgeBasis::of(&nodes);
        notes.extend(edge_basis.and_then(|basis| basis.note(&nodes, catalog)));
        notes.extend(notes_on_nesting(&chosen.operators));
        notes.extend(sample.into_iter().flat_map(|sample| notes_on_medians(&nodes, sample)));
        let events = || chosen.operators.shown.iter().flat_map(|shown| &shown.operator.events);
        for (name, _) in &query.event_bytes {
            if !events().any(|event| event.name.eq_ignore_ascii_case(name)) {
                notes.push(format!(
                    "--event-bytes: no operator of the graph has the counter {name:?}"
                ));
            }
        }
        drop(chosen.operators);
        let changed =
            (!query.what_if.is_empty()).then(|| costs(&nodes, &query.what_if)).transpose()?;
        let what_if = changed
            .as_deref()
            .map(durations)
            .map(|durations| (durations.iter().copied().sum(), schedule.length(&durations)));
        Ok(Some(Self {
            query,
            frame: chosen.frame,
            constants,
            generations,
            work: time_of(&mut (0..nodes.len())),
            critical_time: time_of(&mut critical_path.iter().copied()),
            types: totals(&nodes, &critical_path, &schedule),
            what_if,
            on_cores: on_cores(&nodes, query, changed.as_deref(), &schedule)?,
            sample,
            edge_basis,
            folding: Folding::new(&nodes),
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
