//! Thrift's compact protocol, in which Parquet describes its pages and its files.

use crate::checkpoint::wire::push_varint;

const I32: u8 = 5;
const I64: u8 = 6;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

pub(super) fn push_zigzag(out: &mut Vec<u8>, value: i64) {
    push_varint(out, (value << 1 ^ value >> 63) as u64);
}

fn push_binary(out: &mut Vec<u8>, bytes: &[u8]) {
    push_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

/// Appends a struct. Its fields must come in the order of their ids, at most 15 apart.
pub(super) fn push_struct(out: &mut Vec<u8>, fill: impl FnOnce(&mut Struct<'_>)) {
    fill(&mut Struct { out, latest: 0 });
    out.push(0);
}

pub(super) struct Struct<'a> {
    out: &'a mut Vec<u8>,
    latest: u8,
}

impl Struct<'_> {
    fn field(&mut self, id: u8, sort: u8) -> &mut Vec<u8> {
        self.out.push((id - std::mem::replace(&mut self.latest, id)) << 4 | sort);
        self.out
    }

    fn list(&mut self, id: u8, sort: u8, len: usize) -> &mut Vec<u8> {
        let out = self.field(id, LIST);
        out.push((len.min(15) as u8) << 4 | sort);
        if len >= 15 {
            push_varint(out, len as u64);
        }
        out
    }

    pub(super) fn i32(&mut self, id: u8, value: usize) -> &mut Self {
        push_zigzag(self.field(id, I32), value as i64);
        self
    }

    pub(super) fn i64(&mut self, id: u8, value: u64) -> &mut Self {
        push_zigzag(self.field(id, I64), value as i64);
        self
    }

    pub(super) fn binary(&mut self, id: u8, bytes: impl AsRef<[u8]>) -> &mut Self {
        push_binary(self.field(id, BINARY), bytes.as_ref());
        self
    }

    pub(super) fn nested(&mut self, id: u8, fill: impl FnOnce(&mut Struct<'_>)) -> &mut Self {
        push_struct(self.field(id, STRUCT), fill);
        self
    }

    pub(super) fn i32s(&mut self, id: u8, values: &[usize]) -> &mut Self {
        let out = self.list(id, I32, values.len());
        values.iter().for_each(|value| push_zigzag(out, *value as i64));
        self
    }

    pub(super) fn texts(&mut self, id: u8, texts: &[&str]) -> &mut Self {
        let out = self.list(id, BINARY, texts.len());
        texts.iter().for_each(|text| push_binary(out, text.as_bytes()));
        self
    }

    /// Adds a list of `count` structs that are already encoded.
    pub(super) fn structs(&mut self, id: u8, count: usize, encoded: &[u8]) -> &mut Self {
        self.list(id, STRUCT, count).extend_from_slice(encoded);
        self
    }
}
