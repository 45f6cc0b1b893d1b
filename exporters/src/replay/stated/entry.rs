//! The bytes of `STATED` blocks, joined.
//!
//! An entry is a varint of its [`Sort`]; a varint with a bit for each [`Fact`] that it has, and a varint for
//! each of those; and then its fields and its extra bytes, each after a varint of their length. Times count
//! from the start of the process. A site and a track are the ids of the capture's definitions.

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;
use tickscope_core::value::Fields;

use crate::model::stated::Fact;

/// What an entry stands for. Captures store the discriminants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sort {
    /// A scope, or a frame that has its row's lane.
    Nested = 0,
    Poll = 1,
    /// A slice on a lane of its own.
    Unnested = 2,
    /// A call that has no slice.
    Call = 3,
    /// The extra bytes of a marker are its message.
    ThreadMarker = 4,
    ProcessMarker = 5,
    GlobalMarker = 6,
    /// Its one field is the value.
    Sample = 7,
    /// `Count` tells the arrow from others.
    ArrowTail = 8,
    ArrowHead = 9,
    /// Figures of a call that are not stated with it. Here and in a slice, the extra bytes are the
    /// durations of polls, as varints.
    Part = 10,
    /// A path of the call tree. Its fields are its group's, with their names.
    Path = 11,
    /// A live allocation, whose name is the extra bytes.
    Allocation = 12,
    /// Calls of the site's row overlapped.
    Overlap = 13,
    /// The extra bytes name a row that was misnested.
    Misnested = 14,
    /// The extra bytes are the key of a `Count` about the process or the whole trace. These come first.
    Figure = 15,
    /// The site's row lacks its later calls.
    Throttled = 16,
}

impl Sort {
    const ALL: [Self; 17] = [
        Self::Nested,
        Self::Poll,
        Self::Unnested,
        Self::Call,
        Self::ThreadMarker,
        Self::ProcessMarker,
        Self::GlobalMarker,
        Self::Sample,
        Self::ArrowTail,
        Self::ArrowHead,
        Self::Part,
        Self::Path,
        Self::Allocation,
        Self::Overlap,
        Self::Misnested,
        Self::Figure,
        Self::Throttled,
    ];
}

/// Any of the facts.
#[derive(Clone, Debug)]
pub(crate) struct Facts {
    present: u64,
    values: [u64; Fact::COUNT],
}

impl Default for Facts {
    fn default() -> Self {
        Self { present: 0, values: [0; Fact::COUNT] }
    }
}

/// The place of each set bit.
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let place = (mask != 0).then(|| mask.trailing_zeros() as usize)?;
        mask &= mask - 1;
        Some(place)
    })
}

impl Facts {
    #[inline]
    pub(crate) fn has(&self, fact: Fact) -> bool {
        self.present >> fact as u32 & 1 == 1
    }

    #[inline]
    pub(crate) fn get(&self, fact: Fact) -> Option<u64> {
        self.has(fact).then(|| self.values[fact as usize])
    }

    /// Zero if it is absent.
    #[inline]
    pub(crate) fn number(&self, fact: Fact) -> u64 {
        self.get(fact).unwrap_or(0)
    }

    #[inline]
    pub(crate) fn time(&self, fact: Fact) -> Option<Nanos> {
        self.get(fact).map(Nanos)
    }

    #[cfg(feature = "inputs")]
    #[inline]
    pub(crate) fn set(&mut self, fact: Fact, value: u64) {
        self.present |= 1 << fact as u32;
        self.values[fact as usize] = value;
    }

    #[cfg(feature = "inputs")]
    #[inline]
    pub(crate) fn clear(&mut self) {
        self.present = 0;
    }

    /// Appends an entry with these facts.
    #[cfg(feature = "inputs")]
    pub(crate) fn encode(&self, sort: Sort, fields: &[u8], extra: &[u8], out: &mut Vec<u8>) {
        use crate::checkpoint::wire::push_varint;
        out.push(sort as u8);
        push_varint(out, self.present);
        bits(self.present).for_each(|place| push_varint(out, self.values[place]));
        for bytes in [fields, extra] {
            push_varint(out, bytes.len() as u64);
            if !bytes.is_empty() {
                out.extend_from_slice(bytes);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Entry<'a> {
    /// `None` if it is from a later version.
    pub(super) sort: Option<Sort>,
    pub(super) facts: Facts,
    pub(super) fields: Fields<'a>,
    pub(super) extra: &'a [u8],
}

impl<'a> Entry<'a> {
    /// Becomes the next entry, since a new one would be large to clear and to move; `None` if there is no
    /// whole one.
    #[inline]
    pub(super) fn read(&mut self, input: &mut Reader<'a>) -> Option<()> {
        self.sort = Sort::ALL.get(usize::try_from(input.varint()?).ok()?).copied();
        self.facts.present = input.varint()?;
        for place in bits(self.facts.present) {
            let value = input.varint()?;
            self.facts.values.get_mut(place).map(|known| *known = value).unwrap_or_default();
        }
        (self.fields, self.extra) = (Fields(input.sized()?), input.sized()?);
        Some(())
    }

    pub(super) fn text(&self) -> &'a str {
        std::str::from_utf8(self.extra).unwrap_or_default()
    }
}
