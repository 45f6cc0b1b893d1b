//! The work of each stream, with what launched it and how long the GPU was idle before it.

use std::cmp::Reverse;
use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::collect::{Collector, Event, KnownFields, WorkEvent};
use super::hosts::Hosts;
use super::ids::{DeviceId, RankId, SliceId, StepId, StreamId, WorkId};
use super::roles::{MARK, Role, WorkKind};
use crate::model::{Catalog, GroupIndex, RowIndex, TrackIndex};
use crate::sort::by_key;

/// A gap under this, before work that was already launched, is the GPU's own latency.
pub(super) const LATENCY: Nanos = Nanos(30_000);

/// Why a stream or a device was idle before a piece of work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum IdleCause {
    /// The launch began only after the work before had ended.
    Host,
    Latency,
    /// It was launched, and something else held it up.
    Wait,
    /// Its launch was not recorded.
    Unknown,
}

impl IdleCause {
    pub(crate) const ALL: [Self; 4] = [Self::Host, Self::Latency, Self::Wait, Self::Unknown];

    pub(crate) fn name(self) -> &'static str {
        ["host", "latency", "wait", "unknown"][self as usize]
    }
}

/// A kernel, a copy or a fill; or a stretch of a scope on a stream that has nothing inside.
#[derive(Clone, Copy, Debug)]
pub(super) struct Work {
    pub(super) row: RowIndex,
    pub(super) group: Option<GroupIndex>,
    pub(super) kind: WorkKind,
    pub(super) device: DeviceId,
    pub(super) stream: StreamId,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    pub(super) bytes: u64,
    pub(super) is_pageable: bool,
    /// Whether it is a later stretch of a scope.
    pub(super) is_continuation: bool,
    /// The call or the mark that launched it.
    pub(super) launch: Option<SliceId>,
    /// Whether no work of that launch began earlier, as that of a graph may.
    pub(super) is_first: bool,
    /// The innermost operator or scope around the launch.
    pub(super) launcher: Option<SliceId>,
    pub(super) step: Option<StepId>,
    /// How long its stream and its device had been idle.
    pub(super) stream_gap: Nanos,
    pub(super) device_gap: Nanos,
    /// When its launch began. No earlier work of its stream has a later time.
    pub(super) queued_at: Nanos,
    /// How much work of its stream had not started by then, itself included.
    pub(super) queue_depth: u32,
}

impl Work {
    pub(super) fn duration(&self) -> Nanos {
        self.end.minus(self.start)
    }

    /// The cause of a gap that ends with it.
    pub(super) fn cause_of(&self, gap: Nanos, hosts: &Hosts) -> IdleCause {
        match self.launch.map(|launch| hosts.slices[launch].start) {
            Some(launched) if launched > self.start.minus(gap) => IdleCause::Host,
            _ if gap < LATENCY => IdleCause::Latency,
            Some(_) => IdleCause::Wait,
            None => IdleCause::Unknown,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Device {
    pub(super) rank: RankId,
    pub(super) number: u32,
}

#[derive(Clone, Debug)]
pub(super) struct Stream {
    pub(super) device: DeviceId,
    pub(super) number: u64,
    /// By start.
    pub(super) work: Vec<WorkId>,
}

#[derive(Debug, Default)]
pub(super) struct Devices {
    pub(super) devices: Vec<Device>,
    /// By device and number.
    pub(super) streams: Vec<Stream>,
    /// By device and start.
    pub(super) work: Vec<Work>,
}

/// The number that follows `word` in `text`.
fn number_after<N: std::str::FromStr>(text: &str, word: &str) -> Option<N> {
    let rest = text.split_once(word)?.1;
    rest[..rest.find(|it: char| !it.is_ascii_digit()).unwrap_or(rest.len())].parse().ok()
}

/// The device and the stream that a track is named after: by us, by PyTorch or by TensorFlow.
fn named_place(track: TrackIndex, catalog: &Catalog) -> (u32, u64) {
    let track = &catalog[track];
    let program = catalog[track.process].program.to_uppercase();
    let device = [(&track.name, "GPU "), (&program, "GPU:"), (&program, "GPU ")];
    (
        device.into_iter().find_map(|(text, word)| number_after(text, word)).unwrap_or(0),
        number_after(&track.name, "stream ").unwrap_or(track.thread_id.into()),
    )
}

/// A piece of work, with whether it continues a scope, and its launch.
type Linked = (WorkEvent, bool, Option<SliceId>);

/// Replaces each scope of a stream by its stretches that have nothing inside. `work` is by start.
fn flatten(work: Vec<Linked>) -> Vec<Linked> {
    let (mut flat, mut open) = (Vec::with_capacity(work.len()), Vec::<Linked>::new());
    for next in work.into_iter().map(Some).chain([None]) {
        if let Some(whole) = next.filter(|(work, ..)| !work.may_nest) {
            flat.push(whole);
            continue;
        }
        let extent = next.map(|(work, ..)| (work.event.start, work.event.end));
        let is_over =
            |(outer, ..): &mut Linked| extent.is_none_or(|(_, end)| end > outer.event.end);
        while let Some(ended) = open.pop_if(is_over) {
            // A scope that others fill completely is still counted.
            flat.extend(
                Some(ended)
                    .filter(|(work, is_rest, _)| !is_rest || work.event.end > work.event.start),
            );
        }
        if let Some((outer, (start, end))) = open.last_mut().zip(extent) {
            if start > outer.0.event.start {
                let mut before = *outer;
                before.0.event.end = start;
                flat.push(before);
                outer.1 = true;
            }
            outer.0.event.start = end;
        }
        open.extend(next);
    }
    flat
}

fn launcher_of(
    work: &WorkEvent,
    launch: Option<SliceId>,
    hosts: &Hosts,
    catalog: &Catalog,
) -> Option<SliceId> {
    hosts.outwards(launch).find(|id| match hosts.slices[*id].role {
        Role::Call(_) => false,
        // A mark with the name of its work says nothing about what it is for.
        Role::Mark => {
            let marked = &catalog[hosts.slices[*id].row].name[MARK.len()..];
            !catalog[work.event.row].name.contains(marked)
        }
        _ => true,
    })
}

impl Devices {
    pub(super) fn new(
        collected: &Collector,
        hosts: &Hosts,
        catalog: &Catalog,
        rank_of: &dyn Fn(TrackIndex) -> Option<RankId>,
    ) -> Self {
        let tails: FxHashMap<_, _> =
            collected.arrows.iter().map(|[tail, head]| ((head.track, head.time), *tail)).collect();
        let (mut named, mut by_stream) = (FxHashMap::default(), FxHashMap::<_, Vec<_>>::default());
        for work @ &WorkEvent { event: Event { track, start, .. }, fields, .. } in &collected.work {
            let Some(rank) = rank_of(track) else { continue };
            // The nodes of a graph share their correlation id, and only one of them has an arrow.
            let by_arrow = || {
                let tail = tails.get(&(track, start))?;
                hosts.innermost(hosts.thread_of(tail.track)?, tail.time)
            };
            let launch = match fields.correlation {
                Some(correlation) => hosts.call_with(rank, correlation),
                None => by_arrow(),
            };
            let is_call = |id: &SliceId| hosts.slices[*id].is_call();
            let launch = hosts.outwards(launch).take_while(is_call).last().or(launch);
            let (device, stream) =
                *named.entry(track).or_insert_with(|| named_place(track, catalog));
            let place = (rank, fields.device.unwrap_or(device), fields.stream.unwrap_or(stream));
            by_stream.entry(place).or_default().push((*work, false, launch));
        }

        let mut all = Self::default();
        for ((rank, number, stream_number), mut linked) in by_key(by_stream) {
            if all.devices.last().is_none_or(|last| (last.rank, last.number) != (rank, number)) {
                all.devices.push(Device { rank, number });
            }
            let (device, stream) =
                (DeviceId::at(all.devices.len() - 1), StreamId::at(all.streams.len()));
            all.streams.push(Stream { device, number: stream_number, work: Vec::new() });
            linked.sort_by_key(|(work, ..)| (work.event.start, Reverse(work.event.end)));
            all.work.extend(flatten(linked).iter().map(|(work, is_continuation, launch)| {
                let (Event { row, group, start, end, .. }, zero) = (work.event, Nanos::ZERO);
                let KnownFields { bytes, is_pageable, .. } = work.fields;
                Work {
                    row,
                    group,
                    kind: work.kind,
                    device,
                    stream,
                    start,
                    end,
                    bytes,
                    is_pageable,
                    is_continuation: *is_continuation,
                    launch: *launch,
                    is_first: false,
                    launcher: launcher_of(work, *launch, hosts, catalog),
                    step: None,
                    stream_gap: zero,
                    device_gap: zero,
                    queued_at: zero,
                    queue_depth: 0,
                }
            }));
        }
        all.work.sort_by_key(|work| (work.device, work.start, work.end));
        all.find_gaps(hosts);
        all.find_queue_depths(hosts);
        all
    }

    fn find_gaps(&mut self, hosts: &Hosts) {
        let (mut stream_ends, mut device_ends) =
            (vec![None; self.streams.len()], vec![None; self.devices.len()]);
        let mut has_work = vec![false; hosts.slices.len()];
        for (position, work) in self.work.iter_mut().enumerate() {
            let gap_after = |busy_until: &mut Option<Nanos>| {
                let before = busy_until.unwrap_or(work.start);
                *busy_until = Some(before.max(work.end));
                work.start.minus(before)
            };
            (work.stream_gap, work.device_gap) = (
                gap_after(&mut stream_ends[work.stream]),
                gap_after(&mut device_ends[work.device]),
            );
            work.is_first = !work.is_continuation
                && work.launch.is_none_or(|launch| !std::mem::replace(&mut has_work[launch], true));
            self.streams[work.stream].work.push(WorkId::at(position));
        }
    }

    fn find_queue_depths(&mut self, hosts: &Hosts) {
        for stream in &self.streams {
            let (mut queued_at, mut starts) = (Nanos::ZERO, VecDeque::new());
            for id in &stream.work {
                let work = &mut self.work[*id];
                let launched = work.launch.map(|launch| hosts.slices[launch].start);
                queued_at = queued_at.max(launched.unwrap_or(queued_at));
                starts.drain(..starts.partition_point(|start| *start <= queued_at));
                starts.extend((!work.is_continuation).then_some(work.start));
                (work.queued_at, work.queue_depth) = (queued_at, starts.len() as u32);
            }
        }
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = WorkId> + use<> {
        (0..self.work.len()).map(WorkId::at)
    }

    pub(super) fn rank_of(&self, work: WorkId) -> RankId {
        self.devices[self.work[work].device].rank
    }

    /// The stream that a record of a wait names.
    pub(super) fn stream_with(&self, rank: RankId, device: u32, number: u64) -> Option<StreamId> {
        let key = |stream: &Stream| {
            let device = self.devices[stream.device];
            (device.rank, device.number, stream.number)
        };
        self.streams.binary_search_by_key(&(rank, device, number), key).ok().map(StreamId::at)
    }

    /// The last work of `stream` that was launched before `time`, and the first that was not.
    pub(super) fn launched_around(&self, stream: StreamId, time: Nanos) -> [Option<WorkId>; 2] {
        let work = &self.streams[stream].work;
        let (before, after) =
            work.split_at(work.partition_point(|id| self.work[*id].queued_at < time));
        [before.last().copied(), after.first().copied()]
    }
}
