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
pub const MAGIC: u64 = u64::from_le_bytes(*b"TICKPL\x00\x01");
/// Size of the pool's header.
pub const HEADER_WORDS: usize = 64;
/// Size of the header and the ring together: 64 KiB, a whole number of pages everywhere.
pub const HEADER_AND_RING_WORDS: usize = 8192;
/// Size of the ring of definitions.
pub const RING_WORDS: usize = HEADER_AND_RING_WORDS - HEADER_WORDS;
/// Size of a chunk, header included. Small, because every live thread keeps one.
pub const CHUNK_WORDS: usize = if cfg!(tickscope_loom) { 16 } else { 1024 };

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
    /// Index that records may not pass; zero once the recording is over.
    pub const LIMIT: usize = 1;
    /// The owner's track; zero in a free chunk.
    pub const TRACK: usize = 2;
    /// How many words the track recorded before this chunk.
    pub const POSITION: usize = 3;
    /// The tick that this chunk's times count from.
    pub const BASE: usize = 4;
    /// The next chunk in the list that this one is on; of no use to a reader.
    pub const NEXT: usize = 5;
    /// Index of the first record.
    pub const FIRST: usize = 6;
    /// Flag in [`END`].
    pub const SEALED: u64 = 1 << 63;
}

/// The first word of an entry in a chunk.
///
/// | Bits | Begin | End | Record |
/// |---|---|---|---|
/// | 0, 1 | 1 | 0 | 2 |
/// | 2 to 23 | site | 0 | code (6 bits), count of numbers (2), bytes of fields (14) |
/// | 24 to 63 | ticks since the chunk's base | the same | the same |
///
/// A record's numbers follow, a word each, and then its field list, padded to whole words.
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
        /// How many numbers it has, at most three.
        numbers: usize,
        /// The length of its field list in bytes.
        field_len: usize,
    },
}

impl Entry {
    /// How many words the entry takes, its first included.
    #[inline(always)]
    pub fn words(self) -> usize {
        match self {
            Self::Begin(_) | Self::End => 1,
            Self::Record { numbers, field_len, .. } => 1 + numbers + field_len.div_ceil(8),
        }
    }
}

impl Word {
    const TIME_SHIFT: u32 = 24;
    /// The first offset from a chunk's base that a word cannot hold: six minutes at 3 GHz.
    pub const TIME_RANGE: u64 = 1 << (64 - Self::TIME_SHIFT);

    /// `offset` must be below [`Word::TIME_RANGE`].
    #[inline(always)]
    pub fn new(entry: Entry, offset: Ticks) -> Self {
        let low = match entry {
            Entry::End => 0,
            Entry::Begin(site) => u64::from(site.0) << 2 | 1,
            Entry::Record { code, numbers, field_len } => {
                (field_len as u64) << 10 | (numbers as u64) << 8 | u64::from(code) << 2 | 2
            }
        };
        Self(offset.0 << Self::TIME_SHIFT | low)
    }

    /// Ticks since the chunk's base.
    #[inline(always)]
    pub fn offset(self) -> Ticks {
        Ticks(self.0 >> Self::TIME_SHIFT)
    }

    /// What this word starts.
    #[inline(always)]
    pub fn entry(self) -> Entry {
        if self.0 & 2 != 0 {
            Entry::Record {
                code: self.0 as u8 >> 2,
                numbers: (self.0 >> 8) as usize & 3,
                field_len: (self.0 >> 10) as usize & 0x3fff,
            }
        } else if self.0 & 1 == 1 {
            Entry::Begin(SiteId((self.0 >> 2) as u32 & SiteId::MAX.0))
        } else {
            Entry::End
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
