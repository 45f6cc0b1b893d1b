//! The pool's memory from the heap. It does not outlive the process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::io;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::{Mutex, PoisonError};

use crate::platform::sync::{AtomicU64, Ordering};

/// Memory of earlier sessions. It is never freed, so that no thread can hold a dangling chunk.
static RELEASED: Mutex<Vec<&'static [AtomicU64]>> = Mutex::new(Vec::new());

/// The alignment of a [`lasting_block`].
pub(super) const BLOCK_ALIGN: usize = 16;

/// `len` bytes for ever, from the system's allocator and not the program's.
#[allow(unsafe_code)]
pub(super) fn lasting_block(len: usize) -> Option<NonNull<u8>> {
    let layout = Layout::from_size_align(len.max(1), BLOCK_ALIGN).ok()?;
    // SAFETY: the size is not zero.
    NonNull::new(unsafe { System.alloc(layout) })
}

/// Hands out zeroed words. Once it is dropped, a later session may get them.
#[derive(Debug, Default)]
pub(crate) struct Memory(Vec<&'static [AtomicU64]>);

impl Memory {
    pub(crate) fn durable(_: &Path, _: u64) -> io::Result<(Self, bool)> {
        Err(io::Error::other("only Linux, macOS and Windows map the pool to a file"))
    }

    pub(crate) fn extend(&mut self, words: usize) -> Option<&'static [AtomicU64]> {
        Self::reused_or_fresh(words).inspect(|words| self.0.push(words))
    }

    fn reused_or_fresh(words: usize) -> Option<&'static [AtomicU64]> {
        let mut released = RELEASED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = released.iter().position(|old| old.len() == words) {
            let old = released.swap_remove(index);
            old.iter().for_each(|word| word.store(0, Ordering::Relaxed));
            return Some(old);
        }
        let mut fresh = Vec::new();
        fresh.try_reserve_exact(words).ok()?;
        fresh.resize_with(words, || AtomicU64::new(0));
        Some(fresh.leak())
    }

    pub(crate) fn take_failure(&mut self) -> Option<io::Error> {
        None
    }

    pub(crate) fn remove_files(&mut self) {}

    pub(crate) fn keep_files(&mut self) {}
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Loom's atomics belong to one execution.
        if cfg!(not(tickscope_loom)) {
            RELEASED.lock().unwrap_or_else(PoisonError::into_inner).append(&mut self.0);
        }
    }
}
