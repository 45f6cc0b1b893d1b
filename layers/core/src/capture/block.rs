//! Framing.
//!
//! | Bytes | Contents |
//! |---|---|
//! | 2 | `F7 7C`, for finding the next block after damage |
//! | 1 | [`BlockKind`] |
//! | 3 | length of the payload, little-endian, at most [`MAX_PAYLOAD`] |
//! | 2 | low half of the CRC-32 of the six bytes above, so that a bad length is never trusted |
//! | 4 | CRC-32 of the payload |
//! | | payload |

use crate::bytes::Writer;

const SYNC: [u8; 2] = [0xf7, 0x7c];
/// Length of everything before the payload.
pub const HEADER_LEN: usize = 12;
/// The longest payload.
pub const MAX_PAYLOAD: usize = 1 << 20;

/// What a block holds. Readers skip kinds that they do not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BlockKind(pub u8);

impl BlockKind {
    /// A [`super::Process`].
    pub const PROCESS: Self = Self(1);
    /// [`super::Definition`]s, each after a varint of its length.
    pub const DEFINITIONS: Self = Self(2);
    /// A [`super::ClockPair`], taken after every event of its round.
    pub const CLOCK: Self = Self(3);
    /// [`super::run`]s.
    pub const EVENTS: Self = Self(4);
    /// [`super::Losses`] so far.
    pub const LOSSES: Self = Self(5);
    /// A varint tick. Every event that was published before it is in an earlier block.
    pub const SETTLED: Self = Self(6);
    /// Empty. The recording was finished on purpose, and nothing is left in the pool.
    pub const END: Self = Self(7);
    /// A varint tick, when the process was last known to be alive. It ended without finishing the
    /// recording, and the blocks before this one include what it left in the pool.
    pub const RECOVERED: Self = Self(8);
    /// A varint count, a text and a [`super::Remark`]: how many of what were left out, or were in doubt,
    /// when another format was converted.
    pub const SKIPPED: Self = Self(9);
    /// A piece of a checkpoint, which stands for every earlier event: a varint of its place, a varint
    /// of the number of pieces, and its bytes. A reader that has had those events skips it.
    pub const CHECKPOINT: Self = Self(10);
    /// A varint: this is that part, from 0, of a flight recording. It follows the process.
    pub const PART: Self = Self(11);
    /// Ends a snapshot: a varint of its time, in nanoseconds since the recording began, and a text that
    /// says why it was taken.
    pub const SNAPSHOT: Self = Self(12);
    /// A piece of the slices and calls of one of our own Chrome traces, which are paired already: a varint
    /// of how many bytes came before it, and its bytes. `tickscope_exporters` specifies those.
    pub const STATED: Self = Self(13);
    /// [`super::observation`]s.
    pub const OBSERVATIONS: Self = Self(14);
    /// A varint id for each site that is now switched off, because it was called too often.
    pub const THROTTLED: Self = Self(15);
    /// What had a firmware's cores, as [`super::load`] specifies.
    pub const LOAD: Self = Self(18);
}

/// The header that goes before `payload`, which must not exceed [`MAX_PAYLOAD`].
pub fn header(kind: BlockKind, payload: &[u8]) -> [u8; HEADER_LEN] {
    let mut header = [0; HEADER_LEN];
    header[..2].copy_from_slice(&SYNC);
    header[2] = kind.0;
    header[3..6].copy_from_slice(&payload.len().to_le_bytes()[..3]);
    let check = header_check(&header);
    header[6..8].copy_from_slice(&check);
    header[8..].copy_from_slice(&crc32fast::hash(payload).to_le_bytes());
    header
}

/// Makes a block at the start of `buffer` from what `encode` writes, and gives its length.
#[inline]
pub fn frame(buffer: &mut [u8], kind: BlockKind, encode: impl FnOnce(&mut Writer<'_>)) -> usize {
    let Some((front, rest)) = buffer.split_first_chunk_mut() else { return 0 };
    let mut out = Writer::new(rest);
    encode(&mut out);
    let payload = out.into_written();
    *front = header(kind, payload);
    HEADER_LEN + payload.len()
}

fn header_check(header: &[u8; HEADER_LEN]) -> [u8; 2] {
    (crc32fast::hash(&header[..6]) as u16).to_le_bytes()
}

/// What some bytes start with.
#[derive(Debug, PartialEq, Eq)]
pub enum Parsed<'a> {
    /// A whole block, of [`HEADER_LEN`] bytes and this payload.
    Block(BlockKind, &'a [u8]),
    /// The start of a block, or too few bytes to tell.
    Incomplete,
    /// This many bytes, at least one, that are of no use.
    Damaged(usize),
}

/// Looks at the start of `bytes`.
pub fn parse(bytes: &[u8]) -> Parsed<'_> {
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_LEN>() else {
        return Parsed::Incomplete;
    };
    let len = u32::from_le_bytes([header[3], header[4], header[5], 0]) as usize;
    if header[..2] != SYNC || header[6..8] != header_check(header) || len > MAX_PAYLOAD {
        let next = bytes[1..].iter().position(|byte| *byte == SYNC[0]);
        return Parsed::Damaged(next.map_or(bytes.len(), |index| index + 1));
    }
    match rest.get(..len) {
        None => Parsed::Incomplete,
        Some(payload) if header[8..] == crc32fast::hash(payload).to_le_bytes() => {
            Parsed::Block(BlockKind(header[2]), payload)
        }
        Some(_) => Parsed::Damaged(HEADER_LEN + len),
    }
}
