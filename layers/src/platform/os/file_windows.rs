//! The lock that marks a file as a running session's, and a file's identity.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::AsRawHandle;
use std::path::Path;

use windows_sys::Win32::Foundation::ERROR_LOCK_VIOLATION;
use windows_sys::Win32::Storage::FileSystem::{
    BY_HANDLE_FILE_INFORMATION, FILE_FLAG_BACKUP_SEMANTICS, GetFileInformationByHandle, LockFile,
    UnlockFile,
};

/// The high half of the offset of the one byte that is locked. Windows lets nobody else read a locked
/// range, so it lies far past any file's end. A reader's `File::try_lock_shared` covers it, and so fails.
const FAR: u32 = 1 << 30;

/// False if another session has the lock. A file system without locks is used anyway.
pub fn lock_file(file: &File) -> bool {
    // SAFETY: the handle is open, and the call takes no pointer.
    let is_locked = unsafe { LockFile(file.as_raw_handle(), 0, FAR, 1, 0) } != 0;
    is_locked || io::Error::last_os_error().raw_os_error() != Some(ERROR_LOCK_VIOLATION as i32)
}

/// Undoes [`lock_file`].
pub fn unlock_file(file: &File) {
    // SAFETY: the handle is open, and the call takes no pointer.
    unsafe { UnlockFile(file.as_raw_handle(), 0, FAR, 1, 0) };
}

/// Whether `path` leads to `file`.
pub fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    // With no access asked for, it opens whatever the file's other users allow. The flag admits folders.
    let found = File::options().access_mode(0).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path);
    let ours = facts(file);
    // On some file systems a deleted file keeps its name, and denies access, until it is closed.
    if found.is_err() && ours.nNumberOfLinks == 0 {
        return Ok(false);
    }
    let identity = |facts: BY_HANDLE_FILE_INFORMATION| {
        [facts.dwVolumeSerialNumber, facts.nFileIndexHigh, facts.nFileIndexLow]
    };
    Ok(identity(ours) == identity(facts(&found?)))
}

/// Zeros where the system tells nothing. All files then look alike, and so none seems replaced.
fn facts(file: &File) -> BY_HANDLE_FILE_INFORMATION {
    let mut facts = BY_HANDLE_FILE_INFORMATION::default();
    // SAFETY: the handle is open, and `facts` is writable.
    unsafe { GetFileInformationByHandle(file.as_raw_handle(), &mut facts) };
    facts
}
