//! Statistics from inside the program.

use std::fmt;
use std::string::String;
use std::time::Duration;
use std::vec::Vec;

use crate::backend::control::Figures;
use crate::{Order, SortKey, TableFormat};

/// The figures at one moment. [`stats`](crate::stats) gives them, and they display as the table.
///
/// ```
/// use tickscope::{Order, SortKey, TableFormat};
///
/// let stats = tickscope::stats().sorted(SortKey::Count, Order::Descending);
/// for row in stats.rows() {
///     println!("{} ran {} times", row.name, row.count);
/// }
/// let json = stats.to_text(TableFormat::Json);
/// ```
#[derive(Clone, Debug)]
pub struct Stats {
    figures: Figures,
    rows: Vec<RowStats>,
    counters: Vec<CounterStats>,
}

/// A row of the table. Times are over its finished calls.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct RowStats {
    /// The group that it is listed under.
    pub domain: String,
    /// Its name.
    pub name: String,
    /// `scope`, `async`, `task`, `frame`, `op`, `api`, `gpu` or `marker`; later versions may add more.
    pub kind: &'static str,
    /// Finished calls.
    pub count: u64,
    /// Summed duration, where a call inside another of the row counts once.
    pub total: Duration,
    /// Summed time outside children.
    pub self_time: Duration,
    /// The shortest call.
    pub min: Duration,
    /// The mean call.
    pub mean: Duration,
    /// The median, within 1%.
    pub p50: Duration,
    /// The 90th percentile, within 1%.
    pub p90: Duration,
    /// The 99th percentile, within 1%.
    pub p99: Duration,
    /// The longest call.
    pub max: Duration,
    /// In an async row, the time inside polls.
    pub busy: Option<Duration>,
    /// In an async row, the number of polls.
    pub polls: Option<u64>,
    /// Allocations outside its children, as an [`Allocator`](crate::Allocator) counts them.
    pub allocations: u64,
    /// Their summed size.
    pub allocated_bytes: u64,
}

/// A counter's figures.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CounterStats {
    /// The group that it is listed under.
    pub domain: String,
    /// Its name.
    pub name: String,
    /// Its unit, if it has one.
    pub unit: Option<String>,
    /// How often it changed.
    pub samples: u64,
    /// Its lowest value.
    pub min: f64,
    /// The mean of its samples.
    pub mean: f64,
    /// Its highest value.
    pub max: f64,
    /// Its latest value.
    pub last: f64,
}

impl Stats {
    pub(crate) fn new(figures: Figures) -> Self {
        Self { rows: figures.rows(), counters: figures.counters(), figures }
    }

    /// The same, with the rows in this order. At first they are by total time, largest first.
    #[must_use]
    pub fn sorted(mut self, key: SortKey, order: Order) -> Self {
        self.figures.sort(key, order);
        Self::new(self.figures)
    }

    /// Scopes, async calls, tasks, frames and markers.
    pub fn rows(&self) -> &[RowStats] {
        &self.rows
    }

    /// Counters, by domain and name.
    pub fn counters(&self) -> &[CounterStats] {
        &self.counters
    }

    /// A sentence for each thing that is amiss in the recording.
    pub fn notes(&self) -> Vec<String> {
        self.figures.notes()
    }

    /// The table in any of its formats.
    pub fn to_text(&self, format: TableFormat) -> String {
        self.figures.render(format)
    }
}

impl fmt::Display for Stats {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.to_text(TableFormat::Text))
    }
}
