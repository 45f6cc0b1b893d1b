//! What each row did in each stretch of time, from the differences between readings of the running totals.

use std::collections::{BTreeMap, HashMap};
use std::ops::Add;
use std::sync::Arc;

use tickscope_exporters::analysis::{
    CounterSummary, LoadLine, RowSummary, Split, Statistics, Summary,
};
use tickscope_exporters::{Kind, Nanos};

/// Past this many, the two neighbours that are shortest for their age are joined.
const MAX_INTERVALS: usize = 200;
/// An interval that has left the window keeps only this many of its busiest rows, and as many counters.
const MAX_OLD_SERIES: usize = 1000;
/// The leading bits of a duration that keep a percentile within 1%.
const BITS: u32 = 7;

/// Names a row, a group or a counter in every reading.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub(super) domain: Arc<str>,
    pub(super) name: Arc<str>,
    kind: Kind,
    pub(super) group: Option<Arc<str>>,
}

impl Key {
    pub(super) fn new(domain: &Arc<str>, name: &Arc<str>, kind: Kind) -> Self {
        // A row of spans turns out to be async only when one of them is entered again.
        let kind = if kind == Kind::Async { Kind::Scope } else { kind };
        Self { domain: domain.clone(), name: name.clone(), kind, group: None }
    }

    pub(super) fn of_row(row: &RowSummary) -> Self {
        Self::new(&row.domain, &row.name, row.kind)
    }

    pub(super) fn of_counter(counter: &CounterSummary) -> Self {
        Self::new(&counter.domain, &counter.name, counter.kind)
    }

    pub(super) fn with_group(&self, group: Option<Arc<str>>) -> Self {
        Self { group, ..self.clone() }
    }

    /// Whether `other` is the same, or a group of this row.
    pub(super) fn covers(&self, other: &Self) -> bool {
        self == other || *self == other.with_group(None)
    }

    /// As `request{route=/a}`.
    pub(super) fn full_name(&self) -> String {
        self.group
            .as_ref()
            .map_or(self.name.to_string(), |group| format!("{}{{{group}}}", self.name))
    }
}

/// Stands for a [`Key`] in intervals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct SeriesId(u32);

/// How many calls had each duration, rounded to the middle of its bucket.
#[derive(Clone, Debug, Default)]
pub(super) struct Durations(BTreeMap<u64, u64>);

impl Durations {
    /// Buckets with fewer bits hold whole buckets with more, so a duration lands in the same one whether the
    /// statistics had it exactly or in a bucket of their own.
    fn rounded(durations: impl IntoIterator<Item = (u64, u64)>, bits: u32) -> Self {
        let mut buckets = Self::default();
        for (value, count) in durations {
            let dropped = (u64::BITS - value.leading_zeros()).saturating_sub(bits);
            buckets.add(value >> dropped << dropped | (1 << dropped) >> 1, count);
        }
        buckets
    }

    fn add(&mut self, value: u64, count: u64) {
        let sum = self.0.entry(value).or_default();
        *sum = sum.saturating_add(count);
    }

    /// The shortest duration that `percent` in a hundred do not exceed.
    pub(super) fn percentile(&self, percent: u64) -> Option<Nanos> {
        let count = self.0.values().fold(0, |sum, count| count.saturating_add(sum));
        let (rank, mut seen) = (count.saturating_mul(percent).div_ceil(100), 0);
        let reached = self.0.iter().find(|(_, count)| {
            seen = count.saturating_add(seen);
            seen >= rank
        });
        reached.map(|(value, _)| Nanos(*value))
    }
}

fn combine(one: Split, other: Split, by: fn(Nanos, Nanos) -> Nanos) -> Split {
    Split {
        cpu: by(one.cpu, other.cpu),
        blocked: by(one.blocked, other.blocked),
        preempted: by(one.preempted, other.preempted),
    }
}

/// The calls of one row in some stretch of time.
#[derive(Clone, Debug, Default)]
pub(super) struct Activity {
    pub(super) count: u64,
    pub(super) own: Nanos,
    pub(super) busy: Nanos,
    /// The parts of their time, as far as it was split.
    split: Split,
    /// Whether some of it was not.
    lacks_split: bool,
    /// Empty once it has left the window.
    pub(super) durations: Durations,
    /// The highest of those of the intervals in it.
    pub(super) p99: Option<Nanos>,
}

impl Activity {
    /// The whole run's, without its durations.
    pub(super) fn of(row: &RowSummary) -> Self {
        let busy = row.polling.as_ref().map_or(Nanos::ZERO, |polling| polling.busy);
        let lacks_split = row.split().is_none() && (row.count > 0 || busy > Nanos::ZERO);
        let split = row.split().unwrap_or_default();
        Self { count: row.count, own: row.own, busy, split, lacks_split, ..Self::default() }
    }

    pub(super) fn split(&self) -> Option<Split> {
        (!self.lacks_split).then_some(self.split)
    }

    pub(super) fn add(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.own += other.own;
        self.busy += other.busy;
        self.split = combine(self.split, other.split, Nanos::add);
        self.lacks_split |= other.lacks_split;
        self.p99 = self.p99.max(other.p99);
        other.durations.0.iter().for_each(|(value, count)| self.durations.add(*value, *count));
    }

    /// Brings these totals up to those of `row`, and gives the difference if there is one.
    fn advance(&mut self, row: &RowSummary, statistics: &Statistics) -> Option<Self> {
        let now = Self::of(row);
        let mut added = Self {
            count: now.count.saturating_sub(self.count),
            own: now.own.minus(self.own),
            busy: now.busy.minus(self.busy),
            split: combine(now.split, self.split, Nanos::minus),
            lacks_split: now.lacks_split || self.lacks_split,
            ..Self::default()
        };
        let mut durations = std::mem::take(&mut self.durations);
        if added.count > 0 {
            let bits =
                row.percentile_error.map_or(BITS, |error| -error.log2().round() as u32).max(1);
            let earlier = Durations::rounded(durations.0, bits);
            let all = statistics.durations(row).into_iter().map(|(time, count)| (time.0, count));
            durations = Durations::rounded(all, bits);
            for (value, count) in &durations.0 {
                let more = count.saturating_sub(earlier.0.get(value).copied().unwrap_or(0));
                added.durations.0.extend((more > 0).then_some((*value, more)));
            }
            added.p99 = added.durations.percentile(99);
        }
        *self = Self { durations, ..now };
        (added.count > 0 || added.busy > Nanos::ZERO).then_some(added)
    }
}

/// What happened between two readings.
#[derive(Clone, Debug, Default)]
pub(super) struct Interval {
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) rows: HashMap<SeriesId, Activity>,
    /// Each counter's value at the end.
    pub(super) levels: HashMap<SeriesId, f64>,
    /// A firmware's load over the whole run, as it was at the end.
    pub(super) load: Vec<LoadLine>,
    /// Whether a row that it lacks may still have had calls.
    pub(super) is_partial: bool,
    is_old: bool,
}

impl Interval {
    /// Drops what only the window needs.
    fn age(&mut self) {
        let mut rows = Vec::from_iter(std::mem::take(&mut self.rows));
        rows.sort_unstable_by_key(|(id, row)| (std::cmp::Reverse(row.own.max(row.busy)), id.0));
        self.is_partial |= rows.len() > MAX_OLD_SERIES;
        let light = |(id, row)| (id, Activity { durations: Durations::default(), ..row });
        self.rows = rows.into_iter().take(MAX_OLD_SERIES).map(light).collect();
        let mut levels = Vec::from_iter(std::mem::take(&mut self.levels));
        levels.sort_unstable_by_key(|(id, _)| id.0);
        self.levels = levels.into_iter().take(MAX_OLD_SERIES).collect();
        self.is_old = true;
    }

    fn join(&mut self, later: &Self) {
        self.load.clone_from(&later.load);
        if self.is_partial || later.is_partial {
            // A sum of which a part is unknown would be too low.
            self.rows.retain(|id, _| !later.is_partial || later.rows.contains_key(id));
        }
        for (id, row) in &later.rows {
            if !self.is_partial || self.rows.contains_key(id) {
                self.rows.entry(*id).or_default().add(row);
            }
        }
        (self.end, self.levels) = (later.end, later.levels.clone());
        self.is_partial |= later.is_partial;
        if self.is_old {
            self.age();
        }
    }
}

/// The run so far, finely for the recent past and coarsely for the rest, in a bounded number of intervals.
#[derive(Debug)]
pub(super) struct History {
    pub(super) window: Nanos,
    /// Each series, with its totals at the end of the latest interval.
    series: HashMap<Key, (SeriesId, Activity)>,
    /// Oldest first. The screen shares them.
    pub(super) intervals: Vec<Arc<Interval>>,
}

impl History {
    pub(super) fn new(window: Nanos) -> Self {
        Self { window, series: HashMap::new(), intervals: Vec::new() }
    }

    /// The time of the latest reading.
    pub(super) fn end(&self) -> Nanos {
        self.intervals.last().map_or(Nanos::ZERO, |last| last.end)
    }

    pub(super) fn id(&self, key: &Key) -> Option<SeriesId> {
        self.series.get(key).map(|(id, _)| *id)
    }

    fn series(&mut self, key: Key) -> &mut (SeriesId, Activity) {
        let next = SeriesId(self.series.len() as u32);
        self.series.entry(key).or_insert((next, Activity::default()))
    }

    /// Adds a reading that was taken at `end`, which is later than the one before.
    pub(super) fn add(&mut self, end: Nanos, summary: &Summary, statistics: &Statistics) {
        let mut interval =
            Interval { start: self.end(), end, load: summary.load.clone(), ..Interval::default() };
        for row in &summary.rows {
            let key = Key::of_row(row);
            let groups = row.groups.iter().map(|group| &group.figures);
            let groups = groups.map(|group| (key.with_group(Some(group.name.clone())), group));
            for (key, figures) in groups.chain([(key.clone(), row)]) {
                let (id, totals) = self.series(key);
                interval.rows.extend(totals.advance(figures, statistics).map(|added| (*id, added)));
            }
        }
        for counter in &summary.counters {
            interval.levels.insert(self.series(Key::of_counter(counter)).0, counter.last.to_f64());
        }
        self.intervals.push(interval.into());

        let old = self.intervals.len() - self.recent().len();
        for interval in self.intervals[..old].iter_mut().filter(|interval| !interval.is_old) {
            Arc::make_mut(interval).age();
        }
        if self.intervals.len() > MAX_INTERVALS {
            self.join_shortest();
        }
    }

    fn join_shortest(&mut self) {
        let now = self.end() + self.window;
        let length_for_age = |pair: &[Arc<Interval>]| match pair[0].is_old == pair[1].is_old {
            true => pair[1].end.minus(pair[0].start).0 as f64 / now.minus(pair[1].end).0 as f64,
            false => f64::INFINITY,
        };
        let pairs = self.intervals.windows(2).map(length_for_age).enumerate();
        if let Some((place, _)) = pairs.min_by(|one, other| one.1.total_cmp(&other.1)) {
            let later = self.intervals.remove(place + 1);
            Arc::make_mut(&mut self.intervals[place]).join(&later);
        }
    }

    /// The intervals that lie mostly in the window; at least the latest.
    pub(super) fn recent(&self) -> &[Arc<Interval>] {
        let from = self.end().minus(self.window);
        let is_before =
            |interval: &Arc<Interval>| interval.start.0.midpoint(interval.end.0) < from.0;
        let first = self.intervals.partition_point(is_before);
        &self.intervals[first.min(self.intervals.len().saturating_sub(1))..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duration_and_the_middle_of_its_finer_bucket_round_alike() {
        for value in (0..40).flat_map(|power| [3u64.pow(power), (1 << power) - 1, 1 << power]) {
            let rounded =
                |value, bits| Durations::rounded([(value, 1)], bits).percentile(50).unwrap().0;
            assert_eq!(rounded(rounded(value, BITS + 1), BITS), rounded(value, BITS));
            assert!(rounded(value, BITS).abs_diff(value) <= value / 100);
        }
    }

    #[test]
    fn a_long_run_keeps_few_intervals_with_no_gap_and_a_fine_recent_past() {
        let (mut history, second) = (History::new(Nanos(10_000_000_000)), 1_000_000_000);
        for time in 1..=20_000 {
            history.add(Nanos(time * second), &Summary::default(), &Statistics::default());
        }
        let intervals = &history.intervals;
        assert_eq!((intervals.len(), intervals[0].start), (MAX_INTERVALS, Nanos::ZERO));
        assert!(intervals.windows(2).all(|pair| pair[0].end == pair[1].start));
        assert_eq!(
            (history.recent().len(), history.recent()[0].start),
            (10, Nanos(19_990 * second))
        );
        assert!(
            intervals.iter().all(|interval| interval.end.minus(interval.start).0 < 2000 * second)
        );
    }
}
