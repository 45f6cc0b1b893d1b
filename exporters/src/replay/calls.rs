//! Calls that run in several stretches, perhaps on several threads: futures and `tracing` spans.

mod ending;
mod saved;

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;
use tickscope_core::{Kind, Nanos, SpanId};

use super::model::AnyModel;
use super::stack::{Key, Open, Stack, Times};
use crate::model::{
    Counted, Detail, Drawn, Ending, GroupIndex, PathId, Point, Polling, RowIndex, Shape, SiteIndex,
    Slice, Step, TrackIndex,
};

/// How many closed spans can still be the start of an arrow.
const REMEMBERED_SPANS: usize = 1021;
/// How many durations of polls a call holds back, since a later field may change its group.
const HELD_POLLS: usize = 16;

/// What a call is inside, of its own row.
#[derive(Clone, Copy, Debug)]
enum Enclosing {
    Scope,
    Call(Key),
}

#[derive(Debug)]
struct Live {
    site: SiteIndex,
    row: RowIndex,
    group: Option<GroupIndex>,
    /// Where it was made, or else first ran.
    made: Point,
    /// It stays `None` for a span whose entries are calls of their own.
    first_run: Option<Point>,
    latest_run: Option<Point>,
    latest_end: Nanos,
    /// Stretches that have begun and not ended.
    running: u64,
    /// Whether the recording ended during one of them.
    is_interrupted: bool,
    polling: Polling,
    /// The durations of the polls that the statistics do not have yet.
    polls: Vec<Nanos>,
    own: Nanos,
    intervals: u64,
    enclosing: Option<Enclosing>,
    /// Whether its latest stretch is inside another call of its row, and of its group.
    is_nested: [bool; 2],
    /// The time of such stretches, which the other call has as its own busy time.
    nested_busy: [Nanos; 2],
    /// What scopes of its row inside it have added to the total.
    credited_inside: Nanos,
    /// What nested calls add to the totals of its row and its group if this call never finishes.
    deferred_total: Nanos,
    deferred_group_total: Nanos,
    fields: Vec<u8>,
    /// A span's first stretch. It is a scope if no other follows, and a poll if one does.
    held: Option<(Point, Nanos, Shape)>,
    frame: Option<u64>,
    /// Where the arrow starts if it first runs on another thread.
    parent: Option<Point>,
    /// Its explicit parent, and where that is in the call tree.
    parent_span: Option<(SpanId, PathId)>,
    /// The span that it was made in or under, which cannot close before it does.
    keeps_open: Option<SpanId>,
    /// Whether a span that keeps it open has run outside it since it was last entered.
    is_outlived: bool,
    /// Where its latest stretch is in the call tree.
    path: Option<PathId>,
    /// Spans that it follows from, waiting for it to run.
    causes: Vec<SpanId>,
    /// Its first wake since its latest stretch began.
    woken: Option<Nanos>,
}

impl Live {
    fn new(site: SiteIndex, row: RowIndex, made: Point) -> Self {
        Self {
            site,
            row,
            group: None,
            made,
            first_run: None,
            latest_run: None,
            latest_end: made.time,
            running: 0,
            is_interrupted: false,
            polling: Polling::default(),
            polls: Vec::new(),
            own: Nanos::ZERO,
            intervals: 0,
            enclosing: None,
            is_nested: [false; 2],
            nested_busy: [Nanos::ZERO; 2],
            keeps_open: None,
            is_outlived: false,
            credited_inside: Nanos::ZERO,
            deferred_total: Nanos::ZERO,
            deferred_group_total: Nanos::ZERO,
            fields: Vec::new(),
            held: None,
            frame: None,
            parent: None,
            parent_span: None,
            path: None,
            causes: Vec::new(),
            woken: None,
        }
    }

    fn slice(&self, (start, duration, shape): (Point, Nanos, Shape), ending: Ending) -> Slice<'_> {
        Slice { site: self.site, start, duration, shape, ending, fields: Fields(&self.fields) }
    }

    fn draw_poll(&self, (start, duration, shape): (Point, Nanos, Shape), model: &mut AnyModel<'_>) {
        let shape = match shape {
            Shape::Scope { depth } => Shape::Poll { depth, wake_delay: Nanos::ZERO },
            other => other,
        };
        model.sink.slice(&model.catalog, &self.slice((start, duration, shape), Ending::Finished));
    }

    fn begin_stretch(&mut self, at: Point, is_poll: bool, model: &mut AnyModel<'_>) {
        if let Some(first) = self.held.take() {
            self.draw_poll(first, model);
            model.catalog.note_async_spans(self.row);
        }
        self.polling.polls += u64::from(is_poll);
        self.running += 1;
        self.latest_run = Some(at);
    }

    fn pass_on_polls(&mut self, model: &mut AnyModel<'_>) {
        let start = self.first_run.unwrap_or(self.made);
        if model.catalog.window.contains(start.time) {
            model.count(Counted::Polls(self.row, self.group, &self.polls));
            let so_far = (start, self.latest_end.minus(start.time), Shape::Overhang);
            let call = &self.slice(so_far, Ending::Unfinished);
            model.draw(Drawn::Detail(Detail::Polls(call, self.group, &self.polls)));
        }
        self.polls.clear();
    }

    /// Counts a poll that is in the window, if its call began before that.
    fn count_if_earlier(&self, start: Nanos, duration: Nanos, model: &mut AnyModel<'_>) {
        let window = model.catalog.window;
        if self.first_run.is_some_and(|first| first.time < window.from) && window.contains(start) {
            let busy =
                self.is_nested.map(|is_nested| if is_nested { Nanos::ZERO } else { duration });
            model.count(Counted::Polls(self.row, self.group, &[duration]));
            let polling = busy.map(|busy| Polling { busy, polls: 1, ..Polling::default() });
            model.count(Counted::EarlierCall(self.row, self.group, polling));
        }
    }

    /// How long a span's stretch had to wait for its turn: as its own task was woken, or else as the
    /// poll around it was, if the span was waiting then.
    fn span_wake_delay(&mut self, now: Nanos, stack: &Stack) -> Nanos {
        let delay_of = |open: &Open| {
            let delay = open.rare.as_ref()?.wake_delay;
            (delay > Nanos::ZERO).then_some((open.start, delay))
        };
        let shared = || {
            let (start, delay) = self.first_run.and_then(|_| stack.nearest().find_map(delay_of))?;
            (self.latest_end <= start).then_some(delay)
        };
        let delay = self.woken.map(|woken| now.minus(woken)).or_else(shared);
        self.woken = None;
        delay.unwrap_or_default()
    }

    /// Lists the stretch that has just begun on `stack` in the call tree. One that runs away from its
    /// explicit parent goes under that; one that joins another thread's stretch goes beside that.
    fn list(&mut self, stack: &mut Stack, model: &mut AnyModel<'_>) {
        if let Some(tree) = &mut model.tree {
            let is_here = |span| stack.nearest().any(|open| open.key == Key::Span(span));
            let parent = self.parent_span.filter(|(span, _)| !is_here(*span)).map(|(_, path)| path);
            let joined = self.path.filter(|_| self.running > 0).map(|path| tree.caller_of(path));
            parent.or(joined).inspect(|parent| stack.list_under(*parent, tree));
        }
        if self.group.is_some() {
            stack.group_innermost(self.group, &mut model.tree);
        }
        self.path = stack.open().last().map(|open| open.path);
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
        let live = Live {
            parent,
            keeps_open: parent_span.or_else(current).filter(|_| !is_task),
            woken: is_task.then_some(at.time),
            parent_span: parent_span.and_then(|span| Some((span, self.path_of(span, model)?))),
            group: model.group_of(site, fields.0),
            fields: fields.0.to_vec(),
            ..Live::new(site, model.catalog[site].row, at)
        };
        self.live.insert(Key::Span(span), live.into());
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
        let live = self.live.entry(key).or_insert_with(|| Live::new(site, row, at).into());
        let is_entry = is_span && model.catalog[site].counts_entries && live.first_run.is_none();
        let enclosing = stack
            .nearest()
            .find(|open| open.row == row)
            .map(|open| if open.is_call() { Enclosing::Scope } else { Enclosing::Call(open.key) });
        // A future may be woken during its own poll, but waits for its turn only after it.
        let wake_delay = if is_span { live.span_wake_delay(at.time, stack) } else { wake_delay }
            .min(at.time.minus(live.latest_end));
        stack.push(key, site, row, outer, at.time, &mut model.tree);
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
        if live.frame.is_none() {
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
        times: Times,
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
        live.count_if_earlier(start.time, times.duration, model);
        live.own += times.own;
        live.intervals = live.intervals.saturating_add(times.intervals);
        live.credited_inside += times.duration.minus(times.total);
        // Before its first poll, a stretch is the set-up of a future.
        live.polls.extend((live.polling.polls > 0).then_some(times.duration));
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
