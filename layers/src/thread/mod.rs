//! A thread's recorder: the hot path, and the way out of it.
//!
//! The hot path writes into the *armed* chunk. Everything unusual (no session yet, a full chunk,
//! dropping, a clock that is not the counter) is expressed by arming [`Chunk::NONE`], so that one
//! check for room covers it all.

mod attachment;
mod fields;
mod heap;
mod ignore;
mod scope;

use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU8, AtomicU64, Ordering, compiler_fence};

use tickscope_core::capture::Losses;
use tickscope_core::pool::{CHUNK_WORDS, Entry, Word};
use tickscope_core::record::{MAX_FIELD_BYTES, Record};
use tickscope_core::{Nanos, SiteId, Ticks};

use attachment::Attachment;
pub(crate) use fields::{Contained, FieldWriter, count_cut_field, with_fields};
pub use heap::{count as count_heap, sample_heap};
pub use ignore::Ignore;
pub(crate) use ignore::is_ignoring;
pub(crate) use scope::{
    Outer, Token, begin, begin_before, end, end_after, restore_scopes, set_scopes_aside,
};

use crate::pool::{Chunk, Draft, Need};
use crate::site::{Site, State};
use crate::{clock, mirror, registry};

/// What the thread's recorder is in the middle of. Whatever interrupts it must not record.
mod activity {
    pub(super) const IDLE: u8 = 0;
    /// On the hot path.
    pub(super) const WRITING: u8 = 1;
    /// Off the hot path, perhaps holding a lock.
    pub(super) const LOCKING: u8 = 2;
    /// Doing the profiler's own work, which is no part of the profile.
    pub(super) const OWN_WORK: u8 = 3;
}

/// Has no destructor, so that it is always there, and reached without a check.
struct Local {
    /// Atomic only because signal handlers read it.
    activity: AtomicU8,
    armed: Cell<Chunk>,
    base: Cell<Ticks>,
    /// How many scopes this thread has recorded; the latest one's serial number.
    begun: Cell<u64>,
    /// The serial number of the scope that a plain end would close, or zero.
    innermost: Cell<u64>,
    exiting: Cell<bool>,
    /// How many [`Ignore`] guards are alive.
    ignoring: Cell<u32>,
    heap: heap::Batch,
    attachment: RefCell<ManuallyDrop<Attachment>>,
    /// Kept, because clearing one on the stack would cost more than the scope.
    field_buffer: RefCell<[u8; MAX_FIELD_BYTES]>,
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
            heap: heap::Batch::empty(),
            attachment: RefCell::new(ManuallyDrop::new(Attachment::NONE)),
            field_buffer: RefCell::new([0; MAX_FIELD_BYTES]),
        }
    };
}

/// This thread's recorder. `LOCAL.with` would do, but the compiler declines to inline it around the
/// hot path, and then also looks the thread-local up through a call.
#[inline(always)]
#[allow(unsafe_code)]
fn local() -> &'static Local {
    // SAFETY: `Local` has no destructor, so it lasts as long as its thread. It is not `Sync`, so the
    // reference cannot leave that thread.
    unsafe { &*LOCAL.with(std::ptr::from_ref) }
}

/// Losses of code that interrupted the recorder or a field, and so could not reach the pool.
static INTERRUPTING_DROPS: AtomicU64 = AtomicU64::new(0);
static CUT_FIELDS: AtomicU64 = AtomicU64::new(0);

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

/// What became of an entry that opens something. Its closing entry needs to know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opened {
    Recorded,
    /// It was dropped, and so is everything on the thread until it closes.
    Muting,
    Skipped,
}

impl Local {
    #[inline(always)]
    fn set_activity(&self, activity: u8) {
        // A signal handler runs on this thread, so only the compiler could reorder this.
        compiler_fence(Ordering::SeqCst);
        self.activity.store(activity, Ordering::Relaxed);
        compiler_fence(Ordering::SeqCst);
    }

    /// The hot path: writes `draft` and runs `then`, or gives `None` having done nothing. It calls
    /// nothing, and so saves no registers.
    #[inline(always)]
    fn write_quickly<R>(&self, draft: Draft<'_>, then: impl FnOnce() -> R) -> Option<R> {
        self.write_if(|_| !self.heap.has_allocations(), draft, None, then)
    }

    /// The same where allocations may have to be written first.
    #[inline(always)]
    fn write_after_heap<R>(&self, draft: Draft<'_>, then: impl FnOnce() -> R) -> Option<R> {
        self.write_if(
            |chunk| !self.heap.has_allocations() || self.heap.write_to(chunk),
            draft,
            None,
            then,
        )
    }

    /// Two entries for one read of the clock.
    #[inline(always)]
    fn write_both<R>(
        &self,
        [first, second]: [Draft<'_>; 2],
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        self.write_if(|_| !self.heap.has_allocations(), first, Some(second), then)
    }

    #[inline(always)]
    fn write_if<R>(
        &self,
        is_ready: impl FnOnce(Chunk) -> bool,
        draft: Draft<'_>,
        second: Option<Draft<'_>>,
        then: impl FnOnce() -> R,
    ) -> Option<R> {
        if self.activity.load(Ordering::Relaxed) != activity::IDLE {
            return None;
        }
        self.set_activity(activity::WRITING);
        let chunk = self.armed.get();
        let mut result = None;
        let words = draft.words() + second.map_or(0, Draft::words);
        if is_ready(chunk)
            && let Some(place) = chunk.place_for(words)
        {
            let offset = clock::counter().0.wrapping_sub(self.base.get().0);
            if offset < Word::TIME_RANGE {
                chunk.put(place, draft, Ticks(offset));
                if let Some(second) = second {
                    chunk.put(place + draft.words(), second, Ticks(offset));
                }
                result = Some(then());
            }
        }
        self.set_activity(activity::IDLE);
        result
    }

    /// Runs `action` off the hot path, and arms the right chunk afterwards. Gives `None` if the
    /// recorder is already at work on this thread.
    fn slowly<R>(&self, action: impl FnOnce(&mut Attachment) -> R) -> Option<R> {
        if self.activity.load(Ordering::Relaxed) != activity::IDLE {
            return None;
        }
        self.set_activity(activity::LOCKING);
        let result = self.attachment.try_borrow_mut().ok().map(|mut attachment| {
            // The program may be between a failed call and its look at `errno`.
            let _errno = crate::os::KeptErrno::new();
            if let Some(allocated) =
                self.heap.take().filter(|_| self.ignoring.get() == 0 && !attachment.is_muted())
            {
                attachment.write(Draft::record(&allocated.parts()), Need::Closing);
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

    /// The slow way to record an entry that belongs to `site`. `write` is given the site's id, and
    /// says whether it recorded.
    fn open_slowly(
        &self,
        site: &'static Site,
        has_closing: bool,
        write: impl FnOnce(&mut Attachment, SiteId) -> bool,
    ) -> Opened {
        if registry::settle_if_idle(site) || self.ignoring.get() > 0 {
            return Opened::Skipped;
        }
        let opened = self.slowly(|attachment| {
            if attachment.is_muted() {
                attachment.count_drop();
                return Opened::Skipped;
            }
            let state = match site.state() {
                State::Undecided => registry::resolve(site),
                decided => decided,
            };
            if state == State::Off {
                return Opened::Skipped;
            }
            attachment.attach(self);
            // Read again, in case a new session began since.
            if matches!(site.state(), State::On(id) if write(attachment, id)) {
                if has_closing {
                    mirror::begin(site);
                }
                return Opened::Recorded;
            }
            attachment.count_drop();
            if has_closing && attachment.mute() { Opened::Muting } else { Opened::Skipped }
        });
        opened.unwrap_or_else(|| {
            count_interrupting_drop();
            Opened::Skipped
        })
    }
}

/// Decides an undecided site, and says whether it records.
#[cold]
#[inline(never)]
pub(crate) fn decide(site: &'static Site) -> bool {
    !registry::settle_if_idle(site)
        && local().slowly(|_| registry::resolve(site)) != Some(State::Off)
}

#[inline(always)]
fn write_quickly(record: Record<'_>) -> bool {
    local().write_after_heap(Draft::record(&record.parts()), || ()).is_some()
}

#[inline(always)]
fn start<'a>(
    site: &'static Site,
    has_closing: bool,
    record: impl Fn(SiteId) -> Record<'a>,
) -> Opened {
    #[cold]
    #[inline(never)]
    fn slowly<'a>(
        site: &'static Site,
        has_closing: bool,
        record: &dyn Fn(SiteId) -> Record<'a>,
    ) -> Opened {
        local().open_slowly(site, has_closing, |attachment, id| {
            attachment.write(Draft::record(&record(id).parts()), Need::Opening)
        })
    }
    match site.state() {
        State::Off => Opened::Skipped,
        State::On(id) if write_quickly(record(id)) => Opened::Recorded,
        _ => slowly(site, has_closing, &record),
    }
}

/// Records something of `site` that [`close`] will end.
#[inline(always)]
pub(crate) fn open<'a>(site: &'static Site, record: impl Fn(SiteId) -> Record<'a>) -> Opened {
    start(site, true, record)
}

/// Like [`open`], but it is dropped unless `first` is recorded before it.
#[cold]
#[inline(never)]
pub(crate) fn open_after<'a>(
    site: &'static Site,
    first: impl Fn(SiteId) -> Record<'a>,
    record: impl Fn(SiteId) -> Record<'a>,
) -> Opened {
    local().open_slowly(site, true, |attachment, id| {
        [first(id), record(id)]
            .iter()
            .all(|record| attachment.write(Draft::record(&record.parts()), Need::Opening))
    })
}

/// Records something of `site` that holds nothing else. False if it was not recorded.
#[inline(always)]
pub(crate) fn note<'a>(site: &'static Site, record: impl Fn(SiteId) -> Record<'a>) -> bool {
    start(site, false, record) == Opened::Recorded
}

/// Ends what [`open`] began on this thread.
#[inline(always)]
pub(crate) fn close(opened: Opened, record: Record<'_>) {
    match opened {
        Opened::Recorded if write_quickly(record) => {}
        Opened::Skipped => {}
        _ => close_slowly(opened, record),
    }
}

#[cold]
#[inline(never)]
fn close_slowly(opened: Opened, record: Record<'_>) {
    local().slowly(|attachment| {
        attachment.unmute();
        if opened == Opened::Recorded {
            mirror::end();
            attachment.write(Draft::record(&record.parts()), Need::Closing);
        }
    });
}

/// Records more about something that was recorded, perhaps by another thread.
#[inline(always)]
pub(crate) fn amend(record: Record<'_>, need: Need) -> bool {
    #[cold]
    #[inline(never)]
    fn slowly(record: Record<'_>, need: Need) -> bool {
        let written = local().slowly(|attachment| {
            attachment.attach(local());
            (need == Need::Closing || !attachment.is_muted())
                && attachment.write(Draft::record(&record.parts()), need)
        });
        written == Some(true)
    }
    write_quickly(record) || slowly(record, need)
}

/// Records more about something that may have been dropped, or else counts the loss.
pub(crate) fn amend_or_count(record: Record<'_>) {
    if !amend(record, Need::Opening) {
        count_cut_field();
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

/// Hands in the thread's chunk. A destructor that records later takes another, on the same track.
pub(crate) fn on_exit() {
    local().exiting.set(true);
    heap::on_exit();
    local().slowly(|attachment| {
        attachment.write(Draft::record(&Record::ThreadExit.parts()), Need::Closing);
        attachment.leave();
    });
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

/// Times what the hot path does for a scope, on a chunk of its own.
pub(crate) fn measure_scope_cost() -> Nanos {
    const SCOPES: u64 = 128;
    static SCRATCH: [AtomicU64; CHUNK_WORDS] = [const { AtomicU64::new(0) }; CHUNK_WORDS];
    let chunk = Chunk(&SCRATCH);
    let read = if clock::counter_is_trusted() { clock::counter } else { clock::now };
    let mut samples = [(); 5].map(|()| {
        chunk.empty();
        let started = clock::monotonic();
        for _ in 0..SCOPES {
            chunk.push(Draft::plain(Entry::Begin(SiteId(1))), read());
            chunk.push(Draft::plain(Entry::End), read());
        }
        clock::monotonic().minus(started)
    });
    samples.sort_unstable();
    Nanos(samples[samples.len() / 2].0 / SCOPES)
}
