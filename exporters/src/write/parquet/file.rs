//! The structure of a Parquet file: pages, column chunks, row groups and the footer. The numbers are those of
//! the format's `parquet.thrift`.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::chunk::{Chunk, Dictionary, MAP_ENTRY, PLAIN, RLE, Statistics, Type};
use super::thrift::{Struct, push_struct};
use crate::write::Appender;

const MAGIC: &[u8] = b"PAR1";
const INT64: usize = 2;
const BYTE_ARRAY: usize = 6;
const REQUIRED: usize = 0;
const OPTIONAL: usize = 1;
const REPEATED: usize = 2;
const UNCOMPRESSED: usize = 0;
const GZIP: usize = 2;
const DATA_PAGE: usize = 0;
const DICTIONARY_PAGE: usize = 2;

impl Type {
    fn physical(self) -> usize {
        if self == Self::Integer { INT64 } else { BYTE_ARRAY }
    }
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
}

impl File {
    pub(super) fn new(file: Appender) -> Self {
        let (written, chunks, groups, rows, group_bytes) = Default::default();
        Self { file, pending: MAGIC.into(), written, chunks, groups, rows, group_bytes }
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

    pub(super) fn add_chunk(&mut self, chunk: &Chunk) -> io::Result<()> {
        // Packed numbers hardly shrink, and fields do.
        let codec = if chunk.sort == Type::Map { GZIP } else { UNCOMPRESSED };
        let (start, mut bytes) = (self.position(), 0);
        if let Some(Dictionary { plain, len }) = &chunk.dictionary {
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
        encodings.extend(chunk.dictionary.as_ref().map(|_| PLAIN));
        let describe = |out: &mut Struct<'_>| {
            out.i32(1, chunk.sort.physical()).i32s(2, &encodings).texts(3, &chunk.path);
            out.i32(4, codec).i64(5, chunk.len as u64).i64(6, bytes).i64(7, stored);
            out.i64(9, data_start);
            chunk.dictionary.as_ref().inspect(|_| _ = out.i64(11, start));
            let Some(Statistics { nulls, bounds }) = &chunk.statistics else { return };
            out.nested(12, |out| {
                out.i64(3, *nulls as u64);
                if let Some([least, greatest]) = bounds {
                    out.binary(5, greatest).binary(6, least);
                }
            });
        };
        push_struct(&mut self.chunks.0, |out| _ = out.i64(2, 0).nested(3, describe));
        self.chunks.1 += 1;
        self.group_bytes += bytes;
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
