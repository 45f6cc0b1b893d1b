//! Our own traces, and the capture that holds the rest of one that was cut short.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use crate::files::capture::{Identity, pool_note_path};
use crate::text::escape::shell_word;

/// The process that a trace is of, if it starts as ours do.
pub(in crate::read) fn our_pid(start: &str) -> Option<u32> {
    let rest = start
        .strip_prefix('[')?
        .trim_start()
        .strip_prefix(r#"{"ph":"M","name":"process_name","pid":"#)?;
    rest.split(',').next()?.parse().ok()
}

/// Whether the file lacks its closing bracket, or says that it stops early.
fn shows_its_cut(mut file: File) -> Option<bool> {
    let (len, mut tail) = (file.metadata().ok()?.len(), Vec::new());
    file.seek(SeekFrom::Start(len.saturating_sub(4096)))
        .and_then(|_| file.read_to_end(&mut tail))
        .ok()?;
    // The tail of a compressed file is not text, and cannot show whether the trace was cut.
    let tail = String::from_utf8_lossy(&tail);
    (tail.matches('\u{fffd}').count() < 4).then(|| {
        !tail.trim_end().ends_with(']')
            || tail.contains("this trace stops early")
            || tail.contains(r#""full":1"#)
    })
}

/// Says where the rest of the trace at `path` is, if it lacks anything that a capture beside it has.
pub(in crate::read) fn pointer(path: &Path, pid: u32) -> Option<String> {
    let is_cut = shows_its_cut(File::open(path).ok()?) == Some(true);
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty());
    let name = path.file_name()?.to_string_lossy();
    let entries = folder.unwrap_or(Path::new(".")).read_dir().ok()?.flatten();
    let capture = entries.map(|entry| path.with_file_name(entry.file_name())).find(|other| {
        // Signs that the trace is incomplete: a leftover pool means that the program died, and a capture
        // named after an output is kept only if that output lacks something.
        let lacks_some = || {
            is_cut
                || pool_note_path(other).exists()
                || other.file_name().is_some_and(|own| own.to_string_lossy().starts_with(&*name))
        };
        other.extension().is_some_and(|ending| ending == "ticks")
            && other.is_file()
            && lacks_some()
            && Identity::of_capture(other).is_some_and(|identity| identity.pid == pid)
    })?;
    Some(format!(
        "{} was cut short; the complete capture is beside it, and `tickscope table {}` reads that",
        path.display(),
        shell_word(&capture)
    ))
}
