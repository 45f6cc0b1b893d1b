//! Finding the packets in a file, and inside compressed packets.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, ErrorKind, Read};
use std::ops::ControlFlow;

use flate2::read::ZlibDecoder;
use ruzstd::decoding::StreamingDecoder;
use tickscope_core::bytes::{MAX_VARINT, Reader};

use super::schema::packet;
use super::wire::{Message, Value};

/// The tag before each packet.
const TAG: u8 = (packet::ITSELF as u8) << 3 | 2;
/// The most that one packet may take, or unpack to. Perfetto keeps compressed ones under 512 KiB.
const MAX_PACKET: u64 = 64 << 20;
const TOO_LONG: &str = "packets over the limit of 64 MiB";
const MALFORMED: &str = "malformed packets";

/// How many there were of each thing that could not be read.
pub(super) type Skipped = BTreeMap<&'static str, u64>;

pub(super) fn count(skipped: &mut Skipped, what: &'static str) {
    *skipped.entry(what).or_default() += 1;
}

/// Whether a file starts with packets. It has no signature, and its tag is a line feed.
pub(in crate::read) fn is_start(start: &[u8]) -> bool {
    const TELLING: [u32; 7] = [
        packet::SEQUENCE,
        packet::TRACK_EVENT,
        packet::TRACK_DESCRIPTOR,
        packet::CLOCK_SNAPSHOT,
        packet::COMPRESSED,
        packet::ZSTD_COMPRESSED,
        packet::OWN,
    ];
    let is_binary = start.iter().any(|byte| *byte < b' ' && !byte.is_ascii_whitespace());
    let mut input = Reader(start);
    while is_binary && input.array() == Some([TAG]) {
        let Some(len) = input.varint().and_then(|len| usize::try_from(len).ok()) else { break };
        let Some(packet) = input.bytes(len).map(Message) else {
            // It goes on past the start, so its last field has only its tag to go by.
            let last = Reader(Message(input.0).rest()).varint32().map(|tag| tag >> 3);
            let mut fields = Message(input.0).map(|(field, _)| field).chain(last);
            return fields.any(|field| TELLING.contains(&field));
        };
        if !packet.rest().is_empty() {
            break;
        }
        if TELLING.iter().any(|field| packet.has(*field)) {
            return true;
        }
    }
    false
}

/// All of a stream, or why it cannot be had.
fn unpacked(stream: impl Read) -> Result<Vec<u8>, &'static str> {
    let mut bytes = Vec::new();
    match stream.take(MAX_PACKET + 1).read_to_end(&mut bytes) {
        Ok(len) if len as u64 > MAX_PACKET => Err(TOO_LONG),
        Ok(_) => Ok(bytes),
        Err(_) => Err("compressed packets that are damaged"),
    }
}

pub(super) fn inflated(bytes: &[u8]) -> Result<Vec<u8>, &'static str> {
    unpacked(ZlibDecoder::new(bytes))
}

/// The packets inside `packet`, if it is a compressed one.
fn contents(packet: Message<'_>) -> Option<Result<Vec<u8>, &'static str>> {
    { packet }.find_map(|field| match field {
        (packet::COMPRESSED, Value::Bytes(bytes)) => Some(inflated(bytes)),
        (packet::ZSTD_COMPRESSED, Value::Bytes(bytes)) => {
            Some(StreamingDecoder::new(bytes).map_or(Err(MALFORMED), unpacked))
        }
        _ => None,
    })
}

/// Reads the next packet into `buffer`; false at the end of the file.
fn next(input: &mut impl BufRead, buffer: &mut Vec<u8>, skipped: &mut Skipped) -> io::Result<bool> {
    let mut bytes = input.bytes();
    match bytes.next().transpose()? {
        None => return Ok(false),
        Some(TAG) => {}
        Some(_) => return Err(ErrorKind::InvalidData.into()),
    }
    buffer.clear();
    while buffer.last().is_none_or(|byte| *byte >= 0x80) && buffer.len() < MAX_VARINT {
        buffer.push(bytes.next().ok_or(ErrorKind::UnexpectedEof)??);
    }
    let len = Reader(buffer).varint().ok_or(ErrorKind::InvalidData)?;
    buffer.clear();
    let found = if len > MAX_PACKET {
        count(skipped, TOO_LONG);
        io::copy(&mut input.take(len), &mut io::sink())?
    } else {
        input.take(len).read_to_end(buffer)? as u64
    };
    if found == len { Ok(true) } else { Err(ErrorKind::UnexpectedEof.into()) }
}

/// Shows `visit` each packet that is well formed, until it breaks.
pub(super) fn each(
    bytes: &mut dyn Read,
    skipped: &mut Skipped,
    visit: &mut dyn FnMut(Message<'_>, &mut Skipped) -> ControlFlow<()>,
) -> io::Result<()> {
    let (mut input, mut buffer) = (BufReader::with_capacity(64 << 10, bytes), Vec::new());
    let mut checked = |packet: Message<'_>, skipped: &mut Skipped| match packet.rest() {
        [] => visit(packet, skipped),
        _ => {
            count(skipped, MALFORMED);
            ControlFlow::Continue(())
        }
    };
    let ending = loop {
        match next(&mut input, &mut buffer, skipped).map_err(|error| (error.kind(), error)) {
            Ok(true) => {}
            Ok(false) => return Ok(()),
            Err((ErrorKind::UnexpectedEof, _)) => break "the end of the file, which is cut off",
            Err((ErrorKind::InvalidData | ErrorKind::InvalidInput, _)) => {
                break "the rest of the file, from a place that is damaged";
            }
            Err((_, error)) => return Err(error),
        }
        let flow = match contents(Message(&buffer)) {
            None => checked(Message(&buffer), skipped),
            Some(Ok(inner)) => {
                if !Message(&inner).rest().is_empty() {
                    count(skipped, MALFORMED);
                }
                Message(&inner).messages(packet::ITSELF).try_for_each(|it| checked(it, skipped))
            }
            Some(Err(what)) => {
                count(skipped, what);
                continue;
            }
        };
        if flow.is_break() {
            return Ok(());
        }
    };
    count(skipped, ending);
    Ok(())
}
