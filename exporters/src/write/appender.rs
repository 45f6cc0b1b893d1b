//! A file that is a complete document after every addition.
//!
//! Each write ends with the document's closing bytes, and the next write goes over them. With gzip
//! that includes the end of the stream, so the file stays one member, which every reader can open.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;

use crate::files::output::OutputFile;

/// No name, no time, unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

struct Gzip {
    encoder: DeflateEncoder<Vec<u8>>,
    checksum: flate2::Crc,
}

pub(crate) struct Appender {
    /// A stream gets its closing bytes only at the end.
    file: OutputFile,
    gzip: Option<Gzip>,
    /// Bytes written, not counting the closing ones.
    len: u64,
    /// What closed the latest good write.
    closing: Vec<u8>,
}

impl Appender {
    pub(crate) fn new(file: OutputFile, gzip: bool) -> Self {
        let gzip = gzip.then(|| Gzip {
            encoder: DeflateEncoder::new(GZIP_HEADER.to_vec(), Compression::fast()),
            checksum: flate2::Crc::new(),
        });
        Self { file, gzip, len: 0, closing: Vec::new() }
    }

    /// Adds `body`, and empties it. `closing` is short. After an error the file is as it was.
    pub(crate) fn append(
        &mut self,
        body: &mut Vec<u8>,
        closing: &[u8],
        is_last: bool,
    ) -> io::Result<()> {
        if self.file.is_terminal() {
            crate::text::escape::make_fit_for_terminal(body);
        }
        let (bytes, closing) = match &mut self.gzip {
            None => (body, closing.to_vec()),
            Some(gzip) => {
                gzip.checksum.update(body);
                gzip.encoder.write_all(body)?;
                body.clear();
                // Ends on a byte boundary, so that a last block can be added by hand.
                gzip.encoder.flush()?;
                (gzip.encoder.get_mut(), end_of_gzip(&gzip.checksum, closing))
            }
        };
        let added = bytes.len() as u64;
        if self.file.is_regular() || is_last {
            bytes.extend_from_slice(&closing);
        }
        let written = self.file.write_at(self.len, bytes);
        bytes.clear();
        match written {
            Ok(()) => (self.len, self.closing) = (self.len + added, closing),
            Err(_) if self.file.is_regular() => {
                if self.file.write_at(self.len, &self.closing).is_ok() {
                    _ = self.end_here();
                }
            }
            Err(_) => {}
        }
        written
    }

    /// Drops whatever the file holds past the document.
    pub(crate) fn end_here(&self) -> io::Result<()> {
        self.file.truncate(self.len + self.closing.len() as u64)
    }
}

/// A final stored block that holds `closing`, and the trailer.
fn end_of_gzip(before: &flate2::Crc, closing: &[u8]) -> Vec<u8> {
    let (mut whole, len) = (flate2::Crc::new(), closing.len() as u16);
    whole.combine(before);
    whole.update(closing);
    let (sum, amount) = (whole.sum().to_le_bytes(), whole.amount().to_le_bytes());
    [&[1][..], &len.to_le_bytes(), &(!len).to_le_bytes(), closing, &sum, &amount].concat()
}
