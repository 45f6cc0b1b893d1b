//! The contents of a table, whatever its format.

use std::sync::Arc;

use tickscope_core::choices::{Order, SortKey};
use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use crate::model::{Allocation, Health, Heap, Polling, Process, ProcessIndex};

/// The figures of one row. Times are over its finished calls.
#[derive(Clone, Debug, PartialEq)]
pub struct RowSummary {
    /// Its place among the catalog's rows, if it has calls.
    pub(crate) position: Option<usize>,
    /// The group that it is listed under.
    pub domain: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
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
    pub polling: Option<Box<Polling>>,
    /// Present in a row of frames.
    pub frames: Option<Box<Frames>>,
    /// What its calls allocated outside their children.
    pub heap: Heap,
    /// Present if several processes have the row.
    pub spread: Option<Box<Spread>>,
    /// Whether the cost of a scope is a large part of its times.
    pub too_short: bool,
}

impl RowSummary {
    pub(super) fn marker(domain: Arc<str>, name: Arc<str>, count: u64) -> Self {
        let zero = Nanos::ZERO;
        Self {
            position: None,
            domain,
            name,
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
            frames: None,
            heap: Heap::default(),
            spread: None,
            too_short: false,
        }
    }
}

/// The pace of a row of frames.
#[derive(Clone, Debug, PartialEq)]
pub struct Frames {
    /// From the start of the first to the end of the last.
    pub per_second: f64,
    /// The number and duration of the slowest few, slowest first.
    pub slowest: Vec<(u64, Nanos)>,
}

/// How a row's total differs between the processes that have it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spread {
    /// Each one's total, smallest first. There are at least two.
    pub totals: Vec<(ProcessIndex, Nanos)>,
}

impl Spread {
    pub(super) fn of(mut totals: Vec<(ProcessIndex, Nanos)>) -> Option<Self> {
        totals.sort_by_key(|(process, total)| (*total, *process));
        (totals.len() > 1).then_some(Self { totals })
    }

    /// The smallest, the median and the largest total, each with its process.
    pub fn extremes(&self) -> [(ProcessIndex, Nanos); 3] {
        let last = self.totals.len() - 1;
        [0, last / 2, last].map(|index| self.totals[index])
    }
}

/// The figures of one counter.
#[derive(Clone, Debug, PartialEq)]
pub struct CounterSummary {
    /// The group that it is listed under.
    pub domain: Arc<str>,
    /// Its name.
    pub name: Arc<str>,
    /// A counter, or memory.
    pub kind: Kind,
    /// Its unit, if it has one.
    pub unit: Option<Arc<str>>,
    /// How often it was set.
    pub samples: u64,
    /// Its lowest value.
    pub min: Number,
    /// Its highest value.
    pub max: Number,
    /// The mean of its samples.
    pub mean: f64,
    /// Its latest value.
    pub last: Number,
}

/// Everything that a table shows.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    /// The recorded processes.
    pub processes: Vec<Process>,
    /// How many threads recorded.
    pub threads: usize,
    /// Scopes, async calls, frames and markers.
    pub rows: Vec<RowSummary>,
    /// Counters, by domain and name.
    pub counters: Vec<CounterSummary>,
    /// The named allocations that are live, each after its device's name; by name.
    pub allocations: Vec<(Arc<str>, Allocation)>,
    /// What is amiss.
    pub health: Health,
    /// How the rows are ordered.
    pub order: (SortKey, Order),
}

impl Summary {
    /// From the earliest start to the latest end.
    pub fn duration(&self) -> Nanos {
        let start = self.processes.iter().map(|process| process.start).min().unwrap_or_default();
        self.processes.iter().map(|process| process.end).max().unwrap_or_default().minus(start)
    }

    /// A row's total as a part of the run, summed over processes. Threads can take it past 1.
    pub fn share(&self, row: &RowSummary) -> f64 {
        let run: f64 =
            self.processes.iter().map(|process| process.end.minus(process.start).0 as f64).sum();
        row.total.0 as f64 / run.max(1.0)
    }

    /// Orders the rows. Ties go by name, so that the order is always the same.
    pub fn sort(&mut self, key: SortKey, order: Order) {
        self.order = (key, order);
        let figure = |row: &RowSummary| match key {
            SortKey::Total => row.total.0,
            SortKey::SelfTime => row.own.0,
            SortKey::Mean => row.mean.0,
            SortKey::Min => row.min.0,
            SortKey::Max => row.max.0,
            SortKey::Count => row.count,
            SortKey::P99 => row.p99.0,
            _ => 0,
        };
        self.rows.sort_unstable_by(|left, right| {
            let by_name = (&left.name, &left.domain, left.kind).cmp(&(
                &right.name,
                &right.domain,
                right.kind,
            ));
            let by_key =
                if key == SortKey::Name { by_name } else { figure(left).cmp(&figure(right)) };
            if order == Order::Ascending { by_key } else { by_key.reverse() }.then(by_name)
        });
    }
}
