//! What `std` alone can do of `process_unix`.

use std::fs::{File, OpenOptions};
use std::io;
use std::path::Path;

/// Has [`crate::thread::on_exit`] run when the calling thread ends. A destructor that records after
/// that keeps its chunk until the session ends.
pub(crate) fn call_at_thread_exit() {
    struct Notice;
    impl Drop for Notice {
        fn drop(&mut self) {
            crate::thread::on_exit();
        }
    }
    thread_local!(static NOTICE: Notice = const { Notice });
    _ = NOTICE.try_with(|_| ());
}

/// There is no `fork` to guard against.
pub(crate) fn call_in_forked_child() {
    _ = (super::note_fork, crate::registry::on_fork);
}

/// A file of a session.
#[derive(Debug)]
pub struct ClosedOnFork(File);

impl ClosedOnFork {
    /// Takes charge of `file`.
    pub fn new(file: File) -> Self {
        Self(file)
    }

    /// The file.
    pub fn file(&self) -> &File {
        &self.0
    }
}

pub(crate) fn with_signals_blocked<R>(spawn: impl FnOnce() -> R) -> R {
    spawn()
}

pub(crate) fn describe_thread<R>(describe: impl FnOnce(u32, &str) -> R) -> R {
    if crate::thread::is_exiting() {
        return describe(0, "");
    }
    describe(0, std::thread::current().name().unwrap_or(""))
}

/// The machine's name, if the environment has it.
pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").or_else(|_| std::env::var("HOSTNAME")).unwrap_or_default()
}

/// No limit is known.
pub fn file_size_limit() -> u64 {
    u64::MAX
}

/// The usual width, if `file` is a terminal.
pub fn terminal_width(file: &File) -> Option<usize> {
    io::IsTerminal::is_terminal(file).then_some(80)
}

/// Opens `path`.
pub fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}

/// `std` cannot set the last error, so nothing is kept.
pub(crate) struct KeptErrno;

impl KeptErrno {
    pub(crate) fn new() -> Self {
        Self
    }
}

/// The user is not known.
pub fn user_id() -> Option<u32> {
    None
}
