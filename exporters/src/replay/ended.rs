//! What has come off a thread's stack, as slices and calls.

use tickscope_core::Nanos;
use tickscope_core::value::Fields;

use super::model::Model;
use super::stack::{Key, Open, Rare, Times};
use crate::model::{Call, Corrections, Ending, Lineage, Point, Shape, Sink, Slice, TrackIndex};

#[inline(always)]
pub(super) fn shape_of(open: &Open, depth: usize) -> Shape {
    let depth = depth as u32;
    let rare = open.rare.as_deref();
    match (rare.and_then(|rare| rare.frame), open.key) {
        (Some(number), _) => Shape::Frame { number },
        _ if open.overhangs => Shape::Overhang,
        (_, Key::Poll(_)) => {
            Shape::Poll { depth, wake_delay: rare.map_or(Nanos::ZERO, |rare| rare.wake_delay) }
        }
        _ => Shape::Scope { depth },
    }
}

#[inline(always)]
pub(super) fn add_to_tree(
    open: &Open,
    times: Times,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    let Some(tree) = &mut model.tree else { return };
    if !model.catalog.window.contains(open.start) {
        return;
    }
    let Some(rare) = open.rare.as_deref() else {
        return tree.add(open.path, times.duration, ending);
    };
    tree.add(open.path, times.duration.minus(rare.interrupted_lately), ending);
    let (overlap, listed_elsewhere) = (times.overlap, rare.passed_up);
    tree.correct(open.path, Corrections { overlap, listed_elsewhere, ..Corrections::default() });
    if let Some(displaced) = rare.displaced {
        let listed_elsewhere = times.duration.minus(overlap);
        tree.correct(displaced, Corrections { listed_elsewhere, ..Corrections::default() });
    }
}

#[inline(always)]
pub(super) fn draw(
    open: &Open,
    track: TrackIndex,
    times: Times,
    depth: usize,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    add_to_tree(open, times, ending, model);
    let fields = Fields(open.rare.as_ref().map_or(&[], |rare| &rare.fields));
    let (start, shape) = (Point { track, time: open.start }, shape_of(open, depth));
    let slice = Slice { site: open.site, start, duration: times.duration, shape, ending, fields };
    model.sink.slice(&model.catalog, &slice);
}

#[inline(always)]
fn call_of(
    open: &Open,
    Point { track, time: start }: Point,
    times: Times,
    ending: Ending,
) -> Call<'static> {
    let Times { duration, own, total, intervals, .. } = times;
    let total = if ending == Ending::Unfinished { Nanos::ZERO } else { total };
    Call {
        own,
        total,
        group_total: total,
        intervals,
        ending,
        lineage: Lineage { track: Some(track), id: open.id, parent: open.parent },
        ..Call::plain(open.row, start, duration)
    }
}

#[inline(always)]
pub(super) fn count(
    open: &Open,
    track: TrackIndex,
    times: Times,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    match open.rare.as_deref() {
        None if !model.catalog.window.contains(open.start) => {}
        None => model.sink.call(&call_of(open, Point { track, time: open.start }, times, ending)),
        Some(rare) => count_rare(open, rare, track, times, ending, model),
    }
    if ending == Ending::Unfinished {
        model.health.unfinished += u64::from(model.catalog.window.contains(open.first_start()));
    }
}

/// Once a call that outlasted another of its row has ended, the two are known to have overlapped.
pub(super) fn note_crossing(open: &Open, ending: Ending, model: &mut Model<impl Sink + ?Sized>) {
    if ending != Ending::Unfinished && open.rare.as_ref().is_some_and(|rare| rare.crosses_own_row) {
        model.catalog.note_overlap(open.row);
    }
}

#[inline(never)]
fn count_rare(
    open: &Open,
    rare: &Rare,
    track: TrackIndex,
    times: Times,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    note_crossing(open, ending, model);
    let mut call =
        call_of(open, Point { track, time: open.first_start() }, rare.earlier + times, ending);
    (call.frame, call.group) = (rare.frame.map(|number| (number, open.start)), rare.group);
    call.interrupted = rare.interrupted;
    if rare.group.is_some() && ending != Ending::Unfinished {
        call.group_total = call.duration.minus(rare.in_group);
    }
    match rare.piece.take() {
        Some(piece) => {
            model.health.unread_counters += piece.unread;
            let start = Point { track, time: open.start };
            model.operators.end_piece(piece, start, call, &model.catalog, model.sink.as_dyn());
        }
        None if !model.catalog.window.contains(call.start) => {}
        None => {
            let arguments = model.catalog.arguments(open.site, Fields(&rare.fields));
            model.sink.call(&Call { arguments, causes: rare.causes.as_deref(), ..call });
        }
    }
}
