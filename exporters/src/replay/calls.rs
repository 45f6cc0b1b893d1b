//! Calls that run in several stretches, perhaps on several threads: futures and `tracing` spans.

mod saved;

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{Nanos, SpanId};

use super::model::AnyModel;
use super::stack::{Key, Times};
use crate::model::{
    Call, Drawn, Ending, Point, Polling, RowIndex, Shape, SiteIndex, Slice, TrackIndex,
};
use crate::sort::OrderBy;

/// How many closed spans can still be the start of an arrow.
const REMEMBERED_SPANS: usize = 1021;

/// What a call is inside, of its own row.
#[derive(Clone, Copy, Debug)]
pub(super) enum Enclosing {
    Scope,
    Call(Key),
}

#[derive(Debug)]
struct Live {
    site: SiteIndex,
    row: RowIndex,
    /// Where it was made, or else first ran.
    made: Point,
    first_run: Option<Point>,
    latest_run: Option<Point>,
    latest_end: Nanos,
    /// Stretches that have begun and not ended.
    running: u64,
    polling: Polling,
    own: Nanos,
    enclosing: Option<Enclosing>,
    /// What scopes of its row inside it have added to the total.
    credited_inside: Nanos,
    /// What nested calls of the same row add to the total and busy time if this call never finishes.
    deferred_total: Nanos,
    deferred_busy: Nanos,
    fields: Vec<u8>,
    /// A span's first stretch. It is a scope if no other follows, and a poll if one does.
    held: Option<(Point, Nanos, Shape)>,
    frame: Option<u64>,
    /// Where the arrow starts if it first runs on another thread.
    parent: Option<Point>,
    /// Spans that it follows from, waiting for it to run.
    causes: Vec<SpanId>,
}

impl Live {
    fn new(site: SiteIndex, row: RowIndex, made: Point) -> Self {
        Self {
            site,
            row,
            made,
            first_run: None,
            latest_run: None,
            latest_end: made.time,
            running: 0,
            polling: Polling::default(),
            own: Nanos::ZERO,
            enclosing: None,
            credited_inside: Nanos::ZERO,
            deferred_total: Nanos::ZERO,
            deferred_busy: Nanos::ZERO,
            fields: Vec::new(),
            held: None,
            frame: None,
            parent: None,
            causes: Vec::new(),
        }
    }

    fn draw(
        &self,
        (start, duration, shape): (Point, Nanos, Shape),
        ending: Ending,
        model: &mut AnyModel<'_>,
    ) {
        let fields = Fields(if matches!(shape, Shape::Poll { .. }) { &[] } else { &self.fields });
        let slice = Slice { site: self.site, start, duration, shape, ending, fields };
        model.sink.slice(&model.catalog, &slice);
    }
}

/// How a stretch began.
pub(super) struct Run {
    pub(super) key: Key,
    pub(super) site: SiteIndex,
    pub(super) at: Point,
    /// False for the set-up of a future.
    pub(super) is_poll: bool,
    pub(super) wake_delay: Nanos,
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    live: FxHashMap<Key, Box<Live>>,
    closed_spans: Vec<Option<(SpanId, Point)>>,
}

fn as_poll(shape: Shape) -> Shape {
    match shape {
        Shape::Scope { depth } => Shape::Poll { depth, wake_delay: Nanos::ZERO },
        other => other,
    }
}

impl Calls {
    fn get(&mut self, key: Key) -> Option<&mut Live> {
        self.live.get_mut(&key).map(Box::as_mut)
    }

    /// Adds fields to a call. They replace those with the same keys, so that recording a field again
    /// and again takes no more room.
    pub(super) fn add_fields(&mut self, key: Key, added: Fields<'_>) {
        let Some(live) = self.get(key) else { return };
        let (mut kept, mut rest) = (Vec::new(), Fields(&live.fields));
        while let (encoded, Some((key, _))) = (rest.0, rest.next()) {
            if { added }.all(|(replacement, _)| replacement != key) {
                kept.extend_from_slice(&encoded[..encoded.len() - rest.0.len()]);
            }
        }
        kept.extend_from_slice(added.0);
        live.fields = kept;
    }

    /// Where an arrow from `span` starts: in its latest stretch.
    pub(super) fn anchor(&self, span: SpanId) -> Option<Point> {
        let closed = || {
            (*self.closed_spans.get(span.0 as usize % REMEMBERED_SPANS)?)
                .filter(|(id, _)| *id == span)
        };
        match self.live.get(&Key::Span(span)) {
            Some(live) => live.latest_run.filter(|_| live.frame.is_none()),
            None => closed().map(|(_, point)| point),
        }
    }

    pub(super) fn make_span(
        &mut self,
        span: SpanId,
        site: SiteIndex,
        at: Point,
        parent: Option<Point>,
        fields: Fields<'_>,
        model: &mut AnyModel<'_>,
    ) {
        // Its id can only be in use if the close of the last span with it was dropped.
        if self.live.contains_key(&Key::Span(span)) {
            self.end_unclosed(Key::Span(span), at.time, Ending::Finished, model);
        }
        let live = Live::new(site, model.catalog[site].row, at);
        self.live
            .insert(Key::Span(span), Box::new(Live { parent, fields: fields.0.to_vec(), ..live }));
    }

    /// Draws an arrow from `cause` to the stretch of `span` that is running here, or to its next.
    pub(super) fn follow(
        &mut self,
        span: SpanId,
        cause: SpanId,
        now: Point,
        model: &mut AnyModel<'_>,
    ) {
        let from = self.anchor(cause);
        let Some(live) = self.get(Key::Span(span)).filter(|live| live.frame.is_none()) else {
            return;
        };
        match (from, live.latest_run) {
            (Some(from), Some(run)) if live.running > 0 && run.track == now.track => {
                draw_flow(from, if from.time < run.time { run } else { now }, model);
            }
            _ if model.sink.wants().edges => live.causes.push(cause),
            _ => {}
        }
    }

    /// Starts a stretch, and returns its wake delay. `first` is called only for a call's first stretch, and
    /// returns what encloses the call and its frame number.
    pub(super) fn run(
        &mut self,
        run: Run,
        first: impl FnOnce() -> (Option<Enclosing>, Option<u64>),
        model: &mut AnyModel<'_>,
    ) -> Nanos {
        let row = model.catalog[run.site].row;
        let live =
            self.live.entry(run.key).or_insert_with(|| Live::new(run.site, row, run.at).into());
        if live.first_run.is_none() {
            live.first_run = Some(run.at);
            (live.enclosing, live.frame) = first();
        }
        if let Some((start, duration, shape)) = live.held.take() {
            live.draw((start, duration, as_poll(shape)), Ending::Finished, model);
        }
        // A future may be woken during its own poll, but waits for its turn only after it.
        let wake_delay = run.wake_delay.min(run.at.time.minus(live.latest_end));
        live.polling.wake_delay += wake_delay;
        live.polling.max_wake_delay = live.polling.max_wake_delay.max(wake_delay);
        live.polling.polls += u64::from(run.is_poll);
        live.running += 1;
        live.latest_run = Some(run.at);

        let parent = live.parent.take().filter(|parent| parent.track != run.at.track);
        if live.frame.is_none() {
            let causes = std::mem::take(&mut live.causes);
            let causes = causes.into_iter().filter_map(|cause| self.anchor(cause));
            causes.chain(parent).for_each(|from| draw_flow(from, run.at, model));
        }
        wake_delay
    }

    /// Accounts for a stretch, or for the part of one before a suspension.
    pub(super) fn ran(
        &mut self,
        key: Key,
        start: Point,
        times: Times,
        shape: Shape,
        model: &mut AnyModel<'_>,
    ) {
        let Some(live) = self.live.get_mut(&key) else { return };
        live.running = live.running.saturating_sub(1);
        live.latest_end = live.latest_end.max(start.time + times.duration);
        live.polling.busy += times.duration;
        live.own += times.own;
        live.credited_inside += times.duration.minus(times.total);
        if matches!(key, Key::Span(_)) && live.polling.polls == 1 {
            live.held = Some((start, times.duration, shape));
            model.draw(Drawn::FirstEntry(live.site, start.time, times.duration));
        } else {
            live.draw((start, times.duration, as_poll(shape)), Ending::Finished, model);
        }
    }

    pub(super) fn end(&mut self, key: Key, now: Nanos, ending: Ending, model: &mut AnyModel<'_>) {
        let Some(live) = self.live.remove(&key) else { return };
        let start = live.first_run.unwrap_or(live.made);
        // A span stays alive while anything refers to it, so its close says little about its work.
        let has_run = matches!(key, Key::Span(_)) && live.first_run.is_some();
        let end = if has_run && ending == Ending::Finished { live.latest_end } else { now };
        let duration = end.minus(start.time);
        let shape = match (live.frame, live.held) {
            (Some(number), _) => Shape::Frame { number },
            (None, Some((_, _, shape))) => shape,
            (None, None) => Shape::Lifetime(live.polling),
        };
        let drawn = live.held.map_or(duration, |(_, duration, _)| duration);
        live.draw((start, drawn, shape), ending, model);

        let (mut total, mut busy) = match ending {
            Ending::Unfinished => (live.deferred_total, live.deferred_busy),
            _ => (duration.minus(live.credited_inside), live.polling.busy),
        };
        // A call nested in another of its row must not add its time twice. An enclosing call keeps that time
        // aside, in case it never finishes.
        match live.enclosing {
            Some(Enclosing::Scope) => (total, busy) = (Nanos::ZERO, Nanos::ZERO),
            Some(Enclosing::Call(outer)) => {
                let busy = std::mem::take(&mut busy);
                if let Some(outer) = self.get(outer) {
                    outer.deferred_total += std::mem::take(&mut total);
                    outer.deferred_busy += busy;
                }
            }
            None => {}
        }
        let polling =
            matches!(shape, Shape::Lifetime(_)).then_some(Polling { busy, ..live.polling });
        let frame = live.frame.map(|number| (number, start.time));
        model.sink.call(&Call {
            row: live.row,
            duration,
            own: live.own,
            total,
            ending,
            polling,
            frame,
        });
        model.health.unfinished += u64::from(ending == Ending::Unfinished);

        if let (Key::Span(span), Some(point), None) = (key, live.latest_run, live.frame) {
            self.closed_spans.resize(REMEMBERED_SPANS, None);
            self.closed_spans[span.0 as usize % REMEMBERED_SPANS] = Some((span, point));
        }
    }

    /// Ends every call, as the end of a recording does. `interrupted` were running at the time.
    pub(super) fn end_all(&mut self, now: Nanos, interrupted: &[Key], model: &mut AnyModel<'_>) {
        interrupted.iter().for_each(|key| self.end(*key, now, Ending::Unfinished, model));
        let mut rest: Vec<_> =
            self.live.iter().map(|(key, live)| (live.made.time, *key, live.held)).collect();
        // Latest first, so that a call ends before any that it is inside.
        rest.order_by_key(|(made, ..)| std::cmp::Reverse(*made));
        for (_, key, held) in rest {
            // A span that was entered once and exited counts as finished, even though it was never closed.
            let ending = if held.is_some() { Ending::Finished } else { Ending::Unfinished };
            self.end_unclosed(key, now, ending, model);
        }
    }

    /// About how much memory they take.
    pub(super) fn bytes(&self) -> usize {
        let each = |live: &Live| {
            size_of::<Live>() + 64 + live.fields.capacity() + 8 * live.causes.capacity()
        };
        self.live.values().map(|live| each(live)).sum()
    }

    /// Ends the half that has been idle for longest, as the end of a recording would. Gives their number.
    pub(super) fn abandon_half(&mut self, model: &mut AnyModel<'_>) -> usize {
        let mut idle: Vec<_> = self
            .live
            .iter()
            .map(|(key, live)| (live.running > 0, live.latest_end, *key, live.held.is_some()))
            .collect();
        idle.order_by_key(|(is_running, since, ..)| (*is_running, *since));
        idle.truncate(idle.len().div_ceil(2));
        for &(_, since, key, has_worked) in &idle {
            self.end_unclosed(
                key,
                since,
                if has_worked { Ending::Finished } else { Ending::Unfinished },
                model,
            );
        }
        idle.len()
    }

    /// Ends a call that has no end of its own. One that never ran is then no call at all.
    fn end_unclosed(&mut self, key: Key, now: Nanos, ending: Ending, model: &mut AnyModel<'_>) {
        if self.get(key).is_some_and(|live| live.first_run.is_none()) {
            self.live.remove(&key);
        }
        self.end(key, now, ending, model);
    }

    /// The site and the start of each call that may still have work to do.
    pub(super) fn in_progress(&self) -> impl Iterator<Item = (SiteIndex, Nanos)> {
        let working = self.live.values().filter(|live| live.held.is_none());
        working.filter_map(|live| Some((live.site, live.first_run?.time)))
    }

    pub(super) fn has_run(&self, key: Key) -> bool {
        self.live.get(&key).is_some_and(|live| live.first_run.is_some())
    }

    /// Whether the call is already running on `track`, so that entering it again changes nothing.
    pub(super) fn is_running_on(&self, key: Key, track: TrackIndex) -> bool {
        self.live.get(&key).is_some_and(|live| {
            live.running > 0 && live.latest_run.is_some_and(|run| run.track == track)
        })
    }
}

fn draw_flow(from: Point, to: Point, model: &mut AnyModel<'_>) {
    if from.time < to.time {
        model.draw(Drawn::Flow(from, to));
    }
}
