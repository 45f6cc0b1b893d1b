//! Counting the global allocator's work, in batches of each thread.
//!
//! Allocations wait in the thread until its next entry, so they belong to the scope that was
//! innermost. Live bytes wait until they have changed by [`BATCH_BYTES`].

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use tickscope_core::record::Record;

use super::entries::counter;
use crate::buffer::{Admission, UntimedEntry};
use crate::platform::os;
use crate::record::thread::batch::HEAP;
use crate::record::thread::local::{activity, local};

/// Each thread's error in the live bytes, and so in their peak, is less than this.
const BATCH_BYTES: u64 = 64 << 10;

static LIVE: AtomicI64 = AtomicI64::new(0);
static IS_COUNTED: AtomicBool = AtomicBool::new(false);

/// Whether the program uses the counted allocator.
#[inline(always)]
pub(super) fn is_counted() -> bool {
    IS_COUNTED.load(Ordering::Relaxed)
}

/// Counts that the allocator gave out `gained` bytes, if any, and took back `freed`.
#[inline]
pub fn count(gained: usize, freed: usize) {
    let local = local();
    if local.activity.load(Ordering::Relaxed) == activity::OWN_WORK {
        return;
    }
    let batch = &local.heap;
    if gained != 0 {
        batch.allocations.set(batch.allocations.get().wrapping_add(1));
        batch.allocated_bytes.set(batch.allocated_bytes.get().wrapping_add(gained as u64));
        local.gate.close();
    }
    let change = batch.live_change.get().wrapping_add(gained as i64).wrapping_sub(freed as i64);
    batch.live_change.set(change);
    if change.unsigned_abs() >= batch.limit.get() {
        hand_in();
    }
}

#[cold]
#[inline(never)]
fn hand_in() {
    let local = local();
    if local.heap.limit.get() == 0 && !local.exiting.get() {
        local.heap.limit.set(BATCH_BYTES);
        IS_COUNTED.store(true, Ordering::Relaxed);
        let _errno = os::KeptErrno::new();
        os::call_at_thread_exit(on_thread_exit);
        return;
    }
    sample_heap();
}

/// Hands in this thread's batch and records the live bytes, if an allocator counts them.
pub fn sample_heap() {
    let local = local();
    let change = local.heap.live_change.take();
    let live = LIVE.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
    let can_record = !local.is_busy() && !local.exiting.get();
    if can_record && IS_COUNTED.load(Ordering::Relaxed) && HEAP.is_enabled() {
        // Other threads' batches may hold the allocations that these frees belong to.
        counter(&HEAP, live.max(0).into());
    }
}

/// Hands in the thread's chunk. A destructor that records later takes another, on the same track.
pub(crate) fn on_thread_exit() {
    local().exiting.set(true);
    local().heap.limit.set(0);
    sample_heap();
    local().slowly(|attachment| {
        attachment.write(UntimedEntry::record(&Record::ThreadExit.parts()), Admission::Closing);
        attachment.leave();
    });
}
