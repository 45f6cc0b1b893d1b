//! Packets inside deflated packets, which Perfetto opens by itself.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use tickscope_core::bytes::Reader;

use super::schema::packet;
use crate::write::protobuf::Message;

/// Perfetto asks that a packet stay under 512 KiB.
const BATCH_SIZE: usize = 256 << 10;
/// Fewer bytes would only grow.
const MIN_SIZE: usize = 256;

/// The length of the first whole packets that fill a batch.
fn batch_len(packets: &[u8]) -> usize {
    let mut rest = Reader(packets);
    while packets.len() - rest.0.len() < BATCH_SIZE {
        if rest.varint().and_then(|_tag| rest.sized()).is_none() {
            return packets.len();
        }
    }
    packets.len() - rest.0.len()
}

pub(super) fn deflated(bytes: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), level);
    encoder.write_all(bytes)?;
    encoder.finish()
}

pub(super) fn compressed(mut packets: &[u8]) -> io::Result<Vec<u8>> {
    let mut out = Vec::new();
    while packets.len() >= MIN_SIZE {
        let (batch, rest) = packets.split_at(batch_len(packets));
        let deflated = deflated(batch, Compression::new(2))?;
        out.nested(packet::ITSELF, |out| {
            _ = out.nested(packet::COMPRESSED, |out| out.extend_from_slice(&deflated))
        });
        packets = rest;
    }
    out.extend_from_slice(packets);
    Ok(out)
}
