//! State that interrupts share.

use core::sync::atomic::Ordering::Relaxed;
use core::sync::atomic::{AtomicBool, AtomicU32};

// Masking interrupts is what keeps these consistent. They are atomic, with only the plain loads and
// stores that every core has, so that where masking fails the recording is wrong but memory is safe.

#[derive(Debug)]
pub(super) struct Word(AtomicU32);

impl Word {
    pub(super) const fn zero() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, value: u32) {
        self.0.store(value, Relaxed);
    }

    #[inline(always)]
    pub(super) fn add(&self, value: u32) {
        self.set(self.get().wrapping_add(value));
    }
}

#[derive(Debug)]
pub(super) struct DoubleWord {
    pub(super) low: Word,
    pub(super) high: Word,
}

impl DoubleWord {
    pub(super) const fn zero() -> Self {
        Self { low: Word::zero(), high: Word::zero() }
    }

    #[inline(always)]
    pub(super) fn get(&self) -> u64 {
        u64::from(self.high.get()) << 32 | u64::from(self.low.get())
    }

    #[inline(always)]
    pub(super) fn set(&self, value: u64) {
        self.low.set(value as u32);
        self.high.set((value >> 32) as u32);
    }
}

#[derive(Debug)]
pub(super) struct Flag(AtomicBool);

impl Flag {
    pub(super) const fn clear() -> Self {
        Self(AtomicBool::new(false))
    }

    #[inline(always)]
    pub(super) fn get(&self) -> bool {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, value: bool) {
        self.0.store(value, Relaxed);
    }
}
