//! Replacing a capture file, so that it has whole statistics after a kill, and on a full disk.

use std::io::{self, Read, Seek, SeekFrom, Write};

use tickscope_core::capture::PARTS;
use tickscope_exporters::files::output::Sequential;

use super::{Coverage, Excerpt, Flight};
use crate::spool::CaptureFile;

pub(super) fn overwrite(to: &CaptureFile, capture: &Excerpt) -> io::Result<()> {
    let mut file = Sequential::from(to.file.clone());
    capture.pieces().try_for_each(|piece| file.write_all(piece))?;
    file.end_here()
}

/// Replaces it in one step where it can, since a kill in the middle of a write would spoil the only checkpoint.
pub(super) fn replace(to: &CaptureFile, capture: &Excerpt) -> io::Result<()> {
    match to.file.swap(&Vec::from_iter(capture.pieces())) {
        Ok(true) => Ok(()),
        // A disk with no room for a second copy may have room for this.
        Ok(false) | Err(_) => overwrite_if_room(to, capture),
    }
}

/// Leaves the file as it was if it cannot grow enough.
fn overwrite_if_room(to: &CaptureFile, capture: &Excerpt) -> io::Result<()> {
    if to.file.is_regular() {
        let wanted: u64 = capture.pieces().map(|piece| piece.len() as u64).sum();
        to.file.with_file(|mut file| {
            let len = file.seek(SeekFrom::End(0))?;
            // Zeros are written, since a hole takes no room.
            io::copy(&mut io::repeat(0).take(wanted.saturating_sub(len)), &mut file)
                .inspect_err(|_| _ = file.set_len(len))
        })?;
    }
    overwrite(to, capture)
}

/// After `error` in writing the whole history, writes as much of its end as fits. Gives the error
/// to report.
pub(super) fn overwrite_with_less(
    to: &CaptureFile,
    flight: &Flight,
    error: io::Error,
) -> io::Error {
    let with_parts = |count| {
        let state = flight.lock();
        match count {
            0 => state.live.as_ref().map(|live| live.capture(Coverage::Whole)),
            _ => state.history.as_ref().map(|history| history.capture_of_latest(count)),
        }
    };
    let fits = |count: &usize| {
        to.file.is_regular() && with_parts(*count).is_some_and(|less| overwrite(to, &less).is_ok())
    };
    let past = match (0..PARTS).rev().find(fits) {
        Some(0) => "none",
        Some(_) => "only the end",
        None => return error,
    };
    let message = format!("{error}; it has the exact statistics, and {past} of the recent past");
    io::Error::new(error.kind(), message)
}
