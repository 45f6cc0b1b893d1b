//! Which rows changed between two sets of runs.
//!
//! Rows are compared by self time, so that a change shows where it was made and not in every caller. A busy
//! machine interrupts some calls, and slows whole runs. So a row whose change is within noise is tested again
//! with its slowest calls capped, and then also corrected for the run's *pace*: how slow the median row was
//! in that run. A later test counts only if it agrees with the first.

mod estimate;
mod run;

use std::collections::BTreeSet;
use std::sync::Arc;

use tickscope_core::Kind;

use crate::sort::OrderBy;
use estimate::{Estimate, Setting, Sides, logs, mean, median, sensitivity, variance};
use run::{Figures, Key};
pub use run::{Run, SelfTimes};

/// The accepted chance of a false alarm when two equal programs are compared.
const RISK: f64 = 0.05;
/// The error that more runs cannot remove: a fraction of the row's time, and a fraction of all rows' time.
const FLOORS: (f64, f64) = (0.015, 0.0004);
/// The median of fewer rows says little about a run's pace.
const MIN_ROWS_FOR_PACE: usize = 4;
/// Only rows with at least this share of the time count towards the pace and the usual variance.
const MIN_SHARE: f64 = 0.002;

/// What became of a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Slower,
    Faster,
    Appeared,
    Vanished,
    WithinNoise,
}

/// Which times a verdict rests on: as measured, with the slowest calls capped, or also corrected for pace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Basis {
    Plain,
    Steady,
    Paced,
}

#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) domain: Arc<str>,
    pub(crate) name: Arc<str>,
    pub(crate) kind: Kind,
    pub(crate) verdict: Verdict,
    pub(crate) basis: Basis,
    /// The mean number of calls and the mean self time of a run, before and after.
    pub(crate) counts: [f64; 2],
    pub(crate) times: [f64; 2],
    /// Its change and the ends of the interval, if both sides have the row and it took time before.
    pub(crate) change: Option<[f64; 3]>,
    /// The nanoseconds that it adds to a run.
    pub(crate) effect: f64,
    /// Whether the number of calls changed by more than it varies.
    pub(crate) has_new_count: bool,
}

impl Change {
    /// How much more often it is called, and how much more a call costs.
    pub(crate) fn causes(&self) -> Option<[f64; 2]> {
        let calls = self.counts[1] / self.counts[0];
        self.change.map(|[change, ..]| [calls - 1.0, (1.0 + change) / calls - 1.0])
    }
}

/// Two sets of runs, compared.
#[derive(Debug)]
pub struct Comparison<'a> {
    pub(crate) sides: [&'a [Run]; 2],
    /// The length of a run, as a row.
    pub(crate) whole: Change,
    /// Rows that changed come first, then those within noise; each group by the size of its effect.
    pub(crate) rows: Vec<Change>,
}

type Figure = fn(&Figures) -> f64;

struct Judge<'a> {
    sides: [&'a [Run]; 2],
    /// All rows' self time in a run before.
    all_time: f64,
    /// The log of each run's pace, where it is known and the same on both sides.
    paces: Option<Sides>,
    /// The median variance of the main rows, for each `Basis`.
    usual: [Option<f64>; 3],
    risk: f64,
}

impl Judge<'_> {
    /// A row's figure in each run, which is zero in one that lacks it.
    fn values(&self, key: &Key, figure: Figure) -> [Vec<f64>; 2] {
        self.sides
            .map(|runs| runs.iter().map(|run| run.rows.get(key).map_or(0.0, figure)).collect())
    }

    fn logs(&self, key: &Key, basis: Basis) -> Option<Sides> {
        let figure: Figure =
            if basis == Basis::Plain { |row| row.time } else { |row| row.steady_time };
        let mut logs = logs(&self.values(key, figure))?;
        if basis == Basis::Paced {
            let paces = self.paces.as_ref()?;
            let slope = sensitivity(&logs, paces);
            logs.iter_mut()
                .flatten()
                .zip(paces.iter().flatten())
                .for_each(|(log, pace)| *log -= slope * pace);
        }
        Some(logs)
    }

    /// How fast each run went, by the median of the rows that matter; each against its own mean.
    fn paces(&self, keys: &[&Key]) -> Option<Sides> {
        let rows: Vec<_> = keys.iter().filter_map(|key| self.logs(key, Basis::Steady)).collect();
        let means: Vec<_> = rows.iter().map(|row| mean(&row.concat())).collect();
        let pace = |side: usize, run: usize| {
            median(rows.iter().zip(&means).map(|(row, mean)| row[side][run] - mean).collect())
        };
        let paces = [0, 1]
            .map(|side| (0..self.sides[side].len()).filter_map(|run| pace(side, run)).collect());
        // If the pace differs between the sides, most rows really changed. Correcting for it would then make
        // an unchanged row look changed.
        let has_changed = || {
            Estimate::new(&paces, Setting { usual: None, floor: FLOORS.0, risk: RISK }).is_clear()
        };
        (rows.len() >= MIN_ROWS_FOR_PACE && variance(&paces).is_some() && !has_changed())
            .then_some(paces)
    }

    fn row(&self, key: &Key) -> Change {
        let (each_count, each_time) =
            (self.values(key, |row| row.count), self.values(key, |row| row.time));
        let [counts, times] =
            [&each_count, &each_time].map(|sides| [mean(&sides[0]), mean(&sides[1])]);
        let (domain, name, kind) = key.clone();
        let mut row = Change {
            domain,
            name,
            kind,
            verdict: Verdict::WithinNoise,
            basis: Basis::Plain,
            counts,
            times,
            change: None,
            effect: times[1] - times[0],
            has_new_count: false,
        };
        if counts.contains(&0.0) {
            // A row that only some runs have may be missing from a whole side by chance.
            let is_always = each_count.iter().any(|side| !side.contains(&0.0));
            let verdict = if counts[0] == 0.0 { Verdict::Appeared } else { Verdict::Vanished };
            return Change {
                verdict: if is_always { verdict } else { Verdict::WithinNoise },
                ..row
            };
        }
        let exact = Setting { usual: None, floor: 1e-9, risk: self.risk };
        let is_constant = each_count.iter().all(|side| side.iter().all(|count| *count == side[0]));
        row.has_new_count = if is_constant {
            counts[0] != counts[1]
        } else {
            Estimate::of_values(&each_count, exact).is_clear()
        };

        let floor =
            FLOORS.0.hypot((FLOORS.1 * self.all_time / times[0].max(times[1]).max(1.0)).min(1.0));
        let setting = |basis| Setting { usual: self.usual[basis as usize], floor, risk: self.risk };
        let plain = Estimate::of_values(&each_time, setting(Basis::Plain));
        let sharpened = |basis| {
            let estimate = Estimate::new(&self.logs(key, basis)?, setting(basis));
            (!plain.is_clear() && estimate.is_clear() && estimate.agrees_with(plain))
                .then_some((basis, estimate))
        };
        let Some((basis, estimate)) = [Basis::Steady, Basis::Paced].into_iter().find_map(sharpened)
        else {
            return Change { verdict: verdict(plain), change: plain.change(), ..row };
        };
        // The ratio was measured on capped times, so it is applied only to the capped time.
        let effect = estimate.shift.exp_m1() * mean(&self.values(key, |row| row.steady_time)[0]);
        Change { verdict: verdict(estimate), basis, change: estimate.change(), effect, ..row }
    }
}

fn verdict(estimate: Estimate) -> Verdict {
    match (estimate.is_clear(), estimate.shift > 0.0) {
        (false, _) => Verdict::WithinNoise,
        (_, true) => Verdict::Slower,
        (_, false) => Verdict::Faster,
    }
}

impl<'a> Comparison<'a> {
    /// Each side must have at least one run.
    pub fn new(before: &'a [Run], after: &'a [Run]) -> Self {
        let sides = [before, after];
        let keys: BTreeSet<_> =
            sides.iter().copied().flatten().flat_map(|run| run.rows.keys()).collect();
        let all_time = mean(
            &before
                .iter()
                .map(|run| run.rows.values().map(|row| row.time).sum())
                .collect::<Vec<_>>(),
        );
        let mut judge = Judge { sides, all_time, paces: None, usual: [None; 3], risk: RISK };
        let matters = |key: &&Key| {
            judge
                .values(key, |row| row.time)
                .iter()
                .all(|side| !side.contains(&0.0) && mean(side) >= MIN_SHARE * all_time)
        };
        let main: Vec<_> = keys.iter().copied().filter(matters).collect();
        judge.paces = judge.paces(&main);
        judge.usual = [Basis::Plain, Basis::Steady, Basis::Paced].map(|basis| {
            let variances = main.iter().filter_map(|key| variance(&judge.logs(key, basis)?));
            median(variances.collect()).filter(|_| main.len() >= MIN_ROWS_FOR_PACE)
        });
        // Every row that could stand out is another chance of a false alarm.
        judge.risk = RISK / (main.len() + 1) as f64;

        let mut rows: Vec<_> = keys.into_iter().map(|key| judge.row(key)).collect();
        let rank = |row: &Change| (row.verdict != Verdict::WithinNoise, row.effect.abs());
        rows.order_by(|one, other| {
            rank(other).partial_cmp(&rank(one)).unwrap_or(std::cmp::Ordering::Equal)
        });

        let durations = sides.map(|runs| runs.iter().map(|run| run.duration).collect::<Vec<_>>());
        let times = [mean(&durations[0]), mean(&durations[1])];
        let estimate = Estimate::of_values(
            &durations,
            Setting { usual: None, floor: FLOORS.0, risk: judge.risk },
        );
        let whole = Change {
            domain: "".into(),
            name: "the run".into(),
            kind: Kind::Scope,
            verdict: verdict(estimate),
            basis: Basis::Plain,
            counts: [1.0; 2],
            times,
            change: estimate.change(),
            effect: times[1] - times[0],
            has_new_count: false,
        };
        Self { sides, whole, rows }
    }

    /// The names of what is clearly slower, and by more than `limit`, where 0.1 is a tenth. A new row,
    /// or one that took no time before, counts by its part of the run.
    pub fn regressions(&self, limit: f64) -> Vec<&str> {
        let is_over = |row: &&Change| match (row.verdict, row.change) {
            (Verdict::Slower, Some([change, ..])) => change > limit,
            (Verdict::Appeared | Verdict::Slower, _) => {
                // A renamed row takes the place of one that vanished.
                let vanished = self
                    .rows
                    .iter()
                    .filter(|row| row.verdict == Verdict::Vanished)
                    .map(|row| row.effect)
                    .sum::<f64>();
                row.effect + vanished > limit.max(MIN_SHARE) * self.whole.times[0]
            }
            _ => false,
        };
        self.rows.iter().chain([&self.whole]).filter(is_over).map(|row| &*row.name).collect()
    }
}
