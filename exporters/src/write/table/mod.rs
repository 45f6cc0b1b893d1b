//! A [`Summary`] as a table.

mod csv;
mod json;
mod markdown;
mod sections;
mod text;

use crate::analysis::Summary;

/// How a table is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableFormat {
    /// Aligned columns, in readable units.
    Text,
    /// Comma-separated values, in nanoseconds.
    Csv,
    /// Markdown, in readable units.
    Markdown,
    /// JSON, in nanoseconds.
    Json,
}

/// The table's bytes. Text is made to fit `width` columns, if that is given.
pub fn render(summary: &Summary, format: TableFormat, width: Option<usize>) -> Vec<u8> {
    match format {
        TableFormat::Text => text::render(summary, width.unwrap_or(usize::MAX)).into_bytes(),
        TableFormat::Csv => csv::render(summary).into_bytes(),
        TableFormat::Markdown => markdown::render(summary).into_bytes(),
        TableFormat::Json => json::render(summary),
    }
}

/// The width that `COLUMNS` asks for, or else the terminal's.
pub fn width(terminal: Option<usize>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
    asked.filter(|columns| *columns > 0).or(terminal)
}

/// The keys of [`figures`], in order.
const FIGURE_KEYS: [&str; 15] = [
    "count",
    "unfinished",
    "total_ns",
    "self_ns",
    "min_ns",
    "max_ns",
    "mean_ns",
    "p50_ns",
    "p90_ns",
    "p99_ns",
    "busy_ns",
    "polls",
    "cancelled",
    "wake_delay_ns",
    "max_wake_delay_ns",
];

/// A row's figures for programs. Only async rows have the last five.
fn figures(row: &crate::analysis::RowSummary) -> Vec<u64> {
    let times = [row.total, row.own, row.min, row.max, row.mean, row.p50, row.p90, row.p99];
    let mut figures = vec![row.count, row.unfinished];
    figures.extend(times.map(|time| time.0));
    if let Some(polling) = row.polling {
        let (delay, max_delay) = (polling.wake_delay.0, polling.max_wake_delay.0);
        figures.extend([polling.busy.0, polling.polls, row.cancelled, delay, max_delay]);
    }
    figures
}
