//! The pool's memory as a shared mapping of a file, which the kernel keeps however the process ends.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::pool::header;

use super::Descriptor;

/// The alignment of a [`lasting_block`].
pub(super) const BLOCK_ALIGN: usize = 16;

/// `len` bytes for ever, straight from the kernel.
pub(super) fn lasting_block(len: usize) -> Option<NonNull<u8>> {
    let _errno = super::KeptErrno::new();
    let words = map(len, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0).ok()?;
    Some(NonNull::from(words).cast())
}

/// Hands out zeroed words that stay valid for ever.
#[derive(Debug, Default)]
pub(crate) struct Memory {
    file: Option<Descriptor<File>>,
    /// The words that start the file.
    header: Option<&'static [AtomicU64]>,
    mapped_bytes: u64,
    paths: Vec<PathBuf>,
    failure: Option<io::Error>,
}

impl Memory {
    /// Memory that `path` shows after a crash. The flag says that `path` is only a link to shared
    /// memory, because its own file system is not safe to map.
    pub(crate) fn durable(path: &Path, nonce: u64) -> io::Result<(Self, bool)> {
        // Another process may still map an old file, so replace it and never truncate it.
        _ = fs::remove_file(path);
        let mut file = create(path)?;
        let mut paths = vec![path.to_owned()];
        let linked = !is_safe_to_map(&file);
        if linked {
            fs::remove_file(path)?;
            let shared = PathBuf::from(format!("/dev/shm/tickscope-{nonce:016x}.pool"));
            file = create(&shared)?;
            symlink(&shared, path).inspect_err(|_| _ = fs::remove_file(&shared))?;
            paths.push(shared);
        }
        Ok((Self { file: Some(Descriptor::new(file)), paths, ..Self::default() }, linked))
    }

    /// More words: from the file while it can grow, then from plain memory.
    pub(crate) fn extend(&mut self, words: usize) -> Option<&'static [AtomicU64]> {
        let bytes = words * size_of::<u64>();
        if self.file.is_some() {
            let offset = self.mapped_bytes;
            match self.file().and_then(|file| grow_and_map(file, offset, bytes)) {
                Ok(words) => {
                    self.mapped_bytes += bytes as u64;
                    self.header.get_or_insert(words);
                    return Some(words);
                }
                Err(error) => {
                    self.header.inspect(|words| words[header::PARTIAL].store(1, Ordering::Relaxed));
                    (self.file, self.failure) = (None, Some(error));
                }
            }
        }
        map(bytes, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1, 0).ok()
    }

    /// The file, which is opened again if the program has closed its descriptor.
    fn file(&mut self) -> io::Result<&File> {
        let (file, path) =
            self.file.as_mut().zip(self.paths.last()).ok_or(io::ErrorKind::NotFound)?;
        if file.get().is_none() {
            file.restore(File::options().read(true).write(true).open(path)?);
        }
        file.get().ok_or(io::ErrorKind::NotFound.into())
    }

    /// Why the file stopped growing, once.
    pub(crate) fn take_failure(&mut self) -> Option<io::Error> {
        self.failure.take()
    }

    /// Deletes the file. The words stay usable.
    pub(crate) fn remove_files(&mut self) {
        self.file = None;
        std::mem::take(&mut self.paths).into_iter().for_each(|path| _ = fs::remove_file(path));
    }

    /// Leaves the file on disk for good.
    pub(crate) fn keep_files(&mut self) {
        (self.file, self.paths) = (None, Vec::new());
    }

    /// Gives back the storage behind `words`, which read as zero afterwards.
    ///
    /// Their addresses stay mapped, so that no thread can ever hold a dangling chunk.
    pub(crate) fn release(words: &'static [AtomicU64]) {
        let flags = libc::MAP_FIXED | libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let address = words.as_ptr().cast_mut().cast();
        // SAFETY: `words` is exactly one mapping from `extend`. It is replaced in one step by another
        // with the same access, and atomics may change under a shared reference.
        unsafe { libc::mmap(address, size_of_val(words), READ_WRITE, flags, -1, 0) };
    }
}

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

fn create(path: &Path) -> io::Result<File> {
    File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
}

/// On network and copy-on-write file systems a store to an allocated page can still raise `SIGBUS`.
fn is_safe_to_map(file: &File) -> bool {
    const EXT4: u32 = 0xef53;
    const XFS: u32 = 0x5846_5342;
    const TMPFS: u32 = 0x0102_1994;
    const OVERLAY: u32 = 0x794c_7630;
    let mut facts = MaybeUninit::<libc::statfs>::zeroed();
    // SAFETY: `facts` is writable, and all zeros is a valid `statfs` should the call fail.
    let facts = unsafe {
        libc::fstatfs(file.as_raw_fd(), facts.as_mut_ptr());
        facts.assume_init()
    };
    [EXT4, XFS, TMPFS, OVERLAY].contains(&(facts.f_type as u32))
}

/// Allocating first turns a full disk into an error here, not a `SIGBUS` in the program.
fn grow_and_map(file: &File, offset: u64, bytes: usize) -> io::Result<&'static [AtomicU64]> {
    if offset + bytes as u64 > super::file_size_limit() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    let offset = offset as libc::off_t;
    loop {
        // SAFETY: only the file is affected.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), offset, bytes as libc::off_t) } {
            0 => return map(bytes, libc::MAP_SHARED, file.as_raw_fd(), offset),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
}

fn map(
    bytes: usize,
    flags: i32,
    descriptor: i32,
    offset: libc::off_t,
) -> io::Result<&'static [AtomicU64]> {
    // SAFETY: the kernel picks an unused address.
    let address = unsafe { libc::mmap(null_mut(), bytes, READ_WRITE, flags, descriptor, offset) };
    if address == libc::MAP_FAILED {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the mapping is page-aligned, `bytes` long and never unmapped; any bits are an atomic.
    Ok(unsafe { std::slice::from_raw_parts(address.cast(), bytes / size_of::<u64>()) })
}
