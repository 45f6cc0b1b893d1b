//! The hand-off of chunks between recording threads and the collector.
//!
//! A thread holds one chunk, through a [`TrackWriter`]. It seals the chunk when it is full, and takes
//! another. The collector, through a [`Drain`], reads sealed and open chunks alike, and frees the
//! sealed ones. The budget limits only sealed chunks, so idle threads never starve busy ones.

mod chunk;
mod drain;
#[cfg(not(tickscope_loom))]
mod header;
#[cfg(not(tickscope_loom))]
mod in_place;
#[cfg(all(test, tickscope_loom))]
mod model;
mod store;
mod track_writer;

use std::sync::PoisonError;
use std::time::Duration;

use tickscope_core::pool::WhenFull;
use tickscope_core::{Nanos, TrackId};

pub(crate) use chunk::{CAPACITY, Chunk, UntimedEntry, as_words};
pub(crate) use drain::Drain;
#[cfg(not(tickscope_loom))]
pub(crate) use header::PoolHeader;
#[cfg(not(tickscope_loom))]
pub(crate) use in_place::{Room, as_bytes};
use store::Store;
pub(crate) use track_writer::TrackWriter;

use crate::platform::clock;
use crate::platform::os::Memory;
use crate::platform::sync::{AtomicUsize, Condvar, Mutex, MutexGuard, Ordering};

/// Whether an entry may wait or be dropped when the buffer is full.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Admission {
    /// It starts something, so it can wait or be dropped.
    Opening,
    /// The entry ends something that was recorded. It never waits, which would lengthen that call. It
    /// may exceed the budget, since there is at most one for each open call.
    Closing,
}

/// Sealed chunks that are worth waking the collector for: 512 KiB, which stays in the cache.
const BATCH: usize = 64;
/// A stall of the collector is timed in short waits, so that a suspended process does not look like one.
const WAIT_SLICE: Duration = Duration::from_millis(100);
const SLICES_IN_A_STALL: u32 = 10;

pub(crate) struct Pool {
    shared: Mutex<Shared>,
    /// Held while the pool grows, which can wait for a slow disk. It is taken before `shared`.
    memory: Mutex<Memory>,
    /// Sealed chunks that are not yet free. Changes only under the lock.
    backlog: AtomicUsize,
    budget: usize,
    when_full: WhenFull,
    work_arrived: Condvar,
    progress_made: Condvar,
}

struct Shared {
    store: Store,
    closed: bool,
    collector_wanted: bool,
    /// Counts the collector's steps.
    progress: u64,
    /// The value of `progress` when the collector was found stalled. No thread waits until that changes.
    stalled_at: Option<u64>,
    waiters: usize,
}

impl Pool {
    /// `budget` is in chunks.
    pub(crate) fn new(memory: Memory, budget: usize, when_full: WhenFull) -> Self {
        let shared = Shared {
            store: Store::new(),
            closed: false,
            collector_wanted: false,
            progress: 0,
            stalled_at: None,
            waiters: 0,
        };
        let pool = Self {
            shared: Mutex::new(shared),
            memory: Mutex::new(memory),
            backlog: AtomicUsize::new(0),
            budget: budget.max(1),
            when_full,
            work_arrived: Condvar::new(),
            progress_made: Condvar::new(),
        };
        // Now, so that the first scope does not pay for it.
        pool.grow_if_low();
        pool
    }

    fn lock(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn has_room(&self) -> bool {
        self.backlog.load(Ordering::Relaxed) < self.budget
    }

    pub(crate) fn with_memory<R>(&self, action: impl FnOnce(&mut Memory) -> R) -> R {
        action(&mut self.memory.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Adds chunks if few are left. False if that was needed and there is no memory.
    ///
    /// The collector calls this in each round, so a recording thread seldom has to.
    pub(crate) fn grow_if_low(&self) -> bool {
        self.with_memory(|memory| {
            let Some(words) = self.lock().store.wanted_growth() else { return true };
            memory.extend(words).map(|segment| self.lock().store.add(segment)).is_some()
        })
    }

    /// Waits, if the policy allows, for the collector to make `ready` true. Adds to `waited`.
    pub(crate) fn wait_until(&self, ready: impl Fn() -> bool, waited: &mut Nanos) -> bool {
        if ready() {
            return true;
        }
        if self.when_full == WhenFull::Drop {
            return false;
        }
        let started = clock::monotonic();
        let is_ready = self.wait_for_collector(ready);
        *waited += clock::monotonic().minus(started);
        is_ready
    }

    /// Waits for the collector to make `ready` true, unless it stalls.
    pub(crate) fn wait_for_collector(&self, ready: impl Fn() -> bool) -> bool {
        let mut shared = self.lock();
        let (mut progress, mut idle_slices) = (shared.progress, 0);
        while !ready() && !shared.closed && shared.stalled_at != Some(shared.progress) {
            self.want_collector(&mut shared);
            shared.waiters += 1;
            let woken = self.progress_made.wait_timeout(shared, WAIT_SLICE);
            let (guard, wait) = woken.unwrap_or_else(PoisonError::into_inner);
            shared = guard;
            shared.waiters -= 1;
            if shared.progress != progress {
                (progress, idle_slices) = (shared.progress, 0);
            } else if wait.timed_out() {
                idle_slices += 1;
                if idle_slices == SLICES_IN_A_STALL {
                    shared.stalled_at = Some(progress);
                }
            }
        }
        ready()
    }

    fn want_collector(&self, shared: &mut Shared) {
        if !std::mem::replace(&mut shared.collector_wanted, true) {
            self.work_arrived.notify_one();
        }
    }

    /// Starts a round of the collector soon.
    pub(crate) fn wake_collector(&self) {
        self.want_collector(&mut self.lock());
    }

    fn issue(&self, track: TrackId, position: u64) -> Option<Chunk> {
        loop {
            let mut shared = Some(self.lock()).filter(|shared| !shared.closed)?;
            if let Some(chunk) = shared.store.issue() {
                chunk.assign(track, position);
                return Some(chunk);
            }
            shared.store.wanted_growth()?;
            drop(shared);
            self.grow_if_low().then_some(())?;
        }
    }

    /// The collector has failed, so no thread must wait for it again.
    pub(crate) fn give_up_on_collector(&self) {
        let mut shared = self.lock();
        shared.stalled_at = Some(shared.progress);
        self.progress_made.notify_all();
    }

    /// Seals `chunk`, adds it to the backlog, and gives the number of words recorded in it.
    fn seal(&self, chunk: Chunk) -> u64 {
        let mut shared = self.lock();
        let backlog = self.backlog.load(Ordering::Relaxed) + 1;
        self.backlog.store(backlog, Ordering::Relaxed);
        let words = chunk.seal();
        if backlog >= BATCH.min(self.budget.div_ceil(4)) {
            self.want_collector(&mut shared);
        }
        words
    }

    /// Ends the recording. Threads that hold a chunk may finish the entry that they are writing.
    pub(crate) fn close(&self) {
        let mut shared = self.lock();
        shared.closed = true;
        shared.store.close_all();
        self.want_collector(&mut shared);
        self.progress_made.notify_all();
    }

    /// The collector's sleep: until there is work, or `period` has passed.
    pub(crate) fn wait_for_work(&self, period: Duration) -> Waking {
        let mut shared = self.lock();
        if !shared.collector_wanted && !shared.closed {
            let woken = self.work_arrived.wait_timeout(shared, period);
            shared = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
        Waking { is_wanted: shared.collector_wanted, is_closed: shared.closed }
    }
}

/// Why the collector's wait ended. With neither, its time ran out.
pub(crate) struct Waking {
    pub(crate) is_wanted: bool,
    pub(crate) is_closed: bool,
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.with_memory(Memory::remove_files);
    }
}
