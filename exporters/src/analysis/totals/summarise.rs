//! From a row's totals to its figures.

use tickscope_core::{Kind, Nanos};

use super::{Context, Extras, Interval, Polled, RowTotals};
use crate::analysis::distribution::FULL_BITS;
use crate::analysis::{
    FrameRate, GroupSummary, Net, PollTimes, RowCauses, RowSummary, Split, Spread,
};
use crate::model::{Polling, Row, Waited};

/// A row is too short to time if its mean is under this many times a scope's cost. About half of that cost
/// falls inside the scope, and is then over a tenth of the measured time.
const SHORT_IN_SCOPE_COSTS: u64 = 5;
/// Less overhead than this misleads no one, whatever part of the self time it is.
const NOTABLE_OVERHEAD: Nanos = Nanos(100_000);

impl RowTotals {
    /// `None` if it has had no call.
    pub(in crate::analysis) fn summarise(
        &self,
        row: &Row,
        context: Context<'_>,
    ) -> Option<RowSummary> {
        let mut summary = self.summarise_alone(row, context)?;
        let share = |total| context.lengths.share(total, summary.spread.as_deref());
        summary.share = share(summary.total);
        summary.net.iter_mut().for_each(|net| net.share = share(net.total));
        let of_group = |(group, totals): (Option<_>, &Self)| {
            let figures = totals.summarise_alone(row, Context { process: None, ..context })?;
            // Where a caller gets its fields late, a call inside it may wrongly be taken for recursion.
            let total = figures.total.max(figures.own).max(figures.max);
            let mut figures = RowSummary { total, share: share(total), ..figures };
            figures.net.iter_mut().for_each(|net| net.share = share(net.total));
            if let Some(split) = figures
                .causes
                .as_mut()
                .and_then(|causes| causes.split.as_mut())
                .filter(|_| figures.polling.is_none())
            {
                split.cpu += total.minus(split.whole());
            }
            Some(GroupSummary::new(group, figures, context.catalog))
        };
        summary.groups = self.groups().filter_map(of_group).collect();
        if matches!(&summary.groups[..], [only] if only.fields.is_empty() && !only.is_other) {
            summary.groups.clear();
        }
        Some(summary)
    }

    /// Its figures less interrupts, if they took any time from it. `total` and `polling` are those that it shows.
    fn net_figures(&self, row: &Row, total: Nanos, polling: Option<Polling>) -> Option<Net> {
        let (busy, interrupted) =
            polling.map_or(Default::default(), |it| (it.busy, it.interrupted));
        let [net_total, own, sum, min, max] = match self.known_net() {
            Some(net) => net.sums(),
            None if interrupted > Nanos::ZERO => [total, self.own, self.sum, self.min, self.max],
            None => return None,
        };
        let [p50, p90, p99] =
            self.net_durations().percentiles([50, 90, 99]).map(|p| p.max(min).min(max));
        Some(Net {
            total: if polling.is_some() {
                total
            } else if row.overlaps_itself {
                sum
            } else {
                net_total
            },
            own,
            // A call that ran straight through is busy all its time, as in `polling`.
            busy: busy.minus(interrupted + self.sum.minus(sum)),
            share: 0.0,
            times: [min, Nanos(sum.0.checked_div(self.count).unwrap_or(0)), p50, p90, p99, max],
        })
    }

    fn summarise_alone(&self, row: &Row, context: Context<'_>) -> Option<RowSummary> {
        let none = Extras::default();
        let extras = self.extras.as_deref().unwrap_or(&none);
        if (self.count, self.unfinished) == (0, 0) && extras.polled.is_none()
            || row.kind == Kind::Echo
        {
            return None;
        }
        // Not `clamp`, which panics if a damaged checkpoint has the two the wrong way round.
        let [p50, p90, p99] =
            self.durations.percentiles([50, 90, 99]).map(|p| p.max(self.min).min(self.max));
        let mean = Nanos(self.sum.0.checked_div(self.count).unwrap_or(0));
        let total = if row.overlaps_itself { self.sum } else { self.total };
        // In an async row, a call that ran straight through is one poll, and busy all its time.
        let polling = extras.polled.map(|Polled { polling, count, duration }| Polling {
            busy: polling.busy + self.sum.minus(duration),
            polls: polling.polls.saturating_add(self.count.saturating_sub(count)),
            ..polling
        });
        let has_polls = polling.is_some_and(|polling| polling.polls > 0);
        let polls =
            extras.polls.as_ref().filter(|polls| has_polls && !polls.is_partial).map(|polls| {
                let [p50, p90, p99] =
                    polls.durations.percentiles([50, 90, 99]).map(|p| p.min(polls.max));
                let long = polls
                    .durations
                    .buckets()
                    .into_iter()
                    .filter(|(time, _)| *time >= PollTimes::LONG);
                let long = long.fold((0, Nanos::ZERO), |(sum, total), (time, count)| {
                    (
                        count.saturating_add(sum),
                        total + Nanos(time.min(polls.max).0.saturating_mul(count)),
                    )
                });
                PollTimes { p50, p90, p99, max: polls.max, long }
            });
        let frames = extras.frames.map(|Interval { start, end }| FrameRate {
            per_second: self.count as f64 * 1e9 / end.minus(start).0.max(1) as f64,
            slowest: extras.slowest_frames.clone(),
        });
        let by_process =
            extras.by_process.iter().copied().chain(context.process.zip(self.this_process()));
        let scope_cost = if row.kind == Kind::Gpu { 0 } else { context.scope_cost.0 };
        let too_short = self.count > 0 && mean.0 < scope_cost.saturating_mul(SHORT_IN_SCOPE_COSTS);
        // A scope has two entries, and every interval between two entries holds the cost of one.
        let overhead = Nanos(self.intervals.saturating_mul(scope_cost) / 2).min(self.own);
        // A checkpoint of the first release has no slowest calls, and later ones must not pass for them.
        let slowest = Some(&self.slowest.calls)
            .filter(|calls| calls.first().is_some_and(|slowest| slowest.duration == self.max));
        // Other kinds are on no one thread's stack. Nor are frames that events mark, which so have no waits.
        let is_on_stack = matches!(row.kind, Kind::Scope | Kind::Async | Kind::Api)
            || row.kind == Kind::Frame && extras.waits.is_some();
        let causes = (context.has_waits
            && is_on_stack
            && (self.count > 0 || has_polls)
            && (has_polls || extras.never_entered.0 == 0))
            .then(|| {
                let waits = extras.waits.as_deref().copied().unwrap_or_default();
                let waited = if row.overlaps_itself && polling.is_none() {
                    waits.all
                } else {
                    waits.credited
                };
                let in_poll =
                    |max| if max == waits.poll.0 { waits.poll.1 } else { Waited::default() };
                RowCauses {
                    split: Split::of(polling.map_or(total, |polling| polling.busy), waited),
                    own: Split::of(self.own, waits.own),
                    max_poll: polls
                        .filter(|_| context.process.is_some())
                        .and_then(|polls| Split::of(polls.max, in_poll(polls.max))),
                    ..RowCauses::default()
                }
            });
        let net = self.net_figures(row, total, polling);
        let causes = causes.or_else(|| {
            let split = |whole: Nanos, net: Option<Nanos>| {
                let cpu = net.unwrap_or(whole).min(whole);
                Some(Split { cpu, blocked: Nanos::ZERO, preempted: whole.minus(cpu) })
            };
            (context.is_firmware && (self.count > 0 || has_polls)).then(|| RowCauses {
                split: match polling {
                    Some(polling) => split(polling.busy, net.map(|net| net.busy)),
                    None => split(total, net.map(|net| net.total)),
                },
                own: split(self.own, net.map(|net| net.own)),
                ..RowCauses::default()
            })
        });
        Some(RowSummary {
            causes: causes.map(Box::new),
            net: net.map(Box::new),
            kind: match (row.kind, polling) {
                (Kind::Scope, Some(_)) => Kind::Async,
                (kind, _) => kind,
            },
            count: self.count,
            unfinished: self.unfinished,
            oldest_open: (self.unfinished > 0).then_some(extras.oldest_open.0),
            oldest_open_fields: extras.oldest_open.1.clone(),
            cancelled: extras.cancelled,
            never_entered: extras.never_entered,
            total,
            own: self.own,
            overhead: (scope_cost > 0).then_some(overhead),

            min: self.min,
            mean,
            p50,
            p90,
            p99,
            percentile_error: (self.durations.bits() < FULL_BITS)
                .then(|| 0.5f32.powi(self.durations.bits() as i32)),
            max: self.max,
            slowest: slowest.cloned().unwrap_or_default(),
            is_of_spans: row.kind == Kind::Scope,
            polling: polling.map(Box::new),
            polls: polls.map(Box::new),
            frames: frames.map(Box::new),
            heap: extras.heap,
            spread: Spread::of(by_process.collect()).map(Box::new),
            is_throttled: row.is_throttled,
            too_short,
            // A self time that is a sliver of the total draws no one's eye.
            has_high_overhead: !too_short
                && overhead >= NOTABLE_OVERHEAD
                && overhead.0 >= self.own.0 / 8
                && self.own.0 >= total.0 / 100,
            ..RowSummary::marker(row.domain.clone(), row.name.clone(), 0)
        })
    }
}
