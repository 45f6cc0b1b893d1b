//! The contents of a table, whatever its format.

use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::choices::{Order, SortKey};

use super::{CounterSummary, RowSummary};
use crate::model::{Allocation, Health, Process};
use crate::sort::OrderBy;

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
        self.rows.order_by(|left, right| {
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
