//! `html`: one file that needs nothing else. Every part is bounded, whatever the size of the recording.

mod charts;
mod flame;
mod name;
mod trends;

use std::cmp::Reverse;
use std::fmt::Write;

use tickscope_core::{Kind, Nanos};

pub(crate) use flame::flame_graph;
pub(crate) use trends::Trends;

use super::Clock;
use super::clock::short_count;
use super::graph::{Drawing, GraphFormat, Style};
use super::table::{self, Part, Section, shown_in};
use crate::analysis::{RowSummary, Statistics, Summary};
use crate::model::{Catalog, Profile};
use crate::sort::OrderBy;
use crate::text::escape::markup;
use crate::text::quantity::Bytes;
use charts::Chart;
use name::{MAX_NAME, name};

/// The lines of the main table, and of each other one.
const MAX_LINES: (usize, usize) = (1000, 100);
const MAX_GRAPH_LEN: usize = 768 << 10;
const MAX_GROUP_LINES: usize = 200;
const ROWS_WITH_SLOWEST: usize = 8;
const FINDINGS: usize = 5;

fn left_out(shown: usize, all: usize) -> String {
    let hint = || {
        format!(
            r#"<p class="hint">These are {shown} of {all}; <code>tickscope table</code> has them all.</p>"#
        )
    };
    (shown < all).then(hint).unwrap_or_default()
}

fn card(title: &str, items: impl Iterator<Item = (String, String)>) -> String {
    let items: String = items
        .take(FINDINGS)
        .map(|(what, figure)| format!("<li><span>{what}</span><b>{figure}</b></li>"))
        .collect();
    if items.is_empty() {
        items
    } else {
        format!(r#"<div class="card"><h3>{title}</h3><ol>{items}</ol></div>"#)
    }
}

/// `rows` are by self time.
fn findings(summary: &Summary, rows: &[&RowSummary], clock: Clock) -> String {
    let all = rows.iter().map(|row| row.own.0 as f64).sum::<f64>().max(1.0);
    let own = rows.iter().filter(|row| row.count > 0).map(|row| {
        (
            name(&row.name),
            format!("{} · {:.0}%", clock.show(row.own), 100.0 * row.own.0 as f64 / all),
        )
    });
    let mut frames: Vec<_> = rows
        .iter()
        .flat_map(|row| {
            row.frames.iter().flat_map(|frames| &frames.slowest).map(move |frame| (row, frame))
        })
        .collect();
    frames.order_by_key(|(_, (_, duration))| Reverse(*duration));
    let frames = frames.into_iter().map(|(row, (number, duration))| {
        (
            format!("{} #{number}", name(&row.name)),
            format!(
                "{} · {:.1}× the median",
                clock.show(*duration),
                duration.0 as f64 / row.p50.0.max(1) as f64
            ),
        )
    });
    // A call that has not ended has no self time, however much it has done.
    let mut open: Vec<_> = rows
        .iter()
        .filter_map(|row| Some((row, row.oldest_open?, row.polling.as_ref()?.busy)))
        .collect();
    open.order_by_key(|(.., busy)| Reverse(*busy));
    let open = open.into_iter().map(|(row, age, busy)| {
        (name(&row.name), format!("busy {} · open for {}", clock.show(busy), clock.show(age)))
    });
    let notes: String = table::notes(summary)
        .iter()
        .chain(&summary.health.note_on_events())
        .map(|note| format!("<li>{}</li>", markup(note)))
        .collect();
    let health = match notes.is_empty() {
        true => r#"<div class="card"><h3>Health</h3><p>Nothing was lost, and every call finished.</p></div>"#.to_owned(),
        false => format!(r#"<div class="card warning"><h3>Health</h3><ul>{notes}</ul></div>"#),
    };
    format!(
        r#"<div class="cards">{}{}{}{health}</div>"#,
        card("Most self time", own),
        card("Async calls still open", open),
        card("Slowest frames", frames)
    )
}

/// A table that can be sorted, of `rows`, which are by self time.
fn calls(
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
        for (_, column) in &columns {
            let value = (column.of)(row).map_or(0.0, |figure| figure.number().to_f64());
            _ = write!(out, "<td data-v={value}>{}", column.show(row, show_time));
        }
        _ = writeln!(out, "<td>{}", charts::histogram(&statistics.durations(row), clock));
    }
    out + "</tbody></table></div>" + &left_out(limit.min(rows.len()), rows.len())
}

/// The groups of all `rows` in one table that can be sorted.
fn groups(rows: &[&RowSummary], statistics: &Statistics, clock: Clock) -> String {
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

fn plain_table(section: &Section<'_>) -> String {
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

/// The charts of frames, and those of counters.
fn charts(trends: &Trends, catalog: &Catalog, duration: Nanos, clock: Clock) -> [String; 2] {
    let time = |nanos: f64| clock.show(Nanos(nanos as u64));
    let frames = trends.frames.iter().map(|(row, series)| {
        let each = if series.width > 1 {
            format!(", the slowest of every {}", series.width)
        } else {
            String::new()
        };
        let title =
            &format!("{}{each}", tickscope_core::bytes::prefix(&catalog[*row].name, MAX_NAME));
        Chart {
            title,
            is_counter: false,
            show_value: &time,
            show_place: &|number| format!("#{number}"),
            end: None,
        }
        .draw(series)
    });
    let counters = trends.counters.iter().map(|(row, series)| {
        let row = &catalog[*row];
        let title = format!(
            "{}/{}{}",
            row.domain,
            row.name,
            row.unit.as_ref().map_or(String::new(), |unit| format!(" ({unit})"))
        );
        let show_value = &|value: f64| match value.abs() {
            _ if row.kind == Kind::Memory => Bytes(value as u64).to_string(),
            1e4..1e15 => {
                format!("{}{}", if value < 0.0 { "-" } else { "" }, short_count(value.abs()))
            }
            _ => format!("{:?}", format!("{value:.3e}").parse().unwrap_or(value))
                .trim_end_matches(".0")
                .to_owned(),
        };
        let title = tickscope_core::bytes::prefix(&title, MAX_NAME);
        Chart {
            title,
            is_counter: true,
            show_value,
            show_place: &|nanos| time(nanos as f64),
            end: Some(duration.0),
        }
        .draw(series)
    });
    [frames.collect(), counters.collect()].map(|charts: String| {
        if charts.is_empty() { charts } else { format!(r#"<div class="charts">{charts}</div>"#) }
    })
}

fn graph(drawing: &Drawing<'_>) -> String {
    let svg = drawing
        .render(GraphFormat::Svg, &Style { width: Some(1400), ..Style::default() })
        .and_then(|svg| match svg.len() {
            ..=MAX_GRAPH_LEN => Ok(String::from_utf8_lossy(&svg).into_owned()),
            _ => Err("the graph is too large for this page; `tickscope dag` draws it".to_owned()),
        });
    let figures = drawing.render(GraphFormat::Text, &Style::default()).unwrap_or_default();
    let lines = String::from_utf8_lossy(&figures);
    let lines: Vec<_> = lines.lines().take(MAX_LINES.1).map(name).collect();
    let picture = svg.map_or_else(
        |cause| format!("<p>{}</p>", markup(&cause)),
        |svg| format!(r#"<div class="scroll graph" tabindex="0">{svg}</div>"#),
    );
    format!(r#"{picture}<pre class="scroll" tabindex="0">{}</pre>"#, lines.join("\n"))
}

pub(crate) fn report(
    profile: Profile<'_>,
    summary: &Summary,
    statistics: &Statistics,
    trends: &Trends,
    drawing: Option<&Drawing<'_>>,
) -> Result<Vec<u8>, String> {
    let clock = Clock::of(&summary.processes);
    let mut rows: Vec<_> = summary.rows.iter().filter(|row| row.kind != Kind::Marker).collect();
    rows.order_by_key(|row| Reverse(row.own));
    let on_gpu: Vec<_> = rows.iter().copied().filter(|row| row.kind == Kind::Gpu).collect();
    let tables = table::sections(summary);
    let tables = |titles: &[&str]| {
        tables
            .iter()
            .filter(|section| titles.contains(&section.title))
            .map(plain_table)
            .collect::<String>()
    };
    let slowest = table::slowest(summary, Some(ROWS_WITH_SLOWEST));
    let [frames, counters] = charts(trends, profile.catalog, summary.duration(), clock);
    let search = r#"<p><label>Search <input id="search" type="search" autocomplete="off"></label> <span id="found" class="hint" aria-live="polite"></span></p>"#;

    let sections = [
        ("Findings", findings(summary, &rows, clock)),
        (
            "Calls",
            if rows.is_empty() {
                String::new()
            } else {
                search.to_owned() + &calls("rows", &rows, MAX_LINES.0, statistics, clock)
            },
        ),
        ("Groups", groups(&rows, statistics, clock)),
        (
            "Slowest calls",
            if slowest.lines.is_empty() { String::new() } else { plain_table(&slowest) },
        ),
        ("Flame graph", flame::boxes(profile, clock)),
        ("Frames", frames + &tables(&["frames"])),
        ("Counters", counters + &tables(&["counters"])),
        ("GPU", calls("gpu-rows", &on_gpu, MAX_LINES.1, statistics, clock)),
        (
            "Operator graph",
            drawing.filter(|drawing| drawing.has_operators()).map(graph).unwrap_or_default(),
        ),
        ("More", tables(&["async", "oldest open calls", "heap", "total by process", "markers"])),
    ];
    let (mut links, mut body) = (String::new(), String::new());
    for (title, content) in sections.iter().filter(|(_, content)| !content.is_empty()) {
        let id = title.to_lowercase().replace(' ', "-");
        _ = write!(links, r##"<a href="#{id}">{title}</a>"##);
        _ = writeln!(body, r#"<section id="{id}"><h2>{title}</h2>{content}</section>"#);
    }
    let (heading, style, script) =
        (name(&table::heading(summary)), include_str!("report.css"), include_str!("report.js"));
    let page = format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{heading}</title><style>{style}</style></head>
<body><header><h1>{heading}</h1><nav>{links}</nav><button id="theme">Light or dark</button></header>
<main>{body}</main>
<footer>Made by tickscope. For the timeline, export a <code>.pftrace</code> and open it in Perfetto.</footer>
<script type="module">{script}</script></body></html>
"#
    );
    Ok(page.into_bytes())
}
