//! Memory that is never freed, for names and sites.
//!
//! It takes no lock and never calls the program's allocator, so a signal handler or an allocator may
//! use it.

#![allow(unsafe_code)]

use std::ptr::{NonNull, null_mut};
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

use super::memory::{BLOCK_ALIGN, lasting_block};

const BLOCK_LEN: usize = 256 << 10;
const MAX_BLOCKS: usize = 256;

static BLOCKS: [AtomicPtr<u8>; MAX_BLOCKS] = [const { AtomicPtr::new(null_mut()) }; MAX_BLOCKS];
/// The offset of the first free byte, as if the blocks lay end to end.
static USED: AtomicUsize = AtomicUsize::new(0);

/// How many bytes have been handed out.
pub(crate) fn used() -> usize {
    USED.load(Ordering::Relaxed)
}

/// `len` bytes that nothing else refers to. `None` if the arena or the system has run out.
fn allocate(len: usize, align: usize) -> Option<NonNull<u8>> {
    let start_after = |used: usize| match used.next_multiple_of(align) {
        start if start % BLOCK_LEN + len <= BLOCK_LEN => start,
        start => start.next_multiple_of(BLOCK_LEN),
    };
    let claim = |used| {
        let end = start_after(used) + len;
        (len <= BLOCK_LEN && end < MAX_BLOCKS * BLOCK_LEN).then_some(end)
    };
    let start = start_after(USED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim).ok()?);
    let block = &BLOCKS[start / BLOCK_LEN];
    if block.load(Ordering::Acquire).is_null() {
        // A thread that loses this race leaves its block untouched, which costs only addresses.
        let new = lasting_block(BLOCK_LEN)?.as_ptr();
        _ = block.compare_exchange(null_mut(), new, Ordering::AcqRel, Ordering::Acquire);
    }
    NonNull::new(block.load(Ordering::Acquire).wrapping_add(start % BLOCK_LEN))
}

/// Moves `value` into the arena.
pub(crate) fn keep<T>(value: T) -> Option<&'static T> {
    const { assert!(align_of::<T>() <= BLOCK_ALIGN) };
    let place = allocate(size_of::<T>(), align_of::<T>())?.cast::<T>();
    // SAFETY: `place` has the size and alignment of a `T`, belongs to this call alone, and is never freed.
    unsafe {
        place.write(value);
        Some(place.as_ref())
    }
}

/// Copies `text` into the arena.
pub(crate) fn keep_text(text: &str) -> Option<&'static str> {
    let place = allocate(text.len(), 1)?.as_ptr();
    // SAFETY: `place` has room for `text`, belongs to this call alone, and is never freed.
    unsafe {
        place.copy_from_nonoverlapping(text.as_ptr(), text.len());
        Some(str::from_utf8_unchecked(std::slice::from_raw_parts(place, text.len())))
    }
}
