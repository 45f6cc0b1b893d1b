//! Why a thread was blocked, in words.

use std::fmt;

use tickscope_core::capture::observation::{Blocker, FileKind, Reason};

/// Its key in machine-readable outputs, and its words.
fn names(blocker: Blocker) -> (&'static str, &'static str) {
    match blocker {
        Blocker::Unknown => ("unknown", "unnamed waits"),
        Blocker::Lock => ("lock", "a lock"),
        Blocker::Condition => ("condition", "a condition variable"),
        Blocker::Park => ("park", "a channel or thread::park"),
        Blocker::Join => ("join", "joining a thread"),
        Blocker::Sleep => ("sleep", "a sleep"),
        Blocker::Read => ("read", "a read"),
        Blocker::Write => ("write", "a write"),
        Blocker::Sync => ("fsync", "fsync"),
        Blocker::Events => ("events", "a wait for events"),
        Blocker::Connect => ("connect", "connect"),
        Blocker::Child => ("child", "a wait for a child process"),
        Blocker::FileLock => ("file_lock", "a lock on a file"),
        Blocker::PageFault => ("page_fault", "a page fault"),
        Blocker::FileSystem => ("file_system", "the file system"),
        Blocker::SystemCall => ("system_call", "system call"),
    }
}

/// The key of `blocker` in machine-readable outputs.
pub fn key(blocker: Blocker) -> &'static str {
    names(blocker).0
}

/// Shows a reason as it follows "blocked in".
#[derive(Clone, Copy, Debug)]
pub struct InWords(pub Reason);

impl fmt::Display for InWords {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Reason { blocker, detail } = self.0;
        out.write_str(names(blocker).1)?;
        let file = match FileKind::from_code(detail) {
            FileKind::File => "file",
            FileKind::Socket => "socket",
            FileKind::Pipe => "pipe",
            FileKind::Device => "terminal or device",
            FileKind::Other => "descriptor",
        };
        match blocker {
            Blocker::Read => write!(out, " from a {file}"),
            Blocker::Write => write!(out, " to a {file}"),
            Blocker::SystemCall => write!(out, " {detail}"),
            _ => Ok(()),
        }
    }
}
