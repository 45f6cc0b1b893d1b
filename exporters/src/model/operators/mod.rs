//! Operators: joining the pieces that threads ran, and finding where each input came from.
//!
//! Inputs are looked up when a piece begins, and outputs are noted when it ends. So an edge always
//! leads from a lower [`OperatorId`] to a higher one, however identities are reused.

mod piece;
mod saved;
mod writers;

use std::collections::VecDeque;

use tickscope_core::Nanos;
use tickscope_core::operator::Operand;

pub(super) use piece::{Piece, SLICE_KEYS};
use writers::{Writer, Writers, range_of};

use super::stack::Stack;
use super::{Call, Ending, Model, Point, ProcessIndex, RowIndex, Sink, SiteIndex, TrackIndex};

/// How many later operators may end before one takes no more pieces.
const OPEN_OPERATORS: usize = 128;
/// How many frames may be in progress at once, and still have the operators of other threads.
const RECENT_FRAMES: usize = 64;

/// Counts operators in the order in which their first pieces ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct OperatorId(pub u64);

/// One frame of one process.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId {
    /// Its process.
    pub process: ProcessIndex,
    /// Its row.
    pub row: RowIndex,
    /// Its number there.
    pub number: u64,
}

/// Something that an operator reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// The first identity that it covers.
    pub identity: u64,
    /// Its dimensions.
    pub shape: Box<[usize]>,
    /// The latest earlier operator that wrote it, if any did.
    pub source: Option<OperatorId>,
}

/// What a hardware or software counter saw of an operator, on all its threads.
#[derive(Clone, Debug, PartialEq)]
pub struct EventCount {
    /// The counter's name.
    pub name: String,
    /// How often its event happened.
    pub count: u64,
    /// The bytes that each event stands for.
    pub bytes_each: Option<u64>,
    /// Each thread's own events per second, summed.
    pub summed_rate: f64,
}

/// A node of an operator graph.
#[derive(Clone, Debug)]
pub struct Operator {
    /// Higher than that of any operator that it reads from.
    pub id: OperatorId,
    /// Its type.
    pub row: RowIndex,
    /// Its name; it may be empty.
    pub name: String,
    /// The frame that was open on its thread, or else the latest to start before it.
    pub frame: Option<FrameId>,
    /// The earliest start on any thread.
    pub start: Nanos,
    /// The latest end.
    pub end: Nanos,
    /// The threads that ran it.
    pub tracks: Vec<TrackIndex>,
    /// What it reads.
    pub inputs: Vec<Input>,
    /// What it writes.
    pub output: Option<Operand>,
    /// The bytes that it says it moves.
    pub bytes: Option<u64>,
    /// The floating-point operations that it says it does.
    pub flops: Option<u64>,
    /// What the counters saw.
    pub events: Vec<EventCount>,
}

/// An operator that may still get pieces.
#[derive(Debug)]
struct Waiting {
    operator: Operator,
    call: Call,
}

#[derive(Debug, Default)]
pub(super) struct Operators {
    next_id: OperatorId,
    waiting: VecDeque<Waiting>,
    writers: Writers,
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

    /// The place of the operator that `piece` is more of.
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

/// Takes a record of the operator that is innermost on `stack`, provided that it belongs to `site`.
pub(super) fn describe(
    stack: &mut Stack,
    site: SiteIndex,
    track: TrackIndex,
    is_output: bool,
    description: &[u8],
    model: &mut Model<impl Sink>,
) {
    let Some(open) = stack.open().last().filter(|open| open.site == site) else { return };
    let new_piece = || {
        let outside =
            || stack.nearest().skip(1).filter_map(|open| Some((open.row, open.rare.as_deref()?)));
        let process = model.catalog[track].process;
        let own =
            outside().find_map(|(row, rare)| Some(FrameId { process, row, number: rare.frame? }));
        let latest = || {
            model
                .operators
                .recent_frames
                .iter()
                .rfind(|(_, start, _)| *start <= open.start)
                .map(|(frame, ..)| *frame)
        };
        let is_nested = outside().any(|(_, rare)| rare.piece.borrow().is_some());
        Box::new(Piece { frame: own.or_else(latest), is_nested, ..Piece::default() })
    };
    let mut piece = open.rare.as_ref().and_then(|rare| rare.piece.take()).unwrap_or_else(new_piece);
    if piece.describe(is_output, description, &model.operators.writers).is_none() {
        model.health.unreadable_bytes += description.len() as u64;
    }
    stack.describe_innermost(|rare| {
        // At the first record too, since an operator that fails has no other.
        if model.sink.wants().arguments && (is_output || rare.fields.is_empty()) {
            rare.fields = piece.slice_fields();
        }
        *rare.piece.get_mut() = Some(piece);
    });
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
        self.call = Call { duration, own: duration, total: duration, ..self.call };
    }

    fn pass_on(self, model: &mut Model<impl Sink>) {
        model.sink.call(&self.call);
        model.sink.operator(&model.catalog, self.operator);
    }
}

impl<S: Sink> Model<S> {
    /// Takes a piece that has ended, and the call that it would be if it were all of its operator.
    #[inline(never)]
    pub(super) fn end_piece(&mut self, mut piece: Piece, start: Point, call: Call) {
        self.health.unread_counters += piece.unread;
        if piece.is_nested || call.ending == Ending::Unfinished {
            return self.sink.call(&call);
        }
        piece.note_duration(call.duration);
        let (operators, end) = (&mut self.operators, start.time + call.duration);
        if let Some(place) = operators.whole_of(&piece, call.row, start) {
            return operators.waiting[place].join(piece, start, end);
        }

        let Piece { frame, name, inputs, mut arrows, output, bytes, flops, events, .. } = piece;
        let (id, at) = (operators.next_id, (call.duration > Nanos::ZERO).then_some(start));
        operators.next_id.0 += 1;
        if let Some(output) = output.filter(|_| self.sink.wants().edges) {
            operators.writers.write(range_of(&output), Writer { id, at });
        }
        arrows.sort_unstable_by_key(|writer| writer.id);
        arrows.dedup_by_key(|writer| writer.id);
        for (from, to) in arrows
            .iter()
            .filter_map(|writer| writer.at.zip(at))
            .filter(|(from, to)| from.time < to.time)
        {
            self.sink.flow(&self.catalog, from, to);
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
        operators.waiting.push_back(Waiting { operator, call });
        if operators.waiting.len() > OPEN_OPERATORS {
            operators.waiting.pop_front().into_iter().for_each(|oldest| oldest.pass_on(self));
        }
    }

    /// Passes on the operators that could still get pieces, for figures that are wanted now.
    pub fn count_waiting_operators(&mut self) {
        std::mem::take(&mut self.operators.waiting)
            .into_iter()
            .for_each(|waiting| waiting.pass_on(self));
    }

    /// The process's recording is over, and with it the meaning of its identities.
    pub(super) fn end_operators(&mut self) {
        self.count_waiting_operators();
        self.operators = Operators { next_id: self.operators.next_id, ..Operators::default() };
    }
}
