//! What each thread of a host was doing at every moment.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::collect::{Event, HostEvent};
use super::ids::{RankId, SegmentId, SliceId, ThreadId};
use super::roles::Role;
use crate::model::{Catalog, GroupIndex, RowIndex, TrackIndex};

#[derive(Clone, Copy, Debug)]
pub(super) struct HostSlice {
    pub(super) thread: ThreadId,
    pub(super) row: RowIndex,
    pub(super) group: Option<GroupIndex>,
    pub(super) role: Role,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    /// Its end, or an earlier time if it must be cut to nest.
    nested_end: Nanos,
    pub(super) parent: Option<SliceId>,
}

impl HostSlice {
    pub(super) fn duration(&self) -> Nanos {
        self.end.minus(self.start)
    }

    pub(super) fn is_call(&self) -> bool {
        matches!(self.role, Role::Call(_))
    }
}

/// A stretch of a thread in which no slice begins or ends. A call of the GPU's API is one segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Segment {
    pub(super) thread: ThreadId,
    pub(super) start: Nanos,
    pub(super) end: Nanos,
    /// The innermost slice that is open.
    pub(super) slice: Option<SliceId>,
}

#[derive(Clone, Debug)]
pub(super) struct Thread {
    pub(super) rank: RankId,
    pub(super) track: TrackIndex,
    slices: Range<usize>,
    /// They leave no gaps, and the first has no length. Only a thread that deals with a GPU has any.
    pub(super) segments: Range<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Hosts {
    pub(super) threads: Vec<Thread>,
    /// By thread and start, each after its parent.
    pub(super) slices: Vec<HostSlice>,
    pub(super) segments: Vec<Segment>,
    /// The threads of each rank that have segments.
    pub(super) active: Vec<Vec<ThreadId>>,
    by_track: FxHashMap<TrackIndex, ThreadId>,
    calls: FxHashMap<(RankId, u32), SliceId>,
}

impl Hosts {
    /// `rank_of` gives nothing for a track of a process with no GPU work.
    pub(super) fn new(
        events: &[HostEvent],
        catalog: &Catalog,
        rank_of: &dyn Fn(TrackIndex) -> Option<RankId>,
    ) -> Self {
        let (mut hosts, mut by_system_id) = (Self::default(), FxHashMap::default());
        let mut order = Vec::with_capacity(events.len());
        for (arrival, HostEvent { event: Event { track, start, end, .. }, role, .. }) in
            events.iter().enumerate()
        {
            let Some(rank) = rank_of(*track) else { continue };
            // The calls that CUPTI reports are on a track of their own, which has their thread's id.
            let thread = *hosts.by_track.entry(*track).or_insert_with(|| {
                let (new, described) = (ThreadId::at(hosts.threads.len()), &catalog[*track]);
                let thread = match described.thread_id {
                    0 => new,
                    id => *by_system_id.entry((described.process, id)).or_insert(new),
                };
                if thread == new {
                    hosts.threads.push(Thread {
                        rank,
                        track: *track,
                        slices: 0..0,
                        segments: 0..0,
                    });
                } else if !described.is_of_cuda_calls() {
                    hosts.threads[thread].track = *track;
                }
                thread
            });
            // Of two slices with the same extent, the outer one arrives later.
            let is_call = matches!(role, Role::Call(_));
            order.push((thread, *start, Reverse(*end), is_call, Reverse(arrival as u32)));
        }
        order.sort_unstable();
        hosts.slices.reserve(order.len());
        for of_thread in order.chunk_by(|one, other| one.0 == other.0) {
            let events = of_thread.iter().map(|(.., Reverse(arrival))| &events[*arrival as usize]);
            hosts.nest(of_thread[0].0, events);
        }
        hosts
    }

    fn nest<'a>(&mut self, thread: ThreadId, events: impl Iterator<Item = &'a HostEvent>) {
        let (first, mut parent) = (self.slices.len(), None::<SliceId>);
        for &HostEvent { event: Event { row, group, start, end, .. }, role, correlation } in events
        {
            while let Some(outer) = parent.map(|id| &mut self.slices[id]) {
                // A frame between two marks may end in the middle of a scope.
                if outer.role == Role::Frame && role == Role::Scope && end > outer.nested_end {
                    outer.nested_end = outer.nested_end.min(start);
                }
                if start < outer.nested_end || end <= outer.nested_end {
                    break;
                }
                parent = outer.parent;
            }
            let nested_end = parent.map_or(end, |outer| end.min(self.slices[outer].nested_end));
            let id = SliceId::at(self.slices.len());
            self.slices.push(HostSlice {
                thread,
                row,
                group,
                role,
                start,
                end,
                nested_end,
                parent,
            });
            if let Some(correlation) = correlation {
                self.calls.entry((self.threads[thread].rank, correlation)).or_insert(id);
            }
            parent = Some(id);
        }
        self.threads[thread].slices = first..self.slices.len();
    }

    /// Divides each of `threads` into segments.
    pub(super) fn add_segments(&mut self, ranks: usize, threads: impl Iterator<Item = ThreadId>) {
        self.active = vec![Vec::new(); ranks];
        for thread in threads {
            let Thread { rank, slices, segments, .. } = self.threads[thread].clone();
            if !segments.is_empty() {
                continue;
            }
            let (first, mut now) = (self.segments.len(), self.slices[slices.start].start);
            self.segments.push(Segment { thread, start: now, end: now, slice: None });
            let mut advance = |end: Nanos, slice| {
                if end > now {
                    self.segments.push(Segment { thread, start: now, end, slice });
                    now = end;
                }
            };
            let mut open = None::<SliceId>;
            for next in slices.map(|position| Some(SliceId::at(position))).chain([None]) {
                let outer = next.and_then(|id| self.slices[id].parent);
                // What a call does inside is part of that call.
                if outer.is_some_and(|outer| self.slices[outer].is_call() || Some(outer) > open) {
                    continue;
                }
                while let Some(ended) = open.filter(|_| open != outer) {
                    advance(self.slices[ended].nested_end, open);
                    open = self.slices[ended].parent;
                }
                next.inspect(|id| advance(self.slices[*id].start, open));
                open = next;
            }
            self.threads[thread].segments = first..self.segments.len();
            self.active[rank].push(thread);
        }
    }

    pub(super) fn thread_of(&self, track: TrackIndex) -> Option<ThreadId> {
        self.by_track.get(&track).copied()
    }

    pub(super) fn call_with(&self, rank: RankId, correlation: u32) -> Option<SliceId> {
        self.calls.get(&(rank, correlation)).copied()
    }

    /// `slice` and those around it, innermost first.
    pub(super) fn outwards(&self, slice: Option<SliceId>) -> impl Iterator<Item = SliceId> {
        std::iter::successors(slice, |id| self.slices[*id].parent)
    }

    /// The innermost slice around a call, or `slice` itself if it is no call.
    pub(super) fn scope_of(&self, slice: Option<SliceId>) -> Option<SliceId> {
        self.outwards(slice).find(|id| !self.slices[*id].is_call())
    }

    pub(super) fn row_of(&self, slice: Option<SliceId>) -> Option<RowIndex> {
        slice.map(|id| self.slices[id].row)
    }

    pub(super) fn innermost(&self, thread: ThreadId, time: Nanos) -> Option<SliceId> {
        let slices = self.threads[thread].slices.clone();
        let begun = self.slices[slices.clone()].partition_point(|slice| slice.start <= time);
        let latest = begun.checked_sub(1).map(|place| SliceId::at(slices.start + place));
        self.outwards(latest).find(|id| self.slices[*id].nested_end >= time)
    }

    /// The innermost slice that `thread` was in for most of the time from `start` to `end`.
    pub(super) fn covering(&self, thread: ThreadId, start: Nanos, end: Nanos) -> Option<SliceId> {
        let half = Nanos(end.minus(start).0 / 2);
        self.outwards(self.innermost(thread, start + half)).find(|id| {
            let slice = &self.slices[*id];
            slice.end.min(end).minus(slice.start.max(start)) > half
        })
    }

    /// The last segment of `thread` that has ended by `time`.
    pub(super) fn segment_before(&self, thread: ThreadId, time: Nanos) -> Option<SegmentId> {
        let segments = self.threads[thread].segments.clone();
        let ended = self.segments[segments.clone()].partition_point(|it| it.end <= time);
        ended.checked_sub(1).map(|place| SegmentId::at(segments.start + place))
    }

    /// The first segment of `thread` that lasts until `time`, or else its last.
    pub(super) fn segment_until(&self, thread: ThreadId, time: Nanos) -> SegmentId {
        let segments = self.threads[thread].segments.clone();
        let ended = self.segments[segments.clone()].partition_point(|it| it.end < time);
        SegmentId::at((segments.start + ended).min(segments.end - 1))
    }
}
