//! One row's figures: as tables show them, as they are summed, and as a checkpoint stores them.

use std::sync::Arc;

use tickscope_core::{Kind, Nanos};

use super::distribution::{Budget, Distribution, FULL_BITS};
use crate::checkpoint::schema;
use crate::model::{Call, Ending, Heap, Polling, ProcessIndex, Row, checked_count, pairs};
use crate::sort::OrderBy;

/// A row is too short to time if its mean is under this many times a scope's cost. About half of that cost
/// falls inside the scope, and is then over a tenth of the measured time.
const SHORT_IN_SCOPE_COSTS: u64 = 5;
const SLOWEST_FRAMES: usize = 3;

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
    /// Its total as a part of the run, summed over processes. Threads can take it past 1.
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
    /// Present in an async row.
    pub polling: Option<Box<Polling>>,
    /// Present in a row of frames.
    pub frames: Option<Box<FrameRate>>,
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
            too_short: false,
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
    fn of(mut totals: Vec<(ProcessIndex, Nanos)>) -> Option<Self> {
        totals.order_by_key(|(process, total)| (*total, *process));
        (totals.len() > 1).then_some(Self { totals })
    }

    /// The smallest, the median and the largest total, each with its process.
    pub fn extremes(&self) -> [(ProcessIndex, Nanos); 3] {
        let last = self.totals.len() - 1;
        [0, last / 2, last].map(|index| self.totals[index])
    }
}

/// The running totals behind a [`RowSummary`].
#[derive(Debug, Default)]
pub(super) struct RowTotals {
    count: u64,
    unfinished: u64,
    total: Nanos,
    own: Nanos,
    sum: Nanos,
    min: Nanos,
    max: Nanos,
    pub(super) durations: Distribution,
    extras: Option<Box<Extras>>,
}

/// What most rows do not have.
#[derive(Debug, Default, PartialEq)]
struct Extras {
    polled: Option<Polled>,
    cancelled: u64,
    frames: Option<Interval>,
    slowest_frames: Vec<(u64, Nanos)>,
    heap: Heap,
    /// The total of each process that has been read to its end.
    by_process: Vec<(ProcessIndex, Nanos)>,
    /// The row's count and total before the current process began.
    before_this_process: (u64, Nanos),
}

/// Sums over the async calls only.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Polled {
    polling: Polling,
    count: u64,
    duration: Nanos,
}

/// The first frame's start and the last one's end.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Interval {
    start: Nanos,
    end: Nanos,
}

impl RowTotals {
    pub(super) fn total(&self) -> Nanos {
        self.total
    }

    pub(super) fn saved(&self, row: u64) -> schema::Row {
        let Self { count, unfinished, total, own, sum, min, max, .. } = *self;
        let mut saved = schema::Row {
            row,
            count,
            unfinished,
            total,
            self_time: own,
            sum,
            min,
            max,
            ..Default::default()
        };
        self.durations.save(&mut saved);
        if let Some(Extras { polled, cancelled, frames, slowest_frames, heap, .. }) =
            self.extras.as_deref()
        {
            saved.polled = polled.map(|Polled { polling, count, duration }| schema::Polled {
                polling: polling.saved(),
                count,
                duration,
            });
            saved.frames = frames.map(|Interval { start, end }| schema::Interval { start, end });
            saved.slowest_frames = slowest_frames
                .iter()
                .flat_map(|(number, duration)| [*number, duration.0])
                .collect();
            (saved.cancelled, saved.allocations, saved.allocated_bytes) =
                (*cancelled, heap.allocations, heap.bytes);
        }
        saved
    }

    /// Adds a checkpoint's row, whose recording began at `offset`.
    pub(super) fn restore(&mut self, saved: &schema::Row, offset: Nanos, budget: &mut Budget) {
        let schema::Row { total, self_time: own, sum, min, max, .. } = *saved;
        let extras = Extras {
            polled: saved.polled.as_ref().map(|polled| Polled {
                polling: Polling::restored(&polled.polling),
                count: checked_count(polled.count),
                duration: polled.duration,
            }),
            cancelled: checked_count(saved.cancelled),
            frames: saved
                .frames
                .as_ref()
                .map(|frames| Interval { start: frames.start + offset, end: frames.end + offset }),
            slowest_frames: pairs(&saved.slowest_frames)
                .iter()
                .map(|&[number, duration]| (number, Nanos(duration)))
                .collect(),
            heap: Heap { allocations: saved.allocations, bytes: saved.allocated_bytes },
            ..Extras::default()
        };
        let extras = (extras != Extras::default()).then(|| extras.into());
        let (count, unfinished) = (checked_count(saved.count), checked_count(saved.unfinished));
        self.absorb(
            &Self {
                count,
                unfinished,
                total,
                own,
                sum,
                min,
                max,
                durations: Distribution::default(),
                extras,
            },
            budget,
        );
        self.durations.restore(saved, budget);
    }

    /// Adds all of `other`, as calls of the process being read.
    pub(super) fn absorb(&mut self, other: &Self, budget: &mut Budget) {
        if other.count > 0 {
            self.min = if self.count == 0 { other.min } else { self.min.min(other.min) };
        }
        self.max = self.max.max(other.max);
        self.count = self.count.saturating_add(other.count);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.total += other.total;
        self.own += other.own;
        self.sum += other.sum;
        self.durations.absorb(&other.durations, budget);
        let Some(other) = other.extras.as_deref() else { return };
        self.add_heap(other.heap);
        let extras = self.extras.get_or_insert_default();
        extras.cancelled = extras.cancelled.saturating_add(other.cancelled);
        other.polled.into_iter().for_each(|polled| extras.add_polled(polled));
        other.frames.into_iter().for_each(|span| extras.cover(span));
        other
            .slowest_frames
            .iter()
            .for_each(|(number, duration)| extras.rank_frame(*number, *duration));
    }

    #[inline(always)]
    pub(super) fn add(&mut self, call: &Call, budget: &mut Budget) {
        self.total += call.total;
        if call.polling.is_some() || call.frame.is_some() {
            self.extras.get_or_insert_default().add(*call);
        }
        if call.ending == Ending::Unfinished {
            self.unfinished += 1;
            return;
        }
        self.min = if self.count == 0 { call.duration } else { self.min.min(call.duration) };
        self.max = self.max.max(call.duration);
        self.count += 1;
        self.sum += call.duration;
        self.own += call.own;
        self.durations.add(call.duration, budget);
    }

    /// Adds finished calls that have nothing inside.
    pub(super) fn add_streak(&mut self, durations: &[Nanos], budget: &mut Budget) {
        let Some(first) = durations.first() else { return };
        let (mut min, mut max, mut sum) =
            (if self.count == 0 { *first } else { self.min }, self.max, Nanos::ZERO);
        for duration in durations {
            (min, max, sum) = (min.min(*duration), max.max(*duration), sum + *duration);
            self.durations.add(*duration, budget);
        }
        (self.min, self.max, self.count) = (min, max, self.count + durations.len() as u64);
        [&mut self.total, &mut self.own, &mut self.sum].into_iter().for_each(|time| *time += sum);
    }

    pub(super) fn add_heap(&mut self, added: Heap) {
        let heap = &mut self.extras.get_or_insert_default().heap;
        heap.allocations = heap.allocations.saturating_add(added.allocations);
        heap.bytes = heap.bytes.saturating_add(added.bytes);
    }

    /// What has been added since the last `end_process`, if anything.
    fn this_process(&self) -> Option<Nanos> {
        let (count, total) =
            self.extras.as_ref().map_or((0, Nanos::ZERO), |extras| extras.before_this_process);
        (self.count > count).then(|| self.total.minus(total))
    }

    pub(super) fn end_process(&mut self, process: ProcessIndex) {
        if let Some(total) = self.this_process() {
            let extras = self.extras.get_or_insert_default();
            extras.by_process.push((process, total));
            extras.before_this_process = (self.count, self.total);
        }
    }

    /// `None` if it has had no call. `process` is the one being read.
    pub(super) fn summarise(
        &self,
        row: &Row,
        process: Option<ProcessIndex>,
        scope_cost: Nanos,
    ) -> Option<RowSummary> {
        if (self.count, self.unfinished) == (0, 0) || row.kind == Kind::Echo {
            return None;
        }
        let none = Extras::default();
        let extras = self.extras.as_deref().unwrap_or(&none);
        // Not `clamp`, which panics if a damaged checkpoint has the two the wrong way round.
        let [p50, p90, p99] =
            self.durations.percentiles([50, 90, 99]).map(|p| p.max(self.min).min(self.max));
        let mean = Nanos(self.sum.0.checked_div(self.count).unwrap_or(0));
        // In an async row, a call that ran straight through is one poll, and busy all its time.
        let polling = extras.polled.map(|Polled { polling, count, duration }| Polling {
            busy: polling.busy + self.sum.minus(duration),
            polls: polling.polls.saturating_add(self.count.saturating_sub(count)),
            ..polling
        });
        let frames = extras.frames.map(|Interval { start, end }| FrameRate {
            per_second: self.count as f64 * 1e9 / end.minus(start).0.max(1) as f64,
            slowest: extras.slowest_frames.clone(),
        });
        let by_process = extras.by_process.iter().copied().chain(process.zip(self.this_process()));
        Some(RowSummary {
            kind: match (row.kind, polling) {
                (Kind::Scope, Some(_)) => Kind::Async,
                (kind, _) => kind,
            },
            count: self.count,
            unfinished: self.unfinished,
            cancelled: extras.cancelled,
            total: self.total,
            own: self.own,
            min: self.min,
            mean,
            p50,
            p90,
            p99,
            percentile_error: (self.durations.bits() < FULL_BITS)
                .then(|| 0.5f32.powi(self.durations.bits() as i32)),
            max: self.max,
            polling: polling.map(Box::new),
            frames: frames.map(Box::new),
            heap: extras.heap,
            spread: Spread::of(by_process.collect()).map(Box::new),
            too_short: self.count > 0
                && row.kind != Kind::Gpu
                && mean.0 < scope_cost.0.saturating_mul(SHORT_IN_SCOPE_COSTS),
            ..RowSummary::marker(row.domain.clone(), row.name.clone(), 0)
        })
    }
}

impl Extras {
    #[inline(never)]
    fn add(&mut self, call: Call) {
        let is_finished = call.ending != Ending::Unfinished;
        if let Some(polling) = call.polling {
            let polled = Polled { polling, count: 1, duration: call.duration };
            // The busy time of an unfinished call is that of the finished ones inside it.
            let inside = Polled {
                polling: Polling { busy: polling.busy, ..Polling::default() },
                ..Polled::default()
            };
            self.add_polled(if is_finished { polled } else { inside });
            self.cancelled += u64::from(call.ending == Ending::Cancelled);
        }
        if let Some((number, start)) = call.frame.filter(|_| is_finished) {
            self.cover(Interval { start, end: start + call.duration });
            self.rank_frame(number, call.duration);
        }
    }

    fn add_polled(&mut self, added: Polled) {
        let Polled { polling: sum, count, duration } = self.polled.get_or_insert_default();
        sum.busy += added.polling.busy;
        sum.polls = sum.polls.saturating_add(added.polling.polls);
        sum.wake_delay += added.polling.wake_delay;
        sum.max_wake_delay = sum.max_wake_delay.max(added.polling.max_wake_delay);
        *count = count.saturating_add(added.count);
        *duration += added.duration;
    }

    fn cover(&mut self, span: Interval) {
        let Interval { start, end } = self.frames.get_or_insert(span);
        (*start, *end) = (span.start.min(*start), span.end.max(*end));
    }

    fn rank_frame(&mut self, number: u64, duration: Nanos) {
        let place = self.slowest_frames.partition_point(|(_, slower)| *slower >= duration);
        self.slowest_frames.insert(place, (number, duration));
        self.slowest_frames.truncate(SLOWEST_FRAMES);
    }
}
