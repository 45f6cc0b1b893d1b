//! The thread that fetches GPU times, and records them.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, MutexGuard, Once, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use tickscope_core::capture::{ClockPair, Losses};
use tickscope_core::gpu::Activity;
use tickscope_core::{Nanos, SiteId, Ticks};

use super::work;
use crate::collect::spawn_own_thread;
use crate::platform::clock;
use crate::platform::os::{self, PerProcess};
use crate::record;
use crate::record::registry::{self, Recorder};
use crate::record::selection::Selection;

pub(super) const ROUND_PERIOD: Duration = Duration::from_millis(20);

/// How long the end of a session waits for scopes that the GPU has not finished.
pub(super) const LAST_WAIT: Duration = Duration::from_secs(2);

/// How long anything waits for the thread, which a call of the driver could hold for ever.
pub(super) const PATIENCE: Duration = Duration::from_secs(10);

/// The running recording's fetcher, whichever way it times.
pub(super) static FETCHER: PerProcess<Arc<Fetcher>> = PerProcess::empty();

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `exit` fetch the GPU times before the driver's own exit handler shuts the driver down.
/// Handlers run newest first, so call this only once the driver is initialised.
pub(super) fn settle_at_exit() {
    extern "C" fn settle() {
        if !record::may_hold_locks() {
            record::own_work(|| {
                let fetcher = FETCHER.lock().and_then(|running| running.clone());
                fetcher.iter().for_each(|fetcher| fetcher.ask(Round::Settle));
            });
        }
    }
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| os::call_at_exit(settle));
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Round {
    Usual,
    /// Waits a while for unfinished work, since the driver is about to shut down.
    Settle,
    /// Waits likewise, and then gives up on the rest.
    Last,
}

pub(super) enum Request {
    Select(Ticks, Selection),
    Round(Round, Sender<()>),
}

/// Where times come from.
pub(super) trait Source: Send + 'static {
    /// The choice of what to record changed at this time.
    fn select(&mut self, _at: Ticks, _selection: Selection) {}
    /// Records finished work, and says whether more is known to be pending. `is_asked_for` is true if a
    /// thread is waiting for this round.
    fn fetch(&mut self, log: &Log<'_>, is_asked_for: bool) -> bool;
    /// Records what has finished but is held back, which the driver's end would lose.
    fn salvage(&mut self, _log: &Log<'_>) {}
    fn finish(self, log: &Log<'_>);
}

pub(super) struct Fetcher {
    pub(super) recorder: Arc<Recorder>,
    pub(super) origin: ClockPair,
    pub(super) untimed: AtomicU64,
    /// Set once the thread has been started, or will never be.
    pub(super) requests: OnceLock<Option<Sender<Request>>>,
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

    pub(super) fn send(&self, request: Request) {
        if let Some(Some(requests)) = self.requests.get() {
            _ = requests.send(request);
        }
    }

    pub(super) fn ask(&self, round: Round) {
        let (done, is_done) = mpsc::channel();
        self.send(Request::Round(round, done));
        _ = is_done.recv_timeout(PATIENCE);
    }

    pub(super) fn run(&self, mut source: impl Source, requests: &Receiver<Request>) {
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
        record::as_program(record::detach);
    }

    pub(super) fn log(&self) -> Log<'_> {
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
            && site.is_some_and(|site| record::as_program(|| work::record(site, activity)));
        self.count_dropped((!is_recorded).into());
        is_recorded
    }

    /// Records something that is about no one piece of work.
    pub(super) fn note(&self, activity: &Activity<'_>) {
        self.record(registry::define(work::gpu_site("untimed")), activity);
    }

    pub(super) fn count_dropped(&self, dropped: u64) {
        self.fetcher.recorder.header.add(Losses { dropped, ..Losses::default() });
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
