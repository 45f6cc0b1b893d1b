//! Calls that run in several stretches, perhaps on several threads: futures and `tracing` spans.

mod ending;
mod live;
mod saved;

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos, SpanId};

use super::model::AnyModel;
use super::stack::{Key, Open, Stack, Times};
use crate::model::{
    CallCauses, Detail, Drawn, Ending, GroupIndex, Interrupted, PathId, Point, Shape, SiteIndex,
    Step, TrackIndex,
};
use live::{Enclosing, Live, Spare};

/// How many closed spans can still be the start of an arrow.
const REMEMBERED_SPANS: usize = 1021;
/// How many durations of polls a call holds back, since a later field may change its group.
const HELD_POLLS: usize = 16;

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
    spare: Spare,
}

impl Calls {
    fn get(&mut self, key: Key) -> Option<&mut Live> {
        self.live.get_mut(&key).map(Box::as_mut)
    }

    /// Adds fields to a call, which may be running on `stack`. They replace those with the same keys,
    /// so that recording a field again and again takes no more room.
    pub(super) fn add_fields(
        &mut self,
        key: Key,
        added: Fields<'_>,
        stack: &mut Stack,
        model: &mut AnyModel<'_>,
    ) {
        let Some(live) = self.get(key) else { return };
        let (mut kept, mut rest) = (Vec::new(), Fields(&live.fields));
        while let (encoded, Some((key, _))) = (rest.0, rest.next()) {
            if { added }.all(|(replacement, _)| replacement != key) {
                kept.extend_from_slice(&encoded[..encoded.len() - rest.0.len()]);
            }
        }
        kept.extend_from_slice(added.0);
        live.fields = kept;
        let before = std::mem::replace(&mut live.group, model.group_of(live.site, &live.fields));
        if live.group != before && stack.open().last().is_some_and(|open| open.key == key) {
            stack.group_innermost(live.group, &mut model.tree);
            live.path = stack.open().last().map(|open| open.path);
        }
        if let Some(entry) = stack.find(key).filter(|open| open.is_call()).map(Open::rare) {
            entry.fields.clone_from(&live.fields);
            entry.group = live.group;
        }
        if live.is_nested[0] && live.group != before {
            self.note_nesting_in_group(key, stack);
        }
    }

    /// Works out whether the stretch of `key` on `stack` is inside another call of its group.
    fn note_nesting_in_group(&mut self, key: Key, stack: &Stack) -> Option<()> {
        let group = self.live.get(&key)?.group;
        let mut outwards = stack.nearest().skip_while(|open| open.key != key);
        let row = outwards.next()?.row;
        let is_nested = outwards.any(|open| open.row == row && self.group_of(open) == group);
        self.get(key)?.is_nested[1] = is_nested;
        Some(())
    }

    /// Notes that a span which keeps `first` open is running on `stack`. If `first` is not, its only entry
    /// may well have been all of it; and likewise for the spans that it keeps open.
    fn note_outlived(&mut self, first: SpanId, mut made: Nanos, stack: &Stack) {
        let mut next = Some(Key::Span(first));
        while let Some(key) = next.filter(|key| stack.nearest().all(|open| open.key != *key)) {
            let is_new = |live: &&mut Live| {
                live.made.time <= made && live.held.is_some() && !live.is_outlived
            };
            let Some(live) = self.get(key).filter(is_new) else { return };
            (live.is_outlived, made, next) = (true, live.made.time, live.keeps_open.map(Key::Span));
        }
    }

    /// When the latest entry about `span` was recorded, if that was its creation or an exit.
    pub(super) fn idle_since(&self, span: SpanId) -> Option<Nanos> {
        Some(self.live.get(&Key::Span(span))?.latest_end)
    }

    /// The time from the creation of `span` to its first entry.
    pub(super) fn time_to_enter(&self, span: SpanId) -> Nanos {
        let live = self.live.get(&Key::Span(span));
        live.and_then(|live| Some(live.first_run?.time.minus(live.made.time))).unwrap_or_default()
    }

    /// The group of what `open` is a stretch of.
    pub(super) fn group_of(&self, open: &Open) -> Option<GroupIndex> {
        if open.is_call() { open.rare.as_ref()?.group } else { self.live.get(&open.key)?.group }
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

    /// Where `span` is in the call tree. One that has not been entered stands under its own parent.
    fn path_of(&self, span: SpanId, model: &mut AnyModel<'_>) -> Option<PathId> {
        let (tree, live) = (model.tree.as_mut()?, self.live.get(&Key::Span(span))?);
        live.path.or_else(|| {
            let caller = live.parent_span.map_or(PathId::ROOT, |(_, path)| tree.adopted_by(path));
            Some(tree.find_or_add(caller, live.row, Step::Calls(live.group)))
        })
    }

    /// Makes a span on the thread of `stack`. `parent_span` is its explicit parent, or zero.
    pub(super) fn make_span(
        &mut self,
        (span, parent_span): (SpanId, SpanId),
        site: SiteIndex,
        at: Point,
        fields: Fields<'_>,
        stack: &Stack,
        model: &mut AnyModel<'_>,
    ) {
        let parent_span = Some(parent_span).filter(|parent| parent.0 != 0);
        let is_drawn_here =
            |open: &&Open| !open.overhangs && model.catalog[open.site].kind != Kind::Frame;
        let parent = match parent_span {
            // At its start, since later Perfetto would tie the arrow to its latest child.
            None => {
                stack.nearest().find(is_drawn_here).map(|open| Point { time: open.start, ..at })
            }
            Some(parent) => self.anchor(parent),
        };
        let current = || {
            stack
                .nearest()
                .find_map(|open| if let Key::Span(span) = open.key { Some(span) } else { None })
        };
        // Its id can only be in use if the close of the last span with it was dropped.
        if self.live.contains_key(&Key::Span(span)) {
            self.end_unclosed(Key::Span(span), at.time, Ending::Finished, model);
        }
        let is_task = model.catalog[site].is_task;
        let mut live = self.spare.take(site, model.catalog[site].row, at);
        live.parent = parent;
        if model.numbers_calls() {
            live.id = model.new_id();
            live.parent_id =
                parent_span.map_or(stack.current_call(), |span| self.id_of(Key::Span(span)));
        }
        live.keeps_open = parent_span.or_else(current).filter(|_| !is_task);
        live.woken = is_task.then_some(at.time);
        live.parent_span = parent_span.and_then(|span| Some((span, self.path_of(span, model)?)));
        live.group = model.group_of(site, fields.0);
        live.fields.extend_from_slice(fields.0);
        self.live.insert(Key::Span(span), live);
    }

    /// Draws an arrow from `cause` to the stretch of `span` that is running here, or to its next.
    pub(super) fn follow(
        &mut self,
        span: SpanId,
        cause: SpanId,
        now: Point,
        stack: &mut Stack,
        model: &mut AnyModel<'_>,
    ) {
        let from = self.anchor(cause);
        let Some(live) = self.get(Key::Span(span)).filter(|live| live.frame.is_none()) else {
            return;
        };
        match (from, stack.find(Key::Span(span))) {
            (Some(from), Some(open)) => {
                let to =
                    if from.time < open.start { Point { time: open.start, ..now } } else { now };
                draw_flow(from, to, model);
            }
            _ if model.sink.wants().edges => live.causes.push(cause),
            _ => {}
        }
    }

    /// Notes that the task which `span` stands for was woken.
    pub(super) fn wake(&mut self, span: SpanId, now: Nanos) {
        self.get(Key::Span(span)).map(|live| live.woken.get_or_insert(now));
    }

    /// Starts a stretch on `stack`, inside the scope `outer`. `frame` is its number if it begins one.
    pub(super) fn run(
        &mut self,
        Run { key, site, at, is_poll, wake_delay }: Run,
        frame: Option<u64>,
        (stack, outer): (&mut Stack, u64),
        model: &mut AnyModel<'_>,
    ) {
        let (row, is_span) = (model.catalog[site].row, matches!(key, Key::Span(_)));
        let live = self.live.entry(key).or_insert_with(|| self.spare.take(site, row, at));
        let is_entry = is_span && model.catalog[site].counts_entries && live.first_run.is_none();
        let enclosing = stack
            .nearest()
            .find(|open| open.row == row)
            .map(|open| if open.is_call() { Enclosing::Scope } else { Enclosing::Call(open.key) });
        // A future may be woken during its own poll, but waits for its turn only after it.
        let wake_delay = if is_span { live.span_wake_delay(at.time, stack) } else { wake_delay }
            .min(at.time.minus(live.latest_end));
        stack.push(key, site, row, outer, at.time, &mut model.tree);
        if model.numbers_calls() {
            live.number(is_entry, stack, model);
        }
        live.frame = frame.or(live.frame);
        if is_entry {
            stack.describe_innermost(|rare| {
                (rare.is_entry, rare.frame, rare.fields) = (true, frame, live.fields.clone())
            });
            live.list(stack, model);
            (live.latest_run, live.latest_end) = (Some(at), at.time);
        } else {
            if live.first_run.is_none() {
                (live.first_run, live.enclosing) = (Some(at), enclosing);
            }
            if wake_delay > Nanos::ZERO {
                stack.describe_innermost(|rare| rare.wake_delay = wake_delay);
            }
            live.list(stack, model);
            live.is_nested = [enclosing.is_some(), false];
            live.polling.wake_delay += wake_delay;
            live.polling.max_wake_delay = live.polling.max_wake_delay.max(wake_delay);
            live.begin_stretch(at, is_poll, model);
        }
        let parent = live.parent.take().filter(|parent| parent.track != at.track);
        let (keeps_open, made) = (live.keeps_open, live.made.time);
        if live.frame.is_none() && (parent.is_some() || !live.causes.is_empty()) {
            let causes = std::mem::take(&mut live.causes);
            let causes = causes.into_iter().filter_map(|cause| self.anchor(cause));
            causes.chain(parent).for_each(|from| draw_flow(from, at, model));
        }
        if enclosing.is_some() {
            self.note_nesting_in_group(key, stack);
        }
        keeps_open.inspect(|span| self.note_outlived(*span, made, stack));
    }

    /// Starts another stretch of a span that a poll had left entered.
    pub(super) fn resume(&mut self, key: Key, at: Point, model: &mut AnyModel<'_>) {
        self.get(key).into_iter().for_each(|live| live.begin_stretch(at, true, model));
    }

    /// Accounts for a stretch, or for the part of one before a suspension.
    pub(super) fn ran(
        &mut self,
        key: Key,
        start: Point,
        (times, interrupted): (Times, Interrupted),
        shape: Shape,
        model: &mut AnyModel<'_>,
    ) {
        let Some(live) = self.live.get_mut(&key) else { return };
        live.running = live.running.saturating_sub(1);
        live.latest_end = live.latest_end.max(start.time + times.duration);
        live.polling.busy += times.duration;
        for (sum, is_nested) in live.nested_busy.iter_mut().zip(live.is_nested) {
            *sum += if is_nested { times.duration } else { Nanos::ZERO };
        }
        live.count_if_earlier(start.time, [times.duration, interrupted.all], model);
        live.polling.interrupted += if live.is_nested[0] { Nanos::ZERO } else { interrupted.all };
        live.interrupted_own += interrupted.own;
        live.own += times.own;
        live.intervals = live.intervals.saturating_add(times.intervals);
        live.credited_inside += times.duration.minus(times.total);
        // Before its first poll, a stretch is the set-up of a future.
        live.polls
            .extend((live.polling.polls > 0).then_some(times.duration.minus(interrupted.all)));
        if live.polls.len() >= HELD_POLLS {
            live.pass_on_polls(model);
        }
        let stretch = (start, times.duration, shape);
        if matches!(key, Key::Span(_)) && live.polling.polls == 1 {
            live.held = Some(stretch);
            model.draw(Drawn::FirstEntry(&live.slice(stretch, Ending::Finished)));
        } else {
            live.draw_poll(stretch, model);
            let (poll, began) =
                (&live.slice(stretch, Ending::Finished), live.first_run.unwrap_or(start));
            model.draw(Drawn::Detail(Detail::PollOf(
                poll,
                live.group.is_some(),
                began.time,
                live.is_nested,
            )));
        }
    }

    /// What has been observed during the call of `key`.
    pub(super) fn causes_of(&mut self, key: Key) -> Option<&mut CallCauses> {
        Some(self.get(key)?.observed.get_or_insert_default())
    }

    /// Zero if it has ended.
    pub(super) fn id_of(&self, key: Key) -> u64 {
        self.live.get(&key).map_or(0, |live| live.id)
    }

    /// Numbers what a checkpoint left open.
    pub(super) fn number_all(&mut self, model: &mut AnyModel<'_>) {
        self.live.values_mut().for_each(|live| live.id = model.new_id());
    }

    pub(super) fn has_run(&self, key: Key) -> bool {
        self.live.get(&key).is_some_and(|live| live.first_run.is_some())
    }

    /// The track on which its latest stretch began.
    pub(super) fn latest_track(&self, key: Key) -> Option<TrackIndex> {
        Some(self.live.get(&key)?.latest_run?.track)
    }
}

fn draw_flow(from: Point, to: Point, model: &mut AnyModel<'_>) {
    if from.time < to.time {
        model.draw(Drawn::Flow(from, to));
    }
}
