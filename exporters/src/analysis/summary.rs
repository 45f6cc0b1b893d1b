//! The contents of a table, whatever its format.

use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use crate::model::{Health, Polling, Process};

/// The figures of one row. Times are over its finished calls.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RowSummary {
    /// The group that it is listed under.
    pub domain: String,
    /// Its name.
    pub name: String,
    /// What it records. A marker has only a count.
    pub kind: Kind,
    /// Finished calls, the cancelled ones included.
    pub count: u64,
    /// Calls still open when the recording ended.
    pub unfinished: u64,
    /// Async calls that were dropped before they were ready.
    pub cancelled: u64,
    /// Summed duration, where a call inside another of the row counts once.
    pub total: Nanos,
    /// Summed time outside children; for async calls, while being polled.
    pub own: Nanos,
    /// The shortest call.
    pub min: Nanos,
    /// The mean call.
    pub mean: Nanos,
    /// The median, within 1%.
    pub p50: Nanos,
    /// The 90th percentile, within 1%.
    pub p90: Nanos,
    /// The 99th percentile, within 1%.
    pub p99: Nanos,
    /// The longest call.
    pub max: Nanos,
    /// Present in an async row.
    pub polling: Option<Polling>,
    /// Whether the cost of a scope is a large part of its times.
    pub too_short: bool,
}

impl RowSummary {
    pub(super) fn marker(domain: &str, name: &str, count: u64) -> Self {
        let zero = Nanos::ZERO;
        Self {
            domain: domain.to_owned(),
            name: name.to_owned(),
            kind: Kind::Marker,
            count,
            unfinished: 0,
            cancelled: 0,
            total: zero,
            own: zero,
            min: zero,
            mean: zero,
            p50: zero,
            p90: zero,
            p99: zero,
            max: zero,
            polling: None,
            too_short: false,
        }
    }
}

/// The figures of one counter.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterSummary {
    /// The group that it is listed under.
    pub domain: String,
    /// Its name.
    pub name: String,
    /// How often it was set.
    pub samples: u64,
    /// Its lowest value.
    pub min: Number,
    /// Its highest value.
    pub max: Number,
    /// Its latest value.
    pub last: Number,
}

/// A column to order rows by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the column of its name")]
pub enum SortKey {
    #[default]
    Total,
    Own,
    Mean,
    Min,
    Max,
    Count,
    P99,
    Name,
}

/// Everything that a table shows.
#[derive(Clone, Debug)]
pub struct Summary {
    /// The recorded processes.
    pub processes: Vec<Process>,
    /// How many threads recorded.
    pub threads: usize,
    /// Scopes, async calls, frames and markers.
    pub rows: Vec<RowSummary>,
    /// Counters, by domain and name.
    pub counters: Vec<CounterSummary>,
    /// What is amiss.
    pub health: Health,
}

impl Summary {
    /// From the earliest start to the latest end.
    pub fn duration(&self) -> Nanos {
        self.processes.iter().map(|process| process.end).max().unwrap_or_default()
    }

    /// A row's total as a part of the run, summed over processes. Threads can take it past 1.
    pub fn share(&self, row: &RowSummary) -> f64 {
        let run: f64 =
            self.processes.iter().map(|process| process.end.minus(process.start).0 as f64).sum();
        row.total.0 as f64 / run.max(1.0)
    }

    /// Orders the rows. Ties go by name, so that the order is always the same.
    pub fn sort(&mut self, key: SortKey, ascending: bool) {
        let figure = |row: &RowSummary| match key {
            SortKey::Total => row.total.0,
            SortKey::Own => row.own.0,
            SortKey::Mean => row.mean.0,
            SortKey::Min => row.min.0,
            SortKey::Max => row.max.0,
            SortKey::Count => row.count,
            SortKey::P99 => row.p99.0,
            SortKey::Name => 0,
        };
        self.rows.sort_by(|left, right| {
            let by_name = (&left.name, &left.domain, left.kind).cmp(&(
                &right.name,
                &right.domain,
                right.kind,
            ));
            let by_key =
                if key == SortKey::Name { by_name } else { figure(left).cmp(&figure(right)) };
            if ascending { by_key } else { by_key.reverse() }.then(by_name)
        });
    }
}
