//! Bytes as text.

use std::io::Read;

use encoding_rs_io::DecodeReaderBytesBuilder;

/// `bytes` as UTF-8 with no byte order mark, whichever encoding such a mark names.
pub(super) fn decoded(bytes: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The text of the start of a file.
pub(super) fn start_of(start: &[u8]) -> String {
    let mut text = Vec::new();
    // Reading from memory cannot fail.
    _ = decoded(start).read_to_end(&mut text);
    String::from_utf8_lossy(&text).into_owned()
}
