//! One column of a row group, encoded.

use rustc_hash::FxHashMap;

use super::encoding::{Runs, push_deltas};

pub(super) const PLAIN: usize = 0;
pub(super) const RLE: usize = 3;
const DELTA_BINARY_PACKED: usize = 5;
const RLE_DICTIONARY: usize = 8;
/// The one repeated group inside a map.
pub(super) const MAP_ENTRY: &str = "key_value";
/// Longer texts are not given as a chunk's least and greatest value, to keep the footer small.
const MAX_BOUND_LEN: usize = 128;
/// Stands for no value in a column of integers.
pub(super) const NULL: i64 = i64::MIN;

/// Signed, since Spark takes an unsigned column for a decimal.
#[inline]
pub(super) fn signed(value: u64) -> i64 {
    value.min(i64::MAX as u64) as i64
}

/// The same, where zero stands for none.
#[inline]
pub(super) fn known(value: u64) -> Option<i64> {
    (value > 0).then(|| signed(value))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Type {
    Integer,
    Text,
    /// From text to text.
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Cell<'a> {
    Integer(i64),
    Text(&'a str),
}

impl Cell<'_> {
    fn bytes(self) -> Vec<u8> {
        match self {
            Self::Integer(value) => value.to_le_bytes().into(),
            Self::Text(text) => text.into(),
        }
    }
}

/// The different values of a column chunk, as its first page has them.
#[derive(Default)]
pub(super) struct Dictionary {
    pub(super) plain: Vec<u8>,
    pub(super) len: u32,
}

impl Dictionary {
    /// Adds a value that is new, and gives its place.
    pub(super) fn add(&mut self, cell: Cell<'_>) -> u32 {
        match cell {
            Cell::Integer(value) => self.plain.extend_from_slice(&value.to_le_bytes()),
            Cell::Text(text) => {
                self.plain.extend_from_slice(&(text.len() as u32).to_le_bytes());
                self.plain.extend_from_slice(text.as_bytes());
            }
        }
        self.len += 1;
        self.len - 1
    }

    pub(super) fn bytes(&self) -> usize {
        self.plain.len()
    }

    /// How many bits a place takes.
    fn width(&self) -> u32 {
        self.len.max(2).next_power_of_two().ilog2()
    }
}

pub(super) struct Statistics {
    pub(super) nulls: usize,
    /// The least and the greatest value.
    pub(super) bounds: Option<[Vec<u8>; 2]>,
}

impl Statistics {
    fn new(nulls: usize, bounds: Option<[Cell<'_>; 2]>) -> Self {
        let are_short = |both: &[Vec<u8>; 2]| both.iter().all(|it| it.len() <= MAX_BOUND_LEN);
        Self { nulls, bounds: bounds.map(|both| both.map(Cell::bytes)).filter(are_short) }
    }
}

pub(super) struct Chunk {
    pub(super) path: Vec<&'static str>,
    pub(super) sort: Type,
    /// Its one page of data: the levels, and then the values.
    pub(super) page: Vec<u8>,
    /// How many levels there are.
    pub(super) len: usize,
    pub(super) encoding: usize,
    pub(super) dictionary: Option<Dictionary>,
    pub(super) statistics: Option<Statistics>,
}

impl Chunk {
    /// From integers that mostly differ. `spare` is room for those that are not null.
    pub(super) fn of_integers(name: &'static str, values: &[i64], spare: &mut Vec<i64>) -> Self {
        let (mut present, len, mut page) = (Runs::new(1), values.len(), Vec::new());
        spare.clear();
        for run in values.chunk_by(|one, next| (*one == NULL) == (*next == NULL)) {
            present.add((run[0] != NULL).into(), run.len());
            if run[0] != NULL {
                spare.extend_from_slice(run);
            }
        }
        present.push_levels(&mut page);
        let (mut least, mut greatest) = (i64::MAX, i64::MIN);
        for value in spare.iter() {
            (least, greatest) = (least.min(*value), greatest.max(*value));
        }
        let bounds = (least <= greatest).then(|| [least, greatest].map(Cell::Integer));
        let encoding = bounds.map_or(PLAIN, |_| {
            push_deltas(spare, &mut page);
            DELTA_BINARY_PACKED
        });
        let (sort, statistics) = (Type::Integer, Some(Statistics::new(len - spare.len(), bounds)));
        Self { path: vec![name], sort, page, len, encoding, dictionary: None, statistics }
    }

    /// From runs: each value, and how many rows in turn have it.
    pub(super) fn of_runs<'a>(
        (name, sort): (&'static str, Type),
        runs: impl Iterator<Item = (Option<Cell<'a>>, usize)>,
    ) -> Self {
        let (mut present, mut len, mut nulls, mut page) = (Runs::new(1), 0, 0, Vec::new());
        let (mut dictionary, mut known, mut places) =
            (Dictionary::default(), FxHashMap::default(), Vec::new());
        for (cell, count) in runs {
            present.add(cell.is_some().into(), count);
            len += count;
            match cell {
                Some(cell) => {
                    places.push((*known.entry(cell).or_insert_with(|| dictionary.add(cell)), count))
                }
                None => nulls += count,
            }
        }
        present.push_levels(&mut page);
        let bounds = known.keys().min().zip(known.keys().max()).map(|(low, high)| [*low, *high]);
        let encoding = push_places(places.into_iter(), dictionary.width(), &mut page);
        let (dictionary, statistics) =
            (bounds.map(|_| dictionary), Some(Statistics::new(nulls, bounds)));
        Self { path: vec![name], sort, page, len, encoding, dictionary, statistics }
    }

    /// The keys and the values of a column of maps, from the size of each map, and the places of every key and its value.
    pub(super) fn of_maps(
        name: &'static str,
        sizes: &[i64],
        entries: &[[u32; 2]],
        [keys, values]: [Dictionary; 2],
    ) -> [Self; 2] {
        let (mut repeated, mut present, mut len) = (Runs::new(1), Runs::new(1), 0);
        for run in sizes.chunk_by(i64::eq) {
            let size = run[0] as usize;
            if size > 1 {
                for _ in run {
                    repeated.add(0, 1);
                    repeated.add(1, size - 1);
                }
            } else {
                repeated.add(0, run.len());
            }
            present.add((size > 0).into(), size.max(1) * run.len());
            len += size.max(1) * run.len();
        }
        let mut levels = Vec::new();
        repeated.push_levels(&mut levels);
        present.push_levels(&mut levels);
        [(0, "key", keys), (1, "value", values)].map(|(side, leaf, dictionary)| {
            let (places, mut page) = (entries.iter().map(|entry| (entry[side], 1)), levels.clone());
            // Gzip finds repeats only in whole bytes.
            let encoding = push_places(places, dictionary.width().next_multiple_of(8), &mut page);
            let (path, sort) = (vec![name, MAP_ENTRY, leaf], Type::Map);
            let dictionary = (encoding == RLE_DICTIONARY).then_some(dictionary);
            Self { path, sort, page, len, encoding, dictionary, statistics: None }
        })
    }
}

/// Appends runs of places in a dictionary, and gives the page's encoding.
fn push_places(
    places: impl Iterator<Item = (u32, usize)>,
    width: u32,
    page: &mut Vec<u8>,
) -> usize {
    let mut runs = None;
    places
        .for_each(|(place, count)| runs.get_or_insert_with(|| Runs::new(width)).add(place, count));
    runs.map_or(PLAIN, |runs| {
        runs.push_places(page);
        RLE_DICTIONARY
    })
}
