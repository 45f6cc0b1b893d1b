//! The events that mark scopes on streams, until the resolver takes them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tickscope_core::gpu::{DeviceId, StreamId};
use tickscope_core::{CallId, SiteId, Ticks};

use crate::bridge::cuda::driver::{ContextHandle, Current, Driver, Event};
use crate::bridge::cuda::fetcher::{Fetcher, lock};
use crate::bridge::cuda::work::Detail;
use crate::platform::clock;

/// Bounds the memory that a GPU which falls behind can take. A scope needs two.
pub(super) const MAX_EVENTS: usize = 1 << 17;

/// What a recording has of every context.
pub(crate) struct Events {
    pub(super) driver: &'static Driver,
    pub(super) fetcher: Arc<Fetcher>,
    pub(super) contexts: Mutex<HashMap<ContextHandle, Arc<Context>>>,
}

pub(super) struct Context {
    pub(super) driver: &'static Driver,
    pub(super) handle: ContextHandle,
    pub(super) device: DeviceId,
    pub(super) pool: Mutex<Pool>,
    pub(super) queues: Mutex<HashMap<StreamId, Arc<Queue>>>,
    /// Keeps the context until its work has been timed, though the program may be done with it.
    pub(super) owner: Option<Arc<crate::bridge::cuda::owner::Context>>,
}

#[derive(Default)]
pub(super) struct Pool {
    pub(super) all: Vec<Event>,
    pub(super) free: Vec<Event>,
}

/// A stream's marks that the resolver has yet to take.
#[derive(Default)]
pub(super) struct Queue {
    /// Held while an event is recorded, which can block, so that marks are in the stream's order.
    pub(super) turn: Mutex<()>,
    pub(super) marks: Mutex<Vec<Mark>>,
}

/// One end of a scope.
pub(super) struct Mark {
    pub(super) scope: CallId,
    /// Absent if the end could not be put on the stream.
    pub(super) event: Option<Event>,
    /// A time before the event was recorded.
    pub(super) queued: Ticks,
    /// Absent at the scope's end.
    pub(super) start: Option<Start>,
}

#[derive(Clone, Copy)]
pub(super) struct Start {
    pub(super) site: SiteId,
    pub(super) detail: Detail,
    pub(super) has_launch: bool,
}

impl Context {
    pub(super) fn take_event(&self, current: &Current<'_>) -> Option<Event> {
        let mut pool = lock(&self.pool);
        if pool.free.is_empty() && pool.all.len() < MAX_EVENTS {
            let event = current.create_event().ok()?;
            pool.all.push(event);
            return Some(event);
        }
        pool.free.pop()
    }

    pub(super) fn give_back(&self, events: impl IntoIterator<Item = Event>) {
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

impl Queue {
    /// False if `record` gives no event. An end is queued even so, to close its scope.
    pub(super) fn mark(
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
