//! The standard streams as files.

use std::fs::File;
use std::io;

#[cfg(unix)]
fn duplicate(stream: impl std::os::fd::AsFd) -> io::Result<File> {
    stream.as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn duplicate(stream: impl std::os::windows::io::AsHandle) -> io::Result<File> {
    stream.as_handle().try_clone_to_owned().map(File::from)
}

/// Standard output without its lock, which the program may be holding while it waits for us.
pub fn stdout() -> io::Result<File> {
    duplicate(io::stdout())
}

/// Standard error without its lock.
pub fn stderr() -> io::Result<File> {
    duplicate(io::stderr())
}
