//! A [`Summary`] as a table.

mod csv;
mod json;
mod markdown;
mod mxnet;
mod nvprof;
mod sections;
mod text;

use tickscope_core::capture::Timebase;
use tickscope_core::choices::TableFormat;

use crate::analysis::Summary;
#[cfg(feature = "diff")]
pub(crate) use markdown::escaped as markdown_text;
#[cfg(feature = "html")]
pub(crate) use sections::{Section, heading, sections};

/// The table's bytes. Text is made to fit `width` columns, if that is given.
pub fn render(summary: &Summary, format: TableFormat, width: Option<usize>) -> Vec<u8> {
    match format {
        TableFormat::Csv => csv::render(summary).into_bytes(),
        TableFormat::Markdown => markdown::render(summary).into_bytes(),
        TableFormat::Json => json::render(summary),
        TableFormat::Mxnet => mxnet::text(summary).into_bytes(),
        TableFormat::MxnetJson => mxnet::json(summary),
        TableFormat::MemoryCsv => mxnet::memory_csv(summary).into_bytes(),
        TableFormat::Nvprof => nvprof::render(summary).into_bytes(),
        _ => text::render(summary, width.unwrap_or(usize::MAX)).into_bytes(),
    }
}

/// The width that `COLUMNS` asks for, or else the terminal's.
pub fn width(terminal: Option<usize>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.trim().parse().ok());
    asked.filter(|columns| *columns > 0).or(terminal)
}

/// Whether every time is really a number of cycles, as in a firmware stream read with no clock rate.
fn is_in_cycles(summary: &Summary) -> bool {
    super::Clock::of(&summary.processes).is_in_cycles
}

/// What to say of cycles that a table shows as time. One that `shows_cycles` does so only beside time.
fn cycles_note(summary: &Summary, shows_cycles: bool) -> Option<String> {
    let has_cycles = summary.processes.iter().any(|process| process.timebase == Timebase::Cycles);
    (has_cycles && !(shows_cycles && is_in_cycles(summary))).then(|| {
        "a firmware's cycles are shown as nanoseconds; give its rate with --clock".to_owned()
    })
}

/// All that a table which can show cycles has to remark.
pub(crate) fn notes(summary: &Summary) -> Vec<String> {
    summary.health.notes().into_iter().chain(cycles_note(summary, true)).collect()
}

/// The keys of [`figures`], in order.
const FIGURE_KEYS: [&str; 17] = [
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
    "allocations",
    "allocated_bytes",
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
    figures.extend([row.heap.allocations, row.heap.bytes]);
    if let Some(polling) = &row.polling {
        let (delay, max_delay) = (polling.wake_delay.0, polling.max_wake_delay.0);
        figures.extend([polling.busy.0, polling.polls, row.cancelled, delay, max_delay]);
    }
    figures
}
