//! What a comparison needs of one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::{Kind, Nanos};

use crate::analysis::Statistics;
use crate::analysis::distribution::{Budget, Distribution};
use crate::model::{Call, Ending, Model, Sink};

/// With fewer calls, a row's slowest are not taken for interruptions.
const MIN_CALLS_TO_STEADY: u64 = 20;

/// A row's domain, name and kind. A scope and an async call of one name are the same row.
pub(super) type Key = (Arc<str>, Arc<str>, Kind);

/// The [`Sink`] that a run is read into.
#[derive(Debug, Default)]
pub struct SelfTimes {
    rows: Vec<(u64, Nanos, Distribution)>,
    budget: Budget,
    /// Some calls came from a checkpoint, which has only their sum.
    has_sums: bool,
}

impl Sink for SelfTimes {
    fn earlier(&mut self, totals: &Statistics, _: Nanos) {
        self.has_sums = true;
        for (position, (added, time)) in totals.self_times().enumerate() {
            self.rows.resize_with(self.rows.len().max(position + 1), Default::default);
            let (count, sum, _) = &mut self.rows[position];
            (*count, *sum) = (count.saturating_add(added), *sum + time);
        }
    }

    #[inline]
    fn call(&mut self, call: &Call) {
        if call.ending == Ending::Unfinished {
            return;
        }
        if self.rows.len() <= call.row.position() {
            self.rows.resize_with(call.row.position() + 1, Default::default);
        }
        let (count, sum, each) = &mut self.rows[call.row.position()];
        (*count, *sum) = (*count + 1, *sum + call.own);
        each.add(call.own, &mut self.budget);
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Figures {
    pub(super) count: f64,
    /// Summed self time.
    pub(super) time: f64,
    /// The same, with no call longer than the 90th percentile. Being preempted hardly changes it.
    /// Zero if it is unknown.
    pub(super) steady_time: f64,
}

/// One run of a program.
#[derive(Debug)]
pub struct Run {
    pub(super) rows: BTreeMap<Key, Figures>,
    pub(super) duration: f64,
    pub(crate) processes: Vec<crate::model::Process>,
    /// What is amiss in its recording.
    pub notes: Vec<String>,
}

impl From<Model<SelfTimes>> for Run {
    fn from(model: Model<SelfTimes>) -> Self {
        let mut rows = BTreeMap::new();
        let called = model.sink.rows.iter().zip(model.catalog.rows());
        for ((count, sum, each), row) in
            called.filter(|((count, ..), row)| *count > 0 && row.kind != Kind::Echo)
        {
            let [limit] = each.percentiles([90]);
            let capped = each
                .buckets()
                .into_iter()
                .map(|(time, calls)| time.min(limit).0 as f64 * calls as f64);
            let (time, kind) =
                (sum.0 as f64, if row.kind == Kind::Async { Kind::Scope } else { row.kind });
            let steady_time = match *count {
                _ if model.sink.has_sums => 0.0,
                ..MIN_CALLS_TO_STEADY => time,
                _ => capped.sum(),
            };
            rows.insert(
                (row.domain.clone(), row.name.clone(), kind),
                Figures { count: *count as f64, time, steady_time },
            );
        }
        let processes = model.catalog.processes().to_vec();
        let duration =
            processes.iter().map(|process| process.end).max().unwrap_or_default().0 as f64;
        Self { rows, duration, processes, notes: model.health.recording_notes() }
    }
}

impl Run {
    /// Whether it has no finished call.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Whether the two were read from copies of one file.
    pub fn is_same_recording(&self, other: &Self) -> bool {
        self.processes
            .iter()
            .map(|process| process.nonce)
            .eq(other.processes.iter().map(|process| process.nonce))
    }
}
