//! The fields of a row group's calls, as places in dictionaries of their keys and values.

use std::collections::hash_map::Entry;
use std::fmt::Write;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tickscope_core::value::Stored;

use super::chunk::{Cell, Dictionary};
use crate::model::{Arguments, Plain};

#[derive(Default)]
struct Texts {
    /// By a text's hash, its place and where its bytes are in the dictionary. Texts as keys would take an
    /// allocation each, and many values come only once.
    places: FxHashMap<u64, (u32, [u32; 2])>,
    dictionary: Dictionary,
}

impl Texts {
    fn place_of(&mut self, text: &str) -> u32 {
        let mut hash = FxBuildHasher.hash_one(text);
        loop {
            match self.places.entry(hash) {
                Entry::Vacant(entry) => {
                    let (place, end) =
                        (self.dictionary.add(Cell::Text(text)), self.dictionary.bytes());
                    return entry.insert((place, [end - text.len(), end].map(|at| at as u32))).0;
                }
                Entry::Occupied(entry) => {
                    let (place, [start, end]) = *entry.get();
                    if self.dictionary.plain[start as usize..end as usize] == *text.as_bytes() {
                        return place;
                    }
                }
            }
            hash = hash.wrapping_add(1);
        }
    }
}

#[derive(Default)]
pub(super) struct Fields {
    /// The place of each one's key, and the number of its value, which [`Self::look_up_values`] makes a place.
    pub(super) entries: Vec<[u32; 2]>,
    keys: Texts,
    values: Texts,
    /// Every value as it came, and where each is in that.
    gathered: (String, Vec<[u32; 2]>),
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
            let (text, ranges) = &mut self.gathered;
            let start = text.len();
            match value {
                Stored::Text(value) => text.push_str(value),
                number => _ = write!(text, "{}", Plain(number)),
            }
            let entry = [self.keys.place_of(key), ranges.len() as u32];
            ranges.push([start, text.len()].map(|at| at as u32));
            // A map cannot have a key twice. The last value counts, as it does for groups.
            match self.entries[first..].iter_mut().find(|earlier| earlier[0] == entry[0]) {
                Some(earlier) => *earlier = entry,
                None => self.entries.push(entry),
            }
        }
        self.entries.len() - first
    }

    /// Left to the encoding thread, since it misses the cache. Nothing can be added after this, until [`Self::clear`].
    pub(super) fn look_up_values(&mut self) {
        let (text, ranges) = &self.gathered;
        for [_, value] in &mut self.entries {
            let [start, end] = ranges[*value as usize];
            *value = self.values.place_of(&text[start as usize..end as usize]);
        }
    }

    /// Of the keys, and of the values.
    pub(super) fn take_dictionaries(&mut self) -> [Dictionary; 2] {
        [&mut self.keys, &mut self.values].map(|texts| std::mem::take(&mut texts.dictionary))
    }

    /// How many there are, with those that a later one has replaced.
    #[inline]
    pub(super) fn count(&self) -> usize {
        self.gathered.1.len()
    }

    #[inline]
    pub(super) fn text_bytes(&self) -> usize {
        self.keys.dictionary.bytes() + self.gathered.0.len()
    }

    pub(super) fn clear(&mut self) {
        self.entries.clear();
        self.gathered.0.clear();
        self.gathered.1.clear();
        for texts in [&mut self.keys, &mut self.values] {
            texts.places.clear();
            texts.dictionary = Dictionary::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn texts_with_one_hash_keep_their_own_places() {
        let mut texts = Texts::default();
        texts.place_of("one");
        let of_one = texts.places[&FxBuildHasher.hash_one("one")];
        texts.places.insert(FxBuildHasher.hash_one("other"), of_one);
        assert_eq!(["other", "one", "", "other"].map(|text| texts.place_of(text)), [1, 0, 2, 1]);
    }
}
