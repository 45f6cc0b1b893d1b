//! A frame on its way to a sink that takes only some bytes at a time.

#![allow(unsafe_code, reason = "the sink borrows bytes of a static")]

use core::cell::UnsafeCell;

use super::Processor;
use super::cell::Flag;
use super::wire::{MAX_FRAME, number};

/// Holds a frame between calls. Firmware that only calls `drain` does not link it.
#[derive(Debug)]
pub struct Outbox {
    is_busy: Flag,
    frame: UnsafeCell<Frame>,
}

#[derive(Debug)]
pub(super) struct Frame {
    /// How many of its bytes the sink has taken, and how many it has.
    pub(super) taken: u8,
    pub(super) len: u8,
    /// The position of its first slot.
    pub(super) first: u32,
    /// The numbers of the frame after it.
    pub(super) next: [u32; number::COUNT],
    pub(super) bytes: [u8; MAX_FRAME],
}

// SAFETY: only `with` reaches the frame, and it lets in one caller at a time.
unsafe impl Sync for Outbox {}

impl Outbox {
    /// An empty one.
    #[allow(clippy::new_without_default, reason = "it is only ever a static")]
    pub const fn new() -> Self {
        let frame =
            Frame { taken: 0, len: 0, first: 0, next: [0; number::COUNT], bytes: [0; MAX_FRAME] };
        Self { is_busy: Flag::clear(), frame: UnsafeCell::new(frame) }
    }

    /// Gives `work` the frame, unless this call has interrupted another.
    #[inline(always)]
    pub(super) fn with<P: Processor, R>(&self, work: impl FnOnce(&mut Frame) -> R) -> Option<R> {
        let was_busy = P::masked(|_| {
            let was_busy = self.is_busy.get();
            self.is_busy.set(true);
            was_busy
        });
        if was_busy {
            return None;
        }
        // SAFETY: this call set the flag, with all that may record masked out, and no other clears it.
        let result = work(unsafe { &mut *self.frame.get() });
        P::masked(|_| self.is_busy.set(false));
        Some(result)
    }
}
