//! Flow events as arrows, each of which has a slice at both ends.

use super::gather::{Class, Entry, FlowPoint, Gathered, Role};

/// One end of an arrow.
#[derive(Clone, Copy, Debug)]
pub(super) struct ArrowEnd {
    pub(super) lane: u32,
    pub(super) time: i64,
    pub(super) arrow: u32,
    pub(super) is_head: bool,
}

/// Walks a lane, and knows which of its slices are open and are drawn on it.
struct Sweep<'a> {
    ahead: &'a [Entry],
    /// Each one's start and end.
    open: Vec<(i64, i64)>,
}

impl Sweep<'_> {
    /// The start and end of the slice that `point` belongs to.
    fn slice_of(&mut self, point: &FlowPoint) -> Option<(i64, i64)> {
        while let [next, rest @ ..] = self.ahead {
            // One of no length is over before an arrow can be tied to it.
            let is_slice = next.class == Class::Slice && next.end > next.start;
            if is_slice && (next.start > point.time) {
                break;
            }
            while is_slice && self.open.pop_if(|(_, end)| *end <= next.start).is_some() {}
            // One that outlasts another around it goes on a lane of its own, where no arrow can reach.
            if is_slice && self.open.last().is_none_or(|(_, end)| next.end <= *end) {
                self.open.push((next.start, next.end));
            }
            self.ahead = rest;
        }
        while self.open.pop_if(|(_, end)| *end < point.time).is_some() {}
        let around = self.open.last().copied();
        if point.role != Role::EndAtNext || around.is_some_and(|(start, _)| start == point.time) {
            return around;
        }
        self.ahead.first().map(|next| (next.start, next.end))
    }
}

impl Gathered {
    /// The ends of every arrow, by lane. The lanes must be arranged.
    pub(super) fn arrows(&mut self) -> Vec<ArrowEnd> {
        let mut points = std::mem::take(&mut self.flows);
        points.sort_unstable_by_key(|point| (point.lane, point.time));
        let mut bound = Vec::with_capacity(points.len());
        for on_lane in points.chunk_by(|one, other| one.lane == other.lane) {
            let mut sweep =
                Sweep { ahead: &self.lanes[on_lane[0].lane as usize].entries, open: Vec::new() };
            bound.extend(on_lane.iter().map(|point| (*point, sweep.slice_of(point))));
        }
        drop(points);
        bound.sort_unstable_by_key(|(point, _)| (point.key, point.time, point.role));

        let mut ends = Vec::new();
        for (place, (point, slice)) in bound.iter().enumerate() {
            let neighbour = |place: Option<usize>| {
                bound.get(place?).filter(|(other, _)| other.key == point.key)
            };
            if point.role == Role::Start {
                if neighbour(Some(place + 1)).is_none_or(|(next, _)| next.role == Role::Start) {
                    self.skipped.count("flows with no end");
                }
                continue;
            }
            let Some((before, tail)) =
                neighbour(place.checked_sub(1)).filter(|(before, _)| before.role <= Role::Step)
            else {
                self.skipped.count("flows with no start");
                continue;
            };
            // A viewer ties a later moment of a slice to whichever child ended last, so use its start.
            let head = tail.zip(*slice).map(|((tail, _), (head, end))| {
                (tail, if head > tail { head } else { point.time.min(end - 1) })
            });
            match head.filter(|(tail, head)| tail < head) {
                Some((tail, head)) => {
                    let arrow = (ends.len() / 2) as u32;
                    ends.push(ArrowEnd { lane: before.lane, time: tail, arrow, is_head: false });
                    ends.push(ArrowEnd { lane: point.lane, time: head, arrow, is_head: true });
                }
                None => self.skipped.count("flows with no slice at one end"),
            }
        }
        ends.sort_unstable_by_key(|end| (end.lane, end.time, end.arrow));
        ends
    }
}
