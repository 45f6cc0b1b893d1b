//! The pool's memory as a shared mapping of a file, which the kernel keeps however the process ends.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU64, Ordering};

use memmap2::{MmapOptions, MmapRaw};
use tickscope_core::pool::header;

use super::{Descriptor, pool_file};

/// The alignment of a [`lasting_block`].
pub(super) const BLOCK_ALIGN: usize = 16;
/// More than a pool has: its header, and the segments of its store.
const MAX_MAPPINGS: usize = 128;

/// `len` bytes for ever, straight from the kernel.
pub(super) fn lasting_block(len: usize) -> Option<NonNull<u8>> {
    let _errno = super::KeptErrno::new();
    NonNull::new(std::mem::ManuallyDrop::new(plain(len).ok()?).as_mut_ptr())
}

fn plain(bytes: usize) -> io::Result<MmapRaw> {
    MmapOptions::new().len(bytes).map_anon().map(MmapRaw::from)
}

/// Hands out zeroed words. They must not be used once it is dropped, so the recorder owns it, and a
/// thread holds the recorder for as long as it holds a chunk.
#[derive(Debug)]
pub(crate) struct Memory {
    file: Option<Descriptor<File>>,
    /// Not a `Vec`, because the pool may grow or be dropped inside an allocator or a signal handler.
    mappings: [Option<MmapRaw>; MAX_MAPPINGS],
    /// The words that start the file.
    header: Option<&'static [AtomicU64]>,
    mapped_bytes: u64,
    paths: Vec<PathBuf>,
    failure: Option<io::Error>,
}

impl Default for Memory {
    fn default() -> Self {
        Self {
            file: None,
            mappings: [const { None }; MAX_MAPPINGS],
            header: None,
            mapped_bytes: 0,
            paths: Vec::new(),
            failure: None,
        }
    }
}

impl Memory {
    /// Memory that `path` shows after a crash. The flag says that `path` is only a link to shared
    /// memory, because its own file system is not safe to map.
    pub(crate) fn durable(path: &Path, nonce: u64) -> io::Result<(Self, bool)> {
        // Another process may still map an old file, so replace it and never truncate it.
        pool_file::remove(path);
        let mut file = pool_file::create(path)?;
        let mut paths = vec![path.to_owned()];
        let linked = !pool_file::is_safe_to_map(&file, path);
        if linked {
            drop(file);
            fs::remove_file(path)?;
            let shared;
            (file, shared) = pool_file::link_to_shared_memory(path, nonce)
                .unwrap_or_else(|| Err(io::Error::other("this file system is not safe to map")))?;
            paths.push(shared);
        }
        let mut memory = Self::default();
        (memory.file, memory.paths) = (Some(Descriptor::new(file)), paths);
        Ok((memory, linked))
    }

    /// More words: from the file while it can grow, then from plain memory.
    pub(crate) fn extend(&mut self, words: usize) -> Option<&'static [AtomicU64]> {
        let bytes = words * size_of::<u64>();
        if self.file.is_some() {
            match self.grow_file(bytes) {
                Ok(mapping) => {
                    let words = self.keep(mapping)?;
                    self.header.get_or_insert(words);
                    return Some(words);
                }
                Err(error) => {
                    self.header.inspect(|words| words[header::PARTIAL].store(1, Ordering::Relaxed));
                    (self.file, self.failure) = (None, Some(error));
                }
            }
        }
        self.keep(plain(bytes).ok()?)
    }

    fn keep(&mut self, mapping: MmapRaw) -> Option<&'static [AtomicU64]> {
        let mapping = self.mappings.iter_mut().find(|slot| slot.is_none())?.insert(mapping);
        let (start, words) = (mapping.as_mut_ptr().cast(), mapping.len() / size_of::<u64>());
        // SAFETY: the mapping is page-aligned and that long, and any bits are an atomic. It lasts
        // until `self` is dropped, after which nothing uses the words.
        Some(unsafe { std::slice::from_raw_parts(start, words) })
    }

    /// Reserving the space first turns a full disk into an error here, not a fault in the program.
    fn grow_file(&mut self, bytes: usize) -> io::Result<MmapRaw> {
        let offset = self.mapped_bytes;
        let file = self.file()?;
        reserve(file, offset, bytes)?;
        let mapping = MmapOptions::new().offset(offset).len(bytes).map_raw(file)?;
        self.mapped_bytes += bytes as u64;
        Ok(mapping)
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
        std::mem::take(&mut self.paths).iter().for_each(|path| pool_file::remove(path));
    }

    /// Leaves the file on disk for good.
    pub(crate) fn keep_files(&mut self) {
        (self.file, self.paths) = (None, Vec::new());
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        self.mappings.iter_mut().filter_map(Option::take).for_each(pool_file::release);
    }
}

/// Adds `bytes` zeros at `offset`, the file's end, with space on the disk for them.
fn reserve(file: &File, offset: u64, bytes: usize) -> io::Result<()> {
    #[cfg(unix)]
    if offset + bytes as u64 > super::file_size_limit() {
        return Err(io::Error::from_raw_os_error(libc::EFBIG));
    }
    #[cfg(target_os = "linux")]
    loop {
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(file);
        // SAFETY: only the file is affected.
        match unsafe { libc::posix_fallocate(descriptor, offset as _, bytes as _) } {
            0 => return Ok(()),
            libc::EINTR => {}
            error => return Err(io::Error::from_raw_os_error(error)),
        }
    }
    // Setting the length would leave a hole on macOS, and Windows may refuse it for a mapped file.
    #[cfg(not(target_os = "linux"))]
    {
        use io::{Seek, Write};
        static ZEROS: [u8; 16 << 10] = [0; _];
        let mut file = file;
        file.seek(io::SeekFrom::Start(offset))?;
        (0..bytes.div_ceil(ZEROS.len())).try_for_each(|_| file.write_all(&ZEROS))
    }
}
