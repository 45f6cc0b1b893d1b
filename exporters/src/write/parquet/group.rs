//! The calls of one row group, while they are gathered.
//!
//! Calls of one row and one thread are kept together. Their names are then long runs, and their times are of
//! one size, so that they pack tightly.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use tickscope_core::value::Stored;

use super::file::{Cell, Dictionary};
use crate::model::{Arguments, Call, Ending, Plain, ProcessIndex, RowIndex, TrackIndex};

/// A group ends at the first of these, which so bound the writer's memory.
const MAX_CALLS: usize = 1 << 18;
const MAX_SERIES: usize = 1 << 14;
const MAX_FIELDS: usize = 1 << 20;
const MAX_TEXT_BYTES: usize = 4 << 20;

/// What the calls of a [`Series`] have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Common {
    pub(super) row: RowIndex,
    pub(super) process: ProcessIndex,
    pub(super) track: Option<TrackIndex>,
    pub(super) is_polled: bool,
    pub(super) ending: Ending,
}

/// What differs from call to call.
#[derive(Default)]
pub(super) struct Series {
    pub(super) start: Vec<u64>,
    pub(super) duration: Vec<u64>,
    pub(super) own: Vec<u64>,
    pub(super) total: Vec<u64>,
    pub(super) id: Vec<u64>,
    pub(super) parent: Vec<u64>,
    /// These two are empty unless its calls are polled.
    pub(super) busy: Vec<u64>,
    pub(super) polls: Vec<u64>,
    /// How many fields each call has.
    pub(super) field_counts: Vec<u32>,
    /// The place of each one's key and value.
    pub(super) fields: Vec<[u32; 2]>,
}

impl Series {
    pub(super) fn len(&self) -> usize {
        self.start.len()
    }
}

#[derive(Default)]
pub(super) struct Texts {
    places: FxHashMap<Box<str>, u32>,
    pub(super) dictionary: Dictionary,
}

impl Texts {
    fn place_of(&mut self, text: &str) -> u32 {
        self.places.get(text).copied().unwrap_or_else(|| {
            let place = self.dictionary.add(Cell::Text(text));
            self.places.insert(text.into(), place);
            place
        })
    }
}

#[derive(Default)]
pub(super) struct Fields {
    pub(super) keys: Texts,
    pub(super) values: Texts,
    count: usize,
    /// Room for a number as text.
    scratch: String,
}

impl Fields {
    /// Appends the fields of one call to `out`.
    fn add(&mut self, arguments: Arguments<'_>, out: &mut Vec<[u32; 2]>) {
        let first = out.len();
        for (key, value) in arguments.iter() {
            let text = if let Stored::Text(text) = value {
                text
            } else {
                self.scratch.clear();
                _ = write!(self.scratch, "{}", Plain(value));
                &self.scratch
            };
            let entry = [self.keys.place_of(key), self.values.place_of(text)];
            // A map cannot have a key twice. The last value counts, as it does for groups.
            match out[first..].iter_mut().find(|earlier| earlier[0] == entry[0]) {
                Some(earlier) => *earlier = entry,
                None => out.push(entry),
            }
            self.count += 1;
        }
    }
}

#[derive(Default)]
pub(super) struct Group {
    pub(super) series: FxHashMap<Common, Box<Series>>,
    pub(super) fields: Fields,
    pub(super) calls: usize,
}

impl Group {
    pub(super) fn add(&mut self, call: &Call<'_>, process: ProcessIndex) {
        let Call { row, ending, lineage, polling, .. } = *call;
        let common =
            Common { row, process, track: lineage.track, is_polled: polling.is_some(), ending };
        let series = self.series.entry(common).or_default();
        series.start.push(call.start.0);
        series.duration.push(call.duration.0);
        series.own.push(call.own.0);
        series.total.push(call.total.0);
        series.id.push(lineage.id);
        series.parent.push(lineage.parent);
        if let Some(polling) = polling {
            series.busy.push(polling.busy.0);
            series.polls.push(polling.polls);
        }
        let before = series.fields.len();
        if !call.arguments.fields.0.is_empty() {
            self.fields.add(call.arguments, &mut series.fields);
        }
        series.field_counts.push((series.fields.len() - before) as u32);
        self.calls += 1;
    }

    #[inline]
    pub(super) fn is_full(&self) -> bool {
        let Fields { keys, values, count, .. } = &self.fields;
        self.calls >= MAX_CALLS
            || self.series.len() >= MAX_SERIES
            || *count >= MAX_FIELDS
            || keys.dictionary.bytes() + values.dictionary.bytes() >= MAX_TEXT_BYTES
    }
}
