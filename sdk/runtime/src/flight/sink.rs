//! The collector's end: it keeps the statistics and the history, and decides when a snapshot is due.

use std::sync::Arc;

use tickscope_core::Nanos;
use tickscope_core::choices::Mode;
use tickscope_core::session::Settings;
use tickscope_exporters::model::Limits;
use tickscope_layers::CaptureSink;

use super::shared::{Flight, State, budgets};
use super::{Excerpt, History, LiveStatistics, Overrun};
use crate::budgets::Budgets;
use crate::spool::Spool;

/// How long a snapshot goes on after the slow call.
const AFTERMATH: Nanos = Nanos(100_000_000);

/// Dropping it completes the recording.
pub(crate) struct FlightSink {
    flight: Arc<Flight>,
    spool: Arc<Spool>,
    budgets: Budgets,
    /// `None` in summary mode.
    history_size: Option<u64>,
    limits: Limits,
    gap: Nanos,
    takes_snapshots: bool,
    /// The overrun whose aftermath is being recorded, and the part of the history that it is in.
    pending: Option<(Overrun, u64)>,
}

impl FlightSink {
    pub(crate) fn new(
        flight: Arc<Flight>,
        spool: Arc<Spool>,
        settings: &Settings,
        limits: Limits,
    ) -> Self {
        Self {
            flight,
            spool,
            budgets: budgets(settings),
            history_size: (settings.mode == Mode::Flight).then_some(settings.history),
            gap: settings.snapshot_gap.into(),
            takes_snapshots: settings.snapshots > 0,
            limits,
            pending: None,
        }
    }

    fn start(&mut self, state: &mut State, header: &[u8]) -> Option<()> {
        let live = state.live.insert(LiveStatistics::new(header, self.limits)?);
        live.set_budgets(std::mem::take(&mut self.budgets));
        let history = state.history.insert(History::new(live, self.history_size?));
        state.parts.as_mut()?.start(header, history);
        Some(())
    }

    /// Hands the pending snapshot to the export thread, once that has taken the one before.
    fn hand_over(
        &mut self,
        live: &LiveStatistics,
        history: &History,
        due: &mut Option<(Overrun, Excerpt)>,
    ) {
        let Some((mut overrun, _)) = self.pending.take_if(|_| due.is_none()) else { return };
        if live.settled() < overrun.time && !live.has_ended() {
            overrun.reason += " (other threads may lack that moment; raise TICKSCOPE_HISTORY)";
        }
        *due = Some((overrun, history.capture()));
        self.spool.nudge();
    }
}

impl CaptureSink for FlightSink {
    fn append(&mut self, blocks: &[u8]) -> bool {
        let flight = Arc::clone(&self.flight);
        let state = &mut *flight.lock();
        let State { live: Some(live), history, parts, due, .. } = state else {
            self.start(state, blocks);
            self.spool.nudge();
            return true;
        };
        let Some(history) = history else {
            live.feed(blocks);
            return true;
        };
        if !history.has_room_for(blocks.len()) {
            // In a busy program, recording the whole aftermath would push out what led up to the slow
            // call, so take the snapshot now. Wait one more part only if other threads' events at the
            // time of that call have yet to arrive.
            let cannot_wait = |(overrun, part): &(Overrun, u64)| {
                history.latest().0 - part > u64::from(live.settled() < overrun.time)
            };
            if self.pending.as_ref().is_some_and(cannot_wait) {
                self.hand_over(live, history, due);
            }
            history.start_part(live);
        }
        history.push(blocks);
        parts.iter_mut().for_each(|parts| parts.catch_up(history, live.now()));

        let overrun = live.feed(blocks).filter(|_| self.takes_snapshots && self.pending.is_none());
        if let Some(overrun) = overrun {
            live.be_quiet_until((live.now() + self.gap).max(overrun.time + AFTERMATH));
            self.pending = Some((overrun, history.latest().0));
        }
        let is_over = |(overrun, _): &(Overrun, u64)| {
            live.has_ended() || live.settled() >= overrun.time + AFTERMATH
        };
        if self.pending.as_ref().is_some_and(is_over) {
            self.hand_over(live, history, due);
        }
        true
    }
}

impl Drop for FlightSink {
    fn drop(&mut self) {
        self.spool.complete();
    }
}
