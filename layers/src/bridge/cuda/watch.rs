//! A recording's watch on GPUs: it chooses between CUPTI and events.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

use tickscope_core::Nanos;

use super::cupti::{self, Tracer};
use super::driver::Driver;
use super::events::Events;
use super::fetcher::{FETCHER, Fetcher, Request, Round};
use crate::bridge::GpuTiming;
use crate::platform::clock;
use crate::platform::os::PerProcess;
use crate::record::selection::Selection;
use crate::record::{self, registry};

/// The running recording's scopes, if events time them.
static EVENTS: PerProcess<Arc<Events>> = PerProcess::empty();

pub(super) fn events() -> Option<Arc<Events>> {
    record::own_work(|| EVENTS.lock()?.clone())
}

pub(crate) struct Watch(Option<Arc<Fetcher>>);

impl Watch {
    /// Starts watching, for the recording that has just been installed.
    pub(crate) fn start(
        selection: Selection,
        tries_cupti: bool,
        warn: fn(&str),
    ) -> (Self, GpuTiming) {
        let (driver, recorder) = match (Driver::get(), registry::recorder()) {
            (Ok(driver), Some(recorder)) => (driver, recorder),
            (driver, _) => return (Self(None), GpuTiming::None(driver.err().unwrap_or_default())),
        };
        let fetcher = Arc::new(Fetcher {
            recorder,
            origin: clock::pair(Nanos::ZERO),
            untimed: AtomicU64::new(0),
            requests: OnceLock::new(),
        });
        FETCHER.lock().iter_mut().for_each(|running| **running = Some(Arc::clone(&fetcher)));
        let refusal = match tries_cupti.then(|| Tracer::start(driver, selection, warn)) {
            Some(Ok(tracer)) => {
                let timing = match fetcher.start(|| tracer) {
                    true => GpuTiming::Cupti,
                    false => GpuTiming::None("cannot start a thread".to_owned()),
                };
                return (Self(Some(fetcher)), timing);
            }
            refused => refused.and_then(Result::err),
        };
        // The thread starts with the first scope, since the program may never use a GPU.
        let events = Arc::new(Events::new(driver, Arc::clone(&fetcher)));
        EVENTS.lock().iter_mut().for_each(|running| **running = Some(Arc::clone(&events)));
        (Self(Some(fetcher)), GpuTiming::Events(refusal))
    }

    pub(crate) fn select(&self, selection: &Selection) {
        self.0
            .iter()
            .for_each(|fetcher| fetcher.send(Request::Select(clock::now(), selection.clone())));
        cupti::select(selection);
    }

    /// Records all that has finished by now.
    pub(crate) fn flush(&self) {
        self.0.iter().for_each(|fetcher| fetcher.ask(Round::Usual));
    }

    pub(crate) fn stop(self) {
        let _events = EVENTS.lock().and_then(|mut running| running.take());
        FETCHER.lock().iter_mut().for_each(|running| **running = None);
        if let Some(fetcher) = self.0 {
            // A scope that begins just now must not start the thread after all.
            fetcher.requests.get_or_init(|| None);
            fetcher.ask(Round::Last);
        }
    }
}
