//! Gzip as `gunzip` reads it: any number of members, and zeros after them, as tapes and `dd` leave.

use std::io::{self, BufRead, BufReader, Read};

use flate2::bufread::GzDecoder;

/// Holds the current member; `None` after the last.
pub(super) struct Unpacked<R>(Option<GzDecoder<BufReader<R>>>);

impl<R: Read> Unpacked<R> {
    pub(super) fn new(bytes: R) -> Self {
        Self(Some(GzDecoder::new(BufReader::with_capacity(32 << 10, bytes))))
    }
}

/// Whether anything follows the zeros.
fn skip_zeros(bytes: &mut impl BufRead) -> io::Result<bool> {
    loop {
        let ahead = bytes.fill_buf()?;
        match ahead.iter().take_while(|byte| **byte == 0).count() {
            0 => return Ok(!ahead.is_empty()),
            zeros => bytes.consume(zeros),
        }
    }
}

impl<R: Read> Read for Unpacked<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = &mut self.0 {
            let len = member.read(out)?;
            if len > 0 || out.is_empty() {
                return Ok(len);
            }
            let goes_on = skip_zeros(member.get_mut())?;
            self.0 =
                self.0.take().filter(|_| goes_on).map(|ended| GzDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}
