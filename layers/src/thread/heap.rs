//! Counting the global allocator's work, in batches of each thread.
//!
//! Allocations wait in the thread until its next entry, so they belong to the scope that was
//! innermost. Live bytes wait until they have changed by [`BATCH_BYTES`].

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};

use tickscope_core::name::DEVICE_DOMAIN;
use tickscope_core::record::Record;
use tickscope_core::{Kind, Name, SiteInfo, Ticks};

use super::{activity, local};
use crate::handles::template;
use crate::pool::{Chunk, Draft};
use crate::site::Site;
use crate::{instrument, os};

/// Each thread's error in the live bytes, and so in their peak, is less than this.
const BATCH_BYTES: u64 = 64 << 10;

static LIVE: AtomicI64 = AtomicI64::new(0);
static IS_COUNTED: AtomicBool = AtomicBool::new(false);
static HEAP: Site = Site::new(SiteInfo {
    name: Name::Given("heap"),
    domain: Some(DEVICE_DOMAIN),
    ..template(Kind::Memory, &["bytes"])
});

pub(super) struct Batch {
    allocations: Cell<u64>,
    allocated_bytes: Cell<u64>,
    live_change: Cell<i64>,
    /// Zero before the thread's first allocation and after its exit, so that nothing is held back
    /// that no exit would hand in.
    limit: Cell<u64>,
}

impl Batch {
    pub(super) const fn empty() -> Self {
        Self {
            allocations: Cell::new(0),
            allocated_bytes: Cell::new(0),
            live_change: Cell::new(0),
            limit: Cell::new(0),
        }
    }

    #[inline(always)]
    pub(super) fn has_allocations(&self) -> bool {
        self.allocations.get() != 0
    }

    /// The allocations since the last entry, unless memory is not being recorded.
    #[inline]
    pub(super) fn take(&self) -> Option<Record<'static>> {
        let (count, bytes) = (self.allocations.take(), self.allocated_bytes.take());
        (count != 0 && !HEAP.is_off()).then_some(Record::Allocated { count, bytes })
    }

    /// Writes them to the armed chunk, with no time of their own. False if there is no room.
    #[inline(never)]
    pub(super) fn write_to(&self, chunk: Chunk) -> bool {
        let has_room =
            chunk.has_room_for(Draft::record(&Record::Allocated { count: 0, bytes: 0 }.parts()));
        if has_room && let Some(record) = self.take() {
            chunk.push(Draft::record(&record.parts()), Ticks(0));
        }
        has_room
    }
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
        os::call_at_thread_exit();
        return;
    }
    sample_heap();
}

/// Hands in this thread's batch and records the live bytes, if an allocator counts them.
pub fn sample_heap() {
    let local = local();
    let change = local.heap.live_change.take();
    let live = LIVE.fetch_add(change, Ordering::Relaxed).wrapping_add(change);
    let can_record =
        local.activity.load(Ordering::Relaxed) == activity::IDLE && !local.exiting.get();
    if can_record && IS_COUNTED.load(Ordering::Relaxed) && HEAP.is_enabled() {
        // Other threads' batches may hold the allocations that these frees belong to.
        instrument::counter(&HEAP, live.max(0).into());
    }
}

pub(super) fn on_exit() {
    local().heap.limit.set(0);
    sample_heap();
}
