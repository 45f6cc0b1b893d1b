//! A run: consecutive entries of one chunk, packed.
//!
//! It starts with the varints of its [`RunHeader`] and two bytes of length, little-endian. Each
//! entry is then one varint, where `delta` is the ticks since the entry before, or since the base:
//!
//! | Entry | Varint |
//! |---|---|
//! | end | `delta << 1` |
//! | begin | `(delta << site_bits \| site) << 1 \| 1` |
//! | record | as a begin of site 0; then a byte of code, a varint of length, and the payload |
//!
//! Sharing a varint between time and site makes most begins two bytes long.

use crate::bytes::{MAX_VARINT, Reader, Writer};
use crate::pool::{CHUNK_WORDS, Entry, Word};
use crate::record::Record;
use crate::{SiteId, Ticks, TrackId};

/// Enough room for any run: no word grows past a varint and a record's code and length.
pub const MAX_RUN_LEN: usize = 6 * MAX_VARINT + CHUNK_WORDS * (MAX_VARINT + 4);

/// Where a run belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RunHeader {
    /// The thread that recorded it.
    pub track: TrackId,
    /// How many words the track recorded before it. A jump shows a gap; an overlap, a repeat.
    pub position: u64,
    /// How many words it packs, at most a chunk's.
    pub words: u32,
    /// The tick that its first delta counts from.
    pub base: Ticks,
    /// A width that holds every site in the run.
    pub site_bits: u32,
}

/// The width that holds every site up to `highest`.
pub fn site_bits(highest: SiteId) -> u32 {
    u32::BITS - highest.0.leading_zeros()
}

/// Packs the `header.words` words that `word_at` gives, and appends the run.
#[inline]
pub fn encode(header: &RunHeader, word_at: impl Fn(usize) -> u64, out: &mut Writer<'_>) {
    out.varint(header.track.0.into());
    out.varint(header.position);
    out.varint(header.words.into());
    out.varint(header.base.0);
    out.varint(header.site_bits.into());
    let length_at = out.position();
    out.bytes(&[0; 2]);

    let words = header.words as usize;
    let site_bits = header.site_bits.min(SiteId::BITS);
    let (mut index, mut latest) = (0, 0);
    out.locally(|out| {
        while index < words {
            let word = Word(word_at(index));
            // Two cores' counters may differ by a few ticks; time on a track never runs backwards.
            let delta = word.offset().0.saturating_sub(latest);
            latest = latest.max(word.offset().0);
            let entry = word.entry();
            let (code, numbers, field_len) = match entry {
                Entry::End => {
                    out.short_varint(delta << 1);
                    index += 1;
                    continue;
                }
                Entry::Begin(site) => {
                    out.short_varint((delta << site_bits | u64::from(site.0)) << 1 | 1);
                    index += 1;
                    continue;
                }
                Entry::Record { code, numbers, field_len } => (code, numbers, field_len),
            };
            if entry.words() > words - index {
                break;
            }
            out.varint(delta << site_bits << 1 | 1);
            // The length is filled in afterwards, as a varint of one byte or two.
            let length_at = out.position() + 1;
            let is_long = field_len + 3 * MAX_VARINT >= 0x80;
            out.bytes(&[code, 0]);
            if is_long {
                out.bytes(&[0]);
            }
            let payload_at = out.position();
            let numbers = index + 1..index + 1 + numbers;
            numbers.clone().for_each(|at| out.varint(word_at(at)));
            let len = out.position() - payload_at + field_len;
            if is_long {
                out.patch(length_at, &[len as u8 | 0x80, (len >> 7) as u8]);
            } else {
                out.patch(length_at, &[len as u8]);
            }
            index += entry.words();
            let fields_end = out.position() + field_len;
            (numbers.end..index).for_each(|at| out.bytes(&word_at(at).to_le_bytes()));
            out.truncate(fields_end);
        }
    });
    let length = (out.position() - length_at).saturating_sub(2) as u16;
    out.patch(length_at, &length.to_le_bytes());
}

/// Takes one run from the payload of an events block.
pub fn decode<'a>(input: &mut Reader<'a>) -> Option<(RunHeader, Entries<'a>)> {
    let header = RunHeader {
        track: TrackId(input.varint32()?),
        position: input.varint()?,
        words: input.varint32()?,
        base: Ticks(input.varint()?),
        site_bits: input.varint32().filter(|bits| *bits <= SiteId::BITS)?,
    };
    let length = u16::from_le_bytes(input.array()?);
    let rest = Reader(input.bytes(length.into())?);
    Some((header, Entries { rest, latest: header.base, site_bits: header.site_bits }))
}

/// An unpacked entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Item<'a> {
    /// A scope begins.
    Begin(SiteId),
    /// The innermost scope that began with [`Item::Begin`] ends.
    End,
    /// A record's code and payload, for [`Record::decode`].
    Record(u8, &'a [u8]),
}

impl Item<'_> {
    /// Whether losing this loses a call, marker or sample of its own.
    pub fn starts_something(&self) -> bool {
        match self {
            Self::Begin(_) => true,
            Self::End => false,
            Self::Record(code, _) => Record::starts_something(*code),
        }
    }
}

/// The entries of a run that are still to be read. A malformed entry ends it, leaving `rest`.
#[derive(Clone, Copy, Debug)]
pub struct Entries<'a> {
    /// The bytes not yet read.
    pub rest: Reader<'a>,
    /// The time of the entry read last.
    pub latest: Ticks,
    /// From the run's header.
    pub site_bits: u32,
}

impl Entries<'_> {
    /// Takes the next entry if it is an end, and gives its time.
    #[inline(always)]
    pub fn next_if_end(&mut self) -> Option<Ticks> {
        self.rest.0.first().filter(|first| **first & 1 == 0)?;
        self.latest = Ticks(self.latest.0.wrapping_add(self.rest.varint()? >> 1));
        Some(self.latest)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = (Ticks, Item<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let mut input = self.rest;
        let head = input.varint()?;
        let (delta, item) = if head & 1 == 0 {
            (head >> 1, Item::End)
        } else {
            let item = match (head >> 1) as u32 & ((1 << self.site_bits) - 1) {
                0 => Item::Record(input.array::<1>()?[0], input.sized()?),
                site => Item::Begin(SiteId(site)),
            };
            (head >> 1 >> self.site_bits, item)
        };
        self.rest = input;
        self.latest = Ticks(self.latest.0.wrapping_add(delta));
        Some((self.latest, item))
    }
}
