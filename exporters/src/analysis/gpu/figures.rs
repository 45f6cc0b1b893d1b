//! The figures of some work: of all of it, or of one step's.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::ids::{DeviceId, SliceId, WorkId};
use super::intervals::Intervals;
use super::ranks::Collectives;
use super::roles::{Role, WorkKind};
use super::scene::Scene;
use super::waits::{HostWait, SLOW_CALL, WaitCause};
use super::work::{IdleCause, Work};
use crate::model::RowIndex;
use crate::sort::{OrderBy, by_key};

/// How many gaps of a device are listed, and how many runs of short kernels.
const LISTED: usize = 10;
/// Work that starts later than this after its launch is delayed.
const LONG_DELAY: Nanos = Nanos(100_000);
/// So many short kernels in a row are a run.
const SHORTEST_RUN: usize = 5;
/// How many other threads are looked at when the launching one was in no scope.
const OTHER_THREADS: usize = 8;

/// Idle time by its cause.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IdleCauses([Nanos; IdleCause::ALL.len()]);

impl IdleCauses {
    pub(crate) fn of(&self, cause: IdleCause) -> Nanos {
        self.0[cause as usize]
    }
}

/// How a device or a stream spent its time. Kinds of work may run at once, so they need not sum to `busy`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) count: u64,
    pub(crate) busy: Nanos,
    /// The gaps that end with its work.
    pub(crate) idle_causes: IdleCauses,
    by_kind: [Nanos; WorkKind::ALL.len()],
    /// The part of its communication during which the device also computed.
    pub(crate) overlap: Nanos,
    /// The deepest queue of a stream at a launch, and the mean.
    pub(crate) queue_depth: (u32, f64),
}

impl Usage {
    pub(crate) fn idle(&self) -> Nanos {
        self.idle_causes.0.into_iter().sum()
    }

    pub(crate) fn span(&self) -> Nanos {
        self.busy + self.idle()
    }

    pub(crate) fn of(&self, kind: WorkKind) -> Nanos {
        self.by_kind[kind as usize]
    }

    /// `work` is by start. `compute` is when its device computed.
    fn new(scene: &Scene, work: &[&Work], gap: fn(&Work) -> Nanos, compute: &Intervals) -> Self {
        let (mut usage, mut busy) = (Self::default(), Intervals::default());
        let (mut by_kind, mut depths) = (WorkKind::ALL.map(|_| Intervals::default()), (0, 0));
        for work in work {
            usage.count += u64::from(!work.is_continuation);
            usage.idle_causes.0[work.cause_of(gap(work), &scene.hosts) as usize] += gap(work);
            busy.add(work.start, work.end);
            by_kind[work.kind as usize].add(work.start, work.end);
            if work.launch.is_some() && !work.is_continuation {
                usage.queue_depth.0 = usage.queue_depth.0.max(work.queue_depth);
                depths = (depths.0 + u64::from(work.queue_depth), depths.1 + 1);
            }
        }
        usage.queue_depth.1 = depths.0 as f64 / f64::from(depths.1.max(1));
        let overlap = by_kind[WorkKind::Communication as usize].shared_with(compute);
        Self { busy: busy.length(), by_kind: by_kind.map(|it| it.length()), overlap, ..usage }
    }
}

/// What a thread was in: a row, and for a call of the API also the operator or scope around it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Doing {
    pub(crate) row: Option<RowIndex>,
    pub(crate) inside: Option<RowIndex>,
}

impl Doing {
    fn of(scene: &Scene, slice: Option<SliceId>) -> Self {
        let (hosts, scope) = (&scene.hosts, scene.hosts.scope_of(slice));
        Self { row: hosts.row_of(slice), inside: hosts.row_of(scope).filter(|_| scope != slice) }
    }
}

/// A stretch in which a device did nothing.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Gap {
    pub(crate) start: Nanos,
    pub(crate) duration: Nanos,
    pub(crate) cause: IdleCause,
    /// What the host was in for most of it.
    pub(crate) host: Doing,
    /// The work that ended it, and what launched that.
    pub(crate) next: (RowIndex, Option<RowIndex>),
}

/// The gaps in which a device waited for the host, and the host was doing one thing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct HostGaps {
    pub(crate) host: Doing,
    pub(crate) count: u64,
    pub(crate) time: Nanos,
}

#[derive(Clone, Debug)]
pub(crate) struct DeviceFigures {
    pub(crate) id: DeviceId,
    pub(crate) usage: Usage,
    /// Each with its number.
    pub(crate) streams: Vec<(u64, Usage)>,
    /// The longest, and those of the host summed; each with the most time first.
    pub(crate) gaps: Vec<Gap>,
    pub(crate) host_gaps: Vec<HostGaps>,
    /// The number and the time of the gaps that count as latency, although the launch had not returned as they began.
    pub(crate) during_launches: (u64, Nanos),
}

/// An operator or a scope, with the work that it launched directly.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Launcher {
    /// Absent for work with no recorded launch, or with nothing around that.
    pub(crate) row: Option<RowIndex>,
    pub(crate) time: Nanos,
    /// The launch of a graph is one launch, and much work.
    pub(crate) launches: u64,
    pub(crate) count: u64,
}

/// The calls of one function that launched work.
#[derive(Clone, Debug, Default)]
pub(crate) struct LaunchCalls {
    pub(crate) row: RowIndex,
    pub(crate) time: Nanos,
    /// From the end of each call to the start of its first work, shortest first.
    pub(crate) delays: Vec<Nanos>,
    /// How many calls were slow, how many delays long, and how many calls took longer than their work.
    pub(crate) slow: u64,
    pub(crate) delayed: u64,
    pub(crate) short: u64,
}

impl LaunchCalls {
    /// The delay that `percent` of them are within.
    pub(crate) fn delay(&self, percent: usize) -> Nanos {
        self.delays[(self.delays.len() * percent).div_ceil(100).max(1) - 1]
    }
}

/// The calls in one place that made the host wait for the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostWaits {
    pub(crate) host: Doing,
    pub(crate) cause: WaitCause,
    pub(crate) count: u64,
    pub(crate) time: Nanos,
    /// The part of that until the device was done.
    pub(crate) waited: Nanos,
}

/// The copies of one launcher, in one direction, from or to pageable memory.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct PageableCopies {
    pub(crate) row: RowIndex,
    pub(crate) launcher: Option<RowIndex>,
    pub(crate) count: u64,
    pub(crate) bytes: u64,
    pub(crate) time: Nanos,
    pub(crate) call_time: Nanos,
}

/// Kernels in a row on one stream, each of which took less time than its launch.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShortRun {
    pub(crate) device: DeviceId,
    pub(crate) start: Nanos,
    pub(crate) count: u64,
    pub(crate) time: Nanos,
    pub(crate) call_time: Nanos,
    /// The innermost scope around all their launches.
    pub(crate) inside: Option<RowIndex>,
    pub(crate) first_launcher: Option<RowIndex>,
}

/// Every list has the most time first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Figures {
    pub(crate) devices: Vec<DeviceFigures>,
    pub(crate) launchers: Vec<Launcher>,
    pub(crate) launch_calls: Vec<LaunchCalls>,
    pub(crate) host_waits: Vec<HostWaits>,
    pub(crate) pageable_copies: Vec<PageableCopies>,
    pub(crate) short_runs: Vec<ShortRun>,
    pub(crate) collectives: Collectives,
}

/// The values of a map, the largest first.
fn ranked<K: Ord, V>(map: FxHashMap<K, V>, time: fn(&V) -> Nanos) -> Vec<V> {
    let mut values = Vec::from_iter(by_key(map).into_iter().map(|(_, value)| value));
    values.order_by_key(|value| Reverse(time(value)));
    values
}

fn gap_before(scene: &Scene, work: &Work) -> Gap {
    let (hosts, start) = (&scene.hosts, work.start.minus(work.device_gap));
    let cause = work.cause_of(work.device_gap, hosts);
    let launch = work.launch.map(|launch| &hosts.slices[launch]);
    let end =
        launch.filter(|_| cause == IdleCause::Host).map_or(work.start, |it| it.end.min(work.start));
    // A thread that is only in its step, or in nothing, may be waiting for another.
    let others = hosts.active[scene.devices.devices[work.device].rank].iter().take(OTHER_THREADS);
    let threads = launch.map(|launch| launch.thread).into_iter().chain(others.copied());
    let mut covering = threads.filter_map(|thread| hosts.covering(thread, start, end)).peekable();
    let first = covering.peek().copied();
    let slice = covering.find(|id| hosts.slices[*id].role != Role::Frame).or(first);
    let next = (work.row, hosts.row_of(work.launcher));
    Gap { start, duration: work.device_gap, cause, host: Doing::of(scene, slice), next }
}

impl DeviceFigures {
    fn new(scene: &Scene, work: &[&Work]) -> Self {
        let (mut compute, mut by_stream) = (Intervals::default(), work.to_vec());
        let kernels = work.iter().filter(|work| work.kind == WorkKind::Compute);
        kernels.for_each(|work| compute.add(work.start, work.end));
        by_stream.sort_by_key(|work| work.stream);
        let streams = by_stream.chunk_by(|one, other| one.stream == other.stream).map(|work| {
            let usage = Usage::new(scene, work, |work| work.stream_gap, &compute);
            (scene.devices.streams[work[0].stream].number, usage)
        });

        let after_gaps = work.iter().filter(|work| work.device_gap > Nanos::ZERO);
        let mut gaps = Vec::from_iter(after_gaps.clone().map(|work| gap_before(scene, work)));
        let mut host_gaps = FxHashMap::default();
        for &Gap { host, duration, .. } in gaps.iter().filter(|gap| gap.cause == IdleCause::Host) {
            let sum = host_gaps.entry(host).or_insert(HostGaps { host, ..HostGaps::default() });
            (sum.count, sum.time) = (sum.count + 1, sum.time + duration);
        }
        let is_during_launch = |work: &&&Work| {
            let is_running = |launch: SliceId| {
                scene.hosts.slices[launch].end > work.start.minus(work.device_gap)
            };
            work.cause_of(work.device_gap, &scene.hosts) == IdleCause::Latency
                && work.launch.is_some_and(is_running)
        };
        let during_launches = after_gaps
            .filter(is_during_launch)
            .fold((0, Nanos::ZERO), |sum, work| (sum.0 + 1, sum.1 + work.device_gap));
        gaps.order_by_key(|gap| Reverse(gap.duration));
        gaps.truncate(LISTED);
        Self {
            id: work[0].device,
            usage: Usage::new(scene, work, |work| work.device_gap, &compute),
            streams: streams.collect(),
            gaps,
            during_launches,
            host_gaps: ranked(host_gaps, |gaps| gaps.time),
        }
    }
}

fn launchers(scene: &Scene, work: &[&Work]) -> Vec<Launcher> {
    let mut sums = FxHashMap::default();
    for work in work {
        let row = scene.hosts.row_of(work.launcher);
        let sum = sums.entry(row).or_insert(Launcher { row, ..Launcher::default() });
        sum.time += work.duration();
        sum.launches += u64::from(work.is_first);
        sum.count += u64::from(!work.is_continuation);
    }
    ranked(sums, |launcher| launcher.time)
}

/// The time of all the work of each launch.
fn times_by_launch(work: &[&Work]) -> FxHashMap<SliceId, Nanos> {
    let mut times = FxHashMap::<_, Nanos>::default();
    for work in work {
        work.launch.inspect(|launch| *times.entry(*launch).or_default() += work.duration());
    }
    times
}

fn launch_calls(
    scene: &Scene,
    work: &[&Work],
    times: &FxHashMap<SliceId, Nanos>,
) -> Vec<LaunchCalls> {
    let mut sums = FxHashMap::default();
    for (work, launch) in
        work.iter().filter_map(|work| Some((work, work.launch.filter(|_| work.is_first)?)))
    {
        let (call, time) = (&scene.hosts.slices[launch], times[&launch]);
        let sum =
            sums.entry(call.row).or_insert(LaunchCalls { row: call.row, ..LaunchCalls::default() });
        let delay = work.start.minus(call.end);
        sum.time += call.duration();
        sum.delays.push(delay);
        sum.slow += u64::from(call.duration() > SLOW_CALL);
        sum.delayed += u64::from(delay > LONG_DELAY);
        sum.short += u64::from(time < call.duration() && call.duration() <= SLOW_CALL);
    }
    sums.values_mut().for_each(|sum| sum.delays.sort_unstable());
    ranked(sums, |calls| calls.time)
}

fn host_waits(scene: &Scene, waits: &[&HostWait]) -> Vec<HostWaits> {
    let mut sums = FxHashMap::default();
    for &&HostWait { segment, cause, until, .. } in waits {
        let (segment, zero) = (&scene.hosts.segments[segment], Nanos::ZERO);
        let host = Doing::of(scene, segment.slice);
        let sum = sums.entry((host, cause)).or_insert(HostWaits {
            host,
            cause,
            count: 0,
            time: zero,
            waited: zero,
        });
        sum.count += 1;
        sum.time += segment.end.minus(segment.start);
        sum.waited += until.minus(segment.start);
    }
    ranked(sums, |waits| waits.time)
}

fn pageable_copies(scene: &Scene, work: &[&Work]) -> Vec<PageableCopies> {
    let mut sums = FxHashMap::default();
    for work in work.iter().filter(|work| work.is_pageable) {
        let (row, launcher) = (work.row, scene.hosts.row_of(work.launcher));
        let sum = sums.entry((row, launcher)).or_insert(PageableCopies {
            row,
            launcher,
            ..Default::default()
        });
        sum.count += 1;
        sum.bytes = sum.bytes.saturating_add(work.bytes);
        sum.time += work.duration();
        let call = work.launch.filter(|_| work.is_first);
        sum.call_time += call.map_or(Nanos::ZERO, |call| scene.hosts.slices[call].duration());
    }
    ranked(sums, |copies| copies.time)
}

fn short_runs(scene: &Scene, work: &[&Work], times: &FxHashMap<SliceId, Nanos>) -> Vec<ShortRun> {
    let hosts = &scene.hosts;
    // A slow call was held up by something other than the cost of launching.
    let short_call = |work: &Work| {
        let call = work.launch.map(|launch| (hosts.slices[launch].duration(), times[&launch]));
        call.filter(|(call, time)| time < call && *call <= SLOW_CALL).map(|(call, _)| call)
    };
    let mut by_stream = work.to_vec();
    by_stream.sort_by_key(|work| work.stream);
    let is_same_run = |one: &&Work, other: &&Work| {
        (one.stream, one.step) == (other.stream, other.step)
            && short_call(one).and(short_call(other)).is_some()
    };
    let runs = by_stream.chunk_by(is_same_run).filter(|run| run.len() >= SHORTEST_RUN);
    let mut runs = Vec::from_iter(runs.map(|run| {
        let last = run[run.len() - 1].launch.map(|launch| &hosts.slices[launch]);
        let holds_last = |id: &SliceId| {
            let around = &hosts.slices[*id];
            last.is_some_and(|last| last.thread == around.thread && last.start < around.end)
        };
        ShortRun {
            device: run[0].device,
            start: run[0].start,
            count: run.len() as u64,
            time: run.iter().map(|work| work.duration()).sum(),
            call_time: run
                .iter()
                .filter(|work| work.is_first)
                .filter_map(|work| short_call(work))
                .sum(),
            inside: hosts.row_of(hosts.outwards(run[0].launcher).find(holds_last)),
            first_launcher: hosts.row_of(run[0].launcher),
        }
    }));
    runs.order_by_key(|run| Reverse(run.call_time));
    runs.truncate(LISTED);
    runs
}

impl Figures {
    /// `ids` are in order.
    pub(super) fn new(scene: &Scene, ids: &[WorkId], waits: &[&HostWait]) -> Self {
        let work = &Vec::from_iter(ids.iter().map(|id| &scene.devices.work[*id]));
        let (by_device, times) =
            (work.chunk_by(|one, other| one.device == other.device), times_by_launch(work));
        Self {
            devices: by_device.map(|work| DeviceFigures::new(scene, work)).collect(),
            launchers: launchers(scene, work),
            launch_calls: launch_calls(scene, work, &times),
            host_waits: host_waits(scene, waits),
            pageable_copies: pageable_copies(scene, work),
            short_runs: short_runs(scene, work, &times),
            collectives: Collectives::of(scene, ids),
        }
    }
}
