//! All that the screen shows of one moment of a recording. It does not change, so a pause can keep it.

use std::sync::Arc;

use tickscope_exporters::analysis::edges::{Node, edges};
use tickscope_exporters::analysis::{CounterSummary, LoadLine, RowSummary, Summary};
use tickscope_exporters::read::follow::{OpenCall, Reading};
use tickscope_exporters::write::Clock;
use tickscope_exporters::{Kind, Nanos};

use super::history::{Activity, History, Interval, Key, SeriesId};

/// The stretch of time that figures cover.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Period {
    #[default]
    Recent,
    Whole,
}

impl Period {
    pub(super) fn other(self) -> Self {
        if self == Self::Recent { Self::Whole } else { Self::Recent }
    }
}

/// A row's figures over one [`Period`]. A share is of that time, so one busy thread is 1.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rates {
    pub(super) count: u64,
    /// `None` where time is in cycles.
    pub(super) per_second: Option<f64>,
    pub(super) p50: Option<Nanos>,
    pub(super) p99: Option<Nanos>,
    pub(super) own_share: Option<f64>,
    /// Present in an async row.
    pub(super) busy_share: Option<f64>,
    /// On the CPU, blocked and preempted. Present if waits were observed.
    pub(super) split_shares: Option<[f64; 3]>,
}

impl Rates {
    fn new(row: &RowSummary, activity: &Activity, length: Nanos, clock: Clock) -> Self {
        let share = |time: Nanos| time.0 as f64 / length.0.max(1) as f64;
        // The middle of a bucket may lie outside the calls that are in it.
        let percentile =
            |percent| Some(activity.durations.percentile(percent)?.max(row.min).min(row.max));
        Self {
            count: activity.count,
            per_second: (!clock.is_in_cycles).then(|| 1e9 * share(Nanos(activity.count))),
            p50: percentile(50),
            p99: percentile(99),
            own_share: (row.kind != Kind::Marker).then(|| share(activity.own)),
            busy_share: row.polling.as_ref().map(|_| share(activity.busy)),
            split_shares: row
                .split()
                .and(activity.split())
                .map(|split| [split.cpu, split.blocked, split.preempted].map(share)),
        }
    }
}

/// A row, or one group of it.
#[derive(Debug)]
pub(super) struct Entry {
    pub(super) key: Key,
    pub(super) id: Option<SeriesId>,
    /// The whole run's figures.
    pub(super) summary: RowSummary,
    recent: Rates,
    whole: Rates,
    pub(super) groups: Vec<Entry>,
}

impl Entry {
    pub(super) fn rates(&self, period: Period) -> &Rates {
        if period == Period::Recent { &self.recent } else { &self.whole }
    }
}

/// The calls of one row or group that were made directly from another, over the whole run.
#[derive(Debug)]
pub(super) struct Link {
    pub(super) caller: Option<Key>,
    pub(super) callee: Key,
    pub(super) count: u64,
    pub(super) total: Nanos,
}

#[derive(Debug)]
pub(super) struct Figures {
    pub(super) clock: Clock,
    /// How long the recording has lasted.
    pub(super) duration: Nanos,
    /// How much of that [`Period::Recent`] covers now, and how much it is meant to.
    pub(super) recent: Nanos,
    pub(super) window: Nanos,
    pub(super) threads: usize,
    pub(super) rows: Vec<Entry>,
    pub(super) counters: Vec<(Option<SeriesId>, CounterSummary)>,
    pub(super) intervals: Vec<Arc<Interval>>,
    pub(super) links: Vec<Link>,
    /// A firmware's load over the whole run, with each line's recent share.
    pub(super) load: Vec<(LoadLine, f64)>,
    /// The oldest of what is open, and how many calls are.
    pub(super) open: Vec<OpenCall>,
    pub(super) open_count: u64,
    /// What is amiss.
    pub(super) notes: Vec<String>,
    pub(super) dropped: u64,
}

impl Figures {
    /// `history` ends with `summary`, which is that of `reading`.
    pub(super) fn new(reading: &Reading, mut summary: Summary, history: &History) -> Self {
        let (clock, duration) = (Clock::of(&summary.processes), summary.duration());
        let recent =
            history.end().minus(history.recent().first().map_or(Nanos::ZERO, |first| first.start));
        let entry = |key: Key, summary: RowSummary, groups| {
            let (id, mut activity) = (history.id(&key), Activity::default());
            let parts = history.recent().iter().filter_map(|interval| interval.rows.get(&id?));
            parts.for_each(|part| activity.add(part));
            let has_times = summary.count > 0 && summary.kind != Kind::Marker;
            let whole = Rates {
                p50: has_times.then_some(summary.p50),
                p99: has_times.then_some(summary.p99),
                ..Rates::new(&summary, &Activity::of(&summary), duration, clock)
            };
            // Where both cover the same calls, they must not differ by rounding.
            let recent = match Rates::new(&summary, &activity, recent, clock) {
                rates if rates.count == whole.count => {
                    Rates { p50: whole.p50, p99: whole.p99, ..rates }
                }
                rates => rates,
            };
            Entry { key, id, summary, recent, whole, groups }
        };
        let rows = std::mem::take(&mut summary.rows).into_iter().map(|mut row| {
            let key = Key::of_row(&row);
            let groups = std::mem::take(&mut row.groups).into_iter().map(|group| {
                entry(key.with_group(Some(group.figures.name.clone())), group.figures, Vec::new())
            });
            let groups = groups.collect();
            entry(key, row, groups)
        });
        let rows: Vec<_> = rows.collect();
        let counters = std::mem::take(&mut summary.counters).into_iter();
        // Open calls have a page of their own.
        summary.health.unfinished = 0;
        Self {
            clock,
            duration,
            recent,
            window: history.window,
            threads: summary.threads,
            open_count: rows.iter().fold(0, |sum, row| row.summary.unfinished.saturating_add(sum)),
            rows,
            counters: counters
                .map(|counter| (history.id(&Key::of_counter(&counter)), counter))
                .collect(),
            intervals: history.intervals.clone(),
            links: links(reading),
            load: with_recent_shares(std::mem::take(&mut summary.load), history, recent),
            open: reading.open_calls(),
            notes: summary.health.notes(),
            dropped: summary.health.dropped,
        }
    }

    pub(super) fn find(&self, key: &Key) -> Option<&Entry> {
        let row = self.rows.iter().find(|row| row.key.covers(key))?;
        row.groups.iter().chain([row]).find(|entry| entry.key == *key)
    }
}

fn with_recent_shares(
    load: Vec<LoadLine>,
    history: &History,
    recent: Nanos,
) -> Vec<(LoadLine, f64)> {
    let earlier = history.intervals.iter().rev().nth(history.recent().len());
    let with_share = |line: LoadLine| {
        let is_it = |it: &&LoadLine| {
            (it.core, it.kind, &it.context, &it.row)
                == (line.core, line.kind, &line.context, &line.row)
        };
        let before = earlier.and_then(|interval| interval.load.iter().find(is_it));
        let time = line.usage.time.minus(before.map_or(Nanos::ZERO, |before| before.usage.time));
        (line, time.0 as f64 / recent.0.max(1) as f64)
    };
    load.into_iter().map(with_share).collect()
}

fn links(reading: &Reading) -> Vec<Link> {
    let catalog = reading.profile().catalog;
    let key = |(row, group): Node| {
        let row = &catalog[row];
        Key::new(&row.domain, &row.name, row.kind)
            .with_group(group.map(|group| catalog[group].label().into()))
    };
    let links = edges(reading.profile()).into_iter().map(|edge| Link {
        caller: edge.caller.map(key),
        callee: key(edge.callee),
        count: edge.count,
        total: edge.total,
    });
    links.collect()
}
