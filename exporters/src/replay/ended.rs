//! What has come off a thread's stack, as slices and calls.

use tickscope_core::Nanos;
use tickscope_core::value::Fields;

use super::model::Model;
use super::stack::{Key, Open, Times};
use crate::model::{Call, Ending, Point, Shape, Sink, Slice, TrackIndex};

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
pub(super) fn draw(
    open: &Open,
    track: TrackIndex,
    duration: Nanos,
    depth: usize,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    if let Some(tree) = &mut model.tree {
        tree.add(open.path, duration, ending);
    }
    let fields = Fields(open.rare.as_ref().map_or(&[], |rare| &rare.fields));
    let (start, shape) = (Point { track, time: open.start }, shape_of(open, depth));
    model
        .sink
        .slice(&model.catalog, &Slice { site: open.site, start, duration, shape, ending, fields });
}

#[inline(always)]
pub(super) fn count(
    open: &Open,
    track: TrackIndex,
    times: Times,
    ending: Ending,
    model: &mut Model<impl Sink + ?Sized>,
) {
    let rare = open.rare.as_deref();
    let Times { duration, own, total } = rare.map_or(times, |rare| rare.earlier + times);
    let frame = rare.and_then(|rare| Some((rare.frame?, open.start)));
    let total = if ending == Ending::Unfinished { Nanos::ZERO } else { total };
    let call = Call { row: open.row, duration, own, total, ending, polling: None, frame };
    match rare.and_then(|rare| rare.piece.take()) {
        Some(piece) => {
            model.health.unread_counters += piece.unread;
            let start = Point { track, time: open.start };
            model.operators.end_piece(piece, start, call, &model.catalog, model.sink.as_dyn());
        }
        None => model.sink.call(&call),
    }
    model.health.unfinished += u64::from(ending == Ending::Unfinished);
}
