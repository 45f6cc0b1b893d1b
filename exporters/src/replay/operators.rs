//! Operators: joining the pieces that threads ran, and finding where each input came from.
//!
//! Inputs are looked up when a piece begins, and outputs are noted when it ends. So an edge always
//! leads from a lower [`OperatorId`] to a higher one, however identities are reused.

mod saved;

use std::collections::VecDeque;
use std::sync::LazyLock;

use tickscope_core::Nanos;
use tickscope_core::value::{Fields, Stored};

use super::last_writers::{LastWriter, LastWriters, range_of};
use super::piece::Piece;
use super::stack::Stack;
use crate::model::{
    Arguments, Call, Catalog, Counted, Drawn, Ending, FrameId, Input, Operator, OperatorId, Point,
    ProcessIndex, RowIndex, Sink, SiteIndex, push_field,
};
use crate::sort::OrderBy;

/// How many later operators may end before one takes no more pieces.
const OPEN_OPERATORS: usize = 128;
/// How many frames may be in progress at once, and still have the operators of other threads.
const RECENT_FRAMES: usize = 64;

/// An operator that may still get pieces.
#[derive(Debug)]
struct Waiting {
    operator: Operator,
    call: Call<'static>,
}

#[derive(Debug, Default)]
pub(crate) struct Operators {
    next_id: OperatorId,
    waiting: VecDeque<Waiting>,
    writers: LastWriters,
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
    /// It has the same type, name, frame and output. Then either the two overlap in time, or the piece
    /// is a late thread's: it has the same inputs, and nothing has used the output yet.
    fn whole_of(&self, piece: &Piece, row: RowIndex, start: Point) -> Option<usize> {
        let output = piece.output?.identities().0;
        let place = self.waiting.iter().rposition(|Waiting { operator, .. }| {
            operator.row == row
                && operator.output.is_some_and(|own| own.identities().0 == output)
                && (&operator.name, operator.frame) == (&piece.name, piece.frame)
        })?;
        let whole = &self.waiting[place].operator;
        let reads_output = |inputs: &[Input]| inputs.iter().any(|input| input.identity == output);
        let is_late_thread = || {
            let identity = |input: &Input| input.identity;
            let mut later = self.waiting.range(place + 1..).map(|later| &later.operator);
            !whole.tracks.contains(&start.track)
                && whole.inputs.iter().map(identity).eq(piece.inputs.iter().map(identity))
                && !reads_output(&piece.inputs)
                && !later.any(|later| later.end <= start.time && reads_output(&later.inputs))
        };
        (start.time < whole.end || is_late_thread()).then_some(place)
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
        &self,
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
        let new_piece = || {
            let outside = || {
                stack.nearest().skip(1).filter_map(|open| Some((open.row, open.rare.as_deref()?)))
            };
            let own = outside()
                .find_map(|(row, rare)| Some(FrameId { process, row, number: rare.frame? }));
            let latest = || {
                self.recent_frames
                    .iter()
                    .rfind(|(_, start, _)| *start <= open.start)
                    .map(|(frame, ..)| *frame)
            };
            let is_nested = outside().any(|(_, rare)| rare.piece.borrow().is_some());
            Box::new(Piece { frame: own.or_else(latest), is_nested, ..Piece::default() })
        };
        let mut piece =
            open.rare.as_ref().and_then(|rare| rare.piece.take()).unwrap_or_else(new_piece);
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
        let mut piece = *piece;
        if piece.is_nested || call.ending == Ending::Unfinished {
            if catalog.window.contains(call.start) {
                count_named(call, &piece.name, sink);
            }
            return;
        }
        piece.note_duration(call.duration);
        let end = start.time + call.duration;
        if let Some(place) = self.whole_of(&piece, call.row, start) {
            return self.waiting[place].join(piece, start, end);
        }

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
            inputs,
            output,
            bytes,
            flops,
            events,
        };
        self.waiting.push_back(Waiting { operator, call });
        if self.waiting.len() > OPEN_OPERATORS {
            self.waiting.pop_front().into_iter().for_each(|oldest| oldest.pass_on(catalog, sink));
        }
    }

    /// Passes on the operators that could still get pieces.
    pub(super) fn pass_on_all(&mut self, catalog: &Catalog, sink: &mut dyn Sink) {
        while let Some(waiting) = self.waiting.pop_front() {
            waiting.pass_on(catalog, sink);
        }
    }

    /// The process's recording is over, and with it the meaning of its identities.
    pub(super) fn end_process(&mut self, catalog: &Catalog, sink: &mut dyn Sink) {
        self.pass_on_all(catalog, sink);
        *self = Self { next_id: self.next_id, ..Self::default() };
    }
}
