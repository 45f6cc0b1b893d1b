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
//! Sharing a varint between time and site makes most begins two bytes long. A *short* record has one of
//! the [`SHORT_CODES`] and under 16 bytes of payload. It has the one byte `64 + 16 * index + length` in
//! place of its code and length.

mod pack;

pub use pack::{encode, encode_inlined};

use crate::bytes::{MAX_VARINT, Reader, ShortRoom};
use crate::pool::CHUNK_WORDS;
use crate::record::Record;
use crate::{SiteId, Ticks, TrackId};

/// Enough room for any run: no word grows past a varint and a record's code and length.
pub const MAX_RUN_LEN: usize =
    6 * MAX_VARINT + CHUNK_WORDS * (MAX_VARINT + 4) + size_of::<ShortRoom>();

/// The codes of the commonest records: fields, counters, polls and spans.
pub const SHORT_CODES: [u8; 12] = [0, 4, 5, 7, 8, 10, 11, 12, 15, 32, 33, 34];
const FIRST_SHORT: u8 = 64;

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

/// What to expect of the lengths of begins and ends. It changes only how fast they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lengths {
    /// The processor can predict them, and so start on an entry before it has loaded the one before.
    Regular,
    /// It would often guess wrong, so they are worked out with few branches.
    Mixed,
}

impl Entries<'_> {
    /// Takes the next entry if it is an end, and gives its time.
    #[inline(always)]
    pub fn next_if_end(&mut self, lengths: Lengths) -> Option<Ticks> {
        self.rest.0.first().filter(|first| **first & 1 == 0)?;
        let head = match lengths {
            Lengths::Regular => self.rest.varint()?,
            Lengths::Mixed => self.rest.short_varint()?,
        };
        self.latest = Ticks(self.latest.0.wrapping_add(head >> 1));
        Some(self.latest)
    }

    /// Takes the next entry if it is a begin, and gives its time and its site.
    #[inline(always)]
    pub fn next_if_begin(&mut self, lengths: Lengths) -> Option<(Ticks, SiteId)> {
        let mut input = self.rest;
        input.0.first().filter(|first| **first & 1 == 1)?;
        let head = match lengths {
            Lengths::Regular => input.varint()?,
            Lengths::Mixed => input.medium_varint()?,
        } >> 1;
        let site = Some(head as u32 & ((1 << self.site_bits) - 1)).filter(|site| *site != 0)?;
        self.rest = input;
        self.latest = Ticks(self.latest.0.wrapping_add(head >> self.site_bits));
        Some((self.latest, SiteId(site)))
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
                0 => match input.array()? {
                    [code @ ..FIRST_SHORT] => Item::Record(code, input.sized()?),
                    [short] => Item::Record(
                        SHORT_CODES[usize::from((short - FIRST_SHORT) >> 4)],
                        input.bytes((short & 15).into())?,
                    ),
                },
                site => Item::Begin(SiteId(site)),
            };
            (head >> 1 >> self.site_bits, item)
        };
        self.rest = input;
        self.latest = Ticks(self.latest.0.wrapping_add(delta));
        Some((self.latest, item))
    }
}
