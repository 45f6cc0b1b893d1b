//! A checkpoint: all that a reader must know to go on from the middle of a recording.
//!
//! It is a varint of its version, and then its content. In version 2 that is one
//! [`schema::Checkpoint`], encoded as [`wire`] says. Version 1 is converted to version 2 on loading.

pub mod schema;
mod v1;
pub mod wire;

use tickscope_core::bytes::Reader;

use schema::Checkpoint;
use wire::Message;

const VERSION: u8 = 2;

/// The bytes of `checkpoint`.
pub fn encode(checkpoint: &Checkpoint) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    checkpoint.write_fields(&mut bytes);
    bytes
}

/// Reads a checkpoint of any version; `None` if it is malformed or from a later one.
pub fn decode(bytes: &[u8]) -> Option<Checkpoint> {
    match bytes.split_first()? {
        (1, content) => wire::decode(&v1::to_version_2(Reader(content))?),
        (&VERSION, content) => wire::decode(content),
        _ => None,
    }
}
