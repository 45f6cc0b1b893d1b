//! The open spans of `tickscope::subscriber()`: each one's callsite, parent and count of references.
//!
//! A thread reuses the slot that it freed last, and trades slots with other threads only in batches. An id that has
//! outlived its span finds nothing, because it also counts the uses of its slot.

use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, Ordering};

use tracing_core::Metadata;
use tracing_core::span::Id;

use super::spans::USE_BITS;
use crate::platform::os::PerProcess;
use crate::record;
use crate::record::site::Site;

/// An id has its slot's number in the low half, and the slot's uses in these bits.
const USES: u64 = u64::MAX << (u64::BITS - 2 * USE_BITS);
/// The uses count up in the top bits, and carry into these.
pub(super) const CARRIED_USES: u64 = USES & u64::MAX >> USE_BITS;
/// Slots are numbered from here, and the first segment has this many. Each later one is twice as long.
const FIRST: u32 = 64;
/// How many free slots a thread gives away once it has twice as many.
const BATCH: u32 = 256;

static SEGMENTS: [OnceLock<Box<[Slot]>>; 32] = [const { OnceLock::new() }; 32];
static NEXT_UNUSED: AtomicU32 = AtomicU32::new(FIRST);
static SPARE: PerProcess<Vec<FreeList>> = PerProcess::empty();

/// A reference that never dangles, or nothing.
struct AtomicRef<T: 'static>(AtomicPtr<T>);

impl<T> Default for AtomicRef<T> {
    fn default() -> Self {
        Self(AtomicPtr::default())
    }
}

impl<T: Sync> AtomicRef<T> {
    #[inline(always)]
    fn set(&self, value: Option<&'static T>) {
        let pointer = value.map_or(std::ptr::null(), std::ptr::from_ref);
        self.0.store(pointer.cast_mut(), Ordering::Release);
    }

    #[allow(unsafe_code)]
    fn get(&self) -> Option<&'static T> {
        // SAFETY: `set` stores only null or a `&'static T`.
        unsafe { self.0.load(Ordering::Acquire).as_ref() }
    }
}

/// It has a cache line to itself, since its neighbours may belong to other threads.
#[derive(Default)]
#[repr(align(64))]
pub(super) struct Slot {
    /// Its uses, as its span's id has them, plus the count of references. That is zero while it is free.
    state: AtomicU64,
    /// The id of the span that this one keeps open, or zero. While it is free, the number of the next free slot.
    link: AtomicU64,
    metadata: AtomicRef<Metadata<'static>>,
    chosen_site: AtomicRef<Site>,
}

#[inline(always)]
fn slot(number: u32) -> Option<&'static Slot> {
    let segment = number.checked_ilog2()?;
    SEGMENTS[segment as usize].get()?.get((number ^ 1 << segment) as usize)
}

#[inline(always)]
fn next_use(uses: u64) -> u64 {
    let (next, carries) = uses.overflowing_add(1 << (u64::BITS - USE_BITS));
    if carries { (next + !USES + 1) & CARRIED_USES } else { next }
}

/// Whether a slot in this state holds the span `id`.
#[inline(always)]
fn holds(state: u64, id: &Id) -> bool {
    (state ^ id.into_u64()) & USES == 0 && state & !USES != 0
}

impl Slot {
    /// The slot of a span that is open, or whose close is being recorded.
    pub(super) fn of(id: &Id) -> Option<&'static Self> {
        let is_same_use =
            |slot: &&Self| (slot.state.load(Ordering::Acquire) ^ id.into_u64()) & USES == 0;
        slot(id.into_u64() as u32).filter(is_same_use)
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.load(Ordering::Relaxed) & !USES != 0
    }

    pub(super) fn metadata(&self) -> Option<&'static Metadata<'static>> {
        self.metadata.get()
    }

    pub(super) fn chosen_site(&self) -> Option<&'static Site> {
        self.chosen_site.get()
    }

    pub(super) fn choose_site(&self, site: &'static Site) {
        self.chosen_site.set(Some(site));
    }
}

/// Adds a reference to a span. False if it has closed.
#[inline(always)]
pub(super) fn retain(id: &Id) -> bool {
    let add = |state| holds(state, id).then_some(state + 1);
    slot(id.into_u64() as u32).is_some_and(|slot| {
        slot.state.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).is_ok()
    })
}

/// Drops a reference to a span. If it was the last, this gives the slot, which [`FreeSlots::free`] must get.
#[inline(always)]
pub(super) fn release(id: &Id) -> Option<&'static Slot> {
    let slot = slot(id.into_u64() as u32)?;
    // The last reference needs no atomic change. Only an outlived id could add another meanwhile, and dropping
    // that one later then does nothing.
    let unused = id.into_u64() & USES;
    if slot.state.load(Ordering::Acquire) == unused + 1 {
        slot.state.store(unused, Ordering::Relaxed);
        return Some(slot);
    }
    let subtract = |state| holds(state, id).then(|| state - 1);
    let before = slot.state.fetch_update(Ordering::AcqRel, Ordering::Relaxed, subtract).ok()?;
    (before == unused + 1).then_some(slot)
}

/// Free slots, linked by their numbers.
#[derive(Clone, Copy, Default)]
struct FreeList {
    first: u32,
    len: u32,
}

/// One thread's free slots. They go to other threads when this is dropped.
pub(super) struct FreeSlots(Cell<FreeList>);

impl FreeSlots {
    pub(super) const fn new() -> Self {
        Self(Cell::new(FreeList { first: 0, len: 0 }))
    }

    /// Opens a span with one reference. It takes over a reference to `parent`. `None` if no slot can be had.
    #[inline(always)]
    pub(super) fn open(
        &self,
        metadata: &'static Metadata<'static>,
        parent: Option<&Id>,
    ) -> Option<Id> {
        let FreeList { first, len } =
            Some(self.0.get()).filter(|list| list.len > 0).or_else(take_spare)?;
        let slot = slot(first)?;
        self.0.set(FreeList { first: slot.link.load(Ordering::Relaxed) as u32, len: len - 1 });
        slot.link.store(parent.map_or(0, Id::into_u64), Ordering::Relaxed);
        slot.metadata.set(Some(metadata));
        slot.chosen_site.set(None);
        let uses = next_use(slot.state.load(Ordering::Relaxed));
        slot.state.store(uses + 1, Ordering::Release);
        Some(Id::from_u64(uses | u64::from(first)))
    }

    /// Frees the slot of a span that has closed, and gives the parent that it referred to.
    #[inline(always)]
    pub(super) fn free(&self, id: &Id, slot: &Slot) -> Option<Id> {
        let (parent, FreeList { first, len }) = (slot.link.load(Ordering::Relaxed), self.0.get());
        slot.link.store(first.into(), Ordering::Relaxed);
        self.0.set(FreeList { first: id.into_u64() as u32, len: len + 1 });
        if len >= 2 * BATCH {
            self.give_batch();
        }
        parent.try_into().ok().map(Id::from_non_zero_u64)
    }

    #[cold]
    fn give_batch(&self) {
        let FreeList { first, len } = self.0.replace(FreeList::default());
        let next = |number| slot(number).map_or(0, |slot| slot.link.load(Ordering::Relaxed) as u32);
        let rest =
            FreeList { first: (0..BATCH).fold(first, |number, _| next(number)), len: len - BATCH };
        let is_given = give_spare(FreeList { first, len: BATCH });
        self.0.set(if is_given { rest } else { FreeList { first, len } });
    }
}

impl Drop for FreeSlots {
    fn drop(&mut self) {
        if self.0.get().len > 0 {
            give_spare(self.0.get());
        }
    }
}

/// Runs `work`, which locks and allocates, unless an allocator's span has interrupted such work.
fn unless_interrupting<R>(work: impl FnOnce() -> Option<R>) -> Option<R> {
    if record::may_hold_locks() { None } else { record::own_work(work) }
}

fn give_spare(list: FreeList) -> bool {
    unless_interrupting(|| SPARE.lock().map(|mut spare| spare.get_or_insert_default().push(list)))
        .is_some()
}

/// Slots that other threads have given up, or else a new one.
#[cold]
fn take_spare() -> Option<FreeList> {
    let unused = || {
        let step = |number: u32| number.checked_add(1);
        let first = NEXT_UNUSED.fetch_update(Ordering::Relaxed, Ordering::Relaxed, step).ok()?;
        let segment = first.ilog2();
        SEGMENTS[segment as usize]
            .get_or_init(|| (0..1u32 << segment).map(|_| Slot::default()).collect());
        Some(FreeList { first, len: 1 })
    };
    unless_interrupting(|| SPARE.lock().and_then(|mut spare| spare.as_mut()?.pop()).or_else(unused))
}
