//! Timing by events. A scope puts one on its stream at each end, and goes on without waiting.

mod anchor;
mod resolver;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use cudarc::driver::{CudaContext, CudaStream};
use tickscope_core::gpu::{Activity, DeviceId, StreamId};
use tickscope_core::{CallId, SiteId, Ticks};

use super::driver::{ContextHandle, Current, Driver, Event, StreamHandle};
use super::watch::{Fetcher, lock};
use super::work::{self, Detail};
use crate::site::{Site, State};
use crate::{clock, future, thread};
use resolver::Resolver;

/// Bounds the memory that a GPU which falls behind can take. A scope needs two.
const MAX_EVENTS: usize = 1 << 17;

/// Where a stream is.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) context: ContextHandle,
    pub(super) device: DeviceId,
    pub(super) handle: StreamHandle,
    pub(super) owner: Option<Arc<CudaStream>>,
}

/// What a recording has of every context.
pub(super) struct Events {
    driver: &'static Driver,
    pub(super) fetcher: Arc<Fetcher>,
    contexts: Mutex<HashMap<ContextHandle, Arc<Context>>>,
}

struct Context {
    driver: &'static Driver,
    handle: ContextHandle,
    device: DeviceId,
    pool: Mutex<Pool>,
    queues: Mutex<HashMap<StreamId, Arc<Queue>>>,
    /// Keeps the context until its work has been timed, though the program may be done with it.
    owner: Option<Arc<CudaContext>>,
}

#[derive(Default)]
struct Pool {
    all: Vec<Event>,
    free: Vec<Event>,
}

/// A stream's marks that the resolver has yet to take.
#[derive(Default)]
struct Queue {
    /// Held while an event is recorded, which can block, so that marks are in the stream's order.
    turn: Mutex<()>,
    marks: Mutex<Vec<Mark>>,
}

/// One end of a scope.
struct Mark {
    scope: CallId,
    /// Absent if the end could not be put on the stream.
    event: Option<Event>,
    /// A time before the event was recorded.
    queued: Ticks,
    /// Absent at the scope's end.
    start: Option<Start>,
}

#[derive(Clone, Copy)]
struct Start {
    site: SiteId,
    detail: Detail,
    has_launch: bool,
}

impl Context {
    fn take_event(&self, current: &Current<'_>) -> Option<Event> {
        let mut pool = lock(&self.pool);
        if pool.free.is_empty() && pool.all.len() < MAX_EVENTS {
            let event = current.create_event().ok()?;
            pool.all.push(event);
            return Some(event);
        }
        pool.free.pop()
    }

    fn give_back(&self, events: impl IntoIterator<Item = Event>) {
        lock(&self.pool).free.extend(events);
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Ok(current) = self.driver.enter(self.handle) {
            lock(&self.pool).all.drain(..).for_each(|event| current.destroy_event(event));
        }
    }
}

impl Events {
    pub(super) fn new(driver: &'static Driver, fetcher: Arc<Fetcher>) -> Self {
        Self { driver, fetcher, contexts: Mutex::default() }
    }

    /// Begins a scope. If `has_launch`, a scope of this thread is open for an arrow to start from.
    pub(super) fn begin(
        self: Arc<Self>,
        place: &Place,
        site: &'static Site,
        detail: Detail,
        has_launch: bool,
    ) -> Option<Scope> {
        let is_on = site.is_enabled() && !thread::is_ignoring() && self.fetcher.is_running();
        let (true, State::On(site)) = (is_on, site.state()) else { return None };
        let id = future::next_id();
        let launch =
            if has_launch { Activity::Launch { id, at: clock::now() } } else { Activity::Queued };
        let has_launch = work::record(site, &launch) && has_launch;
        thread::own_work(|| {
            let scope = self.open(place, id, Start { site, detail, has_launch });
            self.fetcher.count_untimed(scope.is_none().into());
            scope
        })
    }

    fn open(self: &Arc<Self>, place: &Place, id: CallId, start: Start) -> Option<Scope> {
        self.fetcher.start(|| Resolver::new(Arc::clone(self))).then_some(())?;
        let current = self.driver.enter(place.context).ok()?;
        // An event would become part of the graph, and could never be read.
        current.is_free_of_captures(place.handle).then_some(())?;

        let (context, stream) = (self.context_of(place), current.id_of(place.handle));
        let queue = Arc::clone(lock(&context.queues).entry(stream).or_default());
        let first = context.take_event(&current)?;
        let Some(last) = context.take_event(&current) else {
            context.give_back([first]);
            return None;
        };
        if !queue.mark(id, Some(start), || current.record(first, place.handle).ok().map(|()| first))
        {
            context.give_back([first, last]);
            return None;
        }
        Some(Scope { id, last, handle: place.handle, shared: Some((queue, context)) })
    }

    fn context_of(&self, place: &Place) -> Arc<Context> {
        let new = || Context {
            driver: self.driver,
            handle: place.context,
            device: place.device,
            pool: Mutex::default(),
            queues: Mutex::default(),
            owner: place.owner.as_ref().map(|stream| Arc::clone(stream.context())),
        };
        Arc::clone(lock(&self.contexts).entry(place.context).or_insert_with(|| Arc::new(new())))
    }
}

impl Queue {
    /// False if `record` gives no event. An end is queued even so, to close its scope.
    fn mark(
        &self,
        scope: CallId,
        start: Option<Start>,
        record: impl FnOnce() -> Option<Event>,
    ) -> bool {
        let _turn = lock(&self.turn);
        let queued = clock::now();
        let event = record();
        if event.is_some() || start.is_none() {
            lock(&self.marks).push(Mark { scope, event, queued, start });
        }
        event.is_some()
    }
}

/// An open scope, which ends when this is dropped. Its [`Place`] outlasts it.
pub(super) struct Scope {
    id: CallId,
    last: Event,
    handle: StreamHandle,
    shared: Option<(Arc<Queue>, Arc<Context>)>,
}

impl Drop for Scope {
    fn drop(&mut self) {
        thread::own_work(|| {
            let Some((queue, context)) = self.shared.take() else { return };
            // A capture may have begun inside the scope.
            let current = context
                .driver
                .enter(context.handle)
                .ok()
                .filter(|current| current.is_free_of_captures(self.handle));
            let record =
                || current.as_ref()?.record(self.last, self.handle).ok().map(|()| self.last);
            if !queue.mark(self.id, None, record) {
                context.give_back([self.last]);
            }
        });
    }
}
