//! Whether a change is in CPU time, in blocking or in preemption, and in which function.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::estimate::means;
use super::finding::{Finding, Measure};
use super::observed::{Observed, Times};
use super::run::{Figures, Matched};
use super::series::values;

/// A part, a function or a reason is named if it has this much of the change.
const LARGE: f64 = 0.3;

/// The names of the three parts, in JSON and in words.
pub(crate) const PARTS: [[&str; 2]; 3] =
    [["cpu", "CPU time"], ["blocked", "blocking"], ["preempted", "preemption"]];

/// Why a row changed. Each time is what it adds to a run.
#[derive(Debug, Default)]
pub(crate) struct Cause {
    /// In the order of [`PARTS`]. Present if every run recorded waits.
    pub(crate) parts: Option<[f64; 3]>,
    /// The place in `parts` of the largest, if it has much of the change. The rest may be time between polls.
    pub(crate) main: Option<usize>,
    pub(crate) function: Option<(Arc<str>, f64)>,
    pub(crate) reason: Option<(Arc<str>, f64)>,
}

impl Cause {
    pub(super) fn of(row: &Matched<'_>, finding: &Finding) -> Self {
        // A change in a few calls may be lost in the sums.
        if !finding.verdict.is_change() || finding.measure == Measure::P99 {
            return Self::default();
        }
        let (is_self, runs) =
            (finding.measure == Measure::SelfTime, || row.iter().flatten().flatten());
        let counts = means(&values(row, |run| run.count));
        let change = |figure: &dyn Fn(&Figures) -> f64| match means(&values(row, figure)) {
            [before, after] if is_self => after - before,
            [before, after] => {
                (after / counts[1].max(1.0) - before / counts[0].max(1.0))
                    * counts[0].min(counts[1])
            }
        };
        let share = |time: f64| time / finding.effect;
        let largest = |times: fn(&Observed) -> &Times| {
            let names: BTreeMap<_, _> = runs().flat_map(|run| times(&run.observed)).collect();
            let changes = names.into_keys().map(|name| {
                (
                    name.clone(),
                    change(&|run| times(&run.observed).get(name).copied().unwrap_or(0.0)),
                )
            });
            changes
                .filter(|(_, time)| share(*time) >= LARGE)
                .max_by(|(_, one), (_, other)| share(*one).total_cmp(&share(*other)))
        };
        let part = |part: usize| {
            change(&|run| run.observed.splits.map_or(0.0, |it| it[usize::from(!is_self)][part]))
        };
        let parts = runs().all(|run| run.observed.splits.is_some()).then(|| [0, 1, 2].map(part));
        let main = parts.and_then(|parts| {
            (0..3)
                .filter(|part| share(parts[*part]) >= LARGE)
                .max_by(|one, other| share(parts[*one]).total_cmp(&share(parts[*other])))
        });
        // With no symbols on one side, every function would seem new.
        let is_named = runs()
            .all(|run| run.observed.functions.keys().all(|name| !name.starts_with('(')))
            || row.iter().all(|side| {
                side.iter()
                    .flatten()
                    .any(|run| run.observed.functions.keys().any(|name| !name.starts_with('(')))
            });
        let function =
            largest(|it| &it.functions).filter(|(name, _)| is_named && !name.starts_with('('));
        Self { parts, main, function, reason: largest(|it| &it.reasons) }
    }
}
