//! The segments of threads and the work of streams as one graph, which can be run again at other speeds.

use tickscope_core::Nanos;

use super::ids::{NodeId, SegmentId, WorkId};
use super::scene::Scene;
use super::waits::WaitCause;

/// What a node stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Subject {
    Segment(SegmentId),
    Work(WorkId),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Node {
    /// When it began to run: for a segment that waits, when the wait was over.
    pub(super) begin: Nanos,
    pub(super) end: Nanos,
    /// Of the nodes that it needs, the one that ended last.
    pub(super) latest: Option<NodeId>,
}

#[derive(Debug)]
pub(super) struct Graph {
    /// The segments, and then the work.
    pub(super) nodes: Vec<Node>,
    segments: usize,
    /// Each node comes after all that it needs.
    order: Vec<NodeId>,
    /// A node, and one that it needs; in that order.
    edges: Vec<(NodeId, NodeId)>,
}

impl Graph {
    pub(super) fn new(scene: &Scene) -> Self {
        let (segments, work) = (&scene.hosts.segments, &scene.devices.work);
        let extents = segments
            .iter()
            .map(|it| (it.start, it.end))
            .chain(work.iter().map(|it| (it.start, it.end)));
        let nodes = Vec::from_iter(extents.map(|(begin, end)| Node { begin, end, latest: None }));
        let mut graph =
            Self { nodes, segments: segments.len(), order: Vec::new(), edges: Vec::new() };
        graph.add_edges(scene);

        // Work has its turn when it begins, since it may begin just before the end of what it follows.
        let key = |id: &NodeId| {
            let (node, is_work) = (&graph.nodes[*id], id.position() >= graph.segments);
            (if is_work { node.begin } else { node.end }, is_work)
        };
        let mut order = Vec::from_iter((0..graph.nodes.len()).map(NodeId::at));
        order.sort_by_key(key);
        let mut turns = vec![0; order.len()];
        (0u32..).zip(&order).for_each(|(turn, id)| turns[*id] = turn);
        // Times that contradict an edge would make a cycle.
        graph.edges.retain(|(node, needed)| turns[*needed] < turns[*node]);
        graph.edges.sort_by_key(|(node, _)| turns[*node]);
        for &(id, needed) in &graph.edges {
            let ready = graph.nodes[needed].end;
            if graph.nodes[id].latest.is_none_or(|latest| ready > graph.nodes[latest].end) {
                let node = &mut graph.nodes[id];
                node.latest = Some(needed);
                node.begin =
                    if id.position() < graph.segments { node.begin.max(ready) } else { node.begin };
            }
        }
        Self { order, ..graph }
    }

    fn add_edges(&mut self, Scene { hosts, devices, waits, .. }: &Scene) {
        let first_work = self.segments;
        let of_work = |id: WorkId| NodeId::at(first_work + id.position());
        for thread in &hosts.threads {
            let later = thread.segments.clone().skip(1);
            self.edges
                .extend(later.map(|position| (NodeId::at(position), NodeId::at(position - 1))));
        }
        for wait in &waits.of_hosts {
            for &work in &wait.work {
                // A device's clock may put the end of the work just after that of the wait.
                let node = &mut self.nodes[of_work(work)];
                node.end = node.end.min(hosts.segments[wait.segment].end).max(node.begin);
                self.edges.push((Self::of_segment(wait.segment), of_work(work)));
            }
        }
        for stream in &devices.streams {
            // The nodes of a CUDA graph may overlap, so each follows the last that had ended before it did.
            let mut earlier = Vec::<WorkId>::new();
            for &id in &stream.work {
                let end = devices.work[id].end;
                let ended = earlier.partition_point(|other| devices.work[*other].end <= end);
                self.edges
                    .extend(earlier[..ended].last().map(|other| (of_work(id), of_work(*other))));
                earlier.extend((ended == earlier.len()).then_some(id));
            }
        }
        for id in devices.ids() {
            let work = &devices.work[id];
            let Some(launch) = work.launch.map(|launch| &hosts.slices[launch]) else { continue };
            let blocks =
                hosts.segment_before(launch.thread, launch.end).and_then(|it| waits.in_segment(it));
            let issued = match blocks {
                Some(wait) if wait.cause == WaitCause::BlockingCopy => launch.start,
                _ => launch.end,
            };
            let segment = hosts.segment_before(launch.thread, issued.min(work.start));
            self.edges.extend(segment.map(|segment| (of_work(id), Self::of_segment(segment))));
        }
        self.edges
            .extend(waits.of_streams.iter().map(|(id, other)| (of_work(*id), of_work(*other))));
        let of_threads = waits.of_threads.iter();
        self.edges.extend(
            of_threads.map(|(id, other)| (Self::of_segment(*id), Self::of_segment(*other))),
        );
    }

    pub(super) fn of_segment(id: SegmentId) -> NodeId {
        NodeId::at(id.position())
    }

    pub(super) fn of_work(&self, id: WorkId) -> NodeId {
        NodeId::at(self.segments + id.position())
    }

    pub(super) fn subject(&self, id: NodeId) -> Subject {
        match id.position().checked_sub(self.segments) {
            Some(position) => Subject::Work(WorkId::at(position)),
            None => Subject::Segment(SegmentId::at(id.position())),
        }
    }

    /// When each node would end if it ran `speed` times as fast. The time from when it was ready until it
    /// began stays as it was, so that at its own speed it ends when it did.
    pub(super) fn ends(&self, speed: &dyn Fn(Subject) -> f64) -> Vec<Nanos> {
        let (mut ends, mut edges) =
            (vec![Nanos::ZERO; self.nodes.len()], self.edges.iter().peekable());
        for &id in &self.order {
            let Node { begin, end, latest } = self.nodes[id];
            let needed = std::iter::from_fn(|| edges.next_if(|(node, _)| *node == id));
            let ready = needed.map(|(_, needed)| ends[*needed]).max().unwrap_or_default();
            let was_ready = latest.map_or(Nanos::ZERO, |latest| self.nodes[latest].end);
            let time = Nanos((end.minus(begin).0 as f64 / speed(self.subject(id))).round() as u64);
            ends[id] = (ready + begin + time).minus(was_ready);
        }
        ends
    }
}
