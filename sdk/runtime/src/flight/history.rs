//! The recent past, in parts. Each starts with a checkpoint, so the oldest can always go.

use std::collections::VecDeque;
use std::sync::Arc;

use tickscope_core::capture::PARTS;
use tickscope_core::capture::block::BlockKind;

use super::excerpt::{Excerpt, push_block};
use super::{Coverage, LiveStatistics};

#[derive(Debug)]
struct Part {
    /// A capture.
    bytes: Arc<Vec<u8>>,
    /// Where its checkpoint ends.
    events_start: usize,
}

/// The latest blocks of a capture.
#[derive(Debug)]
pub struct History {
    /// Oldest first, and never empty.
    parts: VecDeque<Part>,
    part_len: usize,
    started_parts: u64,
}

impl History {
    /// A history of about `size` bytes, which starts after the last block that `live` was fed.
    pub fn new(live: &LiveStatistics, size: u64) -> Self {
        let part_len = usize::try_from(size / PARTS as u64).unwrap_or(usize::MAX);
        let mut history = Self { parts: VecDeque::new(), part_len, started_parts: 0 };
        history.start_part(live);
        history
    }

    /// Starts a part with a checkpoint of `live`. If the history is full, the oldest part is dropped.
    pub fn start_part(&mut self, live: &LiveStatistics) {
        let oldest = (self.parts.len() == PARTS).then(|| self.parts.pop_front()).flatten();
        let mut bytes = oldest.and_then(|oldest| Arc::into_inner(oldest.bytes)).unwrap_or_default();
        bytes.clear();
        bytes.extend_from_slice(&live.header);
        push_block(&mut bytes, BlockKind::PART, &[self.started_parts], &[]);
        if self.started_parts > 0 {
            live.push_checkpoint(&mut bytes, Coverage::Whole);
        }
        self.started_parts += 1;
        self.parts.push_back(Part { events_start: bytes.len(), bytes: Arc::new(bytes) });
    }

    /// Whether the latest part should take `len` more bytes. A part always takes as many bytes as its
    /// checkpoint has, or with large statistics all the time would go on writing checkpoints.
    pub fn has_room_for(&self, len: usize) -> bool {
        self.parts.back().is_none_or(|Part { bytes, events_start }| {
            bytes.len() + len <= self.part_len || bytes.len() < 2 * events_start
        })
    }

    /// Adds whole blocks to the latest part.
    pub fn push(&mut self, blocks: &[u8]) {
        if let Some(Part { bytes, .. }) = self.parts.back_mut() {
            let bytes = Arc::make_mut(bytes);
            // Doubling must not take it past its share.
            let wanted = (2 * bytes.len()).min(self.part_len).max(bytes.len() + blocks.len());
            if bytes.capacity() < bytes.len() + blocks.len() {
                bytes.reserve_exact(wanted - bytes.len());
            }
            bytes.extend_from_slice(blocks);
        }
    }

    /// The number of the latest part, and its bytes so far.
    pub fn latest(&self) -> (u64, &[u8]) {
        (self.started_parts - 1, self.parts.back().map_or(&[], |part| &part.bytes))
    }

    /// All of it as one capture.
    pub fn capture(&self) -> Excerpt {
        self.capture_of_latest(PARTS)
    }

    /// At most `count` of the latest parts as one capture. Its statistics are still the whole run's.
    pub fn capture_of_latest(&self, count: usize) -> Excerpt {
        let share = |(place, part): (usize, &Part)| {
            (Arc::clone(&part.bytes), if place == 0 { 0 } else { part.events_start })
        };
        let latest = self.parts.iter().skip(self.parts.len().saturating_sub(count));
        Excerpt { pieces: latest.enumerate().map(share).collect() }
    }
}
