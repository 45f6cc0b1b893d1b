//! Profiled scopes as real `tracing` spans, for other layers.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError};

use tickscope_core::Name;
use tickscope_core::value::{Number, Value};
use tracing::Span;
use tracing::span::EnteredSpan;
use tracing_core::callsite::{self, Callsite, Identifier};
use tracing_core::field::{self, FieldSet};
use tracing_core::{Interest, Level, LevelFilter, Metadata, dispatcher};

use crate::record::registry;
use crate::record::site::Site;
use crate::record::{Contained, Token};

thread_local! {
    /// Prevents recursion: other layers run while we emit, and may reach a profiled allocator or `Debug`.
    static EMITTING: Cell<bool> = const { Cell::new(false) };
    static NUMBERED: Cell<u32> = const { Cell::new(1) };
    /// Whether `ENTERED` has been used. Its first use registers a destructor, and before Rust 1.93 doing so
    /// inside the global allocator can abort the process on Windows and macOS.
    static HAS_ENTERED: Cell<bool> = const { Cell::new(false) };
    /// Guards have no room for a span, so it waits here under its guard's token.
    static ENTERED: RefCell<Vec<(Token, EnteredSpan)>> = const { RefCell::new(Vec::new()) };
}

static EVER_EMITTED: AtomicBool = AtomicBool::new(false);
/// Addresses of the metadata made here. Our own layer must not record those spans a second time.
static OURS: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(crate) fn is_ours(metadata: &Metadata<'_>) -> bool {
    EVER_EMITTED.load(Ordering::Acquire)
        && OURS.lock().unwrap_or_else(PoisonError::into_inner).contains(&address(metadata))
}

fn address(metadata: &Metadata<'_>) -> usize {
    std::ptr::from_ref(metadata).addr()
}

/// Runs `emit`, unless this thread is already inside it.
fn unless_nested<R>(emit: impl FnOnce() -> Option<R>) -> Option<R> {
    struct Reset;
    impl Drop for Reset {
        fn drop(&mut self) {
            EMITTING.set(false);
        }
    }
    if EMITTING.replace(true) {
        return None;
    }
    let _reset = Reset;
    emit()
}

/// Keeps no interest, because the subscriber is asked about every span.
struct EmittedCallsite(OnceLock<Metadata<'static>>);

impl Callsite for EmittedCallsite {
    fn set_interest(&self, _: Interest) {}

    fn metadata(&self) -> &Metadata<'_> {
        self.0.wait()
    }
}

/// `None` for a method of an allocator: subscribers allocate under their locks, and would deadlock.
fn describe(site: &'static Site) -> Option<&'static Metadata<'static>> {
    let info = &site.info;
    if matches!(info.name, Name::Function(probe) | Name::Automatic(probe, _) if probe().contains("::GlobalAlloc>"))
    {
        return None;
    }
    let name = site.name().leak();
    let callsite: &'static EmittedCallsite = Box::leak(Box::new(EmittedCallsite(OnceLock::new())));
    let metadata = callsite.0.get_or_init(|| {
        Metadata::new(
            name,
            info.domain(),
            Level::INFO,
            Some(info.file),
            Some(info.line),
            Some(info.module),
            FieldSet::new(info.keys, Identifier(callsite)),
            tracing_core::metadata::Kind::SPAN,
        )
    });
    OURS.lock().unwrap_or_else(PoisonError::into_inner).insert(address(metadata));
    EVER_EMITTED.store(true, Ordering::Release);
    callsite::register(callsite);
    Some(metadata)
}

fn as_tracing<'a>(value: &Value<'a>) -> Option<Box<dyn field::Value + 'a>> {
    Some(match *value {
        Value::Absent => return None,
        Value::Number(Number::Unsigned(number)) => Box::new(number),
        Value::Number(Number::Negative(number)) => Box::new(number),
        Value::Number(Number::Float(number)) => Box::new(number),
        Value::Bool(truth) => Box::new(truth),
        Value::Text(text) => Box::new(text),
        Value::Display(value) => Box::new(field::display(Contained(Value::Display(value)))),
        Value::Debug(value) => Box::new(field::debug(Contained(Value::Debug(value)))),
    })
}

fn with_value_set<R>(
    metadata: &'static Metadata<'static>,
    values: &[Value<'_>],
    use_set: impl FnOnce(&field::ValueSet<'_>) -> R,
) -> R {
    let owned: Vec<_> = values.iter().map(as_tracing).collect();
    let mut borrowed: Vec<_> = owned.iter().map(Option::as_deref).collect();
    borrowed.resize(metadata.fields().len(), None);
    use_set(&metadata.fields().value_set_all(&borrowed))
}

fn metadata_of(site: &'static Site) -> Option<&'static Metadata<'static>> {
    *site.extras()?.metadata.get_or_init(|| describe(site))
}

fn make_span(site: &'static Site, values: &[Value<'_>]) -> Option<Span> {
    let metadata = metadata_of(site)?;
    let is_wanted = !crate::record::is_ignoring()
        && Level::INFO <= LevelFilter::current()
        && dispatcher::get_default(|subscriber| subscriber.enabled(metadata));
    is_wanted.then(|| with_value_set(metadata, values, |values| Span::new(metadata, values)))
}

/// The span for a call of an async site, if a subscriber wants it.
pub(crate) fn span_for_call(site: &'static Site) -> Option<Span> {
    unless_nested(|| make_span(site, &[]))
}

/// Gives its fields to the span of the call that is being polled.
pub(crate) fn record_on_current(site: &'static Site, values: &[Value<'_>]) {
    let emitted = || site.extras()?.metadata.get().copied().flatten();
    let Some(metadata) = registry::emits_spans().then(emitted).flatten() else { return };
    unless_nested(|| {
        let span = Span::current();
        let is_same = span.metadata().is_some_and(|current| std::ptr::eq(current, metadata));
        is_same.then(|| with_value_set(metadata, values, |values| _ = span.record_all(values)))
    });
}

/// An entered span whose scope is about to begin.
pub(crate) struct ScopeSpan(EnteredSpan);

/// Makes and enters the span for a scope, if a subscriber wants it.
pub(crate) fn enter(site: &'static Site, values: &[Value<'_>]) -> Option<ScopeSpan> {
    // Subscribers keep thread-locals of their own, which an exiting thread may have lost.
    if crate::record::thread::local::is_exiting() {
        return None;
    }
    unless_nested(|| {
        // An allocator's methods stop here.
        metadata_of(site)?;
        ENTERED.try_with(|_| HAS_ENTERED.set(true)).ok()?;
        make_span(site, values).map(|span| ScopeSpan(span.entered()))
    })
}

impl ScopeSpan {
    /// A number, above zero, that this thread's other open spans do not have.
    pub(crate) fn number(&self) -> u32 {
        NUMBERED.replace(NUMBERED.get().wrapping_add(1)).max(1)
    }

    pub(crate) fn keep_until_end_of(self, token: Token) {
        unless_nested(|| {
            ENTERED.try_with(|entered| entered.borrow_mut().push((token, self.0))).ok()
        });
    }
}

/// Exits and closes the span that was emitted for the scope of `token`, if there is one.
pub(crate) fn exit(token: Token) {
    let take = |entered: &RefCell<Vec<(Token, EnteredSpan)>>| {
        let mut entered = entered.try_borrow_mut().ok()?;
        let index = entered.iter().rposition(|(owner, _)| *owner == token)?;
        Some(entered.remove(index))
    };
    if HAS_ENTERED.get() {
        unless_nested(|| ENTERED.try_with(take).ok().map(drop));
    }
}
