//! Fields together with their names.

use std::fmt;
use std::sync::Arc;

use tickscope_core::bytes::{MAX_VARINT, Writer};
use tickscope_core::value::{Fields, Stored, Value};

use crate::text::escape::abridged;
use crate::text::quantity::Exact;

/// The fields of a call, and the keys of its site.
#[derive(Clone, Copy, Debug, Default)]
pub struct Arguments<'a> {
    /// The site's keys.
    pub keys: &'a [String],
    /// The values.
    pub fields: Fields<'a>,
}

impl<'a> Arguments<'a> {
    /// Each name and value.
    pub fn iter(self) -> impl Iterator<Item = (&'a str, Stored<'a>)> + Clone {
        self.fields.filter_map(|(key, value)| Some((self.keys.get(key)?.as_str(), value)))
    }
}

/// Fields that can outlive their call. The bytes are a field list in which names and values alternate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
// Two pointers make it one word, which matters because most of a huge table's are empty.
pub struct NamedFields(Option<Arc<Box<[u8]>>>);

impl NamedFields {
    pub(crate) fn from_bytes(bytes: &[u8]) -> Self {
        Self((!bytes.is_empty()).then(|| Arc::new(bytes.into())))
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.0.as_deref().map_or(&[], Box::as_ref)
    }

    /// Appends one field to the bytes of a list.
    pub(crate) fn encode(name: &str, value: Stored<'_>, out: &mut Vec<u8>) {
        push_field(0, Stored::Text(name), out);
        push_field(0, value, out);
    }

    /// Whether there is no field.
    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Each name and value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Stored<'_>)> + Clone {
        let mut list = Fields(self.bytes());
        std::iter::from_fn(move || match (list.next()?, list.next()?) {
            ((_, Stored::Text(name)), (_, value)) => Some((name, value)),
            _ => None,
        })
    }

    /// Their text, cut to about `max_len` bytes.
    pub fn abridged(&self, max_len: usize) -> String {
        abridged(&self.to_string(), max_len)
    }
}

impl From<Arguments<'_>> for NamedFields {
    fn from(arguments: Arguments<'_>) -> Self {
        let mut bytes = Vec::new();
        arguments.iter().for_each(|(name, value)| Self::encode(name, value, &mut bytes));
        Self::from_bytes(&bytes)
    }
}

/// As `route=/a, id=7`.
impl fmt::Display for NamedFields {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.iter().enumerate().try_for_each(|(place, (name, value))| {
            write!(out, "{}{name}={}", if place == 0 { "" } else { ", " }, Plain(value))
        })
    }
}

/// Shows a value with no quotes.
pub struct Plain<'a>(pub Stored<'a>);

impl fmt::Display for Plain<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Stored::Number(number) => Exact(number).fmt(out),
            Stored::Bool(truth) => truth.fmt(out),
            Stored::Text(text) => text.fmt(out),
        }
    }
}

/// Appends a field to a field list.
pub(crate) fn push_field(key: usize, value: Stored<'_>, out: &mut Vec<u8>) {
    let (value, len) = match value {
        Stored::Number(number) => (Value::Number(number), 0),
        Stored::Bool(truth) => (Value::Bool(truth), 0),
        Stored::Text(text) => (Value::Text(text), text.len()),
    };
    let start = out.len();
    out.resize(start + len + 2 * MAX_VARINT, 0);
    let mut writer = Writer::new(&mut out[start..]);
    value.encode(key, &mut writer);
    let end = start + writer.position();
    out.truncate(end);
}
