//! A summary as the public statistics.

use std::borrow::ToOwned;
use std::string::{String, ToString};
use std::time::Duration;
use std::vec::Vec;

use tickscope_core::Nanos;
use tickscope_runtime::{CounterSummary, RowSummary, Summary};

use crate::{CounterStats, Order, RowStats, SortKey, TableFormat};

#[derive(Clone, Debug, Default)]
pub(crate) struct Figures(Summary);

fn time(nanos: Nanos) -> Duration {
    Duration::from_nanos(nanos.0)
}

impl Figures {
    /// The figures so far. If `resets`, they then start again from nothing.
    pub(crate) fn take(resets: bool) -> Self {
        Self(tickscope_runtime::summary(resets))
    }

    pub(crate) fn rows(&self) -> Vec<RowStats> {
        let convert = |row: &RowSummary| RowStats {
            domain: row.domain.to_string(),
            name: row.name.to_string(),
            kind: row.kind.name(),
            count: row.count,
            total: time(row.total),
            self_time: time(row.own),
            min: time(row.min),
            mean: time(row.mean),
            p50: time(row.p50),
            p90: time(row.p90),
            p99: time(row.p99),
            max: time(row.max),
            busy: row.polling.as_ref().map(|polling| time(polling.busy)),
            polls: row.polling.as_ref().map(|polling| polling.polls),
            allocations: row.heap.allocations,
            allocated_bytes: row.heap.bytes,
        };
        self.0.rows.iter().map(convert).collect()
    }

    pub(crate) fn counters(&self) -> Vec<CounterStats> {
        let convert = |counter: &CounterSummary| CounterStats {
            domain: counter.domain.to_string(),
            name: counter.name.to_string(),
            unit: counter.unit.as_deref().map(str::to_owned),
            samples: counter.samples,
            min: counter.min.to_f64(),
            mean: counter.mean,
            max: counter.max.to_f64(),
            last: counter.last.to_f64(),
        };
        self.0.counters.iter().map(convert).collect()
    }

    pub(crate) fn notes(&self) -> Vec<String> {
        self.0.health.notes()
    }

    pub(crate) fn sort(&mut self, key: SortKey, order: Order) {
        self.0.sort(key, order);
    }

    pub(crate) fn render(&self, format: TableFormat) -> String {
        tickscope_runtime::table_text(&self.0, format)
    }
}
