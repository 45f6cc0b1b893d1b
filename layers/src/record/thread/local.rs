//! A thread's recorder: the hot path, and the way out of it.
//!
//! The hot path writes into the *armed* chunk. In special cases (no session yet, a full chunk, dropping,
//! a clock that is not the counter) that is [`Chunk::NONE`], which is always full. So one check for
//! room sends them all to the slow path.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering, compiler_fence};

use tickscope_core::Ticks;
use tickscope_core::capture::Losses;
use tickscope_core::pool::Word;
use tickscope_core::record::MAX_FIELD_BYTES;

use super::attachment::{Attachment, INTERRUPTING_DROPS};
use super::batch::Batch;
use crate::buffer::{Admission, Chunk, UntimedEntry};
use crate::platform::clock;

/// What the thread's recorder is in the middle of. Whatever interrupts it must not record.
pub(crate) mod activity {
    pub(crate) const IDLE: u8 = 0;
    /// On the hot path.
    pub(crate) const WRITING: u8 = 1;
    /// Off the hot path, perhaps holding a lock.
    pub(crate) const LOCKING: u8 = 2;
    /// Doing the profiler's own work, which is no part of the profile.
    pub(crate) const OWN_WORK: u8 = 3;
}

/// A thread's recording state. It has no destructor, so it is usable during the thread's exit, and
/// reaching it needs no check.
pub(crate) struct Local {
    /// Atomic only because signal handlers read it.
    pub(crate) activity: AtomicU8,
    pub(crate) armed: Cell<Chunk>,
    pub(crate) base: Cell<Ticks>,
    /// How many scopes this thread has recorded; the latest one's serial number.
    pub(crate) begun: Cell<u64>,
    /// The serial number of the scope that a plain end would close, or zero.
    pub(crate) innermost: Cell<u64>,
    pub(crate) exiting: Cell<bool>,
    /// How many [`Ignore`] guards are alive.
    pub(crate) ignoring: Cell<u32>,
    pub(crate) heap: Batch,
    pub(crate) attachment: RefCell<ManuallyDrop<Attachment>>,
    /// Where fields are encoded. It is reused, because zeroing one on the stack would cost more than a scope.
    pub(crate) field_buffer: RefCell<[u8; MAX_FIELD_BYTES]>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            activity: AtomicU8::new(activity::IDLE),
            armed: Cell::new(Chunk::NONE),
            base: Cell::new(Ticks(0)),
            begun: Cell::new(0),
            innermost: Cell::new(0),
            exiting: Cell::new(false),
            ignoring: Cell::new(0),
            heap: Batch::empty(),
            attachment: RefCell::new(ManuallyDrop::new(Attachment::NONE)),
            field_buffer: RefCell::new([0; MAX_FIELD_BYTES]),
        }
    };
}

/// This thread's recorder. `LOCAL.with` would do, but the compiler declines to inline it around the
/// hot path, and then also looks the thread-local up through a call.
#[inline(always)]
#[allow(unsafe_code)]
pub(crate) fn local() -> &'static Local {
    // SAFETY: `Local` has no destructor, so it lasts as long as its thread. It is not `Sync`, so the
    // reference cannot leave that thread.
    unsafe { &*LOCAL.with(std::ptr::from_ref) }
}

/// Field values that were cut short or left out, and are not yet in the pool's counts.
pub(super) static CUT_FIELDS: AtomicU64 = AtomicU64::new(0);

/// Counts an event that was dropped because it interrupted the recorder.
pub(crate) fn count_interrupting_drop() {
    if !is_doing_own_work() {
        INTERRUPTING_DROPS.fetch_add(1, Ordering::Relaxed);
    }
}

/// Takes the losses that are not yet in the pool's counts.
pub(crate) fn take_stray_losses() -> Losses {
    Losses {
        dropped: INTERRUPTING_DROPS.swap(0, Ordering::Relaxed),
        cut_fields: CUT_FIELDS.swap(0, Ordering::Relaxed),
        ..Losses::default()
    }
}

impl Local {
    #[inline(always)]
    fn set_activity(&self, activity: u8) {
        // A signal handler runs on this thread, so only the compiler could reorder this.
        compiler_fence(Ordering::SeqCst);
        self.activity.store(activity, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
    }

    /// The hot path: writes `entry` and runs `then`, or gives `None` having done nothing. It calls
    /// nothing, and so saves no registers.
    #[inline(always)]
    pub(crate) fn write_quickly<R>(
        &self,
        entry: UntimedEntry<'_>,
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        self.write_if(|_| !self.heap.has_allocations(), entry, None, then)
    }

    /// Like `write_quickly`, but first writes any pending allocations.
    #[inline(always)]
    pub(crate) fn write_after_heap<R>(
        &self,
        entry: UntimedEntry<'_>,
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        self.write_if(
            |chunk| !self.heap.has_allocations() || self.heap.write_to(chunk),
            entry,
            None,
            then,
        )
    }

    /// Two entries for one read of the clock.
    #[inline(always)]
    pub(crate) fn write_both<R>(
        &self,
        [first, second]: [UntimedEntry<'_>; 2],
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        self.write_if(|_| !self.heap.has_allocations(), first, Some(second), then)
    }

    #[inline(always)]
    fn write_if<R>(
        &self,
        is_ready: impl FnOnce(Chunk) -> bool,
        entry: UntimedEntry<'_>,
        second: Option<UntimedEntry<'_>>,
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        if self.activity.load(Ordering::Relaxed) != activity::IDLE {
            return None;
        }
        self.set_activity(activity::WRITING);
        let chunk = self.armed.get();
        let mut result = None;
        let words = entry.words() + second.map_or(0, UntimedEntry::words);
        if is_ready(chunk)
            && let Some(place) = chunk.place_for(words)
        {
            let offset = clock::counter().0.wrapping_sub(self.base.get().0);
            if offset < Word::TIME_RANGE {
                chunk.put(place, entry, Ticks(offset));
                if let Some(second) = second {
                    chunk.put(place + entry.words(), second, Ticks(offset));
                }
                result = Some(then());
            }
        }
        self.set_activity(activity::IDLE);
        result
    }

    /// Runs `action` off the hot path, and arms the right chunk afterwards. Gives `None` if the
    /// recorder is already at work on this thread.
    pub(crate) fn slowly<R>(&self, action: impl FnOnce(&mut Attachment) -> R) -> Option<R> {
        if self.activity.load(Ordering::Relaxed) != activity::IDLE {
            return None;
        }
        self.set_activity(activity::LOCKING);
        let result = self.attachment.try_borrow_mut().ok().map(|mut attachment| {
            // The program may be between a failed call and its look at `errno`.
            let _errno = crate::platform::os::KeptErrno::new();
            if let Some(allocated) =
                self.heap.take().filter(|_| self.ignoring.get() == 0 && !attachment.is_muted())
            {
                attachment.write(UntimedEntry::record(&allocated.parts()), Admission::Closing);
            }
            let result = action(&mut attachment);
            let (chunk, base) = attachment
                .chunk_to_arm()
                .filter(|_| self.ignoring.get() == 0)
                .unwrap_or((Chunk::NONE, Ticks(0)));
            self.armed.set(chunk);
            self.base.set(base);
            result
        });
        self.set_activity(activity::IDLE);
        result
    }

    /// Runs `work` with the hot path writing to `scratch`, and then puts everything back.
    pub(crate) fn rehearse(&self, scratch: Chunk, work: impl FnOnce()) {
        let (armed, base) = (self.armed.replace(scratch), self.base.replace(clock::counter()));
        let (begun, innermost) = (self.begun.get(), self.innermost.get());
        with_activity(activity::IDLE, work);
        self.armed.set(armed);
        self.base.set(base);
        self.begun.set(begun);
        self.innermost.set(innermost);
    }

    /// Joins the running recording, if the thread is not yet part of it.
    pub(crate) fn attach(&self, attachment: &mut Attachment) {
        if attachment.attach(self.begun.get(), self.exiting.get()) {
            self.innermost.set(0);
        }
    }
}

/// Runs `work` as the profiler's own: what it reaches, such as a profiled allocator, is left out.
pub fn own_work<R>(work: impl FnOnce() -> R) -> R {
    with_activity(activity::OWN_WORK, work)
}

/// Lets a thread of our own record, as if it were the program's.
#[cfg(feature = "cuda")]
pub(crate) fn as_program<R>(work: impl FnOnce() -> R) -> R {
    with_activity(activity::IDLE, work)
}

#[inline]
fn with_activity<R>(activity: u8, work: impl FnOnce() -> R) -> R {
    struct Restore(u8);
    impl Drop for Restore {
        fn drop(&mut self) {
            local().set_activity(self.0);
        }
    }
    let _restore = Restore(local().activity.load(Ordering::Relaxed));
    local().set_activity(activity);
    work()
}

pub(crate) fn is_doing_own_work() -> bool {
    local().activity.load(Ordering::Relaxed) == activity::OWN_WORK
}

/// Whether a signal or an allocation interrupted this thread where it may hold the recorder's locks.
pub(crate) fn may_hold_locks() -> bool {
    local().activity.load(Ordering::Relaxed) >= activity::LOCKING
}

/// Lets go of a recording that has ended, so that its memory is released now.
pub fn detach() {
    local().slowly(Attachment::leave);
}

/// Whether the recorder's own slow path was interrupted on this thread.
pub(crate) fn is_interrupted() -> bool {
    local().activity.load(Ordering::Relaxed) == activity::LOCKING
}

pub(crate) fn is_exiting() -> bool {
    local().exiting.get()
}

/// Forgets the parent's recording without touching it.
pub(crate) fn on_fork() {
    local().armed.set(Chunk::NONE);
    if let Ok(mut attachment) = local().attachment.try_borrow_mut() {
        *attachment = ManuallyDrop::new(Attachment::NONE);
    }
}

/// Makes the rest of this thread's life the profiler's own work.
pub(crate) fn never_record() {
    local().set_activity(activity::OWN_WORK);
}
