//! Every column of a row of calls, for all table formats and the report.

use tickscope_core::Nanos;
use tickscope_core::value::Number;

use crate::analysis::RowSummary;
use crate::model::Polling;
use crate::sort::OrderBy;
use crate::text::quantity::Bytes;
use Figure::{Count, Share, Size, Time};
use Part::{Async, Calls, Heap, Report, Waits};

/// The value in a cell.
#[derive(Clone, Copy)]
pub(crate) enum Figure {
    Count(u64),
    Time(Nanos),
    Size(u64),
    Share(f64),
}

/// A table that people read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Calls,
    Async,
    Heap,
    Waits,
    /// The main table of the HTML report.
    #[cfg_attr(not(feature = "html"), allow(dead_code))]
    Report,
}

pub(crate) struct Column {
    /// Its name in CSV and JSON.
    pub(super) key: &'static str,
    /// `None` for a row that has no such figure.
    pub(crate) of: fn(&RowSummary) -> Option<Figure>,
    /// Each table that shows it, with its position and heading there.
    shown: &'static [(Part, u8, &'static str)],
}

/// In the order of CSV and JSON.
#[rustfmt::skip]
pub(super) const COLUMNS: &[Column] = &[
    Column { key: "count", of: |row| Some(Count(row.count)), shown: &[(Calls, 0, "count"), (Report, 0, "count")] },
    Column { key: "unfinished", of: |row| Some(Count(row.unfinished)), shown: &[] },
    Column { key: "total_ns", of: |row| Some(Time(row.total)), shown: &[(Calls, 1, "total"), (Report, 1, "total"), (Async, 0, "wall")] },
    Column { key: "self_ns", of: |row| Some(Time(row.own)), shown: &[(Calls, 2, "self"), (Report, 2, "self")] },
    Column { key: "min_ns", of: |row| Some(Time(row.min)), shown: &[(Calls, 4, "min"), (Report, 3, "min")] },
    Column { key: "max_ns", of: |row| Some(Time(row.max)), shown: &[(Calls, 9, "max"), (Report, 7, "max")] },
    Column { key: "mean_ns", of: |row| Some(Time(row.mean)), shown: &[(Calls, 5, "mean"), (Report, 4, "mean")] },
    Column { key: "p50_ns", of: |row| Some(Time(row.p50)), shown: &[(Calls, 6, "p50"), (Report, 5, "p50")] },
    Column { key: "p90_ns", of: |row| Some(Time(row.p90)), shown: &[(Calls, 7, "p90")] },
    Column { key: "p99_ns", of: |row| Some(Time(row.p99)), shown: &[(Calls, 8, "p99"), (Report, 6, "p99")] },
    Column { key: "allocations", of: |row| Some(Count(row.heap.allocations)), shown: &[(Heap, 0, "allocations")] },
    Column { key: "allocated_bytes", of: |row| Some(Size(row.heap.bytes)), shown: &[(Heap, 1, "bytes")] },
    Column { key: "busy_ns", of: |row| Some(Time(row.polling.as_ref()?.busy)), shown: &[(Async, 1, "busy")] },
    Column { key: "polls", of: |row| Some(Count(row.polling.as_ref()?.polls)), shown: &[(Async, 2, "polls")] },
    Column { key: "cancelled", of: |row| row.polling.as_ref().map(|_| Count(row.cancelled)), shown: &[(Async, 3, "cancelled")] },
    Column { key: "wake_delay_ns", of: |row| Some(Time(with_wakes(row)?.wake_delay)), shown: &[(Async, 8, "wake delay")] },
    Column { key: "max_wake_delay_ns", of: |row| Some(Time(with_wakes(row)?.max_wake_delay)), shown: &[(Async, 9, "longest")] },
    Column { key: "share", of: |row| Some(Share(row.share)), shown: &[(Calls, 3, "share")] },
    Column { key: "overhead_ns", of: |row| Some(Time(row.overhead?)), shown: &[] },
    Column { key: "oldest_open_ns", of: |row| Some(Time(row.oldest_open?)), shown: &[] },
    Column { key: "never_entered", of: |row| Some(row.never_entered.0).filter(|count| *count > 0).map(Count), shown: &[] },
    Column { key: "p50_poll_ns", of: |row| Some(Time(row.polls.as_ref()?.p50)), shown: &[(Async, 4, "p50 poll")] },
    Column { key: "p90_poll_ns", of: |row| Some(Time(row.polls.as_ref()?.p90)), shown: &[] },
    Column { key: "p99_poll_ns", of: |row| Some(Time(row.polls.as_ref()?.p99)), shown: &[(Async, 5, "p99 poll")] },
    Column { key: "max_poll_ns", of: |row| Some(Time(row.polls.as_ref()?.max)), shown: &[(Async, 6, "max poll")] },
    Column { key: "cpu_ns", of: |row| Some(Time(row.split()?.cpu)), shown: &[(Waits, 0, "on CPU")] },
    Column { key: "blocked_ns", of: |row| Some(Time(row.split()?.blocked)), shown: &[(Waits, 1, "blocked")] },
    Column { key: "preempted_ns", of: |row| Some(Time(row.split()?.preempted)), shown: &[(Waits, 2, "preempted")] },
];

/// How many columns the first release had. In CSV the later ones come last, so that no column moves.
pub(super) const FIRST_COLUMNS: usize = 18;

/// A row's polling, if any delay after a wake has been measured in it.
fn with_wakes(row: &RowSummary) -> Option<&Polling> {
    row.polling.as_deref().filter(|polling| polling.max_wake_delay > Nanos::ZERO)
}

/// Headings in the order in which a narrow terminal leaves their columns out.
pub(super) const DISPENSABLE: [&str; 10] =
    ["p90", "min", "p50", "p50 poll", "p99 poll", "p99", "share", "max", "cancelled", "mean"];

/// The columns of `part` with their headings, from left to right.
pub(crate) fn shown_in(part: Part) -> Vec<(&'static str, &'static Column)> {
    let place = |column: &'static Column| {
        Some((column.shown.iter().find(|shown| shown.0 == part)?, column))
    };
    let mut columns: Vec<_> = COLUMNS.iter().filter_map(place).collect();
    columns.order_by_key(|((_, position, _), _)| *position);
    columns.into_iter().map(|((.., heading), column)| (*heading, column)).collect()
}

/// What the tables of firmware add, beside figures that are net of it.
pub(super) fn preempted() -> impl Iterator<Item = (&'static str, &'static Column)> {
    shown_in(Waits).into_iter().filter(|(_, column)| column.key == "preempted_ns")
}

impl Column {
    pub(super) fn is_wake_delay(&self) -> bool {
        self.key.contains("wake_delay")
    }

    /// For programs. Profiled futures always give them a number for the wake delay, which is zero unless
    /// `TICKSCOPE_WAKE_DELAY` is on.
    pub(super) fn figure(&self, row: &RowSummary) -> Option<Figure> {
        let is_zero = || row.polling.is_some() && !row.is_of_spans && self.is_wake_delay();
        (self.of)(row).or_else(|| is_zero().then_some(Time(Nanos::ZERO)))
    }
    /// For people. A row with no finished call has only the times of its polls.
    pub(crate) fn show(&self, row: &RowSummary, show_time: &dyn Fn(Nanos) -> String) -> String {
        let is_of_polls = self.shown.iter().all(|(part, ..)| matches!(part, Async | Waits));
        match (self.of)(row) {
            Some(Time(_) | Share(_)) if row.count == 0 && !is_of_polls => "-".to_owned(),
            Some(figure) => figure.show(show_time),
            None => "-".to_owned(),
        }
    }
}

impl Figure {
    /// For programs.
    pub(crate) fn number(self) -> Number {
        match self {
            Count(value) | Size(value) | Time(Nanos(value)) => Number::Unsigned(value),
            Share(share) => Number::Float(share),
        }
    }

    fn show(self, show_time: &dyn Fn(Nanos) -> String) -> String {
        match self {
            Count(count) => count.to_string(),
            Size(bytes) => Bytes(bytes).to_string(),
            Time(time) => show_time(time),
            Share(share) => format!("{:.*}%", usize::from(share < 0.9995), 100.0 * share),
        }
    }
}
