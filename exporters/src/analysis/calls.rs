//! The running totals of one row.

use tickscope_core::{Kind, Nanos};

use super::distribution::{Budget, Distribution};
use super::{Frames, Heap, RowSummary, Spread};
use crate::checkpoint::saved;
use crate::model::{Call, Ending, Polling, ProcessIndex, Row};

/// About half of a scope's cost falls inside it. Below this many costs, that is over a tenth.
const SHORT_IN_SCOPE_COSTS: u64 = 5;
const SLOWEST_FRAMES: usize = 3;

#[derive(Debug, Default)]
pub(super) struct Calls {
    count: u64,
    unfinished: u64,
    total: Nanos,
    own: Nanos,
    sum: Nanos,
    min: Nanos,
    max: Nanos,
    pub(super) durations: Distribution,
    rare: Option<Box<Rare>>,
}

/// What most rows do not have.
#[derive(Debug, Default)]
struct Rare {
    polled: Option<Polled>,
    cancelled: u64,
    frames_span: Option<Span>,
    slowest_frames: Vec<(u64, Nanos)>,
    heap: Heap,
    /// The total of each process that has been read to its end.
    by_process: Vec<(ProcessIndex, Nanos)>,
    /// The number of calls and the total at that point.
    before_this_process: (u64, Nanos),
}

/// Sums over the async calls only.
#[derive(Clone, Copy, Debug, Default)]
struct Polled {
    polling: Polling,
    count: u64,
    duration: Nanos,
}

/// The first frame's start and the last one's end.
#[derive(Clone, Copy, Debug)]
struct Span {
    start: Nanos,
    end: Nanos,
}

saved!(Calls { count as count, unfinished as count, total, own, sum, min, max, durations, rare });
saved!(Rare { polled, cancelled as count, frames_span, slowest_frames, heap } .. { by_process: Vec::new(), before_this_process: (0, Nanos::ZERO) });
saved!(Polled { polling, count as count, duration });
saved!(Span { start as moment, end as moment });

impl Calls {
    /// How many have finished, and their summed self time.
    pub(super) fn finished(&self) -> (u64, Nanos) {
        (self.count, self.own)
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
        let Some(other) = other.rare.as_deref() else { return };
        self.add_heap(other.heap);
        let rare = self.rare.get_or_insert_default();
        rare.cancelled = rare.cancelled.saturating_add(other.cancelled);
        other.polled.into_iter().for_each(|polled| rare.add_polled(polled));
        other.frames_span.into_iter().for_each(|span| rare.cover(span));
        other
            .slowest_frames
            .iter()
            .for_each(|(number, duration)| rare.rank_frame(*number, *duration));
    }

    #[inline(always)]
    pub(super) fn add(&mut self, call: &Call, budget: &mut Budget) {
        self.total += call.total;
        if call.polling.is_some() || call.frame.is_some() {
            self.rare.get_or_insert_default().add(*call);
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
        let heap = &mut self.rare.get_or_insert_default().heap;
        heap.allocations = heap.allocations.saturating_add(added.allocations);
        heap.bytes = heap.bytes.saturating_add(added.bytes);
    }

    /// What has been added since the last `end_process`, if anything.
    fn this_process(&self) -> Option<Nanos> {
        let (count, total) =
            self.rare.as_ref().map_or((0, Nanos::ZERO), |rare| rare.before_this_process);
        (self.count > count).then(|| self.total.minus(total))
    }

    pub(super) fn end_process(&mut self, process: ProcessIndex) {
        if let Some(total) = self.this_process() {
            let rare = self.rare.get_or_insert_default();
            rare.by_process.push((process, total));
            rare.before_this_process = (self.count, self.total);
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
        let none = Rare::default();
        let rare = self.rare.as_deref().unwrap_or(&none);
        // Not `clamp`, which panics if a damaged checkpoint has the two the wrong way round.
        let [p50, p90, p99] =
            self.durations.percentiles([50, 90, 99]).map(|p| p.max(self.min).min(self.max));
        let mean = Nanos(self.sum.0.checked_div(self.count).unwrap_or(0));
        // In an async row, a call that ran straight through is one poll, and busy all its time.
        let polling = rare.polled.map(|Polled { polling, count, duration }| Polling {
            busy: polling.busy + self.sum.minus(duration),
            polls: polling.polls.saturating_add(self.count.saturating_sub(count)),
            ..polling
        });
        let frames = rare.frames_span.map(|Span { start, end }| Frames {
            per_second: self.count as f64 * 1e9 / end.minus(start).0.max(1) as f64,
            slowest: rare.slowest_frames.clone(),
        });
        let by_process = rare.by_process.iter().copied().chain(process.zip(self.this_process()));
        Some(RowSummary {
            kind: match (row.kind, polling) {
                (Kind::Scope, Some(_)) => Kind::Async,
                (kind, _) => kind,
            },
            count: self.count,
            unfinished: self.unfinished,
            cancelled: rare.cancelled,
            total: self.total,
            own: self.own,
            min: self.min,
            mean,
            p50,
            p90,
            p99,
            max: self.max,
            polling: polling.map(Box::new),
            frames: frames.map(Box::new),
            heap: rare.heap,
            spread: Spread::of(by_process.collect()).map(Box::new),
            too_short: self.count > 0
                && row.kind != Kind::Gpu
                && mean.0 < scope_cost.0.saturating_mul(SHORT_IN_SCOPE_COSTS),
            ..RowSummary::marker(row.domain.clone(), row.name.clone(), 0)
        })
    }
}

impl Rare {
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
            self.cover(Span { start, end: start + call.duration });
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

    fn cover(&mut self, span: Span) {
        let Span { start, end } = self.frames_span.get_or_insert(span);
        (*start, *end) = (span.start.min(*start), span.end.max(*end));
    }

    fn rank_frame(&mut self, number: u64, duration: Nanos) {
        let place = self.slowest_frames.partition_point(|(_, slower)| *slower >= duration);
        self.slowest_frames.insert(place, (number, duration));
        self.slowest_frames.truncate(SLOWEST_FRAMES);
    }
}
