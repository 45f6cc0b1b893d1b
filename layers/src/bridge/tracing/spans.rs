//! Writes down what happens to each span id. The reader puts the calls together.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::record::Record;
use tickscope_core::value::Fields;
use tickscope_core::{SiteId, SpanId};
use tracing_core::Metadata;
use tracing_core::field::Visit;
use tracing_core::span::{self, Attributes, Id};

use super::callsite::{Callsite, renamed};
use super::visit::{add_fields, with_text};
use crate::buffer::Admission;
use crate::record::registry::{self, SessionId};
use crate::record::site::Site;
use crate::record::{self, Opened};

/// A span that is left on another thread stays in the first thread's list of entered spans. Past this
/// many the oldest are forgotten, and their exits are then recorded as if from another thread.
pub(super) const MAX_ENTERED: usize = 1 << 14;
/// An id counts the uses of its span's slot in this many top bits.
pub(super) const USE_BITS: u32 = 13;
/// How many of its own spans a thread remembers. Ids of spans that are open together are close together.
const REMEMBERED: usize = 64;

/// Mixed into span ids, since every subscriber numbers its spans from the start.
#[derive(Clone, Copy, Debug)]
pub(super) struct Salt(u64);

impl Salt {
    pub(super) fn next() -> Self {
        static SUBSCRIBERS: AtomicU64 = AtomicU64::new(0);
        Self(SUBSCRIBERS.fetch_add(1, Ordering::Relaxed) << 24)
    }
}

/// Where a subscriber keeps its spans. It is asked only about those that the thread does not remember.
pub(super) trait SpanStore {
    /// Bits of an id that are left out of the recording.
    const UNRECORDED_BITS: u64 = 0;

    fn salt(&self) -> Salt;

    fn metadata(&self, id: &Id) -> Option<&'static Metadata<'static>>;

    /// The site that the span's `domain` field chose.
    fn chosen_site(&self, id: &Id) -> Option<&'static Site>;

    fn keep_chosen_site(&self, id: &Id, site: &'static Site);

    /// Tells the span from those of every subscriber.
    #[inline(always)]
    fn key(&self, id: &Id) -> u64 {
        id.into_u64() ^ self.salt().0
    }

    /// The span's id in the recording. With the count of uses at the bottom it is short, and easy to guess.
    #[inline(always)]
    fn span(&self, id: &Id) -> SpanId {
        SpanId((self.key(id) & !Self::UNRECORDED_BITS).rotate_left(USE_BITS))
    }
}

/// What this thread has recorded of a span that it made.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Made,
    Entered,
    Left,
    /// Its first entry on this thread was not recorded. Its close is left out too, or the reader would take it for
    /// a span that was never entered.
    Unrecorded,
}

/// A span that this thread made. Most callbacks are about one, which saves a lookup.
struct Own {
    key: Cell<u64>,
    session: Cell<Option<SessionId>>,
    site: Cell<Option<&'static Site>>,
    progress: Cell<Progress>,
    /// Its `SpanNew` was dropped, and must be repeated before an entry. Otherwise the reader would add the entry
    /// to an earlier span with the same id, if that span's close was dropped too.
    is_unannounced: Cell<bool>,
}

thread_local! {
    static OWN: [Own; REMEMBERED] = const {
        [const {
            Own {
                key: Cell::new(0),
                session: Cell::new(None),
                site: Cell::new(None),
                progress: Cell::new(Progress::Made),
                is_unannounced: Cell::new(false),
            }
        }; REMEMBERED]
    };
    /// The key of the latest span whose `SpanNew` was dropped.
    static LATEST_UNANNOUNCED: Cell<u64> = const { Cell::new(0) };
    static ENTERED: RefCell<Vec<(SpanId, Opened)>> = const { RefCell::new(Vec::new()) };
}

/// Where this thread would remember the span.
#[inline(always)]
#[allow(unsafe_code)]
fn place_of(key: u64) -> &'static Own {
    // SAFETY: `Own` has no destructor, so it lasts as long as its thread. It is not `Sync`, so the reference
    // cannot leave that thread.
    let own = unsafe { &*OWN.with(std::ptr::from_ref) };
    &own[key as usize % REMEMBERED]
}

#[inline(always)]
fn own(store: &impl SpanStore, id: &Id, session: SessionId) -> Option<&'static Own> {
    let own = place_of(store.key(id));
    (own.key.get() == store.key(id) && own.session.get() == Some(session)).then_some(own)
}

/// The span's site, if a session is running.
#[inline(always)]
fn site_of(store: &impl SpanStore, id: &Id) -> Option<&'static Site> {
    own(store, id, registry::running()?).map_or_else(|| share(store, id), |own| own.site.get())
}

/// The site of a span that this thread uses, and may not have made.
#[inline(never)]
fn share(store: &impl SpanStore, id: &Id) -> Option<&'static Site> {
    let site = look_up(store, id)?;
    // Whoever closes the span has seen this thread let go of it, and so sees this too.
    if !site.has_shared_spans.load(Ordering::Relaxed) {
        site.has_shared_spans.store(true, Ordering::Relaxed);
    }
    Some(site)
}

#[inline(never)]
fn look_up(store: &impl SpanStore, id: &Id) -> Option<&'static Site> {
    let callsite = Callsite::of(store.metadata(id)?)?;
    if callsite.domain_field().is_none() {
        return callsite.site.as_ref();
    }
    // A span with no chosen site was made before the session, in a pause, or in a filtered-out domain.
    store.chosen_site(id).or(callsite.site.as_ref().filter(|_| !callsite.has_left_out_a_span()))
}

/// The site that a new span's `domain` field chooses. It is not kept for a span that is left out, which
/// would allocate.
#[inline(never)]
fn choose_site(
    store: &impl SpanStore,
    callsite: &'static Callsite,
    attributes: &Attributes<'_>,
    id: &Id,
) -> Option<&'static Site> {
    let own = callsite.site.as_ref()?;
    let record = |visit: &mut dyn Visit| attributes.record(visit);
    let site =
        with_text(callsite.domain_field(), record, |domain| renamed(own, Some(domain), None));
    let site = site.unwrap_or(own);
    if site.is_enabled() {
        store.keep_chosen_site(id, site);
    } else {
        callsite.note_left_out_span();
    }
    Some(site)
}

#[inline(always)]
pub(super) fn make(store: &impl SpanStore, attributes: &Attributes<'_>, id: &Id) {
    let Some(session) = registry::running() else { return registry::note_unrecorded_use() };
    let Some(callsite) = Callsite::of(attributes.metadata()) else { return };
    let site = if callsite.domain_field().is_some() && !registry::is_paused() {
        choose_site(store, callsite, attributes, id)
    } else {
        callsite.site.as_ref()
    };
    let (key, span) = (store.key(id), store.span(id));
    let own = place_of(key);
    own.key.set(key);
    own.session.set(Some(session));
    own.site.set(site);
    own.progress.set(Progress::Made);
    own.is_unannounced.set(false);
    let Some(site) = site.filter(|site| site.is_enabled()) else { return };
    let is_recorded = if site.info.keys.is_empty() && attributes.parent().is_none() {
        record::note(site, move |site| bare(site, span))
    } else {
        announce_in_full(store, site, span, attributes)
    };
    // Formatting a field may have made other spans.
    if !is_recorded && !record::is_ignoring() && own.key.get() == key {
        note_unannounced(own);
    }
}

#[cold]
#[inline(never)]
fn note_unannounced(own: &Own) {
    own.is_unannounced.set(true);
    LATEST_UNANNOUNCED.set(own.key.get());
}

/// The making of a span with no explicit parent and no fields.
#[inline(always)]
fn bare(site: SiteId, span: SpanId) -> Record<'static> {
    Record::SpanNew { site, span, parent: SpanId(0), fields: Fields(&[]) }
}

#[inline(never)]
fn announce_in_full(
    store: &impl SpanStore,
    site: &'static Site,
    span: SpanId,
    attributes: &Attributes<'_>,
) -> bool {
    let parent = attributes.parent().map_or(SpanId(0), |parent| mention(store, parent));
    record::with_fields(
        |writer| add_fields(writer, |visit| attributes.record(visit)),
        |fields| record::note(site, |site| Record::SpanNew { site, span, parent, fields }),
    )
}

/// The id of a span that another's record names. If this thread did not make it, it is then known to be shared.
fn mention(store: &impl SpanStore, id: &Id) -> SpanId {
    site_of(store, id);
    store.span(id)
}

pub(super) fn add_values(store: &impl SpanStore, id: &Id, values: &span::Record<'_>) {
    if site_of(store, id).is_some_and(Site::is_enabled) {
        record::with_fields(
            |writer| add_fields(writer, |visit| values.record(visit)),
            |fields| record::amend_or_count(Record::SpanFields { span: store.span(id), fields }),
        );
    }
}

pub(super) fn follow(store: &impl SpanStore, id: &Id, cause: &Id) {
    if site_of(store, id).is_some_and(Site::is_enabled) {
        let (span, cause) = (store.span(id), mention(store, cause));
        record::amend_or_count(Record::SpanFollows { span, cause });
    }
}

#[inline(always)]
pub(super) fn enter(store: &impl SpanStore, id: &Id) {
    let Some(session) = registry::running() else { return };
    let (own, span) = (own(store, id, session), store.span(id));
    let Some(site) = own.map_or_else(|| share(store, id), |own| own.site.get()) else { return };
    let opened = match own {
        Some(own) if own.is_unannounced.get() => announce_and_enter(own, site, span),
        _ => record::open(site, move |site| Record::SpanEnter { site, span }),
    };
    if let Some(Own { progress, .. }) = own {
        let is_unrecorded = opened != Opened::Recorded && progress.get() == Progress::Made;
        progress.set(if is_unrecorded { Progress::Unrecorded } else { Progress::Entered });
    }
    let remember = |entered: &RefCell<Vec<_>>| {
        let Ok(mut entered) = entered.try_borrow_mut() else { return false };
        // A skipped entry need not be listed if the list is empty: its exit can match no other entry.
        if opened != Opened::Skipped || !entered.is_empty() {
            if entered.len() >= MAX_ENTERED {
                forget_oldest(&mut entered);
            }
            entered.push((span, opened));
        }
        true
    };
    if ENTERED.try_with(remember) != Ok(true) && opened == Opened::Muting {
        record::close(Opened::Muting, Record::SpanExit { span });
    }
}

#[cold]
#[inline(never)]
fn announce_and_enter(own: &Own, site: &'static Site, span: SpanId) -> Opened {
    let (make, enter) = (|site| bare(site, span), |site| Record::SpanEnter { site, span });
    // An older span may have run on another thread meanwhile. Announcing it now would split its call in two.
    let may_have_run =
        site.has_shared_spans.load(Ordering::Relaxed) && LATEST_UNANNOUNCED.get() != own.key.get();
    let opened = if may_have_run {
        record::open(site, enter)
    } else {
        record::open_after(site, make, enter)
    };
    own.is_unannounced.set(opened != Opened::Recorded);
    opened
}

#[cold]
fn forget_oldest(entered: &mut Vec<(SpanId, Opened)>) {
    // The thread records nothing until a muting entry's exit, so that one must be remembered.
    entered.extract_if(..MAX_ENTERED / 2, |(_, opened)| *opened != Opened::Muting).for_each(drop);
}

#[inline(always)]
pub(super) fn exit(store: &impl SpanStore, id: &Id) {
    let span = store.span(id);
    let recall = |entered: &RefCell<Vec<(SpanId, Opened)>>| {
        let mut entered = entered.try_borrow_mut().ok()?;
        let innermost = entered.pop_if(|(innermost, _)| *innermost == span);
        innermost.map(|(_, opened)| opened).or_else(|| take_outer(&mut entered, span))
    };
    // A thread that has lost its list is exiting. The reader ignores an exit that had no entry.
    let Some(opened) = ENTERED.try_with(recall).unwrap_or(Some(Opened::Recorded)) else {
        return exit_unlisted(store, id);
    };
    record::close(opened, Record::SpanExit { span });
    let own = place_of(store.key(id));
    if opened == Opened::Recorded && own.key.get() == store.key(id) {
        own.progress.set(Progress::Left);
    }
}

#[inline(never)]
fn take_outer(entered: &mut Vec<(SpanId, Opened)>, span: SpanId) -> Option<Opened> {
    let index = entered.iter().rposition(|(outer, _)| *outer == span)?;
    Some(entered.remove(index).1)
}

/// Its guard may have come from another thread, as one that is held across `.await` does.
#[inline(never)]
fn exit_unlisted(store: &impl SpanStore, id: &Id) {
    if site_of(store, id).is_some_and(Site::is_enabled) && !record::is_ignoring() {
        record::amend(Record::SpanExit { span: store.span(id) }, Admission::Opening);
    }
}

#[inline(always)]
pub(super) fn close(store: &impl SpanStore, id: &Id) {
    let Some(session) = registry::running() else { return };
    let own = own(store, id, session);
    let site = own.map_or_else(|| look_up(store, id), |own| own.site.get());
    // A span that began before a pause must still end.
    let Some(site) = site.filter(|site| site.defined_in(session).is_some()) else { return };
    // The close may be dropped, since we cannot always tell whether the span was recorded. The reader then
    // closes the span when its id is used again, or at the end.
    let (close, admission) = (Record::SpanClose { span: store.span(id) }, Admission::Opening);
    match own.map(|own| own.progress.get()) {
        Some(Progress::Unrecorded) => end_if_it_ran_elsewhere(site, store.span(id)),
        // The call ended at its last exit. The time of its close only puts it after other threads' records of it.
        Some(Progress::Left) if !site.has_shared_spans.load(Ordering::Relaxed) => {
            record::amend_untimed(close, admission);
        }
        _ => _ = record::amend(close, admission),
    }
}

/// Another thread may have recorded an entry of the span. A new span with its id ends it in that case, and
/// otherwise replaces it. The new one never runs, so it is no call.
#[cold]
#[inline(never)]
fn end_if_it_ran_elsewhere(site: &Site, span: SpanId) {
    if site.has_shared_spans.load(Ordering::Relaxed)
        && let Some(site) = registry::running().and_then(|session| site.defined_in(session))
    {
        record::amend(bare(site, span), Admission::Opening);
    }
}
