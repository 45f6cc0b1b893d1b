//! The rows of [`Stats`](crate::Stats).

use std::string::String;
use std::time::Duration;
use std::vec::Vec;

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
    /// The median, within 1% unless [`Stats::notes`](crate::Stats::notes) says otherwise.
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
    /// In an async row, the longest poll.
    pub max_poll: Option<Duration>,
    /// Calls that are still open. Of the other figures, only `busy`, `polls` and `max_poll` include them.
    pub open: u64,
    /// How long the oldest of those has been open.
    pub oldest_open: Option<Duration>,
    /// About how much of the self time is the cost of recording.
    pub overhead: Option<Duration>,
    /// If waits are [observed](crate::Config::causes), the part of `total`, or in an async row of `busy`, in which
    /// the thread ran.
    pub cpu: Option<Duration>,
    /// The part in which it could not run.
    pub blocked: Option<Duration>,
    /// The part in which it could, and had no core.
    pub preempted: Option<Duration>,
    /// Its five slowest calls, slowest first.
    pub slowest: Vec<SlowCall>,
    /// Its calls by the fields of [`Config::by`](crate::Config::by). A group's name is its values, such as
    /// `route=/a`.
    pub groups: Vec<RowStats>,
    /// Allocations outside its children, as an [`Allocator`](crate::Allocator) counts them.
    pub allocations: u64,
    /// Their summed size.
    pub allocated_bytes: u64,
}

/// One of the slowest calls of a row.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SlowCall {
    /// When it began, since the start of the session.
    pub start: Duration,
    /// How long it took.
    pub duration: Duration,
    /// The name of each of its fields, and the value as text.
    pub fields: Vec<(String, String)>,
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
