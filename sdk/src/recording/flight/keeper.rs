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
    /// No overrun before this gets a snapshot.
    quiet_until: Nanos,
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
            quiet_until: if config.snapshots == 0 { Nanos(u64::MAX) } else { Nanos::ZERO },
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

    /// Hands the pending snapshot to the export thread, unless that is still busy with another.
    fn hand_over(&mut self, history: &History, due: &mut Option<(Overrun, Excerpt)>) {
        if let Some((overrun, _)) = self.pending.take().filter(|_| due.is_none()) {
            *due = Some((overrun, history.capture()));
            self.spool.nudge();
        }
    }
}

impl CaptureSink for Keeper {
    fn append(&mut self, blocks: &[u8]) -> bool {
        let flight = Arc::clone(&self.flight);
        let state = &mut *flight.lock();
        let State { tally: Some(tally), history, parts, due, .. } = state else {
            self.start(state, blocks);
            return true;
        };
        let Some(history) = history else {
            tally.feed(blocks);
            return true;
        };
        if !history.has_room_for(blocks.len()) {
            // In a busy program the aftermath would push out what led up to the slow call.
            if self.pending.as_ref().is_some_and(|(_, part)| *part < history.latest().0) {
                self.hand_over(history, due);
            }
            history.start_part(tally);
        }
        history.push(blocks);
        parts.iter_mut().for_each(|parts| parts.catch_up(history, tally.now()));

        let overrun = tally
            .feed(blocks)
            .filter(|_| self.pending.is_none() && tally.now() >= self.quiet_until);
        if let Some(overrun) = overrun {
            self.quiet_until = tally.now() + self.gap;
            self.pending = Some((overrun, history.latest().0));
        }
        let is_over = |(overrun, _): &(Overrun, u64)| {
            tally.has_ended() || tally.now() >= overrun.time + AFTERMATH
        };
        if self.pending.as_ref().is_some_and(is_over) {
            self.hand_over(history, due);
        }
        true
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        self.spool.complete();
    }
}
