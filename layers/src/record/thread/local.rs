//! A thread's recorder, and the way off the hot path.
//!
//! The hot path writes into the *armed* chunk. In special cases (no session yet, dropping, a clock that is not
//! the counter) that is [`Chunk::NONE`], which is always full. So one check for room sends them all to the
//! slow path.

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering};

use tickscope_core::capture::Losses;

use tickscope_core::record::MAX_FIELD_BYTES;

use super::attachment::{Attachment, INTERRUPTING_DROPS};
use super::batch::Batch;
use super::gate::Gate;
use super::token::Nesting;
use crate::buffer::{Admission, Chunk, UntimedEntry};

/// What the thread's recorder is in the middle of, off the hot path. Whatever interrupts it must not record.
pub(crate) mod activity {
    pub(crate) const IDLE: u8 = 0;
    /// It may hold a lock.
    pub(crate) const LOCKING: u8 = 1;
    /// Doing the profiler's own work, which is no part of the profile.
    pub(crate) const OWN_WORK: u8 = 2;
}

/// A thread's recording state. It has no destructor, so it is usable during the thread's exit, and
/// reaching it needs no check.
pub(crate) struct Local {
    /// Atomic only because signal handlers read it.
    pub(crate) activity: AtomicU8,
    pub(crate) gate: Gate,
    pub(crate) armed: Cell<Chunk>,
    pub(crate) nesting: Nesting,
    pub(crate) exiting: Cell<bool>,
    is_greeted: Cell<bool>,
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
            gate: Gate::shut(),
            armed: Cell::new(Chunk::NONE),
            nesting: Nesting::new(),
            exiting: Cell::new(false),
            is_greeted: Cell::new(false),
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

/// If set, each thread runs this before its first site decides whether to record. It may start a session.
pub static ON_FIRST_SITE: OnceLock<fn()> = OnceLock::new();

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
        // A handler must never find the gate open during an activity: its begin would be written, but its end
        // could not take the slow path.
        let was_taken = self.gate.is_taken();
        self.gate.take();
        self.activity.store(activity, Ordering::Relaxed);
        if !was_taken {
            self.gate.give_back();
        }
    }

    /// Whether the recorder is at work on this thread, on the hot path or off it.
    #[inline(always)]
    pub(crate) fn is_busy(&self) -> bool {
        self.activity.load(Ordering::Relaxed) != activity::IDLE || self.gate.is_taken()
    }

    /// Runs [`ON_FIRST_SITE`], unless this thread has.
    pub(crate) fn greet(&self) {
        if let Some(greeting) = ON_FIRST_SITE.get()
            && !self.is_busy()
            && !self.is_greeted.replace(true)
        {
            let _errno = crate::platform::os::KeptErrno::new();
            greeting();
        }
    }

    /// Writes any pending allocations, and opens the gate. False if only the slow path can go on.
    #[inline(never)]
    pub(crate) fn reopen(&self) -> bool {
        if self.is_busy() {
            return false;
        }
        self.gate.take();
        let chunk = self.armed.get();
        let is_ready = !self.heap.has_allocations() || self.heap.write_to(chunk);
        if is_ready {
            self.gate.open_at(chunk.end())
        } else {
            self.gate.give_back()
        }
        is_ready
    }

    /// Runs `action` off the hot path, and arms the right chunk afterwards. Gives `None` if the
    /// recorder is already at work on this thread.
    pub(crate) fn slowly<R>(&self, action: impl FnOnce(&mut Attachment) -> R) -> Option<R> {
        if self.is_busy() {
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
            let chunk = attachment.chunk_to_arm().filter(|_| self.ignoring.get() == 0);
            self.armed.set(chunk.unwrap_or(Chunk::NONE));
            self.nesting.keep_in_range();
            result
        });
        self.set_activity(activity::IDLE);
        result
    }

    /// Runs `work` with the hot path writing to `scratch`, and then puts everything back.
    pub(crate) fn rehearse(&self, scratch: Chunk, work: impl FnOnce()) {
        let armed = self.armed.replace(scratch);
        self.nesting.without_a_trace(|| with_activity(activity::IDLE, work));
        self.armed.set(armed);
    }

    /// Joins the running recording, if the thread is not yet part of it.
    pub(crate) fn attach(&self, attachment: &mut Attachment) {
        if attachment.attach(self.exiting.get()) {
            self.nesting.start_track();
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
    local().gate.close();
    if let Ok(mut attachment) = local().attachment.try_borrow_mut() {
        *attachment = ManuallyDrop::new(Attachment::NONE);
    }
}

/// Makes the rest of this thread's life the profiler's own work.
pub(crate) fn never_record() {
    local().set_activity(activity::OWN_WORK);
}
