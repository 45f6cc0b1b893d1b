//! Finds the frames in a stream, and where the firmware started again.

use tickscope_core::Ticks;
use tickscope_core::firmware::wire::{self, Header, Items, Scanned};
use tickscope_core::firmware::{BuildId, Position};

/// The frames of one start of the firmware.
#[derive(Debug, Default)]
pub(super) struct Boot<'a> {
    /// Each with how many of its first items have been sent before.
    pub(super) frames: Vec<(Header, Items<'a>, usize)>,
    /// Bytes that are damaged, or are other output.
    pub(super) other_bytes: u64,
    /// Frames that some other firmware sent.
    pub(super) other_frames: u64,
    /// Where and when its latest frame ended.
    end: (Position, Ticks),
    /// Frames that resent the items of an interrupted frame, which may itself still arrive. The innermost
    /// interruption is last.
    stand_ins: Vec<(Position, Items<'a>)>,
    /// Whether the latest frame was an interrupted one that arrived late.
    ends_late: bool,
}

fn is_prefix(short: Items<'_>, long: Items<'_>) -> bool {
    short.eq(long.take(short.count()))
}

impl<'a> Boot<'a> {
    pub(super) fn origin(&self) -> Ticks {
        self.frames.first().map(|(header, ..)| header.time).unwrap_or_default()
    }

    /// Whether a frame that goes back sends the latest one again.
    fn repeats_latest(&self, header: &Header, items: Items<'_>) -> bool {
        self.frames.last().is_some_and(|(latest, sent, _)| {
            // Two identical first frames mean that the firmware restarted, not that one was resent.
            let may_repeat = match header.position == Position::default() {
                true => header.may_repeat && !latest.may_repeat && !self.ends_late,
                false => header.may_repeat || header == latest,
            };
            may_repeat && header.position == latest.position && is_prefix(*sent, items)
        })
    }

    /// Whether a frame that goes back is an interrupted one. If so, it is no longer awaited.
    fn take_late(&mut self, header: &Header, items: Items<'_>) -> bool {
        let is_restart = header.may_repeat && header.position == Position::default();
        let found = self.stand_ins.iter().rposition(|(position, stand_in)| {
            !is_restart && *position == header.position && is_prefix(items, *stand_in)
        });
        // If the late frame had itself interrupted another, that other one is still awaited.
        found.inspect(|at| self.stand_ins.truncate(at + usize::from(header.may_repeat))).is_some()
    }

    /// Adds a frame, unless it is of a later start.
    fn add(&mut self, header: Header, items: Items<'a>) -> bool {
        let (position, time) = self.end;
        let goes_on =
            self.frames.is_empty() || header.position.since(position) < Position::MODULUS / 2;
        let is_repeat = !goes_on && self.repeats_latest(&header, items);
        let is_late = !goes_on && !is_repeat && self.take_late(&header, items);
        if !(goes_on && header.time >= time || is_repeat || is_late) {
            return false;
        }
        if goes_on && header.may_repeat {
            self.stand_ins.push((header.position, items));
        }
        let overlap = if goes_on { 0 } else { position.since(header.position) as usize };
        match items.skip(overlap).last() {
            Some((position, time, _)) => self.end = (position.plus(1), time),
            None if goes_on => self.end = (header.position, header.time),
            None => {}
        }
        self.ends_late = is_late;
        self.frames.push((header, items, overlap));
        true
    }

    /// Begins the next boot with this frame. If the firmware restarts with the same events as before, the new
    /// boot's first frame was mistaken for a late frame of this boot, and is moved over.
    fn next(&mut self, header: Header, items: Items<'a>) -> Self {
        let mut next = Self::default();
        if let Some(&(first, first_items, _)) = self.frames.last()
            && self.ends_late
            && first.position == Position::default()
            && next.add(first, first_items)
            && next.add(header, items)
        {
            self.frames.pop();
        } else {
            next = Self::default();
            next.add(header, items);
        }
        next
    }
}

pub(super) fn scan(mut rest: &[u8]) -> impl Iterator<Item = Scanned<'_>> {
    std::iter::from_fn(move || {
        let found = (!rest.is_empty()).then(|| wire::parse(rest))?;
        rest = match found {
            Scanned::Frame(len, ..) | Scanned::Other(len) => &rest[len..],
            Scanned::OtherVersion(_) => &rest[1..],
        };
        Some(found)
    })
}

/// Undoes what a terminal does to a link: it puts a carriage return before every line feed.
pub(super) fn without_added_returns(stream: Vec<u8>) -> Vec<u8> {
    let frames = |stream| scan(stream).filter(|found| matches!(found, Scanned::Frame(..))).count();
    let is_kept = |at: &usize| !stream[*at..].starts_with(b"\r\n");
    let restored: Vec<u8> = (0..stream.len()).filter(is_kept).map(|at| stream[at]).collect();
    if restored.len() < stream.len() && frames(&restored) > frames(&stream) {
        return restored;
    }
    stream
}

/// The starts of the firmware `build`; none if the stream has no frame of it.
pub(super) fn split(stream: &[u8], build: BuildId) -> Vec<Boot<'_>> {
    let (mut boots, mut boot) = (Vec::new(), Boot::default());
    for found in scan(stream) {
        match found {
            Scanned::Other(len) => boot.other_bytes += len as u64,
            Scanned::Frame(_, header, items) if header.build == build => {
                if !boot.add(header, items) {
                    let next = boot.next(header, items);
                    boots.push(std::mem::replace(&mut boot, next));
                }
            }
            Scanned::Frame(..) | Scanned::OtherVersion(_) => boot.other_frames += 1,
        }
    }
    boots.extend((!boot.frames.is_empty()).then_some(boot));
    boots
}
