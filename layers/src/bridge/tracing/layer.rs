//! The layer for `tracing-subscriber`'s registry.
//!
//! It keeps nothing in the registry's span storage, which would cost more than recording does.

use std::any::TypeId;
use std::panic::AssertUnwindSafe;
use std::sync::atomic::{AtomicBool, Ordering};

use tracing_core::span::{self, Attributes, Id};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, Identity};
use tracing_subscriber::registry::LookupSpan;

use super::spans::{self, Salt, SpanStore};
use super::{events, interest};
use crate::record::registry;
use crate::record::site::Site;

/// The `tracing` layer that records spans and events. `tickscope::layer()` makes one.
///
/// It works across any number of sessions. Between them it acts as if it were not there.
#[derive(Debug)]
pub struct ProfileLayer {
    salt: Salt,
    /// From [`interest::always_ask_filters`], set in `on_layer`. It stays `None` in a layer that a
    /// reload swaps in, because a reload does not call `on_layer`.
    bystander: Option<AssertUnwindSafe<Dispatch>>,
    /// Whether this layer was joined to another with `and_then` before it was added to a subscriber.
    is_combined: AtomicBool,
}

/// The site of a span whose `domain` field chose it. Only such spans get an extension.
struct ChosenSite(&'static Site);

/// The registry that a layer is in.
struct InRegistry<'a, S>(Salt, Context<'a, S>);

impl<S: Subscriber + for<'a> LookupSpan<'a>> SpanStore for InRegistry<'_, S> {
    #[inline(always)]
    fn salt(&self) -> Salt {
        self.0
    }

    fn metadata(&self, id: &Id) -> Option<&'static Metadata<'static>> {
        self.1.metadata(id)
    }

    fn chosen_site(&self, id: &Id) -> Option<&'static Site> {
        self.1.span(id)?.extensions().get::<ChosenSite>().map(|chosen| chosen.0)
    }

    fn keep_chosen_site(&self, id: &Id, site: &'static Site) {
        self.1.span(id).and_then(|span| span.extensions_mut().replace(ChosenSite(site)));
    }
}

impl ProfileLayer {
    #[doc(hidden)]
    pub fn new_instance() -> Self {
        registry::note_layer();
        Self { salt: Salt::next(), bystander: None, is_combined: AtomicBool::new(false) }
    }

    /// Whether to answer as an absent layer. `and_then` would take that answer for the pair's, and
    /// silence the other layer.
    fn is_absent(&self) -> bool {
        registry::running().is_none() && !self.is_combined.load(Ordering::Relaxed)
    }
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
        spans::make(&InRegistry(self.salt, context), attributes, id);
    }

    fn on_record(&self, id: &Id, values: &span::Record<'_>, context: Context<'_, S>) {
        spans::add_values(&InRegistry(self.salt, context), id, values);
    }

    fn on_follows_from(&self, id: &Id, cause: &Id, context: Context<'_, S>) {
        spans::follow(&InRegistry(self.salt, context), id, cause);
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        spans::enter(&InRegistry(self.salt, context), id);
    }

    fn on_exit(&self, id: &Id, context: Context<'_, S>) {
        spans::exit(&InRegistry(self.salt, context), id);
    }

    fn on_close(&self, id: Id, context: Context<'_, S>) {
        spans::close(&InRegistry(self.salt, context), &id);
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        events::record(&InRegistry(self.salt, context), event);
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
