//! Who waited for whom: hosts for devices, streams for streams, and threads for threads.
//!
//! PyTorch may record what a wait was for. Otherwise it is inferred from what ended just before the wait did.

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::collect::KnownFields;
use super::hosts::{Hosts, Segment};
use super::ids::{RankId, SegmentId, SliceId, ThreadId, WorkId};
use super::roles::{CallKind, Role};
use super::work::{Devices, LATENCY};

/// How much later than a wait its work may seem to end, since a device has a clock of its own.
const CLOCK_ERROR: Nanos = Nanos(20_000);
/// A thread or a stream wakes within this time of what it waits for.
const WAKE_UP: Nanos = Nanos(100_000);
/// A launch blocks once about 1,024 commands are queued, of which events are not seen here.
const FULL_QUEUE: u32 = 900;
/// A launch that takes longer than this is slow.
pub(super) const SLOW_CALL: Nanos = Nanos(50_000);
/// A thread that has been idle for this long needs another to give it work.
const ASLEEP: Nanos = Nanos(1_000_000);
/// How many of the latest pieces of work are tried as the cause of a wait.
const CANDIDATES: usize = 16;

/// Why a thread waited for a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum WaitCause {
    Synchronisation,
    BlockingCopy,
    Free,
    FullQueue,
    /// The recording has no calls of the API, and a scope went on just as its work ended.
    Inferred,
}

impl WaitCause {
    /// Whether the GPU has nothing left to do after such a wait.
    pub(crate) fn empties_queue(self) -> bool {
        self != Self::FullQueue
    }

    pub(crate) fn name(self) -> &'static str {
        ["synchronisation", "blocking copy", "free", "full queue", "inferred"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub(super) struct HostWait {
    pub(super) segment: SegmentId,
    pub(super) cause: WaitCause,
    /// The work that had to end first.
    pub(super) work: Vec<WorkId>,
    /// When the last of that ended, kept within the segment.
    pub(super) until: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Waits {
    /// By segment.
    pub(super) of_hosts: Vec<HostWait>,
    /// Work, and the work of another stream that had to end before it.
    pub(super) of_streams: Vec<(WorkId, WorkId)>,
    /// How many of those were inferred.
    pub(super) inferred: u64,
    /// A segment, and that of another thread which had to end before it.
    pub(super) of_threads: Vec<(SegmentId, SegmentId)>,
}

/// The work that a thread has launched so far, as its segments are gone through.
struct Launched<'a> {
    ahead: &'a [WorkId],
    latest: Option<WorkId>,
    /// The latest of each stream since the device was last waited for.
    unawaited: FxHashMap<usize, WorkId>,
}

struct Finder<'a> {
    hosts: &'a Hosts,
    devices: &'a Devices,
    /// The work of each rank, by end.
    by_end: Vec<Vec<WorkId>>,
    /// The work that a call is recorded to wait for.
    recorded: FxHashMap<SliceId, Option<WorkId>>,
}

impl Finder<'_> {
    /// The last work of a rank that ended after `start` and by `end`, and that `is_candidate`.
    fn last_to_end(
        &self,
        rank: RankId,
        [start, end]: [Nanos; 2],
        is_candidate: impl Fn(WorkId) -> bool,
    ) -> Option<WorkId> {
        let (list, work) = (&self.by_end[rank], &self.devices.work);
        let ended = &list[..list.partition_point(|id| work[*id].end <= end)];
        let latest = ended.iter().rev().take(CANDIDATES).copied();
        latest.take_while(|id| work[*id].end > start).find(|id| is_candidate(*id))
    }

    /// Takes PyTorch's record of a wait, and gives the work and what it waits for if it is of a stream.
    fn add_record(&mut self, rank: RankId, record: &KnownFields) -> Option<(WorkId, WorkId)> {
        let (hosts, devices) = (self.hosts, self.devices);
        let call = hosts.call_with(rank, record.correlation?)?;
        let around = |stream: u64, call: SliceId| {
            let stream = devices.stream_with(rank, record.device?, stream)?;
            Some(devices.launched_around(stream, hosts.slices[call].start))
        };
        let awaited = match record.awaited {
            (Some(stream), Some(event)) => around(stream, hosts.call_with(rank, event)?),
            (None, None) if hosts.slices[call].role == Role::Call(CallKind::StreamSync) => {
                around(record.stream?, call)
            }
            _ => return None,
        };
        let awaited = awaited.and_then(|[before, _]| before);
        self.recorded.insert(call, awaited);
        record.awaited.0?;
        around(record.stream?, call)?[1].zip(awaited)
    }

    /// The work of another stream that was ending as `id` started late. One that has nearly ended leaves room
    /// on the device.
    fn held_up_by(&self, id: WorkId) -> Option<WorkId> {
        let work = &self.devices.work[id];
        let launch = &self.hosts.slices[work.launch?];
        let ready = work.start.minus(work.stream_gap).max(launch.end.min(work.start));
        // The first work of a stream has no gap.
        let is_first = self.devices.streams[work.stream].work[0] == id;
        let ready = if is_first { launch.end } else { ready };
        let is_candidate = |other: WorkId| {
            let other = &self.devices.work[other];
            other.stream != work.stream && other.start < work.start
        };
        (work.start.minus(ready) >= LATENCY).then_some(())?;
        let (rank, start) = (self.devices.rank_of(id), work.start);
        let near =
            [[start.minus(LATENCY), start], [ready.max(start.minus(WAKE_UP)), start + WAKE_UP]];
        near.into_iter().find_map(|between| self.last_to_end(rank, between, is_candidate))
    }

    /// Why `segment` waited, if it did, and for what. `own` is the last work that it launched itself.
    fn cause_of(
        &self,
        &Segment { thread, start, end, slice }: &Segment,
        (launched, own): (&mut Launched<'_>, Option<WorkId>),
        has_calls: bool,
    ) -> Option<(WaitCause, Vec<WorkId>)> {
        let (work, rank) = (&self.devices.work, self.hosts.threads[thread].rank);
        let has_ended = |id: &WorkId| work[*id].start < end && work[*id].end <= end + CLOCK_ERROR;
        let tail = |id: &WorkId| end.minus(work[*id].end);
        let ended_inside = || self.last_to_end(rank, [start, end], |id| work[id].queued_at < start);
        let latest = launched.latest.filter(has_ended);
        let (cause, awaited) = match slice.map(|id| self.hosts.slices[id].role) {
            Some(Role::Call(CallKind::StreamSync)) => {
                let awaited = match self.recorded.get(&slice?) {
                    Some(recorded) => [recorded.filter(has_ended), None],
                    // Most likely it waits for the stream that its thread used last.
                    None if latest.is_some_and(|id| tail(&id) <= WAKE_UP) => [latest, None],
                    None => [latest, ended_inside()],
                };
                (WaitCause::Synchronisation, awaited)
            }
            Some(Role::Call(kind @ (CallKind::DeviceSync | CallKind::Free))) => {
                let last = ended_inside();
                let cause = match kind {
                    CallKind::Free => last.map(|_| WaitCause::Free)?,
                    _ => WaitCause::Synchronisation,
                };
                let unawaited = launched.unawaited.drain().map(|(_, id)| id).filter(has_ended);
                return Some((cause, unawaited.chain(last).collect()));
            }
            Some(Role::Call(CallKind::Copy { is_async }))
                if own.is_some_and(|id| {
                    work[id].end <= end && (!is_async || work[id].is_pageable)
                }) =>
            {
                (WaitCause::BlockingCopy, [own, None])
            }
            Some(Role::Call(CallKind::Launch | CallKind::Copy { .. } | CallKind::Event)) => {
                let is_full = work[launched.latest?].queue_depth >= FULL_QUEUE;
                (is_full && end.minus(start) > SLOW_CALL).then_some(())?;
                (WaitCause::FullQueue, [Some(ended_inside()?), None])
            }
            None | Some(Role::Scope | Role::Frame) if !has_calls => {
                let wake_up = WAKE_UP.max(Nanos(end.minus(start).0 / 10));
                let is_it = |id: &WorkId| tail(id) <= wake_up && work[*id].end > start + WAKE_UP;
                (WaitCause::Inferred, [Some(latest.filter(is_it)?), None])
            }
            _ => return None,
        };
        Some((cause, awaited.into_iter().flatten().collect()))
    }

    /// Adds the waits of a thread, which launched `work` in this order.
    fn add_thread(&self, thread: ThreadId, work: &[WorkId], waits: &mut Vec<HostWait>) {
        let (hosts, all) = (self.hosts, &self.devices.work);
        let segments = hosts.threads[thread].segments.clone();
        let is_call =
            |segment: &Segment| segment.slice.is_some_and(|id| hosts.slices[id].is_call());
        let has_calls = hosts.segments[segments.clone()].iter().any(is_call);
        let mut launched = Launched { ahead: work, latest: None, unawaited: FxHashMap::default() };
        for id in segments.map(SegmentId::at) {
            let segment = &hosts.segments[id];
            let launch_of = |id: &WorkId| all[*id].launch.map(|launch| &hosts.slices[launch]);
            while let [next, rest @ ..] = launched.ahead
                && launch_of(next).is_some_and(|launch| launch.start < segment.start)
            {
                launched.unawaited.insert(all[*next].stream.position(), *next);
                (launched.latest, launched.ahead) = (Some(*next), rest);
            }
            let is_own = |id: &&WorkId| is_call(segment) && all[**id].launch == segment.slice;
            let own = launched.ahead.iter().take_while(is_own).last().copied();
            if let Some((cause, work)) = self.cause_of(segment, (&mut launched, own), has_calls) {
                let ends = work.iter().map(|id| all[*id].end);
                let until = ends.fold(segment.start, Nanos::max).min(segment.end);
                waits.push(HostWait { segment: id, cause, work, until });
            }
        }
    }
}

/// Finds where one thread stands still while another, which was asleep, runs in its place. PyTorch's
/// backward pass is run so.
fn hand_overs(hosts: &Hosts, threads: &[ThreadId], found: &mut Vec<(SegmentId, SegmentId)>) {
    if threads.len() < 2 {
        return;
    }
    let segments = threads.iter().flat_map(|thread| hosts.threads[*thread].segments.clone());
    let mut by_end =
        Vec::from_iter(segments.map(|position| (hosts.segments[position].end, position)));
    by_end.sort_unstable();
    let thread_of = |(_, position): &(Nanos, usize)| hosts.segments[*position].thread;
    let runs = Vec::from_iter(by_end.chunk_by(|one, other| thread_of(one) == thread_of(other)));
    for three in runs.windows(3) {
        let &[[.., before], [first, .., last], [after, ..]] = three else { continue };
        let (asleep, standing) = (&hosts.segments[first.1], &hosts.segments[after.1]);
        let is_origin = first.1 == hosts.threads[asleep.thread].segments.start;
        let was_asleep =
            asleep.slice.is_none() && (is_origin || asleep.end.minus(asleep.start) >= ASLEEP);
        let is_in_call = standing.slice.is_some_and(|id| hosts.slices[id].is_call());
        let fills_it = last.0.minus(first.0).0 >= standing.end.minus(standing.start).0 / 2;
        if thread_of(before) == standing.thread && was_asleep && fills_it && !is_in_call {
            let [before, first, last, after] =
                [before, first, last, after].map(|it| SegmentId::at(it.1));
            found.extend([(first, before), (after, last)]);
        }
    }
}

impl Waits {
    pub(super) fn new(hosts: &Hosts, devices: &Devices, records: &[(RankId, KnownFields)]) -> Self {
        let mut by_end = vec![Vec::new(); hosts.active.len()];
        let mut by_thread = vec![Vec::new(); hosts.threads.len()];
        for id in devices.ids() {
            by_end[devices.rank_of(id)].push(id);
            devices.work[id]
                .launch
                .inspect(|launch| by_thread[hosts.slices[*launch].thread].push(id));
        }
        by_end.iter_mut().for_each(|list| list.sort_by_key(|id| devices.work[*id].end));
        let mut finder = Finder { hosts, devices, by_end, recorded: FxHashMap::default() };

        let of_streams =
            records.iter().filter_map(|(rank, record)| finder.add_record(*rank, record));
        let mut waits = Self { of_streams: of_streams.collect(), ..Self::default() };
        waits.of_streams.sort_unstable();
        let recorded = waits.of_streams.len();
        for (id, other) in devices.ids().filter_map(|id| Some((id, finder.held_up_by(id)?))) {
            if waits.of_streams[..recorded].binary_search(&(id, other)).is_err() {
                waits.of_streams.push((id, other));
                waits.inferred += 1;
            }
        }
        for threads in &hosts.active {
            for &thread in threads {
                let work = &mut by_thread[thread];
                work.sort_by_key(|id| (devices.work[*id].launch, devices.work[*id].end));
                finder.add_thread(thread, work, &mut waits.of_hosts);
            }
            hand_overs(hosts, threads, &mut waits.of_threads);
        }
        waits.of_hosts.sort_by_key(|wait| wait.segment);
        waits
    }

    pub(super) fn in_segment(&self, segment: SegmentId) -> Option<&HostWait> {
        let place = self.of_hosts.binary_search_by_key(&segment, |wait| wait.segment).ok()?;
        Some(&self.of_hosts[place])
    }
}
