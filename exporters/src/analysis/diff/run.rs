//! What a comparison needs of one run.

use std::collections::BTreeMap;
use std::sync::Arc;

use tickscope_core::{Kind, Nanos};

use crate::analysis::distribution::{Budget, Distribution};
use crate::model::{
    Call, Catalog, CopiesNothing, CountSink, Counted, DrawsNothing, Ending, Profile, RowIndex,
};

/// A row with fewer calls than this does not have its slowest calls capped.
const MIN_CALLS_TO_STEADY: u64 = 20;

/// A row's domain, name and kind. A scope and an async call of one name are the same row.
pub(super) type Key = (Arc<str>, Arc<str>, Kind);

/// The sink that a run is read into.
#[derive(Debug, Default)]
pub struct SelfTimes {
    rows: Vec<(u64, Nanos, Distribution)>,
    budget: Budget,
    /// Some calls came from a checkpoint, which has only their sum.
    has_sums: bool,
}

impl SelfTimes {
    #[inline]
    fn add(&mut self, row: RowIndex, count: u64, time: Nanos) {
        if self.rows.len() <= row.position() {
            self.rows.resize_with(row.position() + 1, Default::default);
        }
        let (calls, sum, each) = &mut self.rows[row.position()];
        (*calls, *sum) = (calls.saturating_add(count), *sum + time);
        each.add(time, &mut self.budget);
    }
}

impl DrawsNothing for SelfTimes {}
impl CopiesNothing for SelfTimes {}

impl CountSink for SelfTimes {
    #[inline]
    fn call(&mut self, call: &Call) {
        if call.ending != Ending::Unfinished {
            self.add(call.row, 1, call.own);
        }
    }

    fn streak(&mut self, row: RowIndex, durations: &[Nanos]) {
        durations.iter().for_each(|duration| self.add(row, 1, *duration));
    }

    fn count(&mut self, _: &Catalog, event: Counted<'_>) {
        let Counted::Checkpoint(saved, restoring, _) = event else { return };
        self.has_sums = true;
        for calls in saved.rows.items().flatten() {
            restoring
                .row(calls.row)
                .into_iter()
                .for_each(|row| self.add(row, calls.count, calls.self_time));
        }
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

impl Run {
    /// The run that was read into `times`.
    pub fn new(times: &SelfTimes, profile: Profile<'_>) -> Self {
        let mut rows = BTreeMap::new();
        let called = times.rows.iter().zip(profile.catalog.rows());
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
                _ if times.has_sums => 0.0,
                ..MIN_CALLS_TO_STEADY => time,
                _ => capped.sum(),
            };
            rows.insert(
                (row.domain.clone(), row.name.clone(), kind),
                Figures { count: *count as f64, time, steady_time },
            );
        }
        let processes = profile.catalog.processes().to_vec();
        let duration =
            processes.iter().map(|process| process.end).max().unwrap_or_default().0 as f64;
        Self { rows, duration, processes, notes: profile.health.recording_notes() }
    }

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
