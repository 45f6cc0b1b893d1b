//! The cells of the tables that people read, before they are laid out.

use tickscope_core::capture::Timebase;
use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use super::columns::{Column, Part, shown_in};
use super::notes::{coarseness, is_in_cycles};
use crate::analysis::{RowSummary, Summary};
use crate::text::escape::printable;
use crate::text::quantity::{Bytes, Count, Exact, Time};

pub(crate) struct Line<'a> {
    pub(crate) domain: &'a str,
    pub(crate) name: &'a str,
    /// What to know about the row, as it follows the name, such as ` (2 unfinished)`.
    pub(crate) remarks: Box<str>,
    /// The cells, joined by newlines. A string for each cell would take 70 MB at the limit of names.
    cells: Box<str>,
}

impl<'a> Line<'a> {
    fn new(domain: &'a str, name: &'a str, cells: &[String]) -> Self {
        let cells: Vec<_> = cells.iter().map(|cell| printable(cell)).collect();
        Self { domain, name, remarks: Box::default(), cells: cells.join("\n").into() }
    }

    fn with_remarks(self, remarks: impl IntoIterator<Item = String>) -> Self {
        match remarks.into_iter().collect::<Vec<_>>().join(", ").as_str() {
            "" => self,
            remarks => Self { remarks: format!(" ({remarks})").as_str().into(), ..self },
        }
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        self.cells.split('\n')
    }
}

pub(crate) struct Section<'a> {
    /// Heads the column of names.
    pub(crate) title: &'static str,
    pub(crate) columns: Vec<&'static str>,
    pub(crate) lines: Vec<Line<'a>>,
}

/// How to show a summary's times. Cycles are shown whole, since one more or less may matter.
fn times_of(summary: &Summary) -> fn(Nanos) -> String {
    match is_in_cycles(summary) {
        true => |cycles| cycles.0.to_string(),
        false => |nanos| Time(nanos).to_string(),
    }
}

fn line(row: &RowSummary, cells: Vec<String>) -> Line<'_> {
    Line::new(&row.domain, &row.name, &cells)
}

/// What was recorded, and for how long.
pub(crate) fn heading(summary: &Summary) -> String {
    let who = match &summary.processes[..] {
        [process] if process.pid == 0 && process.rank.is_none() => process.program.clone(),
        [process] => format!("{} ({})", process.program, process.label()),
        processes => Count(processes.len() as u64, "process", "processes").to_string(),
    };
    // Say "tracks" if they may not all be threads: GPU streams, or the lanes of another format.
    let has_others = summary.rows.iter().any(|row| row.kind == Kind::Gpu)
        || summary.processes.iter().any(|process| process.timebase != Timebase::Measured);
    let (one, many) = if has_others { ("track", "tracks") } else { ("thread", "threads") };
    format!(
        "{who}: {}{}, {}",
        times_of(summary)(summary.duration()),
        if is_in_cycles(summary) { " cycles" } else { "" },
        Count(summary.threads as u64, one, many)
    )
}

/// The sections that have lines.
pub(crate) fn sections(summary: &Summary) -> Vec<Section<'_>> {
    let markers = summary.rows.iter().filter(|row| row.kind == Kind::Marker);
    let markers = Section {
        title: "markers",
        columns: vec!["count"],
        lines: markers.map(|row| line(row, vec![row.count.to_string()])).collect(),
    };
    let all = [
        calls(summary),
        polling(summary),
        frames(summary),
        heap(summary),
        spread(summary),
        counters(summary),
        markers,
    ];
    all.into_iter().filter(|section| !section.lines.is_empty()).collect()
}

/// A line for each row that `is_listed`, with the remarks that `remarks_on` gives.
fn of_columns<'a>(
    summary: &'a Summary,
    title: &'static str,
    columns: &[(&'static str, &Column)],
    is_listed: fn(&RowSummary) -> bool,
    remarks_on: fn(&RowSummary) -> Vec<String>,
) -> Section<'a> {
    let time = times_of(summary);
    let lines = summary.rows.iter().filter(|row| is_listed(row)).map(|row| {
        let cell = |(_, column): &(_, &Column)| {
            (column.of)(row).map_or("-".to_owned(), |figure| figure.show(row, &time))
        };
        line(row, columns.iter().map(cell).collect()).with_remarks(remarks_on(row))
    });
    Section {
        title,
        columns: columns.iter().map(|(heading, _)| *heading).collect(),
        lines: lines.collect(),
    }
}

fn calls(summary: &Summary) -> Section<'_> {
    let title = if is_in_cycles(summary) { "calls, in cycles" } else { "calls" };
    let remarks_on = |row: &RowSummary| {
        let remarks = [
            (row.kind != Kind::Scope).then(|| row.kind.name().to_owned()),
            (row.unfinished > 0).then(|| format!("{} unfinished", row.unfinished)),
            row.too_short.then(|| "too short".to_owned()),
            coarseness(row),
        ];
        remarks.into_iter().flatten().collect()
    };
    of_columns(summary, title, &shown_in(Part::Calls), |row| row.kind != Kind::Marker, remarks_on)
}

fn polling(summary: &Summary) -> Section<'_> {
    let has_delays = summary
        .rows
        .iter()
        .flat_map(|row| &row.polling)
        .any(|polling| polling.wake_delay > Nanos::ZERO);
    let mut columns = shown_in(Part::Async);
    columns.retain(|(_, column)| has_delays || !column.key.contains("wake_delay"));
    of_columns(summary, "async", &columns, |row| row.polling.is_some(), |_| Vec::new())
}

fn frames(summary: &Summary) -> Section<'_> {
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let frames = row.frames.as_ref()?;
        let mut cells = vec![match is_in_cycles(summary) {
            true if frames.per_second > 0.0 => format!("{:.0}", 1e9 / frames.per_second),
            true => "-".to_owned(),
            false => format!("{:.1}", frames.per_second),
        }];
        cells.extend(
            frames
                .slowest
                .iter()
                .map(|(number, duration)| format!("#{number} {}", time(*duration))),
        );
        cells.resize(4, "-".to_owned());
        Some(line(row, cells))
    });
    Section {
        title: "frames",
        columns: vec![
            if is_in_cycles(summary) { "period" } else { "per second" },
            "slowest",
            "second",
            "third",
        ],
        lines: lines.collect(),
    }
}

fn heap(summary: &Summary) -> Section<'_> {
    of_columns(
        summary,
        "heap",
        &shown_in(Part::Heap),
        |row| row.heap.allocations > 0,
        |_| Vec::new(),
    )
}

fn spread(summary: &Summary) -> Section<'_> {
    /// A process with this many times the median total stands out.
    const STRAGGLER: f64 = 1.5;
    let time = times_of(summary);
    let lines = summary.rows.iter().filter_map(|row| {
        let spread = row.spread.as_ref()?;
        let [(_, min), (_, median), (slowest, max)] = spread.extremes();
        let (ratio, slowest) =
            (max.0 as f64 / median.0.max(1) as f64, summary.processes[slowest.position()].label());
        let cells = vec![
            spread.totals.len().to_string(),
            time(min),
            time(median),
            time(max),
            format!("{ratio:.2}"),
            slowest,
        ];
        Some(line(row, cells).with_remarks((ratio >= STRAGGLER).then(|| "straggler".to_owned())))
    });
    let columns = vec!["processes", "min", "median", "max", "max/median", "slowest"];
    Section { title: "total by process", columns, lines: lines.collect() }
}

/// An integer exactly, and a double to six digits.
fn short_number(number: Number) -> String {
    match number {
        Number::Float(value) => {
            Exact(Number::Float(format!("{value:.5e}").parse().unwrap_or(value)))
        }
        integer => Exact(integer),
    }
    .to_string()
}

fn counters(summary: &Summary) -> Section<'_> {
    let lines = summary.counters.iter().map(|counter| {
        let mut cells = vec![counter.samples.to_string()];
        let is_size = counter.kind == Kind::Memory;
        let show = |number: Number| {
            if is_size { Bytes(number.to_f64() as u64).to_string() } else { short_number(number) }
        };
        cells.extend(
            [counter.min, Number::Float(counter.mean), counter.max, counter.last].map(show),
        );
        let remarks =
            counter.unit.iter().filter(|_| !is_size).map(|unit| printable(unit).into_owned());
        Line::new(&counter.domain, &counter.name, &cells).with_remarks(remarks)
    });
    Section {
        title: "counters",
        columns: vec!["samples", "min", "mean", "max", "last"],
        lines: lines.collect(),
    }
}
