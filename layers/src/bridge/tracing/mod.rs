//! `tracing` spans and events on the same timeline as profiled scopes.
//!
//! The layer keeps nothing in the subscriber's span storage, which would cost more than recording
//! does. It writes down what happens to each span id, and the reader puts the calls together.

mod callsite;
mod interest;
mod visit;

use std::any::TypeId;
use std::cell::{Cell, RefCell};
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tickscope_core::choices::MarkerScope;
use tickscope_core::record::Record;
use tickscope_core::value::{Fields, Value};
use tickscope_core::{Name, SiteInfo, SpanId};
use tracing_core::field::Visit;
use tracing_core::span::{self, Attributes, Id};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, Identity};
use tracing_subscriber::registry::LookupSpan;

use crate::buffer::Admission;
use crate::instrument::scope;
use crate::record::names;
use crate::record::registry::{self, SessionId};
use crate::record::site::Site;
use crate::record::{self, FieldWriter, Opened};
use callsite::Callsite;
pub use interest::refresh_tracing_interest;
use visit::{EachField, unsigned, with_text};

/// A span that is left on another thread stays in the first thread's list of entered spans. Past this
/// many the oldest are forgotten, and their exits are then recorded as if from another thread.
const MAX_ENTERED: usize = 1 << 14;

/// The `tracing` layer that records spans and events. `tickscope::layer()` makes one.
///
/// It works across any number of sessions. Between them it acts as if it were not there.
#[derive(Debug)]
pub struct ProfileLayer {
    /// Mixed into span ids, since every subscriber numbers its spans from the start.
    salt: u64,
    /// From [`interest::always_ask_filters`], set in `on_layer`. It stays `None` in a layer that a
    /// reload swaps in, because a reload does not call `on_layer`.
    bystander: Option<AssertUnwindSafe<Dispatch>>,
    /// Whether this layer was joined to another with `and_then` before it was added to a subscriber.
    is_combined: AtomicBool,
}

/// The site of a span whose `domain` field chose it. Only such spans get an extension.
struct ChosenSite(&'static Site);

/// The span that this thread made last. The next callback is usually about it, which saves a lookup.
#[derive(Clone, Copy)]
struct Recent {
    session: SessionId,
    span: SpanId,
    site: Option<&'static Site>,
}

thread_local! {
    static RECENT: Cell<Option<Recent>> = const { Cell::new(None) };
    /// The same span, until it is entered.
    static UNENTERED: Cell<SpanId> = const { Cell::new(SpanId(0)) };
    /// The latest span whose first entry was not recorded. Its close is left out too, or the reader
    /// would take it for a span that was never entered.
    static UNRECORDED: Cell<SpanId> = const { Cell::new(SpanId(0)) };
    /// The latest span whose `SpanNew` was dropped, and must be repeated before an entry. Otherwise the
    /// reader would add the entry to an earlier span with the same id, if that span's close was dropped
    /// too.
    static UNANNOUNCED: Cell<SpanId> = const { Cell::new(SpanId(0)) };
    static ENTERED: RefCell<Vec<(SpanId, Opened)>> = const { RefCell::new(Vec::new()) };
}

impl ProfileLayer {
    #[doc(hidden)]
    pub fn new_instance() -> Self {
        static INSTANCES: AtomicU64 = AtomicU64::new(0);
        let salt = INSTANCES.fetch_add(1, Ordering::Relaxed) << 24;
        interest::HAS_LAYER.store(true, Ordering::SeqCst);
        Self { salt, bystander: None, is_combined: AtomicBool::new(false) }
    }

    /// Whether to answer as an absent layer. `and_then` would take that answer for the pair's, and
    /// silence the other layer.
    fn is_absent(&self) -> bool {
        registry::running().is_none() && !self.is_combined.load(Ordering::Relaxed)
    }

    #[inline]
    fn span(&self, id: &Id) -> SpanId {
        // The registry counts reuses of a slot in the top 13 bits; low bits make shorter varints.
        SpanId((id.into_u64() ^ self.salt).rotate_left(13))
    }

    /// The span's site, if a session is running.
    #[inline(always)]
    fn site<S>(&self, id: &Id, context: &Context<'_, S>) -> Option<&'static Site>
    where
        S: Subscriber + for<'a> LookupSpan<'a>,
    {
        let (session, span) = (registry::running()?, self.span(id));
        match RECENT.get() {
            Some(recent) if recent.span == span && recent.session == session => recent.site,
            _ => look_up_site(id, context),
        }
    }
}

#[inline(never)]
fn look_up_site<S>(id: &Id, context: &Context<'_, S>) -> Option<&'static Site>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let stored = context.span(id)?;
    let callsite = Callsite::of(stored.metadata())?;
    if callsite.domain_field().is_none() {
        return callsite.site.as_ref();
    }
    let chosen = stored.extensions().get::<ChosenSite>().map(|chosen| chosen.0);
    // A span with no chosen site was made before the session, in a pause, or in a filtered-out domain.
    chosen.or(callsite.site.as_ref().filter(|_| !callsite.has_left_out_a_span()))
}

/// The site that a new span's `domain` field chooses. A span that is left out gets no extension,
/// which would allocate.
#[inline(never)]
fn choose_site<S>(
    callsite: &'static Callsite,
    attributes: &Attributes<'_>,
    id: &Id,
    context: &Context<'_, S>,
) -> Option<&'static Site>
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    let own = callsite.site.as_ref()?;
    let record = |visit: &mut dyn Visit| attributes.record(visit);
    let site =
        with_text(callsite.domain_field(), record, |domain| renamed(own, Some(domain), None));
    let site = site.unwrap_or(own);
    if site.is_enabled() {
        context.span(id)?.extensions_mut().replace(ChosenSite(site));
    } else {
        callsite.note_left_out_span();
    }
    Some(site)
}

/// Records that `span` was made.
#[inline(always)]
fn announce(site: &'static Site, span: SpanId, parent: SpanId, fields: Fields<'_>) {
    if !record::note(site, |site| Record::SpanNew { site, span, parent, fields })
        && !record::is_ignoring()
    {
        UNANNOUNCED.set(span);
    } else if UNANNOUNCED.get() == span {
        UNANNOUNCED.set(SpanId(0));
    }
}

/// `site`, or one like it with the domain and name that fields gave.
fn renamed(site: &'static Site, domain: Option<&str>, name: Option<&str>) -> &'static Site {
    match site.info.name {
        Name::Given(own) if domain.is_some() || name.is_some() => {
            let domain = domain.unwrap_or(site.info.domain());
            names::site_named(&site.info, Some(domain), name.unwrap_or(own))
        }
        _ => site,
    }
}

/// The site of the `log` statement that `event` came from.
fn of_log_statement(
    site: &'static Site,
    callsite: &Callsite,
    event: &Event<'_>,
) -> Option<&'static Site> {
    let ((file, line), record) =
        (callsite.log_place_fields?, |visit: &mut dyn Visit| event.record(visit));
    let file = *with_text(Some(file), record, names::shared_text)??;
    let like = SiteInfo { file, line: unsigned(line, record)?.try_into().ok()?, ..site.info };
    let Name::Given(name) = like.name else { return None };
    let in_domain = |domain: &str| names::site_named(&like, Some(domain), name);
    with_text(callsite.domain_field(), record, in_domain)
}

/// The span of the task that `event` says is woken, if it is such an event of Tokio's.
fn woken_task(callsite: &Callsite, event: &Event<'_>) -> Option<Id> {
    let ((operation, task), record) =
        (callsite.waker_fields?, |visit: &mut dyn Visit| event.record(visit));
    let is_wake =
        with_text(Some(operation), record, |operation| operation.starts_with("waker.wake"))?;
    unsigned(task, record).filter(|id| is_wake && *id != 0).map(Id::from_u64)
}

#[cold]
fn forget_oldest(entered: &mut Vec<(SpanId, Opened)>) {
    // The thread records nothing until a muting entry's exit, so that one must be remembered.
    entered.extract_if(..MAX_ENTERED / 2, |(_, opened)| *opened != Opened::Muting).for_each(drop);
}

#[inline]
fn add_fields(writer: &mut FieldWriter<'_>, record: impl FnOnce(&mut dyn Visit)) {
    record(&mut EachField::new(|key, value| writer.add(key, value)));
}

impl<S> Layer<S> for ProfileLayer
where
    S: Subscriber + for<'a> LookupSpan<'a>,
{
    fn on_layer(&mut self, _: &mut S) {
        // Not sooner: `layer()` may run inside `reload::Handle::modify`, whose lock this would wait for.
        self.bystander = Some(AssertUnwindSafe(interest::always_ask_filters()));
    }

    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        if self.bystander.is_some() { Interest::always() } else { Interest::sometimes() }
    }

    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(session) = registry::running() else { return registry::note_unrecorded_use() };
        let Some(callsite) = Callsite::of(attributes.metadata()) else { return };
        let site = if callsite.domain_field().is_some() && !registry::is_paused() {
            choose_site(callsite, attributes, id, &context)
        } else {
            callsite.site.as_ref()
        };
        let span = self.span(id);
        RECENT.set(Some(Recent { session, span, site }));
        UNENTERED.set(span);
        let Some(site) = site.filter(|site| site.is_enabled()) else { return };
        let parent = attributes.parent().map_or(SpanId(0), |parent| self.span(parent));
        if site.info.keys.is_empty() {
            return announce(site, span, parent, Fields(&[]));
        }
        record::with_fields(
            |writer| add_fields(writer, |visit| attributes.record(visit)),
            |fields| announce(site, span, parent, fields),
        );
    }

    fn on_record(&self, id: &Id, values: &span::Record<'_>, context: Context<'_, S>) {
        if self.site(id, &context).is_some_and(Site::is_enabled) {
            record::with_fields(
                |writer| add_fields(writer, |visit| values.record(visit)),
                |fields| record::amend_or_count(Record::SpanFields { span: self.span(id), fields }),
            );
        }
    }

    fn on_follows_from(&self, id: &Id, cause: &Id, context: Context<'_, S>) {
        if self.site(id, &context).is_some_and(Site::is_enabled) {
            record::amend_or_count(Record::SpanFollows {
                span: self.span(id),
                cause: self.span(cause),
            });
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        let Some(site) = self.site(id, &context) else { return };
        let span = self.span(id);
        let enter = |site| Record::SpanEnter { site, span };
        let opened = if UNANNOUNCED.get() == span {
            let make =
                |site| Record::SpanNew { site, span, parent: SpanId(0), fields: Fields(&[]) };
            let opened = record::open_after(site, make, enter);
            if opened == Opened::Recorded {
                UNANNOUNCED.set(SpanId(0));
            }
            opened
        } else {
            record::open(site, enter)
        };
        let is_first = UNENTERED.get() == span;
        if is_first {
            UNENTERED.set(SpanId(0));
        }
        if opened != Opened::Recorded && is_first {
            UNRECORDED.set(span);
        } else if UNRECORDED.get() == span {
            UNRECORDED.set(SpanId(0));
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
            record::close(opened, Record::SpanExit { span });
        }
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        let span = self.span(id);
        let recall = |entered: &RefCell<Vec<(SpanId, Opened)>>| {
            let mut entered = entered.try_borrow_mut().ok()?;
            if let Some((_, opened)) = entered.pop_if(|(innermost, _)| *innermost == span) {
                return Some(opened);
            }
            let index = entered.iter().rposition(|(outer, _)| *outer == span)?;
            Some(entered.remove(index).1)
        };
        // A thread that has lost its list is exiting. The reader ignores an exit that had no entry.
        if let Some(opened) = ENTERED.try_with(recall).unwrap_or(Some(Opened::Recorded)) {
            record::close(opened, Record::SpanExit { span });
        } else if self.site(id, &context).is_some_and(Site::is_enabled) && !record::is_ignoring() {
            // Its guard may have come from another thread, as one that is held across `.await` does.
            record::amend(Record::SpanExit { span }, Admission::Opening);
        }
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        // A span that began before a pause must still end.
        let is_defined = |site: &Site| {
            registry::running().and_then(|session| site.defined_in(session)).is_some()
        };
        if self.site(&id, &context).is_some_and(is_defined)
            && UNRECORDED.replace(SpanId(0)) != self.span(&id)
        {
            // The close may be dropped, since we cannot tell here whether the span was recorded. The
            // reader then closes the span when its id is used again, or at the end.
            record::amend(Record::SpanClose { span: self.span(&id) }, Admission::Opening);
        }
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        if registry::running().is_none() || registry::is_paused() {
            return registry::note_unrecorded_use();
        }
        let Some(callsite) = Callsite::of(event.metadata()) else { return };
        let record = |visit: &mut dyn Visit| event.record(visit);
        let in_domain = |site| {
            with_text(callsite.domain_field(), record, |domain| renamed(site, Some(domain), None))
                .unwrap_or(site)
        };
        if !callsite.counters.is_empty() {
            event.record(&mut EachField::new(|index, value| {
                let Some((_, site)) = callsite.counters.iter().find(|(field, _)| *field == index)
                else {
                    return;
                };
                let site = in_domain(site);
                if site.is_enabled() {
                    record::sample(site, value);
                }
            }));
        }
        if let Some(task) = woken_task(callsite, event).filter(|_| !record::is_ignoring()) {
            record::amend(Record::SpanWoken { span: self.span(&task) }, Admission::Opening);
        }
        let Some(site) = callsite.site.as_ref() else { return };
        let site = of_log_statement(site, callsite, event).unwrap_or_else(|| in_domain(site));
        let site = with_text(callsite.frame_field, record, |name| renamed(site, None, Some(name)))
            .unwrap_or(site);
        if site.is_enabled() {
            let fill = |writer: &mut FieldWriter<'_>| {
                add_fields(writer, |visit| event.record(visit));
                if let Some(key) = callsite.level_key {
                    writer.add(key, Value::Text(event.metadata().level().as_str()));
                }
            };
            scope::mark(site, fill, MarkerScope::Thread);
        }
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        self.is_absent().then_some(LevelFilter::OFF)
    }

    /// Between sessions this answers as an absent layer, `None`, does. Only then does a subscriber
    /// take the hint above as "wants nothing", and not as "let nothing through".
    #[doc(hidden)]
    #[allow(unsafe_code)]
    unsafe fn downcast_raw(&self, id: TypeId) -> Option<*const ()> {
        static ABSENT: Option<Identity> = None;
        // SAFETY: the caller's contract is passed on, and whatever comes back points to a static.
        let as_absent = unsafe { Layer::<S>::downcast_raw(&ABSENT, id) };
        if id == TypeId::of::<Self>() {
            return Some(std::ptr::from_ref(self).cast());
        }
        // Before `on_layer`, a reload asks only whether the layer is absent. Any other query comes from
        // `and_then`, which asks whether the layer has a filter.
        if self.bystander.is_none() && as_absent.is_none() {
            self.is_combined.store(true, Ordering::Relaxed);
        }
        as_absent.filter(|_| self.is_absent() && id != TypeId::of::<Option<Identity>>())
    }
}
