//! Instrumented places, and the one word that says whether each records.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

use tickscope_core::{SiteId, SiteInfo};

/// A named place in the program. `site!` makes one.
#[derive(Debug)]
pub struct Site {
    /// [`OFF`], [`UNDECIDED`], or the site's id in this session.
    state: AtomicU32,
    listed: AtomicBool,
    next: AtomicPtr<Site>,
    pub(crate) info: SiteInfo,
    /// What `tracing` knows this site as, once it has been emitted as a span.
    pub(crate) metadata: OnceLock<Option<&'static tracing_core::Metadata<'static>>>,
}

// Every state of a site is valid, so a profiled future is as unwind-safe as the future inside.
impl std::panic::RefUnwindSafe for Site {}

const OFF: u32 = 0;
const UNDECIDED: u32 = u32::MAX;

/// What a site's word says.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum State {
    Off,
    /// Not reached since the session began; the registry will decide.
    Undecided,
    On(SiteId),
}

/// Every site that has been reached, so that a session can switch them all.
static REACHED: AtomicPtr<Site> = AtomicPtr::new(std::ptr::null_mut());

impl Site {
    #[doc(hidden)]
    pub const fn new(info: SiteInfo) -> Self {
        Self {
            state: AtomicU32::new(UNDECIDED),
            listed: AtomicBool::new(false),
            next: AtomicPtr::new(std::ptr::null_mut()),
            info,
            metadata: OnceLock::new(),
        }
    }

    /// Whether this site records, so that its fields are worth evaluating.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_enabled(&'static self) -> bool {
        match self.state() {
            State::Off => false,
            State::On(_) => true,
            State::Undecided => crate::thread::decide(self),
        }
    }

    #[inline(always)]
    pub(crate) fn state(&self) -> State {
        match self.state.load(Ordering::Acquire) {
            OFF => State::Off,
            UNDECIDED => State::Undecided,
            id => State::On(SiteId(id)),
        }
    }

    /// Whether the site is known to be off. This is all that a disabled site costs.
    #[inline(always)]
    pub(crate) fn is_off(&self) -> bool {
        self.state.load(Ordering::Relaxed) == OFF
    }

    pub(crate) fn set(&self, state: State) {
        let word = match state {
            State::Off => OFF,
            State::Undecided => UNDECIDED,
            State::On(id) => id.0,
        };
        self.state.store(word, Ordering::SeqCst);
    }

    /// Changes `Undecided` to `Off`, or back, unless the site has been given an id meanwhile.
    pub(crate) fn flip(&self, to_off: bool) {
        let (from, to) = if to_off { (UNDECIDED, OFF) } else { (OFF, UNDECIDED) };
        _ = self.state.compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst);
    }

    /// Adds the site to [`REACHED`], without a lock.
    pub(crate) fn enlist(&'static self) {
        if self.listed.swap(true, Ordering::SeqCst) {
            return;
        }
        _ = REACHED.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |first| {
            self.next.store(first, Ordering::SeqCst);
            Some(std::ptr::from_ref(self).cast_mut())
        });
    }
}

/// Sets every site that has been reached.
#[allow(unsafe_code)]
pub(crate) fn set_all(state: State) {
    let mut link = &REACHED;
    // SAFETY: `enlist` is the only writer of links, and stores only null or a `&'static Site`.
    while let Some(site) = unsafe { link.load(Ordering::SeqCst).as_ref() } {
        site.set(state);
        link = &site.next;
    }
}
