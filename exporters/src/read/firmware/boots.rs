//! Puts a stream's frames in order, and finds where the firmware started again.

use tickscope_core::Ticks;
use tickscope_core::firmware::Position;
use tickscope_core::firmware::wire::{Header, Items};

use super::frames::Frame;

/// A frame, with how many of its first items have been sent before.
pub(super) type Placed = (Frame, usize);

/// What is known of the frames of one start of the firmware.
#[derive(Debug, Default)]
pub(super) struct Boot {
    latest: Option<Frame>,
    /// Where and when its frames have got to.
    end: (Position, Ticks),
    /// Frames that resent the items of an interrupted frame, which may itself still arrive. The innermost
    /// interruption is last.
    stand_ins: Vec<Frame>,
    /// Whether the latest frame was an interrupted one that arrived late.
    ends_late: bool,
}

/// Where a frame belongs.
pub(super) enum Added {
    GoesOn(Placed),
    /// The firmware has started again, with these frames.
    Restart(Vec<Placed>),
}

fn is_prefix(short: Items<'_>, long: Items<'_>) -> bool {
    short.eq(long.take(short.count()))
}

impl Boot {
    /// Whether `header` takes up exactly where the frames so far end.
    pub(super) fn is_continued_by(&self, header: &Header) -> bool {
        self.latest.is_some() && self.end == (header.position, header.time)
    }

    /// Whether a frame that goes back sends the latest one again.
    fn repeats_latest(&self, frame: &Frame) -> bool {
        self.latest.as_ref().is_some_and(|sent| {
            // The checksum goes on with every frame, also with one that is sent again.
            let (header, latest) =
                (Header { build: sent.header.build, ..frame.header }, sent.header);
            // Two identical first frames mean that the firmware restarted, not that one was resent.
            let may_repeat = match header.position == Position::default() {
                true => header.may_repeat && !latest.may_repeat && !self.ends_late,
                false => header.may_repeat || header == latest,
            };
            may_repeat
                && header.position == latest.position
                && is_prefix(sent.items(), frame.items())
        })
    }

    /// Whether a frame that goes back is an interrupted one. If so, it is no longer awaited.
    fn take_late(&mut self, frame: &Frame) -> bool {
        let Header { may_repeat, position, .. } = frame.header;
        let is_restart = may_repeat && position == Position::default();
        let found = self.stand_ins.iter().rposition(|stand_in| {
            !is_restart
                && stand_in.header.position == position
                && is_prefix(frame.items(), stand_in.items())
        });
        // If the late frame had itself interrupted another, that other one is still awaited.
        found.inspect(|at| self.stand_ins.truncate(at + usize::from(may_repeat))).is_some()
    }

    /// Adds a frame, unless it is of a later start.
    fn place(&mut self, frame: &Frame) -> Option<Placed> {
        let ((position, time), header) = (self.end, frame.header);
        let goes_on =
            self.latest.is_none() || header.position.since(position) < Position::MODULUS / 2;
        let is_repeat = !goes_on && self.repeats_latest(frame);
        let is_late = !goes_on && !is_repeat && self.take_late(frame);
        if !(goes_on && header.time >= time || is_repeat || is_late) {
            return None;
        }
        if goes_on && header.may_repeat {
            self.stand_ins.push(frame.clone());
        }
        let overlap = if goes_on { 0 } else { position.since(header.position) as usize };
        match frame.items().skip(overlap).last() {
            Some((position, time, _)) => self.end = (position.plus(1), time),
            None if goes_on => self.end = (header.position, header.time),
            None => {}
        }
        (self.ends_late, self.latest) = (is_late, Some(frame.clone()));
        Some((frame.clone(), overlap))
    }

    /// Takes the next frame of the stream. After a restart, this is about the new start.
    pub(super) fn add(&mut self, frame: &Frame) -> Added {
        if let Some(placed) = self.place(frame) {
            return Added::GoesOn(placed);
        }
        // If the firmware restarts with the same events as before, its first frame was mistaken for a late one.
        let Self { latest, ends_late, .. } = std::mem::take(self);
        let first =
            latest.filter(|first| ends_late && first.header.position == Position::default());
        let both = first.and_then(|first| Some(vec![self.place(&first)?, self.place(frame)?]));
        Added::Restart(both.unwrap_or_else(|| {
            *self = Self::default();
            Vec::from_iter(self.place(frame))
        }))
    }
}
