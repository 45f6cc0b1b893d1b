//! Statistics from inside the program.

use std::fmt;
use std::string::String;
use std::vec::Vec;

use crate::backend::Figures;
use crate::{CounterStats, Order, RowStats, SortKey, TableFormat};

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

    /// Scopes, async calls, tasks, frames and markers. A row has a finished call, or else an open async one.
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
