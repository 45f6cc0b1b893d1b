//! Operators: joining the pieces that threads ran, and finding where each input came from.
//!
//! Inputs are looked up when a piece begins, and outputs are noted when it ends. So an edge always
//! leads from a lower [`OperatorId`] to a higher one, however identities are reused.

mod frees;
mod saved;

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use tickscope_core::Nanos;
use tickscope_core::value::{Fields, Stored};

use super::last_writers::{LastWriter, LastWriters, range_of};
use super::piece::Piece;
use super::stack::Stack;
use crate::model::{
    Arguments, Call, Catalog, Counted, Drawn, Ending, FrameId, Input, NestId, Nesting, Operator,
    OperatorId, Point, ProcessIndex, RowIndex, Sink, SiteIndex, TrackIndex, push_field,
};
use crate::sort::OrderBy;

/// How many later operators may end before one takes no more pieces. Nested operators are counted apart
/// from the others, so that many inside one piece do not part it from the next.
const OPEN_OPERATORS: usize = 128;
/// How many frames may be in progress at once, and still have the operators of other threads.
const RECENT_FRAMES: usize = 64;

/// An operator that may still get pieces.
#[derive(Debug)]
struct Waiting {
    operator: Operator,
    call: Call<'static>,
    /// Its first piece was inside another operator.
    is_nested: bool,
    is_freed: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Operators {
    next_id: OperatorId,
    waiting: VecDeque<Waiting>,
    /// How many of them are nested.
    nested: usize,
    writers: LastWriters,
    /// Who wrote each part of the block that a thread is reallocating, by its offsets.
    moving: FxHashMap<TrackIndex, Vec<(Range<u64>, LastWriter)>>,
    next_nest: NestId,
    /// The time that open pieces have spent running the operators of other frames.
    in_other_frames: FxHashMap<NestId, Nanos>,
    /// Each with its start, and the id that the next operator had then.
    recent_frames: VecDeque<(FrameId, Nanos, OperatorId)>,
}

impl Operators {
    pub(super) fn frame_started(&mut self, frame: FrameId, start: Nanos) {
        if self.recent_frames.len() == RECENT_FRAMES
            && let Some((.., first_kept)) = self.recent_frames.pop_front()
        {
            self.writers.forget_before(first_kept);
        }
        self.recent_frames.push_back((frame, start, self.next_id));
    }

    /// The index in `waiting` of the operator that `piece` is part of, if any.
    ///
    /// It has the same type, name, frame and output, which has not been freed. Then either the two overlap in
    /// time, or the piece is a late thread's: it has the same inputs, and nothing has used the output yet.
    fn whole_of(&self, piece: &Piece, row: RowIndex, start: Point, end: Nanos) -> Option<usize> {
        let output = piece.output?.identities().0;
        let place = self.waiting.iter().rposition(|Waiting { operator, .. }| {
            operator.row == row
                && operator.output.is_some_and(|own| own.identities().0 == output)
                && (&operator.name, operator.frame) == (&piece.name, piece.frame)
        })?;
        let Waiting { operator: whole, is_freed, .. } = &self.waiting[place];
        let reads_output = |inputs: &[Input]| inputs.iter().any(|input| input.identity == output);
        let has_same_inputs = || {
            let identity = |input: &Input| input.identity;
            whole.inputs.iter().map(identity).eq(piece.inputs.iter().map(identity))
        };
        let was_read_by = |time: Nanos| {
            let mut later = self.waiting.range(place + 1..).map(|later| &later.operator);
            later.any(|later| later.end <= time && reads_output(&later.inputs))
        };
        let is_late_thread = || {
            !whole.tracks.contains(&start.track)
                && has_same_inputs()
                && !reads_output(&piece.inputs)
                && !was_read_by(start.time)
        };
        // Where threads share a heap, as on Windows, an output can be read and freed, and its address go to
        // an operator that was already running.
        let is_address_reused = || !has_same_inputs() && was_read_by(end);
        // On one thread, two that overlap are a recursion.
        let overlaps = start.time < whole.end && whole.tracks != [start.track];
        (!is_freed && (overlaps && !is_address_reused() || is_late_thread())).then_some(place)
    }

    fn wait(&mut self, waiting: Waiting) {
        self.nested += usize::from(waiting.is_nested);
        self.waiting.push_back(waiting);
    }

    /// Passes on the oldest operator of a sort, if there are too many. Earlier ones of other frames go first,
    /// so that a sink can tell when it has all of a frame.
    fn make_room(&mut self, is_nested: bool, catalog: &Catalog, sink: &mut dyn Sink) {
        let alike = if is_nested { self.nested } else { self.waiting.len() - self.nested };
        if alike <= OPEN_OPERATORS {
            return;
        }
        let is_alike = |other: &Waiting| other.is_nested == is_nested;
        let Some(oldest) = self.waiting.iter().find(|other| is_alike(other)) else { return };
        let frame = oldest.operator.frame;
        let must_go = |other: &Waiting| is_alike(other) || other.operator.frame != frame;
        while let Some(place) = self.waiting.iter().position(must_go)
            && let Some(leaving) = self.waiting.remove(place)
        {
            let is_last = is_alike(&leaving);
            self.nested -= usize::from(leaving.is_nested);
            leaving.pass_on(catalog, sink);
            if is_last {
                break;
            }
        }
    }

    /// A piece for the operator that is innermost on `stack`, and began at `start`.
    fn new_piece(&mut self, stack: &Stack, process: ProcessIndex, start: Nanos) -> Box<Piece> {
        let (mut piece, mut own_frame) = (Box::<Piece>::default(), None);
        for open in stack.nearest().skip(1) {
            let Some(rare) = open.rare.as_deref() else { continue };
            own_frame =
                own_frame.or(rare.frame.map(|number| FrameId { process, row: open.row, number }));
            if let Some(outer) = rare.piece.borrow_mut().as_mut() {
                self.next_nest.0 += 1;
                piece.frame = own_frame.or(outer.frame);
                piece.is_nested = true;
                piece.within =
                    Some((*outer.nest.get_or_insert(self.next_nest), piece.frame == outer.frame));
                return piece;
            }
        }
        let latest = || self.recent_frames.iter().rfind(|(_, began, _)| *began <= start);
        piece.frame = own_frame.or_else(|| latest().map(|(frame, ..)| *frame));
        piece
    }
}

/// Adds the nesting of a piece that has ended to that of its operator.
fn note_nesting(
    piece: &Piece,
    duration: Nanos,
    nesting: &mut Option<Box<Nesting>>,
    in_other_frames: &mut FxHashMap<NestId, Nanos>,
) {
    if let Some(nest) = piece.nest {
        let nesting = nesting.get_or_insert_default();
        nesting.holds.push(nest);
        nesting.in_other_frames += in_other_frames.remove(&nest).unwrap_or_default();
    }
    match piece.within {
        Some((nest, true)) => nesting.get_or_insert_default().within.push((nest, duration)),
        Some((nest, false)) => *in_other_frames.entry(nest).or_default() += duration,
        None => {}
    }
}

/// Counts an operator's call, with its name as its only field.
fn count_named(call: Call<'_>, name: &str, sink: &mut dyn Sink) {
    static KEYS: LazyLock<[String; 1]> = LazyLock::new(|| ["name".to_owned()]);
    let mut fields = Vec::new();
    if !name.is_empty() {
        push_field(0, Stored::Text(name), &mut fields);
    }
    sink.call(&Call { arguments: Arguments { keys: &*KEYS, fields: Fields(&fields) }, ..call });
}

impl Waiting {
    fn join(&mut self, piece: Piece, start: Point, end: Nanos) {
        let whole = &mut self.operator;
        (whole.start, whole.end) = (whole.start.min(start.time), whole.end.max(end));
        whole.busy += end.minus(start.time);
        if !whole.tracks.contains(&start.track) {
            whole.tracks.push(start.track);
        }
        for (sum, part) in [(&mut whole.bytes, piece.bytes), (&mut whole.flops, piece.flops)] {
            *sum = part.map(|part| part.saturating_add(sum.unwrap_or(0))).or(*sum);
        }
        for event in piece.events {
            match whole.events.iter_mut().find(|sum| sum.name == event.name) {
                Some(sum) => {
                    sum.count = sum.count.saturating_add(event.count);
                    sum.summed_rate += event.summed_rate;
                }
                None => whole.events.push(event),
            }
        }
        let duration = whole.end.minus(whole.start);
        let (start, group_total) = (whole.start, duration);
        self.call =
            Call { start, duration, own: duration, total: duration, group_total, ..self.call };
    }

    fn pass_on(self, catalog: &Catalog, sink: &mut dyn Sink) {
        if !catalog.window.contains(self.call.start) {
            return;
        }
        count_named(self.call, &self.operator.name, sink);
        sink.count(catalog, Counted::Operator(self.operator));
    }
}

impl Operators {
    /// Takes a record of the operator that is innermost on `stack`, provided that it belongs to `site`.
    /// `None` if the record is malformed.
    pub(super) fn describe(
        &mut self,
        stack: &mut Stack,
        site: SiteIndex,
        process: ProcessIndex,
        is_output: bool,
        description: &[u8],
        wants_arguments: bool,
    ) -> Option<()> {
        let Some(open) = stack.open().last().filter(|open| open.site == site) else {
            return Some(());
        };
        let begun = open.rare.as_ref().and_then(|rare| rare.piece.take());
        let mut piece = begun.unwrap_or_else(|| self.new_piece(stack, process, open.start));
        let result = piece.describe(is_output, description, &self.writers);
        stack.describe_innermost(|rare| {
            // At the first record too, since an operator that fails has no other.
            if wants_arguments && (is_output || rare.fields.is_empty()) {
                rare.fields = piece.slice_fields();
            }
            *rare.piece.get_mut() = Some(piece);
        });
        result
    }

    /// Takes a piece that has ended, and the call that it would be if it were all of its operator.
    #[inline(never)]
    #[allow(clippy::boxed_local, reason = "unboxing belongs here, and not in the loop over scopes")]
    pub(super) fn end_piece(
        &mut self,
        piece: Box<Piece>,
        start: Point,
        call: Call<'static>,
        catalog: &Catalog,
        sink: &mut dyn Sink,
    ) {
        let (mut piece, call) = (*piece, Call { start: start.time, ..call });
        if call.ending == Ending::Unfinished {
            piece.nest.iter().for_each(|nest| _ = self.in_other_frames.remove(nest));
            if catalog.window.contains(call.start) {
                count_named(call, &piece.name, sink);
            }
            return;
        }
        let (duration, mut nesting) = (call.duration, None);
        piece.note_duration(duration);
        let end = start.time + duration;
        let whole = self.whole_of(&piece, call.row, start, end);
        if sink.wants().edges {
            let noted = match whole {
                Some(place) => &mut self.waiting[place].operator.nesting,
                None => &mut nesting,
            };
            note_nesting(&piece, duration, noted, &mut self.in_other_frames);
            // A graph may keep millions of these lists.
            piece.inputs.shrink_to_fit();
        }
        if let Some(place) = whole {
            return self.waiting[place].join(piece, start, end);
        }

        let (is_nested, missed_frees) = (piece.is_nested, piece.missed_frees);
        let Piece { frame, name, inputs, mut arrows, output, bytes, flops, events, .. } = piece;
        let (id, at) = (self.next_id, (call.duration > Nanos::ZERO).then_some(start));
        self.next_id.0 += 1;
        if let Some(output) = output.filter(|_| sink.wants().edges) {
            self.writers.write(range_of(&output), LastWriter { id, at });
        }
        arrows.order_by_key(|writer| writer.id);
        arrows.dedup_by_key(|writer| writer.id);
        for (from, to) in arrows
            .iter()
            .filter_map(|writer| writer.at.zip(at))
            .filter(|(from, to)| from.time < to.time)
        {
            sink.draw(catalog, Drawn::Flow(from, to));
        }
        let (row, tracks, start) = (call.row, vec![start.track], start.time);
        let operator = Operator {
            id,
            row,
            name,
            frame,
            start,
            end,
            tracks,
            busy: duration,
            nesting,
            missed_frees,
            inputs,
            output,
            bytes,
            flops,
            events,
        };
        self.wait(Waiting { operator, call, is_nested, is_freed: false });
        self.make_room(is_nested, catalog, sink);
    }

    /// Passes on the operators that could still get pieces.
    pub(super) fn pass_on_all(&mut self, catalog: &Catalog, sink: &mut dyn Sink) {
        self.nested = 0;
        while let Some(waiting) = self.waiting.pop_front() {
            waiting.pass_on(catalog, sink);
        }
    }

    /// The process's recording is over, and with it the meaning of its identities.
    pub(super) fn end_process(&mut self, catalog: &Catalog, sink: &mut dyn Sink) {
        self.pass_on_all(catalog, sink);
        *self = Self { next_id: self.next_id, next_nest: self.next_nest, ..Self::default() };
    }
}
