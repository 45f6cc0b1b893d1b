//! Flow events as arrows, each of which has a slice at both ends.

use std::collections::VecDeque;

use super::gather::{Class, Entry, FlowPoint, Gathered, Role};

/// How many of the open flows of one id are searched for one of the same process.
const SEARCH_DEPTH: usize = 64;

/// A point, and the start and end of its slice.
type Bound = (FlowPoint, Option<(i64, i64)>);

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
            let is_slice = next.class == Class::Slice;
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
        bound.sort_unstable_by_key(|(point, _)| (point.key, point.time, point.role, point.lane));

        let mut ends = Vec::new();
        bound
            .chunk_by(|one, other| one.0.key == other.0.key)
            .for_each(|points| self.link(points, &mut ends));
        ends.sort_unstable_by_key(|end| (end.lane, end.time, end.arrow));
        ends
    }

    /// Adds the arrows of one id, which may be used again, even while a flow of it is open.
    fn link(&mut self, points: &[Bound], ends: &mut Vec<ArrowEnd>) {
        let count =
            |is_it: fn(Role) -> bool| points.iter().filter(|(point, _)| is_it(point.role)).count();
        // Match the oldest open flow, as in a queue, only if starts and ends are equally many. Otherwise one
        // lost end would shift every later match.
        let is_queue = count(|role| role == Role::Start) == count(|role| role >= Role::End);
        let mut open = VecDeque::new();
        for tied in points.chunk_by(|one, other| one.0.time == other.0.time) {
            let (starts, mut rest) =
                tied.split_at(tied.partition_point(|(point, _)| point.role == Role::Start));
            // What was open ends before its id is used again.
            while let ([next, later @ ..], false) = (rest, open.is_empty()) {
                self.follow(&mut open, *next, is_queue, ends);
                rest = later;
            }
            open.extend(starts);
            rest.iter().for_each(|next| self.follow(&mut open, *next, is_queue, ends));
        }
        let unended = open.iter().filter(|(point, _)| point.role == Role::Start);
        unended.for_each(|_| self.skipped.count("flows with no end"));
    }

    /// Takes one of the `open` flows on to `next`.
    fn follow(
        &mut self,
        open: &mut VecDeque<Bound>,
        next: Bound,
        is_queue: bool,
        ends: &mut Vec<ArrowEnd>,
    ) {
        let (point, slice) = next;
        let process = |point: &FlowPoint| self.lanes[point.lane as usize].process;
        let mut places = (0..open.len().min(SEARCH_DEPTH))
            .map(|step| if is_queue { step } else { open.len() - 1 - step });
        let own = places.clone().find(|place| process(&open[*place].0) == process(&point));
        let Some(place) = own.or_else(|| places.next()) else {
            return self.skipped.count("flows with no start");
        };
        let (before, earlier) = std::mem::replace(&mut open[place], next);
        if point.role != Role::Step {
            open.remove(place);
        }
        let Some(((tail, _), (start, end))) = earlier.zip(slice) else {
            return self.skipped.count("flows with no slice at one end");
        };
        // A viewer ties a later moment of a slice to whichever child ended last, so use its start.
        let is_same_slice = (before.lane, earlier) == (point.lane, slice);
        let head = if start >= tail && !is_same_slice {
            start
        } else {
            point.time.min(end - 1).max(start)
        };
        if head < tail {
            return self.skipped.count("flows into a slice that has ended");
        }
        let arrow = (ends.len() / 2) as u32;
        ends.push(ArrowEnd { lane: before.lane, time: tail, arrow, is_head: false });
        ends.push(ArrowEnd { lane: point.lane, time: head, arrow, is_head: true });
    }
}
