//! `html`: one file that needs nothing else. Every part is bounded, whatever the size of the recording.

mod cards;
mod causes;
mod charts;
mod findings;
mod flame;
mod gpu;
mod limits;
mod name;
mod tables;
mod timeline;
mod trends;

use std::cmp::Reverse;
use std::fmt::Write;

use tickscope_core::{Kind, Nanos};

pub(crate) use flame::flame_graph;
pub(crate) use trends::Trends;

use super::Clock;
use super::clock::short_count;
use super::graph::{Drawing, GraphFormat, Style};
use super::table;
use super::timeline::overview::Overview;
use crate::analysis::{Statistics, Summary};
use crate::model::{Catalog, Profile};
use crate::sort::OrderBy;
use crate::text::escape::markup;
use crate::text::quantity::Bytes;
use charts::Chart;
use limits::MAX_LINES;
use name::{MAX_NAME, name};
use tables::calls;

const MAX_GRAPH_LEN: usize = 768 << 10;

/// What was kept of the recordings for the report.
#[derive(Clone, Copy)]
pub(crate) struct Kept<'a> {
    pub(crate) summary: &'a Summary,
    pub(crate) statistics: &'a Statistics,
    pub(crate) trends: &'a Trends,
    pub(crate) overview: Option<&'a Overview>,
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
    Kept { summary, statistics, trends, overview }: Kept<'_>,
    drawing: Option<&Drawing<'_>>,
) -> Result<Vec<u8>, String> {
    let clock = Clock::of(&summary.processes);
    let mut rows: Vec<_> = summary.rows.iter().filter(|row| row.kind != Kind::Marker).collect();
    rows.order_by_key(|row| Reverse(row.leading().own));
    let on_gpu: Vec<_> = rows.iter().copied().filter(|row| row.kind == Kind::Gpu).collect();
    let others = table::sections(summary);
    let others = |titles: &[&str]| {
        others
            .iter()
            .filter(|section| titles.contains(&section.title))
            .map(tables::plain)
            .collect::<String>()
    };
    let outline =
        overview.and_then(|overview| overview.outline(profile.catalog, summary, timeline::MAX_LEN));
    let timeline_from = outline.as_ref().map(|_| summary.health.events_from);
    let [frames, counters] = charts(trends, profile.catalog, summary.duration(), clock);
    let search = r#"<p><label>Search <input id="search" type="search" autocomplete="off"></label> <span id="found" class="hint" aria-live="polite"></span></p>"#;

    let sections = [
        (
            "Findings",
            findings::section(summary, profile, clock) + &cards::all(summary, &rows, clock),
        ),
        ("CPU load", others(&["CPU load", "budgets"])),
        (
            "Calls",
            if rows.is_empty() {
                String::new()
            } else {
                search.to_owned() + &calls("rows", &rows, MAX_LINES.0, statistics, clock)
            },
        ),
        ("CPU and waits", causes::splits(&rows, clock)),
        ("Groups", tables::groups(&rows, statistics, clock)),
        ("Slowest calls", tables::slowest(&rows, summary, timeline_from, clock)),
        ("Functions", causes::functions(&rows, summary, clock)),
        ("Flame graph", flame::boxes(profile, clock)),
        ("Frames", frames + &others(&["frames"])),
        ("Counters", counters + &others(&["counters"])),
        (
            "GPU",
            gpu::section(summary, profile.catalog)
                + &calls("gpu-rows", &on_gpu, MAX_LINES.1, statistics, clock),
        ),
        (
            "Operator graph",
            drawing.filter(|drawing| drawing.has_operators()).map(graph).unwrap_or_default(),
        ),
        ("More", others(&["async", "oldest open calls", "heap", "total by process", "markers"])),
        ("Timeline", outline.as_ref().map(timeline::section).unwrap_or_default()),
    ];
    let (mut links, mut body) = (String::new(), String::new());
    for (title, content) in sections.iter().filter(|(_, content)| !content.is_empty()) {
        let id = title.to_lowercase().replace(' ', "-");
        _ = write!(links, r##"<a href="#{id}">{title}</a>"##);
        _ = writeln!(body, r#"<section id="{id}"><h2>{title}</h2>{content}</section>"#);
    }
    let (heading, style, script) =
        (name(&table::heading(summary)), include_str!("report.css"), include_str!("report.js"));
    let button = if outline.is_some() { timeline::BUTTON } else { "" };
    let page = format!(
        r#"<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'">
<title>{heading}</title><style>{style}</style></head>
<body><header><h1>{heading}</h1><nav>{links}</nav>{button}<button id="theme">Light or dark</button></header>
<main>{body}</main>
<footer>Made by tickscope.</footer><p id="timeline-status" role="status"></p>
<script type="module">{script}</script></body></html>
"#
    );
    Ok(page.into_bytes())
}
