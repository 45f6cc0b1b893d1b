//! What a comparison needs of one run.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::capture::Timebase;
use tickscope_core::capture::observation::Source;

use super::Key;
use super::observed::Observed;
use crate::analysis::distribution::{Budget, Distribution};
use crate::analysis::{RowSummary, Statistics, Summary};
use crate::model::{
    Call, Catalog, CopiesNothing, CountSink, Counted, DrawsNothing, Ending, GroupIndex, PlainScope,
    Process, Profile, RowIndex, is_idle,
};
use crate::sort::OrderBy;

/// A row with fewer calls than this has no p99, and does not have its slowest calls capped.
const MIN_CALLS_FOR_PERCENTILES: u64 = 20;
/// The percentile at which calls are capped for a steady time.
const CAP: u64 = 90;

/// Times with how often each occurred, shortest first.
type Buckets = Vec<(Nanos, u64)>;

/// The sink that a run is read into: a table's statistics, and what a table does not keep.
#[derive(Debug, Default)]
pub struct SelfTimes {
    statistics: Statistics,
    rows: Vec<Details>,
    groups: FxHashMap<GroupIndex, Details>,
    budget: Budget,
}

#[derive(Debug, Default)]
struct Details {
    /// It lacks the calls of a checkpoint, unless those had no children.
    self_times: Distribution,
    /// The summed ages of unfinished calls.
    open_time: Nanos,
    /// The self time of the tasks among them, net of interrupts.
    open_own: Nanos,
}

impl Details {
    #[inline]
    fn add(&mut self, call: &Call, budget: &mut Budget) {
        match call.ending {
            Ending::Unfinished => {
                self.open_time += call.duration;
                self.open_own +=
                    call.polling.map_or(Nanos::ZERO, |_| call.own.minus(call.interrupted.own));
            }
            _ => self.self_times.add(call.own.minus(call.interrupted.own), budget),
        }
    }
}

impl SelfTimes {
    #[inline]
    fn details(&mut self, row: RowIndex) -> (&mut Details, &mut Budget) {
        if self.rows.len() <= row.position() {
            self.rows.resize_with(row.position() + 1, Details::default);
        }
        (&mut self.rows[row.position()], &mut self.budget)
    }

    /// Each unit that is compared, with its calls.
    fn units(&self, summary: &Summary) -> impl Iterator<Item = (Key, Calls)> {
        summary.rows.iter().filter_map(|row| Some((row, row.position?))).flat_map(
            move |(row, position)| {
                let key = Key::of_row(row.domain.clone(), row.name.clone(), row.kind);
                let whole = (
                    key.clone(),
                    Calls::new(
                        row,
                        summary,
                        self.statistics.durations(row),
                        self.rows.get(position),
                    ),
                );
                let groups = row.groups.iter().map(|group| &group.figures).map(move |group| {
                    let details = group.group.flatten().and_then(|group| self.groups.get(&group));
                    let key = Key { group: Some(group.name.clone()), ..key.clone() };
                    (key, Calls::new(group, summary, self.statistics.durations(group), details))
                });
                [whole].into_iter().chain(groups)
            },
        )
    }
}

impl DrawsNothing for SelfTimes {}
impl CopiesNothing for SelfTimes {}

impl CountSink for SelfTimes {
    #[inline]
    fn call(&mut self, call: &Call) {
        self.statistics.call(call);
        let (details, budget) = self.details(call.row);
        details.add(call, budget);
        if let Some(group) = call.group {
            self.groups.entry(group).or_default().add(call, &mut self.budget);
        }
    }

    fn count_batch(&mut self, batch: &[PlainScope]) {
        self.statistics.count_batch(batch);
        for scope in batch {
            let (details, budget) = self.details(scope.row);
            details.self_times.add(scope.own, budget);
        }
    }

    fn count(&mut self, catalog: &Catalog, event: Counted<'_>) {
        if let Counted::Checkpoint(saved, restoring, _) = event {
            // A checkpoint has only durations, which are the self times of calls with no children.
            for calls in saved.rows.items().flatten().filter(|calls| calls.self_time == calls.sum) {
                let Some(row) = restoring.row(calls.row) else { continue };
                let (details, budget) = self.details(row);
                details.self_times.restore(&calls, budget);
                for calls in calls.groups.items().flatten() {
                    let Some(group) = restoring.group(calls.group) else { continue };
                    self.groups
                        .entry(group)
                        .or_default()
                        .self_times
                        .restore(&calls, &mut self.budget);
                }
            }
        }
        self.statistics.count(catalog, event);
    }
}

/// The calls of a row, in a form that can be added to another's.
#[derive(Clone, Debug, Default)]
struct Calls {
    count: u64,
    unfinished: u64,
    is_async: bool,
    self_time: f64,
    wall_time: f64,
    open_time: f64,
    self_times: Buckets,
    durations: Buckets,
    percentile_error: f64,
    observed: Observed,
}

impl Calls {
    fn new(
        row: &RowSummary,
        summary: &Summary,
        durations: Buckets,
        details: Option<&Details>,
    ) -> Self {
        // The mean is rounded, and the total leaves out recursion. Where the two agree, the total is exact.
        let is_total_exact = row.total.0.checked_div(row.count) == Some(row.mean.0);
        let from_mean = row.mean.0 as f64 * row.count as f64;
        // A firmware's tasks never end, and their polls are all that there is to compare.
        let open_own =
            details.filter(|_| summary.is_of_firmware()).map_or(Nanos::ZERO, |it| it.open_own);
        Self {
            count: row.count,
            unfinished: row.unfinished,
            is_async: row.polling.is_some(),
            self_time: (row.own + open_own).0 as f64,
            wall_time: if is_total_exact { row.total.0 as f64 } else { from_mean },
            open_time: details.map_or(0.0, |details| details.open_time.0 as f64),
            self_times: details.map(|details| details.self_times.buckets()).unwrap_or_default(),
            durations,
            percentile_error: row.percentile_error.map_or(0.01, f64::from),
            observed: Observed::of(row, summary),
        }
    }

    /// The same calls with only their time on the CPU, which is not known of single ones. `None` if they have no split.
    fn on_cpu(self) -> Option<Self> {
        let [[self_time, ..], [wall_time, ..]] = self.observed.splits?;
        let Self { count, unfinished, mut observed, .. } = self;
        observed.keep_only_cpu();
        Some(Self { count, unfinished, self_time, wall_time, observed, ..Self::default() })
    }

    fn absorb(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.unfinished = self.unfinished.saturating_add(other.unfinished);
        self.is_async |= other.is_async;
        self.self_time += other.self_time;
        self.wall_time += other.wall_time;
        self.open_time += other.open_time;
        self.self_times.extend(&other.self_times);
        self.durations.extend(&other.durations);
        self.percentile_error = self.percentile_error.max(other.percentile_error);
        self.observed.absorb(&other.observed);
    }

    fn figures(mut self) -> Figures {
        self.self_times.order_by_key(|(time, _)| *time);
        self.durations.order_by_key(|(time, _)| *time);
        let time = |plain, buckets: &Buckets| {
            let steady = match self.percentile(buckets, CAP) {
                Some(cap) => {
                    buckets.iter().map(|(time, calls)| cap.min(time.0 as f64) * *calls as f64).sum()
                }
                None if self.count < MIN_CALLS_FOR_PERCENTILES => plain,
                None => 0.0,
            };
            Time { plain, steady }
        };
        Figures {
            count: self.count as f64,
            unfinished: self.unfinished as f64,
            is_async: self.is_async,
            self_time: time(self.self_time, &self.self_times),
            wall_time: time(self.wall_time, &self.durations),
            open_time: self.open_time,
            p99: self.percentile(&self.durations, 99),
            percentile_error: self.percentile_error,
            observed: self.observed,
        }
    }

    /// `None` if the calls are too few, or `buckets` lacks some of them.
    fn percentile(&self, buckets: &Buckets, percent: u64) -> Option<f64> {
        let known = buckets.iter().fold(0, |sum, (_, calls)| calls.saturating_add(sum));
        let (rank, mut seen) = (known.saturating_mul(percent).div_ceil(100), 0);
        let (time, _) = buckets.iter().find(|(_, calls)| {
            seen = calls.saturating_add(seen);
            seen >= rank
        })?;
        (known == self.count && known >= MIN_CALLS_FOR_PERCENTILES).then_some(time.0 as f64)
    }
}

/// A sum over finished calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time {
    pub(super) plain: f64,
    /// With the slowest calls capped, so that being preempted hardly changes it. Zero if it is unknown.
    pub(super) steady: f64,
}

#[derive(Debug)]
pub(super) struct Figures {
    pub(super) count: f64,
    pub(super) unfinished: f64,
    pub(super) is_async: bool,
    pub(super) self_time: Time,
    pub(super) wall_time: Time,
    /// The summed ages of the unfinished calls.
    pub(super) open_time: f64,
    pub(super) p99: Option<f64>,
    /// How far off `p99` may be, as a fraction.
    pub(super) percentile_error: f64,
    pub(super) observed: Observed,
}

/// The rows of one run whose names differ only by addresses.
#[derive(Debug)]
struct Family {
    members: BTreeMap<Key, Figures>,
    together: Figures,
}

/// Which time of a call is compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// All of it.
    Wall,
    /// That in which its thread ran. A run's length is then the sum over its rows.
    Cpu,
}

/// One run of a program.
#[derive(Debug)]
pub struct Run {
    /// Those with no address in their names.
    rows: BTreeMap<Key, Figures>,
    families: BTreeMap<Key, Family>,
    /// The rows whose figures say only how soon they were switched off.
    throttled: Vec<Key>,
    pub(super) duration: f64,
    pub(crate) timing: Timing,
    pub(crate) processes: Vec<Process>,
    /// What is amiss in its recording.
    pub notes: Vec<String>,
}

impl Run {
    /// The run that was read into `times`. `symbols` are as for [`Summary::name_functions`].
    pub fn new(
        times: &SelfTimes,
        profile: Profile<'_>,
        symbols: &[PathBuf],
        timing: Timing,
    ) -> Self {
        let mut summary = times.statistics.summary(profile.catalog, profile.health);
        summary.name_functions(profile.catalog, symbols);
        if summary.is_of_firmware() {
            // Idle time grows when all else gets faster. And with interrupts left out, no part is to blame.
            summary.rows.retain(|row| !is_idle(&row.name));
            for row in &mut summary.rows {
                row.make_net();
                row.groups.iter_mut().for_each(|group| group.figures.causes = None);
                row.causes = None;
            }
        }
        let (mut rows, mut cpu) = (BTreeMap::new(), 0.0);
        let mut families: BTreeMap<_, (BTreeMap<_, _>, Calls)> = BTreeMap::new();
        for (key, calls) in times.units(&summary) {
            let Some(calls) = (if timing == Timing::Cpu { calls.on_cpu() } else { Some(calls) })
            else {
                continue;
            };
            cpu += if key.group.is_none() { calls.self_time } else { 0.0 };
            let place = match key.without_addresses() {
                Some(family) => {
                    let (members, together) = families.entry(family).or_default();
                    together.absorb(&calls);
                    members
                }
                None => &mut rows,
            };
            place.insert(key, calls.figures());
        }
        let families = families.into_iter().map(|(key, (members, together))| {
            (key, Family { members, together: together.figures() })
        });
        let throttled = summary.rows.iter().filter(|row| row.is_throttled);
        Self {
            rows,
            throttled: throttled
                .map(|row| Key::of_row(row.domain.clone(), row.name.clone(), row.kind))
                .collect(),
            families: families.collect(),
            duration: if timing == Timing::Cpu { cpu } else { summary.duration().0 as f64 },
            timing,
            processes: summary.processes,
            notes: [summary.health.recording_notes(), summary.causes.notes].concat(),
        }
    }

    /// Whether it has no finished call.
    pub fn is_empty(&self) -> bool {
        let families = self.families.values().map(|family| &family.together);
        self.rows.values().chain(families).all(|row| row.count == 0.0 && row.self_time.plain == 0.0)
    }

    /// Whether all its processes recorded waits.
    pub fn has_waits(&self) -> bool {
        self.processes.iter().all(|process| process.observed.sources.waits != Source::None)
    }

    /// Whether it is a firmware's, whose times are net of its interrupts.
    pub fn is_of_firmware(&self) -> bool {
        self.processes.iter().all(Process::is_firmware)
    }

    /// Whether the two were read from copies of one file.
    pub fn is_same_recording(&self, other: &Self) -> bool {
        self.processes
            .iter()
            .map(|process| process.nonce)
            .eq(other.processes.iter().map(|process| process.nonce))
    }

    /// Whether its times are cycles of a clock whose rate is not known.
    pub fn is_in_cycles(&self) -> bool {
        self.processes.iter().any(|process| process.timebase == Timebase::Cycles)
    }

    /// Whether it is known to have run under an operating system. A trace that names no hardware may be of
    /// firmware or of a simulator.
    pub(super) fn is_scheduled(&self) -> bool {
        self.processes
            .iter()
            .any(|process| process.timebase == Timebase::Measured || !process.hardware.is_empty())
    }
}

/// A row's figures in each run before and after, or `None` in a run that lacks it.
pub(super) type Matched<'a> = [Vec<Option<&'a Figures>>; 2];

/// Every row of any run that none has throttled, with its figures in all of them.
pub(super) fn match_rows<'a>(sides: [&'a [Run]; 2]) -> BTreeMap<&'a Key, Matched<'a>> {
    let runs = || sides.into_iter().flatten();
    let families: BTreeSet<_> = runs().flat_map(|run| run.families.keys()).collect();
    // Addresses that are the same in every run, such as those of registers, tell rows apart.
    let is_fixed = |key: &&Key| {
        let all = || runs().filter_map(|run| Some(&run.families.get(*key)?.members));
        let fewest = all().min_by_key(|members| members.len());
        let common = || fewest.into_iter().flat_map(BTreeMap::keys);
        all().all(|members| common().all(|key| members.contains_key(key)))
    };
    let fixed: BTreeSet<_> = families.into_iter().filter(is_fixed).collect();

    let mut matched = BTreeMap::new();
    for (side, runs) in sides.into_iter().enumerate() {
        for (place, run) in runs.iter().enumerate() {
            let mut add = |(key, figures)| {
                let absent = || sides.map(|runs| vec![None; runs.len()]);
                matched.entry(key).or_insert_with(absent)[side][place] = Some(figures);
            };
            run.rows.iter().for_each(&mut add);
            for (key, family) in &run.families {
                if fixed.contains(key) {
                    family.members.iter().for_each(&mut add);
                } else {
                    add((key, &family.together));
                }
            }
        }
    }
    runs().flat_map(|run| &run.throttled).for_each(|key| _ = matched.remove(key));
    matched
}
