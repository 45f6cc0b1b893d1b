//! The parts that hold a flight recording until it is finished.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::{PARTS, PREAMBLE_LEN};

use crate::files::capture::{START_LEN, is_finished, part_path};
use crate::sort::OrderBy;

/// The signature and the first block.
pub(super) fn header_of(start: &[u8]) -> Option<&[u8]> {
    let Parsed::Block(_, payload) = block::parse(start.get(PREAMBLE_LEN..)?) else { return None };
    Some(&start[..PREAMBLE_LEN + block::HEADER_LEN + payload.len()])
}

fn start_of(file: &File) -> Option<Vec<u8>> {
    let mut start = Vec::new();
    file.take(START_LEN).read_to_end(&mut start).ok().map(|_| start)
}

/// The part files to read in order in place of the capture at `path`, each but the first positioned after its
/// header. `None` if the capture is finished or has no parts.
pub(in crate::read) fn find(path: &Path) -> Option<Vec<File>> {
    find_with_latest(path).map(|(_, files)| files)
}

/// The same, after the number of the latest part.
pub(super) fn find_with_latest(path: &Path) -> Option<(u64, Vec<File>)> {
    let capture = File::open(path).ok()?;
    let start = start_of(&capture)?;
    let header = header_of(&start).filter(|_| !is_finished(&capture))?;
    let open = |place| {
        let file = File::open(part_path(path, place)).ok()?;
        match block::parse(start_of(&file)?.strip_prefix(header)?) {
            Parsed::Block(BlockKind::PART, payload) => Some((Reader(payload).varint()?, file)),
            _ => None,
        }
    };
    let mut parts: Vec<_> = (0..PARTS as u64).filter_map(open).collect();
    parts.order_by_key(|(number, _)| *number);
    // Only the latest that follow each other without a break can be read as one.
    let first =
        parts.windows(2).rposition(|pair| pair[1].0 - pair[0].0 != 1).map_or(0, |place| place + 1);
    let latest = parts.last()?.0;
    let mut files: Vec<_> = parts.into_iter().skip(first).map(|(_, file)| file).collect();
    for (place, file) in files.iter_mut().enumerate() {
        file.seek(SeekFrom::Start(if place == 0 { 0 } else { header.len() as u64 })).ok()?;
    }
    Some((latest, files))
}
