//! What the threads of summary and flight mode share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tickscope_core::session::Settings;
use tickscope_exporters::text::quantity::Count;

use super::parts::Parts;
use super::{Coverage, Excerpt, History, LiveStatistics, Overrun};
use crate::budgets::Budgets;

#[derive(Debug, Default)]
pub(super) struct State {
    /// Present from the capture's first block on.
    pub(super) live: Option<LiveStatistics>,
    /// Present from then on in flight mode.
    pub(super) history: Option<History>,
    /// Present if the history is to survive a crash.
    pub(super) parts: Option<Parts>,
    /// A snapshot that the export thread has yet to take.
    pub(super) due: Option<(Overrun, Excerpt)>,
    pub(super) snapshots_saved: u64,
    pub(super) snapshots_removed: u64,
}

/// What the collector, the export thread and the session share.
#[derive(Debug, Default)]
pub(crate) struct Flight(Mutex<State>);

impl Flight {
    pub(super) fn new(parts: Option<Parts>) -> Self {
        Self(Mutex::new(State { parts, ..State::default() }))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn set_budgets(&self, settings: &Settings) {
        self.lock().live.iter_mut().for_each(|live| live.set_budgets(budgets(settings)));
    }

    /// The globs of the budget rules that no site has matched so far.
    pub(crate) fn unmatched_budgets(&self) -> Vec<String> {
        self.lock().live.as_ref().map(LiveStatistics::unmatched_budgets).unwrap_or_default()
    }

    /// A capture of the whole run's statistics and the open calls.
    pub(crate) fn checkpoint(&self) -> Option<Excerpt> {
        self.lock().live.as_ref().map(|live| live.capture(Coverage::Whole))
    }

    /// The calls that ran over their budget, the snapshots saved, and those of them removed.
    pub(crate) fn counts(&self) -> [u64; 3] {
        let state = self.lock();
        [
            state.live.as_ref().map_or(0, LiveStatistics::overruns),
            state.snapshots_saved,
            state.snapshots_removed,
        ]
    }

    /// The non-zero `counts`, as clauses for the session's last line.
    pub(crate) fn report(&self) -> Vec<String> {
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
pub(super) fn budgets(settings: &Settings) -> Budgets {
    settings.budget.parse().unwrap_or_default()
}
