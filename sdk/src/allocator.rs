//! A global allocator that is counted.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use crate::backend::handles::{after_move, before_free, count_heap};

/// Wraps a global allocator, for a counter of live bytes and each row's allocations.
///
/// ```
/// #[global_allocator]
/// static ALLOCATOR: tickscope::Allocator = tickscope::Allocator::system();
/// # fn main() {}
/// ```
///
/// A row's figures are exact, and leave out its children's. The counter, and so its peak, may be off
/// by less than 64 KiB for each live thread. The profiler's own memory is left out.
///
/// It also records when the output of an [`op!`](crate::op) is freed, so that a reused address makes no
/// false edge in the graph.
#[derive(Debug, Default)]
pub struct Allocator<A = System>(A);

impl Allocator {
    /// Wraps the system's allocator.
    pub const fn system() -> Self {
        Self(System)
    }
}

impl<A> Allocator<A> {
    /// Wraps any allocator.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

#[inline(always)]
fn counted(pointer: *mut u8, gained: usize, freed: usize) -> *mut u8 {
    if !pointer.is_null() {
        count_heap(gained, freed);
    }
    pointer
}

// SAFETY: every call goes to the inner allocator unchanged, and counting never unwinds.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's contract is the inner allocator's.
        counted(unsafe { self.0.alloc(layout) }, layout.size(), 0)
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        counted(unsafe { self.0.alloc_zeroed(layout) }, layout.size(), 0)
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        let is_output = before_free(pointer.addr(), layout.size(), true);
        // SAFETY: as above.
        let moved = unsafe { self.0.realloc(pointer, layout, new_size) };
        if is_output && moved.is_null() {
            after_move(pointer.addr(), layout.size());
        } else if is_output {
            after_move(moved.addr(), new_size);
        }
        counted(moved, new_size, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        before_free(pointer.addr(), layout.size(), false);
        // SAFETY: as above.
        unsafe { self.0.dealloc(pointer, layout) };
        count_heap(0, layout.size());
    }
}
