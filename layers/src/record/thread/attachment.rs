//! A thread's link to the running recording. Only the slow path uses it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tickscope_core::Nanos;
use tickscope_core::capture::Losses;

use crate::buffer::{Admission, Chunk, TrackWriter, UntimedEntry};
use crate::observe::Gauge;
use crate::platform::clock;
use crate::platform::os;
use crate::record::registry::{self, Recorder, SessionId};

/// Losses of code that interrupted the recorder or a field, and so could not reach the pool.
pub(crate) static INTERRUPTING_DROPS: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Attachment {
    recorder: Option<Arc<Recorder>>,
    /// Outlasts `recorder`, so that an exiting thread can come back to the same track.
    writer: Option<(SessionId, TrackWriter)>,
    /// A scope whose begin was dropped is still open, so everything inside it is dropped too.
    muted: bool,
    gauge: Gauge,
}

impl Attachment {
    pub(crate) const NONE: Self =
        Self { recorder: None, writer: None, muted: false, gauge: Gauge::NONE };

    fn running(&self) -> Option<&Recorder> {
        self.recorder.as_deref().filter(|recorder| recorder.is_running())
    }

    /// Joins the running recording, if the thread is not yet part of it. True if that gave it a
    /// new track, on which none of its scopes is open.
    pub(crate) fn attach(&mut self, is_exiting: bool) -> bool {
        if self.running().is_none() {
            self.leave();
            self.recorder = registry::recorder();
            self.recorder
                .iter()
                .for_each(|recorder| os::call_at_thread_exit(recorder.on_thread_exit));
        }
        let Some(session) = self.running().map(|recorder| recorder.session) else { return false };
        let is_new = self.writer.as_ref().is_none_or(|(own, _)| *own != session);
        if is_new {
            self.gauge = Gauge::NONE;
            self.writer = registry::new_track(session, is_exiting)
                .map(|track| (session, TrackWriter::new(track)));
        }
        is_new
    }

    /// Hands in the chunk, and lets go of the recording.
    pub(crate) fn leave(&mut self) {
        self.muted = false;
        if let (Some(recorder), Some((_, writer))) = (self.recorder.take(), &mut self.writer) {
            writer.let_go(&recorder.pool);
        }
    }

    /// Whether the thread's track belongs to the running recording.
    pub(crate) fn has_current_track(&self) -> bool {
        self.writer.as_ref().is_some_and(|(session, _)| Some(*session) == registry::running())
    }

    /// False if `entry` was not recorded.
    pub(crate) fn write(&mut self, entry: UntimedEntry<'_>, admission: Admission) -> bool {
        let (Some(recorder), Some((session, writer))) = (&self.recorder, &mut self.writer) else {
            return false;
        };
        if *session != recorder.session {
            return false;
        }
        // An opening entry is timed again after a wait for a chunk, and that wait is no part of its scope.
        let now = || {
            if let Some(threshold) = recorder.gauge_threshold {
                self.gauge.before_entry(threshold);
            }
            clock::now()
        };
        let mut waited = Nanos::ZERO;
        let written = writer.write(&recorder.pool, entry, admission, now, &mut waited);
        recorder.header.add(Losses { waited, ..Losses::default() });
        written
    }

    pub(crate) fn count_drop(&self) {
        match self.running() {
            Some(recorder) => recorder.header.add(Losses { dropped: 1, ..Losses::default() }),
            // This thread's recording is over. The event counts as lost only if a new one has begun.
            None if registry::running().is_some() => {
                _ = INTERRUPTING_DROPS.fetch_add(1, Ordering::Relaxed)
            }
            None => {}
        }
    }

    pub(crate) fn is_muted(&self) -> bool {
        self.muted && self.running().is_some()
    }

    /// Drops everything until `unmute`; false if nothing is recording.
    pub(crate) fn mute(&mut self) -> bool {
        self.muted = self.running().is_some();
        self.muted
    }

    pub(crate) fn unmute(&mut self) {
        self.muted = false;
    }

    /// The chunk for the hot path, unless the slow path has to see every entry.
    pub(crate) fn chunk_to_arm(&self) -> Option<Chunk> {
        let recorder = self.running()?;
        let (_, writer) = self.writer.as_ref()?;
        writer.open_chunk().filter(|_| {
            !self.muted
                && !recorder.emit_spans
                && !recorder.is_mirrored
                && recorder.gauge_threshold.is_none()
                && clock::counter_is_trusted()
        })
    }
}
