//! A ratio between two sets of runs, with its uncertainty. It is on a log scale, since noise multiplies
//! times, unless a run has zero.

use crate::sort::OrderBy;
use distrs::StudentsT;

/// How much a figure is taken to vary between runs, where one run a side cannot show it.
const ASSUMED_SPREAD: f64 = 0.1;
/// How many degrees of freedom the other rows' variance counts for, when it is pooled with a row's own.
/// Without it, five runs that agree by luck would give too narrow an interval.
const WEIGHT_OF_USUAL: f64 = 2.0;

/// The logs of one figure in each run, before and after.
pub(super) type Sides = [Vec<f64>; 2];

/// `None` if any is zero.
pub(super) fn logs(values: &[Vec<f64>; 2]) -> Option<Sides> {
    let has_logs = values.iter().flatten().all(|value| *value > 0.0);
    has_logs.then(|| values.each_ref().map(|side| side.iter().map(|value| value.ln()).collect()))
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len().max(1) as f64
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

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// The mean after minus the mean before, on the log or linear scale.
    pub(super) shift: f64,
    /// Half the width of its interval.
    margin: f64,
    /// The mean before, if the scale is linear; `None` on the log scale.
    base: Option<f64>,
}

/// What an estimate takes from outside its own runs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Setting {
    /// The variance of other rows.
    pub(super) usual: Option<f64>,
    /// The error that no number of runs removes, such as that of where code lies in memory.
    pub(super) floor: f64,
    /// How often the interval may miss.
    pub(super) risk: f64,
}

impl Estimate {
    pub(super) fn new(sides: &Sides, Setting { usual, floor, risk }: Setting) -> Self {
        let (squares, freedom) = scatter(sides);
        let (variance, freedom) = match usual {
            _ if freedom == 0.0 => (ASSUMED_SPREAD.powi(2), 100.0),
            Some(usual) => (
                (squares + WEIGHT_OF_USUAL * usual) / (freedom + WEIGHT_OF_USUAL),
                freedom + WEIGHT_OF_USUAL,
            ),
            None => (squares / freedom, freedom),
        };
        let error =
            (variance * sides.iter().map(|values| 1.0 / values.len() as f64).sum::<f64>()).sqrt();
        Self {
            shift: mean(&sides[1]) - mean(&sides[0]),
            base: None,
            margin: (StudentsT::ppf(1.0 - risk / 2.0, freedom).min(f64::MAX) * error)
                .hypot(3.0 * floor),
        }
    }

    /// From the figures themselves, of which some may be zero.
    pub(super) fn of_values(values: &[Vec<f64>; 2], setting: Setting) -> Self {
        if let Some(logs) = logs(values) {
            return Self::new(&logs, setting);
        }
        let unit = mean(&values[0]).max(mean(&values[1])).max(f64::MIN_POSITIVE);
        let parts: Sides =
            values.each_ref().map(|side| side.iter().map(|value| value / unit).collect());
        Self {
            base: Some(mean(&parts[0])),
            ..Self::new(&parts, Setting { usual: None, ..setting })
        }
    }

    pub(super) fn is_clear(self) -> bool {
        self.shift.abs() > self.margin
    }

    /// Whether the two could be estimates of one ratio.
    pub(super) fn agrees_with(self, other: Self) -> bool {
        (self.shift - other.shift).abs() <= self.margin.hypot(other.margin)
    }

    /// The relative change and the ends of its interval, where 0.25 is +25%; `None` if the mean before is 0.
    pub(super) fn change(self) -> Option<[f64; 3]> {
        let shifts = [0.0, -self.margin, self.margin].map(|off| self.shift + off);
        match self.base {
            None => Some(shifts.map(|shift| shift.min(50.0).exp_m1())),
            Some(base) => (base > 0.0).then(|| shifts.map(|shift| (shift / base).max(-1.0))),
        }
    }
}
