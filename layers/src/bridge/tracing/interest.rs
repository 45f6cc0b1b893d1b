//! Keeping the layer from changing what other layers see.
//!
//! A per-layer filter stores its verdict in a thread-local when it is asked about a span or an event,
//! and clears it when that span or event arrives. After `enabled!` or `log_enabled!` nothing arrives,
//! so the stale verdict hides the next span or event, unless the filter is asked about that one too.
//! Our layer raises the maximum level, which lets such checks reach the filters. So it must make
//! `tracing` ask the filters every time.

use std::sync::atomic::Ordering;

use tracing_core::span::{Attributes, Id, Record};
use tracing_core::{Dispatch, Event, Interest, LevelFilter, Metadata, Subscriber};

use crate::record;
use crate::record::registry::HAS_LAYER;

/// A subscriber that wants nothing, and is never any thread's default.
struct Bystander;

impl Subscriber for Bystander {
    fn register_callsite(&self, _: &'static Metadata<'static>) -> Interest {
        Interest::never()
    }

    fn enabled(&self, _: &Metadata<'_>) -> bool {
        false
    }

    fn max_level_hint(&self) -> Option<LevelFilter> {
        Some(LevelFilter::OFF)
    }

    fn new_span(&self, _: &Attributes<'_>) -> Id {
        Id::from_u64(1)
    }

    fn record(&self, _: &Id, _: &Record<'_>) {}

    fn record_follows_from(&self, _: &Id, _: &Id) {}

    fn event(&self, _: &Event<'_>) {}

    fn enter(&self, _: &Id) {}

    fn exit(&self, _: &Id) {}
}

/// While the result lives, filters are asked about every span and event that any of them wants,
/// because `tracing` caches no answer on which two subscribers differ.
///
/// The layer cannot ask for this itself from inside `with_filter`, which ignores its interest.
pub(super) fn always_ask_filters() -> Dispatch {
    Dispatch::new(Bystander)
}

/// Has `tracing` ask its subscribers again what they want, as it must when a session starts or ends.
pub fn refresh_tracing_interest() {
    // Registering a subscriber asks them all. `rebuild_interest_cache` may ask only the calling
    // thread's default, which would silence another thread's.
    if HAS_LAYER.load(Ordering::SeqCst) {
        record::own_work(|| drop(always_ask_filters()));
    }
}
