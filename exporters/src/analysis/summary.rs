//! The contents of a table, whatever its format.

use std::cmp::{Ordering, Reverse};
use std::sync::Arc;

use tickscope_core::choices::{Order, SortKey};
use tickscope_core::{Kind, Nanos};

use super::gpu::Activity;
use super::histograms::Histograms;
use super::{Causes, CounterSummary, LoadLine, RowSummary};
use crate::model::{Allocation, Health, Process, Profile};
use crate::sort::OrderBy;

/// How much of a [`Summary`] its tables show.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// How many groups of each row to list for people, if not the usual number.
    pub top: Option<usize>,
    /// How many rows [`Summary::keep_top`] has removed.
    pub rows_left_out: usize,
    /// Whether to list all of every row's slowest calls for people.
    pub all_slowest: bool,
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
    /// How much is shown.
    pub detail: Detail,
    /// What was observed of its threads.
    pub causes: Causes,
    /// The durations of its calls, in fixed buckets.
    pub histograms: Arc<Histograms>,
    /// What its GPUs did, if it has any and that was asked for.
    pub gpu: Option<Arc<Activity>>,
    /// What had the cores of its firmware.
    pub load: Vec<LoadLine>,
}

impl Summary {
    /// `profile`, with the samples and the GPU work that belong in its call tree.
    pub fn added_to<'a>(&'a self, profile: Profile<'a>) -> Profile<'a> {
        let launched = self.gpu.as_deref().map_or(&[][..], Activity::launch_paths);
        Profile { samples: &self.causes.named, launched, ..profile }
    }

    /// What is amiss with the recording, and with the figures of its GPUs.
    pub fn notes_with_gpus(&self) -> Vec<String> {
        let of_gpus = self.gpu.as_deref().map_or(&[][..], Activity::notes);
        [of_gpus, &self.health.recording_notes()].concat()
    }

    /// From the earliest start to the latest end.
    pub fn duration(&self) -> Nanos {
        let start = self.processes.iter().map(|process| process.start).min().unwrap_or_default();
        self.processes.iter().map(|process| process.end).max().unwrap_or_default().minus(start)
    }

    /// Whether it has processes, and all are firmware.
    pub fn is_of_firmware(&self) -> bool {
        !self.processes.is_empty() && self.processes.iter().all(Process::is_firmware)
    }

    /// Orders the rows, and the groups of each.
    pub fn sort(&mut self, key: SortKey, order: Order) {
        self.order = (key, order);
        self.rows.order_by(|left, right| compare(left, right, key, order));
        for row in &mut self.rows {
            // A marker has no times.
            let key =
                if row.kind == Kind::Marker && key != SortKey::Name { SortKey::Count } else { key };
            row.groups.order_by(|left, right| compare(&left.figures, &right.figures, key, order));
        }
    }

    /// Keeps only the first `count` rows. A task that never ends has no total, so where the largest totals
    /// come first, its busy time can earn it a place.
    pub fn keep_top(&mut self, count: usize) {
        self.detail.top = Some(count);
        self.detail.rows_left_out += self.rows.len().saturating_sub(count);
        let (key, order) = self.order;
        if (key, order) == (SortKey::Total, Order::Descending) {
            self.rows.order_by_key(|row| {
                let busy = row.polling.as_ref().map_or(Nanos::ZERO, |polling| polling.busy);
                Reverse(row.total.minus(row.never_entered.1).max(busy))
            });
        }
        self.rows.truncate(count);
        self.sort(key, order);
    }
}

/// Ties go by name, so that the order is always the same.
fn compare(left: &RowSummary, right: &RowSummary, key: SortKey, order: Order) -> Ordering {
    let figure = |row: &RowSummary| {
        let row = row.leading();
        // A span that was never entered did no work, however long it lived.
        let (never_entered, idle_time) = row.never_entered;
        let time = match key {
            SortKey::Count => return Some(row.count),
            _ if never_entered > 0 && never_entered == row.count + row.unfinished => return None,
            SortKey::Total => row.total.minus(idle_time),
            SortKey::SelfTime => row.own,
            SortKey::Mean => row.mean,
            SortKey::Min => row.min,
            SortKey::Max => row.max,
            SortKey::P99 => row.p99,
            _ => Nanos::ZERO,
        };
        Some(time.0)
    };
    let by_name =
        (&left.name, &left.domain, left.kind).cmp(&(&right.name, &right.domain, right.kind));
    let by_key = if key == SortKey::Name { by_name } else { figure(left).cmp(&figure(right)) };
    if order == Order::Ascending { by_key } else { by_key.reverse() }.then(by_name)
}
