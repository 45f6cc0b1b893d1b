//! Tokio's runtime and tasks, with no `tokio_unstable`.
//!
//! ```
//! # let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
//! let _session = tickscope::init();
//! runtime.block_on(async {
//!     let _watch = tickscope::tokio::watch();
//!     tickscope::tokio::spawn(async { /* the row `task src/main.rs:4` */ }).await
//! })
//! # .unwrap();
//! ```

use core::panic::Location;
use core::time::Duration;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Instant;
use std::vec::Vec;

use tokio::runtime::{Handle, RuntimeMetrics};
use tokio::task::JoinHandle;

use crate::backend::handles;
use crate::{Counter, Domain, FutureExt};

const PERIOD: Duration = Duration::from_millis(10);

/// Like [`tokio::spawn`], and records the task as a call of the row `task FILE:LINE` in the domain `tokio`.
///
/// # Panics
///
/// Outside a runtime, as [`tokio::spawn`] does.
#[track_caller]
pub fn spawn<F>(future: F) -> JoinHandle<F::Output>
where
    F: Future + Send + 'static,
    F::Output: Send + 'static,
{
    let site = handles::site_at(crate::site!(domain: "tokio", "task"), Location::caller());
    tokio::spawn(future.profiled(site))
}

/// Keeps counters of the current runtime until the result is dropped. Outside a runtime it does nothing.
///
/// | In the domain `tokio` | Meaning |
/// |---|---|
/// | `parked time` | How long the workers have had nothing to do, in milliseconds, summed over them |
/// | `parked workers` | How many have nothing to do |
/// | `queue depth` | Tasks in the global queue. Those in a worker's own queue are not counted |
/// | `live tasks` | Tasks that have been spawned and have not ended |
///
/// A thread reads them every 10 ms, so they go on while every worker is blocked. That thread is started only if
/// a session is running. The figures of several runtimes add up.
pub fn watch() -> Watch {
    Handle::try_current().map_or(Watch(None), |runtime| watch_runtime(&runtime))
}

/// Like [`watch`], from outside the runtime.
pub fn watch_runtime(runtime: &Handle) -> Watch {
    if !handles::has_session() {
        return Watch(None);
    }
    let (mut reader, (stop, stopped)) = (Reader::new(runtime.metrics()), mpsc::channel());
    let thread = thread::Builder::new().name("tickscope-tokio".into()).spawn(move || {
        reader.read();
        while stopped.recv_timeout(PERIOD) == Err(RecvTimeoutError::Timeout) {
            reader.read();
        }
        reader.read();
    });
    Watch(thread.ok().map(|thread| (stop, thread)))
}

/// Stops [`watch`] when it is dropped.
#[derive(Debug)]
#[must_use = "the counters stop when this is dropped"]
pub struct Watch(Option<(Sender<()>, thread::JoinHandle<()>)>);

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            _ = thread.join();
        }
    }
}

/// A worker, as it was last read.
struct Worker {
    /// Goes up as it parks and as it wakes, so it is odd while the worker is parked.
    turns: u64,
    /// Its busy time before the watch began.
    earlier: Duration,
    parked: Duration,
}

struct Reader {
    metrics: RuntimeMetrics,
    start: Instant,
    workers: Vec<Worker>,
    /// Each with what this runtime has added to it.
    counters: [(Counter, Option<i64>); 4],
}

impl Reader {
    fn new(metrics: RuntimeMetrics) -> Self {
        let worker = |index| Worker {
            turns: metrics.worker_park_unpark_count(index),
            earlier: metrics.worker_total_busy_duration(index),
            parked: Duration::ZERO,
        };
        let (workers, domain) =
            ((0..metrics.num_workers()).map(worker).collect(), Domain::new("tokio"));
        let counters = [
            domain.counter("parked time").with_unit("ms"),
            domain.counter("parked workers"),
            domain.counter("queue depth"),
            domain.counter("live tasks"),
        ];
        Self {
            metrics,
            start: Instant::now(),
            workers,
            counters: counters.map(|counter| (counter, None)),
        }
    }

    fn read(&mut self) {
        let (metrics, elapsed) = (&self.metrics, self.start.elapsed());
        for (index, worker) in self.workers.iter_mut().enumerate() {
            let turns = metrics.worker_park_unpark_count(index);
            // Tokio adds to the busy time only between polls, so a worker in a long poll would seem idle.
            if core::mem::replace(&mut worker.turns, turns) != turns || turns % 2 == 1 {
                let busy = metrics.worker_total_busy_duration(index).saturating_sub(worker.earlier);
                worker.parked = elapsed.saturating_sub(busy);
            }
        }
        let values = [
            self.workers.iter().map(|worker| worker.parked).sum::<Duration>().as_millis() as i64,
            self.workers.iter().filter(|worker| worker.turns % 2 == 1).count() as i64,
            metrics.global_queue_depth() as i64,
            metrics.num_alive_tasks() as i64,
        ];
        for ((counter, added), value) in self.counters.iter_mut().zip(values) {
            if *added != Some(value) {
                counter.add(value - added.replace(value).unwrap_or(0));
            }
        }
    }
}
