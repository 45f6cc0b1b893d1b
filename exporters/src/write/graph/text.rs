//! `dag-text`: what to speed up, and what that would gain.

use std::cmp::Reverse;

use super::calls::CallGraph;
use super::drawing::{Content, Drawing};
use super::gains::{CORE_ASSUMPTIONS, change, headline, on_cores, percent, what_if};
use super::operators::common_name;
use super::picture::{block_label, shortened};
use crate::analysis::graph::{Graph, TypeTotal};
use crate::sort::OrderBy;
use crate::text::escape::printable;
use crate::write::Clock;
use crate::write::columns;

const LISTED_NODES: usize = 5;
const LISTED_BLOCKS: usize = 8;
const LISTED_CALLS: usize = 30;

/// The first few of `names`, and how many more there are.
fn some_of(names: impl ExactSizeIterator<Item = String>, between: &str) -> String {
    let more = names.len().saturating_sub(LISTED_NODES);
    let mut listed: Vec<_> = names.take(LISTED_NODES).map(|name| shortened(&name)).collect();
    listed.extend((more > 0).then(|| format!("{more} more")));
    listed.join(between)
}

/// What repeats, and the critical path.
fn structure(graph: &Graph<'_>) -> String {
    let (mut out, blocks) = (String::new(), &graph.folding.blocks);
    for (block, contents) in blocks.iter().zip(graph.folding.contents()).take(LISTED_BLOCKS) {
        let names = contents.iter().map(|twins| {
            common_name(&twins.places.iter().map(|place| &graph.nodes[*place]).collect::<Vec<_>>())
        });
        let branches = contents.iter().map(|twins| twins.branches).max().unwrap_or(1);
        let how = match (block.is_side_by_side, branches) {
            (true, _) => String::new(),
            (false, 1) => " in a chain".to_owned(),
            (false, _) => format!(" in a chain, with up to {branches} side by side"),
        };
        out += &format!("{}{how}: {}\n", block_label(block).join(" "), some_of(names, ", "));
    }
    let more = blocks.len().saturating_sub(LISTED_BLOCKS);
    out.extend((more > 0).then(|| format!("and {more} more that repeat, which dag-json has\n")));
    let path = graph.critical_path.iter().map(|place| graph.nodes[*place].name.to_owned());
    out + &format!("the critical path is {}\n", some_of(path, " → "))
}

fn operators(graph: &Graph<'_>, clock: Clock) -> String {
    let mut out = headline(graph, clock).replace("; ", "\n") + "\n";
    out += &format!("the widest generation has {}\n", graph.generations.iter().max().unwrap_or(&0));
    out += &(structure(graph) + "\n");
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
    longest.order_by_key(|node| Reverse(node.duration));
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
    if !graph.on_cores.is_empty() {
        out.push('\n');
        out.extend(on_cores(graph, clock).map(|line| line + "\n"));
        out.extend(CORE_ASSUMPTIONS.map(|line| format!("{line}\n")));
    }
    out
}

fn calls(graph: &CallGraph<'_>, clock: Clock, hint: &str) -> String {
    let mut calls: Vec<_> = graph.calls.iter().collect();
    calls.order_by_key(|(_, (_, time))| Reverse(*time));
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
        Content::Device(path, _) => path.text(),
        Content::Calls(graph) => calls(graph, drawing.clock, drawing.hint),
    };
    let notes: String = drawing.notes().iter().map(|note| format!("note: {note}\n")).collect();
    format!(
        "{}\n{body}{}{notes}",
        printable(&drawing.title),
        if notes.is_empty() { "" } else { "\n" }
    )
}
