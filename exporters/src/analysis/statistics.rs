//! Running totals for every row.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tickscope_core::value::Number;
use tickscope_core::{Kind, Nanos};

use super::distribution::{Budget, Distribution};
use super::{CounterSummary, RowSummary, SortKey, Summary};
use crate::model::{Call, Catalog, Ending, Health, Marker, Point, Polling, Row, RowIndex, Sink};

/// About half of a scope's cost falls inside it. Below this many costs, that is over a tenth.
const SHORT_IN_SCOPE_COSTS: u64 = 5;

#[derive(Debug, Default)]
struct Calls {
    count: u64,
    unfinished: u64,
    cancelled: u64,
    total: Nanos,
    own: Nanos,
    sum: Nanos,
    min: Nanos,
    max: Nanos,
    durations: Distribution,
    /// Over the async calls only, with their number and summed duration.
    polled: Option<Box<(Polling, u64, Nanos)>>,
}

#[derive(Debug)]
struct Markers {
    count: u64,
    /// The message that all have had, if they have.
    message: Option<String>,
}

#[derive(Debug)]
struct Samples {
    count: u64,
    min: Number,
    max: Number,
    last: (Nanos, Number),
}

/// The [`Sink`] behind every table.
#[derive(Debug, Default)]
pub struct Statistics {
    calls: Vec<Calls>,
    markers: FxHashMap<RowIndex, Markers>,
    samples: FxHashMap<RowIndex, Samples>,
    budget: Budget,
}

fn compare(left: Number, right: Number) -> Ordering {
    match left.to_integer().zip(right.to_integer()) {
        Some((left, right)) => left.cmp(&right),
        None => left.to_f64().total_cmp(&right.to_f64()),
    }
}

impl Sink for Statistics {
    #[inline]
    fn call(&mut self, call: &Call) {
        if self.calls.len() <= call.row.position() {
            self.calls.resize_with(call.row.position() + 1, Calls::default);
        }
        let row = &mut self.calls[call.row.position()];
        row.total += call.total;
        if call.polling.is_some() {
            row.add_polling(call);
        }
        if call.ending == Ending::Unfinished {
            row.unfinished += 1;
            return;
        }
        row.min = if row.count == 0 { call.duration } else { row.min.min(call.duration) };
        row.max = row.max.max(call.duration);
        row.count += 1;
        row.sum += call.duration;
        row.own += call.own;
        row.durations.add(call.duration, &mut self.budget);
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        let first = || Markers { count: 0, message: marker.message.map(str::to_owned) };
        let row = self.markers.entry(catalog[marker.site].row).or_insert_with(first);
        row.count += 1;
        row.message.take_if(|message| Some(message.as_str()) != marker.message);
    }

    fn sample(&mut self, _: &Catalog, row: RowIndex, at: Point, value: Number) {
        let first = Samples { count: 0, min: value, max: value, last: (at.time, value) };
        let row = self.samples.entry(row).or_insert(first);
        row.count += 1;
        row.min = std::cmp::min_by(row.min, value, |left, right| compare(*left, *right));
        row.max = std::cmp::max_by(row.max, value, |left, right| compare(*left, *right));
        if at.time >= row.last.0 {
            row.last = (at.time, value);
        }
    }
}

impl Calls {
    fn add_polling(&mut self, call: &Call) {
        let (sum, count, duration) = &mut **self.polled.get_or_insert_default();
        let Some(polling) = call.polling.filter(|_| call.ending != Ending::Unfinished) else {
            return;
        };
        sum.busy += polling.busy;
        sum.polls += polling.polls;
        sum.wake_delay += polling.wake_delay;
        sum.max_wake_delay = sum.max_wake_delay.max(polling.max_wake_delay);
        *count += 1;
        *duration += call.duration;
        self.cancelled += u64::from(call.ending == Ending::Cancelled);
    }

    fn summarise(&self, row: &Row, scope_cost: Nanos) -> RowSummary {
        let [p50, p90, p99] =
            self.durations.percentiles([50, 90, 99]).map(|p| p.clamp(self.min, self.max));
        let mean = Nanos(self.sum.0.checked_div(self.count).unwrap_or(0));
        // In an async row, a call that ran straight through is one poll, and busy all its time.
        let polling = self.polled.as_deref().map(|&(polling, count, duration)| Polling {
            busy: polling.busy + self.sum.minus(duration),
            polls: polling.polls + (self.count - count),
            ..polling
        });
        RowSummary {
            kind: match (row.kind, polling) {
                (Kind::Frame, _) => Kind::Frame,
                (_, Some(_)) => Kind::Async,
                (_, None) => Kind::Scope,
            },
            count: self.count,
            unfinished: self.unfinished,
            cancelled: self.cancelled,
            total: self.total,
            own: self.own,
            min: self.min,
            mean,
            p50,
            p90,
            p99,
            max: self.max,
            polling,
            too_short: self.count > 0 && mean.0 < scope_cost.0.saturating_mul(SHORT_IN_SCOPE_COSTS),
            ..RowSummary::marker(&row.domain, &row.name, 0)
        }
    }
}

impl Statistics {
    /// The figures so far, by total time.
    pub fn summary(&self, catalog: &Catalog, health: &Health) -> Summary {
        let called = self
            .calls
            .iter()
            .zip(catalog.rows())
            .filter(|(calls, _)| calls.count + calls.unfinished > 0);
        let mut rows: Vec<_> =
            called.map(|(calls, row)| calls.summarise(row, health.scope_cost)).collect();

        let mut markers = BTreeMap::new();
        for (row, seen) in &self.markers {
            let name = seen.message.as_ref().unwrap_or(&catalog[*row].name);
            *markers.entry((&catalog[*row].domain, name)).or_default() += seen.count;
        }
        rows.extend(
            markers
                .into_iter()
                .map(|((domain, name), count)| RowSummary::marker(domain, name, count)),
        );

        let counter = |(row, samples): (&RowIndex, &Samples)| CounterSummary {
            domain: catalog[*row].domain.clone(),
            name: catalog[*row].name.clone(),
            samples: samples.count,
            min: samples.min,
            max: samples.max,
            last: samples.last.1,
        };
        let mut counters: Vec<_> = self.samples.iter().map(counter).collect();
        counters
            .sort_by(|left, right| (&left.domain, &left.name).cmp(&(&right.domain, &right.name)));

        let too_short = rows.iter().filter(|row| row.too_short).count() as u64;
        let mut summary = Summary {
            processes: catalog.processes().to_vec(),
            threads: catalog.tracks().len(),
            rows,
            counters,
            health: Health { too_short, ..health.clone() },
        };
        summary.sort(SortKey::Total, false);
        summary
    }

    /// The smallest power of ten that at most `calls` finished calls are as long as.
    pub fn duration_that_leaves(&self, calls: u64) -> Nanos {
        let mut by_power = [0; 20];
        for (duration, count) in self.calls.iter().flat_map(|row| row.durations.buckets()) {
            by_power[duration.0.max(1).ilog10() as usize] += count;
        }
        let fits = |power: &usize| by_power[*power..].iter().sum::<u64>() <= calls;
        Nanos(10u64.pow((1..by_power.len()).find(fits).unwrap_or(9) as u32))
    }
}
