//! The files that make up a recording until it is finished.
//!
//! | File | Holds |
//! |---|---|
//! | `CAPTURE` | The capture |
//! | `.CAPTURE.pool` | The pool. It is hidden from globs, since truncating it would kill the program |
//! | `CAPTURE.pool` | A note with the pool's path, which follows the capture if that is moved; or the pool itself |
//! | `CAPTURE.partN` | A flight recording's parts |

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tickscope_core::Nanos;
use tickscope_core::bytes::Reader;
use tickscope_core::capture::block::{self, BlockKind, Parsed};
use tickscope_core::capture::{PART_SUFFIX, PARTS, POOL_SUFFIX, PREAMBLE_LEN, Process, SIGNATURE};

use super::output::creating;

/// Comes before the number in the name of a snapshot.
pub const SNAPSHOT_TAG: &str = "snapshot-";
/// How much of a file is enough to tell what it is.
pub const START_LEN: u64 = 16 << 10;
/// Starts the note that says where a pool is.
pub const NOTE_START: &str =
    "tickscope: the last moments of this recording are in the hidden file\n";

fn with_name(capture: &Path, before: &str, after: &str) -> PathBuf {
    let mut name = OsString::from(before);
    name.push(capture.file_name().unwrap_or_default());
    name.push(after);
    capture.with_file_name(name)
}

/// The pool of the capture at `path`.
pub fn pool_path(path: &Path) -> PathBuf {
    with_name(path, ".", POOL_SUFFIX)
}

/// The note that says where that pool is.
pub fn pool_note_path(path: &Path) -> PathBuf {
    with_name(path, "", POOL_SUFFIX)
}

/// Where the flight recording at `path` keeps the part with this number.
pub fn part_path(path: &Path, number: u64) -> PathBuf {
    with_name(path, "", &format!("{PART_SUFFIX}{}", number % PARTS as u64))
}

/// Where the next version of a file is written, before it is renamed to `path`. The name is always the same, so
/// that kills leave at most one. Prometheus's collectors pass over its ending.
pub fn replacement_path(path: &Path) -> PathBuf {
    let mut name = std::ffi::OsString::from(".");
    name.extend([path.file_name().unwrap_or_default(), ".tmp".as_ref()]);
    path.with_file_name(name)
}

/// Every file that may belong to the capture at `path`.
pub fn companions(path: &Path) -> Vec<PathBuf> {
    let parts = (0..PARTS as u64).map(|number| part_path(path, number));
    [pool_path(path), pool_note_path(path), replacement_path(path)]
        .into_iter()
        .chain(parts)
        .collect()
}

/// Removes the companions of the capture at `path`, and any file in `/dev/shm` that its pool links to.
pub fn remove_companions(path: &Path) {
    for companion in companions(path) {
        let is_ours = |target: &PathBuf| {
            target.parent() == Some(Path::new("/dev/shm"))
                && target.to_string_lossy().starts_with("/dev/shm/tickscope-")
        };
        _ = fs::read_link(&companion).ok().filter(is_ours).map(fs::remove_file);
        _ = fs::remove_file(companion);
    }
}

/// Writes the note for the capture at the absolute `path`.
pub fn write_pool_note(path: &Path) -> io::Result<()> {
    let note = pool_note_path(path);
    _ = fs::remove_file(&note);
    let text = format!("{NOTE_START}{}\n", pool_path(path).display());
    creating(&note, true).create_new(true).open(note)?.write_all(text.as_bytes())
}

/// The files that may be the pool of the capture at `path`.
pub fn possible_pools(path: &Path) -> Vec<File> {
    let open = |path: &Path| path.is_file().then(|| File::open(path).ok()).flatten();
    let mut note = String::new();
    _ = open(&pool_note_path(path)).map(|file| file.take(8 << 10).read_to_string(&mut note));
    let noted =
        note.strip_prefix(NOTE_START).map(|rest| PathBuf::from(rest.trim_end_matches('\n')));
    [pool_path(path), pool_note_path(path)]
        .iter()
        .chain(&noted)
        .filter_map(|path| open(path))
        .collect()
}

/// Whether a capture ends in the block that a finished recording does.
pub fn is_finished(mut capture: &File) -> bool {
    let (end, mut last) = (block::header(BlockKind::END, &[]), [0; block::HEADER_LEN]);
    let read = capture
        .seek(SeekFrom::End(-(last.len() as i64)))
        .and_then(|_| capture.read_exact(&mut last));
    read.is_ok() && last == end
}

/// What an input says of itself before its events.
#[derive(Clone, Debug, Default)]
pub struct Identity {
    /// When its recording began, since the Unix epoch.
    pub started: Nanos,
    /// The recorded process's id.
    pub pid: u32,
    /// Its rank under a launcher.
    pub rank: Option<u32>,
    /// Its program's file name.
    pub program: String,
    /// Its machine's name.
    pub host: String,
}

impl Identity {
    /// That of the capture which begins with `start`.
    pub fn of_start(start: &[u8]) -> Option<Self> {
        let blocks = start.get(PREAMBLE_LEN..).filter(|_| start.starts_with(&SIGNATURE))?;
        let Parsed::Block(BlockKind::PROCESS, payload) = block::parse(blocks) else { return None };
        let Process { started, pid, program, host, rank, .. } =
            Process::decode(&mut Reader(payload))?;
        Some(Self { started, pid, rank, program: program.to_owned(), host: host.to_owned() })
    }

    /// That of the file at `path`, if it is a capture.
    pub fn of_capture(path: &Path) -> Option<Self> {
        let (file, mut start) = (path.is_file().then(|| File::open(path).ok())??, Vec::new());
        file.take(START_LEN).read_to_end(&mut start).ok()?;
        Self::of_start(&start)
    }
}
