//! The fields of a row group's calls, as places in dictionaries of their keys and values.

use std::fmt::Write;

use rustc_hash::FxHashMap;
use tickscope_core::value::Stored;

use super::file::{Cell, Dictionary};
use crate::model::{Arguments, Plain};

#[derive(Default)]
struct Texts {
    places: FxHashMap<Box<str>, u32>,
    dictionary: Dictionary,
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
    /// The place of each one's key and value.
    pub(super) entries: Vec<[u32; 2]>,
    keys: Texts,
    values: Texts,
    /// Room for a number as text.
    scratch: String,
}

impl Fields {
    /// Adds the fields of one call, and gives their number.
    #[inline]
    pub(super) fn add(&mut self, arguments: Arguments<'_>) -> usize {
        if arguments.fields.0.is_empty() {
            return 0;
        }
        let first = self.entries.len();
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
            match self.entries[first..].iter_mut().find(|earlier| earlier[0] == entry[0]) {
                Some(earlier) => *earlier = entry,
                None => self.entries.push(entry),
            }
        }
        self.entries.len() - first
    }

    /// Of the keys, and of the values.
    #[inline]
    pub(super) fn dictionaries(&self) -> [&Dictionary; 2] {
        [&self.keys.dictionary, &self.values.dictionary]
    }

    #[inline]
    pub(super) fn text_bytes(&self) -> usize {
        self.keys.dictionary.bytes() + self.values.dictionary.bytes()
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        for texts in [&mut self.keys, &mut self.values] {
            texts.places.clear();
            texts.dictionary = Dictionary::default();
        }
    }
}
