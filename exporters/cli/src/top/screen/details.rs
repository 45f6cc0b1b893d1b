//! All about one row or group: its callers, its callees, and its slowest and open calls.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use ratatui_core::style::Color;
use ratatui_core::text::{Line, Span};
use tickscope_exporters::Nanos;
use tickscope_exporters::analysis::why::call_in_parts;
use tickscope_exporters::text::quantity::Count;

use super::cells::{BOLD, coloured, number, percent, table, wrapped};
use super::sparkline::{self, Measure};
use super::{causes, lists, rows};
use crate::top::figures::{Entry, Figures, Link, Period};
use crate::top::history::Key;
use crate::top::state::{COLUMNS, Column, State};

/// How many callers, callees and open calls are listed.
const MAX_LINES: usize = 12;
const MAX_SPARKLINE_WIDTH: usize = 90;

fn periods(entry: &Entry, figures: &Figures) -> Vec<Line<'static>> {
    let has = |column: &Column| column.value(entry.rates(Period::Whole)).is_some();
    let columns: Vec<_> = COLUMNS.into_iter().filter(has).collect();
    let headings: Vec<_> = columns.iter().copied().map(rows::heading).chain([""]).collect();
    let line = |period| {
        let cells =
            columns.iter().map(|column| rows::figure(*column, entry.rates(period), figures));
        cells.chain([rows::title(figures, period)]).collect()
    };
    table(&headings, [Period::Recent, Period::Whole].into_iter().map(line))
}

fn sparklines(
    entry: &Entry,
    figures: &Figures,
    period: Period,
    width: usize,
) -> Vec<Line<'static>> {
    let over = figures.clock.show(sparkline::span(figures, period));
    let width = width.saturating_sub(32).clamp(8, MAX_SPARKLINE_WIDTH);
    let line = |(measure, name, colour)| {
        let (bars, high) = sparkline::draw(figures, entry.id, measure, period, width);
        let high = match measure {
            Measure::Rate => format!("{}/s", number(high?)),
            _ => figures.clock.show(Nanos(high? as u64)),
        };
        let after = format!(" up to {high} in {over}");
        Some(Line::from(vec![Span::raw(name), Span::styled(bars, coloured(colour)), after.into()]))
    };
    let measures =
        [(Measure::Rate, " rate ", Color::Cyan), (Measure::P99, " p99  ", Color::Magenta)];
    measures.into_iter().filter(|_| figures.intervals.len() > 1).filter_map(line).collect()
}

/// The links for which `other_end` gives a name, summed by that name.
fn neighbours(
    title: &str,
    figures: &Figures,
    other_end: impl Fn(&Link) -> Option<String>,
) -> Vec<Line<'static>> {
    let mut sums = BTreeMap::<String, (u64, Nanos)>::new();
    for link in &figures.links {
        let Some(name) = other_end(link) else { continue };
        let (count, total) = sums.entry(name).or_default();
        (*count, *total) = (count.saturating_add(link.count), *total + link.total);
    }
    let whole = sums.values().map(|(_, total)| total.0 as f64).sum::<f64>().max(1.0);
    let mut sums = Vec::from_iter(sums);
    sums.sort_by_key(|(_, (_, total))| Reverse(*total));
    let more = Count(sums.len().saturating_sub(MAX_LINES) as u64, "more", "more");
    let lines = sums.into_iter().take(MAX_LINES).map(|(name, (count, total))| {
        vec![count.to_string(), figures.clock.show(total), percent(total.0 as f64 / whole), name]
    });
    let mut lines = table(&["calls", "total", "share", title], lines);
    lines.extend((more.0 > 0).then(|| format!(" and {more}").into()));
    lines
}

fn slowest(entry: &Entry, figures: &Figures) -> Vec<Line<'static>> {
    let lines = entry.summary.slowest.iter().map(|call| {
        let times =
            format!("{}×", number(call.duration.0 as f64 / entry.summary.p50.0.max(1) as f64));
        let fields = (!call.fields.is_empty()).then(|| call.fields.to_string());
        let parts = Some(call_in_parts(&entry.summary, call)).filter(|parts| !parts.is_empty());
        let about = Vec::from_iter(fields.into_iter().chain(parts)).join(": ");
        vec![figures.clock.show(call.duration), times, figures.clock.show(call.start), about]
    });
    table(&["took", "of p50", "at", "slowest calls"], lines)
}

fn polling(entry: &Entry, figures: &Figures, width: usize) -> Option<Vec<Line<'static>>> {
    let (polling, polls) = (entry.summary.polling.as_ref()?, entry.summary.polls.as_ref()?);
    let [p50, p99, max] = [polls.p50, polls.p99, polls.max].map(|time| figures.clock.show(time));
    let (polls, cancelled) = (Count(polling.polls, "poll", "polls"), entry.summary.cancelled);
    Some(wrapped(
        " ",
        &format!("{polls}: p50 {p50}, p99 {p99}, longest {max}; {cancelled} cancelled"),
        width,
    ))
}

pub(super) fn lines(
    key: &Key,
    state: &State,
    figures: &Figures,
    width: usize,
) -> Vec<Line<'static>> {
    let name = format!("{}/{}", key.domain, key.full_name());
    let Some(entry) = figures.find(key) else {
        return wrapped(" ", &format!("{name} has had no call since the restart."), width);
    };
    let title = wrapped(" ", &format!("{name} ({})", entry.summary.kind.name()), width);
    let mut lines: Vec<_> = title.into_iter().map(|line| line.style(BOLD)).collect();
    lines.extend(periods(entry, figures));
    lines.extend(sparklines(entry, figures, state.period(), width));
    lines.extend(polling(entry, figures, width).unwrap_or_default());

    let caller = |link: &Link| {
        key.covers(&link.callee)
            .then(|| link.caller.as_ref().map_or("(none)".to_owned(), Key::full_name))
    };
    let callee = |link: &Link| key.covers(link.caller.as_ref()?).then(|| link.callee.full_name());
    let open =
        figures.open.iter().filter(|call| (&call.domain, &call.name) == (&key.domain, &key.name));
    let diagnosis = state.diagnosis.as_deref();
    let findings = diagnosis.iter().flat_map(|diagnosis| diagnosis.findings.iter().zip(1..));
    let findings = findings
        .filter(|(finding, _)| finding.row == name)
        .flat_map(|(finding, rank)| causes::finding(rank, finding, figures, width));
    let tables = diagnosis
        .and_then(|diagnosis| Some(causes::of_row(diagnosis.causes.get(key)?, diagnosis, figures)));
    let [blocked, functions] = tables.unwrap_or_default();
    let tables = [
        findings.collect(),
        slowest(entry, figures),
        blocked,
        functions,
        neighbours("callers", figures, caller),
        neighbours("callees", figures, callee),
        lists::open_table(open.filter(|_| key.group.is_none()).take(MAX_LINES), figures),
    ];
    for table in tables.into_iter().filter(|table| table.len() > 1) {
        lines.push(Line::default());
        lines.extend(table);
    }
    lines
}
