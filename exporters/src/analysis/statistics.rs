//! Running totals for every row.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::capture::observation::Source;
use tickscope_core::choices::{Order, SortKey};
use tickscope_core::name::{FOLDED_DOMAIN, FOLDED_NAME};
use tickscope_core::{CallId, Nanos};

use super::causes::{self, Causes, DrawnCalls, Waits};
use super::histograms::Histograms;
use super::lengths::Lengths;
use super::moments::{Markers, Samples};
use super::totals::{Context, RowTotals, Shared};
use super::{RowSummary, Summary, load};
use crate::checkpoint::schema;
use crate::model::{
    Allocation, Call, Catalog, Cause, CopiesNothing, CountSink, Counted, DrawsNothing, Health,
    Limits, PlainScope, ProcessIndex, Restoring, RowIndex, Saving, StillBlocked, checked_count,
    pairs, saved_group,
};
use crate::sort::{OrderBy, by_key};

/// This many of the rows with the most time keep their precision when memory is short.
const PRECISE_ROWS: usize = 256;
const FIELDS_TO_SUGGEST: usize = 30;

/// The sink behind every table.
#[derive(Debug, Default)]
pub struct Statistics {
    calls: Vec<RowTotals>,
    markers: FxHashMap<RowIndex, Markers>,
    samples: FxHashMap<RowIndex, Samples>,
    limits: Limits,
    shared: Shared,
    allocations: FxHashMap<(Option<ProcessIndex>, CallId), Allocation>,
    /// Named allocations that came past their limit.
    unlisted: u64,
    /// When they were last reset.
    since: Nanos,
    waits: Waits,
    stacks: causes::Samples,
    still_blocked: Vec<StillBlocked>,
    /// Summaries share them.
    drawn: Arc<DrawnCalls>,
}

impl DrawsNothing for Statistics {}
impl CopiesNothing for Statistics {}

impl CountSink for Statistics {
    #[inline(always)]
    fn call(&mut self, call: &Call) {
        self.make_room(call.row);
        self.calls[call.row.position()].add(call, &mut self.shared);
        if !call.arguments.fields.0.is_empty() {
            self.offer(call);
        }
    }

    fn count_batch(&mut self, batch: &[PlainScope]) {
        let mut rest = batch;
        loop {
            // Only an unusual call can spend memory, so the budget needs no check between the others.
            if !self.shared.budget.is_overspent() {
                rest = RowTotals::add_usual(&mut self.calls, rest);
            }
            let Some(unusual) = rest.split_off_first() else { return };
            self.call(&unusual.call());
        }
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        match event {
            Counted::Process(process) => {
                let current = self.shared.process.map(|current| catalog[current].nonce);
                if current.is_some() && catalog[process].part_of == current {
                    return;
                }
                if let Some(ended) = self.shared.process.replace(process) {
                    self.calls.iter_mut().for_each(|calls| calls.end_process(ended));
                }
            }
            Counted::Checkpoint(saved, restoring, _) => self.restore(saved, restoring),
            Counted::Polls(row, group, polls) => {
                self.make_room(row);
                self.calls[row.position()].add_polls(group, polls, &mut self.shared);
            }
            Counted::EarlierCall(row, group, polling) => {
                self.make_room(row);
                self.calls[row.position()].add_polling(group, polling, &mut self.shared);
            }
            Counted::Heap(row, group, heap) => {
                self.make_room(row);
                self.calls[row.position()].add_heap(group, heap, &mut self.shared);
            }
            Counted::Allocation(id, Some(allocation)) => self.add_allocation(id, allocation),
            Counted::Allocation(id, None) => {
                _ = self.allocations.remove(&(self.shared.process, id))
            }
            Counted::Marker(marker) => {
                let (row, count) = (catalog[marker.site].row, marker.is_counted.into());
                let markers = self.add_markers(row, count, marker.message);
                marker.group.inspect(|group| markers.add_to_group(*group, count));
            }
            Counted::Sample(sample) => self.add_samples(sample.row, Samples::of(sample)),
            Counted::Operator(_) => {}
            Counted::Cause(cause) => self.add_cause(cause),
        }
    }
}

impl Statistics {
    /// Statistics that stay within `limits`.
    pub fn new(limits: Limits) -> Self {
        Self { limits, shared: Shared::new(limits), ..Self::default() }
    }

    /// The most that calls drawn at random may take.
    fn drawn_bytes(&self) -> usize {
        self.limits.field_bytes / 16
    }

    #[inline(never)]
    fn offer(&mut self, call: &Call<'_>) {
        if self.drawn.would_keep(call) {
            let max_bytes = self.drawn_bytes();
            Arc::make_mut(&mut self.drawn).keep(call, max_bytes);
        }
    }

    fn add_cause(&mut self, cause: Cause<'_>) {
        let process = self.shared.process.unwrap_or_default();
        match cause {
            Cause::Wait(place, wait, look_period) => {
                self.waits.add(process, place, wait, look_period)
            }
            Cause::Suspect(address, row, weight) => {
                self.waits.suspect((process, address, row), weight)
            }
            Cause::Sample(sample) => self.stacks.add(sample, self.limits.sample_bytes),
            Cause::Poll(row, [_, duration], causes) => {
                self.make_room(row);
                self.calls[row.position()].add_poll_waits(duration, causes.all);
            }
            Cause::StillBlocked(blocked) => self.still_blocked.push(blocked),
        }
    }

    /// Also gives each of `rows` what it was blocked in.
    fn causes(&self, open: &Self, rows: &mut [RowSummary]) -> Causes {
        let mut causes = Causes {
            waits: self.waits.sums(),
            suspects: by_key(self.waits.suspects.clone()),
            still_blocked: [&self.still_blocked[..], &open.still_blocked].concat(),
            drawn: self.drawn.clone(),
            unnamed: self.stacks.all().cloned().collect(),
            ..Causes::default()
        };
        causes.still_blocked.order_by_key(|blocked| (Reverse(blocked.time), blocked.row));
        let mut blocked_in = causes.blocked_in();
        for row in rows {
            if let Some(reasons) = row.position.and_then(|position| blocked_in.remove(&position)) {
                row.causes.get_or_insert_default().blocked_in = reasons;
            }
        }
        causes
    }

    fn add_samples(&mut self, row: RowIndex, samples: Samples) {
        self.samples.entry(row).and_modify(|sum| sum.absorb(samples)).or_insert(samples);
    }

    fn add_markers(&mut self, row: RowIndex, count: u64, message: Option<&str>) -> &mut Markers {
        let first = || Markers { message: message.map(Arc::from), ..Markers::default() };
        let markers = self.markers.entry(row).or_insert_with(first);
        markers.absorb(count, message);
        markers
    }

    fn add_allocation(&mut self, id: CallId, allocation: Allocation) {
        let key = (self.shared.process, id);
        if self.allocations.len() < self.limits.allocations || self.allocations.contains_key(&key) {
            self.allocations.insert(key, allocation);
        } else {
            self.unlisted += 1;
        }
    }

    pub(crate) fn saved(&self, saving: &Saving) -> schema::Statistics {
        let since = (self.since > Nanos::ZERO).then_some(self.since);
        let mut out = schema::Statistics { since, unlisted: self.unlisted, ..Default::default() };
        for (position, calls) in self.calls.iter().enumerate() {
            out.rows.push(calls.saved(saving.row_at(position)));
        }
        self.waits.save(saving, &mut out);
        self.stacks.save(saving, &mut out);
        self.drawn.save(saving, &mut out);
        for (row, Markers { count, message, groups }) in &self.markers {
            out.markers.push(schema::Markers {
                row: saving.row(*row),
                count: *count,
                message: message.as_deref().map(str::to_owned),
                groups: groups
                    .iter()
                    .flat_map(|(group, count)| [saved_group(Some(*group)), *count])
                    .collect(),
            });
        }
        self.samples
            .iter()
            .for_each(|(row, samples)| out.counters.push(samples.saved(saving.row(*row))));
        for ((_, id), live) in &self.allocations {
            let Allocation { device, name, requested, actual, is_reused } = live.clone();
            out.allocations.push(schema::Allocation {
                id: id.0,
                device: saving.row(device),
                name,
                requested,
                actual,
                is_reused,
            });
        }
        out
    }

    /// Adds a checkpoint's figures, which have passed [`Restoring::check`].
    fn restore(&mut self, saved: &schema::Statistics, restoring: &Restoring) {
        self.since =
            self.since.max(saved.since.map_or(Nanos::ZERO, |since| restoring.moment(since)));
        self.unlisted = self.unlisted.saturating_add(checked_count(saved.unlisted));
        self.waits.restore(saved, restoring);
        self.stacks.restore(saved, restoring, self.limits.sample_bytes);
        let max_bytes = self.drawn_bytes();
        Arc::make_mut(&mut self.drawn).restore(saved, restoring, max_bytes);
        for calls in saved.rows.items().flatten() {
            let Some(row) = restoring.row(calls.row) else { continue };
            self.make_room(row);
            let (sum, added) =
                (&mut self.calls[row.position()], RowTotals::restored(&calls, restoring));
            match restoring.regrouped.get(&row) {
                Some(other) => sum.absorb_as(*other, &added, &mut self.shared),
                None => sum.absorb(&added, &mut self.shared),
            }
        }
        for schema::Markers { row, count, message, groups } in saved.markers.items().flatten() {
            let Some(row) = restoring.row(row) else { continue };
            let markers = self.add_markers(row, checked_count(count), message.as_deref());
            if let Some(other) = restoring.regrouped.get(&row) {
                markers.add_to_group(*other, checked_count(count));
                continue;
            }
            for &[group, count] in pairs(&groups) {
                restoring.group(group).inspect(|group| markers.add_to_group(*group, count));
            }
        }
        for counter in saved.counters.items().flatten() {
            let Some(row) = restoring.row(counter.row) else { continue };
            self.add_samples(row, Samples::restored(&counter, restoring.offset));
        }
        for schema::Allocation { id, device, name, requested, actual, is_reused } in
            saved.allocations.items().flatten()
        {
            let Some(device) = restoring.row(device) else { continue };
            self.add_allocation(
                CallId(id),
                Allocation { device, name, requested, actual, is_reused },
            );
        }
    }

    /// Adds the figures of `other`, whose rows are of the same catalog.
    pub fn absorb(&mut self, other: &Self) {
        for (position, added) in other.calls.iter().enumerate() {
            self.grow_or_coarsen(position);
            self.calls[position].absorb(added, &mut self.shared);
        }
        self.waits.absorb(&other.waits);
        self.stacks.absorb(&other.stacks, self.limits.sample_bytes);
        let max_bytes = self.drawn_bytes();
        Arc::make_mut(&mut self.drawn).absorb(&other.drawn, max_bytes);
        for (row, added) in &other.markers {
            let markers = self.add_markers(*row, added.count, added.message.as_deref());
            added.groups.iter().for_each(|(group, count)| markers.add_to_group(*group, *count));
        }
        other.samples.iter().for_each(|(row, samples)| self.add_samples(*row, *samples));
    }

    /// The sum of `self` and `later`, as if the statistics had not been reset between them.
    pub fn followed_by(&self, later: &Self) -> Self {
        let mut whole = Self {
            allocations: later.allocations.clone(),
            unlisted: later.unlisted,
            ..Self::new(later.limits)
        };
        whole.absorb(self);
        whole.absorb(later);
        whole
    }

    #[inline(always)]
    fn make_room(&mut self, row: RowIndex) {
        if self.calls.len() <= row.position() || self.shared.budget.is_overspent() {
            self.grow_or_coarsen(row.position());
        }
    }

    #[cold]
    fn grow_or_coarsen(&mut self, position: usize) {
        self.calls.resize_with(self.calls.len().max(position + 1), RowTotals::default);
        if self.shared.budget.is_overspent() {
            let (mut by_time, mut distributions): (Vec<_>, _) =
                (self.calls.iter_mut().collect(), Vec::new());
            by_time.order_by_key(|calls| Reverse(calls.total()));
            for (place, calls) in by_time.into_iter().enumerate() {
                calls.list_distributions(place >= PRECISE_ROWS, &mut distributions);
            }
            self.shared.budget.coarsen(&mut distributions.into_iter());
        }
    }

    /// Forgets every figure. Named allocations stay, since they are still live.
    pub fn reset(&mut self, catalog: &Catalog) {
        let process = self.shared.process;
        let since = process.map_or(Nanos::ZERO, |process| catalog[process].end);
        let allocations = std::mem::take(&mut self.allocations);
        *self = Self { allocations, unlisted: self.unlisted, since, ..Self::new(self.limits) };
        self.shared.process = process;
    }

    /// The figures so far, by total time.
    pub fn summary(&self, catalog: &Catalog, health: &Health) -> Summary {
        self.summary_with(&Self::default(), catalog, health)
    }

    /// The same for a running program, with the calls that are `open` in it.
    pub fn summary_with(&self, open: &Self, catalog: &Catalog, health: &Health) -> Summary {
        let mut processes = catalog.processes().to_vec();
        for process in &mut processes {
            process.start = catalog.window.nearest(process.start.max(self.since));
            process.end = catalog.window.nearest(process.end);
        }
        let lengths = &Lengths::of(&processes);
        let (process, scope_cost) = (self.shared.process, health.scope_cost);
        let has_waits =
            processes.iter().all(|process| process.observed.sources.waits != Source::None);
        let is_firmware = processes.iter().all(|process| process.is_firmware());
        let context = Context { catalog, process, scope_cost, has_waits, is_firmware, lengths };
        let mut rows = Vec::with_capacity(self.calls.len() + self.markers.len());
        for (position, row) in catalog.rows().iter().enumerate() {
            let [ended, open] = [self, open].map(|statistics| statistics.calls.get(position));
            let both = open.filter(|open| open.has_open_calls()).map(|open| {
                let (mut both, shared) = (RowTotals::default(), &mut Shared::default());
                ended.into_iter().chain([open]).for_each(|calls| both.absorb(calls, shared));
                both
            });
            let figures = both.as_ref().or(ended).and_then(|calls| calls.summarise(row, context));
            let Some(mut figures) = figures else { continue };
            figures.position = Some(position);
            figures.groups.iter_mut().for_each(|group| group.figures.position = Some(position));
            rows.push(figures);
        }
        if is_firmware {
            load::add_budgets(&mut rows, catalog);
        }
        let mut markers = FxHashMap::<_, Markers>::default();
        for (row, seen) in self.markers.iter().filter(|(_, seen)| seen.count > 0) {
            let name = seen.message.as_ref().unwrap_or(&catalog[*row].name);
            let sum = markers.entry([&catalog[*row].domain, name]).or_default();
            sum.absorb(seen.count, None);
            seen.groups.iter().for_each(|(group, count)| sum.add_to_group(*group, *count));
        }
        rows.extend(markers.into_iter().map(|(names, sum)| sum.summarise(names, catalog)));
        let mut counters: Vec<_> =
            self.samples.iter().map(|(row, samples)| samples.summarise(&catalog[*row])).collect();
        counters
            .order_by(|left, right| (&left.domain, &left.name).cmp(&(&right.domain, &right.name)));

        let mut live: Vec<_> = self.allocations.iter().collect();
        live.order_by_key(|&((process, id), allocation)| (&allocation.name, *process, id.0));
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
        let coarsened = rows.iter().filter(|row| row.percentile_error.is_some()).count() as u64;
        let high_overhead = rows.iter().filter(|row| row.has_high_overhead).count() as u64;
        let groups = || rows.iter().flat_map(|row| &row.groups);
        let ungrouped = groups()
            .filter(|group| group.is_other && health.unmet.is_empty())
            .fold(0, |sum, group| group.figures.count.saturating_add(sum));
        let slowest = rows
            .iter()
            .chain(groups().map(|group| &group.figures))
            .flat_map(|row| row.slowest.iter());
        let undescribed = slowest.filter(|call| call.lacks_fields).count() as u64;
        let mut summary = Summary {
            causes: self.causes(open, &mut rows),
            load: load::lines(catalog),
            processes,
            threads: catalog.tracks().len().saturating_add(catalog.gone_threads),
            counters,
            allocations,
            health: Health {
                too_short,
                throttled: rows.iter().filter(|row| row.is_throttled).count() as u64,
                high_overhead,
                ungrouped,
                undescribed,
                unmet: unmet(catalog, &rows, health),
                folded,
                coarsened,
                unlisted: self.unlisted,
                lost_samples: health.lost_samples.saturating_add(self.stacks.left_out),
                ..health.clone()
            },
            rows,
            order: Default::default(),
            detail: Default::default(),
            histograms: Histograms::of(&self.calls, catalog).into(),
            gpu: None,
        };
        summary.sort(SortKey::Total, Order::Descending);
        summary
    }

    /// Each duration of a row, to within 1%, with how often it occurred; shortest first. A firmware's are net.
    pub fn durations(&self, row: &RowSummary) -> Vec<(Nanos, u64)> {
        row.position
            .and_then(|position| self.calls.get(position))
            .and_then(|calls| row.group.map_or(Some(calls), |group| calls.of_group(group)))
            .map(|calls| calls.net_durations().buckets())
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

/// What the reader could not do of what it was asked, with any field to group by that no call has.
fn unmet(catalog: &Catalog, rows: &[RowSummary], health: &Health) -> BTreeSet<String> {
    let keys = || catalog.sites().iter().flat_map(|site| &site.keys).map(String::as_str);
    let missing = catalog
        .grouping
        .fields()
        .filter(|field| !rows.is_empty() && keys().all(|key| key != *field));
    let note = |field: &str| {
        let known: Vec<_> =
            keys().collect::<BTreeSet<_>>().into_iter().take(FIELDS_TO_SUGGEST).collect();
        let hint = if known.is_empty() {
            String::new()
        } else {
            format!("; there is {}", known.join(", "))
        };
        format!("nothing has a field {field:?} to group by{hint}")
    };
    health.unmet.iter().cloned().chain(missing.map(note)).collect()
}

/// How many calls took each power of ten of nanoseconds.
#[derive(Debug, Default)]
pub(crate) struct Magnitudes([u64; 20]);

impl Magnitudes {
    /// The smallest power of ten that, as a minimum duration, keeps at most `calls` finished calls.
    pub(crate) fn duration_that_leaves(&self, calls: u64) -> Nanos {
        let Self(by_power) = self;
        let fits = |power: &usize| by_power[*power..].iter().sum::<u64>() <= calls;
        Nanos(10u64.pow((1..by_power.len()).find(fits).unwrap_or(9) as u32))
    }
}
