//! The change in one figure between two sets of runs, with its uncertainty.

use crate::sort::OrderBy;
use distrs::StudentsT;

/// How many degrees of freedom the other rows' variance counts for, when it is pooled with a row's own.
/// Without it, five runs that agree by luck would give too narrow an interval.
const WEIGHT_OF_USUAL: f64 = 2.0;

/// One figure, or its log, in each run, before and after.
pub(super) type Sides = [Vec<f64>; 2];

/// `None` if any is zero.
pub(super) fn logs(values: &Sides) -> Option<Sides> {
    let has_logs = values.iter().flatten().all(|value| *value > 0.0);
    has_logs.then(|| values.each_ref().map(|side| side.iter().map(|value| value.ln()).collect()))
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
}

pub(super) fn means(sides: &Sides) -> [f64; 2] {
    sides.each_ref().map(|side| mean(side))
}

/// How far every run of one side is from every run of the other; zero if they overlap.
pub(super) fn gap(sides: &Sides) -> f64 {
    let least = sides.each_ref().map(|side| side.iter().copied().fold(f64::MAX, f64::min));
    let most = sides.each_ref().map(|side| side.iter().copied().fold(0.0, f64::max));
    (least[1] - most[0]).max(least[0] - most[1]).max(0.0)
}

pub(super) fn median(mut values: Vec<f64>) -> Option<f64> {
    values.order_by(f64::total_cmp);
    let (low, high) = (values.get(values.len().checked_sub(1)? / 2)?, values[values.len() / 2]);
    Some((low + high) / 2.0)
}

/// The summed squares about each side's mean, and their degrees of freedom.
fn scatter(sides: &Sides) -> (f64, f64) {
    let squares = |values: &Vec<f64>| {
        let mean = mean(values);
        values.iter().map(|value| (value - mean).powi(2)).sum::<f64>()
    };
    (
        sides.iter().map(squares).sum(),
        sides.iter().map(|values| values.len().saturating_sub(1) as f64).sum(),
    )
}

/// The variance within a side; `None` with one run each.
pub(super) fn variance(sides: &Sides) -> Option<f64> {
    let (squares, freedom) = scatter(sides);
    (freedom > 0.0).then(|| squares / freedom)
}

/// The slope of a row's log time against the pace of its runs, fitted within each side. It tends to 1 where
/// the pace varies too little to fit a slope.
pub(super) fn sensitivity(row: &Sides, paces: &Sides) -> f64 {
    const DOUBT: f64 = 0.005;
    let product = |one: &Sides, other: &Sides| {
        let within = |(one, other): (&Vec<f64>, &Vec<f64>)| {
            let means = (mean(one), mean(other));
            one.iter()
                .zip(other)
                .map(|(one, other)| (one - means.0) * (other - means.1))
                .sum::<f64>()
        };
        one.iter().zip(other).map(within).sum::<f64>() + DOUBT
    };
    product(row, paces) / product(paces, paces)
}

/// What a measured interval takes from outside its own runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    /// The variance of other rows' logs.
    pub(super) usual: Option<f64>,
    /// The part of the margin that no number of runs removes, such as that for where code lies in memory.
    pub(super) floor: f64,
    /// How often the interval may miss.
    pub(super) risk: f64,
}

/// Student's interval for the mean after minus the mean before; `None` with one run each.
pub(super) fn student(sides: &Sides, Setting { usual, floor, risk }: Setting) -> Option<[f64; 2]> {
    let (squares, freedom) = scatter(sides);
    let (squares, freedom) = match usual {
        _ if freedom == 0.0 => return None,
        Some(usual) => (squares + WEIGHT_OF_USUAL * usual, freedom + WEIGHT_OF_USUAL),
        None => (squares, freedom),
    };
    let weight: f64 = sides.iter().map(|values| 1.0 / values.len() as f64).sum();
    let error = (squares / freedom * weight).sqrt();
    let margin = (StudentsT::ppf(1.0 - risk / 2.0, freedom).min(f64::MAX) * error).hypot(floor);
    let [before, after] = means(sides);
    Some([after - before - margin, after - before + margin])
}

/// The interval always holds the difference of the means, so a verdict cannot contradict them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// Before and after.
    pub(super) means: [f64; 2],
    /// The least and the most that the figure may have grown by.
    pub(super) interval: [f64; 2],
}

impl Estimate {
    /// From the scatter of the runs; `None` with one run each. Noise multiplies times, so the interval is
    /// that of their logs, unless one is zero.
    pub(super) fn measured(values: &Sides, setting: Setting) -> Option<Self> {
        let means @ [before, after] = means(values);
        let [low, high] = match logs(values) {
            Some(logs) => student(&logs, setting)?.map(|end| before * end.min(50.0).exp_m1()),
            None => {
                let floor = setting.floor * before.max(after);
                student(values, Setting { usual: None, floor, ..setting })?
            }
        };
        Some(Self { means, interval: [low.min(after - before), high.max(after - before)] })
    }

    /// With a margin that does not come from the runs.
    pub(super) fn within(means @ [before, after]: [f64; 2], margin: f64) -> Self {
        Self { means, interval: [after - before - margin, after - before + margin] }
    }

    pub(super) fn is_clear(self) -> bool {
        self.interval[0] > 0.0 || self.interval[1] < 0.0
    }

    /// Whether the two could be estimates of one ratio.
    pub(super) fn agrees_with(self, other: Self) -> bool {
        self.change().zip(other.change()).is_some_and(
            |([_, low, high], [_, other_low, other_high])| low <= other_high && other_low <= high,
        )
    }

    /// The relative change and the ends of its interval, where 0.25 is +25%; `None` if the mean before is 0.
    pub(super) fn change(self) -> Option<[f64; 3]> {
        let ([before, after], [low, high]) = (self.means, self.interval);
        (before > 0.0).then(|| [after - before, low, high].map(|added| (added / before).max(-1.0)))
    }
}
