//! The modes that can stay on for weeks: `summary` and `flight`.
//!
//! The collector keeps the statistics up as it goes, so nothing can pile up behind it. The export
//! thread makes every output from a checkpoint of them, or from the recent past.

mod captures;
mod keeper;
mod parts;
mod snapshots;
mod writer;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tickscope_exporters::Destination;
use tickscope_exporters::flight::{Budgets, Excerpt, History, Overrun, Tally};
use tickscope_exporters::quantity::Count;

pub(super) use keeper::Keeper;
use parts::Parts;
use snapshots::Snapshots;
pub(super) use writer::Writer;

use super::plan::Placed;
use super::prelude::*;
use super::spool::{CaptureFile, Spool};
use crate::{Config, Mode};

#[derive(Debug, Default)]
struct State {
    /// Present from the capture's first block on.
    tally: Option<Tally>,
    /// Present from then on in flight mode.
    history: Option<History>,
    /// Present if the history is to survive a crash.
    parts: Option<Parts>,
    /// A snapshot that the export thread has yet to take.
    due: Option<(Overrun, Excerpt)>,
    snapshots_saved: u64,
    snapshots_removed: u64,
}

/// What the collector, the export thread and the session share.
#[derive(Debug, Default)]
pub(super) struct Flight(Mutex<State>);

impl Flight {
    /// `outputs` start with the main capture, if `captures` start with one that is followed.
    pub(super) fn new(
        config: &Config,
        spool: &Arc<Spool>,
        outputs: &[Placed],
        captures: Vec<CaptureFile>,
        destinations: Vec<Destination>,
    ) -> (Arc<Self>, Keeper, Writer) {
        let is_durable = config.mode == Mode::Flight && config.durable;
        let has_parts = is_durable && captures.first().is_some_and(CaptureFile::is_main);
        let parts =
            outputs.first().filter(|_| has_parts).map(|main| Parts::new(Arc::clone(&main.claim)));
        let flight = Arc::new(Self(Mutex::new(State { parts, ..State::default() })));
        let keeper = Keeper::new(Arc::clone(&flight), Arc::clone(spool), config);
        let snapshots = Snapshots::new(config, outputs);
        let writer = Writer::new(
            Arc::clone(&flight),
            Arc::clone(spool),
            config,
            captures,
            destinations,
            snapshots,
        );
        (flight, keeper, writer)
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_budgets(&self, config: &Config) {
        self.lock().tally.iter_mut().for_each(|tally| tally.set_budgets(budgets(config)));
    }

    /// The globs of the budget rules that no site has matched so far.
    pub(super) fn unmatched_budgets(&self) -> Vec<String> {
        self.lock().tally.as_ref().map(Tally::unmatched_budgets).unwrap_or_default()
    }

    /// The calls that ran over their budget, the snapshots saved, and those of them removed.
    pub(super) fn counts(&self) -> [u64; 3] {
        let state = self.lock();
        [
            state.tally.as_ref().map_or(0, Tally::overruns),
            state.snapshots_saved,
            state.snapshots_removed,
        ]
    }

    /// The same as clauses, without the zeros.
    pub(super) fn report(&self) -> Vec<String> {
        let [overruns, saved, removed] = self.counts();
        let counts = [
            Count(overruns, "call ran over its budget", "calls ran over their budgets"),
            Count(saved, "snapshot saved", "snapshots saved"),
            Count(removed, "old one removed", "old ones removed"),
        ];
        counts.iter().filter(|count| count.0 > 0).map(Count::to_string).collect()
    }
}

/// The setting has been checked.
fn budgets(config: &Config) -> Budgets {
    config.budget.parse().unwrap_or_default()
}
