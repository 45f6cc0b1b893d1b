//! The pool that a dead process left, as the blocks that its collector would have written next.

mod v1;

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

use tickscope_core::bytes::Writer;
use tickscope_core::capture::Losses;
use tickscope_core::capture::block::{self, BlockKind};
use tickscope_core::capture::run::{self, RunHeader};
use tickscope_core::pool::{
    CHUNK_WORDS, HEADER_AND_RING_WORDS, HEADER_WORDS, MAGIC, RING_WORDS, Window, chunk, header,
};
use tickscope_core::{Nanos, SiteId, Ticks, TrackId};

use super::process::ProcessReader;
use crate::sort::OrderBy;

enum Step {
    Definitions,
    /// The part of a chunk that the capture lacks: where the chunk's entries start in the file, and how
    /// many of their words come before that part.
    Events(RunHeader, (usize, usize)),
    Losses,
    UnrecordedChildren,
    Recovered,
}

pub(super) struct Recovery {
    file: File,
    front: Vec<u64>,
    steps: std::vec::IntoIter<Step>,
    buffer: Vec<u8>,
}

fn read_words(mut file: &File, start: usize, count: usize) -> Option<Vec<u64>> {
    let mut bytes = vec![0; 8 * count];
    file.seek(SeekFrom::Start(8 * start as u64)).ok()?;
    file.read_exact(&mut bytes).ok()?;
    Some(bytes.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
}

impl Recovery {
    /// `None` if `file` is not the pool of `process`.
    pub(super) fn open(file: File, process: &ProcessReader) -> Option<Self> {
        let front = read_words(&file, 0, HEADER_AND_RING_WORDS)?;
        if ![MAGIC, v1::MAGIC].contains(&front[header::MAGIC])
            || front[header::NONCE] != process.nonce
        {
            return None;
        }
        let positions = process.positions();
        let mut runs = Vec::new();
        for start in (HEADER_AND_RING_WORDS..).step_by(CHUNK_WORDS) {
            let Some(fields) = read_words(&file, start, chunk::FIRST) else { break };
            let track = TrackId(fields[chunk::TRACK] as u32);
            let end = (fields[chunk::END] & !chunk::SEALED).min(CHUNK_WORDS as u64);
            let read = positions
                .get(&track)
                .map_or(0, |read| read.saturating_sub(fields[chunk::POSITION]));
            let first = read.saturating_add(chunk::FIRST as u64);
            if track != TrackId(0) && first < end {
                let header = RunHeader {
                    track,
                    position: fields[chunk::POSITION] + read,
                    words: (end - first) as u32,
                    base: Ticks(fields[chunk::BASE]),
                    site_bits: SiteId::BITS,
                };
                runs.push((header, (start + chunk::FIRST, read as usize)));
            }
        }
        runs.order_by_key(|(header, _)| (header.track, header.position));

        let mut steps = vec![Step::Definitions];
        steps.extend(runs.into_iter().map(|(header, start)| Step::Events(header, start)));
        steps.push(Step::Losses);
        steps.extend((front[header::UNRECORDED_CHILDREN] > 0).then_some(Step::UnrecordedChildren));
        steps.extend((front[header::PARTIAL] == 0).then_some(Step::Recovered));
        let buffer = vec![0; block::HEADER_LEN + (8 * RING_WORDS).max(run::MAX_RUN_LEN)];
        Some(Self { file, front, steps: steps.into_iter(), buffer })
    }

    pub(super) fn next_block(&mut self) -> Option<&[u8]> {
        let Self { file, front, buffer, .. } = self;
        let len = match self.steps.next()? {
            Step::Definitions => {
                block::frame(buffer, BlockKind::DEFINITIONS, |out| definitions(front, out))
            }
            Step::Events(header, (start, read)) => {
                // A pool that was copied in part loses this run; later ones then show the gap.
                let Some(words) = read_words(file, start, read + header.words as usize) else {
                    return Some(&[]);
                };
                let ((before, words), first) = (words.split_at(read), Window::of(header.base));
                let (window, words) = match front[header::MAGIC] {
                    v1::MAGIC => (first, &v1::convert(words, header.base)[..]),
                    _ => (first.after(before), words),
                };
                block::frame(buffer, BlockKind::EVENTS, |out| {
                    run::encode(&header, window, words, out);
                })
            }
            Step::Losses => {
                let losses = Losses {
                    dropped: front[header::DROPPED],
                    waited: Nanos(front[header::WAITED]),
                    cut_fields: front[header::CUT_FIELDS],
                };
                block::frame(buffer, BlockKind::LOSSES, |out| losses.encode(out))
            }
            Step::UnrecordedChildren => {
                block::frame(buffer, BlockKind::SKIPPED, |out| {
                    out.varint(front[header::UNRECORDED_CHILDREN]);
                    out.text("forked children, which record only if they call tickscope::init() themselves");
                })
            }
            Step::Recovered => {
                block::frame(buffer, BlockKind::RECOVERED, |out| out.varint(front[header::ALIVE]))
            }
        };
        Some(&buffer[..len])
    }
}

fn definitions(front: &[u64], out: &mut Writer<'_>) {
    let waiting = (front[header::RING_TAIL]..front[header::RING_HEAD]).take(RING_WORDS);
    let mut words =
        waiting.map(|position| front[HEADER_WORDS + (position % RING_WORDS as u64) as usize]);
    while let Some(len) = words.next() {
        let len = len.min(8 * RING_WORDS as u64) as usize;
        let bytes: Vec<u8> =
            words.by_ref().take(len.div_ceil(8)).flat_map(u64::to_le_bytes).take(len).collect();
        out.varint(bytes.len() as u64);
        out.bytes(&bytes);
    }
}
