//! Recording that an operator's output is freed, so that the next user of its address gets no edge.
//!
//! Only blocks with an output are recorded. Until the first operator, a free costs one more load.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use tickscope_core::record::Record;

use super::entries::amend;
use super::heap::is_counted;
use super::marks::Marks;
use crate::buffer::Admission;
use crate::record::registry;
use crate::record::thread::local::local;

/// It takes 256 KiB, which a program without operators never touches.
static OUTPUTS: Marks<{ 1 << 15 }> = Marks::new();
static HAS_OUTPUTS: AtomicBool = AtomicBool::new(false);
/// Frees that could not be recorded. An edge is sure only if this is the same at both its ends.
static MISSED: AtomicU64 = AtomicU64::new(0);

/// Watches the block that an operator's output is in, and gives the number of frees that have been missed.
/// `None` if the program does not use the counted allocator.
#[inline(always)]
pub(crate) fn watch_output(address: impl FnOnce() -> Option<u64>) -> Option<u64> {
    #[inline(never)]
    fn watch(address: Option<u64>) -> u64 {
        if let Some(address) = address {
            OUTPUTS.mark(address);
            // Every free reads this, so a store each time would take it from the other cores' caches.
            if !HAS_OUTPUTS.load(Relaxed) {
                HAS_OUTPUTS.store(true, Relaxed);
            }
        }
        MISSED.load(Relaxed)
    }
    is_counted().then(|| watch(address()))
}

/// Takes a block that is about to be freed or reallocated, and says whether that was recorded. It must come
/// first, because afterwards another thread may have the address.
#[inline(always)]
pub fn before_free(address: usize, size: usize, is_moving: bool) -> bool {
    HAS_OUTPUTS.load(Relaxed) && record_if_output(address as u64, size as u64, is_moving)
}

#[inline(never)]
fn record_if_output(address: u64, size: u64, is_moving: bool) -> bool {
    // What is freed while the recorder is at work is the recorder's own.
    !local().is_busy()
        && OUTPUTS.take(address, size)
        && record(Record::Freed { address, size, is_moving })
}

/// Takes the new place of a block whose reallocation [`before_free`] recorded.
#[cold]
pub fn after_move(address: usize, size: usize) {
    OUTPUTS.mark(address as u64);
    record(Record::Moved { address: address as u64, size: size as u64 });
}

fn record(record: Record<'_>) -> bool {
    // A thread that has handed in its last chunk may get no chance to hand in another.
    let can_record =
        registry::running().is_some() && !registry::is_paused() && !local().exiting.get();
    let is_recorded = can_record && amend(record, Admission::Opening);
    if !is_recorded {
        MISSED.fetch_add(1, Relaxed);
    }
    is_recorded
}
