//! The report's tables.

use std::cmp::Reverse;
use std::fmt::Write;

use tickscope_core::Nanos;

use super::limits::{MAX_LINES, left_out};
use super::name::name;
use super::{causes, charts, timeline};
use crate::analysis::why::call_in_parts;
use crate::analysis::{RowSummary, SlowCall, Statistics, Summary};
use crate::sort::OrderBy;
use crate::write::Clock;
use crate::write::table::{self, Part, Section, shown_in};

const MAX_GROUP_LINES: usize = 200;
/// How many rows have their slowest calls listed, and how many of those lists are open at first.
const ROWS_WITH_SLOWEST: (usize, usize) = (60, 3);

/// A table that can be sorted, of `rows`, which are by self time.
pub(super) fn calls(
    id: &str,
    rows: &[&RowSummary],
    limit: usize,
    statistics: &Statistics,
    clock: Clock,
) -> String {
    if rows.is_empty() {
        return String::new();
    }
    let mut out = format!(r#"<div class="scroll"><table id="{id}" class="sortable"><thead><tr>"#);
    let columns = shown_in(Part::Report);
    for heading in
        ["name", "domain", "kind"].into_iter().chain(columns.iter().map(|(heading, _)| *heading))
    {
        let order = if heading == "self" { r#" aria-sort="descending""# } else { "" };
        _ = write!(out, r#"<th scope="col"{order}><button>{heading}</button></th>"#);
    }
    out += "<th scope=\"col\">latency</th></tr></thead><tbody>\n";
    for row in rows.iter().take(limit) {
        let show_time = &|time| clock.show(time);
        let remarks: String =
            table::remarks(row).iter().map(|remark| format!(" ({remark})")).collect();
        _ = write!(
            out,
            "<tr><td>{}<td>{}<td>{}{remarks}",
            name(&row.name),
            name(&row.domain),
            row.kind.name()
        );
        let row = &row.leading();
        for (_, column) in &columns {
            let value = (column.of)(row).map_or(0.0, |figure| figure.number().to_f64());
            _ = write!(out, "<td data-v={value}>{}", column.show(row, show_time));
        }
        _ = writeln!(out, "<td>{}", charts::histogram(&statistics.durations(row), clock));
    }
    out + "</tbody></table></div>" + &left_out(limit.min(rows.len()), rows.len())
}

/// The groups of all `rows` in one table that can be sorted.
pub(super) fn groups(rows: &[&RowSummary], statistics: &Statistics, clock: Clock) -> String {
    let mut groups: Vec<_> = rows
        .iter()
        .flat_map(|row| row.groups.iter().map(move |group| (row, &group.figures)))
        .collect();
    groups.order_by_key(|(_, group)| Reverse(group.own));
    let named = |(row, group): &(&&RowSummary, &RowSummary)| RowSummary {
        name: format!("{}{{{}}}", row.name, group.name).into(),
        ..(*group).clone()
    };
    let shown: Vec<_> = groups.iter().take(MAX_GROUP_LINES).map(named).collect();
    calls("group-rows", &shown.iter().collect::<Vec<_>>(), usize::MAX, statistics, clock)
        + &left_out(shown.len(), groups.len())
}

pub(super) fn plain(section: &Section<'_>) -> String {
    let headings: String = [section.title, "domain"]
        .iter()
        .chain(&section.columns)
        .map(|heading| format!(r#"<th scope="col">{heading}"#))
        .collect();
    let mut out =
        format!(r#"<div class="scroll"><table class="plain"><thead><tr>{headings}<tbody>"#);
    for line in section.lines.iter().take(MAX_LINES.1) {
        let cells: String = line.cells().map(|cell| format!("<td>{}", name(cell))).collect();
        _ = writeln!(
            out,
            "<tr><td>{}{}<td>{}{cells}",
            name(&line.full_name()),
            name(&line.remarks),
            name(line.domain)
        );
    }
    out + "</table></div>" + &left_out(section.lines.len().min(MAX_LINES.1), section.lines.len())
}

/// The slowest calls of each row, starting with the rows whose slow calls lose the most against their median.
/// `timeline_from` is where the report's timeline starts, if it has one.
pub(super) fn slowest(
    rows: &[&RowSummary],
    summary: &Summary,
    timeline_from: Option<Nanos>,
    clock: Clock,
) -> String {
    let mut rows: Vec<_> = rows.iter().filter(|row| !row.slowest.is_empty()).collect();
    // A callee's slow call also slows its callers, and the one with fields says which request it was.
    rows.order_by_key(|row| {
        (row.slowest[0].fields.is_empty(), Reverse((row.max.minus(row.p50), row.max)))
    });
    let mut out = String::new();
    for (place, row) in rows.iter().take(ROWS_WITH_SLOWEST.0).enumerate() {
        let line = |call: &SlowCall| {
            let process =
                row.spread.as_ref().map(|_| summary.processes[call.process.position()].label());
            let fields = (!call.fields.is_empty()).then(|| call.fields.to_string());
            let link = timeline_from.filter(|from| call.start + call.duration >= *from);
            let bar =
                row.split_of(call).map(|split| causes::bar(split, call.idle)).unwrap_or_default();
            let parts =
                format!(r#"<div class="hint">{bar} {}</div>"#, name(&call_in_parts(row, call)));
            format!(
                "<tr><td>{}{}<td>{}<td>{:.1}×<td>{}<td>{}",
                name(&Vec::from_iter(process.into_iter().chain(fields)).join(": ")),
                parts,
                clock.show(call.duration),
                call.duration.0 as f64 / row.p50.0.max(1) as f64,
                clock.show(call.start),
                link.map(|_| timeline::link(call)).unwrap_or_default(),
            )
        };
        _ = writeln!(
            out,
            r#"<details{}><summary><b>{}</b> <span class="hint">{} · up to {} · median {}</span></summary><div class="scroll"><table class="listing"><thead><tr><th scope="col">call<th scope="col">took<th scope="col">of the median<th scope="col">at<td><tbody>{}</table></div></details>"#,
            if place < ROWS_WITH_SLOWEST.1 { " open" } else { "" },
            name(&row.name),
            name(&row.domain),
            clock.show(row.max),
            clock.show(row.p50),
            row.slowest.iter().map(line).collect::<String>(),
        );
    }
    out + &left_out(rows.len().min(ROWS_WITH_SLOWEST.0), rows.len())
}
