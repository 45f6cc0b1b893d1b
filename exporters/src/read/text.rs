//! Bytes as text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `bytes` as UTF-8 with no byte order mark, whichever encoding such a mark names.
pub(super) fn decoded(mut bytes: impl Read) -> impl Read {
    let mut first = Vec::new();
    // An error comes again on the next read.
    _ = bytes.by_ref().take(2).read_to_end(&mut first);
    // UTF-16 may have no mark, but every format here starts with an ASCII character.
    let mark: &[u8] = match first[..] {
        [1..0x80, 0] => &[0xff, 0xfe],
        [0, 1..0x80] => &[0xfe, 0xff],
        _ => &[],
    };
    DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(mark.chain(std::io::Cursor::new(first)).chain(bytes))
}

/// The text of the start of a file.
pub(super) fn start_of(start: &[u8]) -> String {
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    _ = decoded(start).read_to_end(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}
