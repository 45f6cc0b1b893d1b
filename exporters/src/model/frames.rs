//! The numbering of frames, however they are recorded.

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;

use super::{Call, Ending, FrameId, Model, Point, RowIndex, Shape, Sink, SiteIndex, Slice};
use crate::checkpoint::saved;

#[derive(Debug, Default)]
pub(super) struct Frames {
    next_numbers: FxHashMap<RowIndex, u64>,
    /// The frame in progress, in each row whose frames are marked and not scoped.
    marked: FxHashMap<RowIndex, (u64, Point)>,
}

saved!(Frames { next_numbers, marked });

impl Frames {
    /// Gives the number of a frame that starts now.
    pub(super) fn start(&mut self, row: RowIndex, at: Point, model: &mut Model<impl Sink>) -> u64 {
        let next = self.next_numbers.entry(row).or_default();
        let (number, process) =
            (std::mem::replace(next, next.saturating_add(1)), model.catalog[at.track].process);
        model.operators.frame_started(FrameId { process, row, number }, at.time);
        number
    }

    pub(super) fn skip_to(&mut self, row: RowIndex, number: u64) {
        self.next_numbers.insert(row, number);
    }

    /// Ends one frame, and starts the next.
    pub(super) fn mark(
        &mut self,
        site: SiteIndex,
        at: Point,
        fields: Fields<'_>,
        model: &mut Model<impl Sink>,
    ) {
        let (row, ending) = (model.catalog[site].row, Ending::Finished);
        let next = self.start(row, at, model);
        let Some((number, start)) = self.marked.insert(row, (next, at)) else { return };
        let (duration, shape) = (at.time.minus(start.time), Shape::Frame { number });
        model.sink.slice(&model.catalog, &Slice { site, start, duration, shape, ending, fields });
        let (own, total, frame) = (duration, duration, Some((number, start.time)));
        model.sink.call(&Call { row, duration, own, total, ending, polling: None, frame });
    }
}
