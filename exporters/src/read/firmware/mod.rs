//! The stream that firmware drains, or a copy of its RAM, named by the ELF file that made it.

mod boots;
mod doubts;
mod elf;
mod events;
mod frames;
mod live;
mod open;
mod replay;
mod schedule;
mod sites;
mod source;
mod symbols;
mod tracks;

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::sync::Arc;

use tickscope_core::Nanos;

use super::transcode::{Source, Transcoder};
use super::{ReadError, ReadOptions};
use crate::replay::Replay;
use boots::{Added, Boot, Placed};
use elf::Firmware;
use frames::Found;
pub use live::{LiveStream, Piece};
use replay::{Player, Skipped};
use source::{Refusal, source};

/// Whether a file that starts with these bytes is a stream. Other output may come first, so given an
/// ELF, any file is worth searching, unless it looks like a trace that is merged with one.
pub(super) fn is_stream(start: &[u8], options: &ReadOptions) -> bool {
    let may_be_json = matches!(start.trim_ascii_start(), [b'{' | b'[', rest @ ..] if matches!(rest.trim_ascii_start().first(), Some(b'{' | b'"')));
    let mut has_frame = false;
    frames::scan(start, true, |found| has_frame |= !matches!(found, Found::Other(_)));
    has_frame || options.elf.is_some() && !may_be_json
}

/// Whether `bytes` are a copy of the RAM of the firmware that `options` name.
pub fn is_dump(bytes: &[u8], options: &ReadOptions) -> bool {
    Firmware::open(options).is_ok_and(|firmware| firmware.ring_in(bytes).is_some())
}

/// The frames of one start, and what else came with them.
#[derive(Default)]
struct Start {
    frames: Vec<Placed>,
    skipped: Skipped,
}

/// The starts of `firmware` in a stream, if there are any.
fn split(stream: &[u8], firmware: &Firmware) -> Result<Vec<Start>, Refusal> {
    let (mut starts, mut start) = (Vec::new(), Start::default());
    let (mut boot, mut refusal) = (Boot::default(), Refusal::NoFrame);
    frames::scan(stream, true, |found| match found {
        Found::Other(len) => start.skipped.other_bytes += len as u64,
        Found::Frame(frame) if firmware.has_sent(&frame.header) => match boot.add(&frame) {
            Added::GoesOn(frame) => start.frames.push(frame),
            Added::Restart(frames) => {
                starts.push(std::mem::replace(&mut start, Start { frames, ..Start::default() }))
            }
        },
        Found::Frame(frame) => {
            // The checksum has only now reached the code that differs.
            if boot.is_continued_by(&frame.header) {
                start.skipped.other_frames += std::mem::take(&mut start.frames).len() as u64;
                boot = Boot::default();
            }
            (start.skipped.other_frames, refusal) =
                (start.skipped.other_frames + 1, Refusal::OtherBuild);
        }
        Found::OtherVersion(version) => {
            (start.skipped.other_frames, refusal) =
                (start.skipped.other_frames + 1, Refusal::OtherVersion(version));
        }
    });
    match starts.last_mut() {
        _ if !start.frames.is_empty() => starts.push(start),
        Some(last) => {
            last.skipped.other_bytes += start.skipped.other_bytes;
            last.skipped.other_frames += start.skipped.other_frames;
        }
        None => return Err(refusal),
    }
    Ok(starts)
}

pub(super) fn read(
    mut input: impl Read,
    options: &ReadOptions,
    model: &mut dyn Replay,
) -> Result<(), ReadError> {
    let firmware = Arc::new(Firmware::open(options)?);
    // It is read twice, to learn which ends were lost. What a microcontroller sends fits in memory.
    let mut stream = Vec::new();
    input.read_to_end(&mut stream)?;
    // A copy of RAM may also hold frames that were being sent, so this comes first.
    if let Some(ring) = firmware.ring_in(&stream) {
        let mut frames = Vec::new();
        ring.drain(|frame| frames.extend(frame));
        stream = frames;
    }
    let starts = split(&stream, &firmware).map_err(|refusal| refusal.error(&firmware))?;
    let mut hasher = DefaultHasher::new();
    stream.hash(&mut hasher);
    // How long a restart took is unknown, so each start follows straight on from the one before.
    let (mut delay, count) = (Nanos::ZERO, starts.len());
    for (number, Start { frames, skipped }) in starts.into_iter().enumerate() {
        number.hash(&mut hasher);
        let program = match count {
            1 => firmware.program.clone(),
            _ => format!("{}, start {}", firmware.program, number + 1),
        };
        let origin = frames.first().map(|(frame, _)| frame.header.time).unwrap_or_default();
        let source = Source {
            nonce: hasher.finish(),
            program: &program,
            delay,
            ..source(&firmware, origin)
        };
        let unended = open::find_unended(&frames, &firmware);
        let mut player =
            Player::new(Transcoder::new(source, model), firmware.clone(), origin, Some(unended));
        frames.iter().for_each(|frame| player.take(frame));
        player.finish(skipped).finish()?;
        delay = model.model().catalog.processes().last().map_or(delay, |process| process.end);
    }
    Ok(())
}
