//! The layout of the pool: the memory that threads record into, and that a crash leaves in the hidden
//! file `.CAPTURE.pool`. It is an array of 64-bit words, little-endian in the file.
//!
//! | Words | Contents |
//! |---|---|
//! | [`HEADER_WORDS`] | the fields of [`header`] |
//! | [`RING_WORDS`] | a ring of definitions: each is a word of byte length, then its bytes, padded |
//! | [`CHUNK_WORDS`], repeated | the fields of [`chunk`], then one thread's [`Word`]s |

use crate::{SiteId, Ticks};

/// The first word of a pool. It changes with the layout.
pub const MAGIC: u64 = u64::from_le_bytes(*b"TICKPL\x00\x02");
/// Size of the pool's header.
pub const HEADER_WORDS: usize = 64;
/// Size of the header and the ring together: 64 KiB, a whole number of pages everywhere.
pub const HEADER_AND_RING_WORDS: usize = 8192;
/// Size of the ring of definitions.
pub const RING_WORDS: usize = HEADER_AND_RING_WORDS - HEADER_WORDS;
/// Size of a chunk, header included. Small, because every live thread keeps one.
pub const CHUNK_WORDS: usize = if cfg!(tickscope_loom) { 16 } else { 1024 };

/// The most numbers in a record.
pub const MAX_NUMBERS: usize = 21;

/// Indices of the pool header's fields.
pub mod header {
    /// [`super::MAGIC`].
    pub const MAGIC: usize = 0;
    /// The nonce of the capture that this pool belongs to.
    pub const NONCE: usize = 1;
    /// Words ever put in the ring.
    pub const RING_HEAD: usize = 2;
    /// Words of the ring that have reached the capture.
    pub const RING_TAIL: usize = 3;
    /// The latest tick at which the process is known to have been alive.
    pub const ALIVE: usize = 4;
    /// Not zero if the file could not grow, so that some chunks are not in it.
    pub const PARTIAL: usize = 5;
    /// How many forked children ran profiled code with no session of their own.
    pub const UNRECORDED_CHILDREN: usize = 6;
    /// [`crate::capture::Losses::dropped`].
    pub const DROPPED: usize = 8;
    /// [`crate::capture::Losses::waited`].
    pub const WAITED: usize = 9;
    /// [`crate::capture::Losses::cut_fields`].
    pub const CUT_FIELDS: usize = 10;
}

/// Indices of a chunk header's fields.
pub mod chunk {
    /// Index after the last whole record, with [`SEALED`] once the owner has let go.
    pub const END: usize = 0;
    /// The [`super::Window`] that the next entry is in, or [`CLOSED`]; of no use to a reader.
    pub const WINDOW: usize = 1;
    /// The owner's track; zero in a free chunk.
    pub const TRACK: usize = 2;
    /// How many words the track recorded before this chunk.
    pub const POSITION: usize = 3;
    /// The tick at which the chunk was taken. Its entries start in that tick's [`super::Window`].
    pub const BASE: usize = 4;
    /// The next chunk in the list that this one is on; of no use to a reader.
    pub const NEXT: usize = 5;
    /// Index of the first record.
    pub const FIRST: usize = 6;
    /// Flag in [`END`].
    pub const SEALED: u64 = 1 << 63;
    /// In [`WINDOW`] once the recording is over. No time is in it.
    pub const CLOSED: u64 = u64::MAX;
}

/// The high half of a tick. A word has only the low half, which lasts about a second.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Window(pub u32);

impl Window {
    /// The one that `time` is in.
    #[inline(always)]
    pub fn of(time: Ticks) -> Self {
        Self((time.0 >> 32) as u32)
    }

    /// The one that holds after `words`, if this held before them.
    pub fn after(mut self, mut words: &[u64]) -> Self {
        while let Some(word) = words.first().copied().map(Word) {
            if word.entry() == Entry::Window {
                self = Self(word.low());
            }
            words = words.get(word.entry().words()..).unwrap_or_default();
        }
        self
    }

    /// Gives the first word of an entry at `time`, after a change of window if it needs one.
    #[inline]
    pub fn words_for(&mut self, entry: Entry, time: Ticks) -> impl Iterator<Item = u64> + use<> {
        let changes = core::mem::replace(self, Self::of(time)) != *self;
        let change = changes.then_some(Word::new(Entry::Window, self.0).0);
        change.into_iter().chain([Word::new(entry, time.0 as u32).0])
    }
}

/// The first word of an entry in a chunk. Its low half is the low half of the entry's tick, and its
/// high half is a tag:
///
/// | Entry | Tag |
/// |---|---|
/// | end | 0 |
/// | begin | `site << 1 \| 1` |
/// | record | `1 << 31 \| bytes of fields << 16 \| count of numbers << 6 \| code` |
/// | window | `3 << 30`, with the new [`Window`] in the low half |
///
/// A record's numbers follow, a word each, and then its field list, padded to whole words. The collector turns
/// the numbers into varints. So a thread saves work by giving as numbers any varints that start its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Word(pub u64);

/// What a [`Word`] starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    /// A scope begins.
    Begin(SiteId),
    /// The innermost scope that began with [`Entry::Begin`] ends.
    End,
    /// A [`crate::record::Record`].
    Record {
        /// Its operation code.
        code: u8,
        /// How many numbers it has, at most [`MAX_NUMBERS`].
        numbers: usize,
        /// The length of its field list in bytes.
        field_len: usize,
    },
    /// Later entries are in another [`Window`].
    Window,
}

impl Entry {
    /// How many words the entry takes, its first included.
    #[inline(always)]
    pub fn words(self) -> usize {
        match self {
            Self::Begin(_) | Self::End | Self::Window => 1,
            Self::Record { numbers, field_len, .. } => 1 + numbers + field_len.div_ceil(8),
        }
    }
}

impl Word {
    /// No tick of a run is this far from its base, so that a difference fits a varint beside a site. It is
    /// six minutes at 3 GHz.
    pub const TIME_RANGE: u64 = 1 << 40;
    /// As the low half of a tick, it gives an entry the time of the one before.
    pub const UNTIMED: u32 = 0;
    const RECORD: u32 = 1 << 31;
    const WINDOW: u32 = 3 << 30;

    /// `low` is the low half of the entry's tick.
    #[inline(always)]
    pub fn new(entry: Entry, low: u32) -> Self {
        let tag = match entry {
            Entry::End => 0,
            Entry::Begin(site) => site.0 << 1 | 1,
            Entry::Record { code, numbers, field_len } => {
                Self::RECORD | (field_len as u32) << 16 | (numbers as u32) << 6 | u32::from(code)
            }
            Entry::Window => Self::WINDOW,
        };
        Self(u64::from(tag) << 32 | u64::from(low))
    }

    /// Its low half.
    #[inline(always)]
    pub fn low(self) -> u32 {
        self.0 as u32
    }

    /// Its high half.
    #[inline(always)]
    pub fn tag(self) -> u32 {
        (self.0 >> 32) as u32
    }

    /// The time of its entry.
    #[inline(always)]
    pub fn time(self, window: Window) -> Ticks {
        Ticks(u64::from(window.0) << 32 | u64::from(self.low()))
    }

    /// What this word starts.
    #[inline(always)]
    pub fn entry(self) -> Entry {
        match self.tag() {
            Self::WINDOW.. => Entry::Window,
            tag @ Self::RECORD.. => Entry::Record {
                code: tag as u8 & 63,
                numbers: tag as usize >> 6 & 0x3ff,
                field_len: tag as usize >> 16 & 0x3fff,
            },
            tag if tag & 1 == 1 => Entry::Begin(SiteId(tag >> 1 & SiteId::MAX.0)),
            _ => Entry::End,
        }
    }
}

/// What a thread does when the buffer is full.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Wait for the collector, and drop only after a second in which it made no progress.
    #[default]
    Wait,
    /// Drop at once.
    Drop,
}
