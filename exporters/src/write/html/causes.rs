//! Where each row's time went: on the CPU, blocked or preempted, and in which functions.

use std::cmp::Reverse;
use std::fmt::Write;

use tickscope_core::Nanos;

use super::limits::{MAX_LINES, left_out};
use super::name::name;
use crate::analysis::{Function, RowSummary, Split, Summary};
use crate::sort::OrderBy;
use crate::text::quantity::Count;
use crate::write::Clock;

/// How many rows have their functions listed, and how many of those lists are open at first.
const ROWS_WITH_FUNCTIONS: (usize, usize) = (40, 3);
const MAX_FUNCTIONS: usize = 10;
/// How many of the things that a row was blocked in are named.
const MAX_REASONS: usize = 2;

fn parts(split: Split) -> [(&'static str, Nanos); 3] {
    [("cpu", split.cpu), ("blocked", split.blocked), ("preempted", split.preempted)]
}

/// A bar that only repeats the figures beside it. `idle` is the time between polls.
pub(super) fn bar(split: Split, idle: Nanos) -> String {
    let whole = (split.whole() + idle).0.max(1) as f64;
    let part = |(class, time): (_, Nanos)| {
        format!(r#"<i class="{class}" style="--w:{:.3}"></i>"#, time.0 as f64 / whole)
    };
    format!(
        r#"<span class="split" aria-hidden="true">{}{}</span>"#,
        parts(split).map(part).concat(),
        part(("idle", idle))
    )
}

/// A table of the rows whose waits were observed, the longest first.
pub(super) fn splits(rows: &[&RowSummary], clock: Clock) -> String {
    let mut rows: Vec<_> = rows.iter().filter_map(|row| Some((row, row.split()?))).collect();
    if rows.is_empty() {
        return String::new();
    }
    rows.order_by_key(|(_, split)| Reverse(split.whole()));
    let heading = |text: &str| format!(r#"<th scope="col"><button>{text}</button>"#);
    let key = |class, text| heading(&format!(r#"<i class="key {class}"></i>{text}"#));
    let mut out = format!(
        r#"<p class="hint">Each row's total, callees included; for an async row, the time in its polls.</p><div class="scroll"><table id="splits" class="sortable"><thead><tr>{}<th scope="col">split{}{}{}<th scope="col">blocked outside its callees<tbody>"#,
        ["name", "domain", "kind"].map(heading).concat(),
        key("cpu", "on CPU"),
        key("blocked", "blocked"),
        key("preempted", "preempted"),
    );
    for (row, split) in rows.iter().take(MAX_LINES.1) {
        _ = write!(
            out,
            "<tr><td>{}<td>{}<td>{}<td>{}",
            name(&row.name),
            name(&row.domain),
            row.kind.name(),
            bar(*split, Nanos::ZERO)
        );
        for (_, time) in parts(*split) {
            _ = write!(out, "<td data-v={}>{}", time.0, clock.show(time));
        }
        let reasons = row.causes.iter().flat_map(|causes| &causes.blocked_in).take(MAX_REASONS);
        let reasons =
            reasons.filter(|blocked| blocked.time.0 >= split.whole().0 / 100).map(|blocked| {
                format!("{} in {}", clock.show(blocked.time), name(&blocked.in_words()))
            });
        _ = writeln!(out, "<td>{}", Vec::from_iter(reasons).join("; "));
    }
    out + "</table></div>" + &left_out(rows.len().min(MAX_LINES.1), rows.len())
}

fn function_line(function: &Function, of_row: Nanos, clock: Clock) -> String {
    let host = function
        .inlined_into
        .as_ref()
        .map(|host| format!(r#" <span class="hint">inlined into {}</span>"#, name(host)));
    let source = function.source.as_ref().map(|(file, line)| {
        // The end of a path says the most.
        let start = file.rmatch_indices('/').nth(2).map_or(0, |(slash, _)| slash + 1);
        format!(" <code>{}:{line}</code>", name(&file[start..]))
    });
    format!(
        "<tr><td>{}{}{}<td>{}<td>{:.1}%<td>{}",
        name(&function.name),
        host.unwrap_or_default(),
        source.unwrap_or_default(),
        clock.show(function.time),
        100.0 * function.time.0 as f64 / of_row.0.max(1) as f64,
        function.samples,
    )
}

/// The functions that samples found in each row's self time, starting with the row that ran the most.
pub(super) fn functions(rows: &[&RowSummary], summary: &Summary, clock: Clock) -> String {
    let of_rows = rows
        .iter()
        .filter_map(|row| Some((&*row.name, &*row.domain, &row.causes.as_ref()?.functions)));
    let mut lists: Vec<_> = of_rows
        .chain([("(outside scopes)", "", &summary.causes.outside_scopes)])
        .filter(|(.., functions)| !functions.is_empty())
        .map(|list| (list.2.iter().map(|function| function.time).sum::<Nanos>(), list))
        .collect();
    lists.order_by_key(|(time, _)| Reverse(*time));
    let mut out = String::new();
    for (place, (time, (row, domain, functions))) in
        lists.iter().take(ROWS_WITH_FUNCTIONS.0).enumerate()
    {
        let lines = functions
            .iter()
            .take(MAX_FUNCTIONS)
            .map(|function| function_line(function, *time, clock));
        _ = writeln!(
            out,
            r#"<details{}><summary><b>{}</b> <span class="hint">{} {} in {}</span></summary><div class="scroll"><table class="listing"><thead><tr><th scope="col">function<th scope="col">CPU<th scope="col">share<th scope="col">samples<tbody>{}</table></div></details>"#,
            if place < ROWS_WITH_FUNCTIONS.1 { " open" } else { "" },
            name(row),
            if domain.is_empty() { String::new() } else { name(domain) + " ·" },
            clock.show(*time),
            Count(functions.len() as u64, "function", "functions"),
            lines.collect::<String>(),
        );
    }
    out + &left_out(lists.len().min(ROWS_WITH_FUNCTIONS.0), lists.len())
}
