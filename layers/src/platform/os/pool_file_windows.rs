//! What Windows needs of a file that is to stay mapped.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use memmap2::MmapRaw;
use windows_sys::Win32::Storage::FileSystem::{
    DELETE, FILE_ATTRIBUTE_COMPRESSED, FILE_ATTRIBUTE_HIDDEN, FILE_ATTRIBUTE_TEMPORARY,
    FILE_FLAG_DELETE_ON_CLOSE, GetDriveTypeW, GetVolumePathNameW,
};

/// A temporary file is written to the disk only when memory runs short.
pub(super) fn create(path: &Path) -> io::Result<File> {
    let attributes = FILE_ATTRIBUTE_HIDDEN | FILE_ATTRIBUTE_TEMPORARY;
    File::options().read(true).write(true).create_new(true).attributes(attributes).open(path)
}

/// Deletes a file that idle threads may keep mapped. It may then keep its name until they let go, so
/// it first makes way for the next session's pool.
pub(super) fn remove(path: &Path) {
    let aside = path.with_extension(format!("{:x}", RandomState::new().hash_one(path)));
    let path = if fs::rename(path, &aside).is_ok() { &aside } else { path };
    if fs::remove_file(path).is_err() {
        // Older systems refuse to delete a mapped file in any other way.
        _ = File::options().access_mode(DELETE).custom_flags(FILE_FLAG_DELETE_ON_CLOSE).open(path);
    }
}

/// False where a store can raise an exception: a share or a removable drive can go away, and a page of
/// a compressed file may need more space.
pub(super) fn is_safe_to_map(file: &File, path: &Path) -> bool {
    const DRIVE_FIXED: u32 = 3;
    const DRIVE_RAMDISK: u32 = 6;
    let path: Vec<_> = path.as_os_str().encode_wide().chain([0]).collect();
    // A link on the way may lead to a volume whose name is longer than the path.
    let mut volume = vec![0; path.len() + 1024];
    // SAFETY: both strings are terminated, and `volume` is longer than stated.
    let is_local = unsafe {
        GetVolumePathNameW(path.as_ptr(), volume.as_mut_ptr(), volume.len() as u32 - 1) != 0
            && matches!(GetDriveTypeW(volume.as_ptr()), DRIVE_FIXED | DRIVE_RAMDISK)
    };
    is_local
        && file.metadata().is_ok_and(|file| file.file_attributes() & FILE_ATTRIBUTE_COMPRESSED == 0)
}

/// Shared memory on Windows ends with its last user, so it cannot keep a pool.
pub(super) fn link_to_shared_memory(_: &Path, _: u64) -> Option<io::Result<(File, PathBuf)>> {
    None
}

/// Gives back the storage behind `mapping`, and its addresses too: Windows cannot replace a view in
/// place, and keeps the file for as long as there is one.
pub(super) fn release(mapping: MmapRaw) {
    drop(mapping);
}
