//! Sentences on a graph's critical path, for text and pictures alike.

use tickscope_core::Nanos;

use crate::analysis::graph::{Graph, OnCores};
use crate::text::quantity::Count;
use crate::write::Clock;

/// What a time on some number of cores takes for granted.
pub(super) const CORE_ASSUMPTIONS: [&str; 3] = [
    "This assumes that a free core takes the ready operator with the longest chain ahead, at no cost;",
    "that each operator takes as long as it did, on no more threads than recorded it;",
    "and that nothing outside the operators takes time.",
];

/// The figures of the whole graph, in one line.
pub(super) fn headline(graph: &Graph<'_>, clock: Clock) -> String {
    format!(
        "{}, {}, {}, {}; work {}, critical path {}, parallelism {:.2}",
        Count(graph.nodes.len() as u64, "operator", "operators"),
        Count(graph.edge_count() as u64, "edge", "edges"),
        Count(graph.constants.len() as u64, "constant", "constants"),
        Count(graph.generations.len() as u64, "generation", "generations"),
        clock.show(graph.work),
        clock.show(graph.critical_time),
        graph.parallelism(),
    )
}

pub(super) fn percent(part: Nanos, whole: Nanos) -> String {
    format!("{:.1}%", 100.0 * part.0 as f64 / whole.0.max(1) as f64)
}

/// `after`, and how it differs from `before`.
pub(super) fn change(before: Nanos, after: Nanos, clock: Clock) -> String {
    let sign = if after > before { '+' } else { '-' };
    format!("{} ({sign}{})", clock.show(after), percent(Nanos(before.0.abs_diff(after.0)), before))
}

pub(super) fn what_if(graph: &Graph<'_>, clock: Clock) -> Option<String> {
    let (work, critical_path) = graph.what_if?;
    let changes: Vec<_> = graph
        .query
        .what_if
        .iter()
        .map(|(what, factor)| format!("{what} {factor} times as fast"))
        .collect();
    let (work, critical_path) =
        (change(graph.work, work, clock), change(graph.critical_time, critical_path, clock));
    Some(format!("With {}: work {work}, critical path {critical_path}", changes.join(" and ")))
}

/// A line for each number of cores.
pub(super) fn on_cores(graph: &Graph<'_>, clock: Clock) -> impl Iterator<Item = String> {
    graph.on_cores.iter().map(move |&OnCores { cores, time, speed_up, what_if }| {
        let mut line = format!("On {}: {}", Count(cores as u64, "core", "cores"), clock.show(time));
        line.extend((cores > 1).then(|| format!(", {speed_up:.2} times as fast as on one")));
        line.extend(
            what_if.map(|after| format!("; with the what-if, {}", change(time, after, clock))),
        );
        line
    })
}
