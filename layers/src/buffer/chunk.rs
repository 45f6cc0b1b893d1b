//! One chunk: written by the thread that holds it, read at any time by the collector.

use tickscope_core::capture::run::RunHeader;
use tickscope_core::pool::{CHUNK_WORDS, Entry, Word, chunk};
use tickscope_core::record::Parts;
use tickscope_core::{Ticks, TrackId};

use crate::platform::sync::{AtomicU64, Ordering};

/// An entry with everything but its time.
#[derive(Clone, Copy)]
pub(crate) struct UntimedEntry<'a> {
    entry: Entry,
    numbers: &'a [u64],
    fields: &'a [u8],
}

impl<'a> UntimedEntry<'a> {
    #[inline(always)]
    pub(crate) fn plain(entry: Entry) -> Self {
        Self { entry, numbers: &[], fields: &[] }
    }

    #[inline(always)]
    pub(crate) fn record(parts: &'a Parts<'a>) -> Self {
        Self { entry: parts.entry(), numbers: parts.numbers(), fields: parts.fields }
    }

    #[inline(always)]
    pub(crate) fn words(self) -> usize {
        self.entry.words()
    }
}

/// The whole words of `bytes`, and any rest as a padded little-endian word.
#[inline(always)]
pub(crate) fn as_words(bytes: &[u8]) -> (&[[u8; 8]], Option<u64>) {
    let (whole, rest) = bytes.as_chunks();
    let last = match bytes.last_chunk() {
        _ if rest.is_empty() => None,
        Some(word) => Some(u64::from_le_bytes(*word) >> (64 - 8 * rest.len())),
        None => Some(rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte))),
    };
    (whole, last)
}

#[derive(Clone, Copy)]
pub(crate) struct Chunk(pub(crate) &'static [AtomicU64; CHUNK_WORDS]);

impl Chunk {
    /// Has no room, so that a thread without a chunk needs no check of its own.
    #[cfg(not(tickscope_loom))]
    pub(crate) const NONE: Self = {
        static NONE: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];
        Self(&NONE)
    };

    #[inline(always)]
    pub(super) fn get(self, index: usize) -> u64 {
        self.0[index % CHUNK_WORDS].load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(self, index: usize, value: u64) {
        self.0[index % CHUNK_WORDS].store(value, Ordering::Relaxed);
    }

    /// Whether the holder can add `entry`.
    #[inline(always)]
    pub(crate) fn has_room_for(self, entry: UntimedEntry<'_>) -> bool {
        self.place_for(entry.words()).is_some()
    }

    /// Where so many words would go, if they fit.
    #[inline(always)]
    pub(crate) fn place_for(self, words: usize) -> Option<usize> {
        let end = self.get(chunk::END);
        (end + words as u64 <= self.get(chunk::LIMIT)).then_some(end as usize)
    }

    /// Adds an entry and publishes it. Only the holder may call this, after `has_room_for`.
    #[inline(always)]
    pub(crate) fn push(self, entry: UntimedEntry<'_>, offset: Ticks) {
        self.put(self.get(chunk::END) as usize, entry, offset);
    }

    /// Like `push`, at the index that `place_for` gave.
    #[inline(always)]
    pub(crate) fn put(self, mut end: usize, entry: UntimedEntry<'_>, offset: Ticks) {
        self.set(end, Word::new(entry.entry, offset).0);
        end += 1;
        // Plain loops, since the compiler may leave an iterator's `for_each` as a call.
        for number in entry.numbers {
            self.set(end, *number);
            end += 1;
        }
        let (whole, last) = as_words(entry.fields);
        for word in whole {
            self.set(end, u64::from_le_bytes(*word));
            end += 1;
        }
        if let Some(word) = last {
            self.set(end, word);
            end += 1;
        }
        self.0[chunk::END].store(end as u64, Ordering::Release);
    }

    /// Makes a free chunk the next one of `track`.
    pub(super) fn assign(self, track: TrackId, position: u64) {
        self.set(chunk::POSITION, position);
        self.set(chunk::LIMIT, CHUNK_WORDS as u64);
        self.empty();
        // Last, so that a crash never shows old records under a new owner.
        self.0[chunk::TRACK].store(track.0.into(), Ordering::Release);
    }

    pub(crate) fn empty(self) {
        self.set(chunk::END, chunk::FIRST as u64);
    }

    /// Says that no more is coming, and gives the number of words recorded.
    pub(super) fn seal(self) -> u64 {
        let end = self.get(chunk::END);
        self.0[chunk::END].store(end | chunk::SEALED, Ordering::Release);
        end.saturating_sub(chunk::FIRST as u64)
    }

    /// The index after the last published entry, and whether that is final.
    pub(super) fn published(self) -> (usize, bool) {
        let end = self.0[chunk::END].load(Ordering::Acquire);
        (((end & !chunk::SEALED) as usize).min(CHUNK_WORDS), end & chunk::SEALED != 0)
    }

    /// Describes the published words from `start` to `end`.
    pub(super) fn run_header(self, start: usize, end: usize, site_bits: u32) -> RunHeader {
        RunHeader {
            track: TrackId(self.get(chunk::TRACK) as u32),
            position: self.get(chunk::POSITION) + (start - chunk::FIRST) as u64,
            words: (end - start) as u32,
            base: Ticks(self.get(chunk::BASE)),
            site_bits,
        }
    }
}
