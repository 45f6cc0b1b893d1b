//! The chain of host time, launches and GPU work that decides how long a step takes.
//!
//! A step is over when its frame has ended and so has its work. It counts from its frame's start, or from when
//! the step before was over if that is later. So the steps of a host that runs ahead do not overlap.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;

use super::graph::{Graph, Subject};
use super::ids::{DeviceId, NodeId, RankId, StepId, ThreadId};
use super::roles::WorkKind;
use super::scene::Scene;
use super::work::LATENCY;
use crate::model::{RowIndex, TrackIndex, Window};
use crate::sort::{OrderBy, by_key};

/// What a stretch of the path is spent on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Part {
    Host,
    Work(WorkKind),
    /// From a launch, or the work before, to the start of work.
    Latency,
    /// Waiting for something that the recording does not show.
    Unexplained,
}

impl Part {
    pub(crate) const ALL: [Self; 6] = [
        Self::Host,
        Self::Work(WorkKind::Compute),
        Self::Work(WorkKind::Communication),
        Self::Work(WorkKind::Memory),
        Self::Latency,
        Self::Unexplained,
    ];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Host => "host",
            Self::Work(kind) => kind.name(),
            Self::Latency => "latency",
            Self::Unexplained => "unexplained",
        }
    }
}

/// A thread, or a device and the number of its stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lane {
    Thread(TrackIndex),
    Stream(DeviceId, u64),
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stretch {
    pub(crate) part: Part,
    /// The work, or what the host was in.
    pub(crate) row: Option<RowIndex>,
    pub(crate) lane: Lane,
    pub(crate) start: Nanos,
    pub(crate) duration: Nanos,
}

/// All the stretches of one row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Contributor {
    pub(crate) part: Part,
    pub(crate) row: Option<RowIndex>,
    pub(crate) time: Nanos,
    /// The length of the path if that row's own time were halved, where that was worked out.
    pub(crate) if_doubled: Option<Nanos>,
}

/// What a path is of.
#[derive(Clone, Copy, Debug)]
pub(super) enum Extent {
    Step(StepId),
    /// All of a rank that is in the window.
    Whole(RankId, Window),
}

#[derive(Clone, Debug)]
pub(crate) struct CriticalPath {
    pub(crate) rank: RankId,
    /// The row and the number of its step.
    pub(crate) step: Option<(RowIndex, u64)>,
    pub(crate) start: Nanos,
    pub(crate) duration: Nanos,
    /// In order, with no gaps.
    pub(crate) stretches: Vec<Stretch>,
    /// The most time first.
    pub(crate) contributors: Vec<Contributor>,
    /// Its length under the what-if.
    pub(crate) what_if: Option<Nanos>,
    /// The summed length of all its rank's steps, as it was and under the what-if.
    pub(crate) all_steps: Option<[Nanos; 2]>,
}

/// A moment at or shortly before the end of a node.
#[derive(Clone, Copy)]
struct Moment {
    node: NodeId,
    earlier_by: Nanos,
}

/// When each node ends: as recorded, or in a what-if.
pub(super) type Ends<'a> = &'a dyn Fn(NodeId) -> Nanos;

impl Moment {
    fn time(self, ends: Ends<'_>) -> Nanos {
        ends(self.node).minus(self.earlier_by)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Paths<'a> {
    pub(super) scene: &'a Scene,
    pub(super) graph: &'a Graph,
}

impl Paths<'_> {
    fn moment(self, thread: ThreadId, time: Nanos) -> Moment {
        let node = Graph::of_segment(self.scene.hosts.segment_until(thread, time));
        Moment { node, earlier_by: self.graph.nodes[node].end.minus(time) }
    }

    /// The moments that must have passed for `extent` to be over.
    fn last_moments(self, extent: Extent) -> Vec<Moment> {
        let Scene { hosts, devices, steps, .. } = self.scene;
        let of_work = |id| Moment { node: self.graph.of_work(id), earlier_by: Nanos::ZERO };
        match extent {
            Extent::Step(id) => {
                let step = &steps.steps[id];
                step.work
                    .iter()
                    .copied()
                    .map(of_work)
                    .chain([self.moment(step.thread, step.end)])
                    .collect()
            }
            Extent::Whole(rank, window) => {
                let work = devices.ids().filter(|id| devices.rank_of(*id) == rank).map(of_work);
                work.chain(hosts.active[rank].iter().map(|thread| self.moment(*thread, window.to)))
                    .collect()
            }
        }
    }

    fn end(self, extent: Extent, ends: Ends<'_>) -> Option<Moment> {
        self.last_moments(extent).into_iter().max_by_key(|moment| moment.time(ends))
    }

    fn start(self, extent: Extent, ends: Ends<'_>) -> Nanos {
        let Scene { hosts, devices, steps, .. } = self.scene;
        match extent {
            Extent::Step(id) => {
                let step = &steps.steps[id];
                let before =
                    step.previous.and_then(|previous| self.end(Extent::Step(previous), ends));
                self.moment(step.thread, step.start)
                    .time(ends)
                    .max(before.map_or(Nanos::ZERO, |it| it.time(ends)))
            }
            Extent::Whole(rank, window) => {
                let work = devices.ids().filter(|id| devices.rank_of(*id) == rank);
                let first_work = work.map(|id| self.graph.of_work(id)).map(|node| {
                    let recorded = &self.graph.nodes[node];
                    Moment { node, earlier_by: recorded.end.minus(recorded.begin) }
                });
                let threads = hosts.active[rank].iter().map(|thread| {
                    let first = hosts.segments[hosts.threads[*thread].segments.start].start;
                    self.moment(*thread, first.max(window.from))
                });
                let recorded: Ends<'_> = &|node| self.graph.nodes[node].end;
                let first = threads.chain(first_work).min_by_key(|moment| moment.time(recorded));
                // What needs nothing stays where it was, whatever its speed.
                let is_pinned = |moment: &Moment| self.graph.nodes[moment.node].latest.is_none();
                first
                    .map_or(Nanos::ZERO, |it| it.time(if is_pinned(&it) { recorded } else { ends }))
            }
        }
    }

    pub(super) fn length(self, extent: Extent, ends: Ends<'_>) -> Nanos {
        self.end(extent, ends)
            .map_or(Nanos::ZERO, |end| end.time(ends).minus(self.start(extent, ends)))
    }

    /// What a node's own time is spent on, and where.
    pub(super) fn describe(self, subject: Subject) -> (Part, Option<RowIndex>, Lane) {
        let Scene { hosts, devices, .. } = self.scene;
        match subject {
            Subject::Segment(id) => {
                let segment = &hosts.segments[id];
                (
                    Part::Host,
                    hosts.row_of(segment.slice),
                    Lane::Thread(hosts.threads[segment.thread].track),
                )
            }
            Subject::Work(id) => {
                let work = &devices.work[id];
                let lane = Lane::Stream(work.device, devices.streams[work.stream].number);
                (Part::Work(work.kind), Some(work.row), lane)
            }
        }
    }

    /// The same for the time between when a node was `ready` and when it began.
    fn describe_lag(self, id: NodeId, ready: Nanos) -> (Part, Option<RowIndex>, Lane) {
        let (subject, begin) = (self.graph.subject(id), self.graph.nodes[id].begin);
        let (hosts, lane) = (&self.scene.hosts, self.describe(subject).2);
        let Subject::Work(work) = subject else {
            let is_woken = self.graph.nodes[id].latest.is_some();
            return (if is_woken { Part::Host } else { Part::Unexplained }, None, lane);
        };
        match self.scene.devices.work[work].launch.map(|launch| &hosts.slices[launch]) {
            // Its call was still running, as that of a graph or of a blocking copy may be.
            Some(call) if call.end > begin && call.start >= ready => {
                (Part::Host, Some(call.row), Lane::Thread(hosts.threads[call.thread].track))
            }
            _ if begin.minus(ready) < LATENCY => (Part::Latency, None, lane),
            _ => (Part::Unexplained, None, lane),
        }
    }

    pub(super) fn path(self, extent: Extent) -> CriticalPath {
        let recorded: Ends<'_> = &|node| self.graph.nodes[node].end;
        let (start, end) = (self.start(extent, recorded), self.end(extent, recorded));
        let (mut next, mut now) =
            (end.map(|end| end.node), end.map_or(start, |end| end.time(recorded)));
        let (duration, mut stretches) = (now.minus(start), Vec::<Stretch>::new());
        while let Some(id) = next.filter(|_| now > start) {
            let node = &self.graph.nodes[id];
            let ready = node.latest.map_or(start, recorded);
            let own = self.describe(self.graph.subject(id));
            for (from, (part, row, lane)) in
                [(node.begin, own), (ready, self.describe_lag(id, ready))]
            {
                let (from, duration) = (from.max(start), now.minus(from.max(start)));
                match stretches.last_mut() {
                    _ if duration == Nanos::ZERO => continue,
                    Some(later) if (later.part, later.row, later.lane) == (part, row, lane) => {
                        (later.start, later.duration) = (from, later.duration + duration)
                    }
                    _ => stretches.push(Stretch { part, row, lane, start: from, duration }),
                }
                now = from;
            }
            next = node.latest;
        }
        stretches.reverse();

        let mut times = FxHashMap::<_, Nanos>::default();
        stretches.iter().for_each(|it| *times.entry((it.part, it.row)).or_default() += it.duration);
        let contributor = |((part, row), time)| Contributor { part, row, time, if_doubled: None };
        let mut contributors = Vec::from_iter(by_key(times).into_iter().map(contributor));
        contributors.order_by_key(|contributor| Reverse(contributor.time));
        let (rank, step) = match extent {
            Extent::Step(id) => {
                let step = &self.scene.steps.steps[id];
                (step.rank, Some((step.row, step.number)))
            }
            Extent::Whole(rank, _) => (rank, None),
        };
        CriticalPath {
            rank,
            step,
            start,
            duration,
            stretches,
            contributors,
            what_if: None,
            all_steps: None,
        }
    }
}

impl CriticalPath {
    pub(crate) fn time_in(&self, part: Part) -> Nanos {
        self.contributors.iter().filter(|it| it.part == part).map(|it| it.time).sum()
    }
}
