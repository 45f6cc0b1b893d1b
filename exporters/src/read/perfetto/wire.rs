//! Protobuf's wire format, for reading. Nothing is copied.

use std::borrow::Cow;

use tickscope_core::bytes::Reader;

/// Texts are cut to this many bytes, since one that is interned may be used by every event. It is more than
/// the model keeps, so that the cut is counted there.
const MAX_TEXT: usize = 8 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) enum Value<'a> {
    /// A varint, or the bits of a number of fixed size.
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message, up to the first that is malformed.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Message<'a>(pub(super) &'a [u8]);

impl<'a> Iterator for Message<'a> {
    type Item = (u32, Value<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let mut input = Reader(self.0);
        let tag = input.varint32().filter(|tag| *tag >= 8)?;
        let value = match tag & 7 {
            0 => Value::Number(input.varint()?),
            1 => Value::Number(u64::from_le_bytes(input.array()?)),
            2 => Value::Bytes(input.sized()?),
            5 => Value::Number(u32::from_le_bytes(input.array()?).into()),
            _ => return None,
        };
        self.0 = input.0;
        Some((tag >> 3, value))
    }
}

impl<'a> Message<'a> {
    /// What is left after the last whole field.
    pub(super) fn rest(mut self) -> &'a [u8] {
        self.by_ref().for_each(drop);
        self.0
    }

    fn values(self, wanted: u32) -> impl Iterator<Item = Value<'a>> {
        self.filter(move |(field, _)| *field == wanted).map(|(_, value)| value)
    }

    pub(super) fn has(self, field: u32) -> bool {
        self.values(field).next().is_some()
    }

    pub(super) fn number(self, field: u32) -> Option<u64> {
        match self.values(field).last()? {
            Value::Number(number) => Some(number),
            Value::Bytes(_) => None,
        }
    }

    pub(super) fn is_set(self, field: u32) -> bool {
        self.number(field).is_some_and(|number| number != 0)
    }

    /// Each value of a repeated field, whether or not it is packed. `is_fixed` if they take eight bytes each.
    pub(super) fn numbers(self, field: u32, is_fixed: bool) -> impl Iterator<Item = u64> {
        self.values(field).flat_map(move |value| {
            let (single, mut packed) = match value {
                Value::Number(number) => (Some(number), Reader(&[])),
                Value::Bytes(bytes) => (None, Reader(bytes)),
            };
            let next = move || {
                if is_fixed { packed.array().map(u64::from_le_bytes) } else { packed.varint() }
            };
            single.into_iter().chain(std::iter::from_fn(next))
        })
    }

    pub(super) fn messages(self, field: u32) -> impl Iterator<Item = Self> {
        self.values(field).filter_map(|value| match value {
            Value::Bytes(bytes) => Some(Self(bytes)),
            Value::Number(_) => None,
        })
    }

    pub(super) fn message(self, field: u32) -> Option<Self> {
        self.messages(field).last()
    }

    /// Its bytes as a string.
    pub(super) fn as_text(self) -> Cow<'a, str> {
        String::from_utf8_lossy(&self.0[..self.0.len().min(MAX_TEXT)])
    }

    pub(super) fn text(self, field: u32) -> Option<Cow<'a, str>> {
        self.message(field).map(Self::as_text)
    }
}
