//! What Linux and macOS need of a file that is to stay mapped.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use memmap2::MmapRaw;

pub(super) fn create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

pub(super) fn remove(path: &Path) {
    _ = fs::remove_file(path);
}

/// False where a store to a page that has its space can still raise `SIGBUS`.
pub(super) fn is_safe_to_map(file: &File, _: &Path) -> bool {
    let mut facts = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: `facts` is writable, and all zeros is a valid `statfs` should the call fail.
    is_safe(&unsafe {
        libc::fstatfs(file.as_raw_fd(), facts.as_mut_ptr());
        facts.assume_init()
    })
}

/// Network and copy-on-write file systems are not, since Linux asks them for space at each first store.
#[cfg(target_os = "linux")]
fn is_safe(facts: &libc::statfs) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    [EXT4, XFS, TMPFS, OVERLAY].contains(&(facts.f_type as u32))
}

/// A share or a disk that can be unplugged is not, since its pages may not be there to read back.
#[cfg(target_os = "macos")]
fn is_safe(facts: &libc::statfs) -> bool {
    const MNT_REMOVABLE: u32 = 0x200;
    let name = facts.f_fstypename.map(|byte| byte as u8);
    (name.starts_with(b"apfs\0") || name.starts_with(b"hfs\0"))
        && facts.f_flags & MNT_REMOVABLE == 0
}

/// Makes `path` a link to a new file in memory, and gives that and its path. Only Linux has such files.
pub(super) fn link_to_shared_memory(
    path: &Path,
    nonce: u64,
) -> Option<io::Result<(File, PathBuf)>> {
    cfg!(target_os = "linux").then(|| {
        let shared = PathBuf::from(format!("/dev/shm/tickscope-{nonce:016x}.pool"));
        let file = create(&shared)?;
        symlink(&shared, path).inspect_err(|_| remove(&shared))?;
        Ok((file, shared))
    })
}

/// Gives back the storage behind `mapping`. Its addresses stay mapped, and read as zero.
pub(super) fn release(mapping: MmapRaw) {
    let mapping = ManuallyDrop::new(mapping);
    let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    // SAFETY: exactly one mapping is replaced in one step by another with the same access, and the
    // atomics in it may change under a shared reference.
    unsafe { libc::mmap(mapping.as_mut_ptr().cast(), mapping.len(), access, flags, -1, 0) };
}
