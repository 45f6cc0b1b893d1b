//! A thread's link to the running recording. Only the slow path uses it.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tickscope_core::capture::Losses;
use tickscope_core::{Nanos, Ticks};

use super::{INTERRUPTING_DROPS, Local};
use crate::pool::{Chunk, Draft, Lane, Need};
use crate::registry::{self, Recorder, SessionId};
use crate::{clock, os};

pub(super) struct Attachment {
    recorder: Option<Arc<Recorder>>,
    /// Outlasts `recorder`, so that an exiting thread can come back to the same track.
    lane: Option<(SessionId, Lane)>,
    /// A dropped scope is open, and takes its subtree with it.
    muted: bool,
    /// Scopes up to this serial number belong to earlier sessions.
    last_stale_serial: u64,
}

impl Attachment {
    pub(super) const NONE: Self =
        Self { recorder: None, lane: None, muted: false, last_stale_serial: 0 };

    fn running(&self) -> Option<&Recorder> {
        self.recorder.as_deref().filter(|recorder| recorder.is_running())
    }

    /// Joins the running recording, if the thread is not yet part of it.
    pub(super) fn attach(&mut self, local: &Local) {
        if self.running().is_none() {
            self.leave();
            self.recorder = registry::recorder();
            os::call_at_thread_exit();
        }
        let Some(session) = self.running().map(|recorder| recorder.session) else { return };
        if self.lane.as_ref().is_none_or(|(own, _)| *own != session) {
            self.lane = registry::new_track(session).map(|track| (session, Lane::new(track)));
            self.last_stale_serial = local.begun.get();
            local.innermost.set(0);
        }
    }

    /// Hands in the chunk, and lets go of the recording.
    pub(super) fn leave(&mut self) {
        self.muted = false;
        if let (Some(recorder), Some((_, lane))) = (self.recorder.take(), &mut self.lane) {
            lane.let_go(&recorder.pool);
        }
    }

    /// Whether the scope with this serial number began on the track that the thread has now.
    pub(super) fn owns(&self, serial: u64) -> bool {
        serial > self.last_stale_serial
            && self.lane.as_ref().is_some_and(|(session, _)| Some(*session) == registry::running())
    }

    /// False if `draft` was not recorded.
    pub(super) fn write(&mut self, draft: Draft<'_>, need: Need) -> bool {
        let (Some(recorder), Some((session, lane))) = (&self.recorder, &mut self.lane) else {
            return false;
        };
        if *session != recorder.session {
            return false;
        }
        let mut waited = Nanos::ZERO;
        let written = lane.write(&recorder.pool, draft, need, clock::now, &mut waited);
        recorder.front.add(Losses { waited, ..Losses::default() });
        written
    }

    pub(super) fn count_drop(&self) {
        match self.running() {
            Some(recorder) => recorder.front.add(Losses { dropped: 1, ..Losses::default() }),
            // Unless a new recording has begun, this came after the end and is no loss.
            None if registry::running().is_some() => {
                _ = INTERRUPTING_DROPS.fetch_add(1, Ordering::Relaxed)
            }
            None => {}
        }
    }

    pub(super) fn is_muted(&self) -> bool {
        self.muted && self.running().is_some()
    }

    /// Drops everything until `unmute`; false if nothing is recording.
    pub(super) fn mute(&mut self) -> bool {
        self.muted = self.running().is_some();
        self.muted
    }

    pub(super) fn unmute(&mut self) {
        self.muted = false;
    }

    /// The chunk for the hot path, unless the slow path has to see every entry.
    pub(super) fn chunk_to_arm(&self) -> Option<(Chunk, Ticks)> {
        let recorder = self.running()?;
        let (_, lane) = self.lane.as_ref()?;
        lane.open_chunk().filter(|_| {
            !self.muted
                && !recorder.emit_spans
                && !recorder.is_mirrored
                && clock::counter_is_trusted()
        })
    }
}
