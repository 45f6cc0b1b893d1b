//! A summary as the public statistics.

use std::borrow::ToOwned;
use std::string::{String, ToString};
use std::time::Duration;
use std::vec::Vec;

use tickscope_core::Nanos;
use tickscope_runtime::{CounterSummary, Plain, RowSummary, Summary};

use crate::{CounterStats, Order, RowStats, SlowCall, SortKey, TableFormat};

#[derive(Clone, Debug, Default)]
pub(crate) struct Figures(Summary);

fn time(nanos: Nanos) -> Duration {
    Duration::from_nanos(nanos.0)
}

fn row_stats(row: &RowSummary) -> RowStats {
    let slowest = row.slowest.iter().map(|call| SlowCall {
        start: time(call.start),
        duration: time(call.duration),
        fields: call
            .fields
            .iter()
            .map(|(name, value)| (name.to_owned(), Plain(value).to_string()))
            .collect(),
    });
    RowStats {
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
        max_poll: row.polls.as_ref().map(|polls| time(polls.max)),
        open: row.unfinished,
        oldest_open: row.oldest_open.map(time),
        overhead: row.overhead.map(time),
        cpu: row.split().map(|split| time(split.cpu)),
        blocked: row.split().map(|split| time(split.blocked)),
        preempted: row.split().map(|split| time(split.preempted)),
        slowest: slowest.collect(),
        groups: row.groups.iter().map(|group| row_stats(&group.figures)).collect(),
        allocations: row.heap.allocations,
        allocated_bytes: row.heap.bytes,
    }
}

impl Figures {
    /// The figures so far. If `resets`, they then start again from nothing.
    pub(crate) fn take(resets: bool) -> Self {
        Self(tickscope_runtime::summary(resets))
    }

    pub(crate) fn rows(&self) -> Vec<RowStats> {
        self.0
            .rows
            .iter()
            .filter(|row| row.count > 0 || row.polling.is_some())
            .map(row_stats)
            .collect()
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
