//! The collector's end: it keeps the statistics and the history, and decides when a snapshot is due.

use std::sync::Arc;

use tickscope_exporters::Nanos;
use tickscope_exporters::flight::{Budgets, Excerpt, History, Overrun, Tally};
use tickscope_layers::CaptureSink;

use super::{Flight, State, budgets};
use crate::backend::spool::Spool;
use crate::{Config, Mode};

/// How long a snapshot goes on after the slow call.
const AFTERMATH: Nanos = Nanos(100_000_000);

/// Dropping it completes the recording.
pub(in crate::backend) struct Keeper {
    flight: Arc<Flight>,
    spool: Arc<Spool>,
    budgets: Budgets,
    /// `None` in summary mode.
    history_size: Option<u64>,
    gap: Nanos,
    takes_snapshots: bool,
    /// The overrun whose aftermath is being recorded, and the part of the history that it is in.
    pending: Option<(Overrun, u64)>,
}

impl Keeper {
    pub(super) fn new(flight: Arc<Flight>, spool: Arc<Spool>, config: &Config) -> Self {
        Self {
            flight,
            spool,
            budgets: budgets(config),
            history_size: (config.mode == Mode::Flight).then_some(config.history),
            gap: config.snapshot_gap.into(),
            takes_snapshots: config.snapshots > 0,
            pending: None,
        }
    }

    fn start(&mut self, state: &mut State, header: &[u8]) -> Option<()> {
        let tally = state.tally.insert(Tally::new(header)?);
        tally.set_budgets(std::mem::take(&mut self.budgets));
        let history = state.history.insert(History::new(tally, self.history_size?));
        state.parts.as_mut()?.start(header, history);
        Some(())
    }

    /// Hands the pending snapshot to the export thread, once that has taken the one before.
    fn hand_over(
        &mut self,
        tally: &Tally,
        history: &History,
        due: &mut Option<(Overrun, Excerpt)>,
    ) {
        let Some((mut overrun, _)) = self.pending.take_if(|_| due.is_none()) else { return };
        if tally.settled() < overrun.time && !tally.has_ended() {
            overrun.reason += " (other threads may lack that moment; raise TICKSCOPE_HISTORY)";
        }
        *due = Some((overrun, history.capture()));
        self.spool.nudge();
    }
}

impl CaptureSink for Keeper {
    fn append(&mut self, blocks: &[u8]) -> bool {
        let flight = Arc::clone(&self.flight);
        let state = &mut *flight.lock();
        let State { tally: Some(tally), history, parts, due, .. } = state else {
            self.start(state, blocks);
            self.spool.nudge();
            return true;
        };
        let Some(history) = history else {
            tally.feed(blocks);
            return true;
        };
        if !history.has_room_for(blocks.len()) {
            // In a busy program the aftermath would push out what led up to the slow call. That
            // may lose one more part for the sake of other threads' events at the same moment.
            let cannot_wait = |(overrun, part): &(Overrun, u64)| {
                history.latest().0 - part > u64::from(tally.settled() < overrun.time)
            };
            if self.pending.as_ref().is_some_and(cannot_wait) {
                self.hand_over(tally, history, due);
            }
            history.start_part(tally);
        }
        history.push(blocks);
        parts.iter_mut().for_each(|parts| parts.catch_up(history, tally.now()));

        let overrun = tally.feed(blocks).filter(|_| self.takes_snapshots && self.pending.is_none());
        if let Some(overrun) = overrun {
            tally.be_quiet_until((tally.now() + self.gap).max(overrun.time + AFTERMATH));
            self.pending = Some((overrun, history.latest().0));
        }
        let is_over = |(overrun, _): &(Overrun, u64)| {
            tally.has_ended() || tally.settled() >= overrun.time + AFTERMATH
        };
        if self.pending.as_ref().is_some_and(is_over) {
            self.hand_over(tally, history, due);
        }
        true
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.spool.complete();
    }
}
