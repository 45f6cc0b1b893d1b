//! Timing by events. A scope puts one on its stream at each end, and goes on without waiting.

mod anchor;
mod queues;
mod resolver;

use std::sync::{Arc, Mutex};

use tickscope_core::CallId;
use tickscope_core::gpu::{Activity, DeviceId};

use super::driver::{ContextHandle, Driver, Event, StreamHandle};
use super::fetcher::{Fetcher, lock};
use super::owner::{self, CudaStream};
use super::work::{self, Detail};
use crate::platform::clock;
use crate::record;
use crate::record::site::{Site, State};
pub(super) use queues::Events;
use queues::{Context, Queue, Start};
use resolver::Resolver;

/// Where a stream is.
#[derive(Clone, Debug)]
pub(super) struct Place {
    pub(super) context: ContextHandle,
    pub(super) device: DeviceId,
    pub(super) handle: StreamHandle,
    pub(super) owner: Option<Arc<CudaStream>>,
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
        let is_on = site.is_enabled() && !record::is_ignoring() && self.fetcher.is_running();
        let (true, State::On(site)) = (is_on, site.state()) else { return None };
        let id = record::next_id();
        let launch =
            if has_launch { Activity::Launch { id, at: clock::now() } } else { Activity::Queued };
        let has_launch = work::record(site, &launch) && has_launch;
        record::own_work(|| {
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
            owner: place.owner.as_ref().map(|stream| owner::context_of(stream)),
        };
        Arc::clone(lock(&self.contexts).entry(place.context).or_insert_with(|| Arc::new(new())))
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
        record::own_work(|| {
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
