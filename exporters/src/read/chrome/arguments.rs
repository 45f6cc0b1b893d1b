//! Each event's `args`, kept as a field list.
//!
//! Most events have the same keys as many others, so a list of keys is stored once, and an event keeps
//! only its values.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Writer;
use tickscope_core::choices::MarkerScope;
use tickscope_core::record::MAX_FIELD_BYTES;
use tickscope_core::value::{self, Fields, Number};

use super::escapes::unescaped;
use super::scan::{Cursor, Value};

/// The keys of one site take at most this many bytes.
pub(super) const MAX_KEYS_LEN: usize = 4000;
/// How many different lists of keys are kept. Keys that are data, such as ids, would make one for each event.
const MAX_KEY_LISTS: usize = 1 << 14;
/// How deep the members of objects get fields of their own.
const MAX_MEMBER_DEPTH: usize = 4;

/// A list of keys, by its place among those of [`Arguments`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct KeysId(u16);

impl KeysId {
    pub(super) const NONE: Self = Self(0);
    /// Just the scope of a marker.
    pub(super) const SCOPE: Self = Self(1);
    /// Just the number of a step.
    pub(super) const STEP: Self = Self(2);
}

/// Values, and the keys that their indices refer to.
pub(super) type FieldList<'a> = (KeysId, Fields<'a>);

#[derive(Debug)]
pub(super) struct Arguments {
    /// For each event that has arguments, its [`KeysId`] in two bytes and then its fields.
    bytes: Vec<u8>,
    /// Where those start, by the event's order. It stops at the last event that has any.
    starts: Vec<usize>,
    key_lists: Vec<Box<[Box<str>]>>,
    /// By the keys as the file has them, each after two bytes of its length.
    known: FxHashMap<Box<[u8]>, KeysId>,
    /// Room for the keys and the fields of one event.
    scratch: (Vec<u8>, Vec<u8>),
    /// The end event of each begin, where that has arguments too.
    pub(super) ends: FxHashMap<u32, u32>,
    /// How many values were cut short or left out.
    pub(super) cut: u64,
}

/// A JSON number, with integers kept whole.
#[inline]
pub(super) fn number(value: Value<'_>) -> Option<Number> {
    let digits = value.bare();
    if (1..20).contains(&digits.len()) && digits.iter().all(u8::is_ascii_digit) {
        let append = |number, digit: &u8| 10 * number + u64::from(digit - b'0');
        return Some(Number::Unsigned(digits.iter().fold(0, append)));
    }
    let text = std::str::from_utf8(digits).ok()?;
    let integer =
        text.parse().map(Number::Unsigned).or_else(|_| text.parse::<i64>().map(Number::from));
    integer.ok().or_else(|| text.parse().ok().map(Number::Float))
}

/// An array or an object as JSON on one line. No string in it can hold a line break.
fn on_one_line(value: Value<'_>) -> Cow<'_, str> {
    // The strict check is the faster one.
    let text =
        std::str::from_utf8(value.0).map_or_else(|_| String::from_utf8_lossy(value.0), Cow::from);
    if text.contains('\n') { text.lines().map(str::trim).collect() } else { text }
}

/// The keys and fields of the event that is being read.
struct Encoder<'a> {
    keys: &'a mut Vec<u8>,
    out: Writer<'a>,
    count: usize,
    cut: u64,
}

impl Encoder<'_> {
    #[inline]
    fn add(&mut self, key: &[u8], value: Value<'_>) {
        if self.keys.len() + key.len() + 2 > MAX_KEYS_LEN {
            self.cut += 1;
            return;
        }
        self.keys.extend_from_slice(&(key.len() as u16).to_le_bytes());
        self.keys.extend_from_slice(key);
        let mut encode = |value: value::Value<'_>| value.encode(self.count, &mut self.out);
        let is_whole = match value.0 {
            [b'"', ..] => encode(value::Value::Text(&value.text())),
            [b'[' | b'{', ..] => encode(value::Value::Text(&on_one_line(value))),
            b"true" | b"false" => encode(value::Value::Bool(value.0 == b"true")),
            _ => match number(value) {
                Some(number) => encode(value::Value::Number(number)),
                None => encode(value::Value::Text(&String::from_utf8_lossy(value.0))),
            },
        };
        self.count += 1;
        self.cut += u64::from(!is_whole);
    }

    /// Adds the members of `arguments`, and says whether any is an object.
    #[inline]
    fn add_all(&mut self, arguments: Value<'_>) -> bool {
        let (mut cursor, mut has_objects) = (Cursor::new(&arguments.0[1..]), false);
        loop {
            match cursor.member() {
                Ok(Some((key, value))) => {
                    has_objects |= value.is_object();
                    self.add(key, value);
                }
                end => {
                    self.cut += u64::from(end.is_err());
                    return has_objects;
                }
            }
        }
    }

    /// Adds what is inside the objects among the members of `object`, under keys such as `data.url`.
    fn add_inner(&mut self, path: &[u8], object: Value<'_>, depth: usize) {
        for (key, value) in object.members() {
            // A key past the limit is refused anyway, and must not be copied for each member under it.
            let key = [path, &key[..key.len().min(MAX_KEYS_LEN)]].concat();
            if value.is_object() && depth < MAX_MEMBER_DEPTH {
                self.add_inner(&[&key[..], b"."].concat(), value, depth + 1);
            } else if depth > 0 {
                self.add(&key, value);
            }
        }
    }
}

impl Arguments {
    pub(super) fn new() -> Self {
        let lists: [&[&str]; 3] = [&[], &[MarkerScope::KEY], &["step"]];
        Self {
            bytes: Vec::new(),
            starts: Vec::new(),
            key_lists: lists.map(|keys| keys.iter().map(|key| Box::from(*key)).collect()).into(),
            known: FxHashMap::default(),
            scratch: (Vec::new(), vec![0; MAX_FIELD_BYTES]),
            ends: FxHashMap::default(),
            cut: 0,
        }
    }

    /// The id of `keys`; `None` if they are new and there are `limit` lists already.
    #[inline]
    fn id_of(&mut self, keys: &[u8], limit: usize) -> Option<KeysId> {
        if let Some(known) = self.known.get(keys) {
            return Some(*known);
        }
        let id = (self.key_lists.len() < limit).then_some(KeysId(self.key_lists.len() as u16))?;
        let mut rest = keys;
        let list = std::iter::from_fn(|| {
            let (len, after) = rest.split_first_chunk()?;
            let key;
            (key, rest) = after.split_at(u16::from_le_bytes(*len).into());
            Some(unescaped(key).into())
        });
        self.key_lists.push(list.collect());
        self.known.insert(keys.into(), id);
        Some(id)
    }

    /// Keeps the `args` of the event at `order`, which is later than any before.
    pub(super) fn add(&mut self, order: u32, arguments: Value<'_>) {
        if !arguments.is_object() {
            return;
        }
        let (mut keys, mut buffer) = std::mem::take(&mut self.scratch);
        keys.clear();
        let mut encoder =
            Encoder { keys: &mut keys, out: Writer::new(&mut buffer), count: 0, cut: 0 };
        let has_objects = encoder.add_all(arguments);
        let (keys_len, mut len, count) =
            (encoder.keys.len(), encoder.out.position(), encoder.count);
        let mut id = None;
        if has_objects {
            encoder.add_inner(b"", arguments, 0);
            // These may take only half of the lists, so that they cannot crowd out the outer keys.
            id = self.id_of(encoder.keys, MAX_KEY_LISTS / 2);
            match id {
                Some(_) => len = encoder.out.position(),
                None => self.cut += (encoder.count - count) as u64,
            }
        }
        self.cut += encoder.cut;
        match id.or_else(|| self.id_of(&keys[..keys_len], MAX_KEY_LISTS)) {
            Some(id) if len > 0 => {
                self.starts.resize(order as usize + 1, self.bytes.len());
                self.bytes.extend_from_slice(&id.0.to_le_bytes());
                self.bytes.extend_from_slice(&buffer[..len]);
            }
            _ => self.cut += count as u64,
        }
        self.scratch = (keys, buffer);
    }

    /// The arguments of the event at `order`.
    #[inline]
    pub(super) fn of(&self, order: u32) -> FieldList<'_> {
        let start = |order: usize| self.starts.get(order).copied().unwrap_or(self.bytes.len());
        match self.bytes[start(order as usize)..start(order as usize + 1)].split_first_chunk() {
            Some((id, fields)) => (KeysId(u16::from_le_bytes(*id)), Fields(fields)),
            None => FieldList::default(),
        }
    }

    /// The arguments of the event that ends the one at `order`.
    #[inline]
    pub(super) fn of_end(&self, order: u32) -> FieldList<'_> {
        self.ends.get(&order).map(|end| self.of(*end)).unwrap_or_default()
    }

    pub(super) fn keys(&self, id: KeysId) -> &[Box<str>] {
        &self.key_lists[usize::from(id.0)]
    }
}
