//! One call of a profiled future, across its polls.

use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::task::{Context, Poll, Wake, Waker};

use tickscope_core::record::Record;
use tickscope_core::{CallId, Kind, Nanos, SiteId};
use tracing::Span;
use tracing::span::EnteredSpan;

use crate::buffer::Admission;
use crate::instrument::handles::{ApiCall, api_call};
use crate::platform::clock;
use crate::record::mirror::spans;
use crate::record::registry::{self, SessionId};
use crate::record::site::Site;
use crate::record::{self, Opened, Outer};

/// Dropping it before its future is ready records a cancellation.
#[derive(Debug)]
pub struct Call {
    site: &'static Site,
    id: CallId,
    /// The session that holds the start of this call and is owed its end.
    open_in: Option<SessionId>,
    extras: Option<AssertUnwindSafe<Box<Extras>>>,
}

/// What only APIs and the opt-in settings need, kept out of every other future.
#[derive(Debug, Default)]
struct Extras {
    span: Option<Span>,
    timer: Option<(Arc<WakeTimer>, Waker)>,
    api: Option<ApiCall>,
}

const UNNUMBERED: CallId = CallId(0);

impl Call {
    /// A call that has not started.
    #[inline(always)]
    pub const fn new(site: &'static Site) -> Self {
        Self { site, id: UNNUMBERED, open_in: None, extras: None }
    }

    /// Starts the call now, for the statements that run before a function returns its future.
    #[inline]
    pub fn set_up(&mut self) -> Option<Running> {
        let start = |site, call| Record::Setup { site, call };
        (!self.site.is_off()).then(|| self.run(start))
    }

    /// Polls `future` as part of this call.
    #[inline]
    pub fn poll<F: Future + ?Sized>(
        &mut self,
        future: Pin<&mut F>,
        context: &mut Context<'_>,
    ) -> Poll<F::Output> {
        let is_idle = self.site.is_off() && self.open_in.is_none() && self.extras.is_none();
        let running = if is_idle { None } else { Some(self.begin_poll(context.waker())) };
        let poll = match self.extras.as_ref().and_then(|extras| extras.timer.as_ref()) {
            None => future.poll(context),
            Some((_, waker)) => poll_with(future, waker),
        };
        if let Some(running) = running {
            self.end_poll(running, poll.is_ready());
        }
        poll
    }

    #[inline(never)]
    fn begin_poll(&mut self, waker: &Waker) -> Running {
        let wants_timer = registry::measures_wake_delay() || self.extras.is_some();
        let wake_delay = if wants_timer { self.time_wake(waker) } else { Nanos::ZERO };
        self.run(|site, call| Record::Poll { site, call, wake_delay })
    }

    #[inline(always)]
    fn run(&mut self, start: impl Fn(SiteId, CallId) -> Record<'static>) -> Running {
        if self.id == UNNUMBERED {
            self.id = record::next_id();
            if self.site.info.kind == Kind::Api {
                self.extras().api = Some(api_call(self.site));
            }
            if registry::emits_spans() && self.site.is_enabled() {
                self.extras().span = spans::span_for_call(self.site);
            }
        }
        let span = self.extras.as_ref().and_then(|extras| extras.span.clone());
        let span = span.map(|span| Box::new(span.entered()));
        let opened = record::open(self.site, |site| start(site, self.id));
        if opened == Opened::Recorded {
            self.open_in = registry::running();
        }
        let outer = (opened == Opened::Recorded).then(record::set_scopes_aside);
        Running { opened, outer, is_ready: false, _span: span }
    }

    #[inline(never)]
    fn end_poll(&mut self, mut running: Running, is_ready: bool) {
        running.is_ready = is_ready;
        let was_recorded = running.opened == Opened::Recorded;
        drop(running);
        if is_ready {
            if !was_recorded {
                self.end(false);
            }
            (self.open_in, self.extras) = (None, None);
        }
    }

    /// Says, before its first poll, that its polls are the steps of an iterator.
    #[inline]
    pub fn note_iterator(&self) {
        if !self.site.is_off() {
            record::note(self.site, |site| Record::Iterator { site });
        }
    }

    /// Ends a call that has no future to poll.
    pub fn finish(mut self) {
        self.end(false);
        self.open_in = None;
    }

    #[inline(never)]
    fn end(&self, cancelled: bool) {
        if self.open_in.is_some() && self.open_in == registry::running() {
            record::amend(Record::CallEnd { call: self.id, cancelled }, Admission::Closing);
        }
    }

    fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// How long ago the future was woken. Also has its next wake reach `waker`.
    #[cold]
    fn time_wake(&mut self, waker: &Waker) -> Nanos {
        if !(registry::measures_wake_delay() && self.site.is_enabled()) {
            self.extras.iter_mut().for_each(|extras| extras.0.keep_forwarding_to(waker));
            return Nanos::ZERO;
        }
        let extras = self.extras();
        extras.keep_forwarding_to(waker);
        let (timer, _) = extras.timer.get_or_insert_with(|| {
            let timer =
                Arc::new(WakeTimer { woken_at: AtomicU64::new(0), inner: waker.clone().into() });
            (Arc::clone(&timer), timer.into())
        });
        match timer.woken_at.swap(0, Ordering::Relaxed) {
            0 => Nanos::ZERO,
            woken_at => clock::monotonic().minus(Nanos(woken_at)),
        }
    }
}

#[cold]
fn poll_with<F: Future + ?Sized>(future: Pin<&mut F>, waker: &Waker) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(waker))
}

impl Drop for Call {
    #[inline]
    fn drop(&mut self) {
        if self.open_in.is_some() {
            self.end(true);
        }
    }
}

/// A poll or a set-up in progress. It ends when dropped, as it is if the future panics.
pub struct Running {
    opened: Opened,
    outer: Option<Outer>,
    is_ready: bool,
    _span: Option<Box<EnteredSpan>>,
}

impl Drop for Running {
    #[inline]
    fn drop(&mut self) {
        if self.is_ready {
            record::close(self.opened, Record::Ready);
        } else {
            record::close(self.opened, Record::Pending);
        }
        if let Some(outer) = &self.outer {
            record::restore_scopes(outer);
        }
    }
}

/// Stands between a future and its executor's waker, to note when the wake came.
#[derive(Debug)]
struct WakeTimer {
    /// The first wake since the last poll, on [`clock::monotonic`]; or zero.
    woken_at: AtomicU64,
    inner: Mutex<Waker>,
}

impl Extras {
    /// A future may move between tasks, and whatever it waits on still holds our waker.
    fn keep_forwarding_to(&self, waker: &Waker) {
        if let Some((timer, _)) = &self.timer {
            timer.inner.lock().unwrap_or_else(PoisonError::into_inner).clone_from(waker);
        }
    }
}

impl Wake for WakeTimer {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        let now = clock::monotonic().0.max(1);
        _ = self.woken_at.compare_exchange(0, now, Ordering::Relaxed, Ordering::Relaxed);
        // Not under the lock: an executor may poll from inside `wake`.
        let inner = self.inner.lock().unwrap_or_else(PoisonError::into_inner).clone();
        inner.wake();
    }
}

/// Implemented for the usual boxed futures, whose type can hide a wrapper.
pub trait Rebox {
    /// The same future, profiled as `call`.
    fn rebox(self, call: Call) -> Self;
}

macro_rules! rebox {
    ($([$($bounds:tt)*])*) => {$(
        impl<'a, T> Rebox for Pin<Box<dyn Future<Output = T> $($bounds)* + 'a>> {
            #[allow(unsafe_code)]
            fn rebox(mut self, mut call: Call) -> Self {
                if call.open_in.is_none() && !call.site.is_enabled() {
                    return self;
                }
                let wrapper: Pin<Box<dyn Future<Output = T> $($bounds)* + '_>> =
                    Box::pin(std::future::poll_fn(move |context| call.poll(self.as_mut(), context)));
                // SAFETY: only the lifetime bound changes. The wrapper holds `self`, which is good
                // for `'a`, and a call, which is good for ever. The compiler would also ask for
                // `T: 'a`, which the function being profiled need not promise.
                unsafe { std::mem::transmute::<Pin<Box<_>>, Self>(wrapper) }
            }
        }
    )*};
}

rebox!([] [+ Send] [+ Sync] [+ Send + Sync]);
