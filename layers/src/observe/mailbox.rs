//! A box that any thread or signal handler can post to without waiting, and that one thread empties.

#![allow(unsafe_code)]

use std::cell::UnsafeCell;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

/// Letters of `WORDS` words. One that finds its slot taken is counted as lost.
pub(super) struct Mailbox<const WORDS: usize> {
    slots: Box<[UnsafeCell<[u64; WORDS]>]>,
    /// A bit for each slot that is being written, is full or is being read.
    claimed: Box<[AtomicU64]>,
    /// A bit for each that is full.
    full: Box<[AtomicU64]>,
    next: AtomicUsize,
    lost: AtomicU64,
}

// SAFETY: a slot is used only by the thread that set its bit in `claimed`, and then only by the one that took
// its bit from `full`.
unsafe impl<const WORDS: usize> Sync for Mailbox<WORDS> {}

impl<const WORDS: usize> Mailbox<WORDS> {
    pub(super) fn new(slots: usize) -> Self {
        let bits = || (0..slots.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Self {
            slots: (0..slots).map(|_| UnsafeCell::new([0; WORDS])).collect(),
            claimed: bits(),
            full: bits(),
            next: AtomicUsize::new(0),
            lost: AtomicU64::new(0),
        }
    }

    pub(super) fn post(&self, write: impl FnOnce(&mut [u64; WORDS])) {
        let slot = self.next.fetch_add(1, Ordering::Relaxed) % self.slots.len();
        let (word, bit) = (slot / 64, 1 << (slot % 64));
        if self.claimed[word].fetch_or(bit, Ordering::Acquire) & bit != 0 {
            self.lost.fetch_add(1, Ordering::Relaxed);
            return;
        }
        // SAFETY: this thread has just claimed the slot.
        write(unsafe { &mut *self.slots[slot].get() });
        self.full[word].fetch_or(bit, Ordering::Release);
    }

    /// Shows every letter to `read`, in no order. Gives how many were lost since the last call.
    pub(super) fn empty(&self, mut read: impl FnMut(&[u64; WORDS])) -> u64 {
        for (word, full) in self.full.iter().enumerate() {
            if full.load(Ordering::Relaxed) == 0 {
                continue;
            }
            let taken = full.swap(0, Ordering::Acquire);
            for bit in (0..64).filter(|bit| taken >> bit & 1 == 1) {
                // SAFETY: its writer is done, and no other can claim it before its bit is cleared below.
                read(unsafe { &*self.slots[64 * word + bit].get() });
            }
            self.claimed[word].fetch_and(!taken, Ordering::Release);
        }
        self.lost.swap(0, Ordering::Relaxed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_letter_is_read_whole_or_counted() {
        let (mailbox, mut accounted) = (Mailbox::<8>::new(100), 0);
        std::thread::scope(|scope| {
            let post = || (0..50_000).for_each(|number| mailbox.post(|words| words.fill(number)));
            let _writers = [scope.spawn(post), scope.spawn(post)];
            while accounted < 100_000 {
                let lost = mailbox.empty(|words| {
                    assert_eq!(*words, [words[0]; 8]);
                    accounted += 1;
                });
                accounted += lost;
            }
        });
        assert_eq!(accounted + mailbox.empty(|_| panic!("one letter too many")), 100_000);
    }
}
