//! Finds the frames in a stream, and where the firmware started again.

use tickscope_core::Ticks;
use tickscope_core::firmware::wire::{self, Front, Header, Items};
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
    /// The position of a frame whose sending was interrupted, and which may yet arrive.
    interrupted: Option<Position>,
}

impl Boot<'_> {
    pub(super) fn origin(&self) -> Ticks {
        self.frames.first().map(|(header, ..)| header.time).unwrap_or_default()
    }

    /// How many of a frame's items this already has; `None` if the frame is of a later start.
    fn overlap(&mut self, header: &Header) -> Option<usize> {
        let Some((latest, ..)) = self.frames.last() else { return Some(0) };
        let (position, time) = self.end;
        if header.position.since(position) < Position::MODULUS / 2 {
            return (header.time >= time).then_some(0);
        }
        let is_sent_twice = header == latest && header.position != Position::default();
        let is_late = self.interrupted.take_if(|start| *start == header.position).is_some();
        (header.may_repeat || is_late || is_sent_twice)
            .then(|| position.since(header.position) as usize)
    }
}

pub(super) fn fronts(mut rest: &[u8]) -> impl Iterator<Item = Front<'_>> {
    std::iter::from_fn(move || {
        let front = (!rest.is_empty()).then(|| wire::parse(rest))?;
        rest = match front {
            Front::Frame(len, ..) | Front::Other(len) => &rest[len..],
            Front::OtherVersion(_) => &rest[1..],
        };
        Some(front)
    })
}

/// The starts of the firmware `build`; none if the stream has no frame of it.
pub(super) fn split(stream: &[u8], build: BuildId) -> Vec<Boot<'_>> {
    let (mut boots, mut boot) = (Vec::new(), Boot::default());
    for front in fronts(stream) {
        match front {
            Front::Other(len) => boot.other_bytes += len as u64,
            Front::Frame(_, header, items) if header.build == build => {
                let overlap = boot.overlap(&header).unwrap_or_else(|| {
                    boots.push(std::mem::take(&mut boot));
                    0
                });
                if header.may_repeat {
                    boot.interrupted = Some(header.position);
                }
                match items.skip(overlap).last() {
                    Some((position, time, _)) => boot.end = (position.plus(1), time),
                    None if overlap == 0 => boot.end = (header.position, header.time),
                    None => {}
                }
                boot.frames.push((header, items, overlap));
            }
            Front::Frame(..) | Front::OtherVersion(_) => boot.other_frames += 1,
        }
    }
    boots.extend((!boot.frames.is_empty()).then_some(boot));
    boots
}
