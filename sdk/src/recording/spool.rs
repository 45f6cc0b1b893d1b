//! The way from the collector to the export thread.
//!
//! It normally leads through the capture file, so that a slow format never holds up the collector.
//! Where there is no such file, or its disk fills, the rest goes through a small queue instead, and
//! the other outputs stay exact.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tickscope_layers::{CaptureSink, os};

use super::prelude::*;

const MAX_QUEUED: usize = 2 << 20;

#[derive(Debug, Default)]
struct State {
    /// Bytes in the capture file.
    stored: u64,
    /// What comes after them.
    queue: VecDeque<Vec<u8>>,
    queued: usize,
    /// The capture's start has arrived, and should be read at once so that a trace is a valid file.
    has_just_begun: bool,
    is_complete: bool,
    has_follower: bool,
    /// The capture outputs that could not be written, by their place among the outputs.
    failures: Vec<(usize, io::Error)>,
}

#[derive(Debug, Default)]
pub(super) struct Spool {
    state: Mutex<State>,
    changed: Condvar,
}

/// What the export thread can read.
pub(super) struct Available {
    pub(super) stored: u64,
    pub(super) queued: VecDeque<Vec<u8>>,
    pub(super) is_complete: bool,
}

impl Spool {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_followed(&self, has_follower: bool) {
        self.lock().has_follower = has_follower;
        self.changed.notify_all();
    }

    /// Waits for `period`, the end, or a queue that needs emptying.
    pub(super) fn wait(&self, period: Option<Duration>) -> Available {
        let is_quiet = |state: &mut State| {
            !(state.is_complete || state.has_just_begun) && state.queued < MAX_QUEUED / 2
        };
        let waited =
            self.changed.wait_timeout_while(self.lock(), period.unwrap_or(Duration::MAX), is_quiet);
        let mut state = waited.unwrap_or_else(PoisonError::into_inner).0;
        (state.queued, state.has_just_begun) = (0, false);
        self.changed.notify_all();
        Available {
            stored: state.stored,
            queued: std::mem::take(&mut state.queue),
            is_complete: state.is_complete,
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

    pub(super) fn take_failures(&self) -> Vec<(usize, io::Error)> {
        std::mem::take(&mut self.lock().failures)
    }
}

/// A capture output.
pub(super) struct CaptureFile {
    /// Its place among the outputs.
    pub(super) place: usize,
    pub(super) file: File,
    /// Whether the export thread reads it.
    pub(super) is_followed: bool,
}

/// The collector's end of a [`Spool`]. Dropping it completes the capture.
pub(super) struct SpoolWriter {
    spool: Arc<Spool>,
    files: Vec<CaptureFile>,
    len: u64,
}

impl SpoolWriter {
    pub(super) fn new(spool: Arc<Spool>, files: Vec<CaptureFile>) -> Self {
        Self { spool, files, len: 0 }
    }
}

impl CaptureSink for SpoolWriter {
    fn append(&mut self, bytes: &[u8]) -> bool {
        // The first write is made by the program's own thread, which `SIGXFSZ` would end.
        let is_first = self.len == 0;
        let is_too_large = is_first && bytes.len() as u64 > os::file_size_limit();
        self.files.retain_mut(|CaptureFile { place, file, .. }| {
            let written = if is_too_large {
                Err(io::ErrorKind::FileTooLarge.into())
            } else {
                file.write_all(bytes)
            };
            written.map_err(|error| self.spool.lock().failures.push((*place, error))).is_ok()
        });
        self.len += bytes.len() as u64;
        let is_in_file = self.files.iter().any(|file| file.is_followed);
        if is_in_file {
            self.spool.lock().stored = self.len;
        }
        let is_kept = is_in_file || self.spool.enqueue(bytes) || !self.files.is_empty();
        if is_first {
            self.spool.lock().has_just_begun = true;
            self.spool.changed.notify_all();
        }
        is_kept
    }
}

impl Drop for SpoolWriter {
    fn drop(&mut self) {
        self.spool.lock().is_complete = true;
        self.spool.changed.notify_all();
    }
}
