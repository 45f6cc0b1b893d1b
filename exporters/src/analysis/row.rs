//! One row's figures, as tables show them.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use tickscope_core::capture::Timebase;
use tickscope_core::{Kind, Nanos};

use super::{RowCauses, SlowCall, Split};
use crate::model::{
    Catalog, Group, GroupIndex, Heap, NamedFields, Overruns, Polling, Process, ProcessIndex,
};
use crate::sort::OrderBy;

/// The figures of one row. Times are over its finished calls.
#[derive(Clone, Debug, PartialEq)]
pub struct RowSummary {
    /// Its place among the catalog's rows, if it has calls.
    pub(crate) position: Option<usize>,
    /// Which group of that row it is, if it is one.
    pub(crate) group: Option<Option<GroupIndex>>,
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
    /// How long the oldest of those had been open.
    pub oldest_open: Option<Nanos>,
    /// The fields of that one.
    pub oldest_open_fields: NamedFields,
    /// The number and the summed time of the spans among its calls that were never entered.
    pub never_entered: (u64, Nanos),
    /// Async calls that were dropped before they were ready.
    pub cancelled: u64,
    /// Summed duration, where a call inside another of the row counts once.
    pub total: Nanos,
    /// Summed time outside children; for async calls, while being polled.
    pub own: Nanos,
    /// About how much of that is the cost of recording, if that was measured.
    pub overhead: Option<Nanos>,
    /// Its total as a part of the run, or the mean of that over ranks. Threads can take it past 1.
    pub share: f64,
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
    /// How far off the percentiles may be, as a fraction, if a memory limit took that past 1%.
    pub percentile_error: Option<f32>,
    /// The longest call.
    pub max: Nanos,
    /// The five longest, longest first.
    pub slowest: Arc<[SlowCall]>,
    /// Present in an async row. It includes the calls that are open.
    pub polling: Option<Box<Polling>>,
    /// In an async row, whether the polls are entries of spans, and not those of profiled futures.
    pub is_of_spans: bool,
    /// Present in an async row that has had a poll.
    pub polls: Option<Box<PollTimes>>,
    /// Present in a row of frames.
    pub frames: Option<Box<FrameRate>>,
    /// What its calls allocated outside their children.
    pub heap: Heap,
    /// Present if several processes have the row.
    pub spread: Option<Box<Spread>>,
    /// Whether its site was switched off for being called too often. Its figures are of the calls before that.
    pub is_throttled: bool,
    /// Whether the cost of a scope is a large part of its times.
    pub too_short: bool,
    /// Whether the cost of what is recorded inside its calls is a large part of its self time.
    pub has_high_overhead: bool,
    /// Its calls by the values of some fields; empty if none has such a field.
    pub groups: Vec<GroupSummary>,
    /// Present if its waits or its stacks were observed.
    pub causes: Option<Box<RowCauses>>,
    /// Present if a firmware's interrupts took time from it.
    pub net: Option<Box<Net>>,
    /// In firmware, how long a call may take, and the calls that took longer.
    pub budget: Option<Box<(Nanos, Overruns)>>,
}

/// The figures of a [`RowSummary`] that have the same names, less the time of interrupts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Net {
    pub(super) total: Nanos,
    pub(super) own: Nanos,
    pub(super) busy: Nanos,
    pub(super) share: f64,
    /// The shortest call, the mean, the three percentiles and the longest.
    pub(super) times: [Nanos; 6],
}

/// How long single polls took.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PollTimes {
    /// The median.
    pub p50: Nanos,
    /// The 90th percentile.
    pub p90: Nanos,
    /// The 99th percentile.
    pub p99: Nanos,
    /// The longest.
    pub max: Nanos,
    /// The number and the summed time of those that took [`PollTimes::LONG`] or more.
    pub long: (u64, Nanos),
}

impl PollTimes {
    /// A poll this long keeps other tasks waiting noticeably.
    pub const LONG: Nanos = Nanos(10_000_000);
}

/// The figures of one group of a row.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupSummary {
    /// Its values. There are none for calls that lack the fields, and for the group of other values.
    pub fields: NamedFields,
    /// Whether it holds the values that came past the limit.
    pub is_other: bool,
    /// Their name is the group's label.
    pub figures: RowSummary,
}

impl GroupSummary {
    pub(super) fn new(index: Option<GroupIndex>, figures: RowSummary, catalog: &Catalog) -> Self {
        let group = index.map(|index| &catalog[index]);
        let name = group.map_or_else(|| "(none)".to_owned(), Group::label).into();
        Self {
            fields: group.map(|group| group.fields.clone()).unwrap_or_default(),
            is_other: group.is_some_and(Group::is_other),
            figures: RowSummary { name, group: Some(index), ..figures },
        }
    }
}

impl RowSummary {
    /// The figures that people are shown first. On firmware, those are net of interrupts.
    pub fn leading(&self) -> Cow<'_, Self> {
        let mut row = Cow::Borrowed(self);
        if self.net.is_some() {
            row.to_mut().make_net();
        }
        row
    }

    /// Puts its net figures, and those of its groups, in place of the gross ones. Its split stays.
    pub(crate) fn make_net(&mut self) {
        let Some(Net { total, own, busy, share, times }) = self.net.take().map(|net| *net) else {
            return;
        };
        (self.total, self.own, self.share) = (total, own, share);
        [self.min, self.mean, self.p50, self.p90, self.p99, self.max] = times;
        self.polling.iter_mut().for_each(|polling| polling.busy = busy);
        self.groups.iter_mut().for_each(|group| group.figures.make_net());
    }

    /// The parts of its total, or in an async row of its busy time.
    pub fn split(&self) -> Option<Split> {
        self.causes.as_ref()?.split
    }

    /// The parts of one of its slowest calls, or of that call's polls.
    pub fn split_of(&self, call: &SlowCall) -> Option<Split> {
        self.split().filter(|_| !call.lacks_fields)?;
        let waited = call.causes.as_ref().map(|causes| causes.all);
        Split::of(call.duration.minus(call.idle), waited.unwrap_or_default())
    }

    pub(super) fn marker(domain: Arc<str>, name: Arc<str>, count: u64) -> Self {
        let zero = Nanos::ZERO;
        Self {
            position: None,
            group: None,
            domain,
            name,
            kind: Kind::Marker,
            count,
            unfinished: 0,
            cancelled: 0,
            total: zero,
            own: zero,
            share: 0.0,
            percentile_error: None,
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
            is_throttled: false,
            too_short: false,
            oldest_open: None,
            oldest_open_fields: NamedFields::default(),
            never_entered: (0, zero),
            overhead: None,
            slowest: Arc::default(),
            is_of_spans: false,
            polls: None,
            has_high_overhead: false,
            groups: Vec::new(),
            causes: None,
            net: None,
            budget: None,
        }
    }
}

/// The pace of a row of frames.
#[derive(Clone, Debug, PartialEq)]
pub struct FrameRate {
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
        totals.order_by_key(|(process, total)| (*total, *process));
        (totals.len() > 1).then_some(Self { totals })
    }

    /// Whether the processes share one job, so that the slowest holds up the rest. They do if they have different
    /// ranks, or were all running at some moment in a recording of only one program. Tests and runs in turn do not.
    pub fn is_of_peers(&self, processes: &[Process]) -> bool {
        let all = || self.totals.iter().map(|(index, _)| &processes[index.position()]);
        let ranks: Option<HashSet<_>> = all().map(|process| process.rank).collect();
        // Another tool's trace may give each process a label for a name.
        let programs = processes.iter().filter(|process| process.timebase == Timebase::Measured);
        let programs = || programs.clone().map(|process| &process.program);
        ranks.is_some_and(|ranks| ranks.len() > 1)
            || all().map(|it| it.start).max() < all().map(|it| it.end).min()
                && programs().zip(programs().skip(1)).all(|(one, next)| one == next)
    }

    /// The smallest, the median and the largest total, each with its process.
    pub fn extremes(&self) -> [(ProcessIndex, Nanos); 3] {
        let last = self.totals.len() - 1;
        [0, last / 2, last].map(|index| self.totals[index])
    }
}
