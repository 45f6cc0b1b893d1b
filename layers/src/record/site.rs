//! Instrumented places, and the one word that says whether each records.

use std::num::NonZero;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering};

use once_cell::race::OnceRef;
use tickscope_core::name::FunctionPath;
use tickscope_core::pool::{Entry, Word};
use tickscope_core::{Kind, Name, Nanos, SiteId, SiteInfo};

use super::level::Level;
use crate::buffer::CAPACITY;
use crate::platform::os::arena;

/// A named place in the program. `site!` makes one.
pub struct Site {
    /// [`OFF`], [`UNDECIDED`], or the site's [`Ticket`] in this session.
    state: AtomicU64,
    listed: AtomicBool,
    /// There may be any number of such sites, so a session defines only as many as it has memory for.
    pub(crate) is_named_at_run_time: bool,
    /// Whether a `tracing` span of it has been used where it is not known to have been made.
    pub(crate) has_shared_spans: AtomicBool,
    next: AtomicPtr<Site>,
    pub(crate) info: SiteInfo,
    /// The latest session that defined this site, in the high bits, and its id there, in the low bits.
    defined: AtomicU64,
    extras: OnceRef<'static, Extras>,
}

impl std::fmt::Debug for Site {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Site").field("info", &self.info).finish_non_exhaustive()
    }
}

/// What only some sites need.
#[derive(Default)]
pub(crate) struct Extras {
    /// What `tracing` knows the site as, once it has been emitted as a span.
    pub(crate) metadata: OnceLock<Option<&'static tracing_core::Metadata<'static>>>,
    pub(crate) level: Level,
    /// A counter's unit.
    pub(crate) unit: OnceRef<'static, &'static str>,
    /// The call counter and the concurrency counter of an API.
    pub(crate) api: [OnceRef<'static, Site>; 2],
    /// Its domain, name and counter, as VTune knows them.
    #[cfg(feature = "itt")]
    pub(crate) vtune: OnceLock<[AtomicPtr<()>; 3]>,
}

// Every state of a site is valid, so a profiled future is as unwind-safe as the future inside.
impl std::panic::RefUnwindSafe for Site {}
impl std::panic::UnwindSafe for Site {}

const OFF: u64 = 0;
const UNDECIDED: u64 = 1 << 32;

/// A site's state as the hot path takes it: the [`Word`] of its begin, with a limit in place of the time. A
/// begin may be written while the chunk is filled to below that limit. The limit of a site that is not on is
/// zero, so one comparison checks the site and the room.
#[derive(Clone, Copy)]
pub(crate) struct Ticket(pub(crate) Word);

impl Ticket {
    #[inline(always)]
    pub(crate) fn limit(self) -> u32 {
        self.0.low()
    }

    #[inline(always)]
    pub(crate) fn is_off(self) -> bool {
        self.0.0 == OFF
    }
}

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
            state: AtomicU64::new(UNDECIDED),
            listed: AtomicBool::new(false),
            is_named_at_run_time: false,
            has_shared_spans: AtomicBool::new(false),
            next: AtomicPtr::new(std::ptr::null_mut()),
            info,
            defined: AtomicU64::new(0),
            extras: OnceRef::new(),
        }
    }

    pub(crate) fn named_at_run_time(info: SiteInfo) -> Self {
        Self { is_named_at_run_time: true, ..Self::new(info) }
    }

    #[inline(always)]
    pub(crate) fn state(&self) -> State {
        let ticket = self.ticket();
        match ticket.0.0 {
            _ if ticket.limit() != 0 => State::On(SiteId(ticket.0.tag() >> 1)),
            OFF => State::Off,
            _ => State::Undecided,
        }
    }

    /// Its id, if it is on.
    #[inline(always)]
    pub(crate) fn id(&self) -> Option<SiteId> {
        let ticket = self.ticket();
        (ticket.limit() != 0).then_some(SiteId(ticket.0.tag() >> 1))
    }

    #[inline(always)]
    pub(crate) fn ticket(&self) -> Ticket {
        Ticket(Word(self.state.load(Ordering::Acquire)))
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
            State::On(id) => Word::new(Entry::Begin(id), CAPACITY as u32).0,
        };
        self.state.store(word, Ordering::SeqCst);
    }

    /// Changes `Undecided` to `Off`, or back, unless the site has been given an id meanwhile.
    pub(crate) fn flip(&self, to_off: bool) {
        let (from, to) = if to_off { (UNDECIDED, OFF) } else { (OFF, UNDECIDED) };
        _ = self.state.compare_exchange(from, to, Ordering::SeqCst, Ordering::SeqCst);
    }

    /// Its id in `session`, which it keeps while it is paused or filtered out.
    pub(crate) fn defined_in(&self, session: SessionId) -> Option<SiteId> {
        let defined = self.defined.load(Ordering::Relaxed);
        (defined >> SiteId::BITS == session.0.get())
            .then_some(SiteId(defined as u32 & SiteId::MAX.0))
    }

    pub(crate) fn note_defined(&self, session: SessionId, id: SiteId) {
        self.defined.store(session.0.get() << SiteId::BITS | u64::from(id.0), Ordering::Relaxed);
    }

    /// `None` only if there is no memory for them.
    pub(crate) fn extras(&self) -> Option<&'static Extras> {
        self.extras.get_or_try_init(|| arena::keep(Extras::default()).ok_or(())).ok()
    }

    /// The unit that its counter was given.
    pub(crate) fn unit(&self) -> Option<&'static str> {
        self.extras.get()?.unit.get().copied()
    }

    /// The site's name. This allocates, so it is not for use in an allocator or a signal handler.
    pub(crate) fn name(&self) -> String {
        let mut name = String::new();
        match self.info.name {
            Name::Given(given) => name += given,
            Name::Function(probe) | Name::Automatic(probe, _) => {
                _ = FunctionPath::around(probe(), self.info.module).write_name(&mut name)
            }
        }
        name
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

/// Every site that has been reached.
#[allow(unsafe_code)]
pub(crate) fn reached() -> impl Iterator<Item = &'static Site> {
    // SAFETY: `enlist` is the only writer of links, and stores only null or a `&'static Site`.
    let follow = |link: &AtomicPtr<Site>| unsafe { link.load(Ordering::SeqCst).as_ref() };
    std::iter::successors(follow(&REACHED), move |site| follow(&site.next))
}

/// Sets every site that has been reached.
pub(crate) fn set_all(state: State) {
    reached().for_each(|site| site.set(state));
}

/// What the sites of one sort of handle have in common.
pub(crate) const fn template(kind: Kind, keys: &'static [&'static str]) -> SiteInfo {
    SiteInfo {
        kind,
        name: Name::Given(""),
        domain: Some(""),
        module: "",
        file: "",
        line: 0,
        keys,
        budget: Nanos::ZERO,
    }
}

/// The `module` of the counters that `#[profile(api)]` keeps, which `TICKSCOPE_KINDS=api` selects.
pub(crate) const API_MODULE: &str = "tickscope::api";

/// Tells one recording of a process from the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SessionId(pub(crate) NonZero<u64>);

/// The longest name, domain, path or list of keys in a definition, in bytes.
pub(crate) const MAX_TEXT: usize = 4096;
