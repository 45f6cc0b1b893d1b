//! Numbers for things that any thread may end.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::CallId;

/// Threads take ids in batches, so that starting a call writes to nothing shared.
pub(crate) fn next_id() -> CallId {
    const BATCH: u64 = 256;
    static BATCHES: AtomicU64 = AtomicU64::new(0);
    thread_local!(static LAST: Cell<u64> = const { Cell::new(0) });
    let mut last = LAST.get();
    if last.is_multiple_of(BATCH) {
        last = BATCHES.fetch_add(1, Ordering::Relaxed) * BATCH;
    }
    LAST.set(last + 1);
    CallId(last + 1)
}
