//! Field values and their bytes.
//!
//! A field list is a sequence of `varint(key << 3 | type)` and a value. `key` indexes the keys in
//! the site's definition.
//!
//! | Type | Value |
//! |---|---|
//! | 0 | varint: an unsigned integer |
//! | 1 | varint: the complement of a negative integer |
//! | 2 | 8 bytes, little-endian: a double |
//! | 3, 4 | nothing: false, true |
//! | 5 | 2 bytes of length, little-endian, then UTF-8 |

use core::fmt::{self, Write};

use crate::bytes::{MAX_VARINT, Reader, ShortRoom, ShortWriter, Writer};

const UNSIGNED: u64 = 0;
const NEGATIVE: u64 = 1;
const FLOAT: u64 = 2;
const FALSE: u64 = 3;
const TRUE: u64 = 4;
const TEXT: u64 = 5;

/// The longest text that a field keeps, in bytes.
pub const MAX_TEXT: usize = 2048;
/// Ends a text that was cut.
pub const ELLIPSIS: &str = "…";

/// A number that a counter or a field holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Number {
    /// Zero or more.
    Unsigned(u64),
    /// Below zero.
    Negative(i64),
    /// Any double, finite or not.
    Float(f64),
}

impl Number {
    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Unsigned(value) => value as f64,
            Self::Negative(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// Its type and its varint in a field list, unless it is a double.
    #[inline(always)]
    pub fn as_varints(self) -> Option<[u64; 2]> {
        match self {
            Self::Unsigned(value) => Some([UNSIGNED, value]),
            Self::Negative(value) => Some([NEGATIVE, !value as u64]),
            Self::Float(_) => None,
        }
    }

    /// The inverse of [`Number::as_varints`].
    #[inline]
    pub fn from_varints([sort, varint]: [u64; 2]) -> Self {
        if sort == UNSIGNED { Self::Unsigned(varint) } else { Self::Negative(!varint as i64) }
    }

    /// The exact value, unless this is a double.
    pub fn to_integer(self) -> Option<i128> {
        match self {
            Self::Unsigned(value) => Some(value.into()),
            Self::Negative(value) => Some(value.into()),
            Self::Float(_) => None,
        }
    }
}

impl From<i64> for Number {
    #[inline]
    fn from(value: i64) -> Self {
        u64::try_from(value).map_or(Self::Negative(value), Self::Unsigned)
    }
}

/// A field as the program gives it.
#[derive(Clone, Copy)]
pub enum Value<'a> {
    /// `None`: the field is left out.
    Absent,
    /// A number.
    Number(Number),
    /// A truth value.
    Bool(bool),
    /// Text.
    Text(&'a str),
    /// A value written with `%`.
    Display(&'a dyn fmt::Display),
    /// A value written with `?`.
    Debug(&'a dyn fmt::Debug),
}

impl Value<'_> {
    /// Appends this as field number `key`. Returns false if it was cut or left out for its size.
    #[inline(always)]
    pub fn encode(&self, key: usize, out: &mut Writer<'_>) -> bool {
        self.encode_with(key, out, |key, out, value| {
            encode_text((key as u64) << 3, out, &|to| match value {
                Value::Display(value) => write!(to, "{value}"),
                Value::Debug(value) => write!(to, "{value:?}"),
                _ => Ok(()),
            })
        })
    }

    /// The same, with `format` to append a `Display` or `Debug` value.
    #[inline(always)]
    pub fn encode_with(
        &self,
        field: usize,
        out: &mut Writer<'_>,
        format: impl FnOnce(usize, &mut Writer<'_>, Value<'_>) -> bool,
    ) -> bool {
        if out.room() < 2 * MAX_VARINT {
            return matches!(self, Self::Absent);
        }
        let key = (field as u64) << 3;
        match *self {
            Self::Absent => {}
            Self::Number(Number::Unsigned(value)) => {
                out.varint(key | UNSIGNED);
                out.varint(value);
            }
            Self::Number(Number::Negative(value)) => {
                out.varint(key | NEGATIVE);
                out.varint(!value as u64);
            }
            Self::Number(Number::Float(value)) => {
                out.varint(key | FLOAT);
                out.bytes(&value.to_le_bytes());
            }
            Self::Bool(value) => out.varint(key | if value { TRUE } else { FALSE }),
            Self::Text(text) if text.len() <= (out.room() - 2 * MAX_VARINT).min(MAX_TEXT) => {
                out.varint(key | TEXT);
                out.bytes(&(text.len() as u16).to_le_bytes());
                out.bytes(text.as_bytes());
            }
            Self::Text(text) => return encode_text(key, out, &|to| to.write_str(text)),
            Self::Display(value) => return format(field, out, Value::Display(value)),
            Self::Debug(value) => return format(field, out, Value::Debug(value)),
        }
        true
    }
}

/// Puts in `room` the varints of the field list of `values`, and gives their count. `None` if it has more than
/// varints, or may be too long.
#[inline(always)]
pub fn as_varints(values: &[Value<'_>], room: &mut [u64]) -> Option<usize> {
    let (total, mut rest) = (room.len(), room);
    for (key, value) in values.iter().enumerate() {
        match *value {
            Value::Number(number) => {
                let place;
                (place, rest) = rest.split_first_chunk_mut()?;
                let [sort, varint] = number.as_varints()?;
                *place = [(key as u64) << 3 | sort, varint];
            }
            Value::Absent => {}
            _ => return None,
        }
    }
    Some(total - rest.len())
}

/// Encodes `values` into `room` after its first `start` bytes, and gives the whole length. It runs none of the
/// program's code, so it gives `None` if a value needs formatting; and also if they are too long for a
/// [`ShortWriter`].
#[inline(always)]
pub fn encode_plain(values: &[Value<'_>], room: &mut ShortRoom, start: usize) -> Option<usize> {
    let mut len = start;
    for (key, value) in values.iter().enumerate() {
        let (key, mut out) = ((key as u64) << 3, ShortWriter::new(room));
        out.truncate(Some(len).filter(|len| len + 2 * MAX_VARINT < 256)?);
        let mut text = "";
        match *value {
            Value::Absent => {}
            Value::Number(Number::Unsigned(value)) => {
                out.varint(key | UNSIGNED);
                out.varint(value);
            }
            Value::Number(Number::Negative(value)) => {
                out.varint(key | NEGATIVE);
                out.varint(!value as u64);
            }
            Value::Number(Number::Float(value)) => {
                out.varint(key | FLOAT);
                out.bytes(value.to_le_bytes());
            }
            Value::Bool(value) => out.varint(key | if value { TRUE } else { FALSE }),
            Value::Text(given) => {
                out.varint(key | TEXT);
                out.bytes((given.len() as u16).to_le_bytes());
                text = given;
            }
            Value::Display(_) | Value::Debug(_) => return None,
        }
        len = out.position();
        if !text.is_empty() {
            room.get_mut(len..len + text.len())?.copy_from_slice(text.as_bytes());
            len += text.len();
        }
    }
    Some(len)
}

/// Passes on the first `room` bytes of text.
struct Limited<'w, 'a> {
    out: &'w mut Writer<'a>,
    room: usize,
    cut: bool,
}

impl Write for Limited<'_, '_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if !self.cut {
            let fitting = crate::bytes::prefix(text, self.room);
            self.out.bytes(fitting.as_bytes());
            self.room -= fitting.len();
            self.cut = fitting.len() < text.len();
        }
        // Reporting the cut as an error would stop formatting early, but it would also make a
        // `Debug` impl that unwraps its writes panic.
        Ok(())
    }
}

fn encode_text(
    key: u64,
    out: &mut Writer<'_>,
    format: &dyn Fn(&mut Limited<'_, '_>) -> fmt::Result,
) -> bool {
    out.varint(key | TEXT);
    let length_at = out.position();
    out.bytes(&[0; 2]);
    let room = out.room().saturating_sub(ELLIPSIS.len()).min(MAX_TEXT);
    let mut limited = Limited { out, room, cut: false };
    let whole = format(&mut limited).is_ok() && !limited.cut;
    if !whole {
        out.bytes(ELLIPSIS.as_bytes());
    }
    let length = (out.position() - length_at - 2) as u16;
    out.patch(length_at, &length.to_le_bytes());
    whole
}

/// A field as a recording holds it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stored<'a> {
    /// A number.
    Number(Number),
    /// A truth value.
    Bool(bool),
    /// Text.
    Text(&'a str),
}

/// An encoded field list. It yields each key's index and value, up to the first malformed one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Iterator for Fields<'a> {
    type Item = (usize, Stored<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let mut input = Reader(core::mem::take(&mut self.0));
        let head = input.varint()?;
        let value = match head & 7 {
            UNSIGNED => Stored::Number(Number::Unsigned(input.varint()?)),
            NEGATIVE => Stored::Number(Number::from(!input.varint()? as i64)),
            FLOAT => Stored::Number(Number::Float(f64::from_le_bytes(input.array()?))),
            FALSE => Stored::Bool(false),
            TRUE => Stored::Bool(true),
            TEXT => {
                let length = u16::from_le_bytes(input.array()?);
                Stored::Text(core::str::from_utf8(input.bytes(length.into())?).ok()?)
            }
            _ => return None,
        };
        self.0 = input.0;
        Some(((head >> 3).try_into().ok()?, value))
    }
}
