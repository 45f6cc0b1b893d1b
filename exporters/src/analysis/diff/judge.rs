//! Whether a figure changed by more than its noise.
//!
//! A busy machine interrupts some calls, and slows whole runs. So a figure whose change is within noise is
//! tested again with its slowest calls capped, and self time then also corrected for the run's *pace*: how
//! slow the median row was in that run. A later test counts only if it agrees with the first.

use std::collections::BTreeMap;

use super::estimate::{
    Estimate, Setting, Sides, gap, logs, mean, means, median, sensitivity, student, variance,
};
use super::finding::{Basis, FAR, Finding, MIN_SHARE, Measure, Noise, Options, Verdict};
use super::run::Matched;
use super::series::{Series, values};
use super::{Key, Run};

/// The accepted chance of a false alarm when two equal programs are compared, shared among the measures.
const RISKS: [f64; 3] = [0.03, 0.01, 0.01];
/// The margin that more runs cannot remove: a fraction of the row's time, and a fraction of all rows' time.
const FLOORS: (f64, f64) = (0.045, 0.0012);
/// The margin for counted cycles, which only covers rounding.
const EXACT: f64 = 1e-9;
/// How many times as much as a mean a p99 is taken to vary.
const TAIL_NOISE: f64 = 3.0;
/// The median of fewer rows says little about a run's pace, or about the usual variance.
const MIN_ROWS_FOR_PACE: usize = 4;
/// Fewer runs than this, on both sides together, do not show the noise.
const MIN_RUNS_FOR_NOISE: usize = 4;
/// With unknown noise, a change must add this share of the program's time, or this many nanoseconds.
const MATERIAL: (f64, f64) = (0.01, 20e6);
/// How long an operating system commonly keeps a thread waiting, in nanoseconds.
const PAUSE: f64 = 5e6;
/// With unknown noise, the change that counts under an operating system. Whole runs on a shared machine
/// often differ by a third.
const FAR_IF_SCHEDULED: f64 = 0.4;

pub(super) struct Judge {
    pub(super) noise: Noise,
    /// With unknown noise, the relative change that counts as real.
    pub(super) far: f64,
    /// With unknown noise, the least that such a change must add to a run.
    material: f64,
    /// Whether the runs are known to have been under an operating system.
    is_scheduled: bool,
    is_in_cycles: bool,
    /// All rows' self time in a run before.
    all_time: f64,
    /// The log of each run's pace, where it is known and the same on both sides.
    paces: Option<Sides>,
    /// The median variance of the main rows, for each `Measure` and `Basis`.
    usual: [[Option<f64>; 3]; 3],
    /// For each `Measure`, the chance of a false alarm that one row gets.
    risks: [f64; 3],
}

impl Judge {
    pub(super) fn new(
        sides: [&[Run]; 2],
        rows: &BTreeMap<&Key, Matched<'_>>,
        options: Options,
    ) -> Self {
        let runs = || sides.into_iter().flatten();
        let is_in_cycles = runs().all(Run::is_in_cycles);
        // A group's time is also in its row, and must not be summed twice.
        let whole_rows = || rows.iter().filter(|(key, _)| key.group.is_none()).map(|(_, row)| row);
        let all_time: f64 =
            whole_rows().map(|row| mean(&values(row, |run| run.self_time.plain)[0])).sum();
        let walls = whole_rows().map(|row| mean(&values(row, |run| run.wall_time.plain)[0]));
        let is_scheduled = runs().any(Run::is_scheduled);
        let mut judge = Self {
            noise: match options.noise {
                Some(stated) => Noise::Stated(stated),
                None if runs().count() >= MIN_RUNS_FOR_NOISE => Noise::Measured,
                None if is_in_cycles => Noise::Cycles,
                None => Noise::Unknown,
            },
            far: match options.limit {
                _ if is_scheduled => FAR_IF_SCHEDULED,
                limit => FAR + limit.map_or(FAR, |limit| limit.min(FAR)),
            },
            material: (MATERIAL.0 * walls.fold(all_time, f64::max)).min(MATERIAL.1),
            is_scheduled,
            is_in_cycles,
            all_time,
            paces: None,
            usual: [[None; 3]; 3],
            risks: RISKS,
        };
        for measure in Measure::ALL {
            let matters = |series: &Series| {
                logs(&series.plain).is_some()
                    && series.times().iter().all(|time| *time >= MIN_SHARE * all_time)
            };
            let main: Vec<_> =
                rows.values().filter_map(|row| Series::of(row, measure)).filter(matters).collect();
            if measure == Measure::SelfTime {
                judge.paces = paces(&main);
            }
            judge.usual[measure as usize] = Basis::ALL.map(|basis| {
                let variance = |series| variance(&logs(&judge.values(series, basis)?)?);
                median(main.iter().filter_map(variance).collect())
                    .filter(|_| main.len() >= MIN_ROWS_FOR_PACE)
            });
            // Every row that could stand out is another chance of a false alarm.
            judge.risks[measure as usize] /= (main.len() + 1) as f64;
        }
        judge
    }

    fn values(&self, series: &Series, basis: Basis) -> Option<Sides> {
        match basis {
            Basis::Plain => Some(series.plain.clone()),
            Basis::Steady => series.steady.clone(),
            Basis::Paced => {
                let paces = self.paces.as_ref().filter(|_| series.measure == Measure::SelfTime)?;
                let mut times = series.steady.clone()?;
                let slope = sensitivity(&logs(&times)?, paces);
                for (time, pace) in times.iter_mut().flatten().zip(paces.iter().flatten()) {
                    *time /= (slope * pace).exp();
                }
                Some(times)
            }
        }
    }

    /// Whether the number of calls changed by more than it varies.
    pub(super) fn has_new_count(&self, counts: &Sides) -> bool {
        let is_constant = counts.iter().all(|side| side.iter().all(|count| *count == side[0]));
        if is_constant {
            return gap(counts) > 0.0;
        }
        let setting = Setting { usual: None, floor: EXACT, risk: self.risks[0] };
        Estimate::measured(counts, setting).is_some_and(Estimate::is_clear)
    }

    /// What to call a change that is not clear.
    pub(super) fn doubt(&self) -> Verdict {
        match self.noise {
            Noise::Measured | Noise::Stated(_) => Verdict::WithinNoise,
            Noise::Cycles | Noise::Unknown => Verdict::Unclear,
        }
    }

    pub(super) fn finding(&self, series: &Series) -> Finding {
        let (noise, (basis, estimate)) = match self.noise {
            Noise::Stated(noise) => (self.noise, (Basis::Plain, self.stated(series, noise))),
            Noise::Cycles => {
                let means @ [before, _] = means(&series.plain);
                let margin = series.resolution.max(EXACT) * before + spread(&series.plain);
                (self.noise, (Basis::Plain, Estimate::within(means, margin)))
            }
            Noise::Measured | Noise::Unknown => {
                let is_clear = |(_, estimate): &(Basis, Estimate)| estimate.is_clear();
                let plain = self.far(series, Basis::Plain, &series.plain);
                let far = sharpest(plain, |basis| {
                    let steady = series.steady.as_ref().filter(|_| basis == Basis::Steady)?;
                    Some(self.far(series, basis, steady))
                });
                let measured = |basis| self.measured(series, basis);
                match measured(Basis::Plain).map(|plain| sharpest(plain, measured)) {
                    Some(measured) if is_clear(&measured) => (Noise::Measured, measured),
                    // Few runs, or one wild run, can make the interval so wide that it hides anything.
                    Some(measured) if self.noise == Noise::Measured && !is_clear(&far) => {
                        (Noise::Measured, measured)
                    }
                    _ => (Noise::Unknown, far),
                }
            }
        };
        let [before, after] = estimate.means;
        Finding {
            measure: series.measure,
            verdict: match self.doubt() {
                _ if estimate.is_clear() && after > before => Verdict::Slower,
                _ if estimate.is_clear() => Verdict::Faster,
                Verdict::Unclear if after == before => Verdict::Unchanged,
                doubt => doubt,
            },
            basis,
            noise,
            has_open_calls: series.has_open_calls,
            times: estimate.means,
            change: estimate.change(),
            effect: (after - before) * series.weight,
            fails: false,
        }
    }

    /// By the scatter of the runs.
    fn measured(&self, series: &Series, basis: Basis) -> Option<Estimate> {
        let [before, after] = series.times();
        let of_share = (FLOORS.1 * self.all_time / before.max(after).max(1.0)).min(3.0);
        let of_row = FLOORS.0 * noisiness(series);
        let floor = if self.is_in_cycles { EXACT } else { of_row.hypot(of_share) };
        let measure = series.measure as usize;
        let setting = Setting {
            usual: self.usual[measure][basis as usize],
            floor: floor.max(series.resolution),
            risk: self.risks[measure],
        };
        Estimate::measured(&self.values(series, basis)?, setting)
    }

    /// By the noise that the user stated.
    fn stated(&self, series: &Series, noise: f64) -> Estimate {
        let means @ [before, after] = means(&series.plain);
        let relative = (noise * noisiness(series)).max(series.resolution).max(EXACT);
        // Under a scheduler, a tiny row varies far more than the program that the user speaks of.
        let is_jittery = noise > 0.0 && self.is_scheduled;
        let of_share = if is_jittery { FLOORS.1 * self.all_time / series.weight } else { 0.0 };
        Estimate::within(means, (relative * before.min(after)).max(of_share))
    }

    /// With nothing known of the noise: clear only if even the nearest two runs are far apart.
    fn far(&self, series: &Series, basis: Basis, values: &Sides) -> Estimate {
        let means @ [before, after] = means(values);
        let least = before.min(after);
        let pause = if self.is_scheduled { PAUSE * series.exposure } else { 0.0 };
        // A pause falls on a few calls, and those are capped in a steady time.
        let pause = if basis == Basis::Steady { pause.min(least / 2.0) } else { pause };
        let relative = (self.far * noisiness(series)).max(series.resolution);
        let needed = (relative * least + pause).max(self.material / series.weight);
        Estimate::within(means, needed + spread(values))
    }
}

/// How much nearer the nearest runs of the two sides are than their means; zero with one run each.
fn spread(values: &Sides) -> f64 {
    let [before, after] = means(values);
    ((after - before).abs() - gap(values)).max(0.0)
}

fn noisiness(series: &Series) -> f64 {
    if series.measure == Measure::P99 { TAIL_NOISE } else { 1.0 }
}

/// The first basis on which the change is clear and agrees with the plain times; or else the plain times.
fn sharpest(plain: Estimate, estimate: impl Fn(Basis) -> Option<Estimate>) -> (Basis, Estimate) {
    let sharper = |basis| {
        let found = estimate(basis)?;
        (!plain.is_clear() && found.is_clear() && found.agrees_with(plain))
            .then_some((basis, found))
    };
    [Basis::Steady, Basis::Paced].into_iter().find_map(sharper).unwrap_or((Basis::Plain, plain))
}

/// How fast each run went, by the median of the rows that matter; each against its own mean.
fn paces(main: &[Series]) -> Option<Sides> {
    let rows: Vec<_> = main.iter().filter_map(|series| logs(series.steady.as_ref()?)).collect();
    let means: Vec<_> = rows.iter().map(|row| mean(&row.concat())).collect();
    let pace = |side: usize, run: usize| {
        median(rows.iter().zip(&means).map(|(row, mean)| row[side][run] - mean).collect())
    };
    let first = rows.first().filter(|_| rows.len() >= MIN_ROWS_FOR_PACE)?;
    let paces =
        [0, 1].map(|side| (0..first[side].len()).filter_map(|run| pace(side, run)).collect());
    // If the pace differs between the sides, most rows really changed. Correcting for it would then make
    // an unchanged row look changed. The risk is low, since each false alarm here can hide a slowdown.
    let [low, high] = student(&paces, Setting { usual: None, floor: FLOORS.0, risk: 0.005 })?;
    (low <= 0.0 && high >= 0.0).then_some(paces)
}
