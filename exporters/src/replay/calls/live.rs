//! A future or a span that has not ended.

use tickscope_core::value::Fields;
use tickscope_core::{Nanos, SpanId};

use crate::model::{
    CallCauses, Counted, Detail, Drawn, Ending, GroupIndex, PathId, Point, Polling, RowIndex,
    Shape, SiteIndex, Slice,
};
use crate::replay::model::AnyModel;
use crate::replay::stack::{Key, Open, Stack};

/// How many ended calls keep their memory for later ones, and the most bytes of fields in each.
const SPARE_CALLS: usize = 16;
const SPARE_FIELD_BYTES: usize = 64;

/// What a call is inside, of its own row.
#[derive(Clone, Copy, Debug)]
pub(super) enum Enclosing {
    Scope,
    Call(Key),
}

#[derive(Debug)]
pub(super) struct Live {
    pub(super) site: SiteIndex,
    pub(super) row: RowIndex,
    pub(super) group: Option<GroupIndex>,
    /// Its id and its parent's, if calls are numbered.
    pub(super) id: u64,
    pub(super) parent_id: u64,
    /// Where it was made, or else first ran.
    pub(super) made: Point,
    /// It stays `None` for a span whose entries are calls of their own.
    pub(super) first_run: Option<Point>,
    pub(super) latest_run: Option<Point>,
    pub(super) latest_end: Nanos,
    /// Stretches that have begun and not ended.
    pub(super) running: u64,
    /// Whether the recording ended during one of them.
    pub(super) is_interrupted: bool,
    pub(super) polling: Polling,
    /// The durations of the polls that the statistics do not have yet.
    pub(super) polls: Vec<Nanos>,
    pub(super) own: Nanos,
    /// The part of that which a firmware's interrupts took.
    pub(super) interrupted_own: Nanos,
    pub(super) intervals: u64,
    pub(super) enclosing: Option<Enclosing>,
    /// Whether its latest stretch is inside another call of its row, and of its group.
    pub(super) is_nested: [bool; 2],
    /// The time of such stretches, which the other call has as its own busy time.
    pub(super) nested_busy: [Nanos; 2],
    /// What scopes of its row inside it have added to the total.
    pub(super) credited_inside: Nanos,
    /// What nested calls add to the totals of its row and its group if this call never finishes.
    pub(super) deferred_total: Nanos,
    pub(super) deferred_group_total: Nanos,
    pub(super) fields: Vec<u8>,
    /// A span's first stretch. It is a scope if no other follows, and a poll if one does.
    pub(super) held: Option<(Point, Nanos, Shape)>,
    pub(super) frame: Option<u64>,
    /// Where the arrow starts if it first runs on another thread.
    pub(super) parent: Option<Point>,
    /// Its explicit parent, and where that is in the call tree.
    pub(super) parent_span: Option<(SpanId, PathId)>,
    /// The span that it was made in or under, which cannot close before it does.
    pub(super) keeps_open: Option<SpanId>,
    /// Whether a span that keeps it open has run outside it since it was last entered.
    pub(super) is_outlived: bool,
    /// Where its latest stretch is in the call tree.
    pub(super) path: Option<PathId>,
    /// Spans that it follows from, waiting for it to run.
    pub(super) causes: Vec<SpanId>,
    /// Its first wake since its latest stretch began.
    pub(super) woken: Option<Nanos>,
    /// What was observed during its stretches.
    pub(super) observed: Option<Box<CallCauses>>,
}

impl Live {
    #[inline(always)]
    fn new(site: SiteIndex, row: RowIndex, made: Point) -> Self {
        Self {
            site,
            row,
            group: None,
            id: 0,
            parent_id: 0,
            made,
            first_run: None,
            latest_run: None,
            latest_end: made.time,
            running: 0,
            is_interrupted: false,
            polling: Polling::default(),
            polls: Vec::new(),
            own: Nanos::ZERO,
            interrupted_own: Nanos::ZERO,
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
            observed: None,
        }
    }

    pub(super) fn slice(
        &self,
        (start, duration, shape): (Point, Nanos, Shape),
        ending: Ending,
    ) -> Slice<'_> {
        Slice { site: self.site, start, duration, shape, ending, fields: Fields(&self.fields) }
    }

    pub(super) fn draw_poll(
        &self,
        (start, duration, shape): (Point, Nanos, Shape),
        model: &mut AnyModel<'_>,
    ) {
        let shape = match shape {
            Shape::Scope { depth } => Shape::Poll { depth, wake_delay: Nanos::ZERO },
            other => other,
        };
        model.sink.slice(&model.catalog, &self.slice((start, duration, shape), Ending::Finished));
    }

    pub(super) fn begin_stretch(&mut self, at: Point, is_poll: bool, model: &mut AnyModel<'_>) {
        if let Some(first) = self.held.take() {
            self.draw_poll(first, model);
            model.catalog.note_async_spans(self.row);
        }
        self.polling.polls += u64::from(is_poll);
        self.running += 1;
        self.latest_run = Some(at);
    }

    pub(super) fn pass_on_polls(&mut self, model: &mut AnyModel<'_>) {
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
    pub(super) fn count_if_earlier(
        &self,
        start: Nanos,
        [duration, interrupted]: [Nanos; 2],
        model: &mut AnyModel<'_>,
    ) {
        let window = model.catalog.window;
        if self.first_run.is_some_and(|first| first.time < window.from) && window.contains(start) {
            let busy =
                self.is_nested.map(|is_nested| if is_nested { Nanos::ZERO } else { duration });
            model.count(Counted::Polls(self.row, self.group, &[duration.minus(interrupted)]));
            let polling = busy.map(|busy| Polling {
                busy,
                polls: 1,
                interrupted: interrupted.min(busy),
                ..Polling::default()
            });
            model.count(Counted::EarlierCall(self.row, self.group, polling));
        }
    }

    /// How long a span's stretch had to wait for its turn: as its own task was woken, or else as the
    /// poll around it was, if the span was waiting then.
    pub(super) fn span_wake_delay(&mut self, now: Nanos, stack: &Stack) -> Nanos {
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

    /// Numbers the stretch that has just begun on `stack`. An `is_entry` is a call of its own.
    pub(super) fn number(&mut self, is_entry: bool, stack: &mut Stack, model: &mut AnyModel<'_>) {
        if is_entry || self.id == 0 {
            self.id = model.new_id();
        }
        let around = stack.number_innermost(self.id);
        if self.first_run.is_none() && self.parent_id == 0 {
            self.parent_id = around;
        }
    }

    /// Lists the stretch that has just begun on `stack` in the call tree. One that runs away from its
    /// explicit parent goes under that; one that joins another thread's stretch goes beside that.
    pub(super) fn list(&mut self, stack: &mut Stack, model: &mut AnyModel<'_>) {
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

/// Calls that have ended. Most spans are short, and reusing these saves each of them up to three allocations.
#[derive(Debug, Default)]
#[allow(clippy::vec_box, reason = "the boxes are what is reused")]
pub(super) struct Spare(Vec<Box<Live>>);

impl Spare {
    /// A call that has not run.
    pub(super) fn take(&mut self, site: SiteIndex, row: RowIndex, made: Point) -> Box<Live> {
        let Some(mut live) = self.0.pop() else { return Live::new(site, row, made).into() };
        live.polls.clear();
        live.fields.clear();
        let (polls, fields) = (std::mem::take(&mut live.polls), std::mem::take(&mut live.fields));
        *live = Live { polls, fields, ..Live::new(site, row, made) };
        live
    }

    pub(super) fn keep(&mut self, live: Box<Live>) {
        if self.0.len() < SPARE_CALLS && live.fields.capacity() <= SPARE_FIELD_BYTES {
            self.0.push(live);
        }
    }
}
