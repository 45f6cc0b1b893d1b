//! Running totals for every row.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::choices::{Order, SortKey};
use tickscope_core::name::{FOLDED_DOMAIN, FOLDED_NAME};
use tickscope_core::value::Number;
use tickscope_core::{CallId, Nanos};

use super::calls::Calls;
use super::distribution::Budget;
use super::{CounterSummary, Heap, RowSummary, Summary};
use crate::checkpoint::{Loader, Saved, Saver, saved};
use crate::model::{
    Allocation, Call, Catalog, Health, Marker, Point, ProcessIndex, RowIndex, Sink, SiteIndex,
};

#[derive(Clone, Debug)]
struct Markers {
    count: u64,
    /// The message that all have had, if they have.
    message: Option<Arc<str>>,
}

#[derive(Clone, Copy, Debug)]
struct Samples {
    count: u64,
    sum: f64,
    min: Number,
    max: Number,
    last: Number,
    last_time: Nanos,
}

saved!(Markers { count as count, message });
saved!(Samples { count as count, sum, min, max, last, last_time as moment });

impl Samples {
    fn absorb(&mut self, other: Self) {
        self.count = self.count.saturating_add(other.count);
        self.sum = (self.sum + other.sum).clamp(f64::MIN, f64::MAX);
        self.min = std::cmp::min_by(self.min, other.min, |left, right| compare(*left, *right));
        self.max = std::cmp::max_by(self.max, other.max, |left, right| compare(*left, *right));
        if other.last_time >= self.last_time {
            (self.last, self.last_time) = (other.last, other.last_time);
        }
    }
}

/// The [`Sink`] behind every table.
#[derive(Debug, Default)]
pub struct Statistics {
    calls: Vec<Calls>,
    markers: FxHashMap<RowIndex, Markers>,
    samples: FxHashMap<RowIndex, Samples>,
    budget: Budget,
    /// The one being read.
    process: Option<ProcessIndex>,
    allocations: FxHashMap<(Option<ProcessIndex>, CallId), Allocation>,
    /// When they were last reset.
    since: Nanos,
}

fn compare(left: Number, right: Number) -> Ordering {
    match left.to_integer().zip(right.to_integer()) {
        Some((left, right)) => left.cmp(&right),
        None => left.to_f64().total_cmp(&right.to_f64()),
    }
}

impl Sink for Statistics {
    fn process(&mut self, _: &Catalog, process: ProcessIndex) {
        if let Some(ended) = self.process.replace(process) {
            self.calls.iter_mut().for_each(|calls| calls.end_process(ended));
        }
    }

    #[inline(always)]
    fn call(&mut self, call: &Call) {
        self.make_room(call.row);
        self.calls[call.row.position()].add(call, &mut self.budget);
    }

    fn streak_limit(&mut self, _: &Catalog, _: SiteIndex) -> Option<Nanos> {
        Some(Nanos(u64::MAX))
    }

    fn streak(&mut self, row: RowIndex, durations: &[Nanos]) {
        self.make_room(row);
        self.calls[row.position()].add_streak(durations, &mut self.budget);
    }

    fn heap(&mut self, row: RowIndex, heap: Heap) {
        self.make_room(row);
        self.calls[row.position()].add_heap(heap);
    }

    fn marker(&mut self, catalog: &Catalog, marker: &Marker<'_>) {
        let first = || Markers { count: 0, message: marker.message.map(Arc::from) };
        let row = self.markers.entry(catalog[marker.site].row).or_insert_with(first);
        row.count += u64::from(marker.is_counted);
        row.message.take_if(|message| Some(&**message) != marker.message);
    }

    fn sample(&mut self, _: &Catalog, row: RowIndex, at: Point, value: Number) {
        let sum = value.to_f64();
        self.add_samples(
            row,
            Samples { count: 1, sum, min: value, max: value, last: value, last_time: at.time },
        );
    }

    fn earlier(&mut self, totals: &Self, _: Nanos) {
        self.absorb(totals);
        self.allocations.extend(totals.allocations.iter().map(|(key, live)| (*key, live.clone())));
        self.since = self.since.max(totals.since);
    }

    fn allocation(&mut self, id: CallId, allocation: Option<Allocation>) {
        match allocation {
            Some(allocation) => self.allocations.insert((self.process, id), allocation),
            None => self.allocations.remove(&(self.process, id)),
        };
    }
}

/// When they were reset if they were, a list of rows with their calls, the markers, the samples, and
/// the live allocations.
impl Saved for Statistics {
    fn save(&self, out: &mut Saver) {
        out.put(&(self.since > Nanos::ZERO).then_some(self.since));
        out.put(&self.calls.len());
        for (position, calls) in self.calls.iter().enumerate() {
            out.put_row(position);
            out.put(calls);
        }
        out.put(&self.markers);
        out.put(&self.samples);
        out.put(&self.allocations);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let since =
            input.take::<Option<Nanos>>()?.map_or(Nanos::ZERO, |since| since + input.offset);
        let mut loaded = Self { since, ..Self::default() };
        for _ in 0..input.take::<usize>()? {
            let (row, calls): (RowIndex, _) = input.take()?;
            loaded.make_room(row);
            match &mut loaded.calls[row.position()] {
                // Two of its rows may be one among other processes' rows.
                taken if taken.finished().0 > 0 => taken.absorb(&calls, &mut loaded.budget),
                free => *free = calls,
            }
        }
        (loaded.markers, loaded.samples, loaded.allocations) = input.take()?;
        Some(loaded)
    }
}

impl Statistics {
    fn add_samples(&mut self, row: RowIndex, samples: Samples) {
        self.samples.entry(row).and_modify(|sum| sum.absorb(samples)).or_insert(samples);
    }

    /// Adds the figures of `other`, whose rows are of the same catalog.
    pub(crate) fn absorb(&mut self, other: &Self) {
        if self.calls.len() < other.calls.len() {
            self.calls.resize_with(other.calls.len(), Calls::default);
        }
        for (calls, added) in self.calls.iter_mut().zip(&other.calls) {
            calls.absorb(added, &mut self.budget);
        }
        for (row, added) in &other.markers {
            let sum =
                self.markers.entry(*row).or_insert_with(|| Markers { count: 0, ..added.clone() });
            sum.count = sum.count.saturating_add(added.count);
            sum.message.take_if(|message| Some(&*message) != added.message.as_ref());
        }
        other.samples.iter().for_each(|(row, samples)| self.add_samples(*row, *samples));
    }

    /// These and `later` together, as if they had never been reset.
    pub(crate) fn followed_by(&self, later: &Self) -> Self {
        let mut whole = Self { allocations: later.allocations.clone(), ..Self::default() };
        whole.absorb(self);
        whole.absorb(later);
        whole
    }

    /// The number and the summed self time of each row's finished calls, in the catalog's order.
    #[cfg(feature = "diff")]
    pub(super) fn self_times(&self) -> impl Iterator<Item = (u64, Nanos)> {
        self.calls.iter().map(Calls::finished)
    }

    #[inline]
    fn make_room(&mut self, row: RowIndex) {
        if self.calls.len() <= row.position() {
            self.calls.resize_with(row.position() + 1, Calls::default);
        }
    }

    /// Forgets every figure. Named allocations stay, since they are still live.
    pub fn reset(&mut self, catalog: &Catalog) {
        let since = self.process.map_or(Nanos::ZERO, |process| catalog[process].end);
        let allocations = std::mem::take(&mut self.allocations);
        *self = Self { process: self.process, allocations, since, ..Self::default() };
    }

    /// The figures so far, by total time.
    pub fn summary(&self, catalog: &Catalog, health: &Health) -> Summary {
        let mut rows = Vec::with_capacity(self.calls.len() + self.markers.len());
        let called = self.calls.iter().zip(catalog.rows());
        rows.extend(called.enumerate().filter_map(|(position, (calls, row))| {
            Some(RowSummary {
                position: Some(position),
                ..calls.summarise(row, self.process, health.scope_cost)?
            })
        }));

        let mut markers = BTreeMap::new();
        for (row, seen) in self.markers.iter().filter(|(_, seen)| seen.count > 0) {
            let name = seen.message.as_ref().unwrap_or(&catalog[*row].name);
            *markers.entry((&catalog[*row].domain, name)).or_default() += seen.count;
        }
        rows.extend(markers.into_iter().map(|((domain, name), count)| {
            RowSummary::marker(domain.clone(), name.clone(), count)
        }));

        let counter = |(row, samples): (&RowIndex, &Samples)| CounterSummary {
            domain: catalog[*row].domain.clone(),
            name: catalog[*row].name.clone(),
            kind: catalog[*row].kind,
            unit: catalog[*row].unit.clone(),
            samples: samples.count,
            min: samples.min,
            max: samples.max,
            mean: samples.sum / samples.count as f64,
            last: samples.last,
        };
        let mut counters: Vec<_> = self.samples.iter().map(counter).collect();
        counters
            .sort_by(|left, right| (&left.domain, &left.name).cmp(&(&right.domain, &right.name)));

        let mut live: Vec<_> = self.allocations.iter().collect();
        live.sort_by_key(|((process, id), allocation)| (&allocation.name, *process, id.0));
        let allocations = live
            .into_iter()
            .map(|(_, live)| (catalog[live.device].name.clone(), live.clone()))
            .collect();

        let too_short = rows.iter().filter(|row| row.too_short).count() as u64;
        let uses = rows.iter().map(|row| (&row.domain, &row.name, row.count));
        let uses = uses.chain(
            counters.iter().map(|counter| (&counter.domain, &counter.name, counter.samples)),
        );
        let folded = uses
            .filter(|(domain, name, _)| (&***domain, &***name) == (FOLDED_DOMAIN, FOLDED_NAME))
            .fold(0, |sum, (.., count)| count.saturating_add(sum));
        let mut processes = catalog.processes().to_vec();
        processes.iter_mut().for_each(|process| process.start = process.start.max(self.since));
        let mut summary = Summary {
            processes,
            threads: catalog.tracks().len().saturating_add(catalog.gone_threads),
            rows,
            counters,
            allocations,
            health: Health { too_short, folded, ..health.clone() },
            order: Default::default(),
        };
        summary.sort(SortKey::Total, Order::Descending);
        summary
    }

    /// Each duration of a row, to within 1%, with how often it occurred; shortest first.
    pub fn durations(&self, row: &RowSummary) -> Vec<(Nanos, u64)> {
        row.position
            .and_then(|position| self.calls.get(position))
            .map(|calls| calls.durations.buckets())
            .unwrap_or_default()
    }

    pub(crate) fn magnitudes(&self) -> Magnitudes {
        let mut by_power = [0; 20];
        for (duration, count) in self.calls.iter().flat_map(|row| row.durations.buckets()) {
            let sum: &mut u64 = &mut by_power[duration.0.max(1).ilog10() as usize];
            *sum = sum.saturating_add(count).min(u64::MAX / 20);
        }
        Magnitudes(by_power)
    }
}

/// How many calls took each power of ten of nanoseconds.
#[derive(Debug, Default)]
pub(crate) struct Magnitudes([u64; 20]);

impl Magnitudes {
    /// The smallest power of ten that at most `calls` finished calls are as long as.
    pub(crate) fn duration_that_leaves(&self, calls: u64) -> Nanos {
        let Self(by_power) = self;
        let fits = |power: &usize| by_power[*power..].iter().sum::<u64>() <= calls;
        Nanos(10u64.pow((1..by_power.len()).find(fits).unwrap_or(9) as u32))
    }
}
