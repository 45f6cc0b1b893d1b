//! One chunk: written by the thread that holds it, read at any time by the collector.

use tickscope_core::capture::run::RunHeader;
use tickscope_core::pool::{CHUNK_WORDS, Entry, Window, Word, chunk};
use tickscope_core::record::Parts;
use tickscope_core::{Ticks, TrackId};

use crate::platform::sync::{AtomicU64, Ordering};

/// Words at the end of a chunk that no check for room counts on. A begin or an end checks for room before it
/// shuts out signal handlers, so each interrupted one can add a word to a chunk that a handler has filled.
/// That allows for a handler of every signal at once, each interrupted between those two instructions.
const SPARE_WORDS: usize = if cfg!(tickscope_loom) { 0 } else { 66 };
/// The index that entries may not pass.
pub(crate) const CAPACITY: usize = CHUNK_WORDS - SPARE_WORDS;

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
    /// It is closed and full, so that a thread without a chunk needs no check of its own.
    #[cfg(not(tickscope_loom))]
    pub(crate) const NONE: Self = {
        static NONE: [AtomicU64; CHUNK_WORDS] = {
            let mut words = [const { AtomicU64::new(0) }; CHUNK_WORDS];
            words[chunk::END] = AtomicU64::new(CAPACITY as u64);
            words[chunk::WINDOW] = AtomicU64::new(chunk::CLOSED);
            words
        };
        Self(&NONE)
    };

    #[inline(always)]
    pub(super) fn get(self, index: usize) -> u64 {
        self.0[index % CHUNK_WORDS].load(Ordering::Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(self, index: usize, value: u64) {
        if let Some(word) = self.0.get(index) {
            word.store(value, Ordering::Relaxed);
        }
    }

    /// The index after the last entry. Only the holder may ask.
    #[inline(always)]
    pub(crate) fn end(self) -> usize {
        self.get(chunk::END) as u32 as usize
    }

    /// Whether the holder can add so many words.
    #[inline(always)]
    pub(crate) fn has_room_for(self, words: usize) -> bool {
        self.end() + words <= CAPACITY && self.get(chunk::WINDOW) != chunk::CLOSED
    }

    /// Adds an entry and publishes it, if it fits. Only the holder may call this.
    pub(crate) fn push(self, entry: UntimedEntry<'_>, time: Ticks) -> bool {
        let (old, new) = (self.get(chunk::WINDOW), Window::of(time).0);
        let changes = old != u64::from(new);
        if !self.has_room_for(usize::from(changes) + entry.words()) {
            return false;
        }
        let mut end = self.end();
        if changes {
            // The chunk may be closed at any moment, and must stay so.
            let (window, order) = (&self.0[chunk::WINDOW], Ordering::Relaxed);
            _ = window
                .fetch_update(order, order, |old| (old != chunk::CLOSED).then_some(new.into()));
            end = self.put(end, UntimedEntry::plain(Entry::Window), new);
        }
        self.publish(self.put(end, entry, time.0 as u32));
        true
    }

    /// Writes an entry at `start`, where it fits, and gives the index after it. `low` is the low half of its time.
    #[inline(always)]
    pub(crate) fn put(self, start: usize, entry: UntimedEntry<'_>, low: u32) -> usize {
        self.set(start, Word::new(entry.entry, low).0);
        let mut end = start + 1;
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
        end
    }

    /// Shows the collector, and whoever reads the pool after a crash, the words before `end`.
    #[inline(always)]
    pub(crate) fn publish(self, end: usize) {
        self.0[chunk::END].store(end as u64, Ordering::Release);
    }

    /// Makes a free chunk the next one of `track`.
    pub(super) fn assign(self, track: TrackId, position: u64) {
        self.set(chunk::POSITION, position);
        self.restart_in(Window(0));
        // Last, so that a crash never shows old records under a new owner.
        self.0[chunk::TRACK].store(track.0.into(), Ordering::Release);
    }

    /// Empties and opens a chunk that no other thread can close meanwhile.
    pub(crate) fn restart_in(self, window: Window) {
        self.set(chunk::WINDOW, window.0.into());
        self.set(chunk::END, chunk::FIRST as u64);
    }

    /// Gives an empty chunk its base.
    pub(super) fn start_at(self, base: Ticks) {
        self.set(chunk::BASE, base.0);
        let (window, order) = (Window::of(base).0.into(), Ordering::Relaxed);
        _ = self.0[chunk::WINDOW].compare_exchange(0, window, order, order);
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

    /// Copies the published words from `start` on.
    pub(super) fn copy(self, start: usize, out: &mut [u64]) {
        for (copy, word) in out.iter_mut().zip(&self.0[start..]) {
            *copy = word.load(Ordering::Relaxed);
        }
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
