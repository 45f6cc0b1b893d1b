//! The numbering of frames, however they are recorded.

use rustc_hash::FxHashMap;
use tickscope_core::value::Fields;

use super::model::AnyModel;
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{
    Call, Ending, FrameId, Point, Restoring, RowIndex, Saving, Shape, SiteIndex, Slice,
};

#[derive(Debug, Default)]
pub(super) struct Frames {
    next_numbers: FxHashMap<RowIndex, u64>,
    /// The frame in progress, in each row whose frames are marked and not scoped.
    marked: FxHashMap<RowIndex, (u64, Point)>,
}

impl Frames {
    pub(super) fn save(&self, saving: &mut Saving, out: &mut Checkpoint) {
        for (&row, &number) in &self.next_numbers {
            out.next_frames.push(schema::Frame {
                row: saving.row(row),
                number,
                ..Default::default()
            });
        }
        for (&row, &(number, Point { track, time: start })) in &self.marked {
            out.marked_frames.push(schema::Frame {
                row: saving.row(row),
                number,
                start,
                track: saving.track(track),
            });
        }
    }

    pub(super) fn restore(&mut self, saved: &Checkpoint, restoring: &Restoring) -> Option<()> {
        for frame in saved.next_frames.items() {
            let schema::Frame { row, number, .. } = frame?;
            self.skip_to(restoring.row(row)?, number);
        }
        for frame in saved.marked_frames.items() {
            let schema::Frame { row, number, start: time, track } = frame?;
            self.marked.insert(
                restoring.row(row)?,
                (number, restoring.point(&schema::Point { track, time })?),
            );
        }
        Some(())
    }

    /// Gives the number of a frame that starts now.
    pub(super) fn start(&mut self, row: RowIndex, at: Point, model: &mut AnyModel<'_>) -> u64 {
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
        model: &mut AnyModel<'_>,
    ) {
        let (row, ending) = (model.catalog[site].row, Ending::Finished);
        let next = self.start(row, at, model);
        let Some((number, start)) = self.marked.insert(row, (next, at)) else { return };
        let (duration, shape) = (at.time.minus(start.time), Shape::Frame { number });
        model.sink.slice(&model.catalog, &Slice { site, start, duration, shape, ending, fields });
        let (frame, group) = (Some((number, start.time)), model.group_of(site, fields.0));
        if model.catalog.window.contains(start.time) {
            let lineage = model.root_on(start.track);
            let arguments = model.catalog.arguments(site, fields);
            model.sink.call(&Call {
                frame,
                group,
                arguments,
                lineage,
                ..Call::plain(row, start.time, duration)
            });
        }
    }
}
