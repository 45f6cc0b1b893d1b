//! What `std` alone can do of `descriptor_unix`.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::path::Path;

/// A file or a socket of ours.
#[derive(Debug)]
pub struct Descriptor<T>(T);

impl<T> Descriptor<T> {
    /// Takes charge of `inner`.
    pub fn new(inner: T) -> Self {
        Self(inner)
    }

    /// It is never found closed, so there is nothing to restore.
    pub fn restore(&mut self, _: T) -> bool {
        false
    }

    /// The file or the socket.
    pub fn get(&self) -> Option<&T> {
        Some(&self.0)
    }
}

/// Writes to stderr, if possible without `std`'s lock, which the program may hold while it waits for us.
pub fn write_to_stderr(text: &str) {
    #[cfg(unix)]
    let copy = std::os::fd::AsFd::as_fd(&io::stderr()).try_clone_to_owned();
    #[cfg(windows)]
    let copy = std::os::windows::io::AsHandle::as_handle(&io::stderr()).try_clone_to_owned();
    _ = match copy {
        Ok(copy) => File::from(copy).write_all(text.as_bytes()),
        Err(_) => io::stderr().write_all(text.as_bytes()),
    };
}

/// The usual width, if `file` is a terminal.
pub fn terminal_width(file: &File) -> Option<usize> {
    io::IsTerminal::is_terminal(file).then_some(80)
}

/// Opens `path`.
pub fn open_without_waiting(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    options.open(path)
}
