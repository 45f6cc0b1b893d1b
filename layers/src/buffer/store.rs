//! Where chunks are kept. The lists run through the chunks themselves, because a thread may need a
//! chunk where it must not allocate: in an allocator or a signal handler.

use tickscope_core::pool::{CHUNK_WORDS, chunk};

use super::Chunk;
use crate::platform::sync::{AtomicU64, Ordering};

/// Chunks in the smallest step of growth: 256 KiB, a whole number of pages everywhere.
const STEP: usize = if cfg!(tickscope_loom) { 2 } else { 32 };
/// Each segment adds a quarter, so this many hold more than any machine has.
const MAX_SEGMENTS: usize = 96;

/// A chunk's segment and its place there.
#[derive(Clone, Copy)]
pub(super) struct Slot(u64);

impl Slot {
    const END_OF_LIST: u64 = u64::MAX;

    fn new(segment: usize, index: usize) -> Self {
        Self((segment as u64) << 32 | index as u64)
    }
}

pub(super) struct Store {
    segments: [&'static [AtomicU64]; MAX_SEGMENTS],
    segment_count: usize,
    /// The segment and the place of the first chunk that has never been used.
    first_unused: (usize, usize),
    unused_count: usize,
    /// Last in, first out, so that the same few chunks stay in the cache.
    free: Option<Slot>,
    /// Handed out, and not yet known to the collector; newest first.
    issued: Option<Slot>,
    issued_count: usize,
}

impl Store {
    pub(super) fn new() -> Self {
        let segments = [&[][..]; MAX_SEGMENTS];
        Self {
            segments,
            segment_count: 0,
            first_unused: (0, 0),
            unused_count: 0,
            free: None,
            issued: None,
            issued_count: 0,
        }
    }

    fn chunks(&self, segment: usize) -> &'static [[AtomicU64; CHUNK_WORDS]] {
        self.segments.get(segment).map_or(&[], |words| words.as_chunks().0)
    }

    fn chunk(&self, slot: Slot) -> Option<Chunk> {
        self.chunks((slot.0 >> 32) as usize).get(slot.0 as u32 as usize).map(Chunk)
    }

    fn push(list: &mut Option<Slot>, slot: Slot, chunk: Chunk) {
        chunk.set(chunk::NEXT, list.replace(slot).map_or(Slot::END_OF_LIST, |next| next.0));
    }

    fn after(chunk: Chunk) -> Option<Slot> {
        Some(chunk.get(chunk::NEXT)).filter(|next| *next != Slot::END_OF_LIST).map(Slot)
    }

    /// A chunk for a thread; `None` if the store has to grow first.
    pub(super) fn issue(&mut self) -> Option<Chunk> {
        let slot = self.free.or_else(|| self.unused())?;
        let chunk = self.chunk(slot)?;
        self.free = self.free.and_then(|_| Self::after(chunk));
        Self::push(&mut self.issued, slot, chunk);
        self.issued_count += 1;
        Some(chunk)
    }

    fn unused(&mut self) -> Option<Slot> {
        self.unused_count = self.unused_count.checked_sub(1)?;
        let (segment, index) = self.first_unused;
        let is_last = index + 1 == self.chunks(segment).len();
        self.first_unused = if is_last { (segment + 1, 0) } else { (segment, index + 1) };
        Some(Slot::new(segment, index))
    }

    /// The words of the next segment, if the store is close enough to running out to need one.
    pub(super) fn wanted_growth(&self) -> Option<usize> {
        let total: usize = (0..self.segment_count).map(|segment| self.chunks(segment).len()).sum();
        (4 * self.unused_count <= STEP && self.segment_count < MAX_SEGMENTS)
            .then(|| (total / 4).max(1).next_multiple_of(STEP) * CHUNK_WORDS)
    }

    /// Adds the segment that `wanted_growth` asked for.
    pub(super) fn add(&mut self, words: &'static [AtomicU64]) {
        self.segments[self.segment_count] = words;
        self.segment_count += 1;
        self.unused_count += words.len() / CHUNK_WORDS;
    }

    pub(super) fn issued_count(&self) -> usize {
        self.issued_count
    }

    /// Takes one of the chunks issued since this last gave `None`, newest first.
    pub(super) fn take_issued(&mut self) -> Option<(Slot, Chunk)> {
        let slot = self.issued?;
        let chunk = self.chunk(slot)?;
        self.issued = Self::after(chunk);
        self.issued_count -= 1;
        Some((slot, chunk))
    }

    pub(super) fn put_back(&mut self, slot: Slot, chunk: Chunk) {
        chunk.set(chunk::TRACK, 0);
        Self::push(&mut self.free, slot, chunk);
    }

    /// Closes every chunk, so that every thread notices the end at its next record.
    pub(super) fn close_all(&self) {
        let (last, used_in_last) = self.first_unused;
        for segment in 0..=last {
            let chunks = self.chunks(segment);
            let used = if segment == last { used_in_last } else { chunks.len() };
            for words in &chunks[..used] {
                // A store would do, but loom does not order one against the holder's compare-and-swap.
                words[chunk::WINDOW].swap(chunk::CLOSED, Ordering::Relaxed);
            }
        }
    }
}
