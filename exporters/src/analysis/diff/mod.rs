//! Which rows changed between two sets of runs, and which of those fail a gate.
//!
//! Self time shows where a change was made. Wall time shows a call that waits longer, or that got slower in
//! a run of fixed length, and p99 shows a change in a few calls.

mod cause;
mod estimate;
mod finding;
mod judge;
mod key;
mod observed;
mod run;
mod series;

use std::collections::BTreeSet;

use tickscope_core::Kind;

use crate::sort::OrderBy;
pub(crate) use cause::{Cause, PARTS};
use estimate::{mean, means};
pub use finding::Options;
pub(crate) use finding::{Basis, Finding, Measure, Noise, Verdict};
use finding::{FAR, MIN_SHARE};
use judge::Judge;
pub(crate) use key::Key;
use run::{Matched, match_rows};
pub use run::{Run, SelfTimes, Timing};
use series::{Series, values};

#[derive(Debug)]
pub(crate) struct Change {
    pub(crate) key: Key,
    /// The mean number of calls in a run, before and after: finished ones, and unfinished ones.
    pub(crate) counts: [f64; 2],
    pub(crate) unfinished: [f64; 2],
    /// Whether the number of calls changed by more than it varies.
    pub(crate) has_new_count: bool,
    pub(crate) is_async: bool,
    /// At least one. The first gives the row its verdict.
    pub(crate) findings: Vec<Finding>,
    /// Of the first.
    pub(crate) cause: Cause,
}

impl Change {
    /// `None` for a row that has no time to compare.
    fn new(key: &Key, row: &Matched<'_>, judge: &Judge) -> Option<Self> {
        let each_count = values(row, |run| run.count);
        let mut change = Self {
            key: key.clone(),
            counts: means(&each_count),
            unfinished: means(&values(row, |run| run.unfinished)),
            has_new_count: false,
            is_async: row.iter().flatten().flatten().any(|run| run.is_async),
            findings: Vec::new(),
            cause: Cause::default(),
        };
        let times = means(&values(row, |run| run.self_time.plain));
        if change.counts == [0.0; 2] && times == [0.0; 2] {
            return None;
        }
        if row.iter().all(|side| side.iter().any(Option::is_some)) {
            change.has_new_count = judge.has_new_count(&each_count);
            let series = Measure::ALL.into_iter().filter_map(|measure| Series::of(row, measure));
            change.findings.extend(series.map(|series| judge.finding(&series)));
            change.discount_batching(row, judge);
        }
        if change.findings.is_empty() {
            // A row that only some runs have may be missing from a whole side by chance.
            let verdict = match each_count.each_ref().map(|side| !side.contains(&0.0)) {
                [false, true] => Verdict::Appeared,
                [true, false] => Verdict::Vanished,
                _ => judge.doubt(),
            };
            change.findings.push(Finding {
                measure: Measure::SelfTime,
                verdict,
                basis: Basis::Plain,
                noise: judge.noise,
                has_open_calls: false,
                times,
                change: None,
                effect: times[1] - times[0],
                fails: false,
            });
        }
        Some(change)
    }

    /// Drops what is found of single calls where the work was only divided differently among them.
    fn discount_batching(&mut self, row: &Matched<'_>, judge: &Judge) {
        let wall = self.findings.iter().find(|finding| finding.measure == Measure::Wall);
        let Some(verdict) = wall.filter(|_| self.has_new_count).map(|wall| wall.verdict) else {
            return;
        };
        let sums = values(row, |run| run.wall_time.plain + run.open_time);
        let saves_time =
            judge.finding(&Series::of_sums(Measure::Wall, sums)).verdict == Verdict::Faster;
        // The duration of a request or a frame matters in itself, and a run fits in more of quicker ones.
        let is_latency = self.is_async || self.key.kind == Kind::Frame;
        let is_batching = match verdict {
            Verdict::Slower => saves_time,
            Verdict::Faster => self.counts[1] > self.counts[0] && !saves_time && !is_latency,
            _ => false,
        };
        if is_batching {
            self.findings.retain(|finding| {
                finding.measure == Measure::SelfTime || finding.verdict != verdict
            });
        }
    }

    /// The finding that gives the row its verdict.
    pub(crate) fn main(&self) -> &Finding {
        &self.findings[0]
    }

    /// Puts the worst finding first. Among equals that is self time, except in an async row, whose self time
    /// may be a sliver of its wait.
    fn choose_main(&mut self) {
        let is_async = self.is_async;
        let rank = |&Finding { fails, verdict, effect, .. }: &Finding| {
            let is_notable = verdict.is_change() || verdict == Verdict::Unclear;
            let size = if is_async && is_notable { effect.abs() as u64 } else { 0 };
            (fails, verdict == Verdict::Slower, verdict.is_change(), is_notable, size)
        };
        self.findings.order_by(|one, other| rank(other).cmp(&rank(one)));
    }

    /// Rows where a change was made come before those that may only wait for them.
    fn rank(&self) -> (bool, bool, u64) {
        let Finding { verdict, measure, effect, .. } = *self.main();
        let is_cause = match measure {
            Measure::SelfTime => true,
            Measure::Wall => self.is_async || self.has_new_count,
            Measure::P99 => self.is_async,
        };
        (verdict.is_change(), verdict.is_change() && is_cause, effect.abs() as u64)
    }

    /// How much more often it is called, and how much more a call costs by `finding`.
    pub(crate) fn causes(&self, finding: &Finding) -> Option<[f64; 2]> {
        let ([change, ..], calls) = (finding.change?, self.counts[1] / self.counts[0]);
        let cost = if finding.measure == Measure::SelfTime {
            (1.0 + change) / calls - 1.0
        } else {
            change
        };
        (calls.is_finite() && cost.is_finite()).then_some([calls - 1.0, cost])
    }
}

/// Two sets of runs, compared.
#[derive(Debug)]
pub struct Comparison<'a> {
    pub(crate) sides: [&'a [Run]; 2],
    pub(crate) limit: Option<f64>,
    pub(crate) noise: Noise,
    /// With unknown noise, the relative change that counts as real.
    pub(crate) far: f64,
    /// The length of a run, as a row.
    pub(crate) whole: Change,
    /// Rows that changed come first, then the others; each part by the size of its effect.
    pub(crate) rows: Vec<Change>,
}

impl<'a> Comparison<'a> {
    /// Each side must have at least one run, and all must be in cycles or none.
    pub fn new(before: &'a [Run], after: &'a [Run], options: Options) -> Self {
        let sides = [before, after];
        let matched = match_rows(sides);
        let judge = Judge::new(sides, &matched, options);
        let mut rows: Vec<_> =
            matched.iter().filter_map(|(key, row)| Change::new(key, row, &judge)).collect();

        let durations = sides.map(|runs| runs.iter().map(|run| run.duration).collect::<Vec<_>>());
        let run_before = mean(&durations[0]);
        let mut whole = Change {
            key: Key::of_row("".into(), "the run".into(), Kind::Scope),
            counts: [1.0; 2],
            unfinished: [0.0; 2],
            has_new_count: false,
            is_async: false,
            findings: vec![judge.finding(&Series::of_sums(Measure::Wall, durations))],
            cause: Cause::default(),
        };

        if let Some(limit) = options.limit {
            // A renamed row takes the place of one that vanished.
            let vanished = rows
                .iter()
                .filter(|row| row.main().verdict == Verdict::Vanished && row.key.group.is_none());
            let room = limit.max(MIN_SHARE) * run_before
                - vanished.map(|row| row.main().effect).sum::<f64>();
            for finding in rows.iter_mut().chain([&mut whole]).flat_map(|row| &mut row.findings) {
                finding.fails = match (finding.verdict, finding.change) {
                    (Verdict::Slower, Some([change, ..])) => {
                        change > limit + if finding.noise == Noise::Unknown { FAR } else { 0.0 }
                    }
                    (Verdict::Appeared | Verdict::Slower, _) => finding.effect > room,
                    _ => false,
                };
            }
        }
        for row in &mut rows {
            row.choose_main();
            row.cause = Cause::of(&matched[&row.key], row.main());
        }
        rows.order_by(|one, other| other.rank().cmp(&one.rank()));
        Self { sides, limit: options.limit, noise: judge.noise, far: judge.far, whole, rows }
    }

    /// The names of what fails the gate.
    pub fn regressions(&self) -> Vec<String> {
        self.names(|row| row.main().fails)
    }

    /// The names of what is past the limit, and passes only because its noise is not known.
    pub fn doubts(&self) -> Vec<String> {
        let is_past = |finding: &Finding| {
            let change = finding.change.zip(self.limit);
            finding.noise == Noise::Unknown
                && change.is_some_and(|([change, ..], limit)| change > limit)
        };
        self.names(|row| !row.main().fails && row.findings.iter().any(is_past))
    }

    fn names(&self, is_wanted: impl Fn(&Change) -> bool) -> Vec<String> {
        let rows = self.rows.iter().chain([&self.whole]);
        rows.filter(|row| is_wanted(row)).map(|row| row.key.to_string()).collect()
    }

    /// What each side is known to have run on.
    pub(crate) fn hardware(&self) -> [BTreeSet<&str>; 2] {
        self.sides.map(|runs| {
            let processes = runs.iter().flat_map(|run| &run.processes);
            processes.map(|process| &*process.hardware).filter(|name| !name.is_empty()).collect()
        })
    }

    /// Whether both sides name their hardware, and not the same.
    pub(crate) fn has_other_hardware(&self) -> bool {
        let [before, after] = self.hardware();
        !before.is_empty() && !after.is_empty() && before != after
    }
}
