//! A recording's watch on GPUs, and the thread that fetches their times.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tickscope_core::capture::{ClockPair, Losses};
use tickscope_core::gpu::Activity;
use tickscope_core::{Nanos, SiteId, Ticks};

use super::cupti::Tracer;
use super::driver::Driver;
use super::events::Events;
use super::work;
use crate::os::{self, PerProcess};
use crate::recording::{GpuTiming, spawn_own_thread};
use crate::registry::{self, Recorder};
use crate::selection::Selection;
use crate::{clock, thread};

const ROUND_PERIOD: Duration = Duration::from_millis(20);
/// How long the end of a session waits for scopes that the GPU has not finished.
const LAST_WAIT: Duration = Duration::from_secs(2);
/// How long anything waits for the thread, which a call of the driver could hold for ever.
const PATIENCE: Duration = Duration::from_secs(10);

/// The running recording's scopes, if events time them.
static EVENTS: PerProcess<Arc<Events>> = PerProcess::empty();
/// The running recording's fetcher, whichever way it times.
static FETCHER: PerProcess<Arc<Fetcher>> = PerProcess::empty();

pub(super) fn events() -> Option<Arc<Events>> {
    thread::own_work(|| EVENTS.lock()?.clone())
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Has `exit` fetch the times before the driver's own handler, which is older, shuts it down.
/// So this is for once the driver is up.
pub(super) fn settle_at_exit() {
    extern "C" fn settle() {
        if !thread::may_hold_locks() {
            thread::own_work(|| {
                let fetcher = FETCHER.lock().and_then(|running| running.clone());
                fetcher.iter().for_each(|fetcher| fetcher.ask(Round::Settle));
            });
        }
    }
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| os::call_at_exit(settle));
}

pub(crate) struct Watch(Option<Arc<Fetcher>>);

impl Watch {
    /// Starts watching, for the recording that has just been installed.
    pub(crate) fn start(selection: Selection, tries_cupti: bool) -> (Self, GpuTiming) {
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
        let refusal = match tries_cupti.then(|| Tracer::start(driver, selection)) {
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

#[derive(Clone, Copy, PartialEq)]
enum Round {
    Usual,
    /// Waits a while for unfinished work, since the driver is about to shut down.
    Settle,
    /// Waits likewise, and then gives up on the rest.
    Last,
}

enum Request {
    Select(Ticks, Selection),
    Round(Round, Sender<()>),
}

/// Where times come from.
pub(super) trait Source: Send + 'static {
    /// The choice of what to record changed at this time.
    fn select(&mut self, _at: Ticks, _selection: Selection) {}
    /// Records what has finished, and says whether it knows of more. `is_asked_for` if someone waits.
    fn fetch(&mut self, log: &Log<'_>, is_asked_for: bool) -> bool;
    /// Records what has finished but is held back, which the driver's end would lose.
    fn salvage(&mut self, _log: &Log<'_>) {}
    fn finish(self, log: &Log<'_>);
}

pub(super) struct Fetcher {
    recorder: Arc<Recorder>,
    origin: ClockPair,
    untimed: AtomicU64,
    /// Set once the thread has been started, or will never be.
    requests: OnceLock<Option<Sender<Request>>>,
}

impl Fetcher {
    /// Starts the thread if nothing has yet. False if there is none.
    pub(super) fn start<S: Source>(self: &Arc<Self>, source: impl FnOnce() -> S) -> bool {
        let spawn = || {
            let ((sender, requests), fetcher, source) =
                (mpsc::channel(), Arc::clone(self), source());
            spawn_own_thread("tickscope-gpu", move || fetcher.run(source, &requests))
                .ok()
                .map(|_| sender)
        };
        self.requests.get_or_init(spawn).is_some()
    }

    pub(super) fn is_running(&self) -> bool {
        self.recorder.is_running()
    }

    pub(super) fn count_untimed(&self, count: u64) {
        self.untimed.fetch_add(count, Ordering::Relaxed);
    }

    fn send(&self, request: Request) {
        if let Some(Some(requests)) = self.requests.get() {
            _ = requests.send(request);
        }
    }

    fn ask(&self, round: Round) {
        let (done, is_done) = mpsc::channel();
        self.send(Request::Round(round, done));
        _ = is_done.recv_timeout(PATIENCE);
    }

    fn run(&self, mut source: impl Source, requests: &Receiver<Request>) {
        let _done = loop {
            let (round, done) = match requests.recv_timeout(ROUND_PERIOD) {
                Ok(Request::Select(at, selection)) => {
                    source.select(at, selection);
                    continue;
                }
                Ok(Request::Round(round, done)) => (round, Some(done)),
                Err(RecvTimeoutError::Timeout) => (Round::Usual, None),
                Err(RecvTimeoutError::Disconnected) => (Round::Last, None),
            };
            let start = Instant::now();
            while source.fetch(&self.log(), done.is_some())
                && round != Round::Usual
                && start.elapsed() < LAST_WAIT
            {
                std::thread::sleep(Duration::from_millis(1));
            }
            match round {
                Round::Usual => {}
                Round::Settle => source.salvage(&self.log()),
                Round::Last => break done,
            }
        };
        source.finish(&self.log());
        thread::as_program(thread::detach);
    }

    fn log(&self) -> Log<'_> {
        let (origin, now) = (self.origin, clock::pair(Nanos::ZERO));
        let ticks = now.ticks.0.saturating_sub(origin.ticks.0).max(1);
        Log {
            fetcher: self,
            ticks_per_nano: ticks as f64 / now.time.minus(origin.time).0.max(1) as f64,
        }
    }
}

/// The thread's way into the recording, for one round.
pub(super) struct Log<'a> {
    pub(super) fetcher: &'a Fetcher,
    pub(super) ticks_per_nano: f64,
}

impl Log<'_> {
    /// False if it is lost, which is counted.
    pub(super) fn record(&self, site: Option<SiteId>, activity: &Activity<'_>) -> bool {
        // A thread that was given up on must not write into a later recording.
        let is_recorded = self.fetcher.is_running()
            && site.is_some_and(|site| thread::as_program(|| work::record(site, activity)));
        self.count_dropped((!is_recorded).into());
        is_recorded
    }

    /// Records something that is about no one piece of work.
    pub(super) fn note(&self, activity: &Activity<'_>) {
        self.record(registry::define(work::gpu_site("untimed")), activity);
    }

    pub(super) fn count_dropped(&self, dropped: u64) {
        self.fetcher.recorder.front.add(Losses { dropped, ..Losses::default() });
    }
}

impl Drop for Log<'_> {
    fn drop(&mut self) {
        let untimed = self.fetcher.untimed.swap(0, Ordering::Relaxed);
        if untimed > 0 {
            self.note(&Activity::Untimed(untimed));
        }
    }
}
