//! Tagged fields, in the wire format of Protocol Buffers. `protoc --decode_raw` can show them.
//!
//! A message is its fields, in any order. Each starts with a varint of its tag × 8, plus 0 before a
//! varint or 2 before a varint of a length and that many bytes.
//!
//! | Type | On the wire |
//! |---|---|
//! | `u64`, `Nanos`, `bool` | A varint |
//! | `f64` | A varint of its bits |
//! | `String`, `Vec<u8>`, a message | Bytes |
//! | `Vec<u64>` | Bytes that are varints |
//! | [`List`] | The field again for each item |
//! | `Option` | The field, if there is a value |
//!
//! A field that is missing is zero or empty, and a reader skips tags that it does not know.

use std::marker::PhantomData;

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;

const VARINT: u64 = 0;
const SIZED: u64 = 2;

/// The value of a field, as it was read.
#[derive(Clone, Copy, Debug)]
pub enum Wire<'a> {
    /// A varint.
    Number(u64),
    /// Bytes.
    Bytes(&'a [u8]),
}

#[inline(never)]
pub(crate) fn push_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

#[inline(never)]
pub(super) fn push_number(out: &mut Vec<u8>, tag: u64, value: u64) {
    push_varint(out, tag << 3 | VARINT);
    push_varint(out, value);
}

#[inline(never)]
pub(super) fn push_bytes(out: &mut Vec<u8>, tag: u64, bytes: &[u8]) {
    push_varint(out, tag << 3 | SIZED);
    push_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Appends what `write` does, after its length.
#[inline(never)]
fn push_sized(out: &mut Vec<u8>, write: &dyn Fn(&mut Vec<u8>)) {
    let start = out.len();
    write(out);
    let len = out.len() - start;
    push_varint(out, len as u64);
    let len_of_len = out.len() - start - len;
    out[start..].rotate_right(len_of_len);
}

/// A struct of the schema.
pub trait Message {
    /// Appends every field that is not zero or empty.
    fn write_fields(&self, out: &mut Vec<u8>);
    /// Takes one field; `None` if its value is not of the field's type.
    fn read_field(&mut self, tag: u64, value: Wire<'_>) -> Option<()>;
}

#[inline(never)]
fn read_fields(message: &mut dyn Message, bytes: &[u8]) -> Option<()> {
    let mut input = Reader(bytes);
    while !input.is_empty() {
        let key = input.varint()?;
        let value = match key & 7 {
            VARINT => Wire::Number(input.varint()?),
            SIZED => Wire::Bytes(input.sized()?),
            _ => return None,
        };
        message.read_field(key >> 3, value)?;
    }
    Some(())
}

pub(super) fn decode<M: Message + Default>(bytes: &[u8]) -> Option<M> {
    let mut message = M::default();
    read_fields(&mut message, bytes).map(|()| message)
}

/// A type that a field can have.
pub(super) trait Field {
    /// `keeps_empty` where zero or empty differs from missing.
    fn write(&self, tag: u64, keeps_empty: bool, out: &mut Vec<u8>);
    fn read(&mut self, value: Wire<'_>) -> Option<()>;
}

/// Implements [`Field`] for a type that is a varint, given the conversions to and from one.
macro_rules! varints {
    ($($type:ty: $to:expr, $from:expr;)*) => {$(
        impl Field for $type {
            #[inline(never)]
            fn write(&self, tag: u64, keeps_empty: bool, out: &mut Vec<u8>) {
                if keeps_empty || $to(*self) != 0 {
                    push_number(out, tag, $to(*self));
                }
            }

            #[inline(never)]
            fn read(&mut self, value: Wire<'_>) -> Option<()> {
                let Wire::Number(number) = value else { return None };
                *self = $from(number);
                Some(())
            }
        }
    )*};
}

varints! {
    u64: u64::from, u64::from;
    Nanos: |Nanos(nanos)| nanos, Nanos;
    bool: u64::from, |number| number != 0;
    f64: f64::to_bits, f64::from_bits;
}

impl Wire<'_> {
    fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// Implements [`Field`] for a type that is bytes, given how to write and to read them.
macro_rules! sized {
    ($($type:ty: $write:expr, $read:expr;)*) => {$(
        impl Field for $type {
            #[inline(never)]
            fn write(&self, tag: u64, keeps_empty: bool, out: &mut Vec<u8>) {
                let write: fn(&Self, &mut Vec<u8>) = $write;
                if keeps_empty || !self.is_empty() {
                    push_varint(out, tag << 3 | SIZED);
                    push_sized(out, &|out| write(self, out));
                }
            }

            #[inline(never)]
            fn read(&mut self, value: Wire<'_>) -> Option<()> {
                let read: fn(&[u8]) -> Option<Self> = $read;
                read(value.bytes()?).map(|read| *self = read)
            }
        }
    )*};
}

sized! {
    Vec<u8>: |bytes, out| out.extend_from_slice(bytes), |bytes| Some(bytes.to_vec());
    String: |text, out| out.extend_from_slice(text.as_bytes()), |bytes| str::from_utf8(bytes).ok().map(str::to_owned);
    Vec<u64>: |numbers, out| numbers.iter().for_each(|number| push_varint(out, *number)), |bytes| {
        let mut input = Reader(bytes);
        std::iter::from_fn(|| (!input.is_empty()).then(|| input.varint())).collect()
    };
}

impl<M: Message> Field for M {
    fn write(&self, tag: u64, _: bool, out: &mut Vec<u8>) {
        push_varint(out, tag << 3 | SIZED);
        push_sized(out, &|out| self.write_fields(out));
    }

    fn read(&mut self, value: Wire<'_>) -> Option<()> {
        read_fields(self, value.bytes()?)
    }
}

impl<T: Field + Default> Field for Option<T> {
    fn write(&self, tag: u64, _: bool, out: &mut Vec<u8>) {
        self.iter().for_each(|value| value.write(tag, true, out));
    }

    fn read(&mut self, value: Wire<'_>) -> Option<()> {
        self.get_or_insert_default().read(value)
    }
}

/// Messages that stay encoded until they are read, so that a long list takes little memory.
#[derive(Default)]
pub struct List<M> {
    /// Each item after a varint of its length.
    bytes: Vec<u8>,
    item: PhantomData<M>,
}

#[inline(never)]
fn write_items(bytes: &[u8], tag: u64, out: &mut Vec<u8>) {
    let mut items = Reader(bytes);
    while let Some(item) = items.sized() {
        push_bytes(out, tag, item);
    }
}

impl<M: Message + Default> List<M> {
    /// Adds an item.
    pub fn push(&mut self, item: M) {
        push_sized(&mut self.bytes, &|out| item.write_fields(out));
    }

    /// Each item; `None` for one that is malformed.
    pub fn items(&self) -> impl Iterator<Item = Option<M>> {
        let mut items = Reader(&self.bytes);
        std::iter::from_fn(move || items.sized().map(decode))
    }
}

impl<M: Message + Default> FromIterator<M> for List<M> {
    fn from_iter<I: IntoIterator<Item = M>>(items: I) -> Self {
        let mut list = Self::default();
        for item in items {
            list.push(item);
        }
        list
    }
}

impl<M> Field for List<M> {
    fn write(&self, tag: u64, _: bool, out: &mut Vec<u8>) {
        write_items(&self.bytes, tag, out);
    }

    fn read(&mut self, value: Wire<'_>) -> Option<()> {
        let item = value.bytes()?;
        push_sized(&mut self.bytes, &|out| out.extend_from_slice(item));
        Some(())
    }
}

/// Declares structs whose fields each follow their tag.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $tag:literal $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Default)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Message for $name {
            fn write_fields(&self, out: &mut Vec<u8>) {
                $(Field::write(&self.$field, $tag, false, out);)*
            }

            #[deny(unreachable_patterns, reason = "two fields must not share a tag")]
            fn read_field(&mut self, tag: u64, value: Wire<'_>) -> Option<()> {
                let field: &mut dyn Field = match tag {
                    $($tag => &mut self.$field,)*
                    _ => return Some(()),
                };
                field.read(value)
            }
        }
    )*};
}
pub(super) use messages;

#[cfg(test)]
mod tests {
    use super::*;

    messages! {
        Earlier { 1 count: u64, 2 name: String, }
        Later { 1 count: u64, 2 name: String, 3 zero: Option<u64>, 40 inner: List<Earlier>, 5 numbers: Vec<u64>, }
    }

    fn encoded(message: &dyn Message) -> Vec<u8> {
        let mut bytes = Vec::new();
        message.write_fields(&mut bytes);
        bytes
    }

    #[test]
    fn a_field_can_be_added_for_readers_in_both_directions() {
        let earlier = || Earlier { count: 150, name: "é".repeat(100) };
        assert_eq!(encoded(&earlier())[..6], [0x08, 0x96, 0x01, 0x12, 200, 1]);
        let read: Later = decode(&encoded(&earlier())).unwrap();
        assert_eq!((read.count, read.zero, read.inner.items().count()), (150, None, 0));

        let inner = [Earlier::default(), earlier()].into_iter().collect();
        let later = encoded(&Later { zero: Some(0), inner, numbers: vec![0, u64::MAX], ..read });
        assert_eq!(decode::<Earlier>(&later).unwrap().name, earlier().name);
        let read: Later = decode(&later).unwrap();
        let counts: Vec<_> = read.inner.items().map(|item| item.unwrap().count).collect();
        assert_eq!((read.zero, counts, read.numbers), (Some(0), vec![0, 150], vec![0, u64::MAX]));
        assert!(decode::<Later>(&later[..later.len() - 1]).is_none());
    }
}
