//! `dag-text`: what to speed up, and what that would gain.

use std::cmp::Reverse;

use tickscope_core::Nanos;

use super::calls::CallGraph;
use super::operators::headline;
use super::{Clock, Content, Drawing};
use crate::analysis::graph::{Graph, TypeTotal};
use crate::write::{columns, printable};

const LISTED_NODES: usize = 5;
const LISTED_CALLS: usize = 30;

fn percent(part: Nanos, whole: Nanos) -> String {
    format!("{:.1}%", 100.0 * part.0 as f64 / whole.0.max(1) as f64)
}

/// `after`, and how it differs from `before`.
fn change(before: Nanos, after: Nanos, clock: Clock) -> String {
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

fn operators(graph: &Graph<'_>, clock: Clock) -> String {
    let mut out = headline(graph, clock).replace("; ", "\n") + "\n";
    out +=
        &format!("the widest generation has {}\n\n", graph.generations.iter().max().unwrap_or(&0));
    let line = |total: &TypeTotal<'_>| {
        let doubled = total
            .critical_path_if_doubled
            .map_or("-".to_owned(), |time| change(graph.critical_time, time, clock));
        let share = percent(total.total, graph.work);
        [
            total.op.to_owned(),
            total.count.to_string(),
            clock.show(total.total),
            share,
            clock.show(total.on_critical_path),
            doubled,
        ]
    };
    out += &columns(
        ["<type", "count", "total", "share", "on critical path", "path if twice as fast"],
        graph.types.iter().map(line),
    );

    let mut longest: Vec<_> = graph.nodes.iter().collect();
    longest.sort_by_key(|node| Reverse(node.duration));
    let lines = longest.iter().take(LISTED_NODES).map(|node| {
        [
            node.name.to_owned(),
            node.op.to_owned(),
            node.order.to_string(),
            clock.show(node.duration),
            clock.show(node.slack),
        ]
    });
    out += &format!("\n{}", columns(["<longest nodes", "type", "order", "time", "slack"], lines));
    out.extend(what_if(graph, clock).map(|line| format!("\n{}\n", printable(&line))));
    out
}

fn calls(graph: &CallGraph<'_>, clock: Clock, hint: &str) -> String {
    let mut calls: Vec<_> = graph.calls.iter().collect();
    calls.sort_by_key(|(_, (_, time))| Reverse(*time));
    let lines = calls.iter().take(LISTED_CALLS).map(|((from, to), (count, time))| {
        [
            format!("{} → {}", graph.rows[*from].row.name, graph.rows[*to].row.name),
            count.to_string(),
            clock.show(*time),
        ]
    });
    let more = calls.len().saturating_sub(LISTED_CALLS);
    let more =
        if more > 0 { format!("and {more} more, which dag-json has\n") } else { String::new() };
    format!(
        "the recording has no operators{hint}\n\n{}{more}",
        columns(["<calls", "count", "total"], lines)
    )
}

pub(super) fn render(drawing: &Drawing<'_>) -> String {
    let body = match &drawing.content {
        Content::Operators(graph) => operators(graph, drawing.clock),
        Content::Calls(graph) => calls(graph, drawing.clock, drawing.hint),
    };
    let notes: String = drawing.notes().iter().map(|note| format!("note: {note}\n")).collect();
    format!(
        "{}\n{body}{}{notes}",
        printable(&drawing.title),
        if notes.is_empty() { "" } else { "\n" }
    )
}
