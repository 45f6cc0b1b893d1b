//! Operators that may still get pieces, to and from a checkpoint.

use super::{OPEN_OPERATORS, Operators, Waiting};
use crate::checkpoint::schema::{self, Checkpoint};
use crate::model::{Call, FrameId, Operator, Restoring, Saving, saved_group};
use crate::replay::piece::Piece;

impl Operators {
    pub(crate) fn save(&self, saving: &mut Saving, out: &mut Checkpoint) {
        for Waiting { operator, call, is_nested, is_freed } in &self.waiting {
            let Operator {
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
                ..
            } = operator.clone();
            let described =
                Piece { frame, name, inputs, output, bytes, flops, events, ..Piece::default() };
            out.operators.push(schema::Operator {
                row: saving.row(row),
                start,
                end,
                tracks: tracks.into_iter().map(|track| saving.track(track)).collect(),
                times: schema::Times {
                    duration: call.duration,
                    self_time: call.own,
                    total: call.total,
                    intervals: call.intervals,
                },
                group: saved_group(call.group),
                as_frame: call.frame.map(|(number, start)| schema::Frame {
                    number,
                    start,
                    ..Default::default()
                }),
                is_nested: *is_nested,
                is_freed: *is_freed,
                ..described.saved(saving)
            });
        }
        for &(FrameId { row, number, .. }, start, _) in &self.recent_frames {
            out.recent_frames.push(schema::Frame { row: saving.row(row), number, start, track: 0 });
        }
    }

    pub(crate) fn restore(&mut self, saved: &Checkpoint, restoring: &Restoring) -> Option<()> {
        for operator in saved.operators.items().take(2 * OPEN_OPERATORS) {
            let saved = operator?;
            let (id, row) = (self.next_id, restoring.row(saved.row)?);
            let [start, end] = [saved.start, saved.end].map(|time| restoring.moment(time));
            let tracks =
                saved.tracks.iter().map(|track| restoring.track(*track)).collect::<Option<_>>()?;
            let schema::Times { duration, self_time: own, total, intervals } = saved.times;
            let group = restoring.group(saved.group);
            let as_frame =
                saved.as_frame.as_ref().map(|frame| (frame.number, restoring.moment(frame.start)));
            let (is_nested, is_freed) = (saved.is_nested, saved.is_freed);
            let Piece { frame, name, inputs, output, bytes, flops, events, .. } =
                Piece::restored(saved, restoring)?;
            self.next_id.0 += 1;
            self.wait(Waiting {
                is_nested,
                is_freed,
                operator: Operator {
                    id,
                    row,
                    name,
                    frame,
                    start,
                    end,
                    tracks,
                    busy: duration,
                    nesting: None,
                    missed_frees: None,
                    inputs,
                    output,
                    bytes,
                    flops,
                    events,
                },
                call: Call {
                    own,
                    total,
                    intervals,
                    group,
                    frame: as_frame,
                    ..Call::plain(row, start, duration)
                },
            });
        }
        for frame in saved.recent_frames.items() {
            let schema::Frame { row, number, start, .. } = frame?;
            let frame = FrameId { process: restoring.process, row: restoring.row(row)?, number };
            self.frame_started(frame, restoring.moment(start));
        }
        Some(())
    }
}
