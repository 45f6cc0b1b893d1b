//! The bytes of a checkpoint: all that a reader must know to go on from the middle of a recording.
//!
//! `read/capture/process/checkpoint.rs` gives the order of its sections. A struct is the fields that
//! its `saved!` lists, in that order, so **those lists are the format**: a change needs a new
//! [`VERSION`], and a way to load the old one.
//!
//! | Value | Bytes |
//! |---|---|
//! | integer, flag, time, id | a varint; moments count from the start of the recording |
//! | float | a varint of its bits |
//! | option | a flag, then the value if there is one |
//! | text, list, map | a varint of the length, then the bytes, the items or the pairs |
//! | site, row | the place of the site, or of the row's first site, among the checkpoint's definitions |
//! | track, path | its place in the checkpoint's list of them |

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tickscope_core::bytes::Reader;
use tickscope_core::value::Number;
use tickscope_core::{CallId, Nanos, SpanId, Ticks, TrackId};

use crate::model::{Catalog, PathId, ProcessIndex, RowIndex, SiteIndex, TrackIndex};

/// The first varint of a checkpoint.
pub(crate) const VERSION: u64 = 1;
/// No run counts so far. Refusing more leaves room to go on counting.
pub(crate) const MAX_COUNT: u64 = 1 << 56;

/// Writes the state of a model that holds one process.
pub(crate) struct Saver {
    pub(crate) bytes: Vec<u8>,
    /// Each row's first site.
    first_sites: Vec<usize>,
    /// The tracks that have been mentioned, in that order.
    pub(crate) tracks: Vec<TrackIndex>,
    track_places: FxHashMap<TrackIndex, usize>,
}

impl Saver {
    pub(crate) fn new(catalog: &Catalog) -> Self {
        let mut first_sites = vec![0; catalog.rows().len()];
        for (place, site) in catalog.sites().iter().enumerate().rev() {
            first_sites[site.row.position()] = place;
        }
        Self {
            bytes: Vec::new(),
            first_sites,
            tracks: Vec::new(),
            track_places: FxHashMap::default(),
        }
    }

    #[inline]
    pub(crate) fn put(&mut self, value: &impl Saved) {
        value.save(self);
    }

    pub(crate) fn put_bytes(&mut self, bytes: &[u8]) {
        self.put(&bytes.len());
        self.bytes.extend_from_slice(bytes);
    }

    /// Writes what loads as a list of `T`.
    pub(crate) fn put_list<'a, T: Saved + 'a>(
        &mut self,
        items: impl ExactSizeIterator<Item = &'a T>,
    ) {
        self.put(&items.len());
        items.for_each(|item| self.put(item));
    }

    /// Writes the row at `position` in the catalog.
    pub(crate) fn put_row(&mut self, position: usize) {
        self.put(&self.first_sites.get(position).copied().unwrap_or_default());
    }
}

/// Reads that state into a model that may hold other processes too.
pub(crate) struct Loader<'a> {
    pub(crate) input: Reader<'a>,
    pub(crate) process: ProcessIndex,
    /// When the recording began, on the shared timeline.
    pub(crate) offset: Nanos,
    pub(crate) sites: Vec<(SiteIndex, RowIndex)>,
    pub(crate) tracks: Vec<TrackIndex>,
    pub(crate) paths: Vec<PathId>,
}

impl Loader<'_> {
    pub(crate) fn take<T: Saved>(&mut self) -> Option<T> {
        T::load(self)
    }

    pub(crate) fn take_count(&mut self) -> Option<u64> {
        self.take().filter(|count| *count <= MAX_COUNT)
    }

    pub(crate) fn take_moment(&mut self) -> Option<Nanos> {
        Some(self.take::<Nanos>()? + self.offset)
    }

    /// Every item takes a byte at least, so a false length costs no more than the input's.
    fn take_list<T: Saved, L: FromIterator<T>>(&mut self) -> Option<L> {
        (0..self.take::<usize>()?).map(|_| self.take()).collect()
    }
}

/// A value in a checkpoint.
pub(crate) trait Saved: Sized {
    fn save(&self, out: &mut Saver);
    /// `None` if the bytes are malformed.
    fn load(input: &mut Loader<'_>) -> Option<Self>;
}

/// Saves a struct as the listed fields. One marked `as moment` is a time on the timeline, and one
/// marked `as count` is checked against [`MAX_COUNT`]. Those after `..` are not saved.
macro_rules! saved {
    ($type:ident { $($field:ident $(as $sort:ident)?),* $(,)? } $(.. { $($other:ident: $value:expr),* })?) => {
        impl $crate::checkpoint::Saved for $type {
            fn save(&self, out: &mut $crate::checkpoint::Saver) {
                $(out.put(&self.$field);)*
            }

            fn load(input: &mut $crate::checkpoint::Loader<'_>) -> Option<Self> {
                Some(Self { $($field: saved!(@take input $($sort)?)?,)* $($($other: $value),*)? })
            }
        }
    };
    (@take $input:ident) => { $input.take() };
    (@take $input:ident count) => { $input.take_count() };
    (@take $input:ident moment) => { $input.take_moment() };
}
pub(crate) use saved;

impl Saved for u64 {
    #[inline]
    fn save(&self, out: &mut Saver) {
        let mut value = *self;
        while value >= 0x80 {
            out.bytes.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.bytes.push(value as u8);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        input.input.varint()
    }
}

/// Types that are one varint, with the way there and the way back.
macro_rules! varints {
    ($($type:ty: |$value:pat_param| $to:expr, |$number:ident| $from:expr;)*) => {$(
        impl Saved for $type {
            #[inline]
            fn save(&self, out: &mut Saver) {
                let $value = *self;
                u64::save(&$to, out);
            }

            fn load(input: &mut Loader<'_>) -> Option<Self> {
                let $number = u64::load(input)?;
                $from
            }
        }
    )*};
}

varints! {
    u8: |byte| byte.into(), |number| number.try_into().ok();
    u32: |small| small.into(), |number| number.try_into().ok();
    usize: |size| size as u64, |number| number.try_into().ok();
    bool: |flag| flag.into(), |number| Some(number != 0);
    f64: |float| float.to_bits(), |bits| Some(f64::from_bits(bits));
    Nanos: |Nanos(nanos)| nanos, |number| Some(Nanos(number));
    Ticks: |Ticks(ticks)| ticks, |number| Some(Ticks(number));
    CallId: |CallId(id)| id, |number| Some(CallId(number));
    SpanId: |SpanId(id)| id, |number| Some(SpanId(number));
    TrackId: |TrackId(id)| id.into(), |number| number.try_into().ok().map(TrackId);
}

/// 0 and an unsigned number, 1 and the bits of a negative one, or 2 and a float.
impl Saved for Number {
    fn save(&self, out: &mut Saver) {
        out.put(&match *self {
            Self::Unsigned(number) => (0u8, number),
            Self::Negative(number) => (1, number as u64),
            Self::Float(number) => (2, number.to_bits()),
        });
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        match input.take::<(u8, u64)>()? {
            (0, number) => Some(Self::Unsigned(number)),
            (1, bits) => Some(Self::Negative(bits as i64)),
            (2, bits) => {
                Some(f64::from_bits(bits)).filter(|float| float.is_finite()).map(Self::Float)
            }
            _ => None,
        }
    }
}

impl Saved for SiteIndex {
    fn save(&self, out: &mut Saver) {
        out.put(&self.position());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let place: usize = input.take()?;
        input.sites.get(place).map(|(site, _)| *site)
    }
}

impl Saved for RowIndex {
    fn save(&self, out: &mut Saver) {
        out.put_row(self.position());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let place: usize = input.take()?;
        input.sites.get(place).map(|(_, row)| *row)
    }
}

impl Saved for TrackIndex {
    fn save(&self, out: &mut Saver) {
        let place = *out.track_places.entry(*self).or_insert_with(|| {
            out.tracks.push(*self);
            out.tracks.len() - 1
        });
        out.put(&place);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        let place: usize = input.take()?;
        input.tracks.get(place).copied()
    }
}

/// Takes no bytes, since there is only one.
impl Saved for ProcessIndex {
    fn save(&self, _: &mut Saver) {}

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        Some(input.process)
    }
}

impl Saved for String {
    fn save(&self, out: &mut Saver) {
        out.put_bytes(self.as_bytes());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        input.input.text().map(Into::into)
    }
}

impl Saved for Arc<str> {
    fn save(&self, out: &mut Saver) {
        out.put_bytes(self.as_bytes());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        input.input.text().map(Into::into)
    }
}

impl<T: Saved> Saved for Option<T> {
    fn save(&self, out: &mut Saver) {
        out.put(&self.is_some());
        self.iter().for_each(|value| out.put(value));
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        if input.take()? { input.take().map(Some) } else { Some(None) }
    }
}

impl<T: Saved> Saved for Box<T> {
    fn save(&self, out: &mut Saver) {
        out.put(&**self);
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        input.take().map(Box::new)
    }
}

impl<T: Saved> Saved for RefCell<T> {
    fn save(&self, out: &mut Saver) {
        out.put(&*self.borrow());
    }

    fn load(input: &mut Loader<'_>) -> Option<Self> {
        input.take().map(RefCell::new)
    }
}

macro_rules! tuples {
    ($(($($item:ident $place:tt),*))*) => {$(
        impl<$($item: Saved),*> Saved for ($($item),*) {
            fn save(&self, out: &mut Saver) {
                $(out.put(&self.$place);)*
            }

            fn load(input: &mut Loader<'_>) -> Option<Self> {
                Some(($(input.take::<$item>()?),*))
            }
        }
    )*};
}

tuples!((A 0, B 1)(A 0, B 1, C 2));

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<T: Saved> Saved for $list {
            fn save(&self, out: &mut Saver) {
                out.put_list(self.iter());
            }

            fn load(input: &mut Loader<'_>) -> Option<Self> {
                input.take_list()
            }
        }
    )*};
}

lists!(Vec<T>, VecDeque<T>, Box<[T]>);

macro_rules! maps {
    ($($map:ident: $key:ident),*) => {$(
        impl<K: Saved + Eq + $key, V: Saved> Saved for $map<K, V> {
            fn save(&self, out: &mut Saver) {
                out.put(&self.len());
                for (key, value) in self {
                    out.put(key);
                    out.put(value);
                }
            }

            fn load(input: &mut Loader<'_>) -> Option<Self> {
                input.take_list::<(K, V), _>()
            }
        }
    )*};
}

maps!(FxHashMap: Hash, BTreeMap: Ord);
