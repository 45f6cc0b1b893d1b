//! One chunk: written by the thread that holds it, read at any time by the collector.

use tickscope_core::capture::run::RunHeader;
use tickscope_core::pool::{CHUNK_WORDS, Entry, Word, chunk};
use tickscope_core::record::Parts;
use tickscope_core::{Ticks, TrackId};

use crate::sync::{AtomicU64, Ordering};

/// An entry with everything but its time.
#[derive(Clone, Copy)]
pub(crate) struct Draft<'a> {
    entry: Entry,
    numbers: &'a [u64],
    fields: &'a [u8],
}

impl<'a> Draft<'a> {
    #[inline(always)]
    pub(crate) fn plain(entry: Entry) -> Self {
        Self { entry, numbers: &[], fields: &[] }
    }

    #[inline(always)]
    pub(crate) fn record(parts: &'a Parts<'a>) -> Self {
        Self { entry: parts.entry(), numbers: parts.numbers(), fields: parts.fields }
    }
}

/// `bytes` as little-endian words, the last one padded.
#[inline(always)]
pub(crate) fn as_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (whole, rest) = bytes.as_chunks::<8>();
    let last = rest.iter().rev().fold(0, |word, byte| word << 8 | u64::from(*byte));
    whole.iter().map(|word| u64::from_le_bytes(*word)).chain((!rest.is_empty()).then_some(last))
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

    /// Whether the holder can add `draft`.
    #[inline(always)]
    pub(crate) fn has_room_for(self, draft: Draft<'_>) -> bool {
        self.get(chunk::END) + draft.entry.words() as u64 <= self.get(chunk::LIMIT)
    }

    /// Adds an entry and publishes it. Only the holder may call this, after `has_room_for`.
    #[inline(always)]
    pub(crate) fn push(self, draft: Draft<'_>, offset: Ticks) {
        let mut end = self.get(chunk::END) as usize;
        let mut put = |word| {
            self.set(end, word);
            end += 1;
        };
        put(Word::new(draft.entry, offset).0);
        draft.numbers.iter().copied().for_each(&mut put);
        as_words(draft.fields).for_each(put);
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
