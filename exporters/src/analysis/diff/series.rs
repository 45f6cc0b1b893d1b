//! One figure of one row, in every run.

use super::Measure;
use super::estimate::{Sides, gap, mean, means};
use super::run::{Figures, Matched};

/// A figure in each run, which is zero in one that lacks the row.
pub(super) fn values(row: &Matched<'_>, figure: impl Fn(&Figures) -> f64) -> Sides {
    row.each_ref().map(|side| side.iter().map(|run| run.map_or(0.0, &figure)).collect())
}

#[derive(Debug)]
pub(super) struct Series {
    pub(super) measure: Measure,
    pub(super) plain: Sides,
    /// With the slowest calls capped, if every run has that.
    pub(super) steady: Option<Sides>,
    /// How many calls of a run the figure stands for: what it adds to a run is its change times this.
    pub(super) weight: f64,
    /// How much of a pause of the whole program shows in the figure.
    pub(super) exposure: f64,
    /// How far off the figure may be in a run with no noise, as a fraction.
    pub(super) resolution: f64,
    /// Whether unfinished calls count, for as long as they had lasted.
    pub(super) has_open_calls: bool,
}

impl Series {
    /// A time that belongs to a run as a whole.
    pub(super) fn of_sums(measure: Measure, plain: Sides) -> Self {
        Self {
            measure,
            plain,
            steady: None,
            weight: 1.0,
            exposure: 1.0,
            resolution: 0.0,
            has_open_calls: false,
        }
    }

    /// `None` if the runs do not all have this measure of the row.
    pub(super) fn of(row: &Matched<'_>, measure: Measure) -> Option<Self> {
        let (counts, runs) = (values(row, |run| run.count), || row.iter().flatten());
        let known = |sides: Sides| sides.iter().flatten().all(|time| *time > 0.0).then_some(sides);
        match measure {
            Measure::SelfTime => {
                let plain = values(row, |run| run.self_time.plain);
                let is_timed = |side: usize| mean(&counts[side]) + mean(&plain[side]) > 0.0;
                (is_timed(0) && is_timed(1)).then(|| Self {
                    steady: known(values(row, |run| run.self_time.steady)),
                    ..Self::of_sums(measure, plain)
                })
            }
            Measure::Wall => {
                // Calls that became too slow to finish must not drop out of the mean. But one that never
                // ends on either side would only drown the others.
                let has_open_calls = gap(&values(row, |run| run.unfinished)) > 0.0
                    || counts.iter().flatten().any(|count| *count == 0.0);
                let open = if has_open_calls { 1.0 } else { 0.0 };
                let calls = |run: &Figures| run.count + open * run.unfinished;
                let [before, after] = means(&known(values(row, calls))?);
                let weight = before.min(after);
                let plain =
                    values(row, |run| (run.wall_time.plain + open * run.open_time) / calls(run));
                let steady = known(values(row, |run| run.wall_time.steady / calls(run)));
                // One pause delays every async call that is waiting.
                let is_async = runs().flatten().any(|run| run.is_async);
                Some(Self {
                    steady: steady.filter(|_| !has_open_calls),
                    weight,
                    exposure: if is_async { 1.0 } else { 1.0 / weight },
                    has_open_calls,
                    ..Self::of_sums(measure, plain)
                })
            }
            Measure::P99 => {
                runs().all(|run| run.is_some_and(|run| run.p99.is_some())).then(|| Self {
                    weight: (mean(&counts[0]).min(mean(&counts[1])) / 100.0).max(1.0),
                    // The slowest calls are those that met the longest pauses.
                    exposure: 2.0,
                    resolution: runs()
                        .flatten()
                        .map(|run| 2.0 * run.percentile_error)
                        .fold(0.0, f64::max),
                    ..Self::of_sums(measure, values(row, |run| run.p99.unwrap_or(0.0)))
                })
            }
        }
    }

    /// The time of a run that the figure stands for, before and after.
    pub(super) fn times(&self) -> [f64; 2] {
        means(&self.plain).map(|time| time * self.weight)
    }
}
