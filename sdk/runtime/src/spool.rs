//! The way from the collector to the export thread.
//!
//! It normally leads through the capture file, so that a slow format never holds up the collector.
//! Where there is no such file, or its disk fills, the rest goes through a small queue instead, and
//! the other outputs stay exact.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use std::path::PathBuf;
use tickscope_exporters::files::output::OutputFile;
use tickscope_layers::{CaptureSink, os};

use crate::reply::Reply;

const MAX_QUEUED: usize = 2 << 20;

/// Something to do once the capture so far has been read.
#[derive(Debug)]
pub(crate) enum Request {
    #[cfg(feature = "outputs")]
    Summary { resets: bool, answer: Reply<tickscope_exporters::analysis::Summary> },
    /// The answer is the outputs that failed, by their place among the destinations.
    Dump(Reply<Vec<(usize, io::Error)>>),
    /// Only in flight mode. The answer is its path, or why there is none.
    Snapshot(Reply<Result<PathBuf, String>>),
}

#[derive(Debug, Default)]
struct State {
    /// Bytes in the capture file.
    stored: u64,
    /// The capture's later bytes, which are not in the file.
    queue: VecDeque<Vec<u8>>,
    queued: usize,
    /// The export thread should run now: the capture's start has arrived and is read at once, so that a
    /// trace is a valid file; or a setting has changed; or a snapshot is waiting.
    is_due: bool,
    is_complete: bool,
    has_follower: bool,
    period: Option<Duration>,
    /// Whoever asks holds the session's lock until the answer, so there is only ever one.
    request: Option<Request>,
    /// The capture outputs that could not be written, by their place among the outputs.
    failures: Vec<(usize, io::Error)>,
}

#[derive(Debug, Default)]
pub(crate) struct Spool {
    state: Mutex<State>,
    changed: Condvar,
}

/// What the export thread has to tell at the end.
#[derive(Default)]
pub(crate) struct Ended {
    /// The status of each output other than a capture. If there are none, `failure` says why.
    pub(crate) statuses: Vec<tickscope_exporters::Status>,
    pub(crate) failure: String,
    /// Calls that never ended.
    pub(crate) unfinished: u64,
    /// There are samples or locks that this build cannot name.
    pub(crate) needs_symbols: bool,
    /// The `--min-duration` at which a Chrome trace would fit its limit.
    pub(crate) min_duration: String,
    /// The globs of the budget rules that matched nothing.
    pub(crate) unmatched_budgets: Vec<String>,
    /// For the session's last line.
    pub(crate) clauses: Vec<String>,
}

/// What the export thread can read.
pub(crate) struct Available {
    pub(crate) stored: u64,
    pub(crate) queued: VecDeque<Vec<u8>>,
    pub(crate) is_complete: bool,
    pub(crate) request: Option<Request>,
}

impl Spool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_followed(&self, has_follower: bool) {
        self.change(|state| (state.has_follower, state.request) = (has_follower, None));
    }

    pub(crate) fn set_period(&self, period: Option<Duration>) {
        self.lock().period = period;
    }

    pub(crate) fn period(&self) -> Option<Duration> {
        self.lock().period
    }

    /// Wakes an export thread that has outputs to keep up to date.
    pub(crate) fn nudge(&self) {
        self.change(|state| state.is_due = true);
    }

    /// Nothing more will come.
    pub(crate) fn complete(&self) {
        self.change(|state| state.is_complete = true);
    }

    /// Has the export thread answer once it has read everything so far; `None` if there is no such thread.
    pub(crate) fn ask<T>(&self, request: impl FnOnce(Reply<T>) -> Request) -> Option<T> {
        Reply::wait_for(|reply| {
            self.change(|state| state.request = state.has_follower.then_some(request(reply)))
        })
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut self.lock());
        self.changed.notify_all();
    }

    /// Waits for the end, a request or a queue that needs emptying; and for the period, if `is_eager`.
    pub(crate) fn wait(&self, is_eager: bool) -> Available {
        let is_quiet = |state: &mut State| {
            !(state.is_complete || state.is_due && is_eager || state.request.is_some())
                && state.queued < MAX_QUEUED / 2
        };
        let state = self.lock();
        let period = state.period.filter(|_| is_eager).unwrap_or(Duration::MAX);
        let waited = self.changed.wait_timeout_while(state, period, is_quiet);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        (state.queued, state.is_due) = (0, false);
        self.changed.notify_all();
        Available {
            stored: state.stored,
            queued: std::mem::take(&mut state.queue),
            is_complete: state.is_complete,
            request: state.request.take(),
        }
    }

    /// False if nobody will take `bytes`.
    fn enqueue(&self, bytes: &[u8]) -> bool {
        let is_full = |state: &mut State| state.has_follower && state.queued >= MAX_QUEUED;
        let mut state =
            self.changed.wait_while(self.lock(), is_full).unwrap_or_else(PoisonError::into_inner);
        if state.has_follower {
            state.queued += bytes.len();
            state.queue.push_back(bytes.to_vec());
            self.changed.notify_all();
        }
        state.has_follower
    }

    /// Notes how the latest write to the capture output at `place` went.
    pub(crate) fn set_failure(&self, place: usize, error: Option<io::Error>) {
        let mut state = self.lock();
        state.failures.retain(|(failed, _)| *failed != place);
        state.failures.extend(error.map(|error| (place, error)));
    }

    /// Why the capture output at `place` could not be written, if it could not.
    pub(crate) fn failure(&self, place: usize) -> Option<String> {
        self.lock()
            .failures
            .iter()
            .find(|(failed, _)| *failed == place)
            .map(|(_, error)| error.to_string())
    }
}

/// A capture output.
#[derive(Clone, Debug)]
pub(crate) struct CaptureFile {
    /// Its place among the outputs.
    pub(crate) place: usize,
    pub(crate) file: OutputFile,
}

impl CaptureFile {
    /// Whether it is the session's main capture, which can be read back.
    pub(crate) fn is_main(&self) -> bool {
        self.place == 0 && self.file.is_regular()
    }
}

/// The collector's end of a [`Spool`]. Dropping it completes the capture.
pub(crate) struct SpoolWriter {
    spool: Arc<Spool>,
    files: Vec<CaptureFile>,
    len: u64,
    /// Whether any output other than a capture was requested.
    has_outputs: bool,
}

impl SpoolWriter {
    pub(crate) fn new(spool: Arc<Spool>, files: Vec<CaptureFile>, has_outputs: bool) -> Self {
        Self { spool, files, len: 0, has_outputs }
    }
}

impl CaptureSink for SpoolWriter {
    fn append(&mut self, bytes: &[u8]) -> bool {
        // The first write is made by the program's own thread, which `SIGXFSZ` would end.
        let is_first = self.len == 0;
        let is_too_large = is_first && bytes.len() as u64 > os::file_size_limit();
        self.files.retain(|CaptureFile { place, file }| {
            let written = if is_too_large {
                Err(io::ErrorKind::FileTooLarge.into())
            } else {
                file.write_at(self.len, bytes)
            };
            written.map_err(|error| self.spool.set_failure(*place, Some(error))).is_ok()
        });
        self.len += bytes.len() as u64;
        let is_in_file = self.files.iter().any(CaptureFile::is_main);
        if is_in_file {
            self.spool.lock().stored = self.len;
        }
        let is_kept =
            is_in_file || self.spool.enqueue(bytes) && self.has_outputs || !self.files.is_empty();
        if is_first {
            self.spool.nudge();
        }
        is_kept
    }
}

impl Drop for SpoolWriter {
    fn drop(&mut self) {
        self.spool.complete();
    }
}
