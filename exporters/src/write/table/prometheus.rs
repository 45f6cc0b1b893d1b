//! `prometheus`: the statistics in Prometheus's text format, version 0.0.4.

use std::collections::BTreeMap;
use std::fmt::Write;

use tickscope_core::bytes::prefix;
use tickscope_core::{Kind, Nanos};

use crate::analysis::histograms::{BOUNDS, Histogram, MAX_ROWS};
use crate::analysis::{RowSummary, Summary};
use crate::model::{NamedFields, Plain};
use crate::text::escape::steers;
use crate::write::Clock;

/// The most bytes of a label's value, or of its name.
const MAX_LABEL: usize = 256;
/// The name and the domain of the sum of the rows past the limit.
const OTHER: &str = "(other)";
/// Labels that we or Prometheus set. A field of such a name gets a prefix.
const RESERVED: [&str; 11] = [
    "domain", "instance", "job", "kind", "le", "name", "overflow", "pid", "program", "quantile",
    "rank",
];

#[derive(Clone, Copy)]
enum Figure {
    Time(fn(&RowSummary) -> Option<Nanos>),
    Count(fn(&RowSummary) -> Option<u64>),
}

/// The metrics of a row other than its histogram. `{}` stands for the unit of time.
const OF_ROWS: [(&str, &str, Figure); 12] = {
    use Figure::{Count, Time};
    [
        (
            "self_{}_total",
            "Time in finished calls outside their children.",
            Time(|row| Some(row.own)),
        ),
        (
            "busy_{}_total",
            "Time inside the polls of async calls.",
            Time(|row| Some(row.polling.as_ref()?.busy)),
        ),
        ("polls_total", "Polls of async calls.", Count(|row| Some(row.polling.as_ref()?.polls))),
        (
            "wake_delay_{}_total",
            "Time from wakes to their polls.",
            Time(|row| Some(row.polling.as_ref()?.wake_delay)),
        ),
        (
            "cancelled_total",
            "Async calls that were dropped before they were ready.",
            Count(|row| row.polling.as_ref().map(|_| row.cancelled)),
        ),
        ("cpu_{}_total", "Time in which a call's thread ran.", Time(|row| Some(row.split()?.cpu))),
        (
            "blocked_{}_total",
            "Time in which a call's thread could not run.",
            Time(|row| Some(row.split()?.blocked)),
        ),
        (
            "preempted_{}_total",
            "Time in which a call's thread waited for a core.",
            Time(|row| Some(row.split()?.preempted)),
        ),
        (
            "allocations_total",
            "Allocations outside children.",
            Count(|row| Some(row.heap.allocations).filter(|it| *it > 0)),
        ),
        (
            "allocated_bytes_total",
            "The size of those allocations.",
            Count(|row| Some(row.heap.bytes).filter(|it| *it > 0)),
        ),
        ("open_calls", "Calls that have begun and not ended.", Count(|row| Some(row.unfinished))),
        (
            "oldest_open_{}",
            "How long the oldest open call has been open.",
            Time(|row| Some(row.oldest_open.unwrap_or_default())),
        ),
    ]
};

/// Adds a label. A value that is too long ends in a checksum of all of it, so that it stays apart from others.
fn push_label(labels: &mut String, name: &str, value: &str) {
    // To Prometheus, an empty label is an absent one.
    if value.is_empty() {
        return;
    }
    labels.extend([if labels.is_empty() { "" } else { "," }, name, "=\""]);
    for character in prefix(value, MAX_LABEL).chars() {
        match character {
            '"' | '\\' | '\n' => labels.extend(character.escape_default()),
            _ if steers(character) => {
                labels.extend(['\\'].into_iter().chain(character.escape_default()))
            }
            _ => labels.push(character),
        }
    }
    if value.len() > MAX_LABEL {
        _ = write!(labels, "…{:08x}", crc32fast::hash(value.as_bytes()));
    }
    labels.push('"');
}

/// Adds a label for each field, in the order of their names.
fn push_fields(labels: &mut String, fields: &NamedFields) {
    let mut named = BTreeMap::new();
    for (field, value) in fields.iter() {
        let mut name =
            prefix(field, MAX_LABEL).replace(|it: char| !it.is_ascii_alphanumeric(), "_");
        if RESERVED.contains(&&*name) || !name.starts_with(|it: char| it.is_ascii_alphabetic()) {
            name.insert_str(0, "field_");
        }
        while named.contains_key(&name) {
            name.push('_');
        }
        named.insert(name, Plain(value).to_string());
    }
    named.iter().for_each(|(name, value)| push_label(labels, name, value));
}

struct Page {
    out: String,
    /// The labels that tell this process's series from another's, where one collector serves both.
    process: String,
    /// The unit of time, and how many of the recording's make one.
    unit: (&'static str, f64),
}

impl Page {
    fn new(summary: &Summary) -> Self {
        let mut process = String::new();
        if let [only] = &summary.processes[..] {
            push_label(&mut process, "program", &only.program);
            (only.pid > 0).then(|| push_label(&mut process, "pid", &only.pid.to_string()));
            only.rank.inspect(|rank| push_label(&mut process, "rank", &rank.to_string()));
        }
        let is_in_cycles = Clock::of(&summary.processes).is_in_cycles;
        Self {
            out: String::new(),
            process,
            unit: if is_in_cycles { ("cycles", 1.0) } else { ("seconds", 1e9) },
        }
    }

    fn labels(&self, domain: &str, name: &str, kind: Option<Kind>) -> String {
        let mut labels = String::new();
        push_label(&mut labels, "name", name);
        push_label(&mut labels, "domain", domain);
        // A span shows only in time whether it is async, and its series must not change then.
        let kind = kind.map(|kind| if kind == Kind::Async { Kind::Scope } else { kind });
        kind.inspect(|kind| push_label(&mut labels, "kind", kind.name()));
        labels.extend([
            if self.process.is_empty() || labels.is_empty() { "" } else { "," },
            &self.process,
        ]);
        labels
    }

    /// Declares a metric, and gives its whole name.
    fn declare(&mut self, name: &str, sort: &str, help: &str) -> String {
        let name = format!("tickscope_{}", name.replace("{}", self.unit.0));
        _ = writeln!(self.out, "# HELP {name} {help}\n# TYPE {name} {sort}");
        name
    }

    fn add(&mut self, name: &str, help: &str, series: &BTreeMap<String, f64>) {
        if !series.is_empty() {
            let name = self.declare(
                name,
                if name.ends_with("_total") { "counter" } else { "gauge" },
                help,
            );
            series
                .iter()
                .for_each(|(labels, value)| _ = writeln!(self.out, "{name}{{{labels}}} {value}"));
        }
    }

    fn add_histograms(&mut self, name: &str, help: &str, series: &BTreeMap<String, Histogram>) {
        if series.is_empty() {
            return;
        }
        let (name, scale) = (self.declare(name, "histogram", help), self.unit.1);
        let bounds = BOUNDS.map(|bound| (bound as f64 / scale).to_string());
        for (labels, Histogram { counts, sum }) in series {
            let mut so_far = 0u64;
            for (bound, count) in bounds.iter().map(String::as_str).chain(["+Inf"]).zip(counts) {
                so_far = so_far.saturating_add(*count);
                _ = writeln!(self.out, "{name}_bucket{{{labels},le=\"{bound}\"}} {so_far}");
            }
            _ = writeln!(self.out, "{name}_sum{{{labels}}} {}", sum.0 as f64 / scale);
            _ = writeln!(self.out, "{name}_count{{{labels}}} {so_far}");
        }
    }

    /// Series are gathered by their labels, since two groups may have the same: a number and its text do.
    fn add_durations(&mut self, summary: &Summary) {
        let (mut rows, mut groups) =
            (BTreeMap::<_, Histogram>::new(), BTreeMap::<_, Histogram>::new());
        for row in &summary.histograms.rows {
            let labels = self.labels(&row.domain, &row.name, Some(row.kind));
            for (fields, histogram) in &row.groups {
                let mut labels = labels.clone();
                push_fields(&mut labels, fields);
                groups.entry(labels).or_default().absorb(histogram);
            }
            if let Some(other) = &row.other_groups {
                groups.entry(format!("{labels},overflow=\"true\"")).or_default().absorb(other);
            }
            rows.entry(labels).or_default().absorb(&row.whole);
        }
        if let Some(other) = &summary.histograms.other_rows {
            rows.entry(self.labels(OTHER, OTHER, None)).or_default().absorb(other);
        }
        self.add_histograms("duration_{}", "The durations of finished calls.", &rows);
        self.add_histograms(
            "group_duration_{}",
            "The same, by the values of their fields.",
            &groups,
        );
    }

    /// Gives how many rows are past the limit.
    fn add_rows(&mut self, summary: &Summary) -> usize {
        let calls = summary.rows.iter().filter(|row| row.kind != Kind::Marker);
        let (kept, others): (Vec<_>, Vec<_>) =
            calls.partition(|row| row.position.is_some_and(|position| position < MAX_ROWS));
        let labelled = Vec::from_iter(
            kept.iter().map(|row| (self.labels(&row.domain, &row.name, Some(row.kind)), *row)),
        );
        let other = self.labels(OTHER, OTHER, None);
        for (name, help, figure) in OF_ROWS {
            let mut sums = BTreeMap::<&String, u64>::new();
            let rows = labelled.iter().map(|(labels, row)| (labels, *row));
            for (labels, row) in rows.chain(others.iter().map(|row| (&other, *row))) {
                let Some(value) = (match figure {
                    Figure::Time(of) => of(row).map(|time| time.0),
                    Figure::Count(of) => of(row),
                }) else {
                    continue;
                };
                let sum = sums.entry(labels).or_default();
                *sum = if name.starts_with("oldest") {
                    value.max(*sum)
                } else {
                    value.saturating_add(*sum)
                };
            }
            let scale = if matches!(figure, Figure::Time(_)) { self.unit.1 } else { 1.0 };
            let series = sums.into_iter().map(|(labels, sum)| (labels.clone(), sum as f64 / scale));
            self.add(name, help, &series.collect());
        }
        others.len()
    }

    /// Adds the first series in the order of their labels, and gives how many it leaves out.
    fn add_first(&mut self, name: &str, help: &str, mut series: BTreeMap<String, f64>) -> usize {
        let left_out = series.len().saturating_sub(MAX_ROWS);
        (0..left_out).for_each(|_| _ = series.pop_last());
        self.add(name, help, &series);
        left_out
    }

    /// Gives how many markers and counters are past the limit.
    fn add_moments(&mut self, summary: &Summary) -> usize {
        let markers = summary.rows.iter().filter(|row| row.kind == Kind::Marker);
        let markers = markers
            .map(|row| (self.labels(&row.domain, &row.name, None), row.count as f64))
            .collect();
        let counters = summary.counters.iter().map(|counter| {
            let mut labels = self.labels(&counter.domain, &counter.name, Some(counter.kind));
            push_label(&mut labels, "unit", counter.unit.as_deref().unwrap_or_default());
            (labels, counter.last.to_f64())
        });
        let counters = counters.collect();
        self.add_first("markers_total", "Markers and events.", markers)
            + self.add_first("value", "The latest value of a profiled counter.", counters)
    }
}

/// The text; none if no process was recorded.
pub(crate) fn render(summary: &Summary) -> String {
    if summary.processes.is_empty() {
        return String::new();
    }
    let mut page = Page::new(summary);
    page.add_durations(summary);
    let own = [
        ("summed_rows", page.add_rows(summary) as u64),
        ("summed_groups", summary.histograms.summed_groups),
        ("left_out_series", page.add_moments(summary) as u64),
    ];
    let health = summary.health.figures().into_iter().chain(own);
    let health =
        health.map(|(key, figure)| (page.labels("tickscope", key, None), figure as f64)).collect();
    page.add("health", "What was lost or approximated, under its key in table-json.", &health);
    let length = summary.duration().0 as f64 / page.unit.1;
    let length = [(page.labels("tickscope", "recording", None), length)].into();
    page.add("recorded_{}", "The time that these figures cover.", &length);
    page.out
}
