//! Sentences on a graph's critical path, for text and pictures alike.

use tickscope_core::Nanos;

use crate::analysis::graph::Graph;
use crate::text::quantity::Count;
use crate::write::Clock;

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
