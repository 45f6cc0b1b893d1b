//! The structure of a Parquet file: pages, column chunks, row groups and the footer. The numbers are those of
//! the format's `parquet.thrift`.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use rustc_hash::FxHashMap;

use super::encoding::{Runs, push_deltas};
use super::thrift::{Struct, push_struct};
use crate::write::Appender;

const MAGIC: &[u8] = b"PAR1";
const INT64: usize = 2;
const BYTE_ARRAY: usize = 6;
const REQUIRED: usize = 0;
const OPTIONAL: usize = 1;
const REPEATED: usize = 2;
const PLAIN: usize = 0;
const RLE: usize = 3;
const DELTA_BINARY_PACKED: usize = 5;
const RLE_DICTIONARY: usize = 8;
const UNCOMPRESSED: usize = 0;
const GZIP: usize = 2;
const DATA_PAGE: usize = 0;
const DICTIONARY_PAGE: usize = 2;
/// The one repeated group inside a map.
const MAP_ENTRY: &str = "key_value";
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

impl Type {
    fn physical(self) -> usize {
        if self == Self::Integer { INT64 } else { BYTE_ARRAY }
    }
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
    plain: Vec<u8>,
    len: u32,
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

/// One column of a row group.
struct Chunk<'a> {
    path: &'a [&'a str],
    sort: Type,
    /// Its one page of data: the levels, and then the values.
    page: Vec<u8>,
    /// How many levels there are.
    len: usize,
    encoding: usize,
    dictionary: Option<&'a Dictionary>,
    /// How many values are null, and the least and the greatest of the rest.
    statistics: Option<(usize, Option<[Cell<'a>; 2]>)>,
}

pub(super) struct File {
    file: Appender,
    /// The bytes after the first `written`.
    pending: Vec<u8>,
    written: u64,
    /// The descriptions of the current group's chunks, and their number.
    chunks: (Vec<u8>, usize),
    /// The same for the groups that are complete.
    groups: (Vec<u8>, usize),
    rows: u64,
    /// The size of the current group before compression.
    group_bytes: u64,
    /// Room for the integers of one chunk.
    integers: Vec<i64>,
}

impl File {
    pub(super) fn new(file: Appender) -> Self {
        let (written, chunks, groups, rows, group_bytes, integers) = Default::default();
        Self { file, pending: MAGIC.into(), written, chunks, groups, rows, group_bytes, integers }
    }

    fn position(&self) -> u64 {
        self.written + self.pending.len() as u64
    }

    /// Adds a page, and gives its size before compression.
    fn add_page(
        &mut self,
        (sort, codec): (usize, usize),
        page: &[u8],
        describe: impl FnOnce(&mut Struct<'_>),
    ) -> io::Result<u64> {
        let mut compressed = None;
        if codec == GZIP {
            let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
            encoder.write_all(page)?;
            compressed = Some(encoder.finish()?);
        }
        let (stored, start) = (compressed.as_deref().unwrap_or(page), self.pending.len());
        push_struct(&mut self.pending, |header| {
            describe(header.i32(1, sort).i32(2, page.len()).i32(3, stored.len()))
        });
        let header_len = self.pending.len() - start;
        self.pending.extend_from_slice(stored);
        Ok((header_len + page.len()) as u64)
    }

    fn add_chunk(&mut self, chunk: Chunk<'_>) -> io::Result<()> {
        // Packed numbers hardly shrink, and fields do.
        let codec = if chunk.sort == Type::Map { GZIP } else { UNCOMPRESSED };
        let (start, mut bytes) = (self.position(), 0);
        if let Some(Dictionary { plain, len }) = chunk.dictionary {
            bytes += self.add_page((DICTIONARY_PAGE, codec), plain, |header| {
                header.nested(7, |page| _ = page.i32(1, *len as usize).i32(2, PLAIN));
            })?;
        }
        let data_start = self.position();
        bytes += self.add_page((DATA_PAGE, codec), &chunk.page, |header| {
            header.nested(5, |page| {
                page.i32(1, chunk.len).i32(2, chunk.encoding).i32(3, RLE).i32(4, RLE);
            });
        })?;
        let (stored, mut encodings) = (self.position() - start, vec![RLE, chunk.encoding]);
        encodings.extend(chunk.dictionary.map(|_| PLAIN));
        let describe = |out: &mut Struct<'_>| {
            out.i32(1, chunk.sort.physical()).i32s(2, &encodings).texts(3, chunk.path);
            out.i32(4, codec).i64(5, chunk.len as u64).i64(6, bytes).i64(7, stored);
            out.i64(9, data_start);
            chunk.dictionary.inspect(|_| _ = out.i64(11, start));
            let Some((nulls, bounds)) = chunk.statistics else { return };
            let bounds = bounds.map(|bounds| bounds.map(Cell::bytes));
            out.nested(12, |out| {
                out.i64(3, nulls as u64);
                let are_short =
                    |both: &[Vec<u8>; 2]| both.iter().all(|it| it.len() <= MAX_BOUND_LEN);
                if let Some([least, greatest]) = bounds.filter(are_short) {
                    out.binary(5, greatest).binary(6, least);
                }
            });
        };
        push_struct(&mut self.chunks.0, |out| _ = out.i64(2, 0).nested(3, describe));
        self.chunks.1 += 1;
        self.group_bytes += bytes;
        Ok(())
    }

    /// Adds a column of integers that mostly differ.
    pub(super) fn add_integers(&mut self, name: &str, values: &[i64]) -> io::Result<()> {
        let (mut present, len, mut page) = (Runs::new(1), values.len(), Vec::new());
        let (mut least, mut greatest) = (i64::MAX, i64::MIN);
        self.integers.clear();
        for run in values.chunk_by(|one, next| (*one == NULL) == (*next == NULL)) {
            present.add((run[0] != NULL).into(), run.len());
            if run[0] != NULL {
                self.integers.extend_from_slice(run);
            }
        }
        present.push_levels(&mut page);
        for value in &self.integers {
            (least, greatest) = (least.min(*value), greatest.max(*value));
        }
        let bounds = (least <= greatest).then(|| [least, greatest].map(Cell::Integer));
        let encoding = bounds.map_or(PLAIN, |_| {
            push_deltas(&self.integers, &mut page);
            DELTA_BINARY_PACKED
        });
        let (sort, statistics) = (Type::Integer, Some((len - self.integers.len(), bounds)));
        self.add_chunk(Chunk {
            path: &[name],
            sort,
            page,
            len,
            encoding,
            dictionary: None,
            statistics,
        })
    }

    /// Adds a column from its runs: each value, and how many rows in turn have it.
    pub(super) fn add_runs<'a>(
        &mut self,
        (name, sort): (&str, Type),
        runs: impl Iterator<Item = (Option<Cell<'a>>, usize)>,
    ) -> io::Result<()> {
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
        let (dictionary, statistics) = (bounds.map(|_| &dictionary), Some((nulls, bounds)));
        self.add_chunk(Chunk { path: &[name], sort, page, len, encoding, dictionary, statistics })
    }

    /// Adds a column of maps, from the size of each, and the places of every key and its value.
    pub(super) fn add_maps(
        &mut self,
        name: &str,
        sizes: &[i64],
        entries: &[[u32; 2]],
        dictionaries: [&Dictionary; 2],
    ) -> io::Result<()> {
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
        for (side, leaf) in ["key", "value"].into_iter().enumerate() {
            let (dictionary, mut page) = (dictionaries[side], levels.clone());
            let places = entries.iter().map(|entry| (entry[side], 1));
            // Gzip finds repeats only in whole bytes.
            let encoding = push_places(places, dictionary.width().next_multiple_of(8), &mut page);
            let (path, sort) = (&[name, MAP_ENTRY, leaf], Type::Map);
            let dictionary = (encoding == RLE_DICTIONARY).then_some(dictionary);
            self.add_chunk(Chunk {
                path,
                sort,
                page,
                len,
                encoding,
                dictionary,
                statistics: None,
            })?;
        }
        Ok(())
    }

    /// Writes the row group whose columns have all been added.
    pub(super) fn end_group(&mut self, rows: usize) -> io::Result<()> {
        let ((chunks, count), bytes) =
            (std::mem::take(&mut self.chunks), std::mem::take(&mut self.group_bytes));
        push_struct(&mut self.groups.0, |group| {
            group.structs(1, count, &chunks).i64(2, bytes).i64(3, rows as u64);
        });
        self.groups.1 += 1;
        (self.rows, self.written) = (self.rows + rows as u64, self.position());
        self.file.append(&mut self.pending, &[], false)
    }

    /// Writes the footer. `about` has keys and values that describe the whole file.
    pub(super) fn finish(
        mut self,
        columns: &[(&str, Type)],
        about: &[(&str, &[u8])],
    ) -> io::Result<()> {
        let (schema, elements, leaves) = schema(columns);
        let (mut pairs, mut order, start) = (Vec::new(), Vec::new(), self.pending.len());
        for (key, value) in about {
            push_struct(&mut pairs, |pair| _ = pair.binary(1, key).binary(2, value));
        }
        // Each column is ordered as its type is. Without this, readers ignore the statistics.
        push_struct(&mut order, |order| _ = order.nested(1, |_| ()));
        push_struct(&mut self.pending, |file| {
            file.i32(1, 1).structs(2, elements, &schema).i64(3, self.rows);
            file.structs(4, self.groups.1, &self.groups.0).structs(5, about.len(), &pairs);
            file.binary(6, concat!("tickscope version ", env!("CARGO_PKG_VERSION")));
            file.structs(7, leaves, &order.repeat(leaves));
        });
        let len = (self.pending.len() - start) as u32;
        self.pending.extend([&len.to_le_bytes(), MAGIC].concat());
        self.file.append(&mut self.pending, &[], true)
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

/// The elements of the schema, their number, and the number of its leaves.
fn schema(columns: &[(&str, Type)]) -> (Vec<u8>, usize, usize) {
    // Each type is given twice, as a converted type for older readers and as a logical one.
    let leaf = |out: &mut Vec<u8>, name: &str, sort: Type, repetition: usize| {
        push_struct(out, |element| {
            element.i32(1, sort.physical()).i32(3, repetition).binary(4, name);
            if sort == Type::Text {
                element.i32(6, 0).nested(10, |logical| _ = logical.nested(1, |_| ()));
            }
        })
    };
    let mut out = Vec::new();
    push_struct(&mut out, |root| _ = root.binary(4, "schema").i32(5, columns.len()));
    for &(name, sort) in columns {
        if sort != Type::Map {
            leaf(&mut out, name, sort, OPTIONAL);
            continue;
        }
        push_struct(&mut out, |map| {
            map.i32(3, REQUIRED).binary(4, name).i32(5, 1).i32(6, 1);
            map.nested(10, |logical| _ = logical.nested(2, |_| ()));
        });
        push_struct(&mut out, |entry| _ = entry.i32(3, REPEATED).binary(4, MAP_ENTRY).i32(5, 2));
        leaf(&mut out, "key", Type::Text, REQUIRED);
        leaf(&mut out, "value", Type::Text, REQUIRED);
    }
    let maps = columns.iter().filter(|(_, sort)| *sort == Type::Map).count();
    (out, 1 + columns.len() + 3 * maps, columns.len() + maps)
}
