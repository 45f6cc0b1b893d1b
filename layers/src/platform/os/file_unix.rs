//! The lock that marks a file as a running session's, and a file's identity.

use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// False if another session has the lock. A file system without locks is used anyway.
pub fn lock_file(file: &File) -> bool {
    !matches!(file.try_lock(), Err(TryLockError::WouldBlock))
}

/// Undoes [`lock_file`].
pub fn unlock_file(file: &File) {
    _ = file.unlock();
}

/// Whether `path` leads to `file`.
pub fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    let (ours, found) = (file.metadata()?, path.metadata()?);
    Ok((ours.dev(), ours.ino()) == (found.dev(), found.ino()))
}
