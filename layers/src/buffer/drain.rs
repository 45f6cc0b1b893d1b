//! The collector's side of the pool.

use tickscope_core::bytes::Writer;
use tickscope_core::capture::run::{self, RunHeader};
use tickscope_core::pool::{CHUNK_WORDS, Window, chunk};

use super::store::Slot;
use super::{Chunk, Pool};
use crate::platform::sync::Ordering;

struct Watched {
    slot: Slot,
    chunk: Chunk,
    /// Index after the last word that was packed.
    packed: usize,
    /// The window there, unless nothing has been packed.
    window: Option<Window>,
    /// Index after the last word in the latest snapshot.
    published: usize,
    sealed: bool,
}

/// Packs a run, with wider vectors if the processor has them.
#[allow(unsafe_code)]
fn encode(header: &RunHeader, window: Window, words: &[u64], out: &mut Writer<'_>) -> Window {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2") {
        #[target_feature(enable = "avx2,bmi2")]
        fn wide(header: &RunHeader, window: Window, words: &[u64], out: &mut Writer<'_>) -> Window {
            run::encode_inlined(header, window, words, out)
        }
        // SAFETY: the processor has these features.
        return unsafe { wide(header, window, words, out) };
    }
    run::encode(header, window, words, out)
}

/// Reads every chunk that has been issued. A round is `snapshot`, then `pack` and `free` until done.
#[derive(Default)]
pub(crate) struct Drain {
    /// In order of issue, and so each track's in order.
    watched: Vec<Watched>,
    /// How many of `watched` this round has packed, and how many of those `free` has dealt with.
    next_to_pack: usize,
    next_to_free: usize,
    /// A copy of the words being packed, since atomics keep the compiler from using vector instructions.
    words: Vec<u64>,
}

impl Drain {
    /// Fixes what this round will pack: everything published so far. True if that is anything.
    pub(crate) fn snapshot(&mut self, pool: &Pool) -> bool {
        self.watched.retain(|watched| !watched.sealed);
        (self.next_to_pack, self.next_to_free) = (0, 0);
        self.adopt_issued(pool);
        // A thread seals one chunk before it is issued the next. So any chunk with a successor in
        // the list shows as sealed here, and no track is read out of order.
        let mut anything = false;
        for watched in &mut self.watched {
            (watched.published, watched.sealed) = watched.chunk.published();
            anything |= watched.published > watched.packed;
        }
        anything
    }

    fn adopt_issued(&mut self, pool: &Pool) {
        let known = self.watched.len();
        // Allocating under the lock could deadlock with a thread that records from its allocator.
        let mut shared = pool.lock();
        while shared.store.issued_count() > self.watched.capacity() - known {
            let wanted = 2 * shared.store.issued_count();
            drop(shared);
            self.watched.reserve(wanted);
            shared = pool.lock();
        }
        shared.collector_wanted = false;
        while let Some((slot, chunk)) = shared.store.take_issued() {
            let first = chunk::FIRST;
            self.watched.push(Watched {
                slot,
                chunk,
                packed: first,
                window: None,
                published: first,
                sealed: false,
            });
        }
        drop(shared);
        self.watched[known..].reverse();
    }

    /// Appends runs while `out` has room for any run. True when the snapshot is used up.
    /// `watch` is shown the words of each.
    pub(crate) fn pack(
        &mut self,
        site_bits: u32,
        out: &mut Writer<'_>,
        watch: &mut dyn FnMut(&RunHeader, &[u64]),
    ) -> bool {
        self.words.resize(CHUNK_WORDS, 0);
        for watched in &mut self.watched[self.next_to_pack..] {
            let Watched { chunk, packed: start, published: end, .. } = *watched;
            if end > start {
                if out.room() < run::MAX_RUN_LEN {
                    return false;
                }
                let header = chunk.run_header(start, end, site_bits);
                let words = &mut self.words[start..end];
                chunk.copy(start, words);
                watch(&header, words);
                let window = watched.window.unwrap_or(Window::of(header.base));
                watched.window = Some(encode(&header, window, words, out));
                watched.packed = end;
            }
            self.next_to_pack += 1;
        }
        true
    }

    /// Frees the sealed chunks that have been packed. Call it only once those runs are stored,
    /// because until then the chunks are what survives a crash.
    pub(crate) fn free(&mut self, pool: &Pool) {
        let packed = &self.watched[self.next_to_free..self.next_to_pack];
        self.next_to_free = self.next_to_pack;
        let mut shared = pool.lock();
        let mut backlog = pool.backlog.load(Ordering::Relaxed);
        for watched in packed.iter().filter(|watched| watched.sealed) {
            shared.store.put_back(watched.slot, watched.chunk);
            backlog = backlog.saturating_sub(1);
        }
        pool.backlog.store(backlog, Ordering::Relaxed);
        shared.progress += 1;
        if shared.waiters > 0 {
            pool.progress_made.notify_all();
        }
    }
}
