//! The one word that says whether a thread may take the hot path.
//!
//! While it is *open*, it holds how far the armed chunk is filled, or one less. So one comparison with the chunk's
//! capacity also finds a gate that is *closed*, because allocations wait to be written or the slow path has run,
//! and one that is *taken*, because a signal has interrupted the hot path.

use std::cell::Cell;
use std::sync::atomic::{Ordering, compiler_fence};

const CLOSED: u32 = 1 << 31;
/// It includes `CLOSED`, so closing a taken gate leaves it taken.
const TAKEN: u32 = u32::MAX;

/// Only its thread and that thread's signal handlers use it. Fences keep its accesses in order, as for the rest
/// of the thread's state.
pub(crate) struct Gate(Cell<u32>);

impl Gate {
    pub(super) const fn shut() -> Self {
        Self(Cell::new(CLOSED))
    }

    #[inline(always)]
    fn get(&self) -> u32 {
        compiler_fence(Ordering::SeqCst);
        self.0.get()
    }

    #[inline(always)]
    fn set(&self, value: u32) {
        // A signal handler runs on this thread, so only the compiler could reorder this.
        compiler_fence(Ordering::SeqCst);
        self.0.set(value);
        compiler_fence(Ordering::SeqCst);
    }

    /// Whether it is open, with the chunk filled to below `limit`.
    #[inline(always)]
    pub(crate) fn is_open_below(&self, limit: u32) -> bool {
        self.get() < limit
    }

    #[inline(always)]
    pub(crate) fn is_open(&self) -> bool {
        self.is_open_below(CLOSED)
    }

    #[inline(always)]
    pub(crate) fn is_taken(&self) -> bool {
        self.get() == TAKEN
    }

    /// Shuts out signal handlers. One may have run since the gate was checked, so read the chunk afterwards.
    #[inline(always)]
    pub(crate) fn take(&self) {
        self.set(TAKEN);
    }

    /// Gives back a taken gate, open.
    #[inline(always)]
    pub(crate) fn open_at(&self, index: usize) {
        self.set(index as u32);
    }

    /// Gives back a taken gate, closed.
    #[inline(always)]
    pub(crate) fn give_back(&self) {
        self.set(CLOSED);
    }

    /// Keeps the next entry off the hot path.
    #[inline(always)]
    pub(crate) fn close(&self) {
        self.set(self.get() | CLOSED);
    }
}
