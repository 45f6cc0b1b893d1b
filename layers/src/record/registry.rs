//! The running recording, if any, and the numbering of its sites and tracks.
//!
//! Nothing here allocates once a recording is installed, because a site may first be reached inside
//! an allocator.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};

use tickscope_core::bytes::{Writer, prefix};
use tickscope_core::capture::{Definition, Keys, Losses, SiteDefinition, TrackDefinition};
use tickscope_core::name::FunctionPath;
use tickscope_core::pool::RING_WORDS;
use tickscope_core::{Kind, Name, Nanos, SiteId, TrackId};

use crate::buffer::Pool;
use crate::buffer::PoolHeader;
use crate::platform::os::{self, PerProcess};
use crate::record::names;
use crate::record::selection::Selection;
pub(crate) use crate::record::site::SessionId;
use crate::record::site::{self, API_MODULE, MAX_TEXT, Site, State};

/// What each run-time name takes from the quota, on top of its length. A reader's row takes about as
/// much memory as this many bytes of a name.
pub const NAME_WEIGHT: usize = 295;
/// What each field of such a name's site takes from the quota.
const KEY_WEIGHT: usize = 16;

/// What the threads and the collector of one recording share.
pub(crate) struct Recorder {
    pub(crate) session: SessionId,
    pub(crate) pool: Pool,
    pub(crate) header: PoolHeader,
    pub(crate) highest_site: AtomicU32,
    pub(crate) emit_spans: bool,
    pub(crate) wake_delay: bool,
    pub(crate) domain_field: bool,
    pub(crate) is_mirrored: bool,
    /// Present if threads measure their own waits: the ticks between two entries after which they do.
    pub(crate) gauge_threshold: Option<u64>,
    /// What each thread that has recorded runs as it ends.
    pub(crate) on_thread_exit: fn(),
    /// Odd while the collector is in a round; goes up at each start and end of one.
    pub(crate) round: AtomicU64,
}

impl Recorder {
    pub(crate) fn is_running(&self) -> bool {
        running() == Some(self.session)
    }

    /// Queues a definition for the capture; false if there was no room.
    fn define(&self, definition: &Definition<'_>, buffer: &mut [u8]) -> bool {
        let mut out = Writer::new(buffer);
        definition.encode(&mut out);
        let bytes = out.into_written();
        let mut waited = Nanos::ZERO;
        let has_room = self.pool.wait_until(|| self.header.has_room_for(bytes), &mut waited);
        self.header.add(Losses { waited, ..Losses::default() });
        if has_room {
            self.header.define(bytes);
        }
        if self.header.ring_used() > RING_WORDS / 4 {
            self.pool.wake_collector();
        }
        has_room
    }
}

struct Registry {
    recorder: Arc<Recorder>,
    selection: Selection,
    tracks: u32,
    /// What is left for names made at run time.
    name_quota: usize,
    scratch: Vec<u8>,
}

static REGISTRY: PerProcess<Registry> = PerProcess::empty();
/// The running recording's [`SessionId`], or zero, above the four flags that follow.
static RUNNING: AtomicU64 = AtomicU64::new(0);
const EMIT_SPANS: u64 = 1;
const WAKE_DELAY: u64 = 2;
const DOMAIN_FIELD: u64 = 4;
const PAUSED: u64 = 8;
const SESSION_SHIFT: u32 = 4;
/// Set in a forked child of a recording process, until it has warned that the child is not recorded.
static OWES_FORK_NOTICE: AtomicBool = AtomicBool::new(false);
/// Whether this process has made a `tracing` layer or subscriber.
pub(crate) static HAS_LAYER: AtomicBool = AtomicBool::new(false);

/// Whether `cargo tickscope` added the site to a function that has a span.
fn yields_to_span(site: &Site) -> bool {
    matches!(site.info.name, Name::Automatic(_, added) if added.has_span)
}

/// Notes that spans are now recorded, so that no function is counted by both its span and an added site.
pub(crate) fn note_layer() {
    HAS_LAYER.store(true, Ordering::SeqCst);
    site::reached().filter(|site| yields_to_span(site)).for_each(|site| site.set(State::Off));
}

#[inline]
pub(crate) fn running() -> Option<SessionId> {
    NonZero::new(RUNNING.load(Ordering::SeqCst) >> SESSION_SHIFT).map(SessionId)
}

#[inline]
pub(crate) fn emits_spans() -> bool {
    RUNNING.load(Ordering::Relaxed) & EMIT_SPANS != 0
}

#[inline]
pub(crate) fn measures_wake_delay() -> bool {
    RUNNING.load(Ordering::Relaxed) & WAKE_DELAY != 0
}

#[inline]
pub(crate) fn uses_domain_field() -> bool {
    RUNNING.load(Ordering::Relaxed) & DOMAIN_FIELD != 0
}

#[inline]
pub(crate) fn is_paused() -> bool {
    RUNNING.load(Ordering::Relaxed) & PAUSED != 0
}

/// Makes `recorder` the running recording; false if there already is one.
pub(crate) fn install(recorder: &Arc<Recorder>, selection: Selection, name_quota: usize) -> bool {
    let is_paused = selection.is_paused;
    let scratch = vec![0; 10 * MAX_TEXT];
    let fresh =
        Registry { recorder: Arc::clone(recorder), selection, tracks: 0, name_quota, scratch };
    let Some(mut registry) = REGISTRY.lock().filter(|registry| registry.is_none()) else {
        return false;
    };
    *registry = Some(fresh);
    let flags = u64::from(recorder.emit_spans) * EMIT_SPANS
        + u64::from(recorder.wake_delay) * WAKE_DELAY
        + u64::from(recorder.domain_field) * DOMAIN_FIELD
        + u64::from(is_paused) * PAUSED;
    RUNNING.store(recorder.session.0.get() << SESSION_SHIFT | flags, Ordering::SeqCst);
    site::set_all(State::Undecided);
    true
}

/// Has every site decide again. What is open still ends, so everything stays balanced.
pub(crate) fn select(mut selection: Selection) {
    let is_paused = selection.is_paused;
    if let Some(registry) = REGISTRY.lock().as_deref_mut().and_then(Option::as_mut) {
        std::mem::swap(&mut registry.selection, &mut selection);
        let others = RUNNING.load(Ordering::SeqCst) & !PAUSED;
        RUNNING.store(others + u64::from(is_paused) * PAUSED, Ordering::SeqCst);
        site::set_all(State::Undecided);
    }
}

/// Turns every site off.
pub(crate) fn uninstall() {
    let Some(mut registry) = REGISTRY.lock() else { return };
    RUNNING.store(0, Ordering::SeqCst);
    site::set_all(State::Off);
    let old = registry.take();
    // Freeing under the lock could deadlock with a thread that records from its allocator.
    drop(registry);
    drop(old);
}

/// Runs in a forked child, which shares the pool's mapping but has no collector.
pub(crate) fn on_fork() {
    if RUNNING.swap(0, Ordering::SeqCst) != 0 {
        OWES_FORK_NOTICE.store(true, Ordering::Relaxed);
        // Undecided rather than off, so that the first site to be reached prints the warning.
        site::set_all(State::Undecided);
    }
}

/// A forked child is starting a session of its own, and so needs no warning.
pub(crate) fn cancel_fork_notice() {
    OWES_FORK_NOTICE.store(false, Ordering::Relaxed);
}

/// Notes that profiled code ran with no session. A forked child then prints a warning, once. It does
/// not warn at the fork, because most children only call `exec`.
#[inline]
pub(crate) fn note_unrecorded_use() {
    #[cold]
    fn give_notice() {
        let _errno = os::KeptErrno::new();
        os::write_to_stderr(
            "tickscope: a forked child is not recorded; call tickscope::init() in it, after fork or daemon\n",
        );
        // A daemon has no stderr, so its parent's capture says it too.
        if let Some(parent) = REGISTRY.inherited().as_deref().and_then(Option::as_ref) {
            parent.recorder.header.note_unrecorded_child();
        }
    }
    if OWES_FORK_NOTICE.load(Ordering::Relaxed) && OWES_FORK_NOTICE.swap(false, Ordering::Relaxed) {
        give_notice();
    }
}

/// Turns `site` off if nothing is recording, without a lock. False if something is.
pub(crate) fn settle_if_idle(site: &'static Site) -> bool {
    if running().is_some() {
        return false;
    }
    // Much runs between `fork` and `exec`, and a site that no one asked for must not add to that output.
    if !matches!(site.info.name, Name::Automatic(..)) {
        note_unrecorded_use();
    }
    site.enlist();
    site.flip(true);
    // A session that began meanwhile may have passed over this site before it was turned off.
    if running().is_some() {
        site.flip(false);
        return false;
    }
    true
}

/// Applies the filter to an undecided site and defines it. It stays undecided if that fails.
pub(crate) fn resolve(site: &'static Site) -> State {
    let Some(mut registry) = REGISTRY.lock() else { return State::Off };
    let Some(Registry { recorder, selection, name_quota, scratch, .. }) = registry.as_mut() else {
        return State::Off;
    };
    site.enlist();
    if site.state() == State::Undecided {
        site.set(number(site, recorder, Some(selection), name_quota, scratch));
    }
    site.state()
}

/// Defines `site` and gives its id, ignoring the current selection, for events that are recorded late.
#[cfg(feature = "cuda")]
pub(crate) fn define(site: &'static Site) -> Option<SiteId> {
    let mut registry = REGISTRY.lock()?;
    let Registry { recorder, name_quota, scratch, .. } = registry.as_mut()?;
    match number(site, recorder, None, name_quota, scratch) {
        State::On(id) => Some(id),
        _ => None,
    }
}

/// Decides the state of `site`: off unless `selection` keeps it, and otherwise on, with an id. A site
/// that is new to this session is defined first.
fn number(
    site: &'static Site,
    recorder: &Recorder,
    selection: Option<&Selection>,
    name_quota: &mut usize,
    scratch: &mut [u8],
) -> State {
    let info = &site.info;
    let (name, rest) = scratch.split_at_mut(MAX_TEXT);
    let (origin, rest) = rest.split_at_mut(MAX_TEXT);
    let (keys, encoded) = rest.split_at_mut(MAX_TEXT);
    let (name, origin) = match info.name {
        Name::Given(name) => (prefix(name, MAX_TEXT), ""),
        Name::Function(probe) | Name::Automatic(probe, _) => {
            let path = FunctionPath::around(probe(), info.module);
            (
                formatted(name, |out| path.write_name(out)),
                formatted(origin, |out| path.write_origin(out)),
            )
        }
    };
    let kind = if info.module == API_MODULE { Kind::Api } else { info.kind };
    if selection.is_some_and(|selection| !selection.keeps(kind, info.domain(), name)) {
        return State::Off;
    }
    if yields_to_span(site) && HAS_LAYER.load(Ordering::SeqCst) {
        return State::Off;
    }
    if let Some(id) = site.defined_in(recorder.session) {
        return State::On(id);
    }
    if site.is_named_at_run_time {
        let weight = NAME_WEIGHT + info.domain().len() + name.len() + KEY_WEIGHT * info.keys.len();
        let Some(rest) = name_quota.checked_sub(weight) else {
            let state = number(names::folded(info), recorder, None, name_quota, scratch);
            if let State::On(id) = state {
                site.note_defined(recorder.session, id);
            }
            return state;
        };
        *name_quota = rest;
    }

    let id = SiteId(recorder.highest_site.load(Ordering::Relaxed) + 1);
    let mut keys = Writer::new(keys);
    info.keys
        .iter()
        .chain(&site.unit())
        .for_each(|key| keys.text(key.strip_prefix("r#").unwrap_or(key)));
    let definition = Definition::Site(SiteDefinition {
        id,
        kind: info.kind,
        domain: prefix(info.domain(), MAX_TEXT),
        name,
        origin,
        file: prefix(info.file, MAX_TEXT),
        line: info.line,
        keys: Keys(keys.into_written()),
        budget: info.budget,
    });
    if id.0 <= SiteId::MAX.0 && recorder.define(&definition, encoded) {
        site.note_defined(recorder.session, id);
        recorder.highest_site.store(id.0, Ordering::Release);
        return State::On(id);
    }
    State::Undecided
}

fn formatted(buffer: &mut [u8], write: impl FnOnce(&mut Writer<'_>) -> std::fmt::Result) -> &str {
    let mut out = Writer::new(buffer);
    // An error means only that the text was cut.
    _ = write(&mut out);
    std::str::from_utf8(out.into_written()).unwrap_or_default()
}

/// The running recording.
pub(crate) fn recorder() -> Option<Arc<Recorder>> {
    REGISTRY.lock()?.as_ref().map(|registry| Arc::clone(&registry.recorder))
}

/// Defines a track in `session` for the calling thread.
pub(crate) fn new_track(session: SessionId, is_exiting: bool) -> Option<TrackId> {
    os::describe_thread(is_exiting, |thread_id, name| {
        let mut registry = REGISTRY.lock()?;
        let Registry { recorder, tracks, scratch, .. } =
            registry.as_mut().filter(|registry| registry.recorder.session == session)?;
        let id = TrackId(tracks.checked_add(1)?);
        let definition = TrackDefinition { id, thread_id, name: prefix(name, MAX_TEXT) };
        recorder.define(&Definition::Track(definition), scratch).then(|| {
            *tracks = id.0;
            id
        })
    })
}
