//! A file that is a complete document after every addition.
//!
//! Each write ends with the document's closing bytes, and the next write goes over them. With gzip
//! that includes the end of the stream, so the file stays one member, which every reader can open.

use std::fs::File;
use std::io::{self, IsTerminal, Seek, SeekFrom, Write};

use flate2::Compression;
use flate2::write::DeflateEncoder;

/// No name, no time, unknown system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];

struct Gzip {
    encoder: DeflateEncoder<Vec<u8>>,
    checksum: flate2::Crc,
}

pub(crate) struct Appender {
    file: File,
    /// False for a stream, which gets its closing bytes only at the end.
    can_rewind: bool,
    gzip: Option<Gzip>,
    /// Bytes written, not counting the closing ones.
    len: u64,
    /// What closed the latest good write.
    closing: Vec<u8>,
}

impl Appender {
    /// `can_rewind` only for an empty regular file that nothing else writes to.
    pub(crate) fn new(file: File, can_rewind: bool, gzip: bool) -> Self {
        let gzip = gzip.then(|| Gzip {
            encoder: DeflateEncoder::new(GZIP_HEADER.to_vec(), Compression::fast()),
            checksum: flate2::Crc::new(),
        });
        Self { file, can_rewind, gzip, len: 0, closing: Vec::new() }
    }

    /// Adds `body`, and empties it. `closing` is short. After an error the file is as it was.
    pub(crate) fn append(
        &mut self,
        body: &mut Vec<u8>,
        closing: &[u8],
        is_last: bool,
    ) -> io::Result<()> {
        if !self.can_rewind && self.file.is_terminal() {
            super::make_fit_for_terminal(body);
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
        if self.can_rewind || is_last {
            bytes.extend_from_slice(&closing);
        }
        let written = write_from(&self.file, self.can_rewind.then_some(self.len), bytes);
        bytes.clear();
        match written {
            Ok(()) => (self.len, self.closing) = (self.len + added, closing),
            Err(_) if self.can_rewind => {
                _ = self.file.set_len(self.len + self.closing.len() as u64);
                _ = write_from(&self.file, Some(self.len), &self.closing);
            }
            Err(_) => {}
        }
        written
    }
}

fn write_from(mut file: &File, position: Option<u64>, bytes: &[u8]) -> io::Result<()> {
    if let Some(position) = position {
        file.seek(SeekFrom::Start(position))?;
    }
    file.write_all(bytes)
}

/// A final stored block that holds `closing`, and the trailer.
fn end_of_gzip(before: &flate2::Crc, closing: &[u8]) -> Vec<u8> {
    let (mut whole, len) = (flate2::Crc::new(), closing.len() as u16);
    whole.combine(before);
    whole.update(closing);
    let (sum, amount) = (whole.sum().to_le_bytes(), whole.amount().to_le_bytes());
    [&[1][..], &len.to_le_bytes(), &(!len).to_le_bytes(), closing, &sum, &amount].concat()
}
