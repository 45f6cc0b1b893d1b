//! Writing to a chunk without atomics or checks, for the hot path.
//!
//! The words from a chunk's end on belong to its holder alone: the collector reads only what has been published.

#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::bytes::ShortRoom;
use tickscope_core::pool::{Word, chunk};

use super::chunk::{CAPACITY, Chunk};

/// The words that an entry may be put together in. It is less than the spare words, so it is there even at the
/// chunk's capacity.
pub(crate) type Room = [u64; 40];

/// The first bytes of `words`, if there are enough and they are in the order of a capture.
#[inline(always)]
pub(crate) fn as_bytes(words: &mut [u64]) -> Option<&mut ShortRoom> {
    let words: &mut [u64; size_of::<ShortRoom>().div_ceil(8)] = words.first_chunk_mut()?;
    // SAFETY: the words are as large, bytes need no alignment, and any are valid in a `u64`.
    cfg!(target_endian = "little").then(|| unsafe { &mut *words.as_mut_ptr().cast() })
}

impl Chunk {
    /// Whether the holder can add an entry of this window as it is.
    #[inline(always)]
    pub(crate) fn is_in(self, window: u64) -> bool {
        // The compiler would not merge an atomic's load into the comparison.
        #[cfg(target_arch = "x86_64")]
        // SAFETY: it only reads a word of the chunk, and an aligned load is atomic.
        unsafe {
            std::arch::asm!(
                "cmp {window}, [{chunk} + {offset}]",
                "jne {differs}",
                window = in(reg) window,
                chunk = in(reg) self.0.as_ptr(),
                offset = const 8 * chunk::WINDOW,
                differs = label { return false },
                options(nostack, readonly),
            );
        }
        cfg!(target_arch = "x86_64") || self.get(chunk::WINDOW) == window
    }
    /// Starts to fetch the words that will be written a few records after `end`. The collector has read them since
    /// this thread last had them, so they are in another core's cache.
    #[inline(always)]
    pub(crate) fn fetch_ahead_of(self, end: usize) {
        #[cfg(target_arch = "x86_64")]
        // SAFETY: a prefetch has no effect on memory, and never faults.
        unsafe {
            std::arch::asm!(
                "prefetchw [{chunk} + 8 * {end} + 512]",
                chunk = in(reg) self.0.as_ptr(),
                end = in(reg) end,
                options(nostack, readonly, preserves_flags),
            );
        }
        _ = end;
    }

    /// Adds `begin`, or else an end, with `low` as its low half, and publishes it. Gives the index that it has.
    ///
    /// # Safety
    ///
    /// The caller holds the chunk, and its end is below `CHUNK_WORDS`.
    #[inline(always)]
    pub(crate) unsafe fn push_unchecked(self, begin: Option<Word>, low: u64) -> usize {
        let index = self.0[chunk::END].load(Ordering::Relaxed) as usize;
        // SAFETY: the caller promises that the word is in the chunk, and that no other thread uses it.
        unsafe {
            let place = self.0.get_unchecked(index).as_ptr();
            match begin {
                // Two stores are fewer instructions than joining the halves.
                Some(begin) if cfg!(target_arch = "x86_64") => {
                    place.write_volatile(begin.0);
                    place.cast::<u32>().write_volatile(low as u32);
                }
                Some(begin) => place.write(u64::from(begin.tag()) << 32 | low),
                None => place.write(low),
            }
        }
        // Loading the end again makes this one instruction.
        let end = &self.0[chunk::END];
        end.store(end.load(Ordering::Relaxed) + 1, Ordering::Release);
        index
    }

    /// Lets `fill` write to the words from `start` on. `None` if that is past the capacity.
    ///
    /// # Safety
    ///
    /// The caller holds the chunk unless it is full, `start` is its end, and nothing else writes to it meanwhile.
    #[inline(always)]
    pub(crate) unsafe fn fill<R>(
        self,
        start: usize,
        fill: impl FnOnce(&mut Room) -> Option<R>,
    ) -> Option<R> {
        let words: &[AtomicU64] =
            self.0.get(start..start + size_of::<Room>() / 8).filter(|_| start < CAPACITY)?;
        // SAFETY: atomics may be written through a shared reference, and the caller promises that nothing else
        // uses these.
        fill(unsafe { &mut *words.as_ptr().cast_mut().cast() })
    }
}
